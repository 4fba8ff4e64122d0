"""The mean over roots of unity of the product of the blocks' polynomials.

Let F(u) be that product, s the largest fold's size, and z a root of unity of order
L = s + 1. The mean of F(u) prod_j u_j over all vectors u of powers of z keeps the
monomials whose exponents are all s modulo L. If the folds are equal, F has the degree
k s, so only prod_j u_j^s is kept. If r folds are short, F is first multiplied by the
M_shape of r ones, which fills them up.

The summand stays the same if u is permuted, or multiplied by z. So it is evaluated once
for each of the `necklaces`.

The variable w of the mistakes is evaluated too, at 0, 1, 2, ... For each u and w, a
block is then a polynomial in its degree alone.

Machine code lists the necklaces for eight primes at once. It then takes eight necklaces
at once for each prime, so no work goes to a prime that is not needed.
"""

import math
from collections.abc import Sequence
from typing import Any, Final, NamedTuple

import numpy as np

from exactloo.arithmetic.interface import Masses
from exactloo.arithmetic.prime_fields import PrimeFields
from exactloo.base.arrays import scratch
from exactloo.base.column import Array
from exactloo.jit.compiling import compiled
from exactloo.methods.cells.kfold.necklaces import Necklaces, list_necklaces, ranks_of
from exactloo.methods.cells.kfold.shapes import Recurrence, recurrence_for
from exactloo.methods.cells.kfold.table import Table
from exactloo.methods.cells.kfold.terms import FoldSizes, Votes

TOGETHER: Final = 4
"""The dot products in a set of `Dots`. As many values of w are taken at a time."""


class Dots(NamedTuple):
    """Dot products, in sets of four that the processor can work on side by side."""

    target: Array
    up: Array
    """`[set, j]`."""
    down: Array
    length: Array
    """`[set]`."""

    @compiled
    def multiply_out(
        self, left: Masses, right: Masses, apart: int, out: Masses, sums: Any
    ) -> None:
        """For each set, and j = 0..3:

        out[target_j] = sum over i < length of left[up_j + i] right[down + j apart - i].
        """
        for index in range(len(self.target)):
            up = self.up[index]
            down = self.down[index]
            first = left[up[0]] * right[down]
            second = left[up[1]] * right[down + apart]
            third = left[up[2]] * right[down + 2 * apart]
            fourth = left[up[3]] * right[down + 3 * apart]
            i = 1
            while i < self.length[index]:
                stop = min(i + sums.terms, self.length[index])
                while i < stop:
                    d = down - i
                    first = sums.lazy_sum(first, left[up[0] + i] * right[d])
                    d += apart
                    second = sums.lazy_sum(second, left[up[1] + i] * right[d])
                    d += apart
                    third = sums.lazy_sum(third, left[up[2] + i] * right[d])
                    d += apart
                    fourth = sums.lazy_sum(fourth, left[up[3] + i] * right[d])
                    i += 1
                first = sums.settled(first)
                second = sums.settled(second)
                third = sums.settled(third)
                fourth = sums.settled(fourth)
            out[self.target[index, 0]] = first
            out[self.target[index, 1]] = second
            out[self.target[index, 2]] = third
            out[self.target[index, 3]] = fourth


def _four_of(indices: Array, apart: int) -> Array:
    """`[set, j]`: each index, in four copies of an array that lie this far apart."""
    return np.asarray(indices[:, None] + apart * np.arange(TOGETHER))


class Series(NamedTuple):
    """The product of some blocks at one u and w, as a polynomial in the degree."""

    start: int
    """The slot of its lowest coefficient."""
    low: int
    high: int
    """The degrees that are kept: those from which the other blocks reach the goal."""
    least: int
    most: int
    """The degrees that it has."""


