"""torchvision's networks with seeded weights: as .tflite files, and as CUDA graphs."""

import copy
import functools

import numpy as np
import torch
import torchvision
from torch import nn
from torch.fx.experimental.optimization import fuse

from tests.support.writer import ModelWriter

VALID = 1
ACTIVATIONS = {"ReLU": "RELU", "relu": "RELU", "ReLU6": "RELU6", "Hardswish": "HARD_SWISH"}


@functools.cache
def folded(name):
    """A traced network, with each batch norm folded into its convolution."""
    torch.manual_seed(0)
    network = torchvision.models.get_model(name)
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        network(torch.randn(4, 3, 224, 224))  # sets the statistics, so the signal reaches the end
    return fuse(network.eval()).requires_grad_(False)


def in_float64(network, images):
    images = torch.from_numpy(images).cuda().double().permute(0, 3, 1, 2)
    return copy.deepcopy(network).cuda().double()(images).float().cpu().numpy()


def cuda_graphs(network, images, mode):
    """Two functions from NHWC images to results: one copies them directly, one by a pinned buffer.

    `mode` is "fp32", "tf32" or "fp16".
    """
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = mode == "tf32"
    dtype = torch.float16 if mode == "fp16" else torch.float32
    network = copy.deepcopy(network).to("cuda", dtype, memory_format=torch.channels_last)
    staging, on_device = torch.from_numpy(images).pin_memory(), torch.from_numpy(images).cuda()

    def forward():
        return network(on_device.permute(0, 3, 1, 2).to(dtype)).float()

    results = [forward() for _ in range(3)][-1].cpu().pin_memory()  # cuDNN picks its kernels
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results.copy_(forward(), non_blocking=True)

    def run(pinned, array, keep_alive=network):
        source = torch.from_numpy(array)
        on_device.copy_(staging.copy_(source) if pinned else source, non_blocking=True)
        graph.replay()
        torch.cuda.synchronize()
        return results.numpy().copy()

    return [functools.partial(run, pinned) for pinned in (False, True)]


class _Exporter(torch.fx.Interpreter):
    """Runs the network on one image to learn its shapes, and writes each node as an operator."""

    def __init__(self, network, batch):
        super().__init__(network)
        self.writer, self.batch, self.tensors = ModelWriter(), batch, {}

    def run_node(self, node):
        value = super().run_node(node)
        shape = (self.batch, *value.shape[2:], value.shape[1])
        inputs = [self.tensors[each] for each in node.all_input_nodes]
        if node.op == "placeholder":
            self.tensors[node] = self.writer.input(shape)
        elif node.op == "output":
            self.writer.outputs(*inputs)
        else:
            layer = self.fetch_attr(node.target) if node.op == "call_module" else node.target
            self.tensors[node] = self._operator(layer, inputs, self.writer.tensor(shape), shape)
        return value

    def _operator(self, layer, inputs, y, shape):
        m, x = self.writer, inputs[0]
        match layer if isinstance(layer, str) else getattr(layer, "__name__", type(layer).__name__):
            case "Conv2d":
                name, order = ("CONV_2D", "Conv2DOptions"), (0, 2, 3, 1)
                fields = {
                    "padding": VALID,
                    "stride_h": layer.stride[0],
                    "stride_w": layer.stride[1],
                }
                if layer.groups == layer.in_channels:
                    name, order = ("DEPTHWISE_CONV_2D", "DepthwiseConv2DOptions"), (1, 2, 3, 0)
                    fields["depth_multiplier"] = 1
                bias = torch.zeros(layer.out_channels) if layer.bias is None else layer.bias
                constants = self._constants(layer.weight.permute(order), bias)
                x = self._padded(x, layer.padding[0])
                return m.op(name[0], [x, *constants], y, name[1], **fields)
            case "MaxPool2d":  # it follows a ReLU, so padding with zeros changes nothing
                size = {"filter_height": layer.kernel_size, "filter_width": layer.kernel_size}
                fields = {"padding": VALID, "stride_h": layer.stride, "stride_w": layer.stride}
                x = self._padded(x, layer.padding)
                return m.op("MAX_POOL_2D", [x], y, "Pool2DOptions", **size, **fields)
            case "AvgPool2d":
                size = {"filter_height": layer.kernel_size, "filter_width": layer.kernel_size}
                fields = {"padding": VALID, "stride_h": layer.stride, "stride_w": layer.stride}
                return m.op("AVERAGE_POOL_2D", [x], y, "Pool2DOptions", **size, **fields)
            case "BatchNorm2d":
                factors = layer.weight / (layer.running_var + layer.eps).sqrt()
                factors, bias = self._constants(factors, layer.bias - factors * layer.running_mean)
                scaled = m.op("MUL", [x, factors], m.tensor(shape), "MulOptions")
                return m.op("ADD", [scaled, bias], y, "AddOptions")
            case "Linear":
                inputs = [x, *self._constants(layer.weight, layer.bias)]
                return m.op("FULLY_CONNECTED", inputs, y, "FullyConnectedOptions")
            case "AdaptiveAvgPool2d" | "adaptive_avg_pool2d":
                return m.op("MEAN", [x, m.constant([1, 2])], y, "ReducerOptions", keep_dims=True)
            case "flatten" | "Dropout" | "stochastic_depth":
                return m.op("RESHAPE", [x, m.constant(list(shape))], y)
            case "add" | "iadd":
                return m.op("ADD", inputs, y, "AddOptions")
            case "mul":
                return m.op("MUL", inputs, y, "MulOptions")
            case "cat":
                return m.op("CONCATENATION", inputs, y, "ConcatenationOptions", axis=3)
            case "Sigmoid":
                return m.op("LOGISTIC", [x], y)
            case "SiLU":
                return m.op("MUL", [x, m.op("LOGISTIC", [x], m.tensor(shape))], y, "MulOptions")
            case "Hardsigmoid":  # as TensorFlow's converter writes it
                relu6 = {"fused_activation_function": 3}
                x = m.op("ADD", [x, m.constant(3.0)], m.tensor(shape), "AddOptions", **relu6)
                return m.op("MUL", [x, m.constant(1 / 6)], y, "MulOptions")
            case name:
                return m.op(ACTIVATIONS[name], [x], y)

    def _constants(self, *parameters):
        return [self.writer.constant(np.ascontiguousarray(each.detach())) for each in parameters]

    def _padded(self, x, margin):
        if not margin:
            return x
        margins = np.array([[0, 0], [margin, margin], [margin, margin], [0, 0]], np.int32)
        y = self.writer.tensor((self.writer.graph.tensors[x].shape + margins.sum(1)).tolist())
        return self.writer.op("PAD", [x, self.writer.constant(margins)], y)


def to_tflite(network, shape):
    """The same network and weights, for NHWC images of that shape."""
    exporter = _Exporter(network, shape[0])
    exporter.run(torch.zeros(1, shape[3], *shape[1:3]))
    return exporter.writer.finish()
