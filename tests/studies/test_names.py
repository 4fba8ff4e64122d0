import pytest

from exactloo import (
    ERM,
    ExactlooError,
    Gibbs,
    Histogram,
    LeastSquares,
    Majority,
    NaiveBayes,
    Neighbors,
    Problem,
    Select,
    TooLarge,
    Tree,
    constructions,
)
from exactloo.studies.names import learner_named, pair_named, problem_and_own_learner


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("coin", Problem.coin()),
        ("coin:", Problem.coin()),
        ("coin:p=2/5", Problem.coin("2/5")),
        (" Coin : P = 40% ", Problem.coin("2/5")),
        ("zipf:points=8,alpha=1", Problem.zipf(8)),
        ("zipf:alpha=2, points=1e1,", Problem.zipf(10, 2)),
    ],
)
def test_problems(text, problem):
    assert problem_and_own_learner(text)[0] == problem


@pytest.mark.parametrize(
    ("text", "learner"),
    [
        ("majority", Majority()),
        ("Histogram:ties=Random", Histogram("random")),
        ("thresholds", ERM.thresholds(3)),
        ("intervals:ties=last", ERM.intervals(3, "last")),
        ("neighbors:k=3", Neighbors(3)),
        (
            "neighbors:positions=0 0, 1 1/2, 3 4,k=1",
            Neighbors(1, [[0, 0], [1, 0.5], [3, 4]]),
        ),
        ("tree:max_depth=None", Tree()),
        (
            "tree:max-depth=1,features=0 0,0 1,1 0,min_samples_leaf=2",
            Tree([[0, 0], [0, 1], [1, 0]], 1, 2),
        ),
        (
            "naive_bayes:alpha=1/2,features=red S,red L,blue L",
            NaiveBayes([[0, 0], [0, 1], [1, 1]], 0.5),
        ),
        (
            "select:learners=tree:max_depth=1+naive-bayes",
            Select([Tree(max_depth=1), NaiveBayes()]),
        ),
        ("least-squares:features=-1,0,1,bound=2", LeastSquares([-1, 0, 1], 2)),
    ],
)
def test_learners(text, learner):
    assert learner_named(text, Problem.zipf(3)) == learner


@pytest.mark.parametrize("file", ["problem.csv", "plain", "coin.csv", "a, b=c.csv"])
def test_files_are_relative_to_the_base(tmp_path, file):
    (tmp_path / file).write_text("point,0,1\n0,1/4,0\n1,0,3/4")
    (tmp_path / "My class, 2.csv").write_text("1,0\n1,1")
    expected = Problem([["1/4", 0], [0, "3/4"]]), ERM([[1, 0], [1, 1]], "last")
    assert (
        pair_named(file, "erm:hypotheses=My class, 2.csv,ties=last", tmp_path)
        == expected
    )
    assert problem_and_own_learner(str(tmp_path / file), "elsewhere")[0] == expected[0]


def test_gibbs(tmp_path):
    (tmp_path / "class.csv").write_text("1,0\n1,1")
    named = learner_named(
        "gibbs:hypotheses=class.csv,prior=1,2,temperature=1/2",
        Problem.zipf(2),
        tmp_path,
    )
    assert named == Gibbs([[1, 0], [1, 1]], 0.5, prior=[1, 2])


def test_a_construction_brings_its_learner():
    assert pair_named(
        "two-minimizers:disagreement=1/3", None
    ) == constructions.two_minimizers("1/3")
    assert pair_named(
        "tied_minimizers:n=4,ties=last", None
    ) == constructions.tied_minimizers(4, ties="last")
    assert pair_named("fair_majority", "histogram") == (Problem.coin(), Histogram())


@pytest.mark.parametrize(
    ("problem", "learner", "message"),
    [
        ("coins", "majority", "did you mean 'coin'.*path of a file"),
        ("zipff:points=2", "majority", "did you mean 'zipf'"),
        ("", "majority", "unknown problem"),
        ("absent.csv", "majority", "absent.csv: cannot be read"),
        (3, "majority", "named in text"),
        ("coin:2/5", "majority", "name=value; coin takes p"),
        ("coin:p=2", "majority", "in 'coin:p=2': p must be from 0 to 1"),
        ("coin:p=1,p=0", "majority", "p is given twice"),
        ("zipf", "majority", "points is missing"),
        (
            "zipf:point=2",
            "majority",
            "unknown parameter 'point'.*did you mean 'points'",
        ),
        ("zipf:points=2.5", "majority", "points must be a whole number"),
        ("coin", None, "needs a learner; choose from majority"),
        ("coin", "threshold", "did you mean 'thresholds'"),
        ("coin", "thresholds:problem=coin", "unknown parameter 'problem'"),
        ("coin", "majority:ties=rand", "did you mean 'random'"),
        ("coin", "tree:max_depth=1.5", "max_depth must be a whole number"),
        ("coin", "erm", "hypotheses is missing"),
    ],
)
def test_bad_names(problem, learner, message):
    with pytest.raises(ExactlooError, match=message):
        pair_named(problem, learner)


def test_too_large_stays_too_large():
    with pytest.raises(TooLarge):
        problem_and_own_learner("zipf:points=1e9")
