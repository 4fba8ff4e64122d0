"""The Python function is the definition of a rule, however its job is run."""

import functools
import itertools
import random
import sys
import time
import types
from collections import namedtuple
from fractions import Fraction

import numba
import numpy as np
import pytest
from numba.extending import register_jitable

import exactloo as xl
from exactloo.model.learners import checked_rule
from exactloo.model.learners.learner import Workload
from exactloo.model.request import Request
from exactloo.model.trials import TRIAL_SECONDS, trial_sets
from exactloo.runtime import progress
from tests import naive
from tests.compare import assert_same

PROBLEM = xl.Problem.from_weights([[3, 1], [2, 2], [1, 4]])
PAIR = xl.Problem.from_weights([[3, 1], [1, 2]])
BOTH = ("loo", "true")


def brute_force(rule, m, of=BOTH, problem=PROBLEM):
    with np.errstate(all="ignore"):
        return naive.distribution(problem.joint, naive.count_rule(rule), m, of)


def halving(counts, x):
    lead = 0
    for q in range(len(counts)):
        lead += 2 ** -abs(q - x) * (counts[q, 1] - counts[q, 0])
    return 1 if lead > 0 else 0


def adding_booleans(counts, x):
    return 1 if (counts[x, 1] > 0) + (counts[x - 1, 1] > 0) > 1 else 0


def dividing_by_zero(counts, x):
    return 1 if counts[x, 1] / (counts[x, 0] + counts[x, 1]) > 0.5 else 0


def wrapping(counts, x):
    return (
        1
        if (2 + x) ** 70 * int(counts[x, 1]) > (2 + x) ** 70 * int(counts[x, 0])
        else 0
    )


def test_a_negative_power_is_a_fraction():
    assert xl.distribution(PROBLEM, xl.CountRule(halving), 4).mean() == Fraction(
        12687, 28561
    )


@pytest.mark.parametrize("rule", [halving, adding_booleans, dividing_by_zero, wrapping])
def test_a_small_job_runs_the_python_function(rule):
    assert_same(
        xl.distribution(PROBLEM, xl.CountRule(rule), 3, BOTH), brute_force(rule, 3)
    )


@pytest.mark.parametrize("rule", [halving, numba.njit(halving), wrapping])
def test_machine_code_in_doubt_is_dropped_with_the_line(rule, as_native):
    with pytest.warns(
        xl.ExactlooWarning,
        match=r"runs as Python.*vouch for \*\* in line \d+ .*counts=\[\[.*x=\d",
    ):
        result = xl.distribution(PROBLEM, xl.CountRule(rule), 3, BOTH)
    assert_same(result, brute_force(getattr(rule, "py_func", rule), 3))
    assert result.learner == xl.CountRule(rule)


def test_a_sequence_rule_may_be_in_doubt_too(as_native):
    def fading(xs, ys, x):
        lead = 0
        for i in range(len(xs)):
            lead += 2 ** (i - len(xs) + 1) * (2 * ys[i] - 1) * (1 + (xs[i] == x))
        return int(lead > 0)

    with pytest.warns(xl.ExactlooWarning, match=r"cannot vouch.*xs=\[.*ys=\["):
        row = xl.table(
            [PAIR], [xl.SequenceRule(fading)], [3], ["instability(cv)"]
        ).rows[0]
    laws = [
        naive.distribution(
            PAIR.joint, naive.sequence_rule(fading), 3, ["cv_change"], None, at
        )
        for at in range(3)
    ]
    assert row["instability(cv)"] == max(law.get((1,), 0) for law in laws)


def test_weights_may_be_in_doubt_too(as_native):
    def shy(counts, x):
        return 1, int(4 * 2**-x)

    with pytest.warns(xl.ExactlooWarning, match="cannot vouch"):
        result = xl.distribution(PROBLEM, xl.CountRule(shy), 2, BOTH, exact=False)
    assert_same(result, brute_force(shy, 2))


def test_a_simulation_draws_from_the_python_function(request):
    def draws():
        return xl.simulate(PROBLEM, xl.CountRule(halving), 6, draws=40, seed=1).tolist()

    expected = draws()
    request.getfixturevalue("as_native")
    with pytest.warns(xl.ExactlooWarning, match="cannot vouch"):
        assert draws() == expected


