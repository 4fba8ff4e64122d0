"""From the cells that a file lists, in whatever format, to a problem."""

import math
import sys
from collections.abc import Callable
from fractions import Fraction
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from exactloo.base.arrays import distinct
from exactloo.base.column import Array, Column
from exactloo.base.errors import ExactlooError, TooLarge
from exactloo.base.exact import reduced, to_fraction
from exactloo.model.readers.naming import ordered_names
from exactloo.model.readers.numerals import KEEP_FRACTIONS, Numerals, Ratio, shown
from exactloo.model.readers.totals import totals_of
from exactloo.model.weights import Weights, check_cells, normalised_note, sum_text

# A short file can describe a huge table, if its denominators all differ.
_MOST_BITS = 2**30
_MOST_DENOMINATOR_BITS = 2**18

# What a date from 2000 to 2060 becomes when a spreadsheet shows it as a number.
_DATE_SERIALS = range(36_526, 58_807)


Kind: TypeAlias = Literal["probability", "weight", "count", "probability or count"]
"""What a file's numbers are. Probabilities must sum to 1, and weights are normalised. Counts are normalised
too, but should be whole. R gives shares the heading of counts, so counts that sum to 1 are probabilities."""


class Entries(NamedTuple):
    """The cells of a problem, as they are written. Lists of text cost far less than an object a cell."""

    points: list[Any]
    """Text, or tuples of text where several columns name a point."""
    labels: list[str]
    amounts: list[str]
    place: Callable[[int], str]
    """What an error calls the entry with this index."""

    def only(self, kept: list[int]) -> "Entries":
        """The entries with these indices."""
        points, labels, amounts = ([column[entry] for entry in kept] for column in self[:3])
        return Entries(points, labels, amounts, lambda entry: self.place(kept[entry]))


def of_entries(entries: Entries, kind: Kind, separator: str | None = None) -> Weights:
    """The problem with these cells, apart from any totals. `separator` is None for TOML and JSON."""
    if not entries.amounts:
        raise ExactlooError("it lists no cells")
    (points, xs), (labels, ys) = distinct(entries.points), distinct(entries.labels)
    check_cells(len(points), len(labels), "is the label column the right one?")
    amounts = _Amounts(entries, kind, separator)
    # Totals go first, since the name "Total" among numbers would turn them all into words.
    totals = totals_of(_table(amounts.whole, xs, ys, len(points), len(labels)), amounts.unit, points, labels)
    if totals.rows or totals.columns:
        entries = entries.only(
            np.flatnonzero(~np.isin(xs, totals.rows) & ~np.isin(ys, totals.columns)).tolist()
        )
        if not entries.amounts:
            raise ExactlooError("it lists only totals")
        (points, xs), (labels, ys) = distinct(entries.points), distinct(entries.labels)
        amounts = _Amounts(entries, kind, separator)
    point_names, point_of = ordered_names(
        points, lambda x: entries.place(entries.points.index(points[x])), "point", separator
    )
    label_names, label_of = ordered_names(
        labels, lambda y: entries.place(entries.labels.index(labels[y])), "label", separator
    )
    if len(label_names) < 2:
        raise ExactlooError(
            f"its only label is {shown(label_names[0])}, but a problem needs two or more; add one with "
            f"{amounts.noun} 0"
        )
    xs, ys = point_of[xs], label_of[ys]
    _check_distinct(xs * len(label_names) + ys, entries)
    weights = amounts.checked()
    return weights._replace(
        whole=_table(weights.whole, xs, ys, len(point_names), len(label_names)).ravel().tolist(),
        points=point_names,
        labels=label_names,
        notes=totals.notes + weights.notes,
    ).doubting(*totals.doubts)


def _table(whole: Any, xs: Array, ys: Array, *shape: int) -> Array:
    table = np.zeros(shape, object)
    table[xs, ys] = whole
    return table


def _check_distinct(cells: Array, entries: Entries) -> None:
    _, firsts, which = np.unique(cells, return_index=True, return_inverse=True)
    if len(firsts) < len(cells):
        again = int(np.flatnonzero(firsts[which] != np.arange(len(cells)))[0])
        raise ExactlooError(
            f"{entries.place(again)} repeats the cell of point {shown(entries.points[again])} and label "
            f"{shown(entries.labels[again])} from {entries.place(firsts[which[again]])}; give each cell once"
        )


