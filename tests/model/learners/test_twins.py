"""The compiled twin of a scikit-learn estimator."""

import pytest
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

import exactloo as xl
from exactloo.model.learners.several import as_learner
from exactloo.model.learners.twins import compiled_twin

GRID = xl.Problem.from_weights(
    [[2, 1], [1, 2], [1, 1]], points=[(0, 0), (0, 1), (1, 2)]
)


@pytest.mark.parametrize(
    ("estimator", "features", "twin"),
    [
        (DecisionTreeClassifier(random_state=3), None, xl.Tree()),
        (
            DecisionTreeClassifier(max_depth=2, min_samples_leaf=3),
            [0, 1, 5],
            xl.Tree([0, 1, 5], 2, 3),
        ),
        (
            DecisionTreeClassifier(min_samples_leaf=2, min_samples_split=4),
            None,
            xl.Tree(min_samples_leaf=2),
        ),
        (DecisionTreeClassifier(min_samples_split=3), None, None),
        (DecisionTreeClassifier(min_samples_leaf=0.1), None, None),
        (DecisionTreeClassifier(criterion="entropy"), None, None),
        (DecisionTreeClassifier(class_weight={0: 2}), None, None),
        (DecisionTreeClassifier(monotonic_cst=[1, 0]), None, None),
        (DecisionTreeClassifier(), [0, 1, float("nan")], None),
        (ExtraTreeClassifier(splitter="best", max_features=None), None, None),
        (make_pipeline(DecisionTreeClassifier()), None, None),
        (CategoricalNB(), None, xl.NaiveBayes()),
        (
            CategoricalNB(alpha=0.5, min_categories=[2, 3]),
            None,
            xl.NaiveBayes(alpha="1/2"),
        ),
        (CategoricalNB(min_categories=2), [1, 0, 1], xl.NaiveBayes([1, 0, 1])),
        (CategoricalNB(min_categories=3), None, None),
        (CategoricalNB(), [0, 1, 5], None),
        (CategoricalNB(fit_prior=False), None, None),
        (CategoricalNB(class_prior=[0.5, 0.5]), None, None),
        (GaussianNB(), None, None),
    ],
    ids=repr,
)
def test_only_if_the_parameters_carry_over(estimator, features, twin):
    assert compiled_twin(xl.Sklearn(estimator, features), GRID) == twin


def test_members_are_replaced():
    def learners(tree):
        return as_learner({"a": xl.Select([xl.Majority(), tree]), "b": xl.Histogram()})

    assert compiled_twin(
        learners(xl.Sklearn(DecisionTreeClassifier())), GRID
    ) == learners(xl.Tree())
    assert compiled_twin(learners(xl.Tree()), GRID) is None
