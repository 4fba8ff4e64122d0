"""From the text of a file's (point, label, number) entries to `Weights`, whatever the file's format.

`of_entries` parses the numbers, drops any totals, orders the names (`ordered_names`), and checks the sum.
"""

import math
import re
import sys
from collections.abc import Callable, Hashable
from decimal import Decimal
from fractions import Fraction
from itertools import chain
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from flint import fmpq

from exactloo.base.arrays import distinct
from exactloo.base.column import Array, Column
from exactloo.base.errors import ExactlooError, TooLarge, warn
from exactloo.base.exact import reduced, to_fraction
from exactloo.base.text import fraction_text
from exactloo.io.delimited import folded, tidy
from exactloo.io.numerals import (
    KEEP_FRACTIONS,
    Numerals,
    Ratio,
    has_two_readings,
    is_numeral,
    shown,
)
from exactloo.io.order import alphabetical
from exactloo.io.totals import totals_of
from exactloo.io.weights import Weights, check_cells, normalised_note, sum_text

# A short file can describe a huge table, if its denominators all differ.
_MOST_BITS = 2**30
_MOST_DENOMINATOR_BITS = 2**18

# What a date from 2000 to 2060 becomes when a spreadsheet shows it as a number.
_DATE_SERIALS = range(36_526, 58_807)


Kind: TypeAlias = Literal["probability", "weight", "count", "probability or count"]
"""What a file's numbers are. Probabilities must sum to 1, and weights are normalised. Counts are normalised
too, but should be whole. R gives shares the heading of counts, so counts that sum to 1 are probabilities."""


class Entries(NamedTuple):
    """The cells that a file lists, as text: entry i is `points[i]`, `labels[i]` and `amounts[i]`.

    Three lists cost far less than an object for each entry.
    """

    points: list[Any]
    """Text, or tuples of text where several columns name a point."""
    labels: list[str]
    amounts: list[str]
    place: Callable[[int], str]
    """What an error calls the entry with this index."""

    def only(self, kept: list[int]) -> "Entries":
        """The entries with these indices."""
        points, labels, amounts = (
            [column[entry] for entry in kept] for column in self[:3]
        )
        return Entries(points, labels, amounts, lambda entry: self.place(kept[entry]))


def of_entries(entries: Entries, kind: Kind, separator: str | None = None) -> Weights:
    """The weights of these entries, without any totals. `separator` is None for TOML and JSON."""
    if not entries.amounts:
        raise ExactlooError("it lists no cells")
    (points, xs), (labels, ys) = distinct(entries.points), distinct(entries.labels)
    check_cells(len(points), len(labels), "is the label column the right one?")
    amounts = _Amounts(entries, kind, separator)
    # Totals go first, since the name "Total" among numbers would turn them all into words.
    totals = totals_of(
        _table(amounts.whole, xs, ys, len(points), len(labels)),
        amounts.unit,
        points,
        labels,
    )
    if totals.rows or totals.columns:
        entries = entries.only(
            np.flatnonzero(
                ~np.isin(xs, totals.rows) & ~np.isin(ys, totals.columns)
            ).tolist()
        )
        if not entries.amounts:
            raise ExactlooError("it lists only totals")
        (points, xs), (labels, ys) = distinct(entries.points), distinct(entries.labels)
        amounts = _Amounts(entries, kind, separator)
    point_names, point_of = ordered_names(
        points,
        lambda x: entries.place(entries.points.index(points[x])),
        "point",
        separator,
    )
    label_names, label_of = ordered_names(
        labels,
        lambda y: entries.place(entries.labels.index(labels[y])),
        "label",
        separator,
    )
    if len(label_names) < 2:
        raise ExactlooError(
            f"its only label is {shown(label_names[0])}, but a problem needs two or more; add one with "
            f"{amounts.noun} 0"
        )
    xs = point_of[xs]
    ys = label_of[ys]
    _check_distinct(xs * len(label_names) + ys, entries)
    weights = amounts.checked()
    return weights._replace(
        whole=_table(weights.whole, xs, ys, len(point_names), len(label_names))
        .ravel()
        .tolist(),
        points=point_names,
        labels=label_names,
        notes=totals.notes + weights.notes,
    ).with_warnings(*totals.warnings)


def _table(whole: Any, xs: Array, ys: Array, *shape: int) -> Array:
    """The table `[point, label]` with `whole[i]` at `[xs[i], ys[i]]`, and 0 elsewhere."""
    table = np.zeros(shape, object)
    table[xs, ys] = whole
    return table


def _check_distinct(cells: Array, entries: Entries) -> None:
    """Refuse a cell that is listed twice. `cells` has the index of each entry's cell."""
    _, firsts, which = np.unique(cells, return_index=True, return_inverse=True)
    if len(firsts) < len(cells):
        again = int(np.flatnonzero(firsts[which] != np.arange(len(cells)))[0])
        raise ExactlooError(
            f"{entries.place(again)} repeats the cell of point {shown(entries.points[again])} and label "
            f"{shown(entries.labels[again])} from {entries.place(firsts[which[again]])}; give each cell once"
        )


