"""Decision trees: CART with the Gini impurity.

A cut sends l_y of a node's examples of each label y to the left, and r_y to the right;
l and r in all. The children's impurities, weighted by their sizes, sum to l + r less
the cut's *merit*,

    sum_y l_y^2 / l + sum_y r_y^2 / r.

So the best cut has the greatest merit. No tree is stored: a prediction at x grows only
the path to x's leaf.

That path needs a set of points for the node, and three sums for each label. With few
points and labels they are a bit mask and tuples, which stay in registers. The rule then
writes to no array, and so runs on a GPU too. With more, each thread has scratch arrays
for them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Final, NamedTuple, Protocol, Self

import numpy as np

from exactloo.base.arrays import scratch
from exactloo.base.column import Array
from exactloo.base.errors import TooLarge
from exactloo.base.exact import to_integer
from exactloo.base.one_call import once_a_call
from exactloo.base.spelling import spelt
from exactloo.base.text import count_text
from exactloo.jit.compiling import compiled, compiled_apart
from exactloo.model.learners.by_rows.tree import GrownTrees
from exactloo.model.learners.features import (
    Feature,
    from_features,
    given_numbers,
    whole_numbers,
)
from exactloo.model.learners.learner import (
    Assembly,
    Learner,
    LearnerSpec,
    Pointwise,
    Surcharge,
)
from exactloo.model.learners.signs import EXACT_IN_FLOATS, ROUNDING, primes_for, sign_of
from exactloo.model.learners.tree_depth import mean_depth
from exactloo.model.learners.tree_formula import TreeFormula
from exactloo.model.learners.vectors import Coordinates, Vectors
from exactloo.model.problem import Domain

_MOST_POINTS_IN_MASK: Final = 62
_MOST_LABELS_IN_TUPLE: Final = 8
_NEVER: Final = 2**62
"""More examples than any sample has."""
_MERIT_BITS: Final = 5 * 62
"""A merit's numerator times another's denominator is below n^5, for n examples."""
_DIGIT_BITS: Final = 60
_NO_CUT: Final = -1
_MOST_RANKS: Final = 2**25
"""Words without an order, times points."""
_ALWAYS_SHALLOW: Final = 16
"""On no more points than this, a tree's depth is not worth finding out for its cost."""


