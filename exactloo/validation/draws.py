"""A user's draws, checked and counted."""

import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError


@dataclass(frozen=True, eq=False)
class Draws:
    """The distinct rows, which are usually few, and their order."""

    rows: Array
    """`[row, quantity]`."""
    order: Array
    """The row of each draw."""
    counts: Array
    epsilon: float
    """Of the type that they came in."""

    @classmethod
    def checked(cls, given: Any, names: Sequence[str]) -> "Draws":
        table = _table(given, names)
        epsilon = float(np.finfo(table.dtype if table.dtype.kind == "f" else float).eps)
        firsts, order = distinct_rows(table)
        return cls(table[firsts].astype(float), order, np.bincount(order), epsilon)

    def only(self, order: Array) -> "Draws":
        """Other draws of these rows, all of which still occur."""
        return Draws(self.rows, order, np.bincount(order), self.epsilon)

    def thinned(self, most: int) -> "Draws":
        """Itself, or if it has more distinct rows than this, one draw of each of some."""
        if len(self.rows) <= most:
            return self
        rows = self.rows[:: -(-len(self.rows) // most)]
        return Draws(rows, np.arange(len(rows)), np.ones(len(rows), np.int64), self.epsilon)

    def __len__(self) -> int:
        return len(self.order)


def distinct_rows(table: Array) -> tuple[Array, Array]:
    """A row of the table for each distinct one, in sorted order, and which of those each row is."""
    codes = _ranks(table[:, 0])
    for column in table.T[1:]:
        ranks = _ranks(column)
        codes = _ranks(codes * (ranks.max() + 1) + ranks)
    examples = np.empty(codes.max() + 1, np.int64)
    examples[codes] = np.arange(len(codes))
    return examples, codes


def _ranks(values: Array) -> Array:
    return np.searchsorted(np.unique(values), values)


def _table(given: Any, names: Sequence[str]) -> Array:
    if isinstance(given, Mapping) and set(names) <= given.keys():
        given = list(zip_longest(*(given[name] for name in names)))
    elif set(names) <= set(getattr(given, "columns", ())):
        given = given[list(names)]
    elif hasattr(given, "__next__"):
        given = list(given)
    expected = f"draws must be numbers, with a row for each draw and a column for each of {', '.join(names)}"
    try:
        table = np.asarray(given)
    except ValueError:
        raise ExactlooError(f"{expected}; these rows differ in length") from None
    if table.ndim == 0:
        raise ExactlooError(f"{expected}, not {reprlib.repr(given)}")
    if table.size == 0:
        raise ExactlooError("there are no draws")
    if (table.shape[1:] or (1,)) != (len(names),):
        raise ExactlooError(f"{expected}; these have the shape {table.shape}")
    table = table.reshape(-1, len(names))
    if table.dtype.kind not in "iuf":
        table = np.array(
            [[_number(entry, row) for entry in entries] for row, entries in enumerate(table.tolist())]
        )
    if (wrong := ~np.isfinite(table)).any():
        row, column = np.argwhere(wrong)[0]
        raise ExactlooError(f"draws[{row}]: {names[column]} is {table[row, column]}")
    return table


def _number(entry: Any, row: int) -> float:
    try:
        return float(entry)
    except (TypeError, ValueError, OverflowError):
        raise ExactlooError(f"draws[{row}] holds {reprlib.repr(entry)}, which is not a number") from None
