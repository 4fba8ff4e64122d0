"""A problem of one block, as under `Majority`: a sum in one dimension, with no kernel.

With two labels the count of label 1 is binomial, and with fixed class sizes the counts
are known. If the leading label has v of the m examples, then

    training mistakes      = m - v
    leave-one-out mistakes = m - Binomial(v, held_out_chance(pattern))
    true error             = the weight of the labels that f does not predict.

The true error and the stability quantities depend only on the pattern. So without
`train` and `loo`, five intervals of a random walk stand for all the counts.
"""

import math
from collections.abc import Iterator, Sequence
from decimal import Decimal, localcontext
from fractions import Fraction
from itertools import product
from typing import Any, Final, NamedTuple

import numpy as np
from flint import fmpz

from exactloo.arithmetic import random_walk
from exactloo.arithmetic.floats import CONTEXT, LEAST, UNDERFLOW
from exactloo.arithmetic.random_walk import RandomWalk
from exactloo.base.column import Array, integers
from exactloo.methods.cells.votes import (
    BEHIND,
    KeyFormat,
    Pattern,
    blocks_of,
    held_out_chance,
    margin_cuts,
    pattern_of,
    winners,
)
from exactloo.model.statistics import HELD_OUT_ERROR, TRUE_ERROR, Statistic
from exactloo.runtime.method import Rows
from exactloo.runtime.prices import Work

_START_NANOSECONDS: Final = 300_000
"""The time of even the smallest request."""


class Outcomes(NamedTuple):
    """Some rows of the distribution."""

    keys: Array
    mistakes: Array
    """The dense statistic."""
    masses: Array
    scale: Fraction
    """A factor of all the masses, which is kept apart so that exact ones stay whole."""


class _Removal(NamedTuple):
    """The examples that f and g share, and the example that only f has."""

    pattern: Pattern
    mass: Any
    """That of the pattern."""
    label: int
    chance: Fraction
    """That of the label."""