@dataclass(frozen=True, init=False, repr=False)
class Tree(Learner):
    """A decision tree: CART with the Gini impurity, as scikit-learn grows it.

    `features[point]` is a number or a vector, and by default the point's name. Words
    with a stated order then stand for their ranks, and of other words a cut splits one
    from the rest. A node is split if it has two labels, lies above `max_depth`, and has
    a cut that leaves `min_samples_leaf` examples on each side, even for no gain. Cuts
    lie midway between the values in the node, and a value on the cut goes left.
    Impurities are compared exactly. Ties go to the first feature, then to the lowest
    cut or the alphabetically first word, and in a leaf's vote to the first label.

    >>> stump = Tree([0, 1, 5], max_depth=1)
    >>> [chances.index(1) for chances in stump.predict([[2, 1], [0, 0], [0, 2]])]
    [0, 0, 1]
    """

    _features: Vectors | None
    max_depth: int | None
    min_samples_leaf: int

    def __init__(
        self,
        features: Coordinates | None = None,
        max_depth: int | None = None,
        min_samples_leaf: int = 1,
    ) -> None:
        vectors = None if features is None else given_numbers(features)
        if max_depth is not None:
            max_depth = to_integer(max_depth, "max_depth")
        vars(self).update(
            _features=vectors,
            max_depth=max_depth,
            min_samples_leaf=to_integer(min_samples_leaf, "min_samples_leaf", 1),
        )

    def __repr__(self) -> str:
        arguments = []
        if self._features:
            arguments.append(f"features={self._features}")
        if self.max_depth is not None:
            arguments.append(f"max_depth={self.max_depth}")
        if self.min_samples_leaf != 1:
            arguments.append(f"min_samples_leaf={self.min_samples_leaf}")
        return f"Tree({', '.join(arguments)})"

    def _described(self) -> dict[str, Any]:
        return {
            "kind": "tree",
            "features": self._features.data() if self._features else None,
            "max_depth": self.max_depth,
            "min_samples_leaf": self.min_samples_leaf,
        }

    def _on(self, domain: Domain, exact: bool = True) -> LearnerSpec:
        points, labels = domain.shape
        ranks, levels = from_features(_ranks_and_levels, self._features, domain)
        digits = _digits(levels)
        cuts = int(ranks.max(axis=1).sum())
        deepest = min(cuts, points - 1)
        depth = deepest
        if self.max_depth is not None:
            depth = min(self.max_depth, deepest)
        are_told_apart = len(set(map(bytes, ranks.T))) == points
        isolates = depth == deepest and are_told_apart
        steps = _steps(ranks)
        least = min(self.min_samples_leaf, _NEVER)
        following = np.append(np.arange(1, points), -1)
        in_mask = points <= _MOST_POINTS_IN_MASK
        in_tuple = labels <= _MOST_LABELS_IN_TUPLE

        def new_votes() -> _Votes:
            return _no_votes(labels) if in_tuple else _VoteArray(scratch(labels))

        def make(*_: object) -> TreeRule:
            return TreeRule(
                nodes=_Masks.of(ranks) if in_mask else _Depths(scratch(points)),
                node_votes=new_votes(),
                left_votes=new_votes(),
                kept_votes=new_votes(),
                following=following,
                steps=steps,
                ranks=ranks,
                digits=digits,
                primes=primes_for(_MERIT_BITS),
                max_depth=depth,
                least=least,
                isolates=isolates,
            )

        # The share of fits that walk down the tree. The more points, the more of them
        # lack the examples for the shortcut in `TreeRule.fit`.
        walking = 1.0
        if isolates:
            always_from = 64 if least == 1 else 12
            walking = min(1, points / always_from)
        # Measured: adding a point's votes, and a level's sweep with its cuts' merits.
        per_step = walking * (1 + labels / 2)
        per_level = per_step * (3 + 1.1 * (len(steps) - 1) + 4 * cuts)
        usual_depth = min(depth, 1 + 0.4 * math.log2(points))

        def depth_on(counts: Array) -> float:
            key = (id(ranks), depth, least, counts.tobytes())
            find = partial(mean_depth, counts, ranks, steps[:-1], depth, least)
            return once_a_call(key, find)

        def deeper_levels(counts: Array) -> float:
            return per_level * max(depth_on(counts) - usual_depth, 0)

        surcharge = Surcharge()
        if points > _ALWAYS_SHALLOW and depth > usual_depth:
            surcharge = Surcharge(each_call=deeper_levels)
        return LearnerSpec(
            make() if in_mask and in_tuple else Assembly((), make),
            Pointwise(domain.shape),
            nanoseconds=2 * labels + per_step * points / 2 + per_level * usual_depth,
            formula=partial(TreeFormula.of, ranks, levels, labels, depth, least),
            by_rows=GrownTrees(ranks, digits, depth, least, depth_on),
            surcharge=surcharge,
        )


def _ranks_and_levels(features: Sequence[Feature]) -> tuple[Array, list[list[int]]]:
    """`TreeRule.ranks`, and `[feature][rank]`: that value, as a natural number.

    To the rule, each word without an order is a feature: 0 for that word, and else 1.
    """
    ranks = []
    levels = []
    for feature in features:
        whole = whole_numbers(feature.values)
        values = sorted(set(whole))
        rank_of = {value: rank for rank, value in enumerate(values)}
        row = np.array([rank_of[value] for value in whole], np.int64)
        if feature.is_ordered:
            ranks.append(row)
            levels.append([value - values[0] for value in values])
        else:
            _check_words(len(values), len(row))
            ranks.extend(row != np.arange(len(values))[:, None])
            levels.extend([[0, 1]] * len(values))
    return np.array(ranks, np.int64), levels


