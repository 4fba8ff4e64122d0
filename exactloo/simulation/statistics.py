"""The statistics of simulated samples, computed from their definitions in NumPy, for a
chunk of draws at once."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from exactloo.base.column import Array, Column, integers
from exactloo.jit.compiling import native
from exactloo.model.learners.learner import OrderedSample
from exactloo.model.request import Request
from exactloo.model.schemes import Change, HeldOut, Repeated, Stratified, stratify
from exactloo.model.scores import LossTable
from exactloo.model.statistics import (
    ESTIMATES,
    HELD_OUT_ERROR,
    TRAINING_ERROR,
    TRUE_ERROR_OF_G,
    Examples,
    Statistic,
    Term,
)
from exactloo.simulation.sampling import Sampler, Stream


class FoldArrays(NamedTuple):
    """A scheme's folds, as the kernel reads them. A *place* is one held-out example of
    one fold."""

    held_out: Array
    """`[draw, place]`: the positions that each fit in turn goes without. One row may
    serve all draws."""
    ends: Array
    """`[fold]`: where its places end."""
    fold_weights: Array
    """`[place]`: the weight of its fold."""

    @classmethod
    def of(cls, scheme: HeldOut, m: int) -> "FoldArrays":
        """The folds of a sample with one label. Any other sample's folds have the same
        sizes and weights."""
        folds = list(scheme.folds([0] * m))
        sizes = [len(fold.positions) for fold in folds]
        held_out = np.array(
            [[position for fold in folds for position in fold.positions]], np.int64
        )
        return cls(
            held_out,
            np.cumsum(sizes),
            np.repeat([fold.fold_weight for fold in folds], sizes),
        )

    def on(self, scheme: HeldOut, ys: Array, compiled: bool) -> "FoldArrays":
        """The folds of samples with the labels `[draw, position]`."""
        if not scheme.reads_labels:
            return self
        assert isinstance(scheme, Stratified)
        owners = np.empty_like(ys)
        arguments = ys, scheme.k, owners
        (native(_stratify_each, arguments) if compiled else _stratify_each)(*arguments)
        return self._replace(held_out=owners.argsort(kind="stable"))

    def shuffled(self, uniforms: Array, runs: int) -> "FoldArrays":
        """The folds of a repeated estimator, given a uniform number for each draw, run
        and position."""
        orders = uniforms.reshape(len(uniforms), runs, -1).argsort()
        held_out = np.take_along_axis(
            orders, self.held_out.reshape(1, runs, -1), axis=2
        )
        return self._replace(held_out=held_out.reshape(len(uniforms), -1))

    def tested(self, ys: Array) -> Array:
        """`[draw, place]`: the points or the labels of the held-out examples, from
        those of the samples."""
        if len(self.held_out) == 1:
            return np.asarray(ys.take(self.held_out[0], axis=1))
        return np.take_along_axis(ys, self.held_out, axis=1)


def _stratify_each(ys: Array, k: int, owners: Array) -> None:
    for draw in range(len(ys)):
        stratify(ys[draw], k, owners[draw])


class Fitting(Protocol):
    """How `SampleStatistics` gets its fits."""

    def folds_of(self, examples: Examples, ys: Array) -> FoldArrays:
        """The folds of one of the request's estimators, on samples with these
        labels."""

    def answers(
        self,
        learner: int,
        samples: OrderedSample,
        folds: FoldArrays | None,
        stream: Stream,
        everywhere: bool,
    ) -> Array:
        """`[draw, place]`: the label that the fit without each fold predicts there.

        If `everywhere`, `[draw, fold * points + point]`. Without folds there is one
        fit, on the whole sample.
        """


@dataclass
class SampleStatistics:
    """The statistics of one chunk's samples. Each fit is made once, when a statistic
    first needs it."""

    request: Request
    sampler: Sampler
    weights: Array
    """The problem's weights, in a type in which no statistic overflows."""
    fitting: Fitting
    _fits: dict[tuple[int, Stream], Array] = field(default_factory=dict)
    _folds: dict[Examples, FoldArrays] = field(default_factory=dict)

    def total(self, statistic: Statistic) -> Array:
        """`[draw]`: a statistic of examples."""
        return np.asarray(self._total(statistic), self.weights.dtype)

    def table_means(self, statistic: Statistic) -> list[list[tuple[Array, Any]]]:
        """For a statistic of folds, by learner and table of the score: sums `[draw,
        fold]`, and weights."""
        tables = self.request.score.tables
        return [
            [self._on_folds(statistic, each, table) for table in tables]
            for each in statistic.learners
        ]

    def out_of_bag(self, statistic: Statistic) -> tuple[Array, Array]:
        """`[draw]`: the total loss on the examples that the resamples lack, and their
        number."""
        (xs, ys) = self.samples
        positions = self.resamples
        flat = positions.reshape(len(xs), -1)
        drawn = OrderedSample(
            *(
                np.take_along_axis(part, flat, axis=1).reshape(-1, xs.shape[1])
                for part in (xs, ys)
            )
        )
        fits = self._fitted(
            statistic.learners[0],
            drawn,
            None,
            Stream.COINS_OF_RESAMPLES,
            everywhere=True,
        )
        predictions = np.take_along_axis(
            fits.reshape(*positions.shape[:2], -1), xs[:, None], axis=2
        )
        lacked = np.ones(positions.shape, bool)
        np.put_along_axis(lacked, positions, False, axis=2)
        losses = statistic.loss(ys[:, None], predictions) * lacked
        return losses.sum(axis=(1, 2)).astype(object), lacked.sum(axis=(1, 2)).astype(
            object
        )

    def _on_folds(
        self, statistic: Statistic, learner: int, table: LossTable
    ) -> tuple[Array, Any]:
        folds = self.folds(statistic.examples)
        losses = Statistic(Examples.POPULATION, table=table)
        if statistic.term is Term.RISK:
            expected = losses.expected_losses(self.weights)
            fits = self._fold_fits(learner, statistic.examples).reshape(
                -1, len(folds.ends), len(expected)
            )
            return expected[np.arange(len(expected)), fits].sum(
                axis=2
            ), self.request.problem.total
        found = losses.loss(
            folds.tested(self.samples.ys), self.held_out(learner, statistic.examples)
        )
        scheme = self.request.scheme
        ends = folds.ends
        if statistic.term is Term.SCORE_OF_RUN and isinstance(scheme, Repeated):
            ends = ends.reshape(scheme.runs, -1)[:, -1]
        return np.add.reduceat(found, [0, *ends[:-1]], axis=1), np.diff(ends, prepend=0)

    def _total(self, statistic: Statistic) -> Any:
        examples = statistic.examples
        term = statistic.term
        (learner, *_) = statistic.learners
        if examples in ESTIMATES:
            folds = self.folds(examples)
            predictions = (self.held_out(each, examples) for each in statistic.learners)
            return (
                statistic.loss(folds.tested(self.samples.ys), *predictions)
                * folds.fold_weights
            ).sum(axis=1)
        if term is Term.DISAGREEMENT:
            differs = self.f(learner) != self.g(learner)
            return (
                differs.sum(axis=1)
                if examples is Examples.POINTS
                else differs @ self.weights.sum(axis=1)
            )
        if term is Term.DISCORDANCE:
            f = self.f(learner)
            g = self.g(learner)
            points = np.arange(len(self.weights))
            return ((self.weights[points, f] + self.weights[points, g]) * (f != g)).sum(
                axis=1
            )
        if term is Term.LOSS_GAP:
            return self._loss(statistic, self.f(learner)) - self._loss(
                statistic, self.g(learner)
            )
        return self._loss(
            statistic, self.f(learner) if term is Term.LOSS else self.g(learner)
        )

    def _loss(self, statistic: Statistic, predictions: Array) -> Any:
        """The total loss of the fits that predict `[draw, point]`, on the statistic's
        examples."""
        if statistic.examples is Examples.POPULATION:
            losses = statistic.expected_losses(self.weights)
            return losses[np.arange(len(losses)), predictions].sum(axis=1)
        xs, ys = self.fresh if statistic.examples is Examples.FRESH else self.samples
        if statistic.examples is Examples.SHARED:
            xs, ys = (
                np.delete(part, self.request.position, axis=1) for part in (xs, ys)
            )
        return statistic.loss(ys, np.take_along_axis(predictions, xs, axis=1)).sum(
            axis=1
        )

    @cached_property
    def samples(self) -> OrderedSample:
        return self.sampler.samples()

    @cached_property
    def resamples(self) -> Array:
        assert self.request.bootstrap and self.request.bootstrap.resamples
        return self.sampler.resamples(self.request.bootstrap.resamples)

    @cached_property
    def fresh(self) -> OrderedSample:
        return self.sampler.fresh()

    @cached_property
    def changed(self) -> OrderedSample:
        """The training sets of g."""
        scheme = self.request.scheme
        assert isinstance(scheme, Change)
        trained = np.array(
            scheme.trained(self.request.m, self.request.position), np.int64
        )
        pairs = zip(self.samples, self.fresh, strict=True)
        return OrderedSample(*(np.hstack(pair).take(trained, axis=1) for pair in pairs))

    def folds(self, examples: Examples) -> FoldArrays:
        if examples not in self._folds:
            self._folds[examples] = self.fitting.folds_of(examples, self.samples.ys)
        return self._folds[examples]

    def f(self, learner: int) -> Array:
        return self._fitted(
            learner, self.samples, None, Stream.COINS_OF_F, everywhere=True
        )

    def g(self, learner: int) -> Array:
        return self._fitted(
            learner, self.changed, None, Stream.COINS_OF_G, everywhere=True
        )

    def held_out(self, learner: int, examples: Examples) -> Array:
        """`[draw, place]`: the predictions of the held-out examples."""
        fits = self._fold_fits(learner, examples)
        folds = self.folds(examples)
        if not self._needs_risk(learner, examples):
            return fits
        starts = np.repeat(
            np.arange(len(folds.ends)) * len(self.weights),
            np.diff(folds.ends, prepend=0),
        )
        return np.take_along_axis(fits, starts + folds.tested(self.samples.xs), axis=1)

    def _fold_fits(self, learner: int, examples: Examples) -> Array:
        stream = (
            Stream.COINS_OF_FOLDS
            if examples is Examples.HELD_OUT
            else Stream.COINS_OF_LOO
        )
        return self._fitted(
            learner,
            self.samples,
            self.folds(examples),
            stream,
            self._needs_risk(learner, examples),
        )

    def _needs_risk(self, learner: int, examples: Examples) -> bool:
        return (
            Statistic(examples, Term.RISK, learners=(learner,))
            in self.request.statistics
        )

    def _fitted(
        self,
        learner: int,
        samples: OrderedSample,
        folds: FoldArrays | None,
        stream: Stream,
        everywhere: bool,
    ) -> Array:
        if (learner, stream) not in self._fits:
            self._fits[learner, stream] = self.fitting.answers(
                learner, samples, folds, stream, everywhere
            )
        return self._fits[learner, stream]


