"""The measures of some samples, each straight from its definition."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from exactloo.base.column import Array, Column
from exactloo.model.groups import Change, HeldOut
from exactloo.model.learners.samples import Sample
from exactloo.model.quantities import Measure
from exactloo.model.request import Request
from exactloo.simulation.folds import Folds
from exactloo.simulation.sampling import Sampler, Stream


@dataclass
class Measurer:
    """Each fit is made once, when a measure first needs it. Arrays have a row for each draw."""

    request: Request
    sampler: Sampler
    weights: Array
    """The problem's, in a type in which no measure overflows."""
    folds_of: Callable[[Array], Folds]
    answers: Callable[[Sample, Folds | None, Stream], Array]
    """The labels that the fits without each fold give it; or without folds, those of all points."""

    def measured(self, measure: Measure) -> Column:
        m, total = self.request.m, self.request.problem.total
        match measure:
            case Measure.HELD_OUT:
                return self._held_out()
            case Measure.TRAIN:
                return self._column(_wrong(self.f, self.samples).sum(axis=1), m)
            case Measure.TRUE | Measure.OTHER_TRUE:
                labels = self.f if measure is Measure.TRUE else self.g
                right = self.weights[np.arange(labels.shape[1]), labels].sum(axis=1)
                return self._column(total - right, total)
            case Measure.DISTANCE:
                return self._column((self.f != self.g) @ self.weights.sum(axis=1), total)
            case Measure.DIFFERENCES:
                return self._column((self.f != self.g).sum(axis=1), 1)
            case Measure.FRESH_GAP:
                return self._column(self._gap(self.fresh), 1)
            case Measure.SHARED_GAP:
                shared = Sample(*(np.delete(part, self.request.position, axis=1) for part in self.samples))
                return self._column(self._gap(shared), m - 1)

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

    def _held_out(self) -> Column:
        group, ys = self.request.group, self.samples.ys
        assert isinstance(group, HeldOut)
        folds = self.folds_of(ys)
        wrong = self.answers(self.samples, folds, Stream.COINS_OF_FOLDS) != folds.labels(ys)
        return self._column((wrong * folds.worths).sum(axis=1), group.worth(self.request.m))

    def _gap(self, examples: Sample) -> Array:
        return np.asarray(_wrong(self.f, examples).sum(axis=1) - _wrong(self.g, examples).sum(axis=1))

    def _column(self, numerators: Array, denominator: int) -> Column:
        return Column(numerators.astype(self.weights.dtype), denominator)


def _wrong(hypotheses: Array, examples: Sample) -> Array:
    return np.asarray(np.take_along_axis(hypotheses, examples.xs, axis=1) != examples.ys)
