"""The quantities, each a plain function of a few things that kernels measure on a sample."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum

import numpy as np

from exactloo.base.column import Column
from exactloo.base.errors import ExactlooError, unknown
from exactloo.model.estimators import Holdout, KFold, LeavePOut, Stratified
from exactloo.model.groups import REMOVE_ONE, REPLACE_ONE, Group, HeldOut, LeaveOneOut


class Measure(Enum):
    """What a kernel can record. Each is a sum over the blocks of f and g, or over folds."""

    HELD_OUT = "the group's estimate of the error"
    TRAIN = "the error of f on the sample"
    TRUE = "the true error of f"
    OTHER_TRUE = "the true error of g"
    DISTANCE = "the probability that f and g differ"
    DIFFERENCES = "the number of points at which f and g differ"
    FRESH_GAP = "the loss of f less that of g, on the fresh example"
    SHARED_GAP = "the error of f less that of g, on the examples that they share"


@dataclass(frozen=True)
class Quantity:
    """`value` takes a column for each of `measures`."""

    group: Group | None
    measures: tuple[Measure, ...]
    value: Callable[..., Column] = lambda measure: measure
    least_m: int = 1


def _gap(estimator: Quantity) -> Quantity:
    """An estimator minus the true error."""
    return Quantity(
        estimator.group, (*estimator.measures, Measure.TRUE), lambda estimate, true: estimate - true
    )


_LOO = Quantity(LeaveOneOut(), (Measure.HELD_OUT,))
_TRAIN = Quantity(None, (Measure.TRAIN,))
_ERRORS = (Measure.TRUE, Measure.OTHER_TRUE)

QUANTITIES = {
    "loo": _LOO,
    "train": _TRAIN,
    "true": Quantity(None, (Measure.TRUE,), least_m=0),
    "deviation": _gap(_LOO),
    "loo-true": _gap(_LOO),
    "train-true": _gap(_TRAIN),
    "loo-train": Quantity(LeaveOneOut(), (Measure.HELD_OUT, Measure.TRAIN), lambda loo, train: loo - train),
    "distance": Quantity(REMOVE_ONE, (Measure.DISTANCE,)),
    "error_jump": Quantity(REMOVE_ONE, _ERRORS, lambda f, g: g - f),
    "error_change": Quantity(REMOVE_ONE, _ERRORS, lambda f, g: abs(g - f)),
    "cv_change": Quantity(REPLACE_ONE, (Measure.FRESH_GAP,), abs),
    "overlap_change": Quantity(REPLACE_ONE, (Measure.SHARED_GAP,), abs, least_m=2),
    "max_change": Quantity(
        REPLACE_ONE, (Measure.DIFFERENCES,), lambda points: Column(np.minimum(points.numerators, 1), 1)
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
"""What the field also calls some quantities, as patterns of letters alone. They serve only for
suggestions."""

_NUMBERED = re.compile(r"(?:(kfold|stratified)_([0-9]{1,99})(_mean)?|(lpo|holdout)_([0-9]{1,99}))(-true)?")


def is_quantity(name: str) -> bool:
    """Whether this has the form of a quantity's name."""
    return name in QUANTITIES or bool(_NUMBERED.fullmatch(name))


def quantity_named(name: object) -> Quantity:
    """The quantity of this name."""
    if isinstance(name, str) and name in QUANTITIES:
        return QUANTITIES[name]
    if not isinstance(name, str) or not (match := _NUMBERED.fullmatch(name)):
        raise _unknown(name)
    folding, k, mean, holding, size, gap = match.groups()
    group: HeldOut
    if folding:
        if int(k) < 2:
            raise ExactlooError(f"{name!r} needs at least 2 folds: one to test on, and one to train on")
        group = (KFold if folding == "kfold" else Stratified)(int(k), bool(mean))
    else:
        if int(size) < 1:
            raise ExactlooError(f"{name!r} must hold out at least 1 example")
        group = (LeavePOut if holding == "lpo" else Holdout)(int(size))
    estimator = Quantity(group, (Measure.HELD_OUT,))
    return _gap(estimator) if gap else estimator


def _unknown(name: object) -> ExactlooError:
    """The families are offered with the number that the name holds, so that a suggestion can be used."""
    number = re.search("[1-9][0-9]{0,8}", str(name))
    examples = [re.sub("[KPN]", number[0] if number else "5", family) for family in FAMILIES]
    words = re.sub("[^a-z]", "", str(name).lower().removesuffix("-true"))
    meant = next((ours for ours, others in _OTHER_NAMES.items() if re.fullmatch(others, words)), None)
    if meant:
        meant = re.sub("[KPN]", number[0] if number else "5", meant)
        meant += "-true" if str(name).endswith("-true") and is_quantity(f"{meant}-true") else ""
    error = unknown("quantity", name, [*QUANTITIES, *examples], meant)
    return ExactlooError(f"{error} (those with a number take any other, and may end in '-true')")
