"""The majority rule: one vote of the whole sample, or ERM over the constants."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from exactloo.base.column import Array
from exactloo.jit.compiling import compiled
from exactloo.model.learners.learner import Learner, LearnerSpec, Listed, Votes
from exactloo.model.learners.ties import (
    Ties,
    choose_highest,
    fewest_mistakes,
    tie_code,
    tie_coins,
)
from exactloo.model.problem import Domain


@dataclass(frozen=True)
class Majority(Learner):
    """Predicts the sample's most frequent label at every point.

    A tie goes to the "first" or "last" of the tied labels, or to a "random" one.
    """

    ties: Ties = "first"

    def __post_init__(self) -> None:
        tie_code(self.ties)  # Refuses an unknown tie rule.

    def _described(self) -> dict[str, Any]:
        return {"kind": "majority", "ties": self.ties}

    def _on(self, domain: Domain, exact: bool = True) -> LearnerSpec:
        points, labels = domain.shape
        column = np.arange(labels, dtype=np.int32)[:, None]
        constants = np.repeat(column, points, axis=1)
        return LearnerSpec(
            MajorityRule(tie_code(self.ties)),
            Listed(constants),
            nanoseconds=4 + points * labels,  # Each cell is read once.
            coins=tie_coins(self.ties, labels),
            scores=fewest_mistakes(labels, lambda: constants, self.ties),
            votes=Votes(self.ties),
        )


class MajorityRule(NamedTuple):
    """The `Rule` argmax_y sum_x counts[x, y]. Candidate y always predicts y."""

    ties: int

    @compiled
    def fit(self, counts: Array, block: int, weights: Array) -> int:
        for y in range(counts.shape[1]):
            votes = 0
            for x in range(counts.shape[0]):
                votes += counts[x, y]
            weights[y] = votes
        return choose_highest(weights, self.ties)
