"""The totals in the margins of a table, which are neither points nor labels.

A sum alone proves nothing: in [[1, 1], [1, 1], [2, 2]] the last point is real. A name alone proves nothing
either, since "All" may be an answer in a survey. So a row or column is dropped only when both agree.
"""

import re
from collections.abc import Hashable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError
from exactloo.io.numerals import is_numeral, shown

_TOTAL = re.compile(
    r"All|(?i:\(all\)|((grand|row|col|column)[ _.]?)?(total|sum)s?:?|overall|margins?"
    r"|gesamt(ergebnis|summe)?|summe|totaal|totale|total g[eé]n[eé]ral)"
)
_LEAST_UNLIKELY_SUM = 50
"""Among smaller counts, one row is often the sum of the others by chance."""


class TableTotals(NamedTuple):
    """The indices of the rows and columns that are totals, and any warnings about that choice."""

    rows: Sequence[int] = ()
    columns: Sequence[int] = ()
    warnings: tuple[str, ...] = ()

    @property
    def notes(self) -> tuple[str, ...]:
        """What the problem's view says of the totals."""
        dropped = [
            noun
            for noun, lines in (("row", self.rows), ("column", self.columns))
            if lines
        ]
        return (f"without the {' and '.join(dropped)} of totals",) if dropped else ()


def totals_of(
    table: Array, unit: int, points: Sequence[Hashable], labels: Sequence[Hashable]
) -> TableTotals:
    """Find the totals in a table whose numbers are `table[point, label] / unit`.

    >>> table = np.array([[1, 1], [1, 1], [2, 2]], object)
    >>> [totals_of(table, 1, ["a", "b", last], [0, 1]).rows for last in ("Total", "c")]
    [[2], []]
    """
    named_rows = named_as_totals(points)
    named_columns = named_as_totals(labels)
    if _is_one(
        table.sum(), unit
    ):  # Totals would double the sum, unless they were normalised too.
        found = (
            named_rows
            and named_columns
            and _are_totals(table, unit, named_rows, named_columns)
        )
        return TableTotals(named_rows, named_columns) if found else TableTotals()
    if by_corner := _around_grand_total(table, unit, points, labels):
        return by_corner
    rows, columns = _confirmed(table, unit, named_rows, named_columns)
    kept_rows = [] if rows else named_rows
    kept_columns = [] if columns else named_columns
    if (
        named_rows
        and named_columns
        and (kept_rows or kept_columns)
        and set(points) != set(labels)
    ):
        point = points[named_rows[-1]]
        label = labels[named_columns[-1]]
        if point == label or (kept_rows and kept_columns):
            raise ExactlooError(
                f"the point {shown(point)} and the label {shown(label)} are named like totals, but are not "
                "the sums of the others; remove them, or rename them"
            )
    of_rows = () if rows else _warning_for(table, unit, points, kept_rows, "point")
    of_columns = (
        () if columns else _warning_for(table.T, unit, labels, kept_columns, "label")
    )
    return TableTotals(rows, columns, of_rows + of_columns)


def _confirmed(
    table: Array, unit: int, named_rows: list[int], named_columns: list[int]
) -> tuple[list[int], list[int]]:
    """Of the rows and columns that are named like totals, those whose numbers are totals too."""
    for rows, columns in product(_choices(named_rows), _choices(named_columns)):
        if (rows or columns) and _are_totals(table, unit, rows, columns):
            return rows, columns
    # pandas' normalize="index" makes every row sum to 1, that of the totals too.
    if (
        named_rows
        and len(table) > 1
        and all(_is_one(total, unit) for total in table.sum(1))
    ):
        return named_rows[-1:], []
    if (
        named_columns
        and len(table.T) > 2
        and all(_is_one(total, unit) for total in table.sum(0))
    ):
        return [], named_columns[-1:]
    # A spreadsheet may have a sum under only some of its columns.
    if named_rows and (written := table[named_rows[-1]]).any():
        filled = written != 0
        if (2 * written[filled] == table.sum(0)[filled]).all():
            return named_rows[-1:], []
    return [], []


