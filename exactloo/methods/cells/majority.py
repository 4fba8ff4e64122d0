"""One block, whose counts are fixed or binomial. Its law is a sum in one dimension."""

import math
from collections.abc import Iterator, Sequence
from decimal import Decimal, localcontext
from fractions import Fraction
from itertools import accumulate, product
from typing import Any

import numpy as np
from flint import fmpz

from exactloo.arithmetic import random_walk
from exactloo.arithmetic.floats import CONTEXT, LEAST, UNDERFLOW
from exactloo.arithmetic.random_walk import RandomWalk
from exactloo.base.column import Array, integers
from exactloo.methods.cells.digits import Digits
from exactloo.methods.cells.votes import BEHIND, Pattern, blocks_of, held_out_chance, pattern_of, winners
from exactloo.methods.shared.method import Cost, Rows
from exactloo.model.schemes import Change
from exactloo.model.statistics import (
    HELD_OUT_ERROR,
    TRUE_ERROR,
)

Batch = tuple[Array, Array, Array, Fraction]
"""Keys, their dense statistic, and their masses, which are to be multiplied by the fraction."""


def margin_cuts(n: int, behind: int = BEHIND) -> tuple[list[int], list[Pattern]]:
    """The cuts that tell the patterns of two labels apart by their margin, and the pattern between each."""
    reach = min(behind, n + 1)
    return list(range(1 - reach, reach + 1)), [(max(d, 0), max(-d, 0)) for d in range(-reach, reach + 1)]


