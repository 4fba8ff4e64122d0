"""Numbers modulo eight primes, which give exact results at compiled speed."""

from collections.abc import Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Final, NamedTuple

import numpy as np

from exactloo.arithmetic.arithmetic import Mass
from exactloo.base.arrays import scratch
from exactloo.base.column import Array
from exactloo.jit.compiling import compiled

if TYPE_CHECKING:
    from exactloo.jit.lanes import Lanes

LANES: Final = 8

_R = 2**32


class Unusable(ArithmeticError):
    """A table needs to divide by a multiple of the prime `args[0]`, so another must take its place."""


class Residues(NamedTuple):
    """See `Arithmetic`, and `lanes` for how the numbers are held."""

    whole: Any
    """0, 1, 2, ... up to the largest total weight of a coin."""
    reciprocals: Any

    @classmethod
    def modulo(cls, primes: Sequence[int], largest: int) -> "Residues":
        """The arithmetic of these primes, for coins of total weight up to `largest`."""
        from exactloo.jit.lanes import Lanes

        moduli = np.array([primes, [pow(-p, -1, _R) for p in primes], [p * _R for p in primes]], np.uint64)
        bare = cls(Lanes(np.zeros((0, LANES), np.uint32), moduli), None)
        whole = np.arange(largest + 1, dtype=np.uint64)[:, None]
        return cls(bare.stored(whole), bare.stored(bare.reciprocals_to(largest)))

    @compiled
    def zero(self) -> Mass:
        return self.whole[0]

    @compiled
    def one(self) -> Mass:
        return self.whole[1]

    @compiled
    def ratio(self, part: int, total: int) -> Mass:
        return self.whole[part] * self.reciprocals[total]

    @compiled
    def add(self, sums: Any, slot: int, mass: Mass) -> None:
        sums[slot] += mass

    def empty(self, *shape: int) -> "Lanes":
        return self.holding(scratch(*shape, LANES, dtype=np.uint32))

    def constants(self, values: Sequence[Fraction]) -> "Lanes":
        return self.stored(self.reduce(values))

    def powers(self, bases: Sequence[Fraction], length: int) -> "Lanes":
        return self.geometric(bases, np.ones((length, 1), np.uint64))

    def poisson(self, means: Sequence[Fraction], length: int) -> "Lanes":
        return self.geometric(means, self.reciprocals_to(length - 1))

    def scale(self, share: Fraction, sizes: Sequence[int]) -> "Lanes":
        scale = self.reduce([share])
        for size in sizes:
            inverse = np.array([pow(size, -size, p) for p in self.primes.tolist()], np.uint64)
            scale = scale * inverse % self.primes * self.factorials_to(size)[-1] % self.primes
        return self.stored(scale)

    def joined(self, arrays: Sequence["Lanes"]) -> "Lanes":
        return self.holding(np.concatenate([array.lanes for array in arrays]))

    def sums(self, slots: int) -> "Lanes":
        return self.holding(scratch(slots, LANES, dtype=np.uint64))

    def totals(self, sums: "Lanes") -> Array:
        return sums.lanes

    def combine(self, totals: Array, starts: Array) -> Array:
        combined: Array = np.add.reduceat(totals % self.primes, starts)
        return combined

    def plain(self, totals: Array) -> Array:
        """`totals` as ordinary residues."""
        plain: Array = totals % self.primes * self.reduce([Fraction(1, _R * _R)]) % self.primes
        return plain

    # The tables are built from ordinary residues, in arrays whose last axis is the primes.

    @property
    def primes(self) -> Array:
        primes: Array = self.whole.moduli[0]
        return primes

    def holding(self, lanes: Array) -> "Lanes":
        holder: Lanes = type(self.whole)(lanes, self.whole.moduli)
        return holder

    def stored(self, residues: Array) -> "Lanes":
        """Ordinary residues as an array for kernels."""
        return self.holding(np.ascontiguousarray(residues * np.uint64(_R) % self.primes, np.uint32))

    def reduce(self, values: Sequence[Fraction]) -> Array:
        """`[row, prime]` is `values[row]`."""
        rows = [[_reduce(value, p) for p in self.primes.tolist()] for value in values]
        return np.array(rows, np.uint64).reshape(-1, LANES)

    def factorials_to(self, last: int) -> Array:
        return running_products(np.maximum(np.arange(last + 1, dtype=np.uint64), 1)[:, None], self.primes)

    def reciprocals_to(self, last: int) -> Array:
        """`[n]` is 1/n = (n-1)! / n!, and `[0]` is 1. It takes one inversion for each prime."""
        factorials = self.factorials_to(last)
        falling = np.arange(last + 1, 0, -1, dtype=np.uint64)[:, None].repeat(LANES, 1)
        falling[0] = [pow(int(f), -1, int(p)) for f, p in zip(factorials[-1], self.primes, strict=True)]
        reciprocals = running_products(falling, self.primes)[::-1]
        reciprocals[1:] = reciprocals[1:] * factorials[:-1] % self.primes
        return reciprocals

    def geometric(self, bases: Sequence[Fraction], factors: Array) -> "Lanes":
        """`[row, n]` is the product of `bases[row] * factors[i]` for i = 1..n."""
        terms = factors[:, None] * self.reduce(bases) % self.primes
        terms[0] = 1
        return self.stored(running_products(terms, self.primes).swapaxes(0, 1))


def _reduce(value: Fraction, prime: int) -> int:
    if value.denominator % prime == 0:
        raise Unusable(prime)
    return value.numerator * pow(value.denominator, -1, prime) % prime


def running_products(terms: Array, primes: Array) -> Array:
    """The running products along the first axis, by pairing neighbours: linear work in few NumPy calls."""
    products: Array = terms % primes
    if len(terms) > 1:
        products[1::2] = running_products(products[:-1:2] * products[1::2], primes)
        products[2::2] = products[1:-1:2] * products[2::2] % primes
    return products
