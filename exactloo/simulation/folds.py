"""An estimator's fits on a chunk of simulated samples, as arrays for the kernel."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from exactloo.base.column import Array
from exactloo.jit.compiling import compiled, native
from exactloo.model.schemes import (
    Fit,
    HeldOut,
    Rest,
    Stratified,
    checked_fits,
    share_of,
)


class TrainingSets(NamedTuple):
    """The training sets of fits that are not simply trained on all but their folds."""

    positions: Array
    """`[draw, fit, place]`. Only the first `sizes[draw, fit]` places count."""
    sizes: Array

    @classmethod
    def of(cls, lists: Sequence[Sequence[Fit]]) -> "TrainingSets":
        sizes = np.array([[len(fit.trained) for fit in fits] for fits in lists])
        trained = [fit.trained for fits in lists for fit in fits]
        return cls(_padded(trained).reshape(*sizes.shape, -1), sizes)

    @compiled
    def trained_size(self, draw: int, fit: int) -> int:
        return int(self.sizes[min(draw, len(self.sizes) - 1), fit])

    @compiled
    def trained_position(self, draw: int, fit: int, place: int) -> int:
        return int(self.positions[min(draw, len(self.positions) - 1), fit, place])


class FoldArrays(NamedTuple):
    """The fits on some samples. A *place* is one tested example of one fold.

    In each array that has an axis of draws, one row may serve them all.
    """

    held_out: Array
    """`[draw, place]`: the positions that each fit in turn is tested on. If a splitter
    tests fewer in some draws, their last places belong to no fold."""
    ends: Array
    """`[draw, fold]`: where its places end."""
    fold_weights: Array
    """`[fold]`."""
    trained: TrainingSets | None = None
    """None if each fit is trained on all positions outside its fold."""

    @classmethod
    def of(cls, scheme: HeldOut, labellings: Iterable[Sequence[int]]) -> "FoldArrays":
        """The fits on samples with these labels, as the scheme lists them."""
        return cls.of_fits([checked_fits(scheme, ys) for ys in labellings])

    @classmethod
    def of_fits(cls, lists: Sequence[Sequence[Fit]]) -> "FoldArrays":
        """From a list of fits for each draw."""
        tested = [np.concatenate([fit.tested for fit in fits]) for fits in lists]
        ends = np.cumsum([[len(fit.tested) for fit in fits] for fits in lists], axis=1)
        if (ends == ends[0]).all():
            ends = ends[:1]
        folds = cls(_padded(tested), ends, np.array([fit.weight for fit in lists[0]]))
        if all(_trains_on_rest(fit) for fits in lists for fit in fits):
            return folds
        return folds._replace(trained=TrainingSets.of(lists))

    @classmethod
    def of_whole_sample(cls) -> "FoldArrays":
        """One fit, whose fold is empty."""
        nothing = np.zeros((1, 1), np.int64)
        return cls(nothing, nothing, nothing[0])

    def on(self, scheme: HeldOut, ys: Array, compiled: bool) -> "FoldArrays":
        """From the fits on one sample, those on the samples with these labels."""
        if not scheme.reads_labels:
            return self
        if type(scheme) is not Stratified:
            return self.of(scheme, ys.tolist())
        held_out = np.empty_like(ys)
        classes = np.empty((4, ys.max() + 1), np.int64)
        free = np.empty(scheme.k, np.int64)
        arguments = (ys, self.ends[0], _Classes(*classes), free, held_out)
        if compiled:
            native(_stratify_each, arguments)(*arguments)
        else:
            _stratify_each(*arguments)
        return self._replace(held_out=held_out)

    def rows(self, which: Array) -> "FoldArrays":
        """The fits of these draws, whose folds must have the same sizes."""
        trained = self.trained
        if trained:
            trained = TrainingSets(trained.positions[which], trained.sizes[which])
        return self._replace(held_out=self.held_out[which], trained=trained)

    def moved(self, orders: Array) -> "FoldArrays":
        """The same fits, with `orders[draw, run, position]` for each position.

        A run is as many consecutive fits as any other.
        """
        draws, runs, _ = orders.shape

        def move(positions: Array) -> Array:
            in_runs = positions.reshape(len(positions), runs, -1)
            found = np.take_along_axis(orders, in_runs, axis=2)
            return found.reshape(draws, *positions.shape[1:])

        trained = self.trained
        if trained:
            trained = trained._replace(positions=move(trained.positions))
        return self._replace(held_out=move(self.held_out), trained=trained)

    @property
    def number(self) -> int:
        """The number of fits on a sample."""
        return len(self.fold_weights)

    @property
    def sizes(self) -> Array:
        """`[draw, fold]`: its number of places."""
        return np.diff(self.ends, prepend=0)

    @property
    def fold_of_place(self) -> Array:
        """`[draw, place]`. A place beyond the folds counts as the last one's."""
        starts = np.zeros((len(self.ends), self.held_out.shape[1]), np.int64)
        np.put_along_axis(starts, self.ends[:, :-1], 1, axis=1)
        return starts.cumsum(axis=1)

    def tested(self, of_samples: Array) -> Array:
        """`[draw, place]`: the tested points or labels, from those of the samples."""
        return picked(of_samples, self.held_out)

    def fold_sums(self, of_places: Array) -> Array:
        """`[draw, fold]`, from a number for each draw and place."""
        if len(self.ends) == 1:
            starts = np.append(0, self.ends[0, :-1])
            return np.asarray(np.add.reduceat(of_places, starts, axis=1))
        return np.diff(picked(of_places.cumsum(axis=1), self.ends - 1), prepend=0)

    def weighted_sum(self, of_places: Array) -> Array:
        """`[draw]`: the sum over all places, each with the weight of its fold.

        Folds whose sizes vary have no weights, and are pooled only if they fill all
        places. So one draw's sizes serve all.
        """
        return np.asarray(of_places @ self.fold_weights.repeat(self.sizes[0]))

    def fits(self, draw: int, m: int) -> Iterator[Fit]:
        """Those of one draw."""
        for fit, weight in enumerate(self.fold_weights.tolist()):
            trained: Any = self.training_set(fit, draw, m)
            tested: Any = row_of(self.held_out, draw)[self.places(fit, draw)]
            yield Fit(trained, tested, weight)

    def training_set(self, fit: int, draw: int, m: int) -> Array:
        """The positions that one fit is trained on, in order."""
        if self.trained:
            positions, sizes = self.trained
            return row_of(positions, draw)[fit, : row_of(sizes, draw)[fit]]
        fold = row_of(self.held_out, draw)[self.places(fit, draw)]
        return np.delete(np.arange(m), fold)

    def places(self, fit: int, draw: int) -> slice:
        """Those of one fit's fold."""
        ends = row_of(self.ends, draw)
        return slice(ends[fit - 1] if fit else 0, ends[fit])