class OneBlock:
    """The distribution of one block that has two labels, or fixed class sizes.

    It does not give `train` under remove-one or replace-one. Its *masses* are floats,
    or for an exact request whole numbers: probabilities times walk.total ** walk.n, or
    just 1 if the class sizes are fixed.
    """

    def __init__(self, key_format: KeyFormat) -> None:
        self.key_format = key_format
        self.request = key_format.request
        self.sizes = self.request.sampling.label_sizes
        (self.weights,) = blocks_of(self.request)
        common = math.gcd(*self.weights)
        down, *_, up = (weight // common for weight in self.weights)
        shared = self.request.m - 1 if key_format.change else self.request.m
        self.walk = RandomWalk(shared, down, 0, up)
        """The margin n_1 - n_0, of the sample or of the examples that f and g share."""

    def work(self) -> Work:
        """A step is a row of the answer. The constants are measured."""
        m = self.request.m
        exact = self.request.exact
        if not self.sizes and not self.key_format.dense:
            cuts, _ = margin_cuts(m)
            nanoseconds, memory = random_walk.cost(self.walk, cuts, exact=exact)
            return Work.in_python(5, _START_NANOSECONDS + nanoseconds, memory)
        # In floats, the far terms of a binomial law underflow.
        terms = m if exact else min(m, 200 + 40 * math.isqrt(m))
        rows = 1
        bits = 0
        tossing = self.key_format.tosses_for_loo
        if self.sizes:
            chance = held_out_chance(pattern_of(self.sizes), self.key_format.ties)
            tossing = tossing and 0 < chance < 1
        else:  # The binomial law of the counts.
            if self.walk.up and self.walk.down:
                rows += terms
            bits += m * (self.walk.total - 1).bit_length()
        if tossing:  # The binomial law of the held-out examples' coins.
            rows += terms
            bits += m
        if not exact:
            bits = 0
        row_nanoseconds = 1500 + bits // 3
        if tossing:  # The two laws are multiplied.
            row_nanoseconds += bits
        nanoseconds = _START_NANOSECONDS + rows * row_nanoseconds
        return Work.in_python(rows, nanoseconds, rows * (400 + bits // 2))

    def rows(self) -> Rows:
        """The distribution."""
        found = self._changes() if self.key_format.change else self._fits()
        outcomes = [some for some in found if len(some.keys)]
        keys = np.concatenate([some.keys for some in outcomes])
        mistakes = np.concatenate([some.mistakes for some in outcomes])
        columns = self.key_format.columns(keys, mistakes)
        if not self.request.exact:
            scaled = [some.masses * float(some.scale) for some in outcomes]
            masses = np.concatenate(scaled)
            return Rows(columns, np.where(masses > LEAST, masses, 0.0), None)
        common = math.lcm(*(some.scale.denominator for some in outcomes))
        whole = [_times(some.masses, int(some.scale * common)) for some in outcomes]
        if not self.sizes and self.walk.total > 1:
            common *= int(fmpz(self.walk.total) ** self.walk.n)
        return Rows(columns, np.concatenate(whole), common)

    def _masses(self, *masses: Any) -> Array:
        """These numbers as an array of masses."""
        return integers(masses) if self.request.exact else np.array(masses, float)

    def _patterns(self) -> list[tuple[Pattern, Any]]:
        """The patterns that the margin may have, and their masses."""
        cuts, patterns = margin_cuts(self.walk.n)
        masses: Sequence[float]
        if self.request.exact:
            masses = random_walk.exact_weights(self.walk, cuts)
        else:
            masses = random_walk.float_masses(self.walk, cuts)
        law = zip(patterns, masses, strict=True)
        return [(pattern, mass) for pattern, mass in law if mass]

    def _removals(self) -> Iterator[_Removal]:
        if not self.sizes:
            for pattern, mass in self._patterns():
                for y, weight in enumerate(self.weights):
                    chance = Fraction(weight, sum(self.weights))
                    yield _Removal(pattern, mass, y, chance)
        for y, size in enumerate(self.sizes):
            if size:
                shared = list(self.sizes)
                shared[y] -= 1
                yield _Removal(pattern_of(shared), 1, y, Fraction(size, self.request.m))

    def _changes(self) -> Iterator[Outcomes]:
        """The outcomes under a change, by pattern, removed label and fresh label."""
        key_format = self.key_format
        weights = self.weights
        assert key_format.change
        arrivals: dict[int | None, Fraction] = {None: Fraction(1)}
        if key_format.change.replaces:
            arrivals = {y: Fraction(w, sum(weights)) for y, w in enumerate(weights)}
        no_mistakes = np.zeros(1, np.int64)
        for removal, fresh in product(self._removals(), arrivals):
            chance = removal.chance * arrivals[fresh]
            masses = self._masses(removal.mass)
            pattern = removal.pattern
            law = key_format.keys_of_change(weights, pattern, removal.label, fresh)
            for key, coins in law.items():
                keys = np.array([key], key_format.dtype)
                yield Outcomes(keys, no_mistakes, masses, chance * coins)

    def _fits(self) -> Iterator[Outcomes]:
        """The outcomes of a request that does not change the sample."""
        m = self.request.m
        dtype = self.key_format.dtype
        if self.sizes:
            votes = np.array([max(self.sizes)], dtype)
            yield from self._fitted(pattern_of(self.sizes), votes, self._masses(1))
        elif not self.key_format.dense:
            for pattern, mass in self._patterns():
                yield from self._fitted(pattern, np.zeros(1, dtype), self._masses(mass))
        else:
            ones, masses = self._binomial(m, self.walk.up, self.walk.down)
            margins = np.clip(2 * ones - m, -BEHIND, BEHIND)
            votes = np.maximum(ones, m - ones)
            for margin in set(margins.tolist()):
                rows = margins == margin
                pattern = pattern_of([0, margin])
                yield from self._fitted(pattern, votes[rows], masses[rows])

    def _fitted(
        self, pattern: Pattern, votes: Array, masses: Array
    ) -> Iterator[Outcomes]:
        """The outcomes of some count vectors of one pattern.

        `votes` has the leader's count in each vector, and `masses` its mass.
        """
        key_format = self.key_format
        m = self.request.m
        labels = winners(pattern, key_format.ties)
        scale = Fraction(1, len(labels))
        # `right` counts the correct held-out predictions.
        chance = key_format.chance_if_held_out(pattern)
        if chance == 0:
            right = np.zeros_like(votes)
        elif chance == 1:
            right = votes
        else:  # The leader is ahead by exactly one vote, so there is one count vector.
            tosses = int(votes[0])
            right, coins = self._binomial(tosses, 1, chance.denominator - 1)
            votes = votes.repeat(len(right))
            if self.request.exact:
                masses = _times(coins, masses[0])
                scale *= chance**tosses
            else:
                masses = masses[0] * coins
        excess = votes - right
        if key_format.only_excess:
            dense = excess
        elif key_format.dense == HELD_OUT_ERROR:
            dense = m - right
        else:
            dense = m - votes
        for label in labels:
            values: dict[Statistic, Array | int] = {
                TRUE_ERROR: sum(self.weights) - self.weights[label],
                HELD_OUT_ERROR: excess,
            }
            yield Outcomes(key_format.keys(len(votes), values), dense, masses, scale)

    def _binomial(self, n: int, up: int, down: int) -> tuple[Array, Array]:
        """The numbers k of successes in n trials with odds up : down, and their masses.

        An exact mass is C(n, k) up^k down^(n - k). Floats are probabilities, without
        those that underflow.
        """
        first = 0
        masses: Sequence[Any] = [1]
        if not down:
            first = n
        elif up and self.request.exact:
            masses = _binomial_weights(n, up, down)
        elif up:
            first, masses = _binomial_floats(n, up, down)
        successes = np.arange(len(masses)).astype(self.key_format.dtype) + first
        return successes, self._masses(*masses)


def _binomial_weights(n: int, up: int, down: int) -> list[int]:
    """`[k]`: C(n, k) up^k down^(n - k)."""
    term = fmpz(down) ** n
    weights = [int(term)]
    for k in range(n):
        term = term * ((n - k) * up) // ((k + 1) * down)
        weights.append(int(term))
    return weights


def _times(masses: Array, factor: int) -> Array:
    """masses * factor, as Python integers."""
    if factor == 1:  # The masses may fill the memory, so they are not copied.
        return integers(map(int, masses))
    long = fmpz(factor)  # FLINT multiplies long numbers faster than Python does.
    return integers(int(mass * long) for mass in masses)


def _binomial_floats(n: int, up: int, down: int) -> tuple[int, list[float]]:
    """The binomial probabilities that do not underflow, after the first one's k."""
    # Set the mode's term to 1, go outwards by the ratio of neighbours, and divide by
    # the sum.
    with localcontext(CONTEXT):
        odds = Decimal(up) / down
        first = (n + 1) * up // (up + down)
        terms = [Decimal(1)]
        while first and terms[-1] > UNDERFLOW:
            terms.append(terms[-1] * first / (odds * (n - first + 1)))
            first -= 1
        terms.reverse()
        k = first + len(terms)
        while k <= n and terms[-1] > UNDERFLOW:
            terms.append(terms[-1] * odds * (n - k + 1) / k)
            k += 1
        total = sum(terms)
        return first, [float(term / total) for term in terms]
