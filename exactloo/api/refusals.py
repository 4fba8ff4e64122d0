"""Refusing a call. Every way out that a refusal offers has been costed, and fits.

A way out is costed for the whole call, which may need several distributions. Costing
fits no learner, so a way out that the learner itself could reject states its condition.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, Final, Literal, NamedTuple, TypeAlias

from exactloo.api.choice import Choice, NoMethod
from exactloo.api.moments_alone import MomentsAlone, preferred_task
from exactloo.api.search import largest
from exactloo.base.counting import COUNTLESS, seconds_of
from exactloo.base.errors import ExactlooError
from exactloo.base.text import count_text, counted, duration_text
from exactloo.methods.shared.method import ROW_BYTES
from exactloo.model.learners.scikit import Sklearn
from exactloo.model.learners.twins import compiled_twin
from exactloo.model.problem import Problem
from exactloo.model.quantity_names import in_one_run
from exactloo.model.request import Request
from exactloo.model.sample import Sample
from exactloo.model.samplings import sampling_of
from exactloo.runtime.options import DEFAULT_BUDGET, MOST_BYTES, Options
from exactloo.simulation.job import Simulation

CallName: TypeAlias = Literal["distribution", "moments", "other"]
"""The refused call. The others, such as `instability`, take no list of quantities."""

Edit: TypeAlias = Callable[[Request], Request]

_MOST_EMPTIED: Final = 2000
"""Points. With more, costing a problem that keeps them all takes too long."""

_MOST_STEPS: Final = 10**12
"""A refusal gives no greater count, which would tell nothing that its time does not."""

_LONGEST_STEP: Final = 100_000
"""Nanoseconds. If steps would be longer, the time goes elsewhere, and they mislead."""

_BOOTSTRAP: Final = re.compile(r"\b(bootstrap|b632)(_\d+)?\b(?![.]|-\w+\))")
"""An operand that names the bootstrap, and not a learner."""


class _Call(NamedTuple):
    """A refused call, which can be costed again with other arguments."""

    requests: Sequence[Request]
    """The costliest comes first."""
    fits: Callable[[Sequence[Request]], bool]
    """Whether the call would run, were these its requests."""

    @property
    def request(self) -> Request:
        return self.requests[0]

    def runs_after(self, edit: Edit) -> bool:
        with suppress(ExactlooError):  # The new call may make no sense.
            return self.fits([edit(request) for request in self.requests])
        return False

    def runs_with(self, **changes: Any) -> bool:
        return self.runs_after(partial(replace, **changes))


def _distributions(
    requests: Sequence[Request],
    options: Options,
    asked: str = "auto",
    device: str = "cpu",
    every_position: bool = False,
) -> _Call:
    """The call that runs each request once, or once for `every_position`."""
    was_ordered = requests[0].is_ordered

    def fits(edited: Sequence[Request]) -> bool:
        nanoseconds = 0
        # Sizes that a way out makes equal are computed once.
        for request in {(each.m, each.is_permuted): each for each in edited}.values():
            method = asked if request.is_ordered == was_ordered else "auto"
            cost = Choice(request, method, device).cost
            times = request.m if every_position and request.is_ordered else 1
            nanoseconds += cost.nanoseconds * times
            if not options.allows(nanoseconds, cost.memory):
                return False
        return True

    return _Call(requests, fits)


def _moments(request: Request, options: Options, asked: str = "auto") -> _Call:
    def fits(edited: Sequence[Request]) -> bool:
        return preferred_task(edited[0], asked, options).fits(options)

    return _Call([request], fits)


def _simulation(request: Request, options: Options, draws: int) -> _Call:
    def fits(edited: Sequence[Request]) -> bool:
        cost = Simulation(edited[0], draws=draws, seed=0).cost()
        return options.allows(cost.nanoseconds, cost.memory)

    return _Call([request], fits)


# Jobs that are too large.


def check_distributions(
    runs: Mapping[Choice, int], options: Options, call: CallName = "other"
) -> None:
    """Refuse a call that runs each of these choices so many times, if that is too much.

    A choice that runs several times does so once for each position.
    """
    total = sum(choice.cost.nanoseconds * times for choice, times in runs.items())
    memory = max((choice.cost.memory for choice in runs), default=0)
    if options.allows(total, memory):
        return
    choices = sorted(runs, key=lambda choice: choice.cost.rank, reverse=True)
    worst = choices[0]
    quoted = _quoted_method(worst, options, runs[worst])
    cost = worst.costs[quoted]
    ways_out = _ways_to_distributions(choices, runs[worst] > 1, options, call)
    if worst.cost.is_possible and not cost.is_possible:
        duration = duration_text(seconds_of(total))
        ways_out.append(
            f"a larger budget, since the {worst.method_name} method fits in memory, "
            f"and takes {duration}"
        )
    options.check_cost(
        _job(worst, quoted, sum(runs.values())),
        total + (cost.nanoseconds - worst.cost.nanoseconds) * runs[worst],
        max(cost.memory, memory),
        ways_out,
    )


def check_moments(task: MomentsAlone, options: Options, asked: str) -> None:
    """Refuse moments that cost too much by the method that was `asked` for."""
    if task.resumed:
        return
    options.check_cost(
        f"these moments, by the {task.method_name} method,",
        task.cost.nanoseconds,
        task.cost.memory,
        _ways_to_moments(task.method.request, options, asked),
    )


def check_simulation(job: Simulation, options: Options) -> None:
    """Refuse a simulation that costs too much."""

    def fits(draws: int) -> bool:
        return _simulation(job.request, options, draws).runs_with()

    def ways_out() -> Iterator[str]:
        if draws := largest(fits, 1, job.draws):
            yield f"fewer draws, such as {count_text(draws)}"
        yield from _smaller_sample(_simulation(job.request, options, job.draws))

    options.check_cost(
        f"a simulation of {counted(job.draws, 'draw')}",
        job.cost().nanoseconds,
        job.cost().memory,
        ways_out(),
    )


def _quoted_method(choice: Choice, options: Options, times: int) -> str:
    """The method whose cost a refusal gives: under "auto", the nearest to the limits.

    "auto" ranks the methods without knowing the budget, so the nearest need not be the
    one that it chose. If the nearest is within the limits, quoting it would refuse
    nothing: the chosen one is quoted then.
    """
    if choice.asked != "auto":
        return choice.method_name
    costs = choice.costs
    budget = options.budget or DEFAULT_BUDGET
    nearest = min(costs, key=lambda name: costs[name].excess(budget))
    is_within_limits = options.allows(
        costs[nearest].nanoseconds * times, costs[nearest].memory
    )
    return choice.method_name if is_within_limits else nearest


def _job(worst: Choice, method: str, distributions: int) -> str:
    """What a refusal calls the job, of which `worst` is the costliest part."""
    job = f"at m = {count_text(worst.request.m)} the {method} method"
    cost = worst.costs[method]
    if distributions > 1:
        job = (
            f"these {count_text(distributions)} distributions, "
            f"up to m = {count_text(worst.request.m)} by the {method} method,"
        )
    elif cost.steps < _MOST_STEPS and cost.nanoseconds <= cost.steps * _LONGEST_STEP:
        job += f", with {counted(cost.steps, 'step')},"
    rows = max(each.rows for each in worst.costs.values())
    if rows * ROW_BYTES <= MOST_BYTES:
        return job
    size = f"up to {count_text(rows)}" if rows < COUNTLESS else "countless"
    return f"the answer itself is too large, with {size} rows: {job}"


def _ways_to_distributions(
    choices: Sequence[Choice], every_position: bool, options: Options, name: CallName
) -> list[str]:
    """Best first. The first choice is the costliest."""
    worst = choices[0]
    requests = [choice.method.request for choice in choices]
    request = requests[0]
    if name == "moments":
        return list(_ways_to_moments(request, options, worst.asked))

    def call_by(method: str) -> _Call:
        return _distributions(requests, options, method, worst.device, every_position)

    call = call_by(worst.asked)
    ways = []
    if worst.asked != "auto" and call_by(worst.cheapest).runs_with():
        ways.append(f"method={worst.cheapest!r}")
    ways += _same_answer(call)
    if name == "distribution":
        ways += _moments_instead(request, options, worst.asked)
        ways += _fewer_quantities(call)
    return [*ways, *_simulation_instead(request, options), *_smaller_sample(call)]


def _ways_to_moments(request: Request, options: Options, asked: str) -> Iterator[str]:
    """Best first."""
    call = _moments(request, options, asked)
    if asked != "auto" and _moments(request, options).runs_with():
        yield f"method={preferred_task(request, 'auto', options).method_name!r}"
    yield from _same_answer(call)
    yield from _fewer_quantities(call)
    yield from _simulation_instead(request, options)
    yield from _smaller_sample(call)


# Requests that no method serves, at any size.


@contextmanager
def offering_ways_out(
    request: Request, options: Options, name: CallName = "other", asked: str = "auto"
) -> Iterator[None]:
    """If the block finds no method for the request, add the ways out to its error."""
    try:
        yield
    except NoMethod as error:
        raise _refusal(
            str(error), _ways_around(request, options, name, asked)
        ) from None


def check_finite_resamples(request: Request, options: Options, draws: int) -> None:
    """Refuse to simulate the bootstrap with infinitely many resamples."""
    if not request.bootstrap or request.bootstrap.resamples:
        return
    ways = []
    for resamples in (200, 10):
        names = _with_resamples(request.names, resamples)
        if _simulation(request, options, draws).runs_with(of=names):
            ways.append(_other_quantities(names, f"of {resamples} resamples"))
            break
    exact = replace(request, exact=True)
    if _distributions([exact], options).runs_with():
        ways.append("distribution, which is exact")
    ways += _moments_instead(exact, options, "auto")
    raise _refusal("simulate needs a number of resamples after the name", ways)


def _refusal(reason: str, ways_out: Iterable[str]) -> ExactlooError:
    ways = "; ".join(ways_out)
    return ExactlooError(f"{reason}. Ways out: {ways}" if ways else reason)


def _ways_around(
    request: Request, options: Options, name: CallName, asked: str
) -> Iterator[str]:
    """Best first. Another method or device gives the same answer, so is enough."""

    def call_by(method: str, device: str = options.device) -> _Call:
        if name == "moments":
            return _moments(request, options, method)
        return _distributions([request], options, method, device)

    if options.device != "cpu" and call_by(asked, "cpu").runs_with():
        yield 'device="cpu"'
        return
    if asked != "auto" and call_by("auto").runs_with():
        yield "method='auto'"
        return
    call = call_by(asked)
    if not request.exact and call.runs_with(exact=True):
        yield "exact=True"
    if name == "distribution":
        yield from _moments_instead(request, options, asked)
    yield from _simulation_instead(request, options)
    one_run = tuple(
        "-".join(operand for operand, _ in in_one_run(each)) for each in request.names
    )
    if call.runs_with(of=one_run):
        yield _other_quantities(one_run, "with one run")
    limits = tuple(_BOOTSTRAP.sub(r"\1", each) for each in request.names)
    if call.runs_with(of=limits):
        yield _other_quantities(limits, "the limit for infinitely many resamples")


# The ways out.


def _same_answer(call: _Call) -> Iterator[str]:
    """Changes that still answer the user's question."""
    request = call.request
    if call.runs_with(exact=not request.exact):
        yield f"exact={not request.exact}"
    if request.is_ordered and call.runs_after(Request.as_if_symmetric):
        yield request.spec.if_symmetric
    if twin := compiled_twin(request.learner, request.problem):
        caveat = "which can differ where a tie decides"
        if call.runs_with(learner=twin):
            yield f"the compiled learner {twin!r}, {caveat}"
        elif request.exact and call.runs_with(learner=twin, exact=False):
            yield f"the compiled learner {twin!r} with exact=False, {caveat}"


