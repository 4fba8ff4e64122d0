"""The histogram rule: a separate majority vote at each point."""

from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, Final, NamedTuple

import numpy as np

from exactloo.base.column import Array
from exactloo.jit.compiling import compiled
from exactloo.jit.tracing import Truth, Whole
from exactloo.model.learners.formula import CountTable, Formula, highest
from exactloo.model.learners.learner import Learner, LearnerSpec, Pointwise, Votes
from exactloo.model.learners.ties import (
    Ties,
    choose_highest,
    fewest_mistakes,
    tie_code,
    tie_coins,
)
from exactloo.model.problem import Domain

_MOST_POINTS_AS_ERM: Final = 12


@dataclass(frozen=True)
class Histogram(Learner):
    """Predicts at each point the label that is most frequent there.

    A tie goes to the "first" or "last" of the tied labels, or to a "random" one, with a
    coin for each point. A point that the sample misses is a tie among all labels.
    """

    ties: Ties = "first"

    def __post_init__(self) -> None:
        tie_code(self.ties)  # Refuses an unknown tie rule.

    def _described(self) -> dict[str, Any]:
        return {"kind": "histogram", "ties": self.ties}

    def _on(self, domain: Domain, exact: bool = True) -> LearnerSpec:
        points, labels = domain.shape

        def all_labellings() -> Array:
            return np.array(list(product(range(labels), repeat=points)), dtype=np.int32)

        # The rule equals ERM over all labellings of the points. Declaring that opens
        # the methods that need `Scores`, but they list the labellings, so it helps only
        # while those are few.
        scores = None
        if points <= _MOST_POINTS_AS_ERM:
            scores = fewest_mistakes(labels**points, all_labellings, self.ties)
        formula = partial(HistogramFormula, labels, self.ties == "last")
        return LearnerSpec(
            HistogramRule(tie_code(self.ties)),
            Pointwise(domain.shape),
            nanoseconds=2 + 2 * labels,  # Each label is copied, and then compared.
            coins=tie_coins(self.ties, labels),
            scores=scores,
            votes=Votes(self.ties),
            formula=None if self.ties == "random" else formula,
        )


class HistogramRule(NamedTuple):
    """The `Rule` argmax_y counts[x, y], where the block is the point x."""

    ties: int

    @compiled
    def fit(self, counts: Array, block: int, weights: Array) -> int:
        for y in range(counts.shape[1]):
            weights[y] = counts[block, y]
        return choose_highest(weights, self.ties)


@dataclass(frozen=True)
class HistogramFormula(Formula):
    labels: int
    last_wins: bool

    def label_at(self, counts: CountTable, x: int, is_needed: Truth) -> Whole:
        return highest(counts[x], self.last_wins)

    def largest(self, m: int) -> int:
        return m

    @property
    def operations(self) -> int:
        return self.labels
