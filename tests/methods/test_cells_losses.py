"""The cells method under other losses than mistakes, and under given folds."""

import gc
import math
import statistics
import tracemalloc
from collections import Counter
from fractions import Fraction
from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import model_selection as ms

import exactloo as xl
from exactloo.methods.cells import series
from exactloo.methods.cells.losses import terms
from exactloo.methods.cells.losses.product import LossProduct
from exactloo.runtime.checkpoint import Checkpoint
from tests import naive
from tests.compare import assert_same, assert_same_moments
from tests.matrix import TIES

BALANCED = "balanced_accuracy"
COSTS = [[0, 1], [5, 0]]
VOTES = {xl.Histogram: naive.histogram, xl.Majority: naive.majority}


def cells(*arguments, **more):
    return xl.distribution(*arguments, method="cells", **more)


def noise(m, points, labels=2):
    """Rows whose labels have nothing to do with their points."""
    generator = np.random.default_rng(m)
    x = generator.integers(points, size=m)
    return xl.Sample.from_data(x, generator.permutation(np.arange(m) % 5 % labels))


def tables(labels):
    losses = st.sampled_from([0, 1, 3, 1000] if labels == 2 else [0, 1, 2])
    row = st.lists(losses, min_size=labels, max_size=labels)
    return st.lists(row, min_size=labels, max_size=labels)


def scorings(labels):
    binary = ["recall", "precision", "f1"] if labels == 2 else []
    return st.sampled_from([BALANCED, *binary]) | tables(labels)


def votes():
    return st.tuples(st.sampled_from(list(VOTES)), st.sampled_from(TIES))


@st.composite
def on_problems(draw):
    labels = draw(st.integers(2, 3))
    m = draw(st.integers(2, 5))
    row = st.lists(st.sampled_from([0, 1, 2, 10**30]), min_size=labels, max_size=labels)
    rows = st.lists(row, min_size=1, max_size=3)
    weights = draw(rows.filter(lambda rows: any(map(any, rows))))
    present = [y for y in range(labels) if any(row[y] for row in weights)]
    ys = draw(st.lists(st.sampled_from(present), min_size=m, max_size=m))
    sizes = draw(st.sampled_from([None, [ys.count(y) for y in range(labels)]]))
    kind, ties = draw(votes())
    of = ["loo", "true", ("loo", "train", "true"), "loo-train", "deviation", "loo_var"]
    return {
        "problem": xl.Problem.from_weights(weights),
        "learner": kind(ties),
        "m": m,
        "of": draw(st.sampled_from(of)),
        "class_sizes": sizes,
        "scoring": draw(scorings(labels) if sizes else tables(labels)),
    }


@st.composite
def on_rows(draw):
    """The points, the labels and the folds of some rows."""
    m = draw(st.integers(3, 6))

    def column(values):
        drawn = st.lists(st.integers(0, values - 1), min_size=m, max_size=m)
        varied = draw(drawn.filter(lambda column: len(set(column)) > 1))
        return np.unique(varied, return_inverse=True)[1].tolist()

    return column(3), column(draw(st.integers(2, 3))), column(3)


def pairs_of(folds):
    folds = np.array(folds)
    return [
        (np.flatnonzero(folds != j), np.flatnonzero(folds == j)) for j in set(folds)
    ]


def brute_force(x, y, folds, learner, scoring):
    """The law of (split, split_mean, train), over every permutation and coin."""
    shape = max(x) + 1, max(y) + 1
    rows = range(len(x))
    fits = [*pairs_of(folds), (rows, rows)]
    labellings = set(permutations(y))
    law = Counter()
    for ys in labellings:
        outcomes = []
        for train, test in fits:
            tested = Counter()
            for h, p in learner(tuple((x[i], ys[i]) for i in train), *shape).items():
                tested[tuple((ys[i], h[x[i]], 1) for i in test)] += p
            outcomes.append(tested.items())
        for outcome in product(*outcomes):
            (*held_out, training), chances = zip(*outcome, strict=True)
            scores = [Fraction(naive.score_of(scoring, fold)) for fold in held_out]
            pooled = naive.score_of(scoring, sum(held_out, ()))
            key = pooled, statistics.mean(scores), naive.score_of(scoring, training)
            law[key] += Fraction(math.prod(chances), len(labellings))
    return naive.in_order(law)


def assert_near_draws(law, draws):
    """By the inequality of Dvoretzky, Kiefer and Wolfowitz, at a level of 1e-9."""
    values = np.array([float(value) for value in law.pmf])
    drawn = np.searchsorted(np.sort(np.ravel(draws)), values + 1e-12) / len(draws)
    gap = np.abs(np.cumsum([float(p) for p in law.pmf.values()]) - drawn).max()
    assert gap < math.sqrt(math.log(2e9) / (2 * len(draws)))


