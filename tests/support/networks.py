"""Seeded random networks of core operations, whose layers differ in window, size and layout."""

from nnfw.ir import Operand, ops
from nnfw.ir.window import Window
from tests.support.cases import element_type, graph_of, layer, pick, random_clamp, random_window

_IMAGES = ((1, 90), (80, 1), (9, 13), (20, 17), (4, 70), (1, 1), (3, 3))
_CHANNELS = (1, 3, 4, 8, 16, 24, 32, 40, 65)
_COMMON_WINDOWS = (Window((3, 3), (2, 2)), *map(Window, ((1, 1), (3, 3), (1, 3), (3, 1), (5, 5))))


def _window(rng, x):
    window = pick(rng, (random_window(rng), pick(rng, _COMMON_WINDOWS)))
    fits = all(window.extent(i) <= x.shape[1 + i] for i in (0, 1))
    return window if fits and rng.random() < 0.5 else window.padded_same(*x.shape[1:3])


def _conv(rng, b, x, other):
    kind = ops.Conv(_window(rng, x), clamp=random_clamp(rng))
    return layer(rng, b, kind, x, (pick(rng, _CHANNELS), *kind.window.size, x.shape[3]))


def _depthwise(rng, b, x, other):
    kind = ops.Depthwise(_window(rng, x), clamp=random_clamp(rng))
    return layer(rng, b, kind, x, (1, *kind.window.size, x.shape[3]))


def _pool(rng, b, x, other):
    window = random_window(rng, dilate=False).padded_same(*x.shape[1:3])
    return b.emit(ops.Pool(pick(rng, ("max", "mean")), window), x)


def _concat(rng, b, x, other):
    parts = x, b.convert(other, x.type)
    return b.emit(ops.Concat(3), *pick(rng, (parts, parts[::-1])))


def _shortcut(rng, b, x, other):
    y = layer(rng, b, ops.Conv(Window()), x, (other.shape[3], 1, 1, x.shape[3]))
    kind = ops.Binary("add", clamp=random_clamp(rng))
    return b.emit(kind, y, other, to=element_type(rng, x.dtype, 2))


def _activation(rng, b, x, other):
    return b.emit(ops.Unary(pick(rng, ("tanh", "hard_swish"))), x)


def _pad(rng, b, x, other):
    top, left, bottom, right = rng.integers(3, size=4).tolist()
    kind = ops.Pad((0, top, left, 0), (0, bottom, right, pick(rng, (0, 0, 8))))
    return b.emit(kind, x, b.scalar(0, x.type))


def random_network(rng, dtype):
    """Each maker also gets an earlier tensor of its input's height and width."""
    makers = (_conv, _conv, _depthwise, _concat, _concat, _pool, _shortcut, _activation, _pad)

    def network(b, first):
        tensors = [first]
        for _ in range(rng.integers(2, 10)):
            x = pick(rng, tensors[-3:])
            other = pick(rng, [y for y in tensors if y.shape[:3] == x.shape[:3]])
            tensors.append(pick(rng, makers)(rng, b, x, other))
        read = {x for op in b.operations for x in op.inputs}
        # An output is dense, so only what goes into a further operation can lie in a concat.
        return tuple(b.binary("max", y, y) for y in tensors if y not in read)

    shape = (pick(rng, (1, 1, 2)), *pick(rng, _IMAGES), pick(rng, _CHANNELS))
    return graph_of(network, Operand(element_type(rng, dtype), shape))
