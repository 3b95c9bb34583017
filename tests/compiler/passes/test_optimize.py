"""The passes leave results as they are, and remove the work that they are meant to."""

from collections import Counter

import numpy as np
import pytest

from nnfw.backend.reference import evaluate
from nnfw.compiler.builder import Builder
from nnfw.compiler.lowering import lowering_for
from nnfw.compiler.passes import optimize
from nnfw.compiler.passes.strides import is_run
from nnfw.ir import FLOAT32, Operand, Operator, Source, ops
from nnfw.ir.window import Window
from tests.support.cases import broadcastable, element_type, layer, pick, random_clamp
from tests.support.oracles import assert_close, random_array

TO_LAST, TO_FIRST = (0, 2, 3, 1), (0, 3, 1, 2)


def run(graph, arrays):
    values = dict(zip(graph.inputs, arrays, strict=True))

    def value(x):
        return x.read() if x.constant else values[x]

    for op in graph.operations:
        assert op.kind.infer(op.inputs, op.output.type) == op.output.shape
        values[op.output] = evaluate(op, list(map(value, op.inputs)))[0].copy()
    return list(map(value, graph.outputs))


def work_left(rng, b, inputs, outputs):
    """Checks the results, and counts the optimized operations that are not mere views."""
    graph = b.finish(inputs, outputs)
    arrays = [np.asarray(random_array(rng, x.shape, x.dtype)) for x in inputs]
    expected, optimized = run(graph, arrays), optimize(graph)
    assert [y.type for y in optimized.outputs] == [y.type for y in outputs]
    for actual, wanted in zip(run(optimized, arrays), expected, strict=True):
        assert_close(actual, wanted)
    kinds = [op.kind for op in optimized.operations if not isinstance(op.kind, ops.Reshape)]
    return Counter(k.name for k in kinds if not (isinstance(k, ops.Copy) and is_run(k)))


def constant(rng, shape, dtype=np.float32):
    return Operand.of(np.asarray(random_array(rng, shape, dtype)), element_type(rng, dtype))


