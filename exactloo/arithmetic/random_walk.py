"""The law of W, a sum of n independent steps that are +1, -1 or 0.

Ascending *cuts* c_1, ..., c_k divide the line into k + 1 intervals: W < c_1, c_1 <= W <
c_2, ..., c_k <= W. `exact_weights` gives their probabilities as integers, by a
recurrence. `float_masses` gives them as floats, by a contour integral whose cost hardly
depends on n. `mass` gives one interval in either way.

>>> walk = RandomWalk.of(4, up=Fraction(1, 2), down=Fraction(1, 4))
>>> exact_weights(walk, [0, 1]), walk.total**walk.n
([47, 49, 160], 256)
>>> float_masses(walk, [0, 1])
[0.18359375, 0.19140625, 0.625]
>>> mass(walk, 0, None, exact=True)
Fraction(209, 256)
"""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cache, partial
from itertools import pairwise
from typing import Any, Final, NamedTuple

from flint import acb, arb, fmpq, fmpz, fmpz_mat

from exactloo.arithmetic.balls import precision
from exactloo.base.exact import reduced

_LEAF_BITS: Final = 1024
"""Below this length, Python's own integers are quicker than calls to FLINT."""

_GOOD_BITS: Final = 58
"""A ball this accurate is rounded to a float."""

_ZERO_BITS: Final = 1080
"""Anything below 2^-1080 is 0.0 as a float."""

_CALL_NANOSECONDS: Final = 50_000
"""The time to set up one sweep, or one tail."""


