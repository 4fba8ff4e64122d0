"""Counts for estimating a job's size. They are capped at `COUNTLESS`, so a huge job is
refused at once."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Final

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
    """The ways to write `total` as an ordered sum of `parts` whole numbers, capped at
    `COUNTLESS`."""
    return choose(total + parts - 1, parts - 1) if parts else int(total == 0)


def power(base: int, exponent: int) -> int:
    """`base ** exponent`, capped at `COUNTLESS`."""
    if base > 1 and exponent > _MOST_DIGITS / math.log10(base):
        return COUNTLESS
    return int(base**exponent)


def seconds_of(nanoseconds: int) -> float:
    """The time in seconds, or infinity past a float's range."""
    return nanoseconds / 10**9 if nanoseconds < 10**300 else math.inf


def splits(counts: Sequence[int], sizes: Iterable[int]) -> int:
    """Roughly how many ways there are to take parts of these sizes, in turn, from items
    of several kinds.

    `counts` has the number of each kind. One part has at most as many ways as if the
    kinds were unlimited, and as the middle coefficient of the product of 1 + z + ... +
    z^count, which is close to a normal curve.

    >>> splits([25, 25, 25, 25], [10]), splits([25, 25, 25, 25], [50])  # There are 286 and 11,726.
    (286, 12150)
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
        middle = math.ceil(10**digits) if digits < 300 else power(10, math.ceil(digits))
        ways *= min(middle, compositions(max(min(size, left - size), 0), kinds.total()))
        left = max(left - size, 0)
    return min(ways, COUNTLESS)
