"""The features and labels that a scikit-learn estimator is given.

The labels are the user's own wherever the estimator takes them, since scikit-learn
breaks ties by their sorted order and finds `class_weight` by name. Indices stand in
where it does not, as for labels such as 0.5 or tuples, but never under a setting that
names a label.

Without `features=`, a point has up to three forms, and the first that the estimator
takes is used:

1. its row of the data, if the problem was made from data;
2. a row of a plain array, which holds the point's name if that is numeric, and else
   its index;
3. its name, if that is a word.

An estimator may take both 2 and 3, and mean something else by each. Then every fit is
made on both.
"""

import copy
import math
import numbers
import reprlib
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, Final, NamedTuple

import numpy as np

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError
from exactloo.model.problem import Domain

_ROWS_OF_A_LABEL: Final = 12, 600
"""In the training sets that test whether the estimator takes some inputs.

An inner 10-fold needs 10. The larger set is for an estimator that fails on the smaller
in every form.
"""

_NAMING_A_LABEL: Final = "constant", "outlier_label", "pos_label"
"""The settings of scikit-learn's classifiers whose value is a label."""

_INDICES: Final = "the points' indices"


class Inputs(NamedTuple):
    features: Any
    """A row for each point."""
    labels: Array
    """What stands for each label."""
    form: str = ""
    """What a message calls the features."""
    alternative: "Inputs | None" = None
    """The same labels with another form of the features, which the estimator takes as
    well."""

    @property
    def numbers_the_points(self) -> bool:
        """Whether the estimator takes the points' indices, and not their names."""
        return self.form == _INDICES and self.alternative is None

    def fitted(self, estimator: Any, xs: Array, ys: Array) -> Any:
        """A clone of the estimator, fitted on these points and labels."""
        from sklearn.base import clone

        model = clone(estimator, safe=False)
        model.fit(self._rows(xs), self.labels[ys])
        return model

    def fitted_again(self, estimator: Any, xs: Array, ys: Array) -> Any:
        """`fitted`, for a simple model whose parameters an earlier fit has checked."""
        from sklearn import config_context

        model = copy.copy(estimator)
        with config_context(skip_parameter_validation=True):
            model.fit(self._rows(xs), self.labels[ys])
        return model

    def predicted(self, model: Any, xs: Array) -> list[int]:
        """The index of the model's label at each of these points, in one batch."""
        found = np.ravel(model.predict(self._rows(xs))).tolist()
        indices = self.labels.tolist()
        if len(found) != len(xs) or any(label not in indices for label in found):
            raise NotALabel(
                f"predicted {reprlib.repr(found)} for {len(xs)} rows, but must give "
                f"each row one of the labels {reprlib.repr(indices)}"
            )
        return list(map(indices.index, found))

    def _rows(self, xs: Array) -> Any:
        return getattr(self.features, "iloc", self.features)[xs]


class NotALabel(Exception):
    """What the estimator did, as words to follow its name."""


def inputs_for(estimator: Any, features: Any, domain: Domain) -> Inputs:
    """The first form of the inputs that the estimator takes.

    If it takes none, this is the first of all, which errors will then show.
    """
    label_forms = _label_forms(estimator, domain)
    feature_forms = list(_feature_forms(features, domain))
    first_table, first_form = feature_forms[0]
    first = Inputs(first_table, label_forms[0], first_form)
    if len(label_forms) == len(feature_forms) == 1:
        return first
    for rows in _ROWS_OF_A_LABEL:
        for labels in label_forms:
            forms = (Inputs(table, labels, form) for table, form in feature_forms)
            taken = (
                inputs for inputs in forms if _is_taken(inputs, estimator, domain, rows)
            )
            best = next(taken, None)
            if best is None:
                continue
            if features is not None or best.features is domain._frame:
                return best  # The user has said which form is meant.
            return best._replace(alternative=next(taken, None))
    return first


def _is_taken(
    inputs: Inputs, estimator: Any, domain: Domain, rows_of_a_label: int
) -> bool:
    """Whether the estimator can fit on every cell, and then predict every point."""
    points, labels = domain.shape
    cells = np.tile(np.arange(points * labels), math.ceil(rows_of_a_label / points))
    # Some estimators raise if there is nothing to learn, so each point gets one label
    # more often.
    favoured = np.arange(points) * labels + np.arange(points) % labels
    xs, ys = np.divmod(np.concatenate([cells, favoured]), labels)
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        inputs.predicted(inputs.fitted(estimator, xs, ys), np.arange(points))
        return True
    return False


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
        raise ExactlooError(
            "features must have rows of equal length, one for each point"
        ) from None
    if not table.ndim:
        raise ExactlooError(
            f"features must have a row for each point, not be {reprlib.repr(features)}"
        )
    if table.dtype.kind in "US":
        # NumPy would turn the numbers beside a text into text.
        return np.array(features, object)
    if table.ndim == 1 and not isinstance(next(iter(table), 0), str | dict):
        return table[:, None]
    return table


