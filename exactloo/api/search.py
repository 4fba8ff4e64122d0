"""Finding the largest size that a refusal can offer."""

import time
from collections.abc import Callable
from typing import Final

_SECONDS: Final = 0.25
"""A refusal must come at once."""


def largest(works: Callable[[int], bool], least: int, failing: int) -> int | None:
    """The largest number below `failing` that is found to work in the time allowed.

    The search doubles from `least`, and then bisects. None if `least` does not work.

    >>> largest(lambda n: n * n < 1000, 1, 10**9)
    31
    """
    if least >= failing or not works(least):
        return None
    deadline = time.monotonic() + _SECONDS
    while least + 1 < failing and time.monotonic() < deadline:
        middle = min(2 * least, (least + failing) // 2)
        if works(middle):
            least = middle
        else:
            failing = middle
    return least