class _Amounts:
    """The numbers of the entries, as `whole[entry] / unit`. Each distinct spelling is parsed once."""

    def __init__(self, entries: Entries, kind: Kind, separator: str | None) -> None:
        self.entries, self.kind, self.separator = entries, kind, separator
        self.noun = kind.split()[0]
        self.spellings, self.which = distinct(entries.amounts)
        self.numerals = Numerals(self.spellings, separator or ",")
        self.values = self._parsed()
        self.whole, self.unit = _over_one_denominator(self.values, self.which)

    def checked(self) -> Weights:
        """A whole number for each entry, once their sum is found to suit the kind. Names are left empty."""
        total = reduced(self.whole.sum(), self.unit)
        if total == 1:
            return Weights(self.whole, (), ())
        if self.kind != "weight" and (floats := self._full_floats(total)):
            values = self.values.copy()
            for i, meant in zip(floats, _as_floats([values[i] for i in floats]), strict=True):
                values[i] = meant
            whole, unit = _over_one_denominator(values, self.which)
            total = reduced(whole.sum(), unit)
            return Weights(whole, (), (), () if total == 1 else (normalised_note(total),))
        if self.kind == "probability" or (self.kind == "probability or count" and self.unit > 1):
            raise self._wrong_sum(total)
        if total == 0:
            raise ExactlooError("the weights are all zero: at least one must be positive")
        weights = Weights(self.whole, (), (), from_counts=True)
        if self.kind == "count" and self.unit > 1:
            return weights.doubting(
                f"its counts are not whole, and sum to {sum_text(total)}; they are normalised, which is "
                "wrong if they are shares within each point or label"
            )
        return weights

    def _place(self, spelling: str) -> str:
        return self.entries.place(self.entries.amounts.index(spelling))

    def _parsed(self) -> list[Ratio]:
        values, bits, name = [], 0, f"the {self.noun}"
        for spelling in self.spellings:
            try:
                top, bottom = value = self.numerals.ratio(spelling, name)
            except ExactlooError as error:
                raise ExactlooError(f"{self._place(spelling)}: {error}") from None
            if top < 0:
                raise ExactlooError(f"{self._place(spelling)}: {name} is negative: {shown(spelling)}")
            if (bits := bits + top.bit_length() + bottom.bit_length()) > _MOST_BITS:
                raise TooLarge("its numbers are too long to hold; round them")
            values.append(value)
        return values

    def _full_floats(self, total: Fraction) -> list[int]:
        """The spellings that are floats written in full, if their rounding explains a sum that is not 1."""
        if abs(total - 1) > 4 * len(self.which) * sys.float_info.epsilon:
            return []
        digits = (self.numerals.digits(spelling) or (0, 0) for spelling in self.spellings)
        return [i for i, (_, significant) in enumerate(digits) if 12 < significant <= 20]

    def _wrong_sum(self, total: Fraction) -> ExactlooError:
        hint = " (percentages need a % sign)" if total == 100 else ""
        for spelling, (top, bottom) in zip(self.spellings, self.values, strict=True):
            if bottom == 1 and top in _DATE_SERIALS:
                place = self._place(spelling)
                hint = (
                    f" ({place} has {spelling}, which may be a fraction turned into a date: {KEEP_FRACTIONS})"
                )
                break
        return ExactlooError(
            f"the probabilities sum to {sum_text(total)}, not 1{hint}; to have them normalised, as by "
            "Problem.from_weights, give "
            + ("the columns point, label and weight" if self.separator else "them as weights")
        )


def _as_floats(values: list[Ratio]) -> list[Ratio]:
    """What `Problem` takes these floats to mean.

    They are simple fractions if every float is one, and else their binary values, which need no search.
    """
    floats, meant = [top / bottom for top, bottom in values], []
    for value in floats:
        meant.append(ratio := to_fraction(value, "a probability").as_integer_ratio())
        if ratio == value.as_integer_ratio() and ratio[1] > 2**40:
            return [value.as_integer_ratio() for value in floats]
    return meant


def _over_one_denominator(values: list[Ratio], which: Array) -> tuple[Any, int]:
    """Entry i has the value `which[i]`. Gives an array of the entries' numerators, and their denominator."""
    common = 1
    for denominator in {bottom for _, bottom in values}:
        common = math.lcm(common, denominator)
        if common.bit_length() > min(_MOST_BITS // len(which), _MOST_DENOMINATOR_BITS):
            raise TooLarge(
                "the common denominator of its numbers is too long to hold; round them to decimals"
            )
    return Column.of_ratios(values).numerators[which], common
