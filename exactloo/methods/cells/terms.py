"""The terms of a block's generating function. Blocks that have the same labels share them."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from exactloo.base.column import Array
from exactloo.methods.cells.digits import Digits
from exactloo.methods.cells.series import Algebra, spans_of
from exactloo.methods.cells.votes import (
    Pattern,
    by_pattern,
    count_vectors,
    held_out_chance,
    runs,
    spread,
    winners,
)
from exactloo.methods.shared.strata import Stratum
from exactloo.model.schemes import Change
from exactloo.model.statistics import (
    HELD_OUT_ERROR,
    TRUE_ERROR,
)


class _Batch(NamedTuple):
    """Some terms."""

    kind: int
    counts: Array
    factors: Array
    loo: Array | int = 0


class Terms:
    """Each term is a product of entries in a block's list of numbers, and is added to one coefficient.

    The list has 1/1, 1/2, ... for coins, and then the Poisson terms up to m of each of `rates`. The examples
    of the last pool are counted by the series' first variable, and those of other pools by the key. If there
    is no dense statistic, that variable is the grid's j, since rows should be long; else it is i.
    """

    def __init__(
        self, digits: Digits, strata: Sequence[Stratum], present: Sequence[bool], algebra: Algebra
    ) -> None:
        self.digits, self.labels, self.m = digits, len(present), sum(stratum.size for stratum in strata)
        self.rates: dict[tuple[int, Fraction], int] = {}
        """A label and a share of its examples, and their place in the list."""
        self.patterns: list[Pattern] = []
        members = [sorted({cell.label for cell in stratum.cells}) for stratum in strata]
        most = {
            y: stratum.size for stratum, ys in zip(strata, members, strict=True) for y in ys if present[y]
        }
        self._drawn = sorted(most)
        vectors = count_vectors([most.get(y, 0) for y in range(self.labels)], self.m)
        batches = [batch for scheme in by_pattern(vectors) for batch in self._batches(*scheme)]
        placed = np.concatenate([self._placed(batch, members) for batch in batches], axis=1)
        order, starts = runs(placed.T)
        *digit_rows, size, mistakes = placed[:, order[starts[:-1]]]
        keys = np.stack(digit_rows, 1)
        opens = np.concatenate([[True], (keys[1:] != keys[:-1]).any(1)])
        self.keys: Array = keys[opens]
        """`[key]`: the label of f, or if there is a g the pattern; the excess; the other pools' counts."""
        self.least: Array = size[opens]
        """`[key]`: the fewest examples of the last pool."""
        key, (i, j) = np.cumsum(opens) - 1, (size, mistakes) if digits.dense else (mistakes, size)
        rows, self.columns = int(i.max()) + 1, int(j.max()) + 1
        occupied = np.zeros((len(self.keys), rows, self.columns), bool)
        occupied[key, i, j] = True
        self.spans = spans_of(occupied)
        slots = (key * rows + i) * algebra.pitch(self.columns) + algebra.margin + j
        self.listed = slots, starts, np.concatenate([batch.factors for batch in batches]).take(order, 0)
        """What `gather` takes."""

    def _batches(self, pattern: Pattern, counts: Array) -> Iterator[_Batch]:
        digits, factors = self.digits, np.zeros((len(counts), len(self._drawn) + 1), np.int32)
        for column, y in enumerate(self._drawn):
            factors[:, column] = self._start(y, Fraction(1)) + counts[:, y]
        if isinstance(digits.request.scheme, Change):
            self.patterns.append(pattern)
            yield _Batch(len(self.patterns) - 1, counts, factors)
            return
        leader, labels = pattern.index(0), winners(pattern, digits.ties)
        if TRUE_ERROR not in digits.statistics:
            labels = [0]
        factors[:, -1] = len(labels) - 1
        chance = held_out_chance(pattern, digits.ties) if digits.request.scheme else Fraction(0)
        right = counts[:, leader] * (chance == 1)
        if 0 < chance < 1:
            # A coin for each example splits a Poisson count into two independent ones.
            rows, right = spread(counts[:, leader] + 1)
            counts, factors = counts[rows], factors[rows]
            factors[:, self._drawn.index(leader)] = self._start(leader, chance) + right
            factors[:, -1] = self._start(leader, 1 - chance) + counts[:, leader] - right
        for label in labels:
            yield _Batch(label, counts, factors, sum(counts.T) - right)

    def _start(self, label: int, share: Fraction) -> int:
        return self.labels + (self.m + 1) * self.rates.setdefault((label, share), len(self.rates))

    def _placed(self, batch: _Batch, members: Sequence[Sequence[int]]) -> Array:
        """`[:, term]`: its key, and the exponents of the two variables."""
        digits, counts = self.digits, batch.counts.T
        placed = np.zeros((len(members) + 3, len(batch.counts)), np.int32)
        placed[0] = batch.kind
        for row, labels in enumerate(members, 2):
            placed[row] = sum(counts[y] for y in labels)
        if digits.dense == HELD_OUT_ERROR:
            placed[-1] = batch.loo
        elif digits.dense:
            placed[-1] = sum(counts) - np.maximum.reduce(list(counts))
            if digits.request.scheme:
                placed[-1 if digits.excess else 1] = batch.loo - placed[-1]
        return placed
