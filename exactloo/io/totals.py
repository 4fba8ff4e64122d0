"""The totals in a table, which are neither points nor labels.

A sum alone proves nothing: in [[1, 1], [1, 1], [2, 2]] the last point is real. A name
alone proves nothing either, since "All" may be an answer in a survey. So entries are
dropped only when both agree, and one without the other may be refused.

An entry is a *margin* if a total's name stands for some of its features or its label.
Its amount must be the sum of the ordinary entries that agree with it in all the others.
"""

import math
from collections.abc import Collection
from dataclasses import replace
from itertools import product
from typing import Any, Final, TypeAlias

import numpy as np

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError
from exactloo.base.spelling import spelt
from exactloo.io.amounts import Amounts, rough_values
from exactloo.io.cells import is_empty, is_missing, is_number, is_word
from exactloo.io.entries import Entries
from exactloo.io.grid import Grid, GridColumn, joint_codes
from exactloo.io.headings import is_named_like_mean, is_named_like_total
from exactloo.io.numerals import shown

_LEAST_UNLIKELY_SUM: Final = 50
"""Among smaller counts, one row is often the sum of the others by chance."""

TotalNames: TypeAlias = list[list[int]]
"""For each feature and then the label, the codes of the cells that name a total."""


def totals_in(
    entries: Entries, amounts: Amounts, listed: Collection[Any]
) -> tuple[Array, tuple[str, ...]]:
    """Which entries are totals, and the note that says so in a view.

    The `listed` names are those that the user has declared to be values.
    """
    table = _Table(entries, amounts, listed)
    names = table.total_names()
    is_total = table.margins(names)
    if not is_total.any():
        return is_total, ()
    has_column = bool(names[-1]) and any(table.keys[-1].cells[c] for c in names[-1])
    parts = ["row"] * any(names[:-1]) + ["column"] * has_column
    return is_total, (f"without the {' and '.join(parts or ['row'])} of totals",)


