"""Epilogues and chains give what their layers give one by one, on any number of threads."""

import numpy as np
import pytest

from nnfw.backend.cpu import chains
from nnfw.compiler.builder import Builder
from nnfw.ir import Operand, Source, ops
from nnfw.ir.window import Window
from tests.support.cases import (
    assert_matches_reference,
    element_type,
    layer,
    pick,
    random_clamp,
    trials,
)
from tests.support.networks import random_network
from tests.support.oracles import MODEL_TOLERANCE, random_array


def random_block(rng, b, x):
    """A spatial layer between pointwise ones, perhaps with a shortcut and a PReLU."""

    def pointwise(x, channels, clamp):
        return layer(rng, b, ops.Conv(Window(), clamp=clamp), x, (channels, 1, 1, x.shape[3]))

    size, stride = pick(rng, (2, 3, 3, 5)), pick(rng, (1, 1, 2))
    dilation = pick(rng, (1, 1, 2)) if stride == 1 else 1
    window = Window((size,) * 2, (stride,) * 2, (dilation,) * 2).padded_same(*x.shape[1:3])
    y = pointwise(x, pick(rng, (8, 20, 48)), random_clamp(rng))
    if rng.random() < 0.3:
        y = b.emit(ops.Binary("mul"), y, b.emit(ops.Unary("logistic"), y))
    if rng.random() < 0.6:
        y = layer(rng, b, ops.Depthwise(window), y, (1, size, size, y.shape[3]))
    else:
        y = layer(rng, b, ops.Conv(window), y, (y.shape[3], size, size, y.shape[3]))
    if rng.random() < 0.7:
        y = pointwise(y, x.shape[3] + pick(rng, (0, 0, 5)), random_clamp(rng))
    if y.shape[3] >= x.shape[3]:
        if stride == 2:
            x = b.emit(ops.Pool("max", Window((2, 2), (2, 2)).padded_same(*x.shape[1:3])), x)
        if y.shape[3] > x.shape[3]:
            padding = ops.Pad((0,) * 4, (0, 0, 0, y.shape[3] - x.shape[3]))
            x = b.emit(padding, x, b.scalar(0, x.type))
        kind = ops.Binary("add", clamp=random_clamp(rng))
        y = b.emit(kind, *pick(rng, ((x, y), (y, x))), to=element_type(rng, x.dtype, 2))
    if not y.quant and rng.random() < 0.5:
        y = b.emit(ops.Binary("prelu"), y, Operand.of(random_array(rng, y.shape[3:])))
    return y


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.uint8, np.int16])
@pytest.mark.parametrize("chained", [False, True])
def test_networks_match_reference(rng, monkeypatch, dtype, chained):
    monkeypatch.setattr(chains, "BAND_BYTES", 48 << 10)
    monkeypatch.setattr(chains, "MIN_BAND_PIXELS", 1)
    monkeypatch.setattr(chains, "LARGE_TENSOR", -(1 << 30))
    monkeypatch.setattr(chains, "MAX_LINKS", chains.MAX_LINKS if chained else 1)
    configured = []
    monkeypatch.setattr(
        chains, "Chain", lambda *a, real=chains.Chain: configured.append(a) or real(*a)
    )
    for trial in trials(25):
        b = Builder()
        b.sources = (Source(0, "test"),)
        shape = (pick(rng, (1, 2)), *rng.integers(5, 30, 2).tolist(), pick(rng, (3, 4, 8, 24)))
        x = y = Operand(element_type(rng, dtype), shape)
        for _ in range(rng.integers(1, 4)):
            y = random_block(rng, b, y)
        assert_matches_reference(rng, b.finish([x], [y]), "cpu", threads=1 + trial % 4)
    assert bool(configured) == chained


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.uint8, np.int16])
def test_random_networks(rng, dtype):
    for trial in trials(80):
        graph = random_network(rng, dtype)
        assert_matches_reference(rng, graph, "cpu", 1 + trial % 3, MODEL_TOLERANCE)
