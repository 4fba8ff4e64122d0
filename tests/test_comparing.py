"""Several learners, scores, statistics of folds and `Select`, against the brute force and scikit-learn."""

import json
import random
from collections import Counter
from fractions import Fraction
from functools import partial
from itertools import product
from math import prod
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    LeaveOneOut,
    cross_val_predict,
    cross_val_score,
)

import exactloo as xl
from exactloo.methods.shared.sizes import denominator_of
from exactloo.model.learners.kinds import rebuilt
from exactloo.model.learners.learner import OrderedSample, Room
from exactloo.model.request import Request
from tests import naive
from tests.compare import assert_same
from tests.matrix import LEARNERS, ORDERED

REFERENCE = json.loads(
    (Path(__file__).parent / "reference/questions.json").read_text()
)["cases"]
TWO = xl.Problem.from_weights([[3, 1], [1, 2]])
BOTH = {"a": xl.Majority(), "b": xl.Histogram()}
PROBLEMS = [
    TWO,
    xl.Problem.from_weights([[2, 0], [0, 0], [1, 3]]),
    xl.Problem.from_weights([[2, 1, 0], [0, 1, 3]]),
]
ESTIMATORS = ["loo", "kfold_2", "kfold_3", "stratified_2", "lpo_2", "holdout_2"]
SURE = [
    name
    for name in LEARNERS
    if "random" not in name and name not in ("gibbs", "neighbors in a plane")
]
RANDOM = [
    "majority random",
    "histogram random",
    "thresholds random",
    "gibbs",
    "random count rule",
]
pytestmark = pytest.mark.filterwarnings(
    "ignore:The least populated class", "ignore:y_pred contains classes"
)


@pytest.mark.parametrize("case", REFERENCE, ids=lambda case: "+".join(case["of"]))
@pytest.mark.parametrize("method", ["sequences", "auto"])
def test_reference(case, method, as_python):
    learner = (
        rebuilt(case["learner"])
        if "learner" in case
        else {a: rebuilt(b) for a, b in case["learners"].items()}
    )
    arguments = (xl.Problem(case["joint"]), learner, case["m"], case["of"])
    scoring = case.get("scoring", "error")
    expected = {
        tuple(map(Fraction, row[:-1])): Fraction(row[-1]) for row in case["pmf"]
    }
    found = xl.distribution(
        *arguments, scoring=scoring, method=method, exact=method == "auto"
    )
    assert_same(found, expected)


def question(seed, randomised):
    """A random call, and the brute force's answer."""
    draw = random.Random(seed)
    problem = draw.choice(PROBLEMS)
    labels, m = len(problem.labels), 3 if randomised else 4
    estimator = draw.choice(
        [name for name in ESTIMATORS if m > labels or name != "stratified_2"]
    )
    binary = ["recall", "precision", "f1"] if labels == 2 else []
    table = [
        [draw.choice([0, 1, -2, "5/2"]) for _ in range(labels)] for _ in range(labels)
    ]
    scoring = draw.choice(
        ["error", "error", "accuracy", "balanced_accuracy", table, *binary]
    )
    names = dict(
        zip(
            "abc",
            draw.sample(
                [draw.choice(RANDOM if randomised else SURE), *draw.sample(SURE, 2)], 3
            ),
            strict=True,
        )
    )
    made = {who: LEARNERS[name](*problem.shape) for who, name in names.items()}

    def operand():
        who = draw.choice(["a", "b", "c", "(a-b)", "(c-a)"])
        kind = draw.choice([estimator] * 4 + ["true", "train", "loo"])
        summaries = [
            "",
            "_mean",
            "_risk",
            *["_var"] * (kind != "holdout_2"),
            *["_discordant"] * (len(who) > 1),
        ]
        return f"{who}.{kind}" + (
            "" if kind.startswith("tr") else draw.choice(summaries)
        )

    of = list(
        {
            "-".join(operand() for _ in range(draw.choice([1, 1, 2]))): 0
            for _ in range(draw.randint(1, 3))
        }
    )
    if (
        randomised and estimator == "kfold_3"
    ):  # That is leave-one-out, and shares its coins.
        of = list({name.replace("kfold_3", "loo"): 0 for name in of})
    sizes = draw.choice([None, None, (2, m - 2, 0)[:labels]])
    twins = {who: twin for who, (_, twin) in made.items()}
    arguments = problem, {who: learner for who, (learner, _) in made.items()}, m, of
    expected = naive.compared(problem.joint, twins, m, of, scoring, sizes)
    return (
        arguments,
        {"scoring": scoring, "class_sizes": sizes},
        expected,
        ORDERED.isdisjoint(names.values()),
    )


