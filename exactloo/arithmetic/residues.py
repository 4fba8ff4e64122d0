"""Exact results at compiled speed, by residues modulo primes and Chinese remaindering.

Every probability of a request is a whole number over a denominator D that is known
beforehand. One *pass* runs the kernel modulo eight primes at once, one in each lane of
a vector register: that arithmetic is `Residues`. `exact_numerators` runs passes until
the product of the primes exceeds 2 D. The residues then determine the numerators.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import islice, pairwise
from typing import TYPE_CHECKING, Any, Final, NamedTuple

import numpy as np
from flint import fmpz

from exactloo.arithmetic.interface import Mass
from exactloo.base.arrays import scratch
from exactloo.base.column import Array, integers
from exactloo.base.errors import TooLarge
from exactloo.jit.compiling import compiled

if TYPE_CHECKING:
    from exactloo.jit.lanes import Lanes

LANES: Final = 8
"""The number of primes in a pass."""

_R: Final = 2**32

_BITS_PER_PASS: Final = 239
"""Eight primes multiply to over 2^239, since the largest four million below 2^30 all
exceed 2^29.88."""

_MOST_PRIMES: Final = 64
"""How many primes `_sums` takes at once: 64 products of 30 and 16 bits sum to under
2^53, so floats hold the sum exactly. For more primes, a tree of long products is
quicker too."""

_ROWS_AT_ONCE: Final = 1024
"""How many rows `_sums` takes at once, so that their limbs stay in the processor's
cache."""


class UnusablePrime(ArithmeticError):
    """A table must divide by a multiple of the prime `args[0]`, so it is replaced."""


class Residues(NamedTuple):
    """The `Arithmetic` of residues modulo eight primes. Make one with `modulo`.

    Kernels hold a number x in Montgomery's form, in a `Lanes` array: as x R mod p in
    tables, and as x R^2 in sums, where R = 2^32. `jit.lanes` explains why. `stored`
    converts to that form, and `plain` from it. Its `poisson` terms have no factor
    exp(-mean).
    """

    whole: Any
    """`[n]` is n, up to the largest total that `ratio` will be given."""
    reciprocals: Any
    """`[n]` is 1/n, over the same range."""

    @classmethod
    def modulo(cls, primes: Sequence[int], largest: int) -> "Residues":
        """The arithmetic of these primes, whose `ratio` takes totals to `largest`."""
        return _residues(tuple(primes), largest)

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

    def scale(
        self, share: Fraction, sizes: Sequence[int], totals: Sequence[int] = ()
    ) -> "Lanes":
        scale = self.reduce([share])
        factorials = self.factorials_to(max([0, *sizes, *totals]))
        exponents = [(size, 1) for size in sizes]
        exponents += [(total, -1) for total in totals]
        for n, exponent in exponents:
            pairs = zip(factorials[n].tolist(), self.primes.tolist(), strict=True)
            factors = [
                pow(factorial * pow(n, -n, p), exponent, p) for factorial, p in pairs
            ]
            scale = scale * np.array(factors, np.uint64) % self.primes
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
        """The ordinary residues x mod p, from sums that hold x R^2."""
        inverse = self.reduce([Fraction(1, _R * _R)])
        plain: Array = totals % self.primes * inverse % self.primes
        return plain

    # The tables are built from ordinary residues, in arrays whose last axis is the
    # primes.

    @property
    def primes(self) -> Array:
        primes: Array = self.whole.moduli[0]
        return primes

    def holding(self, lanes: Array) -> "Lanes":
        """Numbers already in Montgomery's form, as an array for kernels, uncopied."""
        holder: Lanes = type(self.whole)(lanes, self.whole.moduli)
        return holder

    def stored(self, residues: Array) -> "Lanes":
        """Ordinary residues in Montgomery's form, as an array for kernels."""
        converted = residues * np.uint64(_R) % self.primes
        return self.holding(np.ascontiguousarray(converted, np.uint32))

    def reduce(self, values: Sequence[Fraction]) -> Array:
        """`[row, prime]` is `values[row]` modulo that prime."""
        primes = tuple(self.primes.tolist())
        rows = []
        for value in values:
            inverses = _inverses(value.denominator, primes)
            rows.append([value.numerator * inverse % p for p, inverse in inverses])
        return np.array(rows, np.uint64).reshape(-1, LANES)

    def factorials_to(self, last: int) -> Array:
        """`[n]` is n!."""
        factors = np.maximum(np.arange(last + 1, dtype=np.uint64), 1)
        return running_products(factors[:, None], self.primes)

    def reciprocals_to(self, last: int) -> Array:
        """`[n]` is 1/n = (n-1)! / n!, and `[0]` is 1, by one inversion a prime."""
        factorials = self.factorials_to(last)
        falling = np.arange(last + 1, 0, -1, dtype=np.uint64)[:, None].repeat(LANES, 1)
        falling[0] = [
            pow(int(f), -1, int(p))
            for f, p in zip(factorials[-1], self.primes, strict=True)
        ]
        reciprocals = running_products(falling, self.primes)[::-1]
        reciprocals[1:] = reciprocals[1:] * factorials[:-1] % self.primes
        return reciprocals

    def geometric(self, bases: Sequence[Fraction], factors: Array) -> "Lanes":
        """`[row, n]` is the product of `bases[row] * factors[i]` for i = 1..n."""
        terms = factors[:, None] * self.reduce(bases) % self.primes
        terms[0] = 1
        return self.stored(running_products(terms, self.primes).swapaxes(0, 1))


