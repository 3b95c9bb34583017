"""Kinds are values, which is how the compiler finds operations that repeat each other."""

import pickle
from dataclasses import FrozenInstanceError, replace

import pytest

from nnfw.ir import ops
from nnfw.ir.window import Window

RELU = ops.Clamp(0.0)


def test_kinds_are_equal_only_if_their_class_and_every_parameter_are():
    conv = ops.Conv(Window((3, 3)), clamp=RELU)
    twins = {conv, ops.Conv(Window((3, 3)), 1, clamp=RELU), pickle.loads(pickle.dumps(conv))}
    assert twins == {conv}
    others = [replace(conv, groups=2), replace(conv, window=Window()), ops.Conv(conv.window)]
    assert conv not in others
    assert ops.Cast() == ops.Cast() != ops.Convert()
    assert ops.Clip(clamp=RELU) != ops.FullyConnected(clamp=RELU)


def test_a_kind_is_frozen_and_shows_its_parameters():
    kind = ops.Reduce("sum", 1, 2)
    assert repr(kind) == "Reduce(function='sum', start=1, stop=2)"
    with pytest.raises(FrozenInstanceError):
        kind.start = 0
