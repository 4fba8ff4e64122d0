"""The `curve` call: a column as an exact polynomial along a line of problems.

On the problems (1 - t) start + t end, a mean of degree D in the probabilities has the
degree D in t. So its exact values at D + 1 *nodes* determine it. Each is found by the
cheapest method, as in a table.
"""

import heapq
import math
import reprlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import islice
from typing import Any, Final, Unpack

from exactloo.api.driver import Agenda, outcomes
from exactloo.api.run import Run
from exactloo.api.search import largest
from exactloo.api.tasks import DistributionTask, MomentsTask, Task
from exactloo.arithmetic.polynomials import from_flint, through
from exactloo.base.errors import ExactlooError
from exactloo.base.one_call import one_call
from exactloo.base.text import count_text
from exactloo.io.weights import Weights
from exactloo.model.learners.several import Learners
from exactloo.model.problem import Problem
from exactloo.model.request import Request
from exactloo.results.curve import Curve
from exactloo.runtime.options import Options
from exactloo.studies.polynomials import (
    PolynomialArguments,
    PolynomialColumn,
    checked_options,
    resized,
)
from exactloo.studies.rows import cheapest_task

_NODE_NANOSECONDS: Final = 2_000_000
"""Planning one node's job, and reading its result."""


@one_call
def curve(
    start: Problem,
    end: Problem,
    learner: Learners | str,
    m: int,
    of: str = "mean(loo)",
    **options: Unpack[PolynomialArguments],
) -> Curve:
    """A column as an exact function of t, on the problems (1 - t) start + t end.

    The column must be a polynomial in the problem's probabilities, or the root of one.
    The two problems must have the same points and labels. The options include `scoring`
    and `method`, and the `budget` is for the whole curve.

    >>> import exactloo as xl
    >>> tails, heads = xl.Problem.coin(0), xl.Problem.coin(1)
    >>> error = xl.curve(tails, heads, xl.Majority(), 2, "mse(loo-true)")
    >>> error.formula()
    '2 t - 4 t^2 + 2 t^3'
    >>> error.maximum()
    (Fraction(1, 3), Fraction(8, 27))
    """
    scoring, method, checked = checked_options("curve", options)
    _check_ends(start, end)
    column = PolynomialColumn(
        of, mixture(start, end, Fraction(1, 2)), learner, m, scoring
    )
    agenda = _CurveAgenda(start, end, column, method, checked)
    by_node = list(outcomes(agenda))
    means = [through(agenda.nodes, each) for each in zip(*by_node, strict=True)]
    coefficients = tuple(map(from_flint, column.combined(means).coeffs()))
    methods = ", ".join(sorted({task.method_name for task in agenda.tasks}))
    return Curve(
        column.request,
        column.text,
        column.is_root,
        methods,
        start,
        end,
        coefficients or (Fraction(0),),
    )


def mixture(start: Problem, end: Problem, t: Fraction) -> Problem:
    """(1 - t) start + t end. It keeps all that a learner may know of their points."""
    of_start = (t.denominator - t.numerator) * end.total
    of_end = t.numerator * start.total
    weights = [
        of_start * one + of_end * other
        for rows in zip(start.weights, end.weights, strict=True)
        for one, other in zip(*rows, strict=True)
    ]
    given = Weights(
        weights,
        points=start.points,
        labels=start.labels,
        frame=start._frame,
        orders=start._orders,
        headings=start._headings,
    )
    return object.__new__(Problem)._fill(given)


def _check_ends(start: Problem, end: Problem) -> None:
    for name, problem in ("start", start), ("end", end):
        if not isinstance(problem, Problem):
            kind = type(problem).__name__
            raise ExactlooError(f"{name} must be a Problem, not a {kind}")
    for name in "points", "labels":
        one = getattr(start, name)
        other = getattr(end, name)
        if one != other:
            raise ExactlooError(
                f"start and end must have the same {name} in the same order, but have "
                f"{reprlib.repr(one)} and {reprlib.repr(other)}"
            )
    if start._orders != end._orders:
        raise ExactlooError(
            "start and end must state the same order of their points' words, since a "
            "learner may use it"
        )
    features = _features_of(start)
    others = _features_of(end)
    if features != others and set(features) == set(others):
        raise ExactlooError(
            "start and end must have their features in the same order, but have "
            f"{reprlib.repr(features)} and {reprlib.repr(others)}"
        )


def _features_of(problem: Problem) -> tuple[Any, ...]:
    """The names of the columns that its points were made of, if they had any."""
    return problem._headings or tuple(getattr(problem._frame, "columns", ()))