def _digits(levels: Sequence[Sequence[int]]) -> Array:
    """`TreeRule.digits`."""
    bits = max(values[-1] for values in levels).bit_length()
    shifts = range(0, bits + 1, _DIGIT_BITS)
    digits = np.zeros((len(levels), max(map(len, levels)), len(shifts)), np.int64)
    for table, values in zip(digits, levels, strict=True):
        table[: len(values)] = [
            [(value >> shift) % 2**_DIGIT_BITS for shift in shifts] for value in values
        ]
    return digits


def _check_words(words: int, points: int) -> None:
    if words * points > _MOST_RANKS:
        raise TooLarge(
            f"Tree would try each of a feature's {count_text(words)} words against the "
            f"rest, on {count_text(points)} points, which does not fit in memory. "
            f"Ways out: where the data are read, {spelt(features=...)} without that "
            f"column, or {spelt(order=...)} to rank its words"
        )


def _steps(ranks: Array) -> Array:
    """`TreeRule.steps`. A feature's highest rank never goes left, so it has no step."""
    tables = []
    for feature, row in enumerate(ranks):
        order = np.argsort(row, kind="stable")
        sorted_ranks = row[order]
        steps = int((row < row.max()).sum())
        cut_after = np.where(np.diff(sorted_ranks), sorted_ranks[:-1], _NO_CUT)
        columns = [order[:steps], np.full(steps, feature), cut_after[:steps]]
        tables.append(np.stack(columns, axis=1))
    return np.concatenate([*tables, [[-1, -1, _NO_CUT]]]).astype(np.int64)


class _Cut(NamedTuple):
    """The points whose feature has at most this rank go left.

    Some example of the node has this very rank.
    """

    feature: int
    rank: int
    top: float
    bottom: float
    """The merit is `top / bottom`. Both are whole, but may be rounded."""


