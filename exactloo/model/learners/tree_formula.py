"""The rule of `tree.py` without branches: every level tries every cut.

Let a side of a cut have n examples, and d pairs of examples with different labels. Its
Gini impurity times n is 2 d / n. So the best cut has the least

    top / bottom = d_left / n_left + d_right / n_right.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from exactloo.base.column import Array
from exactloo.jit.tracing import Truth, Whole, where
from exactloo.model.learners.formula import CountTable, Formula, highest, votes_at


class _Cut(NamedTuple):
    """The points whose value of a feature is at most `value` go left."""

    values: tuple[int, ...]
    """`[point]`: the feature."""
    value: int

    @property
    def left(self) -> list[int]:
        return [z for z, value in enumerate(self.values) if value <= self.value]

    def sends_left(self, counts: CountTable, x: int) -> Truth:
        """Whether x is at most midway between the cut and the next example above it."""
        mirrored = 2 * self.values[x] - self.value
        nearer = [
            z for z, each in enumerate(self.values) if self.value < each < mirrored
        ]
        return sum(votes_at(counts, nearer)) == 0


@dataclass(frozen=True)
class TreeFormula(Formula):
    """Splitting a pure node changes no prediction, so no test for purity is made.

    Of several cuts that part a node's examples alike, the first is taken. Its value is
    that of an example, as `sends_left` needs.
    """

    cuts: tuple[_Cut, ...]
    labels: int
    depth: int
    least: int
    """The fewest examples that a leaf may have."""

    @classmethod
    def of(
        cls,
        ranks: Array,
        levels: Sequence[Sequence[int]],
        labels: int,
        depth: int,
        least: int,
    ) -> "TreeFormula":
        cuts = []
        for row, values in zip(ranks, levels, strict=True):
            at_points = tuple(values[rank] for rank in row)
            cuts += [_Cut(at_points, value) for value in values[:-1]]
        return cls(tuple(cuts), labels, depth, least)

    def label_at(self, counts: CountTable, x: int, is_needed: Truth) -> Whole:
        for _ in range(self.depth):
            counts = self._child(counts, x)
        return highest(votes_at(counts, range(len(counts))))

    def _child(self, counts: CountTable, x: int) -> CountTable:
        """The examples on x's side of the best cut; or all, if no cut is allowed."""
        points = range(len(counts))
        votes = votes_at(counts, points)
        stays: list[Truth] = [True for _ in points]
        best_top = 1
        best_bottom = 0
        for cut in self.cuts:
            on_left = votes_at(counts, cut.left)
            on_right = [
                every - some for every, some in zip(votes, on_left, strict=True)
            ]
            left = sum(on_left)
            right = sum(on_right)
            top = _unlike_pairs(on_left) * right + _unlike_pairs(on_right) * left
            bottom = left * right
            is_allowed = (left >= self.least) & (right >= self.least)
            is_best = is_allowed & (top * best_bottom < best_top * bottom)
            best_top = where(is_best, top, best_top)
            best_bottom = where(is_best, bottom, best_bottom)
            goes_left = cut.sends_left(counts, x)
            for z in points:
                stays[z] = where(is_best, goes_left == (z in cut.left), stays[z])
        return [[where(stays[z], n, 0) for n in counts[z]] for z in points]

    def largest(self, m: int) -> int:
        """A top is at most m / 2 times its bottom, and a bottom at most m^2 / 4."""
        return max(m**5 // 32, m**3, self.least)

    @property
    def operations(self) -> int:
        points = len(self.cuts[0].values) if self.cuts else 1
        per_cut = 10 + 4 * self.labels + points * self.labels // 2
        return self.labels + self.depth * (
            len(self.cuts) * per_cut + points * self.labels
        )


def _unlike_pairs(votes: Sequence[Whole]) -> Whole:
    return sum(n * sum(votes[:y]) for y, n in enumerate(votes))
