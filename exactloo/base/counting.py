"""Counting. Counts that size a job are capped, so that a huge job is refused at once.

Below its cap a count is exact, unless it is called rough.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Final

import numpy as np
from flint import fmpz
from numpy.typing import DTypeLike

from exactloo.base.column import Array

_MOST_DIGITS: Final = 1000

COUNTLESS: Final[int] = 10**_MOST_DIGITS
"""Stands for every count at least this large, whose digits could take hours to find."""


def choose(n: int, k: int) -> int:
    """The binomial coefficient, capped at `COUNTLESS`."""
    k = min(k, n - k)
    if k <= 0:
        return int(k == 0)
    if k >= 4 * _MOST_DIGITS or k * (math.log10(n) - math.log10(k)) > _MOST_DIGITS:
        return COUNTLESS
    return min(math.comb(n, k), COUNTLESS)


def compositions(total: int, parts: int) -> int:
    """The number of ordered sums of `parts` whole numbers that give `total`, capped."""
    if parts == 0:
        return int(total == 0)
    return choose(total + parts - 1, parts - 1)


def all_compositions(total: int, parts: int, dtype: DTypeLike) -> Array:
    """`[part, rank]`: every split of the total into parts, in lexicographic order.

    >>> all_compositions(2, 3, np.uint8).T.tolist()
    [[0, 0, 2], [0, 1, 1], [0, 2, 0], [1, 0, 1], [1, 1, 0], [2, 0, 0]]
    """
    if parts == 1:
        return np.array([[total]], dtype)
    firsts = np.arange(total + 1, dtype=dtype)
    table = np.array([firsts, firsts[::-1]])
    for length in range(3, parts + 1):
        shorter = table
        table = np.empty((length, compositions(total, length)), dtype)
        start = 0
        for first in range(total + 1):
            # The last of the shorter splits have `first` to spare in their front.
            count = compositions(total - first, length - 1)
            run = table[:, start : start + count]
            run[0] = first
            run[1:] = shorter[:, -count:]
            run[1] -= first
            start += count
    return table


def multinomial(sizes: Sequence[int]) -> int:
    """In how many orders groups of these sizes can come, however large that is.

    >>> multinomial([10**9, 1, 1])
    1000000003000000002
    """
    return int(math.prod(map(fmpz.bin_uiui, accumulate(sizes), sizes)))


def power(base: int, exponent: int) -> int:
    """`base ** exponent`, capped at `COUNTLESS`."""
    if base > 1 and exponent > _MOST_DIGITS / math.log10(base):
        return COUNTLESS
    return int(base**exponent)


def seconds_of(nanoseconds: int) -> float:
    """The time in seconds, or infinity past a float's range."""
    return nanoseconds / 10**9 if nanoseconds < 10**300 else math.inf


def splits(counts: Sequence[int], sizes: Iterable[int]) -> int:
    """Roughly how many ways there are to take parts of these sizes, one after another.

    The items are of several kinds, and `counts` has the number of each kind. One part
    has at most as many ways as if the kinds were unlimited. It also has at most the
    middle coefficient of the product of 1 + z + ... + z^count, whose coefficients are
    close to a normal curve.

    >>> splits([25, 25, 25, 25], [10])  # There are 286.
    286
    >>> splits([25, 25, 25, 25], [50])  # There are 11,726.
    12150
    """
    ways = 1
    kinds = Counter(filter(None, counts))
    total = sum(counts)
    left = total
    for size in sizes:
        shares = [(count * left / total, times) for count, times in kinds.items()]
        digits = sum(times * math.log10(count + 1) for count, times in shares)
        variance = sum(times * count * (count + 2) / 12 for count, times in shares)
        digits -= math.log10(1 + 2 * math.pi * variance) / 2
        if digits < 300:
            middle = math.ceil(10**digits)
        else:
            middle = power(10, math.ceil(digits))
        smaller_side = max(min(size, left - size), 0)
        ways *= min(middle, compositions(smaller_side, kinds.total()))
        left = max(left - size, 0)
    return min(ways, COUNTLESS)
