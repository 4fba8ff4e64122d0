"""A column of counts, weights or probabilities, as exact numbers."""

import math
import sys
from contextlib import suppress
from fractions import Fraction
from typing import Any, Final, NamedTuple

import numpy as np

from exactloo.base.column import Array, Column
from exactloo.base.errors import ExactlooError, TooLarge
from exactloo.base.exact import reduced, to_fraction
from exactloo.base.spelling import spelt
from exactloo.io.cells import is_empty
from exactloo.io.grid import GridColumn
from exactloo.io.headings import Kind
from exactloo.io.numerals import KEEP_FRACTIONS, Numerals, Ratio, shown
from exactloo.io.weights import may_be_rounding, normalised_note, sum_text

# A short file can describe a huge table, if its denominators all differ.
_MOST_BITS: Final = 2**30
_MOST_DENOMINATOR_BITS: Final = 2**18

_DATE_SERIALS: Final = range(36_526, 58_807)
"""What a date from 2000 to 2060 becomes when a spreadsheet shows it as a number."""


class Amounts(NamedTuple):
    """The amount of each row is `whole[row] / unit`."""

    whole: Array
    """Python integers, which cannot overflow."""
    unit: int
    notes: tuple[str, ...] = ()

    @property
    def total(self) -> Fraction:
        """The sum of the amounts."""
        return reduced(self.whole.sum(), self.unit)


def amounts_in(column: GridColumn, kind: Kind) -> Amounts:
    """The numbers in a column, where an empty cell is 0."""
    return _over_one_denominator(_ratios(column, kind), column.codes)


def checked_sum(amounts: Amounts, column: GridColumn, kind: Kind) -> Amounts:
    """The amounts in a column, once their sum is found to suit their kind."""
    total = amounts.total
    if total == 1:
        return amounts
    if total == 0:
        raise ExactlooError("the weights are all zero: one must be positive")
    if kind == "weight" or (kind != "probability" and amounts.unit == 1):
        return amounts
    if floats := _as_floats(column, kind, total):
        return floats
    if kind == "number":
        return amounts._replace(notes=(f"normalised from a sum of {sum_text(total)}",))
    raise _wrong_sum(total, column, kind)


def rough_values(column: GridColumn, rows: int | None = None) -> Array:
    """The first numbers of a column as floats: 0 if empty, and NaN if no number."""
    codes = column.codes[:rows]
    cells = column.cells[: int(codes.max()) + 1]
    numerals = _numerals(column)
    values = np.full(len(cells), np.nan)
    for code, cell in enumerate(cells):
        with suppress(ExactlooError, OverflowError):
            top, bottom = _ratio(cell, numerals, "a cell")
            values[code] = top / bottom
    return np.asarray(values[codes])


def _numerals(column: GridColumn) -> Numerals:
    texts = (cell for cell in column.cells if isinstance(cell, str))
    return Numerals(texts, column.separator or ",")


def _ratio(cell: Any, numerals: Numerals, name: str) -> Ratio:
    if is_empty(cell):
        return 0, 1
    if isinstance(cell, str):
        return numerals.ratio(cell, name)
    return to_fraction(cell, name).as_integer_ratio()


def _ratios(column: GridColumn, kind: Kind) -> list[Ratio]:
    """The value of each of the column's different cells."""
    name = "the cell" if kind == "number" else f"the {kind}"
    numerals = _numerals(column)
    ratios = []
    bits = 0
    for code, cell in enumerate(column.cells):
        try:
            top, bottom = _ratio(cell, numerals, name)
            if top < 0:
                raise ExactlooError(f"{name} is negative: {shown(cell)}")
        except ExactlooError as error:
            raise ExactlooError(f"{column.place_of(code)}: {error}") from None
        bits += top.bit_length() + bottom.bit_length()
        if bits > _MOST_BITS:
            raise TooLarge("its numbers are too long to hold; round them")
        ratios.append((top, bottom))
    return ratios


def _over_one_denominator(ratios: list[Ratio], codes: Array) -> Amounts:
    """The amounts `ratios[codes[row]]`."""
    most_bits = min(_MOST_BITS // len(codes), _MOST_DENOMINATOR_BITS)
    common = 1
    for denominator in {bottom for _, bottom in ratios}:
        common = math.lcm(common, denominator)
        if common.bit_length() > most_bits:
            raise TooLarge(
                "the common denominator of its numbers is too long to hold; round "
                "them to decimals"
            )
    return Amounts(Column.of_ratios(ratios).numerators[codes], common)


def _as_floats(column: GridColumn, kind: Kind, total: Fraction) -> Amounts | None:
    """Probabilities whose sum misses 1 only because they are floats, or else None."""
    if column.separator is None:
        if not may_be_rounding(total, column.head(len(column))):
            return None
        amounts = amounts_in(column, kind)
    else:
        if abs(total - 1) > 4 * len(column) * sys.float_info.epsilon:
            return None
        full = _written_in_full(column)
        if not full:
            return None
        ratios = _ratios(column, kind)
        meant = _meant([ratios[code] for code in full])
        for code, ratio in zip(full, meant, strict=True):
            ratios[code] = ratio
        amounts = _over_one_denominator(ratios, column.codes)
    if amounts.total == 1:
        return amounts
    return amounts._replace(notes=(normalised_note(amounts.total),))


def _written_in_full(column: GridColumn) -> list[int]:
    """Which of the column's cells have the 13 to 20 digits of a float."""
    numerals = _numerals(column)
    full = []
    for code, cell in enumerate(column.cells):
        _, significant = numerals.digits(cell or "0") or (0, 0)
        if 12 < significant <= 20:
            full.append(code)
    return full


def _meant(written: list[Ratio]) -> list[Ratio]:
    """The exact values of numbers that were written as floats.

    If every float is a simple fraction, as 0.3333333333333333 is, these fractions.
    Otherwise the floats' binary values, which spares the slow search for a fraction.
    """
    floats = [top / bottom for top, bottom in written]
    simple = []
    for value in floats:
        ratio = to_fraction(value, "a probability").as_integer_ratio()
        if ratio == value.as_integer_ratio() and ratio[1] > 2**40:
            return [value.as_integer_ratio() for value in floats]
        simple.append(ratio)
    return simple


def _wrong_sum(total: Fraction, column: GridColumn, kind: Kind) -> ExactlooError:
    if kind == "count":
        cause = f"the numbers are not whole counts, and sum to {sum_text(total)}, not 1"
    else:
        cause = f"the probabilities sum to {sum_text(total)}, not 1"
    if total == 100:
        cause += " (percentages need a % sign)"
    for code, (top, bottom) in enumerate(_ratios(column, kind)):
        if bottom == 1 and top in _DATE_SERIALS and column.separator:
            cause += (
                f" ({column.place_of(code)} has {top}, which may be a fraction turned "
                f"into a date: {KEEP_FRACTIONS})"
            )
            break
    if column.heading != "":
        advice = f"read it with {spelt(count=str(column.heading))}"
    elif kind == "count":
        advice = f"read it with {spelt(wide=True)}"
    else:
        advice = "give them as weights, as for Problem.from_weights"
    return ExactlooError(f"{cause}; to have them normalised, {advice}")
