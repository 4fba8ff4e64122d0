"""`plan` tries a user's rule, as the call would."""

import re
import time

import exactloo as xl

PROBLEM = xl.Problem.zipf(3)


def test_a_slow_rule_is_timed(as_python):
    def slow(counts, x):
        time.sleep(0.005)
        return 0

    plan = xl.plan(xl.Problem.coin(), xl.CountRule(slow), 5)
    assert plan.seconds >= 5 * 0.005  # There are five training sets.


def test_a_hopeless_job_is_planned_without_its_rule():
    plan = xl.plan(PROBLEM, xl.SequenceRule(lambda xs, ys, x: 1 / 0), 1000)
    assert re.search("time .* years", repr(plan))
