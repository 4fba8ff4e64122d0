"""The value that the `observed` of a permutation test stands for.

Ties count in a p-value, so a float or a rounded number must be traced to the possible
value that it means: the one that it equals but for a float's noise, or else the only
one that rounds to it.
"""

import math
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from numbers import Rational
from typing import Final

import numpy as np

from exactloo.base.column import Column, integers
from exactloo.base.errors import ExactlooError
from exactloo.base.exact import Number, reduced, to_fraction
from exactloo.base.spelling import spelt
from exactloo.base.text import count_text, decimal_text, fraction_text
from exactloo.model.quantity_names import operands_of
from exactloo.model.request import Request
from exactloo.model.schemes import Bootstrap
from exactloo.results.distribution import Distribution
from exactloo.results.floats import meaning_of
from exactloo.results.law import LEAST_ACCURATE
from exactloo.simulation.permutations import Tally

_FLOAT_NOISE: Final = Fraction(1, 10**12)
"""How far an observed value may be from the one that it stands for, relative to the
null's largest."""

_FADED: Final = 1e-200
"""Beyond a value that is this rare, a null in floats may have lost others."""

_MOST_CANDIDATES: Final = 1000
"""Multiples of a mean loss's unit that may round to one observed value."""


def in_null(observed: Number, null: Distribution) -> Fraction:
    """The value of an exact null that the user means."""
    (column,) = null._law.columns
    found = _meant(observed, column, null.of)
    if found is not None:
        return found
    value = to_fraction(observed, "observed")
    if not _may_have_underflowed(value, null):
        raise _impossible(value, column, null.of)
    return value


def own_in_null(value: Fraction, null: Distribution) -> Fraction:
    """The sample's own value, as the null has it. Some values have a float's noise."""
    (column,) = null._law.columns
    found = _meant(value, column, null.of)
    return value if found is None else found


def in_draws(
    observed: Number, request: Request, own: Fraction, tallies: Sequence[Tally]
) -> Fraction:
    """The value that the user means, in a simulated test.

    Draws miss most of the possible values. Those of a mean loss are multiples of one
    unit. Of another score, a value that was not drawn ties with no draw, and so stands
    for itself.
    """
    value = to_fraction(observed, "observed")
    reach = _rounding(observed) + _FLOAT_NOISE * max(abs(value), Fraction(1))
    columns = [tally.values for tally in tallies]
    denominator = columns[0].denominator
    has_unit = (
        request.score.is_linear
        and not request.scheme_of(Bootstrap)
        and all(column.denominator == denominator for column in columns)
        and (own * denominator).denominator == 1
        and 2 * reach * denominator < _MOST_CANDIDATES
    )
    if not _is_in_range(value, request, reach):
        raise ExactlooError(
            f"the observed {decimal_text(value, 12)} is outside the range of "
            f"{request.of}. {_advice(request.of)}"
        )
    if has_unit:
        low = math.floor((value - reach) * denominator)
        high = math.ceil((value + reach) * denominator)
        possible = Column(integers(range(low, high + 1)), denominator)
    else:
        near = {own}
        for column in columns:
            is_near = column.exceeds(value - reach, inclusive=True)
            is_near &= ~column.exceeds(value + reach)
            near |= {
                reduced(top, column.denominator) for top in column.numerators[is_near]
            }
        possible = Column.of(sorted(near))
    found = _meant(observed, possible, request.of)
    return value if found is None else found


def _meant(observed: Number, possible: Column, of: object) -> Fraction | None:
    """The one of these ascending values that `observed` stands for, if any."""
    value, least, most = meaning_of(observed, "observed")
    nearest = _nearest(value, possible)
    size = Fraction(int(np.abs(possible.numerators).max()), possible.denominator)
    size = min(size, max(abs(value), Fraction(1)))  # A huge loss blurs no small score.
    if abs(nearest - value) <= _FLOAT_NOISE * size or least <= nearest <= most:
        return nearest
    rounding = _rounding(observed)
    rounds_to_it = possible.exceeds(value - rounding, inclusive=True)
    rounds_to_it &= ~possible.exceeds(value + rounding)
    candidates = possible.numerators[rounds_to_it]
    if len(candidates) > 1:
        first = fraction_text(reduced(int(candidates[0]), possible.denominator), 24)
        last = fraction_text(reduced(int(candidates[-1]), possible.denominator), 24)
        raise ExactlooError(
            f"{count_text(len(candidates))} possible values of {of}, from {first} "
            f"to {last}, round to the observed {observed}; give more of its digits, "
            f"or the fraction, as in {spelt(observed=fraction_text(nearest))}"
        )
    return nearest if len(candidates) else None


def _nearest(value: Fraction, column: Column) -> Fraction:
    values = column.numerators.astype(object)
    gaps = np.abs(values * value.denominator - value.numerator * column.denominator)
    return Fraction(values[gaps.argmin()], column.denominator)


def _rounding(observed: Number) -> Fraction:
    """Half of the last decimal place. A fraction or a whole number is not rounded."""
    if isinstance(observed, Rational | np.bool_) or "/" in str(observed):
        return Fraction(0)
    digits, percent, _ = str(observed).partition("%")
    place = int(Decimal(digits).as_tuple().exponent) - 2 * len(percent)
    if place >= 0:
        return Fraction(0)
    return Fraction(10) ** place / 2


def _is_in_range(value: Fraction, request: Request, slack: Fraction | int = 0) -> bool:
    """Whether the score, or a difference of two, can come this near to the value."""
    if request.specs[0].squared:
        return True
    score = request.score
    width = abs(score.scale) * score.largest
    operands = operands_of(request.of)
    scores = sum(max(len(operand.learners), 1) for operand in operands)
    if scores > 1:
        return abs(value) <= width * (scores - scores // 2) + slack
    least = min(score.offset, score.offset + score.scale * score.largest)
    return least - slack <= value <= least + width + slack


def _may_have_underflowed(value: Fraction, null: Distribution) -> bool:
    """Whether the null may lack this value only because floats lost its probability."""
    if null.exact or not _is_in_range(value, null._request):
        return False
    (column,) = null._law.columns
    tail = min(null.cdf(value), null.sf(value))
    return tail < LEAST_ACCURATE and null.pmf[_nearest(value, column)] < _FADED


def _impossible(value: Fraction, possible: Column, of: object) -> ExactlooError:
    """The sample is one of its own permutations, so its value is among the null's."""
    nearest = _nearest(value, possible)
    return ExactlooError(
        f"no permutation gives {of} a value that is or rounds to the observed "
        f"{decimal_text(value, 12)}; the nearest is {fraction_text(nearest, 24)} "
        f"({decimal_text(nearest, 6)}). {_advice(of)}"
    )


def _advice(of: object) -> str:
    return (
        f"Check that {spelt(of=of)} and {spelt(scoring=...)} are the quantity and the "
        "score that you computed"
    )
