"""A user's compiled function as a `Rule` that kernels can hold."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from exactloo.base.column import Array
from exactloo.jit.compiling import compiled, renamed
from exactloo.jit.user_functions import CompiledFunction
from exactloo.model.learners.learner import TOSS, Rule
from exactloo.model.learners.samples import Sample


@compiled
def _in_order(sample: Sample, x: int) -> tuple[Any, ...]:
    return sample.xs, sample.ys, x


@compiled
def _as_counts(counts: Array, x: int) -> tuple[Any, ...]:
    return counts, x


@lru_cache(64)
def inlined(rule: CompiledFunction, ordered: bool, labels: int) -> Rule:
    """A record of a class of its own, so that kernels are compiled with this very function inside."""
    function, arguments = rule.function, _in_order if ordered else _as_counts

    class Labelling(NamedTuple):
        instructions: int

        @compiled
        def fit(self, sample: Any, block: int, weights: Array) -> int:
            label = function(*arguments(sample, block))
            if not 0 <= label < labels or label != int(label):
                raise ValueError("not a label")
            return int(label)

    class Weighing(NamedTuple):
        instructions: int

        @compiled
        def fit(self, sample: Any, block: int, weights: Array) -> int:
            function(weights, *arguments(sample, block))
            winner, possible = 0, 0
            for y in range(labels):
                if not 0 <= weights[y] < np.inf or weights[y] != np.floor(weights[y]):
                    raise ValueError("not a weight")
                if weights[y]:
                    winner, possible = y, possible + 1
            if not possible:
                raise ValueError("all weights are zero")
            return winner if possible == 1 else TOSS

    return (renamed(Weighing) if rule.writes else renamed(Labelling))(rule.instructions)
