"""A quantity has the same law whatever is asked for beside it."""

import pytest

import exactloo as xl
from tests import naive
from tests.compare import assert_same

BOTH = {"a": xl.Majority(), "b": xl.Histogram()}
ROWS = xl.Sample.from_data([0, 0, 1, 1, 0], [0, 0, 1, 1, 1]).permuted()


@pytest.mark.parametrize(
    ("source", "estimator", "cv"),
    [(xl.Problem.zipf(2), "kfold_2", None), (ROWS, "split", 2)],
    ids=["kfold", "cv"],
)
def test_a_mean_of_unequal_folds_beside_a_variance(source, estimator, cv, as_python):
    mean = f"(a-b).{estimator}_mean"
    joint = xl.distribution(source, BOTH, 5, [mean, "(a-b).loo_var"], cv=cv)
    law = naive.marginal(joint.pmf, 0)
    assert_same(xl.distribution(source, BOTH, 5, mean, cv=cv), law)
