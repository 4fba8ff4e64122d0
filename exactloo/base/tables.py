"""Taking lists, arrays and data frames alike."""

import reprlib
from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np

from exactloo.base.errors import ExactlooError


def listed(value: Any, name: str, expected: str) -> list[Any]:
    """The items of an ordered collection. An error says that `name` must be `expected`."""
    if hasattr(value, "__array__"):  # Iterating over a data frame would give its column names.
        value = np.asarray(value)
        value = value if value.ndim else value.item()
    if isinstance(value, str | bytes | Mapping | Set) or not isinstance(value, Iterable):
        raise ExactlooError(f"{name} must be {expected}, not {reprlib.repr(value)}")
    return list(value)
