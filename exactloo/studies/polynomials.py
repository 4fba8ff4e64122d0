"""A table's column as a polynomial in the cells' probabilities.

A mean over samples is a polynomial if the value on each sample is one. Each example
that is drawn adds 1 to the degree. A probability is the mean of 0 or 1, and a
covariance is E[XY] - E[X] E[Y]. `worst_case` finds those means on all problems at once,
and `curve` from their values on a few.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any, Final, NoReturn, TypeVar

import numpy as np

from exactloo.api.instability import MEAN_NOTIONS, positions_of
from exactloo.base.column import Array, Column, integers
from exactloo.base.errors import ExactlooError, unknown
from exactloo.base.exact import to_flag
from exactloo.base.spelling import spelt
from exactloo.methods.worst.means import examples_drawn
from exactloo.model.learners.several import as_learner
from exactloo.model.moving import Moving, NotPolynomial, degree_of, moves
from exactloo.model.problem import Problem
from exactloo.model.request import Request
from exactloo.model.scores import Scoring
from exactloo.model.statistics import Statistic, Term
from exactloo.results.table import Pair
from exactloo.runtime.options import OptionArguments, Options
from exactloo.studies.columns import TableColumn, column_named
from exactloo.studies.names import learners_named
from exactloo.studies.rows import check_for_instability

Polynomial = TypeVar("Polynomial", bound=Any)

_UNDER_THE_ROOT: Final = {"rms": "mse", "std": "var"}

_NO_POLYNOMIAL: Final = {
    "corr": "it is a ratio of polynomials; ask for cov",
    "quantile": "it jumps from one value to the next; ask for cdf or sf",
}


class PolynomialArguments(OptionArguments, total=False):
    """The options of `worst_case` and `curve`."""

    scoring: Scoring
    method: str


def checked_options(call: str, given: Mapping[str, Any]) -> tuple[Any, Any, Options]:
    """The `scoring`, the `method` and the other options of one of the two calls."""
    others = dict(given)
    if not to_flag(others.pop("exact", True), "exact"):
        raise ExactlooError(
            f"{call} takes no {spelt(exact=False)}: its polynomial is always exact"
        )
    if others.pop("class_sizes", None) is not None:
        raise ExactlooError(
            f"{call} takes no class_sizes: with those, a mean is a ratio of "
            "polynomials in the probabilities"
        )
    known = list(PolynomialArguments.__annotations__)
    for name in others.keys() - known:
        raise unknown("option", name, known)
    scoring = others.pop("scoring", "error")
    method = others.pop("method", "auto")
    return scoring, method, Options.checked(**others)


class PolynomialColumn:
    """A column, checked to be one polynomial in the probabilities, or the root of one.

    A learner sees only a `Domain`, so no fit on a given sample depends on the problem.
    """

    def __init__(
        self, text: object, problem: Problem, learner: Any, m: Any, scoring: Any
    ) -> None:
        """`problem` must have all cells that the polynomial is to cover."""
        column = column_named(text)
        self.text = column.text
        self.is_root = column.function in _UNDER_THE_ROOT
        function = _UNDER_THE_ROOT.get(column.function, column.function)
        arguments = column.text[len(column.function) :]
        self.column = replace(column, text=function + arguments, function=function)
        """The column whose value is the polynomial."""
        self._check_function()
        self.request = _request(self.column, problem, learner, m, scoring)
        self._check_request()
        try:
            self.moving_degrees = self._moving_degrees()
            """For each of `integrands`: its degree on one sample."""
        except NotPolynomial as reason:
            self._refuse(str(reason))

    @property
    def is_covariance(self) -> bool:
        return self.column.function in ("var", "cov")

    def degrees(self, request: Request) -> list[int]:
        """Of the means of `integrands`, for this column's request at any size."""
        return [examples_drawn(request) + each for each in self.moving_degrees]

    def degree(self, request: Request) -> int:
        """Of the column's own polynomial, at most."""
        degrees = self.degrees(request)
        if self.is_covariance:  # The product of the two means has the most terms.
            return degrees[1] + degrees[-1]
        return degrees[0]

    def integrands(self, values: Sequence[Column]) -> list[Column]:
        """What is averaged over samples, given the values of the quantities."""
        column = self.column
        if column.absolute:
            values = [abs(value) for value in values]
        x = values[0]
        number = column.number or Fraction(0)
        match column.notion or column.function:
            case name if name in ("mean", *MEAN_NOTIONS):
                return [x]
            case "mse":
                return [x * x]
            case "var" | "cov":
                return [x * values[-1], *values]
            case "pmf":
                event = x.exceeds(number, inclusive=True) & ~x.exceeds(number)
            case "cdf":
                event = ~x.exceeds(number)
            case "overestimate":
                event = ~x.exceeds(-number, inclusive=True)
            case _:  # sf, and the other notions of instability.
                event = x.exceeds(number)
        return [_indicator(event)]

    def means_in(self, result: Any) -> list[Any]:
        """The means of `integrands` in one problem's distribution or moments."""
        value: Any = self.column.value_in(result)
        if not self.is_covariance:
            return [value]
        means: list[Any] = [
            replace(self.column, function="mean", names=(name,)).value_in(result)
            for name in self.request.names
        ]
        return [value + means[0] * means[-1], *means]

    def combined(self, means: Sequence[Polynomial]) -> Polynomial:
        """The column's polynomial, from those of the means of `integrands`."""
        polynomial = means[0]
        if self.is_covariance:
            polynomial = polynomial - means[1] * means[-1]
        return polynomial

    def _check_function(self) -> None:
        column = self.column
        if column.function in _NO_POLYNOMIAL:
            self._refuse(_NO_POLYNOMIAL[column.function])
        if column.function == "pmf" and column.number is None:
            self._refuse("it is a whole distribution; name a value, as in pmf(loo, 0)")
        if column.notion == "training":
            self._refuse(
                "it is the larger of two; ask for instability(cv) and for "
                "instability(overlap)"
            )

    def _check_request(self) -> None:
        request = self.request
        if self.column.notion and positions_of(request) > 1:
            self._refuse(
                "it is the largest of several, one for each position, since the "
                "learner may depend on the order of its sample"
            )
        has_risk = any(each.term is Term.RISK for each in request.statistics)
        if has_risk and not request.score.is_linear:
            self._refuse(f"{request.score.kind} on the problem is a ratio")

    def _moving_degrees(self) -> list[int]:
        """Apply the definitions to one made-up sample. Its values do not matter."""
        zero = Column(integers([0]), 1)
        statistics: dict[Statistic, Array | Column] = {
            each: Moving.weighing([zero]) if moves(each) else zero
            for each in self.request.statistics
        }
        return list(map(degree_of, self.integrands(self.request.values(statistics))))

    def _refuse(self, reason: str) -> NoReturn:
        raise ExactlooError(
            f"{self.text} is not one polynomial in the problem's probabilities: "
            f"{reason}"
        ) from None


def _indicator(event: Array) -> Column:
    return Column(event.astype(np.int64).astype(object), 1)


def _request(
    column: TableColumn, problem: Problem, learner: Any, m: Any, scoring: Any
) -> Request:
    made = as_learner(learners_named(learner, problem))
    pair = Pair("", "", problem, made).under(scoring=scoring)
    if column.notion:
        check_for_instability(pair)
    names = tuple(dict.fromkeys(column.names))
    try:
        return pair.request(m, names, exact=True)
    except ExactlooError:
        pair.request(m, names, exact=False)  # Any other fault comes again here.
    raise ExactlooError(
        f"{made!r} has no exact chances, so its polynomial has no exact coefficients; "
        "for Gibbs, give a base in place of a temperature"
    )


def resized(request: Request, m: int) -> Request:
    """The same request on m examples, for a refusal to cost."""
    return replace(request, sampling=request.sampling.resized(m), position=m - 1)
