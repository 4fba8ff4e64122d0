"""What one block's vote adds to the statistics.

The label that a fit predicts in a block depends on the block's counts only through
their *pattern*: how far each label is behind the most frequent one. This file finds
patterns and their winners, lists count vectors by pattern, and lays out the *key*, the
row of whole numbers that is added up over the blocks.

>>> pattern_of([4, 5, 1])
(1, 0, 2)
>>> winners((1, 0, 2), "random"), winners((1, 0, 2), "random", 0)
([1], [0, 1])
>>> held_out_chance((1, 0, 2), "random")
Fraction(1, 2)
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import pairwise, product
from typing import Any, Final, TypeAlias

import numpy as np

from exactloo.base.column import Array, Column
from exactloo.methods.shared.method import require_mistakes
from exactloo.methods.shared.needs import definitions_of
from exactloo.model.learners.learner import Pointwise
from exactloo.model.request import Request
from exactloo.model.samplings import Stratum
from exactloo.model.schemes import Change, LeaveOneOut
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
from exactloo.runtime.method import Refusal

Pattern: TypeAlias = tuple[int, ...]
"""`[label]`: how many votes it is behind the leader, capped where the exact number
stops mattering."""

BEHIND: Final = 2
"""The usual cap. A label that is 2 behind cannot even tie after one more vote."""

_MISTAKES: Final = (TRAINING_ERROR, HELD_OUT_ERROR)


def require_votes(request: Request) -> None:
    """Refuse any learners but one that votes."""
    if len(request.learners) > 1:
        raise Refusal("it takes one learner at a time")
    if request.specs[0].votes is None:
        raise Refusal(
            "it needs a learner that decides each point by its own votes, as Histogram "
            "does"
        )


def ties_of(request: Request) -> str:
    """The tie rule of a learner that votes."""
    votes = request.specs[0].votes
    assert votes
    return votes.ties


def coin_weight(labels: int, ties: str) -> int:
    """The total weight of one fit's coin, which any tied labels can share evenly."""
    return math.lcm(*range(1, labels + 1)) if ties == "random" else 1


def check_votes(request: Request) -> None:
    """Refuse a request whose statistics are not sums of mistakes over blocks."""
    require_mistakes(request)
    require_votes(request)
    # A key holds g's true error only less f's, and of the changed points only whether
    # there are any.
    for each in definitions_of(request):
        lacks_error = TRUE_ERROR_OF_G in each.statistics and not each.needs_only_jump
        lacks_points = (
            CHANGED_POINTS in each.statistics and not each.needs_only_any_change
        )
        if lacks_error or lacks_points:
            raise Refusal("it keeps too little of the changed fit for these quantities")


def blocks_of(request: Request) -> Sequence[Sequence[int]]:
    """`[block][label]`: the weight of that label, on the points of that block."""
    return by_block(request, request.sampling.weights)


def by_block(
    request: Request, table: Sequence[Sequence[int]]
) -> Sequence[Sequence[int]]:
    """A table with a row for each point, summed over the points of each block."""
    if isinstance(request.specs[0].candidates, Pointwise):
        return table
    return [tuple(map(sum, zip(*table, strict=True)))]


def counted_strata(request: Request, strata: Sequence[Stratum]) -> Sequence[Stratum]:
    """The strata whose examples are counted at the end of a key.

    The variable z counts those of the last stratum. If each block has a fixed size, the
    first stratum's count follows from the others'.
    """
    if request.sampling.point_sizes:
        return strata[1:-1]
    return strata[:-1]


def pattern_of(counts: Sequence[int], behind: int = BEHIND) -> Pattern:
    top = max(counts)
    return tuple(min(top - count, behind) for count in counts)


def margin_cuts(n: int, behind: int = BEHIND) -> tuple[list[int], list[Pattern]]:
    """Cuts of the margin n_1 - n_0 of n examples, and the pattern of each interval.

    >>> margin_cuts(10)
    ([-1, 0, 1, 2], [(0, 2), (0, 1), (0, 0), (1, 0), (2, 0)])
    """
    reach = min(behind, n + 1)
    margins = range(-reach, reach + 1)
    return list(margins[1:]), [(max(d, 0), max(-d, 0)) for d in margins]


