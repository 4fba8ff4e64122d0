"""What the engines that walk through samples share: their costs, and the rounds that a result needs."""

import math
from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import ClassVar, Final, NamedTuple

import numpy as np

from exactloo.base.column import Array
from exactloo.engines.engine import PATIENCE, ROW_BYTES, WORD, Cost, Engine, Rows, arithmetic_name
from exactloo.engines.keys import Keys, Steps
from exactloo.engines.rounds import Calls, Round
from exactloo.engines.sizes import (
    block_fits,
    coin_outcomes,
    denominator_bits,
    denominator_of,
    summed_bits,
    summing_slowness,
    training_sets,
)
from exactloo.model.learners.learner import Listed, Pointwise, Rule, Workload
from exactloo.model.request import Request
from exactloo.model.trials import trial_seconds, trial_sets
from exactloo.numerics.arithmetic import Arithmetic
from exactloo.numerics.floats import LEAST
from exactloo.numerics.rationals import over_one_denominator
from exactloo.numerics.remaindering import exact_numerators, rounds_for
from exactloo.numerics.residues import Residues
from exactloo.runtime.checkpoint import Recipe
from exactloo.runtime.runner import Runner

PYTHON_SLOWNESS: Final = 400
"""How many times slower a kernel runs as plain Python."""

_RULE_PATIENCE: Final = 15 * PATIENCE
"""A kernel with a user's rule inside is compiled anew in every process, so Python is given longer."""


class Size(NamedTuple):
    """How large a walk is."""

    steps: int
    nanoseconds: int
    """Compiled, in floats."""
    numbers: int
    """In its tables and scratch arrays."""


class Enumeration(Engine):
    """An engine whose kernel walks through ranked units of work, and records them in a ledger."""

    kernel: ClassVar[Callable[..., None]]
    may_interpret: ClassVar[bool] = True
    """Whether a small job may run as Python."""

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.candidates: Listed | Pointwise = request.fitting.candidates
        self.compiles: bool | None = None
        """Whether the kernel is compiled, if that is not left to the estimate."""

    @abstractmethod
    def size(self) -> Size: ...

    @abstractmethod
    def units(self) -> list[int]:
        """How many ranks each part of the walk has."""

    @abstractmethod
    def calls(self, part: int, arithmetic: Arithmetic) -> Calls:
        """Build a part's tables, and return what makes the kernel's arguments for a chunk."""

    def fits_per_step(self) -> int:
        """About how often one of `Size.steps` calls the learner's rule."""
        return block_fits(self.request)

    def cut(self, units: int, piece: int, pieces: int) -> range:
        """The ranks of one chunk."""
        return range(units * piece // pieces, units * (piece + 1) // pieces)

    @cached_property
    def keys(self) -> Keys:
        return Keys(self.request, self.candidates)

    @cached_property
    def steps(self) -> Steps:
        return self.keys.steps(np.int64 if self.keys.size < WORD else object)

    @cached_property
    def key_count(self) -> int:
        """For estimates. Laying keys out can take a second, which a hopeless job need not wait for."""
        return self.keys.size if max(self.units()) < WORD else min(self.request.m, WORD // 2) + 1

    def cost(self) -> Cost:
        request, fitting = self.request, self.request.fitting
        steps, nanoseconds, numbers = self.size()
        bits = denominator_bits(request) if request.exact else 0
        outcomes = min(self.key_count, steps * coin_outcomes(request))
        summed = summed_bits(request, steps)
        answer = outcomes * (ROW_BYTES + (bits + summed) // 2)
        finishing = 100_000 + outcomes * (30 + bits) // 10
        if fitting.training:
            remembered = training_sets(request, steps)
            finishing += remembered * fitting.training(request.m)
            answer += remembered * (250 + 16 * (request.m if fitting.ordered else len(request.cells)))
        slowness = PYTHON_SLOWNESS + bits * math.isqrt(bits) // 100 + summing_slowness(request, summed)
        plain = Cost(steps, nanoseconds * slowness + finishing, answer + numbers * (64 + bits // 4), False)
        if not fitting.compilable or self.key_count >= WORD or (request.exact and not fitting.most_tied):
            return plain
        if request.exact:
            nanoseconds = rounds_for(bits) * (nanoseconds * 3 // 2 + numbers * 100 + 500_000)
        else:
            cells = len(request.cells) + 1  # Each has a table of the Poisson terms that do not underflow.
            nanoseconds += numbers * 20 + cells * min(request.m, 75 * math.isqrt(request.m // cells)) * 1500
        compiled = Cost(
            steps, nanoseconds + finishing + 500_000, answer + numbers * (160 if bits else 16), True
        )
        if self.compiles is not None:
            return compiled if self.compiles else plain
        quick = plain.nanoseconds < compiled.nanoseconds + self.patience
        return plain if quick and self.may_interpret else compiled

    @property
    def patience(self) -> int:
        """How much longer plain Python may take, to spare compiling."""
        return _RULE_PATIENCE if self.request.fitting.compile_rule else PATIENCE

    def recipe(self) -> Recipe:
        return super().recipe() | {"arithmetic": arithmetic_name(self.request.exact, self.cost().compiles)}

    def follow(self, recipe: Recipe) -> None:
        super().follow(recipe)
        self.compiles = recipe["arithmetic"] == arithmetic_name(self.request.exact, True)

    def prepare(self, seconds: float) -> int:
        request, examine = self.request, self.request.fitting.examine
        if examine is None:
            return 0
        cost = self.cost()
        passes = rounds_for(denominator_bits(request)) if request.exact and cost.compiles else 1
        calls = passes * cost.steps * self.fits_per_step()
        workload = Workload(training_sets(request, cost.steps), calls, cost.compiles)
        return examine(trial_sets(request), workload, trial_seconds(seconds, cost.nanoseconds, cost.compiles))

    @cached_property
    def native_rule(self) -> Rule:
        return self.request.fitting.native_rule()

    def round(self, nanoseconds: int, compiled: bool, primes: tuple[int, ...] = ()) -> Round:
        return Round.of(self, nanoseconds, compiled, primes)

    def run(self, runner: Runner) -> Rows:
        request, cost = self.request, self.cost()
        self.check_ranks(max(self.units()))
        if request.exact and cost.compiles:
            denominator = denominator_of(request)
            rounds = rounds_for(denominator.bit_length())

            def modulo(primes: tuple[int, ...]) -> tuple[Array, Array]:
                job = self.round(cost.nanoseconds // rounds, True, primes)
                assert isinstance(job.arithmetic, Residues)
                _ = job.calls  # An unusable prime shows here, before any chunk has started.
                keys, masses = runner.run(job, 1 / rounds)
                return keys, job.arithmetic.plain(masses)

            keys, numerators = exact_numerators(modulo, denominator)
            return Rows(self.keys.columns(keys), numerators, denominator)
        keys, masses = runner.run(self.round(cost.nanoseconds, cost.compiles))
        if request.exact:
            return Rows(self.keys.columns(keys), *over_one_denominator(masses))
        return Rows(self.keys.columns(keys[masses > LEAST]), masses[masses > LEAST], None)