@pytest.mark.parametrize("randomised", [False, True])
def test_any_question(randomised, as_python):
    @settings(max_examples=40)
    @given(st.integers(0, 10**6))
    def check(seed):
        arguments, options, expected, symmetric = question(seed, randomised)
        for method, exact in [
            ("sequences", True),
            *[("counts", True), ("auto", False)] * symmetric,
        ]:
            found = xl.distribution(*arguments, **options, method=method, exact=exact)
            assert_same(found, expected)
        assert xl.validate(
            xl.simulate(*arguments, **options, draws=150, seed=seed), found, "1e-6"
        )

    check()


def ours_and_twins(names):
    """For a mapping to names in `LEARNERS`: our learners on `TWO`, and those of the brute force."""
    return [
        {who: LEARNERS[name](2, 2)[side] for who, name in names.items()}
        for side in (0, 1)
    ]


def pair(one, other):
    return ours_and_twins({"a": one, "b": other})


@pytest.mark.parametrize(
    ("learners", "of", "scoring", "method", "exact"),
    [
        (
            pair("thresholds first", "count rule"),
            ("a.loo-b.loo", "(a-b).loo_discordant", "b.true"),
            "error",
            "counts",
            False,
        ),
        (
            pair("thresholds random", "histogram last"),
            ("(a-b).kfold_3_var", "b.kfold_3_risk", "a.loo"),
            "f1",
            "counts",
            True,
        ),
        (
            pair("histogram random", "majority last"),
            ("a.stratified_2-b.loo", "a.true"),
            "balanced_accuracy",
            "sequences",
            True,
        ),
    ],
)
def test_compiled(learners, of, scoring, method, exact, as_native, machine_code):
    ours, twins = learners
    found = xl.distribution(
        TWO, ours, 4, of, scoring=scoring, method=method, exact=exact
    )
    assert f"enumerate_{method}" in machine_code
    assert_same(found, naive.compared(TWO.joint, twins, 4, of, scoring))
    assert xl.validate(
        xl.simulate(TWO, ours, 4, of, scoring=scoring, draws=20_000, seed=0), found
    )


@pytest.mark.parametrize(
    "of", [("distance", "error_jump"), ("cv_change", "overlap_change", "max_change")]
)
@pytest.mark.parametrize("first", ["thresholds random", "neighbors last"])
def test_stability_of_two_learners(of, first, as_python):
    learners = pair(first, "histogram random")[0]
    names = [f"{who}.{name}" for who in learners for name in of]
    both = xl.distribution(TWO, learners, 3, names, method="counts")
    assert both == xl.distribution(TWO, learners, 3, names, method="sequences")
    assert xl.validate(xl.simulate(TWO, learners, 3, names, draws=500, seed=0), both)
    for who, learner in learners.items():
        assert (
            both.marginal(*(f"{who}.{name}" for name in of)).pmf
            == xl.distribution(TWO, learner, 3, of).pmf
        )


@pytest.mark.parametrize("of", [("error_jump",), ("cv_change", "overlap_change")])
def test_stability_under_a_table_of_losses(of, as_python):
    losses = [[1, -3], [Fraction(5, 2), 0]]
    expected = naive.distribution(
        TWO.joint, naive.histogram("random"), 3, of, loss=losses
    )
    assert_same(
        xl.distribution(TWO, xl.Histogram("random"), 3, of, scoring=losses), expected
    )


def test_a_changed_point_with_several_shared_examples_under_a_table_of_losses(
    as_python,
):
    coin, losses = xl.Problem.coin("1/3"), [[1, -3], [Fraction(5, 2), 0]]
    expected = naive.distribution(
        coin.joint, naive.histogram(), 5, ("overlap_change",), loss=losses
    )
    assert_same(
        xl.distribution(coin, xl.Histogram(), 5, ("overlap_change",), scoring=losses),
        expected,
    )


def test_the_mean_square_change_of_a_second_learner(as_python):
    both = xl.distribution(
        PROBLEMS[2], BOTH, 3, ("a.mean_square_change", "b.mean_square_change")
    )
    for who, learner in BOTH.items():
        alone = xl.distribution(PROBLEMS[2], learner, 3, "mean_square_change")
        assert both.marginal(f"{who}.mean_square_change").pmf == alone.pmf


