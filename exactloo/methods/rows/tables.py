"""All ways to deal each group's labels to its rows, up to rows that are alike.

Rows are of one *kind* if exchanging their labels changes nothing. A *table* says how
many rows n_ky of the kind k get the label y. Its rows sum to the kinds' sizes n_k, and
within a group g its columns sum to that group's numbers of labels N_gy. Its chance is

    prod_k multinomial(n_k; n_k.) / prod_g multinomial(N_g; N_g.).

The tables are numbered in lexicographic order, kind by kind. Within a kind the most
frequent label comes last, since its count follows from the others.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cache, cached_property
from itertools import product
from typing import Final, NamedTuple

import numpy as np

from exactloo.arithmetic.interface import Arithmetic, Masses
from exactloo.base.arrays import distinct, scratch
from exactloo.base.column import Array
from exactloo.base.counting import COUNTLESS, splits
from exactloo.jit.compiling import compiled
from exactloo.methods.shared.enumeration import Workspace
from exactloo.methods.shared.method import WORD
from exactloo.methods.shared.visitors import Visitor

_EXACT: Final = 2**53
"""Floats count fewer tables than this exactly. So many would take decades."""
_HOPELESS: Final = 10**30
"""If the rough count is larger, so that no job could run, it is not made exact."""
_MOST_COUNTING: Final = 200_000_000
"""Nanoseconds that a plan may spend on counting one group's tables exactly."""


class Kinds(NamedTuple):
    """The kinds, group by group, with the factors of a table's chance."""

    sizes: Array
    groups: Array
    labels: Array
    """All labels, in the order in which a kind's counts are chosen."""
    terms: Masses
    """`[first_terms[kind] + label, count]`: the factor of that count."""
    first_terms: Array
    scales: Masses
    """`[kind]`: a further factor. One more, at the end, is common to all tables."""


class TableCursor(NamedTuple):
    """The table that one chunk's kernel has reached."""

    table: Array
    """`[kind, label]`."""
    undealt: Array
    """`[group, label]`: the labels that no kind has. All are 0 in a whole table."""
    products: Masses
    """`[kind]`: the product of the factors of the earlier kinds."""
    halt: Array
    """See `Workspace`, as for `done`."""
    done: Array


def enumerate_tables(
    kinds: Kinds, cursor: TableCursor, tables: int, visitor: Visitor, origin: int
) -> None:
    """Visit this many tables, from `cursor.table` on. The mass of each is

    scales[-1] * prod_k scales[k] * prod_y terms[first_terms[k] + y, table[k, y]].
    """
    table = cursor.table
    products = cursor.products
    changed = 0
    products[0] = kinds.scales[len(table)]
    for done in range(tables):
        if done:
            changed = _advance(kinds, table, cursor.undealt)
        for kind in range(changed, len(table)):
            mass = products[kind] * kinds.scales[kind]
            for y in range(table.shape[1]):
                mass *= kinds.terms[kinds.first_terms[kind] + y, table[kind, y]]
            products[kind + 1] = mass
        cursor.done[0] = done
        visitor.visit(table, origin, products[len(table)])
        if cursor.halt[0]:
            return


@compiled
def _advance(kinds: Kinds, table: Array, undealt: Array) -> int:
    """Step to the next table, and return the first kind that changed."""
    for kind in range(len(table) - 1, -1, -1):
        group = kinds.groups[kind]
        rows = 0  # Those of this kind whose labels have been taken back.
        for place in range(len(kinds.labels) - 1, -1, -1):
            y = kinds.labels[place]
            count = table[kind, y]
            if rows and undealt[group, y]:
                table[kind, y] = count + 1
                undealt[group, y] -= 1
                _deal_least(kinds, table, undealt, kind, place + 1, rows - 1)
                for later in range(kind + 1, len(table)):
                    _deal_least(kinds, table, undealt, later, 0, kinds.sizes[later])
                return kind
            undealt[group, y] += count
            rows += count
    return 0


