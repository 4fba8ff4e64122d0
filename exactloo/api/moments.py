"""Means, variances and correlations, at sizes where the distribution is out of
reach."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Unpack

from exactloo.api import version_1
from exactloo.api.choice import Choice
from exactloo.api.moments_alone import MomentsAlone, preferred_task, warn_of_cancelling
from exactloo.api.refusals import check_moments, offering_ways_out
from exactloo.api.run import Run
from exactloo.api.running import prepare_together, run_one
from exactloo.base.errors import ExactlooError, warn
from exactloo.base.one_call import one_call
from exactloo.methods.shared.method import CANCELLATION
from exactloo.model.learners.several import Learners
from exactloo.model.request import ClassSizes, Request
from exactloo.model.sample import Source
from exactloo.model.scores import Scoring
from exactloo.results.distribution import Distribution
from exactloo.results.moments import Moments
from exactloo.runtime.options import OptionArguments, Options


@one_call
def moments(
    problem: Source,
    learner: Learners,
    m: int | None = None,
    of: str | Iterable[str] = "loo",
    *,
    exact: bool = True,
    method: str = "auto",
    class_sizes: ClassSizes = None,
    scoring: Scoring = "error",
    **options: Unpack[OptionArguments],
) -> Moments:
    """The `mean`, `var`, `std`, `rms`, `cov` and `corr` of some quantities. Arguments
    are `distribution`'s.

    For learners that ignore order, those of `true`, `train`, the estimators and their
    differences are found without the distribution, and so at far larger sizes. So are
    those of the bootstrap of `Histogram`. "repeated_K_R" and "shuffle_N_R" cost at most
    what the distribution of one run costs. Anything else costs what its distribution
    costs. Floats keep 12 digits, even of a mean that nearly cancels.

    >>> import exactloo as xl
    >>> found = xl.moments(xl.Problem.zipf(32), xl.Histogram(), 60, ("loo", "true"), exact=False)
    >>> round(found.corr(), 6)
    0.131578
    """
    request = Request.checked(
        problem, learner, m, of, exact=exact, class_sizes=class_sizes, scoring=scoring
    )
    checked = Options.checked(**options)
    with offering_ways_out(request, checked, "moments", method):
        task = preferred_task(request, method, checked)
    is_in_one_piece = isinstance(task, MomentsAlone) and task.method_name == "cells"
    if is_in_one_piece and not _resumes(request, method, checked):
        if checked.checkpoint or checked.executor is not None:
            warn(
                "the cells method finds moments in one piece, so it uses neither a "
                "checkpoint nor an executor"
            )
        checked = replace(checked, checkpoint=None)
    run = _opened(request, method, checked)
    # A checkpoint keeps the method that started it, whatever today's estimates say.
    if run.follow(run.name(request, Choice.result_kind), bool):
        task = Choice(request, method)
    elif run.follow(run.name(request, MomentsAlone.result_kind), bool):
        task = MomentsAlone.of(request) or task
    if isinstance(task, Choice):
        return _from_distribution(task, method, checked)
    task.resume(run, run.name(request, task.result_kind))
    check_moments(task, checked, method)
    (timed,) = prepare_together([task], run)
    # A user's rule may have proved to need Python.
    check_moments(task, checked, method)
    with run.started({task.name: task.recipe()}, timed) as runner:
        return task.result(runner)


def _opened(request: Request, method: str, options: Options) -> Run:
    run = Run(options, [request])
    run.open(
        lambda header, old: version_1.upgraded_choices(
            run, [Choice(request, method)], header, old
        )
    )
    return run


def _resumes(request: Request, method: str, options: Options) -> bool:
    """Whether the call's checkpoint holds work on this request."""
    with suppress(ExactlooError):
        return bool(
            options.checkpoint
            and options.checkpoint.is_file()
            and _opened(request, method, options)
        )
    return False


def _from_distribution(choice: Choice, method: str, options: Options) -> Moments:
    request = choice.request
    law = run_one(choice, options, "moments")
    if not request.exact and (doubtful := _cancelled(law)):
        options = _for_fractions(request, method, options)
        # Fractions may be impossible, or over the budget.
        with suppress(ExactlooError):
            law = run_one(Choice(replace(request, exact=True), method), options)
        if not law.exact:
            warn_of_cancelling(doubtful)
    places = range(len(request.names))
    covariances = tuple(
        tuple(law._covariance(one, other) for other in places) for one in places
    )
    return Moments(request, law.method, tuple(map(law._mean, places)), covariances)


def _for_fractions(request: Request, method: str, options: Options) -> Options:
    """The run in fractions is another request, so it needs a checkpoint of its own."""
    if not options.checkpoint:
        return options
    options = replace(options, checkpoint=Path(f"{options.checkpoint}.exact"))
    try:
        _opened(replace(request, exact=True), method, options)
    except ExactlooError as error:
        warn(f"the run in fractions goes without a checkpoint, since {error}")
        return replace(options, checkpoint=None)
    return options


def _cancelled(law: Distribution) -> str | None:
    """The first moment that is much smaller than the terms that it sums, if there is
    one."""
    names = law._names
    sizes = abs(law)
    for index, name in enumerate(names):
        if abs(law._mean(index)) * CANCELLATION < sizes._mean(index):
            return f"mean({name})"
    for one, other in combinations(range(len(names)), 2):
        if (law._covariance(one, other) * CANCELLATION) ** 2 < law._variance(
            one
        ) * law._variance(other):
            return f"cov({names[one]}, {names[other]})"
    return None
