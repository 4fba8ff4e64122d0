"""The coefficients of each block's polynomial: its table `[row, mistakes, shape]`.

A fold with v of a term's examples, c of them with the leading label, has the factor

    w^(2c - v if it overturns the vote, else 0) / (c! (v - c)!).

For a shape, the product of these over its parts is a polynomial in the leading examples
and the *excess*, the exponent of w. Sorted shapes share their first parts, so the
partial products are kept on a stack. The product is divided by the number of orders of
equal parts, and has the sign (-1)^parts, to go with the M_shape of `shapes`.
"""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from exactloo.arithmetic.interface import Masses
from exactloo.arithmetic.prime_fields import PrimeFields, residues_of
from exactloo.base.arrays import scratch
from exactloo.base.column import Array
from exactloo.jit.compiling import compiled
from exactloo.methods.cells.kfold.shapes import room_for, shapes_of
from exactloo.methods.cells.kfold.terms import Block, FoldSizes, Group, Terms, Votes
from exactloo.methods.cells.votes import ragged_ranges
from exactloo.methods.shared.backend import Scalars, dot


class Places(NamedTuple):
    """Where the numbers of the table lie, in one dimension.

    An *entry* is a row with a number of mistakes. Its numbers are neighbours: one for
    each shape of the row's size.
    """

    parts: Array
    """`[shape, part]`, filled up with zeros."""
    size: Array
    column: Array
    """`[shape]`: its place among the shapes of its size."""
    leading: Array
    entry: Array
    """`[term]`: its entry if no fold overturns the vote."""
    start: Array
    """`[entry]`: its first number."""


class Factors(NamedTuple):
    weights: Masses
    """`[term]`."""
    inverse_factorials: Masses
    minus_reciprocals: Masses
    """`[n]` is -1/n."""
    halves: Masses
    """0, 1/2 and 1."""


class Stack(NamedTuple):
    """The products over the first parts of a shape. Level 0 has the empty product."""

    products: Masses
    """`[level, leading, excess]`, in one dimension."""
    depth: int
    """How many levels are kept. One shape needs only two, which take turns."""
    height: int
    width: int
    size: Array
    run: Array
    """`[level]`: how many equal parts end there."""
    low: Array
    high: Array
    """`[level]`: the numbers of leading examples that can still become a term's."""
    fold: Masses
    """`[c]`: the factor of the newest part, without its power of w."""

    @compiled
    def cell_of(self, level: int, leading: int) -> int:
        return (level % self.depth * self.height + leading) * self.width


class Table:
    """The layout of the table of some blocks, which is the same for all primes."""

    def __init__(self, votes: Votes, blocks: list[Block]) -> None:
        self.folds = votes.folds
        self.blocks = blocks
        self.terms = terms = Terms(votes, blocks)
        self.groups = list(map(terms.group, np.unique(terms.threshold).tolist()))
        self.shapes = list(shapes_of(self.folds, np.unique(terms.size).tolist()))
        parts = np.zeros((len(self.shapes), max(map(len, self.shapes)) + 1), np.int32)
        for row, shape in zip(parts, self.shapes, strict=True):
            row[: len(shape)] = shape
        sizes = parts.sum(axis=1)
        self.counts = np.bincount(sizes)
        """`[n]`: the number of shapes of that size."""
        self.most_part = min(self.folds.size, len(self.counts) - 1)
        columns = np.empty_like(sizes)
        _, columns[np.argsort(sizes, kind="stable")] = ragged_ranges(self.counts)

        self.widths: Array = terms.highest - terms.lowest + 1
        """`[row]`: its number of entries."""
        self.first_entry: Array = np.cumsum(self.widths) - self.widths
        row, above = ragged_ranges(self.widths)
        may_occur = (above == 0) | (above > terms.gap[row])
        self.entry_size: Array = terms.row_size[row]
        self.lengths: Array = self.counts[self.entry_size] * may_occur
        """`[entry]`: how many numbers it has."""
        entries = (self.first_entry - terms.lowest)[terms.row] + terms.trailing
        starts = np.cumsum(self.lengths) - self.lengths
        self.places = Places(parts, sizes, columns, terms.leading, entries, starts)

    def factors(self, fields: PrimeFields) -> Factors:
        terms = self.terms
        primes = fields.primes
        weights = np.ones((len(terms.size), fields.lanes), np.uint64)
        for label, counts in enumerate([terms.size - terms.ones, terms.ones]):
            bases = [residues_of(block.weights[label], primes) for block in self.blocks]
            powers = fields.powers(np.array(bases), counts.max() + 1)
            weights = weights * powers[counts, terms.block] % primes
        halves = [residues_of(Fraction(n, 2), primes) for n in range(3)]
        return Factors(
            fields.numbers(weights),
            fields.numbers(fields.inverse_factorials(self.most_part)),
            fields.numbers(primes - fields.reciprocals(self.folds.k)),
            fields.numbers(np.array(halves)),
        )

    def fill(
        self,
        fields: PrimeFields,
        factors: Factors,
        numbers: Masses,
        groups: Sequence[Group],
        shapes: range,
        halt: Array,
    ) -> None:
        """Add these groups' terms to the numbers of these shapes, and to no others."""
        levels = self.places.parts.shape[1]
        depth = levels if len(self.shapes) > 1 else 2
        for group in groups:
            height = group.most_leading + 1
            width = group.most_excess + 1
            # The kernel counts on zeros below the group's least excess.
            products = fields.empty(depth * height * width)
            fold = fields.empty(self.most_part + 1)
            size, run, low, high = scratch(4, levels)
            stack = Stack(products, depth, height, width, size, run, low, high, fold)
            tables = self.folds, group, self.places, factors
            fields.call(
                add_group, *tables, stack, numbers, shapes.start, shapes.stop, halt
            )


