"""Operators with weights or windows."""

import math
import struct

import numpy as np

from tests.support.operators.sample import FLOATS, NUMBERS, REALS, samples
from tests.support.oracles import random_array

SAME, VALID = 0, 1


def weights(s, shape, axis=0, constant=True, per_channel=True, int4=False):
    """Returns the tensor and its scales. A layer's results then spread as its input does."""
    spread = (math.prod(shape) / shape[axis]) ** -0.5
    if s.type_name in FLOATS.split():
        return s.feed(s.values(shape) * s.dtype.type(spread), constant), None
    if s.type_name == "uint8":
        scales = s.scales(spread)
        return s.data(shape, scales, constant), np.float32(scales["scale"])
    narrow = s.type_name == "int4" or (s.quantized and constant and int4 and s.number(0, 3) == 0)
    largest = 7 if narrow else 127
    count = shape[axis] if per_channel and s.flag() else 1
    scales = (s.rng.uniform(1, 2, count) * spread / largest).astype(np.float32)
    values = s.rng.integers(-largest, largest + 1, shape, np.int8)
    if not narrow:
        return s.feed(values, constant, scale=scales, axis=axis * (count > 1)), scales
    nibbles = np.append(values, [0] * (values.size % 2)).astype(np.uint8) & 15
    packed = s.buffer((nibbles[0::2] | nibbles[1::2] << 4).tobytes())
    return s.tensor(shape, "int4", scales, axis=axis * (count > 1), buffer=packed), scales


