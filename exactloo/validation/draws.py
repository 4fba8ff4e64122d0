"""A user's draws, checked and counted."""

import reprlib
from collections.abc import Iterator, Mapping, Sequence, ValuesView
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError
from exactloo.validation.codes import counts_of, distinct_rows


@dataclass(frozen=True, eq=False)
class Draws:
    """The distinct rows, which are usually few, and their order."""

    rows: Array
    """`[row, quantity]`."""
    order: Array
    """The row of each draw."""
    epsilon: float
    """Of the type that they came in."""

    @classmethod
    def checked(cls, given: Any, names: Sequence[str]) -> "Draws":
        table = _table(given, names)
        epsilon = float(np.finfo(table.dtype if table.dtype.kind == "f" else float).eps)
        rows, order = distinct_rows(table)
        return cls(rows.astype(float, copy=False), order, epsilon)

    @cached_property
    def counts(self) -> Array:
        """The number of draws of each row."""
        return counts_of(self.order, len(self.rows))

    def only(self, order: Array) -> "Draws":
        """Other draws of these rows, all of which still occur."""
        return Draws(self.rows, order, self.epsilon)

    def thinned(self, most: int) -> "Draws":
        """Itself, or if it has more distinct rows than this, one draw of each of some."""
        if len(self.rows) <= most:
            return self
        rows = self.rows[:: -(-len(self.rows) // most)]
        return Draws(rows, np.arange(len(rows)), self.epsilon)

    def __len__(self) -> int:
        return len(self.order)


def _table(given: Any, names: Sequence[str]) -> Array:
    """Finite numbers `[draw, quantity]`. The columns of a dictionary or a data frame are found by name."""
    expected = f"draws must be numbers, with a row for each draw and a column for each of {', '.join(names)}"
    by_column = isinstance(given, Mapping) and set(names) <= given.keys()
    if by_column:
        given = [_listed(given[name]) for name in names]
    elif set(names) <= set(getattr(given, "columns", ())):
        given = given[list(names)]
    else:
        given = _listed(given)
    try:
        table = np.column_stack(given) if by_column else np.asarray(given)
    except ValueError:
        uneven = "columns" if by_column else "rows"
        raise ExactlooError(f"{expected}; these {uneven} differ in length") from None
    if table.ndim == 0:
        raise ExactlooError(f"{expected}, not {reprlib.repr(given)}")
    if table.size == 0:
        raise ExactlooError("there are no draws")
    if (table.shape[1:] or (1,)) != (len(names),):
        raise ExactlooError(f"{expected}; these have the shape {table.shape}")
    table = table.reshape(-1, len(names))
    if table.dtype.kind not in "biuf":
        table = np.array(
            [[_number(entry, row) for entry in entries] for row, entries in enumerate(table.tolist())]
        )
    if not np.isfinite(table).all():
        row, column = np.argwhere(~np.isfinite(table))[0]
        raise ExactlooError(f"draws[{row}]: {names[column]} is {table[row, column]}")
    return table


def _listed(given: Any) -> Any:
    return list(given) if isinstance(given, Iterator | ValuesView) else given


def _number(entry: Any, row: int) -> float:
    try:
        return float(entry)
    except (TypeError, ValueError, OverflowError):
        raise ExactlooError(f"draws[{row}] holds {reprlib.repr(entry)}, which is not a number") from None
