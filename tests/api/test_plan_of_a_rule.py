"""`plan` tries a user's rule, as the call would."""

import re
import time

import pytest

import exactloo as xl

PROBLEM = xl.Problem.zipf(3)


def unlisted(counts, x):
    return len(str(counts[x, 1])) % 2


@pytest.mark.parametrize("moments", [False, True])
def test_a_rule_that_needs_python_is_costed_as_python(moments):
    job = PROBLEM, xl.CountRule(unlisted), 150
    call = xl.moments if moments else xl.distribution
    with pytest.warns(xl.ExactlooWarning, match="runs as Python"):
        plan = xl.plan(*job, exact=False, moments=moments)
    with (
        pytest.warns(xl.ExactlooWarning, match="runs as Python"),
        pytest.raises(xl.TooLarge),
    ):
        call(*job, exact=False)  # It warns, so it would have fitted if compiled.
    assert plan.seconds > 600


def test_a_slow_rule_is_timed(as_python):
    def slow(counts, x):
        time.sleep(0.005)
        return 0

    plan = xl.plan(xl.Problem.coin(), xl.CountRule(slow), 5)
    assert plan.seconds >= 5 * 0.005  # There are five training sets.


def test_a_hopeless_job_is_planned_without_its_rule():
    plan = xl.plan(PROBLEM, xl.SequenceRule(lambda xs, ys, x: 1 / 0), 1000)
    assert re.search("time .* years", repr(plan))
