"""The lattice method: which requests it serves, what they cost, and its passes in each
arithmetic.

`sums.py` turns the events into products of tables, and the values of those into
moments.
"""

import math
from fractions import Fraction
from functools import cached_property
from typing import Final, NamedTuple

import numpy as np

from exactloo.arithmetic.floats import Floats
from exactloo.arithmetic.rationals import Rationals
from exactloo.arithmetic.residues import Residues, exact_numerators, passes_for
from exactloo.base.column import Array
from exactloo.jit.first_use import Compilation
from exactloo.methods.lattice.states import States
from exactloo.methods.lattice.sums import Sums, Task, Tasks
from exactloo.methods.lattice.tables import MOST_CANDIDATES, Tables
from exactloo.methods.shared import enumeration
from exactloo.methods.shared.backend import Backend
from exactloo.methods.shared.events import Expansions, Sizes, plus
from exactloo.methods.shared.method import (
    Cost,
    DirectMoments,
    Refusal,
    arithmetic_name,
    planned,
)
from exactloo.methods.shared.visitors import fitting_nanoseconds
from exactloo.model.learners.learner import Workload
from exactloo.model.request import Request
from exactloo.model.trials import trial_seconds, trial_sets
from exactloo.runtime.checkpoint import CannotResume, Recipe
from exactloo.runtime.runner import Runner

_CALL_NANOSECONDS: Final = 50_000
"""Python's time for one call of a kernel."""


class Work(NamedTuple):
    """How large one pass is, or one group of a pass."""

    calls: int
    nanoseconds: int
    """Of the compiled kernels in floats, without the fits."""
    numbers: int
    """The most that are in memory at once."""
    other_bytes: int


