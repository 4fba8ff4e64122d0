"""Monte Carlo draws."""

import secrets
from collections.abc import Iterable
from functools import partial
from typing import Unpack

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
    one name. Every fit is really made, and a value is the float nearest to the exact
    one. A seed gives the same draws on any number of threads, the same samples to any
    learner, and the same first draws however many follow.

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
    if seed is None and options.get("checkpoint") is not None:
        raise ExactlooError(
            "a simulation with a checkpoint needs a seed, so that it can resume the "
            "same draws"
        )
    seed = secrets.randbits(128) if seed is None else to_integer(seed, "seed")
    values = draws_of(request, draws, seed, checked)
    return values[:, 0] if isinstance(request.of, str) else values


def draws_of(request: Request, draws: int, seed: int, options: Options) -> Array:
    """`[draw, quantity]`: the work of `simulate`, once its arguments are checked."""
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
