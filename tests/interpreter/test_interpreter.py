"""What nnfw's Interpreter does beyond LiteRT's."""

import gc
import subprocess
import sys

import numpy as np
import pytest

from nnfw import CustomOp
from nnfw.interpreter import Interpreter, InterpreterWithCustomOps, load_delegate
from tests.support.cli import DIGITS
from tests.support.interpreter import doubler, infer
from tests.support.models import apply
from tests.support.oracles import shared_data
from tests.support.writer import ModelWriter

ROW = np.float32([[1, 2, 3]])


@pytest.fixture
def interpreter():
    interpreter = Interpreter(model_content=doubler(), backends=["reference"])
    interpreter.allocate_tensors()
    return interpreter


def test_an_intermediate_tensor_has_its_value(interpreter):
    for x in (ROW, -ROW):
        infer(interpreter, [x])
        assert interpreter.get_tensor(1).tolist() == (2 * x).tolist()
        assert interpreter.get_tensor(2).tolist() == (4 * x).tolist()


@pytest.mark.parametrize(
    "write", [lambda i: i.set_tensor(0, -ROW), lambda i: i.tensor(0)().fill(0)]
)
def test_an_intermediate_tensor_is_never_stale(interpreter, write):
    infer(interpreter, [ROW])
    write(interpreter)
    with pytest.raises(ValueError, match="inputs have changed: pass experimental_preserve"):
        interpreter.get_tensor(1)


def test_state_is_not_advanced_to_read_an_intermediate_tensor():
    interpreter = Interpreter(shared_data("models", "tflm_mnist_lstm_f32.tflite"))
    interpreter.allocate_tensors()
    interpreter.invoke()
    with pytest.raises(ValueError, match="the model has state"):
        interpreter.get_tensor(interpreter._get_ops_details()[0]["outputs"][0])


def test_arrays_outlive_their_interpreter():
    interpreter = Interpreter(model_content=doubler())
    interpreter.allocate_tensors()
    interpreter.tensor(0)()[0] = ROW[0]
    interpreter.invoke()
    interpreter.get_tensor(2).fill(0)
    view = interpreter.tensor(2)()[0]
    del interpreter
    gc.collect()
    assert view.tolist() == [4, 8, 12]


def test_a_constant_cannot_be_changed():
    interpreter = Interpreter(DIGITS)
    with pytest.raises(ValueError, match="it is a constant"):
        interpreter.set_tensor(1, interpreter.get_tensor(1))
    assert not interpreter.tensor(1)().flags.writeable


def test_the_file_may_be_removed(tmp_path):
    path = tmp_path / "model.tflite"
    path.write_bytes(DIGITS.read_bytes())
    interpreter = Interpreter(path)
    path.unlink()
    interpreter.allocate_tensors()
    assert interpreter.get_output_details()[0]["shape"].tolist() == [1, 10]


def test_delegates_are_refused():
    with pytest.raises(ValueError, match=r"libedgetpu.* backends="):
        load_delegate("libedgetpu.so.1", {"device": "usb"})


def test_custom_operators_come_from_python():
    m = ModelWriter()
    model = m.finish(apply(m, "Triple", m.input((1, 3))))
    with pytest.raises(RuntimeError, match=r"Triple.*custom_ops="):
        InterpreterWithCustomOps(["TripleRegisterer"], model_content=model).allocate_tensors()
    triple = CustomOp(lambda inputs, _: [3 * inputs[0]])
    interpreter = InterpreterWithCustomOps(model_content=model, custom_ops={"Triple": triple})
    interpreter.allocate_tensors()
    assert infer(interpreter, [ROW])[0].tolist() == [[3, 6, 9]]


def test_only_install_aliases_litert():
    program = """if True:
        import importlib.util, sys, nnfw
        assert nnfw.interpreter and not {"tflite_runtime", "ai_edge_litert"} & set(sys.modules)
        nnfw.interpreter.install()
        nnfw.interpreter.install()
        import tflite_runtime.interpreter as tflite
        from ai_edge_litert import interpreter
        from ai_edge_litert.interpreter import Interpreter
        assert tflite is interpreter is nnfw.interpreter and Interpreter is tflite.Interpreter
        assert importlib.util.find_spec("tflite_runtime")
    """
    subprocess.run([sys.executable, "-c", program], cwd=DIGITS.parents[2], check=True)
