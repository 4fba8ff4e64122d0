"""Arrays for kernels to write to."""

import math
from typing import Any

import numpy as np

from exactloo.base.column import Array

_LINE = 128


def scratch(*shape: int, dtype: Any = np.int64) -> Array:
    """Zeros on cache lines of their own. Small arrays would share one with another thread's, and crawl."""
    kind = np.dtype(dtype)
    if kind.hasobject:
        return np.zeros(shape, object)
    memory = np.zeros(math.prod(shape) * kind.itemsize + 2 * _LINE, np.uint8)
    return np.ndarray(shape, kind, memory, -memory.ctypes.data % _LINE)
