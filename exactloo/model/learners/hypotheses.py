"""A finite class, as `ERM` and `Gibbs` hold it: a table `[hypothesis, point]`."""

import reprlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Final, TypeAlias

import numpy as np

from exactloo.base.arrays import listed
from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError, TooLarge
from exactloo.base.exact import to_integer
from exactloo.base.text import count_text, counted
from exactloo.model.problem import Domain

Table: TypeAlias = Iterable[Iterable[int]] | Array

_MOST_ENTRIES: Final = 2**27
_MOST_SHOWN: Final = 24
"""Entries of a table that a `repr` lists."""


@dataclass(frozen=True)
class Hypotheses:
    """An immutable table of labels. The `maker` does not count in comparisons.

    >>> Hypotheses.thresholds(2) == Hypotheses.of([[1, 1], [0, 1], [0, 0]])
    True
    """

    content: bytes = field(repr=False)
    """The table's 32-bit integers. Bytes can be hashed and compared, as an array
    cannot."""
    shape: tuple[int, int]
    """The number of hypotheses, and of points."""
    maker: str = field(default="", compare=False)
    """The method that made the table, if that was "thresholds", "intervals" or
    "stumps". A `repr` or a saved file then names the method, and need not list the
    table."""

    @classmethod
    def of(cls, hypotheses: "Table | Hypotheses", maker: str = "") -> "Hypotheses":
        """The class whose hypothesis h gives point x the label `hypotheses[h][x]`."""
        if isinstance(hypotheses, Hypotheses):
            return hypotheses
        table = _checked(hypotheses)
        return cls(table.tobytes(), (table.shape[0], table.shape[1]), maker)

    @classmethod
    def thresholds(cls, points: int) -> "Hypotheses":
        """[x >= t] for t = 0..points."""
        size = to_integer(points, "points", 1)
        check_size(size + 1, size)
        return cls.of(np.arange(size) >= np.arange(size + 1)[:, None], "thresholds")

    @classmethod
    def intervals(cls, points: int) -> "Hypotheses":
        """The empty interval, then [i <= x < j] for i < j, ordered by (i, j)."""
        size = to_integer(points, "points", 1)
        check_size(size * (size + 1) // 2 + 1, size)
        starts, stops = np.triu_indices(size + 1, 1)
        starts = np.append(0, starts)[:, None]
        stops = np.append(0, stops)[:, None]
        xs = np.arange(size)
        return cls.of((starts <= xs) & (xs < stops), "intervals")

    @classmethod
    def stumps(cls, points: int) -> "Hypotheses":
        """[x >= t] for t = 0..points-1, and then their complements."""
        size = to_integer(points, "points", 1)
        check_size(2 * size, size)
        rising = np.arange(size) >= np.arange(size)[:, None]
        return cls.of(np.vstack([rising, ~rising]), "stumps")

    @property
    def table(self) -> Array:
        """`[hypothesis, point]`, read-only."""
        return np.frombuffer(self.content, np.int32).reshape(self.shape)

    def on(self, domain: Domain) -> Array:
        """A writable copy of the table, which must fit the domain."""
        points, labels = domain.shape
        if self.shape[1] != points:
            raise ExactlooError(
                f"the hypotheses label {counted(self.shape[1], 'point')}, but the "
                f"problem has {points}"
            )
        if self.table.max() >= labels:
            h, x = np.argwhere(self.table >= labels)[0]
            raise ExactlooError(
                f"hypotheses[{h}][{x}] is {self.table[h, x]}, but the problem's labels "
                f"are 0..{labels - 1}; hypotheses give the index of a label, not its "
                "name"
            )
        return self.table.copy()

    @cached_property
    def lies_on_a_line(self) -> bool:
        """Whether these are thresholds, intervals or stumps, which order the points.

        The cached value is among the attributes that checkpoints know a learner by. So
        every `_on` must read it, whether or not the domain's order is stated. For the
        same reason, stumps that a user has written out stay a plain table.
        """
        if self.maker:
            return True
        size, points = self.shape
        if size == points + 1 and self == Hypotheses.thresholds(points):
            return True
        intervals = points * (points + 1) // 2 + 1
        return size == intervals and self == Hypotheses.intervals(points)

    def __str__(self) -> str:
        if self.table.size <= _MOST_SHOWN:
            return str(self.table.tolist())
        size, points = self.shape
        return f"<{count_text(size)} hypotheses on {counted(points, 'point')}>"


def check_size(hypotheses: int, points: int) -> None:
    """Refuse a table that is too large to make."""
    if hypotheses * points > _MOST_ENTRIES:
        raise TooLarge(
            f"{count_text(hypotheses)} hypotheses on {count_text(points)} points do "
            "not fit in memory; use fewer points"
        )


def _checked(hypotheses: Any) -> Array:
    """The table as 32-bit integers, or an error that names the entry at fault."""
    if _is_table_of_labels(hypotheses):
        return np.ascontiguousarray(hypotheses, dtype=np.int32)
    given = listed(hypotheses, "hypotheses", "a list with one row for each hypothesis")
    rows = []
    for h, row in enumerate(given):
        entries = listed(row, f"hypotheses[{h}]", "a list of labels")
        rows.append([_label(entry, h, x) for x, entry in enumerate(entries)])
    if not rows or not rows[0]:
        raise ExactlooError(
            "hypotheses is empty: it needs a row for each hypothesis, with a label for "
            "each point"
        )
    for h, row in enumerate(rows):
        if len(row) != len(rows[0]):
            raise ExactlooError(
                f"hypotheses[{h}] labels {counted(len(row), 'point')}, "
                f"but hypotheses[0] labels {len(rows[0])}"
            )
    return np.array(rows, dtype=np.int32)


def _is_table_of_labels(table: Any) -> bool:
    if not isinstance(table, np.ndarray) or table.ndim != 2 or not table.size:
        return False
    return table.dtype.kind in "biu" and table.min() >= 0 and table.max() < 2**31


def _label(entry: Any, h: int, x: int) -> int:
    if isinstance(entry, bool | np.bool_):
        return int(entry)
    if type(entry) is not int:
        entry = to_integer(entry, f"hypotheses[{h}][{x}]", -(2**63))
    if not 0 <= entry < 2**31:
        raise ExactlooError(
            f"hypotheses[{h}][{x}] is {reprlib.repr(entry)}, but hypotheses give the "
            "index of a label, from 0"
        )
    return int(entry)
