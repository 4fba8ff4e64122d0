"""Keys: all the statistics of one sample, packed into one integer.

Each statistic is a digit of the key, in a mixed radix. A statistic is a sum with one part for each fit, so
the key too is a sum: each fit adds a *step* to it. Kernels add up steps, and never need to know which
statistics were asked for. A fit that a coin decides adds a random step.

With `loo` and `train` at m = 3, the key is (held-out mistakes) + 4 * (training mistakes). So a held-out
mistake is a step of 1, and a training mistake a step of 4.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from exactloo.base.column import Array, Column, integers
from exactloo.jit.compiling import compiled
from exactloo.model.learners.learner import Listed, Pointwise
from exactloo.model.request import Request
from exactloo.model.statistics import Examples, Statistic, Term


class LossSteps(Protocol):
    """What losses on one kind of example add to the key, for all the statistics of that kind together.

    `Recorder` calls these methods from kernels. `TabulatedSteps` would serve every request. The two other
    classes exist so that counting mistakes compiles to a tight loop.
    """

    def is_recorded(self) -> bool:
        """Whether any step is other than 0."""

    def is_unit(self) -> bool:
        """Whether a mistake adds 1, and nothing else adds anything."""

    def of_example(self, y: int, prediction: int) -> int:
        """The step of one prediction, on an example with the label y."""

    def of_block(self, candidates: Any, counts: Array, block: int, candidate: int) -> int:
        """The step of a candidate, on the examples `counts[point, label]` that lie in a block."""

    def gap_at(self, counts: Array, x: int, one: int, other: int) -> int:
        """The step of one prediction minus that of another, on the examples at the point x."""


class MistakeSteps(NamedTuple):
    """`LossSteps` where every mistake adds `step`."""

    step: int

    @compiled
    def is_recorded(self) -> bool:
        return self.step != 0

    @compiled
    def is_unit(self) -> bool:
        return False

    @compiled
    def of_example(self, y: int, prediction: int) -> int:
        return self.step * int(prediction != y)

    @compiled
    def of_block(self, candidates: Any, counts: Array, block: int, candidate: int) -> int:
        return self.step * _mistakes(candidates, counts, block, candidate)

    @compiled
    def gap_at(self, counts: Array, x: int, one: int, other: int) -> int:
        return self.step * int(counts[x, other] - counts[x, one])


class UnitSteps(MistakeSteps):
    """`MistakeSteps` where `step` is 1, as for held-out mistakes. That spares inner loops a
    multiplication."""

    @compiled
    def is_unit(self) -> bool:
        return True

    @compiled
    def of_example(self, y: int, prediction: int) -> int:
        return int(prediction != y)

    @compiled
    def of_block(self, candidates: Any, counts: Array, block: int, candidate: int) -> int:
        return _mistakes(candidates, counts, block, candidate)


class TabulatedSteps(NamedTuple):
    """`LossSteps` for any losses."""

    table: Array
    """`[label, prediction]`."""

    @compiled
    def is_recorded(self) -> bool:
        return True

    @compiled
    def is_unit(self) -> bool:
        return False

    @compiled
    def of_example(self, y: int, prediction: int) -> int:
        return int(self.table[y, prediction])

    @compiled
    def of_block(self, candidates: Any, counts: Array, block: int, candidate: int) -> int:
        step = 0
        for x in candidates.points_of(block):
            for y in range(counts.shape[1]):
                step += int(counts[x, y]) * self.of_example(y, candidates.label_of(candidate, x))
        return step

    @compiled
    def gap_at(self, counts: Array, x: int, one: int, other: int) -> int:
        step = 0
        for y in range(counts.shape[1]):
            step += int(counts[x, y]) * (self.of_example(y, one) - self.of_example(y, other))
        return step


@compiled
def _mistakes(candidates: Any, counts: Array, block: int, candidate: int) -> int:
    """How many of the examples `counts[point, label]` in a block the candidate gets wrong."""
    mistakes = 0
    for x in candidates.points_of(block):
        wrong = -counts[x, candidates.label_of(candidate, x)]
        for y in range(counts.shape[1]):
            wrong += counts[x, y]
        mistakes += int(wrong)
    return mistakes


class Steps(NamedTuple):
    """What each event adds to the key. An event that no statistic of the request depends on adds 0.

    f is the fit on the whole sample, and g the fit with one example removed or replaced.
    """

    origin: int
    """The key before any step."""
    true: Array
    """`[block, candidate]`: the step if f is that candidate on that block."""
    true_of_g: Array
    """The same for g."""
    disagreement: Array
    """`[point]`: the step if f and g differ there."""
    matters: Array
    """`[block]`: whether the key depends at all on what f and g are on that block."""
    held_out: LossSteps
    """The steps of losses on held-out examples, in a fold of weight 1."""
    train: LossSteps
    """The steps of f's losses on the sample."""
    fresh_gap: LossSteps
    """The steps of f's loss minus g's, on the example that replaces one of the sample's."""
    shared_gap: LossSteps
    """The same on the m - 1 examples that f and g share."""


@dataclass(frozen=True)
class _Digit:
    """One statistic's place in the key. The digit runs from 0 to `size - 1`, and the statistic is
    `value(digit)`."""

    size: int
    value: Callable[[Array], Array] = lambda digits: digits
    origin: int = 0
    """The digit before any step."""
    codes: Sequence[Sequence[int]] = ()
    """`[term][option]`: what each option adds to the digit, for a statistic that `_sum_digit` lays out."""


