"""The calls that judge a simulation: `validate`, `validate_mean` and `assert_matches`.

`validate` counts the draws (`draws.py`), matches them to the exact values
(`matching.py`) and tests them (`evidence.py`). If they fail, it looks for the cause
(`diagnosis.py` and `repeats.py`).
"""

import reprlib
from decimal import Decimal
from typing import Any, Final, Unpack

import numpy as np

from exactloo.base.errors import ExactlooError
from exactloo.base.exact import Number, to_fraction, to_integer
from exactloo.base.sheet import Sheet
from exactloo.base.text import fraction_text
from exactloo.io.numerals import Numerals
from exactloo.results.distribution import Distribution
from exactloo.results.permutation_test import SimulatedNull
from exactloo.runtime.options import OptionArguments, Options
from exactloo.validation.diagnosis import Cause, Diagnosis, float_law
from exactloo.validation.draws import Draws
from exactloo.validation.evidence import Evidence, p_of_fit
from exactloo.validation.matching import FloatLaw
from exactloo.validation.repeats import without_repeats
from exactloo.validation.tails import detectable_shift, mean_at_least
from exactloo.validation.verdict import Verdict, departures_of, notes_of, too_few

_BUDGET: Final = 10
"""The default seconds for all diagnoses together."""
_LEAST_PLACES: Final = 2
"""A float has lost its trailing zeros, so it is taken to have had this many decimals at
least."""
_NOISE: Final = 1e-10
"""A mean that is rounded by less than this has all its digits."""


def validate(
    draws: Any,
    distribution: Distribution,
    alpha: Number = 0.001,
    **options: Unpack[OptionArguments],
) -> Verdict:
    """Whether these are independent draws from the distribution, or fit a usual bug.

    `draws` has a row for each draw and a column for each quantity; a data frame's are
    found by name. Correct draws fail at most a share `alpha` of the time, and may be
    rounded. Draws so few that no possible values could fail never pass. `budget` is the
    seconds that the diagnoses may take together, 10 by default.

    >>> import exactloo as xl
    >>> pair = xl.Problem.coin("1/3"), xl.Majority()
    >>> draws, loo = xl.simulate(*pair, 6, draws=300, seed=1), xl.distribution(*pair, 6)
    >>> xl.validate(draws, loo).passed, xl.validate(1 - draws, loo).causes
    (True, ('accuracy',))
    """
    level, checked = _checked(distribution, alpha, options)
    names = distribution._names
    law = float_law(distribution)
    sample = Draws.checked(draws, names)
    evidence = Evidence.of(sample, law, names, level)

    def fit(other: FloatLaw) -> float:
        return p_of_fit(sample, other, names, level)

    diagnosis = Diagnosis(distribution, fit, level, checked)
    causes = []
    rows = Sheet()
    if evidence.p_value <= level:
        causes = diagnosis.causes()
        rows = departures_of(evidence, distribution._law)
        for repeat, rest in without_repeats(sample):
            p_value = p_of_fit(rest, law, names, level)
            if p_value > level:
                causes.append(Cause("reused seed", f"a reused seed: {repeat}", p_value))
    could_fail = evidence.p_value <= level or evidence.could_fail(level)
    return Verdict(
        p_value=evidence.p_value,
        alpha=level,
        n=len(sample),
        detectable=evidence.detectable(level),
        skipped=tuple(diagnosis.skipped),
        _causes=tuple(causes),
        _notes=notes_of(evidence, level, could_fail),
        _departures=rows,
        _distribution=distribution,
        _draws=sample,
        _could_fail=could_fail,
    )


