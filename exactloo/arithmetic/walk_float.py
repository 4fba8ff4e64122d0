"""A walk's masses as floats, each within a rounding of the truth, at a cost that hardly depends on n.

With G(z) = E z^W, the mean of G(z) z^-j / (1 - 1/z) over N evenly spaced points of the circle |z| = r > 1 is

    Pr[W >= j] + the sum over k != 0 of r^(k N) Pr[W >= j + k N].

With r at the saddle point, the few points near z = r and z = -r carry all of the mean. Each tail is a ball
whose radius covers all rounding and every term left out. A mass is a difference of two tails, and the
precision rises until the ball of that difference is narrow, however much cancels.
"""

from collections.abc import Sequence
from functools import cache, partial
from itertools import pairwise
from typing import Any

from flint import acb, arb, fmpq

from exactloo.arithmetic.balls import precision
from exactloo.arithmetic.walk_steps import RandomWalk

_GOOD_BITS = 58
# Anything below 2^-1080 is 0.0 as a float.
_ZERO_BITS = 1080


def float_masses(walk: RandomWalk, cuts: Sequence[int]) -> list[float]:
    """The probability of each of the len(cuts) + 1 intervals."""
    below = cache(partial(_below, walk))

    def between(left: int, right: int) -> float:
        bits = _first_bits(walk)
        while left < right:
            with precision(_working_bits(walk, bits)):
                ball = _difference(below(right, bits), below(left, bits))
                if ball.rel_accuracy_bits() >= _GOOD_BITS or ball.rad() < arb(2) ** -_ZERO_BITS:
                    return max(0.0, float(ball))
            bits *= 2
        return 0.0

    return [between(left, right) for left, right in pairwise(walk.ranks(cuts))]


def float_cost(walk: RandomWalk, cuts: Sequence[int]) -> tuple[int, int]:
    """Nanoseconds and bytes, taking the first precision to be enough."""
    bits = _first_bits(walk)
    words = _working_bits(walk, bits) // 64
    each_cut = bits * (5000 + 100 * words * (30 + words // 8))
    return 50_000 + len(cuts) * each_cut, 4096 + (len(cuts) + 64) * 32 * words


def ball_masses(walk: RandomWalk, cuts: Sequence[int], bits: int) -> list[Any]:
    """The same probabilities as balls, with radii of about 2^-bits, but not below 2^-1088."""
    ranks = walk.ranks(cuts)
    with precision(_working_bits(walk, bits)):
        below = {rank: _below(walk, rank, bits) for rank in set(ranks)}
        return [
            _difference(below[right], below[left]) if left < right else arb(0)
            for left, right in pairwise(ranks)
        ]


def _difference(one: tuple[int, Any], other: tuple[int, Any]) -> Any:
    """Of two results of `_below`. The tails are taken first, so that no 1 swamps them."""
    return one[0] - other[0] + (one[1] - other[1])


def _below(walk: RandomWalk, rank: int, bits: int) -> tuple[int, Any]:
    """The mass of the `rank` lowest values: 0 plus a lower tail, or 1 less an upper one."""
    if rank in (0, walk.size):
        return int(rank > 0), arb(0)
    cut = walk.lowest + rank * walk.spacing
    if (2 * cut - walk.spacing) * walk.total >= 2 * walk.n * (walk.up - walk.down):
        return 1, -_tail(walk, cut, bits)
    return 0, _tail(walk.mirror, walk.spacing - cut, bits)


def _first_bits(walk: RandomWalk) -> int:
    # One value holds about 1 / sqrt(n) of the tail beyond it, and less if it takes a rare step of 0.
    rare = (walk.total // (walk.n * walk.stay)).bit_length() if walk.n * walk.stay else 0
    # The cap is enough to show that a mass is 0.0, after the eighth that tilting costs.
    return min(96 + walk.n.bit_length() // 2 + rare, _ZERO_BITS * 8 // 7 + 32)


def _working_bits(walk: RandomWalk, bits: int) -> int:
    # An n-th power magnifies rounding n times, and complex balls widen a little more.
    return bits + 2 * walk.n.bit_length() + 32


def _tail(walk: RandomWalk, j: int, bits: int) -> Any:
    """Pr[W >= j], for a value j above the mean, to about 2^-bits of its Chernoff bound G(r) r^-j."""
    n, nats = walk.n, bits * arb.const_log2()
    r = _radius(walk, j, nats)
    # The steps of the tilted walk, whose law is Pr[W = w] r^w / G(r).
    scale = walk.down / r + walk.stay + walk.up * r
    down, stay, up = walk.down / r / scale, walk.stay / scale, walk.up * r / scale
    log_bound = n * (scale / walk.total).log() - j * r.log()
    if log_bound < -_ZERO_BITS:
        return arb(0, arb(2) ** -(_ZERO_BITS + 8))

    # The terms k < 0 fall like r^(k N), and the terms k > 0 by Bernstein's inequality for the tilted walk.
    # With this N, each of the two sums is under 2^(1 - bits) of the bound.
    reach = n * (up - down) - j + (2 * nats * _variance(n, down, stay, up)).sqrt() + 4 * nats / 3
    half = _ceiling(reach.max((nats - log_bound.min(0)) / r.log()) / 2)

    # At z = r e^(it), |G(z)|^(2/n) is convex in cos t: all points between two negligible ones are negligible.
    negligible = (((1 - 1 / r).log() - nats) / n).exp()
    total, first = arb(0), 0
    for from_the_right in True, False:
        for k in range(half + 1) if from_the_right else range(half, first, -1):
            turn = _turn(k, half)
            step = down * turn.conjugate() + stay + up * turn
            if from_the_right:
                first = k
            if abs(step) < negligible:
                break
            term = (_power(step, n) * _turn(-j * k, half) / (1 - turn.conjugate() / r)).real
            total += term if k in (0, half) else 2 * term
    return log_bound.exp() * (total / (2 * half) + arb(0, arb(2) ** (3 - bits)))


def _radius(walk: RandomWalk, j: int, nats: Any) -> Any:
    """The r that tilts the mean to midway between j and the value below, but not too near the pole at 1."""
    n, (down, stay, up) = walk.n, (arb(weight) / walk.total for weight in walk[1:])
    drift = fmpq(2 * j - walk.spacing, 2 * n)
    # The root of up (1 - drift) r^2 - stay drift r - down (1 + drift), in the form that does not cancel.
    root = (stay * drift) ** 2 + 4 * up * down * (1 - drift**2)
    if drift >= 0:
        saddle = (root.sqrt() + stay * drift) / (2 * up * (1 - drift))
    else:
        saddle = 2 * down * (1 + drift) / (root.sqrt() - stay * drift)
    # Tilting by sqrt(nats) / 2 deviations costs an eighth of the bits, and keeps the points about as few.
    least = (1 + 4 * _variance(n, down, stay, up) / nats).rsqrt().exp()
    return saddle.max(least).mid()


def _variance(n: int, down: Any, stay: Any, up: Any) -> Any:
    return n * (4 * up * down + stay * (up + down))


def _turn(k: int, half: int) -> Any:
    """exp(i pi k / half)."""
    sine, cosine = (arb(k % (2 * half)) / half).sin_cos_pi()
    return acb(cosine, sine)


def _power(base: Any, n: int) -> Any:
    # Kept away from the logarithm's branch cut, across which a ball would lose all accuracy.
    if base.real.mid() < 0:
        return (-1) ** (n % 2) * _power(-base, n)
    return (n * base.log()).exp()


def _ceiling(ball: Any) -> int:
    return int(ball.upper().ceil().unique_fmpz())
