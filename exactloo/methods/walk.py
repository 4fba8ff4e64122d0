"""The walk method: merge the cells that the learner cannot tell apart.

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
from contextlib import suppress
from dataclasses import dataclass, fields
from fractions import Fraction
from functools import cached_property
from typing import Any, Final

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
from exactloo.methods.shared.method import require_mistakes
from exactloo.methods.shared.recorder import CoinRecorder, Coins
from exactloo.methods.shared.strata import parts_of
from exactloo.methods.shared.visitors import ScoreFitter, by_point, visitors
from exactloo.model.learners.learner import Listed
from exactloo.model.problem import Cell
from exactloo.model.request import Request
from exactloo.model.samplings import Independent
from exactloo.model.schemes import Change
from exactloo.model.scope import ON_A_PROBLEM, Scope
from exactloo.model.statistics import TRAINING_ERROR
from exactloo.runtime.method import Method, Recipe, Refusal, Rows
from exactloo.runtime.prices import Work
from exactloo.runtime.runner import Runner

_QUANTITIES: Final = "the true error and the stability quantities"

_MOST_LOSSES: Final = 2**26
"""The most hypotheses times cells whose losses planning may compare."""

_LEAD_NANOSECONDS: Final = 1_000_000
"""The time of `Lead`, besides the masses of its walk."""


@dataclass(frozen=True)
class MergedRequest(Request):
    """The same request, with like cells merged into the first of them.

    Cells are alike if their loss vectors differ by a constant. Only the cells that are
    enumerated change. True errors still come from the problem.
    """

    @cached_property
    def cells(self) -> list[Cell]:
        assert self.spec.scores
        table = self.spec.scores.hypotheses()
        kinds: dict[tuple[bytes, int], Cell] = {}
        for x, y, weight in self.sampling.cells:
            losses = (table[:, x] != y).astype(np.int8)
            # Under fixed class sizes each label is drawn apart, so only its own
            # examples merge.
            stratum = y if self.sampling.label_sizes else 0
            kind = (losses - losses.min()).tobytes(), stratum
            first = kinds.get(kind, Cell(x, y, 0))
            kinds[kind] = first._replace(weight=first.weight + weight)
        return list(kinds.values())


class Walk(Method[Rows]):
    """Leaves the merged request to `inner`: `Lead`, `Margins` or `Counts`."""

    name = "walk"
    scope = Scope({Change}, ON_A_PROBLEM, gives=_QUANTITIES)

    def __init__(self, request: Request, recipe: Recipe | None = None) -> None:
        super().__init__(request, recipe)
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
        values = (getattr(request, field.name) for field in fields(request))
        self.merged = MergedRequest(*values)
        if recipe:
            kind = _INNER.get(recipe["kernel"], Counts)
            self.inner = kind(self.merged, recipe)
        else:
            self.inner = _cheapest(self.merged)

    @property
    def route(self) -> str:
        if isinstance(self.inner, Lead):
            return self.name
        return self.inner.name

    def work(self) -> Work:
        return self.inner._counted  # As it was counted for the choice.

    @property
    def compilation(self) -> Compilation | None:
        return self.inner.compilation

    def recipe(self) -> Recipe:
        return self.inner.recipe()

    def run(self, runner: Runner) -> Rows:
        return self.inner.run(runner)


class Lead(Method[Rows]):
    """ERM over two hypotheses, on merged cells.

    The *lead* W is the first hypothesis's mistakes minus the second's: on the whole
    sample, or under a change on the m - 1 examples that f and g share. Each example
    adds -1, 0 or +1, so W is a `RandomWalk`. Once W is 2 or more from 0, one more
    example cannot change the fit. So five values stand for all:

        Pr[key] = the sum over w from -2 to 2 of
                  Pr[W, clipped to that range, is w] * Pr[key | W = w]
    """

    name = "lead"
    scope = Scope({Change}, {Independent}, gives=_QUANTITIES)
    _LEADS: Final = (-2, -1, 0, 1, 2)
    """All but the first are also the cuts between the five intervals of W."""

    def __init__(self, request: Request, recipe: Recipe | None = None) -> None:
        super().__init__(request, recipe)
        scores = request.spec.scores
        if scores is None or scores.size != 2 or scores.ties is None:
            raise Refusal("it needs ERM over two hypotheses")
        self.scores = scores
        self.table = scores.hypotheses()
        (self.part,) = parts_of(request)
        self.cells: dict[int, Cell] = {}
        """The merged cell of each step of the walk."""
        for cell in request.cells:
            first, second = self.table[:, cell.point] != cell.label
            self.cells[int(first) - int(second)] = cell
        size = self.part.strata[0].size
        self.walk = RandomWalk.of(size, up=self._chance(1), down=self._chance(-1))

    def _chance(self, step: int) -> Fraction:
        if step not in self.cells:
            return Fraction(0)
        return Fraction(self.cells[step].weight, self.request.population.total)

    def work(self) -> Work:
        cuts = self._LEADS[1:]
        exact = self.request.exact
        nanoseconds, memory = random_walk.cost(self.walk, cuts, exact=exact)
        return Work.in_python(len(self._LEADS), _LEAD_NANOSECONDS + nanoseconds, memory)

    def run(self, runner: Runner) -> Rows:
        exact = self.request.exact
        keys = Keys(self.request, Listed(self.table))
        masses_of = random_walk.exact_weights if exact else random_walk.float_masses
        masses: Sequence[Any] = masses_of(self.walk, self._LEADS[1:])
        laws = []
        row_masses = []  # For each row of each law, the mass of its lead.
        for lead, mass in zip(self._LEADS, masses, strict=True):
            if mass:
                law = self._given(lead, keys)
                laws.append(law)
                row_masses += [mass] * len(law.keys)
        found = np.concatenate([law.keys for law in laws])
        rationals = np.concatenate([law.masses for law in laws])
        chances, common = over_one_denominator(rationals)
        of_leads: Array = integers(row_masses)
        if exact:
            denominator = int(sum(masses)) * common
            return Rows(keys.columns(found), of_leads * chances, denominator)
        floats = (of_leads * (chances / common)).astype(float)
        kept = floats > LEAST
        return Rows(keys.columns(found[kept]), floats[kept], None)

    def _given(self, lead: int, keys: Keys) -> Totals:
        """Pr[key | W = lead], by the visitor of `counts` on one such sample."""
        counts = np.zeros(self.request.domain.shape, np.int64)
        if lead:
            x, y, _ = self.cells[np.sign(lead)]
            counts[x, y] = abs(lead)
        arithmetic = Rationals()
        steps = keys.steps(object)
        accumulator = PythonAccumulator(arithmetic)
        coins = Coins.of(arithmetic, 0, 4, 4, object)
        recorder = CoinRecorder(arithmetic, keys.candidates, steps, accumulator, coins)
        fitter = ScoreFitter.of(self.scores, by_point(self.scores))
        make_visitor = visitors(self.request, self.part, arithmetic)
        visitor = make_visitor(recorder, fitter, np.int64)
        visitor.visit(counts, steps.origin, arithmetic.one())
        return accumulator.totals()


_INNER: Final[dict[str, type[Method[Rows]]]] = {
    kind.name: kind for kind in (Lead, Margins, Counts)
}


def _cheapest(merged: MergedRequest) -> Method[Rows]:
    """The cheapest inner method. `Counts` always applies."""
    methods = []
    for kind in _INNER.values():
        with suppress(Refusal):
            methods.append(kind(merged))
    return min(methods, key=lambda method: method.cost().rank)