def winners(pattern: Sequence[int], ties: str, *votes: int | None) -> list[int]:
    """The labels that a fit may predict, which are all equally likely.

    The fit has one more example of each label in `votes`. A vote of None is an example
    that falls in another block.
    """
    behind = [gap - votes.count(y) for y, gap in enumerate(pattern)]
    least = min(behind)
    tied = [y for y, gap in enumerate(behind) if gap == least]
    if ties == "random":
        return tied
    if ties == "first":
        return tied[:1]
    return tied[-1:]


def winning(counts: Array, ties: str) -> Array:
    """`[..., label]`: whether it is among the `winners` of a vote with these counts.

    >>> winning(np.array([[2, 0, 2], [0, 1, 0]]), "last").astype(int).tolist()
    [[0, 0, 1], [0, 1, 0]]
    """
    tied: Array = counts == counts.max(-1, keepdims=True)
    if ties == "first":
        tied &= tied.cumsum(-1) == 1
    elif ties == "last":
        tied &= tied.cumsum(-1) == tied.sum(-1, keepdims=True)
    return tied


def held_out_chance(pattern: Pattern, ties: str) -> Fraction:
    """The chance that a held-out example of the first leader is predicted correctly.

    For any other example the chance is 0: once that example is held out, its label is
    behind.
    """
    leader = pattern.index(0)
    without_it = list(pattern)
    without_it[leader] += 1
    picked = winners(without_it, ties)
    return Fraction(leader in picked, len(picked))


class KeyFormat:
    """Which statistics are digits of the key, and how the quantities follow from it.

    A product of two series costs a step for each pair of their keys, so the format
    keeps the keys few:

    - One count of mistakes takes nearly every value from 0 to m. It is the *dense*
      statistic: an index of an array, and no digit of the key.
    - If both training and held-out mistakes are needed, the training mistakes are
      dense. The digit of `HELD_OUT_ERROR` then holds the *excess*, held-out minus
      training mistakes, which is 0 in most blocks.
    - The digit of `TRUE_ERROR_OF_G` holds the true error of g minus that of f. So
      `TRUE_ERROR`, which has many values, is left out if only that difference is asked
      for.
    """

    def __init__(self, request: Request, only_excess: bool) -> None:
        self.request = request
        self.ties = ties_of(request)
        self.change = request.scheme_of(Change)
        self.leaves_one_out = LeaveOneOut() in request.schemes
        self.tosses_for_loo = self.leaves_one_out and self.ties == "random"
        """Whether held-out examples may toss coins."""
        counted = [each for each in _MISTAKES if each in request.statistics]
        self.dense = counted[0] if counted else None
        """The dense statistic, or None if no mistakes on the sample are counted."""
        self.dense_values = request.m + 1 if counted else 1
        self.only_excess = only_excess
        """Whether the excess is all that is asked of the mistakes. It then takes the
        dense index itself."""
        left_out = set(counted if only_excess else counted[:1])
        needs_true_error = any(
            TRUE_ERROR in each.statistics and not each.needs_only_jump
            for each in definitions_of(request)
        )
        if not needs_true_error:
            left_out.add(TRUE_ERROR)
        self.digits = [each for each in request.statistics if each not in left_out]
        """The statistic in each place of a key."""
        self.dtype = integer_type(max(request.sampling.total, request.m))

    def chance_if_held_out(self, pattern: Pattern) -> Fraction:
        """`held_out_chance`, or 0 for a request that holds no example out."""
        if not self.leaves_one_out:
            return Fraction(0)
        return held_out_chance(pattern, self.ties)

    def keys(self, rows: int, values: Mapping[Statistic, Array | int]) -> Array:
        """`[row, digit]`: keys that hold these values, and 0 for other statistics."""
        keys = np.zeros((rows, len(self.digits)), self.dtype)
        for place, statistic in enumerate(self.digits):
            keys[:, place] = values.get(statistic, 0)
        return keys

    def keys_of_change(
        self,
        weights: Sequence[int],
        pattern: Pattern,
        removed: int | None,
        fresh: int | None,
    ) -> dict[tuple[int, ...], Fraction]:
        """The law of a block's key under a change, over the coins of f and g.

        `weights` are the block's, and `pattern` is that of the m - 1 examples that both
        fits see. Only f sees the `removed` example, and only g the `fresh` one. Each is
        a label, or None if it is not in the block.
        """
        of_f = winners(pattern, self.ties, removed)
        of_g = winners(pattern, self.ties, fresh)
        pairs = list(product(of_f, of_g))
        law: dict[tuple[int, ...], int] = defaultdict(int)
        for f, g in pairs:
            values = {
                TRUE_ERROR: sum(weights) - weights[f],
                TRUE_ERROR_OF_G: weights[f] - weights[g],
                DISTANCE: sum(weights) * (f != g),
                CHANGED_POINTS: int(f != g),
                FRESH_GAP: int(g == fresh) - int(f == fresh),
                SHARED_GAP: pattern[f] - pattern[g],
            }
            law[tuple(values[statistic] for statistic in self.digits)] += 1
        return {key: Fraction(count, len(pairs)) for key, count in law.items()}

    def columns(self, keys: Array, mistakes: Array) -> list[Column]:
        """The quantities, from the keys of whole samples and their dense index."""
        m = self.request.m
        total = self.request.sampling.total
        # A key may go on with counts of examples.
        values = dict(zip(self.digits, keys.T, strict=False))
        values.setdefault(TRUE_ERROR, np.zeros(len(keys), np.int64))
        for statistic in _MISTAKES:
            values[statistic] = mistakes + values.get(statistic, 0)
        if self.only_excess:
            values[TRAINING_ERROR] = np.zeros_like(mistakes)
        values[TRUE_ERROR_OF_G] = values[TRUE_ERROR] + values.get(TRUE_ERROR_OF_G, 0)
        # A quantity such as loo - true has the denominator total * m. Products use
        # Python's integers.
        dtype = integer_type(total * max(m, 1))
        sums = {each: values[each].astype(dtype) for each in self.request.statistics}
        return self.request.values(sums)


