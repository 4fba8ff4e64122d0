"""What a block's predictions add to the digits, given the block's counts.

The counts settle f's vote and those of leave-one-out, up to coins. Given folds also see
where the labels lie. Fix the block's counts n. A fold that holds r of the block's rows
gets the counts c in r! / prod_y c_y! ways, and its fit then votes on n - c. So the
number of labellings of the block with each value of the digits is

    [z^n] prod over the folds of (the sum over c of  r!/c! z^c u^digits(c, n - c)).

FLINT forms the products of two halves of the folds, in whole numbers. Only the one
coefficient is taken of the product of those two.
"""

import math
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from functools import cache, lru_cache, partial
from typing import Any, Final, NamedTuple

import numpy as np
from flint import fmpz_mpoly_ctx

from exactloo.base.column import Array
from exactloo.base.counting import multinomial
from exactloo.methods.cells.votes import (
    Pattern,
    coin_weight,
    count_vectors,
    pattern_of,
    winning,
)

_FEW_PRODUCTS: Final = 2000
"""FLINT forms this many products of terms sooner than Python halves the task."""


class Terms(NamedTuple):
    """Outcomes in one block."""

    counts: Array
    """`[term, label]`."""
    digits: Array
    """`[term, digit]`."""
    chances: Array
    """`[term]`: the chance of the outcome given the counts, as a fraction or 1."""

    @classmethod
    def sure(cls, counts: Array, digits: int) -> "Terms":
        """One for each count vector, before any prediction."""
        zeros = np.zeros((len(counts), digits), np.int64)
        return cls(counts, zeros, np.ones(len(counts), object))

    @classmethod
    def joined(cls, parts: Sequence["Terms"]) -> "Terms":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def rows(self, rows: Array) -> "Terms":
        """A copy of these."""
        return Terms(*(column[rows] for column in self))


class Share(NamedTuple):
    """One fold's part of a block."""

    layer: int
    rows: int


def with_f(terms: Terms, steps: Array, ties: str) -> tuple[Terms, Array]:
    """The terms with f's predictions added, and the label that f predicts in each.

    `steps` is `[digit, label, prediction]`.
    """
    picked = winning(terms.counts, ties)
    rows, predictions = np.nonzero(picked)
    counts, digits, chances = terms.rows(rows)
    digits += np.einsum("ty,dyt->td", counts, steps[:, :, predictions])
    tied = picked.sum(1)[rows]
    for row in np.flatnonzero(tied > 1):
        chances[row] = Fraction(chances[row], int(tied[row]))
    return Terms(counts, digits, chances), predictions


def left_out(terms: Terms, steps: Array, ties: str) -> Terms:
    """The terms with the predictions of leave-one-out added. `steps` is as above."""
    labels = terms.counts.shape[1]
    for y, example in enumerate(np.eye(labels, dtype=np.int64)):
        picked = winning(terms.counts - example, ties)
        tosses = (picked.sum(1) > 1) & (terms.counts[:, y] > 0)
        counts, digits, chances = terms.rows(~tosses)
        digits += counts[:, y, None] * steps[:, y].T[picked[~tosses].argmax(1)]
        parts = [Terms(counts, digits, chances)]
        for row in np.flatnonzero(tosses):
            options = Counter(map(tuple, steps[:, y, picked[row]].T.tolist()))
            added, coins = _tossed(tuple(options.items()), int(terms.counts[row, y]))
            counts, digits, chances = terms.rows(np.full(len(coins), row))
            parts.append(Terms(counts, digits + added, chances * coins))
        terms = Terms.joined(parts)
    return terms


def _tossed(
    options: Sequence[tuple[tuple[int, ...], int]], examples: int
) -> tuple[Array, Array]:
    """The law of the digits of some examples, each with a coin of its own.

    An option is what one example may add, and the number of tied labels that give that.
    """
    steps, odds = zip(*options, strict=True)
    outcomes = count_vectors([examples] * len(options), examples, full=True)
    whole = sum(odds) ** examples
    chances = [
        Fraction(multinomial(outcome) * math.prod(map(pow, odds, outcome)), whole)
        for outcome in outcomes.tolist()
    ]
    return outcomes @ np.array(steps, np.int64), np.array(chances, object)


