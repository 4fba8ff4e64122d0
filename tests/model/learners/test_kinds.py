"""A learner with arguments comes back the same from a saved file, a pickle and its `repr`."""

import pickle

import pytest

import exactloo as xl
from tests import naive

PROBLEM = xl.Problem.from_weights([[3, 1], [0, 2], [1, 4]])
CLASS = naive.thresholds(3)
BOTH = ("loo", "true")


@pytest.mark.parametrize(
    "learner",
    [
        xl.Neighbors(2, ties="random"),
        xl.Neighbors(1, [[0, 0.5], [1, "1/3"], [2, 2]]),
        xl.Gibbs(CLASS, temperature=0.5, prior=[1, 2, 0.5, 0]),
        xl.Tree(),
        xl.Tree([[0, 0.5], [1, "1/3"], [2, 2]], 1, 2),
        xl.NaiveBayes(),
        xl.NaiveBayes([["red", 1], ["blue", 1], ["red", 0.5]], 0.25),
        xl.Gibbs(CLASS, base="1/3"),
        xl.LeastSquares([1, 0.5, -2], bound="1/4"),
        xl.LeastSquares([[1, 0], [1, 1], [1, 2]]),
    ],
    ids=repr,
)
def test_saved_pickled_and_printed(learner, tmp_path):
    result = xl.distribution(PROBLEM, learner, 2, BOTH, exact=False)
    result.save(tmp_path / "result.json")
    loaded = xl.load(tmp_path / "result.json")
    assert (loaded.learner, loaded.pmf) == (learner, result.pmf)
    assert pickle.loads(pickle.dumps(learner)) == learner
    assert eval(f"xl.{learner!r}") == learner
