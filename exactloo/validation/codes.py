"""Long arrays as *codes*: the place of each row among the distinct ones, which mostly fits in a byte.

Whatever needs eight bytes for each row is done a slice at a time.
"""

from collections.abc import Iterator
from typing import Final

import numpy as np

from exactloo.base.column import Array

_SLICE: Final = 2**16


def slices(length: int) -> Iterator[slice]:
    return (slice(start, start + _SLICE) for start in range(0, length, _SLICE))


def distinct_rows(table: Array) -> tuple[Array, Array]:
    """The distinct rows in sorted order, and the code of each row.

    >>> [part.tolist() for part in distinct_rows(np.array([[5, 1], [2, 7], [5, 1], [2, 3]]))]
    [[[2, 3], [2, 7], [5, 1]], [2, 1, 2, 0]]
    """
    values, codes = _distinct(table[:, 0])
    rows = values[:, None]
    for column in table.T[1:]:
        values, ranks = _distinct(column)
        wide = np.min_scalar_type(len(rows) * len(values))
        pairs, codes = _distinct(codes.astype(wide) * len(values) + ranks)
        rows = np.column_stack([rows[pairs // len(values)], values[pairs % len(values)]])
    return rows, codes


def counts_of(codes: Array, size: int) -> Array:
    """How often each of so many codes comes."""
    counts = np.zeros(size, np.int64)
    for part in slices(len(codes)):
        np.add.at(counts, codes[part], 1)
    return counts


def _distinct(values: Array) -> tuple[Array, Array]:
    by_slice = [np.unique(values[part]) for part in slices(len(values))]
    distinct = np.unique(np.concatenate(by_slice))
    codes = np.empty(len(values), np.min_scalar_type(len(distinct) - 1))
    for part, own in zip(slices(len(values)), by_slice, strict=True):
        # In two steps, since a search of a long array in random order misses the cache at every turn.
        codes[part] = np.searchsorted(distinct, own)[np.searchsorted(own, values[part])]
    return distinct, codes
