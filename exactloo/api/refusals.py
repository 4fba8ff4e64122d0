"""Refusing a job that is too large. Every way out that a refusal offers has been costed, and fits.

Costing fits no learner, so a way out that the learner itself could reject states that condition.
"""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Final, TypeAlias

from exactloo.api.choice import Choice
from exactloo.api.moments_alone import MomentsAlone, task_for_moments
from exactloo.base.counting import COUNTLESS, seconds_of
from exactloo.base.errors import ExactlooError
from exactloo.base.text import count_text, counted, duration_text
from exactloo.methods.shared.method import ROW_BYTES
from exactloo.model.learners.scikit import Sklearn
from exactloo.model.learners.twins import compiled_twin
from exactloo.model.problem import Problem
from exactloo.model.request import Request
from exactloo.model.sample import Sample
from exactloo.runtime.options import DEFAULT_BUDGET, MOST_BYTES, Options
from exactloo.simulation.job import Simulation

Fits: TypeAlias = Callable[[Request], bool]
"""Whether the refused call would run, were this its request."""

_SEARCH_SECONDS: Final = 0.25
"""For finding a size that fits. A refusal must come at once."""

_MOST_BINNED: Final = 2000
"""Points. With more, trying one number of bins takes too long."""


def check_distribution(
    choice: Choice, options: Options, times: int = 1, offer_moments: bool = False
) -> None:
    """Refuse a distribution that costs too much to compute this many times."""
    if choice.fits(options, times):
        return
    costs = choice.costs
    name = _quoted_method(choice, options, times)
    ways_out = _ways_to_a_distribution(choice, options, name, times, offer_moments)
    options.check_cost(
        _job(choice, name, times),
        costs[name].nanoseconds * times,
        costs[name].memory,
        ways_out,
    )


def check_moments(task: MomentsAlone, options: Options, asked: str) -> None:
    """Refuse moments that cost too much by the method that was `asked` for."""
    if task.resumed:
        return
    fits = partial(_moments_fit, options, asked=asked)

    def ways_out() -> Iterator[str]:
        if asked != "auto" and (best := task_for_moments(task.request, "auto")).fits(
            options
        ):
            yield f"method={best.method_name!r}"
        yield from _same_answer(task.request, fits)
        yield from _lesser_answer(task.request, fits, options)

    options.check_cost(
        f"these moments, by the {task.method_name} method,",
        task.cost.nanoseconds,
        task.cost.memory,
        ways_out(),
    )


def check_simulation(job: Simulation, options: Options) -> None:
    """Refuse a simulation that costs too much."""

    def ways_out() -> Iterator[str]:
        if draws := _largest(
            lambda draws: _simulates(options, draws, job.request), 1, job.draws
        ):
            yield f"fewer draws, such as {count_text(draws)}"
        yield from _smaller_sample(job.request, partial(_simulates, options, job.draws))

    options.check_cost(
        f"a simulation of {counted(job.draws, 'draw')}", *job.cost(), ways_out()
    )


def _quoted_method(choice: Choice, options: Options, times: int) -> str:
    """The method whose cost a refusal gives: under "auto", the one that exceeds the limits by the least.

    "auto" ranks the methods without knowing the budget, so the nearest need not be the one that it chose. If
    the nearest is within the limits, quoting it would refuse nothing: the chosen one is quoted then.
    """
    if choice.asked != "auto":
        return choice.method_name
    costs = choice.costs
    nearest = min(
        costs, key=lambda name: costs[name].excess(options.budget or DEFAULT_BUDGET)
    )
    is_within_limits = options.allows(
        costs[nearest].nanoseconds * times, costs[nearest].memory
    )
    return choice.method_name if is_within_limits else nearest


def _job(choice: Choice, name: str, times: int) -> str:
    """What a refusal calls the job of the method with this name."""
    steps = choice.costs[name].steps
    rows = max(cost.rows for cost in choice.costs.values())
    count = (
        count_text(steps * times)
        if steps < COUNTLESS
        else f"over {count_text(COUNTLESS)}"
    )
    job = (
        f"at m = {count_text(choice.request.m)} the {name} method, with {count} steps,"
    )
    if rows * ROW_BYTES <= MOST_BYTES:
        return job
    size = f"up to {count_text(rows)}" if rows < COUNTLESS else "countless"
    return f"the answer itself is too large, with {size} rows: {job}"


def _ways_to_a_distribution(
    choice: Choice, options: Options, quoted: str, times: int, offer_moments: bool
) -> Iterator[str]:
    """Best first. `quoted` is the method whose cost the refusal gives."""
    request = choice.method.request
    cheapest = choice.costs[choice.cheapest]

    def fits(other: Request) -> bool:
        asked = choice.asked if other.is_ordered == request.is_ordered else "auto"
        return Choice(other, asked, choice.device).fits(
            options, other.m if times > 1 and other.is_ordered else 1
        )

    if options.allows(cheapest.nanoseconds * times, cheapest.memory):
        yield f"method={choice.cheapest!r}"
    yield from _same_answer(request, fits)
    if offer_moments and _moments_fit(options, request):
        yield "moments, which gives means, variances and correlations"
    elif (
        offer_moments
        and request.exact
        and _moments_fit(options, replace(request, exact=False))
    ):
        yield "moments with exact=False, which gives means, variances and correlations"
    yield from _lesser_answer(request, fits, options)
    if choice.cost.is_possible and not choice.costs[quoted].is_possible:
        duration = duration_text(seconds_of(choice.cost.nanoseconds * times))
        yield f"a larger budget, since the {choice.method_name} method fits in memory, and takes {duration}"