def mean_over_folds(
    request: Request,
    statistic: Statistic,
    table_means: list[list[tuple[Array, Any]]],
    draws: slice,
) -> Column:
    """A statistic of folds for some draws, from `SampleStatistics.table_means`."""

    def column(sums: Array, weights: Any) -> Column:
        common = math.lcm(*np.atleast_1d(np.array(weights, object)))
        return Column(
            (
                sums[draws].astype(object) * (common // np.array(weights, object))
            ).ravel(),
            common,
        )

    score, *others = (
        request.score.raw(*(column(*mean) for mean in means)) for means in table_means
    )
    score = score - others[0] if others else score
    score = score * score if statistic.term is Term.SQUARED_SCORE else score
    folds = table_means[0][0][0].shape[1]
    return Column(
        score.numerators.reshape(-1, folds).sum(axis=1), score.denominator * folds
    )


def squared_values(request: Request, cells: Array) -> list[Column]:
    """The quantities of one sample under `LeastSquares`. Each example is given as point
    * labels + label."""
    problem = request.problem
    scheme = request.scheme
    m = request.m
    learner = request.spec.squared
    assert learner is not None

    def losses(positions: Array) -> Array:
        counts = np.bincount(
            cells[positions], minlength=problem.shape[0] * problem.shape[1]
        )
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
                fold_weight * losses(np.delete(everything, at))[cells[at]].sum()
                for at, fold_weight in folds
            )
            return total / scheme.total_weight(m)
        trained = everything
        if statistic == TRUE_ERROR_OF_G:
            assert isinstance(scheme, Change)
            trained = np.array(scheme.trained(m, request.position), np.int64)
        return (
            losses(trained)
            @ integers(w for row in problem.weights for w in row)
            / problem.total
        )

    values = {statistic: mean_of(statistic) for statistic in request.statistics}
    means = {
        statistic: Column(integers([int(value.p)]), int(value.q))
        for statistic, value in values.items()
    }
    return [
        quantity.value(*map(means.get, quantity.statistics))
        for quantity in request.quantities
    ]
