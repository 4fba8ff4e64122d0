"""From a table's entries to `Weights`, whatever the table's source and layout.

The steps are: drop the totals, check the sum, deal with missing values, name and order
each column's values, and add up the amounts of each (point, label).
"""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Final, Literal

import numpy as np

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError
from exactloo.base.spelling import spelt
from exactloo.base.text import count_text, counted
from exactloo.io.amounts import Amounts, amounts_in, checked_sum
from exactloo.io.bins import binned, not_numeric
from exactloo.io.cells import is_empty, is_missing, is_number, is_word
from exactloo.io.declared import Cut, Missing
from exactloo.io.entries import Entries
from exactloo.io.grid import GridColumn, in_order_of_appearance, joint_codes
from exactloo.io.layout import listing
from exactloo.io.names import (
    Variable,
    check_no_stray_word,
    in_stated_order,
    listing_advice,
    variable_of,
)
from exactloo.io.numerals import shown
from exactloo.io.rows import RowList
from exactloo.io.totals import totals_in
from exactloo.io.weights import Orders, Weights, check_cells

_NO_VALUE: Final = "(missing)"
"""The name of an empty cell, None or NaN, where those are kept as a category."""
_UNTESTED: Final = (-1, "-1")
"""As for scikit-learn, the rows of this fold are never tested."""


@dataclass(frozen=True)
class Rules:
    """How to take the entries. Columns are known by position in `Entries.keys`."""

    source: Literal["rows", "wide", "examples", "document"]
    """Rows or a wide table; the arguments of `from_data`; or TOML or JSON."""
    missing: Missing = "refuse"
    order: Mapping[int, Sequence[Hashable]] = field(default_factory=dict)
    bins: Mapping[int, Cut] = field(default_factory=dict)
    listed: Collection[Hashable] = ()
    """Further names that the user has declared to be values, as by `points`."""
    adds_repeats: bool = True
    """Whether several entries may belong to one point and label."""
    row_order: Literal["sorted", "may be chosen", "chosen"] = "sorted"
    """What the order in which words first appear says of their true order."""


def tally(entries: Entries, rules: Rules) -> tuple[Weights, list[int]]:
    """The entries' weights, and for each point a row of the entries that has it."""
    return _Tally(entries, rules).weights()


