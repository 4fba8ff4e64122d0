"""k-fold, stratified folds, leave-p-out and holdout, against scikit-learn, the brute force and identities."""

import math
from collections import Counter
from fractions import Fraction
from itertools import permutations, product

import numpy as np
import pytest
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import (
    KFold,
    LeavePOut,
    PredefinedSplit,
    RepeatedStratifiedKFold,
    StratifiedKFold,
    cross_val_score,
)

import exactloo as xl
from exactloo.methods.shared.allocations import allocations
from tests import naive
from tests.compare import assert_same
from tests.matrix import LEARNERS, latest

COIN = xl.Problem.coin(), xl.Majority()


class Fitted(ClassifierMixin, BaseEstimator):
    """A deterministic learner of the brute force, as a classifier of the points in column 0."""

    def __init__(self, learner, shape):
        self.learner, self.shape = learner, shape

    def fit(self, rows, ys):
        (self.hypothesis_,) = self.learner(
            tuple(zip(rows[:, 0].tolist(), ys.tolist(), strict=True)), *self.shape
        )
        return self

    def predict(self, rows):
        return np.array(self.hypothesis_)[rows[:, 0]]


def by_scikit_learn(problem, twin, m, splitter, sizes):
    """The laws of the pooled error and of the mean of the folds' errors, over every ordered sample."""
    cells = {
        (x, y): p for x, row in enumerate(problem.joint) for y, p in enumerate(row) if p
    }
    pooled, mean = Counter(), Counter()
    for sample in product(cells, repeat=m):
        xs, ys = np.array(sample).T
        if sizes is None or tuple(np.bincount(ys, minlength=len(sizes))) == sizes:
            with sklearn.config_context(skip_parameter_validation=True):
                scores = cross_val_score(
                    Fitted(twin, problem.shape),
                    xs[:, None],
                    ys,
                    cv=splitter,
                    scoring=lambda model, rows, ys: np.mean(model.predict(rows) == ys),
                )
            lengths = [len(test) for _, test in splitter.split(xs, ys)]
            mistakes = round(float((1 - scores) @ lengths))
            chance = math.prod(map(cells.get, sample))
            pooled[Fraction(mistakes, sum(lengths))] += chance
            mean[Fraction(1 - scores.mean()).limit_denominator(1000)] += chance
    return [
        {value: p / law.total() for value, p in law.items()} for law in (pooled, mean)
    ]


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("ordered", [False, True], ids=["histogram", "latest"])
@pytest.mark.parametrize(
    ("name", "splitter", "weights", "m", "sizes"),
    [
        ("kfold_2", KFold(2), [[3, 1], [0, 2]], 5, (2, 3)),
        ("kfold_3", KFold(3), [[3, 1], [0, 2]], 4, None),
        ("stratified_2", StratifiedKFold(2), [[3, 1], [0, 2]], 5, (2, 3)),
        ("stratified_3", StratifiedKFold(3), [[3, 1], [0, 2]], 5, (3, 2)),
        ("stratified_3", StratifiedKFold(3), [[1, 2, 3]], 7, (1, 4, 2)),
        ("lpo_2", LeavePOut(2), [[3, 1], [0, 2]], 4, None),
        ("holdout_2", PredefinedSplit([-1, -1, -1, 0, 0]), [[3, 1], [0, 2]], 5, (3, 2)),
    ],
    ids=str,
)
def test_against_scikit_learn(name, splitter, weights, m, sizes, ordered, as_python):
    problem = xl.Problem.from_weights(weights)
    learner = xl.SequenceRule(latest) if ordered else xl.Histogram()
    twin = naive.sequence_rule(latest) if ordered else naive.histogram()
    pooled, mean = by_scikit_learn(problem, twin, m, splitter, sizes)
    expected = {
        name: pooled,
        f"{name}_mean" if name.startswith(("kfold", "stratified")) else name: mean,
    }
    for of, method in product(
        expected, ["sequences"] if ordered else ["sequences", "counts"]
    ):
        assert_same(
            xl.distribution(problem, learner, m, of, class_sizes=sizes, method=method),
            expected[of],
        )


