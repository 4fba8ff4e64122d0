"""One pass of the `counts` method on a GPU. The host lists each launch's blocks."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Final, NoReturn

import numpy as np

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError
from exactloo.base.spelling import spelt
from exactloo.jit import cuda as toolkit
from exactloo.methods.blocks.job import visit_as_python
from exactloo.methods.blocks.slabs import Slab, Slabs, SlabSize, Weights
from exactloo.methods.blocks.split import Split, splits_of
from exactloo.methods.counts import Counts
from exactloo.methods.cuda.kernel import (
    FINISHED,
    DeviceTables,
    KernelShape,
    SharedAccumulator,
    digits_of,
    kernel_for,
)
from exactloo.methods.shared.accumulator import Full, Totals
from exactloo.methods.shared.enumeration import Pass
from exactloo.methods.shared.visitors import Fitter, RuleFitter, ScoreFitter, by_point
from exactloo.model.learners.learner import Rule
from exactloo.model.request import Request
from exactloo.model.schemes import LeaveOneOut

CHUNK_NANOSECONDS: Final = 4 * 10**9
"""A chunk does what one CPU core would do in this time. Progress and checkpoints act
between chunks."""

_MOST_VECTORS: Final = 2**31
"""The most count vectors in one chunk. With more, `SharedAccumulator.sums` could
overflow."""

_SLAB: Final = SlabSize(blocks=2**18, vectors=_MOST_VECTORS, longest=2**15)
"""One launch."""

_MOST_TAILS: Final = 2**22

_COPIED_SLOTS: Final = 2**16
"""A smaller hash table gets as many copies of its sums as make up this many slots."""


def _split_for(request: Request) -> Split:
    """The split that leaves the host the fewest heads and tails to list."""
    shortest, *others = splits_of(request)
    fitting = [split for split in others if split.tail_count <= _MOST_TAILS]
    return min([shortest, *fitting], key=lambda each: each.head_count + each.tail_count)


def chunk_count(vectors: int, nanoseconds: int) -> int:
    """For a pass over this many count vectors, which takes one CPU core this long."""
    by_time = -(-nanoseconds // CHUNK_NANOSECONDS)
    by_size = -(-vectors // _MOST_VECTORS)
    return min(max(by_time, by_size), vectors)


@dataclass
class Launches(Pass):
    """A `Pass` whose chunks run on the GPU, and return what the CPU's chunks do."""

    method: Counts
    rule: Rule = field(kw_only=True)
    """The learner's rule, as the GPU can call it."""

    def build_tables(self) -> None:
        _ = self._weights

    def summed(self, part: int, ranks: range, halt: Array, room: int) -> Totals:
        kernel, tables, digits = self._on_device
        copies = max(_COPIED_SLOTS // room, 1)
        accumulator = SharedAccumulator(
            digits,
            owners=_zeros_on_device(room),
            sums=_zeros_on_device(copies, room, digits.places),
            full=_zeros_on_device(1),
        )
        for slab in self._slabs.of(ranks):
            head_masses = digits.rows(self._weights.of_heads(slab))
            reached = _zeros_on_device(toolkit.GRID[0] * toolkit.GRID[1])
            blocks = toolkit.to_device(slab), toolkit.to_device(head_masses)
            toolkit.launch(kernel, tables, accumulator, *blocks, reached)
            if toolkit.to_host(accumulator.full)[0]:
                raise Full
            reached = toolkit.to_host(reached)
            if (reached != FINISHED).any():
                self._report_failure(slab, reached, halt)
        owners = toolkit.to_host(accumulator.owners)
        slots = np.flatnonzero(owners)
        slots = slots[np.argsort(owners[slots])]
        sums = toolkit.to_host(accumulator.sums)[:, slots].sum(axis=0)
        return Totals(owners[slots] - 1, digits.totals(sums, self.arithmetic))

    def _report_failure(self, slab: Slab, reached: Array, halt: Array) -> NoReturn:
        """Visit a failed thread's vectors as Python, which can say what went wrong."""
        _, threads = toolkit.GRID
        thread = np.flatnonzero(reached != FINISHED)[0]
        block = reached[thread]
        first = slab.firsts[block]
        tails = range(first, first + slab.lengths[block])[thread % threads :: threads]
        tables = [self._slabs.table_of(slab.heads[block], tail) for tail in tails]
        visit_as_python(self.method, tables, halt)
        raise ExactlooError(
            "a GPU thread stopped among count vectors on which the learner does not "
            f"fail on the CPU; use {spelt(device='cpu')}"
        )

    @cached_property
    def _slabs(self) -> Slabs:
        return Slabs(_split_for(self.method.request), _SLAB)

    @cached_property
    def _weights(self) -> Weights:
        return Weights(self._slabs, self.arithmetic)

    @cached_property
    def _on_device(self) -> tuple[Any, DeviceTables, Any]:
        """The kernel, and its tables and digits copied to the GPU."""
        method = self.method
        request = self.method.request
        split = self._slabs.split
        digits = digits_of(self.arithmetic)
        tail_masses = digits.rows(self._weights.of_tails)
        scores = method.scores
        fitter: Fitter
        if scores:
            fitter = ScoreFitter.of(scores, by_point(scores))
        else:
            fitter = RuleFitter(self.rule)
        shape = KernelShape(
            *request.domain.shape,
            cells=tuple((cell.point, cell.label) for cell in split.cells),
            head=split.head,
            candidates=method.candidates.shape[1],
            has_scores=scores is not None,
            needs_f=request.needs_f,
            needs_loo=request.scheme_of(LeaveOneOut) is not None,
            lanes=tail_masses.shape[1],
            dtype=tail_masses.dtype.type,
        )
        tables = DeviceTables(
            self._slabs.tails.counts,
            tail_masses,
            method.candidates,
            method.tally.steps,
            fitter,
        )
        return kernel_for(shape), toolkit.to_device(tables), toolkit.to_device(digits)


def _zeros_on_device(*shape: int) -> Any:
    return toolkit.to_device(np.zeros(shape, np.int64))
