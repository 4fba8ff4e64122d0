"""The statistics of a chunk of simulated samples, from their definitions, in NumPy."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Final, NamedTuple, Protocol

import numpy as np

from exactloo.base.column import Array, Column
from exactloo.base.errors import ExactlooError
from exactloo.model.learners.learner import OrderedSample
from exactloo.model.quantities import Quantity
from exactloo.model.request import Request
from exactloo.model.schemes import Bootstrap, Change, Repeated
from exactloo.model.scores import LossTable
from exactloo.model.statistics import (
    ESTIMATES,
    Examples,
    Statistic,
    Term,
)
from exactloo.simulation.folds import FoldArrays, picked
from exactloo.simulation.sampling import Sampler, Stream

_RATIOS_AT_ONCE: Final = 64
"""Draws whose ratios share a denominator, which grows with their number."""


class FoldMeans(NamedTuple):
    """The mean of one table of losses on each fold, as a quotient."""

    sums: Array
    """`[draw, fold]`."""
    weights: Any
    """`[draw, fold]`, where one row may serve all draws; or one number for all."""

    def column(self, draws: slice) -> Column:
        """The means of these draws, fold by fold."""
        weights = np.atleast_2d(np.array(self.weights, object))
        if len(weights) > 1:
            weights = weights[draws]
        common = math.lcm(*set(weights.flat))
        numerators = self.sums[draws].astype(object) * (common // weights)
        return Column(numerators.ravel(), common)


class Fitting(Protocol):
    """How `SampleStatistics` gets its fits."""

    def folds_of(self, examples: Examples, ys: Array) -> FoldArrays:
        """One estimator's fits, on samples with these labels."""

    def answers(
        self,
        learner: int,
        samples: OrderedSample,
        folds: FoldArrays | None,
        stream: Stream,
        everywhere: bool,
    ) -> Array:
        """`[draw, place]`: the label that each fold's fit predicts there.

        If `everywhere`, `[draw, fold * points + point]`. Without folds there is one
        fit, on the whole sample.
        """


