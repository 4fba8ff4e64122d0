"""The counts `[point, label]` of a sample whose labels are permuted within groups.

Let z_xy mark a row at the point x with the label y. The labellings of one group make a
polynomial in these, and the groups are independent. So in the product of their
polynomials, the coefficient of z^n is the number of labellings that have the counts n.
The last label needs no variables, since its counts follow from the others.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from flint import fmpz_mpoly_ctx

from exactloo.base.column import Array
from exactloo.base.counting import COUNTLESS, compositions, splits
from exactloo.io.rows import RowList


class Group(NamedTuple):
    """All that matters of a group."""

    points: tuple[tuple[int, int], ...]
    """Each point that has some of its rows, and how many."""
    labels: tuple[int, ...]
    """Its number of each label."""


class GroupedTables(NamedTuple):
    counts: Array
    """`[table, point, label]`, in lexicographic order."""
    ways: list[int]
    """`[table]`: the number of labellings that give it."""


def groups_of(rows: RowList, labels: int) -> Counter[Group]:
    """The different groups, and how often each occurs."""
    return Counter(
        Group(
            tuple(sorted(Counter(rows.xs[members].tolist()).items())),
            tuple(np.bincount(rows.ys[members], minlength=labels).tolist()),
        )
        for members in rows.by_group
    )


def listing_work(groups: Counter[Group]) -> tuple[int, int]:
    """About how many tables there are, and how many products of terms find them."""
    tables = 1
    products = 0
    spans: Counter[int] = (
        Counter()
    )  # `[point]`: how far a label's count there can vary.
    moving = np.zeros(len(next(iter(groups)).labels), np.int64)
    for group, times in groups.items():
        sizes = [size for _, size in group.points]
        free = sum(group.labels) - max(group.labels)
        if len(sizes) == 1 or not free:
            continue
        own = splits(sizes, sorted(group.labels)[:-1])
        for x, size in group.points:
            spans[x] += times * min(size, free, sum(sizes) - size)
        moving += times * np.array(group.labels)
        shares = np.sort(moving)[:-1].tolist()
        if len(shares) == 1:  # Two labels: the spans limit the count more closely.
            shares = [min(shares[0], spans.total() // 2)]
        earlier = tables
        apart = earlier * compositions(times, own)
        tables = min(apart, splits(list(spans.values()), shares), COUNTLESS)
        products += own * (times * (earlier + tables) // 2 + 500)
        if tables >= 2**63:
            break
    return tables, products


def tables_of(groups: Counter[Group], shape: tuple[int, int]) -> GroupedTables:
    """Every table that can occur."""
    points, labels = shape
    marked = labels - 1
    context = fmpz_mpoly_ctx.get(("z", points * marked))
    whole = context.constant(1)
    point_sizes = np.zeros(points, np.int64)
    for group, times in groups.items():
        own = context.from_dict(dict(_terms(group, points)))
        for _ in range(times):  # One at a time, so that Ctrl-C is soon heard.
            whole *= own
        for x, size in group.points:
            point_sizes[x] += times * size
    counts = np.zeros((len(whole), points, labels), np.int64)
    exponents = np.array(whole.monoms()[::-1], np.int64)
    counts[:, :, :marked] = exponents.reshape(-1, points, marked)
    counts[:, :, marked] = point_sizes - counts.sum(axis=2)
    return GroupedTables(counts, list(map(int, whole.coeffs()[::-1])))


def _terms(group: Group, points: int) -> Iterator[tuple[tuple[int, ...], int]]:
    """The exponents and the coefficient of each term of a group's polynomial."""
    marked = len(group.labels) - 1
    partial = [((0,) * (points * marked), group.labels, 1)]
    for x, size in group.points:
        partial = [
            (
                (
                    *exponents[: x * marked],
                    *counts[:-1],
                    *exponents[(x + 1) * marked :],
                ),
                tuple(
                    left - count for left, count in zip(undealt, counts, strict=True)
                ),
                ways * _orders(counts),
            )
            for exponents, undealt, ways in partial
            for counts in _hands(size, undealt)
        ]
    return ((exponents, ways) for exponents, _, ways in partial)


def _hands(size: int, undealt: Sequence[int]) -> Iterator[tuple[int, ...]]:
    """The numbers of each label that this many rows can get."""
    spare = sum(undealt) - size
    choices = (range(max(n - spare, 0), min(n, size) + 1) for n in undealt[:-1])
    for counts in product(*choices):
        if 0 <= size - sum(counts) <= undealt[-1]:
            yield (*counts, size - sum(counts))


def _orders(counts: Sequence[int]) -> int:
    return math.factorial(sum(counts)) // math.prod(map(math.factorial, counts))
