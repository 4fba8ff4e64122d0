"""The lattice method: which requests it serves, their work, and its passes.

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
from exactloo.methods.lattice.sums import Loss, Sums, Task, Tasks
from exactloo.methods.lattice.tables import MOST_CANDIDATES, Tables, fit_steps_of
from exactloo.methods.shared.backend import Backend
from exactloo.methods.shared.events import (
    EVENT_SCOPE,
    Expansions,
    RoughSize,
    Sizes,
    minus,
    require_linear,
)
from exactloo.model.learners.learner import Workload
from exactloo.model.request import Request
from exactloo.model.trials import trial_seconds, trial_sets
from exactloo.runtime import prices
from exactloo.runtime.method import DirectMoments, Method, Recipe, Refusal
from exactloo.runtime.prices import Work
from exactloo.runtime.runner import Runner

_START_NANOSECONDS: Final = 1_500_000
"""Python's time for even the smallest pass."""

_CALL_NANOSECONDS: Final = 50_000
"""Python's time for one call of a kernel."""


class PassSize(NamedTuple):
    """How large one pass is, or one group of a pass."""

    calls: int
    steps: int
    """Of the kernels, without the fits. In compiled floats a step is a nanosecond."""
    numbers: int
    """The most that are in memory at once."""
    other_bytes: int


class _Channels(NamedTuple):
    """For estimates: the channels of one test, which differ only in the tested cell."""

    loss: Loss
    trained: Sizes
    own: Sizes
    stratum: int
    number: int


