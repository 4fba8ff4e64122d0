"""Counts for estimating a job's size. They are capped at `COUNTLESS`, so a huge job is refused at once."""

import math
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
    """The ways to write `total` as an ordered sum of `parts` whole numbers, capped at `COUNTLESS`."""
    return choose(total + parts - 1, parts - 1) if parts else int(total == 0)


def power(base: int, exponent: int) -> int:
    """`base ** exponent`, capped at `COUNTLESS`."""
    if base > 1 and exponent > _MOST_DIGITS / math.log10(base):
        return COUNTLESS
    return int(base**exponent)


def seconds_of(nanoseconds: int) -> float:
    """The time in seconds, or infinity past a float's range."""
    return nanoseconds / 10**9 if nanoseconds < 10**300 else math.inf