def _halves(shares: Sequence[Share]) -> list[tuple[Share, ...]]:
    """Two parts of the folds. A part has fewer digits if it has fewer layers."""
    middle = len(shares) // 2
    places = range(1, len(shares))
    borders = [cut for cut in places if shares[cut - 1].layer != shares[cut].layer]
    cut = min(borders, key=lambda cut: abs(cut - middle), default=middle)
    return [tuple(shares[:cut]), tuple(shares[cut:])]


class FoldTerms:
    """The outcomes of given folds. `steps` is `[digit, layer, label, prediction]`.

    The polynomials have a variable z for each label but the first, whose count follows
    from the others', and a variable u for each digit.
    """

    def __init__(self, steps: Array, ties: str) -> None:
        self.steps = steps
        self.ties = ties
        digits, _, labels, _ = steps.shape
        self.coin = coin_weight(labels, ties)
        self.ring = fmpz_mpoly_ctx.get(("x", labels - 1 + digits), "lex")
        self.zs = self.ring.gens()[: labels - 1]
        self.polynomial = cache(self._polynomial)

    def of_block(self, vectors: Array, shares: Sequence[Share]) -> Terms:
        """The terms of a block with these count vectors, and these parts of folds."""
        limits = tuple(vectors.max(0).tolist())
        halves = _halves(shares)
        product = lru_cache(8)(partial(self._product, limits))
        reach = max(share.rows for share in shares)
        parts = []
        for counts in vectors.tolist():
            # No fold overturns a lead of more than its rows.
            pattern = pattern_of(counts, reach + 1)
            one, other = (product(half, pattern) for half in halves)
            ways = self._coefficient(one, other, counts[1:])
            whole = multinomial(counts) * self.coin ** len(shares)
            exponents = np.array([list(map(int, each)) for each in ways.monoms()])
            chances = [Fraction(int(each), whole) for each in ways.coeffs()]
            parts.append(
                Terms(
                    np.tile(counts, (len(chances), 1)),
                    exponents[:, len(self.zs) :],
                    np.array(chances, object),
                )
            )
        return Terms.joined(parts)

    def _product(
        self, limits: Sequence[int], shares: Sequence[Share], pattern: Pattern
    ) -> Any:
        """That of these folds, without the counts above the limits."""
        product = self.ring.constant(1)
        for share in shares:
            capped = tuple(min(behind, share.rows + 1) for behind in pattern)
            product *= self.polynomial(share, capped)
            for z, limit in zip(self.zs, limits[1:], strict=True):
                product %= z ** (limit + 1)
        return product

    def _coefficient(self, one: Any, other: Any, powers: Sequence[int]) -> Any:
        """[z^powers] one * other, which is a polynomial in u."""
        for z, power in zip(self.zs, powers, strict=True):
            one %= z ** (power + 1)
            other %= z ** (power + 1)
        if len(one) * len(other) <= _FEW_PRODUCTS or not any(powers):
            product = one * other
            for z, power in zip(self.zs, powers, strict=True):
                product = product // z**power % z
            return product
        # A high power of z in one factor needs a low power in the other.
        y = powers.index(max(powers))
        half = (powers[y] + 1) // 2
        rest = powers[y] - half
        high, low = divmod(one, self.zs[y] ** half)
        other_high, other_low = divmod(other, self.zs[y] ** (rest + 1))
        before = powers[:y]
        after = powers[y + 1 :]
        of_high = self._coefficient(high, other_low, [*before, rest, *after])
        of_low = self._coefficient(low, other_high, [*before, half - 1, *after])
        return of_high + of_low

    def _polynomial(self, share: Share, pattern: Pattern) -> Any:
        """One fold's factor, in a block whose counts have this pattern."""
        held_out = count_vectors([share.rows] * len(pattern), share.rows, full=True)
        picked = winning(-held_out - pattern, self.ties)
        rows, predictions = np.nonzero(picked)
        held_out = held_out[rows]
        steps = self.steps[:, share.layer][:, :, predictions]
        digits = np.einsum("ty,dyt->td", held_out, steps)
        tied = picked.sum(1)[rows]
        terms = Counter[tuple[int, ...]]()
        for counts, added, labels in zip(
            held_out.tolist(), digits.tolist(), tied.tolist(), strict=True
        ):
            terms[*counts[1:], *added] += multinomial(counts) * self.coin // labels
        return self.ring.from_dict(terms)
