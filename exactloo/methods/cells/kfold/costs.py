"""A count of the work on the law of k-fold, which lists no shape and no necklace."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Final, NamedTuple

import numpy as np

from exactloo.arithmetic.residues import LANES, passes_for
from exactloo.base.arrays import distinct
from exactloo.base.column import Array
from exactloo.base.counting import compositions
from exactloo.methods.cells.kfold.necklaces import ranks_of
from exactloo.methods.cells.kfold.roots import TOGETHER, ProductTree, Series
from exactloo.methods.cells.kfold.shapes import room_for
from exactloo.methods.cells.kfold.table import leading_range
from exactloo.methods.cells.kfold.terms import Block, FoldSizes, Group, Terms, Votes
from exactloo.runtime import prices
from exactloo.runtime.prices import Work

# Picoseconds of machine code, for eight lanes.

_SCALAR_PRODUCT: Final = 330
"""A table's number, or a power of w, times a residue."""
_PRODUCT: Final = 500
"""Of two residues, in the product of the blocks."""
_RESULT: Final = 1500
"""Starting and storing a sum of either kind."""
_SHAPE: Final = 4000
"""One step of the recurrence."""
_STACK_PRODUCT: Final = 900
_STACK_RESULT: Final = 5000
"""A product, and a sum of them, on the stack from which the table is filled."""
_TABLE_NUMBER: Final = 30_000
"""Storing a number of the table, and copying it for each prime."""
_RANK_STEP: Final = 3000
"""One value or one fold, in listing a necklace."""

# Nanoseconds of Python.

_START: Final = 1_500_000
"""Even the smallest request."""
_LISTED_SHAPE: Final = 7000
"""Finding one shape, and its step of the recurrence."""
_TERM: Final = 300
"""The layout and the weight of one term, or one power of w, in one pass."""
_GROUP: Final = 200_000
"""The calls of the kernel for one group, in one pass."""
_PRIME: Final = 500_000
"""Finding one prime, and its calls of the kernel."""

_SHAPE_BYTES: Final = 700
_TERM_BYTES: Final = 300

_MOST_COUNTED: Final = 2_000_000
"""The most cells of arrays that an estimate fills. It is rough for a larger job."""
_MOST_NECKLACES: Final = 10**12
"""More take years, so the estimate may be rough."""
_GROUPS_COUNTED: Final = 5
"""About this many groups stand for all."""


class _Counts(NamedTuple):
    """How large the parts of a job are."""

    values: int
    """Of the mistakes."""
    terms: int
    groups: int
    entries: int
    exponents: int
    numbers: int
    """Of the table."""
    shapes: int
    """Those that the recurrence evaluates."""
    stack_cells: int
    stack_results: int
    stack_products: int


class _Prefixes(NamedTuple):
    """The first parts of shapes, counted by their size and their last part."""

    size: Array
    part: Array
    room: Array
    number: Array