class TreeRule(NamedTuple):
    """The `Rule` that follows the best cuts to its point's leaf, and votes there."""

    nodes: "_Nodes"
    node_votes: "_Votes"
    left_votes: "_Votes"
    kept_votes: "_Votes"
    """Room for the votes of the node, of the points that a sweep has passed, and of the
    best cut's left."""
    following: Array
    """`[point]`: the next point, or -1. On a few points, following it is faster than a
    counted loop, which the compiler prepares for a long run."""
    steps: Array
    """`[step]`: a point, a feature, and the rank of the cut that follows the point, or
    `_NO_CUT`. They sweep each feature's points from low to high. A last row of -1 ends
    them."""
    ranks: Array
    """`[feature, point]`: the rank of the point's value among the feature's distinct
    values."""
    digits: Array
    """`[feature, rank, place]`: that value, scaled and shifted to a natural number,
    lowest digit first."""
    primes: Array
    max_depth: int
    least: int
    """The fewest examples that a leaf may have."""
    isolates: bool
    """Whether the features tell all points apart, and `max_depth` stops no path."""

    @compiled
    def fit(self, counts: Array, block: int, weights: Array) -> int:
        label, most, _ = self.votes_at(counts, int(block))
        # If no cut is forbidden, the leaf has one label or one point. So the point's
        # own examples decide.
        if (
            self.isolates
            and most
            and (self.least == 1 or self.allows_every_cut(counts))
        ):
            return label
        return self.label_of_leaf(counts, int(block), most > 0)

    @compiled
    def votes_at(self, counts: Array, z: int) -> tuple[int, int, int]:
        """The `leading_label` of the examples at the point z."""
        return self.left_votes.cleared().plus_point(counts, z, 1).leading_label()

    @compiled
    def allows_every_cut(self, counts: Array) -> bool:
        """Whether each point that has examples has enough for a leaf."""
        z = 0
        while z >= 0:
            _, _, size = self.votes_at(counts, int(z))
            if 0 < size < self.least:
                return False
            z = int(self.following[z])
        return True

    @compiled
    def label_of_leaf(self, counts: Array, x: int, has_examples: bool) -> int:
        """The vote in the leaf of x. An x without examples may lie in a cut's gap."""
        node = int(self.nodes.root_node())
        votes = self.node_votes.cleared()
        z = 0
        depth = 0
        while z >= 0:
            votes = votes.plus_point(counts, int(z), 1)
            z = int(self.following[z])
        while True:
            label, most, size = votes.leading_label()
            if depth == self.max_depth or most == size:
                return label
            if size - self.least < self.least:  # Twice `least` might overflow.
                return label
            cut, on_left = self.best_cut(counts, node, votes, size)
            if cut.feature < 0:
                return label
            left = self.ranks[cut.feature, x] <= cut.rank
            if not has_examples and not left:
                left = self.is_left_of(counts, node, cut, x)
            node = self.nodes.child_node(self.ranks, node, cut, left)
            depth += 1
            votes = votes.narrowed_to(on_left, left)

    @compiled
    def best_cut(
        self, counts: Array, node: int, votes: "_Votes", size: int
    ) -> tuple[_Cut, "_Votes"]:
        """The first allowed cut of the greatest merit, and the votes on its left.

        The cut's feature is -1 if no cut is allowed.
        """
        best = _Cut(-1, 0, 0.0, 1.0)
        kept = self.kept_votes
        passed = self.left_votes.cleared()
        steps = self.steps
        step = 0
        earlier = 0
        while steps[step, 0] >= 0:
            z = int(steps[step, 0])
            feature = int(steps[step, 1])
            rank = int(steps[step, 2])
            step += 1
            passed = passed.plus_point(counts, z, self.nodes.in_node(node, z))
            if rank == _NO_CUT:
                continue
            left = passed.leading_label()[2]
            # A cut that moves no example to the left only repeats the cut before it.
            if left > earlier and min(left, size - left) >= self.least:
                on_left, on_right = passed.sums_of_squares(votes)
                top = on_left * float(size - left) + on_right * float(left)
                cut = _Cut(feature, rank, top, float(left) * float(size - left))
                if self.has_more_merit(counts, node, cut, best):
                    best = cut
                    kept = kept.narrowed_to(passed, True)
            earlier = left
            if steps[step, 1] != feature:
                passed = passed.cleared()
                earlier = 0
        return best, kept

    @compiled
    def has_more_merit(self, counts: Array, node: int, cut: _Cut, other: _Cut) -> bool:
        new = cut.top * other.bottom
        old = other.top * cut.bottom
        if new + old < EXACT_IN_FLOATS:
            return new > old
        # Nothing rounded was subtracted, so each product has the error of at most
        # labels + 10 roundings.
        if abs(new - old) <= (new + old) * (counts.shape[1] + 10) * ROUNDING:
            gap = _MeritGap(self.nodes, self.ranks, counts, node, cut, other)
            return sign_of(gap, self.primes, len(self.primes)) > 0
        return new > old

    @compiled_apart
    def is_left_of(self, counts: Array, node: int, cut: _Cut, x: int) -> bool:
        """Whether x is at most midway between the node's values beside the cut."""
        ranks = self.ranks
        digits = self.digits
        feature = cut.feature
        above = digits.shape[1]  # The least rank of an example on the right.
        for z in range(len(counts)):
            is_nearer = cut.rank < ranks[feature, z] < above
            if not is_nearer or not self.nodes.in_node(node, z):
                continue
            _, _, size = self.votes_at(counts, z)
            if size:
                above = ranks[feature, z]
        # The sign of value(cut.rank) + value(above) - 2 * value(x), a digit at a time.
        carry = 0
        for place in range(digits.shape[2]):
            ends = digits[feature, cut.rank, place] + digits[feature, above, place]
            own = digits[feature, ranks[feature, x], place]
            carry = (carry + ends - 2 * own) >> _DIGIT_BITS
        return carry >= 0


