"""Writes IF and WHILE."""

import numpy as np

from tests.support.models import apply
from tests.support.oracles import random_array
from tests.support.writer import ModelWriter, SubgraphWriter


def branch(g, condition, x, if_true, if_false):
    """Each branch is a function from a subgraph and its input to its output."""
    shape, numbers = g.graph.tensors[x].shape, {}
    for name, write in (("then", if_true), ("else", if_false)):
        callee = SubgraphWriter(g.model)
        callee.outputs(write(callee, callee.input(shape)))
        numbers[f"{name}_subgraph_index"] = callee.index
    return g.op("IF", [condition, x], g.tensor(shape), "IfOptions", **numbers)


def loop(g, count, values, body):
    """`body(subgraph, counter, *values)` returns the next values. Returns the last ones."""
    shapes = [g.graph.tensors[x].shape for x in values]
    test, turn = (SubgraphWriter(g.model) for _ in range(2))
    (counter, limit, *_), (i, n, *carried) = (
        [each.input([], np.int32), each.input([], np.int32), *map(each.input, shapes)]
        for each in (test, turn)
    )
    test.outputs(apply(test, "LESS", counter, limit))
    turn.outputs(apply(turn, "ADD", i, turn.constant(1)), n, *body(turn, i, *carried))
    outputs = [g.tensor([], np.int32), g.tensor([], np.int32), *map(g.tensor, shapes)]
    numbers = {"cond_subgraph_index": test.index, "body_subgraph_index": turn.index}
    return g.op("WHILE", [g.constant(0), count, *values], outputs, "WhileOptions", **numbers)[2:]


def layer_loop(rng, count):
    m = ModelWriter()
    weights = m.constant(random_array(rng, (6, 6)) / 3)

    def body(g, _, x, weights):
        product = g.op(
            "FULLY_CONNECTED", [x, weights, -1], g.tensor((1, 6)), "FullyConnectedOptions"
        )
        return apply(g, "TANH", product), weights

    count = m.input([], np.int32) if count is None else m.constant(count)
    return m.finish(loop(m, count, [m.input((1, 6)), weights], body)[0])
