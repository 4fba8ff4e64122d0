"""The statistics of simulated samples, computed from their definitions in NumPy, for a chunk of draws at
once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from exactloo.base.column import Array, Column, integers
from exactloo.jit.compiling import native
from exactloo.model.learners.learner import OrderedSample
from exactloo.model.request import Request
from exactloo.model.schemes import Change, HeldOut, Stratified, stratify
from exactloo.model.statistics import (
    HELD_OUT_ERROR,
    TRAINING_ERROR,
    TRUE_ERROR_OF_G,
    Examples,
    Statistic,
    Term,
)
from exactloo.simulation.sampling import Sampler, Stream


class FoldArrays(NamedTuple):
    """A scheme's folds, as the kernel reads them. A *place* is one held-out example of one fold."""

    held_out: Array
    """`[draw, place]`: the positions that each fit in turn goes without. One row may serve all draws."""
    ends: Array
    """`[fold]`: where its places end."""
    fold_weights: Array
    """`[place]`: the weight of its fold."""

    @classmethod
    def of(cls, scheme: HeldOut, m: int) -> "FoldArrays":
        """The folds of a sample with one label. Any other sample's folds have the same sizes and weights."""
        folds = list(scheme.folds([0] * m))
        sizes = [len(fold.positions) for fold in folds]
        held_out = np.array([[position for fold in folds for position in fold.positions]], np.int64)
        return cls(held_out, np.cumsum(sizes), np.repeat([fold.fold_weight for fold in folds], sizes))

    def on(self, scheme: HeldOut, ys: Array, compiled: bool) -> "FoldArrays":
        """The folds of samples with the labels `[draw, position]`."""
        if not scheme.reads_labels:
            return self
        assert isinstance(scheme, Stratified)
        owners = np.empty_like(ys)
        arguments = ys, scheme.k, owners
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


@dataclass
class SampleStatistics:
    """The statistics of one chunk's samples. Each fit is made once, when a statistic first needs it."""

    request: Request
    sampler: Sampler
    weights: Array
    """The problem's weights, in a type in which no statistic overflows."""
    folds_of: Callable[[Array], FoldArrays]
    answers: Callable[[OrderedSample, FoldArrays | None, Stream], Array]
    """`[draw, place]`: the label that the fit without each fold predicts there. Without folds, `[draw,
    point]`."""

    def total(self, statistic: Statistic) -> Array:
        """The statistic of each draw."""
        return np.asarray(self._total(statistic), self.weights.dtype)

    def _total(self, statistic: Statistic) -> Any:
        examples, term = statistic.examples, statistic.term
        if examples is Examples.HELD_OUT:
            folds, ys = self.folds_of(self.samples.ys), self.samples.ys
            predictions = self.answers(self.samples, folds, Stream.COINS_OF_FOLDS)
            return (statistic.loss(folds.labels(ys), predictions) * folds.fold_weights).sum(axis=1)
        if term is Term.DISAGREEMENT:
            differs = self.f != self.g
            return differs.sum(axis=1) if examples is Examples.POINTS else differs @ self.weights.sum(axis=1)
        if term is Term.LOSS_GAP:
            return self._loss(statistic, self.f) - self._loss(statistic, self.g)
        return self._loss(statistic, self.f if term is Term.LOSS else self.g)

    def _loss(self, statistic: Statistic, predictions: Array) -> Any:
        """The total loss of the fits that predict `[draw, point]`, on the statistic's examples."""
        if statistic.examples is Examples.POPULATION:
            losses = statistic.expected_losses(self.weights)
            return losses[np.arange(len(losses)), predictions].sum(axis=1)
        xs, ys = self.fresh if statistic.examples is Examples.FRESH else self.samples
        if statistic.examples is Examples.SHARED:
            xs, ys = (np.delete(part, self.request.position, axis=1) for part in (xs, ys))
        return statistic.loss(ys, np.take_along_axis(predictions, xs, axis=1)).sum(axis=1)

    @cached_property
    def samples(self) -> OrderedSample:
        return self.sampler.samples()

    @cached_property
    def fresh(self) -> OrderedSample:
        return self.sampler.fresh()

    @cached_property
    def f(self) -> Array:
        return self.answers(self.samples, None, Stream.COINS_OF_F)

    @cached_property
    def g(self) -> Array:
        scheme = self.request.scheme
        assert isinstance(scheme, Change)
        trained = np.array(scheme.trained(self.request.m, self.request.position), np.int64)
        parts = (np.hstack(pair).take(trained, axis=1) for pair in zip(self.samples, self.fresh, strict=True))
        return self.answers(OrderedSample(*parts), None, Stream.COINS_OF_G)


def squared_values(request: Request, cells: Array) -> list[Column]:
    """The quantities of one sample under `LeastSquares`. Each example is given as point * labels + label."""
    problem, scheme, m, learner = request.problem, request.scheme, request.m, request.spec.squared
    assert learner is not None

    def losses(positions: Array) -> Array:
        counts = np.bincount(cells[positions], minlength=problem.shape[0] * problem.shape[1])
        return learner.losses(counts.reshape(problem.shape)).ravel()

    def mean_of(statistic: Statistic) -> Any:
        everything = np.arange(m)
        if statistic == TRAINING_ERROR:
            return losses(everything)[cells].sum() / m
        if statistic == HELD_OUT_ERROR:
            assert isinstance(scheme, HeldOut)
            folds = (
                (list(at), fold_weight)
                for at, fold_weight in scheme.folds((cells % problem.shape[1]).tolist())
            )
            total = sum(
                fold_weight * losses(np.delete(everything, at))[cells[at]].sum() for at, fold_weight in folds
            )
            return total / scheme.total_weight(m)
        trained = everything
        if statistic == TRUE_ERROR_OF_G:
            assert isinstance(scheme, Change)
            trained = np.array(scheme.trained(m, request.position), np.int64)
        return losses(trained) @ integers(w for row in problem.weights for w in row) / problem.total

    values = {statistic: mean_of(statistic) for statistic in request.statistics}
    means = {statistic: Column(integers([int(value.p)]), int(value.q)) for statistic, value in values.items()}
    return [quantity.value(*map(means.get, quantity.statistics)) for quantity in request.quantities]
