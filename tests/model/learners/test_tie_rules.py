"""A view on a given sample states the tie rule, and the manual's checks show ties."""

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import exactloo as xl

pytestmark = pytest.mark.usefixtures("as_python")

SAMPLE = xl.Sample([[2, 1], [0, 2]])


def first_label(counts, x):
    return 0


def tie_lines(result):
    lines = [" ".join(line.split()) for line in str(result).splitlines()]
    return [line for line in lines if line.startswith("ties ")]


@pytest.mark.parametrize(
    ("learner", "words"),
    [
        (xl.Majority(), "vote goes to the first label"),
        (xl.Histogram("random"), "vote goes to a random label"),
        (
            xl.Neighbors(2, ties="last"),
            "k-th nearest vote, and a tied vote goes to the last",
        ),
        (xl.Tree(), "first feature and its lowest cut"),
        (xl.NaiveBayes(), "first label that has examples"),
        (xl.ERM.thresholds(2, "last"), "the last hypothesis"),
        (xl.Gibbs([[0, 0], [0, 1]], base=0), "by their prior"),
        (xl.LeastSquares([1, 2]), "shortest weights"),
        (
            xl.Select([xl.Majority("last"), xl.Tree()]),
            "first learner; a tied vote goes to the last label; equal splits",
        ),
        (xl.CountRule(first_label), "own code"),
    ],
    ids=str,
)
def test_each_learner_has_its_rule_also_when_loaded(learner, words, tmp_path):
    result = xl.distribution(SAMPLE, learner)
    (line,) = tie_lines(result)
    assert words in line
    result.save(tmp_path / "saved.json")
    assert tie_lines(xl.load(tmp_path / "saved.json")) == [line]


def test_every_kind_of_result_states_the_rule():
    job = SAMPLE, xl.Histogram("last")
    law = xl.distribution(*job, of="kfold_2")
    draws = xl.simulate(*job, of="kfold_2", draws=50, seed=0)
    for result in (
        law,
        xl.distribution(SAMPLE.permuted(), xl.Histogram("last")),
        xl.moments(*job),
        xl.plan(*job),
        xl.permutation_test(*job),
        xl.validate(draws, law),
    ):
        assert tie_lines(result) == ["ties a tied vote goes to the last label"]
        assert "goes to the last label" in result._repr_html_()


def test_several_learners_have_a_line_each():
    learners = {"a": xl.Majority(), "b": xl.Majority("last")}
    assert tie_lines(xl.distribution(SAMPLE, learners, of="(a-b).loo")) == [
        "ties of a a tied vote goes to the first label",
        "ties of b a tied vote goes to the last label",
    ]


def test_a_table_has_a_line_for_each_learner_on_a_sample():
    table = xl.table(SAMPLE, {"a": xl.Majority("last")}, None, ["mean(loo)"])
    assert tie_lines(table) == ["ties of a a tied vote goes to the last label"]
    learners = {"a": xl.Majority(), "b": xl.Tree()}
    (line,) = tie_lines(xl.table(SAMPLE, learners, None, ["mean(a.loo-b.loo)"]))
    assert "for a, a tied vote goes to the first label; for b, equal splits" in line
    assert tie_lines(xl.table("coin", "majority", [2], ["mean(loo)"])) == []


def test_a_problem_and_a_users_function_have_no_such_line():
    assert tie_lines(xl.distribution(xl.Problem.coin(), xl.Majority(), 2)) == []
    assert tie_lines(xl.statistic(SAMPLE, lambda counts: counts[0, 0])) == []


def noisy(x, rng):
    return x + rng.normal(0, 1e-9, x.shape)


def shuffled(x, rng):
    return rng.permutation(x, axis=1) * rng.choice([-1, 1], x.shape[1])


@pytest.mark.parametrize(
    ("ours", "theirs", "changed"),
    [
        (xl.Neighbors(3), KNeighborsClassifier(3), noisy),
        (xl.Tree(), DecisionTreeClassifier(random_state=0), shuffled),
    ],
    ids=["equal distances", "equal splits"],
)
def test_the_manuals_changes_show_where_scikit_learn_differs(ours, theirs, changed):
    x, y = load_iris(return_X_y=True)
    rng = np.random.default_rng(0)
    differences = 0
    for start in range(6):
        rows, labels = x[start::6, :2], y[start::6]

        def mistakes(table, labels=labels):
            sample = xl.Sample.from_data(table, labels)
            return xl.distribution(sample, ours).mean() * len(labels)

        predicted = cross_val_predict(theirs, rows, labels, cv=LeaveOneOut())
        own = mistakes(rows)
        if (predicted != labels).sum() != own:
            differences += 1
            assert any(mistakes(changed(rows, rng)) != own for _ in range(10))
    assert differences
