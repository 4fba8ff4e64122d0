"""Is a learner's score on a data set better than chance? The exact permutation test."""

import reprlib
from contextlib import closing
from decimal import Decimal
from fractions import Fraction
from numbers import Rational
from typing import Final, Unpack

import numpy as np

from exactloo.api.driver import run_together
from exactloo.api.refusals import offering_ways_out
from exactloo.api.tasks import DistributionTask
from exactloo.base.errors import ExactlooError
from exactloo.base.exact import Number, reduced, to_fraction
from exactloo.base.one_call import one_call
from exactloo.base.spelling import spelt
from exactloo.base.text import count_text, decimal_text, fraction_text
from exactloo.model.learners.several import Learners
from exactloo.model.quantity_names import operands_of
from exactloo.model.request import Request
from exactloo.model.sample import Sample
from exactloo.model.scores import Scoring
from exactloo.results.distribution import Distribution
from exactloo.results.floats import meaning_of
from exactloo.results.law import LEAST_ACCURATE
from exactloo.results.permutation_test import PermutationTest
from exactloo.runtime.options import OptionArguments, Options

_FLOAT_NOISE: Final = Fraction(1, 10**12)
"""How far an observed value may be from the one that it stands for, relative to the
null's largest."""

_FADED: Final = 1e-200
"""Beyond a value that is this rare, a null in floats may have lost others."""


@one_call
def permutation_test(
    sample: Sample,
    learner: Learners,
    of: str = "loo",
    *,
    observed: Number | None = None,
    scoring: Scoring = "error",
    exact: bool = True,
    **options: Unpack[OptionArguments],
) -> PermutationTest:
    """The chance that permuted labels give a value at least as good as the observed.

    Good is low for the error and for a table of losses, and high for the other scores.
    `observed` is by default the sample's own value. If that depends on a shuffle or a
    coin, as for "kfold_5", give the value that you got. It may be rounded, if only one
    possible value rounds to it. The other arguments are `distribution`'s.

    >>> import exactloo as xl
    >>> test = xl.permutation_test(xl.Sample([[5, 1], [1, 5]]), xl.Histogram())
    >>> test.observed, test.p_value
    (Fraction(1, 6), Fraction(37, 462))
    """
    if not isinstance(sample, Sample):
        raise ExactlooError(
            "sample must be a Sample, such as Sample.from_data(x, y), not "
            f"{reprlib.repr(sample)}"
        )
    if sample.is_permuted:
        raise ExactlooError(
            "sample is permuted already; give the sample itself, and the test will "
            "permute it"
        )
    if not isinstance(of, str):
        raise ExactlooError(
            "a permutation test is of one quantity, so of must be one name, not "
            f"{reprlib.repr(of)}"
        )
    if any(operand.summary in ("var", "discordant") for operand in operands_of(of)):
        raise ExactlooError(
            f"{of!r} is no score, so no value of it is better than another; "
            "distribution(sample.permuted(), ...) gives its null"
        )
    value = None if observed is None else to_fraction(observed, "observed")
    sources = [sample.permuted()]
    if value is None:
        sources.insert(0, sample)
    requests = [
        Request.checked(each, learner, None, of, exact=exact, scoring=scoring)
        for each in sources
    ]
    checked = Options.checked(**options)
    with offering_ways_out(requests[-1], checked):
        tasks = [DistributionTask(each) for each in requests]
    with closing(run_together(tasks, checked)) as results:
        if value is None:
            value = _only_value(next(results))
        (null,) = results
    found = _as_in_null(value if observed is None else observed, null)
    if found is not None:
        return PermutationTest(found, null)
    if observed is not None and not _may_have_underflowed(value, null):
        raise _impossible(value, null)
    return PermutationTest(value, null)


def _only_value(own: Distribution) -> Fraction:
    """The quantity's value on the sample itself, or an error if it has several."""
    least, *others = own.pmf
    if others:
        raise ExactlooError(
            f"on this sample {own.of} depends on a shuffle or a coin, and runs from "
            f"{decimal_text(least, 4)} to {decimal_text(others[-1], 4)}; "
            "give the value that you got as observed"
        )
    value: Fraction = least
    return value


def _nearest(value: Fraction, null: Distribution) -> Fraction:
    (column,) = null._law.columns
    values = column.numerators.astype(object)
    gaps = np.abs(values * value.denominator - value.numerator * column.denominator)
    return Fraction(values[gaps.argmin()], column.denominator)


def _as_in_null(observed: Number, null: Distribution) -> Fraction | None:
    """The value of the null that `observed` stands for, if any.

    Ties count in a p-value, so it must be found: the one that `observed` equals but for
    a float's noise, or else the only one that rounds to it.
    """
    (column,) = null._law.columns
    value, least, most = meaning_of(observed, "observed")
    nearest = _nearest(value, null)
    size = Fraction(int(np.abs(column.numerators).max()), column.denominator)
    size = min(size, max(abs(value), Fraction(1)))  # A huge loss blurs no small score.
    if abs(nearest - value) <= _FLOAT_NOISE * size or least <= nearest <= most:
        return nearest
    rounding = _rounding(observed)
    rounds_to_it = column.exceeds(value - rounding, inclusive=True)
    rounds_to_it &= ~column.exceeds(value + rounding)
    candidates = column.numerators[rounds_to_it]
    if len(candidates) > 1:
        first = fraction_text(reduced(int(candidates[0]), column.denominator), 24)
        last = fraction_text(reduced(int(candidates[-1]), column.denominator), 24)
        raise ExactlooError(
            f"{count_text(len(candidates))} possible values of {null.of}, from {first} "
            f"to {last}, round to the observed {observed}; give more of its digits, "
            f"or the fraction, as in {spelt(observed=fraction_text(nearest))}"
        )
    return nearest if len(candidates) else None


def _rounding(observed: Number) -> Fraction:
    """Half of the last decimal place. A fraction or a whole number is not rounded."""
    if isinstance(observed, Rational | np.bool_) or "/" in str(observed):
        return Fraction(0)
    digits, percent, _ = str(observed).partition("%")
    place = int(Decimal(digits).as_tuple().exponent) - 2 * len(percent)
    if place >= 0:
        return Fraction(0)
    return Fraction(10) ** place / 2


def _may_have_underflowed(value: Fraction, null: Distribution) -> bool:
    """Whether the null may lack this value only because floats lost its probability."""
    score = null._request.score
    width = abs(score.scale) * score.largest
    least = min(score.offset, score.offset + score.scale * score.largest)
    is_difference = len(operands_of(str(null.of))) > 1
    if is_difference:
        is_in_range = abs(value) <= width
    else:
        is_in_range = least <= value <= least + width
    if null.exact or not is_in_range:
        return False
    tail = min(null.cdf(value), null.sf(value))
    return tail < LEAST_ACCURATE and null.pmf[_nearest(value, null)] < _FADED


def _impossible(value: Fraction, null: Distribution) -> ExactlooError:
    """The sample is one of its own permutations, so its value is among the null's."""
    nearest = _nearest(value, null)
    return ExactlooError(
        f"no permutation gives {null.of} a value that is or rounds to the observed "
        f"{decimal_text(value, 12)}; the nearest is {fraction_text(nearest, 24)} "
        f"({decimal_text(nearest, 6)}). Check that {spelt(of=null.of)} and "
        f"{spelt(scoring=...)} are the quantity and the score that you computed"
    )