def _moments_instead(request: Request, options: Options, asked: str) -> Iterator[str]:
    """`moments`, with any arguments that must change too."""
    gives = "which gives means, variances and correlations"

    def fits(method: str, edited: Sequence[Request]) -> bool:
        """Moments that need the distribution are no way around it."""
        is_direct = MomentsAlone.of(edited[0], method) is not None
        return is_direct and _moments(request, options, method).fits(edited)

    for exact in dict.fromkeys([request.exact, False]):
        for method in dict.fromkeys([asked, "auto"]):
            if _Call([request], partial(fits, method)).runs_with(exact=exact):
                changes = ["exact=False"] if exact != request.exact else []
                changes += ["the default method"] if method != asked else []
                arguments = f" with {' and '.join(changes)}" if changes else ""
                yield f"moments{arguments}, {gives}"
                return


def _fewer_quantities(call: _Call) -> Iterator[str]:
    if len(call.request.names) == 1:
        return
    for name in call.request.names:
        if call.runs_with(of=name):
            yield f"fewer quantities, such as {name!r} alone"
            return


def _other_quantities(names: Sequence[str], meaning: str) -> str:
    return f"asking for {' and '.join(map(repr, names))}, {meaning}"


def _simulation_instead(request: Request, options: Options) -> Iterator[str]:
    if not request.quantities:  # Nothing simulates a user's `statistic`.
        return
    names = request.names
    if request.bootstrap and not request.bootstrap.resamples:
        names = _with_resamples(names, 100)
    source = " on the permuted sample" if request.is_permuted else ""
    for draws in (100_000, 10_000, 1000, 100):
        if _simulation(request, options, draws).runs_with(exact=False, of=names):
            yield (
                f"simulate, which estimates {' and '.join(names)}{source} "
                f"from as many as {draws:,} draws"
            )
            return


