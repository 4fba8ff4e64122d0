"""The statistics of some samples, each straight from its definition."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from exactloo.base.column import Array
from exactloo.model.groups import Change
from exactloo.model.learners.samples import Sample
from exactloo.model.request import Request
from exactloo.model.statistics import (
    Examples,
    Statistic,
    Term,
)
from exactloo.simulation.folds import Folds
from exactloo.simulation.sampling import Sampler, Stream


@dataclass
class Measurer:
    """Each fit is made once, when a statistic first needs it. Arrays have a row for each draw."""

    request: Request
    sampler: Sampler
    weights: Array
    """The problem's, in a type in which no statistic overflows."""
    folds_of: Callable[[Array], Folds]
    answers: Callable[[Sample, Folds | None, Stream], Array]
    """The labels that the fits without each fold give it; or without folds, those of all points."""

    def total(self, statistic: Statistic) -> Array:
        """The statistic of each draw."""
        return np.asarray(self._total(statistic), self.weights.dtype)

    def _total(self, statistic: Statistic) -> Any:
        examples, term = statistic.examples, statistic.term
        if examples is Examples.HELD_OUT:
            folds, ys = self.folds_of(self.samples.ys), self.samples.ys
            predictions = self.answers(self.samples, folds, Stream.COINS_OF_FOLDS)
            return (statistic.loss(folds.labels(ys), predictions) * folds.worths).sum(axis=1)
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
    def samples(self) -> Sample:
        return self.sampler.samples()

    @cached_property
    def fresh(self) -> Sample:
        return self.sampler.fresh()

    @cached_property
    def f(self) -> Array:
        return self.answers(self.samples, None, Stream.COINS_OF_F)

    @cached_property
    def g(self) -> Array:
        group = self.request.group
        assert isinstance(group, Change)
        trained = np.array(group.trained(self.request.m, self.request.position), np.int64)
        parts = (np.hstack(pair).take(trained, axis=1) for pair in zip(self.samples, self.fresh, strict=True))
        return self.answers(Sample(*parts), None, Stream.COINS_OF_G)
