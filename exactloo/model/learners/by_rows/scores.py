"""ERM and its kin by rows: an example changes each hypothesis's score by at most 1."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from exactloo.base.arrays import scratch
from exactloo.base.column import Array
from exactloo.jit.compiling import compiled
from exactloo.model.learners.by_rows.forms import Fits, Updater
from exactloo.model.learners.learner import Chooser, Scores


@dataclass(frozen=True)
class RunningScores:
    """The `Updating` form of any learner that has `Scores` and `Listed` candidates."""

    hypotheses: Array
    scores: Scores

    def updater(self, examples: int, labels: int, leave_one_out: bool) -> Updater:
        totals = scratch(len(self.hypotheses))
        return _Scores(self._by_point, totals, self.scores.chooser)

    def steps(self, fits: Fits, typical: Array) -> float:
        size = len(self.hypotheses)
        updates = fits.examples + 2 * fits.absent
        choice = size if self.scores.ties else 7 * size  # A coin has a weight for each.
        return updates * (2 + size / 8) + fits.number * choice

    @cached_property
    def _by_point(self) -> Array:
        return np.ascontiguousarray(self.hypotheses.T)


class _Scores(NamedTuple):
    """The `Updater` of scores[h] = sum_x counts[x, h(x)]."""

    labels: Array
    """`[point, hypothesis]`."""
    scores: Array
    chooser: Chooser

    @compiled
    def start_sample(self, counts: Array, xs: Array, ys: Array) -> None:
        for h in range(len(self.scores)):
            self.scores[h] = 0
        for i in range(len(xs)):
            self.count_example(xs[i], ys[i], 1)

    @compiled
    def count_example(self, x: int, y: int, copies: int) -> None:
        for h in range(len(self.scores)):
            self.scores[h] += copies if self.labels[x, h] == y else 0

    @compiled
    def start_fit(self, counts: Array, asked: Array) -> None:
        pass

    @compiled
    def fit_by(self, rule: Any, counts: Array, block: int, weights: Array) -> int:
        for h in range(len(self.scores)):
            weights[h] = self.scores[h]
        return self.chooser.choose(weights)
