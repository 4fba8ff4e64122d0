"""The key of a count vector n, as a formula without branches.

Let f be the fit on n, and g_xy the fit on n less one example of the cell (x, y). Then

    key = origin + sum_x true[x, f(x)]
                 + sum_xy n_xy * (train[y, f(x)] + held_out[x, y, g_xy(x)]),

where the three tables are the request's `Steps`. `LooVisitor` finds the same key.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from exactloo.base.column import Array
from exactloo.jit.block_loop import OVERRUN, BlockLoop, LoopShape
from exactloo.jit.tracing import Whole, where
from exactloo.methods.blocks.slabs import Slab, Slabs
from exactloo.methods.blocks.split import Split
from exactloo.methods.shared.tally import Tally
from exactloo.model.learners.formula import FAILED, Formula, integer_for
from exactloo.model.schemes import LeaveOneOut

_Steps: TypeAlias = tuple[tuple[int, int], ...]
"""Each prediction that adds to the key, and the place of its step among the steps."""


@dataclass(frozen=True)
class KeyFormula:
    """All that the machine code depends on.

    The steps are its parameters, the origin first, so that other weights and another m
    need no new code.
    """

    rule: Formula
    shape: tuple[int, int]
    cells: tuple[tuple[int, int], ...]
    """The point and the label of each entry of a vector. Other cells are empty."""
    true: tuple[tuple[int, _Steps], ...]
    """Each point at which f matters, with its steps."""
    train: tuple[_Steps, ...]
    """`[label]`."""
    held_out: tuple[_Steps, ...]
    """`[entry]`. It is empty without leave-one-out."""

    def __call__(self, vector: Sequence[Whole], steps: Sequence[Whole]) -> Whole:
        """The key, or `FAILED` if any fit that it needs has failed."""
        points, labels = self.shape
        counts: list[list[Whole]] = [[0] * labels for _ in range(points)]
        for (x, y), n in zip(self.cells, vector, strict=True):
            counts[x][y] = n
        key = steps[0]
        examples: dict[int, Whole] = defaultdict(int)  # How many take each step.
        has_failed = False
        for x, true in self.true:
            label = self.rule.label_at(counts, x, True)
            for prediction, place in true:
                key += where(label == prediction, steps[place], 0)
            for n, train in zip(counts[x], self.train, strict=True):
                for prediction, place in train:
                    examples[place] += where(label == prediction, n, 0)
            has_failed |= label == FAILED
        for (x, y), held_out in zip(self.cells, self.held_out, strict=False):
            n = counts[x][y]
            # An empty cell repeats f, which then counts 0 times.
            counts[x][y] = where(n > 0, n - 1, 0)
            label = self.rule.label_at(counts, x, n > 0)
            counts[x][y] = n
            for prediction, place in held_out:
                examples[place] += where(label == prediction, n, 0)
            has_failed |= (label == FAILED) & (n > 0)
        key += sum(steps[place] * n for place, n in examples.items())
        return where(has_failed, FAILED, key)


class KeyFinder:
    """Finds the keys of whole slabs, in machine code."""

    def __init__(self, slabs: Slabs, rule: Formula, tally: Tally) -> None:
        split = slabs.split
        request = split.request
        rule = rule.compiled(request.m)
        formula, steps = _key_formula(split, rule, tally)
        self.key_type = integer_for(tally.keys.size)
        number_type = integer_for(max(tally.keys.size, rule.largest(request.m)))
        shape = LoopShape(
            head=split.head,
            tail=split.tail,
            parameters=len(steps),
            entry_type=split.entry_type,
            number_type=number_type,
            result_type=self.key_type,
            vectorises=rule.vectorises,
        )
        self._loop = _compiled(formula, shape)
        self._steps = np.array(steps).astype(number_type)
        self._tails = np.ascontiguousarray(
            np.pad(slabs.tails.counts, [(0, 0), (0, OVERRUN)])
        )

    def room_for(self, vectors: int) -> Array:
        """An array that can take the keys of this many vectors."""
        return np.empty(vectors + OVERRUN, self.key_type)

    def keys_of(self, slab: Slab, room: Array, halt: Array) -> Array:
        """The slab's keys, block after block. None after a `FAILED` one is sure."""
        heads, firsts, lengths = slab
        self._loop(heads, self._tails, firsts, lengths, self._steps, room, halt)
        return room[: lengths.sum()]


_compiled = lru_cache(64)(BlockLoop)


def _key_formula(
    split: Split, rule: Formula, tally: Tally
) -> tuple[KeyFormula, list[int]]:
    """The formula, and the steps that are its parameters."""
    request = split.request
    steps = tally.steps
    _, predictions = tally.candidates.shape
    _, labels = request.domain.shape
    cells = [(cell.point, cell.label) for cell in split.cells]
    parameters = [steps.origin]
    places: dict[int, int] = {}

    def of_losses(values: Sequence[int]) -> _Steps:
        """Equal steps share a parameter, and so a multiplication."""
        for value in filter(None, values):
            if value not in places:
                places[value] = len(parameters)
                parameters.append(value)
        return tuple(
            (label, places[value]) for label, value in enumerate(values) if value
        )

    train = [
        of_losses([steps.train.of_example(y, label) for label in range(predictions)])
        for y in range(labels)
    ]
    held_out = []
    if request.scheme_of(LeaveOneOut):
        for x, y in cells:
            values = [
                steps.held_out.of_left_out(tally.candidates, x, y, label)
                for label in range(predictions)
            ]
            held_out.append(of_losses(values))
    true = []
    if request.needs_f:
        for x in np.flatnonzero(steps.matters).tolist():
            # The step of the first prediction goes into the origin.
            first, *others = steps.true[x].tolist()
            own = range(len(parameters), len(parameters) + len(others))
            true.append((x, tuple(enumerate(own, 1))))
            parameters[0] += first
            parameters += [step - first for step in others]
    tables = tuple(cells), tuple(true), tuple(train), tuple(held_out)
    return KeyFormula(rule, request.domain.shape, *tables), parameters
