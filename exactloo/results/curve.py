"""The result of `curve`: its values, formula, maximum and crossings, and its file."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from typing import Any, Final, overload

import numpy as np
from flint import fmpq_poly

from exactloo.arithmetic.polynomials import (
    Root,
    from_flint,
    in_flint,
    polynomial_of,
    roots_of,
)
from exactloo.base.arrays import listed
from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError, unknown
from exactloo.base.exact import Number, to_fraction, to_probability
from exactloo.base.sheet import Entry, Sheet, Style, as_text, html_view, in_floats
from exactloo.base.text import counted, fraction_text
from exactloo.model.problem import Problem, summary
from exactloo.results.of_column import OfColumn, shared_fields
from exactloo.results.output import Typeset
from exactloo.results.plot_text import legend_below, literal, set_title
from exactloo.results.plots import axes, line_style
from exactloo.results.saved import fraction_from, problem_data, problem_from

_PLOTTED: Final = 400
"""Steps of t in a plot."""

_LONGEST_FORMULA: Final = 400
"""The characters that a view gives to the terms of a formula."""

_LISTED_CELLS: Final = 16
"""A view gives the weights of a problem without a title, if it has no more cells."""


@dataclass(frozen=True, repr=False)
class Curve(OfColumn, Typeset):
    """A column on the problems (1 - t) `start` + t `end`. Call it with any such t."""

    start: Problem
    end: Problem
    coefficients: tuple[Fraction, ...]
    """Of the polynomial in t, the lowest first. If `is_root`, it is under the root."""

    @cached_property
    def _polynomial(self) -> fmpq_poly:
        return polynomial_of(self.coefficients)

    def __getstate__(self) -> dict[str, Any]:
        """FLINT's polynomials cannot be pickled."""
        return {name: vars(self)[name] for name in self.__dataclass_fields__}

    def _at(self, t: Fraction) -> Fraction:
        return from_flint(self._polynomial(in_flint(t)))

    @overload
    def __call__(self, t: Number) -> Fraction | float: ...
    @overload
    def __call__(self, t: Array | list[Any] | tuple[Any, ...]) -> Array: ...
    def __call__(self, t: Any) -> Fraction | float | Array:
        """The exact value, unless it is an irrational root. Many t give floats."""
        if isinstance(t, np.ndarray) and not t.ndim:
            t = t.item()
        if isinstance(t, str) or not isinstance(t, Iterable):
            return self._value(self._at(to_probability(t, "t")))
        many = listed(t, "t", "a number, or a list of numbers")
        with in_floats():
            return np.array([self(each) for each in many], float)

    def maximum(self) -> tuple[Fraction | float, Fraction | float]:
        """The first t at which the curve is greatest, and its value there.

        They are floats if t is irrational.
        """
        slope = self._polynomial.derivative()
        ends = [Root(Fraction(t), Fraction(t)) for t in (0, 1)]
        places = sorted([*ends, *roots_of(slope)])
        heights = {place: self._at(place.low) for place in places}
        highest = max(heights.values())

        def shortfall(place: Root) -> Fraction:
            """The most that the curve rises from `low` to the turn itself."""
            rise = from_flint(slope(in_flint(place.low))) * (place.high - place.low)
            return max(rise, Fraction(0))

        best = next(at for at in places if heights[at] + shortfall(at) >= highest)
        height = heights[best]
        if best.low == best.high:
            return best.value, self._value(height)
        if height < 0 <= height + shortfall(best):  # The curve touches 0 there.
            height = Fraction(0)
        with in_floats():
            return best.value, float(self._value(height))

    def crossings(self, other: "Curve | Number") -> list[Fraction | float]:
        """Each t at which this curve passes from one side of another to the other.

        `other` may be a number. Curves that only touch, or meet at an end, do not
        cross there. An irrational t is a float.
        """
        if not isinstance(other, Curve):
            level = to_fraction(other, "other, unless it is a Curve,")
            other = replace(self, coefficients=(level,), is_root=False)
        # The curves can change sides only where this is 0.
        if self.is_root == other.is_root:
            difference = self._polynomial - other._polynomial
        else:
            difference = self._square() - other._square()
        roots = roots_of(difference)
        highs = [Fraction(0), *(root.high for root in roots)]
        lows = [*(root.low for root in roots), Fraction(1)]
        between = [(high + low) / 2 for high, low in zip(highs, lows, strict=True)]
        is_above = [self._signed_square(t) > other._signed_square(t) for t in between]
        return [
            root.value
            for root, (before, after) in zip(roots, pairwise(is_above), strict=True)
            if before != after
        ]

    def _square(self) -> fmpq_poly:
        return self._polynomial if self.is_root else self._polynomial**2

    def _signed_square(self, t: Fraction) -> Fraction:
        """A rational number that is in the same order as the curve's values."""
        value = self._at(t)
        return value if self.is_root else value * abs(value)

    def plot(self, ax: Any = None, *, label: str | None = None, **style: Any) -> Any:
        """Plot the curve against t. Returns the axes."""
        style = line_style(style | {"label": label})
        ax = axes(ax)
        grid = np.array([Fraction(step, _PLOTTED) for step in range(_PLOTTED + 1)])
        ax.plot(grid.astype(float), self(grid), **style)
        column = literal(self.of)
        if ax.get_ylabel() not in ("", column):  # Another column is there already.
            column = "value"
        ax.set(xlabel="t", ylabel=column, xlim=(0, 1))
        if label is not None:
            legend_below(ax)
        start = self.start._title or _short_weights(self.start) or "start"
        end = self.end._title or _short_weights(self.end) or "end"
        line = f"t = 0: {start}; t = 1: {end}"
        set_title(ax, self._facts({"problem": line}))
        return ax

    # The formula.

    def formula(self, format: str = "text") -> str:
        """The exact formula, as "text" or as "latex" for a mathematical environment."""
        if format not in ("text", "latex"):
            raise unknown("format", format, ("text", "latex"))
        return self._written(format, fraction_text)

    def _written(
        self, format: str, number: Callable[[Fraction], str], longest: float = np.inf
    ) -> str:
        """Terms beyond the `longest` text are left out.

        They are not rounded, since they may cancel in many digits.
        """
        write_term = _latex_term if format == "latex" else _text_term
        terms = [(power, a) for power, a in enumerate(self.coefficients) if a]
        text = ""
        for done, (power, coefficient) in enumerate(terms):
            term = write_term(number(abs(coefficient)), power)
            if len(text) + len(term) > longest:
                rest = f"({counted(len(terms) - done, 'long term')})"
                if format == "latex":
                    rest = rf"\text{{{rest}}}"
                text = f"{text} + {rest}" if text else rest
                break
            if text:
                text += " - " if coefficient < 0 else " + "
            elif coefficient < 0:
                text = "-"
            text += term
        text = text or "0"
        if not self.is_root:
            return text
        return rf"\sqrt{{{text}}}" if format == "latex" else f"sqrt({text})"

    def _latex(self, style: Style) -> str:
        return self._written("latex", style.entry)

    # The views.

    def _line_facts(self) -> dict[str, Entry]:
        return self._facts(
            {"t = 0": _described(self.start), "t = 1": _described(self.end)}
        )

    def _sheet(self) -> Sheet:
        facts = self._line_facts()
        facts["formula"] = self._written("text", fraction_text, _LONGEST_FORMULA)
        heading = "coefficient under the root" if self.is_root else "coefficient"
        rows = list(enumerate(self.coefficients))
        return Sheet(facts, ("power", heading), rows, keys=1)

    def __repr__(self) -> str:
        return as_text(Style().facts(self._sheet()), [])

    def _repr_latex_(self) -> str:
        return f"${self._written('latex', fraction_text, _LONGEST_FORMULA)}$"

    def _repr_html_(self) -> str:
        facts = html_view(Sheet(self._line_facts()))
        return f"{facts}\n<p>{self._repr_latex_()}</p>"

    def _saved(self) -> dict[str, Any]:
        return self._saved_as("curve") | {
            "start": problem_data(self.start),
            "end": problem_data(self.end),
            "coefficients": list(map(fraction_text, self.coefficients)),
        }


