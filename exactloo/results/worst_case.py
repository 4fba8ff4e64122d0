"""The result of `worst_case`, and its saved file."""

import math
from dataclasses import dataclass
from decimal import ROUND_CEILING, Context, Decimal
from fractions import Fraction
from typing import Any, Final

from exactloo.base.errors import ExactlooError
from exactloo.base.exact import to_flag
from exactloo.base.sheet import Entry, Rounded, Sheet, in_floats
from exactloo.base.text import decimal_text, fraction_text
from exactloo.model.problem import Problem, summary
from exactloo.results.moments import root_of
from exactloo.results.of_column import OfColumn, shared_fields
from exactloo.results.saved import fraction_from

_SHOWN_DIGITS: Final = 10


def float_above(bound: Fraction, of_root: bool) -> float:
    """A float that is at least this number, or its root, and next to it."""
    with in_floats():
        above = float(root_of(bound) if of_root else bound)
        while Fraction(above) ** (2 if of_root else 1) < bound:
            above = math.nextafter(above, math.inf)
    return above


@dataclass(frozen=True, repr=False)
class WorstCase(OfColumn):
    """A column's greatest value over all problems lies from `lower` to `upper`."""

    _lower: Fraction
    """The polynomial's value on `problem`, before any root is taken."""
    upper: float
    """No problem has a greater value. This is proved, rounding included."""
    gap: Fraction
    """The share of `lower` by which `upper` was allowed to exceed it."""
    closed: bool
    """Whether the search reached that gap. The bracket is proved either way."""

    @property
    def problem(self) -> Problem:
        """The worst problem that was found."""
        return self._request.population

    @property
    def lower(self) -> Fraction | float:
        """The value on `problem`: a fraction, unless it is an irrational root."""
        return self._value(self._lower)

    def _upper_text(self) -> str:
        return decimal_text(self._shown_upper(), _SHOWN_DIGITS)

    def _shown_upper(self) -> Rounded:
        """Rounded up, so that what is printed is proved too."""
        upwards = Context(_SHOWN_DIGITS, ROUND_CEILING)
        return Rounded(upwards.plus(Decimal(self.upper)))

    def _sheet(self) -> Sheet:
        facts = self._facts({"problems": f"all on {summary(self.problem)}"})
        percent = f"{decimal_text(100 * self.gap)}%"
        if self.closed:
            facts["gap"] = f"closed to {percent}"
        else:
            facts["gap"] = f"NOT closed to {percent}: the search was cut short"
        rows: list[tuple[str, Entry]] = [
            ("lower, attained", self.lower),
            ("upper, proved", self._shown_upper()),
        ]
        problem = self.problem
        for point, chances in zip(problem.points, problem.joint, strict=True):
            for label, chance in zip(problem.labels, chances, strict=True):
                rows.append((f"Pr[point {point}, label {label}]", chance))
        # The exact value has m times the digits of a probability.
        return Sheet(facts, ("result", "value"), rows, keys=1, numbers="decimals")

    def _saved(self) -> dict[str, Any]:
        return self._saved_as("worst case") | {
            "lower": fraction_text(self._lower),
            "upper": self.upper,
            "gap": fraction_text(self.gap),
            "closed": self.closed,
        }


def worst_case_from(data: dict[str, Any]) -> WorstCase:
    """The result whose saved file has this data."""
    found = WorstCase(
        *shared_fields(data),
        fraction_from(data["lower"]),
        float(data["upper"]),
        fraction_from(data["gap"]),
        to_flag(data["closed"], "closed"),
    )
    if not float_above(found._lower, found.is_root) <= found.upper < math.inf:
        raise ExactlooError("its upper bound is below its lower, or is not finite")
    return found
