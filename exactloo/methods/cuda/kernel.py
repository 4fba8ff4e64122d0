"""The sum of the `counts` method, as a GPU's threads compute it:

    Pr[key] = sum over count vectors n of
        m! * prod_z (p_z^n_z / n_z!) * [the fits on n give this key].

The count vectors come in the blocks of `methods/blocks`. A CUDA block takes one of them
at a time: its threads share the head, and neighbouring threads take neighbouring tails.
A thread fits the learner and finds the key with the CPU's own records.

What differs is the adding up. All threads add to one hash table, in an order that
nobody controls, and sums of floats would depend on that order. So each mass is split
into *digits*, whole numbers below 2^32, which are added as integers. Nothing is rounded
until a launch has ended, so every run gives the same bits.

Whatever uses `cuda` in a kernel must be in this file, for Numba's simulator replaces
that name here alone.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, Final, NamedTuple

import numpy as np
from numba import cuda, njit

from exactloo.arithmetic.floats import Floats
from exactloo.arithmetic.interface import Arithmetic, Mass, Masses
from exactloo.arithmetic.residues import LANES, Residues
from exactloo.base.column import Array
from exactloo.jit.compiling import compiled
from exactloo.jit.lanes import load, store
from exactloo.methods.blocks.slabs import Slab
from exactloo.methods.shared.accumulator import Full, home_of
from exactloo.methods.shared.keys import Steps
from exactloo.methods.shared.recorder import Recorder
from exactloo.methods.shared.visitors import Fitter, LooVisitor, ScoreFitter
from exactloo.model.learners.learner import Listed, Pointwise

_PROBES: Final = 64
"""How many slots a key tries before the hash table counts as full."""

FINISHED: Final = -1

_EMPTY: Final = -1

_DIGIT_BITS: Final = 32
_DIGIT_BASE: Final = 2.0**_DIGIT_BITS
_FLOAT_PLACES: Final = 37
"""The first digit of the least float, 2^-1074, is in place 34, and two more are written
after it."""


# Adding masses up, in any order.


class FloatDigits(NamedTuple):
    """Float masses, which are below 2, written in base 2^32:

        mass = sum_j digit[j] * 2^(-32 j).

    A mass is held as an array of one lane.
    """

    places: int = _FLOAT_PLACES
    """The number of digits of a mass."""

    @compiled
    def set_product(self, product: Array, one: Array, other: Array) -> None:
        product[0] = one[0] * other[0]

    @compiled
    def add_mass(self, mass: Array, accumulator: Any, slot: int) -> None:
        """Add each digit of the mass to its place in a `SharedAccumulator`'s slot."""
        first = (_DIGIT_BITS - math.frexp(mass[0])[1]) // _DIGIT_BITS
        rest = math.ldexp(mass[0], _DIGIT_BITS * int(first))
        # The first digit has at least one of the 53 bits, so three hold them all. No
        # step rounds.
        for place in range(first, first + 3):
            digit = np.int64(rest)
            accumulator.add_digit(slot, place, digit)
            rest = (rest - digit) * _DIGIT_BASE

    def rows(self, masses: Masses) -> Array:
        """The CPU's masses as the GPU holds them, with a last axis of lanes."""
        rows: Array = masses[..., None]
        return rows

    def totals(self, sums: Array, arithmetic: Arithmetic) -> Array:
        """Turn sums of digits, `[key, place]`, into masses that the CPU can merge."""
        exponents = -_DIGIT_BITS * np.arange(_FLOAT_PLACES, dtype=np.int32)
        totals: Array = np.ldexp(sums.astype(np.float64), exponents).sum(1)
        return totals


class ResidueDigits(NamedTuple):
    """Masses modulo eight primes. A mass has eight lanes, each with a residue as digit.

    The residues are in the narrow form of `jit.lanes`, and so below 2^32. The methods
    are as for `FloatDigits`.
    """

    moduli: Array
    places: int = LANES

    @compiled
    def set_product(self, product: Array, one: Array, other: Array) -> None:
        # Only the simulator's arrays need converting.
        _multiply(product, np.asarray(one), np.asarray(other), np.asarray(self.moduli))

    @compiled
    def add_mass(self, mass: Array, accumulator: Any, slot: int) -> None:
        for lane in range(LANES):
            accumulator.add_digit(slot, lane, np.int64(mass[lane]))

    def rows(self, masses: Masses) -> Array:
        rows: Array = masses.lanes
        return rows

    def totals(self, sums: Array, arithmetic: Arithmetic) -> Array:
        assert isinstance(arithmetic, Residues)
        residues = sums.astype(np.uint64) % arithmetic.primes
        return arithmetic.stored(residues).lanes.astype(np.uint64)


def digits_of(arithmetic: Arithmetic) -> FloatDigits | ResidueDigits:
    """The GPU's form of one of the CPU's compiled arithmetics."""
    if isinstance(arithmetic, Residues):
        return ResidueDigits(arithmetic.whole.moduli)
    return FloatDigits()


@njit(forceinline=True)
def _multiply(product: Array, one: Array, other: Array, moduli: Array) -> None:
    """Multiply residues lane by lane.

    It is `njit` and not `@compiled`, since the simulator runs a kernel as Python, and
    `load` and `store` exist only in machine code. A kernel for a real GPU compiles it
    anew.
    """
    store(product, load(one, moduli) * load(other, moduli))


