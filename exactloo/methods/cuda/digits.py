"""Masses as small whole numbers, which threads can add up with no rounding and in any order.

Each arithmetic here is a record that extends one of the CPU's. On the GPU a mass is a row of `lanes` numbers.
"""

import math
from typing import Any, Final, NamedTuple

import numpy as np
from numba import njit

from exactloo.arithmetic.interface import Arithmetic, Masses
from exactloo.arithmetic.residues import LANES, Residues
from exactloo.base.column import Array
from exactloo.jit.compiling import compiled
from exactloo.jit.lanes import load, store

_BITS: Final = 32
_BASE: Final = 2.0**_BITS
_PLACES: Final = 37
"""The least float starts in place 34."""


class FloatDigits(NamedTuple):
    """A float below 2, written in base 2^32: the digit in place j is worth 2^(-32 j)."""

    places: int = _PLACES

    @compiled
    def set_product(self, product: Array, one: Array, other: Array) -> None:
        product[0] = one[0] * other[0]

    @compiled
    def spell(self, mass: Array, table: Any, slot: int) -> None:
        first = (_BITS - math.frexp(mass[0])[1]) // _BITS
        rest = math.ldexp(mass[0], _BITS * int(first))
        # The first digit has at least one of the 53 bits, so three hold them all. No step rounds.
        for place in range(first, first + 3):
            digit = np.int64(rest)
            table.gain(slot, place, digit)
            rest = (rest - digit) * _BASE

    def rows(self, masses: Masses) -> Array:
        """A table of the CPU's arithmetic, with a last axis of lanes."""
        rows: Array = masses[..., None]
        return rows

    def totals(self, sums: Array, arithmetic: Arithmetic) -> Array:
        """Sums of digits, `[row, place]`, as the CPU's arithmetic gives its totals."""
        totals: Array = np.ldexp(sums.astype(np.float64), -_BITS * np.arange(_PLACES, dtype=np.int32)).sum(1)
        return totals


class ResidueDigits(NamedTuple):
    """Eight narrow residues, each a digit; see `lanes`."""

    moduli: Array
    places: int = LANES

    @compiled
    def set_product(self, product: Array, one: Array, other: Array) -> None:
        # Only the simulator's arrays need converting.
        _multiply(product, np.asarray(one), np.asarray(other), np.asarray(self.moduli))

    @compiled
    def spell(self, mass: Array, table: Any, slot: int) -> None:
        for lane in range(LANES):
            table.gain(slot, lane, np.int64(mass[lane]))

    def rows(self, masses: Masses) -> Array:
        rows: Array = masses.lanes
        return rows

    def totals(self, sums: Array, arithmetic: Arithmetic) -> Array:
        assert isinstance(arithmetic, Residues)
        return arithmetic.stored(sums.astype(np.uint64) % arithmetic.primes).lanes.astype(np.uint64)


def digits_of(arithmetic: Arithmetic) -> FloatDigits | ResidueDigits:
    return ResidueDigits(arithmetic.whole.moduli) if isinstance(arithmetic, Residues) else FloatDigits()


@njit(forceinline=True)
def _multiply(product: Array, one: Array, other: Array, moduli: Array) -> None:
    """A GPU kernel compiles this anew. The simulator runs the same vector code on the CPU."""
    store(product, load(one, moduli) * load(other, moduli))