class Keys:
    """The layout of one request's keys, which run from 0 to `size - 1`. Held-out statistics come lowest."""

    def __init__(self, request: Request, candidates: Listed | Pointwise) -> None:
        self.request, self.candidates = request, candidates
        self._digits = {statistic: self._digit(statistic) for statistic in request.statistics}
        self._strides: dict[Statistic, int] = {}
        self.size = 1
        for statistic, digit in self._digits.items():
            self._strides[statistic], self.size = self.size, self.size * digit.size

    def steps(self, dtype: Any) -> Steps:
        """The steps, in arrays of this type: `object` if keys may be too wide for 64 bits."""
        (blocks, candidates), points = self.candidates.shape, len(self.request.problem.points)

        def coded(term: Term, *shape: int) -> Array:
            steps = np.zeros(shape, dtype)
            for statistic, stride in self._strides.items():
                if statistic.term is term and self._digits[statistic].codes:
                    steps += np.array(self._digits[statistic].codes, dtype) * stride
            return steps

        counts_points = any(statistic.examples is Examples.POINTS for statistic in self._strides)
        present = np.array([counts_points or any(row) for row in self.request.problem.weights])
        return Steps(
            sum(self._digits[statistic].origin * stride for statistic, stride in self._strides.items()),
            coded(Term.LOSS, blocks, candidates),
            coded(Term.LOSS_OF_G, blocks, candidates),
            coded(Term.DISAGREEMENT, points, 2)[:, 1].copy(),
            np.asarray(present.reshape(blocks, -1).any(axis=1)),
            self._loss_steps(Examples.HELD_OUT, dtype),
            self._loss_steps(Examples.SAMPLE, dtype),
            self._loss_steps(Examples.FRESH, dtype),
            self._loss_steps(Examples.SHARED, dtype),
        )

    def columns(self, keys: Array) -> list[Column]:
        """The values of the request's quantities under these keys."""
        return self.request.values(
            {
                statistic: digit.value(keys // self._strides[statistic] % digit.size).astype(object)
                for statistic, digit in self._digits.items()
            }
        )

    def _digit(self, statistic: Statistic) -> _Digit:
        problem = self.request.problem
        if statistic.examples is Examples.POINTS:
            return _sum_digit([(0, 1)] * len(problem.points))
        if statistic.term is Term.DISAGREEMENT:
            return _sum_digit([(0, sum(row)) for row in problem.weights])
        if statistic.examples is Examples.POPULATION:
            return _sum_digit(self._true_losses(statistic))
        most = self.request.denominator(statistic) * statistic.largest_loss
        if statistic.term is Term.LOSS_GAP:
            return _Digit(2 * most + 1, lambda digits: digits - most, origin=most)
        return _Digit(most + 1)

    def _true_losses(self, statistic: Statistic) -> list[list[int]]:
        """`[block][candidate]`: the candidate's loss on the block's cells, each with its weight."""
        problem = self.request.problem
        dtype = np.int64 if problem.total * statistic.largest_loss < 2**63 else object
        losses = statistic.expected_losses(np.array(problem.weights, dtype))
        if isinstance(self.candidates, Listed):
            losses = losses[np.arange(len(losses)), self.candidates.hypotheses].sum(axis=1)[None]
        return list(losses.tolist())

    def _loss_steps(self, examples: Examples, dtype: Any) -> LossSteps:
        strides = {
            statistic: stride for statistic, stride in self._strides.items() if statistic.examples is examples
        }
        if any(statistic.table for statistic in strides):
            labels, predictions = np.indices([len(self.request.problem.labels)] * 2)
            tables = (
                statistic.loss(labels, predictions).astype(dtype) * n for statistic, n in strides.items()
            )
            return TabulatedSteps(np.asarray(sum(tables)))
        return UnitSteps(1) if examples is Examples.HELD_OUT else MistakeSteps(sum(strides.values()))


def largest_held_out_step(request: Request) -> int:
    """The most that one held-out example adds to the key, in a fold of weight 1."""
    step, stride = 0, 1
    for statistic in request.statistics:
        if statistic.examples is Examples.HELD_OUT:
            step += stride * statistic.largest_loss
            stride *= request.denominator(statistic) * statistic.largest_loss + 1
    return step


def _sum_digit(terms: Sequence[Sequence[int]]) -> _Digit:
    """The digit of a sum that takes one option from each term, as a true error takes one candidate from each
    block.

    There are two ways to code the options, and the one with the smaller digit is taken. Weights (1, 1, 2)
    have few distinct sums, so a code is the option itself, on the coarsest grid that holds all options.
    Weights (1, 1000, 10^6) would leave that grid nearly empty, so a code is the option's rank within its
    term, in a mixed radix of the terms.
    """
    options = [sorted(set(term)) for term in terms]
    least = sum(term[0] for term in options)
    grid = math.gcd(*(option - term[0] for term in options for option in term)) or 1
    size = sum(term[-1] - term[0] for term in options) // grid + 1
    strides = [1]
    for term in options:
        strides.append(strides[-1] * len(term))
        if strides[-1] >= size:
            codes = [
                [(option - low[0]) // grid for option in term]
                for term, low in zip(terms, options, strict=True)
            ]
            return _Digit(size, lambda digits: least + grid * digits.astype(object), codes=codes)

    def value(digits: Array) -> Array:
        ranks = (digits // stride % len(term) for stride, term in zip(strides, options, strict=False))
        values: Array = np.sum(
            [integers(t)[rank.astype(int)] for t, rank in zip(options, ranks, strict=True)], 0
        )
        return values

    ranks = [{option: rank for rank, option in enumerate(term)} for term in options]
    codes = [
        [stride * rank[option] for option in term]
        for stride, rank, term in zip(strides, ranks, terms, strict=False)
    ]
    return _Digit(strides[-1], value, codes=codes)
