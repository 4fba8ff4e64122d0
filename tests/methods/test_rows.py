"""Exact laws under `cv` and within groups, against a sum over every permutation."""

import statistics
from collections import Counter
from contextlib import suppress
from fractions import Fraction
from functools import partial
from itertools import permutations, product
from math import comb, prod

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import model_selection as ms

import exactloo as xl
from exactloo.methods.rows import groups as listing
from exactloo.methods.shared import enumeration
from tests import naive
from tests.compare import assert_same, assert_same_moments

X = [0, 0, 1, 1, 1, 2, 0]
Y = [0, 1, 1, 0, 1, 0, 0]
GROUPS = [0, 0, 1, 1, 1, 1, 0]
CUTS = naive.thresholds(3)


def last_label(xs, ys, x):
    return ys[-1] if len(ys) else 0


def naive_last_label(sample, points, labels):
    return {(sample[-1][1] if sample else 0,) * points: 1}


def by_share(counts, x):
    return counts[x] + 1


def naive_by_share(sample, points, labels):
    coins = [
        naive.normalised((y, Fraction(sample.count((x, y)) + 1)) for y in range(labels))
        for x in range(points)
    ]
    return naive.pointwise(coins)


LEARNERS = {
    "histogram": (xl.Histogram(), naive.histogram()),
    "coins": (xl.Histogram("random"), naive.histogram("random")),
    "erm": (xl.ERM(CUTS, "random"), naive.erm(CUTS, "random")),
    "gibbs": (xl.Gibbs(CUTS, base="1/2"), naive.gibbs(CUTS, Fraction(1, 2))),
    "neighbors": (xl.Neighbors(1), naive.neighbors(1)),
    "ordered": (xl.SequenceRule(last_label), naive_last_label),
}


def pairs_of(cv, x, y, groups):
    if isinstance(cv, list):
        return cv
    splitter = ms.StratifiedKFold(cv) if isinstance(cv, int) else cv
    takes_groups = "Group" in type(splitter).__name__
    return list(
        splitter.split(np.c_[list(x)], np.array(y), groups if takes_groups else None)
    )


def brute_force(x, y, groups, learner, cv, scoring="error", permuted=True):
    """The law of (split, split_mean, split_var)."""
    shape = max(x) + 1, max(y) + 1
    every = list(naive.labellings(y, groups)) if permuted else [y]
    law = Counter()
    for ys in every:
        folds = []
        for train, test in pairs_of(cv, x, ys, groups):
            tested = Counter()
            for h, p in learner(tuple((x[i], ys[i]) for i in train), *shape).items():
                tested[tuple((ys[i], h[x[i]], 1) for i in test)] += p
            folds.append(tested)
        for outcome in product(*folds):
            scores = [Fraction(naive.score_of(scoring, fold)) for fold in outcome]
            pooled = naive.score_of(scoring, sum(outcome, ()))
            key = pooled, statistics.mean(scores), statistics.variance(scores)
            chance = prod(fold[o] for fold, o in zip(folds, outcome, strict=True))
            law[key] += Fraction(chance) / len(every)
    return naive.in_order(law)


def check(x, y, groups, name, cv, scoring="error", permuted=True, methods=None):
    learner, twin = LEARNERS[name]
    sample = xl.Sample.from_data(x, y, groups, points=range(max(x) + 1))
    source = sample.permuted() if permuted else sample
    law = brute_force(x, y, groups, twin, cv, scoring, permuted)
    for method in methods or (
        ["auto"] if name == "ordered" else ["counts", "sequences"]
    ):
        options = {"cv": cv, "scoring": scoring, "method": method}
        every = ("split", "split_mean", "split_var")
        assert_same(xl.distribution(source, learner, of=every, **options), law)
        mean = xl.distribution(source, learner, exact=False, **options)
        assert_same(mean, naive.marginal(law, 1))


UNEVEN = [([3, 1, 1, 6], [0, 2, 2]), ([6, 0, 2, 4, 5], [1, 4]), ([5], [6])]


