"""How a statement is written down: its conditions, inequalities and demonstrations."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any, Final, Literal, TypeAlias

from exactloo.arithmetic.balls import Real, compare
from exactloo.base.text import fraction_text
from exactloo.model.learners.learner import Learner
from exactloo.model.problem import Problem
from exactloo.results.distribution import Distribution
from exactloo.theory.bounds import Form
from exactloo.theory.statements.case import Case
from exactloo.theory.statements.conditions import Condition

CheckVerdict: TypeAlias = Literal["holds", "vacuous", "violated", "not applicable"]

Reading: TypeAlias = Literal["printed", "corrected", "variant"]
"""What a view calls the form that was checked: the paper's own; ours, where the paper's
has a flaw; or ours, where we have not refuted the paper's."""

ZERO = Fraction(0)
HALF = Fraction(1, 2)
ONE = Fraction(1)

TYPO: Final = "typo, possibly our copy's"
"""The flaw of a misprint. Our copies of the papers are conversions to text, which may
have brought it in."""

_SIGNS: Final = {"<": (-1,), "<=": (-1, 0), "=": (0,), ">=": (0, 1), ">": (1,)}


@dataclass(frozen=True)
class Inequality:
    """One claim: `value`, which is exact, stands in this relation to `bound`."""

    quantity: str
    value: Fraction
    relation: Literal["<", "<=", "=", ">=", ">"]
    bound: Real
    span: tuple[Fraction, Fraction] = (ZERO, ONE)
    """The least and the most that the value could be. A claim that both satisfy is
    vacuous."""
    empty: bool = False
    """Whether the claim is vacuous for a reason that `span` does not show, such as
    delta = 1."""

    @property
    def verdict(self) -> CheckVerdict:
        def allows(value: Fraction) -> bool:
            return compare(value, self.bound) in _SIGNS[self.relation]

        if self.empty:
            return "vacuous"
        if not allows(self.value):
            return "violated"
        return "vacuous" if all(map(allows, self.span)) else "holds"


def quantile_within(
    law: Distribution, name: str, delta: Fraction, bound: Real, strict: bool = False
) -> Inequality:
    """The claim that a quantity's 1 - delta quantile is within the bound."""
    quantity = f"{fraction_text(1 - delta, 40)} quantile of {name}"
    return Inequality(
        quantity,
        law.quantile(1 - delta),
        "<" if strict else "<=",
        bound,
        empty=delta == 1,
    )


def gap_within(case: Case, bound: Real) -> Inequality:
    """The claim that |loo - true| is within the bound with probability 1 - delta."""
    return quantile_within(case.gap, "|loo - true|", case.delta, bound)


@dataclass(frozen=True)
class Demonstration:
    """A case on which `claims` checks a statement, and the verdict that it expects."""

    make: Callable[[], tuple[Problem, Learner]]
    m: int
    arguments: Mapping[str, Any] = field(default_factory=dict)
    form: Form = "corrected"
    expected: CheckVerdict = "holds"
    flaw: str = ""
    """What is wrong with the printed form, such as "typo"."""

    def and_printed(self, flaw: str = "") -> tuple["Demonstration", "Demonstration"]:
        """The printed form, which is violated if it has a flaw, and then this one."""
        expected: CheckVerdict = "violated" if flaw else "holds"
        printed = replace(self, form="printed", expected=expected, flaw=flaw)
        return printed, self


@dataclass(frozen=True)
class Statement:
    """A theorem, lemma or equation. `check` tests its conditions, then its claims."""

    name: str
    conditions: tuple[Condition, ...]
    inequalities: Callable[[Case], Iterator[Inequality]]
    """Yields the main inequality first. Like a condition, it may raise
    `Inapplicable`."""
    demonstrations: tuple[Demonstration, ...]
    parameters: tuple[str, ...] = ()
    """The arguments of `check`, such as "beta1", that this statement takes."""
    scaled: tuple[str, Callable[[Case], float | None]] | None = None
    """For an O or Omega claim: the name of the quantity that it keeps bounded, and its
    value in a case."""
    squared: bool = False
    """Whether the statement also applies to a learner with squared loss."""
    ours: Reading | Callable[[Case], Reading] = "printed"
    """What `form="corrected"` checks. A function gives it where that depends on the
    case."""
    credit: str = ""
    """The authors that the paper quotes the statement from, if it is not the paper's
    own."""

    def reading(self, case: Case) -> Reading:
        """What a view calls the form that is checked in this case."""
        if case.printed:
            return "printed"
        if callable(self.ours):
            return self.ours(case)
        return self.ours
