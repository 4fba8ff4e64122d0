import math
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from itertools import pairwise

import pytest
from flint import arb, ctx, fmpz_poly
from hypothesis import given, settings
from hypothesis import strategies as st

from exactloo.arithmetic.balls import precision
from exactloo.arithmetic.random_walk import (
    RandomWalk,
    cost,
    exact_weights,
    float_masses,
    mass,
)


def close(expected):
    """Twelve digits are promised. The tests hold the code to the fifteen that it gives."""
    return pytest.approx(float(expected), rel=1e-15, abs=0)


def assert_floats(masses, expected):
    for found, value in zip(masses, expected, strict=True):
        assert found == close(value) if value > 1e-300 else 0 <= found < 2e-300


def stepped(walk):
    law = Counter({0: 1})
    for _ in range(walk.n):
        law, before = Counter(), law
        for w, weight in before.items():
            for step, chance in zip((-1, 0, 1), walk[1:], strict=True):
                law[w + step] += weight * chance
    return law


WEIGHT = st.sampled_from([0, 0, 1, 1, 2, 7, 1000, 10**20, 10**100, 10**280])
WALKS = st.builds(RandomWalk, st.integers(0, 14), WEIGHT, WEIGHT, WEIGHT).filter(
    lambda walk: walk.total
)
END = st.none() | st.integers(-16, 16)
QUICK = settings(derandomize=True, deadline=None, database=None, max_examples=120)


@QUICK
@given(WALKS, st.lists(st.integers(-16, 16), max_size=4).map(sorted))
def test_cuts_agree_with_stepping(walk, cuts):
    law = stepped(walk)
    expected = [
        sum(law[w] for w in range(*ends)) for ends in pairwise([-20, *cuts, 20])
    ]
    assert exact_weights(walk, cuts) == expected
    assert_floats(
        float_masses(walk, cuts), [weight / walk.total**walk.n for weight in expected]
    )


@QUICK
@given(WALKS, END, END)
def test_windows_agree_with_stepping(walk, low, high):
    law = stepped(walk)
    inside = range(-20 if low is None else low, 20 if high is None else high + 1)
    expected = Fraction(sum(law[w] for w in inside), walk.total**walk.n)
    assert mass(walk, low, high, exact=True) == expected
    assert_floats([mass(walk, low, high, exact=False)], [expected])


def cuts_around_the_mean(walk, deviations):
    spread = math.isqrt(
        walk.n * (4 * walk.up * walk.down + walk.stay * (walk.up + walk.down))
    )
    return [
        (walk.n * (walk.up - walk.down) + count * spread) // walk.total
        for count in deviations
    ]


@pytest.mark.parametrize("seed", range(12))
def test_long_walks_agree_with_a_polynomial_power(seed):
    draw = random.Random(seed)
    steps = [draw.choice([0, 1, 3, 50]), draw.randint(1, 9), draw.choice([1, 2, 999])]
    draw.shuffle(steps)
    walk = RandomWalk(draw.randint(500, 1500), *steps)
    cuts = cuts_around_the_mean(walk, sorted(draw.randint(-36, 36) for _ in range(3)))
    cuts = sorted([*cuts, cuts[1] + 1])
    law = (fmpz_poly(steps) ** walk.n).coeffs()
    ends = [0, *(max(cut + walk.n, 0) for cut in cuts), None]
    expected = [int(sum(law[left:right])) for left, right in pairwise(ends)]
    assert exact_weights(walk, cuts) == expected
    assert_floats(
        float_masses(walk, cuts), [weight / walk.total**walk.n for weight in expected]
    )


def multinomial_sum(walk, values):
    """Sums log-gamma terms over the count of the rarest step, which is under 300 but for 1e-400."""
    rarest = min(range(3), key=lambda kind: walk[1 + kind])
    with precision(400):
        total = arb(0)
        for w in values:
            for count in range(300 if walk[1 + rarest] else 1):
                down = [count, Fraction(walk.n - count - w, 2), count - w][rarest]
                counts = [down, walk.n - 2 * down - w, down + w]
                if down % 1 == 0 and min(counts) >= 0:
                    log = arb(walk.n + 1).lgamma()
                    for k, weight in zip(map(int, counts), walk[1:], strict=True):
                        log += (
                            k * (arb(weight) / walk.total).log() - arb(k + 1).lgamma()
                            if k
                            else 0
                        )
                    total += log.exp()
        return float(total)