def _moments_fit(options: Options, request: Request, asked: str = "auto") -> bool:
    task = MomentsAlone.of(request, asked)
    return task is not None and task.fits(options)


def _same_answer(request: Request, fits: Fits) -> Iterator[str]:
    """Changes that still answer the user's question."""
    if request.exact and _would_run(fits, request, exact=False):
        yield "exact=False"
    if request.is_ordered and fits(request.as_if_symmetric()):
        yield request.spec.if_symmetric
    if twin := compiled_twin(request.learner, request.problem):
        for exact in dict.fromkeys([request.exact, False]):
            if _would_run(fits, request, learner=twin, exact=exact):
                floats = "" if exact == request.exact else " with exact=False"
                yield f"the compiled learner {twin!r}{floats}, which can differ where a tie decides"
                break


def _lesser_answer(request: Request, fits: Fits, options: Options) -> Iterator[str]:
    """Changes that give up something: some quantities, exactness, or the size."""
    for name in request.names if len(request.quantities) > 1 else ():
        if _would_run(fits, request, of=name):
            yield f"fewer quantities, such as {name!r} alone"
            break
    drawn = tuple(
        re.sub(r"\b(bootstrap|b632)\b(?![.]|-\w+\))", r"\1_100", name)
        for name in request.names
    )
    for draws in (100_000, 10_000, 1000, 100) if request.quantities else ():
        if _would_run(
            partial(_simulates, options, draws), request, exact=False, of=drawn
        ):
            yield f"simulate, which estimates {' and '.join(drawn)} from as many as {draws:,} draws"
            break
    yield from _smaller_sample(request, fits)


def _smaller_sample(request: Request, fits: Fits) -> Iterator[str]:
    """The largest size that was found to fit, with any class sizes in the same proportions.

    If no size fits, then the most points that do. A given sample keeps its size, and has its points merged.
    """
    if request.sample:
        yield from _binned(request, request.sample, fits)
        return

    def resized(m: int) -> dict[str, Any]:
        sizes = request.class_sizes
        if sizes:
            ends = [m * sum(sizes[: y + 1]) // request.m for y in range(len(sizes))]
            sizes = tuple(
                end - start for start, end in zip([0, *ends], ends, strict=False)
            )
        return {"m": m, "class_sizes": sizes, "position": m - 1}

    least = max(request.least_m, 1)
    if m := _largest(
        lambda m: _would_run(fits, request, **resized(m)), least, request.m
    ):
        sizes = (
            f" with class_sizes={resized(m)['class_sizes']}"
            if request.class_sizes
            else ""
        )
        condition = ""
        if any(isinstance(leaf, Sklearn) for leaf in request.learner._leaves()):
            rows = min(replace(request, **resized(m)).training_sizes)
            condition = f", if the estimator can be fitted on {counted(rows, 'row')}"
        yield f"a smaller m, such as {count_text(m)}{sizes}{condition}"
        return

    def fits_on(points: int) -> bool:
        return _would_run(
            fits, request, problem=_on_first_points(request.problem, points)
        )

    if points := _largest(fits_on, 1, len(request.problem.points)):
        yield f"fewer points, such as {count_text(points)}"


def _binned(request: Request, sample: Sample, fits: Fits) -> Iterator[str]:
    """How many distinct rows would fit, if they were about equally frequent and had every label."""

    def fits_in(bins: int) -> bool:
        counts = [
            [(size + x) // bins for size in sample._class_sizes] for x in range(bins)
        ]
        merged = Sample(
            counts + [[0] * len(sample.labels)] * (len(sample.points) - bins)
        )
        merged = merged.permuted() if sample.is_permuted else merged
        weights = merged._problem.weights
        problem = Problem.from_weights(weights, sample.labels, points=sample.points)
        return _would_run(fits, request, problem=problem, sample=merged)

    points = sum(map(any, sample.counts))
    bins = _largest(fits_in, 1, points) if len(sample.points) <= _MOST_BINNED else 1
    if bins:
        rows = f"the {count_text(points)} distinct rows"
        target = f" to about {bins}" if bins > 1 else ""
        yield f"binning the features or dropping some, to bring {rows} down{target}"


def _on_first_points(problem: Problem, points: int) -> Problem:
    """A problem that costs at least as much as one with only this many points, each with every label.

    The other points stay, without examples, because the learner may have been made for all of them.
    """
    kept = [[weight or 1 for weight in row] for row in problem.weights[:points]]
    emptied = [[0] * len(row) for row in problem.weights[points:]]
    return Problem.from_weights(kept + emptied, problem.labels, points=problem.points)


def _largest(works: Callable[[int], bool], least: int, failing: int) -> int | None:
    """The largest number below `failing` that doubling and bisection find to work, in the time allowed."""
    if least >= failing or not works(least):
        return None
    deadline = time.monotonic() + _SEARCH_SECONDS
    while least + 1 < failing and time.monotonic() < deadline:
        middle = min(2 * least, (least + failing) // 2)
        least, failing = (middle, failing) if works(middle) else (least, middle)
    return least


def _simulates(options: Options, draws: int, request: Request) -> bool:
    return options.allows(*Simulation(request, draws, 0).cost())


def _would_run(fits: Fits, request: Request, **changes: Any) -> bool:
    with suppress(
        ExactlooError
    ):  # The changed request may make no sense, or have no method.
        return fits(replace(request, **changes))
    return False
