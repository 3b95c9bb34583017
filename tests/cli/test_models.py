"""The commands work on every real model."""

import numpy as np
import pytest

import nnfw
from tests.support.cli import Command
from tests.support.oracles import assert_close
from tests.support.zoo import each_model, noise


@pytest.mark.slow
@each_model()
def test_inspect_and_profile_agree(path):
    placement = Command("inspect").json(path, "--dot", "graph.dot")["placement"]
    rows = Command("profile").json(path, "--runs", 1)["operations"]
    assert {row["backend"] for row in rows} <= {"cpu", "reference"}
    timed = {(each["subgraph"], each["index"]) for row in rows for each in row["operators"]}
    layers = (e for e in placement if e["operator"] in ("CONV_2D", "FULLY_CONNECTED"))
    assert timed >= {(entry["subgraph"], entry["index"]) for entry in layers}


@pytest.mark.slow
@each_model()
def test_run_saves_what_a_session_gives(rng, path):
    session = nnfw.Session(path)
    inputs = [noise(rng, info) for info in session.inputs]
    np.savez("in.npz", *inputs)
    Command("run").json(path, "in.npz", "-o", "out.npz")
    for saved, expected in zip(np.load("out.npz").values(), session.run(*inputs), strict=True):
        assert_close(saved, expected)
