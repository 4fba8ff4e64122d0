import subprocess
import sys
from fractions import Fraction

import pytest

from exactloo import ExactlooError, Majority, Problem, TooLarge
from exactloo.constructions import fair_majority, tied_minimizers, two_minimizers


def mistakes(problem, learner):
    """For each hypothesis, the examples that it gets wrong, with their probabilities."""
    return [
        {
            (x, y): p
            for x, row in enumerate(problem.joint)
            for y, p in enumerate(row)
            if p and h[x] != y
        }
        for h in learner.hypotheses
    ]


def test_fair_majority():
    assert fair_majority(ties="last") == (Problem([["1/2", "1/2"]]), Majority("last"))


@pytest.mark.parametrize("p", [Fraction(1), Fraction(1, 3), Fraction(1, 10**400)])
def test_two_minimizers_split_their_disagreement_evenly(p):
    problem, learner = two_minimizers(p, ties="random")
    assert mistakes(problem, learner) == [{(0, 1): p / 2}, {(0, 0): p / 2}]
    assert learner.ties == "random"


@pytest.mark.parametrize("n", [2, 3, 70])
def test_tied_minimizers_each_miss_their_own_point(n):
    assert mistakes(*tied_minimizers(n)) == [{(x, 0): Fraction(1, n)} for x in range(n)]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: two_minimizers(0), ExactlooError, "disagreement must be more than 0"),
        (lambda: two_minimizers(2), ExactlooError, "disagreement must be from 0 to 1"),
        (lambda: tied_minimizers(1), ExactlooError, "n must be at least 2"),
        (lambda: tied_minimizers(10**9), TooLarge, "n may be at most 10,000"),
        (lambda: fair_majority(ties="frist"), ExactlooError, "did you mean 'first'"),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_plain_import_reaches_them(pytestconfig):
    script = "import exactloo; print(exactloo.constructions.fair_majority()[1])"
    output = subprocess.check_output(
        [sys.executable, "-c", script], cwd=pytestconfig.rootpath, text=True
    )
    assert output.strip() == "Majority(ties='first')"
