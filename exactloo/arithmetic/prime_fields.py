"""Residues for kernels that need roots of unity, which the rationals lack.

A number has some *lanes*, each with its prime. Machine code has eight, as `Residues`.
Python has one, which is FLINT's `nmod`. Outside kernels, numbers are *plain*: ordinary
residues in a `uint64` array whose last axis is the lanes.

>>> fields = PrimeFields([23], compiled=False)
>>> root = fields.root_of_unity(11)
>>> fields.powers(root, 12)[[0, 1, 11]].tolist()
[[1], [4], [1]]
"""

from collections.abc import Sequence
from fractions import Fraction
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from flint import fmpz, nmod

from exactloo.arithmetic.interface import Mass, Masses
from exactloo.arithmetic.residues import LANES, Residues, running_products
from exactloo.base.arrays import scratch
from exactloo.base.column import Array
from exactloo.jit.compiling import native


class PlainSums(NamedTuple):
    """What `jit.one_prime.LazySums` does, for a kernel in Python."""

    terms: int = 2**30

    def lazy_sum(self, total: Mass, product: Mass) -> Mass:
        return total + product

    def settled(self, total: Mass) -> Mass:
        return total


class PrimeFields:
    """The arithmetic of some primes. Lanes that are left over repeat the primes."""

    def __init__(self, primes: Sequence[int], compiled: bool) -> None:
        self.distinct = primes
        self.compiled = compiled
        self.lanes = LANES if compiled else 1
        self.primes: Array = np.resize(np.array(primes, np.uint64), self.lanes)
        self.sums: Any = PlainSums()
        """How kernels add products of stored numbers."""
        if compiled:
            from exactloo.jit.one_prime import LazySums

            self._residues = Residues.modulo(self.primes.tolist(), 1)
            self.sums = LazySums()

    def call(self, kernel: Any, *arguments: Any) -> Any:
        if self.compiled:
            kernel = native(kernel, arguments)
        return kernel(*arguments)

    # Plain numbers.

    def powers(self, bases: Array, length: int) -> Array:
        """`[n]` is `bases ** n`."""
        factors = np.repeat(bases[None], length, axis=0)
        factors[0] = 1
        return running_products(factors, self.primes)

    def whole(self, length: int) -> Array:
        """`[n]` is n."""
        return np.arange(length, dtype=np.uint64)[:, None].repeat(self.lanes, axis=1)

    def reciprocals(self, last: int) -> Array:
        """`[n]` is 1/n, and `[0]` is 1."""
        primes = self.primes.tolist()
        rows = [[pow(n or 1, -1, p) for p in primes] for n in range(last + 1)]
        return np.array(rows, np.uint64)

    def inverse_factorials(self, last: int) -> Array:
        return running_products(self.reciprocals(last), self.primes)

    def root_of_unity(self, order: int) -> Array:
        """A primitive one. Each prime must be 1 modulo the order."""
        divisors = [order // int(factor) for factor, _ in fmpz(order).factor()]

        def root_modulo(p: int) -> int:
            roots = (pow(base, (p - 1) // order, p) for base in count(2))
            return next(r for r in roots if all(pow(r, d, p) != 1 for d in divisors))

        return np.array([root_modulo(p) for p in self.primes.tolist()], np.uint64)

    # Stored numbers: arrays in the kernels' form, which still have the axis of lanes.

    def stored(self, plain: Array) -> Array:
        if self.compiled:
            return self._residues.stored(plain).lanes
        prime = int(self.primes[0])
        numbers = (nmod(number, prime) for number in plain.ravel().tolist())
        return np.fromiter(numbers, object).reshape(plain.shape)

    def zeros(self, *shape: int) -> Array:
        return scratch(*shape, self.lanes, dtype=np.uint32 if self.compiled else object)

    def plain(self, stored: Array) -> Array:
        if self.compiled:
            return self._residues.plain(stored.astype(np.uint64) << np.uint64(32))
        numbers = map(int, stored.ravel())
        return np.fromiter(numbers, np.uint64).reshape(stored.shape)

    def view(self, stored: Array) -> Masses:
        """Stored numbers as kernels take them, uncopied."""
        if self.compiled:
            return self._residues.holding(stored)
        return stored[..., 0]

    def empty(self, length: int) -> Masses:
        """Zeros, for a kernel to work in."""
        return self.view(self.zeros(length))

    def numbers(self, plain: Array) -> Masses:
        """Plain numbers as kernels take them."""
        return self.view(self.stored(plain))


def residues_of(value: Fraction | int, primes: Array) -> Array:
    """`[prime]`: the number modulo that prime."""
    residues = [
        value.numerator % p * pow(value.denominator, -1, p) % p for p in primes.tolist()
    ]
    return np.array(residues, np.uint64)


def interpolated(values: Array, primes: Array) -> Array:
    """`[k, prime]`: the coefficients of the polynomial with `values` at 0, 1, 2, ...

    It is the sum over k of C(w, k) times the k-th difference at 0.

    >>> values = np.array([[3], [4], [7]], np.uint64)  # Of 3 + w^2.
    >>> interpolated(values, np.array([11], np.uint64)).ravel().tolist()
    [3, 0, 1]
    """
    differences = values.copy()
    for k in range(1, len(values)):
        differences[k:] = (differences[k:] + primes - differences[k - 1 : -1]) % primes
    # Horner's rule, times the last k!, so that one division is enough.
    coefficients = np.zeros_like(values)
    factorial = np.ones_like(primes)
    for k in reversed(range(len(values))):
        shifted = np.roll(coefficients, 1, axis=0)
        shifted[0] = differences[k] * factorial
        coefficients = (shifted + coefficients * (primes - np.uint64(k))) % primes
        factorial = factorial * np.uint64(k or 1) % primes
    pairs = zip(factorial.tolist(), primes.tolist(), strict=True)
    inverse = np.array([pow(each, -1, p) for each, p in pairs], np.uint64)
    return np.asarray(coefficients * inverse % primes)
