"""The `worst_case` call: the greatest value of a column over all problems."""

import math
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Any, Final, Unpack

from exactloo.api.choice import Choice, NoMethod
from exactloo.api.driver import Agenda, only_outcome
from exactloo.api.search import largest
from exactloo.api.tasks import DistributionTask, Task
from exactloo.arithmetic.forms import Form
from exactloo.base.arrays import listed
from exactloo.base.counting import compositions, power
from exactloo.base.errors import ExactlooError, TooLarge, warn
from exactloo.base.exact import Number, to_fraction, to_integer
from exactloo.base.one_call import one_call
from exactloo.base.spelling import spelt
from exactloo.base.text import count_text, decimal_text, fraction_text, size_text
from exactloo.methods.worst.means import means_of
from exactloo.methods.worst.outcomes import Outcomes, SquaredOutcomes
from exactloo.methods.worst.search import Bracket, Search
from exactloo.model.learners.learner import Restart
from exactloo.model.learners.several import Learners
from exactloo.model.problem import Problem, in_rows
from exactloo.model.request import Request
from exactloo.results.worst_case import WorstCase, float_above
from exactloo.runtime.options import Options, larger_budget
from exactloo.runtime.runner import Runner
from exactloo.studies.polynomials import (
    PolynomialArguments,
    PolynomialColumn,
    checked_options,
    resized,
)

_LEAST_GAP: Final = Fraction(1, 10**10)

_MOST_CELLS: Final = 256

_MOST_BYTES: Final = 2**30
"""For finding the polynomial. The search's own room is fixed, and under this too."""

_ROW_NANOSECONDS: Final = 1000
_TERM_NANOSECONDS: Final = 130
"""Decoding one outcome, and adding one monomial of one outcome to a form."""

_COEFFICIENT_NANOSECONDS: Final = 1500
_COEFFICIENT_BYTES: Final = 300
"""One coefficient of the polynomial until the search starts, besides its digits."""

_SYMMETRY_NANOSECONDS: Final = 8
"""Looking for symmetries, for one coefficient and each pair of cells."""

_PRODUCT_NANOSECONDS: Final = 4
_PACKED_NANOSECONDS: Final = 35
_EXPONENT_NANOSECONDS: Final = 400
"""In a product of forms: multiplying two short terms; one byte of the terms, if they
are packed into long numbers; and reading one exponent of the result."""


@one_call
def worst_case(
    learner: Learners | str,
    points: int | Iterable[Hashable],
    m: int,
    of: str = "mse(loo-true)",
    *,
    labels: int | Iterable[Hashable] = 2,
    gap: Number = 0.01,
    **options: Unpack[PolynomialArguments],
) -> WorstCase:
    """The greatest value of a table's column, over all problems of one shape.

    `points` and `labels` are their numbers, or lists of their names. The learner must
    ignore the order of its sample, and the column must be a polynomial in the problem's
    probabilities, or the root of one.

    The result's `lower` is the exact value on its `problem`, and `upper` is proved for
    every problem. The search ends when they differ by at most `gap` times `lower`. If
    the `budget` ends first, the call warns, and returns the bracket that was proved.

    The other options are `scoring`, `workers` and `progress`.

    >>> import exactloo as xl
    >>> found = xl.worst_case(xl.Majority(), 1, 2)
    >>> found.lower, found.problem.weights
    (Fraction(8, 27), ((2, 1),))
    >>> found.upper <= 1.01 * found.lower
    True
    """
    scoring, method, checked = checked_options("worst_case", options)
    _check_options(method, checked)
    gap = _checked_gap(gap)
    uniform = _uniform(points, labels)
    column = PolynomialColumn(of, uniform, learner, m, scoring)
    _check_request(column.request)
    task = _WorstCaseTask(column, column.request, gap, checked)
    bracket: Bracket = only_outcome(_WorstCaseAgenda([task], checked))
    weights = in_rows(bracket.weights, len(uniform.labels))
    problem = Problem.from_weights(weights, uniform.labels, points=uniform.points)
    found = WorstCase(
        column.request.on(problem),
        column.text,
        column.is_root,
        task.method_name,
        bracket.lower,
        float_above(bracket.upper, column.is_root),
        gap,
        bracket.is_closed,
    )
    if not found.closed:
        warn(_why_open(found, bracket))
    return found