class Estimate:
    """The work of one request, whose denominator has about this many bits."""

    def __init__(self, votes: Votes, bits: int) -> None:
        self.votes = votes
        self.bits = bits
        folds = votes.folds
        self.blocks, kinds = distinct(votes.blocks)
        self.necklaces = 0
        if len(kinds) > 1:
            self.necklaces = compositions(folds.k, folds.order) // folds.order + 1
        self.counts = counts = self._counted() or self._guessed()

        picoseconds = counts.stack_products * _STACK_PRODUCT
        picoseconds += counts.stack_results * _STACK_RESULT
        picoseconds += counts.numbers * _TABLE_NUMBER
        self.table_nanoseconds = picoseconds // 1000 + counts.groups * _GROUP
        """For each pass."""

        tree = ProductTree(votes, kinds.tolist())
        products = sum(_multiplications(*each) for each in tree.products)
        nodes = counts.values + TOGETHER // 2
        scalar_products = counts.numbers + nodes * counts.entries
        results = counts.entries + nodes * tree.slots
        picoseconds = scalar_products * _SCALAR_PRODUCT + nodes * products * _PRODUCT
        picoseconds += results * _RESULT + counts.shapes * _SHAPE
        picoseconds *= self.necklaces // LANES + 1
        picoseconds += ranks_of(folds) * (folds.k + folds.order) * _RANK_STEP // LANES
        self.prime_nanoseconds = picoseconds // 1000 if self.necklaces else 0
        """The sum over the necklaces, for each prime."""
        steps = scalar_products + nodes * products + 3 * (results + counts.shapes)
        self._python_steps = self.necklaces * steps
        self._python_steps += counts.stack_products + 10 * counts.stack_results

    def work(self) -> Work:
        counts = self.counts
        if counts.values == 1:
            return Work.in_python(1, _START + _TERM * len(self.votes.blocks), 0)
        primes = self.bits // 30 + 1
        listed = counts.terms + counts.values * counts.exponents * bool(self.necklaces)
        # The price list multiplies by the passes, of which the last is not full.
        summing = self.prime_nanoseconds * primes // passes_for(self.bits)
        preparing = _START + counts.shapes * _LISTED_SHAPE + primes * _PRIME
        interpolating = 10 * primes * counts.values**2 * bool(self.necklaces)
        units = {
            prices.RESIDUE_STEP: self.table_nanoseconds + summing + listed * _TERM,
            prices.SERIES_PRODUCT: primes * self._python_steps,
            prices.PYTHON: preparing + interpolating,
        }
        shape_bytes = _SHAPE_BYTES + 12 * self.votes.folds.k
        return Work(
            self.necklaces or 1,
            units,
            self.bits,
            rows=counts.values,
            numbers=2 * counts.numbers + counts.stack_cells,
            other_bytes=counts.shapes * shape_bytes + listed * _TERM_BYTES,
        )

    def _counted(self) -> _Counts | None:
        """The counts, unless they would take long to find."""
        votes = self.votes
        folds = votes.folds
        # Blocks that differ only in their weights have the same terms.
        alike = Counter(Block(*block[:4]) for block in self.blocks)
        fits_a_word = folds.k * folds.size < 2**60  # As `Terms` needs.
        if sum(map(_terms_in, alike)) > _MOST_COUNTED // 10 or not fits_a_word:
            return None
        terms = Terms(votes, list(alike))
        times = np.array(list(alike.values()))
        spreads = dict(zip(alike, (terms.most - terms.fewest).tolist(), strict=True))
        spread = sum(spreads[Block(*block[:4])] for block in votes.blocks)
        if not spread:
            return _Counts(1, *[0] * (len(_Counts._fields) - 1))
        largest = int(terms.size.max())
        cells = min(folds.k, largest) * min(folds.size, largest) * largest
        if not self.necklaces:
            cells = largest
        if cells > _MOST_COUNTED or self.necklaces > _MOST_NECKLACES:
            return None

        prefixes = _prefixes(folds, largest, is_whole=not self.necklaces)
        shapes = np.bincount(prefixes.size, prefixes.number, largest + 1)
        shapes[0] = 1
        widths = terms.highest - terms.lowest + 1
        row_times = times[terms.row_block]
        numbers = (row_times * (widths - terms.gap) * shapes[terms.row_size]).sum()
        thresholds = np.unique(terms.threshold).tolist()
        results, products = _all_stack_work(terms, thresholds, prefixes)
        # Each term is added for each shape. On a problem, many share one number.
        excesses = np.where(terms.threshold < terms.never, terms.leading // 2 + 1, 1)
        results += (times[terms.block] * excesses * shapes[terms.size]).sum() / 2
        levels = min(folds.k, largest) + 1 if self.necklaces else 2
        height = int(terms.leading.max()) + 1
        return _Counts(
            values=min(spread, folds.k * folds.size) + 1,
            terms=int(times[terms.block].sum()),
            groups=len(thresholds),
            entries=int((row_times * widths).sum()),
            exponents=max(spreads.values()) + 1,
            numbers=int(numbers),
            # The recurrence needs about 2.5 shapes for each that the table has.
            shapes=int(min(2.5 * shapes[np.unique(terms.size)].sum(), shapes.sum())),
            stack_cells=levels * height * height,
            stack_results=int(results),
            stack_products=int(products),
        )

    def _guessed(self) -> _Counts:
        """The counts' orders of magnitude, in a few operations on long integers."""
        votes = self.votes
        folds = votes.folds
        n = max(block.most_size for block in self.blocks)
        part = min(folds.size, n)
        # Those of one size: in the box of the folds, or among all partitions of n.
        shapes = self.necklaces * folds.order // n + 1
        if n < 10**4:
            partitions = math.exp(math.pi * math.sqrt(n / 1.5)) / (7 * n)
            shapes = min(shapes, int(partitions) + 1)
        if folds.k < 10:  # Or among those into k parts.
            in_k_parts = compositions(n, folds.k) // math.factorial(folds.k)
            shapes = min(shapes, in_k_parts + 1)
        rows = sum(high - low + 1 for low, high in map(votes.degrees, self.blocks))
        terms = sum(map(_terms_in, self.blocks))
        groups = min(terms, part)
        sizes = 1 if votes.counts_ones or not self.necklaces else n
        results = (sizes * shapes + folds.k) * groups * part * n // 8
        # Of two folds, the first has nothing below it, and the second has one row.
        terms_in_a_result = 1 if folds.k == 2 else part
        return _Counts(
            values=folds.k * folds.size + 1,
            terms=terms,
            groups=groups,
            entries=rows * n // 2,
            exponents=n,
            numbers=rows * shapes * n // 3,
            shapes=2 * sizes * shapes,
            stack_cells=n * n,
            stack_results=results,
            stack_products=results * terms_in_a_result,
        )


def _terms_in(block: Block) -> int:
    """About how many terms a block has."""
    sizes = block.most_size - block.least_size + 1
    return (sizes + 1) * (block.most_ones - block.least_ones + 1) // 2


def _multiplications(result: Series, left: Series, right: Series) -> int:
    """The pairs of coefficients whose degrees sum to one of the result's."""

    def up_to(degree: int) -> int:
        pairs = 0
        for i, left_sign in (left.low, 1), (left.high + 1, -1):
            for j, right_sign in (right.low, 1), (right.high + 1, -1):
                side = max(degree - i - j + 1, 0)
                pairs += left_sign * right_sign * side * (side + 1) // 2
        return pairs

    return up_to(result.high) - up_to(result.low - 1)


def _prefixes(folds: FoldSizes, largest: int, is_whole: bool) -> _Prefixes:
    """Those of up to `largest` examples. If `is_whole`, only the folds' own sizes."""

    def by_length() -> Iterator[tuple[Array, ...]]:
        parts = np.arange(min(folds.size, largest) + 1)[:, None]
        before = np.arange(largest + 1) - parts  # `[part, size]`: the size without it.
        counts = np.zeros(before.shape)
        counts[-1, 0] = 1
        for taken, limit in enumerate(folds.sizes[:largest], 1):
            at_least = np.cumsum(counts[::-1], axis=0)[::-1]
            is_possible = (before >= 0) & (parts > 0) & (parts <= limit)
            counts = np.take_along_axis(at_least, before, axis=1) * is_possible
            part, size = np.nonzero(counts)
            yield size, part, room_for(folds, part, taken), counts[part, size]

    if is_whole:
        part = np.array(folds.sizes)
        size = np.cumsum(part)
        return _Prefixes(size, part, largest - size, np.ones(folds.k))
    return _Prefixes(*map(np.concatenate, zip(*by_length(), strict=True)))


def _stack_work(group: Group, prefixes: _Prefixes) -> Array:
    """The results that the stack stores for a group, and the products in them."""
    size, part, room, number = prefixes
    last = len(group.starts) - 1
    beyond_reach = np.minimum(size + room + 1, last)
    leads_to_a_term = group.starts[beyond_reach] > group.starts[size]
    low, high = leading_range(group, size, room)
    rows = np.maximum(high - low + 1, 0)
    most_excess = np.minimum((low + high) // 2, group.most_excess)
    columns = np.maximum(most_excess - group.least_excess + 1, 0) + 1
    results = number * leads_to_a_term * (rows * columns + part)
    # A result has a product for each row of the level below that it can come from.
    below = np.minimum(part, size - part) * 0.6 + 1
    return np.array([results.sum(), (results * below).sum()])


def _all_stack_work(terms: Terms, thresholds: list[int], prefixes: _Prefixes) -> Array:
    """The sum of `_stack_work` over the groups, from a few of them."""
    # The last is often the cheap one that no fold overturns, so it stands for no other.
    *others, last = thresholds
    work = _stack_work(terms.group(last), prefixes)
    some = others[:: len(others) // _GROUPS_COUNTED + 1]
    for threshold in some:
        work += _stack_work(terms.group(threshold), prefixes) * len(others) / len(some)
    return work
