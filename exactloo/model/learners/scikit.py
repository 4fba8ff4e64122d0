"""A scikit-learn classifier as a learner."""

import copy
import math
import numbers
import reprlib
from collections.abc import Iterable
from contextlib import suppress
from fractions import Fraction
from functools import partial
from typing import Any, Final

import numpy as np

from exactloo.base.errors import ExactlooError, require
from exactloo.base.exact import to_flag
from exactloo.base.one_call import once_a_call
from exactloo.model.learners.by_rows.forms import Batched
from exactloo.model.learners.estimator_inputs import (
    as_table,
    check_labels_named,
    inputs_for,
    labels_named,
    settings,
)
from exactloo.model.learners.estimator_rule import EstimatorRule
from exactloo.model.learners.learner import (
    Learner,
    LearnerSpec,
    Pointwise,
    Surcharge,
    UserCode,
    Workload,
    refuse_unstated_order,
)
from exactloo.model.learners.vectors import check_rows
from exactloo.model.problem import Domain

_FIT_NANOSECONDS: Final = 3_000_000
"""About what a simple model takes to check its input, fit and predict."""
_ENTRY_NANOSECONDS: Final = 50
"""What each number of its training set adds."""
_SLOW_ENTRY_NANOSECONDS: Final = 700
"""The same for a tree that tries every feature, or for a kernel machine."""
_DEFAULT_SPLITS: Final = 5
_USUAL_CANDIDATES: Final = 10
"""Of an estimator's own cross-validation and search, where it gives no number."""


class Sklearn(Learner):
    """A scikit-learn classifier, fitted on `features[point]` and the problem's labels.

    The learner keeps its own copies of the estimator and the features, as they are now.

    By default a point's row is its row in the data. Without data it is the point's
    name, if the points are numbers or tuples, and else its index or its name as text.
    An estimator that takes both of those must predict alike on them. One that cannot
    take the labels gets their indices, unless a setting such as `class_weight` names
    labels.

    Many estimators depend on the order of their rows, so every ordered sample is tried.
    `symmetric=True` says that this one does not, which reaches far larger samples. A
    call fits each distinct training set once, and a later call fits it afresh. Some
    sets are fitted again, to catch a missing `random_state` or a wrong `symmetric`.

    If the estimator fails on a training set with one label, that label is predicted. An
    empty training set predicts the first label. Any other failure, say for too few
    rows, is an error that shows the training set.
    """

    def __init__(
        self, estimator: Any, features: Any = None, symmetric: bool | None = None
    ) -> None:
        base = require("sklearn.base", "Sklearn", "sklearn")
        has_methods = hasattr(estimator, "fit") and hasattr(estimator, "predict")
        usable = has_methods and not isinstance(estimator, type)
        # An estimator need not have scikit-learn's tags.
        with suppress(AttributeError):
            usable = usable and not base.is_regressor(estimator)
        if not usable:
            raise ExactlooError(
                "estimator must be a classifier, such as LogisticRegression(), not "
                f"{reprlib.repr(estimator)}"
            )
        self._estimator = base.clone(estimator, safe=False)
        self._features = None if features is None else as_table(copy.deepcopy(features))
        self._symmetric = symmetric is not None and to_flag(symmetric, "symmetric")

    def __repr__(self) -> str:
        symmetric = ", symmetric=True" if self._symmetric else ""
        one_line = " ".join(repr(self._estimator).split())
        return f"Sklearn({one_line}{symmetric})"

    def __getstate__(self) -> dict[str, Any]:
        """Checkpoints know the learner by this state, with its empty entry."""
        return vars(self) | {"_rules": {}}

    def _names_indices(self, domain: Domain) -> bool:
        """Whether a setting, such as `class_weight`, has an index for a label."""
        indices = range(len(domain.labels))
        return any(
            named in indices and named not in domain.labels
            for _, named in labels_named(self._estimator)
        )

    def _row_nanoseconds(self, domain: Domain) -> int:
        """About what one more row adds to a simple fit."""
        if self._features is None:
            first = domain.points[0]
            columns = len(first) if isinstance(first, tuple) else 1
        else:
            columns = math.prod(self._features.shape[1:])
        if any(settings(self._estimator, name) for name in ("splitter", "kernel")):
            return columns * _SLOW_ENTRY_NANOSECONDS
        return columns * _ENTRY_NANOSECONDS

    def _on(self, domain: Domain, exact: bool = True) -> LearnerSpec:
        if self._features is not None:
            check_rows("features", self._features.shape[0], domain)
        check_labels_named(self._estimator, domain.labels)
        inputs = partial(inputs_for, self._estimator, self._features, domain)
        make = partial(
            EstimatorRule, self._estimator, inputs, domain.shape, self._symmetric
        )
        # Problems that differ only in their probabilities share their fits.
        rule = once_a_call((self, _domain_key(domain)), make)

        def examine(trials: Iterable[Any], workload: Workload, seconds: float) -> int:
            if domain._order_guessed and rule.inputs.numbers_the_points:
                refuse_unstated_order(self, domain)
            return rule.examine(trials, workload, seconds)

        def training_nanoseconds(rows: int) -> int:
            simple_fit = _FIT_NANOSECONDS + rows * self._row_nanoseconds(domain)
            return int(simple_fit * Fraction(_simple_fits(self._estimator, rows)))

        return LearnerSpec(
            rule,
            Pointwise(domain.shape),
            nanoseconds=2,  # Looking up a fit that is remembered.
            ordered=not self._symmetric,
            compilable=False,
            by_rows=Batched(rule.predict_at),
            surcharge=Surcharge(each_training_set=training_nanoseconds),
            user_code=UserCode(examine),
            if_symmetric=(
                "Sklearn(model, symmetric=True), if the model ignores the order of its "
                "rows"
            ),
        )