def test_balanced_accuracy_of_folds_with_half_a_class_right(as_python):
    """A fold of three can score (1/2 + 0) / 2, whose denominator is above its size."""
    problem, of = xl.Problem.from_weights([[1, 2], [1, 0]]), ("a.kfold_2_mean",)
    expected = naive.compared(
        problem.joint, {"a": naive.histogram()}, 5, of, "balanced_accuracy"
    )
    assert_same(
        xl.distribution(
            problem, {"a": xl.Histogram()}, 5, of, scoring="balanced_accuracy"
        ),
        expected,
    )


def test_the_common_denominator_has_a_coin_for_each_point(as_python):
    """Machine code rebuilds the exact probabilities over that denominator."""
    arguments = (
        xl.Problem.from_weights([[1, 0], [0, 1], [1, 0]]),
        xl.Histogram("random"),
        2,
        "loo_risk",
    )
    denominator = denominator_of(Request.checked(*arguments))
    assert all(
        denominator % p.denominator == 0
        for p in xl.distribution(*arguments).pmf.values()
    )


def test_a_learner_under_two_names_has_two_coins(as_python):
    twice = dict.fromkeys("ab", xl.Majority("random"))
    found = xl.distribution(xl.Problem.coin(), twice, 1, "(a-b).loo_discordant")
    assert found.mean() == Fraction(1, 2)
    assert xl.validate(
        xl.simulate(xl.Problem.coin(), twice, 1, found.of, draws=200, seed=0), found
    )


@pytest.mark.parametrize(
    ("of", "scoring"),
    [
        (("a.loo", "b.loo", "c.loo"), "error"),
        (("b.loo", "a.true", "c.loo"), "error"),
        (("a.loo", "b.loo"), "f1"),
        (("a.loo", "b.loo", "(a-b).loo_discordant"), "error"),
        (("a.loo", "b.loo", "b.holdout_1"), [[0, 1], [3, 0]]),
    ],
)
def test_several_learners_that_all_toss_coins(of, scoring, as_python):
    names = {"a": "histogram random", "b": "thresholds random", "c": "majority random"}
    ours, twins = ours_and_twins(
        {who: name for who, name in names.items() if f"{who}." in str(of)}
    )
    m = 2 if len(of) > 2 else 3
    found = xl.distribution(TWO, ours, m, of, scoring=scoring, method="counts")
    assert_same(found, naive.compared(TWO.joint, twins, m, of, scoring))


def test_coins_that_outgrow_their_first_room(as_python):
    """A tie on 300 examples has more outcomes than the sparse law starts with."""
    options = {"m": 601, "class_sizes": (301, 300), "exact": False, "method": "counts"}
    call = partial(xl.distribution, xl.Problem.coin(), **options)
    both = call({"a": xl.Majority(), "b": xl.Majority("random")}, of=("a.loo", "b.loo"))
    assert_same(both.marginal("b.loo"), call(xl.Majority("random")))


def test_plain_questions_keep_the_fast_methods():
    learners = {"a": xl.ERM.thresholds(30), "b": xl.Histogram()}
    problem = xl.Problem.zipf(30)
    for of, method in (("a.loo_var", "a.loo-true"), "chain"), ("b.loo", "cells"):
        assert (
            xl.plan(problem, learners, 50, of, scoring="accuracy", exact=False).method
            == method
        )
    error, accuracy = (
        xl.moments(problem, xl.Histogram(), 20, ("loo", "true"), scoring=s)
        for s in ("error", "accuracy")
    )
    assert (accuracy.method, accuracy.mean("loo"), accuracy.cov()) == (
        "cells",
        1 - error.mean("loo"),
        error.cov(),
    )


def test_keys_too_wide_for_a_kernel(as_native):
    """The denominators of F1 on folds of 9 need more than 62 bits."""
    call = partial(
        xl.distribution, xl.Problem.coin("1/3"), xl.Majority(), 27, scoring="f1"
    )
    wide = call(("kfold_3_mean", "kfold_3_var"))
    assert wide.mean("kfold_3_mean") == call("holdout_9").mean()


def test_a_growing_product(as_native):
    """The sparse products outgrow their first room."""
    learners = {"a": xl.Histogram(), "b": xl.Majority()}
    of = ("a.kfold_5", "b.kfold_5", "(a-b).kfold_5_var")
    found = xl.distribution(TWO, learners, 25, of, exact=False)
    assert_same(
        found.marginal("a.kfold_5"), xl.distribution(TWO, xl.Histogram(), 25, "kfold_5")
    )