@compiled
def _deal_least(
    kinds: Kinds, table: Array, undealt: Array, kind: int, first: int, rows: int
) -> None:
    """Deal to these rows of a kind the labels from the place `first` on, last first."""
    group = kinds.groups[kind]
    for place in range(len(kinds.labels) - 1, first - 1, -1):
        y = kinds.labels[place]
        count = min(rows, undealt[group, y])
        table[kind, y] = count
        undealt[group, y] -= count
        rows -= count


class _Group:
    """The tables of one group. Its last label takes the rows that the others leave."""

    def __init__(self, sizes: Sequence[int], labels: Sequence[int]) -> None:
        """The sizes of its kinds, and its number of each label."""
        self.sizes = sizes
        self.width = len(labels)
        # Each chosen label is an axis of `completions`, and NumPy allows few axes.
        self.places = np.flatnonzero(labels[:-1])
        self.chosen = tuple(filter(None, labels[:-1]))
        self.is_settled = len(sizes) == 1 or max(labels) == sum(labels)
        self.rough_count = splits(sizes, sorted(labels)[:-1])

    @property
    def counting_nanoseconds(self) -> int:
        """The time of `completions`."""
        entries = math.prod(count + 1 for count in self.chosen)
        rounds = sum(min(size, sum(self.chosen)) + 1 for size in self.sizes)
        return rounds * len(self.chosen) * (3000 + 2 * entries)

    @cached_property
    def estimate(self) -> int:
        """The number of tables, exactly unless that would be slow to find."""
        is_slow = self.counting_nanoseconds > _MOST_COUNTING
        if not self.is_settled and (is_slow or self.rough_count > _HOPELESS):
            return self.rough_count
        return self.count

    @cached_property
    def count(self) -> int:
        """The number of tables, or `WORD` at least if floats cannot hold it."""
        if self.is_settled:
            return 1
        count = int(self.completions[0][self.chosen])
        return count if count < _EXACT else max(count, WORD)

    @cached_property
    def completions(self) -> list[Array]:
        """`[kind][counts]`: the ways to deal these labels to the kinds from this on."""
        ways = np.zeros([count + 1 for count in self.chosen])
        ways.flat[0] = 1
        completions = [ways]
        with np.errstate(over="ignore"):  # No table reaches an entry that large.
            for size in reversed(self.sizes):
                completions.append(self._with_kind(completions[-1], size))
        return completions[::-1]

    def _with_kind(self, ways: Array, size: int) -> Array:
        """The product with the sum of all monomials of degree at most `size`."""
        total = ways.copy()
        # `[axis]`: the product with those of one degree, in the variables up to this.
        of_degree = [ways] * ways.ndim
        for _ in range(min(size, sum(self.chosen))):
            lower = np.zeros_like(ways)
            for axis in range(ways.ndim):
                lower = lower.copy()
                lower.swapaxes(0, axis)[1:] += of_degree[axis].swapaxes(0, axis)[:-1]
                of_degree[axis] = lower
            total += lower
        return total

    def table_at(self, rank: int) -> Array:
        """`[kind, place]`: the table of this rank."""
        left = self.chosen
        table = np.zeros((len(self.sizes), self.width), np.int64)
        for kind, size in enumerate(self.sizes):
            if self.is_settled:
                counts = tuple(min(size, count) for count in left)
            else:
                counts, rank = self._counts_at(kind, left, rank)
            table[kind, self.places] = counts
            table[kind, -1] = size - sum(counts)
            left = tuple(np.subtract(left, counts).tolist())
        return table

    def _counts_at(
        self, kind: int, left: tuple[int, ...], rank: int
    ) -> tuple[tuple[int, ...], int]:
        """A kind's counts, and the rank among the tables that have those."""
        size = self.sizes[kind]
        later = self.completions[kind + 1][tuple(slice(n, None, -1) for n in left)]
        for counts in product(*(range(min(size, n) + 1) for n in left)):
            if sum(counts) <= size:
                if rank < later[counts]:
                    break
                rank -= int(later[counts])
        return counts, rank


