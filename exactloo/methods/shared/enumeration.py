"""Running a kernel over numbered items: what `sequences`, `counts` and `margins` share.

Each of these methods is an `Enumeration`. Its items (samples, count vectors, or lines
of margins) are numbered by *rank*, and a *chunk* is a range of ranks. A run goes like
this:

1. `Enumeration.run` picks the arithmetic, and hands the runner a `Pass`: all the
   chunks, in that arithmetic. Floats and rationals take one pass. Residues take one
   pass for every eight primes.
2. For each chunk, `Pass.run` makes a `Workspace`, asks the method for the kernel's
   arguments, and calls the kernel, as Python or as machine code.
3. The kernel hands each item to a visitor, which makes the fits. The workspace's
   recorder turns the fits into a key, and its accumulator adds the item's probability
   under that key. (`margins` forms most keys itself.)
4. The runner merges the `Totals` of the chunks, and the method's `Tally` turns the keys
   into values of quantities.
"""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, Final, NamedTuple

from exactloo.arithmetic.floats import LEAST, Floats
from exactloo.arithmetic.interface import Arithmetic
from exactloo.arithmetic.rationals import Rationals, over_one_denominator
from exactloo.arithmetic.residues import LANES, Residues, exact_numerators, passes_for
from exactloo.base.arrays import scratch
from exactloo.base.column import Array
from exactloo.base.counting import COUNTLESS
from exactloo.base.errors import unrepeated
from exactloo.jit.compiling import native
from exactloo.jit.first_use import Compilation
from exactloo.methods.shared.accumulator import (
    Full,
    Totals,
)
from exactloo.methods.shared.method import WORD, check_ranks
from exactloo.methods.shared.recorder import CoinRecorder, Coins, Recorder
from exactloo.methods.shared.sizes import (
    block_fits,
    coin_outcomes,
    long_run_in_python,
    most_flips,
    summed_bits,
    summing_slowness,
    training_sets,
)
from exactloo.methods.shared.tally import Tally
from exactloo.model.learners.learner import Listed, Pointwise, Room, Rule, Workload
from exactloo.model.request import Request
from exactloo.model.trials import trial_seconds, trial_sets
from exactloo.runtime import prices
from exactloo.runtime.method import Method, Recipe, Rows
from exactloo.runtime.prices import Work
from exactloo.runtime.runner import Runner, chunks_for

_FINISHING_NANOSECONDS: Final = 100_000
"""Making the job, and turning its totals into rows, however small it is."""

_POISSON_REACH: Final = 75
"""About how many standard deviations of Poisson terms do not underflow a float."""

_REMEMBERED_BYTES: Final = 250
"""One training set whose fit is kept, besides 16 bytes for each example or cell."""

_BRIEF: Final = 4_000_000
"""Nanoseconds. Starting threads takes about a tenth of this."""


class Size(NamedTuple):
    """How large an enumeration is. `Enumeration.work` adds what all methods share."""

    steps: int
    nanoseconds: int
    """The kernel's work in units of `prices.STEP`: its time in compiled floats."""
    numbers: int
    """How many numbers its tables and scratch arrays hold."""
    products: int = 0
    """Steps of another kind, which fit nothing: the products of polynomials."""
    fits: int | None = None
    """About how often one step calls the learner's rule. None if it makes every fit of
    the schemes."""


class Workspace(NamedTuple):
    """What any method's kernel gets for one chunk. No two threads share one."""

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


