"""The nearest-neighbour rule."""

from dataclasses import dataclass
from typing import Any, Final, NamedTuple

import numpy as np

from exactloo.base.column import Array
from exactloo.base.errors import TooLarge
from exactloo.base.exact import to_integer
from exactloo.base.text import count_text
from exactloo.jit.compiling import compiled
from exactloo.model.learners.learner import Learner, LearnerSpec, Pointwise
from exactloo.model.learners.ties import (
    LAST,
    RANDOM,
    Ties,
    choose_highest,
    most_tied,
    tie_code,
)
from exactloo.model.learners.vectors import Coordinates, Vectors
from exactloo.model.problem import Problem

_MOST_POINTS: Final = 2**12
_NEVER: Final = 2**62
"""More examples than any sample has."""


@dataclass(frozen=True, init=False, repr=False)
class Neighbors(Learner):
    """At each point, a vote of every example that is no farther than the k-th nearest; of all, if fewer.

    `positions[point]` is a number or a vector, by default the point's index. Distances are Euclidean, and
    compared exactly. A tied vote goes to the "first" or "last" of the tied labels, or to a "random" one,
    with a coin for each point.

    >>> Neighbors(3, positions=[0, 0.5, 4])
    Neighbors(3, positions=[0, '1/2', 4], ties='first')
    """

    k: int
    _positions: Vectors | None
    ties: Ties

    def __init__(
        self, k: int, positions: Coordinates | None = None, ties: Ties = "first"
    ) -> None:
        tie_code(ties)  # Refuses an unknown tie rule.
        vectors = None if positions is None else Vectors.of(positions, "positions")
        vars(self).update(k=to_integer(k, "k", 1), _positions=vectors, ties=ties)

    def __repr__(self) -> str:
        positions = f"positions={self._positions}, " if self._positions else ""
        return f"Neighbors({self.k}, {positions}ties={self.ties!r})"

    def _described(self) -> dict[str, Any]:
        positions = self._positions.data() if self._positions else None
        return {
            "kind": "neighbors",
            "k": self.k,
            "positions": positions,
            "ties": self.ties,
        }

    def _on(self, problem: Problem, exact: bool = True) -> LearnerSpec:
        points, labels = problem.shape
        if points > _MOST_POINTS:
            raise TooLarge(
                f"Neighbors ranks every pair of points, so it takes at most {count_text(_MOST_POINTS)}; "
                f"the problem has {count_text(points)}"
            )
        positions = (
            self._positions.on(problem)[0]
            if self._positions
            else np.arange(points)[:, None]
        )
        if int(abs(positions).max()) ** 2 * positions.shape[1] < 2**60:
            positions = positions.astype(np.int64)  # No squared distance can overflow.
        nearest = np.stack([_nearest_to(positions, x) for x in range(points)])
        k = min(self.k, _NEVER)
        distinct_positions = nearest[:, 0, 1].all()
        return LearnerSpec(
            NeighborsRule(
                nearest, k, k if distinct_positions else _NEVER, tie_code(self.ties)
            ),
            Pointwise(problem.shape),
            nanoseconds=labels * (1 + points // 8),
            most_tied=most_tied(self.ties, labels),
            uses_point_order=self._positions is None and points > 2,
        )


def _nearest_to(positions: Array, x: int) -> Array:
    """The points in order of their distance from x, as `NeighborsRule.nearest[x]` holds them."""
    distances = ((positions - positions[x]) ** 2).sum(axis=1)
    order = np.argsort(distances, kind="stable")
    return np.stack(
        [order, np.append(np.diff(distances[order]) != 0, True)], axis=1
    ).astype(np.uint16)


class NeighborsRule(NamedTuple):
    """The `Rule` argmax_y sum_z counts[z, y], over the points z within a radius of the block's point x.

    The radius is the least that takes in k examples, or infinite if the training set has fewer.
    """

    nearest: Array
    """`[x, rank, 0]`: the points in order of their distance from x. `[x, rank, 1]`: 1 if that point is the
    last at its distance, so that the neighbourhood may end there."""
    k: int
    enough_at_point: int
    """If x itself has at least this number of examples, no other point votes. It is k, or `_NEVER` if some
    points share a position."""
    ties: int

    @compiled
    def fit(self, counts: Array, block: int, weights: Array) -> int:
        # In a large sample the examples at x itself usually decide, so they are tried first, without writing
        # to `weights`. `tied` may be a false alarm, from a tie that a later label beats; that costs only
        # time.
        winner = 0
        most = counts[block, 0]
        voters = counts[block, 0]
        tied = False
        for y in range(1, counts.shape[1]):
            votes = counts[block, y]
            winner = y if votes + (self.ties == LAST) > most else winner
            most, voters, tied = (
                max(most, votes),
                voters + votes,
                tied | (votes == most),
            )
        if voters >= self.enough_at_point and not (self.ties == RANDOM and tied):
            return winner
        return self.fit_by_distance(counts, block, weights)

    @compiled
    def fit_by_distance(self, counts: Array, block: int, weights: Array) -> int:
        """`fit`, without the shortcut."""
        reach = self.voting_points(counts, block)
        for y in range(counts.shape[1]):
            votes = 0
            for rank in range(reach):
                votes += counts[self.nearest[block, rank, 0], y]
            weights[y] = votes
        return choose_highest(weights, self.ties)

    @compiled
    def voting_points(self, counts: Array, block: int) -> int:
        """How many of the points nearest to the block's point lie within the radius."""
        voters = 0
        for rank in range(len(counts)):
            for y in range(counts.shape[1]):
                voters += counts[self.nearest[block, rank, 0], y]
            if voters >= self.k and self.nearest[block, rank, 1]:
                return rank + 1
        return len(counts)