@pytest.mark.parametrize(
    "by",
    [
        "train",
        "loo",
        "lpo_2",
        "lpo_3",
        "kfold_2",
        "kfold_3_mean",
        "stratified_2",
        "stratified_2_mean",
        "holdout_2",
    ],
)
@pytest.mark.parametrize(
    "names",
    [
        ("majority last", "histogram first", "thresholds last"),
        ("sequence rule", "neighbors first"),
    ],
)
def test_select(by, names, as_python):
    ours, twins = zip(*(LEARNERS[name](2, 2) for name in names), strict=True)
    expected = naive.distribution(
        TWO.joint, naive.select(twins, by), 4, ("loo", "true")
    )
    assert_same(xl.distribution(TWO, xl.Select(ours, by), 4, ("loo", "true")), expected)


@pytest.mark.parametrize(
    "by", ["lpo_4", "kfold_3", "kfold_3_mean", "stratified_2_mean"]
)
def test_select_on_longer_samples(by):
    """Each training set is the one before less its last example, so only the length shows the change."""
    names = ("majority last", "histogram first", "thresholds last")
    draw = random.Random(0)
    ours, twins = zip(*(LEARNERS[name](2, 2) for name in names), strict=True)
    spec, twin = xl.Select(ours, by)._on(TWO), naive.select(twins, by)
    rule = spec.rule_for(False, Room(8, np.int64))
    for _ in range(25):
        longest = tuple(draw.choices(list(np.ndindex(2, 2)), k=8))
        for sample in longest, longest[:7], longest[:6]:
            counts = np.array(
                [[sample.count((x, y)) for y in range(2)] for x in range(2)]
            )
            given = OrderedSample(*np.array(sample).T) if spec.ordered else counts
            assert [
                tuple(rule.fit(given, x, np.zeros(2, np.int64)) for x in range(2))
            ] == [*twin(sample, 2, 2)]


def test_select_counts_each_fold_of_leave_p_out_once():
    """Here the choice turns on the number of ways to hold out two of four equal examples."""
    sample = (0, 0), *[(0, 1)] * 2, *[(1, 0)] * 4, (1, 1)
    (expected,) = naive.select([naive.majority(), naive.histogram()], "lpo_4")(
        sample, 2, 2
    )
    found = xl.Select(BOTH.values(), "lpo_4").predict([[1, 2], [4, 1]])
    assert tuple(chances.index(1) for chances in found) == expected


@pytest.mark.parametrize("by", ["loo", "stratified_2_mean"])
def test_select_compiled_within_another_and_beside_another(by, as_native, machine_code):
    (one, one_twin), (two, two_twin), (own, own_twin) = (
        LEARNERS[n](2, 2) for n in ("majority last", "histogram first", "count rule")
    )
    ours = {"a": xl.Select([own, xl.Select([one, two], "train")], by), "b": two}
    twins = {
        "a": naive.select([own_twin, naive.select([one_twin, two_twin], "train")], by),
        "b": two_twin,
    }
    of = "a.loo", "a.true-b.true"
    found = xl.distribution(TWO, ours, 5, of, exact=False)
    assert machine_code
    assert_same(found, naive.compared(TWO.joint, twins, 5, of))


def late_coin(counts, x):
    return (
        [1, 1]
        if counts[x, 0] == counts[x, 1] == 2
        else int(counts[x, 1] > counts[x, 0])
    )


def test_a_member_that_proves_to_toss_coins(as_python, tmp_path):
    learners = {"a": xl.Majority(), "b": xl.CountRule(late_coin)}
    of = ("a.true", "b.true")
    expected = naive.compared(
        TWO.joint, {"a": naive.majority(), "b": naive.count_rule(late_coin)}, 4, of
    )
    found = xl.distribution(TWO, learners, 4, of, checkpoint=tmp_path / "job")
    assert_same(found, expected)
    assert found.learner == learners
    assert xl.validate(xl.simulate(TWO, learners, 4, of, draws=500, seed=0), found)
    with pytest.raises(
        xl.ExactlooError,
        match=r"deterministic learners, but CountRule\(late_coin\) is random",
    ):
        xl.distribution(TWO, xl.Select(learners.values()), 6)