class RandomWalk(NamedTuple):
    """n steps, each -1, 0 or +1 with chances in proportion to these whole weights."""

    n: int
    down: int
    stay: int
    up: int

    @classmethod
    def of(cls, n: int, *, up: Fraction, down: Fraction) -> "RandomWalk":
        """The walk whose steps are +1 and -1 with these probabilities."""
        total = math.lcm(up.denominator, down.denominator)
        return cls(n, int(down * total), int((1 - up - down) * total), int(up * total))

    @property
    def total(self) -> int:
        """Probabilities are whole numbers over total**n."""
        return self.down + self.stay + self.up

    @property
    def mirror(self) -> "RandomWalk":
        """The walk of -W."""
        return RandomWalk(self.n, self.up, self.stay, self.down)

    @property
    def lowest(self) -> int:
        """The least value of W."""
        if self.down:
            return -self.n
        if self.stay:
            return 0
        return self.n

    @property
    def spacing(self) -> int:
        """The distance between neighbouring values of W."""
        return 1 if self.stay else 2

    @property
    def size(self) -> int:
        """The number of values of W."""
        return (-self.mirror.lowest - self.lowest) // self.spacing + 1

    def rank(self, cut: int) -> int:
        """The number of values of W that are less than the cut."""
        values_below = -((self.lowest - cut) // self.spacing)
        return min(max(values_below, 0), self.size)

    def ranks(self, cuts: Sequence[int]) -> list[int]:
        """The ends of the intervals as ranks: 0, the `rank` of each cut, and `size`."""
        if any(left > right for left, right in pairwise(cuts)):
            raise ValueError("cuts must ascend")
        return [0, *map(self.rank, cuts), self.size]


class WalkCost(NamedTuple):
    """Rough time on one core, and rough peak memory."""

    nanoseconds: int
    bytes: int


def cost(walk: RandomWalk, cuts: Sequence[int], *, exact: bool) -> WalkCost:
    """The cost of `exact_weights`, reduced to lowest terms, or of `float_masses`."""
    if exact:
        return _exact_cost(walk, cuts)
    return ball_cost(walk, cuts, _first_bits(walk))  # That is usually enough.


def mass(
    walk: RandomWalk, low: int | None, high: int | None, *, exact: bool
) -> Fraction | float:
    """Pr[low <= W <= high], where None leaves that end open."""
    cuts = _window(walk, low, high)
    known = _trivial_mass(walk, cuts)
    if known is not None:
        return Fraction(known) if exact else float(known)
    if not exact:
        return float_masses(walk, cuts)[1]
    weights = exact_weights(walk, cuts)
    return reduced(weights[1], sum(weights))


def mass_cost(
    walk: RandomWalk, low: int | None, high: int | None, *, exact: bool
) -> WalkCost:
    """The cost of `mass`."""
    cuts = _window(walk, low, high)
    if _trivial_mass(walk, cuts) is not None:
        return WalkCost(0, 0)
    return cost(walk, cuts, exact=exact)


def _window(walk: RandomWalk, low: int | None, high: int | None) -> tuple[int, int]:
    """The two cuts whose middle interval is low <= W <= high."""
    if low is None:
        low = -walk.n
    if high is None:
        high = walk.n
    return low, high + 1


def _trivial_mass(walk: RandomWalk, cuts: tuple[int, int]) -> int | None:
    """The mass between the cuts if no value of W lies there, or every value does."""
    inside = walk.rank(cuts[1]) - walk.rank(cuts[0])
    if inside <= 0:
        return 0
    if inside == walk.size:
        return 1
    return None


# As integers.


def exact_weights(walk: RandomWalk, cuts: Sequence[int]) -> list[int]:
    """The probability of each of the len(cuts) + 1 intervals, times total**n.

    The weights f_k of the values of W, from the lowest up, are the coefficients of f =
    (a + b x + c x^2)^n, where a, b, c are the steps' weights without the zeros. From (a
    + b x + c x^2) f' = n (b + 2 c x) f,

        a (k + 1) f_(k+1) = b (n - k) f_k + c (2 n - k + 1) f_(k-1).

    So a 3 by 3 matrix takes the *state* (f_(k-1), f_k, f_0 + ... + f_(k-1)) to the next
    k, up to a known divisor. Runs of these matrices are multiplied by binary splitting,
    and one sweep passes all the cuts.
    """
    ranks = walk.ranks(cuts)
    upwards, downwards = _sweeps(walk, ranks)
    if downwards < upwards:
        mirrored_cuts = [1 - cut for cut in reversed(cuts)]
        return exact_weights(walk.mirror, mirrored_cuts)[::-1]
    below = {0: fmpz(0), walk.size: _integer_power(walk.total, walk.n)}
    lowest_weight = _integer_power(_coefficients(walk)[0], walk.n)
    state = fmpz_mat([[0], [lowest_weight], [0]])
    k = 0
    # A run ends where its matrix is about half as long as the state: dividing then
    # keeps the numbers short.
    run = max(1, _result_bits(walk) // (2 * _step_bits(walk)))
    for rank in ranks:
        while k < rank < walk.size:
            stop = min(k + run, rank)
            matrix = _transition(walk, k, stop)
            entries = (matrix * state).entries()
            state = fmpz_mat([[entry // matrix[2, 2]] for entry in entries])
            k = stop
        below.setdefault(rank, state[2, 0])
    return [int(below[right] - below[left]) for left, right in pairwise(ranks)]


def _exact_cost(walk: RandomWalk, cuts: Sequence[int]) -> WalkCost:
    """A product of b bits costs about b log b, and splitting has log b levels."""
    bits = _result_bits(walk)
    steps = min(_sweeps(walk, walk.ranks(cuts)))
    levels = max(bits.bit_length() - 8, 1)
    building = steps * 1500  # The Python of one step's matrix.
    splitting = steps * _step_bits(walk) * levels**2
    reducing = bits * levels**2
    differences = len(cuts) * bits
    nanoseconds = _CALL_NANOSECONDS + building + splitting + reducing + differences
    return WalkCost(nanoseconds, 4096 + bits * (8 + len(cuts) // 2))


def _sweeps(walk: RandomWalk, ranks: list[int]) -> tuple[int, int]:
    """How many values a sweep visits to pass all cuts: upwards, and downwards."""
    inner = [rank for rank in ranks if 0 < rank < walk.size]
    if not inner:
        return 0, 0
    return inner[-1], walk.size - inner[0]


def _coefficients(walk: RandomWalk) -> list[int]:
    """a, b and c."""
    return [*filter(None, (walk.down, walk.stay, walk.up)), 0, 0][:3]


def _result_bits(walk: RandomWalk) -> int:
    """About how long total**n is."""
    return walk.n * (walk.total - 1).bit_length()


def _step_bits(walk: RandomWalk) -> int:
    """About how long an entry of one step's matrix is."""
    return (walk.total * (walk.n + 1)).bit_length()


def _integer_power(base: int, n: int) -> Any:
    # FLINT refuses an exponent beyond a machine word, whatever the base.
    if base == 1:
        return fmpz(1)
    return fmpz(base) ** n


def _transition(walk: RandomWalk, start: int, stop: int) -> Any:
    """The matrix from the state at `start` to that at `stop`, times its last entry."""
    if stop - start > max(1, _LEAF_BITS // _step_bits(walk)):
        middle = (start + stop) // 2
        return _transition(walk, middle, stop) * _transition(walk, start, middle)
    n = walk.n
    a, b, c = _coefficients(walk)
    # The matrix so far: its rows are those of the state, and the suffix is the column.
    last_0 = 1
    last_1 = 0
    this_0 = 0
    this_1 = 1
    sum_0 = 0
    sum_1 = 0
    divisor = 1
    for k in range(start, stop):
        of_next = a * (k + 1)
        of_this = b * (n - k)
        of_last = c * (2 * n - k + 1)
        sum_0 = of_next * (sum_0 + this_0)
        sum_1 = of_next * (sum_1 + this_1)
        divisor *= of_next
        next_0 = of_this * this_0 + of_last * last_0
        next_1 = of_this * this_1 + of_last * last_1
        last_0 = of_next * this_0
        last_1 = of_next * this_1
        this_0 = next_0
        this_1 = next_1
    return fmpz_mat([[last_0, last_1, 0], [this_0, this_1, 0], [sum_0, sum_1, divisor]])


# As floats and balls.


def float_masses(walk: RandomWalk, cuts: Sequence[int]) -> list[float]:
    """The probability of each of the len(cuts) + 1 intervals, within one rounding.

    A mass is a difference of two tails, each of which is a ball from `_tail`. The
    precision rises until the ball of the difference is narrow, however much cancels.
    """
    below = cache(partial(_below, walk))

    def between(left: int, right: int) -> float:
        bits = _first_bits(walk)
        while left < right:
            with precision(_working_bits(walk, bits)):
                ball = _difference(below(right, bits), below(left, bits))
                is_accurate = ball.rel_accuracy_bits() >= _GOOD_BITS
                if is_accurate or ball.rad() < arb(2) ** -_ZERO_BITS:
                    return max(0.0, float(ball))
            bits *= 2
        return 0.0

    return [between(left, right) for left, right in pairwise(walk.ranks(cuts))]


def ball_cost(walk: RandomWalk, cuts: Sequence[int], bits: int) -> WalkCost:
    """The cost of `ball_masses`."""
    words = _working_bits(walk, bits) // 64
    each_cut = bits * (5000 + 100 * words * (30 + words // 8))  # A point for each bit.
    tails = sum(not _is_remote(walk, cut) for cut in cuts)
    nanoseconds = _CALL_NANOSECONDS * (1 + len(cuts)) + tails * each_cut
    return WalkCost(nanoseconds, 4096 + (len(cuts) + 64) * 32 * words)


def _is_remote(walk: RandomWalk, cut: int) -> bool:
    """Whether `_tail` returns at once, by Hoeffding's bound exp(-gap^2 / 2n)."""
    gap = cut - Fraction(walk.n * (walk.up - walk.down), walk.total)
    return gap * gap > 2 * walk.n * _ZERO_BITS


def ball_masses(walk: RandomWalk, cuts: Sequence[int], bits: int) -> list[Any]:
    """`float_masses` as balls, with radii of about 2^-bits, but not below 2^-1088."""
    ranks = walk.ranks(cuts)
    with precision(_working_bits(walk, bits)):
        below = {rank: _below(walk, rank, bits) for rank in set(ranks)}
        masses = []
        for left, right in pairwise(ranks):
            if left < right:
                masses.append(_difference(below[right], below[left]))
            else:
                masses.append(arb(0))
        return masses


def _difference(one: tuple[int, Any], other: tuple[int, Any]) -> Any:
    """one - other, for results of `_below`. The tails go first, so no 1 swamps them."""
    return one[0] - other[0] + (one[1] - other[1])


def _below(walk: RandomWalk, rank: int, bits: int) -> tuple[int, Any]:
    """The mass of the `rank` lowest values, as two terms to add.

    They are 0 and a lower tail, or 1 and minus an upper tail.
    """
    if rank in (0, walk.size):
        return int(rank > 0), arb(0)
    cut = walk.lowest + rank * walk.spacing
    if (2 * cut - walk.spacing) * walk.total >= 2 * walk.n * (walk.up - walk.down):
        return 1, -_tail(walk, cut, bits)
    return 0, _tail(walk.mirror, walk.spacing - cut, bits)


def _first_bits(walk: RandomWalk) -> int:
    """The accuracy to ask of the tails at first: usually enough for a single value."""
    # One value holds about 1 / sqrt(n) of the tail beyond it, and less if it takes a
    # rare step of 0.
    rare = 0
    if walk.n and walk.stay:
        rare = (walk.total // (walk.n * walk.stay)).bit_length()
    # The cap is enough to show that a mass is 0.0, after the eighth of the bits that
    # `_radius` gives up.
    return min(96 + walk.n.bit_length() // 2 + rare, _ZERO_BITS * 8 // 7 + 32)


def _working_bits(walk: RandomWalk, bits: int) -> int:
    """The precision that gives tails of this accuracy."""
    # An n-th power magnifies rounding n times, and complex balls widen a little more.
    return bits + 2 * walk.n.bit_length() + 32


def _tail(walk: RandomWalk, j: int, bits: int) -> Any:
    """Pr[W >= j], for j above the mean, to 2^-bits of its Chernoff bound G(r) r^-j.

    With G(z) = E z^W, the mean of G(z) z^-j / (1 - 1/z) over N evenly spaced points
    with |z| = r > 1 is

        Pr[W >= j] + the sum over k != 0 of r^(k N) Pr[W >= j + k N].

    N = 2 * half is chosen to make that sum negligible. With r at the saddle point, the
    few points near z = r and z = -r carry all of the mean. The result is a ball that
    covers all rounding and every term left out.
    """
    n = walk.n
    nats = bits * arb.const_log2()
    r = _radius(walk, j, nats)
    # The steps of the tilted walk, whose law is Pr[W = w] r^w / G(r).
    scale = walk.down / r + walk.stay + walk.up * r
    down = walk.down / r / scale
    stay = walk.stay / scale
    up = walk.up * r / scale
    log_bound = n * (scale / walk.total).log() - j * r.log()
    if log_bound < -_ZERO_BITS:
        return arb(0, arb(2) ** -(_ZERO_BITS + 8))

    # The terms k < 0 fall like r^(k N), and the terms k > 0 by Bernstein's inequality
    # for the tilted walk. With this N, each of the two sums is under 2^(1 - bits) of
    # the bound.
    deviation = (2 * nats * _variance(n, down, stay, up)).sqrt()
    reach = n * (up - down) - j + deviation + 4 * nats / 3
    half = _ceiling(reach.max((nats - log_bound.min(0)) / r.log()) / 2)

    # At z = r e^(it), |G(z)|^(2/n) is convex in cos t: all points between two
    # negligible ones are negligible.
    negligible = (((1 - 1 / r).log() - nats) / n).exp()

    def terms(points: range) -> Iterator[Any]:
        """The terms of these points and their conjugates, until one is negligible."""
        for k in points:
            turn = _turn(k, half)
            step = down * turn.conjugate() + stay + up * turn
            if abs(step) < negligible:
                return
            numerator = _complex_power(step, n) * _turn(-j * k, half)
            term = (numerator / (1 - turn.conjugate() / r)).real
            yield term if k in (0, half) else 2 * term

    near_r = list(terms(range(half + 1)))
    near_minus_r = list(terms(range(half, len(near_r), -1)))
    total = sum(near_r + near_minus_r, arb(0))
    return log_bound.exp() * (total / (2 * half) + arb(0, arb(2) ** (3 - bits)))


def _radius(walk: RandomWalk, j: int, nats: Any) -> Any:
    """The r that tilts the mean to just below j, but is not too near the pole at 1."""
    n = walk.n
    down = arb(walk.down) / walk.total
    stay = arb(walk.stay) / walk.total
    up = arb(walk.up) / walk.total
    drift = fmpq(2 * j - walk.spacing, 2 * n)
    # The root of up (1 - drift) r^2 - stay drift r - down (1 + drift), in the form that
    # does not cancel.
    root = (stay * drift) ** 2 + 4 * up * down * (1 - drift**2)
    if drift >= 0:
        saddle = (root.sqrt() + stay * drift) / (2 * up * (1 - drift))
    else:
        saddle = 2 * down * (1 + drift) / (root.sqrt() - stay * drift)
    # Tilting by sqrt(nats) / 2 deviations costs an eighth of the bits, and keeps the
    # points about as few.
    least = (1 + 4 * _variance(n, down, stay, up) / nats).rsqrt().exp()
    return saddle.max(least).mid()


def _variance(n: int, down: Any, stay: Any, up: Any) -> Any:
    """The variance of n steps that have these probabilities."""
    return n * (4 * up * down + stay * (up + down))


def _turn(k: int, half: int) -> Any:
    """exp(i pi k / half)."""
    sine, cosine = (arb(k % (2 * half)) / half).sin_cos_pi()
    return acb(cosine, sine)


def _complex_power(base: Any, n: int) -> Any:
    # Kept away from the logarithm's branch cut, across which a ball would lose all
    # accuracy.
    if base.real.mid() < 0:
        return (-1) ** (n % 2) * _complex_power(-base, n)
    return (n * base.log()).exp()


def _ceiling(ball: Any) -> int:
    return int(ball.upper().ceil().unique_fmpz())
