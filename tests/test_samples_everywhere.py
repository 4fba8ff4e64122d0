"""Samples as users meet them: reading, errors, the permutation test, simulation, tables, files and
commands."""

import json
import math
import pickle
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import (
    KFold,
    LeaveOneOut,
    StratifiedKFold,
    cross_val_score,
    permutation_test_score,
)
from sklearn.tree import DecisionTreeClassifier

import exactloo as xl
from tests.compare import assert_same

pytestmark = pytest.mark.usefixtures("as_python")
EXAMPLES = Path(__file__).parents[1] / "examples"
COUNTS = [[4, 2], [2, 0], [0, 4]]
SAMPLE = xl.Sample(COUNTS)
X, Y = np.divmod(np.repeat(np.arange(6), np.ravel(COUNTS)), 2)


def test_every_reader_keeps_the_common_factor_of_the_counts(tmp_path):
    raw, table = tmp_path / "raw.csv", tmp_path / "table.csv"
    pd.DataFrame({"x": X, "id": range(12), "y": Y}).to_csv(raw, index=False)
    table.write_text("point,0,1,Total\n0,4.0,2,6\n1,2,0,2\n2,0,4,4\nTotal,6,6,12\n")
    made = [
        xl.Sample(np.array(COUNTS, float)),
        xl.Sample(pd.crosstab(X, Y, margins=True)),
        xl.Sample.from_data(X, Y),
        xl.Sample.from_data(pl.DataFrame({"x": X}), pl.Series(Y)),
        xl.Sample.read(raw, "y", "x"),
        xl.Sample.read(table),
        pickle.loads(pickle.dumps(SAMPLE)),
    ]
    assert {sample.counts for sample in made} == {SAMPLE.counts}
    assert SAMPLE.m == 12
    assert xl.Sample([[2, 1], [1, 0], [0, 2]]) != SAMPLE
    assert SAMPLE != SAMPLE.permuted() == SAMPLE.permuted().permuted()


