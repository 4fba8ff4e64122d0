"""The generating function of each block, and the coefficient of z^m in their product.

    G_x(z, u) = the sum over block x's counts n of
                prod_y Poisson(n_y; m p(x, y)) * z^|n| * E u^key_x(n)
    Pr[key]   = [z^m u^key] prod_x G_x(z, u) / Poisson(m; m)

`BlockTerms` lists the terms of a G_x, and `BlockProduct` multiplies the G_x.

Two chains. The number of keys can double with every block. So the blocks are multiplied
in two chains, which stay far smaller than one long chain would. The two results are
then multiplied for the coefficient z^m alone.

Strata. With fixed class sizes each label is a stratum, whose counts must total its own
size, and the divisor is a product over the strata. Then z counts the last stratum's
examples, and the key counts each of the others'. Under remove-one and replace-one the
counts are of the m - 1 examples that f and g share, and the key also counts the removed
and the fresh example, so that exactly one block gets each.

Permuted labels. The class sizes are fixed, and so is each block's number of examples
n_x. So G_x keeps only the terms of that size, and is divided by Poisson(n_x; n_x),
which also keeps floats in range on many points. The first stratum's count then follows
from the others', and is left out of the key.

Axes. Let u stand for the variable of the dense statistic (see `KeyFormat`). The kernel
is quickest along j, so a series `[key, i, j]` is laid out in one of three ways:

                                    i                   j
    no dense statistic              0                   exponent of z
    floats or rationals             exponent of z       exponent of u
    residues                        u = 0, 1, ..., m    exponent of z

With u evaluated, a product is a convolution in z alone, and one interpolation at the
end gives back the coefficients. Floats would lose their digits to cancellation in that
step.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cached_property
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np

from exactloo.arithmetic.residues import Residues
from exactloo.base.column import Array
from exactloo.methods.cells.series import (
    KeyPairs,
    Series,
    SeriesAlgebra,
    Window,
    spans_of,
    vandermonde,
)
from exactloo.methods.cells.votes import (
    KeyFormat,
    Pattern,
    by_pattern,
    count_vectors,
    counted_strata,
    ragged_ranges,
    sort_rows,
    winners,
)
from exactloo.methods.shared.backend import bare
from exactloo.methods.shared.strata import Part
from exactloo.model.samplings import Stratum
from exactloo.model.statistics import CHANGED_POINTS, HELD_OUT_ERROR, TRUE_ERROR
from exactloo.runtime.runner import Runner


class _Batch(NamedTuple):
    """Terms of a block's generating function, of one pattern and one prediction."""

    outcome: int
    """The first digit of their keys: see `BlockTerms.keys`."""
    counts: Array
    """`[term, label]`."""
    factors: Array
    """`[term, factor]`: indices in the block's list of numbers."""
    loo: Array | int = 0
    """`[term]`: the leave-one-out mistakes."""


