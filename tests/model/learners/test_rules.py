from fractions import Fraction

import numba
import numpy as np
import pytest

import exactloo as xl
from tests import naive
from tests.compare import assert_same
from tests.matrix import latest, urn

PROBLEM = xl.Problem.from_weights([[3, 1], [1, 2]])
BOTH = ("loo", "true")


def agrees(kind, rule, m=4, **options):
    twin = naive.count_rule if kind is xl.CountRule else naive.sequence_rule
    learner = kind(rule)
    result = xl.distribution(PROBLEM, learner, m, BOTH, **options)
    assert result.learner == learner
    assert_same(result, naive.distribution(PROBLEM.joint, twin(rule), m, BOTH))


@pytest.mark.parametrize(
    ("kind", "rule"),
    [(xl.SequenceRule, latest), (xl.CountRule, urn)],
)
def test_compiled(kind, rule, as_native):
    agrees(
        kind, rule, exact=False
    )  # A warning that it runs as Python would fail the test.


@pytest.mark.parametrize("exact", [True, False])
def test_weights_on_a_few_samples_only(exact, as_native):
    def sometimes(counts, x):
        return [1, 2] if counts[x, 0] == 3 else 0

    with pytest.warns(xl.ExactlooWarning, match="runs as Python"):
        agrees(xl.CountRule, sometimes, exact=exact)


def test_exact_weights_may_be_long():
    learner = xl.CountRule(lambda counts, x: (1, 2 ** int(counts[x, 1])))
    assert xl.distribution(xl.Problem.coin(1), learner, 100, "true").pmf[1] == Fraction(
        1, 2**100 + 1
    )


def test_the_worst_position(as_python):
    learner = xl.SequenceRule(lambda xs, ys, x: ys[1] if len(ys) > 1 else 0)
    deltas = [
        xl.instability(PROBLEM, learner, 3, "weak-hypothesis", position=at)
        for at in (0, 1, 2, None)
    ]
    assert deltas == [0, Fraction(24, 49), 0, Fraction(24, 49)]


def test_a_rule_may_be_compiled_already(as_python):
    agrees(xl.SequenceRule, numba.njit(latest))


def test_the_warning_points_at_the_call(as_native):
    with pytest.warns(xl.ExactlooWarning, match="runs as Python") as caught:
        xl.distribution(
            PROBLEM, xl.SequenceRule(lambda xs, ys, x: len(ys.tolist()) % 2), 2
        )
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.filterwarnings("ignore::exactloo.ExactlooWarning")
@pytest.mark.parametrize(
    "answer",
    [2, -1, 0.5, None, "0", (1,), (0, 0), (1, -1), (0.5, 0.5), (1, np.inf)],
    ids=repr,
)
def test_impossible_answers(answer, as_python):
    with pytest.raises(
        xl.ExactlooError,
        match=r"returned .* for xs=\[0\], ys=\[0\], x=0; it must return",
    ):
        xl.distribution(PROBLEM, xl.SequenceRule(lambda xs, ys, x: answer), 2)


def test_a_compiled_failure_is_told_with_its_sample(as_native):
    def rule(counts, x):
        return 2 - counts[1, 1], 1

    with pytest.raises(
        xl.ExactlooError, match=r"returned \(.*-1.*for counts=\[\[0, 0\], \[0, 3\]\]"
    ):
        xl.distribution(PROBLEM, xl.CountRule(rule), 4, exact=False, method="counts")


def test_reading_past_the_end_is_caught(as_python):
    with pytest.raises(
        xl.ExactlooError, match=r"IndexError.* for xs=\[\], ys=\[\], x=0"
    ):
        xl.distribution(PROBLEM, xl.SequenceRule(lambda xs, ys, x: ys[0]), 1)


def test_refusals():
    with pytest.raises(xl.ExactlooError, match=r"function of \(xs, ys, x\), not urn"):
        xl.SequenceRule(urn)
    with pytest.raises(xl.ExactlooError, match="ignores the order"):
        xl.distribution(PROBLEM, xl.SequenceRule(latest), 3, method="counts")
    with pytest.raises(xl.TooLarge, match="a CountRule, if the order"):
        xl.distribution(PROBLEM, xl.SequenceRule(latest), 30)