def _domain_key(domain: Domain) -> str:
    """All that an estimator sees of a domain. As text, 1 differs from True."""
    frame = domain._frame
    types: Any
    if hasattr(frame, "columns"):
        types = list(frame.columns), list(frame.dtypes)
    else:
        types = getattr(frame, "dtype", None)
    return repr((domain.points, domain.labels, types))


def _simple_fits(estimator: Any, rows: int) -> float:
    """About how many fits of a simple model one fit of this estimator costs.

    An ensemble's members cost half.
    """
    if not hasattr(estimator, "get_params"):
        return 1
    parameters = estimator.get_params(deep=False)
    parts = [part for value in parameters.values() for part in _estimators_in(value)]
    fits = 1 + sum(_simple_fits(part, rows) - 1 for part in parts)
    members = parameters.get("n_estimators")
    if isinstance(members, numbers.Integral):
        fits += int(members) / 2
    cv = parameters.get("cv")
    is_prefit = isinstance(cv, str) and cv == "prefit"
    if "cv" not in parameters or is_prefit:
        return fits
    return fits * (1 + _candidates(parameters) * _splits(cv, rows))


def _estimators_in(value: Any) -> list[Any]:
    """A parameter may be an estimator, or a list of named ones, as in a pipeline."""
    if isinstance(value, list | tuple):
        return [estimator for item in value for estimator in _estimators_in(item)]
    if hasattr(value, "fit") and not isinstance(value, type):
        return [value]
    return []


def _candidates(parameters: dict[str, Any]) -> int:
    """How many settings a search tries."""
    from sklearn.model_selection import ParameterGrid

    names = "n_iter", "n_candidates", "Cs"
    most = next((parameters[name] for name in names if name in parameters), 1)
    if isinstance(most, numbers.Integral):
        sampled = int(most)
    elif isinstance(most, str):
        sampled = _USUAL_CANDIDATES
    else:
        sampled = np.size(most)
    # There is no grid, or it has a continuous distribution.
    with suppress(TypeError, ValueError, KeyError):
        if "param_grid" in parameters:
            return len(ParameterGrid(parameters["param_grid"]))
        return min(sampled, len(ParameterGrid(parameters["param_distributions"])))
    return sampled


def _splits(cv: Any, rows: int) -> int:
    """How many splits an estimator's own cross-validation makes of these rows."""
    if isinstance(cv, numbers.Integral):
        return int(cv)
    # It may be None, or need groups.
    with suppress(AttributeError, TypeError, ValueError):
        if isinstance(cv, list | tuple):
            return len(cv)
        return int(cv.get_n_splits(range(min(rows, 10**9))))
    return _DEFAULT_SPLITS
