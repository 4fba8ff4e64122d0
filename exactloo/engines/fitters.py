"""Fitting a symmetric learner on a count vector and on its neighbours."""

from typing import NamedTuple, Protocol

import numpy as np

from exactloo.base.column import Array
from exactloo.base.scratch import scratch
from exactloo.jit.compiling import compiled
from exactloo.model.learners.learner import TOSS, Chooser, Rule, Scores


class Fitter(Protocol):
    """A record."""

    def load(self, counts: Array) -> None:
        """Get ready for fits on and near these counts."""

    def fit_with(self, counts: Array, x: int, y: int, copies: int, block: int, weights: Array) -> int:
        """`Rule.fit` on the counts with 1, 0 or -1 more copies of (x, y)."""


class Refitting(NamedTuple):
    """Calls the rule every time."""

    rule: Rule

    @compiled
    def load(self, counts: Array) -> None:
        pass

    @compiled
    def fit_with(self, counts: Array, x: int, y: int, copies: int, block: int, weights: Array) -> int:
        counts[x, y] += copies
        winner = self.rule.fit(counts, block, weights)
        counts[x, y] -= copies
        return winner


class Scoring(NamedTuple):
    """Scores the hypotheses once. One example more or less moves a score by at most 1."""

    labels: Array
    """`[point, hypothesis]`."""
    chooser: Chooser
    best_wins: bool
    correct: Array
    """`[hypothesis]`: how many of the examples it gets right."""
    unrivalled: Array
    """`[0]`: a hypothesis that wins whatever one example does, or `TOSS`."""

    @classmethod
    def of(cls, scores: Scores, labels: Array) -> "Scoring":
        """`labels` is `by_point(scores)`, which threads may share."""
        return cls(labels, scores.chooser, scores.ties is not None, scratch(scores.size), scratch(1))

    @compiled
    def load(self, counts: Array) -> None:
        leader, most, second = 0, -2, -2
        for h in range(len(self.correct)):
            correct = 0
            for x in range(len(counts)):
                correct += counts[x, self.labels[x, h]]
            self.correct[h] = correct
            leader, second, most = (
                h if correct > most else leader,
                max(second, min(most, correct)),
                max(most, correct),
            )
        self.unrivalled[0] = leader if self.best_wins and most > second + 1 else TOSS

    @compiled
    def fit_with(self, counts: Array, x: int, y: int, copies: int, block: int, weights: Array) -> int:
        if self.unrivalled[0] != TOSS:
            return int(self.unrivalled[0])
        for h in range(len(self.correct)):
            weights[h] = int(self.correct[h] + (copies if self.labels[x, h] == y else 0))
        return self.chooser.choose(weights)


def by_point(scores: Scores) -> Array:
    """The hypotheses' labels, as `Scoring` reads them."""
    return np.array(scores.hypotheses().T, np.uint32, order="C")
