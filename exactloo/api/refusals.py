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

from exactloo.api.choice import NoMethod
from exactloo.api.search import largest
from exactloo.api.tasks import (
    DistributionTask,
    DrawingTask,
    DrawsTask,
    MomentsTask,
    PermutationsTask,
    Task,
    preferred_for_moments,
)
from exactloo.base.counting import COUNTLESS, seconds_of
from exactloo.base.errors import ExactlooError
from exactloo.base.spelling import spelt
from exactloo.base.text import count_text, counted, duration_text
from exactloo.methods.shared.polynomials import variances_in
from exactloo.model.learners.scikit import Sklearn
from exactloo.model.learners.twins import compiled_twin
from exactloo.model.problem import Problem
from exactloo.model.quantity_names import in_one_run
from exactloo.model.request import Request
from exactloo.model.sample import Sample
from exactloo.model.samplings import FixedClasses, OnRows, sampling_of
from exactloo.model.schemes import Bootstrap
from exactloo.runtime.options import DEFAULT_BUDGET, MOST_BYTES, Options
from exactloo.runtime.prices import ROW_BYTES

CallName: TypeAlias = Literal["distribution", "moments", "test", "other"]
"""The refused call. The others, such as `instability`, take no list of quantities."""

Edit: TypeAlias = Callable[[Request], Request]

_MOST_EMPTIED: Final = 2000
"""Points. With more, costing a problem that keeps them all takes too long."""

_MOST_STEPS: Final = 10**12
"""A refusal gives no greater count, which would tell nothing that its time does not."""

_LONGEST_STEP: Final = 100_000
"""Nanoseconds. If steps would be longer, the time goes elsewhere, and they mislead."""

_BOOTSTRAP: Final = re.compile(r"\b(bootstrap|b632|b632plus)(_\d+)?\b(?![.]|-\w+\))")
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
        if not changes:  # The requests keep what they have worked out.
            return self.runs_after(lambda request: request)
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
        distinct = {(type(each.sampling), each.m): each for each in edited}
        for request in distinct.values():
            method = asked if request.is_ordered == was_ordered else "auto"
            cost = DistributionTask(request, method, device).cost
            times = request.m if every_position and request.is_ordered else 1
            nanoseconds += cost.nanoseconds * times
            if not options.allows(nanoseconds, cost.memory):
                return False
        return True

    return _Call(requests, fits)


def _moments(request: Request, options: Options, asked: str = "auto") -> _Call:
    def fits(edited: Sequence[Request]) -> bool:
        return preferred_for_moments(edited[0], asked, options).fits(options)

    return _Call([request], fits)


def _simulation(
    request: Request,
    options: Options,
    draws: int,
    kind: type[DrawingTask[Any]] = DrawsTask,
) -> _Call:
    def fits(edited: Sequence[Request]) -> bool:
        return kind(edited[0], draws, 0).fits(options)

    return _Call([request], fits)


# Jobs that are too large.


def check_costs(
    runs: Mapping[Task[Any], int], options: Options, call: CallName = "other"
) -> None:
    """Refuse a call that runs each of these tasks so many times, if that is too much.

    A task that runs several times does so once for each position.
    """
    total = sum(task.cost.nanoseconds * times for task, times in runs.items())
    memory = max((task.cost.memory for task in runs), default=0)
    if options.allows(total, memory):
        return
    tasks = sorted(runs, key=lambda task: task.cost.rank, reverse=True)
    worst = tasks[0]
    ways_out: list[str]
    if isinstance(worst, DrawingTask):
        job = f"a simulation of {counted(worst.draws, 'draw')}"
        ways_out = list(_ways_to_draws(worst, options))
    elif isinstance(worst, MomentsTask):
        job = f"these moments, by the {worst.method_name} method,"
        ways_out = list(_ways_to_moments(worst.method.request, options, worst.asked))
    else:
        quoted = _quoted_method(worst, options, runs[worst])
        cost = worst.choice.costs[quoted]
        job = _job(worst, quoted, sum(runs.values()), call)
        ways_out = _ways_to_distributions(tasks, runs[worst] > 1, options, call)
        if worst.cost.is_possible and not cost.is_possible:
            ways_out.append(
                f"a larger budget, since the {worst.method_name} method fits in "
                f"memory, and takes {duration_text(seconds_of(total))}"
            )
        total += (cost.nanoseconds - worst.cost.nanoseconds) * runs[worst]
        memory = max(cost.memory, memory)
    options.check_cost(job, total, memory, ways_out)