def bias(s, channels, scales):
    if not s.quantized:
        return s.constant(s.values([channels]))
    wide = s.type_name == "int16" and (s.operator == "DEPTHWISE_CONV_2D" or s.flag())
    values = random_array(s.rng, [channels], np.int64 if wide else np.int32)
    return s.constant(values // 16, np.float32(s.shared["scale"]) * scales)


def window(s, dilate=True, axes="hw"):
    """The options of a sliding window, its size, and an image's size that it fits."""
    options, sizes, image = {"padding": s.pick(SAME, VALID)}, [], []
    for axis in axes:
        size, dilation = s.pick(1, 2, 3, 3, 5), s.pick(1, 1, 2, 3) if dilate else 1
        options[f"stride_{axis}"] = s.pick(1, 1, 2, 3)
        if dilate:
            options[f"dilation_{axis}_factor"] = dilation
        sizes.append(size)
        image.append((size - 1) * dilation * (options["padding"] == VALID) + s.number(1, 8))
    return options | {"fused_activation_function": s.activation()}, sizes, image


@samples("CONV_2D", f"{REALS} hybrid int4")
def conv_2d(s):
    options, size, image = window(s)
    groups = s.pick(1, 1, 2, 3) if s.type_name in ("float32", "float16", "int8") else 1
    depth, channels = s.pick(1, 3, 8, 17), s.pick(1, 4, 9) * groups
    x = s.data([s.pick(1, 2), *image, depth * groups])
    constant = (s.dtype.kind == "f" and s.type_name != "float32") or s.number(0, 5) > 0
    filters, scales = weights(s, [channels, *size, depth], constant=constant, int4=True)
    result = s.result(scales=s.scales())
    s.apply([x, filters, bias(s, channels, scales)], "Conv2DOptions", result, **options)


@samples("DEPTHWISE_CONV_2D", f"{REALS} hybrid")
def depthwise_conv_2d(s):
    (options, size, image), depth, multiplier = window(s), s.pick(1, 3, 8, 17), s.pick(1, 1, 2, 3)
    x = s.data([s.pick(1, 2), *image, depth])
    filters, scales = weights(s, [1, *size, depth * multiplier], axis=3, int4=True)
    inputs, result = [x, filters, bias(s, depth * multiplier, scales)], s.result(scales=s.scales())
    s.apply(inputs, "DepthwiseConv2DOptions", result, depth_multiplier=multiplier, **options)


@samples("FULLY_CONNECTED", f"{REALS} hybrid int4")
def fully_connected(s):
    depth, channels, keep = s.pick(2, 8, 34), s.pick(1, 5, 18), s.flag()
    x = s.data(s.shape(1, 3) + ([depth] if keep or s.flag() else [2, depth // 2]))
    constant = s.type_name == "hybrid" or s.number(0, 2) > 0
    matrix, scales = weights(
        s, [channels, depth], constant=constant, per_channel=constant, int4=True
    )
    inputs = [x, matrix, bias(s, channels, scales) if s.flag() else -1]
    options = {"keep_num_dims": keep, "fused_activation_function": s.activation()}
    options["asymmetric_quantize_inputs"] = s.flag()
    s.apply(inputs, "FullyConnectedOptions", s.result(scales=s.scales()), **options)


@samples("BATCH_MATMUL", f"{FLOATS} int8 int16 hybrid")
def batch_matmul(s):
    batch, (rows, depth, columns) = s.shape(0, 3), (s.pick(1, 3, 8, 17) for _ in range(3))
    options = {"adjoint_lhs": s.flag(), "adjoint_rhs": s.flag()}
    left = s.broadcastable(batch) + [rows, depth][:: 1 - 2 * options["adjoint_lhs"]]
    right = s.broadcastable(batch) + [depth, columns][:: 1 - 2 * options["adjoint_rhs"]]
    raw = s.type_name == "int8" and s.number(0, 4) == 0  # to int32, which takes no zero points
    if s.type_name == "hybrid":
        inputs = [s.data(left), weights(s, right, per_channel=False)[0]]
    else:
        constant = s.pick(None, None, 0, 1, 1)
        scales = [s.scales() | ({"zero_point": 0} if raw else {}) for _ in range(2)]
        inputs = [s.data(x, scales[i], constant == i) for i, x in enumerate((left, right))]
    result = s.result(np.int32) if raw else s.result(scales=s.scales(3 * depth**0.5))
    s.apply(inputs, "BatchMatMulOptions", result, **options)


def upsampled(s, options, sizes, image, axes="hw"):
    """One of the sizes that a convolution with these options takes to `image`."""
    result = []
    for axis, size, length in zip(axes, sizes, image, strict=True):
        stride, dilation = options[f"stride_{axis}"], options.get(f"dilation_{axis}_factor", 1)
        first = (size - 1) * dilation + 1 if options["padding"] == VALID else 1
        result.append((length - 1) * stride + first + s.number(0, stride - 1))
    return result


@samples("TRANSPOSE_CONV", f"{REALS} hybrid")
def transpose_conv(s):
    (options, size, image), batch = window(s, dilate=False), s.pick(1, 2)
    depth, channels = s.pick(1, 3, 8), s.pick(1, 4, 9)
    shape = s.parameter([batch, *upsampled(s, options, size, image), channels])
    filters, scales = weights(s, [channels, *size, depth])
    inputs = [shape, filters, s.data([batch, *image, depth])]
    inputs += [bias(s, channels, scales)] * s.flag()
    s.apply(inputs, "TransposeConvOptions", s.result(scales=s.scales()), **options)


@samples("Convolution2DTransposeBias", "float32")
def mediapipe_transpose_conv(s):
    (options, size, image), depth, channels = window(s, dilate=False), s.pick(1, 8), s.pick(1, 5)
    strides = [min(options[f"stride_{axis}"], n) for axis, n in zip("hw", size, strict=True)]
    lengths = [
        n * stride if options["padding"] == SAME else (n - 1) * stride + extent
        for n, stride, extent in zip(image, strides, size, strict=True)
    ]
    inputs = [s.data([1, *image, depth]), weights(s, [channels, *size, depth])[0]]
    raw = struct.pack("<3i", options["padding"] + 1, *strides[::-1])
    s.apply([*inputs, bias(s, channels, None)], custom_options=raw)
    s.declare_shapes([(1, *lengths, channels)])


@samples("CONV_3D CONV_3D_TRANSPOSE", FLOATS)
def conv_3d(s):
    (options, size, volume), batch = window(s, axes="dhw"), s.pick(1, 2)
    depth, channels = s.pick(1, 3), s.pick(1, 4)
    if s.operator == "CONV_3D":
        inputs = [s.data([batch, *volume, depth]), weights(s, [*size, depth, channels], 4)[0]]
    else:
        volume = [min(n, 3) for n in volume]
        shape = s.parameter([batch, *upsampled(s, options, size, volume, "dhw"), channels])
        filters = weights(s, [*size, channels, depth], 3)[0]
        inputs = [shape, filters, s.data([batch, *volume, depth])]
    s.apply(inputs + [bias(s, channels, None)] * s.flag(), "Conv3DOptions", **options)


@samples("AVERAGE_POOL_2D MAX_POOL_2D", REALS)
@samples("L2_POOL_2D", FLOATS)
def pool_2d(s):
    options, (height, width), image = window(s, dilate=False)
    x = s.data([s.pick(1, 2), *s.pick(image, image, (height, width)), s.pick(1, 3, 17)])
    s.apply([x], "Pool2DOptions", filter_height=height, filter_width=width, **options)


@samples("REDUCE_WINDOW", f"{FLOATS} int32 int64")
def reduce_window(s):
    shape = [n + 2 for n in s.shape(1, 3)]
    window = ([s.number(1, 2) for _ in shape] for _ in range(3))
    inputs = [s.data(shape), s.data([]), *(s.constant(np.array(x, np.int64)) for x in window)]
    s.apply(inputs, "ReduceWindowOptions", reduce_function=s.number(1, 4))


@samples("RESIZE_BILINEAR", REALS)
@samples("RESIZE_NEAREST_NEIGHBOR", REALS)
def resize(s):
    shape = s.shape(4, 4)
    size = [s.pick(n, 2 * n, 3 * n, s.number(1, 12), s.number(1, 12)) for n in shape[1:3]]
    corners, centers = s.pick((False, False), (True, False), (False, True))
    options = f"{s.operator.title().replace('_', '')}Options"
    inputs = [s.data(shape), s.parameter(size)]
    s.apply(inputs, options, align_corners=corners, half_pixel_centers=centers)


@samples("DILATE", NUMBERS)
def dilate(s):
    shape = s.shape(1, 4)
    s.apply([s.data(shape), s.parameter([s.number(1, 3) for _ in shape]), s.data([])])