@pytest.mark.parametrize("sizes", [None, (500, 500)])
@pytest.mark.parametrize(
    "rule",
    [
        lambda counts, x: (
            int(2 ** -(1 + x) > 0) if counts[x, 0] == counts[x, 1] > 20 else 0
        ),
        lambda counts, x: (
            int(2 ** -(1 + x) > 0) if counts[x].sum() == 0 < counts.sum() else 0
        ),
        lambda counts, x: int(2 ** -(1 + x) > 0) if counts.sum() == 999 else 0,
    ],
    ids=["a tie", "an empty point", "the size"],
)
def test_the_trials_meet_what_a_large_sample_rarely_has(rule, sizes):
    """So the job is costed as Python before it starts."""
    with (
        pytest.warns(xl.ExactlooWarning, match="cannot vouch"),
        pytest.raises(xl.TooLarge),
    ):
        xl.simulate(
            PROBLEM, xl.CountRule(rule), 1000, draws=10**4, class_sizes=sizes, budget=10
        )


@pytest.mark.parametrize("call", ["distribution", "simulate"])
def test_a_kernel_that_raises_where_python_does_not_starts_again_as_python(
    call, monkeypatch, request
):
    def dividing_by_zero(counts, x):
        return counts[x, 1] // counts[x, 0] > 0

    def run():
        if call == "simulate":
            return xl.simulate(
                PAIR, xl.CountRule(dividing_by_zero), 5, draws=60, seed=2
            ).tolist()
        return xl.distribution(PAIR, xl.CountRule(dividing_by_zero), 5).pmf

    expected = run()
    request.getfixturevalue("as_native")
    monkeypatch.setattr(
        checked_rule.CheckedRule, "_compiled_trials", lambda self, answered: 0
    )
    with pytest.warns(
        xl.ExactlooWarning, match="machine code raised ZeroDivisionError"
    ):
        assert run() == expected


def test_a_gap_in_the_proof_shows_in_the_trials(as_native):
    def winner(no, yes):
        if no != yes:
            label = int(yes > no)
        return label  # Inlined, it would keep the label of the call before.

    def rule(counts, x):
        label = 0
        for q in range(2):
            label = winner(counts[q, 0], counts[q, 1] if q else -1)
        return label

    with pytest.raises(xl.ExactlooWarning, match="where Python raised UnboundLocal"):
        xl.distribution(PAIR, xl.CountRule(rule), 5)


def test_a_rule_that_fails_only_on_the_empty_sample_stays_compiled(as_native):
    def share(counts, x):
        return int(counts[:, 1].sum() / counts.sum() > 0.5)

    assert xl.distribution(PAIR, xl.CountRule(share), 5) == xl.distribution(
        PAIR, xl.Majority(), 5, method="counts"
    )


def test_a_small_job_compiles_a_slow_rule(monkeypatch, as_python):
    monkeypatch.setattr(checked_rule, "_WORTH_COMPILING", 0)
    with pytest.warns(xl.ExactlooWarning, match="cannot vouch"):
        assert_same(
            xl.distribution(PROBLEM, xl.CountRule(halving), 3, BOTH),
            brute_force(halving, 3),
        )
    vote = xl.CountRule(lambda counts, x: counts[x, 1] > counts[x, 0])
    assert xl.distribution(PROBLEM, vote, 3) == xl.distribution(
        PROBLEM, xl.Histogram(), 3
    )


def kernel_vote(counts, x):
    weights = 1 / (1 + np.abs(np.arange(8) - x))
    return 1 if np.sum(weights * counts[:, 1]) > np.sum(weights * counts[:, 0]) else 0


def test_a_sum_of_eight_floats_breaks_ties_as_numpy_does():
    problem = xl.Problem.from_weights([[2, 1]] * 4 + [[1, 2]] * 4)
    assert xl.distribution(problem, xl.CountRule(kernel_vote), 7).mean() == Fraction(
        236176651, 509607936
    )


