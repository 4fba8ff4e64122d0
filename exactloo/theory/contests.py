"""Which pairs of risk minimisers compete for the fewest mistakes in a large sample, and how often.

Scaled by sqrt(m), the minimisers' mistakes tend to a Gaussian vector G. The *share* of a pair (j, k) is
Pr[G_l > G_j for every other l, given G_j = G_k]. In the polytope whose vertices are the loss vectors, with
disagreements for squared distances, that is the external angle of the edge jk, and 0 if jk is no edge.
No three vectors of zeros and ones lie on a line, so only two ever compete, even where G is degenerate.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple, TypeAlias

import numpy as np

from exactloo.arithmetic.orthant import MOST_DIMENSIONS, equicorrelated_orthant, orthant
from exactloo.base.column import Array

# These keep the work to a few seconds.
MOST_MINIMIZERS = 512
_MOST_CORRELATIONS = 10**6
_MOST_DOUBLE_INTEGRALS = 40

Matrix: TypeAlias = tuple[tuple[float, ...], ...]


class Contest(NamedTuple):
    """Two minimisers, the weight of the examples on which their losses differ, and their share."""

    one: int
    other: int
    disagreement: int
    share: float


def contests(losses: Array, weights: Array) -> list[Contest] | None:
    """The contests among distinct rows `losses[minimiser, example]`, or None if they are out of reach."""
    if len(losses) > MOST_MINIMIZERS:
        return None
    apart: list[list[int]] = [((losses != row) @ weights).tolist() for row in losses]
    pairs = list(combinations(range(len(losses)), 2))
    if len(losses) > 4 and len({apart[j][k] for j, k in pairs}) == 1:
        share = equicorrelated_orthant(len(losses) - 2, 1 / 3)
        return [Contest(j, k, apart[j][k], share) for j, k in pairs]

    pairs = _possible_edges(losses)
    neighbours = defaultdict(list)
    for j, k in pairs:
        neighbours[j].append(k)
        neighbours[k].append(j)
    # A vertex that beats its neighbours beats all, and either end of an edge will do.
    pairs = [(j, k) if len(neighbours[j]) <= len(neighbours[k]) else (k, j) for j, k in pairs]
    if sum(len(neighbours[j]) ** 2 for j, _ in pairs) > _MOST_CORRELATIONS:
        return None
    factors = [list(_independent(_correlations(apart, j, k, neighbours[j]))) for j, k in pairs]
    blocks = {block for factor in factors for block in factor}
    sizes = [len(block) for block in blocks]
    if max(sizes, default=0) > MOST_DIMENSIONS or sum(size > 5 for size in sizes) > _MOST_DOUBLE_INTEGRALS:
        return None
    chances = {block: max(float(orthant(np.array(block))), 0) for block in blocks}
    return [
        Contest(j, k, apart[j][k], math.prod(chances[block] for block in factor))
        for (j, k), factor in zip(pairs, factors, strict=True)
    ]


def _possible_edges(losses: Array) -> list[tuple[int, int]]:
    """All pairs but those with the same midpoint as another, which are diagonals of a parallelogram."""
    masks = [int.from_bytes(np.packbits(row).tobytes()) for row in losses]
    by_midpoint = defaultdict(list)
    for j, k in combinations(range(len(masks)), 2):
        by_midpoint[masks[j] & masks[k], masks[j] | masks[k]].append((j, k))
    return [pairs[0] for pairs in by_midpoint.values() if len(pairs) == 1]


def _correlations(apart: list[list[int]], j: int, k: int, neighbours: list[int]) -> Array:
    """Of the differences G_l - G_j for the neighbours l other than k, given G_j = G_k."""

    def product(a: int, b: int) -> int:
        return apart[j][a] + apart[j][b] - apart[a][b]

    def covariance(a: int, b: int) -> int:
        return product(a, b) * product(k, k) - product(a, k) * product(b, k)

    def correlation(a: int, b: int) -> float:
        joint = covariance(a, b)
        return math.sqrt(joint * joint / (variances[a] * variances[b])) * (-1 if joint < 0 else 1)

    variances = {a: covariance(a, a) for a in neighbours}
    kept: list[int] = []
    for a in neighbours:
        if a != k and all(correlation(a, b) < 1 for b in kept):
            kept.append(a)
    return np.array([[correlation(a, b) for b in kept] for a in kept])


def _independent(correlations: Array) -> Iterator[Matrix]:
    """The diagonal blocks that are uncorrelated with each other."""
    left = set(range(len(correlations)))
    while left:
        block = {min(left)}
        while (linked := set(np.nonzero(correlations[list(block)])[1].tolist())) != block:
            block = linked
        left -= block
        yield tuple(map(tuple, correlations[np.ix_(sorted(block), sorted(block))].tolist()))
