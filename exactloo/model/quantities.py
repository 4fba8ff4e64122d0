"""The quantities, each a plain function of a few things that kernels measure on a sample."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum

import numpy as np

from exactloo.base.column import Column
from exactloo.base.errors import unknown
from exactloo.model.groups import REMOVE_ONE, REPLACE_ONE, Group, LeaveOneOut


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
    "distance": Quantity(REMOVE_ONE, (Measure.DISTANCE,)),
    "error_jump": Quantity(REMOVE_ONE, _ERRORS, lambda f, g: g - f),
    "error_change": Quantity(REMOVE_ONE, _ERRORS, lambda f, g: abs(g - f)),
    "cv_change": Quantity(REPLACE_ONE, (Measure.FRESH_GAP,), abs),
    "overlap_change": Quantity(REPLACE_ONE, (Measure.SHARED_GAP,), abs, least_m=2),
    "max_change": Quantity(
        REPLACE_ONE, (Measure.DIFFERENCES,), lambda points: Column(np.minimum(points.numerators, 1), 1)
    ),
}


def quantity_named(name: object) -> Quantity:
    """The quantity of this name."""
    if not isinstance(name, str) or name not in QUANTITIES:
        raise unknown("quantity", name, QUANTITIES)
    return QUANTITIES[name]
