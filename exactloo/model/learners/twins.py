"""The compiled learner that does what a scikit-learn estimator does.

The refusal of a job that is too large names the twin as a way out. docs/learners.md
lists where the two can differ: mostly in ties, and in rounding.
"""

import numbers
from contextlib import suppress
from typing import Any

import numpy as np

from exactloo.base.errors import ExactlooError
from exactloo.model.learners.composite import Composite
from exactloo.model.learners.features import columns_of, given_numbers
from exactloo.model.learners.learner import Learner
from exactloo.model.learners.naive_bayes import NaiveBayes
from exactloo.model.learners.scikit import Sklearn
from exactloo.model.learners.tree import Tree
from exactloo.model.problem import Domain


def compiled_twin(learner: Learner, domain: Domain) -> Learner | None:
    """The learner with a `Tree` or `NaiveBayes` in place of each `Sklearn` like one.

    It is None if no `Sklearn` in the learner has such a twin.

    >>> from exactloo import Problem
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> tree = DecisionTreeClassifier(max_depth=2, random_state=0)
    >>> compiled_twin(Sklearn(tree), Problem.zipf(3))
    Tree(max_depth=2)
    """
    if isinstance(learner, Composite):
        twins = [compiled_twin(member, domain) for member in learner.learners]
        if not any(twins):
            return None
        pairs = zip(twins, learner.learners, strict=True)
        return learner._with_members(twin or member for twin, member in pairs)
    if not isinstance(learner, Sklearn):
        return None
    from sklearn.naive_bayes import CategoricalNB
    from sklearn.tree import DecisionTreeClassifier

    estimator = learner._estimator
    features = learner._features
    with suppress(ExactlooError):  # The twin does not take these features or settings.
        # A subclass, such as ExtraTreeClassifier, is another algorithm.
        if type(estimator) is DecisionTreeClassifier:
            return _tree_like(estimator, features)
        if type(estimator) is CategoricalNB:
            return _naive_bayes_like(estimator, features, domain)
    return None


def _tree_like(estimator: Any, features: Any) -> Tree | None:
    depth = estimator.max_depth
    leaf = estimator.min_samples_leaf
    split = estimator.min_samples_split
    carried = "max_depth", "min_samples_leaf", "min_samples_split", "random_state"
    if not _has_defaults_but(estimator, *carried):
        return None
    if not all(isinstance(size, numbers.Integral) for size in (leaf, split)):
        return None  # As floats, they are shares of the sample.
    if split > 2 * leaf:  # A `Tree` may cut any node of 2 * leaf examples.
        return None
    return Tree(features, depth, leaf)


def _naive_bayes_like(
    estimator: Any, features: Any, domain: Domain
) -> NaiveBayes | None:
    """`CategoricalNB` has the categories 0, 1, ..., at least `min_categories`."""
    if not _has_defaults_but(estimator, "alpha", "min_categories"):
        return None
    given = None if features is None else given_numbers(features)
    columns = [set(column) for column in columns_of(given, domain)]
    least = [0]
    if estimator.min_categories is not None:
        least = np.ravel(estimator.min_categories).tolist()
    if len(least) == 1:
        least *= len(columns)
    if len(least) != len(columns):
        return None
    for values, asked in zip(columns, least, strict=True):
        are_codes = values == set(range(len(values)))
        are_words = all(isinstance(value, str) for value in values)
        adds_no_category = isinstance(asked, int) and asked <= len(values)
        if not ((are_codes or are_words) and adds_no_category):
            return None
    return NaiveBayes(features, estimator.alpha)


def _has_defaults_but(estimator: Any, *names: str) -> bool:
    defaults = type(estimator)().get_params()
    return all(
        np.array_equal(getattr(estimator, name), defaults[name])
        for name in defaults.keys() - names
    )