def _node(start: Problem, end: Problem, a: int, b: int) -> Fraction:
    """The t of the problem with a times the weights of start, plus b times end's."""
    return Fraction(b * end.total, a * start.total + b * end.total)


def lightest_nodes(start: Problem, end: Problem) -> Iterator[Fraction]:
    """All nodes strictly between 0 and 1, by the total weight of their problems.

    Small totals keep the exact numbers short. Between the ends, all problems have the
    same cells, and so need the same kernel.
    """
    pairs = [(start.total + end.total, 1, 1)]
    while True:
        _, a, b = heapq.heappop(pairs)
        yield _node(start, end, a, b)
        # Each coprime pair comes from just one other, as in Euclid's algorithm.
        for c, d in (a + b, b), (a, a + b):
            heapq.heappush(pairs, (c * start.total + d * end.total, c, d))


class _CurveAgenda(Agenda):
    """A task for each node. They are made only if a typical one shows that they fit."""

    def __init__(
        self,
        start: Problem,
        end: Problem,
        column: PolynomialColumn,
        method: str,
        options: Options,
    ) -> None:
        super().__init__([], options)
        self.start = start
        self.end = end
        self.column = column
        self.method = method
        request = column.request
        typical = self._typical_task(request)
        resumes = options.checkpoint is not None and options.checkpoint.is_file()
        if not (resumes and typical.cost.is_possible):
            self._check_cost(request, *self._needs(typical))
        nodes = lightest_nodes(start, end)
        self.nodes = list(islice(nodes, self._node_count(request)))
        samplings = (self._at(request, t).sampling for t in self.nodes)
        self.tasks = [typical.changed(sampling=each) for each in samplings]

    def _at(self, request: Request, t: Fraction) -> Request:
        return request.on(mixture(self.start, self.end, t))

    def _node_count(self, request: Request) -> int:
        return max(self.column.degrees(request)) + 1

    def opened(self) -> Run:
        """A checkpoint keeps the kind of task that started each node."""
        run = super().opened()
        tasks = list(self.tasks)
        for index, task in enumerate(tasks):
            for kind in DistributionTask, MomentsTask:
                name = run.name(task.request, kind.result_kind)
                if not isinstance(task, kind) and run.follow(name, bool):
                    tasks[index] = kind(task.request, self.method)
        self.tasks = tasks
        return run

    def admit(self) -> None:
        new = [task for task in self.tasks if not task.resumed]
        if new:
            nanoseconds = sum(task.cost.nanoseconds for task in new)
            memory = max(task.cost.memory for task in new)
            self._check_cost(new[0].method.request, nanoseconds, memory)

    def outcome(self, task: Task[Any], results: Iterator[Any]) -> Sequence[Fraction]:
        return self.column.means_in(super().outcome(task, results))

    # The cost.

    def _typical_task(self, request: Request) -> Task[Any]:
        """The task on a problem whose total weight no node's much exceeds."""
        nodes = self._node_count(request)
        light, heavy = sorted([self.start.total, self.end.total])
        # About 0.3 T^2 / (light * heavy) coprime pairs have a total of at most T.
        times = 1 + min(math.isqrt(10 * nodes * heavy // (3 * light)), nodes)
        if self.start.total == light:
            t = _node(self.start, self.end, times, 1)
        else:
            t = _node(self.start, self.end, 1, times)
        at_node = self._at(request, t)
        return cheapest_task(at_node, [self.column.column], self.method)

    def _needs(self, typical: Task[Any]) -> tuple[int, int]:
        """The nanoseconds and the bytes of the whole curve."""
        nodes = self._node_count(typical.request)
        of_both_ends = math.lcm(self.start.total, self.end.total)
        total = max(typical.request.sampling.total, of_both_ends, nodes)
        digits = nodes * total.bit_length() // 8  # Of one coefficient.
        each = typical.cost.nanoseconds + _NODE_NANOSECONDS + nodes * digits
        return nodes * each, typical.cost.memory + 40 * nodes * digits

    def _check_cost(self, request: Request, nanoseconds: int, memory: int) -> None:
        nodes = count_text(self._node_count(request))
        job = f"this curve, from its values on {nodes} problems,"
        self.options.check_cost(job, nanoseconds, memory, self._ways_out(request))

    def _ways_out(self, request: Request) -> Iterator[str]:
        def works(m: int) -> bool:
            with suppress(ExactlooError):
                typical = self._typical_task(resized(request, m))
                return self.options.allows(*self._needs(typical))
            return False

        if m := largest(works, max(request.least_m, 1), request.m):
            yield f"a smaller m, such as {count_text(m)}"
