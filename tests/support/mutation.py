"""Mutates the tests' own models, and checks that each then runs or raises one of nnfw's errors."""

import contextlib
import signal
import struct
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
from circle_schema import circle

import nnfw
from tests.support.accuracy import pack
from tests.support.cases import pick
from tests.support.control_flow import layer_loop
from tests.support.graphs import RandomModel
from tests.support.lstm import FEATURES, lstm
from tests.support.models import accumulator, table_model
from tests.support.operators import SAMPLES
from tests.support.oracles import random_array

_INTEGERS = (*range(-3, 10), 17, 64, 127, 255, 256, 4097, 2**16, 2**24, 2**30, 2**31 - 1, -(2**31))
_FLOATS = (0.0, -1.0, 0.5, 1e-44, 1e-20, 1e20, 3e38, np.inf, -np.inf, np.nan)
_CONVERTED = sorted(Path(__file__).parents[1].glob("models/*_int8.tflite"))

# Under these, no model that is accepted has a reason to take long, unless it loops.
_LIMITS = {
    "FOLDED_ELEMENTS": 1 << 23,
    "MEMORY_BYTES": 1 << 23,
    "FOLDED_PRODUCTS": 1 << 28,
    "OPERATORS": 1 << 9,
}
_SECONDS, _LOOP_SECONDS = 60, 1


def original(rng):
    """A valid model. Most have one operator."""
    match rng.integers(200):
        case 0:
            return pick(rng, _CONVERTED).read_bytes()
        case n if n < 12:
            return RandomModel(rng, pick(rng, (np.float32, np.int8)), 6).data
        case n if n < 20:
            form = pick(rng, ("float", "hybrid", "integer"))
            return lstm(form, pick(rng, FEATURES), 2, pick(rng, (None, True)), time=2)
        case n if n < 26:
            return layer_loop(rng, pick(rng, (None, 2)))
        case n if n < 32:
            return pick(rng, (accumulator, lambda: table_model(n % 2)))()
    return pick(rng, list(SAMPLES.values()))(rng).finish()


def mutated(rng, data):
    """With a few bytes changed, or more often a few fields, which gets further."""
    if rng.random() < 0.8:
        with contextlib.suppress(Exception):  # it does not decode, or a value fits no such field
            return _with_other_fields(rng, data)
    changed = bytearray(data)
    for _ in range(rng.integers(1, 4)):
        position = int(rng.integers(len(data) - 3))
        if rng.random() < 0.5:
            changed[position] ^= 1 << rng.integers(8)
        else:
            struct.pack_into("<i", changed, position & ~3, pick(rng, _INTEGERS))
    return bytes(changed)


def _with_other_fields(rng, data):
    nnfw.frontend.load(data)  # the schema's own reader trusts every count
    model = circle.Model.ModelT.InitFromPackedBuf(bytearray(data))
    places = list(_places(model))
    for _ in range(pick(rng, (1, 1, 2, 3))):
        holder, key = pick(rng, places)
        holder[key] = _other(rng, holder[key])
    return pack(model, pick(rng, (b"TFL3", b"TFL3", b"CIR0")))


def _places(table):
    """The fields that matter in a table and in those below it, as (dict, key)."""
    fields = vars(table)
    is_options = type(table).__name__.endswith("OptionsT")
    for key, value in fields.items():
        if isinstance(value, list | np.ndarray) or key in ("type", "builtinCode", "isVariable"):
            yield fields, key
        if isinstance(value, int | float) and (value or is_options) and key != "version":
            yield from [(fields, key)] * (3 if is_options else 1)
        for child in value if isinstance(value, list) else [value]:
            if hasattr(child, "Pack"):
                yield from _places(child)


def _other(rng, value):
    if isinstance(value, bool):
        return not value
    if isinstance(value, float | np.floating):
        return pick(rng, _FLOATS)
    if isinstance(value, int | np.integer):
        nearby = int(value) + pick(rng, (-1, 1))
        return pick(rng, (nearby, int(rng.integers(160)), *[pick(rng, _INTEGERS)] * 2))
    if isinstance(value, list) or not len(value) or rng.random() < 0.15:
        order = list(range(len(value)))
        order = pick(rng, (order[1:], order[:-1], order[::-1], order + order[-1:], []))
        return [value[i] for i in order] if isinstance(value, list) else value[order]
    changed = value.copy()
    items = changed.view(np.int32) if value.dtype == np.uint8 and not len(value) % 4 else changed
    position = rng.integers(len(items))
    items[position] = _other(rng, items[position])
    return changed


class TooSlow(BaseException):
    pass


def _time_out(*_):
    raise TooSlow


def _values(shape, dtype):
    """Integers are mostly small, so that they pass as indices."""
    rng = np.random.default_rng(len(shape))
    if dtype.kind == "S":
        return np.zeros(shape, dtype)
    values = np.asarray(random_array(rng, shape, dtype))
    return np.asarray(values % 3) if dtype.itemsize > 2 and dtype.kind in "iu" else values


def survives(data, **options):
    """Whether the model ran. All that may stop it is nnfw.Error, or a time-out if it loops."""
    loops, previous = False, signal.signal(signal.SIGALRM, _time_out)
    signal.alarm(_SECONDS)
    try:
        with mock.patch.multiple(nnfw.limits, **_LIMITS), warnings.catch_warnings(action="error"):
            model = nnfw.frontend.load(data)
            if loops := any(op.name == "WHILE" for g in model.subgraphs for op in g.operators):
                signal.alarm(_LOOP_SECONDS)
            session = nnfw.Session(model, **options)
            if sum(np.prod(x.shape) * x.dtype.itemsize for x in session.inputs) > 1 << 23:
                return False
            session.run(*(_values(x.shape, x.dtype) for x in session.inputs))
    except nnfw.Error:
        return False
    except TooSlow:
        if not loops:
            raise
        return False
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, previous)
    return True