def _quoted_method(task: Task[Any], options: Options, times: int) -> str:
    """The method whose cost a refusal gives: under "auto", the nearest to the limits.

    "auto" ranks the methods without knowing the budget, so the nearest need not be the
    one that it chose. If the nearest is within the limits, quoting it would refuse
    nothing: the chosen one is quoted then.
    """
    if task.asked != "auto":
        return task.method_name
    costs = task.choice.costs
    budget = options.budget or DEFAULT_BUDGET
    nearest = min(costs, key=lambda name: costs[name].excess(budget))
    if options.allows(costs[nearest].nanoseconds * times, costs[nearest].memory):
        return task.method_name
    return nearest


def _job(worst: Task[Any], method: str, distributions: int, call: CallName) -> str:
    """What a refusal calls the job, of which `worst` is the costliest part."""
    job = f"at m = {count_text(worst.request.m)} the {method} method"
    cost = worst.choice.costs[method]
    if call == "test":
        rows_tested = counted(worst.request.m, "row")
        job = f"the exact test of {rows_tested}, by the {method} method,"
    elif distributions > 1:
        job = (
            f"these {count_text(distributions)} distributions, "
            f"up to m = {count_text(worst.request.m)} by the {method} method,"
        )
    elif cost.steps < _MOST_STEPS and cost.nanoseconds <= cost.steps * _LONGEST_STEP:
        job += f", with {counted(cost.steps, 'step')},"
    rows = max(each.rows for each in worst.choice.costs.values())
    if rows * ROW_BYTES <= MOST_BYTES:
        return job
    size = f"up to {count_text(rows)}" if rows < COUNTLESS else "countless"
    return f"the answer itself is too large, with {size} rows: {job}"


def _ways_to_distributions(
    tasks: Sequence[Task[Any]], every_position: bool, options: Options, name: CallName
) -> list[str]:
    """Best first. The first task is the costliest."""
    worst = tasks[0]
    requests = [task.method.request for task in tasks]
    request = requests[0]
    if name == "test":  # What a simulation would draw from.
        request = next(filter(_is_permuted, requests))
    if name == "moments":
        return list(_ways_to_moments(request, options, worst.asked))

    def call_by(method: str) -> _Call:
        return _distributions(requests, options, method, worst.device, every_position)

    call = call_by(worst.asked)
    ways = []
    cheapest = worst.choice.cheapest
    if worst.asked != "auto" and call_by(cheapest).runs_with():
        ways.append(spelt(method=cheapest))
    ways += _same_answer(call)
    if name == "distribution":
        ways += _moments_instead(request, options, worst.asked)
        ways += _fewer_quantities(call)
    return [*ways, *_simulation_instead(request, options, name), *_smaller_sample(call)]


def _ways_to_draws(task: DrawingTask[Any], options: Options) -> Iterator[str]:
    """Best first."""
    request = task.method.request

    def call_with(draws: int) -> _Call:
        return _simulation(request, options, draws, type(task))

    if draws := largest(lambda draws: call_with(draws).runs_with(), 1, task.draws):
        yield f"fewer draws, such as {count_text(draws)}"
    yield from _smaller_sample(call_with(task.draws))


def _ways_to_moments(request: Request, options: Options, asked: str) -> Iterator[str]:
    """Best first."""
    call = _moments(request, options, asked)
    if asked != "auto" and _moments(request, options).runs_with():
        yield spelt(method=preferred_for_moments(request, "auto", options).method_name)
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
    if not _has_endless_resamples(request):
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
        yield spelt(device="cpu")
        return
    if asked != "auto" and call_by("auto").runs_with():
        yield spelt(method="auto")
        return
    call = call_by(asked)
    if not request.exact and call.runs_with(exact=True):
        yield spelt(exact=True)
    if name == "distribution":
        yield from _moments_instead(request, options, asked)
    yield from _simulation_instead(request, options, name)
    one_run = tuple(map(_name_in_one_run, request.names))
    if call.runs_with(of=one_run):
        yield _other_quantities(one_run, "with one run")
    limits = tuple(_BOOTSTRAP.sub(r"\1", each) for each in request.names)
    if call.runs_with(of=limits):
        yield _other_quantities(limits, "the limit for infinitely many resamples")


def _name_in_one_run(name: str) -> str:
    return "-".join(operand for operand, _ in in_one_run(name))


# The ways out.


def _same_answer(call: _Call) -> Iterator[str]:
    """Changes that still answer the user's question."""
    request = call.request
    if call.runs_with(exact=not request.exact):
        yield spelt(exact=not request.exact)
    if request.is_ordered and call.runs_after(Request.as_if_symmetric):
        yield request.spec.if_symmetric
    if twin := compiled_twin(request.learner, request.domain):
        caveat = "which can differ where a tie decides"
        if call.runs_with(learner=twin):
            yield f"the compiled learner {twin!r}, {caveat}"
        elif request.exact and call.runs_with(learner=twin, exact=False):
            yield f"the compiled learner {twin!r} with {spelt(exact=False)}, {caveat}"


