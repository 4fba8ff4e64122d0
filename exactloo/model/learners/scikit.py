"""A scikit-learn classifier as a learner."""

import numbers
import random
import reprlib
import zlib
from contextlib import suppress
from typing import Any, Final

import numpy as np

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError
from exactloo.base.exact import to_flag
from exactloo.base.optional import require
from exactloo.model.learners.learner import Fitting, Learner, Pointwise
from exactloo.model.learners.vectors import check_rows
from exactloo.model.problem import Problem

_TRAINING_NANOSECONDS: Final = 3_000_000
"""About what a simple model takes to check its input, fit and predict."""


class Sklearn(Learner):
    """A scikit-learn classifier, fitted on the rows `features[point]` and on the indices of the labels.

    By default a point's row is its name, if the points are numbers or tuples, and else its index.

    Many estimators depend on the order of their rows, so every ordered sample is tried. `symmetric=True`
    says that this one does not, which reaches far larger samples. Each distinct training set is fitted
    once, and remembered. Some are fitted again, to catch a missing `random_state` or a wrong `symmetric`.

    A training set with one label predicts that label, and an empty one label 0, without the estimator. If
    the estimator fails on any other, say for too few rows, the error shows that training set.
    """

    def __init__(self, estimator: Any, features: Any = None, symmetric: bool | None = None) -> None:
        base = require("sklearn.base", "Sklearn", "sklearn")
        usable = not isinstance(estimator, type) and all(hasattr(estimator, m) for m in ("fit", "predict"))
        with suppress(AttributeError):  # An estimator need not have scikit-learn's tags.
            usable = usable and not base.is_regressor(estimator)
        if not usable:
            raise ExactlooError(
                f"estimator must be a classifier, such as LogisticRegression(), not {reprlib.repr(estimator)}"
            )
        self._estimator = base.clone(estimator, safe=False)
        self._features = None if features is None else _table(features)
        self._symmetric = symmetric is not None and to_flag(symmetric, "symmetric")
        self._rules: dict[tuple[Any, ...], EstimatorRule] = {}

    def __repr__(self) -> str:
        return f"Sklearn({' '.join(repr(self._estimator).split())}{', symmetric=True' * self._symmetric})"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_rules": {}}

    def _on(self, problem: Problem, exact: bool = True) -> Fitting:
        features = _own_features(problem) if self._features is None else self._features
        check_rows("features", features.shape[0], problem)
        key = problem.points, len(problem.labels)
        if key not in self._rules:
            self._rules[key] = EstimatorRule(self._estimator, features, problem.shape[1], self._symmetric)
        members = [n for n in _settings(self._estimator, "n_estimators") if isinstance(n, numbers.Integral)]
        way_out = "symmetric=True, if the model ignores the order of its rows"
        return Fitting(
            self._rules[key],
            Pointwise(problem.shape),
            nanoseconds=2,
            ordered=not self._symmetric,
            training=_TRAINING_NANOSECONDS * (2 + sum(map(int, members))) // 2,
            ways_out=() if self._symmetric else (way_out,),
        )


