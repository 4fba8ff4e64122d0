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
from dataclasses import dataclass, replace
from typing import Any, Final, NamedTuple

import numpy as np

from exactloo.base.arrays import scratch
from exactloo.base.column import Array
from exactloo.base.counting import power
from exactloo.base.errors import TooLarge
from exactloo.base.text import count_text
from exactloo.jit.compiling import compiled, compiled_apart
from exactloo.jit.tracing import Truth, Whole, where
from exactloo.model.learners.composite import (
    CALL_NANOSECONDS,
    composite_spec,
    pointwise,
)
from exactloo.model.learners.formula import FAILED, CountTable, Formula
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
    points, labels = shape
    whole = tested is not None
    varied = np.flatnonzero(tested) if tested else np.zeros(1, np.int64)
    sizes = []  # Each member's candidates, in the joint learner's layout.
    for spec in specs:
        if whole and isinstance(spec.candidates, Listed):
            sizes.append(spec.candidates.shape[1])
        else:
            sizes.append(power(labels, len(varied)))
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
        winners = scratch(len(varied))
        weights = scratch(len(varied), labels, dtype=room.dtype)
        return _AllPoints(rule, varied, winners, weights)

    def make(rules: Sequence[Rule], room: Room) -> Rule:
        joint, *others = (
            adapted(rule, spec, room) for rule, spec in zip(rules, specs, strict=True)
        )
        for known, other in enumerate(others, 1):
            weights = scratch(math.prod(sizes[:known]), dtype=room.dtype)
            other_weights = scratch(sizes[known], dtype=room.dtype)
            joint = _RulePair(joint, other, weights, other_weights)
        return joint

    # One joint fit calls a `Pointwise` member at each varied point, and every call has
    # a coin of its own.
    coins: tuple[int, ...] = ()
    further_nanoseconds: float = 0
    for spec in specs:
        calls = 1 if isinstance(spec.candidates, Listed) else len(varied)
        coins += (spec.coins or ()) * calls
        further_nanoseconds += (calls - 1) * (CALL_NANOSECONDS + spec.nanoseconds)
    are_fair = all(spec.coins is not None for spec in specs)

    candidates: Listed | Pointwise
    if whole:
        candidates = _joint_hypotheses(specs, varied, shape)
    else:
        candidates = Pointwise((points, labels ** len(specs)))
    assembly = Assembly(specs, make, passes_sample_on=True)
    joint = composite_spec(
        assembly, candidates, shape, coins=coins if are_fair else None
    )
    formulas = [spec.formula for spec in specs if spec.formula]

    def formula() -> Formula:
        return JointFormula(tuple(make() for make in formulas), labels)

    return replace(
        joint,
        nanoseconds=joint.nanoseconds + further_nanoseconds,
        formula=formula if len(formulas) == len(specs) and not whole else None,
    )


def _joint_hypotheses(
    specs: Sequence[LearnerSpec], varied: Array, shape: tuple[int, int]
) -> Listed:
    """Every choice of a hypothesis for each learner. The first changes fastest."""
    points, labels = shape
    table = np.zeros((1, points), np.int32)
    for learner, spec in enumerate(specs):
        own = _hypotheses(spec, varied, shape) * labels**learner
        table = (own[:, None] + table).reshape(-1, points)
    return Listed(table)


def _hypotheses(spec: LearnerSpec, varied: Array, shape: tuple[int, int]) -> Array:
    """`[candidate, point]`: if `Pointwise`, all labellings of the varied points."""
    if isinstance(spec.candidates, Listed):
        return spec.candidates.hypotheses.astype(np.int32)
    points, labels = shape
    table = np.zeros((labels ** len(varied), points), np.int32)
    for digit, x in enumerate(varied):
        table[:, x] = prediction_of(digit, np.arange(len(table)), labels)
    return table


class _AllPoints(NamedTuple):
    """A `Pointwise` rule as a `Listed` one: a candidate has a digit for each point."""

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
            x = int(self.points[digit])
            winner = self.rule.fit(sample, x, self.weights[digit])
            self.winners[digit] = winner
            candidate += stride * winner
            tosses = tosses or winner == TOSS
            stride *= self.weights.shape[1]
        if not tosses:
            return int(candidate)
        weights[0] = 1
        stride = 1
        for digit in range(len(self.points)):
            winner = self.winners[digit]
            stride = _multiply_coin(weights, stride, winner, self.weights[digit])
        return TOSS


class _RulePair(NamedTuple):
    """Two rules with the same blocks. The first gives a candidate's lower digit."""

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
        size = _multiply_coin(weights, 1, one, self.weights)
        _multiply_coin(weights, size, other, self.other_weights)
        return TOSS

    @property
    def instructions(self) -> int:
        """See `compiled_rule.inlined`."""
        return sum(getattr(rule, "instructions", 0) for rule in (self.one, self.other))


@compiled_apart
def _multiply_coin(product: Array, size: int, winner: int, weights: Array) -> int:
    """Multiply the coin `product[:size]` by one more fit's, and return its new size.

    product[c * size + k] = product[k] * weights[c], where a sure winner has all the
    weight.
    """
    for digit in range(len(weights) - 1, -1, -1):
        weight = weights[digit] if winner == TOSS else int(digit == winner)
        for lower in range(size):
            product[digit * size + lower] = product[lower] * weight
    return size * len(weights)


@dataclass(frozen=True)
class JointFormula(Formula):
    """The joint prediction of learners that each have a formula."""

    members: tuple[Formula, ...]
    labels: int

    def label_at(self, counts: CountTable, x: int, is_needed: Truth) -> Whole:
        joint = 0
        has_failed = False
        for digit, member in enumerate(self.members):
            label = member.label_at(counts, x, is_needed)
            joint += label * self.labels**digit
            has_failed |= label == FAILED
        return where(has_failed, FAILED, joint)

    def largest(self, m: int) -> int:
        predictions: int = self.labels ** len(self.members)
        return max(predictions, *(member.largest(m) for member in self.members))

    @property
    def operations(self) -> int:
        predictions: int = self.labels ** len(self.members)
        return predictions + sum(member.operations for member in self.members)

    def compiled(self, m: int) -> Formula:
        return replace(self, members=tuple(each.compiled(m) for each in self.members))

    @property
    def vectorises(self) -> bool:
        return all(member.vectorises for member in self.members)
