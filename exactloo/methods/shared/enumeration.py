"""What the `sequences`, `counts` and `margins` methods share: running a kernel over
numbered items.

Each of these methods is an `Enumeration`. Its items (samples, count vectors, or lines
of margins) are numbered by *rank*, and a *chunk* is a range of ranks. A run goes like
this:

1. `Enumeration.run` picks the arithmetic, and hands the runner a `Pass`: all the
chunks, in that arithmetic.
   Floats and rationals take one pass. Residues take one pass for every eight primes.
2. For each chunk, `Pass.run` makes a `Workspace`, asks the method for the kernel's
arguments, and calls the
   kernel, as Python or as machine code.
3. The kernel hands each item to a visitor, which makes the fits. The workspace's
recorder turns the fits into
   a key, and its accumulator adds the item's probability under that key. (`margins` forms most keys itself.)
4. The runner merges the `Totals` of the chunks, and `Keys.columns` turns the keys into
values of quantities.
"""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, Final, NamedTuple

import numpy as np

from exactloo.arithmetic.floats import LEAST, Floats
from exactloo.arithmetic.interface import Arithmetic
from exactloo.arithmetic.rationals import Rationals, over_one_denominator
from exactloo.arithmetic.residues import Residues, exact_numerators, passes_for
from exactloo.base.arrays import scratch
from exactloo.base.column import Array, Column
from exactloo.base.counting import COUNTLESS
from exactloo.base.errors import unrepeated
from exactloo.jit.compiling import native
from exactloo.jit.first_use import Compilation
from exactloo.methods.shared.accumulator import (
    Accumulator,
    Full,
    PythonAccumulator,
    Totals,
)
from exactloo.methods.shared.keys import Keys, Steps
from exactloo.methods.shared.method import (
    PATIENCE,
    ROW_BYTES,
    WORD,
    Cost,
    Method,
    Rows,
    arithmetic_name,
    planned,
)
from exactloo.methods.shared.recorder import CoinRecorder, Coins, Recorder
from exactloo.methods.shared.sizes import (
    block_fits,
    coin_outcomes,
    denominator_bits,
    denominator_of,
    long_run_in_python,
    most_flips,
    summed_bits,
    summing_slowness,
    training_sets,
)
from exactloo.model.learners.learner import Listed, Pointwise, Room, Rule, Workload
from exactloo.model.request import Request
from exactloo.model.statistics import Examples
from exactloo.model.trials import trial_seconds, trial_sets
from exactloo.runtime.checkpoint import Recipe
from exactloo.runtime.runner import Runner, chunks_for

PYTHON_SLOWNESS: Final = 400
"""How many times slower a kernel runs as plain Python."""

RULE_PATIENCE: Final = 15 * PATIENCE
"""A kernel with a user's rule inside is compiled anew in every process, so Python is
given longer."""

_BRIEF: Final = 4_000_000
"""Nanoseconds. Starting threads takes about a tenth of this."""


class Size(NamedTuple):
    """How large an enumeration is. `Enumeration.cost` makes the estimate for each
    arithmetic from this."""

    steps: int
    nanoseconds: int
    """The time of the compiled kernel, in floats."""
    numbers: int
    """How many numbers its tables and scratch arrays hold."""
    products: int = 0
    """Steps of another kind, which fit nothing: the products of polynomials."""


class Workspace(NamedTuple):
    """What the kernel gets for one chunk, whichever the method. No two threads share a
    workspace."""

    recorder: Recorder
    loo_recorder: Recorder | None
    """If leave-one-out is made beside another estimator: the same recorder, with the
    steps of that."""
    rule: Rule
    dtype: Any
    """The type of the weights in a fit's coin."""
    compiled: bool
    room: int
    """How many entries a growing table should have. A kernel that needs more raises
    `Full`."""
    ranks: range
    halt: Array
    """`[0]`: the runner sets this flag to make the kernel return at once, as after
    Ctrl-C."""
    done: Array
    """`[0]`: how many ranks the kernel has got through, or a few less, so that a
    failure can be found."""


ArgumentMaker = Callable[[Workspace], tuple[Any, ...]]
"""Makes the kernel's arguments for one chunk."""


