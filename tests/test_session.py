import copy
import gc
import os
import pickle
import signal
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import nnfw
from tests.support.models import accumulator, affine, apply, floats
from tests.support.oracles import assert_close, random_array
from tests.support.writer import ModelWriter


def identity(dtype, *quantization):
    m = ModelWriter()
    return nnfw.Session(m.finish(m.input([2], dtype, *quantization, name="x")))


def unaligned(x):
    return np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


@pytest.mark.parametrize(
    "layout",
    [
        np.asfortranarray,
        lambda x: np.repeat(x, 2, axis=1)[:, ::2],
        lambda x: x[..., ::-1].copy()[..., ::-1],
        lambda x: np.broadcast_to(x, x.shape),
        unaligned,
        lambda x: x.astype(x.dtype.newbyteorder()),
        lambda x: x.astype(np.float64),
        np.ma.array,
        np.ndarray.tolist,
    ],
)
def test_any_layout_gives_the_same_result(rng, layout):
    session, x = nnfw.Session(affine(3, 5)), random_array(rng, (3, 5))
    expected = session.run(x)[0]
    np.testing.assert_array_equal(session.run(layout(x))[0], expected)


@pytest.mark.parametrize(
    ("element", "inputs", "message"),
    [
        ([np.float32], [], r"takes 1 input \('x'\), but got 0"),
        ([np.float32], [np.zeros(3)], r"'x' has shape \[3\], but the model takes \[2\]"),
        ([np.float32], [np.zeros((1, 2))], r"'x' has shape \[1, 2\]"),
        ([np.float32], [np.zeros(2, np.uint8)], "is uint8, but the model takes float32: scale"),
        ([np.float32], [[[1], 2]], "not an array"),
        ([np.float32], [{"x": np.zeros(2)}], "by position"),
        ([np.int32], [np.array([0, 2**40])], "do not fit"),
        ([np.int8, 0.5], [np.zeros(2, np.uint8)], r"quantize\(\)"),
        ([np.int8, 0.5], [np.zeros(2, np.float32)], r"quantize\(\)"),
    ],
)
def test_inputs_that_do_not_fit_are_refused(element, inputs, message):
    with pytest.raises(nnfw.InputError, match=message):
        identity(*element).run(*inputs)


def test_integers_that_fit_are_converted():
    assert identity(np.int16).run([1, -300])[0].tolist() == [1, -300]


def test_tensor_info_quantizes():
    (info,) = identity(np.int8, 0.5, 3).inputs
    assert info.quantize([1.0, 1000]).tolist() == [5, 127]
    assert info.dequantize([5, 3]).tolist() == [1, 0]


