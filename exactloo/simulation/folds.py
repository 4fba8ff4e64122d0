"""An estimator's fits on a chunk of simulated samples, as arrays for the kernel."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from exactloo.base.column import Array
from exactloo.jit.compiling import native
from exactloo.model.schemes import (
    Fit,
    HeldOut,
    Rest,
    Stratified,
    checked_fits,
    stratify,
)


class TrainingSets(NamedTuple):
    """The training sets of fits that are not simply trained on all but their folds."""

    positions: Array
    """`[draw, fit, place]`. Only the first `sizes[draw, fit]` places count."""
    sizes: Array

    @classmethod
    def of(cls, lists: Sequence[Sequence[Fit]]) -> "TrainingSets":
        sizes = np.array([[len(fit.trained) for fit in fits] for fits in lists])
        positions = np.zeros((*sizes.shape, sizes.max()), np.int64)
        for row, fits in zip(positions, lists, strict=True):
            for places, fit in zip(row, fits, strict=True):
                places[: len(fit.trained)] = fit.trained
        return cls(positions, sizes)


class FoldArrays(NamedTuple):
    """The fits on some samples. A *place* is one tested example of one fold.

    One row may serve all draws.
    """

    held_out: Array
    """`[draw, place]`: the positions that each fit in turn is tested on."""
    ends: Array
    """`[fold]`: where its places end."""
    fold_weights: Array
    """`[place]`: the weight of its fold."""
    trained: TrainingSets | None = None
    """None if each fit is trained on all positions outside its fold."""

    @classmethod
    def of(cls, scheme: HeldOut, labellings: Sequence[Sequence[int]]) -> "FoldArrays":
        """The fits on samples with these labels, as the scheme lists them."""
        lists = [checked_fits(scheme, ys) for ys in labellings]
        held_out = [[at for fit in fits for at in fit.tested] for fits in lists]
        sizes = [len(fit.tested) for fit in lists[0]]
        weights = np.repeat([fit.weight for fit in lists[0]], sizes)
        folds = cls(np.array(held_out, np.int64), np.cumsum(sizes), weights)
        if all(_trains_on_rest(fit) for fits in lists for fit in fits):
            return folds
        return folds._replace(trained=TrainingSets.of(lists))

    def on(self, scheme: HeldOut, ys: Array, compiled: bool) -> "FoldArrays":
        """From the fits on one sample, those on the samples with these labels."""
        if not scheme.reads_labels:
            return self
        if type(scheme) is not Stratified:
            return self.of(scheme, ys.tolist())
        owners = np.empty_like(ys)
        arguments = (ys, scheme.k, owners)
        if compiled:
            native(_stratify_each, arguments)(*arguments)
        else:
            _stratify_each(*arguments)
        return self._replace(held_out=owners.argsort(kind="stable"))

    def shuffled(self, uniforms: Array, runs: int) -> "FoldArrays":
        """The folds of a repeated estimator.

        It takes a uniform number for each draw, run and position.
        """
        draws = len(uniforms)
        orders = uniforms.reshape(draws, runs, -1).argsort()
        unshuffled = self.held_out.reshape(1, runs, -1)
        held_out = np.take_along_axis(orders, unshuffled, axis=2)
        return self._replace(held_out=held_out.reshape(draws, -1))

    @property
    def sizes(self) -> Array:
        """`[fold]`: its number of places."""
        return np.diff(self.ends, prepend=0)

    def tested(self, of_samples: Array) -> Array:
        """`[draw, place]`: the tested points or labels, from those of the samples."""
        if len(self.held_out) == 1:
            return np.asarray(of_samples.take(self.held_out[0], axis=1))
        return np.take_along_axis(of_samples, self.held_out, axis=1)


def _trains_on_rest(fit: Fit) -> bool:
    return type(fit.trained) is Rest and fit.trained.fold is fit.tested


def _stratify_each(ys: Array, k: int, owners: Array) -> None:
    for draw in range(len(ys)):
        stratify(ys[draw], k, owners[draw])
