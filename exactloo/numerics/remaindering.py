"""Running a computation modulo enough primes, and rebuilding its integers by Chinese remaindering."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import islice
from typing import Any, Final

import numpy as np
from flint import fmpz

from exactloo.base.column import Array, integers
from exactloo.numerics.residues import LANES, Unusable

_BITS: Final = 239
"""What one round tells apart: the first four million primes below 2^30 have 29.88 bits or more."""


def rounds_for(bits: int) -> int:
    """How many rounds of eight primes a denominator of so many bits needs."""
    return bits // _BITS + 1


def exact_numerators(
    compute: Callable[[tuple[int, ...]], tuple[Array, Array]], denominator: int
) -> tuple[Array, Array]:
    """Keys and their probabilities times `denominator`, which must make them all whole.

    `compute` takes eight primes, and gives ascending keys with `[row, prime]`, their probabilities modulo
    each. It may leave out rows of zeros. If it raises `Unusable`, it is called again without that prime.
    """
    # All of them exceed any sample size whose tables fit in memory, so factorials can be divided by.
    supply = (n for n in range(2**30 - 1, 2**29, -2) if fmpz(n).is_prime() and denominator % n)
    used: list[int] = []
    primes: list[int] = []
    results: list[tuple[Array, Array]] = []
    while len(results) < rounds_for(denominator.bit_length()):
        primes += islice(supply, LANES - len(primes))
        try:
            keys, residues = compute(tuple(primes))
        except Unusable as unusable:
            primes.remove(unusable.args[0])
        else:
            results.append((keys, residues.astype(np.uint32)))
            used, primes = used + primes, []
    keys = reduce(
        lambda one, other: one if np.array_equal(one, other) else np.union1d(one, other),
        (keys for keys, _ in results),
    )
    table = np.zeros((len(keys), len(results), LANES), np.uint32)
    for index, (some, residues) in enumerate(results):
        table[np.searchsorted(keys, some), index] = residues
    return keys, _rebuild(table.reshape(len(keys), -1), used, denominator)


def _rebuild(residues: Array, primes: Sequence[int], denominator: int) -> Array:
    modulus, multiple = math.prod(map(fmpz, primes), start=fmpz(1)), fmpz(denominator)

    def combine(start: int, stop: int) -> tuple[Array, Any]:
        """The sum over these primes of each one's digit times all the others, and their product."""
        if stop - start == 1:
            p = primes[start]
            factor = int(multiple % p) * pow(int(modulus // p % p), -1, p) % p
            return residues[:, start].astype(np.uint64) * factor % p, p
        middle = (start + stop) // 2
        (left, first), (right, second) = combine(start, middle), combine(middle, stop)
        if stop - start > 2:  # Beyond 64 bits.
            left, right = left.astype(object), right.astype(object)
        if stop - start > 32:  # Beyond the lengths at which Python multiplies as fast as FLINT.
            first, second = fmpz(first), fmpz(second)
        return left * second + right * first, first * second

    values, product = combine(0, len(primes))
    return integers(map(int, values % product))
