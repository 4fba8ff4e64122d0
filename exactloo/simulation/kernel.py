"""The kernel: fit a learner on each sample, and again without each fold."""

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


class Counted(NamedTuple):
    """The training set of a learner that ignores order, kept as counts. `Ordered` has
    the same methods."""

    counts: Array

    @compiled
    def take_up(self, sample: OrderedSample, copies: int) -> None:
        """Add a whole sample (`copies` is 1), or take it away again (-1)."""
        count_into(self.counts, sample, copies)

    @compiled
    def set_aside(self, sample: OrderedSample, positions: Array) -> None:
        """Hold out these positions, until `put_back`."""
        for position in positions:
            self.counts[sample.xs[position], sample.ys[position]] -= 1

    @compiled
    def refitted(self, rule: Rule, size: int, block: int, weights: Array) -> int:
        """`Rule.fit` on the `size` examples that are not held out."""
        return rule.fit(self.counts, block, weights)

    @compiled
    def put_back(self, sample: OrderedSample, positions: Array) -> None:
        for position in positions:
            self.counts[sample.xs[position], sample.ys[position]] += 1


class Ordered(NamedTuple):
    """The training set of a learner that depends on order."""

    kept: OrderedSample
    aside: Array

    @compiled
    def take_up(self, sample: OrderedSample, copies: int) -> None:
        pass

    @compiled
    def set_aside(self, sample: OrderedSample, positions: Array) -> None:
        for position in positions:
            self.aside[position] = 1
        size = 0
        for position in range(len(sample.xs)):
            if not self.aside[position]:
                self.kept.xs[size], self.kept.ys[size] = (
                    sample.xs[position],
                    sample.ys[position],
                )
                size += 1

    @compiled
    def refitted(self, rule: Rule, size: int, block: int, weights: Array) -> int:
        return rule.fit(
            OrderedSample(self.kept.xs[:size], self.kept.ys[:size]), block, weights
        )

    @compiled
    def put_back(self, sample: OrderedSample, positions: Array) -> None:
        for position in positions:
            self.aside[position] = 0


class FitWorkspace(NamedTuple):
    """A learner, with one thread's scratch arrays."""

    rule: Rule
    candidates: Listed | Pointwise
    training: Counted | Ordered
    weights: Array
    winners: Array
    """`[block]`: its candidate, and the serial number of the fit that chose it. One
    coin serves a whole block."""


class FitPlan(NamedTuple):
    """The fits to make on each sample."""

    held_out: Array
    """`[draw, place]`: the positions that each fit in turn goes without. One row may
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
    """Put in `answers[draw]` the label that each fit predicts for each example that the
    fit went without.

    If `points` is not 0, each fit in turn predicts all that many points instead.
    """
    training = workspace.training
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
            positions = fits.held_out[row, start:end]
            training.set_aside(sample, positions)
            size = len(sample.xs) - len(positions)
            serial = serial + 1
            for question in range(
                fit * points if points else start, (fit + 1) * points if points else end
            ):
                x = (
                    question - fit * points
                    if points
                    else sample.xs[fits.held_out[row, question]]
                )
                block = workspace.candidates.block_of(x)
                if winners[block, 1] != serial:
                    winner = training.refitted(
                        workspace.rule, size, block, workspace.weights
                    )
                    if winner == TOSS:
                        winner = _tossed(workspace.weights, fits.coins[draw, question])
                    winners[block, 0] = winner
                    winners[block, 1] = serial
                answers[draw, question] = workspace.candidates.label_of(
                    winners[block, 0], x
                )
            training.put_back(sample, positions)
            start = end
        training.take_up(sample, -1)


@compiled
def _tossed(weights: Array, uniform: float) -> int:
    """A candidate, with a chance in proportion to its weight. Rounding never picks one
    of weight 0."""
    total = 0.0
    for weight in weights:
        total += weight
    left = uniform * total
    winner = 0
    for candidate in range(len(weights)):
        if weights[candidate] > 0 and left >= 0:
            left = left - weights[candidate]
            winner = candidate
    return winner
