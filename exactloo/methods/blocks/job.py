"""The chunks of the counts method in blocks, as the CPU runs them."""

import threading
from collections.abc import Iterable, Sequence
from functools import cached_property, reduce
from typing import Any, Final, NamedTuple, NoReturn

import numpy as np

from exactloo.arithmetic.floats import Floats
from exactloo.arithmetic.residues import LANES, Residues
from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError
from exactloo.jit.compiling import native
from exactloo.methods.blocks.keys import KeyFinder
from exactloo.methods.blocks.slabs import Slab, Slabs, SlabSize, Weights
from exactloo.methods.blocks.sums import add_blocks, sums_for
from exactloo.methods.counts import Counts
from exactloo.methods.shared.accumulator import Totals
from exactloo.methods.shared.enumeration import Pass
from exactloo.runtime.runner import chunks_for

SLAB: Final = SlabSize(blocks=2**13, vectors=2**21, longest=2**13)
"""A slab takes milliseconds, beside which Python's part in it is small."""


class SeveralPasses(NamedTuple):
    """The residues of several passes, whose totals stand side by side."""

    passes: Sequence[Residues]

    def combine(self, totals: Array, starts: Array) -> Array:
        return np.hstack(
            [each.combine(own, starts) for each, own in self._apart(totals)]
        )

    def plain(self, totals: Array) -> Array:
        return np.hstack([each.plain(own) for each, own in self._apart(totals)])

    def _apart(self, totals: Array) -> Any:
        return zip(self.passes, np.hsplit(totals, len(self.passes)), strict=True)


class BlockPass(Pass):
    """One pass in floats, or any number of passes of residues."""

    method: Any
    """A `BlockCounts`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._of_thread = threading.local()

    @classmethod
    def of(
        cls, method: Any, nanoseconds: int, compiled: bool, primes: tuple[int, ...]
    ) -> Pass:
        chunks = min(chunks_for(nanoseconds), method.blocks.split.ranks)
        return cls(method, chunks, compiled, primes)

    @cached_property
    def rank_counts(self) -> list[int]:
        return [self.method.blocks.split.ranks]

    @cached_property
    def slabs(self) -> Slabs:
        return Slabs(self.method.blocks.split, SLAB)

    @cached_property
    def key_finder(self) -> KeyFinder:
        return KeyFinder(self.slabs, self.method.formula, self.method.tally)

    @cached_property
    def arithmetic(self) -> Any:
        if not self.primes:
            return Floats()
        starts = range(0, len(self.primes), LANES)
        eights = [self.primes[start : start + LANES] for start in starts]
        return SeveralPasses([Residues.modulo(primes, 1) for primes in eights])

    @cached_property
    def weights(self) -> list[Weights]:
        """One for each pass."""
        passes = self.arithmetic.passes if self.primes else [self.arithmetic]
        return [Weights(self.slabs, arithmetic) for arithmetic in passes]

    def build_tables(self) -> None:
        _ = self.weights

    def plain(self, masses: Array) -> Array:
        residues: Array = self.arithmetic.plain(masses)
        return residues

    def summed(self, part: int, ranks: range, halt: Array, room: int) -> Totals:
        finder = self.key_finder
        if not hasattr(self._of_thread, "keys"):
            self._of_thread.keys = finder.room_for(SLAB.vectors)
        tally = self.method.tally
        all_sums = [sums_for(tally, each.arithmetic, room) for each in self.weights]
        for slab in self.slabs.of(ranks):
            keys = finder.keys_of(slab, self._of_thread.keys, halt)
            if halt[0]:
                break
            if keys.min() < 0:
                self._report_failure(slab, int(np.argmax(keys < 0)), halt)
            for weights, sums in zip(self.weights, all_sums, strict=True):
                masses = weights.of_heads(slab), weights.of_tails
                arguments = slab.firsts, slab.lengths, keys, *masses, sums
                self.machine_code = self.machine_code or native(add_blocks, arguments)
                self.machine_code(*arguments)
        return _side_by_side([sums.accumulator.totals() for sums in all_sums])

    def _report_failure(self, slab: Slab, place: int, halt: Array) -> NoReturn:
        ends = np.cumsum(slab.lengths)
        block = int(np.searchsorted(ends, place, side="right"))
        tail = slab.firsts[block] + slab.lengths[block] - (ends[block] - place)
        table = self.slabs.table_of(slab.heads[block], tail)
        visit_as_python(self.method, [table], halt)
        raise ExactlooError(
            f"the rule failed near counts={table.tolist()}, but not when it was called "
            "again"
        )


def visit_as_python(method: Counts, tables: Iterable[Array], halt: Array) -> None:
    """Make the fits on these counts, for the sake of the error that this raises.

    Machine code tells only that a user's rule has failed. Python can say how.
    """
    job = Pass(method, chunks=1, compiled=False)
    workspace = job.workspace(range(0), halt, job.room)
    visitor = method.visitor_maker(0, job.arithmetic)(workspace)
    for table in tables:
        visitor.visit(table, 0, job.arithmetic.one())


def _side_by_side(totals: Sequence[Totals]) -> Totals:
    """The totals of several passes as one. A pass leaves out a key whose mass is 0."""
    if len(totals) == 1:
        return totals[0]
    keys = reduce(np.union1d, [each.keys for each in totals])
    masses = np.zeros((len(keys), len(totals), LANES), np.uint64)
    for index, each in enumerate(totals):
        masses[np.searchsorted(keys, each.keys), index] = each.masses
    return Totals(keys, masses.reshape(len(keys), len(totals) * LANES))