@st.composite
def requests(draw):
    weights = draw(
        st.sampled_from(
            [[[3, 1], [0, 2]], [[1, 2, 3]], [[0, 1, 2], [0, 0, 0], [1, 0, 0]], [[0, 1]]]
        )
    )
    problem, m = xl.Problem.from_weights(weights), draw(st.integers(2, 6))
    labels = np.flatnonzero(np.sum(weights, axis=0)).tolist()
    sizes = np.bincount(
        draw(st.lists(st.sampled_from(labels), min_size=m, max_size=m)),
        minlength=len(weights[0]),
    )
    family = draw(
        st.sampled_from(
            [
                "kfold_#",
                "kfold_#_mean",
                "stratified_#",
                "stratified_#_mean",
                "lpo_#",
                "holdout_#",
            ]
        )
    )
    stratified = family.startswith("stratified") and max(sizes) > 1
    name = (family if stratified else family.replace("stratified", "kfold")).replace(
        "#", str(draw(st.integers(2, max(sizes) if stratified else m)))
    )
    of = draw(st.sampled_from([(name,), (f"{name}-true", "train")]))
    learners = [
        name for name in LEARNERS if "sequence" not in name and "plane" not in name
    ]
    fixed = (
        tuple(sizes.tolist()) if stratified or m > 5 or draw(st.booleans()) else None
    )
    return (
        problem,
        LEARNERS[draw(st.sampled_from(learners))](*problem.shape),
        m,
        of,
        fixed,
    )


@pytest.mark.filterwarnings("ignore:the rule urn runs as Python")
@settings(max_examples=100)
@given(requests())
def test_against_the_brute_force(request):
    problem, (learner, twin), m, of, sizes = request
    expected = naive.distribution(problem.joint, twin, m, of, sizes)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("exactloo.runtime.prices.PYTHON_SLOWNESS", 0)
        for exact in True, False:
            result = xl.distribution(
                problem, learner, m, of, class_sizes=sizes, method="counts", exact=exact
            )
            assert_same(result, expected)


@pytest.mark.parametrize(
    ("sizes", "k"),
    [((1, 4, 2), 3), ((3, 5, 6, 2), 4), ((7, 3, 3, 4, 5), 5), ((4, 3), 2)],
)
def test_allocations_mix_over_the_order_of_the_classes(sizes, k):
    expected = Counter()
    for order in permutations(range(len(sizes))):
        line = [y for y in order for _ in range(sizes[y])]
        chance = math.prod(Fraction(sizes[y], len(line) - line.index(y)) for y in order)
        expected[
            tuple(
                sorted(
                    tuple(map(line[fold::k].count, range(len(sizes))))
                    for fold in range(k)
                )
            )
        ] += chance
    assert {
        tuple(sorted(folds)): p for folds, p in allocations(sizes, k).items()
    } == expected


@pytest.mark.parametrize(
    ("name", "weights", "m", "sizes"),
    [
        ("kfold_5", [[3, 1], [0, 2]], 12, None),
        ("kfold_7", [[1, 1]], 23, (11, 12)),
        ("kfold_4_mean", [[3, 1], [1, 2]], 10, (6, 4)),
        ("stratified_5", [[3, 1, 0], [0, 2, 1], [1, 0, 0]], 18, (7, 8, 3)),
        ("stratified_4_mean", [[3, 1, 1, 1], [1, 0, 0, 0]], 15, (5, 3, 6, 1)),
        ("stratified_2", [[3, 1, 2], [1, 2, 0]], 15, (3, 5, 7)),
        ("holdout_7", [[3, 1], [1, 2]], 16, (9, 7)),
        ("lpo_3", [[3, 1], [0, 2]], 9, None),
    ],
)
def test_residues_agree_with_rationals(name, weights, m, sizes, monkeypatch):
    """Residues give the right fractions only if the denominator covers the coins and the labels' orders."""
    problem, results = xl.Problem.from_weights(weights), []
    learner, _ = LEARNERS["erm random"](*problem.shape)
    for slowness in 0, 10**6:
        monkeypatch.setattr("exactloo.runtime.prices.PYTHON_SLOWNESS", slowness)
        results.append(
            xl.distribution(
                problem, learner, m, (name, "true"), class_sizes=sizes, method="counts"
            )
        )
    assert_same(*results)


