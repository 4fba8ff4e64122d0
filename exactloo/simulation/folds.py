"""A group's folds as arrays."""

from typing import NamedTuple

import numpy as np

from exactloo.base.column import Array
from exactloo.jit.compiling import native
from exactloo.model.estimators import Stratified, stratify
from exactloo.model.groups import HeldOut


class Folds(NamedTuple):
    held_out: Array
    """`[draw, place]`: the positions that each fit in turn goes without. One row may serve all draws."""
    ends: Array
    """`[fold]`: where its places end."""
    worths: Array
    """`[place]`: what a mistake there counts for."""

    @classmethod
    def of(cls, group: HeldOut, m: int) -> "Folds":
        """The folds of a sample with one label. Those of any other have the same sizes and worths."""
        folds = list(group.folds([0] * m))
        sizes = [len(fold.positions) for fold in folds]
        held_out = np.array([[position for fold in folds for position in fold.positions]], np.int64)
        return cls(held_out, np.cumsum(sizes), np.repeat([fold.worth for fold in folds], sizes))

    def on(self, group: HeldOut, ys: Array, compiled: bool) -> "Folds":
        """The folds of samples with the labels `[draw, position]`."""
        if not group.reads_labels:
            return self
        assert isinstance(group, Stratified)
        owners = np.empty_like(ys)
        arguments = ys, group.k, owners
        (native(_stratify_each, arguments) if compiled else _stratify_each)(*arguments)
        return self._replace(held_out=owners.argsort(kind="stable"))

    def labels(self, ys: Array) -> Array:
        """The right answer at each place."""
        if len(self.held_out) == 1:
            return np.asarray(ys.take(self.held_out[0], axis=1))
        return np.take_along_axis(ys, self.held_out, axis=1)


def _stratify_each(ys: Array, k: int, owners: Array) -> None:
    for draw in range(len(ys)):
        stratify(ys[draw], k, owners[draw])