class Lattice:
    """The moments of one request's quantities. Making it raises `Refusal` if it does
    not apply."""

    name = "lattice"

    def __init__(self, request: Request) -> None:
        self.request = request
        self.specs = request.specs
        if request.is_ordered or self.specs[0].squared:
            raise Refusal(
                "it needs learners that pick labels, and ignore the order of their "
                "sample"
            )
        if any(spec.candidates.shape[1] > MOST_CANDIDATES for spec in self.specs):
            raise Refusal(f"it takes at most {MOST_CANDIDATES} hypotheses or labels")
        self.expansions = Expansions(request)
        self.states = States(
            self.specs, self.expansions.strata, request.problem.shape, request.m + 1
        )
        self.tasks = Tasks(self.expansions)
        self.compiles: bool | None = None
        """Whether to compile, if a checkpoint's recipe says so. None leaves that to the
        estimate."""
        if not self.states.fits_in_words and self.cost().is_possible:
            raise Refusal(
                "it needs the coordinates of a state to fit in 62 bits together"
            )

    # The cost.

    def cost(self) -> Cost:
        plain, compiled = self.costs
        has_own = any(spec.has_own_function for spec in self.specs)
        patience = enumeration.RULE_PATIENCE if has_own else None
        return (
            plain
            if compiled is None
            else planned(plain, compiled, self.compiles, patience)
        )

    @cached_property
    def costs(self) -> tuple[Cost, Cost | None]:
        """As Python, and as machine code if it can be compiled. The constants are
        measured."""
        request = self.request
        work = self._work
        points = len(self.request.problem.points)
        bits = self._denominator_bits if request.exact else 0
        calling = 1_500_000 + work.calls * _CALL_NANOSECONDS
        slowness = enumeration.PYTHON_SLOWNESS
        learners = list(zip(self.specs, self._fitted, strict=True))
        fits = [
            n * (5 + fitting_nanoseconds(spec, spec.candidates.shape[0], points))
            for spec, n in learners
        ]
        training = sum(n * spec.training_nanoseconds(request.m) for spec, n in learners)
        memory = work.other_bytes + sum(
            n * (300 + 16 * len(request.cells)) for spec, n in learners if spec.training
        )
        on_long_numbers = work.nanoseconds * (
            slowness * bits * math.isqrt(bits) // 8000
        )
        in_python = (
            (sum(fits) + work.nanoseconds) * slowness
            + on_long_numbers
            + calling
            + training
        )
        plain = Cost(
            sum(self._fitted),
            in_python,
            memory + work.numbers * (64 + bits // 4),
            False,
        )
        if request.exact and not all(spec.most_tied for spec in self.specs):
            return plain, None
        fitting = sum(
            each * (1 if spec.compilable else slowness)
            for spec, each in zip(self.specs, fits, strict=True)
        )
        one_pass = fitting + calling + work.nanoseconds * (3 if request.exact else 1)
        memory += work.numbers * (32 if request.exact else 8)
        return plain, Cost(
            plain.steps, one_pass * passes_for(bits) + training, memory, True
        )

    @cached_property
    def _fitted(self) -> list[int]:
        """`[learner]`: how many states it is fitted on."""
        if rough := self.expansions.rough_size:
            return [
                (rough.fold + 2 * rough.samples) * self.states.count(rough.sizes)
            ] * len(self.specs)
        return [sum(map(self.states.count, some)) for some in self.tasks.training_sizes]

    @cached_property
    def _work(self) -> Work:
        if rough := self.expansions.rough_size:
            states = self.states.count(rough.sizes)
            steps = rough.steps * len(self.specs) ** 2
            coins = sum(
                math.prod(spec.candidates.shape)
                for spec in self.specs
                if spec.most_tied != 1
            )
            time = 2 * steps * len(self.request.cells) * states
            return Work(6 * steps, time, 7 * states, (30 + 24 * coins) * states)
        fit_bytes = 0
        for spec, some, fitted in zip(
            self.specs, self.tasks.training_sizes, self._fitted, strict=True
        ):
            blocks, candidates = spec.candidates.shape
            kept = min(fitted, 3 * max(map(self.states.count, some), default=0))
            fit_bytes += (
                kept * blocks * (2 if spec.most_tied == 1 else 2 + 8 * candidates)
            )
        calls, nanoseconds, numbers, layer_bytes = zip(
            *self._work_by_group, strict=True
        )
        return Work(
            sum(calls), sum(nanoseconds), max(numbers), max(layer_bytes) + fit_bytes
        )

    @cached_property
    def _work_by_group(self) -> list[Work]:
        groups = self.tasks.groups
        earlier = [(0,) * len(self.expansions.strata), *groups]
        return [
            self._group_work(*each)
            for each in zip(earlier, groups, groups.values(), strict=False)
        ]

    def _group_work(self, earlier: Sizes, common: Sizes, tasks: list[Task]) -> Work:
        """`earlier` is the size of the group before, whose law is grown into this
        group's."""
        states = self.states
        strata = self.expansions.strata
        rank = self.states.dimensions
        size = states.count(common)
        steps = max(map(len, states.kinds))
        line_length = 1 + sum(common) // (rank * len(strata))
        per_step = 2 + steps * (2 + 24 // line_length) // 5
        forward = (
            sum(common) - sum(earlier)
            if common[:-1] == earlier[:-1]
            else common[-1] + 1
        )
        time = (
            size
            * min(forward, common[-1] // (rank + 1) + 1)
            * (per_step + 3 * steps // line_length)
        )
        calls = 2 * forward
        is_kept = {}
        for task in tasks:
            event = task.event
            listed = task.listed
            cases = math.prod(len(strata[event.strata[tag]]) for tag in listed)
            time = time + cases * size * (1 + 10 // line_length)
            calls = calls + cases
            for test, loss in task.tests[: 1 if task.shares_coins else 2]:
                stratum = event.strata[test.example]
                count = len(strata[stratum]) if test.example in listed else 1
                if task.shares_coins:
                    count = cases
                elif test.example in listed and self.tasks.goes_by_point(test):
                    count = len({cell.point for cell in strata[stratum]})
                is_kept[loss, event.trained(test), test.own, stratum, count] = (
                    cases > count
                )
        largest = size
        held = 0
        layer_bytes = 0
        for (loss, trained, own, _, count), kept in is_kept.items():
            top = states.count(trained)
            bottom = states.count(plus(trained, own, -1))
            blocks = self.specs[loss.learner].candidates.shape[0]
            time += count * (
                top * (1 + blocks) + sum(own) * per_step * (top + bottom) // 2
            )
            calls = calls + count * (1 + sum(own))
            largest = max(largest, top)
            held = max(held, count * bottom if kept else 0)
            layer_bytes = max(
                layer_bytes, 24 * (top + bottom) * (2 + sum(own)) // (2 * line_length)
            )
        return Work(
            calls,
            time,
            size + 3 * largest + held * len(self.specs) * len(strata),
            layer_bytes,
        )

    @cached_property
    def _denominator_factors(self) -> list[tuple[int, int]]:
        """Bases and exponents of a common denominator of all products, if the coins are
        fair."""
        events = [task.event for tasks in self.tasks.groups.values() for task in tasks]
        factors = [(self.tasks.largest_loss, 2)]
        for stratum, total in enumerate(self.states.totals):
            drawn = (
                e.common[stratum] + e.one.own[stratum] + e.other.own[stratum] + 2
                for e in events
            )
            factors.append((total, max(drawn)))
        # Each term of a product has the coins of at most two blocks.
        return factors + [
            (math.lcm(*range(1, (spec.most_tied or 1) + 1)), 2) for spec in self.specs
        ]

    @property
    def _denominator_bits(self) -> int:
        uneven = (
            0 if all(spec.most_tied for spec in self.specs) else 4 * self.request.m**2
        )
        if rough := self.expansions.rough_size:
            sizes = (
                rough.sizes
                if rough.samples == 1
                else [self.request.m] * len(rough.sizes)
            )
            factors = list(zip(self.states.totals, sizes, strict=True))
        else:
            factors = self._denominator_factors
        return (
            uneven
            + sum(math.ceil(64 * math.log2(base)) * n for base, n in factors) // 64
        )

    @cached_property
    def compilation(self) -> Compilation | None:
        plain, _ = self.costs
        return (
            self.request.compilation(self.name, plain.nanoseconds)
            if self.cost().compiles
            else None
        )

    def prepare(self, seconds: float) -> int:
        """See `Method.prepare`."""
        cost = self.cost()
        timed = 0
        seconds = trial_seconds(seconds, cost.nanoseconds, cost.compiles) / len(
            self.specs
        )
        for spec, fitted in zip(self.specs, self._fitted, strict=True):
            if spec.examine:
                workload = Workload(
                    fitted,
                    fitted * spec.candidates.shape[0],
                    cost.compiles and spec.compilable,
                )
                timed += spec.examine(trial_sets(self.request), workload, seconds)
        return timed

    def recipe(self) -> Recipe:
        return {
            "layout": 1,
            "arithmetic": arithmetic_name(self.request.exact, self.cost().compiles),
        }

    def follow(self, recipe: Recipe) -> None:
        if recipe["layout"] != 1:
            raise CannotResume(
                "holds sums in a layout that only a later exactloo knows"
            )
        self.compiles = recipe["arithmetic"] == arithmetic_name(
            self.request.exact, True
        )

    # The answer.

    def run(self, runner: Runner) -> DirectMoments:
        sums = Sums(self.tasks, self.states)
        compiled = self.cost().compiles and not (
            self.compilation and self.compilation.skipped
        )
        if not self.request.exact:
            return sums.moments(
                map(
                    Fraction,
                    self._pass(sums, Backend(Floats(), compiled, False), runner),
                )
            )
        if not compiled:
            rationals = self._pass(sums, Backend(Rationals(), False, False), runner)
            return sums.moments(
                Fraction(int(each.numerator), int(each.denominator))
                for each in rationals
            )
        denominator = math.prod(
            base**exponent for base, exponent in self._denominator_factors
        )
        most_tied = max(spec.most_tied or 1 for spec in self.specs)

        def modulo(primes: tuple[int, ...]) -> tuple[Array, Array]:
            residues = Residues.modulo(primes, most_tied)
            with runner.stage(1 / passes_for(denominator.bit_length())):
                values = runner.step(
                    lambda: self._pass(sums, Backend(residues, True, False), runner)
                )
            return np.arange(len(values)), residues.plain(values)

        return sums.moments(
            Fraction(top, denominator)
            for top in exact_numerators(modulo, denominator)[1]
        )

    def _pass(self, sums: Sums, backend: Backend, runner: Runner) -> Array:
        """The bare values of all products, group after group."""
        groups = list(sums.products.items())
        times = [work.nanoseconds for work in self._work_by_group]
        tables = Tables(self.request, self.states, list(sums.losses), backend, runner)
        last_use = {
            (channel.learner, channel.trained): index
            for index, (_, products) in enumerate(groups)
            for product in products
            for channel, _ in product
        }

        def advance(index: int, found: list[Array]) -> list[Array]:
            tables.keep_fits({fit for fit, last in last_use.items() if last >= index})
            return [*found, tables.sums(*groups[index], times[index])]

        shares = [
            work.nanoseconds + work.calls * _CALL_NANOSECONDS
            for work in self._work_by_group
        ]
        total = sum(shares)
        return np.concatenate(
            runner.stepwise(advance, list[Array](), [share / total for share in shares])
        )