@pytest.mark.usefixtures("as_python")
class TestAgainstEveryPermutation:
    @pytest.mark.parametrize("name", LEARNERS)
    @pytest.mark.parametrize("cv", [3, ms.KFold(3), UNEVEN], ids=["3", "KFold", "list"])
    def test_learners(self, name, cv):
        check(X, Y, None, name, cv)

    @pytest.mark.parametrize("name", ["histogram", "erm", "ordered"])
    @pytest.mark.parametrize(
        "cv", [2, ms.LeaveOneGroupOut(), ms.TimeSeriesSplit(2)], ids=str
    )
    def test_groups(self, name, cv):
        check(X, Y, GROUPS, name, cv)

    @pytest.mark.parametrize("name", ["histogram", "coins"])
    @pytest.mark.parametrize("scoring", ["f1", "balanced_accuracy", [[0, 3], [1, 0]]])
    def test_scores(self, name, scoring):
        check(X, Y, GROUPS, name, ms.KFold(3, shuffle=True, random_state=1), scoring)

    @pytest.mark.parametrize(
        "trained", [([6, 5, 4], [3, 2, 0, 1]), ([4], [1])], ids=["reversed", "fewer"]
    )
    def test_the_folds_of_kfold_with_other_training_sets(self, trained):
        cv = list(zip(trained, ([0, 1, 2, 3], [4, 5, 6]), strict=True))
        check(X, Y, None, "ordered", cv, permuted=False)

    def test_coins_that_put_a_whole_fold_in_one_cell(self):
        cv = [([0], [1, 2]), ([1], [3, 4])]
        check(range(5), [0, 1, 1, 0, 1], None, "coins", cv, "f1", permuted=False)

    def test_uneven_coins_under_a_score_of_folds(self):
        cv = ms.KFold(2)
        law = brute_force(X, Y, None, naive_by_share, cv, "f1", permuted=False)
        arguments = xl.Sample.from_data(X, Y), xl.CountRule(by_share)
        found = xl.distribution(*arguments, cv=cv, scoring="f1")
        assert_same(found, naive.marginal(law, 1))

    def test_a_splitter_that_can_do_without_the_labels(self):
        class Forgiving:
            def split(self, x, y, groups=None):
                first = 0
                with suppress(LookupError):
                    first = y[0]
                return [([first], [2, 3]), ([4], [first])]

        check(X, Y, None, "histogram", Forgiving(), methods=["auto"])

    @pytest.mark.parametrize("name", ["coins", "ordered"])
    def test_the_labels_as_they_are(self, name):
        check(X, Y, GROUPS, name, 3, permuted=False)

    @pytest.mark.parametrize(
        "cv",
        [
            ms.StratifiedKFold(3, shuffle=True, random_state=0),
            ms.StratifiedShuffleSplit(2, test_size=3, random_state=0),
            ms.StratifiedGroupKFold(2),
            ms.LeaveOneOut(),
        ],
        ids=lambda cv: type(cv).__name__,
    )
    def test_splitters(self, cv):
        check(X, Y, GROUPS, "histogram", cv, "f1", methods=["auto"])

    def test_coins_at_many_points_under_a_score_of_folds(self):
        x = [*range(20), 0, 0]
        y = [0, 1, 1] * 7 + [0]
        cv = [(range(6, 22), range(6)), (range(18), range(18, 22))]
        check(x, y, None, "coins", cv, "f1", permuted=False)

    def test_three_classes_whose_first_rows_decide_the_shares(self):
        x = [0, 0, 0, 0, 0, 1, 1, 1]
        y = [0, 1, 2, 0, 1, 2, 0, 1]
        check(x, y, None, "histogram", 2, methods=["counts"])

    def test_three_classes_that_no_fold_shares_evenly(self):
        """Which of the two rarest comes first may be settled only in the last rows."""
        sample = xl.Sample.from_data([0] * 7, [0, 0, 0, 1, 1, 1, 2])
        arguments = sample.permuted(), xl.Histogram()
        law = partial(xl.distribution, *arguments, cv=ms.StratifiedKFold(2))
        with pytest.warns(xl.ExactlooWarning, match="too small to stratify"):
            assert law(method="counts").pmf == law(method="sequences").pmf

    def test_a_learner_that_reads_the_points_in_order(self):
        def last_label_there(xs, ys, x):
            return next((ys[i] for i in reversed(range(len(xs))) if xs[i] == x), 0)

        def twin(sample, points, labels):
            latest = dict(sample)
            return {tuple(latest.get(x, 0) for x in range(points)): 1}

        law = brute_force(X, Y, None, twin, UNEVEN)
        sample = xl.Sample.from_data(X, Y).permuted()
        found = xl.distribution(sample, xl.SequenceRule(last_label_there), cv=UNEVEN)
        assert_same(found, naive.marginal(law, 1))

    def test_folds_whose_sizes_depend_on_the_labels(self):
        class AtTheFirstOne:
            def split(self, x, y, groups=None):
                cut = 1 + int(np.argmax(y))
                rows = np.arange(len(y))
                return [(rows[:cut], rows[cut:]), (rows[cut:], rows[:cut])]

        for name in ("histogram", "coins"):
            check(X, Y, None, name, AtTheFirstOne(), methods=["auto"])

    @settings(max_examples=12)
    @given(st.data())
    def test_any_rows_groups_and_folds(self, data):
        m = data.draw(st.integers(3, 6))
        column = st.lists(st.integers(0, 2), min_size=m, max_size=m)
        x = data.draw(column)
        y = data.draw(column.filter(lambda y: set(y) in ({0, 1}, {0, 1, 2})))
        groups = data.draw(st.none() | column)
        rows = st.lists(st.integers(0, m - 1), min_size=1, max_size=m)
        cv = data.draw(st.lists(st.tuples(rows, rows), min_size=2, max_size=3))
        check(x, y, groups, "histogram", cv, "balanced_accuracy")

    @pytest.mark.parametrize("name", ["coins", "ordered"])
    def test_beside_loo_and_train(self, name):
        learner, twin = LEARNERS[name]
        x, y = X[1:], Y[1:]
        samples = [tuple(zip(x, ys, strict=True)) for ys in naive.labellings(y)]
        of = ("kfold_2", "loo", "train")
        law = naive.distribution([[1, 1]] * 3, twin, 6, of, samples=samples)
        sample = xl.Sample.from_data(x, y).permuted()
        found = xl.distribution(sample, learner, of=("split", *of[1:]), cv=ms.KFold(2))
        assert_same(found, law)

    def test_two_learners(self):
        names = ["histogram", "neighbors"]
        ours, twins = ({n: LEARNERS[n][side] for n in names} for side in (0, 1))
        samples = [tuple(zip(X, ys, strict=True)) for ys in naive.labellings(Y, GROUPS)]
        of = [f"(histogram-neighbors).split_{s}" for s in ("mean", "var", "discordant")]
        named = [name.replace("split", "kfold_3") for name in of]
        law = naive.compared([[1, 1]] * 3, twins, 7, named, "f1", samples=samples)
        sample = xl.Sample.from_data(X, Y, GROUPS).permuted()
        found = xl.distribution(sample, ours, of=of, cv=ms.KFold(3), scoring="f1")
        assert_same(found, law)