@pytest.mark.usefixtures("as_python")
class TestSmall:
    @settings(max_examples=80)
    @given(on_problems())
    def test_a_problem_equals_counts(self, arguments):
        expected = xl.distribution(**arguments, method="counts")
        for exact in True, False:
            assert_same(cells(**arguments, exact=exact), expected)

    @pytest.mark.parametrize("ties", TIES)
    @pytest.mark.parametrize("scoring", [BALANCED, "recall", "f1", [[1, 2], [7, 0]]])
    def test_a_problem_equals_the_brute_force(self, scoring, ties):
        problem = xl.Problem.from_weights([[3, 1], [1, 2]])
        of = ("a.loo", "a.train", "a.true")
        twin = {"a": naive.histogram(ties)}
        expected = naive.compared(problem.joint, twin, 3, of, scoring, (2, 1))
        learner = {"a": xl.Histogram(ties)}
        found = cells(problem, learner, 3, of, scoring=scoring, class_sizes=(2, 1))
        assert_same(found, expected)

    @settings(max_examples=30)
    @given(on_rows(), votes(), st.data())
    def test_permuted_labels_equal_counts(self, rows, vote, data):
        x, y, _ = rows
        kind, ties = vote
        arguments = xl.Sample.from_data(x, y).permuted(), kind(ties), None
        options = {"of": ("loo", "train"), "scoring": data.draw(scorings(max(y) + 1))}
        expected = xl.distribution(*arguments, **options, method="counts")
        assert_same(cells(*arguments, **options), expected)

    @settings(max_examples=40)
    @given(on_rows(), votes(), st.data())
    def test_given_folds_equal_the_brute_force(self, rows, vote, data):
        x, y, folds = rows
        kind, ties = vote
        scoring = data.draw(st.just("accuracy") | scorings(max(y) + 1))
        law = brute_force(x, y, folds, VOTES[kind](ties), scoring)
        arguments = xl.Sample.from_data(x, y).permuted(), kind(ties), None
        options = {"cv": pairs_of(folds), "scoring": scoring}
        assert_same(cells(*arguments, "split", **options), naive.marginal(law, 0))
        if scoring == "accuracy" or not isinstance(scoring, str):
            mean = cells(*arguments, "split_mean", exact=False, **options)
            assert_same(mean, naive.marginal(law, 1))
        if scoring == "accuracy":
            joint = cells(*arguments, ("split", "split_mean", "train"), **options)
            assert_same(joint, law)

    @pytest.mark.parametrize("labels", [2, 3])
    def test_halving_the_product_over_folds(self, labels, monkeypatch):
        monkeypatch.setattr(terms, "_FEW_PRODUCTS", 0)
        arguments = noise(11 - labels, 2, labels).permuted(), xl.Histogram("last")
        expected = xl.distribution(*arguments, cv=ms.KFold(5), method="counts")
        assert_same(cells(*arguments, cv=ms.KFold(5)), expected)

    def test_tied_labels_that_cost_the_same(self):
        """Holding out one of (2, 1, 1) is a mistake with the chance 2/3."""
        arguments = xl.Problem.from_weights([[3, 1, 2]] * 2), xl.Histogram("random"), 4
        options = {"scoring": BALANCED, "class_sizes": (2, 1, 1)}
        expected = xl.distribution(*arguments, **options, method="counts")
        assert_same(cells(*arguments, **options), expected)

    def test_a_huge_loss_of_a_label_that_never_occurs(self):
        problem = xl.Problem.from_weights([[1, 2], [3, 1]])
        arguments = problem, xl.Histogram(), 3
        options = {"scoring": [[0, 1], [10**30, 0]], "class_sizes": (3, 0)}
        expected = xl.distribution(*arguments, **options, method="counts")
        assert_same(cells(*arguments, **options), expected)

    @pytest.mark.parametrize("method", ["cells", "counts"])
    def test_equal_losses_on_huge_weights(self, method):
        problem = xl.Problem.from_weights([[1, 1], [10**30, 1]])
        options = {"scoring": [[3, 3], [3, 3]], "method": method}
        assert xl.distribution(problem, xl.Histogram(), 2, "true", **options).pmf == {
            3: 1
        }

    @pytest.mark.parametrize("scoring", [BALANCED, "recall", [[1, 2], [7, 0]]])
    @pytest.mark.parametrize(
        "of", [("kfold_2", "loo", "train", "true"), ("stratified_2-true", "train")]
    )
    def test_moments_under_fixed_class_sizes(self, of, scoring):
        arguments = xl.Problem.from_weights([[3, 1], [1, 2]]), xl.Histogram("random"), 5
        options = {"of": of, "scoring": scoring, "class_sizes": (3, 2)}
        expected = xl.moments(*arguments, **options, method="counts")
        for exact in True, False:
            found = xl.moments(*arguments, **options, method="cells", exact=exact)
            assert_same_moments(found, expected)

    @pytest.mark.parametrize("exact", [True, False])
    @pytest.mark.parametrize(
        ("scoring", "sizes", "mean"),
        [([[1, 1], [3, 3]], (3, 1), 1.5), ([[0, 5], [2, 2]], (0, 4), 2)],
    )
    def test_moments_of_losses_that_no_prediction_changes(
        self, scoring, sizes, mean, exact
    ):
        options = {"scoring": scoring, "class_sizes": sizes, "exact": exact}
        found = xl.moments(
            xl.Problem.zipf(2), xl.Histogram(), 4, "kfold_2", method="cells", **options
        )
        assert (found.mean(), found.var()) == (mean, 0)

    def test_moments_of_balanced_accuracy_on_three_labels(self):
        problem = xl.Problem.from_weights([[3, 1, 1], [1, 2, 4]])
        arguments = problem, xl.Histogram("random"), 5, ("kfold_2", "true")
        options = {"scoring": BALANCED, "class_sizes": (2, 1, 2)}
        assert_same_moments(
            xl.moments(*arguments, **options, method="cells"),
            xl.moments(*arguments, **options, method="counts"),
        )

    @pytest.mark.parametrize("exact", [True, False])
    @pytest.mark.parametrize("stop", [0, 2, 3])
    def test_an_interrupted_job_resumes(self, stop, exact, tmp_path, monkeypatch):
        arguments = noise(14, 4).permuted(), xl.Histogram()
        options = {"cv": ms.KFold(3), "exact": exact, "checkpoint": tmp_path / "job"}
        expected = cells(*arguments, cv=ms.KFold(3), exact=exact)
        times = LossProduct._times
        steps = []

        def counted(*given):
            if len(steps) == stop:
                steps.append(None)
                raise KeyboardInterrupt
            steps.append(None)
            return times(*given)

        monkeypatch.setattr(Checkpoint, "due", True)
        monkeypatch.setattr(LossProduct, "_times", counted)
        with pytest.raises(KeyboardInterrupt):
            cells(*arguments, **options)
        assert cells(*arguments, **options).pmf == expected.pmf
        assert len(steps) == 4 + 1


