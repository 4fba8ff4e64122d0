"""Adding up mass under keys."""

from collections import defaultdict
from typing import Any, Final, NamedTuple

import numpy as np

from exactloo.arithmetic.arithmetic import Arithmetic, Mass
from exactloo.base.arrays import scratch
from exactloo.base.column import Array, integers
from exactloo.jit.compiling import compiled

_SCATTER: Final = 0x61C8864680B583EB


class Full(Exception):
    """A kernel has run out of room. It cannot allocate, so its chunk must start again with more."""


class Totals(NamedTuple):
    """The mass under each of some distinct keys, in ascending order."""

    keys: Array
    masses: Array

    def merged(self, later: "Totals", arithmetic: Arithmetic) -> "Totals":
        keys = np.concatenate([self.keys, later.keys])
        if not len(keys):
            return self
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        starts = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))
        masses = np.concatenate([self.masses, later.masses])[order]
        return Totals(keys[starts], arithmetic.combine(masses, starts))


class Accumulator(NamedTuple):
    """A slot for each key if there is room for that, and else a hash table."""

    arithmetic: Arithmetic
    sums: Any
    owners: Array
    """`[slot]`: one more than its key, or 0 if it is free. It is empty if each key is its own slot."""
    free: Array
    """`[0]`: how many more keys the table may take."""

    @classmethod
    def of(cls, arithmetic: Arithmetic, keys: int, room: int) -> "Accumulator":
        """For keys below `keys`, in at most `room` slots, a power of two."""
        accumulator = cls(
            arithmetic, arithmetic.sums(min(keys, room)), scratch(room * (keys > room)), scratch(1)
        )
        accumulator.free[0] = room // 2
        return accumulator

    @compiled
    def accumulate(self, key: int, mass: Mass) -> None:
        self.arithmetic.add(self.sums, _slot(self.owners, self.free, key) if len(self.owners) else key, mass)

    def totals(self) -> Totals:
        masses = self.arithmetic.totals(self.sums)
        slots = np.flatnonzero(masses if masses.ndim == 1 else masses.any(axis=1))
        if not len(self.owners):
            return Totals(slots, masses[slots])
        slots = slots[np.argsort(self.owners[slots])]
        return Totals(self.owners[slots] - 1, masses[slots])


class PythonAccumulator:
    """The same for kernels that run as Python, whose keys may be of any size."""

    def __init__(self, arithmetic: Arithmetic) -> None:
        self.arithmetic = arithmetic
        self.blank = arithmetic.sums(1)
        self.sums: dict[int, list[Any]] = defaultdict(self.blank[0].tolist)

    def accumulate(self, key: int, mass: Mass) -> None:
        self.arithmetic.add(self.sums, int(key), mass)

    def totals(self) -> Totals:
        keys = sorted(self.sums)
        sums = np.array([self.sums[key] for key in keys], self.blank.dtype).reshape(-1, self.blank.shape[1])
        return Totals(integers(keys), self.arithmetic.totals(sums))


@compiled
def home_of(key: int, slots: int) -> int:
    """Where a hash table of so many slots, a power of two, first looks for a key."""
    # The product wraps, on purpose; its high bits depend on all of the key.
    return (key ^ key >> 32) * _SCATTER >> 32 & slots - 1


@compiled
def _slot(owners: Array, free: Array, key: int) -> int:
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
