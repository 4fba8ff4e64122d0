"""Quantities: what users ask for, as functions of statistics.

A quantity is a scheme, which says what fits to make, some statistics of those fits, and
a plain function from the statistics to its value. So a new function of existing
statistics is one more entry in `QUANTITIES`, and no method need change. The entries are
for one learner and the error rate: `definitions` carries them over to the learners and
the score of a call. docs/definitions.md defines each quantity in words.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice

import numpy as np

from exactloo.base.column import Column
from exactloo.model.b632plus import b632plus
from exactloo.model.schemes import (
    REMOVE_ONE,
    REPLACE_ONE,
    Bootstrap,
    LeaveOneOut,
    Scheme,
)
from exactloo.model.statistics import (
    CHANGED_POINTS,
    DISCORDANCE_WITH_G,
    DISTANCE,
    FRESH_GAP,
    HELD_OUT_ERROR,
    NO_INFORMATION_ERROR,
    RESAMPLED_ERROR,
    SHARED_GAP,
    TRAINING_ERROR,
    TRUE_ERROR,
    TRUE_ERROR_OF_G,
    Statistic,
)


def _itself(statistic: Column) -> Column:
    return statistic


@dataclass(frozen=True)
class Quantity:
    """The definition of one quantity."""

    scheme: Scheme | None
    """None if f, the fit on the whole sample, is the only fit that is needed. In a
    request's own quantities it is always None, since the request holds the scheme."""
    statistics: tuple[Statistic, ...]
    value: Callable[..., Column] = _itself
    """Takes a `Column` of fractions for each statistic: its sum, divided by
    `Request.denominator`."""
    is_linear: bool = False
    """Whether the value is known to be a constant plus a linear function, so that
    moments carry over."""
    least_m: int = 1
    """The least m at which the quantity is defined. Its scheme may need more."""
    needs_only_jump: bool = False
    """Whether the true errors of f and g matter only through their difference."""
    needs_only_any_change: bool = False
    """Whether the only statistic is `CHANGED_POINTS`, and all but 0 have one value."""


def combined(
    function: Callable[..., Column], *parts: Quantity, is_linear: bool = False
) -> Quantity:
    """A function of other quantities. `is_linear` says so of the function."""

    def value(*columns: Column) -> Column:
        unused = iter(columns)
        values = [part.value(*islice(unused, len(part.statistics))) for part in parts]
        return function(*values)

    statistics = tuple(statistic for part in parts for statistic in part.statistics)
    has_linear_parts = all(part.is_linear for part in parts)
    return Quantity(None, statistics, value, is_linear and has_linear_parts)


_TRUE_ERRORS_OF_F_AND_G = (TRUE_ERROR, TRUE_ERROR_OF_G)

QUANTITIES = {
    "loo": Quantity(LeaveOneOut(), (HELD_OUT_ERROR,), is_linear=True),
    "train": Quantity(None, (TRAINING_ERROR,), is_linear=True),
    "true": Quantity(None, (TRUE_ERROR,), is_linear=True, least_m=0),
    "deviation": Quantity(
        LeaveOneOut(), (HELD_OUT_ERROR, TRUE_ERROR), operator.sub, is_linear=True
    ),
    "bootstrap": Quantity(Bootstrap(), (RESAMPLED_ERROR,), is_linear=True, least_m=2),
    "b632": Quantity(
        Bootstrap(),
        (TRAINING_ERROR, RESAMPLED_ERROR),
        lambda train, bootstrap: (
            train * Fraction(368, 1000) + bootstrap * Fraction(632, 1000)
        ),
        is_linear=True,
        least_m=2,
    ),
    "b632plus": Quantity(
        Bootstrap(),
        (TRAINING_ERROR, RESAMPLED_ERROR, NO_INFORMATION_ERROR),
        b632plus,
        least_m=2,
    ),
    "distance": Quantity(REMOVE_ONE, (DISTANCE,)),
    "error_jump": Quantity(
        REMOVE_ONE, _TRUE_ERRORS_OF_F_AND_G, lambda f, g: g - f, needs_only_jump=True
    ),
    "error_change": Quantity(
        REMOVE_ONE,
        _TRUE_ERRORS_OF_F_AND_G,
        lambda f, g: abs(g - f),
        needs_only_jump=True,
    ),
    "cv_change": Quantity(REPLACE_ONE, (FRESH_GAP,), abs),
    "overlap_change": Quantity(REPLACE_ONE, (SHARED_GAP,), abs, least_m=2),
    "mean_square_change": Quantity(REPLACE_ONE, (DISCORDANCE_WITH_G,)),
    "centered_change": Quantity(
        REPLACE_ONE,
        (DISCORDANCE_WITH_G, *_TRUE_ERRORS_OF_F_AND_G),
        lambda square, f, g: square - (f - g) * (f - g),
        needs_only_jump=True,
    ),
    "max_change": Quantity(
        REPLACE_ONE,
        (CHANGED_POINTS,),
        lambda points: Column(np.minimum(points.numerators, 1), 1),
        needs_only_any_change=True,
    ),
}