def test_compiled_sequences(as_native):
    problem = xl.Problem.from_weights([[3, 1, 0], [0, 2, 1]])
    learner, twin = LEARNERS["histogram random"](*problem.shape)
    of, sizes = ("stratified_3_mean", "true"), (1, 3, 1)
    result = xl.distribution(
        problem, learner, 5, of, class_sizes=sizes, method="sequences"
    )
    assert_same(result, naive.distribution(problem.joint, twin, 5, of, sizes))


@pytest.mark.parametrize(
    ("k", "expected"),
    [
        (2, "203/6144"),
        (3, "223/6144"),
        (4, "1007/24576"),
        (6, "571/12288"),
        (12, "949/12288"),
    ],
)
def test_mean_squared_error_on_the_coin(k, expected, as_python):
    gap = xl.distribution(*COIN, 12, f"kfold_{k}-true")
    assert sum(value**2 * p for value, p in gap.pmf.items()) == Fraction(expected)


@pytest.mark.parametrize(
    ("name", "m", "trained"),
    [
        ("kfold_5", 20, 16),
        ("kfold_10", 30, 27),
        ("holdout_9", 24, 15),
        ("lpo_2", 14, 12),
    ],
)
def test_the_mean_is_the_true_error_of_a_smaller_sample(name, m, trained, request):
    problem, learner = xl.Problem.zipf(2), xl.ERM.thresholds(2, "random")
    expected = xl.distribution(
        problem, learner, trained, "true", method="counts"
    ).mean()
    request.getfixturevalue("as_native")
    assert xl.distribution(problem, learner, m, name, workers=2).mean() == expected


def test_many_folds_do_not_underflow():
    """Any fit errs half of the time on a fair coin."""
    result = xl.distribution(
        xl.Problem.coin(),
        xl.Majority("random"),
        1200,
        "kfold_600",
        exact=False,
        method="counts",
    )
    assert result.mean() == pytest.approx(0.5, rel=1e-12, abs=0)


def test_more_folds_than_64_bits_can_count():
    """All 80 examples have the label 1 but one, which majority never predicts."""
    result = xl.distribution(*COIN, 80, "lpo_40", class_sizes=(1, 79))
    assert result.pmf == {Fraction(1, 80): 1}


@pytest.mark.parametrize(
    ("learner", "m", "name"),
    [
        ("majority random", 6, "kfold_3"),
        ("histogram random", 4, "kfold_3"),
        ("majority first", 7, "kfold_3_mean"),
    ],
)
def test_folds_that_agree_are_still_dealt_if_they_toss_or_differ_in_worth(
    learner, m, name, as_python
):
    problem = xl.Problem.coin("2/5")
    learner, twin = LEARNERS[learner](*problem.shape)
    result = xl.distribution(problem, learner, m, (name,), method="counts")
    assert_same(result, naive.distribution(problem.joint, twin, m, (name,)))


def test_a_splitters_small_folds_have_few_scores(as_python):
    """Were each fold taken to be as large as the sample, this would be refused."""
    sample = xl.Sample.from_data([0, 0, 1, 1, 1, 2, 0], [0, 1, 1, 0, 1, 0, 0])
    found = xl.distribution(
        sample.permuted(),
        xl.Histogram("random"),
        of=("split", "split_mean", "split_var"),
        cv=RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0),
        scoring="balanced_accuracy",
    )
    assert 100 < len(found.pmf) < 1000
