"""The `curve` call: a column as an exact polynomial along a line of problems.

On the problems (1 - t) start + t end, a mean of degree D in the probabilities has the
degree D in t. So its exact values at D + 1 *nodes* determine it. Each is found by the
cheapest method, as in a table.
"""

import math
import reprlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import count, islice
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


def _check_ends(start: object, end: object) -> None:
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


def _simple_fractions() -> Iterator[Fraction]:
    """All fractions between 0 and 1, by their denominators.

    Small denominators keep the exact numbers short. Between the ends, all problems have
    the same cells, and so need the same kernel.
    """
    for bottom in count(2):
        for top in range(1, bottom):
            if math.gcd(top, bottom) == 1:
                yield Fraction(top, bottom)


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
        self.nodes = list(islice(_simple_fractions(), self._node_count(request)))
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
        """The task at a t whose denominator no node's much exceeds."""
        denominator = 2 + math.isqrt(10 * self._node_count(request) // 3)
        at_node = self._at(request, Fraction(1, denominator))
        return cheapest_task(at_node, [self.column.column], self.method)

    def _needs(self, typical: Task[Any]) -> tuple[int, int]:
        """The nanoseconds and the bytes of the whole curve."""
        nodes = self._node_count(typical.request)
        total = max(typical.request.sampling.total, nodes)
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