def _why_open(found: WorstCase, bracket: Bracket) -> str:
    upper = decimal_text(found.upper, upwards=True)
    proved = f"{found.of} is proved to be at most {upper}"
    if bracket.is_too_fine:
        return (
            "the gap did not close, since it is finer than the search's rounding; "
            f"{proved}"
        )
    if bracket.is_out_of_time:
        return (
            f"the budget ended before the gap closed; {proved}. Ways out: "
            f"{larger_budget()}; a wider gap"
        )
    return f"the search ran out of room before the gap closed; {proved}"


def _check_options(method: object, options: Options) -> None:
    if not (isinstance(method, str) and method in ("auto", Outcomes.name)):
        raise ExactlooError(
            "worst_case needs every count vector, so its only method is counts, and "
            f"not {method!r}"
        )
    if options.checkpoint:
        raise ExactlooError(
            "worst_case takes no checkpoint, since its search cannot resume; with a "
            "budget, it returns what it has proved by then"
        )
    if options.executor is not None:
        raise ExactlooError(
            "worst_case takes no executor, since its search runs in this process"
        )


def _checked_gap(given: object) -> Fraction:
    gap = to_fraction(given, "gap")
    if not _LEAST_GAP <= gap <= 1:
        raise ExactlooError(
            f"gap must be from 1e-10 to 1, not {fraction_text(gap, 40)}; "
            f"{spelt(gap=0.01)} is 1%"
        )
    return gap


def _uniform(points: Any, labels: Any) -> Problem:
    """The problem of this shape in which all cells are equally likely."""
    rows, point_names = _count_and_names(points, "points", 1)
    columns, label_names = _count_and_names(labels, "labels", 2)
    if rows * columns > _MOST_CELLS:
        raise TooLarge(
            f"worst_case takes at most {_MOST_CELLS} points times labels, not "
            f"{count_text(rows * columns)}"
        )
    ones = [[1] * columns] * rows
    return Problem.from_weights(ones, label_names, points=point_names)


def _count_and_names(given: Any, name: str, least: int) -> tuple[int, Any]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        return to_integer(given, name, least), None
    if isinstance(given, range) and given[_MOST_CELLS:]:
        raise TooLarge(f"worst_case takes at most {_MOST_CELLS} points times labels")
    names = listed(given, name, "a number, or a list of names")
    return to_integer(len(names), f"the number of {name}", least), names


def _check_request(request: Request) -> None:
    for learner, spec in zip(request.learners, request.specs, strict=True):
        if spec.ordered:
            way_out = f". Way out: {spec.if_symmetric}" if spec.if_symmetric else ""
            raise ExactlooError(
                "worst_case needs a learner that ignores the order of its sample, "
                f"which {learner!r} may not{way_out}"
            )
    try:
        DistributionTask(request, Outcomes.name)
    except NoMethod as error:
        raise ExactlooError(
            f"worst_case needs the exact distribution on each count vector, but {error}"
        ) from None


