"""A table's columns, such as "sf(loo, 1/2)". They are parsed, and never run as code."""

import re
import reprlib
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Final

from exactloo.api.instability import MEAN_NOTIONS, NOTIONS, least_delta
from exactloo.base.errors import ExactlooError, unknown
from exactloo.base.exact import to_fraction, to_probability
from exactloo.model.quantity_names import in_lower_case, operands_of
from exactloo.results.distribution import Distribution
from exactloo.results.moments import Summarised
from exactloo.results.table import TableValue

FORMS: Final = {
    "mean": ["quantity"],
    "var": ["quantity"],
    "std": ["quantity"],
    "rms": ["quantity"],
    "mse": ["quantity"],
    "cov": ["quantity, quantity"],
    "corr": ["quantity, quantity"],
    "cdf": ["quantity, t"],
    "sf": ["quantity, t"],
    "quantile": ["quantity, q"],
    "pmf": ["quantity", "quantity, value"],
    "instability": ["notion", "notion, beta"],
}
"""The functions that a column may use, each with the lists of arguments that it
takes."""
_MOMENTS: Final = ("mean", "var", "std", "rms", "mse", "cov", "corr")


@dataclass(frozen=True)
class TableColumn:
    """A parsed column such as "sf(loo, 1/2)": a function of one or two quantities."""

    text: str
    function: str
    names: tuple[str, ...]
    """The quantities whose distribution it needs."""
    number: Fraction | None = None
    """The numeric argument, if it has one: t, q, value or beta in `FORMS`."""
    absolute: bool = False
    """Whether the quantity is written inside abs()."""
    notion: str | None = None
    """The notion of stability, if the function is "instability"."""

    @property
    def is_moment(self) -> bool:
        """Whether means and covariances are enough for its value."""
        return self.function in _MOMENTS and not self.absolute

    @property
    def names_learners(self) -> bool:
        return any(
            operand.learners for name in self.names for operand in operands_of(name)
        )

    def value_in(self, result: Any) -> TableValue:
        """The column's value in a `Distribution`, or in `Moments` if `is_moment`."""
        if self.notion:
            return least_delta(result, self.notion, self.number or Fraction(0))
        if not self.is_moment:
            result = self._marginal(result)
        value: TableValue
        if self.function == "pmf" and self.number is None:
            value = dict(result.pmf)
        elif self.function == "pmf":
            value = result.prob(**{self.names[0]: self.number})
        elif self.function == "mse":
            value = result._answer(_mean_square(result, *self.names))
        elif self.number is None:
            value = getattr(result, self.function)(*self.names)
        else:
            value = getattr(result, self.function)(self.number)
        return value

    def near_quantiles(self, result: Any) -> tuple[TableValue, ...]:
        """For a quantile in floats, all the values that rounding could have given.

        A stored table may hold any of them, so `verify` accepts each.
        """
        if self.function != "quantile" or self.number is None or result.exact:
            return ()
        law = self._marginal(result)._law
        return tuple(law[row][0] for row in law.quantile_rows(self.number))

    def _marginal(self, result: Distribution) -> Distribution:
        marginal = result.marginal(*self.names)
        return abs(marginal) if self.absolute else marginal

    def term_size(self, result: Any) -> float:
        """The size of the terms whose sum is the value, if they may cancel, or else 0.

        The rounding error of a float is relative to this, and not to the value.
        """
        if self.function == "cov":
            return float(result.std(self.names[0])) * float(result.std(self.names[1]))
        if self.function == "corr":
            return 1.0
        is_signed_mean = self.function == "mean" and not self.absolute
        if is_signed_mean and isinstance(result, Distribution):
            return float(abs(result.marginal(*self.names)).mean())
        return 0.0


def _mean_square(result: Summarised, name: str) -> Fraction:
    index = result._index(name)
    return result._variance(index) + result._mean(index) ** 2


def column_named(text: object) -> TableColumn:
    """The column that this text names.

    >>> column_named("sf(abs(deviation), 0.1)").number
    Fraction(1, 10)
    """
    parts = None
    if isinstance(text, str):
        parts = re.fullmatch(r"(\w+)\s*\((.*)\)", text.strip(), re.DOTALL)
    if not parts:
        raise ExactlooError(
            "a column is text such as 'mean(loo)' or 'sf(loo, 1/2)', not "
            f"{reprlib.repr(text)}"
        )
    try:
        return _parsed(parts[0], parts[1].lower(), parts[2].split(","))
    except ExactlooError as error:
        raise ExactlooError(f"in the column {str(text)[:200]!r}: {error}") from None


def _parsed(text: str, function: str, written: list[str]) -> TableColumn:
    """The column, from its function and its arguments as they were written."""
    if function not in FORMS:
        raise unknown("function", function, FORMS)
    arguments = [in_lower_case("".join(argument.split())) for argument in written]
    by_length = {form.count(",") + 1: form for form in FORMS[function]}
    if len(arguments) not in by_length or not all(arguments):
        usages = [f"{function}({form})" for form in FORMS[function]]
        raise ExactlooError(f"write it as {' or '.join(usages)}")
    number = None
    role = by_length[len(arguments)].rpartition(" ")[2]
    if role not in ("quantity", "notion"):
        read = to_probability if role == "q" else to_fraction
        number = read(written[-1], role)
        arguments.pop()
    if function == "instability":
        (notion,) = arguments
        if notion not in NOTIONS:
            raise unknown("notion", notion, NOTIONS)
        if number is not None and notion in MEAN_NOTIONS:
            raise ExactlooError(f"{notion!r} takes no beta")
        if number and number < 0:
            raise ExactlooError("beta must not be negative")
        return TableColumn(text, function, NOTIONS[notion], number, notion=notion)
    inner = re.fullmatch(r"abs\((.*)\)", arguments[0])
    absolute = False
    if inner and len(arguments) == 1:
        arguments = [inner[1]]
        absolute = True
    for name in arguments:
        operands_of(name)  # This refuses an unknown quantity.
    return TableColumn(text, function, tuple(arguments), number, absolute)
