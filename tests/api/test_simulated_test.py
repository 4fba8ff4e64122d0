"""`permutation_test` with `draws`."""

import pickle
import re
from concurrent.futures import ProcessPoolExecutor
from fractions import Fraction as F
from multiprocessing import get_context

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import model_selection as ms
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.naive_bayes import CategoricalNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import exactloo as xl
from exactloo.api import permutation_test as call_module
from exactloo.api.tasks import PermutationsTask
from exactloo.model.request import Request
from exactloo.results.output import FORMATS, render
from exactloo.simulation import job, squares

X = [0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2]
Y = [0, 0, 0, 1, 0, 1, 1, 1, 0, 0, 1, 1]
SMALL = xl.Sample.from_data(X, Y)
GROUPED = xl.Sample.from_data(X, Y, [0, 1, 2] * 4)

_rng = np.random.default_rng(0)
CATEGORIES = _rng.integers(0, 3, (60, 5))
LABELS = (CATEGORIES[:, 0] + _rng.integers(0, 6, 60) > 3).astype(int)
LARGER = xl.Sample.from_data(CATEGORIES, LABELS)


@pytest.fixture
def always_simulated(monkeypatch, as_python):
    def expense(agenda):
        return not isinstance(agenda, call_module._SimulatedAgenda)

    monkeypatch.setattr(call_module, "_expense", expense)


def on_larger(**arguments):
    arguments = {"cv": 3, "draws": 39, "seed": 1} | arguments
    return xl.permutation_test(LARGER, xl.NaiveBayes(), **arguments)


def hits_of(test):
    return round(test.p_value * (test.draws + 1)) - 1


# The two routes.


@pytest.mark.usefixtures("as_python")
def test_the_exact_test_is_taken_where_it_is_cheaper():
    test = xl.permutation_test(
        SMALL, xl.Histogram(), cv=3, scoring="accuracy", draws=10**7
    )
    assert (test.draws, test.observed, test.p_value) == (None, F(2, 3), F(43, 77))
    assert "simulated" not in repr(test)


@pytest.mark.usefixtures("always_simulated")
@pytest.mark.parametrize(
    ("sample", "arguments"),
    [
        (SMALL, {}),
        (SMALL, {"cv": 3, "scoring": "accuracy"}),
        (SMALL, {"cv": ms.KFold(5), "scoring": "f1"}),
        (SMALL, {"of": "kfold_3", "observed": 0.333}),
        (GROUPED, {"cv": ms.LeaveOneGroupOut(), "scoring": "accuracy"}),
        (GROUPED, {"scoring": [[0, 3], ["1/2", 0]]}),
    ],
)
def test_a_simulated_test_tends_to_the_exact_one(sample, arguments):
    exact = xl.permutation_test(sample, xl.Histogram(), **arguments)
    test = xl.permutation_test(sample, xl.Histogram(), draws=800, seed=0, **arguments)
    assert (test.draws, test.observed) == (800, exact.observed)
    assert set(test.null.pmf) <= set(exact.null.pmf)
    assert binomtest(hits_of(test), 800, float(exact.p_value)).pvalue > 1e-4


@pytest.mark.parametrize("cv", [None, 3, ms.KFold(3, shuffle=True)], ids=str)
def test_the_refusal_of_an_exact_test_names_draws_that_work(cv):
    with pytest.raises(xl.ExactlooError, match="simulates the test") as refusal:
        on_larger(cv=cv, draws=None, seed=None)
    draws = int(re.search(r"draws=(\d+)", str(refusal.value))[1])
    assert on_larger(cv=cv, draws=draws).draws == draws


def test_too_many_draws_are_refused():
    with pytest.raises(xl.ExactlooError, match="fewer draws, such as"):
        on_larger(draws=10**10)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"draws": 0}, "draws must be at least 1"),
        ({"draws": 2.5}, "draws must be a whole number"),
        ({"seed": -1}, "seed must be at least 0"),
        ({"draws": None}, "a seed is for a simulated test"),
        ({"seed": None, "checkpoint": "unused.ckpt"}, "needs a seed"),
        ({"observed": 83}, "outside the range"),
        (
            {"observed": 0.4, "cv": [(range(37), range(37, 60))]},
            "round to the observed",
        ),
    ],
)
@pytest.mark.usefixtures("as_python")
def test_bad_arguments(arguments, complaint):
    with pytest.raises(xl.ExactlooError, match=complaint):
        on_larger(**arguments)


# Ties.


@pytest.mark.usefixtures("always_simulated")
def test_values_that_floats_cannot_tell_apart_are_no_tie():
    """In floats, the two kinds of mistake would cost the same."""
    arguments = {"scoring": [[0, 10**30 + 1], [10**30, 0]], "draws": 300, "seed": 0}
    test = xl.permutation_test(SMALL, xl.Histogram(), cv=3, **arguments)
    null = test.null.pmf
    worse = [value for value in null if value > test.observed]
    assert float(test.observed) in map(float, worse)
    assert hits_of(test) == 300 - round(300 * sum(null[value] for value in worse))


