from itertools import product

import pytest

import exactloo as xl
from exactloo.methods import walk
from tests import naive
from tests.compare import assert_same
from tests.matrix import TIES

QUANTITIES = [
    ("true",),
    ("distance", "error_jump"),
    ("cv_change", "overlap_change", "max_change", "true"),
]


@pytest.mark.parametrize("ties", TIES)
@pytest.mark.parametrize(
    ("weights", "hypotheses"),
    [
        ([[3, 1, 0], [0, 2, 1]], [[0, 1], [1, 1]]),
        ([[3, 0], [0, 2]], [[0, 1], [1, 1]]),
        ([[1, 2], [0, 0]], [[0, 1], [0, 0]]),
    ],
)
def test_two_hypotheses_by_their_lead_alone(weights, hypotheses, ties, monkeypatch):
    """Small jobs would otherwise be enumerated."""
    monkeypatch.setattr(walk, "_INNER", {"lead": walk.Lead})
    problem = xl.Problem.from_weights(weights)
    for of, m in product(QUANTITIES, (2, 3, 4)):
        expected = naive.distribution(problem.joint, naive.erm(hypotheses, ties), m, of)
        for exact in True, False:
            result = xl.distribution(
                problem, xl.ERM(hypotheses, ties), m, of, method="walk", exact=exact
            )
            assert_same(result, expected)


def test_like_examples_cost_what_one_does():
    problem = xl.Problem.from_weights([[1 + x, 2, 3] for x in range(40)])
    assert (
        xl.plan(problem, xl.Majority(), 100, "true", method="walk").steps
        == 101 * 102 // 2
    )


@pytest.mark.parametrize("sizes", [None, (1, 2)])
def test_like_examples_of_two_labels_merge_unless_the_class_sizes_are_fixed(sizes):
    problem = xl.Problem.from_weights([[3, 1], [1, 2], [1, 1]])
    hypotheses = [[0, 1, 0], [1, 0, 0], [1, 0, 0]]
    expected = naive.distribution(
        problem.joint, naive.erm(hypotheses), 3, QUANTITIES[2], sizes
    )
    assert_same(
        xl.distribution(
            problem,
            xl.ERM(hypotheses),
            3,
            QUANTITIES[2],
            method="walk",
            class_sizes=sizes,
        ),
        expected,
    )