class Enumeration(Method[Rows]):
    """A method whose kernel goes through numbered items, and records each under a key.

    A subclass has a `name` and a `scope`, as every method has, and supplies:

    - `kernel`, a function that runs both as Python and as machine code. It visits the
      items of `Workspace.ranks`, and records each with its probability. It allocates
      nothing, and returns soon after `Workspace.halt` is set.
    - `rank_counts`, how many items there are. The numbering must never change, since
      checkpoints hold sums over ranges of ranks.
    - `argument_maker`, which builds the kernel's arguments in a given arithmetic.
    - `size`, the work of the whole enumeration. It must be quick even for a hopeless
      request, and no result depends on it.

    This class does the rest: it picks the arithmetic, cuts the ranks into chunks, finds
    the cost and the recipe, tries a user's rule, and turns the sums into rows.

    These defaults may be overridden:

    - `tally`, to add up something else than the probabilities of the statistics;
    - `make_pass`, to cut the ranks otherwise, or to run the chunks elsewhere;
    - `passes_together`, if such a job takes the primes of several passes;
    - `patience`, if the kernel takes unusually long to compile.
    """

    kernel: ClassVar[Callable[..., None]]

    def __init__(self, request: Request, recipe: Recipe | None = None) -> None:
        super().__init__(request, recipe)
        self.candidates: Listed | Pointwise = request.spec.candidates

    @abstractmethod
    def size(self) -> Size:
        """The size of the whole enumeration."""

    @abstractmethod
    def rank_counts(self) -> list[int]:
        """How many ranks each `Part` of the samples has."""

    @abstractmethod
    def argument_maker(self, part: int, arithmetic: Arithmetic) -> ArgumentMaker:
        """Build the tables that a part's chunks share, for making their arguments."""

    @cached_property
    def _size(self) -> Size:
        return self.size()

    @cached_property
    def ranks(self) -> int:
        """Of all parts together."""
        return sum(self.rank_counts())

    @cached_property
    def tally(self) -> Tally:
        """What is added up, and under which keys."""
        return Tally(self.request, self.candidates, self.ranks)

    @property
    def room(self) -> Room:
        return Room(self.request.m, self.request.spec.weight_type(self.request.exact))

    def work(self) -> Work:
        request = self.request
        size = self._size
        outcomes = min(self.tally.likely_keys, size.steps * coin_outcomes(request))
        summed = summed_bits(request, size.steps)
        summing = size.nanoseconds * summing_slowness(request, summed)
        training, remembered_bytes = self._training()
        units = {
            prices.STEP: size.nanoseconds,
            prices.TABLE_ENTRY: size.numbers,
            prices.PASS: 1,
            prices.LAUNCH: 1,
            prices.PYTHON: _FINISHING_NANOSECONDS + training + summing,
        }
        bits = 0
        if request.exact:
            bits = self.tally.denominator_bits()
        else:
            cells = len(request.cells) + 1
            reach = _POISSON_REACH * math.isqrt(request.m // cells)
            units[prices.POISSON_TERM] = cells * min(request.m, reach)
        can_compile = self._can_compile
        return Work(
            steps=min(size.steps + size.products, max(size.steps, COUNTLESS)),
            units=units,
            bits=bits,
            keys=outcomes,
            table_numbers=size.numbers,
            other_bytes=outcomes * summed // 2 + remembered_bytes,
            can_compile=can_compile,
            patience=self.patience if can_compile else None,
        )

    def _training(self) -> tuple[int, int]:
        """The nanoseconds and bytes of a learner that keeps each training set's fit."""
        request = self.request
        spec = request.spec
        if not spec.remembers_fits:
            return 0, 0
        sets = training_sets(request, self._size.steps)
        length = request.m if spec.ordered else len(request.cells)
        nanoseconds = sets * spec.training_nanoseconds(request.m)
        return nanoseconds, sets * (_REMEMBERED_BYTES + 16 * length)

    @property
    def _can_compile(self) -> bool:
        spec = self.request.spec
        # Residues need the denominator beforehand, which uneven coins do not tell.
        if self.request.exact and not spec.most_tied:
            return False
        return spec.compilable and self.tally.key_count < WORD

    @property
    def patience(self) -> int:
        """How many nanoseconds longer Python may take before the plan is to compile."""
        if self.request.spec.has_own_function:
            return prices.RULE_PATIENCE
        return prices.PATIENCE

    @cached_property
    def compilation(self) -> Compilation | None:
        if not self.cost().compiles:
            return None
        in_python = long_run_in_python(self.request, self.python_nanoseconds)
        return self.request.compilation(self.name, in_python)

    def recipe(self) -> Recipe:
        return {**super().recipe(), "arithmetic": self.arithmetic_name}

    def prepare(self, seconds: float) -> int:
        request = self.request
        user_code = request.spec.user_code
        if user_code is None:
            return 0
        cost = self.cost()
        steps = self._size.steps
        fits = self._size.fits
        if fits is None:
            fits = block_fits(request)
        calls = steps * fits
        if request.exact and cost.compiles:
            passes = passes_for(self.tally.denominator_bits())
            calls *= -(-passes // self.passes_together)
        workload = Workload(training_sets(request, steps), calls, cost.compiles)
        seconds = trial_seconds(seconds, cost.nanoseconds, cost.compiles)
        return user_code.examine(trial_sets(request), workload, seconds)

    @property
    def passes_together(self) -> int:
        """How many passes of residues one job makes, from the same fits."""
        return 1

    def make_pass(
        self, nanoseconds: int, compiled: bool, primes: tuple[int, ...] = ()
    ) -> "Pass":
        """The job of one pass, which is expected to take this long."""
        return Pass.of(self, nanoseconds, compiled, primes)

    def run(self, runner: Runner) -> Rows:
        exact = self.request.exact
        compiled = self.runs_compiled
        check_ranks(self, self.ranks)
        if exact and compiled:
            return self._run_in_residues(runner)
        job = self.make_pass(self.cost().nanoseconds, compiled)
        keys, masses = runner.run(job, brief=self._is_brief)
        if exact:
            return Rows(self.tally.columns(keys), *over_one_denominator(masses))
        kept = masses > LEAST
        return Rows(self.tally.columns(keys[kept]), masses[kept], None)

    @property
    def _is_brief(self) -> bool:
        """Whether the job is over too soon to repay starting threads."""
        # A user's rule may be far slower than its estimate, and only threads let
        # Ctrl-C through.
        if self.request.spec.has_own_function:
            return False
        return self.cost().nanoseconds < _BRIEF

    def _run_in_residues(self, runner: Runner) -> Rows:
        """Find the masses modulo enough primes, and rebuild their numerators."""
        denominator = self.tally.denominator()
        passes = passes_for(denominator.bit_length())

        def modulo(primes: tuple[int, ...]) -> tuple[Array, Array]:
            together = len(primes) // LANES
            nanoseconds = self.cost().nanoseconds * together // passes
            share = together / passes
            job = self.make_pass(nanoseconds, True, primes)
            job.build_tables()  # An unusable prime shows here, before any chunk starts.
            keys, masses = runner.run(job, share, brief=self._is_brief)
            return keys, job.plain(masses)

        keys, numerators = exact_numerators(modulo, denominator, self.passes_together)
        return Rows(self.tally.columns(keys), numerators, denominator)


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
        parts = len(rank_counts)
        wanted = -(-chunks_for(nanoseconds) // parts)
        pieces = min(wanted, max(rank_counts))
        return cls(method, pieces * parts, compiled, primes)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    @property
    def pieces(self) -> int:
        """How many chunks each part has."""
        return self.chunks // len(self.rank_counts)

    @cached_property
    def rank_counts(self) -> list[int]:
        return self.method.rank_counts()

    def cut(self, part: int, piece: int) -> range:
        """The ranks of one of a part's chunks."""
        ranks = self.rank_counts[part]
        return range(ranks * piece // self.pieces, ranks * (piece + 1) // self.pieces)

    @cached_property
    def arithmetic(self) -> Arithmetic:
        request = self.method.request
        if self.primes:
            _, candidates = self.method.candidates.shape
            most_tied = max(candidates, request.spec.most_tied or 1)
            return Residues.modulo(self.primes, most_tied)
        return Rationals() if request.exact else Floats()

    @cached_property
    def argument_makers(self) -> list[ArgumentMaker]:
        """One for each part."""
        return [
            self.method.argument_maker(part, self.arithmetic)
            for part in range(len(self.rank_counts))
        ]

    def build_tables(self) -> None:
        """Build what the chunks share. Otherwise the first chunk to need it does so."""
        _ = self.argument_makers

    def plain(self, masses: Array) -> Array:
        """`[key, prime]`: the job's merged residues, as ordinary ones."""
        assert isinstance(self.arithmetic, Residues)
        return self.arithmetic.plain(masses)

    def merge(self, earlier: Totals, later: Totals) -> Totals:
        # A checkpoint gives plain tuples.
        return Totals(*earlier).merged(Totals(*later), self.arithmetic)

    def run(self, chunk: int, halt: Array) -> Totals:
        part, piece = divmod(chunk, self.pieces)
        ranks = self.cut(part, piece)
        while True:
            room = self.room
            try:
                return self.summed(part, ranks, halt, room)
            except Full:
                self.room = max(self.room, 4 * room)

    def summed(self, part: int, ranks: range, halt: Array, room: int) -> Totals:
        """One try at a chunk, which raises `Full` if it needs more room."""
        workspace = self.workspace(ranks, halt, room)
        self._call_kernel(part, workspace)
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
            remaining = workspace.ranks[workspace.done[0] :]
            self._run_as_python(part, remaining, workspace.halt)
            raise unrepeated(error) from error

    def _run_as_python(self, part: int, ranks: range, halt: Array) -> None:
        """Run these ranks as Python, for the sake of the error that this raises."""
        finder = Pass(self.method, self.chunks, False)
        finder._call_kernel(part, finder.workspace(ranks, halt, self.room))

    def workspace(self, ranks: range, halt: Array, room: int) -> Workspace:
        method = self.method
        recorder = self._recorder(room)
        loo_recorder = None
        if method.tally.loo_steps:
            loo_recorder = recorder._replace(steps=method.tally.loo_steps)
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
        request = self.method.request
        tally = self.method.tally
        steps = tally.steps
        arithmetic = self.arithmetic
        accumulator = tally.accumulator(arithmetic, room, self.compiled)
        if request.spec.most_tied == 1:
            return Recorder(arithmetic, tally.candidates, steps, accumulator, None)
        terms = min(tally.keys.size, room // 16)
        flips = most_flips(request)
        coins = Coins.of(arithmetic, flips, terms, terms, steps.true.dtype)
        return CoinRecorder(arithmetic, tally.candidates, steps, accumulator, coins)