@pytest.mark.usefixtures("as_python")
@pytest.mark.parametrize("scoring", ["accuracy", "balanced_accuracy", "f1"])
def test_scikit_learns_score_stands_for_the_exact_one(scoring):
    own = on_larger(scoring=scoring)
    scores = ms.cross_val_score(
        CategoricalNB(), CATEGORIES, LABELS, cv=3, scoring=scoring
    )
    for observed in scores.mean(), round(scores.mean(), 6):
        given = on_larger(scoring=scoring, observed=observed)
        assert (given.observed, given.p_value) == (own.observed, own.p_value)


@pytest.mark.usefixtures("as_python")
def test_a_possible_value_need_not_have_been_drawn():
    test = on_larger(observed=0.1)
    assert (test.observed, test.p_value) == (F(1, 10), 1 / 40)
    assert test.p_value.standard_error > 0


@pytest.mark.usefixtures("always_simulated")
def test_a_long_squared_loss_is_rounded_only_if_it_is_no_tie(monkeypatch):
    """One row in 18 has the label 1, so one draw in 18 is the sample itself."""
    x = np.random.default_rng(1).normal(size=(18, 2))
    y = np.eye(18)[4]
    sample = xl.Sample.from_data(x, y)
    found = []
    for short in 0, 10**9:
        monkeypatch.setattr(squares, "_SHORT", short)
        test = xl.permutation_test(
            sample, xl.LeastSquares(sample.points), draws=99, seed=0
        )
        found.append((test.observed, test.p_value))
    assert found[0] == found[1]
    model = LinearRegression(fit_intercept=False)
    predicted = ms.cross_val_predict(model, x, y, cv=ms.LeaveOneOut())
    assert float(test.observed) == pytest.approx(
        ((predicted - y) ** 2).mean(), 1e-12, 0
    )


# Least squares.


@pytest.mark.parametrize(("rows", "features"), [(8, 2), (24, 3), (20, 19)])
@pytest.mark.parametrize(
    "cv", [3, ms.KFold(5), ms.StratifiedShuffleSplit(2, test_size=3, random_state=0)]
)
def test_least_squares_takes_cv(rows, features, cv):
    x = np.random.default_rng(0).integers(0, 9, (rows, features))
    y = np.arange(rows) % 2 * 3 - 1
    sample = xl.Sample.from_data(x, y)
    learner = xl.LeastSquares(sample.points)
    losses = []
    for train, test in ms.check_cv(cv, y, classifier=True).split(x, y):
        w = np.linalg.lstsq(x[train], y[train], rcond=None)[0]
        losses.append((x[test] @ w - y[test]) ** 2)
    mean = np.mean([fold.mean() for fold in losses])
    loo = xl.simulate(sample, learner, draws=1, seed=0)[0]
    of = ["split", "split_mean", "loo"]
    (found,) = xl.simulate(sample, learner, of=of, cv=cv, draws=1, seed=0)
    assert found == pytest.approx([np.concatenate(losses).mean(), mean, loo], 1e-9, 0)
    test = xl.permutation_test(sample, learner, cv=cv, draws=3, seed=0)
    assert float(test.observed) == found[1]


def test_least_squares_with_as_many_targets_as_rows():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 99, (400, 3))
    sample = xl.Sample.from_data(x, 9999 * x[:, 0] + rng.permutation(400))
    test = xl.permutation_test(sample, xl.LeastSquares(sample.points), draws=9, seed=0)
    assert test.p_value == 1 / 10
    with pytest.raises(xl.ExactlooError, match="simulates the test"):
        xl.permutation_test(sample, xl.LeastSquares(sample.points))


# Shuffles and coins in the sample's own value.


@pytest.mark.usefixtures("as_python")
@pytest.mark.parametrize(
    ("sample", "learner", "arguments"),
    [
        (xl.Sample([[2, 1], [1, 2]]), xl.Histogram("random"), {"draws": 10**7}),
        (LARGER, xl.NaiveBayes(), {"of": "kfold_3", "draws": 3}),
        (LARGER, xl.NaiveBayes(), {"cv": ms.KFold(3, shuffle=True), "draws": 3}),
    ],
)
def test_the_seed_draws_an_observed_value_that_needs_chance(sample, learner, arguments):
    tests = [
        xl.permutation_test(sample, learner, seed=seed, **arguments)
        for seed in (0, 0, 1, 2, 3, 4, 5)
    ]
    assert tests[0] == tests[1]
    assert len({test.observed for test in tests}) > 1
    assert "on one draw of its shuffles and coins, by seed 5" in repr(tests[-1])


# The result.


