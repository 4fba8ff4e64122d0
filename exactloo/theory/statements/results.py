"""What `check` and `claims` return."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from types import MappingProxyType
from typing import Any, NamedTuple, NoReturn

from exactloo.arithmetic.balls import ball, precision
from exactloo.base.errors import ExactlooError
from exactloo.base.exact import reduced
from exactloo.base.sheet import Entry, Sheet, Style, Viewed, as_text
from exactloo.base.text import fraction_text
from exactloo.model.learners.learner import Learner
from exactloo.model.problem import Problem, summary
from exactloo.theory.statements.statement import (
    CheckVerdict,
    Demonstration,
    Inequality,
    Reading,
)

_LONGEST = 24
_COLUMNS = (
    "statement",
    "form",
    "m",
    "verdict",
    "expected",
    "value",
    "relation",
    "bound",
    "ratio",
    "flaw",
    "credit",
)


class Finding(NamedTuple):
    """One inequality of a statement, decided."""

    quantity: str
    verdict: CheckVerdict
    value: Fraction
    relation: str
    bound: Fraction | float
    ratio: float | None

    @classmethod
    def of(cls, inequality: Inequality) -> "Finding":
        with precision(128):  # Both sides may be too small for floats.
            bound = ball(inequality.bound)
            ratio = None
            if bound > 0:
                ratio = float(ball(inequality.value) / bound)
            return cls(
                inequality.quantity,
                inequality.verdict,
                inequality.value,
                inequality.relation,
                _rounded_bound(inequality),
                ratio,
            )

    @property
    def claim(self) -> str:
        value, bound = map(_number_text, (self.value, self.bound))
        return f"{self.quantity} is {value}, and should be {self.relation} {bound}"


def _rounded_bound(inequality: Inequality) -> Fraction | float:
    """An irrational bound as a float, or if it is too small for one, as a fraction."""
    if isinstance(inequality.bound, Fraction):
        return inequality.bound
    enclosed = ball(inequality.bound)
    if 0 < enclosed < sys.float_info.min:
        mantissa, exponent = map(int, enclosed.mid().man_exp())
        # A bound whose fraction would be far longer than the value's is left to round
        # to 0.
        if -exponent < 10**6 + 2 * inequality.value.denominator.bit_length():
            return reduced(mantissa, 2**-exponent)
    return float(inequality.bound)


def _number_text(number: Fraction | float) -> str:
    if isinstance(number, Fraction):
        return fraction_text(number, _LONGEST)
    return f"{number:.10g}"


@dataclass(frozen=True, repr=False)
class Check(Viewed):
    """What `check` returns. It has no truth value, since it may be "vacuous"."""

    statement: str
    form: str
    """The form that was checked. The view says "corrected" only if it mends a flaw."""
    problem: Problem
    learner: Learner
    m: int
    parts: tuple[Finding, ...]
    """Every inequality that was decided. `value` and `bound` are of the first violated,
    else the first."""
    _facts: dict[str, Entry]
    _obstacle: str = ""
    """The condition that fails, if the statement does not apply."""
    _scale: str = ""
    """The name of the quantity in `_scaled`."""
    _scaled: dict[int, float] = field(default_factory=dict)
    _reading: Reading | None = None
    """What the view shows in place of `form`."""
    _credit: str = ""
    """The authors that the paper quotes the statement from."""

    @property
    def _shown_form(self) -> str:
        return self._reading or self.form

    @property
    def _main(self) -> Finding | None:
        """The first finding that is violated, or else the first."""
        violated = [part for part in self.parts if part.verdict == "violated"]
        return next(iter(violated or self.parts), None)

    @property
    def verdict(self) -> CheckVerdict:
        return self._main.verdict if self._main else "not applicable"

    @property
    def value(self) -> Fraction | None:
        """The exact left side, or None if the statement does not apply."""
        return self._main.value if self._main else None

    @property
    def bound(self) -> Fraction | float | None:
        """The right side.

        An irrational one is rounded to a float, or to a fraction if it is too small for
        a float. The verdict was decided without rounding.
        """
        return self._main.bound if self._main else None

    @property
    def ratio(self) -> float | None:
        """value / bound, if the bound is positive."""
        return self._main.ratio if self._main else None

    @property
    def scaled(self) -> Mapping[int, float]:
        """For an O or Omega claim, the quantity that it keeps bounded, by size."""
        return MappingProxyType(self._scaled)

    @property
    def reason(self) -> str:
        """What was compared, or the condition that fails."""
        if not self._main:
            return self._obstacle
        reason = self._main.claim
        if self.verdict == "vacuous":
            reason += "; no outcome could break that"
        if self._scale:
            reason += "; what was checked is the finite core of an asymptotic claim"
        return reason

    def __bool__(self) -> NoReturn:
        raise ExactlooError(
            "a Check is neither true nor false, since it may be vacuous; compare its "
            "verdict"
        )

    def _sheet(self) -> Sheet:
        facts: dict[str, Entry] = {"statement": self.statement}
        if self._credit:
            facts["credit"] = f"{self._credit}, as quoted in the paper"
        facts |= {
            "form": self._shown_form,
            "verdict": self.verdict,
            "reason": self.reason,
            "problem": summary(self.problem),
            "learner": repr(self.learner),
            "m": self.m,
            **self._facts,
        }
        for m, scaled in self._scaled.items():
            facts[f"{self._scale}, m = {m}"] = scaled
        columns = Finding._fields if self.parts else ()
        return Sheet(facts, columns, self.parts, keys=len(Finding._fields))


@dataclass(frozen=True, repr=False)
class Claims(Viewed, Sequence[Check]):
    """What `claims` returns: a sequence of `Check`s."""

    _checks: tuple[Check, ...]
    _demonstrations: tuple[Demonstration, ...]

    @property
    def unexpected(self) -> tuple[Check, ...]:
        """The checks whose verdict is not the one that the manual gives."""
        pairs = zip(self._checks, self._demonstrations, strict=True)
        return tuple(
            check
            for check, demonstration in pairs
            if check.verdict != demonstration.expected
        )

    def __len__(self) -> int:
        return len(self._checks)

    def __getitem__(self, index: Any) -> Any:
        return self._checks[index]

    def __repr__(self) -> str:
        """Every row, with long fractions rounded."""
        style = Style(limit=_LONGEST, digits=6)
        sheet = self._sheet()
        return as_text(style.facts(sheet), style.table(sheet))

    def _sheet(self) -> Sheet:
        rows = list(map(_row, self._checks, self._demonstrations))
        facts: dict[str, Entry] = {
            "checks": len(self),
            "unexpected": len(self.unexpected),
        }
        return Sheet(facts, _COLUMNS, rows, len(_COLUMNS))


def _row(check: Check, demonstration: Demonstration) -> list[Entry]:
    relation = check._main.relation if check._main else None
    return [
        check.statement,
        check._shown_form,
        check.m,
        check.verdict,
        demonstration.expected,
        check.value,
        relation,
        check.bound,
        check.ratio,
        demonstration.flaw or None,
        check._credit or None,
    ]
