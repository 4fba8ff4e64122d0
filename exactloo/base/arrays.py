"""Lists from a user's collection, indices of distinct items, and arrays for kernels."""

import math
import reprlib
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Set
from itertools import count
from typing import Any, TypeVar

import numpy as np

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError

Item = TypeVar("Item", bound=Hashable)

_CACHE_LINE = 128
"""The bytes in the longest cache line of common processors."""


def listed(value: Any, name: str, expected: str) -> list[Any]:
    """The items of a user's list, array, data frame or other ordered collection.

    Text, sets and mappings are refused with the message "`name` must be `expected`".
    """
    # Iterating over a data frame would give its column names.
    if hasattr(value, "__array__"):
        is_masked = isinstance(value, np.ndarray) and hasattr(value, "mask")
        if not is_masked:
            value = np.asarray(value)
        if value.ndim == 0:
            value = value.item()
    is_unsuitable = isinstance(value, str | bytes | Mapping | Set)
    if is_unsuitable or not isinstance(value, Iterable):
        raise ExactlooError(f"{name} must be {expected}, not {reprlib.repr(value)}")
    return list(value)


def distinct(items: Iterable[Item]) -> tuple[list[Item], Array]:
    """The distinct items in order of appearance, and each item's index among them.

    >>> distinct("abac")
    (['a', 'b', 'c'], array([0, 1, 0, 2]))
    """
    numbering = defaultdict[Item, int](count().__next__)
    which = np.fromiter(map(numbering.__getitem__, items), np.int64)
    return list(numbering), which


def scratch(*shape: int, dtype: Any = np.int64) -> Array:
    """An array of zeros for a kernel to write to, on cache lines of its own.

    Two threads whose small arrays shared a cache line would keep invalidating each
    other's copy of the line.
    """
    kind = np.dtype(dtype)
    if kind.hasobject:
        return np.zeros(shape, object)
    size = math.prod(shape) * kind.itemsize
    memory = np.zeros(size + 2 * _CACHE_LINE, np.uint8)
    offset = -memory.ctypes.data % _CACHE_LINE
    return np.ndarray(shape, kind, memory, offset)
