"""A walk's masses as integers.

The weights f_k of its values, from the lowest up, are the coefficients of f = (a + b x + c x^2)^n, where
a, b, c are the steps' weights without the zeros. From (a + b x + c x^2) f' = n (b + 2 c x) f,

    a (k + 1) f_(k+1) = b (n - k) f_k + c (2 n - k + 1) f_(k-1).

So a 3 by 3 matrix takes (f_(k-1), f_k, f_0 + ... + f_(k-1)) to the next k, up to a known divisor. Runs of
these matrices are multiplied by binary splitting, and one sweep passes all the cuts.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from flint import fmpz, fmpz_mat

from exactloo.arithmetic.walk_steps import RandomWalk

# Below this length, Python's own integers are quicker than calls to FLINT.
_LEAF_BITS = 1024


def exact_weights(walk: RandomWalk, cuts: Sequence[int]) -> list[int]:
    """The probability of each of the len(cuts) + 1 intervals, times total**n."""
    ranks = walk.ranks(cuts)
    upwards, downwards = _sweeps(walk, ranks)
    if downwards < upwards:
        return exact_weights(walk.mirror, [1 - cut for cut in reversed(cuts)])[::-1]
    below = {0: fmpz(0), walk.size: _power(walk.total, walk.n)}
    state, k = fmpz_mat([[0], [_power(_coefficients(walk)[0], walk.n)], [0]]), 0
    # A run ends where its matrix is about half as long as the state: dividing then keeps the numbers short.
    run = max(1, _result_bits(walk) // (2 * _step_bits(walk)))
    for rank in ranks:
        while k < rank < walk.size:
            stop = min(k + run, rank)
            matrix = _product(walk, k, stop)
            state, k = fmpz_mat([[entry // matrix[2, 2]] for entry in (matrix * state).entries()]), stop
        below.setdefault(rank, state[2, 0])
    return [int(below[right] - below[left]) for left, right in pairwise(ranks)]


def exact_cost(walk: RandomWalk, cuts: Sequence[int]) -> tuple[int, int]:
    """Nanoseconds and bytes. A product of b bits costs about b log b, and splitting has log b levels."""
    bits = _result_bits(walk)
    steps = min(_sweeps(walk, walk.ranks(cuts)))
    levels = max(bits.bit_length() - 8, 1)
    sweep = steps * 1500 + steps * _step_bits(walk) * levels**2
    return 50_000 + sweep + bits * levels**2 + len(cuts) * bits, 4096 + bits * (8 + len(cuts) // 2)


def _sweeps(walk: RandomWalk, ranks: list[int]) -> tuple[int, int]:
    """The steps that it takes to pass all cuts from the lowest value, and from the highest."""
    inner = [rank for rank in ranks if 0 < rank < walk.size]
    return (inner[-1], walk.size - inner[0]) if inner else (0, 0)


def _coefficients(walk: RandomWalk) -> list[int]:
    return [*filter(None, (walk.down, walk.stay, walk.up)), 0, 0][:3]


def _result_bits(walk: RandomWalk) -> int:
    return walk.n * (walk.total - 1).bit_length()


def _step_bits(walk: RandomWalk) -> int:
    return (walk.total * (walk.n + 1)).bit_length()


def _power(base: int, n: int) -> Any:
    # FLINT refuses an exponent beyond a machine word, whatever the base.
    return fmpz(base) ** (n if base > 1 else 1)


def _product(walk: RandomWalk, start: int, stop: int) -> Any:
    """The matrix that takes the state at `start` to the one at `stop`, times its own last entry."""
    if stop - start > max(1, _LEAF_BITS // _step_bits(walk)):
        middle = (start + stop) // 2
        return _product(walk, middle, stop) * _product(walk, start, middle)
    n, (a, b, c) = walk.n, _coefficients(walk)
    last_0, last_1, this_0, this_1, sum_0, sum_1, divisor = 1, 0, 0, 1, 0, 0, 1
    for k in range(start, stop):
        of_next, of_this, of_last = a * (k + 1), b * (n - k), c * (2 * n - k + 1)
        sum_0, sum_1, divisor = of_next * (sum_0 + this_0), of_next * (sum_1 + this_1), of_next * divisor
        last_0, this_0 = of_next * this_0, of_this * this_0 + of_last * last_0
        last_1, this_1 = of_next * this_1, of_this * this_1 + of_last * last_1
    return fmpz_mat([[last_0, last_1, 0], [this_0, this_1, 0], [sum_0, sum_1, divisor]])