class ProductTree:
    """The product of all blocks, by halves. Equal halves are multiplied out once."""

    def __init__(self, votes: Votes, kinds: Sequence[int]) -> None:
        """`kinds[block]` numbers the distinct blocks. Their rows come first."""
        self.goal = votes.goal
        self.slots = 0
        self.products: list[tuple[Series, Series, Series]] = []
        """Each result with its two factors, in an order in which they can be formed."""
        self._known: dict[tuple[int, ...], Series] = {}
        self._least = 0
        self._most = 0
        for kind, block in zip(kinds, votes.blocks, strict=True):
            least, most = votes.degrees(block)
            self._least += least
            self._most += most
            if (kind,) not in self._known:
                self._known[kind,] = self._new(least, most, least, most)
        self._product(tuple(sorted(kinds)))

    def _new(self, low: int, high: int, least: int, most: int) -> Series:
        series = Series(self.slots, low, high, least, most)
        self.slots += high - low + 1
        return series

    def _product(self, kinds: tuple[int, ...]) -> Series:
        if kinds not in self._known:
            left = self._product(kinds[0::2])
            right = self._product(kinds[1::2])
            least = left.least + right.least
            most = left.most + right.most
            low = max(least, self.goal - (self._most - most))
            high = min(most, self.goal - (self._least - least))
            self._known[kinds] = self._new(low, high, least, most)
            self.products.append((self._known[kinds], left, right))
        return self._known[kinds]

    def dots(self) -> Dots:
        """One for each coefficient of each product. The last is that of the goal."""
        columns = []
        for result, left, right in self.products:
            degree = np.arange(result.low, result.high + 1)
            first = np.maximum(left.low, degree - right.high)
            last = np.minimum(left.high, degree - right.low)
            target = result.start + degree - result.low
            up = left.start + first - left.low
            down = right.start + degree - first - right.low
            columns.append([target, up, down, last - first + 1])
        target, up, down, length = np.hstack(columns)
        return Dots(
            _four_of(target, self.slots), _four_of(up, self.slots), down, length
        )


class Program(NamedTuple):
    """How the summand follows from the power sums of u, in four stages."""

    width: int
    """The number of inputs: the weight, and the power sums."""

    recurrence: Recurrence
    shape_slots: int
    empty: int
    filler: int
    """The slots of the empty shape, and of the one that fills up the short folds."""

    entries: Dots
    """The table times the shapes."""
    entry_slots: int

    rows: Dots
    """The powers of w times the entries."""
    nodes: int
    """How many values of w there are."""
    exponents: int
    """How many powers each has. They descend."""

    products: Dots
    series_slots: int

    @classmethod
    def of(cls, table: Table, tree: ProductTree, nodes: int) -> "Program":
        terms = table.terms
        places = table.places
        # The shapes of a size lie together, and backwards, as `Dots` reads them.
        first_shape = np.cumsum(table.counts) - 1
        shape_slots = first_shape[places.size] - places.column
        slots = dict(zip(table.shapes, shape_slots.tolist(), strict=True))
        empty = slots.setdefault((), len(slots))
        filler = slots.setdefault((1,) * table.folds.short, len(slots))
        recurrence = recurrence_for(table.folds, slots)

        # Entries of one size go together. A set that is not full repeats some.
        sets = []
        for size in np.flatnonzero(table.counts):
            some = np.flatnonzero((table.entry_size == size) & (table.lengths > 0))
            sets.append(np.resize(some, (math.ceil(len(some) / TOGETHER), TOGETHER)))
        entry = np.vstack(sets)
        sizes = table.entry_size[entry[:, 0]]
        lengths = table.counts[sizes]
        entries = Dots(entry, places.start[entry], first_shape[sizes], lengths)

        # The exponent of w counts from each block's fewest mistakes.
        highest = terms.highest - terms.fewest[terms.row_block]
        exponents = int(highest.max()) + 1
        rows = Dots(
            target=_four_of(np.arange(len(highest)), tree.slots),
            up=_four_of(exponents - 1 - highest, exponents),
            down=table.first_entry + table.widths - 1,
            length=table.widths,
        )
        return cls(
            width=table.most_part + 1,
            recurrence=recurrence,
            shape_slots=len(slots),
            empty=empty,
            filler=filler,
            entries=entries,
            entry_slots=len(table.lengths),
            rows=rows,
            nodes=nodes,
            exponents=exponents,
            products=tree.dots(),
            series_slots=tree.slots,
        )


class Constants(NamedTuple):
    """The numbers of one prime that are the same for every u. They have no lanes."""

    whole: Masses
    table: Masses
    powers: Masses
    """`[w, exponent]`, in one dimension."""


class Slots(NamedTuple):
    """Where the work on one batch of necklaces is done."""

    inputs: Masses
    shapes: Masses
    entries: Masses
    series: Masses
    """A copy of the slots of the `ProductTree` for each of four values of w."""
    totals: Masses
    """`[w]`."""


