"""A group's folds as arrays."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from exactloo.base.column import Array
from exactloo.model.groups import HeldOut


class Folds(NamedTuple):
    """Each array has a row for each draw, or one row that serves them all."""

    held_out: Array
    """`[draw, place]`: the positions that each fit goes without, one fit after another."""
    ends: Array
    """`[draw, fold]`: where its places end."""
    worths: Array
    """`[draw, place]`: what a mistake there counts for."""

    def labels(self, ys: Array) -> Array:
        """The right answer at each place."""
        if len(self.held_out) == 1:
            return ys.take(self.held_out[0], axis=1)
        return np.take_along_axis(ys, self.held_out, axis=1)


def folder(group: HeldOut, m: int) -> Callable[[Array], Folds]:
    """What gives the folds of samples with the labels `[draw, position]`."""
    folds = list(group.folds(m))
    sizes = [len(fold.positions) for fold in folds]
    fixed = Folds(
        np.array([[position for fold in folds for position in fold.positions]], np.int64),
        np.cumsum([sizes], axis=1),
        np.repeat([[fold.worth for fold in folds]], sizes, axis=1),
    )
    return lambda ys: fixed
