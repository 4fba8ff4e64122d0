"""Keys: all that a request measures on one sample, packed into one integer.

Each measure is a digit in a mixed radix, and is a sum of steps, one for each block or fold. So the key too
is a sum of steps, and a coin is a random step.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from exactloo.base.column import Array, Column, integers
from exactloo.jit.compiling import compiled
from exactloo.model.groups import HeldOut
from exactloo.model.learners.learner import Listed, Pointwise
from exactloo.model.quantities import Measure
from exactloo.model.request import Request


class Steps(NamedTuple):
    """What each event adds to the key: 0 if nothing asked for depends on it. A held-out mistake adds its
    worth, since that digit comes first."""

    origin: int
    """The key before any step."""
    true: Array
    """`[block, candidate]`, if f is that candidate."""
    other_true: Array
    """The same, for g."""
    differ: Array
    """`[point]`, if f and g differ there."""
    matters: Array
    """`[block]`: whether the key depends on it at all."""
    train: int
    fresh_gap: int
    shared_gap: int


@compiled
def mistakes_at(counts: Array, x: int, label: int) -> int:
    """How many examples at the point have another label."""
    mistakes = -counts[x, label]
    for y in range(counts.shape[1]):
        mistakes += counts[x, y]
    return int(mistakes)


@dataclass(frozen=True)
class _Digit:
    """A measure's values are `value(digit) / denominator`, for digits below `size`."""

    size: int
    denominator: int
    value: Callable[[Array], Array] = lambda digits: digits
    origin: int = 0
    codes: Sequence[Sequence[int]] = ()


def _sum_digit(terms: Sequence[Sequence[int]], denominator: int) -> _Digit:
    """The digit of a sum that takes one option from each term; `codes[term][option]` add up to it.

    The code is the option itself, on the coarsest grid that holds them all, or else its rank in a mixed
    radix of the terms: whichever needs fewer digits.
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
            return _Digit(size, denominator, lambda digits: least + grid * digits.astype(object), codes=codes)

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
    return _Digit(strides[-1], denominator, value, codes=codes)


def true_errors(request: Request, candidates: Listed | Pointwise) -> list[list[int]]:
    """`[block][candidate]`: the weight of the examples in the block that the candidate gets wrong."""
    wrong = [[sum(row) - weight for weight in row] for row in request.problem.weights]
    if isinstance(candidates, Pointwise):
        return wrong
    table = np.array(wrong, np.int64 if request.problem.total < 2**63 else object)
    return [table[np.arange(len(table)), candidates.hypotheses].sum(axis=1).tolist()]


class Keys:
    """The layout of one request's keys, which are 0 to `size - 1`."""

    def __init__(self, request: Request, candidates: Listed | Pointwise) -> None:
        self.request, self.candidates = request, candidates
        self._digits: dict[Measure, _Digit] = {}
        self._strides = dict.fromkeys(Measure, 0)
        self.size = 1
        for measure in Measure:
            if measure in request.measures:
                self._digits[measure], self._strides[measure] = self._digit(measure), self.size
                self.size *= self._digits[measure].size

    def _digit(self, measure: Measure) -> _Digit:
        problem, m, group = self.request.problem, self.request.m, self.request.group
        match measure:
            case Measure.HELD_OUT:
                assert isinstance(group, HeldOut)
                return _Digit(group.worth(m) + 1, group.worth(m))
            case Measure.TRAIN:
                return _Digit(m + 1, m)
            case Measure.TRUE | Measure.OTHER_TRUE:
                return _sum_digit(true_errors(self.request, self.candidates), problem.total)
            case Measure.DISTANCE:
                return _sum_digit([(0, sum(row)) for row in problem.weights], problem.total)
            case Measure.DIFFERENCES:
                return _Digit(len(problem.points) + 1, 1)
            case Measure.FRESH_GAP | Measure.SHARED_GAP:
                examples = 1 if measure is Measure.FRESH_GAP else m - 1
                return _Digit(2 * examples + 1, examples, lambda digits: digits - examples, origin=examples)

    def steps(self, dtype: Any) -> Steps:
        """The steps, in arrays of this type: `object` if keys may be too wide for 64 bits."""
        strides, (blocks, candidates) = self._strides, self.candidates.shape
        masses = np.array([any(row) for row in self.request.problem.weights])

        def coded(measure: Measure, *shape: int) -> Array:
            codes = self._digits[measure].codes if strides[measure] else np.zeros(shape, dtype)
            return np.asarray(np.array(codes, dtype) * strides[measure])

        return Steps(
            sum(digit.origin * strides[measure] for measure, digit in self._digits.items()),
            coded(Measure.TRUE, blocks, candidates),
            coded(Measure.OTHER_TRUE, blocks, candidates),
            coded(Measure.DISTANCE, len(masses), 2)[:, 1] + strides[Measure.DIFFERENCES],
            np.asarray(masses.reshape(blocks, -1).any(axis=1) | bool(strides[Measure.DIFFERENCES])),
            strides[Measure.TRAIN],
            strides[Measure.FRESH_GAP],
            strides[Measure.SHARED_GAP],
        )

    def columns(self, keys: Array) -> list[Column]:
        """The values of the request's quantities under these keys."""
        measured = {
            measure: Column(
                digit.value(keys // self._strides[measure] % digit.size).astype(object), digit.denominator
            )
            for measure, digit in self._digits.items()
        }
        return [quantity.value(*map(measured.get, quantity.measures)) for quantity in self.request.quantities]
