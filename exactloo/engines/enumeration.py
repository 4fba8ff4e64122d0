"""What the engines that walk through samples share: choosing the arithmetic, cutting chunks, and costs."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, Final, NamedTuple

import numpy as np

from exactloo.base.column import Array
from exactloo.base.compiling import native
from exactloo.base.errors import ExactlooError, TooLarge
from exactloo.base.scratch import scratch
from exactloo.engines.coins import Coins
from exactloo.engines.engine import PATIENCE, Cost, Engine, Rows
from exactloo.engines.keys import Keys, Steps
from exactloo.engines.ledger import Ledger
from exactloo.engines.sizes import coin_outcomes, denominator_bits, denominator_of, summed_bits, training_sets
from exactloo.engines.tally import Full, PlainTally, Tally, Totals
from exactloo.model.learners.learner import Listed, Pointwise, Rule
from exactloo.model.request import Request
from exactloo.numerics.arithmetic import Arithmetic
from exactloo.numerics.floats import LEAST, Floats
from exactloo.numerics.rationals import Rationals, over_one_denominator
from exactloo.numerics.remaindering import exact_numerators, rounds_for
from exactloo.numerics.residues import Residues
from exactloo.runtime.runner import Runner, chunks_for

PYTHON_SLOWNESS: Final = 400
"""How many times slower a kernel runs as plain Python."""

WORD: Final = 2**62
"""Keys and ranks below this are safe in a kernel's integers."""

_RULE_PATIENCE: Final = 15 * PATIENCE
"""A kernel with a user's rule inside is compiled anew in every process, so Python is given longer."""


class Size(NamedTuple):
    """How large a walk is."""

    steps: int
    nanoseconds: int
    """Compiled, in floats."""
    numbers: int
    """In its tables and scratch arrays."""


class Desk(NamedTuple):
    """What one chunk works with."""

    ledger: Ledger
    rule: Rule
    dtype: Any
    """Of the weights that a fit gives."""
    compiled: bool
    ranks: range
    halt: Array
    done: Array
    """`[0]`: how many ranks the kernel has got through, or a few less, so that a failure can be found."""


Calls = Callable[[Desk], tuple[Any, ...]]