def test_a_member_that_needs_python(as_native):
    def halving(counts, x):
        return int(
            sum([2 ** -abs(q - x) * (counts[q, 1] - counts[q, 0]) for q in range(2)])
            > 0
        )

    learners = {"a": xl.Majority(), "b": xl.Select([xl.CountRule(halving)])}
    with pytest.warns(xl.ExactlooWarning, match="the rule halving runs as Python"):
        found = xl.distribution(TWO, learners, 4, ("a.loo", "b.loo"))
    assert_same(
        found,
        naive.compared(
            TWO.joint,
            {"a": naive.majority(), "b": naive.count_rule(halving)},
            4,
            found.of,
        ),
    )


class Votes(ClassifierMixin, BaseEstimator):
    """The histogram rule, or if not `local` the majority vote."""

    def __init__(self, local=True):
        self.local = local

    def fit(self, rows, ys):
        self.rows_, self.ys_, self.classes_ = rows[:, 0], ys, np.arange(2)
        return self

    def predict(self, rows):
        near = (self.ys_[(self.rows_ == x) | (not self.local)] for x in rows[:, 0])
        return np.array([int(2 * ys.sum() > len(ys)) for ys in near])


def over_every_sample(problem, m, function):
    """The law of what scikit-learn computes in floats, rounded to fractions."""
    law = Counter()
    cells = [(x, y) for x, y in np.ndindex(problem.shape) if problem.joint[x][y]]
    for sample in product(cells, repeat=m):
        xs, ys = np.array(sample).T
        values = tuple(
            Fraction(value).limit_denominator(10**4)
            for value in function(xs[:, None], ys)
        )
        law[values] += prod(problem.joint[x][y] for x, y in sample)
    return law


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "scoring", ["accuracy", "balanced_accuracy", "recall", "precision", "f1"]
)
def test_scores_are_those_of_scikit_learn(scoring, as_python):
    def scores(rows, ys):
        by_fold = cross_val_score(Votes(), rows, ys, cv=2, scoring=scoring)
        pooled = get_scorer(scoring)._score_func(
            ys, cross_val_predict(Votes(), rows, ys, cv=2)
        )
        return pooled, by_fold.mean(), by_fold.var(ddof=1)

    of = "stratified_2", "stratified_2_mean", "stratified_2_var"
    assert_same(
        xl.distribution(TWO, xl.Histogram(), 3, of, scoring=scoring),
        over_every_sample(TWO, 3, scores),
    )


@pytest.mark.parametrize(
    ("by", "folds"), [("loo", LeaveOneOut()), ("kfold_2_mean", KFold(2))]
)
def test_select_is_a_grid_search(by, folds, as_python):
    search = GridSearchCV(Votes(), {"local": [False, True]}, cv=folds)
    problem = xl.Problem.from_weights([[3, 0], [1, 2]])

    def nested(rows, ys):
        return [1 - cross_val_score(search, rows, ys, cv=LeaveOneOut()).mean()]

    found = xl.distribution(
        problem, xl.Select([xl.Majority(), xl.Histogram()], by), 4, ("loo",)
    )
    assert_same(found, over_every_sample(problem, 4, nested))


@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize("of", [("stratified_2", "true"), ("stratified_3_mean",)])
def test_stratified_folds_on_a_random_sample(problem, of, as_python):
    m = 1 + len(problem.labels) * (int(of[0][11]) - 1)
    found = xl.distribution(problem, xl.Histogram(), m, of, method="counts")
    if m < 6:
        assert_same(found, naive.distribution(problem.joint, naive.histogram(), m, of))
    assert xl.validate(
        xl.simulate(problem, xl.Histogram(), m, of, draws=300, seed=0), found
    )


@pytest.mark.parametrize(
    ("weights", "m", "sizes"),
    [([1, 1], 5, (3, 2)), ([1, 0, 2], 4, (1, 0, 3)), ([5, 3, 2], 7, (4, 2, 1))],
)
def test_proportional_class_sizes(weights, m, sizes):
    call = partial(
        xl.distribution, xl.Problem.from_weights([weights]), xl.Majority(), m
    )
    assert repr(call(class_sizes="proportional")) == repr(call(class_sizes=sizes))


