"""The kernels as a GPU gets them, in a simulator that finds bad accesses and races.

One test starts oclgrind, and the others run inside it.
"""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from nnfw.ir import ops
from tests.support.cases import CASES
from tests.support.opencl import assert_runs_on_opencl, function_tree, graph_of
from tests.support.small_network import small_network

MOST_WORK = 12_000


@pytest.mark.slow
def test_oclgrind_finds_nothing(tmp_path):
    if not shutil.which("oclgrind") and not os.environ.get("NNFW_REQUIRE_OPENCL"):
        pytest.skip("oclgrind is not installed")
    log = tmp_path / "log"
    simulator = ["oclgrind", "--data-races", "--check-api", "--log", log]
    tests = [sys.executable, "-m", "pytest", __file__, "-k", "simulated", "-q", "-x"]
    environment = os.environ | {"NNFW_CACHE_DIR": str(tmp_path), "NNFW_REQUIRE_OPENCL": "1"}
    done = subprocess.run(simulator + tests, env=environment, capture_output=True, text=True)
    assert done.returncode == 0 and "skipped" not in done.stdout, done.stdout[-3000:]
    assert log.read_text()[:3000] == ""


@pytest.fixture
def simulated(device, with_traits, monkeypatch):
    """Gives each tensor a buffer of its exact size, so that a stray access is outside all."""
    if "Oclgrind" not in device.name:
        pytest.skip("test_oclgrind_finds_nothing runs it")
    from nnfw.backend.opencl import tensor

    def apart(builder, lifetimes):
        return {x: tensor.CLTensor(x, tensor.Handle(device.buffer(x.nbytes))) for x in lifetimes}

    def upload(constants, array):
        return tensor.Handle(device.buffer_of(array))

    monkeypatch.setattr(tensor.CLTensorBuilder, "allocate", apart)
    monkeypatch.setattr(tensor.Constants, "_upload", upload)
    with_traits(units=4, group_size=16)


def work(op):
    if isinstance(op.kind, ops.Weighted):
        return op.output.size * op.inputs[1].size // op.output.shape[-1]
    return max(x.size for x in op.operands if not x.constant) * 16


@pytest.mark.parametrize("dtype", [np.float32, np.uint8, np.int16])
@pytest.mark.parametrize("name", [name for name in CASES if name != "conv_3x3"])
def test_simulated_kernel(rng, simulated, name, dtype):
    graphs = (CASES[name](rng, dtype) for _ in range(1000))
    small = (graph for graph in graphs if sum(map(work, graph.operations)) < MOST_WORK)
    for _ in range(2):
        assert_runs_on_opencl(rng, next(small))


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64])
def test_simulated_integers(rng, simulated, dtype):
    sides = np.empty((3, 7), dtype), np.empty((3, 1), dtype)
    assert_runs_on_opencl(rng, graph_of(ops.Binary("mul"), *sides))


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_simulated_formula(rng, simulated, dtype):
    assert_runs_on_opencl(rng, function_tree(rng, 5, dtype))


@pytest.mark.parametrize("dtype", [np.float32, np.int8])
@pytest.mark.parametrize("residents", [0, 1], ids=["launches", "chains"])
def test_simulated_network(rng, simulated, with_traits, dtype, residents):
    with_traits(residents=residents, group_size=64)
    assert_runs_on_opencl(rng, small_network(rng, dtype, side=3))