@dataclass
class SampleStatistics:
    """The statistics of one chunk's samples.

    Each fit is made once, when a statistic first needs it.
    """

    request: Request
    sampler: Sampler
    weights: Array
    """`Sampling.weights`, in a type in which no statistic overflows."""
    fitting: Fitting
    _fits: dict[tuple[int, Stream], Array] = field(default_factory=dict)
    _folds: dict[Examples, FoldArrays] = field(default_factory=dict)

    def values(self) -> Iterator[list[Column]]:
        """The exact value of each quantity, for one stretch of draws after another.

        A quantity of each fold has a column for each.
        """
        request = self.request
        totals = {}
        of_folds = {}
        bagged = {}
        for statistic in request.statistics:
            if statistic.examples is Examples.RESAMPLED:
                bagged[statistic] = self.out_of_bag(statistic)
            elif statistic.is_of_folds:
                of_folds[statistic] = self.table_means(statistic)
            else:
                totals[statistic] = self.total(statistic)
        draws = len(self.sampler.draws)
        has_ratios = bool(bagged) or not request.score.is_linear
        size = _RATIOS_AT_ONCE if has_ratios else draws
        for start in range(0, draws, size):
            some = slice(start, start + size)
            means = {}
            for statistic, total in totals.items():
                means[statistic] = Column(total[some], request.denominator(statistic))
            for statistic, tables in of_folds.items():
                means[statistic] = _over_folds(request, statistic, tables, some)
            for statistic, (losses, tests) in bagged.items():
                means[statistic] = Column(losses[some], 1).over(Column(tests[some], 1))
            yield [
                column
                for quantity in request.quantities
                for column in _columns_of(quantity, means)
            ]

    def total(self, statistic: Statistic) -> Array:
        """`[draw]`: a statistic of examples."""
        return np.asarray(self._total(statistic), self.weights.dtype)

    def table_means(self, statistic: Statistic) -> list[list[FoldMeans]]:
        """`[learner][table of the score]`, for a statistic of folds."""
        tables = self.request.score.tables
        return [
            [self._on_folds(statistic, learner, table) for table in tables]
            for learner in statistic.learners
        ]

    def out_of_bag(self, statistic: Statistic) -> tuple[Array, Array]:
        """`[draw]`: the total loss on what resamples lack, and the number of tests."""
        xs, ys = self.samples
        positions = self.resamples
        draws, resamples, m = positions.shape
        flat = positions.reshape(draws, -1)
        drawn = OrderedSample(
            np.take_along_axis(xs, flat, axis=1).reshape(-1, m),
            np.take_along_axis(ys, flat, axis=1).reshape(-1, m),
        )
        fits = self._whole_fit(statistic.learners[0], drawn, Stream.COINS_OF_RESAMPLES)
        fits = fits.reshape(draws, resamples, -1)
        predictions = np.take_along_axis(fits, xs[:, None], axis=2)
        lacked = np.ones(positions.shape, bool)
        np.put_along_axis(lacked, positions, False, axis=2)
        losses = statistic.loss(ys[:, None], predictions) * lacked
        total = losses.sum(axis=(1, 2))
        tests = lacked.sum(axis=(1, 2))
        return total.astype(object), tests.astype(object)

    def _on_folds(
        self, statistic: Statistic, learner: int, table: LossTable
    ) -> FoldMeans:
        examples = statistic.examples
        folds = self.folds(examples)
        of_table = Statistic(Examples.POPULATION, table=table)
        if statistic.term is Term.RISK:
            expected = of_table.expected_losses(self.weights)
            points = len(expected)
            fits = self._fold_fits(learner, examples)
            fits = fits.reshape(-1, folds.number, points)
            risks = expected[np.arange(points), fits].sum(axis=2)
            return FoldMeans(risks, self.request.population.total)
        labels = folds.tested(self.samples.ys)
        losses = of_table.loss(labels, self.held_out(learner, examples))
        repeated = self.request.scheme_of(Repeated)
        if repeated and statistic.term is Term.SCORE_OF_RUN:
            folds = folds._replace(
                ends=folds.ends.reshape(1, repeated.runs, -1)[..., -1]
            )
        return FoldMeans(folds.fold_sums(losses), folds.sizes)

    def _total(self, statistic: Statistic) -> Any:
        examples = statistic.examples
        term = statistic.term
        learner = statistic.learners[0]
        if examples in ESTIMATES:
            folds = self.folds(examples)
            predictions = [self.held_out(each, examples) for each in statistic.learners]
            losses = statistic.loss(folds.tested(self.samples.ys), *predictions)
            return folds.weighted_sum(losses)
        if term is Term.LOSS:
            return self._loss(statistic, self.f(learner))
        if term is Term.LOSS_OF_G:
            return self._loss(statistic, self.g(learner))
        f = self.f(learner)
        g = self.g(learner)
        if term is Term.LOSS_GAP:
            return self._loss(statistic, f) - self._loss(statistic, g)
        differs = f != g
        if term is Term.DISCORDANCE:
            points = np.arange(len(self.weights))
            either_is_right = self.weights[points, f] + self.weights[points, g]
            return (either_is_right * differs).sum(axis=1)
        if examples is Examples.POINTS:
            return differs.sum(axis=1)
        return differs @ self.weights.sum(axis=1)

    def _loss(self, statistic: Statistic, predictions: Array) -> Any:
        """The loss of the predictions `[draw, point]`, on the statistic's examples."""
        examples = statistic.examples
        if examples is Examples.POPULATION:
            losses = statistic.expected_losses(self.weights)
            return losses[np.arange(len(losses)), predictions].sum(axis=1)
        xs, ys = self.fresh if examples is Examples.FRESH else self.samples
        if examples is Examples.SHARED:
            xs = np.delete(xs, self.request.position, axis=1)
            ys = np.delete(ys, self.request.position, axis=1)
        predicted = np.take_along_axis(predictions, xs, axis=1)
        return statistic.loss(ys, predicted).sum(axis=1)

    @cached_property
    def samples(self) -> OrderedSample:
        return self.sampler.samples()

    @cached_property
    def resamples(self) -> Array:
        bootstrap = self.request.scheme_of(Bootstrap)
        assert bootstrap and bootstrap.resamples
        return self.sampler.resamples(bootstrap.resamples)

    @cached_property
    def fresh(self) -> OrderedSample:
        return self.sampler.fresh()

    @cached_property
    def changed(self) -> OrderedSample:
        """The training sets of g."""
        trained = trained_by_g(self.request)
        xs = np.hstack([self.samples.xs, self.fresh.xs])
        ys = np.hstack([self.samples.ys, self.fresh.ys])
        return OrderedSample(xs.take(trained, axis=1), ys.take(trained, axis=1))

    def folds(self, examples: Examples) -> FoldArrays:
        if examples not in self._folds:
            self._folds[examples] = self.fitting.folds_of(examples, self.samples.ys)
        return self._folds[examples]

    def f(self, learner: int) -> Array:
        """`[draw, point]`: its predictions, as for `g`."""
        return self._whole_fit(learner, self.samples, Stream.COINS_OF_F)

    def g(self, learner: int) -> Array:
        return self._whole_fit(learner, self.changed, Stream.COINS_OF_G)

    def held_out(self, learner: int, examples: Examples) -> Array:
        """`[draw, place]`: the predictions of the held-out examples."""
        fits = self._fold_fits(learner, examples)
        if not self._needs_risk(learner, examples):
            return fits
        folds = self.folds(examples)
        points = len(self.weights)
        return picked(
            fits, folds.fold_of_place * points + folds.tested(self.samples.xs)
        )

    def _whole_fit(self, learner: int, samples: OrderedSample, stream: Stream) -> Array:
        return self._fitted(learner, samples, None, stream, everywhere=True)

    def _fold_fits(self, learner: int, examples: Examples) -> Array:
        if examples is Examples.HELD_OUT:
            stream = Stream.COINS_OF_FOLDS
        else:
            stream = Stream.COINS_OF_LOO
        folds = self.folds(examples)
        everywhere = self._needs_risk(learner, examples)
        return self._fitted(learner, self.samples, folds, stream, everywhere)

    def _needs_risk(self, learner: int, examples: Examples) -> bool:
        risk = Statistic(examples, Term.RISK, learners=(learner,))
        return risk in self.request.statistics

    def _fitted(
        self,
        learner: int,
        samples: OrderedSample,
        folds: FoldArrays | None,
        stream: Stream,
        everywhere: bool,
    ) -> Array:
        if (learner, stream) not in self._fits:
            answers = self.fitting.answers(learner, samples, folds, stream, everywhere)
            self._fits[learner, stream] = answers
        return self._fits[learner, stream]


