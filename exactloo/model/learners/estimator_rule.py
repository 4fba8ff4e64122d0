"""Fitting an estimator once on each training set, and checking that once is enough.

One list of predictions can stand for a training set only if the estimator fits the same
way twice, predicts a row the same in any batch, and, where the user says so, ignores
the order of its rows. Every fit is checked for the place of a row in the batch, which
costs nothing. Every fit that draws unseeded random numbers is repeated. The rest is
checked on the first fits and on a share of the others.
"""

import pickle
import random
import reprlib
import time
import warnings
import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext, suppress
from functools import cached_property
from itertools import islice
from typing import Any, Final, NamedTuple, NoReturn, TypeAlias

import numpy as np

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError
from exactloo.model.learners.estimator_inputs import (
    Inputs,
    NotALabel,
    is_simple_model,
    labels_named,
    settings,
)
from exactloo.model.learners.learner import Workload

Predictions: TypeAlias = list[int | None]
"""The index of the label at each point asked, or None where the estimator raises."""

_EXTRA_ROWS: Final = 24
"""How many rows of a batch repeat a point in another place."""

_MOST_ALONE: Final = 8
"""How many points a check predicts one at a time."""

_TIMED_FITS: Final = 3

_LARGE_SET_WORTH: Final = 4
"""A fit on real data shows a fault as readily as this many fits on a few rows."""

_MOST_TRIAL_SETS: Final = 64

_SHORT: Final = reprlib.Repr()
"""For the lists in a message, which on real data would fill a screen."""
_SHORT.maxlist = 40

_ALL_CATEGORIES: Final = "tell it all the categories beforehand, with its parameter"
_FOR_UNSEEN_POINTS: Final = {
    "categories": f"{_ALL_CATEGORIES} categories",
    "min_categories": f"{_ALL_CATEGORIES} min_categories",
    "outlier_label": "set its parameter outlier_label to one of the labels",
}
"""Advice for an estimator that has the parameter, and cannot predict a point that it
was not fitted on."""


class _Trial(NamedTuple):
    """A training set, and the points at which its fit is to predict."""

    rows: Array
    points: Array


