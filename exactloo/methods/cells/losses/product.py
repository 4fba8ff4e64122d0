"""The product of the blocks' generating functions, under any losses.

    G_x(z, u)  = the sum over block x's terms of
                 prod_y Poisson(n_y; m p(x, y)) * Pr[the digits | n] * z^|n| * u^digits
    Pr[digits] = [z^m u^digits] prod_x G_x(z, u) / Poisson(m; m)

Strata and permuted labels are as in `cells/product.py`. There are more digits here,
with more values, so residues are multiplied as floats are, and not by evaluation. In a
series `[key, i, j]`, i counts the last stratum's examples and j is the widest digit.
The key has the counts of the other strata, the true losses, and the other digits.

The blocks join one chain. It keeps only the counts that the later blocks can complete.
"""

from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from typing import NamedTuple

import numpy as np

from exactloo.base.arrays import distinct
from exactloo.base.column import Array
from exactloo.methods.cells.losses.plan import LossPlan
from exactloo.methods.cells.losses.terms import (
    FoldTerms,
    Share,
    Terms,
    left_out,
    with_f,
)
from exactloo.methods.cells.series import (
    KeyPairs,
    Series,
    SeriesAlgebra,
    Window,
    spans_of,
)
from exactloo.methods.cells.votes import count_vectors, integer_type, sort_rows
from exactloo.methods.shared.backend import bare
from exactloo.runtime.runner import Runner


class _Factor(NamedTuple):
    """The generating function of some blocks."""

    keys: Array
    first: int
    """The number of the last stratum's examples that i = 0 stands for."""
    series: Series


class _Listing(NamedTuple):
    """A block's terms as instructions for `gather`, which serve every pass.

    The list of numbers has the `chances`, a factor that conditions on the block's
    number of examples, and then each label's Poisson terms.
    """

    keys: Array
    """`[key]`: f's prediction, the counts of the strata, and the digits."""
    first: int
    spans: Array
    columns: int
    places: tuple[Array, Array]
    """`[coefficient]`: its row and its column."""
    starts: Array
    factors: Array
    chances: list[Fraction]
    length: int
    """Of each table of Poisson terms."""