class _MeritGap(NamedTuple):
    """The `LongNumber` cut.top * other.bottom - other.top * cut.bottom, unrounded."""

    nodes: "_Nodes"
    ranks: Array
    counts: Array
    node: int
    cut: _Cut
    other: _Cut

    @compiled
    def residue_for(self, place: int, prime: int) -> int:
        top, bottom = self.merit_modulo(self.cut, prime)
        other_top, other_bottom = self.merit_modulo(self.other, prime)
        return (top * other_bottom - other_top * bottom) % prime

    @compiled_apart
    def merit_modulo(self, cut: _Cut, prime: int) -> tuple[int, int]:
        """The cut's `top` and `bottom`, recounted modulo the prime."""
        left = 0
        right = 0
        on_left = 0
        on_right = 0
        for y in range(self.counts.shape[1]):
            below = 0
            above = 0
            for z in range(len(self.counts)):
                n = int(self.counts[z, y]) * self.nodes.in_node(self.node, z)
                if self.ranks[cut.feature, z] <= cut.rank:
                    below += n
                else:
                    above += n
            below %= prime
            above %= prime
            left = (left + below) % prime
            on_left = (on_left + below * below) % prime
            right = (right + above) % prime
            on_right = (on_right + above * above) % prime
        top = (on_left * right % prime + on_right * left) % prime
        return top, left * right % prime


# The two forms of a node.


class _Nodes(Protocol):
    """How `TreeRule` holds a path's nodes: sets of points, each known by a number."""

    def root_node(self) -> int:
        """The node of all the points. This starts a new path."""

    def in_node(self, node: int, z: int) -> int:
        """1 if the path's last node has the point z, and else 0."""

    def child_node(self, ranks: Array, node: int, cut: _Cut, left: bool) -> int:
        """The node on one side of the cut."""


class _Masks(NamedTuple):
    """Bit z of a node says whether it has the point z."""

    below: Array
    """`[feature, rank]`: the points that have at most this rank."""

    @classmethod
    def of(cls, ranks: Array) -> "_Masks":
        is_below = ranks[:, None, :] <= np.arange(ranks.max() + 1)[:, None]
        return cls((is_below.astype(np.int64) << np.arange(ranks.shape[1])).sum(axis=2))

    @compiled
    def root_node(self) -> int:
        return -1

    @compiled
    def in_node(self, node: int, z: int) -> int:
        return (node >> z) & 1

    @compiled
    def child_node(self, ranks: Array, node: int, cut: _Cut, left: bool) -> int:
        below = int(self.below[cut.feature, cut.rank])
        return node & (below if left else ~below)


class _Depths(NamedTuple):
    """A node is known by its depth."""

    reached: Array
    """`[point]`: the last node of the path that has the point."""

    @compiled
    def root_node(self) -> int:
        for z in range(len(self.reached)):
            self.reached[z] = 0
        return 0

    @compiled
    def in_node(self, node: int, z: int) -> int:
        return 1 if self.reached[z] == node else 0

    @compiled
    def child_node(self, ranks: Array, node: int, cut: _Cut, left: bool) -> int:
        for z in range(len(self.reached)):
            if self.reached[z] == node and (ranks[cut.feature, z] <= cut.rank) == left:
                self.reached[z] = node + 1
        return node + 1


# The two forms of the sums for each label.


class _Votes(Protocol):
    """The number of examples of each label, at some points.

    A method that returns votes may have changed these, so the caller goes on with what
    is returned.
    """

    def cleared(self) -> Self:
        """All zero."""

    def plus_point(self, counts: Array, z: int, copies: int) -> Self:
        """With the examples at the point z added, 0 times or once."""

    def narrowed_to(self, part: Any, inside: bool) -> Self:
        """The votes of `part` if `inside`, and otherwise these votes less those."""

    def leading_label(self) -> tuple[int, int, int]:
        """The first label with the most votes, its votes, and all the votes."""

    def sums_of_squares(self, whole: Any) -> tuple[float, float]:
        """The sum of the squares of these votes, and that of `whole` less these."""