# Nearly all calls start with the same primes, so what depends only on those is
# remembered.


@lru_cache(16)
def _residues(primes: tuple[int, ...], largest: int) -> Residues:
    from exactloo.jit.lanes import Lanes

    negative_inverses = [pow(-p, -1, _R) for p in primes]
    multiples = [p * _R for p in primes]
    moduli = np.array([primes, negative_inverses, multiples], np.uint64)
    empty = Residues(Lanes(np.zeros((0, LANES), np.uint32), moduli), None)
    whole = np.arange(largest + 1, dtype=np.uint64)[:, None]
    return Residues(empty.stored(whole), empty.stored(empty.reciprocals_to(largest)))


@lru_cache(64)
def _inverses(number: int, primes: tuple[int, ...]) -> list[tuple[int, int]]:
    """Each prime, with the inverse of the number modulo that prime."""
    for prime in primes:
        if number % prime == 0:
            raise UnusablePrime(prime)
    return [(prime, pow(number, -1, prime)) for prime in primes]


@lru_cache(2**12)
def _is_prime(number: int) -> bool:
    return bool(fmpz(number).is_prime())


def running_products(terms: Array, primes: Array) -> Array:
    """`[n]` is terms[0] * ... * terms[n], modulo the primes.

    Multiplying neighbours halves the problem, so the work is linear and the NumPy calls
    are few.
    """
    products: Array = terms % primes
    if len(terms) > 1:
        products[1::2] = running_products(products[:-1:2] * products[1::2], primes)
        products[2::2] = products[1:-1:2] * products[2::2] % primes
    return products


# Chinese remaindering.


def passes_for(bits: int) -> int:
    """The passes whose primes multiply to over twice a denominator of `bits` bits."""
    return bits // _BITS_PER_PASS + 1


