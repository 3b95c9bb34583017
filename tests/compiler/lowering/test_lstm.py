import numpy as np
import pytest

import nnfw
from nnfw.compiler import scan
from nnfw.compiler.scan import BLOCK_STEPS
from nnfw.ir import FuseCode
from tests.support.lstm import (
    DEPTH,
    FEATURES,
    LAYOUTS,
    SEQUENCE,
    TIME,
    UNITS,
    bidirectional,
    direction,
    lstm,
    options,
)
from tests.support.oracles import MODEL_TOLERANCE, assert_close, litert, random_array
from tests.support.recurrent import (
    RecurrentWriter,
    assert_form_matches,
    assert_same_runs,
)


@pytest.mark.parametrize("form", ["float", "hybrid", "integer"])
@pytest.mark.parametrize("features", FEATURES)
@pytest.mark.parametrize(("batch", "time_major"), LAYOUTS)
def test_matches_litert(rng, form, features, batch, time_major):
    assert_form_matches(rng, lambda form: lstm(form, features, batch, time_major), form)


@pytest.mark.parametrize("activation", [FuseCode.RELU, FuseCode.RELU_N1_TO_1, FuseCode.RELU6])
def test_activations(rng, activation):
    assert_same_runs(rng, lstm("float", "", 2, True, activation=activation))


@pytest.mark.parametrize("form", ["float", "hybrid"])
@pytest.mark.parametrize("features", ["", "coupled peephole projection clip"])
@pytest.mark.parametrize(
    "layout",
    [(True, False, ""), (False, True, "", 1), (True, True, "weighted"), (False, False, "backward")],
)
def test_bidirectional(rng, form, features, layout):
    """LiteRT misplaces the state of a batch-major, merged LSTM after the first batch entry."""
    assert_form_matches(rng, lambda form: bidirectional(form, features, *layout), form)


@pytest.mark.parametrize("integer", [False, True])
def test_basic_kernel(rng, integer):
    m = RecurrentWriter(0, "float")
    activation, cell, sums = [(np.uint8, 1 / 128, 128), (np.int16, 2**-11), (np.int16, 2**-12)]
    if integer:
        weights = m.constant(random_array(rng, (4 * UNITS, DEPTH + UNITS), np.uint8), 0.004, 128)
        bias = m.integer_bias(4 * UNITS, 0.004 / 128)
    else:
        weights, bias = m.weights(4 * UNITS, DEPTH + UNITS), m.vector(4 * UNITS)
        activation = cell = sums = ()
    x = m.input((2, DEPTH), *activation)
    inputs = [x, m.state((2, UNITS), *activation), weights, bias, m.state((2, UNITS), *cell)]
    results = [(UNITS, activation), (UNITS, cell), (DEPTH + UNITS, activation), (4 * UNITS, sums)]
    outputs = [m.tensor((2, width), *element) for width, element in results]
    m.op("LSTM", inputs, outputs, "LSTMOptions", kernel_type=1, **options(""))
    assert_same_runs(rng, m.finish(outputs[0]), steps=1)


def test_diagonal_recurrent_weights(rng):
    def write(diagonal):
        m = RecurrentWriter(0, "float")
        parameters, states, norms, _ = direction(m, "", 2)
        for gate in range(4):
            values = random_array(m.rng, [UNITS])
            parameters[4 + gate] = m.constant(values if diagonal else np.diag(values))
        x, y = m.input((2, TIME, DEPTH)), m.tensor((2, TIME, UNITS))
        fields = {"diagonal_recurrent_tensors": diagonal, **options("")}
        inputs = [x, *parameters, *states, *norms]
        m.op(
            "UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, y, "UnidirectionalSequenceLSTMOptions", **fields
        )
        return m.finish(y)

    assert_same_runs(rng, write(True), write(False))


@pytest.fixture
def short_unrolling(monkeypatch):
    monkeypatch.setattr(scan, "UNROLLED_STEPS", BLOCK_STEPS)


def test_a_sequence_in_pieces_equals_the_whole(rng):
    model, x = lstm("float", "projection", 1, False), random_array(rng, (1, 300, DEPTH))
    (whole,) = nnfw.Session(model, input_shapes={0: x.shape}).run(x)
    session = nnfw.Session(model)
    pieces = [session.run(piece)[0] for piece in np.split(x, 300 // TIME, axis=1)]
    assert_close(np.concatenate(pieces, axis=1), whole)


@pytest.mark.parametrize("form", ["float", "integer"])
@pytest.mark.parametrize("time", [2 * BLOCK_STEPS, 2 * BLOCK_STEPS + 5])
@pytest.mark.usefixtures("short_unrolling")
def test_a_long_sequence_equals_the_unrolled_one(rng, monkeypatch, form, time):
    models = [lstm(form, "coupled", 2, False, time)]
    if form == "float":
        models.append(bidirectional(form, "", True, True, "", time=time))
    sessions = list(map(nnfw.Session, models))
    monkeypatch.setattr(scan, "UNROLLED_STEPS", time)
    for session, unrolled in zip(sessions, map(nnfw.Session, models), strict=True):
        x = random_array(rng, session.inputs[0].shape, session.inputs[0].dtype)
        for _ in range(2):
            assert_close(session.run(x)[0], unrolled.run(x)[0])


@pytest.mark.usefixtures("short_unrolling")
def test_weights_may_be_inputs_of_a_long_sequence(rng):
    m = RecurrentWriter(0, "float")
    x = m.input((1, 3 * BLOCK_STEPS, DEPTH))
    parameters, states, norms, _ = direction(m, "", 1)
    parameters[5] = m.input((UNITS, UNITS))
    y, names = m.tensor((1, 3 * BLOCK_STEPS, UNITS)), SEQUENCE
    m.op(names[0], [x, *parameters, *states, *norms], y, names[1], **options(""))
    assert_same_runs(rng, m.finish(y), tolerance=MODEL_TOLERANCE)


def test_state_starts_afresh_for_another_batch_size(rng):
    x = random_array(rng, (3, TIME, DEPTH))
    session = nnfw.Session(lstm("float", "", 1, False), input_shapes={0: x.shape})
    oracle = litert(lstm("float", "", 3, False))
    for _ in range(3):
        assert_close(session.run(x)[0], oracle(x)[0])


def test_an_empty_sequence_gives_an_empty_result():
    session = nnfw.Session(lstm("float", "", 2, True, time=0))
    assert session.run(np.zeros((0, 2, DEPTH)))[0].shape == (0, 2, UNITS)


@pytest.mark.parametrize("position", range(1, 24))
def test_misshapen_operands_are_refused(position):
    m = RecurrentWriter(0, "float")
    parameters, states, norms, width = direction(m, "peephole projection norm", 2)
    inputs = [m.input((2, DEPTH)), *parameters, *states, *norms]
    inputs[position] = m.weights(3, 3)
    y = m.op("LSTM", inputs, m.tensor((2, width)), "LSTMOptions", **options(""))
    with pytest.raises(nnfw.ModelError, match=r"operator 0 \(LSTM\)"):
        nnfw.Session(m.finish(y))