def random_step(rng, b, x, earlier):
    alike = [y for y in earlier if y.shape == x.shape]
    axis, other = int(rng.integers(x.rank)), pick(rng, alike)
    match pick(rng, "TTTTrsbpcuulBBkkRSg"):
        case "T":
            return b.transpose(x, rng.permutation(x.rank).tolist())
        case "r":
            part = pick(rng, [n for n in range(1, x.size + 1) if x.size % n == 0])
            return b.reshape(x, pick(rng, ((part, x.size // part), (1, part, 1, x.size // part))))
        case "s":
            n = x.shape[axis]
            return b.slice_axis(x, axis, range(n)[rng.integers(n) :: pick(rng, (1, 2, -1))])
        case "b":
            return b.broadcast(x, tuple(2 if n == 1 else n for n in x.shape))
        case "p":
            return b.pad(x, *rng.integers(2, size=(2, x.rank)).tolist())
        case "c":
            return b.emit(ops.Concat(axis), x, b.convert(other, x.type))
        case "u":
            kind = pick(
                rng, (ops.Unary("tanh"), ops.Unary("abs"), ops.Clip(clamp=random_clamp(rng)))
            )
            return b.emit(kind, x)
        case "l":
            return layer(rng, b, ops.FullyConnected(), x, (pick(rng, (1, 3, 4)), x.shape[-1]))
        case "B":
            return b.emit(ops.Binary(pick(rng, ("add", "mul", "max"))), x, other)
        case "k":
            pair = [x, constant(rng, broadcastable(rng, x.shape), x.dtype)][:: pick(rng, (1, -1))]
            kind = ops.Binary(pick(rng, ("add", "sub", "mul")), clamp=random_clamp(rng))
            return b.emit(kind, *pair, to=x.type)
        case "R":
            stop = int(rng.integers(axis, x.rank)) + 1
            return b.emit(ops.Reduce(pick(rng, ("mean", "max")), axis, stop), x)
        case "S":
            return b.emit(ops.Softmax(), x)
    indices = rng.integers(x.shape[axis], size=pick(rng, (1, 2, 3, (2, 1))))
    return b.emit(ops.Gather(axis), x, Operand.of(indices))


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.uint8, np.int16])
def test_random_graphs_keep_their_results(rng, dtype):
    for _ in range(150):
        b = Builder()
        values = [Operand(element_type(rng, dtype), tuple(rng.integers(1, 5, 4).tolist()))]
        for _ in range(10):
            small = [x for x in values if x.size < 2000 and x.rank < 6]
            values.append(random_step(rng, b, pick(rng, small[-2:]), values))
        work_left(rng, b, values[:1], [values[-1], pick(rng, values)])


def conv(rng, b, x, channels=8, size=1):
    return layer(rng, b, ops.Conv(Window((size, size))), x, (channels, size, size, x.shape[3]))


@pytest.mark.parametrize("batch", [1, 2])
def test_a_channels_first_network_keeps_only_its_outer_transposes(rng, batch):
    b, image = Builder(), Operand(FLOAT32, (batch, 3, 6, 5))

    def block(x):
        x = b.transpose(b.pad(x, (0, 0, 1, 1), (0, 0, 1, 1)), TO_LAST)
        x = b.transpose(conv(rng, b, x, size=3), TO_FIRST)
        x = b.binary("mul", x, constant(rng, (8, 1, 1)))
        x = b.binary("add", x, constant(rng, (1, 8, 1, 1)))
        return b.emit(ops.Clip(clamp=ops.Clamp(low=0.0)), x)

    x = block(image)
    gate = b.emit(ops.Unary("logistic"), b.emit(ops.Reduce("mean", 2, 4), x))
    x = b.binary("add", b.binary("mul", x, gate), block(x))
    half = b.slice_axis(x, 1, range(4, 8))
    x = block(b.emit(ops.Concat(1), x, b.emit(ops.Unary("tanh"), half)))
    left = work_left(rng, b, [image], [x])
    expected = {"Conv": 3, "Reduce": 1, "logistic": 1, "mul": 1, "add": 1, "tanh": 1, "Concat": 1}
    assert left == expected | {"Copy": 3}  # at both ends, and the slice


def test_a_transpose_with_many_readers_is_not_multiplied(rng):
    b, x = Builder(), Operand(FLOAT32, (4, 5))
    y = b.transpose(x, (1, 0))
    results = [b.emit(ops.Unary(name), y) for name in ("abs", "neg", "exp")]
    assert work_left(rng, b, [x], results)["Copy"] == 1


def test_matmul_absorbs_a_transpose(rng):
    b, x = Builder(), Operand(FLOAT32, (2, 4, 5))
    y = b.emit(ops.MatMul(), x, b.transpose(x, (0, 2, 1)))
    assert work_left(rng, b, [x], [y]) == {"MatMul": 1}


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_a_convolution_between_batch_shuffles_is_dilated(rng, dtype):
    b, image = Builder(), Operand(element_type(rng, dtype), (2, 8, 9, 4))

    def shuffle(name, x, margins):
        parameters = (Operand.of(np.array(values)) for values in ([2, 3], margins))
        return lowering_for(name)(b, Operator(name, (x, *parameters), (x,)))

    x = conv(rng, b, shuffle("SPACE_TO_BATCH_ND", image, [[2, 2], [3, 3]]), size=3)
    y = shuffle("BATCH_TO_SPACE_ND", x, [[0, 0], [0, 0]])
    assert work_left(rng, b, [image], [y]) == {"Conv": 1}


def test_an_infinite_factor_stays_out_of_the_weights(rng):
    b, x = Builder(), Operand(FLOAT32, (1, 2, 2, 3))
    y = b.binary("mul", conv(rng, b, x), np.inf)
    assert work_left(rng, b, [x], [y]) == {"Conv": 1, "mul": 1}


def test_a_quantized_swish_is_one_table(rng):
    b, x = Builder(), Operand(element_type(rng, np.uint8), (4, 70))
    gate = b.emit(ops.Unary("logistic"), x, to=element_type(rng, np.uint8))
    assert work_left(rng, b, [x], [b.binary("mul", x, gate)]) == {"Lookup": 1}


def test_repeated_work_is_shared(rng):
    b, x = Builder(), Operand(FLOAT32, (4, 5))
    results = [b.binary("add", b.emit(ops.Unary("exp"), x), term) for term in (1, 1, 2)]
    assert work_left(rng, b, [x], results) == {"exp": 1, "add": 2}


def test_arithmetic_does_its_own_broadcasting(rng):
    b, x, row = Builder(), Operand(FLOAT32, (4, 5)), Operand(FLOAT32, (5,))
    y = b.binary("add", x, b.broadcast(row, x.shape))
    assert work_left(rng, b, [x, row], [y]) == {"add": 1}


def test_operations_keep_their_own_operators_as_a_transpose_sinks_past():
    b, x = Builder(), Operand(FLOAT32, (4, 5))
    y = x
    for index in range(5):
        b.sources = (Source(index, "TRANSPOSE" if index in (0, 4) else "EXP"),)
        y = b.transpose(y, (1, 0)) if index in (0, 4) else b.emit(ops.Unary("exp"), y)
    graph = optimize(b.finish([x], [y]))
    assert [op.sources for op in graph.operations] == [(Source(i, "EXP"),) for i in (1, 2, 3)]


@pytest.mark.parametrize(("clamp", "pads"), [(ops.Clamp(low=0.0), 0), (ops.NO_CLAMP, 1)])
@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_a_max_pool_absorbs_zeros_only_after_a_relu(rng, dtype, clamp, pads):
    b, x = Builder(), Operand(element_type(rng, dtype), (1, 6, 6, 4))
    y = layer(rng, b, ops.Conv(Window(), clamp=clamp), x, (4, 1, 1, 4))
    y = b.emit(ops.Pad((0, 1, 1, 0), (0, 1, 1, 0)), y, b.scalar(0.0, y.type))
    y = b.emit(ops.Pool("max", Window((3, 3), (2, 2))), y)
    assert work_left(rng, b, [x], [y])["Pad"] == pads