def picked(values: Array, indices: Array) -> Array:
    """`values[draw, indices[draw, i]]`, where one row of indices may serve all."""
    if len(indices) == 1:
        return np.asarray(values.take(indices[0], axis=1))
    starts = np.arange(len(values))[:, None] * values.shape[1]
    return np.asarray(values.take(starts + indices))


def row_of(array: Array, draw: int) -> Array:
    """The row of an array of which one row may serve all draws."""
    return np.asarray(array[min(draw, len(array) - 1)])


def _padded(rows: Sequence[Sequence[int] | Array]) -> Array:
    table = np.zeros((len(rows), max(map(len, rows))), np.int64)
    for places, row in zip(table, rows, strict=True):
        places[: len(row)] = row
    return table


def _trains_on_rest(fit: Fit) -> bool:
    return type(fit.trained) is Rest and fit.trained.fold is fit.tested


class _Classes(NamedTuple):
    """Each array is `[label]`."""

    sizes: Array
    earlier: Array
    """The examples of the classes that appear before this one, or -1 until it has."""
    fold: Array
    """The fold that is getting this class's examples."""
    wanted: Array
    """How many more that fold gets."""


def _stratify_each(
    ys: Array, ends: Array, classes: _Classes, free: Array, held_out: Array
) -> None:
    """Fill in the folds of `schemes.stratify`, in one pass after the classes' count.

    `free[fold]` is its next place.
    """
    k = len(ends)
    for draw in range(len(ys)):
        for y in range(len(classes.sizes)):
            classes.sizes[y] = 0
            classes.earlier[y] = -1
            classes.fold[y] = -1
            classes.wanted[y] = 0
        for y in ys[draw]:
            classes.sizes[y] += 1
        for fold in range(k):
            free[fold] = ends[fold - 1] if fold else 0
        seen = 0
        for position in range(ys.shape[1]):
            y = ys[draw, position]
            while not classes.wanted[y]:
                if classes.earlier[y] < 0:
                    classes.earlier[y] = seen
                    seen += classes.sizes[y]
                classes.fold[y] += 1
                classes.wanted[y] = share_of(
                    classes.fold[y], k, classes.earlier[y], classes.sizes[y]
                )
            classes.wanted[y] -= 1
            fold = classes.fold[y]
            held_out[draw, free[fold]] = position
            free[fold] += 1