class SharedAccumulator(NamedTuple):
    """The hash table in which all threads add up the mass under each key.

    Which slot a key gets depends on the order of the threads, but its sums do not.
    """

    digits: FloatDigits | ResidueDigits
    owners: Array
    """`[slot]`: one more than its key, or 0 if it is free. The number of slots is a
    power of two."""
    sums: Array
    """`[copy, slot, place]`. Digits are below 2^32, so there is room for 2^31 masses.
    Additions to one address wait for each other, so the CUDA blocks are dealt among
    several copies."""
    full: Array
    """`[0]`: whether a key has found no slot. The launch must then be repeated with a
    larger table."""

    @compiled
    def accumulate(self, key: int, mass: Mass) -> None:
        last = len(self.owners) - 1
        home = home_of(key, last + 1)
        for probe in range(_PROBES):
            slot = (home + probe) & last
            # An owner never changes, so a stale read can only be 0, which the exchange
            # puts right.
            owner = self.owners[slot]
            if owner == 0:
                owner = cuda.atomic.cas(self.owners, slot, 0, key + 1)
            if owner == 0 or owner == key + 1:
                self.digits.add_mass(mass, self, slot)
                return
        self.full[0] = 1
        raise Full

    @compiled
    def add_digit(self, slot: int, place: int, digit: int) -> None:
        copy = cuda.blockIdx.x % len(self.sums)
        cuda.atomic.add(self.sums, (copy, slot, place), digit)


# The enumeration.


class DeviceTables(NamedTuple):
    """What all launches of a pass read."""

    tails: Array
    """`[cell, tail]`."""
    tail_masses: Array
    """`[tail, lane]`."""
    candidates: Listed | Pointwise
    steps: Steps
    fitter: Fitter


class KernelShape(NamedTuple):
    """What a kernel is compiled for, since a thread's arrays have constant sizes."""

    points: int
    labels: int
    cells: tuple[tuple[int, int], ...]
    """The point and the label of each entry of a vector. Other cells are empty."""
    head: int
    """How many of the entries are the head's."""
    candidates: int
    has_scores: bool
    """Whether the fitter is a `ScoreFitter`."""
    needs_f: bool
    needs_loo: bool
    lanes: int
    """The length of the array that holds one mass."""
    dtype: Any
    """The type of that array's entries."""


@cache
def kernel_for(shape: KernelShape) -> Callable[..., None]:
    """The kernel for this shape, as a function for `jit.cuda.launch` to compile."""
    # Numba takes the variables of a closure for constants, but not their attributes.
    points = shape.points
    labels = shape.labels
    head = shape.head
    candidates = shape.candidates
    needs_f = shape.needs_f
    needs_loo = shape.needs_loo
    lanes = shape.lanes
    dtype = shape.dtype
    fitter_for_thread = _with_own_scores if shape.has_scores else _unchanged
    entry_of = np.full((points, labels), _EMPTY)
    for entry, cell in enumerate(shape.cells):
        entry_of[cell] = entry

    def add_blocks(
        tables: DeviceTables,
        accumulator: SharedAccumulator,
        slab: Slab,
        head_masses: Array,
        reached: Array,
    ) -> None:
        """Visit the count vectors of a slab.

        On a GPU an exception ends its thread and tells nobody. So `reached[thread]` has
        the block that the thread is at, and in the end `FINISHED`.
        """
        thread = cuda.grid(1)
        counts = cuda.local.array((points, labels), np.int64)
        mass = cuda.local.array(lanes, dtype)
        weights = cuda.local.array(candidates, np.int64)
        correct = cuda.local.array(candidates, np.int64)
        clear_winner = cuda.local.array(1, np.int64)
        fitter = fitter_for_thread(tables.fitter, correct, clear_winner)
        # A deterministic learner's recorder only passes masses on, so its arithmetic is
        # a placeholder.
        recorder = Recorder(
            Floats(1), tables.candidates, tables.steps, accumulator, None
        )
        visitor = LooVisitor(recorder, fitter, weights, needs_f, needs_loo)
        for block in range(cuda.blockIdx.x, len(slab.firsts), cuda.gridDim.x):
            reached[thread] = block
            # `counts` is written at constant indices, so that it can stay in registers.
            for x in range(points):
                for y in range(labels):
                    counts[x, y] = 0
                    if 0 <= entry_of[x, y] < head:
                        counts[x, y] = slab.heads[block, entry_of[x, y]]
            first = slab.firsts[block]
            end = first + slab.lengths[block]
            for tail in range(first + cuda.threadIdx.x, end, cuda.blockDim.x):
                for x in range(points):
                    for y in range(labels):
                        if entry_of[x, y] >= head:
                            counts[x, y] = tables.tails[entry_of[x, y] - head, tail]
                digits = accumulator.digits
                digits.set_product(mass, head_masses[block], tables.tail_masses[tail])
                visitor.visit(counts, tables.steps.origin, mass)
        reached[thread] = FINISHED

    return add_blocks


@compiled
def _with_own_scores(shared: Any, correct: Array, clear_winner: Array) -> Any:
    """A copy of a `ScoreFitter`, with the thread's own arrays for it to write to."""
    return ScoreFitter(
        shared.labels, shared.chooser, shared.best_wins, correct, clear_winner
    )


@compiled
def _unchanged(shared: Any, correct: Array, clear_winner: Array) -> Any:
    return shared
