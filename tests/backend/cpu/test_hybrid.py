"""Rows of floats times int8 weights in 8-bit products, whether that pays or not."""

import numpy as np
import pytest

from nnfw.backend.cpu import hybrid
from nnfw.compiler.lowering.layers import weights_for
from nnfw.ir import FLOAT32, ElementType, Operand, Quantization, ops
from tests.support.cases import graph_of, pick, run_graph, trials
from tests.support.oracles import FLOAT_TOLERANCE, assert_close, random_array

# Of values within four deviations, 8 bits leave 4 / 127 / sqrt(12).
TOLERANCES = {"exact": FLOAT_TOLERANCE, "relaxed": 1e-2}


@pytest.fixture(autouse=True)
def always(monkeypatch):
    monkeypatch.setattr(hybrid, "_float_cycles", lambda *_: np.inf)


def quantized(rng, values):
    scales = tuple(rng.uniform(0.001, 0.002, pick(rng, (1, len(values)))).astype("f").tolist())
    element = ElementType(np.dtype(np.int8), Quantization(scales, (0,) * len(scales)))
    return Operand.of(values, element)


def random_layer(rng, magnitude=1):
    """A graph with a residual add, and its inputs."""
    rows, depth = pick(rng, (1, 2, 7, 33, 100)), pick(rng, (65, 128, 257))
    channels = pick(rng, (64, 79, 200))
    stored = quantized(rng, random_array(rng, (channels, depth), np.int8))
    shapes = (rows, depth), (rows, channels), (channels,)
    *arrays, bias = (random_array(rng, shape) * np.float32(magnitude) for shape in shapes)

    def layer(b, x, residual):
        y = b.emit(ops.FullyConnected(), x, weights_for(b, x, stored), Operand.of(bias))
        return b.emit(ops.Binary("add"), y, residual)

    return graph_of(layer, *(Operand(FLOAT32, array.shape) for array in arrays)), arrays


@pytest.mark.parametrize("precision", TOLERANCES)
@pytest.mark.parametrize("magnitude", [0, 1e-20, 1, 1e20])
def test_matches_reference(rng, precision, magnitude):
    for trial in trials(12):
        graph, arrays = random_layer(rng, magnitude)
        arrays[0] += np.float32(magnitude * (trial % 2))
        (expected,), _ = run_graph(graph, arrays, "reference")
        (actual,), _ = run_graph(graph, arrays, "cpu", 1 + trial % 3, precision)
        assert_close(actual, expected, tolerance=TOLERANCES[precision])


@pytest.mark.parametrize("precision", TOLERANCES)
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_what_is_not_finite_spoils_only_its_own_row(rng, precision, value):
    for _ in trials(6):
        graph, arrays = random_layer(rng)
        arrays[0][::2, rng.integers(65)] = value
        (result,), _ = run_graph(graph, arrays, "cpu", precision=precision)
        assert np.isnan(result[::2]).all() and np.isfinite(result[1::2]).all()


def test_a_float_operator_on_dequantized_weights_ignores_a_huge_input_that_it_does_not_read(rng):
    x, values = random_array(rng, (33, 128)), random_array(rng, (64, 128), np.int8)
    x[:, 5], values[:, 5] = 1e8, 0
    stored, bias = quantized(rng, values), Operand.of(np.zeros(64, "f"))
    graph = graph_of(
        lambda b, x: b.emit(ops.FullyConnected(), x, b.convert(stored, FLOAT32), bias),
        Operand(FLOAT32, x.shape),
    )
    assert_close(run_graph(graph, [x], "cpu")[0][0], run_graph(graph, [x], "reference")[0][0])
