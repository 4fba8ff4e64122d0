"""From the cells that a file lists, in whatever format, to a problem."""

import math
import sys
from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np

from exactloo.base.column import Array, Column
from exactloo.base.errors import ExactlooError, TooLarge
from exactloo.base.exact import reduced, to_fraction
from exactloo.base.tables import distinct
from exactloo.model.readers.naming import ordered_names
from exactloo.model.readers.numerals import KEEP_FRACTIONS, Numerals, Ratio, shown
from exactloo.model.weights import Weights, check_cells, normalised_note, sum_text

# A short file can describe a huge table, if its denominators all differ.
_MOST_BITS = 2**30
_MOST_DENOMINATOR_BITS = 2**18

# What a date from 2000 to 2060 becomes when a spreadsheet shows it as a number.
_DATE_SERIALS = range(36_526, 58_807)


@dataclass
class Entries:
    """The cells of a problem, as they are written. Lists of text cost far less than an object a cell."""

    points: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    amounts: list[str] = field(default_factory=list)
    places: list[str] = field(default_factory=list)

    def add(self, point: str, label: str, amount: str, place: str) -> None:
        self.points.append(point)
        self.labels.append(label)
        self.amounts.append(amount)
        self.places.append(place)

    def place_of(self, amount: str) -> str:
        """Where it first appears."""
        return self.places[self.amounts.index(amount)]


def of_entries(entries: Entries, kind: str, separator: str | None = None) -> Weights:
    """The problem with these cells. `kind` is "probability" or "weight"; `separator` is a CSV file's."""
    if not entries.places:
        raise ExactlooError("it lists no cells")
    points, xs = ordered_names(entries.points, entries.places, "point", separator)
    labels, ys = ordered_names(entries.labels, entries.places, "label", separator)
    if len(labels) < 2:
        raise ExactlooError(
            f"its only label is {shown(labels[0])}, but a problem needs two or more; add one with {kind} 0"
        )
    check_cells(len(points), len(labels), "is the label column the right one?")
    cells = xs * len(labels) + ys
    _check_distinct(cells, entries)
    weights, notes = _weights(entries, kind, separator)
    table = np.zeros(len(points) * len(labels), object)
    table[cells] = weights
    return Weights(table.tolist(), points, labels, notes)


def _check_distinct(cells: Array, entries: Entries) -> None:
    _, firsts, which = np.unique(cells, return_index=True, return_inverse=True)
    if len(firsts) < len(cells):
        again = np.flatnonzero(firsts[which] != np.arange(len(cells)))[0]
        raise ExactlooError(
            f"{entries.places[again]} repeats the cell of point {shown(entries.points[again])} and label "
            f"{shown(entries.labels[again])} from {entries.places[firsts[which[again]]]}; give each cell once"
        )


def _weights(entries: Entries, kind: str, separator: str | None) -> tuple[Array, tuple[str, ...]]:
    """A whole number for each entry, in proportion to its amount, and the notes for the problem's view."""
    amounts, which = distinct(entries.amounts)
    numerals = Numerals(amounts, separator or ",")
    values = _values(amounts, numerals, f"the {kind}", entries)
    weights, total = _summed(values, which)
    if kind == "weight" and total == 0:
        raise ExactlooError("the weights are all zero: at least one must be positive")
    if kind == "weight" or total == 1:
        return weights, ()
    # A program that wrote floats in full meant what `Problem` takes those floats to mean.
    if abs(total - 1) <= 4 * len(which) * sys.float_info.epsilon:
        floats = [i for i, amount in enumerate(amounts) if 12 < (numerals.digits(amount) or (0, 0))[1] <= 20]
        if floats:
            for i, meant in zip(floats, _as_floats([values[i] for i in floats]), strict=True):
                values[i] = meant
            weights, total = _summed(values, which)
            return weights, () if total == 1 else (normalised_note(total),)
    hint = " (percentages need a % sign)" if total == 100 else ""
    for amount, (top, bottom) in zip(amounts, values, strict=True):
        if bottom == 1 and top in _DATE_SERIALS:
            place = entries.place_of(amount)
            hint = f" ({place} has {amount}, which may be a fraction turned into a date: {KEEP_FRACTIONS})"
            break
    raise ExactlooError(
        f"the probabilities sum to {sum_text(total)}, not 1{hint}; to have them normalised, as by "
        "Problem.from_weights, give "
        + ("the columns point, label and weight" if separator else "them as weights")
    )


def _values(amounts: list[str], numerals: Numerals, name: str, entries: Entries) -> list[Ratio]:
    values, bits = [], 0
    for amount in amounts:
        try:
            top, bottom = value = numerals.ratio(amount, name)
        except ExactlooError as error:
            raise ExactlooError(f"{entries.place_of(amount)}: {error}") from None
        if top < 0:
            raise ExactlooError(f"{entries.place_of(amount)}: {name} is negative: {shown(amount)}")
        if (bits := bits + top.bit_length() + bottom.bit_length()) > _MOST_BITS:
            raise TooLarge("its numbers are too long to hold; round them")
        values.append(value)
    return values


def _as_floats(values: list[Ratio]) -> list[Ratio]:
    """Simple fractions if every float is one, and else their binary values, which need no search."""
    floats, meant = [top / bottom for top, bottom in values], []
    for value in floats:
        meant.append(ratio := to_fraction(value, "a probability").as_integer_ratio())
        if ratio == value.as_integer_ratio() and ratio[1] > 2**40:
            return [value.as_integer_ratio() for value in floats]
    return meant


def _summed(values: list[Ratio], which: Array) -> tuple[Array, Fraction]:
    """Entry i has the value `which[i]`. Gives the entries over their common denominator, and their sum."""
    common = 1
    for denominator in {bottom for _, bottom in values}:
        common = math.lcm(common, denominator)
        if common.bit_length() > min(_MOST_BITS // len(which), _MOST_DENOMINATOR_BITS):
            raise TooLarge(
                "the common denominator of its numbers is too long to hold; round them to decimals"
            )
    weights = Column.of_ratios(values).numerators[which]
    return weights, reduced(weights.sum(), common)
