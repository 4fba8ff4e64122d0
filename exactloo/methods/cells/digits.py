"""What is recorded of a block, as a row of whole numbers that add up over the blocks."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from fractions import Fraction
from itertools import product
from typing import Final

import numpy as np

from exactloo.base.column import Array, Column
from exactloo.methods.cells.votes import Pattern, winners
from exactloo.model.request import Request
from exactloo.model.schemes import Change
from exactloo.model.statistics import (
    CHANGED_POINTS,
    DISTANCE,
    FRESH_GAP,
    HELD_OUT_ERROR,
    SHARED_GAP,
    TRAINING_ERROR,
    TRUE_ERROR,
    TRUE_ERROR_OF_G,
    Statistic,
)

_MISTAKES: Final = (TRAINING_ERROR, HELD_OUT_ERROR)


class Digits:
    """The layout of one request's keys.

    One statistic of mistakes, which takes nearly every value, is kept out of the key. If there are two, the
    key holds the excess of held-out mistakes over training ones, which is 0 in most blocks. Likewise it
    holds the true error of g less that of f, so the many values of each matter only if they are asked for.
    """

    def __init__(self, request: Request) -> None:
        assert request.spec.votes
        self.request, self.ties = request, request.spec.votes.ties
        self.dense = next((statistic for statistic in _MISTAKES if statistic in request.statistics), None)
        self.excess = set(request.names) - {"true"} == {"loo-train"}
        """Whether the excess is all that is asked of the mistakes. It is then the dense statistic."""
        unkept: set[Statistic | None] = set(_MISTAKES) if self.excess else {self.dense}
        if all(isinstance(q.scheme, Change) or TRUE_ERROR not in q.statistics for q in request.quantities):
            unkept.add(TRUE_ERROR)
        self.statistics = [statistic for statistic in request.statistics if statistic not in unkept]
        self.dtype = np.int64 if max(request.problem.total, request.m) < 2**61 else object

    def keys(self, rows: int, values: Mapping[Statistic, Array | int]) -> Array:
        """`[row, digit]`, with zeros for the statistics that are not given."""
        keys = np.zeros((rows, len(self.statistics)), self.dtype)
        for digit, statistic in enumerate(self.statistics):
            keys[:, digit] = values.get(statistic, 0)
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
                TRUE_ERROR: sum(weights) - weights[f],
                TRUE_ERROR_OF_G: weights[f] - weights[g],
                DISTANCE: sum(weights) * (f != g),
                CHANGED_POINTS: int(f != g),
                FRESH_GAP: (g == fresh) - (f == fresh),
                SHARED_GAP: pattern[f] - pattern[g],
            }
            law[tuple(values[statistic] for statistic in self.statistics)] += 1
        return {key: Fraction(count, len(pairs)) for key, count in law.items()}

    def columns(self, keys: Array, mistakes: Array) -> list[Column]:
        """The values of the request's quantities, given whole samples' keys and their dense statistic."""
        m, total = self.request.m, self.request.problem.total
        values = dict(zip(self.statistics, keys.T, strict=False))
        values.setdefault(TRUE_ERROR, np.zeros(len(keys), np.int64))
        for statistic in _MISTAKES:
            values[statistic] = mistakes + values.get(statistic, 0)
        if self.excess:
            values[TRAINING_ERROR] = 0 * mistakes
        values[TRUE_ERROR_OF_G] = values[TRUE_ERROR] + values.get(TRUE_ERROR_OF_G, 0)
        kind = np.int64 if total * m < 2**61 else object  # A difference of two is over this denominator.
        return self.request.values({each: values[each].astype(kind) for each in self.request.statistics})
