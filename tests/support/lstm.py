"""Writes LSTMs in each form, with any of their optional parts."""

import numpy as np

from nnfw.ir import FuseCode
from tests.support.recurrent import RecurrentWriter, sequence_shape

FEATURES = [
    "",
    "coupled",
    "peephole",
    "projection",
    "norm",
    "clip",
    "coupled peephole projection clip",
    "coupled peephole norm",
    "peephole projection norm clip",
]
LAYOUTS = [(2, None), (1, False), (3, False), (2, True)]  # batch and time_major
SEQUENCE = "UNIDIRECTIONAL_SEQUENCE_LSTM", "UnidirectionalSequenceLSTMOptions"
DEPTH, UNITS, PROJECTED, TIME = 7, 16, 5, 4
INPUT_SCALE, OUTPUT_SCALE = 1 / 64, 1 / 128


def per_gate(features, make):
    return [-1 if gate == 0 and "coupled" in features else make(gate) for gate in range(4)]


def direction(m, features, batch, depth=DEPTH):
    """The 17 parameters, the two states and the four norms of one direction, and its width."""
    integer, width = m.form == "integer", PROJECTED if "projection" in features else UNITS
    if integer and "peephole" in features:
        width = UNITS  # LiteRT's integer peepholes take the output's width for the cell's
    weights = per_gate(features, lambda _: m.weights(UNITS, depth))
    recurrent = per_gate(features, lambda _: m.weights(UNITS, width))
    narrow = np.int16 if integer else np.int8
    peepholes, norms, projection = [-1] * 3, [-1] * 4, [-1, -1]
    if "peephole" in features:
        *peepholes, _ = per_gate(features, lambda _: m.weights(UNITS, spread=0.5, dtype=narrow))
    if "norm" in features and integer:
        norms = per_gate(features, lambda _: m.weights(UNITS, spread=0.5, dtype=np.int16))
    elif "norm" in features:
        norms = per_gate(features, lambda _: m.vector(UNITS))

    def bias(gate):
        if not integer:
            return m.vector(UNITS)
        if "norm" in features:
            return m.integer_bias(UNITS, m.scale_of(norms[gate]) / 1024)
        return m.integer_bias(UNITS, INPUT_SCALE * m.scale_of(weights[gate]))

    if "projection" in features:
        matrix = m.weights(width, UNITS)
        scale = integer and OUTPUT_SCALE * m.scale_of(matrix)
        projection = [matrix, m.integer_bias(width, scale) if integer else m.vector(width)]
    types = [(np.int8, OUTPUT_SCALE, 3), (np.int16, 2**-11)] if integer else [(), ()]
    states = [m.state((batch, width), *types[0]), m.state((batch, UNITS), *types[1])]
    parameters = [*weights, *recurrent, *peepholes, *per_gate(features, bias), *projection]
    return parameters, states, norms, width


def options(features, activation=FuseCode.TANH):
    limits = {"cell_clip": 0.8, "proj_clip": 0.5} if "clip" in features else {}
    return {"fused_activation_function": activation, **limits}


def lstm(form, features, batch, time_major=None, time=TIME, activation=FuseCode.TANH):
    """One step, or a sequence if `time_major` is True or False."""
    m = RecurrentWriter(0, form)
    parameters, states, norms, width = direction(m, features, batch)
    fields = options(features, activation)
    if time_major is None:
        names, outer = ("LSTM", "LSTMOptions"), (batch,)
    else:
        names = SEQUENCE
        outer, fields["time_major"] = sequence_shape(time, batch, 0, time_major)[:2], time_major
    types = (
        [(np.int8, INPUT_SCALE, -5), (np.int8, OUTPUT_SCALE, 3)] if form == "integer" else [()] * 2
    )
    x, y = m.input((*outer, DEPTH), *types[0]), m.tensor((*outer, width), *types[1])
    m.op(names[0], [x, *parameters, *states, *norms], y, names[1], **fields)
    if form == "integer":
        gates = [m.tensor([0], np.int16, scale) for scale in (3e-4, 2e-4, 4e-4, 5e-4)]
        hidden = m.tensor([0], np.int8, OUTPUT_SCALE, 0 if "projection" in features else 3)
        m.graph.operators[-1].intermediates = [*gates, hidden]
    return m.finish(y)


def bidirectional(form, features, time_major, merge, auxiliary, batch=2, time=TIME):
    m = RecurrentWriter(0, form)

    def shape(width):
        return sequence_shape(time, batch, width, time_major)

    x = m.input(shape(DEPTH))
    forward, forward_states, _, width = direction(m, features, batch)
    backward, backward_states, _, _ = direction(m, features, batch)
    extra = [m.input(shape(DEPTH)) if auxiliary else -1]
    for _ in range(2):
        extra += per_gate(
            features, lambda _: m.weights(UNITS, DEPTH) if auxiliary == "weighted" else -1
        )
    outputs = [m.tensor(shape(2 * width))] if merge else [m.tensor(shape(width)) for _ in range(2)]
    m.op(
        "BIDIRECTIONAL_SEQUENCE_LSTM",
        [x, *forward, *backward, *forward_states, *backward_states, *extra],
        outputs,
        "BidirectionalSequenceLSTMOptions",
        merge_outputs=merge,
        time_major=time_major,
        **options(features),
    )
    return m.finish(*outputs)
