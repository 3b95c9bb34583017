"""Memory levels off, may run out, and does not depend on the model's file."""

import contextlib
import gc
import os

import numpy as np
import pytest

import nnfw
from tests.support.models import affine, convolutions
from tests.support.opencl import opencl_device
from tests.support.process import cap_memory, in_new_process, status

MODEL = convolutions(8, 16, count=2)


def growth(repeated, count):
    """In kB, once a fifth of the turns have warmed the process up."""
    session, x = nnfw.Session(affine(-1)), np.ones(1, np.float32)
    turn = {
        "shapes": lambda n: session.run(np.ones(20_000 + n * 7919 % 1000, np.float32)),
        "runs": lambda n: session.run(x),
        "sessions": lambda n: nnfw.Session(MODEL).run(np.ones((1, 8, 8, 16))),
    }[repeated]
    for n in range(count):
        if n == count // 5:
            before = status("VmRSS")
        turn(n)
    return status("VmRSS") - before


@pytest.mark.parametrize(
    ("repeated", "count"), [("shapes", 1000), ("runs", 100_000), ("sessions", 1000)]
)
def test_memory_levels_off(repeated, count):
    assert in_new_process(growth, repeated, count) < 1024


def test_a_session_frees_its_memory_and_its_file_without_the_collector(tmp_path):
    (path := tmp_path / "model.tflite").write_bytes(MODEL)
    gc.collect()
    gc.disable()
    try:
        before = len(os.listdir("/proc/self/fd"))
        nnfw.Session(path).run(np.ones((1, 8, 8, 16)))
        assert len(os.listdir("/proc/self/fd")) == before
    finally:
        gc.enable()


def run_out_of_memory(backend):
    """The errors of a run and of a load that cannot fit, and whether the session still works."""
    session, errors = nnfw.Session(MODEL, [backend]), []
    small, large = np.ones((1, 8, 8, 16), np.float32), np.zeros((1, 2048, 2048, 16), np.float32)
    before = session.run(small)[0]
    cap_memory(200)
    for attempt in (
        lambda: session.run(large),
        lambda: nnfw.Session(MODEL, [backend], input_shapes={0: large.shape}).run(large),
    ):
        try:
            attempt()
        except nnfw.Error as error:
            errors.append(type(error))
    return errors, np.array_equal(session.run(small)[0], before)


@pytest.mark.parametrize("backend", ["cpu", "reference", "opencl"])
def test_running_out_of_memory_is_an_exception(backend):
    error = nnfw.BackendError if backend == "opencl" and opencl_device() else nnfw.OutOfMemoryError
    errors, works = in_new_process(run_out_of_memory, backend)
    assert [issubclass(each, error) for each in errors] == [True, True] and works


@pytest.mark.parametrize("replacement", [b"", bytes(len(MODEL))], ids=["truncated", "overwritten"])
@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_the_file_may_change_under_a_session(tmp_path, backend, replacement):
    (path := tmp_path / "model.tflite").write_bytes(MODEL)
    os.utime(path, (0, 0))
    session, twin = nnfw.Session(path, [backend]), nnfw.Session(MODEL, [backend])
    path.write_bytes(replacement)
    for side in (8, 40, 8):
        x = np.ones((1, side, side, 16))
        with contextlib.suppress(*[nnfw.ModelError] * (side != 8)):  # a new plan may need the file
            np.testing.assert_array_equal(session.run(x)[0], twin.run(x)[0])


def load_with_little_memory(path):
    cap_memory(100)
    with pytest.raises(nnfw.OutOfMemoryError, match="no room to decode"):
        nnfw.Session(path)


def test_a_file_too_large_to_decode_is_an_error(tmp_path):
    path = tmp_path / "model.tflite"
    path.write_bytes(affine(1))
    os.truncate(path, 1 << 30)
    in_new_process(load_with_little_memory, path)
