"""The bindings, as nnfw speeds them up, must read what they read on their own."""

import subprocess
import sys
from pathlib import Path

import numpy as np

from nnfw.frontend.schema import circle, quickened
from tests.support.zoo import each_model

AFTER_NNFW = """
import sys, nnfw.frontend.schema
name = "circle_schema.v0_10.circle.GeluOptions"
assert "GeluOptionsT" not in vars(sys.modules[name])
from circle_schema.v0_10.circle.GeluOptions import GeluOptionsT
from circle_schema import circle
assert circle.GeluOptions.GeluOptionsT is GeluOptionsT and not GeluOptionsT().approximate
assert not hasattr(circle.AddOptions, "missing") and circle.AddOptions.AddOptionsT
"""


def test_options_are_imported_late_and_still_serve_other_users_of_the_package():
    subprocess.run([sys.executable, "-c", AFTER_NNFW], cwd=Path(__file__).parents[2], check=True)


@each_model()
def test_quickened_tensors_have_the_same_fields(path):
    subgraph = circle.Model.Model.GetRootAs(path.read_bytes()).Subgraphs(0)
    for index in range(subgraph.TensorsLength()):
        plain, quick = subgraph.Tensors(index), quickened(subgraph.Tensors(index))
        for field in ("Name", "Type", "Buffer", "IsVariable", "ShapeAsNumpy"):
            expected = getattr(plain, field)()
            np.testing.assert_array_equal(getattr(quick, field)(), expected, strict=True)