class OneBlock:
    """For two labels or fixed class sizes, and without `train` if there is a g."""

    def __init__(self, digits: Digits) -> None:
        self.digits, self.request = digits, digits.request
        (self.weights,) = blocks_of(self.request)
        self.changing = isinstance(self.request.scheme, Change)
        common = math.gcd(*self.weights)
        down, *_, up = (weight // common for weight in self.weights)
        self.walk = RandomWalk(self.request.m - self.changing, down, 0, up)

    def cost(self) -> Cost:
        request, m, sizes = self.request, self.request.m, self.request.class_sizes
        if not sizes and not self.digits.dense:
            nanoseconds, memory = random_walk.cost(self.walk, margin_cuts(m)[0], exact=request.exact)
            return Cost(5, nanoseconds + 300_000, memory, False)
        near = sizes is None or 0 < held_out_chance(pattern_of(sizes), self.digits.ties) < 1
        tossing = near and self.digits.ties == "random" and HELD_OUT_ERROR in request.statistics
        terms = min(m, 200 + 40 * math.isqrt(m)) if not request.exact else m
        rows = 1 + terms * ((sizes is None and bool(self.walk.up and self.walk.down)) + tossing)
        bits = m * ((self.walk.total - 1).bit_length() * (sizes is None) + tossing) * request.exact
        nanoseconds = 300_000 + rows * (1500 + bits // 3 + tossing * bits)
        return Cost(rows, nanoseconds, rows * (400 + bits // 2), False, rows)

    def rows(self) -> Rows:
        batches = [batch for batch in (self._changes() if self.changing else self._fits()) if len(batch[0])]
        keys, mistakes, masses, scales = zip(*batches, strict=True)
        columns = self.digits.columns(np.concatenate(keys), np.concatenate(mistakes))
        if not self.request.exact:
            scaled = np.concatenate([some * float(scale) for some, scale in zip(masses, scales, strict=True)])
            return Rows(columns, np.where(scaled > LEAST, scaled, 0.0), None)
        common = math.lcm(*(scale.denominator for scale in scales))
        whole = [_times(some, int(scale * common)) for some, scale in zip(masses, scales, strict=True)]
        if not self.request.class_sizes and self.walk.total > 1:
            common *= int(fmpz(self.walk.total) ** self.walk.n)
        return Rows(columns, np.concatenate(whole), common)

    def _masses(self, *masses: Any) -> Array:
        return integers(masses) if self.request.exact else np.array(masses, float)

    def _patterns(self) -> list[tuple[Pattern, Any]]:
        """The patterns of the walk's examples, and their masses."""
        cuts, patterns = margin_cuts(self.walk.n)
        masses = (random_walk.exact_weights if self.request.exact else random_walk.float_masses)(
            self.walk, cuts
        )
        return [(pattern, mass) for pattern, mass in zip(patterns, masses, strict=True) if mass]

    def _changes(self) -> Iterator[Batch]:
        request, weights, sizes = self.request, self.weights, self.request.class_sizes
        assert isinstance(request.scheme, Change)
        chances = [Fraction(weight, sum(weights)) for weight in weights]
        arrivals: dict[int | None, Fraction] = (
            dict(enumerate(chances)) if request.scheme.replaces else {None: Fraction(1)}
        )
        if sizes:
            cases = [
                (pattern_of([n - (z == y) for z, n in enumerate(sizes)]), 1, y, Fraction(size, request.m))
                for y, size in enumerate(sizes)
                if size
            ]
        else:
            cases = [(*law, *removal) for law, removal in product(self._patterns(), enumerate(chances))]
        for (pattern, mass, removed, one), (fresh, other) in product(cases, arrivals.items()):
            for key, coins in self.digits.changes(weights, pattern, removed, fresh).items():
                keys = np.array([key], self.digits.dtype)
                yield keys, np.zeros(1, np.int64), self._masses(mass), one * other * coins

    def _fits(self) -> Iterator[Batch]:
        m, sizes, dtype = self.request.m, self.request.class_sizes, self.digits.dtype
        if sizes:
            yield from self._fitted(pattern_of(sizes), np.array([max(sizes)], dtype), self._masses(1))
        elif not self.digits.dense:
            for pattern, mass in self._patterns():
                yield from self._fitted(pattern, np.zeros(1, dtype), self._masses(mass))
        else:
            ones, masses = self._binomial(m, self.walk.up, self.walk.down)
            margins, votes = np.clip(2 * ones - m, -BEHIND, BEHIND), np.maximum(ones, m - ones)
            for margin in set(margins.tolist()):
                rows = margins == margin
                yield from self._fitted(pattern_of([0, margin]), votes[rows], masses[rows])

    def _fitted(self, pattern: Pattern, votes: Array, masses: Array) -> Iterator[Batch]:
        """The outcomes of samples with one pattern, in which the leader has so many votes."""
        digits, m = self.digits, self.request.m
        chance = held_out_chance(pattern, digits.ties) if self.request.scheme else Fraction(0)
        labels, right = winners(pattern, digits.ties), votes * int(chance == 1)
        scale = Fraction(1, len(labels))
        if 0 < chance < 1:  # The leader is ahead by one vote, so there is one such sample.
            right, coins = self._binomial(int(votes[0]), 1, chance.denominator - 1)
            votes = votes.repeat(len(right))
            if self.request.exact:
                masses, scale = _times(coins, masses[0]), scale * chance ** int(votes[0])
            else:
                masses = masses[0] * coins
        for label in labels:
            values = {TRUE_ERROR: sum(self.weights) - self.weights[label], HELD_OUT_ERROR: votes - right}
            mistakes = m - (right if digits.dense == HELD_OUT_ERROR else votes)
            yield digits.keys(len(votes), values), votes - right if digits.excess else mistakes, masses, scale

    def _binomial(self, n: int, up: int, down: int) -> tuple[Array, Array]:
        """Counts of successes, and their chances: times (up + down)^n, or floats that do not underflow."""
        masses: Sequence[Any]
        if not (up and down):
            first, masses = n * bool(up), [1]
        elif self.request.exact:
            terms = accumulate(
                range(n), lambda t, k: t * ((n - k) * up) // ((k + 1) * down), initial=fmpz(down) ** n
            )
            first, masses = 0, list(map(int, terms))
        else:
            first, masses = _binomial_floats(n, up, down)
        return np.arange(len(masses)).astype(self.digits.dtype) + first, self._masses(*masses)


def _times(masses: Array, factor: int) -> Array:
    """As Python integers, with FLINT's quicker products. They may fill the memory, so 1 makes no copy."""
    long = fmpz(factor)
    return integers(int(mass if long == 1 else mass * long) for mass in masses)


def _binomial_floats(n: int, up: int, down: int) -> tuple[int, list[float]]:
    """Outwards from the mode in 34 digits, up to a factor, which the sum of 1 then gives."""
    with localcontext(CONTEXT):
        odds, first = Decimal(up) / down, (n + 1) * up // (up + down)
        terms = [Decimal(1)]
        while first and terms[-1] > UNDERFLOW:
            terms.append(terms[-1] * first / (odds * (n - first + 1)))
            first -= 1
        terms.reverse()
        while (k := first + len(terms)) <= n and terms[-1] > UNDERFLOW:
            terms.append(terms[-1] * odds * (n - k + 1) / k)
        total = sum(terms)
        return first, [float(term / total) for term in terms]
