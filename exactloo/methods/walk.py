"""The walk method: merge the cells that the learner cannot tell apart, and solve the
smaller problem.

ERM and Gibbs see only the differences between the hypotheses' numbers of mistakes. An
example adds its *loss vector*, which has a 0 or 1 for each hypothesis, to those
numbers. So two cells whose loss vectors differ by a constant have the same effect on
every fit. They also have the same effect on the stability quantities, which compare the
losses of two fits. `train` and the estimators count the mistakes themselves, and are
refused.

The differences are a random walk, with one step for each example. `margins` or `counts`
sums over the merged problem. With two hypotheses at most three cells remain and the
walk is on a line, where `Lead` is quicker.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from fractions import Fraction
from functools import cached_property
from typing import Final

import numpy as np

from exactloo.arithmetic import random_walk
from exactloo.arithmetic.floats import LEAST
from exactloo.arithmetic.random_walk import RandomWalk
from exactloo.arithmetic.rationals import Rationals, over_one_denominator
from exactloo.base.column import Array, integers
from exactloo.jit.first_use import Compilation
from exactloo.methods.counts import Counts
from exactloo.methods.margins.method import Margins
from exactloo.methods.shared.accumulator import PythonAccumulator, Totals
from exactloo.methods.shared.keys import Keys
from exactloo.methods.shared.method import (
    Cost,
    Method,
    Refusal,
    Rows,
    cheapest,
    require_mistakes,
)
from exactloo.methods.shared.recorder import CoinRecorder, Coins
from exactloo.methods.shared.strata import parts_of
from exactloo.methods.shared.visitors import ScoreFitter, by_point, visitors
from exactloo.model.learners.learner import Listed
from exactloo.model.problem import Cell
from exactloo.model.request import Request
from exactloo.model.schemes import Change
from exactloo.model.scope import ON_A_PROBLEM, Scope
from exactloo.model.statistics import TRAINING_ERROR
from exactloo.runtime.checkpoint import Recipe
from exactloo.runtime.runner import Runner

_QUANTITIES: Final = "the true error and the stability quantities"

_MOST_LOSSES: Final = 2**26
"""The most hypotheses times cells whose losses are compared, so that planning stays
quick."""


@dataclass(frozen=True)
class MergedRequest(Request):
    """The same request, with the cells of each loss vector (up to a constant) merged
    into the first of them.

    Only the sampling changes. True errors still come from the problem.
    """

    @cached_property
    def cells(self) -> list[Cell]:
        assert self.spec.scores
        table = self.spec.scores.hypotheses()
        kinds: dict[tuple[bytes, int], Cell] = {}
        for x, y, weight in super().cells:
            losses = (table[:, x] != y).astype(np.int8)
            # Under fixed class sizes each label is drawn apart, so only its own
            # examples merge.
            kind = (losses - losses.min()).tobytes(), y if self.class_sizes else 0
            first = kinds.get(kind, Cell(x, y, 0))
            kinds[kind] = first._replace(weight=first.weight + weight)
        return list(kinds.values())


class Walk(Method):
    """Merges the cells, and leaves the work to `inner`: the cheapest of `Lead`,
    `Margins` and `Counts`."""

    name = "walk"
    scope = Scope({Change}, ON_A_PROBLEM, gives=_QUANTITIES)

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        require_mistakes(request)
        scores = request.spec.scores
        if scores is None:
            raise Refusal(
                "it needs a learner that sees only the mistakes of a few hypotheses, "
                "as ERM does"
            )
        if TRAINING_ERROR in request.statistics:
            raise Refusal(f"it gives only {_QUANTITIES}")
        if scores.size * len(request.cells) > _MOST_LOSSES:
            raise Refusal(
                "it compares the losses of all hypotheses, and they are too many"
            )
        self.merged = MergedRequest(
            *(getattr(request, field.name) for field in fields(request))
        )
        self._cost, self.inner = cheapest(self.merged, (Lead, Margins, Counts))

    @property
    def route(self) -> str:
        return self.name if isinstance(self.inner, Lead) else self.inner.name

    def cost(self) -> Cost:
        return self._cost

    @property
    def compilation(self) -> Compilation | None:
        return self.inner.compilation

    def recipe(self) -> Recipe:
        return self.inner.recipe()

    def follow(self, recipe: Recipe) -> None:
        kinds: dict[str, type] = {
            kind.name: kind for kind in (Lead, Margins, Counts)
        }
        self.inner = kinds.get(recipe["kernel"], Counts)(self.merged)
        self.inner.follow(recipe)
        self._cost = self.inner.cost()

    def run(self, runner: Runner) -> Rows:
        return self.inner.run(runner)


class Lead(Method):
    """ERM over two hypotheses, on merged cells.

    The *lead* W is the first hypothesis's mistakes minus the second's: on the whole
    sample, or under a change on the m - 1 examples that f and g share. Each example
    adds -1, 0 or +1, so W is a `RandomWalk`. Once W is 2 or more from 0, one more
    example cannot change the fit. So five values stand for all:

        Pr[key] = the sum over w from -2 to 2 of Pr[W clipped to -2..2 is w] * Pr[key | W = w]
    """

    name = "lead"
    scope = Walk.scope
    _LEADS: Final = (-2, -1, 0, 1, 2)
    """All but the first are also the cuts between the five intervals of W."""

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        scores = request.spec.scores
        if (
            scores is None
            or scores.size != 2
            or scores.ties is None
            or request.class_sizes
        ):
            raise Refusal("it needs ERM over two hypotheses")
        self.scores = scores
        self.table = scores.hypotheses()
        (self.part,) = parts_of(request)
        self.cells = {
            int(self.table[1, x] == y) - int(self.table[0, x] == y): Cell(x, y, w)
            for x, y, w in request.cells
        }
        """The merged cell of each step of the walk."""
        up, down = (
            Fraction(
                self.cells[step].weight if step in self.cells else 0,
                request.problem.total,
            )
            for step in (1, -1)
        )
        self.walk = RandomWalk.of(self.part.strata[0].size, up=up, down=down)

    def cost(self) -> Cost:
        nanoseconds, memory = random_walk.cost(
            self.walk, self._LEADS[1:], exact=self.request.exact
        )
        return Cost(len(self._LEADS), nanoseconds + 1_000_000, memory, False)

    def run(self, runner: Runner) -> Rows:
        exact = self.request.exact
        keys = Keys(self.request, Listed(self.table))
        masses_of = random_walk.exact_weights if exact else random_walk.float_masses
        masses: Sequence[float] = masses_of(self.walk, self._LEADS[1:])
        laws = [
            (mass, self._given(lead, keys))
            for lead, mass in zip(self._LEADS, masses, strict=True)
            if mass
        ]
        found = np.concatenate([law.keys for _, law in laws])
        chances, common = over_one_denominator(
            np.concatenate([law.masses for _, law in laws])
        )
        repeated: Array = integers(mass for mass, law in laws for _ in law.keys)  # type: ignore[misc]
        if exact:
            return Rows(
                keys.columns(found), repeated * chances, int(sum(masses)) * common
            )
        floats = (repeated * (chances / common)).astype(float)
        return Rows(keys.columns(found[floats > LEAST]), floats[floats > LEAST], None)

    def _given(self, lead: int, keys: Keys) -> Totals:
        """Pr[key | W = lead], from the visitor that `counts` uses, on the smallest
        sample with this lead."""
        counts = np.zeros(self.request.problem.shape, np.int64)
        if lead:
            counts[self.cells[np.sign(lead)][:2]] = abs(lead)
        arithmetic = Rationals()
        steps = keys.steps(object)
        accumulator = PythonAccumulator(arithmetic)
        coins = Coins.of(arithmetic, 0, 4, 4, object)
        recorder = CoinRecorder(arithmetic, keys.candidates, steps, accumulator, coins)
        fitter = ScoreFitter.of(self.scores, by_point(self.scores))
        visitor = visitors(self.request, self.part, arithmetic)(
            recorder, fitter, np.int64
        )
        visitor.visit(counts, steps.origin, arithmetic.one())
        return accumulator.totals()
