"""`cv` and groups, as a user of scikit-learn meets them."""

import json
import pickle
import subprocess
import sys
from dataclasses import dataclass
from datetime import date
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection as ms
from sklearn.naive_bayes import CategoricalNB
from sklearn.tree import DecisionTreeClassifier

import exactloo as xl
from exactloo.results.output import render
from tests.compare import assert_same

pytestmark = [
    pytest.mark.usefixtures("as_python"),
    pytest.mark.filterwarnings("ignore:The groups parameter is ignored"),
]

X = [0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2]
Y = [0, 0, 0, 1, 0, 1, 1, 1, 0, 0, 1, 1]
GROUPS = [0, 1, 2] * 4
SAMPLE = xl.Sample.from_data(X, Y)
GROUPED = xl.Sample.from_data(X, Y, groups=GROUPS)
HISTOGRAM = xl.Histogram()
FORMAT_4 = Path(__file__).parent / "reference" / "format-4"


@pytest.mark.parametrize(
    ("sample", "cv", "observed", "p_value"),
    [
        (SAMPLE, 3, "2/3", "43/77"),
        (SAMPLE, ms.KFold(3), "1/2", "1"),
        (GROUPED, ms.LeaveOneGroupOut(), "7/12", "37/72"),
    ],
)
def test_the_limits_of_permutation_test_score(sample, cv, observed, p_value):
    test = xl.permutation_test(sample, HISTOGRAM, cv=cv, scoring="accuracy")
    assert (test.observed, test.p_value) == (Fraction(observed), Fraction(p_value))


def survey(labels):
    """Its labels and groups first appear in another order than their names have."""
    generator = np.random.default_rng(3)
    x = generator.integers(0, 3, (47, 3))
    noisy = x[:, 0] + generator.integers(0, 2, 47)
    groups = np.array(["site 10", "site 9", "b", "C", "a"])[
        generator.integers(0, 5, 47)
    ]
    return x, np.array(labels)[noisy % len(labels)], groups


SPLITTERS = [
    5,
    ms.KFold(4),
    ms.KFold(5, shuffle=True, random_state=1),
    ms.StratifiedKFold(4),
    ms.StratifiedKFold(3, shuffle=True, random_state=2),
    ms.RepeatedKFold(n_splits=3, n_repeats=2, random_state=3),
    ms.RepeatedStratifiedKFold(n_splits=2, n_repeats=3, random_state=4),
    ms.ShuffleSplit(3, test_size=10, train_size=30, random_state=5),
    ms.StratifiedShuffleSplit(3, test_size=0.3, random_state=6),
    ms.TimeSeriesSplit(3, gap=1),
    ms.PredefinedSplit(np.arange(47) % 4 - 1),
    ms.LeaveOneOut(),
    ms.GroupKFold(3),
    ms.GroupKFold(3, shuffle=True, random_state=7),
    ms.StratifiedGroupKFold(3),
    ms.GroupShuffleSplit(3, random_state=8),
    ms.LeaveOneGroupOut(),
    ms.LeavePGroupsOut(2),
]


