"""The nearest-neighbour rule."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Final, NamedTuple

import numpy as np

from exactloo.base.column import Array, integers
from exactloo.base.errors import TooLarge
from exactloo.base.exact import to_integer
from exactloo.base.text import count_text
from exactloo.jit.compiling import compiled
from exactloo.jit.tracing import Truth, Whole, where
from exactloo.model.learners.by_rows.neighbors import Neighborhoods
from exactloo.model.learners.features import (
    Feature,
    from_features,
    given_numbers,
    whole_numbers,
)
from exactloo.model.learners.formula import CountTable, Formula, highest, votes_at
from exactloo.model.learners.learner import Learner, LearnerSpec, Pointwise
from exactloo.model.learners.ties import (
    LAST,
    RANDOM,
    Ties,
    choose_highest,
    tie_code,
    tie_coins,
)
from exactloo.model.learners.vectors import Coordinates, Vectors
from exactloo.model.problem import Domain

MOST_POINTS: Final = 2**12
_NEVER: Final = 2**62
"""More examples than any sample has."""


@dataclass(frozen=True, init=False, repr=False)
class Neighbors(Learner):
    """At each point, a vote of every example that is no farther than the k-th nearest.

    With fewer than k examples, all vote. `positions[point]` is a number or a vector,
    and by default the point's name. Words with a stated order then stand for their
    ranks, and any two other words are one apart. Distances are Euclidean, and compared
    exactly. A tied vote goes to the "first" or "last" of the tied labels, or to a
    "random" one, with a coin for each point.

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
        vectors = None if positions is None else given_numbers(positions, "positions")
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

    def _on(self, domain: Domain, exact: bool = True) -> LearnerSpec:
        points, labels = domain.shape
        if points > MOST_POINTS:
            raise TooLarge(
                "Neighbors ranks every pair of points, so it takes at most "
                f"{count_text(MOST_POINTS)}; the problem has {count_text(points)}"
            )
        nearest = from_features(_nearest, self._positions, domain)
        k = min(self.k, _NEVER)
        are_apart = nearest[:, 0, 1].all()
        enough_at_point = k if are_apart else _NEVER
        rule = NeighborsRule(nearest, k, enough_at_point, tie_code(self.ties))
        formula = partial(NeighborsFormula.of, rule, labels)
        return LearnerSpec(
            rule,
            Pointwise(domain.shape),
            # The more points, the more fits must look beyond their own point.
            nanoseconds=labels * (1 + points // 8),
            coins=tie_coins(self.ties, labels),
            formula=None if rule.ties == RANDOM else formula,
            by_rows=Neighborhoods(nearest, k),
        )


def _nearest(features: Sequence[Feature]) -> Array:
    return np.stack(list(rankings(features)))


def rankings(features: Sequence[Feature]) -> Iterator[Array]:
    """`NeighborsRule.nearest[x]` for each point x in turn."""
    space = _Space.of(features)
    points = len(space.positions)
    largest = max(int(space.positions.max(initial=0)), space.unit)
    if largest**2 * len(features) < 2**62:  # No squared distance can overflow.
        space = space._replace(positions=space.positions.astype(np.int64))
        for x in range(points):
            yield _ranking(space.squared_distances(x))
        return
    # Long integers are slow, and measured data have them. So floats rank the points,
    # and integers settle only the near ties. No coordinate then exceeds 1, so a square
    # is off by under 2^-50, and each addition by under len(features) * 2^-53.
    scaled = (space.positions / largest).astype(float)
    rounded = _Space(scaled, space.categories, space.unit / largest)
    tolerance = 2.0**-48 * len(features) ** 2
    for x in range(points):
        distances = rounded.squared_distances(x)
        ranking = _ranking(distances)
        is_close = np.diff(distances[ranking[:, 0]]) <= tolerance
        in_doubt = np.append(is_close, False) | np.append(False, is_close)
        if in_doubt.any():
            others = np.sort(ranking[in_doubt, 0])
            settled = _ranking(space.squared_distances(x, others))
            settled[:, 0] = others[settled[:, 0]]
            ranking[in_doubt] = settled
        yield ranking


def _ranking(distances: Array) -> Array:
    order = np.argsort(distances, kind="stable")
    is_last = np.append(np.diff(distances[order]) != 0, True)
    return np.stack([order, is_last], axis=1).astype(np.uint16)


class _Space(NamedTuple):
    """The points' features, scaled alike."""

    positions: Array
    """`[point, axis]`: the ordered features, none of them negative."""
    categories: Array
    """`[point, feature]`: the others."""
    unit: Any
    """The distance between two categories."""

    @classmethod
    def of(cls, features: Sequence[Feature]) -> "_Space":
        """In Python's integers."""
        points = len(features[0].values)
        unit = math.lcm(
            *{value.denominator for each in features for value in each.values}
        )
        axes = [each.values for each in features if each.is_ordered]
        positions = np.zeros((points, len(axes)), object)
        for axis, values in enumerate(axes):
            whole = integers(whole_numbers(values, unit))
            positions[:, axis] = whole - whole.min()
        codes = [whole_numbers(each.values) for each in features if not each.is_ordered]
        return cls(positions, np.array(codes, np.int64).reshape(-1, points).T, unit)

    def squared_distances(self, x: int, others: Array | slice = slice(None)) -> Array:
        gaps = self.positions[others] - self.positions[x]
        unlike = (self.categories[others] != self.categories[x]).sum(axis=1)
        between_categories = unlike.astype(gaps.dtype) * self.unit**2
        distances: Array = (gaps * gaps).sum(axis=1) + between_categories
        return distances


class NeighborsRule(NamedTuple):
    """The `Rule` argmax_y sum_z counts[z, y], over the z within a radius of x.

    The block is the point x. The radius is the least that takes in k examples, or
    infinite if the training set has fewer.
    """

    nearest: Array
    """`[x, rank, 0]`: the points in order of their distance from x. `[x, rank, 1]`: 1
    if that point is the last at its distance, so that the neighbourhood may end
    there."""
    k: int
    enough_at_point: int
    """If x itself has at least this number of examples, no other point votes. It is k,
    or `_NEVER` if some points share a position."""
    ties: int

    @compiled
    def fit(self, counts: Array, block: int, weights: Array) -> int:
        # In a large sample the examples at x itself usually decide, so they are tried
        # first, without writing to `weights`. `tied` may be a false alarm, from a tie
        # that a later label beats; that costs only time.
        winner = 0
        most = counts[block, 0]
        voters = counts[block, 0]
        tied = False
        for y in range(1, counts.shape[1]):
            votes = counts[block, y]
            winner = y if votes + (self.ties == LAST) > most else winner
            tied |= votes == most
            most = max(most, votes)
            voters += votes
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


@dataclass(frozen=True)
class NeighborsFormula(Formula):
    """`NeighborsRule` without branches. A *ring* is the points at one distance."""

    rings: tuple[tuple[tuple[int, ...], ...], ...]
    """`[x]`: the rings around x, the nearest first."""
    k: int
    labels: int
    last_wins: bool

    @classmethod
    def of(cls, rule: NeighborsRule, labels: int) -> "NeighborsFormula":
        rings = []
        for ranking in rule.nearest:
            ends = np.flatnonzero(ranking[:-1, 1]) + 1
            around = np.split(ranking[:, 0], ends)
            rings.append(tuple(tuple(ring.tolist()) for ring in around))
        return cls(tuple(rings), rule.k, labels, rule.ties == LAST)

    def label_at(self, counts: CountTable, x: int, is_needed: Truth) -> Whole:
        nearest, *farther = self.rings[x]
        votes = votes_at(counts, nearest)
        for ring in farther:
            are_too_few = sum(votes) < self.k
            for y, added in enumerate(votes_at(counts, ring)):
                votes[y] += where(are_too_few, added, 0)
        return highest(votes, self.last_wins)

    def largest(self, m: int) -> int:
        return max(m, self.k)

    @property
    def operations(self) -> int:
        return 2 * len(self.rings) * self.labels
