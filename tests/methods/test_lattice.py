"""Moments without the distribution: by `lattice`, and by `cells` under class sizes and for leave-p-out."""

import math
import random
from fractions import Fraction
from functools import partial
from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import exactloo as xl
from exactloo.methods.lattice import tables
from exactloo.methods.lattice.method import Lattice
from exactloo.methods.shared.events import Expansions
from tests import naive
from tests.compare import assert_same_moments
from tests.matrix import LEARNERS, ORDERED
from tests.runtime.jobs import late_coin
from tests.runtime.test_checkpoint import interrupt

SYMMETRIC = sorted(LEARNERS.keys() - ORDERED - {"neighbors in a plane"})
ESTIMATORS = [
    "loo",
    "kfold_2",
    "kfold_3",
    "stratified_2",
    "stratified_3",
    "lpo_2",
    "lpo_3",
    "holdout_2",
    "holdout_4",
]
TWO = xl.Problem.from_weights([[3, 1], [1, 2]])
BOTH = "kfold_10", "true", "kfold_10-true"


def ramp(points):
    return xl.Problem.from_weights([[points - x, x + 1] for x in range(points)])


def question(seed, learners):
    draw = random.Random(seed)
    points, labels = draw.choice([(1, 2), (2, 2), (2, 2), (3, 2), (2, 3)])
    weights = [draw.choices((0, 1, 2, 5), k=labels) for _ in range(points)]
    weights[0][0], weights[-1][1] = weights[0][0] + 1, weights[-1][1] + 1
    problem = xl.Problem.from_weights(weights)
    m = draw.choice([4, 5])
    estimator = draw.choice(ESTIMATORS)
    sizes = draw.choice(
        [None, (m - 1, 1, 0)[:labels], (2, m - 2, 0)[:labels], (0, m, 0)[:labels]]
    )
    if estimator == "stratified_3":
        sizes = (1, m - 1, 0)[:labels]
    made = {who: LEARNERS[draw.choice(learners)](points, labels)[0] for who in "ab"}
    return draw, (problem, made, m), estimator, sizes


