"""The Gibbs rule: a hypothesis's chance falls geometrically with its mistakes.

Only ratios of weights matter. So both choosers work with the *excess* of a hypothesis:
its mistakes, less the fewest that any hypothesis of positive prior makes. The weight of
h is then prior[h] * base^excess(h).
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Context, Decimal, localcontext
from fractions import Fraction
from typing import Any, Final, NamedTuple

import numpy as np

from exactloo.base.arrays import listed
from exactloo.base.column import Array, Column
from exactloo.base.errors import ExactlooError
from exactloo.base.exact import Number, to_fraction, to_probability
from exactloo.base.spelling import spelt
from exactloo.base.text import counted, fraction_text
from exactloo.jit.compiling import compiled
from exactloo.model.learners.erm import count_correct
from exactloo.model.learners.hypotheses import Hypotheses, Table
from exactloo.model.learners.learner import (
    TOSS,
    Chooser,
    Learner,
    LearnerSpec,
    Listed,
    Scores,
)
from exactloo.model.learners.vectors import plain_number
from exactloo.model.problem import Domain

_TABULATED_POWERS: Final = 256
_LONGEST_SETTING: Final = 80
"""In characters. A `repr` leaves out a longer one."""
_LARGEST_PRIOR_RATIO: Final = 10**280
"""Of the largest prior weight to the least positive one, in floats. It leaves room to
add the weights up."""


@dataclass(frozen=True, init=False, repr=False)
class Gibbs(Learner):
    """Draws hypothesis h with chance in proportion to `prior[h] * base**mistakes(h)`.

    Give `base`, from 0 to 1, or `temperature`, which means base = exp(-1/temperature)
    and needs `exact=False`. At 0, only the fewest mistakes are drawn. The prior is
    uniform by default, and need not sum to 1.

    >>> Gibbs([[0, 0], [0, 1]], base=0.5, prior=[2, 1])
    Gibbs([[0, 0], [0, 1]], base='1/2', prior=[2, 1])
    """

    _class: Hypotheses
    temperature: Fraction | None
    """None if the base is rational, as it is at the temperatures 0 and infinity."""
    base: Fraction | None
    """None if it is the irrational exp(-1/temperature)."""
    prior: tuple[Fraction, ...] | None

    def __init__(
        self,
        hypotheses: Table | Hypotheses,
        temperature: Number | None = None,
        base: Number | None = None,
        prior: Iterable[Number] | None = None,
    ) -> None:
        checked = Hypotheses.of(hypotheses)
        if (temperature is None) == (base is None):
            raise ExactlooError(
                "give Gibbs either temperature or base, where base = "
                "exp(-1/temperature)"
            )
        if isinstance(temperature, float) and temperature == math.inf:
            temperature = None
            base = 1
        if temperature is not None:
            temperature = to_fraction(temperature, "temperature")
            if temperature < 0:
                raise ExactlooError(
                    "temperature must not be negative, but is "
                    f"{fraction_text(temperature, 40)}"
                )
            if temperature == 0:
                temperature = None
                base = 0
        if base is not None:
            base = to_probability(base, "base")
        if prior is not None:
            prior = _checked_prior(prior, checked.shape[0])
        vars(self).update(
            _class=checked, temperature=temperature, base=base, prior=prior
        )

    @property
    def hypotheses(self) -> Array:
        """The table `[hypothesis, point]`, read-only."""
        return self._class.table

    @property
    def _settings(self) -> dict[str, Any]:
        """The given arguments besides the hypotheses, as plain data."""
        settings: dict[str, Any] = {}
        if self.temperature is not None:
            settings["temperature"] = plain_number(self.temperature)
        if self.base is not None:
            settings["base"] = plain_number(self.base)
        if self.prior:
            settings["prior"] = list(map(plain_number, self.prior))
        return settings

    def __repr__(self) -> str:
        arguments = [str(self._class)]
        for name, value in self._settings.items():
            text = repr(value)
            if len(text) > _LONGEST_SETTING:
                text = "..."
            arguments.append(f"{name}={text}")
        return f"Gibbs({', '.join(arguments)})"

    def _described(self) -> dict[str, Any]:
        return {
            "kind": "gibbs",
            "hypotheses": self.hypotheses.tolist(),
            **self._settings,
        }

    def _on(self, domain: Domain, exact: bool = True) -> LearnerSpec:
        table = self._class.on(domain)
        # The prior as whole numbers, in the same proportions.
        prior = Column.of(self.prior or [Fraction(1)] * len(table)).numerators.tolist()
        chooser = self._exact_chooser(prior) if exact else self._float_chooser(prior)
        # Each hypothesis is read at each point, and then weighted.
        nanoseconds = 4 + len(table) * (table.shape[1] + 5)
        growth = math.log2((self.base or 1).denominator)
        return LearnerSpec(
            GibbsRule(table, chooser),
            Listed(table),
            nanoseconds,
            coins=None,
            scores=Scores(len(table), lambda: table, chooser, growth=growth),
            uses_point_order=self._class.lies_on_a_line,
        )

    def _exact_chooser(self, prior: list[int]) -> Chooser:
        if self.base is None:
            raise ExactlooError(
                "a temperature makes the base exp(-1/temperature) irrational, so no "
                f"fraction is exact; use {spelt(exact=False)}, or give a rational base"
            )
        return ExactGibbsChooser(prior, self.base.numerator, self.base.denominator)

    def _float_chooser(self, prior: list[int]) -> Chooser:
        least = min(filter(None, prior))
        if max(prior) > least * _LARGEST_PRIOR_RATIO:
            raise ExactlooError(
                f"the prior spans more than floats can hold; use {spelt(exact=True)}"
            )
        with localcontext(Context(prec=40, traps=[])):
            given = self.temperature or self.base or Fraction(0)
            base = Decimal(given.numerator) / given.denominator
            if self.temperature:
                base = (-1 / base).exp()
            rounded = float(base)
            error = float(base / Decimal(rounded) - 1) if rounded else 0.0
        powers = np.array([_power(rounded, error, n) for n in range(_TABULATED_POWERS)])
        scaled = np.array([weight / least for weight in prior])
        return FloatGibbsChooser(scaled, powers, rounded, error)


def _checked_prior(prior: Iterable[Number], hypotheses: int) -> tuple[Fraction, ...]:
    entries = listed(prior, "prior", "a list with a weight for each hypothesis")
    weights = tuple(
        to_fraction(entry, f"prior[{h}]") for h, entry in enumerate(entries)
    )
    if len(weights) != hypotheses:
        raise ExactlooError(
            f"prior has {counted(len(weights), 'weight')}, but needs {hypotheses}: one "
            "for each hypothesis"
        )
    for h, weight in enumerate(weights):
        if weight < 0:
            raise ExactlooError(f"prior[{h}] is negative: {fraction_text(weight, 40)}")
    if not any(weights):
        raise ExactlooError("prior is all zero: at least one weight must be positive")
    return weights


class GibbsRule(NamedTuple):
    """The `Rule` that scores the hypotheses, for its chooser to weight."""

    hypotheses: Array
    chooser: Chooser

    @compiled
    def fit(self, counts: Array, block: int, weights: Array) -> int:
        count_correct(self.hypotheses, counts, weights)
        return self.chooser.choose(weights)


class ExactGibbsChooser(NamedTuple):
    """The `Chooser` for base = numerator / denominator, which clears denominators:

        weight(h) = prior[h] * numerator^excess(h) * denominator^rest(h),

    where rest(h) is the largest excess less that of h. These integers may have any
    size, so the chooser runs only as Python.
    """

    prior: list[int]
    numerator: int
    denominator: int

    def choose(self, weights: Array) -> int:
        possible = [
            correct for correct, prior in zip(weights, self.prior, strict=True) if prior
        ]
        best = max(possible)
        worst = min(possible)
        for h, prior in enumerate(self.prior):
            if not prior:
                weights[h] = 0
                continue
            excess = best - weights[h]
            rest = weights[h] - worst
            weights[h] = prior * self.numerator**excess * self.denominator**rest
        return TOSS


class FloatGibbsChooser(NamedTuple):
    """The `Chooser` with weight(h) = prior[h] * base^excess(h), in floats.

    The prior is scaled so that its least positive weight is 1. Some hypothesis of
    positive prior has no excess, so the total weight is at least 1, and cannot
    underflow.
    """

    prior: Array
    powers: Array
    """`[n]`: base^n, for n below `_TABULATED_POWERS`."""
    rounded: float
    """The float that is nearest to the base."""
    error: float
    """The relative error of that rounding: base = rounded * (1 + error)."""

    @compiled
    def choose(self, weights: Array) -> int:
        best = -math.inf
        for h in range(len(weights)):
            if self.prior[h]:
                best = max(best, weights[h])
        for h in range(len(weights)):
            excess = max(int(best - weights[h]), 0)
            # In halves, since the whole power may underflow where its product with the
            # prior does not.
            half = self.base_to(excess >> 1)
            other_half = self.base_to((excess + 1) >> 1)
            weights[h] = self.prior[h] * half * other_half
        return TOSS

    @compiled
    def base_to(self, n: int) -> float:
        if n < _TABULATED_POWERS:
            return float(self.powers[n])
        return _power(self.rounded, self.error, n)


@compiled
def _power(rounded: float, error: float, n: int) -> float:
    """base^n = rounded^n * (1 + error)^n, with the second factor to first order.

    Without that factor, the error of rounding the base would grow n times.
    """
    return math.pow(rounded, float(n)) * (1 + n * error)