@pytest.mark.usefixtures("as_python")
def test_every_view_says_that_it_is_simulated(tmp_path):
    test = on_larger()
    assert pickle.loads(pickle.dumps(test)) == test
    assert "shuffles" not in repr(test)
    assert re.search(r"p-value +0\.\d+ ± 0\.\d+", repr(test))
    for result in test, test.null, abs(test.null):
        assert "simulated, 39 draws" in repr(result)
        assert "simulated, 39 draws" in result._repr_html_()
    for format in FORMATS:
        assert re.search(r"±|\\pm|value se", render(test, format))
    assert "simulated probability" in render(test.null, "csv")
    assert "simulated probability" in test.null.to_pandas()
    for ax in test.plot(), test.null.plot():
        assert "simulated from 39 draws" in ax.get_legend().get_texts()[0].get_text()
    with pytest.raises(xl.ExactlooError, match="simulated null"):
        test.null.save(tmp_path / "null.json")
    with pytest.raises(xl.ExactlooError, match="simulated"):
        xl.validate([0.5], test.null)


@pytest.mark.usefixtures("as_python")
def test_the_view_gives_a_seed_that_repeats_the_test():
    test = on_larger(seed=None)
    seed = int(re.search(r"seed +(\d+)", repr(test))[1])
    assert on_larger(seed=seed) == test


@pytest.mark.usefixtures("as_python")
def test_one_draw_has_a_view():
    assert "in every draw" in repr(on_larger(draws=1))


@pytest.mark.usefixtures("as_python")
def test_the_command(run, tmp_path):
    file = tmp_path / "rows.csv"
    rows = np.column_stack([CATEGORIES, LABELS])
    np.savetxt(file, rows, "%d", ",", header="a,b,c,d,e,y", comments="")
    line = "permutation-test --label y --learner naive_bayes --cv 3 --draws 39 --seed 1"
    assert repr(on_larger()).split("result")[1] in run(line, file).stdout


def test_the_estimate_for_an_estimator_grows_with_the_data():
    def seconds(rows, features):
        x = np.random.default_rng(0).integers(0, 999, (rows, features))
        sample = xl.Sample.from_data(x, np.arange(rows) % 2).permuted()
        learner = xl.Sklearn(DecisionTreeClassifier())
        request = Request.checked(sample, learner, None, None, cv=5, exact=False)
        return PermutationsTask(request, 99, 0).cost.nanoseconds / 1e9

    assert seconds(1000, 30) > 4 * seconds(1000, 1) > 4 * seconds(100, 1)


# Running.


@pytest.mark.usefixtures("as_python")
def test_chunks_checkpoints_and_processes_change_nothing(monkeypatch, tmp_path):
    whole = on_larger()
    monkeypatch.setattr(job, "_CHUNK_NUMBERS", 500)
    shares = []

    def interrupt(share):
        if share > 0.4:
            raise KeyboardInterrupt

    checkpoint = tmp_path / "test.ckpt"
    with pytest.raises(KeyboardInterrupt):
        on_larger(checkpoint=checkpoint, progress=interrupt)
    with pytest.raises(xl.ExactlooError, match="another"):
        on_larger(checkpoint=checkpoint, seed=2)
    monkeypatch.setattr(call_module, "_expense", lambda agenda: 0)
    assert on_larger(checkpoint=checkpoint, progress=shares.append) == whole
    assert min(filter(None, shares)) > 0.4
    assert shares[-1] == 1
    monkeypatch.undo()
    monkeypatch.setattr(job, "_CHUNK_NUMBERS", 500)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert on_larger(executor=pool, draws=9) == on_larger(draws=9)


# Real sizes, in machine code.


@pytest.fixture(scope="module")
def real():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 50, (1000, 30)) + rng.integers(0, 64, (1000, 30)) / 64
    y = (x[:, 0] + rng.normal(0, 15, 1000) > 25).astype(int)
    return x, y, xl.Sample.from_data(x, y)


@pytest.mark.parametrize(
    ("learner", "peer"),
    [
        (xl.Neighbors(5), KNeighborsClassifier()),
        (xl.Tree(max_depth=2), DecisionTreeClassifier(max_depth=2)),
        (xl.Sklearn(RidgeClassifier()), RidgeClassifier()),
    ],
    ids=["neighbors", "tree", "sklearn"],
)
@pytest.mark.usefixtures("as_native")
def test_a_thousand_rows_of_thirty_features(real, learner, peer):
    x, y, sample = real
    draws = 4 if isinstance(learner, xl.Sklearn) else 99
    arguments = {"cv": 5, "scoring": "accuracy", "draws": draws, "seed": 0}
    test = xl.permutation_test(sample, learner, workers=1, **arguments)
    theirs = ms.cross_val_score(peer, x, y, cv=5).mean()
    assert float(test.observed) == pytest.approx(theirs, 1e-14, 0)
    assert test.p_value == 1 / (draws + 1)
    assert xl.permutation_test(sample, learner, workers=3, **arguments) == test


@pytest.mark.parametrize("learner", [xl.NaiveBayes(), xl.Tree()])
def test_machine_code_gives_pythons_draws(request, machine_code, learner):
    found = []
    for arithmetic in "as_python", "as_native":
        request.getfixturevalue(arithmetic)
        found.append(xl.permutation_test(LARGER, learner, draws=2, seed=0))
    assert found[0] == found[1]
    assert set(machine_code) == {"refit"}
