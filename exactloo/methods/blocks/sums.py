"""Adding up the masses of a slab's count vectors, under their keys:

sums[key of (h, t)] += mass(h) * mass(t).
"""

from typing import Final, NamedTuple

import numpy as np

from exactloo.arithmetic.floats import Floats
from exactloo.arithmetic.interface import Arithmetic, Mass, Masses
from exactloo.base.arrays import scratch
from exactloo.base.column import Array
from exactloo.jit.compiling import compiled
from exactloo.methods.shared.accumulator import Accumulator
from exactloo.methods.shared.tally import Tally

COPIES: Final = 8
"""Neighbouring vectors often share a key, and an addition must wait for the one before
it. So they take turns among this many copies of each sum."""

MOST_BUFFERED: Final = 2**12
"""With more keys, emptying a `Buffer` would take longer than the buffer saves."""

_MOST_TERMS: Final = 2**12
"""A plain sum of this many positive floats is off by at most 5e-13, relatively."""


class Unbuffered(NamedTuple):
    """Hands each mass straight to the accumulator."""

    accumulator: Accumulator

    @compiled
    def add_block(self, keys: Array, head: Mass, tails: Masses, first: int) -> None:
        for i in range(len(keys)):
            self.accumulator.accumulate(int(keys[i]), head * tails[first + i])

    @compiled
    def empty_buffer(self) -> None:
        pass


class Buffer(NamedTuple):
    """Adds masses plainly, and hands the sums on before rounding can build up."""

    accumulator: Accumulator
    sums: Masses
    """`[key * COPIES + copy]`."""
    keys: int
    terms: Array
    """`[0]`: no sum has more terms than this."""
    most_terms: int

    @classmethod
    def of(cls, accumulator: Accumulator, keys: int) -> "Buffer":
        arithmetic: Arithmetic = accumulator.arithmetic
        if isinstance(arithmetic, Floats):
            sums = arithmetic.empty(keys * COPIES)
            return cls(accumulator, sums, keys, scratch(1), _MOST_TERMS)
        never = np.iinfo(np.int64).max  # Residues are not rounded.
        return cls(accumulator, arithmetic.sums(keys * COPIES), keys, scratch(1), never)

    @compiled
    def add_block(self, keys: Array, head: Mass, tails: Masses, first: int) -> None:
        rounds = len(keys) // COPIES
        if self.terms[0] + rounds >= self.most_terms:
            self.empty_buffer()
        self.terms[0] += rounds + 1
        sums = self.sums
        for start in range(0, rounds * COPIES, COPIES):
            for copy in range(COPIES):
                i = start + copy
                sums[keys[i] * COPIES + copy] += head * tails[first + i]
        for i in range(rounds * COPIES, len(keys)):
            sums[keys[i] * COPIES + i % COPIES] += head * tails[first + i]

    @compiled
    def empty_buffer(self) -> None:
        zero = self.accumulator.arithmetic.zero()
        for key in range(self.keys):
            total = zero
            for copy in range(COPIES):
                total += self.sums[key * COPIES + copy]
                self.sums[key * COPIES + copy] = zero
            self.accumulator.accumulate(key, total)
        self.terms[0] = 0


def sums_for(tally: Tally, arithmetic: Arithmetic, room: int) -> Buffer | Unbuffered:
    """What one chunk adds to. `room` is as for its accumulator."""
    accumulator = tally.accumulator(arithmetic, room, compiled=True)
    if tally.keys.size > MOST_BUFFERED:
        return Unbuffered(accumulator)
    return Buffer.of(accumulator, tally.keys.size)


def add_blocks(
    firsts: Array,
    lengths: Array,
    keys: Array,
    heads: Masses,
    tails: Masses,
    sums: Buffer | Unbuffered,
) -> None:
    """Add a slab, given the keys of its vectors and the masses of heads and tails."""
    place = 0
    for block in range(len(firsts)):
        end = place + lengths[block]
        sums.add_block(keys[place:end], heads[block], tails, firsts[block])
        place = end
    sums.empty_buffer()
