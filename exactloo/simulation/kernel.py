"""The kernel: make a list of fits on each sample, and note what each one predicts."""

from typing import NamedTuple, TypeAlias

from exactloo.base.column import Array
from exactloo.jit.compiling import compiled
from exactloo.model.learners.by_rows.forms import Updater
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

    `Recounted`, `Ordered` and `Picked` have the same methods.
    """

    counts: Array
    updater: Updater

    @compiled
    def take_up(self, sample: OrderedSample) -> None:
        """Start on a new sample, until `put_down`."""
        count_into(self.counts, sample, 1)
        self.updater.start_sample(self.counts, sample.xs, sample.ys)

    @compiled
    def put_down(self, sample: OrderedSample) -> None:
        count_into(self.counts, sample, -1)

    @compiled
    def set_aside(self, sample: OrderedSample, fold: Array, draw: int, fit: int) -> int:
        """Become the training set of this fit until `put_back`, and return its size."""
        for position in fold:
            self.add_copies(sample, position, -1)
        return len(sample.xs) - len(fold)

    @compiled
    def expect_questions(self, asked: Array) -> None:
        """The fit will be asked about these points."""
        self.updater.start_fit(self.counts, asked)

    @compiled
    def refitted(self, rule: Rule, size: int, block: int, weights: Array) -> int:
        """`Rule.fit` on the training set, which has this size."""
        return self.updater.fit_by(rule, self.counts, block, weights)

    @compiled
    def put_back(self, sample: OrderedSample, fold: Array) -> None:
        for position in fold:
            self.add_copies(sample, position, 1)

    @compiled
    def add_copies(self, sample: OrderedSample, position: int, copies: int) -> None:
        x = sample.xs[position]
        y = sample.ys[position]
        self.counts[x, y] += copies
        self.updater.count_example(x, y, copies)


class Recounted(NamedTuple):
    """The counts of a training set whose positions are listed, and may repeat."""

    counted: Counted
    sets: TrainingSets
    surplus: Array
    """`[position]`: how often the training set has it, less 1."""

    @compiled
    def take_up(self, sample: OrderedSample) -> None:
        self.counted.take_up(sample)

    @compiled
    def put_down(self, sample: OrderedSample) -> None:
        self.counted.put_down(sample)

    @compiled
    def set_aside(self, sample: OrderedSample, fold: Array, draw: int, fit: int) -> int:
        for position in range(len(self.surplus)):
            self.surplus[position] = -1
        size = self.sets.trained_size(draw, fit)
        for place in range(size):
            self.surplus[self.sets.trained_position(draw, fit, place)] += 1
        self.add_surplus(sample, 1)
        return size

    @compiled
    def expect_questions(self, asked: Array) -> None:
        self.counted.expect_questions(asked)

    @compiled
    def refitted(self, rule: Rule, size: int, block: int, weights: Array) -> int:
        return self.counted.refitted(rule, size, block, weights)

    @compiled
    def put_back(self, sample: OrderedSample, fold: Array) -> None:
        self.add_surplus(sample, -1)

    @compiled
    def add_surplus(self, sample: OrderedSample, sign: int) -> None:
        for position in range(len(self.surplus)):
            if self.surplus[position]:
                self.counted.add_copies(sample, position, sign * self.surplus[position])


class Ordered(NamedTuple):
    """The training set of a learner that depends on order: all but a fold."""

    kept: OrderedSample
    aside: Array
    """`[position]`: 1 if it is in the fold."""

    @compiled
    def take_up(self, sample: OrderedSample) -> None:
        pass

    @compiled
    def put_down(self, sample: OrderedSample) -> None:
        pass

    @compiled
    def set_aside(self, sample: OrderedSample, fold: Array, draw: int, fit: int) -> int:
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
    def expect_questions(self, asked: Array) -> None:
        pass

    @compiled
    def refitted(self, rule: Rule, size: int, block: int, weights: Array) -> int:
        training = OrderedSample(self.kept.xs[:size], self.kept.ys[:size])
        return rule.fit(training, block, weights)

    @compiled
    def put_back(self, sample: OrderedSample, fold: Array) -> None:
        for position in fold:
            self.aside[position] = 0


class Picked(NamedTuple):
    """The same, for a training set whose positions are listed."""

    kept: OrderedSample
    sets: TrainingSets

    @compiled
    def take_up(self, sample: OrderedSample) -> None:
        pass

    @compiled
    def put_down(self, sample: OrderedSample) -> None:
        pass

    @compiled
    def set_aside(self, sample: OrderedSample, fold: Array, draw: int, fit: int) -> int:
        size = self.sets.trained_size(draw, fit)
        for place in range(size):
            position = self.sets.trained_position(draw, fit, place)
            self.kept.xs[place] = sample.xs[position]
            self.kept.ys[place] = sample.ys[position]
        return size

    @compiled
    def expect_questions(self, asked: Array) -> None:
        pass

    @compiled
    def refitted(self, rule: Rule, size: int, block: int, weights: Array) -> int:
        training = OrderedSample(self.kept.xs[:size], self.kept.ys[:size])
        return rule.fit(training, block, weights)

    @compiled
    def put_back(self, sample: OrderedSample, fold: Array) -> None:
        pass


Training: TypeAlias = Counted | Recounted | Ordered | Picked


class FitWorkspace(NamedTuple):
    """A learner, with one thread's scratch arrays."""

    rule: Rule
    candidates: Listed | Pointwise
    training: Training
    weights: Array
    winners: Array
    """`[block]`: its candidate, and the serial number of the fit that chose it. One
    coin serves a whole block."""
    asked: Array
    """Room for the points that one fit predicts."""


class FitPlan(NamedTuple):
    """The fits to make on each sample."""

    held_out: Array
    ends: Array
    """These two are those of `FoldArrays`."""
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
    asked = workspace.asked
    serial = 0
    for draw in range(len(answers)):
        sample = OrderedSample(samples.xs[draw], samples.ys[draw])
        held_out = fits.held_out[min(draw, len(fits.held_out) - 1)]
        ends = fits.ends[min(draw, len(fits.ends) - 1)]
        start = 0
        training.take_up(sample)
        for fit in range(len(ends)):
            if halt[0]:
                return
            fold = held_out[start : ends[fit]]
            size = training.set_aside(sample, fold, draw, fit)
            serial += 1
            first = fit * points if points else start
            questions = points if points else len(fold)
            for i in range(questions):
                asked[i] = i if points else sample.xs[fold[i]]
            training.expect_questions(asked[:questions])
            for i in range(questions):
                x = asked[i]
                block = candidates.block_of(x)
                if winners[block, 1] != serial:
                    winner = training.refitted(workspace.rule, size, block, weights)
                    if winner == TOSS:
                        winner = _tossed(weights, fits.coins[draw, first + i])
                    winners[block, 0] = winner
                    winners[block, 1] = serial
                answers[draw, first + i] = candidates.label_of(winners[block, 0], x)
            training.put_back(sample, fold)
            start = ends[fit]
        training.put_down(sample)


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