def validate_mean(
    mean: Number,
    n: int,
    distribution: Distribution,
    alpha: Number = 0.001,
    **options: Unpack[OptionArguments],
) -> Verdict:
    """Whether this can be the mean of n independent draws of one quantity.

    The mean may be rounded to its last decimal. Give it as text to keep trailing zeros,
    as in "0.620". For the other arguments, see `validate`.

    >>> import exactloo as xl
    >>> loo = xl.distribution(xl.Problem.coin(), xl.Majority(), 10)
    >>> [xl.validate_mean(mean, 1000, loo).passed for mean in (0.51, 0.55)]
    [True, False]
    """
    level, checked = _checked(distribution, alpha, options)
    names = distribution._names
    if len(names) > 1:
        raise ExactlooError(
            f"validate_mean takes one quantity: take a marginal of {', '.join(names)} "
            "first"
        )
    n = to_integer(n, "n", 1)
    law = float_law(distribution)
    exact = to_fraction(mean, "mean")
    if abs(exact) > 10**100 or n > 10**100:
        raise ExactlooError("mean and n must be at most 1e100")
    value = float(exact)
    slack = _rounding(mean)

    def fit(other: FloatLaw, value: float = value) -> float:
        high = mean_at_least(value - slack, n, other.values[:, 0], other.probabilities)
        low = mean_at_least(-value - slack, n, -other.values[:, 0], other.probabilities)
        return min(1.0, 2 * high, 2 * low)

    diagnosis = Diagnosis(distribution, fit, level, checked)
    p_value = fit(law)
    ends = np.unique([law.values.min(), law.values.max()])
    if slack > _NOISE:  # The most extreme means would be written to the same place.
        ends = np.rint(ends / (2 * slack)) * 2 * slack
    could_fail = (
        p_value <= level
        or len(law.values) == 1  # Then any other mean would fail.
        or any(fit(law, end) <= level for end in ends)
    )
    causes = diagnosis.causes() if p_value <= level else []
    detectable = detectable_shift(n, law.values[:, 0], law.probabilities, level) + slack
    written = f"{value:.10g}"
    if slack > _NOISE:
        written += f", taken as rounded by up to {slack:.1g}"
    expected = float(distribution.mean())
    error = float(distribution.std()) / n**0.5
    notes = {
        "mean": written,
        "expected": f"{expected:.6g}, with a standard error of {error:.2g}",
    }
    if not could_fail:
        notes["finding"] = too_few("take more, or give more digits of the mean")
    elif p_value > level:
        notes["could catch"] = (
            f"an error of about {detectable:.2g} in the mean of {names[0]}"
        )
    return Verdict(
        p_value=p_value,
        alpha=level,
        n=n,
        detectable=detectable,
        skipped=tuple(diagnosis.skipped),
        _causes=tuple(causes),
        _notes=notes,
        _departures=Sheet(),
        _distribution=distribution,
        _draws=value,
        _could_fail=could_fail,
    )


def _checked(
    distribution: object, alpha: Number, options: OptionArguments
) -> tuple[float, Options]:
    if not isinstance(distribution, Distribution):
        raise ExactlooError(
            "distribution must be what distribution() returns, not "
            f"{reprlib.repr(distribution)}"
        )
    if isinstance(distribution, SimulatedNull):
        raise ExactlooError("distribution must be exact, but this null is simulated")
    level = to_fraction(alpha, "alpha")
    if not 1e-200 < level < 1:
        raise ExactlooError(
            f"alpha must be between 0 and 1, not {fraction_text(level, 40)}"
        )
    return float(level), Options.checked(**{"budget": _BUDGET, **options})


def _rounding(mean: Number) -> float:
    """How far the true mean may be from the written one: half of its last place."""
    if isinstance(mean, str | Decimal):
        written = Numerals(()).digits(str(mean).strip())
        if not written:
            return 0.0
        return 10.0 ** min(-written[0], 100) / 2
    if not isinstance(mean, float | np.floating):
        return 0.0
    places = max(-int(Decimal(str(mean)).as_tuple().exponent), _LEAST_PLACES)
    noise = 8 * float(np.finfo(type(mean)).eps) * max(1, abs(float(mean)))
    return 10.0**-places / 2 + noise


def assert_matches(
    draws: Any,
    distribution: Distribution,
    alpha: Number = 0.001,
    **options: Unpack[OptionArguments],
) -> Verdict:
    """`validate`, but a failure raises `AssertionError` with the diagnosis."""
    __tracebackhide__ = True
    verdict = validate(draws, distribution, alpha, **options)
    if not verdict.passed:
        if verdict._could_fail:
            headline = "the draws do not match the exact distribution"
        else:
            headline = "too few draws to check against the exact distribution"
        raise AssertionError(f"{headline}\n\n{verdict}")
    return verdict