@settings(max_examples=100)
@given(st.integers(0, 10**6))
def test_lattice_equals_the_distribution(seed):
    draw, arguments, estimator, sizes = question(seed, SYMMETRIC)
    labels = len(arguments[0].labels)
    kinds = [
        estimator,
        f"{estimator}_mean",
        f"{estimator}_risk",
        f"{estimator}-true",
        "true",
        "train",
        "loo",
    ]
    of = list(
        {
            f"{draw.choice(['a', 'a', 'b', '(a-b)'])}.{kind}": 0
            for kind in draw.sample(kinds, 2)
        }
    )
    table = [
        [draw.choice([0, 1, -2, "5/2"]) for _ in range(labels)] for _ in range(labels)
    ]
    options = {
        "class_sizes": sizes,
        "scoring": draw.choice(["error", "accuracy", table]),
        "budget": None,
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("exactloo.runtime.prices.PYTHON_SLOWNESS", 0)
        law = xl.distribution(*arguments, of, **options)
        for exact in True, False:
            assert_same_moments(
                xl.moments(*arguments, of, **options, exact=exact, method="lattice"),
                law,
            )


@settings(max_examples=60)
@given(st.integers(0, 10**6))
def test_cells_equals_lattice(seed):
    draw, (problem, learners, m), estimator, sizes = question(
        seed, [f"histogram {t}" for t in ("first", "last", "random")]
    )
    estimator = draw.choice(
        [estimator, f"{estimator}_mean", "repeated_2_3", "shuffle_2_2"]
    )
    call = partial(
        xl.moments,
        problem,
        learners["a"],
        m,
        (estimator, "train", "true"),
        class_sizes=sizes,
    )
    if sum(map(any, problem.weights)) > 1:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("exactloo.runtime.prices.PYTHON_SLOWNESS", 0)
            expected = call(method="lattice")
        for exact in True, False:
            assert_same_moments(call(method="cells", exact=exact), expected)


@pytest.mark.parametrize(
    ("learner", "of", "options", "exact"),
    [
        ("thresholds first", ("kfold_3_mean", "true", "train"), {}, False),
        ("thresholds first", ("stratified_3", "true"), {}, True),
        (
            "thresholds random",
            ("lpo_2", "true"),
            {"class_sizes": (5, 9), "scoring": [[0, 13], [5, 0]]},
            True,
        ),
        ("count rule", ("kfold_4-true", "loo"), {"scoring": [[0, 2], [5, 0]]}, False),
        ("symmetric estimator", ("holdout_5", "true"), {}, False),
    ],
)
def test_compiled_and_threaded(
    learner, of, options, exact, machine_code, monkeypatch, request
):
    arguments = TWO, LEARNERS[learner](2, 2)[0], 14, of
    with monkeypatch.context() as patch:
        patch.setattr("exactloo.runtime.prices.PYTHON_SLOWNESS", 0)
        law = xl.distribution(*arguments, **options)
    request.getfixturevalue("as_native")
    monkeypatch.setattr(tables, "_BRIEF", 0)
    monkeypatch.setattr("exactloo.runtime.runner.chunks_for", lambda nanoseconds: 3)
    found = xl.moments(*arguments, **options, exact=exact, method="lattice", workers=2)
    assert "take_step" in machine_code
    assert_same_moments(found, law)
    assert found == xl.moments(
        *arguments, **options, exact=exact, method="lattice", workers=1
    )


@pytest.mark.parametrize(
    ("name", "run"), [("repeated_2_3", "kfold_2"), ("shuffle_2_3", "holdout_2")]
)
@pytest.mark.parametrize("learner", ["thresholds last", "majority random"])
def test_repeated_estimators_by_their_definition(name, run, learner, as_python):
    """Given a sample, the runs are independent, and each takes a random order."""
    ours, twin = LEARNERS[learner](2, 2)
    mean = square = 0
    for sample in product(np.ndindex(2, 2), repeat=3):
        laws = [
            naive.estimates([run], lambda s: twin(s, 2, 2), order, None)
            for order in permutations(sample)
        ]
        first, second = (
            sum(p * value**n for law in laws for (value,), p in law.items())
            / Fraction(len(laws))
            for n in (1, 2)
        )
        chance = math.prod(TWO.joint[x][y] for x, y in sample)
        mean, square = (
            mean + chance * first,
            square + chance * (second + 2 * first**2) / 3,
        )
    found = xl.moments(TWO, ours, 3, name, method="lattice")
    assert (found.mean(), found.var()) == (mean, square - mean**2)


def assert_simulated(found, draws):
    """Within five standard errors."""
    for index, name in enumerate(found._names):
        centred = draws[:, index] - float(found.mean(name))
        for terms, expected in (centred, 0), (centred**2, float(found.var(name))):
            assert abs(terms.mean() - expected) < 5 * terms.std() / len(draws) ** 0.5


@pytest.mark.parametrize(
    ("problem", "learner", "m", "of", "sizes", "method"),
    [
        (ramp(3), xl.ERM.thresholds(3), 60, BOTH, None, "lattice"),
        (
            ramp(2),
            xl.ERM.thresholds(2),
            33,
            ("repeated_5_4", "repeated_5_4_mean-true"),
            None,
            "lattice",
        ),
        (
            ramp(2),
            xl.ERM.thresholds(2),
            30,
            ("shuffle_3_7", "loo"),
            (10, 20),
            "lattice",
        ),
        (
            xl.Problem.zipf(32),
            xl.Histogram(),
            60,
            ("stratified_10-true",),
            (30, 30),
            "cells",
        ),
        (
            xl.Problem.zipf(32),
            xl.Histogram(),
            40,
            ("repeated_10_5-true",),
            None,
            "cells",
        ),
    ],
)
def test_simulation_agrees(problem, learner, m, of, sizes, method):
    found = xl.moments(problem, learner, m, of, class_sizes=sizes, exact=False)
    assert found.method == method
    assert_simulated(
        found,
        xl.simulate(problem, learner, m, of, class_sizes=sizes, draws=20_000, seed=0),
    )


def test_a_repeated_score_is_the_mean_of_the_runs(as_python):
    draws = xl.simulate(
        TWO,
        xl.Histogram(),
        6,
        ("repeated_3_4", "repeated_3_4_mean"),
        scoring="f1",
        draws=800,
        seed=0,
    )
    for column, name in enumerate(("kfold_3", "kfold_3_mean")):
        once = xl.distribution(TWO, xl.Histogram(), 6, name, scoring="f1")
        assert (
            abs(draws[:, column].mean() - float(once.mean()))
            < 3 * float(once.std()) / len(draws) ** 0.5
        )


@pytest.mark.parametrize(
    "weights", [[[90, 10], [5, 95]], [[1, 1], [1, 1]], [[3, 1], [1, 2]]]
)
@pytest.mark.parametrize("sizes", [None, "proportional"])
def test_floats_keep_their_digits_where_moments_are_tiny(weights, sizes):
    arguments = (
        xl.Problem.from_weights(weights),
        xl.ERM.thresholds(2),
        70,
        ("stratified_10-true" if sizes else "kfold_10-true", "true"),
    )
    call = partial(xl.moments, *arguments, class_sizes=sizes, method="lattice")
    assert_same_moments(call(exact=False), call())


def test_moments_that_cancel_are_found_in_fractions_or_flagged(as_python):
    twins = {"a": xl.Majority("first"), "b": xl.Majority("last")}
    call = partial(
        xl.moments,
        xl.Problem.coin("1/10"),
        twins,
        60,
        "(a-b).kfold_10",
        method="lattice",
    )
    assert_same_moments(call(exact=False), call())
    warm = {
        "a": xl.Gibbs([[0], [1]], temperature=1),
        "b": xl.Gibbs([[0], [1]], temperature=1.000001),
    }
    with pytest.warns(xl.ExactlooWarning, match="nearly cancels"):
        xl.moments(
            xl.Problem.coin("1/3"),
            warm,
            10,
            "(a-b).kfold_5",
            exact=False,
            method="lattice",
        )


def test_a_rule_that_proves_to_toss_coins(as_python):
    arguments = TWO, xl.CountRule(late_coin), 6, ("kfold_3", "true")
    assert_same_moments(
        xl.moments(*arguments, method="lattice"), xl.distribution(*arguments)
    )


def test_a_rule_that_fails_when_compiled_shows_its_sample(as_native):
    def fragile(counts, x):
        return 7 if counts[0, 0] == 23 and counts[1, 1] == 2 else 0

    with pytest.raises(
        xl.ExactlooError, match=r"fragile returned 7 for counts=\[\[23, "
    ):
        xl.moments(
            TWO, xl.CountRule(fragile), 40, "kfold_10", exact=False, method="lattice"
        )


@pytest.mark.parametrize("exact", [True, False])
def test_a_checkpoint_keeps_the_groups_that_are_done(exact, tmp_path, monkeypatch):
    call = partial(xl.moments, TWO, xl.ERM.thresholds(2), 100, BOTH, exact=exact)
    groups, sums = [], tables.Tables.sums
    monkeypatch.setattr(
        tables.Tables, "sums", lambda *given: groups.append(1) or sums(*given)
    )
    expected, whole = call(method="lattice"), len(groups)
    interrupt(partial(call, method="lattice"), tmp_path / "job")
    groups.clear()
    assert call(checkpoint=tmp_path / "job") == expected
    assert len(groups) < whole


def test_a_checkpoint_that_went_by_the_distribution_goes_on_so(tmp_path):
    call = partial(xl.moments, TWO, xl.ERM.thresholds(2), 30, "kfold_5", exact=False)
    interrupt(partial(call, method="counts"), tmp_path / "job")
    assert (call().method, call(checkpoint=tmp_path / "job").method) == (
        "lattice",
        "counts",
    )


def test_a_table_of_repeated_estimators_verifies(as_python):
    table = xl.table(
        TWO,
        ["thresholds", "histogram"],
        [6],
        ["var(repeated_3_2)", "rms(repeated_3_2-true)"],
    )
    assert (
        table.rows[0]["var(repeated_3_2)"]
        == xl.moments(TWO, xl.ERM.thresholds(2), 6, "repeated_3_2").var()
    )
    assert xl.verify(table).passed


def test_refusals():
    with pytest.raises(xl.TooLarge, match="Ways out: moments"):
        xl.distribution(ramp(3), xl.ERM.thresholds(3), 60, "kfold_10")
    for m in 400, 10**30:
        with pytest.raises(
            xl.TooLarge, match="by the lattice method.* over the limit of 4 GiB"
        ):
            xl.moments(
                ramp(4),
                xl.ERM.intervals(4),
                m,
                "kfold_10",
                exact=False,
                method="lattice",
                budget=None,
            )


@pytest.mark.parametrize(
    ("call", "learner", "of", "options", "message"),
    [
        (
            xl.distribution,
            xl.Majority(),
            "repeated_2_3",
            {},
            "Ways out: moments.*; simulate",
        ),
        (
            xl.distribution,
            xl.Majority(),
            "loo",
            {"method": "lattice"},
            "gives only moments",
        ),
        (xl.moments, xl.Majority(), "repeated_2_0", {}, "at least 1 run"),
        (xl.moments, xl.Majority(), "repeated_5_2", {}, "more folds than examples"),
        (
            xl.moments,
            xl.Neighbors(1),
            "repeated_2_2_var",
            {},
            "a mean over the runs.*Ways out: simulate",
        ),
        (
            xl.moments,
            xl.Majority(),
            "shuffle_2_2",
            {"scoring": "f1", "method": "lattice"},
            "linear",
        ),
        (
            xl.moments,
            xl.Select([xl.Majority()], "kfold_2"),
            "loo",
            {"method": "lattice"},
            "ignore the order",
        ),
        (xl.moments, xl.Majority(), "kfold_2_var", {"method": "lattice"}, "linear"),
        (
            xl.moments,
            xl.Majority(),
            "cv_change",
            {"method": "lattice"},
            "no change to the sample",
        ),
        (xl.instability, xl.Majority(), "loss", {"beta": "1/2"}, "takes neither beta"),
    ],
)
def test_bad_input(call, learner, of, options, message):
    with pytest.raises(xl.ExactlooError, match=message):
        call(TWO, learner, 4, of, **options)


CANCELLING = [
    ([[2, 1], [1, 3]], xl.ERM([[0, 1]]), 5, ("train-true",), "error"),
    ([[1001, 1], [1, 1000]], xl.Neighbors(31), 20, ("kfold_10", "true"), "error"),
    ([[10**8 + 1, 1], [1, 10**8]], xl.Neighbors(31), 10, ("kfold_5", "true"), "error"),
    ([[10**30 + 10**22, 1], [1, 10**30]], xl.Neighbors(31), 10, ("true",), "error"),
    (
        [[0, 10**9], [10**9 + 1, 10**9], [10**9, 0]],
        xl.Neighbors(2),
        1,
        ("true", "loo"),
        "accuracy",
    ),
    (
        [[1, 1, 1], [10**9 + 1, 1, 10**9 + 1], [1, 10**9, 1]],
        xl.Neighbors(2),
        2,
        ("holdout_2-true",),
        "error",
    ),
    ([[10**9, 1], [1, 10**9]], xl.Histogram(), 40, ("kfold_10",), [[1, 0], [0, 1]]),
    (
        [[0, 0], [1, 0], [0, 0]],
        xl.Neighbors(2, ties="random"),
        1,
        ("loo",),
        [[10**9, 10**9 + 1], [0, 1]],
    ),
    (
        [[3, 1, 0], [1, 2, 0]],
        xl.Histogram(),
        6,
        ("kfold_3",),
        [[0, 1, 10**200], [1, 0, 1], [1, 1, 0]],
    ),
]


@pytest.mark.parametrize(("weights", "learner", "m", "of", "scoring"), CANCELLING)
def test_floats_keep_their_digits_where_blocks_or_losses_cancel(
    weights, learner, m, of, scoring, as_python
):
    arguments = xl.Problem.from_weights(weights), learner, m, of
    found, expected = (
        xl.moments(*arguments, scoring=scoring, method="lattice", exact=each)
        for each in (False, True)
    )
    assert_same_moments(found, expected)


@pytest.mark.parametrize(
    ("m", "of", "sizes"),
    [
        (100, ("lpo_12", "true"), (50, 50)),
        (1000, "stratified_10", None),
        (10**6, "holdout_5000", "proportional"),
    ],
)
@pytest.mark.parametrize("call", [xl.distribution, xl.moments])
def test_a_refusal_lists_no_long_table_of_events(call, m, of, sizes, monkeypatch):
    listed, product = [], Expansions._product
    monkeypatch.setattr(
        Expansions,
        "_product",
        lambda self, *pair: listed.append(self.pair_kinds) or product(self, *pair),
    )
    with pytest.raises(xl.TooLarge):
        call(xl.Problem.zipf(3), xl.Histogram(), m, of, class_sizes=sizes, budget=1)
    assert max(listed, default=0) < 400


def test_auto_leaves_a_slow_cells_for_the_lattice():
    problem = xl.Problem.from_weights([[3, 1], [2, 2], [1, 3]])
    assert (
        xl.moments(problem, xl.Histogram(), 30, "stratified_5-true", exact=False).method
        == "lattice"
    )


def test_the_ways_out_of_a_named_method_are_its_own():
    with pytest.raises(xl.TooLarge, match='method="cells"') as refusal:
        xl.moments(
            xl.Problem.zipf(8),
            xl.Histogram(),
            100,
            ("kfold_10", "true"),
            method="lattice",
            exact=False,
        )
    assert "alone" not in str(refusal.value)
    with pytest.raises(xl.ExactlooError, match="'lattice'"):
        xl.moments(xl.Problem.coin(), xl.Majority(), 4, method="latice")
    with pytest.raises(
        xl.ExactlooError,
        match="cells method does not apply: it needs a learner that decides",
    ):
        xl.moments(
            xl.Problem.zipf(2), xl.ERM.thresholds(2), 10, "repeated_2_2", method="cells"
        )


def test_a_small_bias_is_not_found_again_in_fractions(as_python, monkeypatch):
    """The bias is far below the standard deviation, but the terms that it sums are as small."""
    passes, run = [], Lattice.run
    monkeypatch.setattr(
        Lattice, "run", lambda self, runner: passes.append(self) or run(self, runner)
    )
    call = partial(
        xl.moments, xl.Problem.coin("1/5"), xl.ERM([[0], [1]]), 60, "kfold_10-true"
    )
    found = call(exact=False, method="lattice")
    assert len(passes) == 1
    assert 0 < found.mean() < found.std() / 10**4
    assert_same_moments(found, call(method="lattice"))


def test_runs_whose_variance_no_float_holds(as_python):
    call = partial(
        xl.moments,
        TWO,
        xl.Histogram(),
        3,
        "repeated_2_2",
        scoring=[[0, 10**200], [1, 0]],
    )
    assert_same_moments(call(method="counts"), call(method="lattice"))


@pytest.mark.parametrize(
    "of", ["a.repeated_2_2-true", ("a.repeated_2_2", "b.repeated_2_2")]
)
def test_repeated_runs_that_cancel_are_found_in_fractions(of, as_python):
    """Both learners are fixed and their mistakes independent, so the bias and the covariance are 0."""
    learners = {"a": xl.ERM([[0, 0]]), "b": xl.ERM([[0, 1]])}
    call = partial(
        xl.moments, xl.Problem.from_weights([[8, 1], [2, 4]]), learners, 3, of
    )
    assert_same_moments(call(method="counts", exact=False), call(method="lattice"))


@pytest.mark.parametrize(
    "learner", [xl.ERM.intervals(4), xl.ERM([[1, 0, 1, 0], [1, 0, 0, 1], [1, 1, 1, 1]])]
)
def test_hypotheses_on_a_problem_with_an_empty_point(learner, as_python):
    arguments = (
        xl.Problem.from_weights([[3, 1], [0, 0], [1, 2], [2, 1]]),
        learner,
        6,
        ("kfold_3", "true"),
    )
    assert_same_moments(
        xl.moments(*arguments, method="lattice"), xl.distribution(*arguments)
    )