def _with_resamples(names: Sequence[str], resamples: int) -> tuple[str, ...]:
    return tuple(_BOOTSTRAP.sub(rf"\1_{resamples}", name) for name in names)


def _smaller_sample(call: _Call) -> Iterator[str]:
    """The largest size that was found to fit. If none does, then the most points.

    A given sample keeps its size, and has its points merged.
    """
    request = call.request
    if request.sample:
        yield from _binned(call, request.sample)
        return

    def fits_at(m: int) -> bool:
        return call.runs_after(partial(_at_most, m))

    def fits_on(points: int) -> bool:
        return call.runs_after(partial(_on_first_points, points))

    if m := largest(fits_at, max(request.least_m, 1), request.m):
        yield _smaller_m(call, _at_most(m, request))
    elif points := largest(fits_on, 1, len(request.problem.points)):
        yield f"fewer points, such as {count_text(points)}"


def _at_most(m: int, request: Request) -> Request:
    """The request on at most m examples, with class sizes in the same proportions."""
    if request.m <= m:
        return request
    position = min(request.position, m - 1)
    sampling = request.sampling.resized(m)
    return replace(request, sampling=sampling, position=position)


def _smaller_m(call: _Call, smaller: Request) -> str:
    """The words for a way out that leads to the `smaller` request."""
    request = call.request
    way = f"a smaller m, such as {count_text(smaller.m)}"
    if smaller.class_sizes:
        way += f" with class_sizes={smaller.class_sizes}"
    if smaller.position < request.position < request.m - 1:
        way += f" with position={smaller.position}"
    if len(call.requests) > 1:
        way += ", in place of all larger sizes"
    if any(isinstance(leaf, Sklearn) for leaf in request.learner._leaves()):
        rows = counted(min(smaller.training_sizes), "row")
        way += f", if the estimator can be fitted on {rows}"
    return way


