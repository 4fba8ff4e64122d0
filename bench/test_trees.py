"""The compiled tree and naive Bayes: `loo` and `true` on two binary features, in floats on one thread."""

from functools import partial

import pytest
from sklearn.naive_bayes import CategoricalNB
from sklearn.tree import DecisionTreeClassifier

import exactloo as xl
from bench.test_learners import is_unbiased
from bench.workloads import SQUARE, ramp

PROBLEM = xl.Problem.from_weights(ramp(4), points=SQUARE)
JOB = partial(xl.distribution, PROBLEM, of=("loo", "true"), exact=False, workers=1)

# name: (the learner, the scikit-learn estimator that it stands for)
LEARNERS = {
    "tree": (xl.Tree(), DecisionTreeClassifier(random_state=0)),
    "naive Bayes": (xl.NaiveBayes(), CategoricalNB(min_categories=2)),
}


@pytest.mark.parametrize("name", LEARNERS)
def test_beside_scikit_learn(measure, name):
    learner, estimator = LEARNERS[name]

    def peer():
        return JOB(xl.Sklearn(estimator, symmetric=True), 8)

    measure(
        partial(JOB, learner, 8),
        is_unbiased(PROBLEM, learner, 8, False),
        peer=peer,
        rounds=2,
    )
