"""The generated bindings of the circle schema, which also read .tflite files."""

import numpy as np
from flatbuffers import compat

# Each of their 200 modules would search all of sys.path for NumPy, a quarter of the import's time.
_search, compat.import_numpy = compat.import_numpy, lambda: np
try:
    from circle_schema import circle
finally:
    compat.import_numpy = _search

__all__ = ["circle"]
