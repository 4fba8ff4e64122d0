"""Empirical risk minimisation over a finite class."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from exactloo.base.column import Array
from exactloo.jit.compiling import compiled
from exactloo.model.learners.hypotheses import Hypotheses, Table
from exactloo.model.learners.learner import Learner, LearnerSpec, Listed
from exactloo.model.learners.ties import (
    Ties,
    choose_highest,
    fewest_mistakes,
    tie_code,
    tie_coins,
)
from exactloo.model.problem import Domain


@dataclass(frozen=True, init=False, repr=False)
class ERM(Learner):
    """Picks the hypothesis with the fewest mistakes.

    `hypotheses[h][x]` is the label that h gives x. A tie goes to the "first" or "last"
    of the tied hypotheses as listed, or to a "random" one.

    >>> ERM.thresholds(2).hypotheses.tolist()
    [[1, 1], [0, 1], [0, 0]]
    """

    _class: Hypotheses
    ties: Ties

    def __init__(self, hypotheses: Table | Hypotheses, ties: Ties = "first") -> None:
        tie_code(ties)  # Refuses an unknown tie rule.
        vars(self).update(_class=Hypotheses.of(hypotheses), ties=ties)

    @classmethod
    def thresholds(cls, points: int, ties: Ties = "first") -> "ERM":
        """ERM over h_t(x) = [x >= t], for t = 0..points."""
        return cls(Hypotheses.thresholds(points), ties)

    @classmethod
    def intervals(cls, points: int, ties: Ties = "first") -> "ERM":
        """ERM over the empty interval, then [i <= x < j] in the order of (i, j)."""
        return cls(Hypotheses.intervals(points), ties)

    @classmethod
    def stumps(cls, points: int, ties: Ties = "first") -> "ERM":
        """ERM over [x >= t] for t = 0..points-1, and then their complements.

        >>> ERM.stumps(2).hypotheses.tolist()
        [[1, 1], [0, 1], [0, 0], [1, 0]]
        """
        return cls(Hypotheses.stumps(points), ties)

    @property
    def hypotheses(self) -> Array:
        """The table `[hypothesis, point]`, read-only."""
        return self._class.table

    def __repr__(self) -> str:
        if self._class.maker:
            points = self._class.shape[1]
            return f"ERM.{self._class.maker}({points}, ties={self.ties!r})"
        return f"ERM({self._class}, ties={self.ties!r})"

    def _described(self) -> dict[str, Any]:
        if self._class.maker:
            return {
                "kind": self._class.maker,
                "points": self._class.shape[1],
                "ties": self.ties,
            }
        return {
            "kind": "erm",
            "hypotheses": self.hypotheses.tolist(),
            "ties": self.ties,
        }

    def _on(self, domain: Domain, exact: bool = True) -> LearnerSpec:
        table = self._class.on(domain)
        # Each hypothesis is read at each point, and then compared with the best.
        nanoseconds = 4 + len(table) * (table.shape[1] + 2)
        return LearnerSpec(
            ErmRule(table, tie_code(self.ties)),
            Listed(table),
            nanoseconds,
            coins=tie_coins(self.ties, len(table)),
            scores=fewest_mistakes(len(table), lambda: table, self.ties),
            uses_point_order=self._class.lies_on_a_line,
        )


class ErmRule(NamedTuple):
    """The `Rule` argmax_h sum_x counts[x, h(x)], which gets the most examples right."""

    hypotheses: Array
    """`[hypothesis, point]`: a label."""
    ties: int

    @compiled
    def fit(self, counts: Array, block: int, weights: Array) -> int:
        count_correct(self.hypotheses, counts, weights)
        return choose_highest(weights, self.ties)


@compiled
def count_correct(hypotheses: Array, counts: Array, weights: Array) -> None:
    """Set `weights[h]` to the score of hypothesis h, which is sum_x counts[x, h(x)]."""
    for h in range(len(hypotheses)):
        correct = 0
        for x in range(len(counts)):
            correct += counts[x, hypotheses[h, x]]
        weights[h] = int(correct)