def add_group(
    folds: FoldSizes,
    group: Group,
    places: Places,
    factors: Factors,
    stack: Stack,
    numbers: Masses,
    start: int,
    stop: int,
    halt: Array,
) -> None:
    """For each term of the group, and each of these shapes that has its size:

    table[its row, trailing + excess, shape] += weight * product[leading, excess].
    """
    parts = places.parts
    stack.products[0] = factors.halves[2]
    previous = start
    built = 0
    for shape in range(start, stop):
        size = places.size[shape]
        if group.starts[size] == group.starts[size + 1]:
            continue
        level = 0
        while level < built and parts[shape, level] == parts[previous, level]:
            level += 1
        while parts[shape, level]:
            _push(folds, group, factors, stack, level, parts[shape, level], halt)
            level += 1
        if halt[0]:
            return
        previous = shape
        built = level
        column = places.column[shape]
        for index in range(group.starts[size], group.starts[size + 1]):
            term = group.terms[index]
            leading = places.leading[term]
            cell = stack.cell_of(level, leading)
            excess = 0
            while excess <= min(leading, group.most_excess):
                place = places.start[places.entry[term] + excess] + column
                numbers[place] += factors.weights[term] * stack.products[cell + excess]
                excess = max(excess + 1, group.least_excess)


@compiled
def leading_range(group: Group, size: Any, room: Any) -> tuple[Any, Any]:
    """The least and most leading examples among the first `size` of a group's term.

    At most `room` examples follow. The arguments may be numbers or arrays.
    """
    room = np.minimum(room, group.most_size - size)
    low = np.maximum(size - group.most_trailing, 0)
    low = np.maximum(low, (size + group.least_margin - room + 1) // 2)
    high = np.minimum(size, group.most_leading)
    high = np.minimum(high, (size + group.most_margin + room) // 2)
    return low, high


@compiled
def _push(
    folds: FoldSizes,
    group: Group,
    factors: Factors,
    stack: Stack,
    level: int,
    part: int,
    halt: Array,
) -> None:
    """Set the next level to this one times a fold of v = `part` examples:

    next[a, e] = sum over the c that keep the vote of  fold[c] * this[a - c, e]
               + sum over the others of  fold[c] * this[a - c, e - (2c - v)].
    """
    size = stack.size[level] + part
    run = 1
    if level and stack.size[level] - stack.size[level - 1] == part:
        run += stack.run[level]
    low, high = leading_range(group, size, room_for(folds, part, level + 1))
    stack.size[level + 1] = size
    stack.run[level + 1] = run
    stack.low[level + 1] = low
    stack.high[level + 1] = high

    fold = stack.fold
    inverses = factors.inverse_factorials
    for c in range(part + 1):
        fold[c] = inverses[c] * inverses[part - c] * factors.minus_reciprocals[run]
    last_keeping = (group.threshold + 2 * part) // 4
    first_overturning = (group.threshold + 2 * part + 3) // 4
    if last_keeping == first_overturning <= part:  # A coin decides.
        fold[last_keeping] *= factors.halves[1]

    products = stack.products
    width = stack.width
    below = stack.cell_of(level, 0)
    above = stack.cell_of(level + 1, 0)
    for a in range(low, high + 1):
        if halt[0]:
            return
        least = max(a - stack.high[level], 0)
        most = min(a - stack.low[level], part)
        this = below + a * width
        e = 0
        # No excess is greater than its number of leading examples.
        while e <= min(a, group.most_excess):
            total = factors.halves[0]
            count = min(most, last_keeping, a - e) - least + 1
            if count > 0:
                cell = this - least * width + e
                total += dot(fold, least, products, cell, width, count, Scalars(1))
            c = max(least, first_overturning, e + part - a)
            count = min(most, (e + part) // 2) - c + 1
            if count > 0:
                cell = this - c * width + e - (2 * c - part)
                total += dot(fold, c, products, cell, width + 2, count, Scalars(1))
            products[above + a * width + e] = total
            e = max(e + 1, group.least_excess)
