"""Running a computation modulo enough primes, and rebuilding its integers by Chinese remaindering."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import islice, pairwise
from typing import Final

import numpy as np
from flint import fmpz

from exactloo.arithmetic.residues import LANES, Unusable
from exactloo.base.column import Array, integers

_BITS: Final = 239
"""What one round tells apart: the first four million primes below 2^30 have 29.88 bits or more."""

_MOST_PRIMES: Final = 64
"""Beyond so many, a tree of long products is quicker. Their digits times 16-bit limbs sum to under 2^53."""

_ROWS: Final = 1024
"""The limbs of so many rows stay in the processor's cache."""


def passes_for(bits: int) -> int:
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
    while len(results) < passes_for(denominator.bit_length()):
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
    """Each row's integer: the sum over the primes of a digit times all the other primes, modulo them all."""
    modulus, multiple = math.prod(map(fmpz, primes), start=fmpz(1)), fmpz(denominator)
    factors = [int(multiple % p) * pow(int(modulus // p % p), -1, p) % p for p in primes]

    def combined(start: int, stop: int) -> tuple[Array, fmpz]:
        """That sum for these primes alone, and their product."""
        if stop - start <= _MOST_PRIMES:
            some = slice(start, stop)
            return _sums(residues[:, some], primes[some], factors[some]), fmpz(math.prod(primes[some]))
        middle = (start + stop) // 2
        (left, first), (right, second) = combined(start, middle), combined(middle, stop)
        return left * second + right * first, first * second

    sums, _ = combined(0, len(primes))
    # An integer is under half of the modulus, so it is the one that `_sums` finds.
    return sums if len(primes) <= _MOST_PRIMES else integers(map(int, sums % modulus))


def _sums(residues: Array, primes: Sequence[int], factors: Sequence[int]) -> Array:
    """For each row, the sum of (residue * factor mod p) * P / p, less the nearest multiple of P = prod p.

    With the long numbers cut into 16-bit limbs, that is one product of matrices, which floats hold exactly.
    """
    product, size = math.prod(primes), 4 * len(primes)  # In bytes, with room for a sign.
    terms = [*(product // p for p in primes), -product]
    packed = b"".join(term.to_bytes(size, "little", signed=True) for term in terms)
    basis = np.frombuffer(packed, "<u2").reshape(len(terms), -1).T.astype(np.float64)
    moduli, multipliers = np.array([primes, factors], np.uint64)
    sums: list[int] = []
    for start in range(0, len(residues), _ROWS):
        digits = (residues[start : start + _ROWS] * multipliers % moduli).astype(np.float64)
        multiples = np.rint((digits / moduli).sum(1))
        # `@` would start threads, whatever `workers` says, and they are slower on a busy machine.
        limbs = np.einsum("lp,pr->lr", basis, np.vstack([digits.T, multiples]).copy()).astype(np.int64)
        for lower, higher in pairwise(limbs):
            higher += lower >> 16
        rows = limbs.T.astype("<u2", order="C").view(f"V{size}").ravel().tolist()
        sums += [int.from_bytes(row, "little", signed=True) for row in rows]
    return integers(sums)