class Enumeration(Engine):
    """An engine whose kernel walks through ranked units of work, and records them in a ledger."""

    kernel: ClassVar[Callable[..., None]]
    may_interpret: ClassVar[bool] = True
    """Whether a small job may run as Python."""

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.candidates: Listed | Pointwise = request.fitting.candidates
        self.native_rule: Rule | None = None if request.fitting.training else request.fitting.rule

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (type(self), self.request, self.native_rule is not None)

    @abstractmethod
    def size(self) -> Size: ...

    @abstractmethod
    def units(self) -> list[int]:
        """How many ranks each part of the walk has."""

    @abstractmethod
    def calls(self, part: int, arithmetic: Arithmetic) -> Calls:
        """Build a part's tables, and return what makes the kernel's arguments for a chunk."""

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
        answer = outcomes * (250 + (bits + summed) // 2)
        finishing = 100_000 + outcomes * (30 + bits) // 10
        if fitting.training:
            remembered = training_sets(request, steps)
            finishing += remembered * fitting.training
            answer += remembered * (250 + 16 * (request.m if fitting.ordered else len(request.cells)))
        slowness = PYTHON_SLOWNESS + bits * math.isqrt(bits) // 100 + summed // 16
        plain = Cost(steps, nanoseconds * slowness + finishing, answer + numbers * (64 + bits // 4), False)
        if self.native_rule is None or self.key_count >= WORD or (request.exact and not fitting.most_tied):
            return plain
        if request.exact:
            nanoseconds = rounds_for(bits) * (nanoseconds * 3 // 2 + numbers * 100 + 500_000)
        else:
            cells = len(request.cells) + 1  # Each has a table of the Poisson terms that do not underflow.
            nanoseconds += numbers * 20 + cells * min(request.m, 75 * math.isqrt(request.m // cells)) * 1500
        compiled = Cost(
            steps, nanoseconds + finishing + 500_000, answer + numbers * (160 if bits else 16), True
        )
        quick = plain.nanoseconds < compiled.nanoseconds + self.patience
        return plain if quick and self.may_interpret else compiled

    @property
    def patience(self) -> int:
        """How much longer plain Python may take, to spare compiling."""
        return _RULE_PATIENCE if self.request.fitting.compile_rule else PATIENCE

    def prepare(self) -> bool:
        if compile_rule := self.request.fitting.compile_rule:
            self.native_rule = compile_rule()
        return self.native_rule is None

    def round(self, nanoseconds: int, compiled: bool, primes: tuple[int, ...] = ()) -> "Round":
        return Round(self, nanoseconds, compiled, primes)

    def run(self, runner: Runner) -> Rows:
        request, cost = self.request, self.cost()
        if max(self.units()) >= WORD:
            raise TooLarge(
                f"the {self.name} method would take centuries, whatever the budget; use a smaller m"
            )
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


def _rebuilt(kind: type[Enumeration], request: Request, compiles: bool) -> Enumeration:
    engine = kind(request)
    if compiles:
        engine.prepare()
    return engine


@dataclass
class Round:
    """The whole walk in one arithmetic, as a job for the runtime."""

    engine: Enumeration
    nanoseconds: int
    compiled: bool
    primes: tuple[int, ...] = ()
    room: int = 2**12
    """The slots that a chunk starts with. It grows when they run out, and never affects a result."""

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)} | {"pieces": self.pieces}

    @cached_property
    def pieces(self) -> int:
        """The chunks of each part."""
        units = self.engine.units()
        return min(-(-chunks_for(self.nanoseconds) // len(units)), max(units))

    @property
    def chunks(self) -> int:
        return self.pieces * len(self.units)

    @cached_property
    def units(self) -> list[int]:
        return self.engine.units()

    @cached_property
    def arithmetic(self) -> Arithmetic:
        if self.primes:
            return Residues.modulo(self.primes, self.engine.candidates.shape[1])
        return Rationals() if self.engine.request.exact else Floats()

    @cached_property
    def calls(self) -> list[Calls]:
        return [self.engine.calls(part, self.arithmetic) for part in range(len(self.units))]

    def merge(self, earlier: Totals, later: Totals) -> Totals:
        return Totals(*earlier).merged(Totals(*later), self.arithmetic)  # A checkpoint gives plain tuples.

    def run(self, chunk: int, halt: Array) -> Totals:
        part, piece = divmod(chunk, self.pieces)
        ranks = self.engine.cut(self.units[part], piece, self.pieces)
        while True:
            room = self.room
            desk = self._desk(ranks, halt, room, self.compiled)
            try:
                self._walk(part, desk)
            except Full:
                self.room = max(self.room, 4 * room)
            else:
                totals: Totals = desk.ledger.tally.totals()
                return totals

    def _walk(self, part: int, desk: Desk) -> None:
        if not desk.ranks:
            return
        kernel, arguments = type(self.engine).kernel, self.calls[part](desk)
        if not desk.compiled:
            return kernel(*arguments)
        entry = native(kernel, arguments)
        try:
            entry(*arguments)
        except Exception as error:
            if isinstance(error, Full) or not self.engine.request.fitting.compile_rule:
                raise
            # Machine code cannot say which sample a user's rule failed on. Python, from that rank on, can.
            self._rehearse(part, desk.ranks[desk.done[0] :], desk.halt)
            raise ExactlooError(f"the rule raised {error!r}, but not when it was called again") from error

    def _rehearse(self, part: int, ranks: range, halt: Array) -> None:
        """Walk these ranks as Python, for the sake of the error that this raises."""
        finder = Round(self.engine, self.nanoseconds, False)
        finder._walk(part, finder._desk(ranks, halt, self.room, False))

    def _desk(self, ranks: range, halt: Array, room: int, compiled: bool) -> Desk:
        engine, arithmetic, fitting = self.engine, self.arithmetic, self.engine.request.fitting
        size = engine.keys.size
        flips, terms = (0, 0) if fitting.most_tied == 1 else (engine.request.m, min(size, room // 16))
        coins = Coins.of(arithmetic, flips, terms, terms, engine.steps.true.dtype)
        # Four times the room is allowed if that spares the hashing.
        tally = (
            Tally.of(arithmetic, size, room * (4 if size <= 4 * room else 1))
            if compiled
            else PlainTally(arithmetic)
        )
        ledger = Ledger(arithmetic, engine.candidates, engine.steps, coins, tally)
        rule = engine.native_rule if compiled and engine.native_rule is not None else fitting.rule
        dtype = np.int64 if fitting.most_tied else object if engine.request.exact else np.float64
        return Desk(ledger, rule, dtype, compiled, ranks, halt, scratch(1))
