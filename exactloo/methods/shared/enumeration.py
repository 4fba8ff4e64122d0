"""One pass of an enumeration, in one arithmetic: cutting its chunks, and running the kernel on each."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, Final, NamedTuple

import numpy as np

from exactloo.arithmetic.arithmetic import Arithmetic
from exactloo.arithmetic.floats import LEAST, Floats
from exactloo.arithmetic.rationals import Rationals, over_one_denominator
from exactloo.arithmetic.remaindering import exact_numerators, passes_for
from exactloo.arithmetic.residues import Residues
from exactloo.base.arrays import scratch
from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError
from exactloo.jit.compiling import native
from exactloo.methods.shared.accumulator import Accumulator, Full, PythonAccumulator, Totals
from exactloo.methods.shared.keys import Keys, Steps
from exactloo.methods.shared.method import PATIENCE, ROW_BYTES, WORD, Cost, Method, Rows, arithmetic_name
from exactloo.methods.shared.recorder import CoinRecorder, Coins, Recorder
from exactloo.methods.shared.sizes import (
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
from exactloo.runtime.checkpoint import Recipe
from exactloo.runtime.runner import Runner, chunks_for


class Workspace(NamedTuple):
    """What one chunk works with."""

    recorder: Recorder
    rule: Rule
    dtype: Any
    """Of the weights that a fit gives."""
    compiled: bool
    ranks: range
    halt: Array
    done: Array
    """`[0]`: how many ranks the kernel has got through, or a few less, so that a failure can be found."""


ArgumentMaker = Callable[[Workspace], tuple[Any, ...]]


@dataclass
class Pass:
    """The whole walk in one arithmetic, as a job for the runtime."""

    method: "Enumeration"
    chunks: int
    """As many for each part of the walk."""
    compiled: bool
    primes: tuple[int, ...] = ()
    room: int = 2**12
    """The slots that a chunk starts with. It grows when they run out, and never affects a result."""

    def __post_init__(self) -> None:
        self.machine_code: Callable[..., None] | None = None

    @classmethod
    def of(cls, method: "Enumeration", nanoseconds: int, compiled: bool, primes: tuple[int, ...]) -> "Pass":
        """Cut for a walk that takes so long."""
        units = method.units()
        pieces = min(-(-chunks_for(nanoseconds) // len(units)), max(units))
        return cls(method, pieces * len(units), compiled, primes)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    @property
    def pieces(self) -> int:
        """The chunks of each part."""
        return self.chunks // len(self.units)

    @cached_property
    def units(self) -> list[int]:
        return self.method.units()

    @cached_property
    def arithmetic(self) -> Arithmetic:
        if self.primes:
            return Residues.modulo(self.primes, self.method.candidates.shape[1])
        return Rationals() if self.method.request.exact else Floats()

    @cached_property
    def argument_makers(self) -> list[ArgumentMaker]:
        return [self.method.argument_makers(part, self.arithmetic) for part in range(len(self.units))]

    def merge(self, earlier: Totals, later: Totals) -> Totals:
        return Totals(*earlier).merged(Totals(*later), self.arithmetic)  # A checkpoint gives plain tuples.

    def run(self, chunk: int, halt: Array) -> Totals:
        part, piece = divmod(chunk, self.pieces)
        ranks = self.method.cut(self.units[part], piece, self.pieces)
        while True:
            room = self.room
            workspace = self._workspace(ranks, halt, room)
            try:
                self._walk(part, workspace)
            except Full:
                self.room = max(self.room, 4 * room)
            else:
                totals: Totals = workspace.recorder.accumulator.totals()
                return totals

    def _walk(self, part: int, workspace: Workspace) -> None:
        if not workspace.ranks:
            return
        kernel, arguments = type(self.method).kernel, self.argument_makers[part](workspace)
        if not workspace.compiled:
            return kernel(*arguments)
        if self.machine_code is None:  # Looking it up takes a good part of a short chunk's time.
            self.machine_code = native(kernel, arguments)
        try:
            self.machine_code(*arguments)
        except Exception as error:
            if isinstance(error, Full) or not self.method.request.spec.compile_rule:
                raise
            # Machine code cannot say which sample a user's rule failed on. Python, from that rank on, can.
            self._rehearse(part, workspace.ranks[workspace.done[0] :], workspace.halt)
            raise ExactlooError(f"the rule raised {error!r}, but not when it was called again") from error

    def _rehearse(self, part: int, ranks: range, halt: Array) -> None:
        """Walk these ranks as Python, for the sake of the error that this raises."""
        finder = Pass(self.method, self.chunks, False)
        finder._walk(part, finder._workspace(ranks, halt, self.room))

    def _workspace(self, ranks: range, halt: Array, room: int) -> Workspace:
        method, spec = self.method, self.method.request.spec
        rule = method.native_rule if self.compiled else spec.rule
        dtype = np.int64 if spec.most_tied else object if method.request.exact else np.float64
        return Workspace(self._recorder(room), rule, dtype, self.compiled, ranks, halt, scratch(1))

    def _recorder(self, room: int) -> Recorder:
        method, arithmetic, keys = self.method, self.arithmetic, self.method.keys.size
        slots = 4 * room if keys <= 4 * room else room  # More are allowed if that spares the hashing.
        accumulator = (
            Accumulator.of(arithmetic, keys, slots) if self.compiled else PythonAccumulator(arithmetic)
        )
        if method.request.spec.most_tied == 1:
            return Recorder(arithmetic, method.candidates, method.steps, accumulator, None)
        terms = min(keys, room // 16)
        coins = Coins.of(arithmetic, method.request.m, terms, terms, method.steps.true.dtype)
        return CoinRecorder(arithmetic, method.candidates, method.steps, accumulator, coins)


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


class Enumeration(Method):
    """An engine whose kernel walks through ranked units of work, and records them in a ledger."""

    kernel: ClassVar[Callable[..., None]]
    may_interpret: ClassVar[bool] = True
    """Whether a small job may run as Python."""

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.candidates: Listed | Pointwise = request.spec.candidates
        self.compiles: bool | None = None
        """Whether the kernel is compiled, if that is not left to the estimate."""

    @abstractmethod
    def size(self) -> Size: ...

    @abstractmethod
    def units(self) -> list[int]:
        """How many ranks each part of the walk has."""

    @abstractmethod
    def argument_makers(self, part: int, arithmetic: Arithmetic) -> ArgumentMaker:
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
        request, spec = self.request, self.request.spec
        steps, nanoseconds, numbers = self.size()
        bits = denominator_bits(request) if request.exact else 0
        outcomes = min(self.key_count, steps * coin_outcomes(request))
        summed = summed_bits(request, steps)
        answer = outcomes * (ROW_BYTES + (bits + summed) // 2)
        finishing = 100_000 + outcomes * (30 + bits) // 10
        if spec.training:
            remembered = training_sets(request, steps)
            finishing += remembered * spec.training(request.m)
            answer += remembered * (250 + 16 * (request.m if spec.ordered else len(request.cells)))
        slowness = PYTHON_SLOWNESS + bits * math.isqrt(bits) // 100 + summing_slowness(request, summed)
        plain = Cost(steps, nanoseconds * slowness + finishing, answer + numbers * (64 + bits // 4), False)
        if not spec.compilable or self.key_count >= WORD or (request.exact and not spec.most_tied):
            return plain
        if request.exact:
            nanoseconds = passes_for(bits) * (nanoseconds * 3 // 2 + numbers * 100 + 500_000)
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
        return _RULE_PATIENCE if self.request.spec.compile_rule else PATIENCE

    def recipe(self) -> Recipe:
        return super().recipe() | {"arithmetic": arithmetic_name(self.request.exact, self.cost().compiles)}

    def follow(self, recipe: Recipe) -> None:
        super().follow(recipe)
        self.compiles = recipe["arithmetic"] == arithmetic_name(self.request.exact, True)

    def prepare(self, seconds: float) -> int:
        request, examine = self.request, self.request.spec.examine
        if examine is None:
            return 0
        cost = self.cost()
        passes = passes_for(denominator_bits(request)) if request.exact and cost.compiles else 1
        argument_makers = passes * cost.steps * self.fits_per_step()
        workload = Workload(training_sets(request, cost.steps), argument_makers, cost.compiles)
        return examine(trial_sets(request), workload, trial_seconds(seconds, cost.nanoseconds, cost.compiles))

    @cached_property
    def native_rule(self) -> Rule:
        return self.request.spec.native_rule()

    def make_pass(self, nanoseconds: int, compiled: bool, primes: tuple[int, ...] = ()) -> Pass:
        return Pass.of(self, nanoseconds, compiled, primes)

    def run(self, runner: Runner) -> Rows:
        request, cost = self.request, self.cost()
        self.check_ranks(max(self.units()))
        if request.exact and cost.compiles:
            denominator = denominator_of(request)
            passes = passes_for(denominator.bit_length())

            def modulo(primes: tuple[int, ...]) -> tuple[Array, Array]:
                job = self.make_pass(cost.nanoseconds // passes, True, primes)
                assert isinstance(job.arithmetic, Residues)
                _ = job.argument_makers  # An unusable prime shows here, before any chunk has started.
                keys, masses = runner.run(job, 1 / passes)
                return keys, job.arithmetic.plain(masses)

            keys, numerators = exact_numerators(modulo, denominator)
            return Rows(self.keys.columns(keys), numerators, denominator)
        keys, masses = runner.run(self.make_pass(cost.nanoseconds, cost.compiles))
        if request.exact:
            return Rows(self.keys.columns(keys), *over_one_denominator(masses))
        return Rows(self.keys.columns(keys[masses > LEAST]), masses[masses > LEAST], None)