def add_necklaces(
    program: Program,
    constants: Constants,
    inputs: Masses,
    batches: int,
    slots: Slots,
    sums: Any,
    halt: Array,
) -> None:
    """totals[w] += weight(u) * M_filler(u) * [degree = goal] prod_x H_x(u, w),

    for each row u of `inputs`. A row is a *batch*, with a necklace in each lane.
    """
    shapes = slots.shapes
    series = slots.series
    apart = program.series_slots
    for batch in range(batches):
        for v in range(program.width):
            slots.inputs[v] = inputs[batch * program.width + v]
        program.recurrence.evaluate_shapes(slots.inputs, constants.whole, shapes)
        program.entries.multiply_out(constants.table, shapes, 0, slots.entries, sums)
        weight = slots.inputs[0] * shapes[program.filler]
        for w in range(0, program.nodes, TOGETHER):
            if halt[0]:
                return
            powers = constants.powers[w * program.exponents :]
            program.rows.multiply_out(powers, slots.entries, 0, series, sums)
            program.products.multiply_out(series, series, apart, series, sums)
            for j in range(TOGETHER):  # The last slot of a copy has the goal.
                slots.totals[w + j] += weight * series[(j + 1) * apart - 1]


class RootSum:
    """The sum over the necklaces, modulo the primes of one pass."""

    def __init__(
        self, folds: FoldSizes, program: Program, fields: PrimeFields, table: Array
    ) -> None:
        """`table` has the stored numbers of the `Table`."""
        self.folds = folds
        self.program = program
        self.fields = fields
        self.necklaces = Necklaces.of(folds, fields)
        nodes = fields.whole(program.nodes + TOGETHER)
        powers = fields.powers(nodes, program.exponents)[::-1].swapaxes(0, 1)
        arrays = fields.stored(fields.whole(folds.k)), table, fields.stored(powers)
        self.by_prime: list[tuple[PrimeFields, Constants]] = []
        for lane, prime in enumerate(fields.distinct):
            constants = Constants(*(array[..., lane].flatten() for array in arrays))
            self.by_prime.append((PrimeFields([prime], fields.compiled), constants))

    def over(self, first: int, step: int, halt: Array) -> Array:
        """`[w, prime]`: the plain sums over the ranks first, first + step, ..."""
        inputs = self._inputs(first, step)
        totals = [
            self._total(field, constants, inputs[lane], halt)
            for lane, (field, constants) in enumerate(self.by_prime)
        ]
        return np.stack(totals, axis=1)

    def _inputs(self, first: int, step: int) -> Array:
        """`[prime, batch, v, necklace]`: the stored numbers of `list_necklaces`."""
        fields = self.fields
        lanes = fields.lanes
        width = self.program.width
        ranks = len(range(first, ranks_of(self.folds), step))
        inputs = fields.zeros((ranks + lanes) * width)
        counts = scratch(self.folds.order)
        listed = fields.view(inputs)
        rows = fields.call(
            list_necklaces, self.necklaces, first, step, counts, listed, width
        )
        # The rows that fill up the last batch have the weight 0.
        batches = math.ceil(rows / lanes)
        inputs = inputs[: batches * lanes * width].reshape(batches, lanes, width, lanes)
        return inputs.transpose(3, 0, 2, 1)

    def _total(
        self, field: PrimeFields, constants: Constants, inputs: Array, halt: Array
    ) -> Array:
        """`[w]`: the sum over some batches, modulo one prime."""
        program = self.program
        shapes = field.zeros(program.shape_slots)
        shapes[program.empty] = constants.whole[1]
        totals = field.zeros(program.nodes + TOGETHER)
        slots = Slots(
            field.empty(program.width),
            field.view(shapes),
            field.empty(program.entry_slots),
            field.empty(TOGETHER * program.series_slots),
            field.view(totals),
        )
        rows = field.view(inputs.copy().reshape(-1, field.lanes))
        field.call(
            add_necklaces,
            program,
            constants,
            rows,
            len(inputs),
            slots,
            field.sums,
            halt,
        )
        return np.asarray(field.plain(totals[: program.nodes]).sum(1) % field.primes[0])
