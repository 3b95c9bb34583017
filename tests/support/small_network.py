"""Small graphs of several layers, with the neighbours that backends fold into them."""

import numpy as np

from nnfw.compiler.builder import Builder
from nnfw.ir import Operand, Source, ops
from nnfw.ir.window import Window
from tests.support.cases import element_type, layer, random_clamp
from tests.support.oracles import random_array

SAME_3X3 = Window((3, 3), before=(1, 1), after=(1, 1))


def small_network(rng, dtype, side=6, channels=8, batch=1):
    """An inverted residual block, two branches that are concatenated, and a classifier."""
    b = Builder()
    b.sources = (Source(0, "small_network"),)
    image = Operand(element_type(rng, dtype), (batch, side, side + 1, 3))

    def conv(x, count, window, clamp=ops.NO_CLAMP):
        return layer(rng, b, ops.Conv(window, clamp=clamp), x, (count, *window.size, x.shape[3]))

    stem = conv(image, channels, SAME_3X3, ops.Clamp(low=0.0))
    wide = conv(stem, 2 * channels, Window(), random_clamp(rng))
    x = layer(rng, b, ops.Depthwise(SAME_3X3), wide, (1, 3, 3, 2 * channels))
    x = b.emit(ops.Unary("hard_swish"), x, to=element_type(rng, dtype))
    x = conv(x, channels, Window())
    x = b.emit(ops.Binary("add", clamp=random_clamp(rng)), stem, x, to=element_type(rng, dtype))
    if dtype == np.float32:
        padded = b.emit(ops.Pad((0,) * 4, (0, 0, 0, 3)), x, b.scalar(0.0, x.type))
        x = b.emit(ops.Binary("add"), conv(x, channels + 3, SAME_3X3), padded)
        x = b.emit(ops.Binary("prelu"), x, Operand.of(random_array(rng, [channels + 3])))
    x = b.emit(ops.Unary("tanh"), x, to=element_type(rng, dtype, 0.4))
    pooled = b.emit(ops.Pool("max", SAME_3X3), x)
    x = b.emit(ops.Concat(3), pooled, b.convert(conv(x, 5, Window()), x.type))
    features = b.reshape(b.emit(ops.Reduce("mean", 1, 3), x), (batch, x.shape[3]))
    logits = layer(rng, b, ops.FullyConnected(), features, (10, x.shape[3]))
    return b.finish([image], [x, logits])
