"""From the cells that a file lists, in whatever format, to a problem."""

import math
import sys
from collections.abc import Collection
from fractions import Fraction
from typing import NamedTuple

from exactloo.base.errors import ExactlooError, TooLarge
from exactloo.base.exact import reduced, to_fraction
from exactloo.base.text import count_text
from exactloo.model.problem import Problem, from_whole_weights, normalised_note, sum_text
from exactloo.model.readers.naming import ordered_names
from exactloo.model.readers.numerals import KEEP_FRACTIONS, Numerals, Ratio, shown

# A short file can describe a huge table: one that is mostly zeros, or whose denominators all differ.
_MOST_CELLS = 2**24
_MOST_BITS = 2**30
_MOST_DENOMINATOR_BITS = 2**18

# What a date from 2000 to 2060 becomes when a spreadsheet shows it as a number.
_DATE_SERIALS = range(36_526, 58_807)


class Entry(NamedTuple):
    """One cell of a problem, as it is written."""

    point: str
    label: str
    amount: str
    place: str


def problem_of(entries: list[Entry], kind: str, separator: str | None = None) -> Problem:
    """The problem with these cells. `kind` is "probability" or "weight"; `separator` is a CSV file's."""
    if not entries:
        raise ExactlooError("it lists no cells")
    points, x_of = ordered_names(_first_places(entries, 0), "point", separator)
    labels, y_of = ordered_names(_first_places(entries, 1), "label", separator)
    if len(labels) < 2:
        raise ExactlooError(
            f"its only label is {shown(labels[0])}, but a problem needs two or more; add one with {kind} 0"
        )
    if len(points) * len(labels) > _MOST_CELLS:
        raise TooLarge(
            f"{count_text(len(points))} points by {count_text(len(labels))} labels are over the limit of "
            f"{count_text(_MOST_CELLS)} cells; is the label column the right one?"
        )
    cells: dict[int, Entry] = {}
    for entry in entries:
        first = cells.setdefault(x_of[entry.point] * len(labels) + y_of[entry.label], entry)
        if first is not entry:
            raise ExactlooError(
                f"{entry.place} repeats the cell of point {shown(entry.point)} and label "
                f"{shown(entry.label)} "
                f"from {first.place}; give each cell once"
            )
    weights, notes = _weights(entries, kind, separator)
    table = [0] * (len(points) * len(labels))
    for position, entry in cells.items():
        table[position] = weights[entry.amount]
    return from_whole_weights(table, labels, points, notes)


def _first_places(entries: list[Entry], field: int) -> dict[str, str]:
    places: dict[str, str] = {}
    for entry in entries:
        places.setdefault(entry[field], entry.place)
    return places


def _weights(
    entries: list[Entry], kind: str, separator: str | None
) -> tuple[dict[str, int], tuple[str, ...]]:
    """A whole number for each amount, in proportion to it, and the notes for the problem's view."""
    places = _first_places(entries, 2)
    numerals = Numerals(places, separator or ",")
    values, bits = {}, 0
    for amount, place in places.items():
        top, bottom = values[amount] = numerals.ratio(amount, f"{place}: the {kind}")
        if top < 0:
            raise ExactlooError(f"{place}: the {kind} is negative: {shown(amount)}")
        if (bits := bits + top.bit_length() + bottom.bit_length()) > _MOST_BITS:
            raise TooLarge("its numbers are too long to hold; round them")
    weights, total = _summed(values, entries)
    if kind == "weight" and total == 0:
        raise ExactlooError("the weights are all zero: at least one must be positive")
    if kind == "weight" or total == 1:
        return weights, ()
    # A program that wrote floats in full meant what `Problem` takes those floats to mean.
    if abs(total - 1) <= 4 * len(entries) * sys.float_info.epsilon:
        floats = [amount for amount in values if 12 < (numerals.digits(amount) or (0, 0))[1] <= 20]
        if floats:
            weights, total = _summed(values | _as_floats(floats, values), entries)
            return weights, () if total == 1 else (normalised_note(total),)
    for amount, (top, bottom) in values.items():
        if bottom == 1 and top in _DATE_SERIALS:
            hint = (
                f" ({places[amount]} has {amount}, which may be a fraction turned into a date: "
                f"{KEEP_FRACTIONS})"
            )
            break
    else:
        hint = " (percentages need a % sign)" if total == 100 else ""
    raise ExactlooError(
        f"the probabilities sum to {sum_text(total)}, not 1{hint}; to have them normalised, as by "
        "Problem.from_weights, give "
        + ("the columns point, label and weight" if separator else "them as weights")
    )


def _as_floats(amounts: Collection[str], values: dict[str, Ratio]) -> dict[str, Ratio]:
    """Simple fractions if every float is one, and else their binary values, which need no search."""
    floats = {amount: values[amount][0] / values[amount][1] for amount in amounts}
    meant = {}
    for amount, value in floats.items():
        meant[amount] = to_fraction(value, amount).as_integer_ratio()
        if meant[amount] == value.as_integer_ratio() and meant[amount][1] > 2**40:
            return {amount: value.as_integer_ratio() for amount, value in floats.items()}
    return meant


def _summed(values: dict[str, Ratio], entries: list[Entry]) -> tuple[dict[str, int], Fraction]:
    """The values over their common denominator, and the sum of all the entries."""
    common, denominators = 1, {bottom for _, bottom in values.values()}
    for denominator in denominators:
        common = math.lcm(common, denominator)
        if common.bit_length() > min(_MOST_BITS // len(entries), _MOST_DENOMINATOR_BITS):
            raise TooLarge(
                "the common denominator of its numbers is too long to hold; round them to decimals"
            )
    factors = {denominator: common // denominator for denominator in denominators}
    weights = {amount: top * factors[bottom] for amount, (top, bottom) in values.items()}
    return weights, reduced(sum(weights[entry.amount] for entry in entries), common)