class BlockTerms:
    """The terms of a block's generating function, as instructions for `gather`.

    There is a term for each count vector n and each outcome of the coins. Its value is

        Pr[the coins] * prod_y Poisson(n_y; the mean count of label y in the block),

    and it is added to the coefficient that its key, its number of examples and its
    mistakes select.

    The instructions hold no numbers, only indices in a list of numbers. So they serve
    every pass, and every block in which the same labels are `present`. The list has
    1/1, 1/2, ..., 1/labels for the coins, a factor that conditions on the block's
    number of examples, and the Poisson terms at 0..m for each of `rates`.
    """

    def __init__(
        self,
        key_format: KeyFormat,
        strata: Sequence[Stratum],
        present: Sequence[bool],
        algebra: SeriesAlgebra,
        examples: int | None,
    ) -> None:
        """`examples` is the block's number of them, if that is fixed."""
        self.key_format = key_format
        self.labels = len(present)
        self.m = sum(stratum.size for stratum in strata)
        self.rates: dict[tuple[int, Fraction], int] = {}
        """The Poisson tables of the list, numbered: each has a label, and a share of
        that label's mean."""
        self.patterns: list[Pattern] = []
        """Under remove-one and replace-one, the patterns that occur."""
        members = [sorted({cell.label for cell in stratum.cells}) for stratum in strata]
        limits = [0] * self.labels
        self._drawn: list[int] = []
        """The labels that the block's examples may have, in order."""
        for stratum, labels in zip(strata, members, strict=True):
            for y in labels:
                if present[y]:
                    limits[y] = stratum.size
                    self._drawn.append(y)
        if examples is None:
            vectors = count_vectors(limits, self.m)
        else:
            vectors = count_vectors(limits, examples, full=True)
            # The first stratum's count follows from the others'.
            members = members[1:] or members
        batches: list[_Batch] = []
        for pattern, counts in by_pattern(vectors):
            batches += self._batches(pattern, counts)

        # Terms with the same place add to the same coefficient.
        placed = np.hstack([self._placed(batch, members) for batch in batches])
        order, starts = sort_rows(placed.T)
        *digit_rows, size, mistakes = placed[:, order[starts[:-1]]]
        keys = np.stack(digit_rows, 1)  # One for each coefficient.
        opens_key = np.concatenate([[True], (keys[1:] != keys[:-1]).any(1)])
        self.keys: Array = keys[opens_key]
        """`[key]`: the outcome, the excess, and the count of each stratum but the last.
        The outcome is the label that f predicts, or under remove-one and replace-one an
        index in `patterns`."""
        self.least: Array = size[opens_key]
        """`[key]`: the fewest examples of the last stratum with which it occurs."""

        key = np.cumsum(opens_key) - 1
        i = size if key_format.dense else mistakes
        j = mistakes if key_format.dense else size
        rows = int(i.max()) + 1
        self.columns = int(j.max()) + 1
        occupied = np.zeros((len(self.keys), rows, self.columns), bool)
        occupied[key, i, j] = True
        self.spans = spans_of(occupied)
        slots = (key * rows + i) * algebra.pitch(self.columns) + algebra.padding + j
        factors = np.concatenate([batch.factors for batch in batches]).take(order, 0)
        if examples is not None:  # The factor that conditions on that number.
            factors = np.insert(factors, 0, self.labels, axis=1)
        self.instructions = slots, starts, factors
        """The arguments `slots`, `starts` and `factors` of `gather`."""

    def _batches(self, pattern: Pattern, counts: Array) -> Iterator[_Batch]:
        """The terms of these count vectors, which all have this pattern."""
        key_format = self.key_format
        factors = np.zeros((len(counts), len(self._drawn) + 1), np.int32)
        for column, y in enumerate(self._drawn):
            factors[:, column] = self._start(y, Fraction(1)) + counts[:, y]
        if key_format.change:
            self.patterns.append(pattern)
            yield _Batch(len(self.patterns) - 1, counts, factors)
            return
        leader = pattern.index(0)
        labels = winners(pattern, key_format.ties)
        if TRUE_ERROR not in key_format.digits:
            # Only the true error depends on which of the tied labels f predicts.
            labels = [0]
        factors[:, -1] = len(labels) - 1  # The index of 1 / len(labels).
        # `right` counts the correct held-out predictions.
        chance = key_format.chance_if_held_out(pattern)
        if chance == 0:
            right = np.zeros(len(counts), np.int64)
        elif chance == 1:
            right = counts[:, leader]
        else:
            # Holding out one of the leader's examples makes a tie, so each of them has
            # a coin of its own. Coins split a Poisson count into two independent ones,
            # of the right and the wrong predictions. The leader is alone, so f needs no
            # coin, and the last factor is free for the second count.
            rows, right = ragged_ranges(counts[:, leader] + 1)
            counts = counts[rows]
            factors = factors[rows]
            wrong = counts[:, leader] - right
            factors[:, self._drawn.index(leader)] = self._start(leader, chance) + right
            factors[:, -1] = self._start(leader, 1 - chance) + wrong
        for label in labels:
            yield _Batch(label, counts, factors, sum(counts.T) - right)

    def _start(self, label: int, share: Fraction) -> int:
        """Where the list has the Poisson terms for this share of a label's mean."""
        table = self.rates.setdefault((label, share), len(self.rates))
        return self.labels + 1 + table * (self.m + 1)

    def _placed(self, batch: _Batch, members: Sequence[Sequence[int]]) -> Array:
        """`[:, term]`: its key, its count of the last stratum, and its dense statistic.

        `members[stratum]` is that stratum's labels.
        """
        key_format = self.key_format
        counts = batch.counts.T
        placed = np.zeros((len(members) + 3, len(batch.counts)), np.int32)
        placed[0] = batch.outcome
        for row, labels in enumerate(members, 2):
            placed[row] = sum(counts[y] for y in labels)
        if key_format.dense == HELD_OUT_ERROR:
            placed[-1] = batch.loo
        elif key_format.dense:
            training = sum(counts) - np.maximum.reduce(list(counts))
            placed[-1] = training
            if key_format.only_excess:
                placed[-1] = batch.loo - training
            elif key_format.leaves_one_out:
                placed[1] = batch.loo - training
        return placed