def _moments_instead(request: Request, options: Options, asked: str) -> Iterator[str]:
    """`moments`, with any arguments that must change too."""
    gives = "which gives means, variances and correlations"
    if any(variances_in(request)):
        gives = "which gives only the mean of a variance of folds"

    def fits(method: str, edited: Sequence[Request]) -> bool:
        """Moments that need the distribution are no way around it."""
        is_direct = MomentsTask.if_any(edited[0], method) is not None
        return is_direct and _moments(request, options, method).fits(edited)

    for exact in dict.fromkeys([request.exact, False]):
        for method in dict.fromkeys([asked, "auto"]):
            if not _Call([request], partial(fits, method)).runs_with(exact=exact):
                continue
            changes = []
            if exact != request.exact:
                changes.append(spelt(exact=False))
            if method != asked:
                changes.append("the default method")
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


def _simulation_instead(
    request: Request, options: Options, name: CallName = "other"
) -> Iterator[str]:
    if not request.quantities:  # Nothing simulates a user's `statistic`.
        return
    names = request.names
    if _has_endless_resamples(request):
        names = _with_resamples(names, 100)
    if name == "test":
        yield from _simulated_test(request, options, names)
        return
    source = " on the permuted sample" if _is_permuted(request) else ""
    for draws in (100_000, 10_000, 1000, 100):
        if _simulation(request, options, draws).runs_with(exact=False, of=names):
            yield (
                f"simulate, which estimates {' and '.join(names)}{source} "
                f"from as many as {draws:,} draws"
            )
            return


def _simulated_test(
    request: Request, options: Options, names: tuple[str, ...]
) -> Iterator[str]:
    """With one draw less than a round number, the least p-value is round."""
    of = "" if names == request.names else f" of {names[0]!r}"
    request = replace(request, exact=False, of=names)
    for draws in (9999, 999, 99, 19):
        if _simulation(request, options, draws, PermutationsTask).runs_with():
            yield f"{spelt(draws=draws)}, which simulates the test{of}"
            return


def _is_permuted(request: Request) -> bool:
    return isinstance(request.source, Sample) and request.source.is_permuted


def _has_endless_resamples(request: Request) -> bool:
    bootstrap = request.scheme_of(Bootstrap)
    return bootstrap is not None and not bootstrap.resamples


def _with_resamples(names: Sequence[str], resamples: int) -> tuple[str, ...]:
    return tuple(_BOOTSTRAP.sub(rf"\1_{resamples}", name) for name in names)


def _smaller_sample(call: _Call) -> Iterator[str]:
    """The largest size that was found to fit. If none does, then the most points.

    A given sample keeps its size, and has its points merged.
    """
    request = call.request
    if isinstance(request.source, Sample):
        # Binning is costed on counts, which have no order of rows and no groups.
        if not isinstance(request.sampling, OnRows):
            yield from _binned(call, request.source)
        return

    def fits_at(m: int) -> bool:
        return call.runs_after(partial(_at_most, m))

    def fits_on(points: int) -> bool:
        return call.runs_after(partial(_on_first_points, points))

    if m := largest(fits_at, max(request.least_m, 1), request.m):
        yield _smaller_m(call, _at_most(m, request))
    elif points := largest(fits_on, 1, len(request.domain.points)):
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
    if isinstance(smaller.sampling, FixedClasses):
        way += f" with {spelt(class_sizes=list(smaller.sampling.sizes))}"
    if smaller.position < request.position < request.m - 1:
        way += f" with {spelt(position=smaller.position)}"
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
    rows = request.sampling.weights[:points]
    return _with_rows([[weight or 1 for weight in row] for row in rows], request)


def _with_rows(rows: list[list[int]], request: Request) -> Request:
    """The request on fewer points, which have these weights or counts.

    A learner that was made for all the points keeps the others, without examples.
    """
    domain = request.domain

    def on(table: list[list[int]]) -> Request:
        if isinstance(request.source, Problem):
            points = domain.points[: len(table)]
            return request.on(Problem.from_weights(table, domain.labels, points=points))
        sample = Sample(table)
        if _is_permuted(request):
            sample = sample.permuted()
        return replace(request, sampling=sampling_of(sample, None))

    fewer = on(rows)
    try:
        _ = fewer.specs
    except ExactlooError:
        points, labels = domain.shape
        if points > _MOST_EMPTIED:
            raise
        empty_rows = [[0] * labels] * (points - len(rows))
        return on(rows + empty_rows)
    return fewer