class _Table:
    """Entries with their amounts, among which to look for totals."""

    def __init__(
        self, entries: Entries, amounts: Amounts, listed: Collection[Any]
    ) -> None:
        self.keys = entries.keys
        self.whole = amounts.whole
        self.unit = amounts.unit
        self.listed = listed
        self.none: TotalNames = [[] for _ in self.keys]

    def total_names(self) -> TotalNames:
        """The names whose entries are the sums of the others."""
        named = [self._named_like_totals(column) for column in self.keys]
        if self._is_one(self.whole.sum()):
            # Totals would double the sum, unless they are empty or were normalised too.
            for names in self._choices(named):
                is_empty_sum = not self.whole[self.margins(names)].any()
                if (is_empty_sum or _is_on_both_sides(names)) and self._add_up(names):
                    return self.none if self._has_one_listed(names) else names
            return self.none
        if (around := self._around_grand_total()) is not None:
            return around
        for names in self._choices(named):
            if self._add_up(names) and not self._has_one_listed(names):
                self._check_kept(named, names)
                return names
        if self._are_conditional_shares(named):
            return named
        self._check_kept(named, self.none)
        self._check_last_point()
        self._check_no_mean(self.keys[0])
        self._check_no_mean(self.keys[-1])
        return self.none

    def margins(self, names: TotalNames) -> Array:
        """Which entries have one of these names."""
        masks = map(GridColumn.rows_with, self.keys, names)
        return np.asarray(np.any(list(masks), axis=0))

    def _named_like_totals(self, column: GridColumn) -> list[int]:
        return [
            code
            for code, cell in enumerate(column.cells)
            if isinstance(cell, str)
            and not cell[-1:].isdigit()
            and is_named_like_total(cell)
        ]

    def _choices(self, named: TotalNames) -> list[TotalNames]:
        """The ways to choose totals: in each column all such names, the last, or none.

        A spreadsheet's last row may be a total with no name.
        """
        options: list[TotalNames] = [
            [codes, codes[-1:], []] if codes else [[]] for codes in named
        ]
        if sum(map(bool, named)) > 4:
            options = [each[:1] for each in options]
        choices = [list(choice) for choice in product(*options) if any(choice)]
        first = self.keys[0]
        last_row = first.codes == first.codes[-1]
        # Beside its column of totals, polars saves a row of them as the point 0.
        is_formulas = first[-1] == "0" and named[-1] and not self.whole[last_row].any()
        if is_empty(first[-1]) or is_formulas:
            unnamed = [*named[0], int(first.codes[-1])]
            choices = [[unnamed, *named[1:]], [unnamed, *self.none[1:]], *choices]
        return choices

    def _add_up(self, names: TotalNames) -> bool:
        """Whether every margin is the sum of the ordinary entries that it covers."""
        is_margin = self.margins(names)
        if is_margin.all():
            return False
        # Beside the name of a total, an empty cell also stands for all values.
        covers = np.array(
            [
                column.rows_with([*codes, *_blank_codes(column)]) & is_margin
                for column, codes in zip(self.keys, names, strict=True)
            ]
        ).T
        for pattern in np.unique(covers[is_margin], axis=0):
            rows = np.flatnonzero(is_margin & (covers == pattern).all(axis=1))
            others = [
                c.codes
                for c, is_covered in zip(self.keys, pattern, strict=True)
                if not is_covered
            ]
            groups = joint_codes(others or [np.zeros(len(is_margin), int)])[1]
            sums = _sums_by(groups, self.whole * ~is_margin)
            if not self._match(self.whole[rows], sums[groups[rows]]):
                return False
        return True

    def _match(self, written: Array, sums: Array) -> bool:
        """Whether some totals are right, allowing for rounding unless all are whole.

        A total may be left out. polars saves a formula, which is 0 until computed.
        """
        total = sums.sum()
        slack = 0
        if self.unit > 1:
            slack = min(len(self.whole), total // 10) + total // 10**5
        return bool(abs(written - sums)[written != 0].sum() <= slack)

    def _has_one_listed(self, names: TotalNames) -> bool:
        """Whether the user has listed a name whose total stands on one side only."""
        if _is_on_both_sides(names):
            return False
        return any(
            column.cells[code] in self.listed
            for column, codes in zip(self.keys, names, strict=True)
            for code in codes
        )

    def _around_grand_total(self) -> TotalNames | None:
        """A row and a column of totals of any names, crossing at the largest amount."""
        corner = len(self.whole) - 1 - int(self.whole[::-1].argmax())
        first, *_, last = self.keys
        point = first[corner]
        label = last[corner]
        if not is_word(point) or not is_word(label):
            return None
        if is_named_like_total(point) and is_named_like_total(label):
            return None
        names = [
            [int(first.codes[corner])],
            *self.none[1:-1],
            [int(last.codes[corner])],
        ]
        if not self._is_quarter(self.whole[corner]) or not self._add_up(names):
            return None
        is_named = is_named_like_total(point) or is_named_like_total(label)
        if is_named or (point == label and set(first.cells) != set(last.cells)):
            return names if len(last.cells) > 2 else None
        if min(len(first.cells), len(last.cells)) > 2 and point not in self.listed:
            raise self._doubt(first, point, "is the sum of the others")
        return None

    def _is_quarter(self, amount: int) -> bool:
        """A grand total is a quarter of the sum, with both margins and the rest."""
        total = self.whole.sum()
        return bool(abs(4 * amount - total) <= (self.unit > 1) * total // 10)

    def _are_conditional_shares(self, named: TotalNames) -> bool:
        """Whether each row or each column sums to 1, pandas' margin among them."""
        if not any(named) or self.unit == 1:
            return False
        side = self.keys[-1:] if named[-1] else self.keys[:-1]
        groups = joint_codes([column.codes for column in side])[1]
        sums = _sums_by(groups, self.whole)
        return len(sums) > 1 and all(map(self._is_one, sums))

    def _is_one(self, total: int) -> bool:
        """Whether `total / unit` is within a millionth of 1."""
        return abs(total - self.unit) * 10**6 <= self.unit

    def _check_kept(self, named: TotalNames, dropped: TotalNames) -> None:
        """Refuse a total that does not add up. A lone "All" or "Overall" is a value."""
        for column, codes, gone in zip(self.keys, named, dropped, strict=True):
            for name in (column.cells[code] for code in codes if code not in gone):
                may_be_value = name.lower() in ("all", "overall", "margin", "margins")
                if name not in self.listed and (
                    _is_on_both_sides(named) or not may_be_value
                ):
                    cause = "is named like a total, but is not the sum of the others"
                    raise self._doubt(column, name, cause)

    def _check_last_point(self) -> None:
        """Refuse a last point that is the sum of the others, if hardly by chance."""
        first = self.keys[0]
        names = [[int(first.codes[-1])], *self.none[1:]]
        if not is_word(first[-1]) or first[-1] in self.listed or len(first.cells) < 3:
            return
        is_last = self.margins(names)
        amount = self.whole[is_last].sum()
        if 2 * amount != self.whole.sum() or amount < _LEAST_UNLIKELY_SUM * self.unit:
            return
        has_variety = len(set(self.whole[~is_last].tolist())) > len(self.keys[-1].cells)
        if has_variety and self._add_up(names):
            raise self._doubt(first, first[-1], "is the sum of the others")

    def _check_no_mean(self, column: GridColumn) -> None:
        """Refuse a last point or label that is named like a mean, and is one."""
        name = column[-1]
        if not is_named_like_mean(name) or name in self.listed:
            return
        others = len(column.cells) - 1
        is_mean = column.codes == column.codes[-1]
        groups = joint_codes([c.codes for c in self.keys if c is not column])[1]
        sums = _sums_by(groups, self.whole * ~is_mean)[groups[is_mean]]
        # A mean may be rounded to the nearest 1 / unit.
        is_near = 2 * abs(others * self.whole[is_mean] - sums) <= others
        if others > 1 and is_near.all():
            raise self._doubt(column, name, "is the mean of the others")

    def _doubt(self, column: GridColumn, name: str, cause: str) -> ExactlooError:
        noun = "label" if column is self.keys[-1] else "point"
        values = column.cells if len(column.cells) <= 12 else [..., name]
        order = {str(column.heading) or "point": values}
        return ExactlooError(
            f"the {noun} {shown(name)} {cause}. Remove it if it is a total. To keep "
            f"it, list the values in their order, as in {spelt(order=order)}"
        )


def _is_on_both_sides(names: TotalNames) -> bool:
    """Whether there is both a row and a column of totals."""
    return bool(names[-1]) and any(names[:-1])


def _sums_by(groups: Array, amounts: Array) -> Array:
    """The exact sum of the amounts in each group."""
    sums = np.zeros(groups.max() + 1, object)
    np.add.at(sums, groups, amounts)
    return sums


def _blank_codes(column: GridColumn) -> list[int]:
    return [code for code, cell in enumerate(column.cells) if cell in ("", "-")]


def without_row_of_totals(grid: Grid, listed: Collection[Any]) -> Grid:
    """Raw data without a last row such as "Total, 120, 35", unless that is `listed`."""
    named = [
        column
        for column in grid.columns
        if is_named_like_total(column[-1]) and column[-1] not in listed
    ]
    if grid.rows < 2 or not named or named[0].frequencies[named[0].codes[-1]] > 1:
        return grid
    others = [column for column in grid.columns if column is not named[0]]
    filled = [column for column in others if not is_missing(column[-1])]
    if not all(_ends_in_sum(column) for column in filled):
        if named[0][-1].lower().endswith(("total", "totals", "sum", ":")) and all(
            column.frequencies[column.codes[-1]] == 1 for column in filled
        ):
            raise ExactlooError(
                f"{named[0].place(grid.rows - 1)} is named like a row of totals, but "
                "is not the sum of the others; remove it, or rename it"
            )
        return grid
    rows = np.arange(grid.rows - 1)
    return replace(
        grid,
        columns=[column.only(rows) for column in grid.columns],
        notes=(*grid.notes, "without the row of totals"),
    )


def _ends_in_sum(column: GridColumn) -> bool:
    """Whether the last cell is the sum of those above it, or their number."""
    if not is_number(column[-1]):
        return False
    *above, last = rough_values(column).tolist()
    return math.isclose(last, np.nansum(above)) or last == len(above)