class TestLarge:
    @pytest.mark.parametrize(
        "options",
        [{"scoring": BALANCED}, {"scoring": COSTS}, {"cv": ms.KFold(7)}],
        ids=["balanced", "costs", "folds"],
    )
    def test_floats_fractions_threads_and_draws_agree(self, options, monkeypatch):
        arguments = noise(150, 12).permuted(), xl.Histogram()
        exact = xl.distribution(*arguments, **options)
        assert exact.method == "cells"
        assert min(exact.pmf.values()) < 1e-25
        floats = xl.distribution(*arguments, **options, exact=False, workers=1)
        assert_same(floats, exact)
        monkeypatch.setattr(series, "chunks_for", lambda nanoseconds: 5)
        shares = []
        threaded = cells(
            *arguments, **options, exact=False, workers=3, progress=shares.append
        )
        assert threaded.pmf == floats.pmf
        assert len(shares) > 12
        assert shares[-1] == pytest.approx(1, rel=1e-9, abs=0)

    @pytest.mark.parametrize("scoring", ["error", "recall"])
    def test_the_roundings_of_equal_points_do_not_add_up(self, scoring):
        """Added up, they would be 5e-14 here, and over 1e-12 on 20,000 points."""
        arguments = xl.Sample([[1, 0]] * 500 + [[0, 2]] * 3).permuted(), xl.Histogram()
        floats = cells(*arguments, scoring=scoring, exact=False).pmf
        for value, p in cells(*arguments, scoring=scoring).pmf.items():
            assert floats[value] == pytest.approx(float(p), rel=1e-14, abs=0)

    def test_the_mean_on_a_problem_is_that_of_the_moments(self):
        arguments = xl.Problem.zipf(12), xl.Histogram(), 30
        options = {"scoring": BALANCED, "class_sizes": (19, 11), "exact": False}
        law = xl.distribution(*arguments, **options)
        assert law.method == "cells"
        assert_same_moments(xl.moments(*arguments, **options, method="cells"), law)

    def test_given_folds_are_near_refits(self):
        """The labels are permuted and the votes are counted here, in NumPy."""
        generator = np.random.default_rng(0)
        x = generator.integers(20, size=300)
        y = np.arange(300) % 3 == 0
        folds = generator.permutation(np.arange(300) % 7)
        ones = generator.permuted(np.tile(y, (20_000, 1)), axis=1)
        in_cell = np.eye(20 * 7)[7 * x + folds]
        held_out = (ones @ in_cell).reshape(-1, 20, 7)
        zeros = in_cell.sum(0).reshape(20, 7) - held_out
        margins = (held_out - zeros).sum(2, keepdims=True) - (held_out - zeros)
        mistakes = np.where(margins > 0, zeros, held_out).sum(1)
        sample = xl.Sample.from_data(x, y).permuted()
        law = xl.distribution(sample, xl.Histogram(), cv=pairs_of(folds), exact=False)
        assert_near_draws(law, (mistakes / np.bincount(folds)).mean(1))

    def test_balanced_accuracy_is_near_simulation(self):
        arguments = noise(200, 15).permuted(), xl.Histogram()
        law = xl.distribution(*arguments, scoring=BALANCED, exact=False)
        draws = xl.simulate(*arguments, scoring=BALANCED, draws=4000, seed=1)
        assert_near_draws(law, draws)