def curve_from(data: dict[str, Any]) -> Curve:
    """The result whose saved file has this data."""
    start = problem_from(data["start"])
    end = problem_from(data["end"])
    coefficients = tuple(map(fraction_from, data["coefficients"]))
    if not (isinstance(start, Problem) and isinstance(end, Problem) and coefficients):
        raise ExactlooError("it needs two problems, and at least one coefficient")
    return Curve(*shared_fields(data), start, end, coefficients)


def _text_term(size: str, power: int) -> str:
    if not power:
        return size
    variable = "t" if power == 1 else f"t^{power}"
    return variable if size == "1" else f"{size} {variable}"


def _latex_term(size: str, power: int) -> str:
    size = re.sub(r"(\d+)/(\d+)", r"\\frac{\1}{\2}", size)
    size = re.sub(r"e\+?(-?\d+)", r" \\times 10^{\1}", size)
    return re.sub(r"t\^(\d+)", r"t^{\1}", _text_term(size, power))


def _short_weights(problem: Problem) -> str | None:
    cells = len(problem.points) * len(problem.labels)
    if cells > _LISTED_CELLS or problem.total >= 10**6:
        return None
    return str(list(map(list, problem.weights)))


def _described(problem: Problem) -> str:
    if not problem._title and (weights := _short_weights(problem)):
        return summary(problem, f"weights {weights}")
    return summary(problem)
