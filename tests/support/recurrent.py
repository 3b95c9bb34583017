"""Writes recurrent operators, and compares several runs of them with LiteRT's."""

import numpy as np

import nnfw
from tests.support.oracles import assert_close, litert, random_array
from tests.support.writer import ModelWriter

RUNS = 3


class RecurrentWriter(ModelWriter):
    """`form` is "float", "hybrid", "dequantized" (the hybrid weights, as floats) or "integer"."""

    def __init__(self, seed, form):
        super().__init__()
        self.rng, self.form = np.random.default_rng(seed), form

    def weights(self, *shape, spread=None, dtype=np.int8):
        values = random_array(self.rng, shape) * np.float32(spread or shape[-1] ** -0.5)
        if self.form == "float":
            return self.constant(values)
        scale = np.float32(np.abs(values).max() / np.iinfo(dtype).max)
        stored = np.rint(values / scale).astype(dtype)
        if self.form == "dequantized":
            return self.constant(stored * scale)
        return self.constant(stored, scale)

    def vector(self, size):
        return self.constant(random_array(self.rng, [size]) * np.float32(0.5))

    def integer_bias(self, size, scale):
        return self.constant(np.rint(self.rng.normal(0, 0.5, size) / scale).astype(np.int32), scale)

    def scale_of(self, tensor):
        return self.graph.tensors[tensor].quantization.scale[0]

    def state(self, *args):
        return self.tensor(*args, is_variable=True)


def sequence_shape(time, batch, width, time_major):
    return (time, batch, width) if time_major else (batch, time, width)


def assert_same_runs(rng, model, oracle_model=None, backend="cpu", **tolerances):
    """The state carries over from run to run, and `reset` takes it back to the start."""
    session, oracle = nnfw.Session(model, [backend]), litert(oracle_model or model)
    feeds = [[random_array(rng, x.shape, x.dtype) for x in session.inputs] for _ in range(RUNS)]
    results = [session.run(*feed) for feed in feeds]
    for feed, outputs in zip(feeds, results, strict=True):
        for actual, expected in zip(outputs, oracle(*feed), strict=True):
            assert_close(actual, expected, **tolerances)
    session.reset()
    np.testing.assert_array_equal(session.run(*feeds[0])[0], results[0][0])


def assert_form_matches(rng, write, form):
    """`write(form)` makes the model. LiteRT rounds hybrid activations, and nnfw does not."""
    if form == "hybrid":
        assert_same_runs(rng, write("hybrid"), write("dequantized"))
        assert_same_runs(rng, write("hybrid"), tolerance=0.1)
    else:
        assert_same_runs(rng, write(form), steps=1)
