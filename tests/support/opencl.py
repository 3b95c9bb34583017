"""The OpenCL device that tests run on, and checks on it."""

import os

import pytest

from nnfw import BackendError
from nnfw.compiler.builder import Builder
from nnfw.ir import ElementType, Operand, Source, ops
from tests.support.cases import assert_matches_reference, element_type, pick, random_clamp


def opencl_device():
    """The default device. Without one the test is skipped, or fails under NNFW_REQUIRE_OPENCL."""
    try:
        from nnfw.backend.opencl.device import open_device

        return open_device(None)
    except BackendError as error:
        if os.environ.get("NNFW_REQUIRE_OPENCL"):
            raise
        pytest.skip(str(error))


def graph_of(kind, *arrays, to=None):
    """One operation, whose inputs are like the arrays."""
    builder, inputs = Builder(), [Operand(ElementType(x.dtype), x.shape) for x in arrays]
    builder.sources = (Source(0, kind.name),)
    return builder.finish(inputs, [builder.emit(kind, *inputs, to=to)])


def function_tree(rng, length, dtype):
    """So many functions of two sides, whose leaves broadcast."""
    b, shapes = Builder(), [(3, 5, 6), (5, 1), (3, 1, 1), (6,), ()]
    inputs = [Operand(element_type(rng, dtype), pick(rng, shapes)) for _ in range(length + 1)]
    pending = inputs.copy()
    while len(pending) > 1:
        sides = [pending.pop(rng.integers(len(pending))) for _ in range(2)]
        function = pick(rng, ("add", "sub", "mul", "max", "squared_difference"))
        kind = ops.Binary(function, clamp=random_clamp(rng))
        pending.append(b.emit(kind, *sides, to=element_type(rng, dtype)))
    return b.finish(inputs, pending)


def assert_runs_on_opencl(rng, graph):
    """With the results of `reference`, and nothing left to another backend."""
    plan = assert_matches_reference(rng, graph, "opencl")
    assert [entry.reason for entry in plan.placement if entry.backend != "opencl"] == []
