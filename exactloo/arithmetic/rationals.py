"""The exact arithmetic of kernels that run as Python: FLINT's rationals.

It serves jobs too small to be worth compiling, and those whose common denominator is
not known beforehand.
"""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq, fmpz

from exactloo.arithmetic.polynomials import in_flint
from exactloo.base.column import Array, integers


class Rationals(NamedTuple):
    """The `Arithmetic` of rationals. Its `poisson` terms have no factor exp(-mean)."""

    def zero(self) -> fmpq:
        return fmpq()

    def one(self) -> fmpq:
        return fmpq(1)

    def ratio(self, part: int, total: int) -> fmpq:
        return fmpq(int(part), int(total))

    def add(self, sums: Any, slot: int, mass: fmpq) -> None:
        sums[slot][0] += mass

    def empty(self, *shape: int) -> Array:
        return np.zeros(shape, object)

    def constants(self, values: Sequence[Fraction]) -> Array:
        return np.fromiter(map(in_flint, values), object)

    def powers(self, bases: Sequence[Fraction], length: int) -> Array:
        rows = ([base] * (length - 1) for base in map(in_flint, bases))
        return _products(rows, length)

    def poisson(self, means: Sequence[Fraction], length: int) -> Array:
        rows = ([mean / n for n in range(1, length)] for mean in map(in_flint, means))
        return _products(rows, length)

    def scale(
        self, share: Fraction, sizes: Sequence[int], totals: Sequence[int] = ()
    ) -> Array:
        factors = [fmpq(fmpz.fac_ui(size), size**size) for size in map(fmpz, sizes)]
        factors += [
            fmpq(total**total, fmpz.fac_ui(total)) for total in map(fmpz, totals)
        ]
        return np.array([math.prod(factors, start=in_flint(share))], object)

    def joined(self, arrays: Sequence[Array]) -> Array:
        return np.concatenate(arrays)

    def sums(self, slots: int) -> Array:
        return self.empty(slots, 1)

    def totals(self, sums: Array) -> Array:
        return sums[:, 0]

    def combine(self, totals: Array, starts: Array) -> Array:
        return np.add.reduceat(totals, starts)


def over_one_denominator(values: Array) -> tuple[Array, int]:
    """Rationals as Python integers over their least common denominator."""
    common = fmpz(1)
    for value in values:
        common = common.lcm(value.q)
    numerators = integers(int(value.p * (common // value.q)) for value in values)
    return numerators, int(common)


def _products(rows: Iterable[list[fmpq]], length: int) -> Array:
    """`[row, n]` is the product of the first n factors of that row."""
    terms = (
        term for row in rows for term in accumulate(row, fmpq.__mul__, initial=fmpq(1))
    )
    return np.fromiter(terms, object).reshape(-1, length)
