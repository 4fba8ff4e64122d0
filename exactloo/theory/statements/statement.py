"""A row of the table of statements, and the inequalities that it yields."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, Final, Literal, TypeAlias

from exactloo.arithmetic.irrationals import Real, compare
from exactloo.base.text import fraction_text
from exactloo.model.learners.learner import Learner
from exactloo.model.problem import Problem
from exactloo.results.distribution import Distribution
from exactloo.theory.bounds import Form
from exactloo.theory.statements.case import Case
from exactloo.theory.statements.conditions import Condition

Verdict: TypeAlias = Literal["holds", "vacuous", "violated", "not applicable"]

ZERO, HALF, ONE = Fraction(0), Fraction(1, 2), Fraction(1)

_SIGNS: Final = {"<": (-1,), "<=": (-1, 0), "=": (0,), ">=": (0, 1), ">": (1,)}


@dataclass(frozen=True)
class Part:
    """One claim: `value`, which is exact, stands in this relation to `bound`."""

    quantity: str
    value: Fraction
    relation: Literal["<", "<=", "=", ">=", ">"]
    bound: Real
    span: tuple[Fraction, Fraction] = (ZERO, ONE)
    """The least and the most that the value could be."""
    empty: bool = False
    """Whether the claim says nothing for a reason that the span does not show."""

    @property
    def verdict(self) -> Verdict:
        def allows(value: Fraction) -> bool:
            return compare(value, self.bound) in _SIGNS[self.relation]

        if self.empty:
            return "vacuous"
        if not allows(self.value):
            return "violated"
        return "vacuous" if all(map(allows, self.span)) else "holds"


def likely(law: Distribution, name: str, delta: Fraction, bound: Real, strict: bool = False) -> Part:
    """With probability at least 1 - delta, a quantity is within the bound: that is, its quantile is."""
    quantity = f"{fraction_text(1 - delta, 40)} quantile of {name}"
    return Part(quantity, law.quantile(1 - delta), "<" if strict else "<=", bound, empty=delta == 1)


def gap_within(case: Case, bound: Real) -> Part:
    return likely(case.gap, "|loo - true|", case.delta, bound)


@dataclass(frozen=True)
class Example:
    """A row of `claims`."""

    make: Callable[[], tuple[Problem, Learner]]
    m: int
    arguments: Mapping[str, Any] = field(default_factory=dict)
    form: Form = "corrected"
    expected: Verdict = "holds"
    flaw: str = ""
    """The kind of thing that is wrong in print."""

    def and_printed(self, flaw: str) -> tuple["Example", "Example"]:
        """This, after its printed form, which is violated."""
        return Example(self.make, self.m, self.arguments, "printed", "violated", flaw), self


@dataclass(frozen=True)
class Statement:
    name: str
    conditions: tuple[Condition, ...]
    parts: Callable[[Case], Iterator[Part]]
    """The main one comes first. It may still find that the statement does not apply."""
    examples: tuple[Example, ...]
    parameters: tuple[str, ...] = ()
    scaled: tuple[str, Callable[[Case], float | None]] | None = None
    """For an O or Omega claim: the quantity that it keeps bounded, by name and at any size."""
    squared: bool = False
    """Whether it can speak of squared loss."""
