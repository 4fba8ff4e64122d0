"""One pass of an enumeration, in one arithmetic: cutting its chunks, and running the kernel on each."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError
from exactloo.base.scratch import scratch
from exactloo.engines.coins import Coins
from exactloo.engines.ledger import Ledger
from exactloo.engines.tally import Full, PlainTally, Tally, Totals
from exactloo.engines.tossing import TossingLedger
from exactloo.jit.compiling import native
from exactloo.model.learners.learner import Rule
from exactloo.numerics.arithmetic import Arithmetic
from exactloo.numerics.floats import Floats
from exactloo.numerics.rationals import Rationals
from exactloo.numerics.residues import Residues
from exactloo.runtime.runner import chunks_for

if TYPE_CHECKING:
    from exactloo.engines.enumeration import Enumeration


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


@dataclass
class Round:
    """The whole walk in one arithmetic, as a job for the runtime."""

    engine: "Enumeration"
    chunks: int
    """As many for each part of the walk."""
    compiled: bool
    primes: tuple[int, ...] = ()
    room: int = 2**12
    """The slots that a chunk starts with. It grows when they run out, and never affects a result."""

    def __post_init__(self) -> None:
        self.machine_code: Callable[..., None] | None = None

    @classmethod
    def of(cls, engine: "Enumeration", nanoseconds: int, compiled: bool, primes: tuple[int, ...]) -> "Round":
        """Cut for a walk that takes so long."""
        units = engine.units()
        pieces = min(-(-chunks_for(nanoseconds) // len(units)), max(units))
        return cls(engine, pieces * len(units), compiled, primes)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    @property
    def pieces(self) -> int:
        """The chunks of each part."""
        return self.chunks // len(self.units)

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
            desk = self._desk(ranks, halt, room)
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
        if self.machine_code is None:  # Looking it up takes a good part of a short chunk's time.
            self.machine_code = native(kernel, arguments)
        try:
            self.machine_code(*arguments)
        except Exception as error:
            if isinstance(error, Full) or not self.engine.request.fitting.compile_rule:
                raise
            # Machine code cannot say which sample a user's rule failed on. Python, from that rank on, can.
            self._rehearse(part, desk.ranks[desk.done[0] :], desk.halt)
            raise ExactlooError(f"the rule raised {error!r}, but not when it was called again") from error

    def _rehearse(self, part: int, ranks: range, halt: Array) -> None:
        """Walk these ranks as Python, for the sake of the error that this raises."""
        finder = Round(self.engine, self.chunks, False)
        finder._walk(part, finder._desk(ranks, halt, self.room))

    def _desk(self, ranks: range, halt: Array, room: int) -> Desk:
        engine, fitting = self.engine, self.engine.request.fitting
        rule = engine.native_rule if self.compiled else fitting.rule
        dtype = np.int64 if fitting.most_tied else object if engine.request.exact else np.float64
        return Desk(self._ledger(room), rule, dtype, self.compiled, ranks, halt, scratch(1))

    def _ledger(self, room: int) -> Ledger:
        engine, arithmetic, keys = self.engine, self.arithmetic, self.engine.keys.size
        slots = 4 * room if keys <= 4 * room else room  # More are allowed if that spares the hashing.
        tally = Tally.of(arithmetic, keys, slots) if self.compiled else PlainTally(arithmetic)
        if engine.request.fitting.most_tied == 1:
            return Ledger(arithmetic, engine.candidates, engine.steps, tally, None)
        terms = min(keys, room // 16)
        coins = Coins.of(arithmetic, engine.request.m, terms, terms, engine.steps.true.dtype)
        return TossingLedger(arithmetic, engine.candidates, engine.steps, tally, coins)