class LossProduct:
    """The product that a `LossPlan` describes. `masses` runs one pass."""

    def __init__(self, plan: LossPlan, shares: Sequence[float]) -> None:
        """`shares` has each step's share of the work."""
        self.plan = plan
        self.shares = shares
        self.request = plan.request
        self.steps = plan.digits.steps.astype(np.int64)
        true_losses = plan.digits.true_losses(plan.blocks)
        self.dtype = integer_type(true_losses.max(1).sum())
        self.true_losses = true_losses.astype(self.dtype)
        self.fold_terms = FoldTerms(self.steps, plan.ties)
        self.listing = cache(self._listing)

    def masses(self, algebra: SeriesAlgebra, runner: Runner) -> tuple[Array, Array]:
        """The keys of whole samples, and the probabilities `[key, widest digit]`."""
        plan = self.plan
        rooms = [algebra.empty(0), algebra.empty(0)]

        def advance(step: int, chain: _Factor) -> _Factor:
            keys, first, series = chain  # A checkpoint gives back plain tuples.
            block = self._block(plan.order[step], algebra)
            earlier = _Factor(keys, first, Series(*series))
            return self._times(block, earlier, step + 1, rooms, algebra, runner)

        width = len(plan.counted) + self.true_losses.shape[2] + len(plan.in_key)
        one = bare(algebra.arithmetic.constants([Fraction(1)]))
        unit = algebra.full_series(one[:, None, None])
        empty = _Factor(np.zeros((1, width), self.dtype), 0, unit)
        keys, _, series = runner.stepwise(advance, empty, self.shares)
        masses = algebra.coefficients(Series(*series))[:, 0]
        sizes = [stratum.size for stratum in plan.strata]
        totals = [sum(plan.block_sizes)]
        return keys, algebra.probabilities(masses, Fraction(1), sizes, totals)

    def outcomes(self, keys: Array, widest: Array) -> tuple[Array, Array]:
        """The true losses and the digits, from keys and values of the widest digit."""
        start = len(self.plan.counted)
        stop = start + self.true_losses.shape[2]
        digits = np.zeros((len(keys), len(self.steps)), np.int64)
        digits[:, self.plan.in_key] = keys[:, stop:]
        digits[:, self.plan.widest] = widest[:, None]
        return keys[:, start:stop], digits

    def _times(
        self,
        block: _Factor,
        chain: _Factor,
        blocks: int,
        rooms: list[Array],
        algebra: SeriesAlgebra,
        runner: Runner,
    ) -> _Factor:
        """The chain times one more block. `blocks` counts those in the product.

        The two `rooms` hold the chain in turn, and grow as it does.
        """
        *of_counted, (least, most) = self.plan.windows(blocks)
        in_block = spans_of(block.series.spans[..., 1] > 0) + block.first
        in_chain = spans_of(chain.series.spans[..., 1] > 0) + chain.first
        fits = in_block[:, None, 0] + in_chain[:, 0] <= most
        fits &= in_block[:, None, 1] + in_chain[:, 1] - 2 >= least
        for place, (low, high) in enumerate(of_counted):
            counts = block.keys[:, None, place] + chain.keys[:, place]
            fits &= (low <= counts) & (counts <= high)
        left, right = np.nonzero(fits)
        keys = block.keys[left] + chain.keys[right]
        order, starts = sort_rows(keys)
        pairs = KeyPairs(starts, left[order], right[order])
        columns = block.series.columns + int(chain.series.spans[..., 1].max()) - 1
        window = Window(least - block.first - chain.first, most - least + 1, 0, columns)
        size = (len(starts) - 1) * window.rows * algebra.pitch(columns)
        turn = blocks % 2
        if len(rooms[turn]) < size:  # Pages cost nothing until they are used.
            rooms[turn] = algebra.empty(2 * size if algebra.compiled else size)
        factors = block.series, chain.series
        series = algebra.product(*factors, pairs, window, runner, 1, rooms[turn])
        return _Factor(keys[order[starts[:-1]]], least, series)

    def _block(self, x: int, algebra: SeriesAlgebra) -> _Factor:
        """G_x."""
        plan = self.plan
        arithmetic = algebra.arithmetic
        listing = self.listing(
            plan.limits_at(x), plan.block_sizes[x : x + 1], plan.folds_at(x)
        )
        chances = arithmetic.constants(listing.chances)
        condition = arithmetic.scale(Fraction(1), plan.block_sizes[x : x + 1])
        means = [*plan.means_at(x), Fraction(0)]
        poisson = bare(arithmetic.poisson(means, listing.length))
        numbers = np.concatenate([bare(chances), bare(condition), *poisson])
        rows, columns = listing.places
        slots = rows * algebra.pitch(listing.columns) + algebra.padding + columns
        terms = slots, listing.starts, listing.factors
        series = algebra.gathered(listing.spans, listing.columns, terms, numbers)
        predictions, counts, digits = np.hsplit(
            listing.keys, [1, 1 + len(plan.counted)]
        )
        keys = np.hstack([counts, self.true_losses[x, predictions[:, 0]], digits])
        return _Factor(keys, listing.first, series)

    def _terms(
        self, limits: Sequence[int], size: Sequence[int], shares: Sequence[Share]
    ) -> tuple[Terms, Array]:
        """The terms of a block, and the label that f predicts in each if that matters.

        `limits[label]` bounds its counts, and `size` has their total if that is fixed.
        """
        ties = self.plan.ties
        vectors = count_vectors(limits, min([self.request.m, *size]), full=bool(size))
        terms = Terms.sure(vectors, len(self.steps))
        if shares:
            terms = self.fold_terms.of_block(vectors, shares)
        elif self.request.estimators:
            terms = left_out(terms, self.steps[:, 1], ties)
        if self.request.needs_f:
            terms, predictions = with_f(terms, self.steps[:, 0], ties)
            if self.plan.digits.of_population:
                return terms, predictions
        return terms, np.zeros(len(terms.counts), np.int64)

    def _listing(
        self, limits: Sequence[int], size: Sequence[int], shares: Sequence[Share]
    ) -> _Listing:
        plan = self.plan
        (counts, digits, chances), predictions = self._terms(limits, size, shares)
        by_stratum = [counts[:, labels].sum(1) for labels in plan.axes]
        *counted, last = by_stratum
        widest = digits[:, plan.widest].sum(1)
        placed = np.column_stack(
            [predictions, *counted, digits[:, plan.in_key], last, widest]
        )
        # Terms with the same place add to the same coefficient.
        order, starts = sort_rows(placed)
        placed = placed[order[starts[:-1]]]
        keys = placed[:, :-2]
        first = int(last.min())
        i = placed[:, -2] - first
        j = placed[:, -1]
        opens_key = np.concatenate([[True], (keys[1:] != keys[:-1]).any(1)])
        key = np.cumsum(opens_key) - 1
        occupied = np.zeros((key[-1] + 1, i.max() + 1, j.max() + 1), bool)
        occupied[key, i, j] = True
        _, rows, columns = occupied.shape

        values, chance = distinct(chances.tolist())
        condition = np.full(len(counts), len(values))
        length = int(counts.max()) + 1
        poisson = len(values) + 1 + length * np.arange(len(limits)) + counts
        factors = np.column_stack([chance, condition, poisson]).astype(np.int32)
        return _Listing(
            keys[opens_key],
            first,
            spans_of(occupied),
            columns,
            (key * rows + i, j),
            starts,
            factors[order],
            values,
            length,
        )