def _no_votes(labels: int) -> _Votes:
    votes: _Votes = _FirstLabel(0)
    for _ in range(labels - 1):
        votes = _LastLabel(votes, 0)
    return votes


class _FirstLabel(NamedTuple):
    """The `_Votes` of label 0 alone."""

    votes: int

    @compiled
    def last_label(self) -> int:
        return 0

    @compiled
    def cleared(self) -> "_FirstLabel":
        return _FirstLabel(0)

    @compiled
    def plus_point(self, counts: Array, z: int, copies: int) -> "_FirstLabel":
        return _FirstLabel(self.votes + copies * int(counts[z, 0]))

    @compiled
    def narrowed_to(self, part: "_FirstLabel", inside: bool) -> "_FirstLabel":
        return _FirstLabel(part.votes if inside else self.votes - part.votes)

    @compiled
    def leading_label(self) -> tuple[int, int, int]:
        return 0, self.votes, self.votes

    @compiled
    def sums_of_squares(self, whole: "_FirstLabel") -> tuple[float, float]:
        own = float(self.votes)
        rest = float(whole.votes - self.votes)
        return own * own, rest * rest


class _LastLabel(NamedTuple):
    """The `_Votes` of one label more.

    The nesting is part of the type, so no loop over labels is compiled.
    """

    earlier: Any
    votes: int

    @compiled
    def last_label(self) -> int:
        return int(self.earlier.last_label() + 1)

    @compiled
    def cleared(self) -> "_LastLabel":
        return _LastLabel(self.earlier.cleared(), 0)

    @compiled
    def plus_point(self, counts: Array, z: int, copies: int) -> "_LastLabel":
        votes = self.votes + copies * int(counts[z, self.last_label()])
        return _LastLabel(self.earlier.plus_point(counts, z, copies), votes)

    @compiled
    def narrowed_to(self, part: "_LastLabel", inside: bool) -> "_LastLabel":
        votes = part.votes if inside else self.votes - part.votes
        return _LastLabel(self.earlier.narrowed_to(part.earlier, inside), votes)

    @compiled
    def leading_label(self) -> tuple[int, int, int]:
        label, most, size = self.earlier.leading_label()
        leader = self.last_label() if self.votes > most else label
        return leader, max(most, self.votes), size + self.votes

    @compiled
    def sums_of_squares(self, whole: "_LastLabel") -> tuple[float, float]:
        own = float(self.votes)
        rest = float(whole.votes - self.votes)
        on_own, on_rest = self.earlier.sums_of_squares(whole.earlier)
        return on_own + own * own, on_rest + rest * rest


class _VoteArray(NamedTuple):
    """The `_Votes` of many labels."""

    votes: Array

    @compiled
    def cleared(self) -> "_VoteArray":
        for y in range(len(self.votes)):
            self.votes[y] = 0
        return self

    @compiled
    def plus_point(self, counts: Array, z: int, copies: int) -> "_VoteArray":
        if copies:
            for y in range(len(self.votes)):
                self.votes[y] += counts[z, y]
        return self

    @compiled
    def narrowed_to(self, part: "_VoteArray", inside: bool) -> "_VoteArray":
        for y in range(len(self.votes)):
            self.votes[y] = part.votes[y] if inside else self.votes[y] - part.votes[y]
        return self

    @compiled
    def leading_label(self) -> tuple[int, int, int]:
        label = 0
        most = 0
        size = 0
        for y in range(len(self.votes)):
            votes = int(self.votes[y])
            label = y if votes > most else label
            most = max(most, votes)
            size += votes
        return label, most, size

    @compiled
    def sums_of_squares(self, whole: "_VoteArray") -> tuple[float, float]:
        on_own = 0.0
        on_rest = 0.0
        for y in range(len(self.votes)):
            own = float(self.votes[y])
            rest = float(whole.votes[y] - self.votes[y])
            on_own += own * own
            on_rest += rest * rest
        return on_own, on_rest
