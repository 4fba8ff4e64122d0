"""A table's columns, such as "sf(loo, 1/2)". They are parsed, and never evaluated as code."""

import re
import reprlib
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, Final

from exactloo.api.instability import NOTIONS, least_delta
from exactloo.base.errors import ExactlooError, unknown
from exactloo.base.exact import to_fraction, to_probability
from exactloo.model.quantities import quantity_named
from exactloo.results.distribution import Distribution
from exactloo.results.table import TableValue

FORMS: Final = {
    "mean": ["quantity"],
    "var": ["quantity"],
    "std": ["quantity"],
    "rms": ["quantity"],
    "cov": ["quantity, quantity"],
    "corr": ["quantity, quantity"],
    "cdf": ["quantity, t"],
    "sf": ["quantity, t"],
    "quantile": ["quantity, q"],
    "pmf": ["quantity", "quantity, value"],
    "instability": ["notion", "notion, beta"],
}
_MOMENTS: Final = ("mean", "var", "std", "rms", "cov", "corr")


@dataclass(frozen=True)
class Question:
    """What one column asks of each row."""

    text: str
    function: str
    names: tuple[str, ...]
    """The quantities that it is about."""
    number: Fraction | None = None
    absolute: bool = False
    notion: str | None = None

    @property
    def is_moment(self) -> bool:
        """Whether means and covariances can answer it."""
        return self.function in _MOMENTS and not self.absolute

    def answer(self, result: Any) -> TableValue:
        """From a distribution that has its quantities, or from their moments if those are enough."""
        if self.notion:
            return least_delta(result, self.notion, self.number or Fraction(0))
        if not self.is_moment:
            result = abs(result.marginal(*self.names)) if self.absolute else result.marginal(*self.names)
        cell: TableValue
        if self.function != "pmf":
            cell = getattr(result, self.function)(*self.names if self.number is None else [self.number])
        else:
            cell = dict(result.pmf) if self.number is None else result.prob(**{self.names[0]: self.number})
        return cell

    def rivals(self, result: Any) -> tuple[TableValue, ...]:
        """The other quantiles that rounding may have led to, since floats cannot tell a cdf from q itself."""
        if self.function != "quantile" or self.number is None or result.exact:
            return ()
        levels = (min(self.number * (1 + Fraction(sign, 10**11)), Fraction(1)) for sign in (-1, 1))
        return tuple(replace(self, number=level).answer(result) for level in levels)

    def terms(self, result: Any) -> float:
        """For a sum that may cancel, the size of its terms. Otherwise 0."""
        if self.function == "cov":
            return float(result.std(self.names[0])) * float(result.std(self.names[1]))
        if self.function == "mean" and not self.absolute and isinstance(result, Distribution):
            return float(abs(result.marginal(*self.names)).mean())
        return float(self.function == "corr")


def question_of(text: object) -> Question:
    """The column that this text names.

    >>> question_of("sf(abs(deviation), 0.1)").number
    Fraction(1, 10)
    """
    if not isinstance(text, str) or not (parts := re.fullmatch(r"(\w+)\s*\((.*)\)", text.strip(), re.DOTALL)):
        raise ExactlooError(
            f"a column is text such as 'mean(loo)' or 'sf(loo, 1/2)', not {reprlib.repr(text)}"
        )
    try:
        arguments = ["".join(argument.split()) for argument in parts[2].lower().split(",")]
        return _question(text.strip(), parts[1].lower(), arguments, parts[2].split(",")[-1])
    except ExactlooError as error:
        raise ExactlooError(f"in the column {text[:200]!r}: {error}") from None


def _question(text: str, function: str, arguments: list[str], last: str) -> Question:
    if function not in FORMS:
        raise unknown("function", function, FORMS)
    form = next((form for form in FORMS[function] if form.count(",") + 1 == len(arguments)), None)
    if form is None or not all(arguments):
        raise ExactlooError("write it as " + " or ".join(f"{function}({form})" for form in FORMS[function]))
    number, role = None, form.rpartition(" ")[2]
    if role not in ("quantity", "notion"):
        number = (to_probability if role == "q" else to_fraction)(last, role)
        arguments = arguments[:-1]
    if function == "instability":
        if arguments[0] not in NOTIONS:
            raise unknown("notion", arguments[0], NOTIONS)
        if number and number < 0:
            raise ExactlooError("beta must not be negative")
        return Question(text, function, NOTIONS[arguments[0]], number, notion=arguments[0])
    inner = re.fullmatch(r"abs\((.*)\)", arguments[0]) if len(arguments) == 1 else None
    names = (inner[1],) if inner else tuple(arguments)
    for name in names:
        quantity_named(name)
    return Question(text, function, names, number, absolute=bool(inner))
