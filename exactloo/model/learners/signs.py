"""The exact sign of a long whole number, in a kernel that has no room to store it.

`Tree` and `NaiveBayes` compare in floats, and come here only when rounding could
decide. They cannot use scratch arrays for long numbers, since all the threads of a GPU
share one rule.

The number x is known by its residues. Let M be the product of the primes p_1, ..., p_k,
and |x| < M / 4. By the Chinese remainder theorem,

    x / M  =  sum_i (x * (M / p_i)^-1 mod p_i) / p_i    (mod 1).

The sum is formed in fixed point. Either it shows the sign, or |x| is so small that
k - 1 primes are enough, and the sum is formed again with those.
"""

from functools import cache
from itertools import count, islice
from typing import Final, Protocol

import numpy as np
from flint import fmpz

from exactloo.base.column import Array
from exactloo.jit.compiling import compiled, compiled_apart

EXACT_IN_FLOATS: Final = 2.0**53
"""Sums and products of whole numbers are not rounded while they stay below this."""

ROUNDING: Final = 2.0**-52
"""Twice the relative error of one operation on floats."""

_ONE: Final = 2**62
"""1 in fixed point."""


class LongNumber(Protocol):
    """A record that stands for a whole number, and gives its residues on demand."""

    def residue_for(self, place: int, prime: int) -> int:
        """The number modulo this prime, which is `primes[place]` and below 2^31."""


@compiled
def primes_needed(bits: int) -> int:
    """How many primes `sign_of` needs for a number of size below 2^bits."""
    return (bits + 2) // 30 + 1


@cache
def primes_for(bits: int) -> Array:
    """The `primes_needed(bits)` largest primes below 2^31. All are above 2^30."""
    primes = (n for n in count(2**31 - 1, -2) if fmpz(n).is_prime())
    return np.fromiter(islice(primes, primes_needed(bits)), np.int64)


@compiled_apart
def sign_of(number: LongNumber, primes: Array, needed: int) -> int:
    """The number's sign, -1, 0 or 1, from the first `needed` primes."""
    for k in range(needed, 0, -1):
        total = 0
        is_zero = True
        for i in range(k):
            prime = int(primes[i])
            residue = number.residue_for(i, prime)
            if residue:
                term = (residue * _inverse_of_others(primes, k, i) % prime) << 31
                digits = ((term // prime) << 31) + ((term % prime) << 31) // prime
                total = (total + digits) & (_ONE - 1)
                is_zero = False
        if is_zero:
            break
        # Each term was rounded down by less than 1. So if the total is within k of 0,
        # then |x| / M is below 2k / 2^62, which is less than 1 / (4 p_k).
        if k < total < _ONE - k:
            return 1 if total < _ONE // 2 else -1
    return 0


@compiled
def _inverse_of_others(primes: Array, k: int, i: int) -> int:
    """(M / p_i)^-1 modulo p_i, by Fermat's little theorem."""
    prime = int(primes[i])
    others = 1
    inverse = 1
    for j in range(k):
        if j != i:
            others = others * int(primes[j]) % prime
    exponent = prime - 2
    while exponent:
        if exponent & 1:
            inverse = inverse * others % prime
        others = others * others % prime
        exponent >>= 1
    return inverse
