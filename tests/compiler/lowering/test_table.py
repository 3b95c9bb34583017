"""Lowerings are imported on demand, so these tests each need a new process."""

import subprocess
import sys
from pathlib import Path

from nnfw.compiler import lowering

FIND = """
import sys
from nnfw.compiler.lowering import lowering_for
print(bool(lowering_for(sys.argv[1])), *sys.modules)
"""


def find(name):
    command = [sys.executable, "-c", FIND, name]
    found, *modules = subprocess.check_output(command, cwd=Path(__file__).parents[3]).split()
    prefix = f"{lowering.__name__}.".encode()
    return found == b"True", {x.removeprefix(prefix).decode() for x in modules}


def test_a_common_operator_imports_no_rare_one():
    found, modules = find("CONV_2D")
    assert found
    assert "lstm" not in modules


def test_an_unknown_operator_is_sought_in_every_module():
    found, modules = find("Unknown")
    assert not found
    assert {path.stem for path in Path(lowering.__path__[0]).glob("[!_]*.py")} <= modules
