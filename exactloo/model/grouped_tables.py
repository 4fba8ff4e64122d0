"""The counts `[point, label]` of a sample whose labels are permuted within groups.

Let z_xy mark a row at the point x with the label y. The labellings of one group make a
polynomial in these, and the groups are independent. So in the product of their
polynomials, the coefficient of z^n is the number of labellings that have the counts n.
The last label needs no variables, since its counts follow from the others.
"""

import operator
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Final, NamedTuple

import numpy as np
from flint import fmpz_mpoly_ctx

from exactloo.base.column import Array
from exactloo.base.counting import COUNTLESS, compositions, multinomial, splits
from exactloo.io.rows import RowList

_TERM_PRODUCTS: Final = 500
"""Python lists one term in the time of this many products."""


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
    groups: Counter[Group] = Counter()
    for members in rows.by_group:
        point_sizes = sorted(Counter(rows.xs[members].tolist()).items())
        label_sizes = np.bincount(rows.ys[members], minlength=labels).tolist()
        groups[Group(tuple(point_sizes), tuple(label_sizes))] += 1
    return groups


def listing_work(groups: Counter[Group]) -> tuple[int, int]:
    """About how many tables there are, and how many products of terms find them.

    The groups are taken one by one, as in `tables_of`. The tables so far are at most
    all choices of a table for each group, and at most all tables within the range over
    which the counts can vary.
    """
    tables = 1
    products = 0
    # `[point]`: how far a label's count there can vary.
    spans: Counter[int] = Counter()
    # `[label]`: its rows in the groups whose table can vary.
    moving = np.zeros(len(next(iter(groups)).labels), np.int64)
    for group, times in groups.items():
        sizes = [size for _, size in group.points]
        rows = sum(sizes)
        minority = rows - max(group.labels)
        if len(sizes) == 1 or not minority:  # It has only one table.
            continue
        for x, size in group.points:
            spans[x] += times * min(size, minority, rows - size)
        moving += times * np.array(group.labels)
        terms = splits(sizes, sorted(group.labels)[:-1])
        choices = tables * compositions(times, terms)
        earlier = tables
        tables = min(choices, _tables_within(spans, moving), COUNTLESS)
        products += terms * (times * (earlier + tables) // 2 + _TERM_PRODUCTS)
        if tables >= 2**63:
            break
    return tables, products


def _tables_within(spans: Counter[int], moving: Array) -> int:
    """About how many ways there are to deal the moving labels within these spans.

    The spans may hold fewer rows than the labels have. An even share of the room that
    is left has the most ways, so no label takes more.
    """
    room = spans.total()
    rarer = []
    for place, rows in enumerate(sorted(moving.tolist())[:-1]):
        rarer.append(min(rows, room // (len(moving) - place)))
        room -= rarer[-1]
    return splits(list(spans.values()), rarer)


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


class _Deal(NamedTuple):
    """A group's labels, dealt to some of its points."""

    hands: tuple[tuple[int, ...], ...]
    """The number of each label that each of those points has got."""
    undealt: tuple[int, ...]
    ways: int

    def followed_by(self, hand: tuple[int, ...]) -> "_Deal":
        undealt = tuple(map(operator.sub, self.undealt, hand))
        return _Deal((*self.hands, hand), undealt, self.ways * multinomial(hand))


def _terms(group: Group, points: int) -> Iterator[tuple[tuple[int, ...], int]]:
    """The exponents and the coefficient of each term of a group's polynomial."""
    deals = [_Deal((), group.labels, 1)]
    for _, size in group.points:
        deals = [
            deal.followed_by(hand)
            for deal in deals
            for hand in _hands(size, deal.undealt)
        ]
    marked = len(group.labels) - 1
    for deal in deals:
        exponents = [0] * (points * marked)
        for (x, _), hand in zip(group.points, deal.hands, strict=True):
            exponents[x * marked : (x + 1) * marked] = hand[:marked]
        yield tuple(exponents), deal.ways


def _hands(size: int, undealt: Sequence[int]) -> Iterator[tuple[int, ...]]:
    """The numbers of each label that this many rows can get."""
    spare = sum(undealt) - size
    choices = (range(max(n - spare, 0), min(n, size) + 1) for n in undealt[:-1])
    for counts in product(*choices):
        last = size - sum(counts)
        if 0 <= last <= undealt[-1]:
            yield (*counts, last)