class Tables:
    """The tables of all groups together."""

    def __init__(self, sizes: Array, groups: Array, labels: Array) -> None:
        """`[kind]`: sizes, and ascending groups; `[group, label]`: their labels."""
        self.sizes = sizes
        self.groups = groups
        self.labels = labels
        self.order = labels.sum(axis=0).argsort(kind="stable")
        by_group = np.split(sizes, np.cumsum(np.bincount(groups))[:-1])
        group_of = cache(_Group)
        self._groups = [
            group_of(tuple(own.tolist()), tuple(counts))
            for own, counts in zip(
                by_group, labels[:, self.order].tolist(), strict=True
            )
        ]

    @cached_property
    def estimate(self) -> int:
        """About how many there are, up to `COUNTLESS`."""
        estimate = 1
        for group in self._groups:
            if estimate > _HOPELESS:  # Counting is no longer worth its time.
                estimate = min(estimate * group.rough_count, COUNTLESS)
            else:
                estimate *= group.estimate
        return min(estimate, COUNTLESS)

    @cached_property
    def count(self) -> int:
        """How many there are, unless that is too many to number."""
        if self.estimate > _HOPELESS:
            return self.estimate
        return math.prod(group.count for group in self._groups)

    @property
    def counting_nanoseconds(self) -> int:
        free = {group for group in self._groups if not group.is_settled}
        return min(sum(group.counting_nanoseconds for group in free), COUNTLESS)

    @property
    def are_equally_likely(self) -> bool:
        """Whether there is one table, or each is one labelling."""
        is_settled = all(group.is_settled for group in self._groups)
        return is_settled or bool(self.sizes.max() == 1)

    @cached_property
    def _shapes(self) -> tuple[list[tuple[int, ...]], Array]:
        """The different (size, its group's labels) of kinds, and each kind's."""
        described = np.column_stack([self.sizes, self.labels[self.groups]])
        return distinct(map(tuple, described.tolist()))

    @property
    def term_count(self) -> int:
        """The size of `Kinds.terms`."""
        shapes = 1 if self.are_equally_likely else len(self._shapes[0])
        return shapes * len(self.order) * (int(self.sizes.max()) + 1)

    def kinds(self, arithmetic: Arithmetic) -> Kinds:
        length = int(self.sizes.max()) + 1
        if self.are_equally_likely:
            terms = arithmetic.powers([Fraction(1)] * len(self.order), length)
            first_terms = np.zeros_like(self.sizes)
            chances = [Fraction(1)] * len(self.sizes) + [Fraction(1, self.count)]
            scales = arithmetic.constants(chances)
        else:
            shapes, which = self._shapes
            means = [
                Fraction(size * count, sum(counts))
                for size, *counts in shapes
                for count in counts
            ]
            terms = arithmetic.poisson(means, length)
            first_terms = which * len(self.order)
            scales = self._scales(arithmetic)
        return Kinds(self.sizes, self.groups, self.order, terms, first_terms, scales)

    def _scales(self, arithmetic: Arithmetic) -> Masses:
        """Each kind's terms become a multinomial chance, so no float leaves its range.

        A group's first kind also divides by the chance of the group's labels.
        """

        @cache
        def scale(size: int, *labels: int) -> Masses:
            return arithmetic.scale(Fraction(1), [size, *labels], [sum(labels)])

        is_first = np.diff(self.groups, prepend=-1) > 0
        conditions = self.labels[self.groups] * is_first[:, None]
        rows = np.column_stack([self.sizes, conditions]).tolist()
        scales = [scale(*filter(None, row)) for row in rows]
        return arithmetic.joined([*scales, arithmetic.constants([Fraction(1)])])

    def cursor(self, workspace: Workspace, arithmetic: Arithmetic) -> TableCursor:
        """A cursor at the start of a chunk."""
        rank = workspace.ranks.start
        backwards = []
        for group in reversed(self._groups):
            rank, own = divmod(rank, group.count)
            backwards.append(group.table_at(own))
        table = scratch(len(self.sizes), len(self.order))
        table[:, self.order] = np.vstack(backwards[::-1])
        products = arithmetic.empty(len(table) + 1)
        return TableCursor(
            table, scratch(*self.labels.shape), products, workspace.halt, workspace.done
        )