def test_identical_calls_ask_the_same_questions(monkeypatch):
    def questions(seconds_a_reading):
        asked, clock = [], itertools.count(step=seconds_a_reading)
        monkeypatch.setattr(
            checked_rule, "time", types.SimpleNamespace(perf_counter=clock.__next__)
        )
        rule = xl.CountRule(lambda counts, x: asked.append((counts.tobytes(), x)) or 0)
        request = Request.checked(xl.Problem.zipf(8), rule, 50, "loo")
        request.spec.user_code.examine(
            trial_sets(request), Workload(1, 1, compiled=False), TRIAL_SECONDS
        )
        return asked

    assert questions(1e-9) == questions(1e-5)
    assert len(questions(1e-3)) < 100 < 1024 < len(questions(1e-5))


# Rules that are not functions.

GENERATOR = np.random.default_rng(0)


def on_ties(coin):
    return lambda counts, x: (
        coin() if counts[x, 0] == counts[x, 1] else int(counts[x, 1] > counts[x, 0])
    )


def numpy_ties(counts, x):
    return (
        np.random.randint(2)
        if counts[x, 0] == counts[x, 1]
        else int(counts[x, 1] > counts[x, 0])
    )


def one_rare_tie(counts, x):
    return (
        np.random.randint(2)
        if counts[0, 0] == 7 and counts[1, 1] == 5 and counts[0, 1] == 3 and x
        else 0
    )


class Tossing:
    generator = random.Random(0)

    def __call__(self, counts, x):
        return self.generator.randrange(2) if counts[x, 0] == counts[x, 1] else 0


@pytest.mark.parametrize("way", ["as_python", "as_native"])
@pytest.mark.parametrize(
    "rule",
    [
        numpy_ties,
        numba.njit(numpy_ties),
        on_ties(lambda: random.random() < 0.5),
        on_ties(lambda: GENERATOR.integers(2)),
        on_ties(itertools.cycle([0, 1]).__next__),
        Tossing(),
    ],
)
def test_a_rule_whose_answer_changes_is_refused(rule, way, request):
    request.getfixturevalue(way)
    for call in xl.distribution, lambda *job: xl.simulate(*job, draws=5):
        with pytest.raises(
            xl.ExactlooError,
            match=r"returned \d and then returned \d for counts=.*weights",
        ):
            call(PROBLEM, xl.CountRule(rule), 4)


@pytest.mark.filterwarnings("ignore:the rule .* runs as Python")
def test_so_is_one_that_draws_on_few_training_sets(monkeypatch, as_native):
    monkeypatch.setattr(checked_rule, "_MOST_TRIAL_SETS", 1)
    with pytest.raises(
        xl.ExactlooError, match=r"and then .* for counts=\[\[7, 3\], .*weights"
    ):
        xl.distribution(PAIR, xl.CountRule(one_rare_tie), 17)


def test_a_rule_that_seeds_its_generator_is_a_function(as_native):
    def hashed(counts, x):
        np.random.seed(counts[x, 0] + 7 * counts[x, 1])
        return int(np.random.random() < 0.5)

    with pytest.warns(xl.ExactlooWarning, match="np.random.*seed in line"):
        found = xl.distribution(PAIR, xl.CountRule(hashed), 3, BOTH)
    assert_same(found, brute_force(hashed, 3, problem=PAIR))


# Values that change between two calls. Each rule predicts 1 on a tie once `BIAS`, or its like, is 1.

Settings = namedtuple("Settings", "bias")
package = types.ModuleType("package")
package.settings = types.ModuleType("package.settings")
package.settings.K, package.TABLES, package.NAMED = (
    0,
    (np.zeros(1), (np.zeros(1),)),
    Settings(np.zeros(1)),
)
BIAS = 0


@numba.njit
def jitted_bias():
    return BIAS


@numba.njit("int64(int64)")
def declared_bias(depth):
    return declared_bias(depth - 1) if depth else jitted_bias()


@register_jitable
def jitable_bias():
    return BIAS


@numba.njit
def nested_bias():
    return jitable_bias()


package.bias = jitted_bias


def set_global(name, value):
    return lambda patch: patch.setitem(globals(), name, value)