@pytest.mark.parametrize(
    ("learner", "of", "options", "message"),
    [
        (BOTH, "c.loo", {}, "unknown learner 'c'.*choose from a, b"),
        (BOTH, "loo", {}, "say which one 'loo' is for, as in 'a.loo'"),
        (BOTH, "a.lo", {}, "unknown quantity 'a.lo'"),
        (BOTH, "(a-a).loo", {}, "with itself"),
        (BOTH, "a.loo_discordant", {}, "compares two learners"),
        (BOTH, "a.kfold_2-b.kfold_3", {}, "needs different fits"),
        (BOTH, ("a.loo", "b.cv_change"), {}, "need different fits"),
        ({}, "loo", {}, "empty mapping"),
        ({"k-NN": xl.Majority()}, "loo", {}, "letters, digits and _, not 'k-NN'"),
        ({"a": "majority"}, "a.loo", {}, r"learner\['a'\] must be a learner"),
        (xl.Majority(), "a.loo", {}, "the call's learner has no name"),
        (xl.Majority(), "holdout_2_var", {}, "only one fold"),
        (xl.Majority(), "lpo_4_var", {}, "there is one fold"),
        (xl.Majority(), "stratified_3", {}, "needs class_sizes, or m of at least 5"),
        (
            xl.Majority(),
            "cv_change",
            {"scoring": "f1"},
            "needs a scoring that is a mean loss",
        ),
        (xl.Majority(), "loo", {"scoring": "F1"}, "did you mean 'f1'"),
        (xl.Majority(), "loo", {"scoring": [[0, 1]]}, "as many rows and columns"),
        (xl.Majority(), "loo", {"scoring": [[0, "x"], [1, 0]]}, r"scoring\[0\]\[1\]"),
        (xl.Majority(), "loo", {"class_sizes": "equal"}, "or 'proportional'"),
        (xl.LeastSquares([1, 2]), "loo", {"scoring": "f1"}, "takes no scoring"),
    ],
)
def test_bad_input(learner, of, options, message):
    with pytest.raises(xl.ExactlooError, match=message):
        xl.distribution(TWO, learner, 4, of, **options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: xl.distribution(PROBLEMS[2], xl.Majority(), 4, scoring="f1"),
            "needs two labels.* has 3",
        ),
        (lambda: xl.Select([xl.Histogram("random")]), "is randomised"),
        (
            lambda: xl.distribution(
                TWO, xl.Select([xl.Gibbs([[0, 0], [1, 1]], base="1/2")]), 3
            ),
            "is randomised",
        ),
        (lambda: xl.Select([]), "at least one"),
        (lambda: xl.Select([xl.Majority], "loo"), r"learners\[0\] must be a learner"),
        (
            lambda: xl.Select([xl.Majority()], "true"),
            "by must be 'train' or an estimator",
        ),
        (
            lambda: xl.Select([xl.Majority()], "kfold5"),
            "such as 'loo' or 'kfold_5', not 'kfold5'",
        ),
        (lambda: xl.Select([xl.Majority()], "kfold_1"), "in by: .*kfold_1"),
        (lambda: xl.instability(TWO, BOTH, 4, "cv"), "must be a learner"),
        (
            lambda: xl.distribution(
                xl.Problem.zipf(20), xl.Histogram(), 4, "kfold_2_var"
            ),
            "Ways out: simulate",
        ),
        (
            lambda: xl.Select([xl.Majority()], "kfold_2").predict([[1, 2]]),
            "may depend on the order",
        ),
        (lambda: xl.Majority().predict([[1, -2]]), r"counts\[0\]\[1\]"),
        (lambda: xl.Majority().predict([[1, 2], [1]]), "a count for each label"),
    ],
)
def test_other_bad_input(call, message):
    with pytest.raises(xl.ExactlooError, match=message):
        call()


@pytest.mark.parametrize("name", sorted(LEARNERS.keys() - ORDERED))
def test_predict(name):
    learner, twin = LEARNERS[name](3, 2)
    for counts in (
        [[0, 0], [0, 0], [0, 0]],
        [[2, 1], [0, 0], [1, 1]],
        [[0, 1], [2, 2], [1, 0]],
    ):
        law = twin(
            tuple((x, y) for x, y in np.ndindex(3, 2) for _ in range(counts[x][y])),
            3,
            2,
        )
        assert learner.predict(counts) == [
            [sum(p for h, p in law.items() if h[x] == y) for y in (0, 1)]
            for x in range(3)
        ]


def test_irrational_chances_are_floats():
    ((zero, one),) = xl.Gibbs([[0], [1]], temperature=1).predict([[0, 2]])
    assert (one / zero, one + zero) == pytest.approx((np.e**2, 1), rel=1e-14, abs=0)