@pytest.mark.usefixtures("as_python")
class TestGroupsWithoutCv:
    """The rows are then shuffled too."""

    x, y, groups = [0, 1, 1, 0, 2], [0, 1, 0, 1, 1], [0, 0, 1, 1, 1]
    sample = xl.Sample.from_data(x, y, groups).permuted()

    def samples(self):
        rows = (
            zip(self.x, ys, strict=True) for ys in naive.labellings(self.y, self.groups)
        )
        return [order for each in rows for order in permutations(each)]

    @pytest.mark.parametrize("of", ["loo", "lpo_2", "kfold_3_mean", "stratified_2"])
    def test_estimators(self, of):
        learner, twin = LEARNERS["coins"]
        of = (of, "train")
        law = naive.distribution([[1, 1]] * 3, twin, 5, of, samples=self.samples())
        for method, exact in product(["counts", "sequences"], [True, False]):
            found = xl.distribution(
                self.sample, learner, of=of, method=method, exact=exact
            )
            assert_same(found, law)

    def test_a_learner_that_reads_order(self):
        learner, twin = LEARNERS["ordered"]
        law = naive.distribution([[1, 1]] * 3, twin, 5, ["loo"], samples=self.samples())
        assert_same(xl.distribution(self.sample, learner, of=["loo"]), law)

    def test_the_bootstrap(self):
        learner = xl.Histogram()
        law = Counter()
        every = list(naive.labellings(self.y, self.groups))
        for ys in every:
            one = xl.distribution(xl.Sample.from_data(self.x, ys), learner, of="b632")
            law[one.mean()] += Fraction(1, len(every))
        assert_same(xl.distribution(self.sample, learner, of="b632"), law)

    def test_a_function_of_the_counts(self):
        every = list(naive.labellings(self.y, self.groups))
        ones = Counter(ys[0] + ys[3] for ys in every)
        law = {count: Fraction(ways, len(every)) for count, ways in ones.items()}
        assert_same(xl.statistic(self.sample, lambda counts: counts[0, 1]), law)

    def test_a_repeated_estimator(self):
        one = xl.distribution(self.sample, xl.Histogram(), of="kfold_2")
        found = xl.moments(self.sample, xl.Histogram(), of="repeated_2_1")
        assert (found.mean(), found.var()) == (one.mean(), one.var())

    def test_tables_that_are_too_many_to_list(self, monkeypatch):
        listed = xl.distribution(self.sample, xl.Histogram(), method="counts")
        monkeypatch.setattr(listing, "_MOST_NUMBERS", 0)
        found = xl.distribution(self.sample, xl.Histogram(), method="counts")
        assert_same(found, listed)


