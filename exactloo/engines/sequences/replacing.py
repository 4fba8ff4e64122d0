"""The trial of a change to the sample: fit f, and g for each fresh example."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from exactloo.base.column import Array
from exactloo.base.scratch import scratch
from exactloo.engines.ledger import Fit, Ledger, Swap
from exactloo.engines.rounds import Desk
from exactloo.engines.sampling import Pool
from exactloo.jit.compiling import compiled
from exactloo.model.groups import Change
from exactloo.model.learners.learner import Rule
from exactloo.model.learners.samples import Sample, count_into
from exactloo.model.request import Request
from exactloo.numerics.arithmetic import Arithmetic, Mass, Masses


class Fresh(NamedTuple):
    """The examples that may replace one: all cells, or one dummy if it is removed."""

    position: int
    trained: Array
    """The positions that g is fitted on, where m stands for the fresh example."""
    examples: Array
    chances: Masses


class Replacing(NamedTuple):
    ledger: Ledger
    rule: Rule
    weights: Array
    """`[block, candidate]` for f, and a last row for g."""
    winners: Array
    fresh: Fresh
    trained: Sample
    counts: Array

    @compiled
    def test(self, sample: Sample, key: int, mass: Mass) -> None:
        ledger, weights, fresh, trained = self.ledger, self.weights, self.fresh, self.trained
        blocks, x, y = len(self.winners), sample.xs[fresh.position], sample.ys[fresh.position]
        for block in range(blocks):
            if ledger.steps.matters[block]:
                self.winners[block] = self.rule.fit(sample, block, weights[block])
        count_into(self.counts, sample, 1)
        self.counts[x, y] -= 1
        for index in range(len(fresh.examples)):
            swap, step = Swap(x, y, fresh.examples[index, 0], fresh.examples[index, 1]), 0
            for place in range(len(fresh.trained)):
                position = fresh.trained[place]
                trained.xs[place] = sample.xs[position] if position < len(sample.xs) else swap.fresh_x
                trained.ys[place] = sample.ys[position] if position < len(sample.xs) else swap.fresh_y
            for block in range(blocks):
                if ledger.steps.matters[block]:
                    g = Fit(self.rule.fit(trained, block, weights[blocks]), weights[blocks])
                    step += ledger.paired(
                        self.counts, swap, block, Fit(self.winners[block], weights[block]), g
                    )
            ledger.close(key + step, mass * fresh.chances[index])
        self.counts[x, y] += 1
        count_into(self.counts, sample, -1)


def replacing(request: Request, arithmetic: Arithmetic) -> Callable[[Desk, Rule], Replacing]:
    """A maker of trials, each for one chunk."""
    group, (blocks, candidates) = request.group, request.fitting.candidates.shape
    assert isinstance(group, Change)
    examples: list[Any] = [cell[:2] for cell in request.cells] if group.replaces else [(0, 0)]
    chances = Pool(request.cells, 1).means(1) if group.replaces else [Fraction(1)]
    trained = np.array(group.trained(request.m, request.position), np.int64)
    fresh = Fresh(request.position, trained, np.array(examples), arithmetic.constants(chances))
    return lambda desk, rule: Replacing(
        desk.ledger,
        rule,
        scratch(blocks + 1, candidates, dtype=desk.dtype),
        scratch(blocks),
        fresh,
        Sample(scratch(len(trained)), scratch(len(trained))),
        scratch(*request.problem.shape),
    )
