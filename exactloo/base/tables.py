"""Taking lists, arrays and data frames alike."""

import reprlib
from collections.abc import Hashable, Iterable, Mapping, Set
from typing import Any, TypeVar

import numpy as np

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError

Item = TypeVar("Item", bound=Hashable)


def listed(value: Any, name: str, expected: str) -> list[Any]:
    """The items of an ordered collection. An error says that `name` must be `expected`."""
    if hasattr(value, "__array__"):  # Iterating over a data frame would give its column names.
        value = np.asarray(value)
        value = value if value.ndim else value.item()
    if isinstance(value, str | bytes | Mapping | Set) or not isinstance(value, Iterable):
        raise ExactlooError(f"{name} must be {expected}, not {reprlib.repr(value)}")
    return list(value)


def distinct(items: Iterable[Item]) -> tuple[list[Item], Array]:
    """The different items in order of appearance, and which of them each item is.

    >>> distinct("abac")
    (['a', 'b', 'c'], array([0, 1, 0, 2]))
    """
    seen: dict[Item, int] = {}
    which = np.array([seen.setdefault(item, len(seen)) for item in items], np.int64)
    return list(seen), which
