"""The vectors u of roots of unity, up to their order and a common factor.

Let z be a root of unity of order L. A vector's *counts* say how many of its k entries
are 1, z, z^2, ..., z^(L - 1). Multiplying u by z rotates the counts, and a *necklace*
is a class of counts under rotation. There are about C(k + L - 1, k) / L necklaces.

Each is listed by its rotation that comes last in a dictionary. That has an entry 1, so
only such counts are given a *rank*.
"""

from typing import NamedTuple

import numpy as np

from exactloo.arithmetic.interface import Masses
from exactloo.arithmetic.prime_fields import PrimeFields
from exactloo.base.column import Array
from exactloo.base.counting import compositions
from exactloo.jit.compiling import compiled
from exactloo.methods.cells.kfold.terms import FoldSizes


def ranks_of(folds: FoldSizes) -> int:
    return compositions(folds.k - 1, folds.order)


class Necklaces(NamedTuple):
    """The tables from which necklaces are listed."""

    ways: Array
    """`[r, n]`: in how many ways n entries can take the last r + 1 values."""
    roots: Masses
    """`[r]` is z^r."""
    minus_whole: Masses
    inverse_factorials: Masses
    reciprocals: Masses

    @classmethod
    def of(cls, folds: FoldSizes, fields: PrimeFields) -> "Necklaces":
        ways = np.ones((folds.order, folds.k), np.int64)
        for r in range(1, folds.order):
            ways[r] = np.cumsum(ways[r - 1])
        roots = fields.powers(fields.root_of_unity(folds.order), folds.order)
        return cls(
            ways,
            fields.numbers(roots),
            fields.numbers(fields.primes - fields.whole(folds.k + 1)),
            fields.numbers(fields.inverse_factorials(folds.k)),
            fields.numbers(fields.reciprocals(folds.k)),
        )


def list_necklaces(
    necklaces: Necklaces,
    first: int,
    step: int,
    counts: Array,
    inputs: Masses,
    width: int,
) -> int:
    """Fill a row of `inputs` for each necklace among the ranks first, first + step, ...

    Number v > 0 of a row is minus the power sum, -sum_j u_j^v. Number 0 is the weight

        prod_j u_j / (prod_r counts[r]! * the rotations that keep the counts),

    whose divisor is k! L over the number of vectors that have this necklace. Returns
    the number of rows.
    """
    order, k = necklaces.ways.shape
    rows = 0
    for rank in range(first, necklaces.ways[order - 1, k - 1], step):
        _unrank(necklaces.ways, rank, counts)
        rotations = _rotations_if_last(counts)
        if not rotations:
            continue
        row = rows * width
        rows += 1
        weight = necklaces.reciprocals[rotations]
        exponent = 0
        for r in range(order):
            if not counts[r]:
                continue
            weight *= necklaces.inverse_factorials[counts[r]]
            exponent += r * counts[r]
            minus_count = necklaces.minus_whole[counts[r]]
            power = 0
            for v in range(1, width):
                power += r
                if power >= order:
                    power -= order
                inputs[row + v] += minus_count * necklaces.roots[power]
        inputs[row] = weight * necklaces.roots[exponent % order]
    return rows


@compiled
def _unrank(ways: Array, rank: int, counts: Array) -> None:
    """Set the counts to those of this rank."""
    order, k = ways.shape
    left = k - 1
    for r in range(order - 1):
        counts[r] = 0
        while rank >= ways[order - 2 - r, left]:
            rank -= ways[order - 2 - r, left]
            counts[r] += 1
            left -= 1
    counts[order - 1] = left
    counts[0] += 1


@compiled
def _rotations_if_last(counts: Array) -> int:
    """How many rotations keep the counts, or 0 if one comes later in a dictionary."""
    order = len(counts)
    for shift in range(1, order):
        same = 0
        while same < order and counts[(same + shift) % order] == counts[same]:
            same += 1
        if same == order:  # The counts have this period.
            return order // shift
        if counts[(same + shift) % order] > counts[same]:
            return 0
    return 1