class _Amounts:
    """The numbers of the entries, as `whole[entry] / unit`.

    Each distinct spelling is parsed once: an entry's spelling is `spellings[which[entry]]`, and `values` has
    the value of each spelling.
    """

    def __init__(self, entries: Entries, kind: Kind, separator: str | None) -> None:
        self.entries = entries
        self.kind = kind
        self.separator = separator
        self.noun = kind.split()[0]
        self.spellings, self.which = distinct(entries.amounts)
        self.numerals = Numerals(self.spellings, separator or ",")
        self.values = self._parsed()
        self.whole, self.unit = _over_one_denominator(self.values, self.which)

    def checked(self) -> Weights:
        """The entries' weights, once their sum is found to suit the `Kind`. The caller adds the names."""
        total = reduced(self.whole.sum(), self.unit)
        if total == 1:
            return Weights(self.whole, (), (), unit=self.unit)
        if self.kind != "weight" and (floats := self._full_floats(total)):
            values = self.values.copy()
            for i, meant in zip(
                floats, _as_floats([values[i] for i in floats]), strict=True
            ):
                values[i] = meant
            whole, unit = _over_one_denominator(values, self.which)
            total = reduced(whole.sum(), unit)
            return Weights(
                whole,
                (),
                (),
                () if total == 1 else (normalised_note(total),),
                unit=unit,
            )
        if self.kind == "probability" or (
            self.kind == "probability or count" and self.unit > 1
        ):
            raise self._wrong_sum(total)
        if total == 0:
            raise ExactlooError(
                "the weights are all zero: at least one must be positive"
            )
        weights = Weights(self.whole, (), (), from_counts=True, unit=self.unit)
        if self.kind == "count" and self.unit > 1:
            return weights.with_warnings(
                f"its counts are not whole, and sum to {sum_text(total)}; they are normalised, which is "
                "wrong if they are shares within each point or label"
            )
        return weights

    def _place(self, spelling: str) -> str:
        return self.entries.place(self.entries.amounts.index(spelling))

    def _parsed(self) -> list[Ratio]:
        values = []
        bits = 0
        name = f"the {self.noun}"
        for spelling in self.spellings:
            try:
                top, bottom = value = self.numerals.ratio(spelling, name)
            except ExactlooError as error:
                raise ExactlooError(f"{self._place(spelling)}: {error}") from None
            if top < 0:
                raise ExactlooError(
                    f"{self._place(spelling)}: {name} is negative: {shown(spelling)}"
                )
            if (bits := bits + top.bit_length() + bottom.bit_length()) > _MOST_BITS:
                raise TooLarge("its numbers are too long to hold; round them")
            values.append(value)
        return values

    def _full_floats(self, total: Fraction) -> list[int]:
        """The indices of the spellings that are floats written in full, with 13 to 20 digits.

        Empty if the sum is too far from 1 for rounding to explain it.
        """
        if abs(total - 1) > 4 * len(self.which) * sys.float_info.epsilon:
            return []
        digits = (
            self.numerals.digits(spelling) or (0, 0) for spelling in self.spellings
        )
        return [
            i for i, (_, significant) in enumerate(digits) if 12 < significant <= 20
        ]

    def _wrong_sum(self, total: Fraction) -> ExactlooError:
        hint = " (percentages need a % sign)" if total == 100 else ""
        for spelling, (top, bottom) in zip(self.spellings, self.values, strict=True):
            if bottom == 1 and top in _DATE_SERIALS:
                place = self._place(spelling)
                hint = (
                    f" ({place} has {spelling}, which may be a fraction turned into a "
                    f"date: {KEEP_FRACTIONS})"
                )
                break
        return ExactlooError(
            f"the probabilities sum to {sum_text(total)}, not 1{hint}; to have them normalised, as by "
            "Problem.from_weights, give "
            + (
                "the columns point, label and weight"
                if self.separator
                else "them as weights"
            )
        )


def _as_floats(values: list[Ratio]) -> list[Ratio]:
    """The exact values of numbers that were written as floats.

    If every float is a simple fraction, as 0.3333333333333333 is, these fractions. Otherwise the floats'
    binary values, which spares the slow search for a fraction.
    """
    floats = [top / bottom for top, bottom in values]
    meant = []
    for value in floats:
        meant.append(ratio := to_fraction(value, "a probability").as_integer_ratio())
        if ratio == value.as_integer_ratio() and ratio[1] > 2**40:
            return [value.as_integer_ratio() for value in floats]
    return meant


