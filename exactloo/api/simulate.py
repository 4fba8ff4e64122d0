"""Monte Carlo draws."""

import secrets
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Unpack

from exactloo.api import version_1
from exactloo.api.refusals import check_finite_resamples, check_simulation
from exactloo.api.run import Run
from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError
from exactloo.base.exact import to_integer
from exactloo.model.learners.learner import Restart
from exactloo.model.learners.several import Learners
from exactloo.model.request import ClassSizes, Request
from exactloo.model.sample import Source
from exactloo.model.scores import Scoring
from exactloo.model.trials import TRIAL_SECONDS
from exactloo.runtime.method import Recipe, Refusal
from exactloo.runtime.options import OptionArguments, Options
from exactloo.simulation.job import Simulation


def simulate(
    problem: Source,
    learner: Learners,
    m: int | None = None,
    of: str | Iterable[str] = "loo",
    *,
    draws: int,
    seed: int | None = None,
    class_sizes: ClassSizes = None,
    scoring: Scoring = "error",
    **options: Unpack[OptionArguments],
) -> Array:
    """The quantities on this many random samples, with a row for each draw and a column
    for each name.

    The array has one axis if `of` is one name. Every fit is really made, and a value is
    the float nearest to the exact one. A seed gives the same draws on any number of
    threads, the same samples to any learner, and the same first draws however many
    follow.

    >>> import exactloo as xl
    >>> xl.simulate(xl.Problem.coin(), xl.Majority(), 10, draws=5, seed=1)
    array([0.4, 0.4, 0.4, 0.2, 0.2])
    """
    request = Request.checked(
        problem, learner, m, of, exact=False, class_sizes=class_sizes, scoring=scoring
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
    return values[:, 0] if isinstance(of, str) else values


def draws_of(request: Request, draws: int, seed: int, options: Options) -> Array:
    """`[draw, quantity]`: the work of `simulate`, once its arguments are checked."""
    simulation = partial(Simulation, draws=draws, seed=seed)
    try:
        job = simulation(request)
    except Refusal as refusal:
        raise ExactlooError(f"simulate does not apply: {refusal}") from None

    def following(recipe: Recipe) -> Simulation:
        learner = request.learner._knowing(recipe["findings"])
        return simulation(replace(request, learner=learner), recipe)

    run = Run(options, [request], (draws, seed))
    name = "draws"
    run.open(partial(version_1.upgraded_simulation, run, name, job))
    resumed = run.follow(name, following)
    job, timed = _prepared(resumed or job, run, admitted=resumed is not None)
    with run.started({name: _recipe(job)}, timed) as runner:
        while True:
            try:
                return runner.computation(name, _recipe(job), partial(job.run, runner))
            except Restart as restart:
                job, _ = _prepared(_restarted(job, restart), run)


def _recipe(job: Simulation) -> dict[str, object]:
    return {**job.recipe(), "findings": job.request.learner._findings()}


def _prepared(
    job: Simulation, run: Run, admitted: bool = False
) -> tuple[Simulation, int]:
    """The job, once its cost is checked and a user's learner is tried, and the
    nanoseconds of its fits."""
    if not admitted:
        check_simulation(job, run.options)
    run.skip_compiling_if_quick([job.compilation])
    try:
        return job, job.prepare(TRIAL_SECONDS)
    except Restart as restart:
        again = _restarted(job, restart)
    return _prepared(again, run)


def _restarted(job: Simulation, restart: Restart) -> Simulation:
    restart.announce()
    return Simulation(
        replace(job.request, learner=restart.learner), draws=job.draws, seed=job.seed
    )