def _product_nanoseconds(degree: int, cells: int, digits: int) -> int:
    """For two forms of this degree. FLINT multiplies term by term, or all at once."""
    terms = compositions(degree, cells)
    by_term = terms**2 * (_PRODUCT_NANOSECONDS + digits**2 // 64)
    if cells == 2:
        packed = 4 * degree * digits
    else:
        packed = power(degree, cells) * digits
    reading = compositions(2 * degree, cells) * cells * _EXPONENT_NANOSECONDS
    return min(by_term, packed * _PACKED_NANOSECONDS) + reading


class _WorstCaseTask(Task[Bracket]):
    """Finds the column's polynomial, and searches it with the rest of the budget."""

    result_kind = "worst case"
    method: Outcomes | SquaredOutcomes

    def __init__(
        self,
        column: PolynomialColumn,
        request: Request,
        gap: Fraction,
        options: Options,
    ) -> None:
        self.column = column
        self.gap = gap
        self.options = options
        super().__init__(request)

    def _choice(self, request: Request, method_name: str) -> Choice:
        choice = Choice()
        choice.ask(SquaredOutcomes if request.spec.squared else Outcomes, request)
        return choice

    def _answer(self, runner: Runner) -> Bracket:
        with runner.stage(1 / 2):
            form = self._polynomial(runner)
        allowed = math.inf
        if self.options.budget is not None:
            nanoseconds, _ = self.needs()
            allowed = float(self.options.budget * 10**9 - nanoseconds)
        gap = self.gap * (1 - Fraction(1, 1024))  # The rest is for rounding to floats.
        if self.column.is_root:
            gap = (1 + gap) ** 2 - 1
        with runner.stage(1 / 2):
            shape = self.request.domain.shape
            return Search(form, shape, gap, allowed, runner.report).bracket()

    def _polynomial(self, runner: Runner) -> Form:
        with runner.stage(1 / 2):
            listing = self.method.listed(runner)
        with runner.stage(1 / 2):
            integrands = self.column.integrands
            means = means_of(integrands, self.request, listing, runner.report)
        del listing  # A product of forms needs the room.
        return self.column.combined(means)

    def _result_from(self, answer: Bracket) -> Bracket:
        return answer

    def restart(self, finding: Restart) -> None:
        super().restart(finding)
        self.check_cost()

    # The cost.

    def needs(self) -> tuple[int, int]:
        """The nanoseconds and the bytes that come before the search."""
        column = self.column
        cells = len(self.request.cells)
        rows = self.method.likely_rows
        digits = self.method.row_bits // 8  # The bytes of one exact number.
        nanoseconds = self.cost.nanoseconds + rows * _ROW_NANOSECONDS
        for degree in column.moving_degrees:
            monomials = compositions(degree, cells + 1)
            nanoseconds += rows * monomials * (_TERM_NANOSECONDS + digits)
        degree = column.degree(self.request)
        if column.is_covariance:
            nanoseconds += _product_nanoseconds(degree // 2, cells, digits)
            digits *= 2
        coefficients = compositions(degree, cells)
        nanoseconds += coefficients * (_COEFFICIENT_NANOSECONDS + digits**2 // 5)
        nanoseconds += coefficients * cells**2 * _SYMMETRY_NANOSECONDS
        bytes_of_one = _COEFFICIENT_BYTES + 16 * cells + 5 * digits
        return nanoseconds, self.cost.memory + coefficients * bytes_of_one

    def fits(self, options: Options) -> bool:
        """Whether the polynomial leaves half of the budget for the search."""
        nanoseconds, memory = self.needs()
        return memory <= _MOST_BYTES and options.allows(2 * nanoseconds, memory)

    def check_cost(self) -> None:
        nanoseconds, memory = self.needs()
        job = f"finding the polynomial of {self.column.text}"
        if memory > _MOST_BYTES:
            ways = "; ".join(self._ways_out())
            advice = f". Ways out: {ways}" if ways else ""
            raise TooLarge(
                f"{job} would need about {size_text(memory)}, over the limit of "
                f"{size_text(_MOST_BYTES)}{advice}"
            )
        self.options.check_cost(job, nanoseconds, memory, self._ways_out())

    def _ways_out(self) -> Iterator[str]:
        request = self.method.request

        def works(m: int) -> bool:
            with suppress(ExactlooError):
                smaller = resized(request, m)
                task = _WorstCaseTask(self.column, smaller, self.gap, self.options)
                return task.fits(self.options)
            return False

        if m := largest(works, max(request.least_m, 1), request.m):
            yield f"a smaller m, such as {count_text(m)}"
        elif len(request.cells) > 2:
            yield "fewer points or labels"


class _WorstCaseAgenda(Agenda):
    def admit(self) -> None:
        (task,) = self.tasks
        assert isinstance(task, _WorstCaseTask)
        task.check_cost()
