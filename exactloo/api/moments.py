"""Means, variances and correlations, at sizes where the distribution is out of reach."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Final, Unpack

from exactloo.api.choice import Choice, MomentsAlone
from exactloo.api.refusals import check_moments
from exactloo.api.running import run_one
from exactloo.base.errors import ExactlooError, warn
from exactloo.model.learners.several import Learners
from exactloo.model.problem import Problem
from exactloo.model.request import ClassSizes, Request
from exactloo.model.scores import Scoring
from exactloo.results.distribution import Distribution
from exactloo.results.moments import Moments
from exactloo.runtime.options import OptionArguments, Options
from exactloo.runtime.progress import reporting

CANCELLATION: Final = 1000
"""Float probabilities have about 15 good digits, so a sum of terms this much larger than itself keeps 12."""


def moments(
    problem: Problem,
    learner: Learners,
    m: int,
    of: str | Iterable[str] = "loo",
    *,
    exact: bool = True,
    method: str = "auto",
    class_sizes: ClassSizes = None,
    scoring: Scoring = "error",
    **options: Unpack[OptionArguments],
) -> Moments:
    """The `mean`, `var`, `std`, `rms`, `cov` and `corr` of some quantities. Arguments are `distribution`'s.

    For `Histogram` and `Majority`, those of `true`, `train`, `loo`, k-fold and holdout, and of their
    differences, are found without the distribution, and so at far larger sizes. Anything else costs what its
    distribution costs. Floats keep 12 digits, even of a mean that nearly cancels.

    >>> import exactloo as xl
    >>> found = xl.moments(xl.Problem.zipf(32), xl.Histogram(), 60, ("loo", "true"), exact=False)
    >>> round(found.corr(), 6)
    0.131578
    """
    request = Request.checked(problem, learner, m, of, exact=exact, class_sizes=class_sizes, scoring=scoring)
    checked = Options.checked(**options)
    alone = MomentsAlone.of(request) if isinstance(method, str) and method in ("auto", "cells") else None
    if alone is None:
        return _from_distribution(Choice(request, method), method, checked)
    if method == "auto" and not alone.fits(checked) and (choice := Choice(request, method)).fits(checked):
        return _from_distribution(choice, method, checked)
    check_moments(alone, checked)
    if checked.checkpoint or checked.executor is not None:
        warn("the cells method finds moments in one piece, so it uses neither a checkpoint nor an executor")
    with reporting(checked.progress) as report:
        return alone.moments(report)


def _from_distribution(choice: Choice, method: str, options: Options) -> Moments:
    request, law = choice.request, run_one(choice, options)
    if not request.exact and (doubtful := _cancelled(law)):
        if options.checkpoint:  # This is another request.
            options = replace(options, checkpoint=Path(f"{options.checkpoint}.exact"))
        with suppress(ExactlooError):  # Fractions may be impossible, or over the budget.
            law = run_one(Choice(replace(request, exact=True), method), options)
        if not law.exact:
            warn(
                f"{doubtful} nearly cancels, so it may have fewer than 12 good digits, "
                "and exact arithmetic is out of reach"
            )
    places = range(len(request.names))
    covariances = tuple(tuple(law._covariance(one, other) for other in places) for one in places)
    return Moments(request, law.method, tuple(map(law._mean, places)), covariances)


def _cancelled(law: Distribution) -> str | None:
    """The first moment that is much smaller than the terms that it sums, if there is one."""
    names, sizes = law._names, abs(law)
    for index, name in enumerate(names):
        if abs(law._mean(index)) * CANCELLATION < sizes._mean(index):
            return f"mean({name})"
    for one, other in combinations(range(len(names)), 2):
        if (law._covariance(one, other) * CANCELLATION) ** 2 < law._variance(one) * law._variance(other):
            return f"cov({names[one]}, {names[other]})"
    return None
