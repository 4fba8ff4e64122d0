"""What is recorded of a block, as a row of whole numbers that add up over the blocks."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from fractions import Fraction
from itertools import product
from typing import Final

import numpy as np

from exactloo.base.column import Array, Column
from exactloo.engines.cells.votes import Pattern, winners
from exactloo.model.groups import Change
from exactloo.model.quantities import Measure
from exactloo.model.request import Request

_MISTAKES: Final = (Measure.TRAIN, Measure.HELD_OUT)


class Digits:
    """The layout of one request's keys.

    One measure of mistakes, which takes nearly every value, is kept out of the key. If there are two, the
    key holds the excess of held-out mistakes over training ones, which is 0 in most blocks. Likewise it
    holds the true error of g less that of f, so the many values of each matter only if they are asked for.
    """

    def __init__(self, request: Request) -> None:
        assert request.fitting.votes
        self.request, self.ties = request, request.fitting.votes.ties
        self.dense = next((measure for measure in _MISTAKES if measure in request.measures), None)
        self.excess = set(request.names) - {"true"} == {"loo-train"}
        """Whether the excess is all that is asked of the mistakes. It is then the dense measure."""
        unkept: set[Measure | None] = set(_MISTAKES) if self.excess else {self.dense}
        if all(isinstance(q.group, Change) or Measure.TRUE not in q.measures for q in request.quantities):
            unkept.add(Measure.TRUE)
        self.measures = [measure for measure in Measure if measure in request.measures - unkept]
        self.dtype = np.int64 if max(request.problem.total, request.m) < 2**61 else object

    def keys(self, rows: int, values: Mapping[Measure, Array | int]) -> Array:
        """`[row, digit]`, with zeros for the measures that are not given."""
        keys = np.zeros((rows, len(self.measures)), self.dtype)
        for digit, measure in enumerate(self.measures):
            keys[:, digit] = values.get(measure, 0)
        return keys

    def changes(
        self, weights: Sequence[int], pattern: Pattern, removed: int | None, fresh: int | None
    ) -> dict[tuple[int, ...], Fraction]:
        """The law of a block's key over its coins, given the pattern of the examples that f and g share.

        Only f sees the removed example, and only g the fresh one. Each is a label, or None if elsewhere.
        """
        pairs = list(product(winners(pattern, self.ties, removed), winners(pattern, self.ties, fresh)))
        law: dict[tuple[int, ...], int] = defaultdict(int)
        for f, g in pairs:
            values = {
                Measure.TRUE: sum(weights) - weights[f],
                Measure.OTHER_TRUE: weights[f] - weights[g],
                Measure.DISTANCE: sum(weights) * (f != g),
                Measure.DIFFERENCES: int(f != g),
                Measure.FRESH_GAP: (g == fresh) - (f == fresh),
                Measure.SHARED_GAP: pattern[f] - pattern[g],
            }
            law[tuple(values[measure] for measure in self.measures)] += 1
        return {key: Fraction(count, len(pairs)) for key, count in law.items()}

    def columns(self, keys: Array, mistakes: Array) -> list[Column]:
        """The values of the request's quantities, given whole samples' keys and their dense measure."""
        m, total = self.request.m, self.request.problem.total
        values = dict(zip(self.measures, keys.T, strict=False))
        values.setdefault(Measure.TRUE, np.zeros(len(keys), np.int64))
        for measure in _MISTAKES:
            values[measure] = mistakes + values.get(measure, 0)
        if self.excess:
            values[Measure.TRAIN] = 0 * mistakes
        values[Measure.OTHER_TRUE] = values[Measure.TRUE] + values.get(Measure.OTHER_TRUE, 0)
        wholes = {Measure.DIFFERENCES: 1, Measure.FRESH_GAP: 1, Measure.SHARED_GAP: m - 1}
        wholes |= dict.fromkeys(_MISTAKES, m)
        kind = np.int64 if total * m < 2**61 else object  # A difference of two is over this denominator.
        return [
            quantity.value(*(Column(values[x].astype(kind), wholes.get(x, total)) for x in quantity.measures))
            for quantity in self.request.quantities
        ]