class Enumeration(Method):
    """A method whose kernel goes through numbered items, and records each under its
    key."""

    kernel: ClassVar[Callable[..., None]]
    may_interpret: ClassVar[bool] = True
    """Whether a small job may run as Python."""

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.candidates: Listed | Pointwise = request.spec.candidates
        self.compiles: bool | None = None
        """Whether to compile, if a checkpoint's recipe says so. None leaves that to the
        estimate."""

    @abstractmethod
    def size(self) -> Size:
        """The size of the whole enumeration."""

    @abstractmethod
    def rank_counts(self) -> list[int]:
        """How many ranks each `Part` of the samples has."""

    @abstractmethod
    def argument_maker(self, part: int, arithmetic: Arithmetic) -> ArgumentMaker:
        """Build the tables that a part's chunks share, and return what makes each
        chunk's arguments."""

    @cached_property
    def _size(self) -> Size:
        return self.size()

    @cached_property
    def ranks(self) -> int:
        """Of all parts together."""
        return sum(self.rank_counts())

    def fits_per_step(self) -> int:
        """About how often one of `Size.steps` calls the learner's rule."""
        return block_fits(self.request)

    def cut(self, ranks: int, piece: int, pieces: int) -> range:
        """The ranks of one chunk, where a part with this many `ranks` is cut into
        `pieces` chunks."""
        return range(ranks * piece // pieces, ranks * (piece + 1) // pieces)

    def denominator(self) -> int:
        """A common denominator of the exact masses, if the learner's coins are fair."""
        return denominator_of(self.request)

    def denominator_bits(self) -> int:
        return denominator_bits(self.request)

    @cached_property
    def keys(self) -> Keys:
        return Keys(self.request, self.candidates)

    @cached_property
    def steps(self) -> Steps:
        return self.keys.steps(np.int64 if self.keys.size < WORD else object)

    @cached_property
    def loo_steps(self) -> Steps | None:
        return (
            self.keys.steps(self.steps.true.dtype, Examples.LEFT_OUT)
            if self.request.also_loo
            else None
        )

    @property
    def room(self) -> Room:
        return Room(self.request.m, self.request.spec.weight_type(self.request.exact))

    @cached_property
    def likely_keys(self) -> int:
        return self.keys.likely_size() if self.ranks < WORD else self.key_count

    @cached_property
    def key_count(self) -> int:
        """For estimates. Laying keys out can take a second, which a hopeless job need
        not wait for."""
        return (
            self.keys.size if self.ranks < WORD else min(self.request.m, WORD // 2) + 1
        )

    def cost(self) -> Cost:
        plain, compiled = self.costs
        if compiled is None:
            return plain
        return planned(
            plain,
            compiled,
            self.compiles if self.may_interpret else True,
            self.patience,
        )

    @cached_property
    def costs(self) -> tuple[Cost, Cost | None]:
        """As Python, and as machine code if the job can be compiled. The constants are
        measured."""
        request = self.request
        spec = self.request.spec
        steps, nanoseconds, numbers, products = self._size
        bits = self.denominator_bits() if request.exact else 0
        outcomes = min(self.likely_keys, steps * coin_outcomes(request))
        summed = summed_bits(request, steps)
        answer = outcomes * (ROW_BYTES + (bits + summed) // 2)
        finishing = 100_000 + outcomes * (30 + bits) // 10
        if spec.training:
            remembered = training_sets(request, steps)
            finishing += remembered * spec.training(request.m)
            answer += remembered * (
                250 + 16 * (request.m if spec.ordered else len(request.cells))
            )
        slowness = (
            PYTHON_SLOWNESS
            + bits * math.isqrt(bits) // 100
            + summing_slowness(request, summed)
        )
        all_steps = min(steps + products, max(steps, COUNTLESS))
        plain = Cost(
            all_steps,
            nanoseconds * slowness + finishing,
            answer + numbers * (64 + bits // 4),
            False,
        )
        if (
            not spec.compilable
            or self.key_count >= WORD
            or (request.exact and not spec.most_tied)
        ):
            return plain, None
        if request.exact:
            nanoseconds = passes_for(bits) * (
                nanoseconds * 3 // 2 + numbers * 100 + 500_000
            )
        else:
            # Each has a table of the Poisson terms that do not underflow.
            cells = len(request.cells) + 1
            nanoseconds += (
                numbers * 20
                + cells * min(request.m, 75 * math.isqrt(request.m // cells)) * 1500
            )
        memory = answer + numbers * (160 if bits else 16)
        return plain, Cost(all_steps, nanoseconds + finishing + 500_000, memory, True)

    @property
    def patience(self) -> int:
        """How many nanoseconds longer Python may take, before the plan is to
        compile."""
        return RULE_PATIENCE if self.request.spec.has_own_function else PATIENCE

    @cached_property
    def compilation(self) -> Compilation | None:
        if not (self.may_interpret and self.cost().compiles):
            return None
        return self.request.compilation(
            self.name, long_run_in_python(self.request, self.costs[0].nanoseconds)
        )

    def recipe(self) -> Recipe:
        return super().recipe() | {
            "arithmetic": arithmetic_name(self.request.exact, self.cost().compiles)
        }

    def follow(self, recipe: Recipe) -> None:
        super().follow(recipe)
        self.compiles = recipe["arithmetic"] == arithmetic_name(
            self.request.exact, True
        )

    def prepare(self, seconds: float) -> int:
        request = self.request
        examine = self.request.spec.examine
        if examine is None:
            return 0
        cost = self.cost()
        passes = (
            passes_for(self.denominator_bits())
            if request.exact and cost.compiles
            else 1
        )
        steps = self._size.steps
        calls = passes * steps * self.fits_per_step()
        workload = Workload(training_sets(request, steps), calls, cost.compiles)
        return examine(
            trial_sets(request),
            workload,
            trial_seconds(seconds, cost.nanoseconds, cost.compiles),
        )

    def accumulator(self, arithmetic: Arithmetic, room: int, compiled: bool) -> Any:
        """A new accumulator for one chunk."""
        keys = self.keys.size
        # More are allowed if that spares the hashing.
        slots = 4 * room if keys <= 4 * room else room
        return (
            Accumulator.of(arithmetic, keys, slots)
            if compiled
            else PythonAccumulator(arithmetic)
        )

    def columns(self, keys: Array) -> list[Column]:
        """The values of the quantities under these keys."""
        return self.keys.columns(keys)

    def make_pass(
        self, nanoseconds: int, compiled: bool, primes: tuple[int, ...] = ()
    ) -> "Pass":
        return Pass.of(self, nanoseconds, compiled, primes)

    def run(self, runner: Runner) -> Rows:
        exact = self.request.exact
        compiled = self.runs_compiled
        self.check_ranks(self.ranks)
        if exact and compiled:
            return self._run_in_residues(runner)
        keys, masses = runner.run(
            self.make_pass(self.cost().nanoseconds, compiled), brief=self._is_brief
        )
        if exact:
            return Rows(self.columns(keys), *over_one_denominator(masses))
        return Rows(self.columns(keys[masses > LEAST]), masses[masses > LEAST], None)

    @property
    def _is_brief(self) -> bool:
        """A user's rule may be far slower than its estimate, and only threads let
        Ctrl-C through."""
        return (
            self.cost().nanoseconds < _BRIEF and not self.request.spec.has_own_function
        )

    def _run_in_residues(self, runner: Runner) -> Rows:
        """Find the probabilities modulo enough primes, and rebuild their numerators
        from the residues."""
        denominator = self.denominator()
        passes = passes_for(denominator.bit_length())

        def modulo(primes: tuple[int, ...]) -> tuple[Array, Array]:
            job = self.make_pass(self.cost().nanoseconds // passes, True, primes)
            assert isinstance(job.arithmetic, Residues)
            # An unusable prime shows here, before any chunk has started.
            _ = job.argument_makers
            keys, masses = runner.run(job, 1 / passes, brief=self._is_brief)
            return keys, job.arithmetic.plain(masses)

        keys, numerators = exact_numerators(modulo, denominator)
        return Rows(self.columns(keys), numerators, denominator)


@dataclass
class Pass:
    """The whole enumeration in one arithmetic: the `Job` that the runner gets."""

    method: Enumeration
    chunks: int
    """Each part of the samples has equally many."""
    compiled: bool
    primes: tuple[int, ...] = ()
    """The moduli, if the arithmetic is residues."""
    room: int = 2**12
    """The slots that a chunk's accumulator starts with. Room grows when they run out,
    and affects no result."""

    def __post_init__(self) -> None:
        self.machine_code: Callable[..., None] | None = None

    @classmethod
    def of(
        cls,
        method: Enumeration,
        nanoseconds: int,
        compiled: bool,
        primes: tuple[int, ...],
    ) -> "Pass":
        """A pass with as many chunks as suit its estimated time."""
        rank_counts = method.rank_counts()
        pieces = min(-(-chunks_for(nanoseconds) // len(rank_counts)), max(rank_counts))
        return cls(method, pieces * len(rank_counts), compiled, primes)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    @property
    def pieces(self) -> int:
        """How many chunks each part has."""
        return self.chunks // len(self.rank_counts)

    @cached_property
    def rank_counts(self) -> list[int]:
        return self.method.rank_counts()

    @cached_property
    def arithmetic(self) -> Arithmetic:
        if self.primes:
            most_tied = self.method.request.spec.most_tied
            return Residues.modulo(
                self.primes, max(self.method.candidates.shape[1], most_tied or 1)
            )
        return Rationals() if self.method.request.exact else Floats()

    @cached_property
    def argument_makers(self) -> list[ArgumentMaker]:
        """One for each part."""
        return [
            self.method.argument_maker(part, self.arithmetic)
            for part in range(len(self.rank_counts))
        ]

    def merge(self, earlier: Totals, later: Totals) -> Totals:
        # A checkpoint gives plain tuples.
        return Totals(*earlier).merged(Totals(*later), self.arithmetic)

    def run(self, chunk: int, halt: Array) -> Totals:
        part, piece = divmod(chunk, self.pieces)
        ranks = self.method.cut(self.rank_counts[part], piece, self.pieces)
        while True:
            room = self.room
            workspace = self._workspace(ranks, halt, room)
            try:
                self._call_kernel(part, workspace)
            except Full:
                self.room = max(self.room, 4 * room)
            else:
                totals: Totals = workspace.recorder.accumulator.totals()
                return totals

    def _call_kernel(self, part: int, workspace: Workspace) -> None:
        if not workspace.ranks:
            return
        kernel = type(self.method).kernel
        arguments = self.argument_makers[part](workspace)
        if not workspace.compiled:
            return kernel(*arguments)
        # Looking it up takes a good part of a short chunk's time.
        if self.machine_code is None:
            self.machine_code = native(kernel, arguments)
        try:
            self.machine_code(*arguments)
        except Exception as error:
            if isinstance(error, Full) or not self.method.request.spec.has_own_function:
                raise
            # Machine code cannot say which sample a user's rule failed on. Python, from
            # that rank on, can.
            self._run_as_python(
                part, workspace.ranks[workspace.done[0] :], workspace.halt
            )
            raise unrepeated(error) from error

    def _run_as_python(self, part: int, ranks: range, halt: Array) -> None:
        """Run these ranks as Python, for the sake of the error that this raises."""
        finder = Pass(self.method, self.chunks, False)
        finder._call_kernel(part, finder._workspace(ranks, halt, self.room))

    def _workspace(self, ranks: range, halt: Array, room: int) -> Workspace:
        method = self.method
        recorder = self._recorder(room)
        loo_recorder = method.loo_steps and recorder._replace(steps=method.loo_steps)
        rule = method.request.spec.rule_for(self.compiled, method.room)
        return Workspace(
            recorder,
            loo_recorder,
            rule,
            method.room.dtype,
            self.compiled,
            room,
            ranks,
            halt,
            scratch(1),
        )

    def _recorder(self, room: int) -> Recorder:
        method = self.method
        arithmetic = self.arithmetic
        keys = self.method.keys.size
        accumulator = method.accumulator(arithmetic, room, self.compiled)
        if method.request.spec.most_tied == 1:
            return Recorder(
                arithmetic, method.candidates, method.steps, accumulator, None
            )
        terms = min(keys, room // 16)
        flips = most_flips(method.request)
        coins = Coins.of(arithmetic, flips, terms, terms, method.steps.true.dtype)
        return CoinRecorder(
            arithmetic, method.candidates, method.steps, accumulator, coins
        )
