"""Monte Carlo draws."""

import secrets
from collections.abc import Iterable
from dataclasses import replace
from typing import Unpack

import numpy as np

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError
from exactloo.base.exact import to_integer
from exactloo.base.text import counted
from exactloo.calls.running import running
from exactloo.model.learners.learner import Learner, UnforeseenCoin
from exactloo.model.problem import Problem
from exactloo.model.request import Request
from exactloo.runtime.options import OptionArguments, Options
from exactloo.simulation.job import Simulation


def simulate(
    problem: Problem,
    learner: Learner,
    m: int,
    of: str | Iterable[str] = "loo",
    *,
    draws: int,
    seed: int | None = None,
    class_sizes: Iterable[int] | None = None,
    **options: Unpack[OptionArguments],
) -> Array:
    """The quantities on so many random samples, with a row for each draw and a column for each name.

    The array has one axis if `of` is one name. Every fit is really made, and a value is the float nearest to
    the exact one. A seed gives the same draws on any number of threads, the same samples to any learner,
    and the same first draws however many follow.

    >>> import exactloo as xl
    >>> xl.simulate(xl.Problem.coin(), xl.Majority(), 10, draws=5, seed=1)
    array([0.4, 0.4, 0.4, 0.2, 0.2])
    """
    request = Request.checked(problem, learner, m, of, exact=False, class_sizes=class_sizes)
    if seed is None and options.get("checkpoint") is not None:
        raise ExactlooError(
            "a simulation with a checkpoint needs a seed, so that it can resume the same draws"
        )
    seed = secrets.randbits(128) if seed is None else to_integer(seed, "seed")
    job, checked = Simulation(request, to_integer(draws, "draws", 1), seed), Options.checked(**options)
    _prepare(job, checked)
    with running([(request, f"{job.draws} draws of seed {seed:#x}")], checked) as runner:
        try:
            values = np.concatenate(runner.run(job))
        except UnforeseenCoin as coin:
            job = Simulation(replace(request, learner=coin.learner), job.draws, seed)
            _prepare(job, checked)
            values = np.concatenate(runner.run(job))
    return values[:, 0] if isinstance(of, str) else values


def _prepare(job: Simulation, options: Options) -> None:
    name, ways_out = f"a simulation of {counted(job.draws, 'draw')}", ["fewer draws", "a smaller m"]
    options.check_cost(name, *job.cost(compiled=True), ways_out)
    job.prepare()
    options.check_cost(name, *job.cost(job.compiled), ways_out)