def test_matched_pairs_are_a_sign_test(as_python):
    """Each of 200 pairs has both points and both labels."""
    y = [0, 1] * 120 + [1, 0] * 80
    sample = xl.Sample.from_data([0, 1] * 200, y, np.arange(400) // 2)
    law = Counter()
    for k in range(201):
        law[Fraction(min(k, 200 - k), 200)] += Fraction(comb(200, k), 2**200)
    assert_same(xl.distribution(sample.permuted(), xl.Histogram(), of="train"), law)


@pytest.mark.parametrize("cv", [2, ms.KFold(2)], ids=str)
def test_chunks_may_start_anywhere(cv, as_python, monkeypatch):
    monkeypatch.setattr(enumeration, "chunks_for", lambda nanoseconds: 1000)
    x = [0, 0, 1, 0, 0, 1, 1, 1, 1]
    y = [0, 1, 2, 0, 1, 2, 0, 2, 2]
    check(x, y, [0, 0, 0, 0, 1, 1, 1, 1, 1], "histogram", cv, methods=["counts"])


def test_chunks_of_kinds_that_are_too_small_for_the_rarer_labels(
    as_python, monkeypatch
):
    monkeypatch.setattr(enumeration, "chunks_for", lambda nanoseconds: 1000)
    cv = [([0, 1], [2, 3]), ([2, 3], [4, 5])]
    check([0] * 6, [0, 1, 2] * 2, None, "histogram", cv, methods=["counts"])


def test_folds_of_too_many_sizes_for_weights(as_python):
    """The least common multiple of 1 to 44 exceeds 2^53."""
    sample = xl.Sample.from_data([0] * 45, [1] + [0] * 44)
    cv = [([44], range(size)) for size in range(1, 45)]
    mean = statistics.mean(Fraction(1, size) for size in range(1, 45))
    assert xl.distribution(sample, xl.Majority(), cv=cv).pmf == {mean: 1}


def test_many_labels_of_which_each_group_has_few(as_python):
    y = [0, 1, 0, 1, *range(2, 70)]
    sample = xl.Sample.from_data([0] * 72, y, [0, 0, 1, 1, *range(2, 70)]).permuted()
    found = xl.distribution(sample, xl.Histogram(), cv=[([0], [2])])
    assert_same(found, {0: Fraction(1, 2), 1: Fraction(1, 2)})


def test_a_large_group_of_nearly_one_label_is_counted():
    y = [1] + [0] * 1099 + [1] * 1200
    sample = xl.Sample.from_data([0] * 2300, y, np.arange(2300) < 1100).permuted()
    plan = xl.plan(sample, xl.Majority(), cv=ms.KFold(2), method="sequences")
    assert plan.steps == 1100


def test_like_rows_are_merged():
    x = np.arange(120) % 2
    sample = xl.Sample.from_data(x, np.arange(120) % 3 == 0).permuted()
    plan = xl.plan(sample, xl.NaiveBayes(), cv=ms.KFold(2), method="counts")
    tables = [t for t in product(range(31), repeat=3) if 0 <= 40 - sum(t) <= 30]
    assert plan.steps == len(tables)


def test_machine_code(as_native, machine_code):
    law = brute_force(X, Y, GROUPS, naive.histogram(), 3)
    sample = xl.Sample.from_data(X, Y, GROUPS).permuted()
    found = xl.distribution(sample, xl.Histogram(), cv=3, method="counts")
    assert_same(found, naive.marginal(law, 1))
    assert "enumerate_tables" in machine_code


@pytest.mark.parametrize(
    "tested", [([0], [1, 2, 3]), ([0, 1], [1, 2])], ids=["uneven", "overlapping"]
)
def test_on_a_problem_folds_that_no_order_makes_kfold(tested, as_python):
    cv = [(sorted({0, 1, 2, 3} - set(fold)), fold) for fold in tested]
    joint = [["1/3", "2/3"]]
    fits = [(*pair, 1) for pair in cv]
    samples = naive.samples_of(joint, 4, None)
    law = naive.listed(lambda ys: fits, naive.histogram(), samples, 1, 2)
    found = xl.distribution(xl.Problem(joint), xl.Histogram(), 4, ["split"], cv=cv)
    assert_same(found, law)


@pytest.mark.parametrize("name", ["coins", "ordered"])
@pytest.mark.parametrize(
    "cv",
    [
        ms.KFold(3, shuffle=True, random_state=0),
        ms.ShuffleSplit(1, test_size=2, random_state=0),
        ms.TimeSeriesSplit(2),
        ms.StratifiedKFold(2, shuffle=True, random_state=0),
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_on_a_problem(name, cv, as_python):
    learner, twin = LEARNERS[name]
    joint = [["1/2", "1/6"], ["1/12", "1/4"]]

    def fits_on(ys):
        return [(*pair, 1) for pair in pairs_of(cv, ys, ys, None)]

    law = naive.listed(fits_on, twin, naive.samples_of(joint, 5, (2, 3)), 2, 2)
    arguments = xl.Problem(joint), learner, 5, ["split"]
    found = xl.distribution(*arguments, cv=cv, class_sizes=(2, 3))
    assert_same(found, law)
    assert_same_moments(xl.moments(*arguments, cv=cv, class_sizes=(2, 3)), found)
