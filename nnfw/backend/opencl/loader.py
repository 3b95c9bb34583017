"""Imports pyopencl, and meanwhile has its loader start the drivers. Each takes about 0.1 s."""

import ctypes
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import PathFinder
from importlib.util import find_spec
from typing import Any

from nnfw.errors import BackendError

__all__ = ["cl", "function_address"]


def _extension() -> ctypes.CDLL:
    """pyopencl's compiled part, without the import of its package."""
    package = find_spec("pyopencl")
    folders = list(package.submodule_search_locations or ()) if package else []
    extension = PathFinder.find_spec("pyopencl._cl", folders)
    if not extension:
        raise ImportError("it is not installed")
    os.environ["PYOPENCL_HOME"] = folders[0]  # as pyopencl does, for the drivers inside it
    return ctypes.CDLL(extension.origin)


def _function(name: str) -> Any:
    """The very function that pyopencl calls: a preloaded one, or that of its own loader."""
    return getattr(ctypes.CDLL(None), name, None) or _EXTENSION[name]


def function_address(name: str) -> int | None:
    return ctypes.cast(_function(name), ctypes.c_void_p).value


@contextmanager
def _drivers_starting() -> Iterator[None]:
    """They start at the first call. Unlike pyopencl, ctypes releases the GIL for it."""
    arguments = (0, None, ctypes.byref(ctypes.c_uint()))
    thread = threading.Thread(target=_function("clGetPlatformIDs"), args=arguments)
    thread.start()
    try:
        yield
    finally:
        thread.join()


try:
    _EXTENSION = _extension()
    with _drivers_starting():
        import pyopencl as cl
except (ImportError, OSError) as error:
    raise BackendError(
        f"the opencl backend needs pyopencl: pip install 'nnfw[opencl]' ({error})"
    ) from None