def is_simple_model(estimator: Any) -> bool:
    """Whether it is scikit-learn's own, and holds nothing that a fit could change.

    A shallow copy is then a clone, and no part has parameters that vary between fits.
    """
    if not type(estimator).__module__.startswith("sklearn."):
        return False
    values = vars(estimator).values()
    return all(isinstance(value, str | numbers.Number | None) for value in values)


def settings(estimator: Any, name: str) -> list[Any]:
    """Every value of the parameters of this name, in the estimator and its parts.

    The values in a search's grid count too.
    """
    parameters = estimator.get_params() if hasattr(estimator, "get_params") else {}
    found = []
    for key, value in parameters.items():
        last = key.rpartition("__")[2]
        if last == name:
            found.append(value)
        elif last in ("param_grid", "param_distributions"):
            found += _searched(value, name)
    return found


def _searched(grids: Any, name: str) -> list[Any]:
    """The values that one grid, or a list of grids, lists for this parameter."""
    if isinstance(grids, Mapping):
        grids = [grids]
    found: list[Any] = []
    for grid in grids:
        for axis, options in grid.items():
            if axis.rpartition("__")[2] == name and isinstance(options, list | tuple):
                found += options
    return found


def _is_frame(features: Any) -> bool:
    """Whether this is a data frame of pandas or polars."""
    return hasattr(features, "columns") and hasattr(features, "dtypes")


def _feature_forms(features: Any, domain: Domain) -> Iterator[tuple[Any, str]]:
    """Best first, each with its `Inputs.form`."""
    if features is not None:
        yield features, "the features"
        is_polars = _is_frame(features) and not hasattr(features, "iloc")
        if is_polars:  # A pipeline may index the frame as an array.
            yield as_table(features.to_numpy()), "an array of the features"
        return
    if domain._frame is not None:
        yield domain._frame, "the data's own rows"
    form = "an array of the points" if _has_numeric_names(domain) else _INDICES
    yield default_features(domain), form
    if all(isinstance(point, str) for point in domain.points):
        words = np.array(domain.points, object)
        yield words[:, None], "the points' names"  # For an encoder of categories,
        yield words, "the points' names"  # and for a vectoriser of text.


def default_features(domain: Domain) -> Any:
    """An array of the points' names, if numbers or tuples, or else of their indices."""
    if _has_numeric_names(domain):
        return as_table(domain.points)
    return as_table(range(len(domain.points)))


def _has_numeric_names(domain: Domain) -> bool:
    return any(
        all(isinstance(point, kind) for point in domain.points)
        for kind in (numbers.Number, tuple)
    )


def _label_forms(estimator: Any, domain: Domain) -> list[Array]:
    """What may stand for the labels, best first: themselves, or their indices."""
    indices = np.arange(len(domain.labels))
    if not _are_classes(domain.labels):
        return [indices]
    own = np.array(domain.labels)
    are_the_indices = own.dtype == indices.dtype and np.array_equal(own, indices)
    if are_the_indices or labels_named(estimator):
        return [own]
    return [own, indices]


def _are_classes(labels: tuple[Any, ...]) -> bool:
    """scikit-learn takes only text or whole numbers for classes."""
    are_text = all(isinstance(label, str) for label in labels)
    return are_text or all(map(_is_whole, labels))


def _is_whole(label: Any) -> bool:
    return isinstance(label, numbers.Real) and label % 1 == 0


def labels_named(estimator: Any) -> list[tuple[str, Any]]:
    """Each label that the estimator's settings name, with the setting's name."""
    named: list[tuple[str, Any]] = []
    for weights in settings(estimator, "class_weight"):
        if isinstance(weights, Mapping):
            named += [("class_weight", label) for label in weights]
    for name in _NAMING_A_LABEL:
        for label in settings(estimator, name):
            if isinstance(label, str | numbers.Real) and label != "most_frequent":
                named.append((name, label))
    return named


def check_labels_named(estimator: Any, labels: tuple[Any, ...]) -> None:
    """Refuse a setting that names a label, if the estimator must get indices."""
    if _are_classes(labels):
        return
    if named := labels_named(estimator):
        setting, _ = named[0]
        raise ExactlooError(
            f"{setting} names labels, but scikit-learn cannot take the labels "
            f"{reprlib.repr(list(labels))}; make them all text, or all whole numbers"
        )