class _Tally:
    """The entries that remain, and the notes of what has been done to them."""

    def __init__(self, entries: Entries, rules: Rules) -> None:
        self.entries = entries
        self.rules = rules
        self.rows = np.arange(len(entries.label))
        """The position that each remaining entry had at first."""
        self.amounts: Amounts | None = None
        self.notes: list[str] = []
        stated = [value for values in rules.order.values() for value in values]
        self.listed = {*rules.listed, *stated}

    def weights(self) -> tuple[Weights, list[int]]:
        """See `tally`."""
        self._read_amounts()
        self._settle_missing_keys()
        *features, label = map(self._variable, range(len(self.entries.keys)))
        features = self._in_table_order(features)
        label = self._in_order_of_headings(label)
        firsts, xs = self._points(features)
        labels, ys = _occurring(label)
        self._check_shape(len(firsts), labels)
        cells = xs * len(labels) + ys
        if not self.rules.adds_repeats:
            self._check_no_repeat(cells)
        weights = Weights(
            self._sums(cells, len(firsts) * len(labels)),
            _point_names(features, firsts),
            labels,
            tuple(self.notes),
            orders=_orders_of(features),
            unit=1 if self.amounts is None else self.amounts.unit,
            rows=self._row_list(xs, ys) if self.amounts is None else None,
        )
        return weights, self.rows[firsts].tolist()

    def _row_list(self, xs: Array, ys: Array) -> RowList:
        entries = self.entries
        rows = RowList(xs, ys, self.rows)
        if entries.groups is not None:
            names, groups = _occurring(self._variable(len(entries.keys)))
            rows = replace(rows, groups=groups, group_names=tuple(names))
        if entries.folds is not None:
            position = len(entries.named) - 1
            names, folds = _occurring(self._variable(position))
            if position not in self.rules.order:
                _check_folds_alike(entries.folds)
            is_untested = np.array([name in _UNTESTED for name in names])
            rows = replace(rows, folds=np.where(is_untested[folds], -1, folds))
        return rows

    def _keep(self, is_kept: Array, note: str) -> None:
        """Drop some entries, and say so."""
        if not is_kept.any():
            raise ExactlooError(f"{note}, nothing is left of it")
        self.entries = self.entries.only(is_kept)
        self.rows = self.rows[is_kept]
        if self.amounts is not None:
            self.amounts = self.amounts._replace(whole=self.amounts.whole[is_kept])
        self.notes.append(note)

    # Amounts.

    def _read_amounts(self) -> None:
        """Parse the amounts, drop the totals, and check the sum of the rest."""
        if self.entries.amount is None:
            return
        self._settle_missing_amounts(self.entries.amount)
        self.amounts = amounts_in(self._amount, self.entries.kind)
        is_total, notes = totals_in(self.entries, self.amounts, self.listed)
        if is_total.any():
            self._keep(~is_total, *notes)
            # The totals may have had a denominator of their own.
            self.amounts = amounts_in(self._amount, self.entries.kind)
        self.amounts = checked_sum(self.amounts, self._amount, self.entries.kind)
        self.notes += self.amounts.notes
        if any(map(is_empty, self._amount.cells)):
            self.notes.append("empty cells count as 0")

    @property
    def _amount(self) -> GridColumn:
        assert self.entries.amount is not None
        return self.entries.amount

    def _settle_missing_amounts(self, column: GridColumn) -> None:
        """Refuse or drop a missing amount. In a wide table an empty cell is not one."""
        codes = [
            code
            for code in _suspects(column)
            if is_missing(column.cells[code], among_numbers=True)
            and not (self.rules.source == "wide" and is_empty(column.cells[code]))
        ]
        if not codes:
            return
        if self.rules.missing != "drop":
            advice = "fill it in"
            if self.rules.source != "document":
                advice += f", or leave it out with {spelt(missing='drop')}"
            raise ExactlooError(
                f"{column.place_of(codes[0])}: the {self.entries.kind} is a missing "
                f"value, {shown(column.cells[codes[0]])}; {advice}"
            )
        is_lost = column.rows_with(codes)
        self._keep(~is_lost, f"without {counted(int(is_lost.sum()), 'missing count')}")

    # Missing values.

    def _settle_missing_keys(self) -> None:
        """Refuse or drop the entries whose point or label is missing."""
        if self.rules.missing == "keep":
            return
        is_lost = np.zeros(len(self.rows), bool)
        markers = {column: self._missing_codes(column) for column in self.entries.named}
        for column, codes in markers.items():
            is_lost |= column.rows_with(codes)
        if not is_lost.any():
            return
        noun = "cell" if self.rules.source == "wide" else "row"
        lost = counted(int(is_lost.sum()), noun)
        if self.rules.missing == "refuse":
            column = next(column for column in markers if markers[column])
            raise self._missing_value(column, markers[column][0], lost)
        self._keep(~is_lost, f"without {lost} with a missing value")

    def _missing_codes(self, column: GridColumn) -> list[int]:
        """Which of the column's cells mark a missing value."""
        if self.rules.source == "document":
            return []
        suspects = _suspects(column)
        if not suspects:
            return []
        among_numbers = column.holds_numbers and bool(column.typical_cells)
        # Whoever passes the word NA from Python has had the chance to pass None.
        words = self.rules.source != "examples"
        return [
            code
            for code in suspects
            if is_missing(column.cells[code], among_numbers=among_numbers, words=words)
            and (is_empty(column.cells[code]) or column.cells[code] not in self.listed)
        ]

    def _missing_value(self, column: GridColumn, code: int, lost: str) -> ExactlooError:
        where = "" if column.heading == "" else f", in the column {listing([column])}"
        return ExactlooError(
            f"{column.place_of(code)} has a missing value, {shown(column.cells[code])}"
            f"{where}. Drop {lost} of {count_text(len(column))} with "
            f"{spelt(missing='drop')}, or make each marker a category with "
            f"{spelt(missing='keep')}"
        )

    # Names and their order.

    def _variable(self, position: int) -> Variable:
        """The values of one of `Entries.named`. Kept markers come last."""
        column = self.entries.named[position]
        codes = self._missing_codes(column) if self.rules.missing == "keep" else []
        is_marker = column.rows_with(codes)
        if not codes:
            return self._values(position, column, ~is_marker)
        values = Variable([], np.zeros(0, int), "none")
        if not is_marker.all():
            values = self._values(
                position, column.only(np.flatnonzero(~is_marker)), ~is_marker
            )
        markers = column.only(np.flatnonzero(is_marker))
        texts = [_NO_VALUE if is_empty(cell) else cell for cell in markers.cells]
        names = sorted(set(texts))
        marker_ranks = np.array(list(map(names.index, texts)))[markers.codes]
        ranks = np.empty(len(column), np.int64)
        ranks[~is_marker] = values.ranks
        known = values.names_at(np.arange(len(values.names)))
        ranks[is_marker] = len(known) + marker_ranks
        return Variable([*known, *names], ranks, "none")

    def _values(self, position: int, column: GridColumn, has_value: Array) -> Variable:
        """The values in the column, which has the rows that `has_value` marks."""
        if position in self.rules.order:
            return in_stated_order(column, self.rules.order[position])
        if position not in self.rules.bins:
            # A group's name is an identifier, which may well look like another.
            has_groups = self.entries.groups is not None
            is_group = has_groups and position == len(self.entries.keys)
            as_typed = self.rules.source == "document" or is_group
            is_raw = self.amounts is None
            variable = variable_of(column, is_raw=is_raw, as_typed=as_typed)
            may_have_strays = is_raw and self.rules.source == "rows" and not is_group
            if may_have_strays and variable.basis == "alphabet":
                check_no_stray_word(column)
            return variable
        numbers = variable_of(column.without_order(), is_raw=False, as_typed=True)
        if numbers.basis != "value" or not is_number(numbers.names[0]):
            raise not_numeric(column)
        weights = None if self.amounts is None else self.amounts.whole[has_value]
        bins, edges = binned(numbers, self.rules.bins[position], weights)
        name = "x" if column.heading == "" else listing([column])
        self.notes.append(f"{name} {edges}")
        return bins

    def _in_table_order(self, features: list[Variable]) -> list[Variable]:
        """Put words in the order in which a table lists them, where that was chosen."""
        if self.rules.row_order == "sorted":
            return features
        keys = [column.codes for column in self.entries.keys]
        if self.rules.adds_repeats and len(joint_codes(keys)[0]) < len(self.rows):
            return features  # These are weighted examples, which come in any order.
        return [
            self._as_listed(variable, keys[:place] + keys[place + 1 :])
            for place, variable in enumerate(features)
        ]

    def _as_listed(self, variable: Variable, others: list[Array]) -> Variable:
        """One feature's words as they first appear. `others` are the other keys."""
        if variable.basis != "alphabet":
            return variable
        order, ranks = in_order_of_appearance(variable.ranks)
        names = variable.names_at(order).tolist()
        if self.rules.row_order == "chosen":
            return Variable(names, ranks, "stated")
        # Among the entries that agree in all else, the words follow their order.
        groups = joint_codes(others)[1]
        by_group = np.argsort(groups, kind="stable")
        is_neighbour = np.diff(groups[by_group]) == 0
        is_alphabetical = (np.diff(variable.ranks[by_group])[is_neighbour] > 0).all()
        is_consistent = (np.diff(ranks[by_group])[is_neighbour] > 0).all()
        is_chosen = (
            is_consistent and not is_alphabetical and not self._is_by_frequency()
        )
        if is_chosen:
            return Variable(names, ranks, "stated")
        return variable if variable.is_ordered else Variable(names, ranks, "none")

    def _is_by_frequency(self) -> bool:
        """Whether `value_counts` or polars' `group_by` may have ordered the rows."""
        if self.amounts is None or self._amount.word == "len":
            return True
        is_falling = bool((np.diff(self.amounts.whole) <= 0).all())
        return is_falling and self._amount.word in ("count", "proportion")

    def _in_order_of_headings(self, label: Variable) -> Variable:
        """The labels of a wide frame keep the order of its columns."""
        is_stated = len(self.entries.features) in self.rules.order
        if not self._is_wide_frame or is_stated:
            return label
        order, ranks = in_order_of_appearance(label.ranks)
        return Variable(label.names_at(order).tolist(), ranks, "stated")

    @property
    def _is_wide_frame(self) -> bool:
        return self.rules.source == "wide" and self.entries.label.separator is None

    # Points, and the sum in each cell.

    def _points(self, features: list[Variable]) -> tuple[Array, Array]:
        """The first entry of each point, and the point of each entry.

        Points go by their first feature, then their second, and so on. Those in the
        index of a wide frame keep its order.
        """
        firsts, xs = joint_codes([variable.ranks for variable in features])
        is_index = all(column.is_index for column in self.entries.features)
        is_declared = any(
            place in self.rules.order or place in self.rules.bins
            for place in range(len(features))
        )
        if self._is_wide_frame and is_index and not is_declared:
            order, xs = in_order_of_appearance(xs)
            firsts = firsts[order]
        return firsts, xs

    def _check_shape(self, points: int, labels: list[Hashable]) -> None:
        if len(labels) < 2 and not self.rules.listed:
            advice = "add one with the amount 0"
            if self.amounts is None:
                advice = "is the column of labels the right one?"
            if self.rules.source == "examples":
                advice = "labels= can name one that no row has"
            raise ExactlooError(
                f"its only label is {shown(labels[0])}, but a problem needs two or "
                f"more; {advice}"
            )
        hint = "check the label, choose fewer features, or cut them with"
        check_cells(points, len(labels), f"{hint} {spelt(bins=...)}")

    def _check_no_repeat(self, cells: Array) -> None:
        """Refuse a point and label that two entries have, unless bins joined them."""
        if self.rules.bins:
            cells = joint_codes([column.codes for column in self.entries.keys])[1]
        _, firsts, which = np.unique(cells, return_index=True, return_inverse=True)
        if len(firsts) == len(cells):
            return
        again = int((firsts[which] != np.arange(len(cells))).argmax())
        first = int(firsts[which[again]])
        *features, label = self.entries.keys
        point = tuple(column[again] for column in features)
        advice = "give each once"
        if self.rules.source == "rows":
            selecting = spelt(label=str(label.heading), count=str(self._amount.heading))
            advice += f", or have them added up with {selecting}"
        raise ExactlooError(
            f"{label.place(again)} repeats the point "
            f"{shown(point if len(point) > 1 else point[0])} and the label "
            f"{shown(label[again])} from {label.place(first)}; {advice}"
        )

    def _sums(self, cells: Array, size: int) -> list[int]:
        """The total amount in each cell of the problem."""
        if self.amounts is None:
            sums = np.bincount(cells, minlength=size)
        else:
            sums = np.zeros(size, object)
            np.add.at(sums, cells, self.amounts.whole)
        if not sums.any():
            raise ExactlooError("the weights are all zero: one must be positive")
        return list(sums.tolist())