class Lattice(Method[DirectMoments]):
    """The moments of any learners that ignore the order of their sample."""

    name = "lattice"
    scope = EVENT_SCOPE

    def __init__(self, request: Request, recipe: Recipe | None = None) -> None:
        super().__init__(request, recipe)
        self.specs = request.specs
        if request.is_ordered or self.specs[0].squared:
            raise Refusal(
                "it needs learners that pick labels, and ignore the order of their "
                "sample"
            )
        if any(spec.candidates.shape[1] > MOST_CANDIDATES for spec in self.specs):
            raise Refusal(f"it takes at most {MOST_CANDIDATES} hypotheses or labels")
        require_linear(request)
        self.expansions = Expansions(request)
        strata = self.expansions.strata
        self.states = States(self.specs, strata, request.domain.shape, request.m + 1)
        self.tasks = Tasks(self.expansions)
        if not self.states.fits_in_words and self.cost().is_possible:
            raise Refusal(
                "it needs the coordinates of a state to fit in 62 bits together"
            )

    # The work.

    def work(self) -> Work:
        request = self.request
        size = self._pass_size()
        points = len(request.domain.points)
        fit_steps = 0
        in_python = _START_NANOSECONDS + size.calls * _CALL_NANOSECONDS
        training = 0
        other_bytes = size.other_bytes
        for spec, fits in zip(self.specs, self._fitted, strict=True):
            steps = fits * fit_steps_of(spec, points)
            if spec.compilable:
                fit_steps += steps
            else:
                in_python += steps * prices.PYTHON_SLOWNESS
            training += fits * spec.training_nanoseconds(request.m)
            if spec.remembers_fits:  # Such a learner remembers each fit.
                other_bytes += fits * (300 + 16 * len(request.cells))
        units = {
            prices.MASS_STEP: size.steps,
            prices.FIT_STEP: fit_steps,
            prices.EACH_PASS: in_python,
            prices.PYTHON: training,
        }
        has_own_rule = any(spec.has_own_function for spec in self.specs)
        return Work(
            sum(self._fitted),
            units,
            bits=self._denominator_bits if request.exact else 0,
            numbers=size.numbers,
            other_bytes=other_bytes,
            can_compile=self._has_fair_coins or not request.exact,
            patience=prices.RULE_PATIENCE if has_own_rule else None,
        )

    @property
    def _has_fair_coins(self) -> bool:
        """Whether the coins' denominators are known beforehand, as residues need."""
        return all(spec.most_tied for spec in self.specs)

    @cached_property
    def _fitted(self) -> list[int]:
        """`[learner]`: how many states it is fitted on."""
        if rough := self.expansions.rough_size:
            layers = rough.fold + 2 * rough.samples
            return [layers * self.states.count(rough.sizes)] * len(self.specs)
        return [sum(map(self.states.count, some)) for some in self.tasks.training_sizes]

    def _pass_size(self) -> PassSize:
        if rough := self.expansions.rough_size:
            return self._rough_pass_size(rough)
        fit_bytes = 0
        learners = zip(self.specs, self.tasks.training_sizes, self._fitted, strict=True)
        for spec, training_sizes, fitted in learners:
            blocks, candidates = spec.candidates.shape
            largest = max(map(self.states.count, training_sizes), default=0)
            block_bytes = 2  # A winner, and then any coin.
            if spec.most_tied != 1:
                block_bytes += 8 * candidates
            fit_bytes += min(fitted, 3 * largest) * blocks * block_bytes
        groups = self._group_sizes
        return PassSize(
            calls=sum(group.calls for group in groups),
            steps=sum(group.steps for group in groups),
            numbers=max(group.numbers for group in groups),
            other_bytes=max(group.other_bytes for group in groups) + fit_bytes,
        )

    def _rough_pass_size(self, rough: RoughSize) -> PassSize:
        """The size when the events are too many to list. The constants are measured."""
        states = self.states.count(rough.sizes)
        averagings = rough.steps * len(self.specs) ** 2
        tossing = [spec for spec in self.specs if spec.most_tied != 1]
        coin_weights = sum(math.prod(spec.candidates.shape) for spec in tossing)
        return PassSize(
            calls=6 * averagings,
            steps=2 * averagings * len(self.request.cells) * states,
            numbers=7 * states,
            other_bytes=(30 + 24 * coin_weights) * states,
        )

    @cached_property
    def _group_sizes(self) -> list[PassSize]:
        sizes = []
        earlier = (0,) * len(self.expansions.strata)
        for common, tasks in self.tasks.groups.items():
            sizes.append(self._group_size(earlier, common, tasks))
            earlier = common
        return sizes

    def _group_size(self, earlier: Sizes, common: Sizes, tasks: list[Task]) -> PassSize:
        """The size of one group. The constants are measured.

        `earlier` is the size of the group before, whose law is grown into this group's.
        """
        states = self.states
        strata = len(self.expansions.strata)
        rank = states.dimensions
        size = states.count(common)
        kinds = max(map(len, states.kinds))
        line_length = 1 + sum(common) // (rank * strata)
        # The steps for one state, when one example is added or averaged over.
        per_example = 2 + kinds * (2 + 24 // line_length) // 5

        # Growing the law.
        if common[:-1] == earlier[:-1]:
            examples = sum(common) - sum(earlier)
        else:
            examples = common[-1] + 1
        full_layers = min(examples, common[-1] // (rank + 1) + 1)
        steps = size * full_layers * (per_example + 3 * kinds // line_length)
        calls = 2 * examples

        # Summing the products.
        is_kept = {}
        for task in tasks:
            cases = self._cases(task)
            steps += cases * size * (1 + 10 // line_length)
            calls += cases
            for channels in self._channels(task, cases):
                is_kept[channels] = cases > channels.number

        # Filling the channels.
        largest = size
        held = 0
        layer_bytes = 0
        for channels, kept in is_kept.items():
            own = sum(channels.own)
            top = states.count(channels.trained)
            bottom = states.count(minus(channels.trained, channels.own))
            blocks = self.specs[channels.loss.learner].candidates.shape[0]
            averaging = own * per_example * (top + bottom) // 2
            steps += channels.number * (top * (1 + blocks) + averaging)
            calls += channels.number * (1 + own)
            largest = max(largest, top)
            if kept:
                held = max(held, channels.number * bottom)
            in_lines = 24 * (top + bottom) * (2 + own) // (2 * line_length)
            layer_bytes = max(layer_bytes, in_lines)
        numbers = size + 3 * largest + held * len(self.specs) * strata
        return PassSize(calls, steps, numbers, layer_bytes)

    def _cases(self, task: Task) -> int:
        """In how many ways the cells of a task's listed examples can be chosen."""
        strata = self.expansions.strata
        return math.prod(len(strata[task.event.strata[tag]]) for tag in task.listed)

    def _channels(self, task: Task, cases: int) -> list[_Channels]:
        event = task.event
        shares_coins = task.shares_coins
        listed = task.listed
        found = []
        for test, loss in task.tests:
            stratum = event.strata[test.example]
            cells = self.expansions.strata[stratum]
            if shares_coins:
                number = cases
            elif test.example not in listed:
                number = 1
            elif self.tasks.goes_by_point(test):
                number = len({cell.point for cell in cells})
            else:
                number = len(cells)
            trained = event.trained(test)
            found.append(_Channels(loss, trained, test.own, stratum, number))
            if shares_coins:  # One channel then holds the product of both losses.
                break
        return found

    @cached_property
    def _denominator_factors(self) -> list[tuple[int, int]]:
        """Bases and exponents of a denominator of all products, under fair coins."""
        events = [task.event for tasks in self.tasks.groups.values() for task in tasks]
        factors = [(self.tasks.largest_loss, 2)]
        for stratum, total in enumerate(self.states.totals):
            untagged = max(
                event.common[stratum]
                + event.one.own[stratum]
                + event.other.own[stratum]
                for event in events
            )
            factors.append((total, untagged + 2))
        # Each term of a product has the coins of at most two blocks.
        for spec in self.specs:
            most_tied = spec.most_tied or 1
            factors.append((math.lcm(*range(1, most_tied + 1)), 2))
        return factors

    @property
    def _denominator_bits(self) -> int:
        if rough := self.expansions.rough_size:
            factors = list(zip(self.states.totals, rough.largest, strict=True))
        else:
            factors = self._denominator_factors
        # In 64ths of a bit, since an exponent may exceed any float.
        bits = sum(math.ceil(64 * math.log2(base)) * n for base, n in factors) // 64
        if not self._has_fair_coins:
            bits += 4 * self.request.m**2
        return bits

    @cached_property
    def compilation(self) -> Compilation | None:
        if not self.cost().compiles:
            return None
        return self.request.compilation(self.name, self.python_nanoseconds)

    def prepare(self, seconds: float) -> int:
        cost = self.cost()
        seconds = trial_seconds(seconds, cost.nanoseconds, cost.compiles)
        seconds /= len(self.specs)
        timed = 0
        for spec, fits in zip(self.specs, self._fitted, strict=True):
            if spec.user_code:
                blocks = spec.candidates.shape[0]
                compiled = cost.compiles and spec.compilable
                workload = Workload(fits, fits * blocks, compiled)
                timed += spec.user_code.examine(
                    trial_sets(self.request), workload, seconds
                )
        return timed

    def recipe(self) -> Recipe:
        return {"layout": self.layout, "arithmetic": self.arithmetic_name}

    # The answer.

    def run(self, runner: Runner) -> DirectMoments:
        sums = Sums(self.tasks, self.states)
        compiled = self.runs_compiled
        if not self.request.exact:
            backend = Backend(Floats(), compiled, in_strips=False)
            return sums.moments(map(Fraction, self._pass(sums, backend, runner)))
        if compiled:
            return sums.moments(self._by_residues(sums, runner))
        backend = Backend(Rationals(), compiled=False, in_strips=False)
        return sums.moments(
            Fraction(int(value.numerator), int(value.denominator))
            for value in self._pass(sums, backend, runner)
        )

    def _by_residues(self, sums: Sums, runner: Runner) -> list[Fraction]:
        """The exact values of all products, from as many passes as they need."""
        denominator = math.prod(base**n for base, n in self._denominator_factors)
        share = 1 / passes_for(denominator.bit_length())
        most_tied = max(spec.most_tied or 1 for spec in self.specs)

        def modulo(primes: tuple[int, ...]) -> tuple[Array, Array]:
            residues = Residues.modulo(primes, most_tied)
            backend = Backend(residues, compiled=True, in_strips=False)
            with runner.stage(share):
                values = runner.step(lambda: self._pass(sums, backend, runner))
            return np.arange(len(values)), residues.plain(values)

        _, numerators = exact_numerators(modulo, denominator)
        return [Fraction(numerator, denominator) for numerator in numerators]

    def _pass(self, sums: Sums, backend: Backend, runner: Runner) -> Array:
        """The bare values of all products, group after group."""
        groups = list(sums.products.items())
        sizes = self._group_sizes
        tables = Tables(self.request, self.states, list(sums.losses), backend, runner)
        last_use = {}
        for index, (_, products) in enumerate(groups):
            for product in products:
                for channel, _ in product:
                    last_use[channel.learner, channel.trained] = index

        def advance(index: int, found: list[Array]) -> list[Array]:
            tables.keep_fits({fit for fit, last in last_use.items() if last >= index})
            common, products = groups[index]
            return [*found, tables.sums(common, products, sizes[index].steps)]

        times = [size.steps + size.calls * _CALL_NANOSECONDS for size in sizes]
        total = sum(times)
        shares = [time / total for time in times]
        return np.concatenate(runner.stepwise(advance, list[Array](), shares))
