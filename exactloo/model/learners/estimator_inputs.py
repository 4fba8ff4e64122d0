"""The features and labels that a scikit-learn estimator is given.

They are the user's own wherever the estimator takes them, since scikit-learn breaks ties by the labels'
sorted order and finds `class_weight` and columns by name. Indices stand in where the estimator does not: for
labels such as 0.5 or tuples, for settings that speak of label 0 and 1 when the labels are words, or for a
tree on points that are words.
"""

import numbers
import reprlib
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import product
from typing import Any, Final, NamedTuple

import numpy as np

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError
from exactloo.model.problem import Problem

_ROWS_OF_A_LABEL: Final = 12
"""In the training set that tests whether the estimator takes some inputs. An inner 10-fold needs 10."""


class Inputs(NamedTuple):
    features: Any
    """A row for each point."""
    labels: Array
    """What stands for each label."""
    numbers_the_points: bool = False
    """Whether the features are the points' indices, in place of names that the estimator cannot take."""

    def fitted(self, estimator: Any, xs: Array, ys: Array) -> Any:
        """A clone of the estimator, fitted on these points and labels."""
        from sklearn.base import clone

        model = clone(estimator, safe=False)
        model.fit(self._rows(xs), self.labels[ys])
        return model

    def predicted(self, model: Any, xs: Array) -> list[int]:
        """The index of the label that the model predicts at each of these points, asked in one batch."""
        found, indices = np.ravel(model.predict(self._rows(xs))).tolist(), self.labels.tolist()
        if len(found) != len(xs) or any(label not in indices for label in found):
            raise NotALabel(
                f"predicted {reprlib.repr(found)} for {len(xs)} rows, but must give each row one of the "
                f"labels {reprlib.repr(indices)}"
            )
        return list(map(indices.index, found))

    def _rows(self, xs: Array) -> Any:
        return getattr(self.features, "iloc", self.features)[xs]


class NotALabel(Exception):
    """What the estimator did, as words to follow its name."""


def inputs_for(estimator: Any, features: Any, problem: Problem) -> Inputs:
    """The first form of the inputs that the estimator takes. If it takes none, errors will show the first."""
    forms = [
        Inputs(table, labels, numbered)
        for labels, (table, numbered) in product(
            _label_forms(estimator, problem), _feature_forms(features, problem)
        )
    ]
    points, labels = problem.shape
    xs, ys = np.divmod(np.tile(np.arange(points * labels), -(-_ROWS_OF_A_LABEL // points)), labels)
    for inputs in forms if len(forms) > 1 else ():
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            inputs.predicted(inputs.fitted(estimator, xs, ys), np.arange(points))
            return inputs
    return forms[0]


def as_table(features: Any) -> Any:
    """Something whose rows can be picked by an array.

    A data frame keeps its columns, which a pipeline may name.
    """
    if _is_frame(features):
        return features
    if hasattr(features, "tocsr"):
        return features.tocsr()
    try:
        table = np.array(features)
    except ValueError:
        raise ExactlooError("features must have rows of equal length, one for each point") from None
    if not table.ndim:
        raise ExactlooError(f"features must have a row for each point, not be {reprlib.repr(features)}")
    if table.dtype.kind in "US":
        return np.array(features, object)  # NumPy would turn the numbers beside a text into text.
    return table[:, None] if table.ndim == 1 and not isinstance(next(iter(table), 0), str | dict) else table


def settings(estimator: Any, name: str) -> list[Any]:
    """Every value of the parameters of this name: in the estimator, its parts, and a search's grid."""
    parameters = estimator.get_params() if hasattr(estimator, "get_params") else {}
    found = []
    for key, value in parameters.items():
        if (last := key.rpartition("__")[2]) == name:
            found.append(value)
        elif last in ("param_grid", "param_distributions"):
            for grid in [value] if isinstance(value, Mapping) else value:
                options = [each for axis, each in grid.items() if axis.rpartition("__")[2] == name]
                found += [option for each in options if isinstance(each, list | tuple) for option in each]
    return found


def _is_frame(features: Any) -> bool:
    """Whether this is a data frame of pandas or polars."""
    return hasattr(features, "columns") and hasattr(features, "dtypes")


def _feature_forms(features: Any, problem: Problem) -> Iterator[tuple[Any, bool]]:
    """Best first, each with `Inputs.numbers_the_points`."""
    if features is not None:
        yield features, False
        if _is_frame(features) and not hasattr(
            features, "iloc"
        ):  # A pipeline may index a polars frame as an array.
            yield as_table(features.to_numpy()), False
        return
    if problem._frame is not None:
        yield problem._frame, False
    if all(isinstance(point, str) for point in problem.points):
        words = np.array(problem.points, object)
        yield words[:, None], False  # For an encoder of categories,
        yield words, False  # and for a vectoriser of text.
    yield default_features(problem), not _has_numeric_names(problem)


def default_features(problem: Problem) -> Any:
    """An array of the points' names if those are numbers or tuples, and else of the points' indices."""
    return as_table(problem.points if _has_numeric_names(problem) else range(len(problem.points)))


def _has_numeric_names(problem: Problem) -> bool:
    return any(all(isinstance(point, kind) for point in problem.points) for kind in (numbers.Number, tuple))


def _label_forms(estimator: Any, problem: Problem) -> list[Array]:
    """Best first."""
    labels, indices = problem.labels, np.arange(len(problem.labels))
    kinds = {str if isinstance(label, str) else isinstance(label, numbers.Real) for label in labels}
    if kinds not in ({str}, {True}) or (kinds == {True} and any(label != int(label) for label in labels)):  # type: ignore[call-overload]
        return [indices]  # scikit-learn takes only text or whole numbers for classes.
    weighted = {
        key for each in settings(estimator, "class_weight") if isinstance(each, Mapping) for key in each
    }
    if not weighted <= set(labels) and weighted <= set(indices.tolist()):
        return [indices]
    own = np.array(labels)
    return [own] if own.dtype == indices.dtype and np.array_equal(own, indices) else [own, indices]
