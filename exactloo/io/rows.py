"""The rows of a data set in their own order, which its counts do not keep."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from exactloo.base.column import Array


@dataclass(frozen=True, eq=False)
class RowList:
    """Each array is `[row]`. Points, labels, groups and folds are given by number."""

    xs: Array
    ys: Array
    index: Any
    """What the input calls each row: pandas' index, or else its position there."""
    groups: Array | None = None
    group_names: tuple[Hashable, ...] = ()
    """In ascending order. Each has a row."""
    folds: Array | None = None
    """The fold that tests each row, or -1 for none, if a file has such a column."""

    def renumbered(self, points: Any, labels: Any) -> "RowList":
        """The same rows, with the point x as `points[x]`, and y as `labels[y]`."""
        xs = np.asarray(points)[self.xs]
        ys = np.asarray(labels)[self.ys]
        return replace(self, xs=xs, ys=ys)

    def indexed_as(self, data: Any) -> "RowList":
        """The same rows, with the index of the data that they were read from."""
        if not hasattr(data, "iloc"):
            return self
        return replace(self, index=data.index[self.index])

    @cached_property
    def by_group(self) -> list[Array]:
        """The ascending positions of each group's rows, or else of all rows."""
        if self.groups is None:
            return [np.arange(len(self.xs))]
        positions = np.argsort(self.groups, kind="stable")
        return np.split(positions, np.cumsum(np.bincount(self.groups))[:-1])

    @cached_property
    def _content(self) -> tuple[object, ...]:
        arrays = (self.xs, self.ys, self.groups)
        kept = [np.int64(array).tobytes() for array in arrays if array is not None]
        return (*kept, self.group_names)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RowList) and self._content == other._content

    def __hash__(self) -> int:
        return hash(self._content)