def integer_type(largest: int) -> Any:
    """The type of arrays in which a few numbers of this size can be added."""
    return np.int64 if largest < 2**61 else object


# Count vectors, listed and sorted in NumPy.


def count_vectors(most: Sequence[int], total: int, *, full: bool = False) -> Array:
    """`[row, label]`: all counts n with n_y <= most[y], and a sum of at most `total`.

    If `full`, the sum is exactly `total`.
    """
    counts = np.zeros((1, len(most)), np.int64)
    left = np.array([total])
    for y, limit in enumerate(most):
        least = np.zeros_like(left)
        if full:  # This label must take what the later ones cannot.
            least = np.maximum(left - sum(most[y + 1 :]), 0)
        rows, count = ragged_ranges(np.minimum(left, limit) + 1 - least)
        counts = counts[rows]
        counts[:, y] = count + least[rows]
        left = left[rows] - counts[:, y]
    return counts


def by_pattern(counts: Array, behind: int = BEHIND) -> Iterator[tuple[Pattern, Array]]:
    """Each pattern that occurs, with its count vectors in their original order."""
    leading = np.maximum.reduce(list(counts.T))
    patterns = np.minimum(leading[:, None] - counts, behind)
    order, starts = sort_rows(patterns)
    for start, stop in pairwise(starts):
        yield tuple(patterns[order[start]].tolist()), counts[order[start:stop]]


def ragged_ranges(lengths: Array) -> tuple[Array, Array]:
    """All pairs (row, k) with k < lengths[row], as an array of rows and one of k.

    >>> [each.tolist() for each in ragged_ranges(np.array([2, 0, 3]))]
    [[0, 0, 2, 2, 2], [0, 1, 0, 1, 2]]
    """
    rows = np.repeat(np.arange(len(lengths)), lengths)
    starts = np.cumsum(lengths) - lengths
    return rows, np.arange(len(rows)) - starts[rows]


def sort_rows(rows: Array) -> tuple[Array, Array]:
    """The stable `order` that sorts the rows, and the `starts` of its groups.

    The rows `order[starts[i] : starts[i + 1]]` are equal.

    >>> [each.tolist() for each in sort_rows(np.array([[1, 0], [0, 5], [1, 0]]))]
    [[1, 0, 2], [0, 1, 3]]
    """
    codes = np.zeros(len(rows), np.int64)
    span = 1
    for column in rows.T:
        least = column.min()
        base = int(column.max() - least) + 1
        span *= base
        dtype = np.int64 if span < 2**62 else object
        digits = (column - least).astype(dtype, copy=False)
        codes = codes.astype(dtype, copy=False) * base + digits
    if span <= 2**16:  # NumPy sorts 16-bit integers in linear time.
        codes = codes.astype(np.uint16)
    order = np.argsort(codes, kind="stable")
    codes = codes[order]
    is_start = np.concatenate([[True], codes[1:] != codes[:-1], [True]])
    return order, np.flatnonzero(is_start)
