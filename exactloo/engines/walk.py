"""The walk method. A learner that sees only scores cannot tell two examples apart if their losses differ by a
constant over the hypotheses. Nor can the true error or the stability quantities, which compare fits. So like
examples are merged into one cell, and the smaller problem is enumerated.

With two hypotheses at most three cells remain, and the lead of one over the other is a random walk.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from fractions import Fraction
from functools import cached_property
from typing import Final

import numpy as np

from exactloo.base.column import Array, integers
from exactloo.engines.coins import Coins
from exactloo.engines.counts import Counts
from exactloo.engines.engine import Cost, Engine, Refusal, Rows, cheapest, require_mistakes
from exactloo.engines.fitters import Scoring, by_point
from exactloo.engines.keys import Keys
from exactloo.engines.margins.engine import Margins
from exactloo.engines.sampling import parts_of
from exactloo.engines.tally import PlainTally, Totals
from exactloo.engines.tossing import TossingLedger
from exactloo.engines.visitors import visitors
from exactloo.model.groups import HeldOut
from exactloo.model.learners.learner import Listed
from exactloo.model.problem import Cell
from exactloo.model.request import Request
from exactloo.model.statistics import (
    TRAINING_ERROR,
)
from exactloo.numerics import walk
from exactloo.numerics.floats import LEAST
from exactloo.numerics.rationals import Rationals, over_one_denominator
from exactloo.runtime.checkpoint import Recipe
from exactloo.runtime.runner import Runner

_MOST_LOSSES: Final = 2**26


@dataclass(frozen=True)
class Merged(Request):
    """The same request, sampled from one cell of each kind. True errors still come from the problem."""

    @cached_property
    def cells(self) -> list[Cell]:
        assert self.fitting.scores
        table = self.fitting.scores.hypotheses()
        kinds: dict[tuple[bytes, int], Cell] = {}
        for x, y, weight in super().cells:
            losses = (table[:, x] != y).astype(np.int8)
            # Under fixed class sizes each label is drawn apart, so only its own examples merge.
            kind = (losses - losses.min()).tobytes(), y if self.class_sizes else 0
            first = kinds.get(kind, Cell(x, y, 0))
            kinds[kind] = first._replace(weight=first.weight + weight)
        return list(kinds.values())


class Walk(Engine):
    name = "walk"

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        scores = request.fitting.scores
        if scores is None:
            raise Refusal("it needs a learner that sees only the mistakes of a few hypotheses, as ERM does")
        require_mistakes(request)
        if isinstance(request.group, HeldOut) or TRAINING_ERROR in request.statistics:
            raise Refusal("it gives only the true error and the stability quantities")
        if scores.size * len(request.cells) > _MOST_LOSSES:
            raise Refusal("it compares the losses of all hypotheses, and they are too many")
        self.merged = Merged(*(getattr(request, field.name) for field in fields(request)))
        self._cost, self.inner = cheapest(self.merged, (Lead, Margins, Counts))

    @property
    def route(self) -> str:
        return self.name if isinstance(self.inner, Lead) else self.inner.name

    def cost(self) -> Cost:
        return self._cost

    def recipe(self) -> Recipe:
        return self.inner.recipe()

    def follow(self, recipe: Recipe) -> None:
        kinds: dict[str, type[Engine]] = {kind.name: kind for kind in (Lead, Margins, Counts)}
        self.inner = kinds.get(recipe["kernel"], Counts)(self.merged)
        self.inner.follow(recipe)
        self._cost = self.inner.cost()

    def run(self, runner: Runner) -> Rows:
        return self.inner.run(runner)


class Lead(Engine):
    """ERM over two hypotheses, on merged cells. W is how many more of the examples the second gets right.

    Once it leads or trails by 2, one more example changes nothing. So five values of W stand for all.
    """

    name = "lead"
    _LEADS: Final = (-2, -1, 0, 1, 2)

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        scores = request.fitting.scores
        if scores is None or scores.size != 2 or scores.ties is None or request.class_sizes:
            raise Refusal("it needs ERM over two hypotheses")
        self.scores, self.table, (self.part,) = scores, scores.hypotheses(), parts_of(request)
        self.cells = {
            int(self.table[1, x] == y) - int(self.table[0, x] == y): Cell(x, y, w)
            for x, y, w in request.cells
        }
        up, down = (
            Fraction(self.cells[step].weight if step in self.cells else 0, request.problem.total)
            for step in (1, -1)
        )
        self.walk = walk.Walk.of(self.part.pools[0].size, up=up, down=down)

    def cost(self) -> Cost:
        nanoseconds, memory = walk.cost(self.walk, self._LEADS[1:], exact=self.request.exact)
        return Cost(len(self._LEADS), nanoseconds + 1_000_000, memory, False)

    def run(self, runner: Runner) -> Rows:
        exact, keys = self.request.exact, Keys(self.request, Listed(self.table))
        masses: Sequence[float] = (walk.exact_weights if exact else walk.float_masses)(
            self.walk, self._LEADS[1:]
        )
        laws = [
            (mass, self._given(lead, keys)) for lead, mass in zip(self._LEADS, masses, strict=True) if mass
        ]
        found = np.concatenate([law.keys for _, law in laws])
        chances, common = over_one_denominator(np.concatenate([law.masses for _, law in laws]))
        repeated: Array = integers(mass for mass, law in laws for _ in law.keys)  # type: ignore[misc]
        if exact:
            return Rows(keys.columns(found), repeated * chances, int(sum(masses)) * common)
        floats = (repeated * (chances / common)).astype(float)
        return Rows(keys.columns(found[floats > LEAST]), floats[floats > LEAST], None)

    def _given(self, lead: int, keys: Keys) -> Totals:
        """The law of the key, from a sample of the fewest examples that has this lead."""
        counts = np.zeros(self.request.problem.shape, np.int64)
        if lead:
            counts[self.cells[np.sign(lead)][:2]] = abs(lead)
        arithmetic, steps = Rationals(), keys.steps(object)
        tally, coins = PlainTally(arithmetic), Coins.of(arithmetic, 0, 4, 4, object)
        ledger = TossingLedger(arithmetic, keys.candidates, steps, tally, coins)
        fitter = Scoring.of(self.scores, by_point(self.scores))
        visitor = visitors(self.request, self.part, arithmetic)(ledger, fitter, np.int64)
        visitor.visit(counts, steps.origin, arithmetic.one())
        return tally.totals()