class TestScoresEqualScikitLearns:
    @pytest.mark.parametrize("cv", SPLITTERS, ids=lambda cv: type(cv).__name__)
    def test_each_splitter(self, cv):
        x, y, groups = survey(["b", "C", "a"])
        theirs = ms.cross_val_score(
            CategoricalNB(min_categories=3), x, y, groups=groups, cv=cv
        )
        sample = xl.Sample.from_data(x, y, groups, labels=["C", "a", "b"])
        of = ["split_mean", "split_var"]
        ours = xl.distribution(
            sample, xl.NaiveBayes(), of=of, cv=cv, scoring="accuracy"
        )
        (found,) = ours.pmf
        assert found == pytest.approx((theirs.mean(), theirs.var(ddof=1)), 1e-12, 0)

    @pytest.mark.parametrize("scoring", ["f1", "balanced_accuracy", "precision"])
    def test_a_score_of_folds_on_many_distinct_rows(self, scoring):
        x = np.random.default_rng(0).normal(size=(90, 2))
        y = (x.sum(axis=1) > x[::-1, 0]).astype(int)
        tree = DecisionTreeClassifier(max_depth=2, random_state=0)
        theirs = ms.cross_val_score(tree, x, y, cv=4, scoring=scoring).mean()
        sample = xl.Sample.from_data(x, y)
        ours = xl.distribution(sample, xl.Sklearn(tree), cv=4, scoring=scoring)
        assert ours.mean() == pytest.approx(theirs, 1e-12, 0)

    def test_a_generator_and_masks(self):
        expected = xl.permutation_test(SAMPLE, HISTOGRAM, cv=ms.KFold(4)).null
        once = ms.KFold(4).split(X)
        assert_same(xl.permutation_test(SAMPLE, HISTOGRAM, cv=once).null, expected)
        fold_of = np.arange(12) // 3
        masks = [(fold_of != fold, fold_of == fold) for fold in range(4)]
        assert_same(xl.distribution(SAMPLE.permuted(), HISTOGRAM, cv=masks), expected)

    @pytest.mark.parametrize("names", [[2.0, 0.0, 1.0], [2.5, 0.5, 1.5]])
    def test_labels_that_are_stated_out_of_order(self, names):
        """This splitter shuffles the classes in their sorted order."""
        x, y, _ = survey(names)
        cv = ms.StratifiedShuffleSplit(3, test_size=0.3, random_state=6)
        sample = xl.Sample.from_data(x, y, labels=names)
        listed = list(cv.split(x, y.astype(int)))
        ours = xl.distribution(sample, xl.NaiveBayes(), cv=cv)
        assert ours.pmf == xl.distribution(sample, xl.NaiveBayes(), cv=listed).pmf

    @pytest.mark.parametrize(
        "names",
        [
            [0.5, 7.25, 9.5],
            [Fraction(1, 3), 5, 9],
            [date(2020, month, 1) for month in (1, 2, 3)],
            np.array(["2020", "2021", "2022"], "datetime64[ns]"),
        ],
        ids=["floats", "fractions", "dates", "datetime64"],
    )
    def test_a_splitter_gets_the_names_of_labels_and_groups(self, names):
        class Watched:
            def split(self, x, y, groups):
                assert list(y[:3]) == list(groups[:3]) == list(names)
                yield np.flatnonzero(groups < names[2]), [2]

        column = [*names, *names]
        sample = xl.Sample.from_data([0] * 6, column, column)
        assert xl.distribution(sample, HISTOGRAM, cv=Watched()).mean() == 1

    def test_a_splitter_that_reads_the_index(self, tmp_path):
        class ByDate:
            def split(self, x, y=None, *, groups=None):
                is_early = (x.index < 5) | (np.asarray(y) < 0)
                yield np.flatnonzero(is_early), np.flatnonzero(~is_early)

        frame = pd.DataFrame({"x": [None, *X], "y": [None, *Y]}, range(12, -1, -1))
        for sample in (
            xl.Sample.read(frame, "y", ["x"], missing="drop"),
            xl.Sample.from_data(frame[["x"]], frame["y"], missing="drop"),
        ):
            # The last five rows vote for 1, which four of the first seven lack.
            found = xl.distribution(sample, xl.Majority(), cv=ByDate())
            assert found.mean() == Fraction(4, 7)
        options = {"cv": ByDate(), "checkpoint": tmp_path / "job.ckpt"}
        xl.distribution(sample, xl.Majority(), **options)
        frame.index = frame.index[::-1]
        other = xl.Sample.from_data(frame[["x"]], frame["y"], missing="drop")
        with pytest.raises(xl.ExactlooError, match="another request"):
            xl.distribution(other, xl.Majority(), **options)

    def test_a_splitter_that_reads_the_features(self):
        class ByPoint:
            def split(self, x, y=None, groups=None):
                is_early = np.asarray(x["day"]) < 2
                yield np.flatnonzero(is_early), np.flatnonzero(~is_early)

        sample = xl.Sample.from_data(pd.DataFrame({"day": X}), Y)
        assert xl.distribution(sample, xl.Majority(), cv=ByPoint()).mean() == 0.5
        with pytest.raises(xl.ExactlooError, match="reads the features"):
            xl.distribution(xl.Problem.coin(), xl.Majority(), 6, cv=ByPoint())


