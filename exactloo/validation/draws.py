"""A user's draws, checked and counted.

There may be many millions, so each draw is kept as a *code*: the index of its row among
the distinct rows, which mostly fits in a byte. Work that needs eight bytes for each
draw is done a slice at a time.
"""

import reprlib
from collections.abc import Iterator, Mapping, Sequence, ValuesView
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Final

import numpy as np

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError

_SLICE: Final = 2**16


@dataclass(frozen=True, eq=False)
class Draws:
    """The distinct rows of values, usually few, and the order of their drawing."""

    rows: Array
    """`[row, quantity]`."""
    order: Array
    """`[draw]`: its code, which is an index into `rows`."""
    epsilon: float
    """The machine epsilon of the float type in which the draws were given."""

    @classmethod
    def checked(cls, given: Any, names: Sequence[str]) -> "Draws":
        table = _table(given, names)
        float_type = table.dtype if table.dtype.kind == "f" else float
        epsilon = float(np.finfo(float_type).eps)
        rows, order = distinct_rows(table)
        return cls(rows.astype(float, copy=False), order, epsilon)

    @cached_property
    def counts(self) -> Array:
        """The number of draws of each row."""
        return counts_of(self.order, len(self.rows))

    def only(self, order: Array) -> "Draws":
        """The draws with these codes, among which every row must still occur."""
        return Draws(self.rows, order, self.epsilon)

    def thinned(self, most: int) -> "Draws":
        """One draw each of at most `most` evenly spaced rows; `self` if no more."""
        if len(self.rows) <= most:
            return self
        step = -(-len(self.rows) // most)
        rows = self.rows[::step]
        return Draws(rows, np.arange(len(rows)), self.epsilon)

    def __len__(self) -> int:
        return len(self.order)


def _table(given: Any, names: Sequence[str]) -> Array:
    """Finite numbers `[draw, quantity]`. Named columns are found by their names."""
    expected = (
        "draws must be numbers, with a row for each draw and a column for each of "
        f"{', '.join(names)}"
    )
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
        rows = enumerate(table.tolist())
        table = np.array([[_number(entry, i) for entry in row] for i, row in rows])
    if not np.isfinite(table).all():
        row, column = np.argwhere(~np.isfinite(table))[0]
        raise ExactlooError(f"draws[{row}]: {names[column]} is {table[row, column]}")
    return table


def _listed(given: Any) -> Any:
    if np.ma.is_masked(given):
        return given.astype(float).filled(np.nan)
    return list(given) if isinstance(given, Iterator | ValuesView) else given


def _number(entry: Any, row: int) -> float:
    try:
        return float(entry)
    except (TypeError, ValueError, OverflowError):
        raise ExactlooError(
            f"draws[{row}] holds {reprlib.repr(entry)}, which is not a number"
        ) from None


def slices(length: int) -> Iterator[slice]:
    """Consecutive slices that cover an array of this length."""
    return (slice(start, start + _SLICE) for start in range(0, length, _SLICE))


def distinct_rows(table: Array) -> tuple[Array, Array]:
    """The distinct rows in sorted order, and the code of each row.

    >>> rows, codes = distinct_rows(np.array([[5, 1], [2, 7], [5, 1], [2, 3]]))
    >>> rows.tolist(), codes.tolist()
    ([[2, 3], [2, 7], [5, 1]], [2, 1, 2, 0])
    """
    values, codes = _distinct(table[:, 0])
    rows = values[:, None]
    for column in table.T[1:]:
        values, ranks = _distinct(column)
        wide = np.min_scalar_type(len(rows) * len(values))
        pairs, codes = _distinct(codes.astype(wide) * len(values) + ranks)
        earlier = rows[pairs // len(values)]
        rows = np.column_stack([earlier, values[pairs % len(values)]])
    return rows, codes


def counts_of(codes: Array, size: int) -> Array:
    """How often each code from 0 to `size` - 1 occurs."""
    counts = np.zeros(size, np.int64)
    for part in slices(len(codes)):
        np.add.at(counts, codes[part], 1)
    return counts


def _distinct(values: Array) -> tuple[Array, Array]:
    """The distinct values in sorted order, and the code of each value."""
    by_slice = [np.unique(values[part]) for part in slices(len(values))]
    distinct = np.unique(np.concatenate(by_slice))
    codes = np.empty(len(values), np.min_scalar_type(len(distinct) - 1))
    for part, own in zip(slices(len(values)), by_slice, strict=True):
        # In two steps, since a search of a long array in random order misses the cache
        # at every turn.
        codes[part] = np.searchsorted(distinct, own)[np.searchsorted(own, values[part])]
    return distinct, codes
