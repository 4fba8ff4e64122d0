"""Adding up the probability of samples, their *mass*, under each key of one chunk."""

from collections import defaultdict
from typing import Any, Final, NamedTuple

import numpy as np

from exactloo.arithmetic.interface import Arithmetic, Mass
from exactloo.base.arrays import scratch
from exactloo.base.column import Array, integers
from exactloo.jit.compiling import compiled

_SCATTER: Final = 0x61C8864680B583EB
"""The multiplier of Fibonacci hashing: about 2^64 over the golden ratio squared."""


class Full(Exception):
    """A kernel is out of room. It cannot allocate, so its chunk restarts with more."""


class Totals(NamedTuple):
    """What a chunk returns: distinct keys in ascending order, and the mass of each."""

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
    """A compiled kernel's sums: a slot for each key if they fit, or a hash table."""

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
        free = scratch(1)
        free[0] = room // 2
        return cls(arithmetic, arithmetic.sums(min(keys, room)), owners, free)

    @compiled
    def accumulate(self, key: int, mass: Mass) -> None:
        slot = _slot(self.owners, self.free, key) if len(self.owners) else key
        self.arithmetic.add(self.sums, slot, mass)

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
        rows = [self.sums[key] for key in keys]
        sums = np.array(rows, self.blank.dtype).reshape(-1, self.blank.shape[1])
        return Totals(integers(keys), self.arithmetic.totals(sums))


@compiled
def home_of(key: int, slots: int) -> int:
    """Where a hash table of this many slots, a power of two, first looks for a key."""
    # The product wraps, on purpose; its high bits depend on all of the key.
    scattered = (key ^ (key >> 32)) * _SCATTER
    return (scattered >> 32) & (slots - 1)


@compiled
def _slot(owners: Array, free: Array, key: int) -> int:
    """The key's slot in the hash table, by linear probing. A new key claims one."""
    slot = home_of(key, len(owners))
    while owners[slot] != key + 1:
        if owners[slot]:
            slot = (slot + 1) & (len(owners) - 1)
        elif free[0]:
            owners[slot] = key + 1
            free[0] -= 1
        else:
            raise Full
    return slot