def test_tensor_info_follows_scales_per_channel():
    m, real = ModelWriter(), np.float32([[1, 2, 3], [4, 8, 12]])
    y = m.op("QUANTIZE", [m.input((2, 3))], m.tensor((2, 3), np.int8, [0.5, 4], [0, 1]))
    session = nnfw.Session(m.finish(y))
    (info,), (stored,) = session.outputs, session.run(real)
    assert info.quantize(real).tolist() == stored.tolist() == [[2, 4, 6], [2, 3, 4]]
    assert info.dequantize(stored).tolist() == real.tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backends": []}, "backends must be a list of names"),
        ({"backends": [1]}, "backends must be"),
        ({"threads": 0}, "threads must be a positive"),
        ({"threads": 1.5}, "threads must be"),
        ({"threads": True}, "threads must be"),
        ({"precision": "fp16"}, "'exact' or 'relaxed'"),
        ({"executor": "dataflow"}, "'linear' or 'parallel'"),
        ({"device": 0.5}, "device must be"),
        ({"op_backends": ["cpu"]}, "must be a dict"),
        ({"op_backends": {"conv2d": "cpu"}}, "did you mean 'CONV_2D'"),
        ({"op_backends": {2: "cpu"}}, "an index below 2"),
        ({"op_backends": {0: None}}, "a backend's name"),
        ({"input_shapes": {"y": [1]}}, r"one of \['x', 0\]"),
        ({"input_shapes": {0: [-1]}}, "a list of sizes"),
        ({"input_shapes": {0: 3}}, "a list of sizes"),
        ({"custom_ops": {"Mine": print}}, "a CustomOp"),
        ({"model": 3}, "a path, bytes or"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(nnfw.InputError, match=message):
        nnfw.Session(**{"model": affine(2)} | options)


@pytest.mark.parametrize(
    "options", [{"backends": ["cpu", "npu"]}, {"op_backends": {"TANH": "npu"}}]
)
def test_an_unknown_backend_is_an_error_even_if_unused(options):
    with pytest.raises(nnfw.BackendError, match="no backend 'npu'; there are cpu"):
        nnfw.Session(affine(2), **options)


def test_out_is_filled_on_the_steady_path(monkeypatch):
    session, out = nnfw.Session(affine(2)), [np.empty(2, np.float32)]
    session.run(floats(0, 0), out=out)
    monkeypatch.setattr(session, "_run_checked", None)
    assert session.run(floats(1, 2), out=out)[0] is out[0]
    assert out[0].tolist() == [3, 5]


def test_out_may_be_strided_or_overlap_an_input():
    m = ModelWriter()
    session = nnfw.Session(m.finish(apply(m, "REVERSE_V2", m.input([4]), m.constant([0]))))
    x, wide = floats(1, 2, 3, 4), np.zeros(8, np.float32)
    session.run(x, out=(wide[::2],))
    session.run(x, out=[x])
    assert x.tolist() == wide[::2].tolist() == [4, 3, 2, 1]


@pytest.mark.parametrize(
    "out",
    [[], floats(0, 0), [floats(0)], [np.zeros(2)], [np.broadcast_to(floats(0, 0), 2)], [None]],
)
def test_out_that_does_not_fit_is_refused(out):
    session = nnfw.Session(affine(2))
    session.run(floats(0, 0))
    with pytest.raises(nnfw.InputError, match="out"):
        session.run(floats(0, 0), out=out)


def test_outputs_never_alias_inputs_constants_or_each_other():
    m = ModelWriter()
    x = m.input([2])
    y, view = apply(m, "NEG", x), apply(m, "RESHAPE", x, m.constant([2]))
    session, given = nnfw.Session(m.finish(x, y, y, view, m.constant([7.0, 8.0]))), floats(1, 2)
    for _ in range(3):
        results = session.run(given)
        assert [each.tolist() for each in results] == [[1, 2], [-1, -2], [-1, -2], [1, 2], [7, 8]]
        for mark, result in enumerate(results):
            result[:] = mark
        assert [each[0] for each in results] == list(range(5))
        assert given.tolist() == [1, 2]


def test_results_outlive_later_runs_and_the_session():
    session = nnfw.Session(affine(-1))
    results = [session.run(np.full(size, size, np.float32))[0] for size in (2, 2, 3, 2)]
    del session
    gc.collect()
    assert [each.tolist() for each in results] == [[5, 5], [5, 5], [7, 7, 7], [5, 5]]


def test_a_signature_binds_by_name():
    m = ModelWriter()
    a, b = m.input([1]), m.input([1])
    difference, total = apply(m, "SUB", a, b), apply(m, "ADD", a, b)
    m.signature("both", m, {"right": b, "left": a}, {"sum": total, "difference": difference})
    session = nnfw.Session(m.finish(difference, total))
    assert session.signatures == ["both"]
    assert session.signature() is session.signature("both")
    assert [info.name for info in session.signature().inputs] == ["left", "right"]
    assert session.signature()(right=floats(1), left=floats(5)) == {"sum": 6, "difference": 4}
    with pytest.raises(nnfw.InputError, match=r"\['left', 'right'\], but got \['left'\]"):
        session.signature()(left=floats(1))
    with pytest.raises(nnfw.InputError, match=r"no signature 'one'; it has \['both'\]"):
        session.signature("one")


def test_without_signatures_the_tensors_give_the_names():
    session = nnfw.Session(affine(1))
    assert session.signature()(x=floats(2)) == {session.outputs[0].name: 5}


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_takes_the_options_and_the_state(tmp_path, monkeypatch, duplicate):
    (tmp_path / "model.tflite").write_bytes(accumulator(1))
    monkeypatch.chdir(tmp_path)
    session = nnfw.Session("model.tflite", "reference", threads=1)
    monkeypatch.chdir("/")
    session.run(floats(5))
    twin = duplicate(session)
    assert (twin.backends, twin.threads) == (["reference"], 1)
    assert [twin.run(floats(1)), session.run(floats(2))] == [[6], [7]]
    twin.reset()
    assert twin.run(floats(1)) == [1]


@pytest.mark.parametrize("shared", [True, False])
def test_threads_get_the_serial_answers(rng, shared):
    model = affine(-1, 64)
    session, arrays = nnfw.Session(model), [random_array(rng, (1 + i % 3, 64)) for i in range(8)]

    def work(x):
        own = session if shared else nnfw.Session(model)
        for _ in range(100):
            assert_close(own.run(x)[0], 2 * x + 1)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, arrays))


def test_threads_lose_no_update_of_the_state():
    session = nnfw.Session(accumulator(1))
    with ThreadPoolExecutor(8) as pool:
        totals = pool.map(lambda _: session.run(floats(1))[0].item(), range(400))
    assert sorted(totals) == list(range(1, 401))


def test_a_forked_child_runs_while_a_thread_of_the_parent_is_running():
    entered, leave, parent = threading.Event(), threading.Event(), os.getpid()

    def wait(inputs, _):
        entered.set()
        if os.getpid() == parent:
            leave.wait(30)
        return inputs

    m = ModelWriter()
    model = m.finish(apply(m, "NEG", apply(m, "Wait", m.input([1 << 16]))))
    session, x = nnfw.Session(model, custom_ops={"Wait": nnfw.CustomOp(wait)}), np.ones(1 << 16)
    with ThreadPoolExecutor(1) as pool, warnings.catch_warnings(action="ignore"):
        running = pool.submit(session.run, x)
        entered.wait(30)
        if not (child := os.fork()):
            signal.alarm(30)
            try:
                os._exit(0 if (session.run(x)[0] == -1).all() else 1)
            finally:
                os._exit(2)
        leave.set()
    assert os.waitpid(child, 0)[1] == 0
    assert (running.result()[0] == -1).all()


def test_nothing_is_printed(capfd):
    nnfw.Session(accumulator(1)).run(floats(1))
    assert capfd.readouterr() == ("", "")
