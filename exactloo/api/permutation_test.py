"""Is a learner's score on a data set better than chance? The exact permutation test."""

import reprlib
from contextlib import closing
from fractions import Fraction
from typing import Final, Unpack

import numpy as np

from exactloo.api.choice import Choice
from exactloo.api.running import run_together
from exactloo.base.errors import ExactlooError, warn
from exactloo.base.exact import Number, to_fraction
from exactloo.base.text import decimal_text, fraction_text
from exactloo.model.learners.several import Learners
from exactloo.model.quantity_names import operands_of
from exactloo.model.request import Request
from exactloo.model.sample import Sample
from exactloo.model.scores import Scoring
from exactloo.results.distribution import Distribution
from exactloo.results.permutation_test import PermutationTest
from exactloo.runtime.options import OptionArguments, Options

_FLOAT_NOISE: Final = Fraction(1, 10**12)
"""How far an observed value may be from the one that it stands for, relative to the null's largest."""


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
    """The chance of a value at least as good as the observed one, over all permutations of the labels.

    Good is low for the error and for a table of losses, and high for the other scores. `observed` is by
    default the sample's own value. If that depends on a shuffle or a coin, as for "kfold_5", give the value
    that you got. The other arguments are `distribution`'s.

    >>> import exactloo as xl
    >>> test = xl.permutation_test(xl.Sample([[5, 1], [1, 5]]), xl.Histogram())
    >>> test.observed, test.p_value
    (Fraction(1, 6), Fraction(37, 462))
    """
    if not isinstance(sample, Sample):
        raise ExactlooError(
            f"sample must be a Sample, such as Sample.from_data(x, y), not {reprlib.repr(sample)}"
        )
    if sample.is_permuted:
        raise ExactlooError(
            "sample is permuted already; give the sample itself, and the test will permute it"
        )
    if not isinstance(of, str):
        raise ExactlooError(
            f"a permutation test is of one quantity, so of must be one name, not {reprlib.repr(of)}"
        )
    if any(operand.summary in ("var", "discordant") for operand in operands_of(of)):
        raise ExactlooError(
            f"{of!r} is no score, so no value of it is better than another; "
            "distribution(sample.permuted(), ...) gives its null"
        )
    value = None if observed is None else to_fraction(observed, "observed")
    sources = [sample, sample.permuted()] if value is None else [sample.permuted()]
    requests = [
        Request.checked(each, learner, None, of, exact=exact, scoring=scoring)
        for each in sources
    ]
    with closing(
        run_together(
            [Choice(each, "auto") for each in requests], Options.checked(**options)
        )
    ) as results:
        value = _only_value(next(results)) if value is None else value
        (null,) = results
    test = PermutationTest(_as_in_null(value, null), null)
    if observed is not None:
        _warn_if_impossible(test)
    return test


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


def _as_in_null(value: Fraction, null: Distribution) -> Fraction:
    """The null's value that equals this one but for a float's rounding, if any. Ties count in a p-value."""
    (column,) = null._law.columns
    nearest = _nearest(value, null)
    size = Fraction(int(np.abs(column.numerators).max()), column.denominator)
    return nearest if abs(nearest - value) <= _FLOAT_NOISE * size else value


def _warn_if_impossible(test: PermutationTest) -> None:
    """The sample is one of its own permutations, so a value that the null lacks was not found on it."""
    nearest = _nearest(test.observed, test.null)
    may_have_underflowed = not test.null.exact and test.p_value == 0
    if nearest != test.observed and not may_have_underflowed:
        warn(
            f"no permutation gives {test.null.of} the observed value {decimal_text(test.observed, 12)}; "
            f"the nearest is {fraction_text(nearest, 24)}. A rounded value misses its tie and can make the "
            "p-value too small, so give all its digits, and check that scoring is the score that you used"
        )
