"""Listing the blocks of a chunk, a slab at a time, and finding their masses."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any, Final, NamedTuple

import numpy as np

from exactloo.arithmetic.interface import Arithmetic, Masses
from exactloo.base.column import Array
from exactloo.jit.compiling import native
from exactloo.methods.blocks.split import SLACK, Split
from exactloo.methods.counts import advance

# The entries of `HeadCursor.state`.
_SKIPPED: Final = 0
_HEADS_LEFT: Final = 1
_VECTORS_LEFT: Final = 2


class Slab(NamedTuple):
    """Some blocks. Block j is a head with `lengths[j]` tails, from `firsts[j]` on."""

    heads: Array
    """`[block, cell]`."""
    firsts: Array
    lengths: Array


class SlabSize(NamedTuple):
    """The most that a slab holds."""

    blocks: int
    vectors: int
    longest: int
    """The vectors of one block."""


class HeadTables(NamedTuple):
    ends: Array
    """`[cell]`: the last cell of its stratum. Any slack cell is among them."""
    codes: Array
    """`[cell]`."""
    starts: Array
    """As in `Tails`."""


class HeadCursor(NamedTuple):
    """Where the listing of a chunk has got to."""

    head: Array
    state: Array
    """How many tails of the head are listed, and the heads and vectors still to go."""


def list_blocks(
    tables: HeadTables, cursor: HeadCursor, size: SlabSize, slab: Slab
) -> int:
    """Fill the slab from the cursor on, and return how many blocks it has."""
    head = cursor.head
    state = cursor.state
    blocks = 0
    vectors = 0
    while state[_HEADS_LEFT] and state[_VECTORS_LEFT]:
        if blocks == size.blocks or vectors + size.longest > size.vectors:
            break
        code = 0
        for cell in range(len(head)):
            code += head[cell] * tables.codes[cell]
        first = tables.starts[code] + state[_SKIPPED]
        unlisted = tables.starts[code + 1] - first
        length = min(unlisted, size.longest, state[_VECTORS_LEFT])
        if length:
            for cell in range(slab.heads.shape[1]):
                slab.heads[blocks, cell] = head[cell]
            slab.firsts[blocks] = first
            slab.lengths[blocks] = length
            blocks += 1
            vectors += length
        state[_SKIPPED] += length
        state[_VECTORS_LEFT] -= length
        if length == unlisted:
            state[_SKIPPED] = 0
            state[_HEADS_LEFT] -= 1
            if state[_HEADS_LEFT] and state[_VECTORS_LEFT]:
                advance(head, tables.ends, len(head) - 1)
    return blocks


class Slabs:
    """The tails of a split, and the tables by which any chunk's blocks are listed."""

    def __init__(self, split: Split, size: SlabSize) -> None:
        self.split = split
        self.size = size
        self.tails = split.listed_tails()
        cells = [cell for stratum in split.head_strata for cell in stratum.cells]
        lengths = np.array([len(each.cells) for each in split.head_strata], np.int64)
        codes = [0 if cell is SLACK else split.code_of(cell) for cell in cells]
        self._tables = HeadTables(
            ends=np.repeat(np.cumsum(lengths) - 1, lengths),
            codes=np.array(codes, np.int64),
            starts=self.tails.starts,
        )

    def of(self, ranks: range) -> Iterator[Slab]:
        """The blocks of a chunk. Each slab takes the memory of the one before."""
        stretch = self.split.stretch(ranks)
        state = np.array([stretch.skipped, stretch.heads, stretch.vectors])
        cursor = HeadCursor(np.array(stretch.head, np.int64), state)
        most = self.size.blocks
        room = Slab(
            heads=np.empty((most, self.split.head), self.split.entry_type),
            firsts=np.empty(most, np.int64),
            lengths=np.empty(most, np.int64),
        )
        arguments = self._tables, cursor, self.size, room
        kernel = native(list_blocks, arguments)
        while blocks := kernel(*arguments):
            yield Slab(*(array[:blocks] for array in room))

    def table_of(self, head: Array, tail: int) -> Array:
        """`[point, label]`: the counts of a head, and of the tail with this index."""
        table = np.zeros(self.split.request.domain.shape, np.int64)
        vector = [*head, *self.tails.counts[:, tail]]
        for cell, count in zip(self.split.cells, vector, strict=True):
            table[cell.point, cell.label] = count
        return table


def weigh(
    counts: Array, first_cell: int, poisson: Masses, scale: Masses, masses: Masses
) -> None:
    """masses[i] = scale * prod_c poisson[first_cell + c, counts[c, i]]."""
    for i in range(counts.shape[1]):
        mass = scale[0]
        for cell in range(len(counts)):
            mass = mass * poisson[first_cell + cell, int(counts[cell, i])]
        masses[i] = mass


class Weights:
    """The masses of a split's heads and tails, in one arithmetic."""

    def __init__(self, slabs: Slabs, arithmetic: Arithmetic) -> None:
        split = slabs.split
        self.arithmetic = arithmetic
        self._poisson = split.poisson(arithmetic)
        self._scale = split.scale(arithmetic)
        one = arithmetic.constants([Fraction(1)])
        self.of_tails = self._weighed(slabs.tails.counts, split.head, one)

    def of_heads(self, slab: Slab) -> Masses:
        """`[block]`. The scale is included."""
        return self._weighed(slab.heads.T, 0, self._scale)

    def _weighed(self, counts: Array, first_cell: int, scale: Masses) -> Masses:
        counts = np.ascontiguousarray(counts)  # Another layout would be compiled anew.
        masses = self.arithmetic.empty(counts.shape[1])
        arguments: tuple[Any, ...] = counts, first_cell, self._poisson, scale, masses
        native(weigh, arguments)(*arguments)
        return masses