def test_a_number_or_a_list_needs_no_scikit_learn():
    program = f"""
import sys
sys.modules["sklearn"] = None
import exactloo as xl
sample = xl.Sample.from_data({X}, {Y})
for cv in 3, [([0, 1, 4, 5], [2, 3, 6])]:
    print(xl.distribution(sample, xl.Histogram(), cv=cv).mean())
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True)
    assert done.stdout.split() == [b"1/3", b"2/3"], done.stderr


def test_folds_that_a_faster_method_knows():
    """On a problem the order is random, so shuffled folds are as good as any."""
    pair = xl.Problem.zipf(2), HISTOGRAM
    shuffled = ms.KFold(4, shuffle=True, random_state=0)
    found = xl.distribution(*pair, 9, ["split_mean", "split_risk"], cv=shuffled)
    assert found.pmf == xl.distribution(*pair, 9, ["kfold_4_mean", "kfold_4_risk"]).pmf
    assert found.method == "counts"
    large = xl.Sample.from_data(np.arange(600) % 30, np.arange(600) % 7 < 3)
    assert xl.plan(large.permuted(), HISTOGRAM, cv=ms.LeaveOneOut()).method == "cells"


class Unseeded:
    def __init__(self):
        self.generator = np.random.default_rng(0)

    def split(self, x, y, groups):
        order = self.generator.permutation(len(y))
        yield order[:6], order[6:]


class SeededTooEarly(Unseeded):
    random_state = None


@dataclass(frozen=True)
class Frozen:
    random_state: int | None = None

    def split(self, x, y, groups):
        return ms.KFold(2, shuffle=True, random_state=self.random_state).split(x)


class Dwindling:
    def split(self, x, y, groups):
        return [([0, 1], [2, 3])] * (1 + y[0])


class TestingTheOnes:
    __test__ = False

    def split(self, x, y, groups):
        return [([0, 1], 2 + np.flatnonzero(np.r_[y[2:-1], 1]))]


@pytest.mark.parametrize(
    ("cv", "cause"),
    [
        ([([0, 1], [12])], "test set of fold 0 .* index 12, which is out of range"),
        ([([0], [1]), ([-1], [2])], "training set of fold 1 .* -1, which is out of"),
        ([([0, 1], [])], "test set of fold 0 of cv is empty"),
        ([([], [1])], "training set of fold 0 of cv is empty"),
        ([([0.0], [1])], "must list indices"),
        ([([[0], [1, 2]], [1])], "must list indices"),
        ([([True, False], [1])], "a mask of all 12"),
        ([([0] * 13, [1])], "13 indices"),
        ([0, 1, 2] * 4, "each row's fold, pass PredefinedSplit"),
        ([[0, 1, 2]], "fold 0 of cv must be a pair"),
        ([], "no folds"),
        (1, "at least 2 folds"),
        (7, "only 6 rows, so it is too small to stratify into 7"),
        (ms.StratifiedKFold(7), "too small to stratify"),
        (ms.KFold(13), "more folds than examples"),
        (ms.GroupKFold(2), "groups="),
        (ms.StratifiedGroupKFold(2), "groups="),
        (ms.LeavePOut(12), "cannot split these rows"),
        *((cv, "must be a number of folds") for cv in (True, 2.5, "5", ms.KFold)),
        (ms.KFold(3, shuffle=True), "no fixed seed.*'kfold_3_mean'"),
        (ms.StratifiedKFold(3, shuffle=True), "'stratified_3_mean'"),
        (ms.RepeatedKFold(n_splits=2, n_repeats=3), "'repeated_2_3_mean'"),
        (ms.ShuffleSplit(4, test_size=3), "'shuffle_3_4_mean'"),
        (ms.ShuffleSplit(4, test_size=3, train_size=5), r"a random_state\. Ways out"),
        (ms.ShuffleSplit(2, random_state=np.random.RandomState(0)), "no fixed seed"),
        (Unseeded(), "other folds when it was asked again"),
        (SeededTooEarly(), "other folds when it was asked again"),
        (Frozen(), "no fixed seed"),
        (Dwindling(), "their number must not change"),
    ],
)
def test_bad_folds(cv, cause):
    with pytest.raises(xl.ExactlooError, match=cause):
        xl.distribution(SAMPLE.permuted(), HISTOGRAM, cv=cv)


@pytest.mark.parametrize(
    ("source", "arguments", "cause"),
    [
        (xl.Sample([[4, 4]]), {"cv": 4}, "made from counts.*'stratified_4_mean'"),
        (xl.Sample([[4, 4]]), {"cv": ms.KFold(2)}, "made from counts.*'kfold_2_mean'"),
        (SAMPLE, {"of": "split"}, "needs the folds, as in cv=5"),
        (SAMPLE, {"cv": 3, "groups": GROUPS}, r"from_data\(x, y, groups\)"),
        (SAMPLE, {"of": "loo", "cv": 3}, "no quantity uses it"),
        (SAMPLE, {"of": ["split", "kfold_3"], "cv": ms.KFold(3)}, "folds of its own"),
        (SAMPLE, {"of": "split_risk", "cv": 3}, "no true error"),
        (SAMPLE.permuted(), {"of": "split", "cv": TestingTheOnes()}, "be pooled"),
    ],
)
def test_bad_requests(source, arguments, cause):
    with pytest.raises(xl.ExactlooError, match=cause):
        xl.distribution(source, HISTOGRAM, **arguments)


def test_select_takes_no_split():
    with pytest.raises(xl.ExactlooError, match="by cannot be 'split'"):
        xl.Select([HISTOGRAM, xl.Majority()], by="split")


def test_one_class_that_is_too_small():
    sample = xl.Sample.from_data(X, ["rare"] * 2 + ["usual"] * 10)
    with pytest.raises(xl.ExactlooError, match="'rare' has only 2 rows"):
        xl.distribution(sample, HISTOGRAM, cv=3)
    with pytest.warns(xl.ExactlooWarning, match="some will lack it"):
        xl.distribution(sample, HISTOGRAM, cv=ms.StratifiedKFold(3))


def test_a_number_of_folds_on_real_targets_names_kfold():
    sample = xl.Sample.from_data(X, np.arange(12) / 8)
    with pytest.raises(xl.ExactlooError, match=r"folds; use KFold\(3\)"):
        xl.simulate(sample, xl.LeastSquares([0, 1, 2]), cv=3, draws=1)


def test_a_splitter_warns_once_and_not_for_each_permutation():
    sample = xl.Sample.from_data(X[:6], [1, 0, 0, 0, 0, 0])
    cv = ms.StratifiedKFold(2, shuffle=True, random_state=0)
    with pytest.warns(xl.ExactlooWarning, match="least populated") as caught:
        xl.permutation_test(sample, HISTOGRAM, cv=cv)
    assert len(caught) == 1


class TestRowsAndGroups:
    def test_the_same_counts_in_other_groups_are_another_sample(self):
        groups = [0, 0, 1, 1]
        apart = xl.Sample.from_data([0, 0, 1, 1], [0, 1, 0, 1], groups)
        across = xl.Sample.from_data([0, 1, 0, 1], [0, 1, 1, 0], groups)
        assert (apart.counts, apart.groups) == (across.counts, across.groups)
        assert apart != across

    def test_no_column_of_folds_is_not_taken_for_leave_one_out(self):
        with pytest.raises(xl.ExactlooError, match="no column of folds"):
            xl.permutation_test(SAMPLE, HISTOGRAM, cv=SAMPLE.folds)

    @pytest.mark.parametrize(("fold", "cause"), [(-1, "only -1"), (1, "only one fold")])
    def test_a_column_with_too_few_folds(self, fold, cause):
        frame = pd.DataFrame({"x": X, "y": Y, "fold": fold})
        sample = xl.Sample.read(frame, "y", folds="fold")
        with pytest.raises(xl.ExactlooError, match=cause):
            xl.distribution(sample, HISTOGRAM, cv=sample.folds)

    @pytest.mark.parametrize("slip", ["about 1", "inf"])
    def test_a_slip_in_the_column_of_folds_is_no_further_fold(self, slip, tmp_path):
        path = tmp_path / "rows.csv"
        frame = pd.DataFrame({"x": X, "y": Y, "fold": [slip, 2, 3, *[1, 2, 3] * 3]})
        frame.to_csv(path, index=False)
        with pytest.raises(xl.ExactlooError, match=slip):
            xl.Sample.read(path, "y", folds="fold")
        meant = xl.Sample.read(path, "y", folds="fold", order={"fold": [1, 2, 3, slip]})
        assert [len(test) for _, test in meant.folds] == [3, 4, 4, 1]

    def test_the_fold_minus_one_among_words(self):
        frame = pd.DataFrame({"x": X, "y": Y, "fold": ["a", "-1", "b"] * 4})
        folds = xl.Sample.read(frame, "y", folds="fold").folds
        assert [test.tolist() for _, test in folds] == [[0, 3, 6, 9], [2, 5, 8, 11]]

    def test_groups_of_the_wrong_length(self):
        with pytest.raises(xl.ExactlooError, match="groups has the wrong length"):
            xl.Sample.from_data(X, Y, groups=GROUPS[1:])

    def test_a_row_without_a_group(self):
        groups = [None, *GROUPS[1:]]
        with pytest.raises(xl.ExactlooError, match=r"groups\[0\] has a missing value"):
            xl.Sample.from_data(X, Y, groups)
        dropped = xl.Sample.from_data(X, Y, groups, missing="drop")
        assert dropped == xl.Sample.from_data(X[1:], Y[1:], GROUPS[1:])

    def test_stated_names_renumber_the_rows(self):
        sample = xl.Sample.from_data(X, Y, points=[2, 7, 0, 1], labels=[1, 0])
        found = xl.distribution(sample.permuted(), xl.Histogram("last"), cv=3)
        assert_same(found, xl.distribution(SAMPLE.permuted(), HISTOGRAM, cv=3))

    def test_a_frame(self):
        frame = pd.DataFrame({"site": GROUPS, "x": X, "y": Y})
        assert xl.Sample.read(frame, "y", groups="site") == GROUPED != SAMPLE
        both = xl.Sample.read(frame, "y", ["x", "site"], groups="site")
        assert (both.points[0], both.groups) == ((0, 0), tuple(GROUPS))

    @pytest.mark.parametrize(
        ("arguments", "cause"),
        [
            ({"groups": "site"}, "one row for each example"),
            ({"label": "y", "count": "x", "groups": "site"}, "one row for each"),
            ({"label": "y", "groups": "y"}, "both labels and groups"),
            ({"label": "y", "groups": "sites"}, "unknown column 'sites'"),
        ],
    )
    def test_bad_columns(self, arguments, cause):
        frame = pd.DataFrame({"site": GROUPS, "x": X, "y": Y})
        with pytest.raises(xl.ExactlooError, match=cause):
            xl.Sample.read(frame, **arguments)

    def test_draws_keep_labels_within_groups(self):
        sample = xl.Sample.from_data(X, Y, groups=Y).permuted()
        draws = xl.simulate(sample, HISTOGRAM, cv=3, draws=20, seed=0)
        assert set(draws) == {1 / 3}


class TestSaving:
    @pytest.mark.parametrize(
        "cv", [None, 3, ms.LeaveOneOut(), ms.TimeSeriesSplit(2), ms.LeaveOneGroupOut()]
    )
    def test_order_groups_and_folds_are_kept(self, cv, tmp_path):
        found = xl.distribution(GROUPED.permuted(), HISTOGRAM, cv=cv)
        found.save(tmp_path / "null.json")
        loaded = xl.load(tmp_path / "null.json")
        assert loaded._request == found._request
        assert repr(loaded) == repr(found)
        assert xl.verify(loaded).passed
        again = xl.distribution(loaded.problem, HISTOGRAM, cv=ms.LeaveOneGroupOut())
        assert again.cdf(Fraction(5, 12)) == Fraction(37, 72)

    def test_the_order_alone_needs_no_new_format(self, tmp_path):
        xl.distribution(SAMPLE, HISTOGRAM).save(tmp_path / "loo.json")
        assert json.loads((tmp_path / "loo.json").read_text())["version"] == 2
        sample = xl.load(tmp_path / "loo.json").problem
        assert xl.distribution(sample, HISTOGRAM, cv=3).mean() == Fraction(1, 3)

    def test_a_splitter_that_reads_labels_is_only_named(self, tmp_path):
        cv = ms.StratifiedKFold(2, shuffle=True, random_state=0)
        found = xl.distribution(GROUPED.permuted(), HISTOGRAM, cv=cv)
        assert_same(pickle.loads(pickle.dumps(found)), found)
        found.save(tmp_path / "null.json")
        assert repr(xl.load(tmp_path / "null.json")) == repr(found)
        with pytest.raises(xl.ExactlooError, match="cannot run it"):
            xl.verify(tmp_path / "null.json")

    def test_its_one_answer_on_the_own_labels_is_kept(self, tmp_path):
        cv = ms.StratifiedKFold(5, shuffle=True, random_state=0)
        xl.distribution(SAMPLE, HISTOGRAM, cv=cv).save(tmp_path / "own.json")
        assert xl.verify(tmp_path / "own.json").passed

    @pytest.mark.parametrize("name", ["stratified", "given-folds", "table"])
    def test_files_of_format_4(self, name):
        path = FORMAT_4 / f"{name}.json"
        assert xl.verify(path).passed
        assert json.loads(render(xl.load(path), "json")) == json.loads(path.read_text())


class TestCheckpoints:
    def seeded(seed):
        return ms.StratifiedKFold(2, shuffle=True, random_state=seed)

    @pytest.mark.parametrize(
        ("cv", "sample", "other_cv"),
        [
            (2, GROUPED, 3),
            (2, GROUPED, ms.KFold(2)),
            ([([0, 1], [2])], GROUPED, [([0, 1], [3])]),
            (seeded(0), GROUPED, seeded(1)),
            (2, xl.Sample.from_data(X[::-1], Y[::-1], GROUPS[::-1]), 2),
            (2, SAMPLE, 2),
            (None, xl.Sample.from_data(X, Y, sorted(GROUPS)), None),
        ],
    )
    def test_other_folds_rows_or_groups(self, cv, sample, other_cv, tmp_path):
        def null(sample, cv):
            path = tmp_path / "null.ckpt"
            return xl.distribution(sample.permuted(), HISTOGRAM, cv=cv, checkpoint=path)

        assert_same(null(GROUPED, cv), null(GROUPED, cv))
        with pytest.raises(xl.ExactlooError, match="another request"):
            null(sample, other_cv)


class TestCommands:
    @pytest.fixture
    def rows(self, tmp_path):
        path = tmp_path / "rows.csv"
        table = pd.DataFrame({"x": X, "y": Y, "site": GROUPS, "fold": GROUPS})
        table.to_csv(path, index=False)
        return path

    @pytest.mark.parametrize(
        ("options", "p_value"),
        [
            ("--features x --cv 3", "43/77"),
            ("--features x --cv 3 --draws 1e6 --seed 1", "43/77"),
            ("--groups site --cv fold", "37/72"),
            ("--groups site --cv column:site --features x", "37/72"),
        ],
    )
    def test_the_permutation_test(self, run, rows, options, p_value):
        line = "permutation-test --label y --learner histogram --numbers fractions"
        assert p_value in run(f"{line} {options}", rows).output

    def test_rows_that_are_dropped_or_never_tested(self, run, tmp_path):
        path = tmp_path / "rows.csv"
        path.write_text("x,y,fold\na,?,1\na,1,-1\na,1,-1\na,1,1\na,0,2\na,0,2\n")
        line = "distribution --sample --label y --learner majority --cv fold"
        done = run(f"{line} --missing drop --of split --format csv", path)
        assert done.output.splitlines()[1].startswith("1,1")

    def test_a_problem_takes_only_a_number(self, run):
        line = "simulate coin --learner majority -m 8 --draws 2 --format csv"
        assert run(f"{line} --cv 2").output.startswith("split_mean")
        for option in "--cv fold", "--groups site":
            assert "add --sample" in run(f"{line} {option}").output

    def test_groups_in_a_study(self, run, rows):
        study = rows.with_name("study.toml")
        entry = 'file = "rows.csv", label = "y", features = ["x"], groups = "site"'
        rest = 'learners = ["histogram"]\ncolumns = ["mean(loo)"]\n'
        study.write_text(f"problems = [{{{entry}, permuted = true}}]\n{rest}")
        mean = xl.distribution(GROUPED.permuted(), HISTOGRAM).mean()
        assert str(mean) in run("table --numbers fractions", study).output
        study.write_text(f"problems = [{{{entry}}}]\n{rest}")
        assert "sample = true" in run("table", study).output