def _binned(call: _Call, sample: Sample) -> Iterator[str]:
    """How many distinct rows would fit, if they were alike and had every label."""

    def in_bins(bins: int, request: Request) -> Request:
        counts = [
            [(size + x) // bins for size in sample._class_sizes] for x in range(bins)
        ]
        return _with_rows(counts, request)

    def fits_in(bins: int) -> bool:
        return call.runs_after(partial(in_bins, bins))

    distinct = sum(map(any, sample.counts))
    # One bin would leave nothing to learn from.
    if bins := largest(fits_in, 2, distinct):
        yield (
            "binning the features or dropping some, to bring the "
            f"{count_text(distinct)} distinct rows down to about {bins}"
        )


def _on_first_points(points: int, request: Request) -> Request:
    """The request on this many points, each with every label."""
    rows = request.problem.weights[:points]
    return _with_rows([[weight or 1 for weight in row] for row in rows], request)


def _with_rows(rows: list[list[int]], request: Request) -> Request:
    """The request on fewer points, which have these weights or counts.

    A learner that was made for all the points keeps the others, without examples.
    """
    problem = request.problem

    def on(table: list[list[int]]) -> Request:
        points = problem.points[: len(table)]
        smaller = Problem.from_weights(table, problem.labels, points=points)
        if not request.sample:
            return request.on(smaller)
        sample = Sample(table).permuted() if request.is_permuted else Sample(table)
        return replace(request, sampling=sampling_of(sample, None))

    fewer = on(rows)
    try:
        _ = fewer.specs
    except ExactlooError:
        if len(problem.points) > _MOST_EMPTIED:
            raise
        return on(
            rows + [[0] * len(problem.labels)] * (len(problem.points) - len(rows))
        )
    return fewer