def test_names_stay_text_in_html():
    assert "<b>" not in xl.Sample([[1, 2]], ["<b>", "y"], points=["<b>"])._repr_html_()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: xl.Sample([[1, 0.5]]),
            "whole counts, but the point 0 has 1/2 rows of the label 1",
        ),
        (lambda: xl.Sample([[0, 0]]), "counts are all zero"),
        (lambda: xl.Sample([[1, -1]]), "negative"),
        (lambda: xl.Sample([[10**9, 1]]), "at most"),
        (lambda: xl.Sample.from_data([1, None], [0, 1]), "missing value"),
        (lambda: xl.Sample.from_data([1, 2], [0, math.nan]), "missing value"),
        (
            lambda: xl.Sample.read(EXAMPLES / "problem.csv"),
            "problem.csv: a sample needs whole counts",
        ),
        *(
            (
                lambda of=of: xl.distribution(SAMPLE, xl.Histogram(), of=of),
                "no true error",
            )
            for of in (
                "true",
                "b632-true",
                "kfold_2_risk",
                "distance",
                "max_change",
                "deviation",
            )
        ),
        (lambda: xl.instability(SAMPLE, xl.Histogram(), 12, "cv"), "no true error"),
        (
            lambda: xl.distribution(SAMPLE, xl.Histogram(), 11),
            "m is 11, but the sample has 12 rows",
        ),
        (
            lambda: xl.distribution(SAMPLE, xl.Histogram(), "kfold_2"),
            "write of='kfold_2'",
        ),
        (lambda: xl.distribution(xl.Problem.coin(), xl.Histogram()), "m is missing"),
        (
            lambda: xl.distribution(SAMPLE, xl.Histogram(), class_sizes=(5, 7)),
            "has the class sizes",
        ),
        (
            lambda: xl.distribution(SAMPLE, xl.Histogram(), of="stratified_7"),
            "more folds than any class",
        ),
        (
            lambda: xl.distribution(SAMPLE, xl.ERM.thresholds(3), method="margins"),
            "not from a given sample",
        ),
        (
            lambda: xl.distribution(SAMPLE, xl.Histogram(), device="cuda"),
            "not from a given sample",
        ),
        (
            lambda: xl.moments(SAMPLE, xl.Histogram(), of="b632_10"),
            "only simulate draws 10 resamples",
        ),
        (lambda: xl.simulate(SAMPLE, xl.Histogram(), of="b632", draws=1), "b632_200"),
        (
            lambda: xl.simulate(SAMPLE, xl.Histogram(), of="bootstrap_0", draws=1),
            "at least 1 resample",
        ),
        (
            lambda: xl.simulate(
                SAMPLE, xl.Histogram(), of=("b632_1", "b632_2"), draws=1
            ),
            "one number of",
        ),
        (
            lambda: xl.distribution(xl.Problem.coin(), xl.Majority(), 1, "bootstrap"),
            "at least 2",
        ),
        (
            lambda: xl.distribution(
                xl.Problem.coin(), xl.Majority(), 3, ("b632", "distance")
            ),
            "stability",
        ),
        (
            lambda: xl.permutation_test(xl.Problem.coin(), xl.Majority()),
            "must be a Sample",
        ),
        (
            lambda: xl.permutation_test(SAMPLE.permuted(), xl.Majority()),
            "permuted already",
        ),
        (
            lambda: xl.permutation_test(SAMPLE, xl.Majority(), ("loo", "train")),
            "one quantity",
        ),
        (lambda: xl.permutation_test(SAMPLE, xl.Majority(), "loo_var"), "no score"),
        (
            lambda: xl.permutation_test(SAMPLE, xl.Histogram(), "kfold_2"),
            "a shuffle or a coin.*observed",
        ),
        (lambda: xl.Problem.zipf(4, 1, bayes_error=0.1), "not both"),
        (lambda: xl.Problem.zipf(4, bayes_error=0.6), "from 1e-12 to 1/2"),
        (lambda: xl.Problem.zipf(1, bayes_error=0.1), "1/2 on one point"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(xl.ExactlooError, match=message):
        call()


@pytest.mark.parametrize(
    ("of", "drawn"), [("kfold_5", "kfold_5"), ("b632", "b632_100")]
)
def test_too_many_distinct_rows(of, drawn):
    many = xl.Sample([[x % 3, 1] for x in range(40)])
    with pytest.raises(
        xl.TooLarge,
        match=f"simulate, which estimates {drawn} .*binning .* 40 distinct rows",
    ):
        xl.distribution(many, xl.Neighbors(3), of=of)


@pytest.mark.parametrize("points", [2, 3, 8, 33])
@pytest.mark.parametrize("error", ["1e-12", "0.1", "1/3", "1/2"])
def test_zipf_has_just_the_bayes_error(points, error):
    joint = xl.Problem.zipf(points, bayes_error=error).joint
    assert sum(map(min, joint)) == Fraction(error)
    alpha = math.log2(joint[0][0] / joint[1][0])
    assert [row[0] / joint[0][0] for row in joint] == pytest.approx(
        np.arange(1, points + 1) ** -alpha, rel=1e-12
    )


@pytest.mark.parametrize("scoring", ["error", "accuracy", [[1, 3], [3, 1]]], ids=str)
def test_the_p_value_counts_the_values_that_are_at_least_as_good(scoring):
    """Only tables with 0, 1, 5 or 6 ones at the first point have at most two held-out mistakes."""
    test = xl.permutation_test(
        xl.Sample([[5, 1], [1, 5]]), xl.Histogram(), scoring=scoring
    )
    assert test.p_value == Fraction(2 * (1 + 6 * 6), math.comb(12, 6))


def test_an_observed_float_keeps_its_tie():
    sample, exact = xl.Sample([[5, 1], [1, 5]]), Fraction(37, 462)
    for observed in 1 - 5 / 6, 1 / 6 + 1e-16, "1/6":
        assert (
            xl.permutation_test(sample, xl.Histogram(), observed=observed).p_value
            == exact
        )


def test_plots():
    ax = xl.permutation_test(SAMPLE, xl.Histogram(), scoring="f1").plot()
    assert list(ax.lines[-1].get_xdata()) == [0.8, 0.8]
    assert "permuted labels" in ax.get_title()
    assert "scoring f1" in ax.get_title()
    both = xl.distribution(
        SAMPLE, {"a": xl.Majority(), "b": xl.Histogram()}, of="a.loo-b.loo"
    ).plot()
    assert "a = Majority" in both.get_title()
    assert (
        "<lambda>"
        in xl.statistic(SAMPLE, lambda counts: counts[0, 0]).plot().get_title()
    )
    for each in ax, both:
        each.figure.clear()
    pytest.importorskip("matplotlib.pyplot").close("all")


@pytest.mark.parametrize(
    ("splitter", "of"),
    [(KFold, "kfold_3_mean"), (StratifiedKFold, "stratified_3_mean")],
)
def test_scikit_learns_shuffles_and_permutations(splitter, of):
    tree, x = DecisionTreeClassifier(random_state=0), X[:, None]
    scores = [
        cross_val_score(tree, x, Y, cv=splitter(3, shuffle=True, random_state=n)).mean()
        for n in range(60)
    ]
    assert xl.validate(
        scores, xl.distribution(SAMPLE, xl.Tree(), of=of, scoring="accuracy")
    )
    cv = splitter(3, shuffle=True, random_state=np.random.RandomState(0))
    score, permuted, _ = permutation_test_score(tree, x, Y, cv=cv, n_permutations=60)
    test = xl.permutation_test(
        SAMPLE, xl.Tree(), of, observed=score, scoring="accuracy"
    )
    assert test.observed in test.null.pmf
    assert xl.validate(permuted, test.null)


def test_labels_that_were_not_permuted_are_diagnosed():
    small = xl.Sample([[3, 0], [0, 3]])
    draws = xl.simulate(small, xl.Histogram(), of="kfold_2", draws=300, seed=0)
    null = xl.distribution(small.permuted(), xl.Histogram(), of="kfold_2")
    assert "labels not permuted" in xl.validate(draws, null).causes


def test_an_estimator_is_tried_only_on_rows_of_the_sample():
    class Strict(DecisionTreeClassifier):
        def fit(self, x, y):
            assert all(
                sum((x[:, 0] == at) & (y == label)) <= COUNTS[at][label]
                for at, label in np.ndindex(3, 2)
            )
            return super().fit(x, y)

    found = xl.distribution(
        SAMPLE, xl.Sklearn(Strict(random_state=0), symmetric=True), scoring="accuracy"
    )
    expected = cross_val_score(
        DecisionTreeClassifier(), X[:, None], Y, cv=LeaveOneOut()
    ).sum()
    assert found.pmf == {Fraction(int(expected), 12): 1}


@pytest.mark.parametrize(
    "source", [SAMPLE, SAMPLE.permuted()], ids=["shuffled", "permuted"]
)
def test_simulation(source):
    learner, of = xl.Histogram("random"), ("stratified_2", "train")
    draws = xl.simulate(source, learner, of=of, draws=2000, seed=0)
    assert xl.validate(draws, xl.distribution(source, learner, of=of))
    assert np.array_equal(
        draws[:50], xl.simulate(source, learner, of=of, draws=50, seed=0)
    )


def test_one_resample_is_tested_on_what_it_lacks():
    """Half of the resamples of two different labels repeat one, and then err on the other."""
    draws = xl.simulate(
        xl.Sample([[1, 1]]),
        xl.Majority(),
        of=("bootstrap_1", "b632_1"),
        draws=400,
        seed=0,
    )
    assert set(map(tuple, draws)) == {(0, 0.184), (1, 0.816)}
    assert abs(draws[:, 0].sum() - 200) < 5 * 10


def test_each_learner_is_fitted_on_each_resample_with_coins_of_its_own():
    """A row that a resample lacks is at a point without votes."""
    learners = {"a": xl.Majority(), "b": xl.Histogram("random")}
    of = "a.bootstrap_50", "b.bootstrap_50"
    majority, tossed = xl.simulate(
        xl.Sample([[0, 1]] * 3), learners, of=of, draws=20, seed=0
    ).T
    assert not majority.any()
    assert (
        abs(tossed.mean() - 1 / 2) < 5 * tossed.std() / math.sqrt(len(tossed)) < 1 / 8
    )


@pytest.mark.parametrize("scoring", ["error", "balanced_accuracy"])
def test_many_resamples_tend_to_the_bootstrap(scoring):
    small = xl.Sample([[2, 1], [1, 2]])
    learners = {"a": xl.Histogram("random"), "b": xl.Neighbors(3)}
    exact = xl.distribution(
        small, learners, of=("a.b632", "b.bootstrap"), scoring=scoring
    )
    draws = xl.simulate(
        small,
        learners,
        of=("a.b632_200", "b.bootstrap_200"),
        scoring=scoring,
        draws=40,
        seed=0,
    )
    for name, column in zip(exact.of, draws.T, strict=True):
        assert abs(column.mean() - exact.mean(name)) < 5 * column.std() / math.sqrt(
            len(column)
        )


def test_saved_files_and_tables(tmp_path):
    small = xl.Sample([[2, 0], [1, 1], [0, 1]])
    null = xl.distribution(small.permuted(), xl.Tree(), of=("loo", "train"))
    null.save(path := tmp_path / "null.json")
    assert json.loads(path.read_text())["version"] == 2
    assert_same(loaded := xl.load(path), null)
    assert (loaded.problem, repr(loaded)) == (small.permuted(), repr(null))
    table = xl.table(
        [small, small.permuted()], "tree", None, ["mean(loo)", "var(repeated_2_3)"]
    )
    assert [row["mean(loo)"] for row in table] == [Fraction(3, 5), null.mean("loo")]
    table.save(path)
    assert xl.load(path) == table
    assert xl.verify(path)


def test_a_checkpoint_tells_samples_apart(tmp_path):
    path = tmp_path / "job.ckpt"
    xl.distribution(SAMPLE, xl.Tree(), checkpoint=path)
    for other, sizes in (
        (SAMPLE.permuted(), None),
        (xl.Problem.from_weights(COUNTS), (6, 6)),
    ):
        with pytest.raises(xl.ExactlooError, match="another request"):
            xl.distribution(other, xl.Tree(), 12, class_sizes=sizes, checkpoint=path)


def test_a_permutation_test_is_shown_in_decimals():
    test = xl.permutation_test(SAMPLE, xl.Histogram())
    assert f"{float(test.p_value):.10g}" in repr(test)
    assert str(test.p_value) not in repr(test)


def test_commands(run, tmp_path):
    pd.DataFrame({"x": X, "y": Y}).to_csv(file := tmp_path / "rows.csv", index=False)
    test = xl.permutation_test(SAMPLE, xl.Histogram())
    common = "--label y --learner histogram --format csv --numbers fractions"
    for flag in "", "--sample":
        assert f"p-value,{test.p_value}" in run(
            f"permutation-test {flag} {common}", file
        ).stdout.replace("'", "")
    assert f"mean(loo),{test.null.mean()}" in run(
        f"moments --permuted {common}", file
    ).stdout.replace("'", "")
    assert f"mean(loo),{test.observed}" in run(
        f"moments --sample {common}", file
    ).stdout.replace("'", "")
    assert "add --sample" in run(f"moments {common}", file).stderr
    assert "must be a file" in run("moments coin --sample --learner majority").stderr
    study = tmp_path / "study.toml"
    problems = 'problems = [{file = "rows.csv", label = "y", permuted = true}]'
    study.write_text(f'{problems}\nlearners = "histogram"\ncolumns = "mean(loo)"')
    assert str(test.null.mean()) in run("table --numbers fractions", study).stdout