class EstimatorRule:
    """A `Rule` that remembers each training set's predictions at all points.

    A training set is `rows`: the points `rows[0]` with the labels `rows[1]`. A point
    that cannot be predicted, such as an unseen category, is an error only if a fold
    asks about it.
    """

    def __init__(
        self,
        estimator: Any,
        inputs: Callable[[], Inputs],
        shape: tuple[int, int],
        symmetric: bool,
    ) -> None:
        self.estimator = estimator
        self._inputs = inputs
        self.symmetric = symmetric
        self.name = type(estimator).__name__
        self.points = np.arange(shape[0])
        self.labels = shape[1]
        self.known: dict[bytes, Predictions] = {}
        self.refusal = ""
        self.seconds: list[float] = []
        """Of the first fits."""
        self.fits_again = False
        """Whether `Inputs.fitted_again` will do. It saves a fourth of a small fit."""
        self.generators = _state_of_generators()
        """After the latest fit. If the next leaves them so, it has drawn nothing."""
        self.first_checks_left = 8
        """The first training sets with several labels all get the thorough checks. This
        counts them down."""
        self.check_period = 16
        """Of all other training sets, one in this many gets the thorough checks."""
        if None in settings(estimator, "random_state"):
            self.first_checks_left = 32
            self.check_period = 8

    @cached_property
    def inputs(self) -> Inputs:
        """Finding them takes a fit, so a plan does without."""
        return self._inputs()

    def fit(self, sample: Any, block: int, weights: Array) -> int:
        label = self._remembered(sample)[block]
        if label is None:
            self._fail(self._rows(sample), int(block))
        return label

    def predict_at(self, rows: Array, asked: Array) -> Array:
        """See `Batched`. Large training sets seldom recur, so none is remembered."""
        if self.refusal:
            raise ExactlooError(self.refusal)
        if self.symmetric:  # The order in which `fit` gives them.
            rows = rows[:, np.lexsort(rows[::-1])]
        points, places = np.unique(asked, return_inverse=True)
        trial = _Trial(rows, points)
        predicted = self._checked(trial, zlib.crc32(rows.tobytes()), _LARGE_SET_WORTH)
        if None in predicted:
            self._fail(rows, int(points[predicted.index(None)]))
        return np.asarray(np.array(predicted)[places])

    def examine(self, trials: Iterable[Any], workload: Workload, seconds: float) -> int:
        """See `UserCode.examine`.

        A job starts with odd training sets, so its first checks are spent on these.
        """
        deadline = time.perf_counter() + seconds
        for sample in islice(trials, _MOST_TRIAL_SETS):
            is_late = len(self.seconds) > 1 and time.perf_counter() > deadline
            if is_late or len(self.seconds) >= _TIMED_FITS:
                break
            self._remembered(sample)
        # The quickest is taken, since the first fit loads libraries.
        each = int(1e9 * min(self.seconds, default=0))
        return each * max(workload.training_sets - len(self.known), 0)

    def _remembered(self, sample: Any) -> Predictions:
        if self.refusal:
            raise ExactlooError(self.refusal)
        key = self._key(sample)
        if key not in self.known:
            trial = _Trial(self._rows(sample), self.points)
            self.known[key] = self._checked(trial, zlib.crc32(key))
        return self.known[key]

    def _key(self, sample: Any) -> bytes:
        if self.symmetric:
            return bytes(sample.tobytes())
        return bytes(sample.xs.tobytes() + sample.ys.tobytes())

    def _rows(self, sample: Any) -> Array:
        if not self.symmetric:
            return np.stack(sample)
        cells = np.repeat(np.arange(sample.size), sample.ravel())
        return np.stack(np.divmod(cells, self.labels))

    def _checked(self, trial: _Trial, seed: int, worth: int = 1) -> Predictions:
        """A thorough check of this training set counts for `worth` of them."""
        rows, points = trial
        if not rows.size:
            return [0] * len(points)
        one_label = rows[1].min() == rows[1].max()
        thorough = seed % (worth * self.check_period) == 0
        if self.first_checks_left > 0 and not one_label:
            thorough = True
            self.first_checks_left -= worth
        # Were warnings errors, one about a single label would decide the result.
        with warnings.catch_warnings(action="ignore") if one_label else nullcontext():
            predicted = self._predictions(trial, thorough)
            before = self.generators
            self.generators = _state_of_generators()
            if thorough or self.generators != before:
                self._check_refit(trial, predicted, seed, thorough)
        self._compare_forms(trial, predicted)
        if one_label:
            return [int(rows[1, 0]) if label is None else label for label in predicted]
        return predicted

    def _predictions(self, trial: _Trial, thorough: bool = False) -> Predictions:
        rows, points = trial
        inputs = self.inputs
        fitted = inputs.fitted_again if self.fits_again else inputs.fitted
        start = time.perf_counter()
        try:
            model = fitted(self.estimator, *rows)
        except Exception:
            return [None] * len(points)
        self.fits_again = self.fits_again or is_simple_model(self.estimator)
        xs = np.concatenate([points, np.resize(points[::-1], _EXTRA_ROWS)])
        try:
            batch = inputs.predicted(model, xs)
        except Exception:
            return self._point_by_point(model, trial)
        if len(self.seconds) < _TIMED_FITS and rows[1].min() < rows[1].max():
            self.seconds.append(time.perf_counter() - start)
        self._check_batch(model, rows, xs, batch, thorough)
        return list(batch[: len(points)])

    def _point_by_point(self, model: Any, trial: _Trial) -> Predictions:
        """For a model that raises at some points. The rest must agree in a batch."""
        rows, points = trial
        predicted = [self._alone(model, x) for x in points.tolist()]
        xs = points[[label is not None for label in predicted]]
        if len(xs):
            twice = np.tile(xs, 2)
            with suppress(_Raised):
                batch = self._together(model, twice)
                self._check_batch(model, rows, twice, batch, thorough=True)
        return predicted

    def _together(self, model: Any, xs: Array) -> list[int]:
        try:
            return self.inputs.predicted(model, xs)
        except Exception as error:
            raise _Raised from error

    def _alone(self, model: Any, x: int) -> int | None:
        with suppress(_Raised):
            return self._together(model, np.array([x]))[0]
        return None

    # Estimators that one list of predictions cannot stand for.

    def _check_batch(
        self, model: Any, rows: Array, xs: Array, batch: list[int], thorough: bool
    ) -> None:
        """Refuse two labels for one point: in this batch or, if `thorough`, alone."""
        first = dict(zip(xs.tolist()[::-1], batch[::-1], strict=True))
        answers: list[tuple[int, int | None]]
        answers = list(zip(xs.tolist(), batch, strict=True))
        if thorough:
            answers += [(x, self._alone(model, x)) for x in islice(first, _MOST_ALONE)]
        for x, label in answers:
            if label != first[x]:
                self._check_repeats(rows, xs, batch)
                self._refuse(
                    f"what {self.name} predicts for a row depends on the batch that "
                    f"the row is in: after a fit on {self._text(rows)}, point {x} gets "
                    f"{self._name(first[x])!r} in one place and "
                    f"{self._name(label)!r} in another. Its error on a fold is "
                    "then not a function of the training set, so use an estimator that "
                    "predicts each row by itself"
                )

    def _check_repeats(
        self, rows: Array, xs: Array, predicted: Sequence[int | None]
    ) -> None:
        """Refuse fits that differ by chance, which could pass for another fault."""
        for _ in range(8):
            with suppress(_Raised):
                again = self._together(self.inputs.fitted(self.estimator, *rows), xs)
                if again != predicted:
                    self._refuse_chance(rows, predicted, again)

    def _check_refit(
        self, trial: _Trial, predicted: Predictions, seed: int, thorough: bool
    ) -> None:
        """Refuse if a second fit differs. If `symmetric`, its rows are reordered."""
        rows = trial.rows
        if not self.symmetric:
            again = self._predictions(trial)
            if again != predicted:
                self._refuse_chance(rows, predicted, again)
            return
        shuffled = random.Random(seed).sample(range(rows.shape[1]), rows.shape[1])
        orders = [rows[:, shuffled]]
        if thorough:
            orders.insert(0, rows[:, ::-1])
        for reordered in orders:
            again = self._predictions(trial._replace(rows=reordered))
            if again != predicted:
                self._refuse_order(trial, predicted, reordered, again)

    def _refuse_order(
        self,
        trial: _Trial,
        predicted: Predictions,
        reordered: Array,
        again: Predictions,
    ) -> NoReturn:
        """Two orders predict differently. Blame order only if each repeats itself."""
        rows = trial.rows
        for order, first in [(rows, predicted), (reordered, again)] * 8:
            second = self._predictions(trial._replace(rows=order))
            if second != first:
                self._refuse_chance(order, first, second)
        self._refuse(
            f"symmetric=True is wrong for {self.name}: it predicts "
            f"{self._names(predicted)} at the points after a fit on "
            f"{self._text(rows)}, but {self._names(again)} after the same rows in the "
            f"order {self._text(reordered)}. Leave symmetric out"
        )

    def _refuse_chance(
        self, rows: Array, first: Iterable[int | None], second: Iterable[int | None]
    ) -> NoReturn:
        self._refuse(
            f"two fits of {self.name} on {self._text(rows)} differ: they predict "
            f"{self._names(first)} and {self._names(second)}. Give it a fixed "
            "random_state"
        )

    def _refuse(self, reason: str) -> NoReturn:
        """For good: some of the remembered predictions may be wrong."""
        self.refusal = reason
        raise ExactlooError(reason)

    # Estimators that take the features in two forms.

    def _compare_forms(self, trial: _Trial, predicted: Predictions) -> None:
        """Refuse if the form of the features matters, since either may be meant."""
        rows, points = trial
        alternative = self.inputs.alternative
        if alternative is None:
            return
        try:
            with warnings.catch_warnings(action="ignore"):
                model = alternative.fitted(self.estimator, *rows)
                other = alternative.predicted(model, points)
        except Exception:  # A form that raises here is no second reading.
            return
        pairs = zip(predicted, other, strict=True)
        if all(label in (None, second) for label, second in pairs):
            return
        if None not in predicted:
            self._check_repeats(rows, points, predicted)
        indices = reprlib.repr(self.inputs.features.tolist())
        names = reprlib.repr(alternative.features.tolist())
        self._refuse(
            f"{self.name} takes both {self.inputs.form} and {alternative.form}, and is "
            f"another learner on each: after a fit on {self._text(rows)} it predicts "
            f"{self._names(predicted)} or {self._names(other)}. Say which you mean, "
            f"with Sklearn(..., features={indices}) or Sklearn(..., features={names})"
        )

    # Estimators that raise.

    def _fail(self, rows: Array, x: int) -> NoReturn:
        """Raise the estimator's own error for these rows and x, with any advice."""
        error = self._error(rows, x)
        if error is None:
            self._refuse(
                f"{self.name} failed on {self._text(rows)} once, but not again; give "
                "it a random_state"
            )
        failure = str(error) if isinstance(error, NotALabel) else f"raised {error!r}"
        raise ExactlooError(
            f"{self.name} {failure} for the training set "
            f"{self._text(rows)}{self._advice(rows, x)}"
        ) from error

    def _advice(self, rows: Array, x: int) -> str:
        """Found by trying larger training sets.

        Any sample can have few examples of a label, whatever its size.
        """
        ys = rows[1]
        commonest = rows[:, [np.argmax(ys == np.bincount(ys).argmax())]]
        with_more_rows = np.hstack([rows, np.repeat(commonest, 200, axis=1)])
        with_more_of_each = np.tile(rows, 20)
        with_the_point = np.hstack([rows, [[x], [ys[0]]]])
        with warnings.catch_warnings(action="ignore"):
            if not self._error(with_more_rows, x):
                return f"; it needs more than {rows.shape[1]} rows, so use a larger m"
            if not self._error(with_more_of_each, x):
                return (
                    "; it needs more rows of each label, so give class_sizes that are "
                    "large enough"
                )
            if x not in rows[0] and not self._error(with_the_point, x):
                return self._advice_for_unseen(x)
        labels = self.inputs.labels.tolist()
        for setting, label in labels_named(self.estimator):
            if label not in labels:
                return f"; {setting} names {label!r}, but the labels are {labels}"
        return ""

    def _advice_for_unseen(self, x: int) -> str:
        advice = f"; it cannot predict point {x}, which this training set lacks"
        remedies = [
            text
            for name, text in _FOR_UNSEEN_POINTS.items()
            if settings(self.estimator, name)
        ]
        if remedies:
            advice += f", so {' or '.join(remedies)}"
        return advice

    def _error(self, rows: Array, x: int) -> Exception | None:
        try:
            model = self.inputs.fitted(self.estimator, *rows)
            self.inputs.predicted(model, np.array([x]))
        except Exception as error:
            return error
        return None

    def _name(self, label: int | None) -> Any:
        return "an error" if label is None else self.inputs.labels.tolist()[label]

    def _names(self, labels: Iterable[int | None]) -> str:
        return _SHORT.repr(list(map(self._name, labels)))

    def _text(self, rows: Array) -> str:
        return f"xs={_SHORT.repr(rows[0].tolist())}, ys={self._names(rows[1].tolist())}"


def _state_of_generators() -> tuple[Any, ...]:
    """Of the two generators that an estimator without a seed draws from."""
    return pickle.dumps(np.random.get_state(legacy=False)), random.getstate()


class _Raised(Exception):
    """The estimator has raised, which is not one of our refusals."""
