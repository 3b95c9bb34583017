"""For tests of LiteRT's Interpreter and of nnfw's."""

from tests.support.writer import ModelWriter


def infer(interpreter, arrays):
    for detail, array in zip(interpreter.get_input_details(), arrays, strict=True):
        interpreter.set_tensor(detail["index"], array)
    interpreter.invoke()
    return [interpreter.get_tensor(y["index"]) for y in interpreter.get_output_details()]


def doubler():
    """Tensors 0, 1 and 2 are x, 2x and 4x, with any number of rows."""
    m = ModelWriter()
    x = m.input((1, 3), shape_signature=[-1, 3])
    for _ in range(2):
        x = m.op("ADD", [x, x], m.tensor((1, 3), shape_signature=[-1, 3]), "AddOptions")
    return m.finish(x)