class EstimatorRule:
    """Remembers each training set's predictions at all points."""

    def __init__(self, estimator: Any, features: Any, labels: int, symmetric: bool) -> None:
        self.estimator, self.features, self.labels, self.symmetric = estimator, features, labels, symmetric
        self.name = type(estimator).__name__
        self.known: dict[bytes, list[int]] = {}
        self.refusal = ""
        # The first few fits are checked, and then a share. More are, if the estimator has no seed.
        self.unchecked, self.period = (32, 8) if None in _settings(estimator, "random_state") else (8, 16)

    def fit(self, sample: Any, block: int, weights: Array) -> int:
        if self.refusal:
            raise ExactlooError(self.refusal)
        key = sample.tobytes() if self.symmetric else sample.xs.tobytes() + sample.ys.tobytes()
        if key not in self.known:
            if self.symmetric:
                sample = np.divmod(np.repeat(np.arange(sample.size), sample.ravel()), self.labels)
            self.known[key] = self._checked(np.stack(sample), zlib.crc32(key))
        return self.known[key][block]

    def _checked(self, rows: Array, seed: int) -> list[int]:
        """The predictions of a fit on the points `rows[0]` with the labels `rows[1]`."""
        if len(set(rows[1].tolist())) < 2:
            return [int(rows[1].max(initial=0))] * int(self.features.shape[0])
        predicted, size = self._predictions(rows), rows.shape[1]
        if not self.unchecked and seed % self.period:
            return predicted
        self.unchecked = max(self.unchecked - 1, 0)
        orders = [rows[:, ::-1], rows[:, random.Random(seed).sample(range(size), size)]]
        for other in orders if self.symmetric else [rows]:
            if (again := self._predictions(other)) != predicted:
                self.refusal = self._difference(rows, predicted, other, again)
                raise ExactlooError(self.refusal)
        return predicted

    def _difference(self, rows: Array, predicted: list[int], other: Array, again: list[int]) -> str:
        """Why two fits on the same examples differ: by chance, or by their order."""
        for sample, first in [(rows, predicted), (other, again)] * 8:
            if (second := again if other is rows else self._predictions(sample)) != first:
                return (
                    f"two fits of {self.name} on {_text(sample)} differ: they predict {first} and {second} "
                    "at the points. Give it a fixed random_state"
                )
        return (
            f"symmetric=True is wrong for {self.name}: it predicts {predicted} at the points after a fit on "
            f"{_text(rows)}, but {again} after the same rows in the order {_text(other)}. Leave symmetric out"
        )

    def _predictions(self, rows: Array) -> list[int]:
        from sklearn.base import clone

        xs, ys = rows.copy()
        try:
            model = clone(self.estimator, safe=False)
            model.fit(getattr(self.features, "iloc", self.features)[xs], ys)
            predicted = np.ravel(model.predict(self.features.copy())).tolist()
        except Exception as error:
            raise ExactlooError(
                f"{self.name} raised {error!r} for the training set {_text(rows)}; "
                f"if it needs more than {len(xs)} rows, use a larger m"
            ) from error
        if len(predicted) != self.features.shape[0] or any(y not in range(self.labels) for y in predicted):
            raise ExactlooError(
                f"{self.name} predicted {reprlib.repr(predicted)} after a fit on {_text(rows)}; "
                f"it must give each point the index of a label, 0..{self.labels - 1}"
            )
        return list(map(int, predicted))


def _text(rows: Array) -> str:
    return f"xs={rows[0].tolist()}, ys={rows[1].tolist()}"


def _settings(estimator: Any, name: str) -> list[Any]:
    """The values of every parameter of this name, in the estimator and in those inside it."""
    parameters = estimator.get_params() if hasattr(estimator, "get_params") else {}
    return [value for key, value in parameters.items() if key.rpartition("__")[2] == name]


def _table(features: Any) -> Any:
    """A copy that can be indexed by rows. A data frame keeps its columns, which a pipeline may name."""
    if hasattr(features, "iloc") and features.ndim == 2:
        return features.copy()
    if hasattr(features, "tocsr"):
        return features.tocsr(copy=True)
    try:
        table = np.array(features)
    except ValueError:
        raise ExactlooError("features must have rows of equal length, one for each point") from None
    if not table.ndim:
        raise ExactlooError(f"features must have a row for each point, not be {reprlib.repr(features)}")
    if table.dtype.kind in "US":
        return np.array(features, object)  # NumPy would turn the numbers beside a text into text.
    return table[:, None] if table.ndim == 1 and not isinstance(next(iter(table), 0), str | dict) else table


def _own_features(problem: Problem) -> Any:
    named = any(all(isinstance(point, kind) for point in problem.points) for kind in (numbers.Number, tuple))
    return _table(problem.points if named else range(len(problem.points)))