class SeriesKeys(NamedTuple):
    """The keys of a series, and how they come from the keys of its two factors."""

    keys: Array
    """`[key]`: the digits of the `KeyFormat`, and then the counts that
    `BlockProduct.limits` bounds."""
    least: Array
    """`[key]`: the lowest power of z with which it occurs."""
    pairs: KeyPairs | None = None
    """None for a block whose series `gather` gives as it is."""
    chances: Sequence[Fraction] = ()
    """For a block under a change: the chance of each move, as `pairs`' left factor."""


KeyedSeries: TypeAlias = tuple[SeriesKeys, Series]


class BlockProduct:
    """The product of all blocks' generating functions, for one `Part` of the samples.

    `masses` runs one pass. The keys and the terms do not depend on the arithmetic, so
    the first pass finds them and later passes reuse them.
    """

    def __init__(
        self, key_format: KeyFormat, part: Part, chains: Sequence[Sequence[int]]
    ) -> None:
        self.key_format = key_format
        self.part = part
        self.chains = chains
        self.size = part.strata[-1].size
        request = key_format.request
        self.weights = request.sampling.weights
        self.changed: list[int] = []
        """Under a change: the number of removed examples, and of fresh ones."""
        if key_format.change:
            self.changed = [1, int(key_format.change.replaces)]
        self.fixed = request.sampling.point_sizes
        """Under permuted labels: each block's number of examples."""
        counted = counted_strata(request, part.strata)
        self.limits = [*(stratum.size for stratum in counted), *self.changed]
        """The total over all blocks of each count at the end of a key."""
        self._terms: dict[tuple[tuple[bool, ...], int | None], BlockTerms] = {}
        self._blocks: dict[int, SeriesKeys] = {}
        self._products: dict[int | None, SeriesKeys] = {}

    def masses(
        self, algebra: SeriesAlgebra, runner: Runner, share: float
    ) -> tuple[Array, Array]:
        """The keys of whole samples, and the probabilities `[key, dense statistic]`.

        Residues come back as ordinary residues, with a last axis for the primes.
        """
        arithmetic = algebra.arithmetic
        m = self.key_format.request.m
        powers = None
        inverse = None
        if isinstance(arithmetic, Residues) and self.key_format.dense:
            powers, inverse = vandermonde(arithmetic, m + 1)
        factors = self._factors(algebra, runner, powers)
        steps = len(self.weights) - 1

        def times(x: int | None, one: KeyedSeries, other: KeyedSeries) -> KeyedSeries:
            """Adds block x to its chain, or for None multiplies the two chains."""
            left_keys, left = one
            right_keys, right = other
            if x not in self._products:
                self._products[x] = self._paired(left_keys, right_keys, last=x is None)
            series_keys = self._products[x]
            # Along a chain every number of examples is wanted, but at the end only the
            # sample's size.
            sizes = (self.size, 1) if x is None else (0, self.size + 1)
            if powers is not None or not self.key_format.dense:
                window = Window(0, left.spans.shape[1], *sizes, pointwise=True)
            else:
                window = Window(*sizes, 0, min(left.columns + right.columns - 1, m + 1))
            pairs = series_keys.pairs
            assert pairs
            series = algebra.product(left, right, pairs, window, runner, share / steps)
            return series_keys, series

        ends = []
        for chain in self.chains:
            end = next(factors)
            for x in chain[1:]:
                end = times(x, next(factors), end)
            ends.append(end)
        series_keys, series = times(None, *ends)
        masses = algebra.coefficients(series)[:, 0]
        # Interpolate, from the values at u = 0..m to the coefficients.
        if inverse is not None:
            values = algebra.full_series(series.numbers.swapaxes(1, 2))
            masses = algebra.transformed(values, inverse, runner)[:, 0]
        sizes = [stratum.size for stratum in self.part.strata]
        totals = [sum(self.fixed)]
        probabilities = algebra.probabilities(masses, self.part.share, sizes, totals)
        return series_keys.keys, probabilities

    @cached_property
    def _means(self) -> dict[tuple[int, int], Fraction]:
        """`[point, label]`: the mean of that cell's Poisson count."""
        means: dict[tuple[int, int], Fraction] = {}
        for stratum in self.part.strata:
            pairs = zip(stratum.cells, stratum.means(stratum.size), strict=True)
            means |= {(cell.point, cell.label): mean for cell, mean in pairs}
        return means

    def _factors(
        self, algebra: SeriesAlgebra, runner: Runner, powers: Array | None
    ) -> Iterator[KeyedSeries]:
        """The generating function of each block, in the chains' order.

        If `powers` is given, the variable of the dense statistic is evaluated at 0..m
        with that matrix.
        """
        arithmetic = algebra.arithmetic
        order = [x for chain in self.chains for x in chain]
        all_terms = [self._terms_at(x, algebra) for x in order]
        rates = [
            [self._means[x, y] * share for y, share in terms.rates]
            for x, terms in zip(order, all_terms, strict=True)
        ]
        distinct = dict.fromkeys(rate for some in rates for rate in some)
        rows = {rate: row for row, rate in enumerate(distinct)}
        poisson = bare(arithmetic.poisson([*rows, Fraction(0)], all_terms[0].m + 1))
        tie_chances = [Fraction(1, n + 1) for n in range(all_terms[0].labels)]
        coins = bare(arithmetic.constants(tie_chances))
        for x, terms, some in zip(order, all_terms, rates, strict=True):
            condition = bare(arithmetic.scale(Fraction(1), self.fixed[x : x + 1]))
            tables = [poisson[rows[rate]] for rate in some]
            numbers = np.concatenate([coins, condition, *tables])
            series = algebra.gathered(
                terms.spans, terms.columns, terms.instructions, numbers
            )
            if x not in self._blocks:
                keys_of = self._keys_of_f_and_g if self.changed else self._keys_of_f
                self._blocks[x] = keys_of(x, terms)
            series_keys = self._blocks[x]
            # The series is by pattern so far. Spread each pattern over its keys.
            if pairs := series_keys.pairs:
                chances = bare(arithmetic.constants(series_keys.chances))
                constants = algebra.full_series(chances[:, None, None])
                window = Window(0, 1, 0, series.columns)
                series = algebra.product(constants, series, pairs, window, runner)
            if powers is not None:
                values = algebra.transformed(series, powers, runner).swapaxes(1, 2)
                spans = spans_of(series.spans[:, None, :, 1] > 0)
                series = algebra.series(values, spans.repeat(len(powers), 1))
            yield series_keys, series

    def _terms_at(self, x: int, algebra: SeriesAlgebra) -> BlockTerms:
        present = tuple(map(bool, self.weights[x]))
        examples = self.fixed[x] if self.fixed else None
        if (present, examples) not in self._terms:
            self._terms[present, examples] = BlockTerms(
                self.key_format, self.part.strata, present, algebra, examples
            )
        return self._terms[present, examples]

    def _keys_of_f(self, x: int, terms: BlockTerms) -> SeriesKeys:
        """The keys of block x, for a request that does not change the sample."""
        key_format = self.key_format
        weights = self.weights[x]
        wrong = np.array([sum(weights) - each for each in weights], key_format.dtype)
        values = {TRUE_ERROR: wrong[terms.keys[:, 0]], HELD_OUT_ERROR: terms.keys[:, 1]}
        digits = key_format.keys(len(terms.keys), values)
        return SeriesKeys(np.hstack([digits, terms.keys[:, 2:]]), terms.least)

    def _keys_of_f_and_g(self, x: int, terms: BlockTerms) -> SeriesKeys:
        """The keys of block x under remove-one or replace-one."""
        moves = self._moves(x, terms.patterns)
        table = np.array(list(moves), self.key_format.dtype)
        left, right = np.nonzero(table[:, :1] == terms.keys[:, 0])  # Equal patterns.
        keys = np.hstack([table[left, 1:-2], terms.keys[right, 2:], table[left, -2:]])
        merged = _merged(keys, terms.least[right], left, right)
        return merged._replace(chances=list(moves.values()))

    def _moves(
        self, x: int, patterns: Sequence[Pattern]
    ) -> dict[tuple[int, ...], Fraction]:
        """The chance of each move in block x.

        The removed example is in this block with some label, or elsewhere, and likewise
        the fresh one. A *move* is a pattern, a key that the pattern may lead to, and
        whether each of the two examples is here. "Elsewhere" has the factor 1, since
        the block that has the example supplies its probability.
        """
        key_format = self.key_format
        last = self.part.last
        assert last and key_format.change
        weights = self.weights[x]
        removals: dict[int | None, Fraction] = {None: Fraction(1)}
        for point, y, weight in last.cells:
            if point == x:
                removals[y] = Fraction(weight, last.total)
        arrivals: dict[int | None, Fraction] = {None: Fraction(1)}
        if key_format.change.replaces:
            total = key_format.request.population.total
            arrivals |= {y: Fraction(w, total) for y, w in enumerate(weights) if w}
        moves: dict[tuple[int, ...], Fraction] = {}
        for removed, fresh in product(removals, arrivals):
            chance = removals[removed] * arrivals[fresh]
            are_here = int(removed is not None), int(fresh is not None)
            for index, pattern in enumerate(patterns):
                law = key_format.keys_of_change(weights, pattern, removed, fresh)
                for key, coins in law.items():
                    move = (index, *key, *are_here)
                    moves[move] = moves.get(move, 0) + chance * coins
        return moves

    def _paired(self, one: SeriesKeys, other: SeriesKeys, last: bool) -> SeriesKeys:
        """The keys of a product of two series, as far as the sample allows them.

        In the `last` product, the counts at the end of a key must equal their limits.
        """
        fits = one.least[:, None] + other.least <= self.size
        for digit, limit in enumerate(self.limits, len(self.key_format.digits)):
            in_one = one.keys[:, digit].astype(np.int32)
            in_other = other.keys[:, digit].astype(np.int32)
            counts = in_one[:, None] + in_other
            fits &= counts == limit if last else counts <= limit
        left, right = np.nonzero(fits)
        keys = one.keys[left] + other.keys[right]
        # Only whether any point changed matters.
        if CHANGED_POINTS in self.key_format.digits:
            differences = keys[:, self.key_format.digits.index(CHANGED_POINTS)]
            np.minimum(differences, 1, out=differences)
        return _merged(keys, one.least[left] + other.least[right], left, right)


def _merged(keys: Array, least: Array, left: Array, right: Array) -> SeriesKeys:
    """The distinct `keys`. Row p is the sum of the keys `left[p]` and `right[p]`."""
    order, starts = sort_rows(keys)
    pairs = KeyPairs(starts, left[order], right[order])
    firsts = starts[:-1]
    fewest = np.minimum.reduceat(least[order], firsts)
    return SeriesKeys(keys[order[firsts]], fewest, pairs)