def _suspects(column: GridColumn) -> list[int]:
    """The cells that may be markers. None ends in a digit, which is quick to see."""
    if column.floats is not None:
        return []
    return [
        code
        for code, cell in enumerate(column.cells)
        if (not cell[-1:].isdigit() if isinstance(cell, str) else is_empty(cell))
    ]


def _check_folds_alike(column: GridColumn) -> None:
    """Refuse a word among numbered folds. It may mean -1, as "(1)" and "1-" do."""
    cells = column.typical_cells
    words = list(filter(is_word, cells))
    if words and any(is_number(cell) and cell not in _UNTESTED for cell in cells):
        raise ExactlooError(
            f"the column {listing([column])} has the fold {shown(words[0])} among "
            "numbers. Write -1 for a row that is never tested. If it is a fold like "
            f"the others, {listing_advice(column)}"
        )


def _occurring(variable: Variable) -> tuple[list[Any], Array]:
    """The names that some row has, in order, and each row's index among those."""
    used, ranks = np.unique(variable.ranks, return_inverse=True)
    return variable.names_at(used).tolist(), ranks


def _point_names(features: list[Variable], rows: Array) -> list[Hashable]:
    """The value in each of these rows, or the tuple of values if there are several."""
    columns = [variable.names_at(variable.ranks[rows]) for variable in features]
    return list(columns[0] if len(columns) == 1 else zip(*columns, strict=True))


def _orders_of(features: list[Variable]) -> Orders:
    orders: Orders = {}
    for place, variable in enumerate(features):
        if not variable.is_ordered:
            orders[place] = None
        elif variable.basis == "stated":
            orders[place] = tuple(variable.names)
    return orders
