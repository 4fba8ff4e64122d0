"""Adding floats in NumPy's order, inside a user's compiled function.

Numba adds an array from left to right, and NumPy adds it pairwise. From 8 terms on, the
two can differ in the last bit, which decides a rule's ties. Nothing here allocates.
"""

from typing import Any, Final

import numba

_LONGEST_BLOCK: Final = 128


@numba.njit
def _block_sum(terms: Any, start: int, stop: int) -> Any:
    """Eight sums of every eighth term are added as a tree, and then the rest."""
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = 0.0
    left_over = stop - (stop - start) % 8
    for i in range(start, left_over, 8):
        s0 = s0 + terms[i]
        s1 = s1 + terms[i + 1]
        s2 = s2 + terms[i + 2]
        s3 = s3 + terms[i + 3]
        s4 = s4 + terms[i + 4]
        s5 = s5 + terms[i + 5]
        s6 = s6 + terms[i + 6]
        s7 = s7 + terms[i + 7]
    total = ((s0 + s1) + (s2 + s3)) + ((s4 + s5) + (s6 + s7))
    for i in range(left_over, stop):
        total += terms[i]
    return total


@numba.njit
def pairwise_sum(terms: Any, start: int, stop: int) -> Any:
    """The sum of `terms[start:stop]`. A long range is halved, at a multiple of 8."""
    if stop - start <= _LONGEST_BLOCK:
        return _block_sum(terms, start, stop)
    middle = start + (stop - start) // 16 * 8
    return pairwise_sum(terms, start, middle) + pairwise_sum(terms, middle, stop)