ROWS = noise(200, 10)
SHUFFLED = np.random.default_rng(0).permutation(200) % 5


@pytest.mark.parametrize(
    "cv",
    [
        ms.KFold(10),
        ms.KFold(7, shuffle=True, random_state=0),
        ms.PredefinedSplit(SHUFFLED),
        pairs_of(SHUFFLED),
        ms.LeaveOneOut(),
    ],
    ids=["KFold", "shuffled", "column", "list", "loo"],
)
def test_any_fixed_partition_is_chosen_by_itself(cv):
    plan = xl.plan(ROWS.permuted(), xl.Histogram(), cv=cv, scoring="accuracy")
    assert (plan.method, plan.seconds < 5) == ("cells", True)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"cv": 5}, "stratified"),
        (
            {"cv": ms.StratifiedKFold(5, shuffle=True, random_state=0)},
            "reads the labels",
        ),
        ({"cv": ms.TimeSeriesSplit(3)}, "test each row once"),
        ({"cv": ms.RepeatedKFold(n_repeats=2, random_state=0)}, "test each row once"),
        ({"cv": pairs_of(SHUFFLED)[1:]}, "test each row once"),
        ({"cv": [(a[1:], b) for a, b in pairs_of(SHUFFLED)]}, "all other rows"),
        ({"cv": [([], b) for _, b in pairs_of(SHUFFLED)]}, "all other rows|empty"),
        ({"cv": ms.KFold(5), "of": "split_var"}, "no variance of folds"),
        ({"cv": ms.KFold(5), "scoring": BALANCED}, "a score that is a ratio"),
        ({"cv": ms.KFold(5), "of": ("split", "loo")}, "no second estimator"),
    ],
)
def test_other_folds_are_refused(options, cause):
    with pytest.raises(xl.ExactlooError, match=cause):
        cells(ROWS.permuted(), xl.Histogram(), **options)


def test_groups_other_learners_and_random_class_sizes_are_refused():
    grouped = xl.Sample.from_data([0, 1, 0, 1], [0, 0, 1, 1], groups=[0, 1, 0, 1])
    with pytest.raises(xl.ExactlooError, match="within groups"):
        cells(grouped.permuted(), xl.Histogram(), cv=ms.KFold(2))
    with pytest.raises(xl.ExactlooError, match="its own votes"):
        cells(ROWS.permuted(), xl.Neighbors(1), cv=ms.KFold(2))
    with pytest.raises(xl.ExactlooError, match="nothing to multiply"):
        cells(ROWS, xl.Histogram(), scoring=BALANCED)
    with pytest.raises(xl.ExactlooError, match="needs class_sizes"):
        cells(xl.Problem.zipf(2), xl.Histogram(), 5, scoring=BALANCED)


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (xl.Problem.zipf(3), {"m": 10**400, "scoring": COSTS}),
        (xl.Problem.zipf(3), {"m": 10**20, "scoring": COSTS}),
        (xl.Problem.zipf(99), {"m": 50, "of": "deviation", "scoring": COSTS}),
        (xl.Sample([[10**6] * 2] * 9).permuted(), {"scoring": BALANCED}),
        (xl.Sample([[30] * 12] * 9).permuted(), {"scoring": BALANCED}),
        (noise(20_005, 30).permuted(), {"cv": ms.KFold(10)}),
    ],
)
def test_a_job_that_is_too_large_is_refused(source, options):
    with pytest.raises(xl.TooLarge):
        cells(source, xl.Histogram(), **options)


def test_the_tables_are_freed_without_the_garbage_collector():
    """Otherwise the next call's tables would come on top of them."""
    null = noise(300, 20).permuted()
    options = {"scoring": BALANCED, "exact": False, "workers": 1}
    cells(null, xl.Histogram(), **options)  # Compiling takes memory that stays.
    gc.disable()
    tracemalloc.start()
    try:
        cells(null, xl.Histogram(), **options)
        left, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert left < peak / 4
