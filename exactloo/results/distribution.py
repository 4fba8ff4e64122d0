"""The joint distribution of some quantities, and the questions that it answers."""

import os
import reprlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, overload

import numpy as np

from exactloo.base.arrays import listed
from exactloo.base.column import Array, Column
from exactloo.base.errors import ExactlooError, require
from exactloo.base.exact import Number, reduced, to_flag, to_probability
from exactloo.base.sheet import Sheet, Viewed
from exactloo.base.spelling import spelt
from exactloo.base.text import counted, fraction_text
from exactloo.model.request import Request
from exactloo.model.user_statistic import FunctionRequest
from exactloo.results.events import mapped, name_of, rows_where
from exactloo.results.facts import facts_of
from exactloo.results.floats import meaning_of
from exactloo.results.law import LEAST_ACCURATE, Law, sums_to_one
from exactloo.results.moments import Summarised
from exactloo.results.output import write
from exactloo.results.plot_text import headline, set_title
from exactloo.results.plots import is_estimate_and_truth, plot_law
from exactloo.results.saved import check_savable, law_data, request_data, version_of
from exactloo.results.value_map import Pmf, ValueMap


class UnsureQuantile(ExactlooError):
    """Probabilities in floats cannot tell which value the quantile is."""


@dataclass(frozen=True, eq=False, repr=False)
class Distribution(Summarised, Viewed):
    """What `distribution` returns.

    Two are equal if their `of` and `pmf` are, however they were found. An event or
    function gets one `Fraction` for each quantity, in the order of `of`. A float that
    meets one of those means what its writer meant: 0.1 is 1/10.
    """

    _request: Request
    method: str
    _of: str | tuple[str, ...]
    _law: Law
    _steps: tuple[str, ...] = ()
    """The calls, such as "marginal(loo)", that derived this from the distribution of
    the request."""

    @property
    def of(self) -> str | tuple[str, ...]:
        return self._of

    @cached_property
    def pmf(self) -> Mapping[Any, Fraction | float]:
        """The positive probabilities, in order of their keys.

        The keys are values if `of` is one name, and otherwise tuples.
        """
        return Pmf(self._law, tuples=not isinstance(self.of, str))

    @overload
    def mean(self, name: str | None = None, *, by: None = None) -> Fraction | float: ...
    @overload
    def mean(
        self, name: str | None = None, *, by: str | Sequence[str]
    ) -> Mapping[Any, Fraction | float]: ...
    def mean(
        self, name: str | None = None, *, by: str | Sequence[str] | None = None
    ) -> Any:
        """The expected value, or a mapping from values of `by` to the means."""
        if by is None:
            return super().mean(name)
        if isinstance(by, str):
            means = self._law.means_by(self._index(name), [self._index(by)])
            return ValueMap((value, self._answer(mean)) for (value,), mean in means)
        names = listed(by, "by", "a quantity's name or a list of names")
        means = self._law.means_by(self._index(name), self._indices(names))
        return ValueMap((values, self._answer(mean)) for values, mean in means)

    def cdf(
        self, t: Number, name: str | None = None, *, inclusive: bool = True
    ) -> Fraction | float:
        """Pr[value <= t], or Pr[value < t] if not `inclusive`."""
        is_strict = not to_flag(inclusive, "inclusive")
        return self._probability(~self._above(t, name, inclusive=is_strict))

    def sf(
        self, t: Number, name: str | None = None, *, inclusive: bool = False
    ) -> Fraction | float:
        """Pr[value > t], or Pr[value >= t] if `inclusive`."""
        return self._probability(self._above(t, name, to_flag(inclusive, "inclusive")))

    def quantile(self, q: Number, name: str | None = None) -> Fraction:
        """The least value whose `cdf` is at least q.

        In floats, a `cdf` that equals q to 12 digits counts as equal to it.
        """
        level = _level(q)
        law = self._law.marginal([self._index(name)])
        rows = law.quantile_rows(level)
        if len(rows) > 2 or law.masses[rows[0]] < LEAST_ACCURATE:
            raise UnsureQuantile(
                f"the values near the {fraction_text(level, 40)} quantile are too "
                f"rare for floats to tell which it is; use {spelt(exact=True)}"
            )
        value: Fraction = law[rows[0]][0]
        return value

    def prob(
        self, event: Callable[..., Any] | None = None, **values: Number
    ) -> Fraction | float:
        """The probability of the event, and of these values of the named quantities."""
        rows, _ = self._rows(event, values)
        return self._probability(rows)

    def marginal(self, *names: str) -> "Distribution":
        """The distribution of these quantities alone. One name gives plain keys."""
        indices = self._indices(names)
        kept = tuple(self._names[index] for index in indices)
        of = kept if len(kept) > 1 else kept[0]
        law = self._law.marginal(indices)
        return self._derived(f"marginal({', '.join(kept)})", of, law)

    def given(
        self, event: Callable[..., Any] | None = None, **values: Number
    ) -> "Distribution":
        """The distribution given the event, and these values of named quantities."""
        rows, condition = self._rows(event, values)
        law = self._law.within(rows)
        if self.exact and not law.total:
            raise ExactlooError(
                f"given({condition}) conditions on an event of probability 0"
            )
        if law.total < LEAST_ACCURATE:
            raise ExactlooError(
                f"given({condition}) conditions on an event whose probability is 0 or "
                f"too small for floats; use {spelt(exact=True)}"
            )
        return self._derived(f"given({condition})", self.of, law)

    def map(
        self, function: Callable[..., Any], name: str | Sequence[str] | None = None
    ) -> "Distribution":
        """The distribution of a function's value.

        The function returns a number, or a tuple of numbers with a `name` for each.
        """
        columns, several = mapped(function, self._names, self._law)
        if name is None and several:
            names = [f"value_{i + 1}" for i in range(len(columns))]
        elif name is None:
            names = ["value"]
        elif isinstance(name, str):
            names = [name]
        else:
            names = listed(name, "name", "text or a list of names")
        are_texts = all(isinstance(each, str) for each in names)
        if not (are_texts and len(set(names)) == len(names) == len(columns)):
            raise ExactlooError(
                f"the function returns {counted(len(columns), 'number')}, so name must "
                f"give as many different names, not {reprlib.repr(name)}"
            )
        law = Law.merged(columns, self._law.masses, self._law.total)
        of = tuple(names) if several else names[0]
        return self._derived(f"map({name_of(function)})", of, law)

    def __abs__(self) -> "Distribution":
        """The distribution of the absolute values. The plain names still find them."""
        columns = [abs(column) for column in self._law.columns]
        law = Law.merged(columns, self._law.masses, self._law.total)
        if isinstance(self.of, str):
            return self._derived("abs", _absolute(self.of), law)
        return self._derived("abs", tuple(map(_absolute, self.of)), law)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a JSON file for `load`. A failure leaves any old file whole."""
        write(self, path, "json")

    def to_pandas(self, *, exact: bool = False) -> Any:
        """A data frame of the quantities and "probability"; floats unless `exact`."""
        rows: Any
        if to_flag(exact, "exact"):
            rows = list(self._law)
        else:
            rows = np.column_stack(self._law.floats())
        pandas = require("pandas", "to_pandas", "pandas")
        return pandas.DataFrame(rows, columns=[*self._names, "probability"])

    def to_scipy(self, name: str | None = None) -> Any:
        """One quantity as a `scipy.stats.rv_discrete`, in floats."""
        from exactloo.results.scipy_law import Discrete

        values, probabilities = self._law.marginal([self._index(name)]).floats()
        # Two may round to one float.
        distinct, places = np.unique(values[:, 0], return_inverse=True)
        return Discrete(values=(distinct, np.bincount(places, probabilities)))

    def plot(
        self,
        ax: Any = None,
        draws: Any = None,
        *,
        label: str | None = None,
        **style: Any,
    ) -> Any:
        """Plot one quantity or two, under any simulated `draws`. Returns the axes.

        `label` names the distribution in a legend, and `style` takes Matplotlib's
        properties of a line. An estimate against the true value gets the diagonal.
        """
        values, probabilities = self._law.floats()
        style["label"] = label
        names = self._names
        # The user's function may give any name to a number on any scale.
        is_mapped = any(step.startswith("map(") for step in self._steps)
        is_own = is_mapped or isinstance(self._request, FunctionRequest)
        has_diagonal = not is_own and is_estimate_and_truth(names)
        ax = plot_law(
            ax, names, values, probabilities, draws, style, has_diagonal=has_diagonal
        )
        facts = self._sheet().facts | headline(self._request.source)
        set_title(ax, facts, self._request.sampling.description())
        return ax

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Distribution):
            return NotImplemented
        return self.of == other.of and self._law.equals(other._law)

    def __hash__(self) -> int:
        return hash((self.of, len(self._law), self._law[0]))

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _sheet(self) -> Sheet:
        facts = facts_of(self._request, self.method)
        if self._steps:
            origin = ", ".join(self._request.names)
            facts["derived"] = f"from {origin} by {', then '.join(self._steps)}"
        columns = (*self._names, "probability")
        return Sheet(facts, columns, self._law, keys=len(self._names))

    def _saved(self) -> dict[str, Any]:
        check_savable(self._request.sampling)
        return {
            "version": version_of(self._request),
            "kind": "distribution",
            "request": request_data(self._request),
            "method": self.method,
            "derived": self._steps,
            "of": self.of,
            "rows": law_data(self._law),
        }

    def _mean(self, index: int) -> Fraction:
        return self._law.mean(index)

    def _covariance(self, one: int, other: int) -> Fraction:
        return self._law.covariance(one, other)

    def _indices(self, names: Sequence[str]) -> list[int]:
        indices = list(map(self._index, names))
        if not indices or len(set(indices)) < len(indices):
            raise ExactlooError(
                f"name one or more of {', '.join(self._names)}, each once"
            )
        return indices

    def _derived(
        self, step: str, of: str | tuple[str, ...], law: Law
    ) -> "Distribution":
        return replace(self, _of=of, _law=law, _steps=(*self._steps, step))

    def _above(self, t: Number, name: str | None, inclusive: bool) -> Array:
        """`[row]`: whether the quantity is above t, or equal to t if `inclusive`."""
        column = self._law.columns[self._index(name)]
        if isinstance(t, float | np.floating) and np.isinf(t):
            return np.full(len(self._law), t < 0)
        meant = meaning_of(t, "t")
        edge = meant.least if inclusive else meant.most
        return column.exceeds(edge, inclusive=inclusive)

    def _probability(self, rows: Array) -> Fraction | float:
        return self._answer(reduced(sum(self._law.weights[rows]), self._law.weight))

    def _rows(
        self, event: Callable[..., Any] | None, values: dict[str, Number]
    ) -> tuple[Array, str]:
        """The rows that meet a condition, and the condition as text."""
        if event is None and not values:
            raise ExactlooError(f"give an event, or a value such as {self._names[0]}=0")
        if event is None:
            rows = np.ones(len(self._law), bool)
            parts = []
        else:
            rows = rows_where(event, self._names, self._law)
            parts = [name_of(event)]
        for name, written in values.items():
            column = self._law.columns[self._index(name)]
            meant = meaning_of(written, name)
            rows &= column.exceeds(meant.least, inclusive=True)
            rows &= ~column.exceeds(meant.most)
            found = column.numerators[rows]
            # `verify` repeats the step from this text, so it names the value itself.
            value = meant.value
            if len(found):
                value = reduced(int(found[0]), column.denominator)
            parts.append(f"{name}={fraction_text(value, 40)}")
        return rows, ", ".join(parts)


def from_rows(
    request: Request,
    method: str,
    columns: Sequence[Column],
    masses: Array,
    denominator: int | None,
) -> Distribution:
    """A method's result, after checking that its probabilities sum to 1.

    There is a column for each of the request's names. Rows may be unsorted, repeated or
    of zero mass. The masses are Python integers over `denominator`, or floats if that
    is None.
    """
    total = 1.0 if denominator is None else int(denominator)
    if not sums_to_one(masses, total):
        raise ArithmeticError(
            f"the probabilities from {method} do not sum to 1; this is a bug in "
            "exactloo"
        )
    return Distribution(request, method, request.of, Law.merged(columns, masses, total))


def _absolute(name: str) -> str:
    """The name of a quantity's absolute value."""
    if name.startswith("abs("):
        return name
    return f"abs({name})"


def _level(q: Number) -> Fraction:
    """The level of a quantile: the least that q can mean, so that a tie reaches it."""
    level = to_probability(q, "q")
    meant = meaning_of(q, "q")
    # Near 1, the noise of a computed float must not swallow much of the upper tail.
    return max(meant.least, level - (1 - level) / 1000)