CHANGES = {
    "a submodule": (
        lambda counts, x: counts[x, 1] + package.settings.K > counts[x, 0],
        lambda patch: patch.setattr(package.settings, "K", 1),
    ),
    "an array in a module's tuple": (
        lambda counts, x: counts[x, 1] + package.TABLES[1][0][0] > counts[x, 0],
        lambda patch: package.TABLES[1][0].fill(1),
    ),
    "an array in a named tuple": (
        lambda counts, x: counts[x, 1] + package.NAMED.bias[0] > counts[x, 0],
        lambda patch: package.NAMED.bias.fill(1),
    ),
    "a compiled rule": (
        numba.njit(lambda counts, x: counts[x, 1] + BIAS > counts[x, 0]),
        set_global("BIAS", 1),
    ),
    "a module's helper": (
        lambda counts, x: counts[x, 1] + package.bias() > counts[x, 0],
        set_global("BIAS", 1),
    ),
    "a declared helper": (
        lambda counts, x: counts[x, 1] + declared_bias(x) > counts[x, 0],
        set_global("BIAS", 1),
    ),
    "a jitable helper of a compiled one": (
        lambda counts, x: counts[x, 1] + nested_bias() > counts[x, 0],
        set_global("BIAS", 1),
    ),
    "a jitable helper": (
        lambda counts, x: counts[x, 1] + jitable_bias() > counts[x, 0],
        set_global("BIAS", 1),
    ),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_changed_value_is_seen_by_both_forms(name, monkeypatch):
    (rule, change), tie = CHANGES[name], np.ones((2, 2), np.int64)
    for expected in 0, 1:
        spec = xl.CountRule(rule)._on(PAIR)
        assert (
            spec.rule.fit(tie, 0, None)
            == spec.rule_for(True, None).fit(tie, 0, None)
            == expected
        )
        change(monkeypatch)


def test_a_job_sees_a_changed_value_and_an_unchanged_rule_is_compiled_once(
    monkeypatch, as_native
):
    learner = xl.CountRule(CHANGES["a submodule"][0])
    for package.settings.K, ties in (1, "last"), (0, "first"):
        expected = naive.distribution(PAIR.joint, naive.histogram(ties), 3, BOTH)
        assert_same(xl.distribution(PAIR, learner, 3, BOTH), expected)
    assert learner._on(PAIR).rule_for(True, None) is learner._on(PAIR).rule_for(
        True, None
    )


@numba.njit
def lead(counts, x):
    return counts[x, 1] + BIAS - counts[x, 0]


def leading(counts, x, helper=None):
    return (helper or lead)(counts, x) > 0


class Model:
    def predict(self, counts, x):
        return lead(counts, x) > 0


class CallableModel:
    def __call__(self, counts, x):
        return lead(counts, x) > 0


BY_NAME, IN_ORDER, BOUND = {"lead": lead}, [lead], functools.partial(lead)
WRAPPED = {
    "a partial": functools.partial(leading),
    "a partial's argument": functools.partial(leading, helper=lead),
    "a partial of a compiled rule": functools.partial(
        numba.njit(lambda counts, x: lead(counts, x) > 0)
    ),
    "a partial of the helper": lambda counts, x: BOUND(counts, x) > 0,
    "a bound method": Model().predict,
    "a callable object": CallableModel(),
    "a dict": lambda counts, x: BY_NAME["lead"](counts, x) > 0,
    "a list": lambda counts, x: IN_ORDER[0](counts, x) > 0,
    "a keyword's default": lambda counts, x, *, helper=lead: helper(counts, x) > 0,
}


@pytest.mark.parametrize("name", WRAPPED)
def test_a_wrapped_helper_is_fresh_and_checked(name, monkeypatch):
    rule = WRAPPED[name]
    rule(np.ones((2, 2), np.int64), 0)  # Numba now has the old value.
    for bias, ties in (0, "first"), (1, "last"):
        monkeypatch.setitem(globals(), "BIAS", bias)
        expected = naive.distribution(PAIR.joint, naive.histogram(ties), 3, BOTH)
        assert_same(xl.distribution(PAIR, xl.CountRule(rule), 3, BOTH), expected)
    with pytest.raises(xl.ExactlooError, match="IndexError"):
        xl.CountRule(rule)._on(PAIR).rule.fit(np.ones((2, 2), np.int64), 2, None)


def test_a_partial_of_a_compiled_rule_is_its_python():
    rule = xl.CountRule(functools.partial(numba.njit(halving)))
    assert xl.distribution(PROBLEM, rule, 4).mean() == Fraction(12687, 28561)


@numba.vectorize
def boosted(count):
    return count + BIAS


class Indirect(Model):
    def rule(self, counts, x):
        return self.predict(counts, x)


def importing(counts, x):
    from tests.model.learners.test_checked_rule import lead as imported

    return imported(counts, x) > 0


HOLDER, MIXED = types.SimpleNamespace(helper=lead), {"helper": lead, "margin": 0}
MIXED["itself"] = MIXED


@pytest.mark.parametrize(
    "rule",
    [
        lambda counts, x: HOLDER.helper(counts, x) > 0,
        lambda counts, x: MIXED["helper"](counts, x) > MIXED["margin"],
        Indirect().rule,
        importing,
    ],
)
def test_so_is_a_helper_that_is_reached_in_any_other_way(rule, monkeypatch):
    tie = np.ones((2, 2), np.int64)
    assert not rule(tie, 0)  # Numba now has the old value.
    monkeypatch.setitem(globals(), "BIAS", 1)
    assert xl.CountRule(rule).predict(tie) == [[0, 1], [0, 1]]


def test_machine_code_that_cannot_be_checked_is_refused():
    rule = xl.CountRule(lambda counts, x: boosted(counts[x, 1]) > counts[x, 0])
    with pytest.raises(xl.ExactlooError, match="cannot check .* boosted.*@numba.njit"):
        xl.distribution(PAIR, rule, 3)


# Slow rules. The sleeps only set a least time, so a busy machine cannot fail these.


def sleepy(counts, x):
    time.sleep(0.004)
    return 0


def busy(counts, x):
    total = 0.0
    for i in range(300_000):
        total = np.sqrt(total + counts[x, 0] + i)
    return int(
        total < 1
    )  # A compiler can tell that no root is below 0, and would drop the loop.


@pytest.mark.filterwarnings("ignore:the rule .* runs as Python")
@pytest.mark.parametrize(
    "call",
    [
        lambda rule: xl.distribution(PAIR, rule, 20, budget=2),
        lambda rule: xl.table([PAIR], [rule], [20], ["mean(loo)"], budget=2),
        lambda rule: xl.simulate(PAIR, rule, 20, draws=500, budget=2),
    ],
)
def test_a_slow_python_rule_warns_before_its_job_starts(call):
    with pytest.raises(xl.ExactlooWarning, match="first fits.*over the budget of 2 s"):
        call(xl.CountRule(sleepy))


def test_so_does_a_slow_compiled_rule():
    with pytest.raises(
        xl.ExactlooWarning, match="first fits.*over the budget of 10 min"
    ):
        xl.distribution(PAIR, xl.CountRule(busy), 200, exact=False)


def test_a_profiler_does_not_make_a_quick_compiled_rule_look_slow():
    rule = xl.CountRule(CHANGES["a submodule"][0])
    request = Request.checked(PAIR, rule, 50, "loo")
    request.spec.user_code.compile()

    def slowing(frame, event, argument):
        if event == "call" and frame.f_code.co_name == "_read":
            time.sleep(0.001)

    sys.setprofile(slowing)
    try:
        workload = Workload(1, 1, compiled=True)
        nanoseconds = request.spec.user_code.examine(trial_sets(request), workload, 0)
    finally:
        sys.setprofile(None)
    assert nanoseconds < 10**6


def test_the_first_chunks_are_timed_too(monkeypatch, as_native):
    clock = itertools.count(step=1000)
    monkeypatch.setattr(
        progress, "time", types.SimpleNamespace(process_time=clock.__next__)
    )
    job = PAIR, xl.CountRule(CHANGES["a submodule"][0]), 100
    with pytest.warns(xl.ExactlooWarning, match="first fits") as caught:
        found = xl.distribution(*job)
    assert len(caught) == 1
    assert (
        found
        == xl.distribution(*job, budget=None)
        == xl.distribution(*job, budget=10**9)
    )


def test_a_rule_that_runs_as_python_is_costed_as_python():
    def rule(counts, x):  # Numba has no generators.
        return int(sum(counts[q, 1] - counts[q, 0] for q in range(x + 1)) > 0)

    problem = xl.Problem.from_weights([[4, 1], [3, 2], [1, 4]])
    with pytest.warns(xl.ExactlooWarning), pytest.raises(xl.TooLarge):
        xl.distribution(problem, xl.CountRule(rule), 22, budget=1)