def _around_grand_total(
    table: Array, unit: int, points: Sequence[Hashable], labels: Sequence[Hashable]
) -> TableTotals | None:
    """Find a row and a column of totals that need not be named like totals.

    They would cross at the grand total, which is the table's largest number. None if they are not found so.
    """
    x, y = divmod(table.size - 1 - int(table.ravel()[::-1].argmax()), len(labels))
    point = _first_part(points[x])
    label = _first_part(labels[y])
    named = named_as_totals([point, label])
    # A long table may end in a grand total and have no others.
    alone = table[x].sum() == table[:, y].sum() == table[x, y]
    if (
        named
        and alone
        and _sums_match(
            table[x, y : y + 1], np.delete(table, x, 0).reshape(-1, 1), unit
        )
    ):
        return TableTotals([x], [y])
    words = all(
        isinstance(name, str) and not is_numeral(name) for name in (point, label)
    )
    if (
        len(named) == 2
        or not words
        or not min(table[x].sum(), table[:, y].sum()) > table[x, y]
        or not _are_totals(table, unit, [x], [y])
    ):
        return None
    if point == label and set(points) != set(labels):
        return TableTotals([x], [y])
    both = f"the point {shown(point)} and the label {shown(label)} are the sums of the others"
    if named or point == label:
        return TableTotals(
            [x],
            [y],
            (f"{both}, so they are dropped as totals; rename them to keep them",),
        )
    if len(points) < 3:
        return None
    return TableTotals(
        warnings=(
            f"{both}, but are kept; if they are totals, remove them or name them Total",
        )
    )


def _warning_for(
    table: Array, unit: int, names: Sequence[Hashable], named: list[int], noun: str
) -> tuple[str, ...]:
    """The warning, if any, for a row that is kept though it has a total's name or a total's numbers."""
    if named:
        name = shown(names[named[-1]])
        return (
            f"the {noun} {name} is named like a total, but is kept, as it is not the sum of the others",
        )
    if (
        isinstance(last := names[-1], str)
        and not is_numeral(last)
        and table[-1].sum() >= _LEAST_UNLIKELY_SUM * unit
        and (table[-1] == table[:-1].sum(0)).all()
        and (table[:-1] != table[0]).any()
    ):
        return (
            f"the {noun} {shown(last)} is the sum of the others, but is kept; remove it if it is a total",
        )
    return ()


def _are_totals(table: Array, unit: int, rows: list[int], columns: list[int]) -> bool:
    """Whether one of `rows` and one of `columns` sum the rest of the table. Any others are subtotals."""
    narrow = np.delete(table, columns, 1)
    short = np.delete(table, rows, 0)
    body = np.delete(narrow, rows, 0)
    if len(body) == 0 or len(body.T) < 2:
        return False
    has_row = any(_sums_match(narrow[x], body, unit) for x in rows[-3:])
    has_column = any(_sums_match(short[:, y], body.T, unit) for y in columns[-3:])
    # Under a column of totals, the last row may hold only the grand total.
    return (
        (has_row or not narrow[rows].any())
        and (has_column or not short[:, columns].any())
        and (has_row or has_column)
    )


def _sums_match(written: Array, rows: Array, unit: int) -> bool:
    """Whether `written` has the column sums of `rows`, allowing for rounding unless all are whole."""
    total = rows.sum()
    slack = 0 if unit == 1 else min(rows.size, total // 10) + total // 10**5
    return bool(abs(written - rows.sum(0)).sum() <= slack)


def _is_one(total: int, unit: int) -> bool:
    """Whether `total / unit` is within a millionth of 1."""
    return abs(total - unit) * 10**6 <= unit


def _choices(named: list[int]) -> list[list[int]]:
    """The ways to choose totals among the rows or columns named like totals: all, the last, or none."""
    return [named, named[-1:], []] if named else [[]]


def named_as_totals(names: Sequence[Hashable]) -> list[int]:
    """The positions of names such as "Total", and of tuples that hold one."""
    return [
        position
        for position, name in enumerate(names)
        if (isinstance(name, str) and _TOTAL.fullmatch(name))
        or (isinstance(name, tuple) and named_as_totals(name))
    ]


def _first_part(name: Hashable) -> Hashable:
    """The name, but "All" for ("All", ""), as pandas names the totals in an index of several levels."""
    return name[0] if isinstance(name, tuple) and set(name[1:]) == {""} else name
