"""Statistics: the whole numbers that are recorded of a sample.

Every quantity is computed from some. A statistic is data. It names some examples, and
what each of them adds to a sum. Here f is the fit on the whole sample, and g is the fit
on the sample with one example removed or replaced.

    statistic = the sum over its examples (x, y) of  weight * term(y, f(x), g(x))

A statistic *of folds* adds a term for each fold instead, such as that fold's squared
score. Either sum has one part for each fit, so methods can add the parts up in any
order. The `sequences` and `counts` methods and simulation run any statistic. Most other
methods serve only those that count one learner's mistakes.

>>> false_positives = Statistic(Examples.HELD_OUT, table=((0, 1), (0, 0)))
>>> false_positives.loss(np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])).tolist()
[0, 1, 0, 0]
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Final

import numpy as np

from exactloo.base.column import Array


class Examples(IntEnum):
    """What a statistic sums over."""

    HELD_OUT = 0
    """The examples of each fold, with the fold's weight. That fold's fit stands
    in for f."""
    SAMPLE = 1
    """The m examples of the sample."""
    POPULATION = 2
    """Every cell of the problem, with its weight."""
    POINTS = 3
    """Every point once, even one that has no examples."""
    FRESH = 4
    """The example that replaces one of the sample's."""
    SHARED = 5
    """The m - 1 examples that both f and g are fitted on."""
    LEFT_OUT = 6
    """As `HELD_OUT`, for a leave-one-out that is made beside another estimator."""
    RESAMPLED = 7
    """The examples that the resamples of a `Bootstrap` lack. The loss on these is a
    fraction, so no key holds it."""
    PAIRED = 8
    """Each point of the sample with each label of the sample. No method meets these,
    since `Definitions` puts sums over the sample in their place."""


ESTIMATES: Final = (Examples.HELD_OUT, Examples.LEFT_OUT)


class Term(IntEnum):
    """What one example adds, or from `SCORE` on, what one fold adds."""

    LOSS = 0
    """The loss of f."""
    LOSS_OF_G = 1
    DISAGREEMENT = 2
    """1 if f and g predict different labels."""
    LOSS_GAP = 3
    """The loss of f minus the loss of g."""
    DISCORDANCE = 4
    """1 if just one of two learners is wrong. On the population: if just one of f and g
    is."""
    SCORE = 5
    """The fold's raw score (see `scores`), or that of one learner minus that of
    another."""
    SQUARED_SCORE = 6
    RISK = 7
    """The raw score of the fold's fit on the whole problem."""
    SCORE_OF_RUN = 8
    """As `SCORE`, with the folds of each run of a repeated estimator pooled into
    one."""
    EACH_SCORE = 9
    """As `SCORE`, but the folds are not added up. Only a simulation records it."""


_EXAMPLES_OF: Final = {
    Term.LOSS: set(Examples) - {Examples.POINTS, Examples.FRESH, Examples.SHARED},
    Term.LOSS_OF_G: {Examples.POPULATION},
    Term.DISAGREEMENT: {Examples.POPULATION, Examples.POINTS},
    Term.LOSS_GAP: {Examples.FRESH, Examples.SHARED},
    **{term: set(ESTIMATES) for term in Term if term > Term.DISCORDANCE},
    Term.DISCORDANCE: {*ESTIMATES, Examples.POPULATION},
}
"""The combinations that kernels can record."""


@dataclass(frozen=True, order=True)
class Statistic:
    """One sum over examples or folds.

    Statistics are sorted to lay out a key, and checkpoints hold keys, so their order
    must not change.
    """

    examples: Examples
    term: Term = Term.LOSS
    table: tuple[tuple[int, ...], ...] = ()
    """`[label][prediction]`: the loss, a whole number from 0. Without a table, each
    mistake counts 1."""
    learners: tuple[int, ...] = (0,)
    """The learners whose fits are scored, by their places in `Request.learners`. Some
    terms compare two."""

    def __post_init__(self) -> None:
        if self.examples not in _EXAMPLES_OF[self.term]:
            raise ValueError(
                f"no kernel records {self.term.name} on {self.examples.name}"
            )
        if any(len(row) != len(self.table) for row in self.table):
            raise ValueError("a table of losses must be square")
        if any(loss < 0 or loss % 1 for row in self.table for loss in row):
            raise ValueError(
                "each loss must be a whole number from 0; scale the table, and divide "
                "the value"
            )
        vars(self)["table"] = tuple(tuple(map(int, row)) for row in self.table)

    @property
    def is_of_folds(self) -> bool:
        return self.term >= Term.SCORE

    @property
    def counts_mistakes(self) -> bool:
        """Whether it is about the first learner's mistakes, under the first scheme."""
        if self.table or self.term >= Term.DISCORDANCE or self.learners != (0,):
            return False
        return self.examples not in (Examples.LEFT_OUT, Examples.RESAMPLED)

    @property
    def largest_loss(self) -> int:
        return max(map(max, self.table), default=1)

    def loss(
        self, labels: Array, predictions: Array, others: Array | None = None
    ) -> Array:
        """The loss of each prediction, on an example with that label.

        Given a second learner's predictions, it is 1 where just one of the two errs.
        """
        if others is not None:
            return np.asarray((labels != predictions) != (labels != others), np.int64)
        if self.table:
            dtype = np.int64 if self.largest_loss < 2**31 else object
            return np.asarray(np.array(self.table, dtype)[labels, predictions])
        return np.asarray(labels != predictions, np.int64)

    def expected_losses(self, weights: Array) -> Array:
        """`[point, prediction]`: the total loss, given the weights `[point, label]`."""
        if self.table:
            return np.asarray(weights @ np.array(self.table, weights.dtype))
        return np.asarray(weights.sum(axis=1, keepdims=True) - weights)


HELD_OUT_ERROR: Final = Statistic(Examples.HELD_OUT)
RESAMPLED_ERROR: Final = Statistic(Examples.RESAMPLED)
TRAINING_ERROR: Final = Statistic(Examples.SAMPLE)
NO_INFORMATION_ERROR: Final = Statistic(Examples.PAIRED)
TRUE_ERROR: Final = Statistic(Examples.POPULATION)
TRUE_ERROR_OF_G: Final = Statistic(Examples.POPULATION, Term.LOSS_OF_G)
DISTANCE: Final = Statistic(Examples.POPULATION, Term.DISAGREEMENT)
DISCORDANCE_WITH_G: Final = Statistic(Examples.POPULATION, Term.DISCORDANCE)
CHANGED_POINTS: Final = Statistic(Examples.POINTS, Term.DISAGREEMENT)
FRESH_GAP: Final = Statistic(Examples.FRESH, Term.LOSS_GAP)
SHARED_GAP: Final = Statistic(Examples.SHARED, Term.LOSS_GAP)