def _over_folds(
    request: Request,
    statistic: Statistic,
    table_means: list[list[FoldMeans]],
    draws: slice,
) -> Column:
    """A statistic of folds for some draws, from `SampleStatistics.table_means`.

    For `Term.EACH_SCORE` the numerators are `[draw, fold]`.
    """

    def raw_score(of_tables: list[FoldMeans]) -> Column:
        return request.score.raw(*(means.column(draws) for means in of_tables))

    score, *others = map(raw_score, table_means)
    if others:
        score = score - others[0]
    if statistic.term is Term.SQUARED_SCORE:
        score = score * score
    folds = table_means[0][0].sums.shape[1]
    scores = score.numerators.reshape(-1, folds)
    if statistic.term is Term.EACH_SCORE:
        return Column(scores, score.denominator)
    return Column(scores.sum(axis=1), score.denominator * folds)


def _columns_of(quantity: Quantity, means: Mapping[Statistic, Column]) -> list[Column]:
    """The quantity's one column, or if it has `Term.EACH_SCORE`, one for each fold."""
    inputs = [means[statistic] for statistic in quantity.statistics]
    by_fold = [column for column in inputs if column.numerators.ndim == 2]
    if not by_fold:
        return [quantity.value(*inputs)]

    def in_fold(fold: int, column: Column) -> Column:
        if column.numerators.ndim == 1:
            return column
        return Column(column.numerators[:, fold], column.denominator)

    folds = range(by_fold[0].numerators.shape[1])
    return [quantity.value(*(in_fold(fold, c) for c in inputs)) for fold in folds]


def fold_counts(request: Request) -> list[int]:
    """For each quantity: its columns, if it has one for each fold, and otherwise 0."""
    counts = []
    for place, quantity in enumerate(request.quantities):
        numbers = {
            request.estimator(statistic.examples).fit_count(request.m)
            for statistic in quantity.statistics
            if statistic.term is Term.EACH_SCORE
        }
        if len(numbers) > 1:
            raise ExactlooError(
                f"{request.names[place]!r} subtracts fold from fold, but its two parts "
                "have different folds"
            )
        counts.append(max(numbers, default=0))
    return counts


def column_names(request: Request) -> list[str]:
    """The heading of each column of a simulation. Folds count from 0."""
    names = []
    for name, folds in zip(request.names, fold_counts(request), strict=True):
        if folds:
            names += [f"{name}[{fold}]" for fold in range(folds)]
        else:
            names.append(name)
    return names


def trained_by_g(request: Request) -> Array:
    change = request.scheme_of(Change)
    assert change
    return np.array(change.trained(request.m, request.position), np.int64)