@pytest.mark.parametrize("seed", range(40))
def test_huge_walks_with_a_rare_step_agree_with_log_gamma_sums(seed):
    draw = random.Random(seed)
    n = draw.randint(1, 10) * 10 ** draw.choice([6, 9, 12, 15]) + draw.randint(0, 1)
    # The rare step comes at most twice on average, and the next rarest anything from 1e-6 times to n / 2.
    rare = draw.choice(
        [0, Fraction(2, n), Fraction(1, n * 10**30), Fraction(1, n * 10**200)]
    )
    middle = max(
        rare,
        draw.choice(
            [Fraction(1, 2), Fraction(5, 16), Fraction(900, n), Fraction(1, 10**6 * n)]
        ),
    )
    steps = [rare, middle, 1 - rare - middle]
    draw.shuffle(steps)
    walk = RandomWalk.of(n, down=steps[0], up=steps[2])
    (w,) = cuts_around_the_mean(walk, [draw.choice([-30, -5, 0, 0, 1, 12, 35])])
    expected = [
        multinomial_sum(walk, values) for values in ([w], [w + 1], range(w + 2, w + 6))
    ]
    assert_floats(float_masses(walk, [w, w + 1, w + 2, w + 6])[1:-1], expected)


@pytest.mark.parametrize("n", [10**15 + 1, 10**16, 10**40])
@pytest.mark.parametrize(
    "steps", [(1, 4, 1), (1, 1, 7), (999, 5, 1), (0, 2, 1), (10**9, 1, 10**9)]
)
def test_huge_tails_and_wide_windows_agree_with_the_saddle_point_formula(n, steps):
    """Lugannani and Rice's formula for a lattice has a relative error of order 1 / variance."""
    walk = RandomWalk(n, *steps)

    def tail(j):
        down, stay, up = (arb(weight) / walk.total for weight in steps)
        u = (j - arb(0.5)) / n
        r = (stay * u + ((stay * u) ** 2 + 4 * up * down * (1 - u * u)).sqrt()) / (
            2 * up * (1 - u)
        )
        step = down / r + stay + up * r
        w = (2 * n * (u * r.log() - step.log())).sqrt() * (r - 1).sgn()
        v = 2 * (r.log() / 2).sinh() * (n * ((down / r + up * r) / step - u * u)).sqrt()
        return (w / arb(2).sqrt()).erfc() / 2 + (-w * w / 2).exp() / (
            2 * arb.pi()
        ).sqrt() * (1 / v - 1 / w)

    cuts = cuts_around_the_mean(walk, [-35, -2, 1, 20, 36])
    with precision(2000):
        expected = [
            float(left - right) for left, right in pairwise([1, *map(tail, cuts), 0])
        ]
    assert min(expected) > 1e-290
    assert float_masses(walk, cuts) == pytest.approx(expected, rel=1e-13, abs=0)


def test_threads_get_the_same_bits_and_leave_the_precision_alone():
    walks, before = [RandomWalk(10**power, 1, 3, 1) for power in range(2, 16)], ctx.prec
    with ThreadPoolExecutor(7) as pool:
        found = list(pool.map(float_masses, walks, [[0, 1]] * len(walks)))
    assert found == [float_masses(walk, [0, 1]) for walk in walks]
    assert ctx.prec == before


def test_costs_never_wrap():
    costs = [
        cost(RandomWalk(10**power, 1, 4, 1), [0, 1], exact=True)
        for power in (3, 9, 19, 400)
    ]
    for small, large in pairwise(costs):
        assert all(
            type(more) is int and more > less > 0
            for less, more in zip(small, large, strict=True)
        )
    assert cost(RandomWalk(10**16, 1, 4, 1), [0, 1], exact=False).nanoseconds < 10**8


def test_cuts_must_ascend():
    with pytest.raises(ValueError, match="ascend"):
        float_masses(RandomWalk(4, 1, 1, 1), [1, 0])