def primes_for(denominator: int, order: int) -> list[int]:
    """Just enough primes for this denominator, all with roots of unity of this order.

    >>> [prime % 11 for prime in primes_for(10**20, 11)]
    [1, 1, 1]
    """
    step = math.lcm(2, order)
    primes: list[int] = []
    product = fmpz(1)
    for candidate in range((2**30 - 2) // step * step + 1, 2**29, -step):
        if _is_prime(candidate) and denominator % candidate:
            primes.append(candidate)
            product *= candidate
            # `rebuilt` rounds a float, so it wants some room beyond twice.
            if product > 4 * denominator:
                return primes
    raise TooLarge(
        "the fractions are too long for the primes that there are; use a smaller m"
    )


def exact_numerators(
    compute: Callable[[tuple[int, ...]], tuple[Array, Array]],
    denominator: int,
    together: int = 1,
) -> tuple[Array, Array]:
    """Keys and their probabilities times `denominator`, which must make them all whole.

    `compute` runs one pass. It takes eight primes, and returns ascending keys and the
    array `[key, prime]` of their probabilities modulo each prime. It may leave out a
    key whose residues are all 0. If it raises `UnusablePrime`, it is called again with
    another prime in place of the one at fault.

    Up to `together` passes are asked for in one call, with eight primes for each.
    """
    # These primes exceed any sample size whose tables fit in memory, so every factorial
    # has an inverse.
    supply = (
        n for n in range(2**30 - 1, 2**29, -2) if _is_prime(n) and denominator % n
    )
    used: list[int] = []
    primes: list[int] = []
    results: list[tuple[Array, Array]] = []
    needed = LANES * passes_for(denominator.bit_length())
    while len(used) < needed:
        wanted = min(LANES * together, needed - len(used))
        primes += islice(supply, wanted - len(primes))
        try:
            keys, residues = compute(tuple(primes))
        except UnusablePrime as unusable:
            primes.remove(unusable.args[0])
        else:
            results.append((keys, residues.astype(np.uint32)))
            used += primes
            primes = []
    keys, _ = results[0]
    for some, _ in results[1:]:
        if not np.array_equal(keys, some):
            keys = np.union1d(keys, some)
    table = np.zeros((len(keys), needed), np.uint32)
    filled = 0
    for some, residues in results:
        columns = slice(filled, filled + residues.shape[1])
        table[np.searchsorted(keys, some), columns] = residues
        filled = columns.stop
    return keys, rebuilt(table, used, denominator)


def rebuilt(residues: Array, primes: Sequence[int], denominator: int) -> Array:
    """Each row's probability times the denominator D, from its residues r_p.

    With M the product of the primes, that integer is congruent modulo M to

        the sum over p of (r_p * factor_p mod p) * M / p,

    where factor_p = D / (M / p) mod p.
    """
    modulus = math.prod(map(fmpz, primes), start=fmpz(1))
    multiple = fmpz(denominator)
    factors = [
        int(multiple % p) * pow(int(modulus // p % p), -1, p) % p for p in primes
    ]

    def combined(start: int, stop: int) -> tuple[Array, fmpz]:
        """That sum over `primes[start:stop]`, and their product, which stands for M."""
        if stop - start <= _MOST_PRIMES:
            some = slice(start, stop)
            sums = _sums(residues[:, some], primes[some], factors[some])
            return sums, fmpz(math.prod(primes[some]))
        middle = (start + stop) // 2
        left, first = combined(start, middle)
        right, second = combined(middle, stop)
        return left * second + right * first, first * second

    sums, _ = combined(0, len(primes))
    # The integers are from 0 to under M / 2. So if `_sums` had all the primes, its
    # results need no reduction.
    if len(primes) <= _MOST_PRIMES:
        return sums
    return integers(map(int, sums % modulus))


def _sums(residues: Array, primes: Sequence[int], factors: Sequence[int]) -> Array:
    """Each row's sum of (residue * factor mod p) * P / p, reduced modulo P = prod p.

    The nearest multiple of P is taken off. With the long numbers cut into 16-bit limbs,
    the whole is one product of matrices, which floats hold exactly.
    """
    product = math.prod(primes)
    size = 4 * len(primes)  # In bytes, with room for a sign.
    terms = [*(product // p for p in primes), -product]
    packed = b"".join(term.to_bytes(size, "little", signed=True) for term in terms)
    basis = np.frombuffer(packed, "<u2").reshape(len(terms), -1).T.astype(np.float64)
    moduli, multipliers = np.array([primes, factors], np.uint64)
    sums: list[int] = []
    for start in range(0, len(residues), _ROWS_AT_ONCE):
        batch = residues[start : start + _ROWS_AT_ONCE]
        digits = (batch * multipliers % moduli).astype(np.float64)
        multiples = np.rint((digits / moduli).sum(1))
        coefficients = np.vstack([digits.T, multiples]).copy()
        # `@` would start threads, whatever `workers` says, and they are slower on a
        # busy machine.
        limbs = np.einsum("lp,pr->lr", basis, coefficients).astype(np.int64)
        for lower, higher in pairwise(limbs):
            higher += lower >> 16
        rows = limbs.T.astype("<u2", order="C").view(f"V{size}").ravel().tolist()
        sums += [int.from_bytes(row, "little", signed=True) for row in rows]
    return integers(sums)
