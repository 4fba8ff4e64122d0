"""Multiplying the generating functions of several blocks.

They form two chains, whose product is taken at m examples only. The keys of a chain can double with every
block, so two short chains are far cheaper than a long one. In residues, the variable that counts mistakes is
evaluated at 0..m, and interpolated at the end; floats could not bear that cancellation.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from exactloo.arithmetic.residues import Residues
from exactloo.base.column import Array
from exactloo.methods.cells.digits import Digits
from exactloo.methods.cells.interpolation import vandermonde
from exactloo.methods.cells.kernel import Pairs, Window
from exactloo.methods.cells.series import Algebra, Series, bare, spans_of
from exactloo.methods.cells.terms import Terms
from exactloo.methods.cells.votes import runs
from exactloo.methods.shared.strata import Part
from exactloo.model.schemes import Change
from exactloo.model.statistics import (
    CHANGED_POINTS,
    HELD_OUT_ERROR,
    TRUE_ERROR,
)
from exactloo.runtime.runner import Runner


class Shape(NamedTuple):
    """The keys of a series, which are the same in every arithmetic, and how it is made."""

    keys: Array
    """`[key]`: the digits, and then counts that must end at their limits."""
    least: Array
    pairs: Pairs | None = None
    chances: Sequence[Fraction] = ()
    """For a block, if there is a g: the left factor of `pairs`."""


Shaped = tuple[Shape, Series]


class Chains:
    """One part of the samples. It keeps what all rounds of primes share."""

    def __init__(self, digits: Digits, part: Part, chains: Sequence[Sequence[int]]) -> None:
        self.digits, self.part, self.chains, self.size = digits, part, chains, part.strata[-1].size
        self.weights, scheme = digits.request.problem.weights, digits.request.scheme
        self.marks = [1, int(scheme.replaces)] if isinstance(scheme, Change) else []
        """How many removed examples a whole sample has, and how many fresh ones."""
        self.limits = [*(stratum.size for stratum in part.strata[:-1]), *self.marks]
        self._terms: dict[tuple[bool, ...], Terms] = {}
        self._blocks: dict[int, Shape] = {}
        self._products: dict[int | None, Shape] = {}

    def masses(self, algebra: Algebra, runner: Runner, share: float) -> tuple[Array, Array]:
        """The keys, and `[key, mistakes]`: their probabilities, as ordinary numbers of the arithmetic."""
        arithmetic, m = algebra.arithmetic, self.digits.request.m
        powers = inverse = None
        if isinstance(arithmetic, Residues) and self.digits.dense:
            powers, inverse = vandermonde(arithmetic, m + 1)
        factors, steps = self._factors(algebra, runner, powers), len(self.weights) - 1

        def times(x: int | None, one: Shaped, other: Shaped) -> Shaped:
            """The product that adds block x to its chain, or for None the last one, of the two chains."""
            (left_shape, left), (right_shape, right) = one, other
            if x not in self._products:
                self._products[x] = self._paired(left_shape, right_shape, last=x is None)
            shape, sizes = self._products[x], (self.size, 1) if x is None else (0, self.size + 1)
            if powers is not None or not self.digits.dense:
                window = Window(0, left.spans.shape[1], *sizes, pointwise=True)
            else:
                window = Window(*sizes, 0, min(left.columns + right.columns - 1, m + 1))
            assert shape.pairs
            return shape, algebra.product(left, right, shape.pairs, window, runner, share / steps)

        ends = []
        for chain in self.chains:
            end = next(factors)
            for x in chain[1:]:
                end = times(x, next(factors), end)
            ends.append(end)
        shape, series = times(None, *ends)
        masses = algebra.coefficients(series)[:, 0]
        if inverse is not None:
            values = algebra.series(series.numbers.swapaxes(1, 2), np.tile([0, m + 1], (len(masses), 1, 1)))
            masses = algebra.transformed(values, inverse, runner)[:, 0]
        scale = bare(arithmetic.scale(self.part.share, [stratum.size for stratum in self.part.strata]))[0]
        if isinstance(arithmetic, Residues):
            return shape.keys, arithmetic.plain(masses.astype(np.uint64) * scale)
        return shape.keys, masses * scale

    @cached_property
    def _means(self) -> dict[tuple[int, int], Fraction]:
        pairs = (zip(stratum.cells, stratum.means(stratum.size), strict=True) for stratum in self.part.strata)
        return {cell[:2]: mean for stratum in pairs for cell, mean in stratum}

    def _factors(self, algebra: Algebra, runner: Runner, powers: Array | None) -> Iterator[Shaped]:
        """The generating function of each block, in the chains' order."""
        arithmetic, order = algebra.arithmetic, [x for chain in self.chains for x in chain]
        kinds = [self._terms_at(x, algebra) for x in order]
        rates = [
            [self._means[x, y] * share for y, share in terms.rates]
            for x, terms in zip(order, kinds, strict=True)
        ]
        rows = {rate: row for row, rate in enumerate(dict.fromkeys(rate for some in rates for rate in some))}
        poisson = bare(arithmetic.poisson([*rows, Fraction(0)], kinds[0].m + 1))
        coins = bare(arithmetic.constants([Fraction(1, n + 1) for n in range(kinds[0].labels)]))
        for x, terms, some in zip(order, kinds, rates, strict=True):
            numbers = np.concatenate([coins, *(poisson[rows[rate]] for rate in some)])
            series = algebra.gathered(terms.spans, terms.columns, terms.listed, numbers)
            if x not in self._blocks:
                self._blocks[x] = self._changed(x, terms) if self.marks else self._fitted(x, terms)
            shape = self._blocks[x]
            if shape.pairs:
                chances = bare(arithmetic.constants(shape.chances))[:, None, None]
                constants = algebra.series(chances, np.tile([0, 1], (len(chances), 1, 1)))
                series = algebra.product(
                    constants, series, shape.pairs, Window(0, 1, 0, series.columns), runner
                )
            if powers is not None:
                values = algebra.transformed(series, powers, runner).swapaxes(1, 2)
                spans = spans_of(series.spans[:, None, :, 1] > 0)
                series = algebra.series(values, spans.repeat(len(powers), 1))
            yield shape, series

    def _terms_at(self, x: int, algebra: Algebra) -> Terms:
        present = tuple(map(bool, self.weights[x]))
        if present not in self._terms:
            self._terms[present] = Terms(self.digits, self.part.strata, present, algebra)
        return self._terms[present]

    def _fitted(self, x: int, terms: Terms) -> Shape:
        """A block's keys if there is no g."""
        wrong = np.array([sum(self.weights[x]) - weight for weight in self.weights[x]], self.digits.dtype)
        values = {TRUE_ERROR: wrong[terms.keys[:, 0]], HELD_OUT_ERROR: terms.keys[:, 1]}
        return Shape(np.hstack([self.digits.keys(len(terms.keys), values), terms.keys[:, 2:]]), terms.least)

    def _changed(self, x: int, terms: Terms) -> Shape:
        """A block's keys if there is a g. The removed and the fresh example may each be here or not."""
        assert self.part.last
        weights, last = self.weights[x], self.part.last
        removals: dict[int | None, Fraction] = {None: Fraction(1)}
        arrivals = dict(removals)
        removals |= {y: Fraction(weight, last.total) for at, y, weight in last.cells if at == x}
        if self.marks[1]:
            total = self.digits.request.problem.total
            arrivals |= {y: Fraction(weight, total) for y, weight in enumerate(weights) if weight}
        moves: dict[tuple[int, ...], Fraction] = {}
        for (removed, one), (fresh, other) in product(removals.items(), arrivals.items()):
            for kind, pattern in enumerate(terms.patterns):
                for key, coins in self.digits.changes(weights, pattern, removed, fresh).items():
                    move = (kind, *key, int(removed is not None), int(fresh is not None))
                    moves[move] = moves.get(move, 0) + one * other * coins
        table = np.array(list(moves), self.digits.dtype)
        left, right = np.nonzero(table[:, :1] == terms.keys[:, 0])
        keys = np.hstack([table[left, 1:-2], terms.keys[right, 2:], table[left, -2:]])
        return _merged(keys, terms.least[right], left, right)._replace(chances=list(moves.values()))

    def _paired(self, one: Shape, other: Shape, last: bool) -> Shape:
        """The keys of a product, but for those that need more examples than there are."""
        fits = one.least[:, None] + other.least <= self.size
        for digit, limit in enumerate(self.limits, len(self.digits.statistics)):
            counts = one.keys[:, digit, None].astype(np.int32) + other.keys[:, digit].astype(np.int32)
            fits &= counts == limit if last else counts <= limit
        left, right = np.nonzero(fits)
        keys = one.keys[left] + other.keys[right]
        if CHANGED_POINTS in self.digits.statistics:  # Only whether there are any matters.
            differences = keys[:, self.digits.statistics.index(CHANGED_POINTS)]
            np.minimum(differences, 1, out=differences)
        return _merged(keys, one.least[left] + other.least[right], left, right)


def _merged(keys: Array, least: Array, left: Array, right: Array) -> Shape:
    order, starts = runs(keys)
    pairs = Pairs(starts, left[order], right[order])
    return Shape(keys[order[starts[:-1]]], np.minimum.reduceat(least[order], starts[:-1]), pairs)
