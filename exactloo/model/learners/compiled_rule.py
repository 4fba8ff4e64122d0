"""A user's compiled function, wrapped as a `Rule` that compiled kernels can call.

The user writes `rule(counts, x)` or `rule(xs, ys, x)`, and kernels call `Rule.fit`. The
wrapper converts the arguments and checks the answer. A user's rule is `Pointwise`, so a
block is a point and a candidate a label.

The errors that are raised here are terse, since machine code cannot say which training
set it failed on. The caller then runs the same work again as Python, where
`CheckedRule` reports the fault in full.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Final, NamedTuple

import numpy as np

from exactloo.base.column import Array
from exactloo.jit.compiling import compiled, renamed
from exactloo.jit.tracing import Truth, Whole
from exactloo.jit.user_functions import CompiledFunction
from exactloo.model.learners.formula import CountTable, Formula
from exactloo.model.learners.learner import TOSS, OrderedSample, Rule

_USUAL_OPERATIONS: Final = 10
"""What a plan takes a user's rule to cost. A slower one shows when it is compiled."""


@compiled
def _sequence_arguments(sample: OrderedSample, x: int) -> tuple[Any, ...]:
    return sample.xs, sample.ys, x


@compiled
def _count_arguments(counts: Array, x: int) -> tuple[Any, ...]:
    return counts, x


@lru_cache(64)
def inlined(rule: CompiledFunction, ordered: bool, labels: int) -> Rule:
    """The `Rule` of a user's function, which takes counts unless `ordered`.

    Kernels are compiled once for each class of record that they meet. So each function
    gets a new class, whose `fit` has the function as a constant, and the compiler can
    inline it into the kernel's loop.

    The record's one field is the length of the function's machine code. By it a method
    judges whether a copy of the function for each fit would take too long to compile.
    """
    function = rule.function
    arguments = _sequence_arguments if ordered else _count_arguments

    class ReturnsLabel(NamedTuple):
        instructions: int

        @compiled
        def fit(self, sample: Any, block: int, weights: Array) -> int:
            label = function(*arguments(sample, block))
            if not 0 <= label < labels or label != int(label):
                raise ValueError("not a label")
            return int(label)

    class ReturnsWeights(NamedTuple):
        instructions: int

        @compiled
        def fit(self, sample: Any, block: int, weights: Array) -> int:
            # See `CompiledFunction.writes`.
            function(weights, *arguments(sample, block))
            winner = 0
            possible = 0
            for y in range(labels):
                if not 0 <= weights[y] < np.inf or weights[y] != np.floor(weights[y]):
                    raise ValueError("not a weight")
                if weights[y]:
                    winner = y
                    possible += 1
            if not possible:
                raise ValueError("all weights are zero")
            return winner if possible == 1 else TOSS

    if rule.writes:
        return renamed(ReturnsWeights)(rule.instructions)
    return renamed(ReturnsLabel)(rule.instructions)


@dataclass(frozen=True)
class OwnFormula(Formula):
    """A user's `rule(counts, x)` that returns a label, as a `Formula`."""

    shape: tuple[int, int]
    compile: Callable[[], CompiledFunction] | None
    calls: Any = None
    """The `RuleCalls`, which take the place of `compile` once it has been called."""

    def compiled(self, m: int) -> Formula:
        from exactloo.jit.straightening import rule_calls

        assert self.compile
        most = max(2 ** m.bit_length() - 1, 63)  # A sweep over m seldom compiles again.
        calls = rule_calls(self.compile(), self.shape, most)
        return OwnFormula(self.shape, None, calls)

    def label_at(self, counts: CountTable, x: int, is_needed: Truth) -> Whole:
        return self.calls.call(counts, x, is_needed)

    def largest(self, m: int) -> int:
        """The rule has numbers of its own, and checks them."""
        return m

    @property
    def operations(self) -> int:
        return _USUAL_OPERATIONS

    @property
    def vectorises(self) -> bool:
        return bool(self.calls.is_straight)
