"""Adding up the probability of samples, their *mass*, under each key. Each chunk has an
accumulator of its own."""

from collections import defaultdict
from typing import Any, Final, NamedTuple

import numpy as np

from exactloo.arithmetic.interface import Arithmetic, Mass
from exactloo.base.arrays import scratch
from exactloo.base.column import Array, integers
from exactloo.jit.compiling import compiled

_SCATTER: Final = 0x61C8864680B583EB


class Full(Exception):
    """A kernel has run out of room. A kernel cannot allocate, so its chunk starts again
    with larger arrays."""


class Totals(NamedTuple):
    """What a chunk returns: distinct keys in ascending order, and the mass under
    each."""

    keys: Array
    masses: Array

    def merged(self, later: "Totals", arithmetic: Arithmetic) -> "Totals":
        """These totals with those of later chunks added."""
        keys = np.concatenate([self.keys, later.keys])
        if not len(keys):
            return self
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        starts = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))
        masses = np.concatenate([self.masses, later.masses])[order]
        return Totals(keys[starts], arithmetic.combine(masses, starts))


class Accumulator(NamedTuple):
    """The sums of a compiled kernel: one slot for each key if there is room for that,
    and else a hash table."""

    arithmetic: Arithmetic
    sums: Any
    """`[slot]`, as `Arithmetic.sums` makes them."""
    owners: Array
    """`[slot]`: the slot's key plus 1, or 0 for a free slot. The array is empty if each
    key is its own slot."""
    free: Array
    """`[0]`: how many more keys the table may take."""

    @classmethod
    def of(cls, arithmetic: Arithmetic, keys: int, room: int) -> "Accumulator":
        """For keys below `keys`, in at most `room` slots, a power of two."""
        owners = scratch(room if keys > room else 0)
        accumulator = cls(
            arithmetic, arithmetic.sums(min(keys, room)), owners, scratch(1)
        )
        accumulator.free[0] = room // 2
        return accumulator

    @compiled
    def accumulate(self, key: int, mass: Mass) -> None:
        self.arithmetic.add(
            self.sums,
            _slot(self.owners, self.free, key) if len(self.owners) else key,
            mass,
        )

    def totals(self) -> Totals:
        masses = self.arithmetic.totals(self.sums)
        slots = np.flatnonzero(masses if masses.ndim == 1 else masses.any(axis=1))
        if not len(self.owners):
            return Totals(slots, masses[slots])
        slots = slots[np.argsort(self.owners[slots])]
        return Totals(self.owners[slots] - 1, masses[slots])


class PythonAccumulator:
    """`Accumulator` for kernels that run as Python, whose keys may be of any size."""

    def __init__(self, arithmetic: Arithmetic) -> None:
        self.arithmetic = arithmetic
        self.blank = arithmetic.sums(1)
        self.sums: dict[Any, list[Any]] = defaultdict(self.blank[0].tolist)

    def accumulate(self, key: int, mass: Mass) -> None:
        self.arithmetic.add(self.sums, int(key), mass)

    def totals(self) -> Totals:
        keys = sorted(self.sums)
        sums = np.array([self.sums[key] for key in keys], self.blank.dtype).reshape(
            -1, self.blank.shape[1]
        )
        return Totals(integers(keys), self.arithmetic.totals(sums))


@compiled
def home_of(key: int, slots: int) -> int:
    """Where a hash table of this many slots, a power of two, first looks for a key."""
    # The product wraps, on purpose; its high bits depend on all of the key.
    return (key ^ key >> 32) * _SCATTER >> 32 & slots - 1


@compiled
def _slot(owners: Array, free: Array, key: int) -> int:
    """The key's slot in the hash table, by linear probing. A new key claims a free
    slot."""
    slot = home_of(key, len(owners))
    while owners[slot] != key + 1:
        if owners[slot]:
            slot = slot + 1 & len(owners) - 1
        elif free[0]:
            owners[slot] = key + 1
            free[0] -= 1
        else:
            raise Full
    return slot