def _over_one_denominator(values: list[Ratio], which: Array) -> tuple[Any, int]:
    """Each entry's numerator, and the common denominator. Entry i has `values[which[i]]`."""
    common = 1
    for denominator in {bottom for _, bottom in values}:
        common = math.lcm(common, denominator)
        if common.bit_length() > min(_MOST_BITS // len(which), _MOST_DENOMINATOR_BITS):
            raise TooLarge(
                "the common denominator of its numbers is too long to hold; round them to decimals"
            )
    return Column.of_ratios(values).numerators[which], common


# The names of points and labels, and their order.

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
MISSING_VALUE = re.compile(r"nan|na|n/a|<na>|null|#\S+[!?]|#n/?[av]", re.IGNORECASE)


OrderedNames: TypeAlias = tuple[list[Hashable], Array]
"""Names in their order, and the index among them of each thing that was named."""


def ordered_names(
    spellings: list[Any],
    place: Callable[[int], str],
    noun: str,
    separator: str | None,
    *,
    raw: bool = False,
) -> OrderedNames:
    """Turn distinct fields, or tuples of fields, into ordered names of points or labels (`noun`).

    If all are numbers they go by value, so 1 and 1.0 are one name. Otherwise labels are sorted, and points
    keep the file's order, except that they are sorted in `raw` data, whose rows come in any order. `place(i)`
    says where `spellings[i]` is in the file. `separator` is None for TOML and JSON.
    """
    if isinstance(spellings[0], tuple):
        return _ordered_tuples(spellings, place, noun, separator, raw)
    names: list[Any]
    keys: list[Any]
    if (numbers := _numbers(spellings, place, separator or ",")) is not None:
        values, name_of = distinct(numbers)
        names = list(map(_number_name, values))
        keys = [top if bottom == 1 else fmpq(top, bottom) for top, bottom in values]
    elif raw and all(field.lower() in ("false", "true") for field in spellings):
        names, name_of = distinct(field.lower() == "true" for field in spellings)
        keys = names
    else:
        tidied = list(map(tidy, spellings))
        _check_text(tidied, place, noun)
        _warn_of_missing(tidied, place, noun)
        if separator:
            _check_unlike(tidied, place, noun)
        names, name_of = distinct(tidied)
        keys = [alphabetical(word) if raw or noun == "label" else 0 for word in names]
    order = sorted(range(len(names)), key=keys.__getitem__)
    return [names[name] for name in order], np.argsort(order)[name_of]


def _ordered_tuples(
    rows: list[tuple[str, ...]],
    place: Callable[[int], str],
    noun: str,
    separator: str | None,
    raw: bool,
) -> OrderedNames:
    """`ordered_names` for tuples, which go by their first column, then their second, and so on."""

    def ordered(column: tuple[str, ...]) -> OrderedNames:
        fields, which = distinct(column)
        names, ranks = ordered_names(
            fields, lambda i: place(column.index(fields[i])), noun, separator, raw=raw
        )
        return names, ranks[which]

    names, ranks = zip(*map(ordered, zip(*rows, strict=True)), strict=True)
    tuples, which = np.unique(np.column_stack(ranks), axis=0, return_inverse=True)
    return [
        tuple(map(list.__getitem__, names, row)) for row in tuples.tolist()
    ], which.ravel()


def _numbers(
    spellings: list[str], place: Callable[[int], str], separator: str
) -> list[Ratio] | None:
    """The value of each name, or None unless all are numbers."""
    if not all(map(is_numeral, spellings)):
        return None
    numerals = Numerals(spellings, separator)
    values = []
    for index, field in enumerate(spellings):
        try:
            values.append(numerals.ratio(field, "the name"))
        except ExactlooError as error:
            if has_two_readings(field):
                raise ExactlooError(f"{place(index)}: {error}") from None
            return None  # Such as 1.2.3, which is a good name.
    return values


def _check_text(names: list[str], place: Callable[[int], str], noun: str) -> None:
    for index, name in enumerate(names):
        if not name:
            raise ExactlooError(f"{place(index)}: the {noun} is empty")
        if _UNPRINTABLE.search(name):
            raise ExactlooError(
                f"{place(index)}: the {noun} {shown(name)} is not valid text"
            )


def _warn_of_missing(names: list[str], place: Callable[[int], str], noun: str) -> None:
    """Warn of a name such as NaN among numbers: it makes them all words, and so changes their order."""
    words = (index for index, name in enumerate(names) if not is_numeral(name))
    if (first := next(words, None)) is None:
        return
    all_missing = all(
        MISSING_VALUE.fullmatch(names[index]) for index in chain([first], words)
    )
    if all_missing and any(map(is_numeral, names)):
        warn(
            f"{place(first)}: the {noun} {shown(names[first])} looks like a missing value. It is taken as "
            f"a name, so the {noun}s are not ordered by value"
        )


def _check_unlike(names: list[str], place: Callable[[int], str], noun: str) -> None:
    """Refuse two names that differ only in letter case, width or a final full stop, as by a typo."""
    firsts: dict[str, int] = {}
    for index, name in enumerate(names):
        first = firsts.setdefault(folded(name).removesuffix("."), index)
        if names[first] != name:
            raise ExactlooError(
                f"{place(index)}: the {noun} {shown(name)} is ambiguous, being so like {shown(names[first])} "
                f"in {place(first)}; spell them alike, or less alike if they are two {noun}s"
            )


def _number_name(value: Ratio) -> Hashable:
    """The name of a numeric point or label: an int, or a float that prints as the value, or else text."""
    top, bottom = value
    if bottom == 1 and abs(top) < 2**63:
        return top
    if (
        abs(top) < 2**200
        and bottom < 2**200
        and Decimal(repr(top / bottom)).as_integer_ratio() == value
    ):
        return top / bottom
    return fraction_text(reduced(top, bottom))
