"""The kernel: make a list of fits on each sample, and note what each one predicts."""

from typing import NamedTuple

from exactloo.base.column import Array
from exactloo.jit.compiling import compiled
from exactloo.model.learners.learner import (
    TOSS,
    Listed,
    OrderedSample,
    Pointwise,
    Rule,
    count_into,
)
from exactloo.simulation.folds import TrainingSets


class Counted(NamedTuple):
    """The training set of a learner that ignores order: the counts outside a fold.

    `Ordered` and `Picked` have the same methods.
    """

    counts: Array

    @compiled
    def take_up(self, sample: OrderedSample, copies: int) -> None:
        """Add a whole sample (`copies` is 1), or take it away again (-1)."""
        count_into(self.counts, sample, copies)

    @compiled
    def set_aside(self, sample: OrderedSample, fold: Array, row: int, fit: int) -> int:
        """Become the training set of this fit until `put_back`, and return its size."""
        for position in fold:
            self.counts[sample.xs[position], sample.ys[position]] -= 1
        return len(sample.xs) - len(fold)

    @compiled
    def refitted(self, rule: Rule, size: int, block: int, weights: Array) -> int:
        """`Rule.fit` on the training set, which has this size."""
        return rule.fit(self.counts, block, weights)

    @compiled
    def put_back(self, sample: OrderedSample, fold: Array) -> None:
        for position in fold:
            self.counts[sample.xs[position], sample.ys[position]] += 1


class Ordered(NamedTuple):
    """The training set of a learner that depends on order: all but a fold."""

    kept: OrderedSample
    aside: Array
    """`[position]`: 1 if it is in the fold."""

    @compiled
    def take_up(self, sample: OrderedSample, copies: int) -> None:
        pass

    @compiled
    def set_aside(self, sample: OrderedSample, fold: Array, row: int, fit: int) -> int:
        for position in fold:
            self.aside[position] = 1
        size = 0
        for position in range(len(sample.xs)):
            if not self.aside[position]:
                self.kept.xs[size] = sample.xs[position]
                self.kept.ys[size] = sample.ys[position]
                size += 1
        return size

    @compiled
    def refitted(self, rule: Rule, size: int, block: int, weights: Array) -> int:
        training = OrderedSample(self.kept.xs[:size], self.kept.ys[:size])
        return rule.fit(training, block, weights)

    @compiled
    def put_back(self, sample: OrderedSample, fold: Array) -> None:
        for position in fold:
            self.aside[position] = 0


class Picked(NamedTuple):
    """A training set whose positions are listed. Its rule must take sequences."""

    kept: OrderedSample
    sets: TrainingSets

    @compiled
    def take_up(self, sample: OrderedSample, copies: int) -> None:
        pass

    @compiled
    def set_aside(self, sample: OrderedSample, fold: Array, row: int, fit: int) -> int:
        size = int(self.sets.sizes[row, fit])
        for place in range(size):
            position = self.sets.positions[row, fit, place]
            self.kept.xs[place] = sample.xs[position]
            self.kept.ys[place] = sample.ys[position]
        return size

    @compiled
    def refitted(self, rule: Rule, size: int, block: int, weights: Array) -> int:
        training = OrderedSample(self.kept.xs[:size], self.kept.ys[:size])
        return rule.fit(training, block, weights)

    @compiled
    def put_back(self, sample: OrderedSample, fold: Array) -> None:
        pass


class FitWorkspace(NamedTuple):
    """A learner, with one thread's scratch arrays."""

    rule: Rule
    candidates: Listed | Pointwise
    training: Counted | Ordered | Picked
    weights: Array
    winners: Array
    """`[block]`: its candidate, and the serial number of the fit that chose it. One
    coin serves a whole block."""


class FitPlan(NamedTuple):
    """The fits to make on each sample."""

    held_out: Array
    """`[draw, place]`: the positions that each fit in turn is tested on. One row may
    serve all draws."""
    ends: Array
    """`[fit]`: where its places end in `held_out`."""
    coins: Array
    """`[draw, question]`: uniform numbers, or none for a learner that never tosses."""


def refit(
    workspace: FitWorkspace,
    samples: OrderedSample,
    fits: FitPlan,
    points: int,
    answers: Array,
    halt: Array,
) -> None:
    """Put in `answers[draw]` the label that each fit predicts at each of its tests.

    If `points` is not 0, each fit in turn predicts all that many points instead.
    """
    training = workspace.training
    candidates = workspace.candidates
    weights = workspace.weights
    winners = workspace.winners
    serial = 0
    for draw in range(len(answers)):
        sample = OrderedSample(samples.xs[draw], samples.ys[draw])
        row = min(draw, len(fits.held_out) - 1)
        start = 0
        training.take_up(sample, 1)
        for fit in range(len(fits.ends)):
            end = fits.ends[fit]
            if halt[0]:
                return
            fold = fits.held_out[row, start:end]
            size = training.set_aside(sample, fold, row, fit)
            serial += 1
            if points:
                first = fit * points
                stop = first + points
            else:
                first = start
                stop = end
            for question in range(first, stop):
                if points:
                    x = question - first
                else:
                    x = sample.xs[fits.held_out[row, question]]
                block = candidates.block_of(x)
                if winners[block, 1] != serial:
                    winner = training.refitted(workspace.rule, size, block, weights)
                    if winner == TOSS:
                        winner = _tossed(weights, fits.coins[draw, question])
                    winners[block, 0] = winner
                    winners[block, 1] = serial
                answers[draw, question] = candidates.label_of(winners[block, 0], x)
            training.put_back(sample, fold)
            start = end
        training.take_up(sample, -1)


@compiled
def _tossed(weights: Array, uniform: float) -> int:
    """A candidate, with a chance in proportion to its weight.

    Rounding never picks one of weight 0.
    """
    total = 0.0
    for weight in weights:
        total += weight
    left = uniform * total
    winner = 0
    for candidate in range(len(weights)):
        if weights[candidate] > 0 and left >= 0:
            left -= weights[candidate]
            winner = candidate
    return winner
