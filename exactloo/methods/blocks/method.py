"""The counts method as users get it: in blocks, where those serve and are quicker."""

import math
from functools import cached_property
from typing import Any, Final, NamedTuple

from exactloo.arithmetic.residues import passes_for
from exactloo.jit.first_use import MOST_IN_PYTHON, Compilation
from exactloo.methods.blocks.split import Split, splits_of
from exactloo.methods.blocks.sums import MOST_BUFFERED
from exactloo.methods.counts import Counts
from exactloo.methods.shared.enumeration import Pass
from exactloo.methods.shared.method import WORD
from exactloo.methods.shared.visitors import leading_class
from exactloo.model.learners.formula import Formula, integer_for
from exactloo.model.samplings import FixedClasses, Independent, Permuted
from exactloo.model.schemes import LeaveOneOut
from exactloo.runtime import prices
from exactloo.runtime.method import Recipe
from exactloo.runtime.prices import Work, as_machine_code, as_python
from exactloo.runtime.runner import chunks_for

_SCHEMES: Final = None, LeaveOneOut
_SAMPLINGS: Final = Independent, FixedClasses, Permuted

_MOST_CELLS: Final = 48
_MOST_OPERATIONS: Final = 10_000
"""Of all the fits on one count vector. A longer formula takes seconds to compile."""

_MOST_TAIL_BYTES: Final = 2**28
_LISTED_TAIL_BYTES: Final = 48
"""What one tail takes while the tails are listed and sorted, besides its masses."""

_MOST_TOGETHER: Final = 16
"""Passes of residues that share their keys. With more, finding keys is a small part."""

_MOST_SUMS: Final = 2**19
"""Keys times the passes that share them. Each takes 64 bytes in every chunk."""

_UNCACHED_KEYS: Final = 2**22
"""With this many keys, nearly every addition waits for the main memory."""

_NEEDLESS_KEYS: Final = 16
"""Those found beyond the end of an average block; see `jit.block_loop.OVERRUN`."""

_MERGING: Final = 32
"""Collecting one sum of a chunk, and merging it, in units of `prices.FRESH_NUMBER`."""


class Layout(NamedTuple):
    """How a job is laid out in blocks. A checkpoint's recipe holds both numbers."""

    split: Split
    together: int
    """How many passes of residues share their keys."""


