"""Quantities: what users name in `of=`, such as "loo" or "kfold_5-true".

A quantity is a scheme, which says what fits to make, some statistics of those fits, and a plain function from
the statistics to its value. So a new function of existing statistics is one more entry in `QUANTITIES`, and
no method need change. docs/definitions.md defines each quantity in words.

>>> quantity = quantity_named("kfold_5-true")
>>> quantity.scheme, quantity.statistics == (HELD_OUT_ERROR, TRUE_ERROR)
(KFold(k=5, mean=False), True)
"""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from exactloo.base.column import Column
from exactloo.base.errors import ExactlooError, unknown
from exactloo.model.schemes import (
    REMOVE_ONE,
    REPLACE_ONE,
    Change,
    HeldOut,
    Holdout,
    KFold,
    LeaveOneOut,
    LeavePOut,
    Scheme,
    Stratified,
)
from exactloo.model.statistics import (
    CHANGED_POINTS,
    DISTANCE,
    FRESH_GAP,
    HELD_OUT_ERROR,
    SHARED_GAP,
    TRAINING_ERROR,
    TRUE_ERROR,
    TRUE_ERROR_OF_G,
    Examples,
    Statistic,
    Term,
)


def _itself(statistic: Column) -> Column:
    return statistic


@dataclass(frozen=True)
class Quantity:
    """The definition of one quantity."""

    scheme: Scheme | None
    """None if f, the fit on the whole sample, is the only fit that is needed."""
    statistics: tuple[Statistic, ...]
    value: Callable[..., Column] = _itself
    """Takes a `Column` of fractions for each statistic: its sum, divided by `Request.denominator`. Columns
    have `+`, `-` and `abs`."""
    least_m: int = 1
    """The least m at which the quantity is defined. Its scheme may need more."""

    def __post_init__(self) -> None:
        for statistic in self.statistics:
            if not _supplies(self.scheme, statistic):
                raise ValueError(f"the scheme {self.scheme} does not make the fits that {statistic} needs")

    @property
    def is_linear(self) -> bool:
        """Whether the value is known to be linear in the statistics, so that moments carry over."""
        return self.value in (_itself, operator.sub)


def _supplies(scheme: Scheme | None, statistic: Statistic) -> bool:
    if statistic.examples is Examples.HELD_OUT:
        return isinstance(scheme, HeldOut)
    if statistic.examples is Examples.FRESH:
        return scheme == REPLACE_ONE
    return statistic.term is Term.LOSS or isinstance(scheme, Change)


def _minus_true_error(estimator: Quantity) -> Quantity:
    return Quantity(estimator.scheme, (*estimator.statistics, TRUE_ERROR), operator.sub)


_LOO = Quantity(LeaveOneOut(), (HELD_OUT_ERROR,))
_TRAIN = Quantity(None, (TRAINING_ERROR,))
_TRUE_ERRORS_OF_F_AND_G = (TRUE_ERROR, TRUE_ERROR_OF_G)

QUANTITIES = {
    "loo": _LOO,
    "train": _TRAIN,
    "true": Quantity(None, (TRUE_ERROR,), least_m=0),
    "deviation": _minus_true_error(_LOO),
    "loo-true": _minus_true_error(_LOO),
    "train-true": _minus_true_error(_TRAIN),
    "loo-train": Quantity(LeaveOneOut(), (HELD_OUT_ERROR, TRAINING_ERROR), operator.sub),
    "distance": Quantity(REMOVE_ONE, (DISTANCE,)),
    "error_jump": Quantity(REMOVE_ONE, _TRUE_ERRORS_OF_F_AND_G, lambda f, g: g - f),
    "error_change": Quantity(REMOVE_ONE, _TRUE_ERRORS_OF_F_AND_G, lambda f, g: abs(g - f)),
    "cv_change": Quantity(REPLACE_ONE, (FRESH_GAP,), abs),
    "overlap_change": Quantity(REPLACE_ONE, (SHARED_GAP,), abs, least_m=2),
    "max_change": Quantity(
        REPLACE_ONE, (CHANGED_POINTS,), lambda points: Column(np.minimum(points.numerators, 1), 1)
    ),
}

FAMILIES = ("kfold_K", "kfold_K_mean", "stratified_K", "stratified_K_mean", "lpo_P", "holdout_N")
"""The estimators whose names hold a number. Each may end in "-true"."""

_OTHER_NAMES = {
    ours: f"({others})(error|risk|estimate|cv|crossvalidation)?"
    for ours, others in {
        "train": "resub|resubstitution|apparent|empirical|training|insample",
        "true": "generali[sz]ation|population|risk|test|actual|outofsample",
        "loo": "leaveoneout|loo|deleted|jackknife",
        "kfold_K": "k?fold|cv|crossvalidation",
        "stratified_K": "stratified(k?fold)?",
        "lpo_P": "leavep?out|lpo",
        "holdout_N": "holdout|validation|traintestsplit",
    }.items()
}
"""What the field also calls some quantities, as patterns for a name's letters in lower case. These names are
not accepted, but the error for an unknown name suggests ours."""

_NUMBERED = re.compile(r"(?:(kfold|stratified)_([0-9]{1,99})(_mean)?|(lpo|holdout)_([0-9]{1,99}))(-true)?")


def is_quantity(name: str) -> bool:
    """Whether the name has the form of a quantity's. Its number may still be refused, as in "kfold_1"."""
    return name in QUANTITIES or bool(_NUMBERED.fullmatch(name))


def quantity_named(name: object) -> Quantity:
    """The quantity of this name, or an error that says what is wrong with the name."""
    if isinstance(name, str) and name in QUANTITIES:
        return QUANTITIES[name]
    if not isinstance(name, str) or not (match := _NUMBERED.fullmatch(name)):
        raise _unknown(name)
    fold_family, k, mean, size_family, size, minus_true = match.groups()
    scheme: HeldOut
    if fold_family:
        if int(k) < 2:
            raise ExactlooError(f"{name!r} needs at least 2 folds: one to test on, and one to train on")
        scheme = (KFold if fold_family == "kfold" else Stratified)(int(k), bool(mean))
    else:
        if int(size) < 1:
            raise ExactlooError(f"{name!r} must hold out at least 1 example")
        scheme = (LeavePOut if size_family == "lpo" else Holdout)(int(size))
    estimator = Quantity(scheme, (HELD_OUT_ERROR,))
    return _minus_true_error(estimator) if minus_true else estimator


def _unknown(name: object) -> ExactlooError:
    """The error for an unknown name, with a suggestion that can be used as it is.

    So families are offered with the name's own number, or else 5: "kfold3" gets "kfold_3", not "kfold_K".
    """
    number = re.search("[1-9][0-9]{0,8}", str(name))
    examples = [re.sub("[KPN]", number[0] if number else "5", family) for family in FAMILIES]
    words = re.sub("[^a-z]", "", str(name).lower().removesuffix("-true"))
    meant = next((ours for ours, others in _OTHER_NAMES.items() if re.fullmatch(others, words)), None)
    if meant:
        meant = re.sub("[KPN]", number[0] if number else "5", meant)
        meant += "-true" if str(name).endswith("-true") and is_quantity(f"{meant}-true") else ""
    error = unknown("quantity", name, [*QUANTITIES, *examples], meant)
    return ExactlooError(f"{error} (those with a number take any other, and may end in '-true')")
