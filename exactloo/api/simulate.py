"""Monte Carlo draws."""

import secrets
from collections.abc import Iterable
from functools import partial
from typing import Any, Unpack

from exactloo.api import version_1
from exactloo.api.driver import Agenda, only_outcome
from exactloo.api.refusals import check_finite_resamples
from exactloo.api.run import Run
from exactloo.api.tasks import DrawsTask
from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError
from exactloo.base.exact import to_integer
from exactloo.model.learners.several import Learners
from exactloo.model.request import Request
from exactloo.model.sample import Source
from exactloo.model.samplings import ClassSizes
from exactloo.model.scores import Scoring
from exactloo.model.splits import CV
from exactloo.runtime.options import OptionArguments, Options
from exactloo.simulation.statistics import fold_counts


def simulate(
    problem: Source,
    learner: Learners,
    m: int | None = None,
    of: str | Iterable[str] | None = None,
    *,
    cv: CV = None,
    draws: int,
    seed: int | None = None,
    class_sizes: ClassSizes = None,
    scoring: Scoring = "error",
    **options: Unpack[OptionArguments],
) -> Array:
    """The quantities on this many random samples.

    The array has a row for each draw and a column for each name, or one axis if `of` is
    one name. A name such as "kfold_5_folds" has a column for each fold. Every fit is
    really made, and a value is the float nearest to the exact one. A seed gives the
    same draws on any number of threads, the same samples to any learner, and the same
    first draws however many follow. It also seeds a splitter that has no seed, anew for
    each draw.

    >>> import exactloo as xl
    >>> xl.simulate(xl.Problem.coin(), xl.Majority(), 10, draws=5, seed=1)
    array([0.4, 0.4, 0.4, 0.2, 0.2])
    """
    request = Request.checked(
        problem,
        learner,
        m,
        of,
        cv=cv,
        exact=False,
        class_sizes=class_sizes,
        scoring=scoring,
    )
    draws = to_integer(draws, "draws", 1)
    checked = Options.checked(**options)
    check_finite_resamples(request, checked, draws)
    task = DrawsTask(request, draws, checked_seed(seed, checked))
    values: Array = only_outcome(_DrawsAgenda(task, checked))
    if isinstance(request.of, str) and not any(fold_counts(request)):
        return values[:, 0]
    return values


def checked_seed(seed: object, options: Options) -> int:
    """The call's seed, or else a random one."""
    if seed is not None:
        return to_integer(seed, "seed")
    if options.checkpoint is not None:
        raise ExactlooError(
            "a simulation with a checkpoint needs a seed, so that it can resume the "
            "same draws"
        )
    return secrets.randbits(63)


def request_of(
    problem: Source, learner: Learners, m: int | None, of: Any, **others: Any
) -> Request:
    """What `simulate` would draw for these arguments."""
    names = ("cv", "class_sizes", "scoring")
    arguments = {name: others[name] for name in names if name in others}
    return Request.checked(problem, learner, m, of, to_run=False, **arguments)


def draws_of(request: Request, draws: int, seed: int, options: Options) -> Array:
    """`[draw, quantity]`, for a call that needs one value of each quantity."""
    if any(fold_counts(request)):
        raise ExactlooError("only simulate gives the score of each fold")
    task = DrawsTask(request, draws, seed)
    values: Array = only_outcome(_DrawsAgenda(task, options))
    return values


class _DrawsAgenda(Agenda):
    """A checkpoint knows a simulation by its draws and its seed too."""

    def __init__(self, task: DrawsTask, options: Options) -> None:
        super().__init__([task], options)
        self.task = task

    def opened(self) -> Run:
        task = self.task
        run = Run(self.options, [task.request], (task.draws, task.seed))
        run.open(partial(version_1.upgraded_simulation, run, task))
        return run