class BlockCounts(Counts):
    """`Counts`, which takes the vectors in blocks unless `blocks` is None."""

    layout = 2
    """Under layout 1 there are no blocks, so a job without them still has that one."""

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker takes this layout, whichever its own estimates would pick."""
        return type(self), (self.request, self.recipe() if self.blocks else self.stored)

    @cached_property
    def formula(self) -> Formula | None:
        """The learner's formula, if blocks can serve the request at all."""
        request = self.request
        spec = request.spec
        is_served = (
            leading_class(request) in _SCHEMES
            and type(request.sampling) in _SAMPLINGS
            and math.prod(request.domain.shape) <= _MOST_CELLS
            and self.ranks < WORD
        )
        if not (is_served and spec.formula and self._work_by_lines.can_compile):
            return None
        formula = spec.formula()
        return formula if formula.largest(request.m) < WORD else None

    @cached_property
    def blocks(self) -> Layout | None:
        if self.stored:
            if "blocks" not in self.stored:
                return None
            tail, together = self.stored["blocks"]
            split = next(each for each in splits_of(self.request) if each.tail == tail)
            return Layout(split, together)
        # Python may stand in for a short job's kernel, and it has no blocks.
        if as_python(self._work_by_lines).nanoseconds <= MOST_IN_PYTHON:
            return None
        if not self.formula or self._operations > _MOST_OPERATIONS:
            return None
        layout = min(self._layouts(), key=self._nanoseconds_in, default=None)
        if layout is None:
            return None
        by_lines = as_machine_code(self._work_by_lines, self.request.exact)
        saved = by_lines.nanoseconds - self._nanoseconds_in(layout)
        return layout if saved > self._further_compiling else None

    def _layouts(self) -> list[Layout]:
        """One for each split whose tails fit in memory."""
        passes_for_sums = max(_MOST_SUMS // self._work_by_lines.keys, 1)
        together = min(self._passes, _MOST_TOGETHER, passes_for_sums)
        layouts = []
        for split in splits_of(self.request):
            room = _MOST_TAIL_BYTES // max(split.tail_count, split.code_count)
            passes_for_tails = (room - _LISTED_TAIL_BYTES) // self._mass_bytes
            if passes_for_tails < 1:
                break
            if split.head_count < WORD:
                layouts.append(Layout(split, min(together, passes_for_tails)))
        return layouts

    @property
    def _further_compiling(self) -> int:
        """The nanoseconds by which blocks take longer to compile in each process.

        Without blocks a built-in learner's kernel is on disk, and a user's rule takes
        longer to compile than it does with them.
        """
        if self.request.spec.has_own_function:
            return -prices.PATIENCE
        return 2 * prices.PATIENCE + self._operations**2 * prices.TRACED_PAIR

    @cached_property
    def _work_by_lines(self) -> Work:
        """The work without blocks."""
        return Counts(self.request).work()

    @property
    def _passes(self) -> int:
        return passes_for(self._work_by_lines.bits)

    @property
    def _mass_bytes(self) -> int:
        return 32 if self.request.exact else 8

    @cached_property
    def _operations(self) -> int:
        """Of the fits on one count vector, and of their steps."""
        assert self.formula
        request = self.request
        points, _ = request.domain.shape
        fits = points if request.needs_f else 0
        if request.scheme_of(LeaveOneOut):
            fits += len(request.cells)
        return fits * (self.formula.operations + 3)

    def _work_in(self, layout: Layout) -> Work:
        assert self.formula
        split, together = layout
        vectors = self.vectors
        jobs = -(-self._passes // together)
        largest = max(self.formula.largest(self.request.m), self.tally.key_count)
        # The price is for 16 bits, and a register holds fewer of any wider numbers.
        operations = self._operations * integer_for(largest).itemsize // 2
        # What depends on the head alone is computed once for a block.
        cells = len(split.cells)
        operations = operations * (cells + 2 * split.tail) // (2 * cells)
        blocks = min(split.head_count, vectors)
        keys = jobs * (vectors + _NEEDLESS_KEYS * blocks)
        units = {
            **self._work_by_lines.units,
            prices.STEP: 0,
            prices.LANE_OPERATION: keys * operations,
            prices.BLOCK_VECTOR: vectors,
            prices.BLOCK_HEAD: split.head_count,
            prices.BLOCK_TAIL: split.tail_count,
        }
        if self.tally.key_count > MOST_BUFFERED:
            units[prices.UNBUFFERED_VECTOR] = vectors * self._scattering
        tail_bytes = _LISTED_TAIL_BYTES + together * self._mass_bytes
        work = self._work_by_lines._replace(units=units, can_interpret=False)
        return work.plus(memory=split.tail_count * tail_bytes)

    @property
    def _scattering(self) -> int:
        """How many times slower an accumulator gets as its keys outgrow the caches."""
        keys = min(self._work_by_lines.keys, _UNCACHED_KEYS)
        return max(math.isqrt(keys // MOST_BUFFERED), 1)

    def _nanoseconds_in(self, layout: Layout) -> int:
        return as_machine_code(self._work_in(layout), self.request.exact).nanoseconds

    def work(self) -> Work:
        if not self.blocks:
            return self._work_by_lines
        work = self._work_in(self.blocks)
        # The more keys may occur, the smaller is the share of them that do.
        sums = min(work.keys, math.isqrt(work.keys * MOST_BUFFERED))
        merged = chunks_for(self._job_nanoseconds) * sums * _MERGING
        return work._replace(units={**work.units, prices.FRESH_NUMBER: merged})

    @property
    def _job_nanoseconds(self) -> int:
        """Without the merging of its chunks, which more chunks would only lengthen."""
        assert self.blocks
        return self._nanoseconds_in(self.blocks) // self._jobs

    def recipe(self) -> Recipe:
        if not self.blocks:
            return {**super().recipe(), "layout": 1}
        split, together = self.blocks
        return {**super().recipe(), "blocks": [split.tail, together]}

    @cached_property
    def compilation(self) -> Compilation | None:
        return None if self.blocks else super().compilation

    @property
    def passes_together(self) -> int:
        return self.blocks.together if self.blocks else 1

    @property
    def _jobs(self) -> int:
        return -(-self._passes // self.passes_together)

    def prepare(self, seconds: float) -> int:
        nanoseconds = super().prepare(seconds)
        unvectorised = self._unvectorised_nanoseconds()
        if self.blocks and not unvectorised:
            return 0  # Single calls, timed from Python, say nothing of a vector unit.
        return nanoseconds + self._jobs * unvectorised

    def _unvectorised_nanoseconds(self) -> int:
        """What one job takes beyond the plan, if a user's rule does not vectorise.

        Its fits then take as long as without blocks. Only compiling the rule tells.
        """
        if not self.blocks:
            return 0
        assert self.formula
        if self.formula.compiled(self.request.m).vectorises:
            return 0
        return self._work_by_lines.units[prices.STEP]

    def make_pass(
        self, nanoseconds: int, compiled: bool, primes: tuple[int, ...] = ()
    ) -> Pass:
        if not self.blocks:
            return super().make_pass(nanoseconds, compiled, primes)
        from exactloo.methods.blocks.job import BlockPass  # It loads Numba.

        # Chunks must stay short, even if a user's rule is slow.
        nanoseconds = self._job_nanoseconds + self._unvectorised_nanoseconds()
        return BlockPass.of(self, nanoseconds, compiled, primes)
