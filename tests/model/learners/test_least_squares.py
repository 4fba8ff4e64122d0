import math
from collections import Counter
from fractions import Fraction
from functools import cache
from itertools import product
from math import prod

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import exactloo as xl
from exactloo.methods import squares
from tests.compare import assert_same

PROBLEM = xl.Problem.from_weights([[3, 1], [0, 2], [1, 0]], labels=[-1, 0.5])
SIGNS = xl.Problem([[0, "1/2"], [0, "1/2"]]), xl.LeastSquares([-1, 1], bound=1)


def shortest_solution(sample, size):
    """By conjugate gradients from 0, which in fractions end at the shortest minimiser."""
    zero = np.zeros(size, object)
    gram = sum((np.outer(x, x) for x, _ in sample), np.outer(zero, zero))
    w, residual = zero, sum((x * y for x, y in sample), zero)
    direction = residual
    while any(residual):
        step = (residual @ residual) / (direction @ gram @ direction)
        w, left = w + step * direction, residual - step * (gram @ direction)
        residual, direction = (
            left,
            left + (left @ left) / (residual @ residual) * direction,
        )
    return w


def brute_force(features, bound, m, of, class_sizes):
    rows = [
        np.array([Fraction(value) for value in np.ravel(row).tolist()])
        for row in features
    ]
    cells = {
        (x, y): p for x, row in enumerate(PROBLEM.joint) for y, p in enumerate(row) if p
    }
    targets = list(map(Fraction, PROBLEM.labels))

    @cache
    def loss(sample, z):
        w = shortest_solution([(rows[x], targets[y]) for x, y in sample], len(rows[0]))
        return (
            rows[z[0]] @ (w if bound is None else np.clip(w, -bound, bound))
            - targets[z[1]]
        ) ** 2

    law = Counter()
    for sample in product(cells, repeat=m):
        if class_sizes is None or sum(y for _, y in sample) == class_sizes[1]:
            true, other = (
                sum(p * loss(s, z) for z, p in cells.items())
                for s in (sample, sample[:-1])
            )
            loo = (
                sum(loss(sample[:i] + sample[i + 1 :], z) for i, z in enumerate(sample))
                / m
            )
            values = {
                "loo": loo,
                "true": true,
                "train": sum(loss(sample, z) for z in sample) / m,
            }
            values |= {
                "deviation": loo - true,
                "error_jump": other - true,
                "error_change": abs(other - true),
            }
            law[tuple(values[name] for name in of)] += prod(map(cells.get, sample))
    return {key: p / law.total() for key, p in law.items()}


@pytest.mark.parametrize(
    "of",
    [("loo", "train", "true", "deviation"), ("error_jump", "error_change", "train")],
)
@pytest.mark.parametrize(("m", "sizes"), [(1, None), (3, None), (3, (1, 2))])
@pytest.mark.parametrize(
    ("features", "bound"),
    [
        ([0.5, 0, -2], None),
        ([0.5, 1, -2], Fraction(1, 3)),
        ([[1, 0, 2], [1, 0.5, 2], [2, 3, 4]], None),
    ],
)
def test_against_the_definition(features, bound, m, sizes, of):
    expected = brute_force(features, bound, m, of, sizes)
    learner = xl.LeastSquares(features, bound)
    for method, exact in ("counts", True), ("sequences", True), ("auto", False):
        result = xl.distribution(
            PROBLEM, learner, m, of, class_sizes=sizes, method=method, exact=exact
        )
        assert_same(result, expected)


@pytest.mark.parametrize(
    ("m", "summed", "true"), [(4, "16/3", "5/4"), (8, "64/7", "9/8")]
)
def test_random_signs(m, summed, true):
    result = xl.distribution(*SIGNS, m, ("loo", "true"))
    assert (m * result.mean("loo"), result.mean("true")) == (
        Fraction(summed),
        Fraction(true),
    )


@settings(max_examples=20)
@given(
    st.lists(st.tuples(st.integers(-3, 3), st.integers(-3, 3)), min_size=3, max_size=3),
    st.integers(1, 5),
)
def test_loo_is_unbiased_and_never_below_train(features, m):
    learner = xl.LeastSquares(features)
    result = xl.distribution(PROBLEM, learner, m, ("loo", "train"))
    assert all(loo >= train for loo, train in result.pmf)
    assert result.mean("loo") == xl.distribution(PROBLEM, learner, m - 1, "true").mean()


@pytest.mark.parametrize(
    "name", ["distance", "cv_change", "overlap_change", "max_change"]
)
def test_other_quantities_are_refused_by_name(name):
    with pytest.raises(
        xl.ExactlooError, match=f"LeastSquares does not support '{name}'"
    ):
        xl.distribution(*SIGNS, 4, name)


def test_instability():
    law = brute_force([1, 2, 3], None, 3, ("error_change",), None)
    expected = sum(p for (change,), p in law.items() if change > Fraction(1, 10))
    assert (
        xl.instability(PROBLEM, xl.LeastSquares([1, 2, 3]), 3, "error", 0.1)
        == expected
        > 0
    )


def test_refusals():
    with pytest.raises(xl.ExactlooError, match="margins method does not apply"):
        xl.distribution(*SIGNS, 4, method="margins")
    with pytest.raises(xl.ExactlooError, match=r"labels\[0\] must be a number"):
        xl.distribution(
            xl.Problem([[0.5, 0.5]], ["no", "yes"]), xl.LeastSquares([1]), 2
        )
    with pytest.raises(xl.ExactlooError, match="bound needs a single feature"):
        xl.LeastSquares([[1, 0], [0, 1]], bound=1)
    with pytest.raises(xl.TooLarge):
        xl.distribution(*SIGNS, 10**30)


def test_the_chance_of_point_sizes_with_countless_orders():
    """There are over 10^1000 orders, where the counts of cost estimates stop."""
    expected = Fraction(math.comb(4000, 2000), 2**4000)
    assert squares._chance_of_sizes([2000, 2000]) == expected
