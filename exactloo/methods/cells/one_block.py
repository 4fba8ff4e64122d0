"""A problem of one block, as under `Majority`. Its law is a sum in one dimension, so no
kernel is needed.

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
from itertools import accumulate, product
from typing import Any, NamedTuple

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
from exactloo.methods.shared.method import Cost, Rows
from exactloo.model.schemes import Change
from exactloo.model.statistics import HELD_OUT_ERROR, TRUE_ERROR, Statistic


class Outcomes(NamedTuple):
    """Some rows of the distribution."""

    keys: Array
    mistakes: Array
    """The dense statistic."""
    masses: Array
    scale: Fraction
    """A factor of all the masses, which is kept apart so that exact ones stay whole."""


class OneBlock:
    """The distribution of a request that has one block, and either two labels or fixed
    class sizes.

    It does not give `train` under remove-one or replace-one. Its *masses* are floats,
    or for an exact request whole numbers: probabilities times walk.total ** walk.n, or
    just 1 if the class sizes are fixed.
    """

    def __init__(self, key_format: KeyFormat) -> None:
        self.key_format = key_format
        self.request = key_format.request
        (self.weights,) = blocks_of(self.request)
        self.changing = isinstance(self.request.scheme, Change)
        common = math.gcd(*self.weights)
        down, *_, up = (weight // common for weight in self.weights)
        self.walk = RandomWalk(
            self.request.m - 1 if self.changing else self.request.m, down, 0, up
        )
        """The margin n_1 - n_0: of the whole sample, or of the examples that f and g
        share."""

    def cost(self) -> Cost:
        """The constants are nanoseconds and bytes, as measured."""
        request = self.request
        m = self.request.m
        sizes = self.request.class_sizes
        if not sizes and not self.key_format.dense:
            nanoseconds, memory = random_walk.cost(
                self.walk, margin_cuts(m)[0], exact=request.exact
            )
            return Cost(5, nanoseconds + 300_000, memory, False)
        may_tie = (
            sizes is None
            or 0 < held_out_chance(pattern_of(sizes), self.key_format.ties) < 1
        )
        # The others underflow.
        terms = m if request.exact else min(m, 200 + 40 * math.isqrt(m))
        rows = 1
        bits = 0
        if sizes is None:  # The binomial law of the counts.
            rows += terms if self.walk.up and self.walk.down else 0
            bits += m * (self.walk.total - 1).bit_length() if request.exact else 0
        tossing = (
            may_tie
            and self.key_format.ties == "random"
            and HELD_OUT_ERROR in request.statistics
        )
        if tossing:  # The binomial law of the held-out examples' coins.
            rows += terms
            bits += m if request.exact else 0
        nanoseconds = 300_000 + rows * (1500 + bits // 3 + (bits if tossing else 0))
        return Cost(rows, nanoseconds, rows * (400 + bits // 2), False, rows)

    def rows(self) -> Rows:
        """The distribution."""
        outcomes = [
            some
            for some in (self._changes() if self.changing else self._fits())
            if len(some.keys)
        ]
        keys, mistakes, masses, scales = zip(*outcomes, strict=True)
        columns = self.key_format.columns(
            np.concatenate(keys), np.concatenate(mistakes)
        )
        if not self.request.exact:
            scaled = np.concatenate(
                [
                    some * float(scale)
                    for some, scale in zip(masses, scales, strict=True)
                ]
            )
            return Rows(columns, np.where(scaled > LEAST, scaled, 0.0), None)
        common = math.lcm(*(scale.denominator for scale in scales))
        whole = [
            _times(some, int(scale * common))
            for some, scale in zip(masses, scales, strict=True)
        ]
        if not self.request.class_sizes and self.walk.total > 1:
            common *= int(fmpz(self.walk.total) ** self.walk.n)
        return Rows(columns, np.concatenate(whole), common)

    def _masses(self, *masses: Any) -> Array:
        """These numbers as an array of masses."""
        return integers(masses) if self.request.exact else np.array(masses, float)

    def _patterns(self) -> list[tuple[Pattern, Any]]:
        """The patterns that the margin may have, and their masses."""
        cuts, patterns = margin_cuts(self.walk.n)
        masses = (
            random_walk.exact_weights
            if self.request.exact
            else random_walk.float_masses
        )(self.walk, cuts)
        return [
            (pattern, mass)
            for pattern, mass in zip(patterns, masses, strict=True)
            if mass
        ]

    def _changes(self) -> Iterator[Outcomes]:
        """The outcomes under remove-one or replace-one: for each pattern, removed label
        and fresh label."""
        request = self.request
        weights = self.weights
        sizes = self.request.class_sizes
        assert isinstance(request.scheme, Change)
        chances = [Fraction(weight, sum(weights)) for weight in weights]
        arrivals: dict[int | None, Fraction] = (
            dict(enumerate(chances)) if request.scheme.replaces else {None: Fraction(1)}
        )
        # A case is the pattern of the shared examples, its mass, the removed label and
        # that label's chance.
        if sizes:
            cases = [
                (
                    pattern_of([n - 1 if z == y else n for z, n in enumerate(sizes)]),
                    1,
                    y,
                    Fraction(size, request.m),
                )
                for y, size in enumerate(sizes)
                if size
            ]
        else:
            cases = [
                (*law, *removal)
                for law, removal in product(self._patterns(), enumerate(chances))
            ]
        for (pattern, mass, removed, one), (fresh, other) in product(
            cases, arrivals.items()
        ):
            for key, coins in self.key_format.keys_of_change(
                weights, pattern, removed, fresh
            ).items():
                keys = np.array([key], self.key_format.dtype)
                yield Outcomes(
                    keys, np.zeros(1, np.int64), self._masses(mass), one * other * coins
                )

    def _fits(self) -> Iterator[Outcomes]:
        """The outcomes of a request that does not change the sample."""
        m = self.request.m
        sizes = self.request.class_sizes
        dtype = self.key_format.dtype
        if sizes:
            yield from self._fitted(
                pattern_of(sizes), np.array([max(sizes)], dtype), self._masses(1)
            )
        elif not self.key_format.dense:
            for pattern, mass in self._patterns():
                yield from self._fitted(pattern, np.zeros(1, dtype), self._masses(mass))
        else:
            ones, masses = self._binomial(m, self.walk.up, self.walk.down)
            margins = np.clip(2 * ones - m, -BEHIND, BEHIND)
            votes = np.maximum(ones, m - ones)
            for margin in set(margins.tolist()):
                rows = margins == margin
                yield from self._fitted(
                    pattern_of([0, margin]), votes[rows], masses[rows]
                )

    def _fitted(
        self, pattern: Pattern, votes: Array, masses: Array
    ) -> Iterator[Outcomes]:
        """The outcomes of count vectors of one pattern, given the leader's count and
        the mass of each."""
        key_format = self.key_format
        m = self.request.m
        chance = (
            held_out_chance(pattern, key_format.ties)
            if self.request.scheme
            else Fraction(0)
        )
        labels = winners(pattern, key_format.ties)
        # The correct held-out predictions.
        right = votes if chance == 1 else np.zeros_like(votes)
        scale = Fraction(1, len(labels))
        # The leader is ahead by exactly one vote, so there is only one count vector.
        if 0 < chance < 1:
            right, coins = self._binomial(int(votes[0]), 1, chance.denominator - 1)
            votes = votes.repeat(len(right))
            if self.request.exact:
                masses = _times(coins, masses[0])
                scale = scale * chance ** int(votes[0])
            else:
                masses = masses[0] * coins
        for label in labels:
            values: dict[Statistic, Array | int] = {
                TRUE_ERROR: sum(self.weights) - self.weights[label],
                HELD_OUT_ERROR: votes - right,
            }
            mistakes = m - (right if key_format.dense == HELD_OUT_ERROR else votes)
            dense = votes - right if key_format.only_excess else mistakes
            yield Outcomes(key_format.keys(len(votes), values), dense, masses, scale)

    def _binomial(self, n: int, up: int, down: int) -> tuple[Array, Array]:
        """The binomial law of n trials with odds up : down, as the numbers k of
        successes and their masses.

        An exact mass is C(n, k) up^k down^(n - k). Floats are probabilities, without
        those that underflow.
        """
        masses: Sequence[Any]
        if not (up and down):
            first = n if up else 0
            masses = [1]
        elif self.request.exact:
            terms = accumulate(
                range(n),
                lambda t, k: t * ((n - k) * up) // ((k + 1) * down),
                initial=fmpz(down) ** n,
            )
            first = 0
            masses = list(map(int, terms))
        else:
            first, masses = _binomial_floats(n, up, down)
        return np.arange(len(masses)).astype(
            self.key_format.dtype
        ) + first, self._masses(*masses)


def _times(masses: Array, factor: int) -> Array:
    """masses * factor, as Python integers. FLINT multiplies long numbers faster than
    Python does.

    The masses may fill the memory, so a factor of 1 reuses them.
    """
    long = fmpz(factor)
    return integers(int(mass if long == 1 else mass * long) for mass in masses)


def _binomial_floats(n: int, up: int, down: int) -> tuple[int, list[float]]:
    """`first`, and the binomial probabilities of first, first + 1, ..., as far as they
    do not underflow."""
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
        while (k := first + len(terms)) <= n and terms[-1] > UNDERFLOW:
            terms.append(terms[-1] * odds * (n - k + 1) / k)
        total = sum(terms)
        return first, [float(term / total) for term in terms]
