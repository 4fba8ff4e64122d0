"""What a vote leads to. It depends on a block's counts only through their *pattern*."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import Final, TypeAlias

import numpy as np

from exactloo.base.column import Array
from exactloo.model.learners.learner import Pointwise
from exactloo.model.request import Request

Pattern: TypeAlias = tuple[int, ...]
"""How many votes each label is behind the leader. Those too far behind to matter count as just that far."""

BEHIND: Final = 2
"""Too far behind for one example, more or less, to matter."""


def blocks_of(request: Request) -> Sequence[Sequence[int]]:
    """`[block][label]`: the weight of its examples."""
    weights = request.problem.weights
    if isinstance(request.spec.candidates, Pointwise):
        return weights
    return [tuple(map(sum, zip(*weights, strict=True)))]


def pattern_of(counts: Sequence[int], behind: int = BEHIND) -> Pattern:
    top = max(counts)
    return tuple(min(top - count, behind) for count in counts)


def winners(pattern: Sequence[int], ties: str, *votes: int | None) -> list[int]:
    """The labels that a fit picks from evenly, after one more vote for each of some labels."""
    behind = [gap - votes.count(y) for y, gap in enumerate(pattern)]
    least = min(behind)
    tied = [y for y, gap in enumerate(behind) if gap == least]
    return tied if ties == "random" else tied[:1] if ties == "first" else tied[-1:]


def held_out_chance(pattern: Pattern, ties: str) -> Fraction:
    """The chance that an example of the first leading label is got right when it is held out.

    No other example can be: without it, its label is behind.
    """
    leader = pattern.index(0)
    picked = winners([gap + (y == leader) for y, gap in enumerate(pattern)], ties)
    return Fraction(leader in picked, len(picked))


def count_vectors(most: Sequence[int], total: int, *, full: bool = False) -> Array:
    """`[row, label]`: all counts within these limits whose sum is at most `total`, or just that if `full`."""
    counts, left = np.zeros((1, len(most)), np.int64), np.array([total])
    for y, limit in enumerate(most):
        least = np.maximum(left - sum(most[y + 1 :]), 0) * full
        rows, count = spread(np.minimum(left, limit) + 1 - least)
        counts = counts[rows]
        counts[:, y] = count + least[rows]
        left = left[rows] - counts[:, y]
    return counts


def spread(lengths: Array) -> tuple[Array, Array]:
    """All pairs of a row and a number below its length."""
    rows = np.repeat(np.arange(len(lengths)), lengths)
    return rows, np.arange(len(rows)) - (np.cumsum(lengths) - lengths)[rows]


def runs(rows: Array) -> tuple[Array, Array]:
    """The stable order that sorts the rows, and where in it each distinct row starts, and the last ends."""
    codes, span = np.zeros(len(rows), np.int64), 1
    for column in rows.T:
        least = column.min()
        base = int(column.max() - least) + 1
        span *= base
        kind = np.int64 if span < 2**62 else object
        codes = codes.astype(kind, copy=False) * base + (column - least).astype(kind, copy=False)
    # NumPy sorts 16-bit integers in linear time.
    order = np.argsort(codes.astype(np.uint16) if span <= 2**16 else codes, kind="stable")
    codes = codes[order]
    return order, np.flatnonzero(np.concatenate([[True], codes[1:] != codes[:-1], [True]]))


def by_pattern(counts: Array, behind: int = BEHIND) -> Iterator[tuple[Pattern, Array]]:
    """Each pattern among some count vectors, with those that have it, in their order."""
    patterns = np.minimum(np.maximum.reduce(list(counts.T))[:, None] - counts, behind)
    order, starts = runs(patterns)
    for start, stop in pairwise(starts):
        yield tuple(patterns[order[start]].tolist()), counts[order[start:stop]]
