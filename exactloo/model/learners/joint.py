"""Several learners as one, so that no method needs to know how many there are.

With c labels, the *joint prediction* at a point is the number whose digits in base c
are the learners' predictions, the first learner's lowest. Given the training set the
learners' coins are independent, so the joint coin is their product.

The joint learner is `Pointwise` where it can be. It is `Listed`, over all combinations
of whole hypotheses, if a statistic of folds or a learner's coin ties the points
together.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Final, NamedTuple

import numpy as np

from exactloo.base.arrays import scratch
from exactloo.base.column import Array
from exactloo.base.counting import power
from exactloo.base.errors import TooLarge
from exactloo.base.text import count_text
from exactloo.jit.compiling import compiled, compiled_apart
from exactloo.model.learners.composite import composite_spec, pointwise
from exactloo.model.learners.learner import (
    TOSS,
    Assembly,
    LearnerSpec,
    Listed,
    Pointwise,
    Room,
    Rule,
)

_MOST_CANDIDATES: Final = 2**18


def prediction_of(learner: int, joint: Any, labels: int) -> Any:
    """One learner's digit of joint predictions."""
    return joint // labels**learner % labels


def joint_spec(
    specs: Sequence[LearnerSpec], shape: tuple[int, int], tested: Sequence[bool] | None
) -> LearnerSpec:
    """The spec of the joint learner.

    It is `Pointwise` if `tested` is None. Otherwise it is `Listed`, and `tested[point]`
    says whether any statistic reads the prediction at that point. A `Pointwise`
    member's hypotheses vary only at those points.
    """
    (points, labels) = shape
    whole = tested is not None
    varied = np.flatnonzero(tested) if tested else np.zeros(1, np.int64)
    listed = [isinstance(spec.candidates, Listed) for spec in specs]
    sizes = [
        spec.candidates.shape[1] if whole and is_listed else power(labels, len(varied))
        for spec, is_listed in zip(specs, listed, strict=True)
    ]
    if max(math.prod(sizes), power(labels, len(specs))) > _MOST_CANDIDATES:
        raise TooLarge(
            "a score of single folds, or one coin for all points beside another "
            "learner, needs a list of all the hypotheses that the learners can give "
            "together. Their numbers multiply, to over "
            f"{count_text(_MOST_CANDIDATES)}. Ways out: simulate; fewer points or "
            "learners; pooled scores, and ties that are not random"
        )

    def adapted(rule: Rule, spec: LearnerSpec, room: Room) -> Rule:
        """A member's rule, in the joint learner's layout."""
        if not whole:
            return pointwise(rule, spec, room)
        if isinstance(spec.candidates, Listed):
            return rule
        return _AllPoints(
            rule,
            varied,
            scratch(len(varied)),
            scratch(len(varied), labels, dtype=room.dtype),
        )

    def make(rules: Sequence[Rule], room: Room) -> Rule:
        joint, *others = (
            adapted(rule, spec, room) for rule, spec in zip(rules, specs, strict=True)
        )
        for known, other in enumerate(others, 1):
            weights = (
                scratch(size, dtype=room.dtype)
                for size in (math.prod(sizes[:known]), sizes[known])
            )
            joint = _RulePair(joint, other, *weights)
        return joint

    # One joint fit calls a `Pointwise` member at each varied point, and every call has
    # a coin of its own.
    calls = [1 if is_listed else len(varied) for is_listed in listed]
    coins = [
        coin
        for spec, times in zip(specs, calls, strict=True)
        for coin in [spec.most_tied] * times
    ]
    fair = tuple(coin for coin in coins if coin)
    spec = composite_spec(
        Assembly(specs, make, passes_sample_on=True),
        _joint_hypotheses(specs, varied, shape)
        if whole
        else Pointwise((points, labels ** len(specs))),
        shape,
        most_tied=math.prod(fair) if len(fair) == len(coins) else None,
        coins=fair,
    )
    further = sum(
        (times - 1) * (2 + each.nanoseconds)
        for each, times in zip(specs, calls, strict=True)
    )
    return replace(spec, nanoseconds=spec.nanoseconds + further)


def _joint_hypotheses(
    specs: Sequence[LearnerSpec], varied: Array, shape: tuple[int, int]
) -> Listed:
    """Every combination of one hypothesis from each learner, the first learner's
    changing fastest."""
    points, labels = shape
    table = np.zeros((1, points), np.int32)
    for learner, spec in enumerate(specs):
        own = _hypotheses(spec, varied, shape) * labels**learner
        table = (own[:, None] + table).reshape(-1, points)
    return Listed(table)


def _hypotheses(spec: LearnerSpec, varied: Array, shape: tuple[int, int]) -> Array:
    """`[candidate, point]`. For a `Pointwise` learner they are all labellings of the
    varied points."""
    if isinstance(spec.candidates, Listed):
        return spec.candidates.hypotheses.astype(np.int32)
    points, labels = shape
    table = np.zeros((labels ** len(varied), points), np.int32)
    for digit, x in enumerate(varied):
        table[:, x] = prediction_of(digit, np.arange(len(table)), labels)
    return table


class _AllPoints(NamedTuple):
    """A `Pointwise` rule as a `Listed` one, whose candidate has a digit for the label
    of each point."""

    rule: Rule
    points: Array
    winners: Array
    weights: Array
    """`[point, label]`: scratch, as is `winners`."""

    @compiled
    def fit(self, sample: Any, block: int, weights: Array) -> int:
        candidate = 0
        stride = 1
        tosses = False
        for digit in range(len(self.points)):
            winner = self.winners[digit] = self.rule.fit(
                sample, int(self.points[digit]), self.weights[digit]
            )
            candidate = candidate + stride * winner
            tosses = tosses or winner == TOSS
            stride *= self.weights.shape[1]
        if not tosses:
            return int(candidate)
        weights[0] = 1
        stride = 1
        for digit in range(len(self.points)):
            stride = _multiply_coin(
                weights, stride, self.winners[digit], self.weights[digit]
            )
        return TOSS


class _RulePair(NamedTuple):
    """Two rules with the same blocks. A candidate has the first rule's as its lower
    digit."""

    one: Rule
    other: Rule
    weights: Array
    other_weights: Array

    @compiled
    def fit(self, sample: Any, block: int, weights: Array) -> int:
        one = self.one.fit(sample, block, self.weights)
        other = self.other.fit(sample, block, self.other_weights)
        if one != TOSS and other != TOSS:
            return int(one + len(self.weights) * other)
        weights[0] = 1
        _multiply_coin(
            weights,
            _multiply_coin(weights, 1, one, self.weights),
            other,
            self.other_weights,
        )
        return TOSS

    @property
    def instructions(self) -> int:
        """See `compiled_rule.inlined`."""
        return sum(getattr(rule, "instructions", 0) for rule in (self.one, self.other))


@compiled_apart
def _multiply_coin(product: Array, size: int, winner: int, weights: Array) -> int:
    """Multiply the coin `product[:size]` by that of one more fit, in place, and return
    the new size.

    product[c * size + k] = product[k] * weights[c], where a sure winner has all the
    weight.
    """
    for digit in range(len(weights) - 1, -1, -1):
        weight = weights[digit] if winner == TOSS else int(digit == winner)
        for lower in range(size):
            product[digit * size + lower] = product[lower] * weight
    return size * len(weights)
