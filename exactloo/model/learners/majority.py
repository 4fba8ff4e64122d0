"""The majority rule: one vote of the whole sample, which is ERM over the constant
hypotheses."""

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
    most_tied,
    tie_code,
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
        constants = np.repeat(
            np.arange(labels, dtype=np.int32)[:, None], points, axis=1
        )
        return LearnerSpec(
            MajorityRule(tie_code(self.ties)),
            Listed(constants),
            nanoseconds=4 + points * labels,
            most_tied=most_tied(self.ties, labels),
            scores=fewest_mistakes(labels, lambda: constants, self.ties),
            votes=Votes(self.ties),
        )


class MajorityRule(NamedTuple):
    """The `Rule` argmax_y sum_x counts[x, y]. Candidate y is the hypothesis that always
    predicts y."""

    ties: int

    @compiled
    def fit(self, counts: Array, block: int, weights: Array) -> int:
        for y in range(counts.shape[1]):
            votes = 0
            for x in range(counts.shape[0]):
                votes += counts[x, y]
            weights[y] = votes
        return choose_highest(weights, self.ties)
