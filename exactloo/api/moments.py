"""Means, variances and correlations, even where the distribution is out of reach."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any, Unpack

from exactloo.api import version_1
from exactloo.api.driver import Agenda, only_outcome, run_one
from exactloo.api.refusals import offering_ways_out
from exactloo.api.run import Run
from exactloo.api.tasks import (
    DistributionTask,
    MomentsTask,
    Task,
    preferred_for_moments,
    warn_of_cancelling,
)
from exactloo.base.errors import ExactlooError, warn
from exactloo.base.one_call import one_call
from exactloo.methods.cells.vote_moments import VoteMoments
from exactloo.methods.shared.method import CANCELLATION
from exactloo.model.learners.several import Learners
from exactloo.model.request import Request
from exactloo.model.sample import Source
from exactloo.model.samplings import ClassSizes
from exactloo.model.scores import Scoring
from exactloo.model.splits import CV
from exactloo.results.distribution import Distribution
from exactloo.results.moments import Moments
from exactloo.runtime.options import OptionArguments, Options


@one_call
def moments(
    problem: Source,
    learner: Learners,
    m: int | None = None,
    of: str | Iterable[str] | None = None,
    *,
    cv: CV = None,
    exact: bool = True,
    method: str = "auto",
    class_sizes: ClassSizes = None,
    scoring: Scoring = "error",
    **options: Unpack[OptionArguments],
) -> Moments:
    """The `mean`, `var`, `std`, `rms`, `cov` and `corr` of some quantities.

    The arguments are `distribution`'s, and `plan(..., moments=True)` gives the cost.

    For learners that ignore order, those of `true`, `train`, the estimators and their
    differences are found without the distribution, and so at far larger sizes. So are
    those of the bootstrap of `Histogram`. "repeated_K_R" and "shuffle_N_R" cost at most
    what the distribution of one run costs. Anything else costs what its distribution
    costs. Floats keep 12 digits, even of a mean that nearly cancels.

    >>> import exactloo as xl
    >>> pair = xl.Problem.zipf(32), xl.Histogram()
    >>> found = xl.moments(*pair, 60, ("loo", "true"), exact=False)
    >>> round(found.corr(), 6)
    0.131578
    """
    request = Request.checked(
        problem,
        learner,
        m,
        of,
        cv=cv,
        exact=exact,
        class_sizes=class_sizes,
        scoring=scoring,
    )
    checked = Options.checked(**options)
    with offering_ways_out(request, checked, "moments", method):
        task = preferred_for_moments(request, method, checked)
    is_in_one_piece = isinstance(task.method, VoteMoments)
    if is_in_one_piece and not _resumes(request, method, checked):
        if checked.checkpoint or checked.executor is not None:
            warn(
                "the cells method finds moments in one piece, so it uses neither a "
                "checkpoint nor an executor"
            )
        checked = replace(checked, checkpoint=None)
    found: Moments | Distribution = only_outcome(_MomentsAgenda(task, checked))
    if isinstance(found, Distribution):
        return _moments_of(found, request, method, checked)
    return found


class _MomentsAgenda(Agenda):
    """One task, which gives the moments or their distribution."""

    def __init__(self, task: Task[Any], options: Options) -> None:
        super().__init__([task], options, "moments")

    def opened(self) -> Run:
        """A checkpoint keeps the kind of task that started it."""
        (task,) = self.tasks
        request = task.request
        run = _opened(request, task.asked, self.options)
        if run.follow(run.name(request, DistributionTask.result_kind), bool):
            task = DistributionTask(request, task.asked)
        elif run.follow(run.name(request, MomentsTask.result_kind), bool):
            task = MomentsTask.if_any(request) or task
        self.tasks = [task]
        return run


def _opened(request: Request, method: str, options: Options) -> Run:
    run = Run(options, [request])

    def upgrade(header: dict[str, str], old: dict[str, Any]) -> dict[str, Any]:
        """The writer of version 1 kept only distributions."""
        tasks = [DistributionTask(request, method)]
        return version_1.upgraded_tasks(run, tasks, header, old)

    run.open(upgrade)
    return run


def _resumes(request: Request, method: str, options: Options) -> bool:
    """Whether the call's checkpoint holds work on this request."""
    if not (options.checkpoint and options.checkpoint.is_file()):
        return False
    try:
        _opened(request, method, options)
    except ExactlooError:
        return False
    return True


def _moments_of(
    law: Distribution, request: Request, method: str, options: Options
) -> Moments:
    """Floats that cancel are found again in fractions, if those are in reach."""
    doubtful = "" if request.exact else _cancelled(law)
    if doubtful:
        exact = replace(request, exact=True)
        options = _for_fractions(exact, method, options)
        with suppress(ExactlooError):  # Fractions may be impossible, or over budget.
            law = run_one(DistributionTask(exact, method), options)
        if not law.exact:
            warn_of_cancelling(doubtful)
    places = range(len(request.names))
    means = tuple(map(law._mean, places))
    covariances = tuple(
        tuple(law._covariance(one, other) for other in places) for one in places
    )
    return Moments(request, law.method, means, covariances)


def _for_fractions(exact: Request, method: str, options: Options) -> Options:
    """The run in fractions is another request, so it needs a checkpoint of its own."""
    if not options.checkpoint:
        return options
    options = replace(options, checkpoint=Path(f"{options.checkpoint}.exact"))
    try:
        _opened(exact, method, options)
    except ExactlooError as error:
        warn(f"the run in fractions goes without a checkpoint, since {error}")
        return replace(options, checkpoint=None)
    return options


def _cancelled(law: Distribution) -> str:
    """The first moment that is much smaller than the terms that it sums, or ""."""
    names = law._names
    sizes = abs(law)
    for index, name in enumerate(names):
        if abs(law._mean(index)) * CANCELLATION < sizes._mean(index):
            return f"mean({name})"
    for one, other in combinations(range(len(names)), 2):
        magnified = law._covariance(one, other) * CANCELLATION
        if magnified**2 < law._variance(one) * law._variance(other):
            return f"cov({names[one]}, {names[other]})"
    return ""
