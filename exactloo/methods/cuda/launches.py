"""One pass of the `counts` method on a GPU, as a job whose chunks are launches."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Final, NoReturn

import numpy as np

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError
from exactloo.base.spelling import spelt
from exactloo.jit import cuda as toolkit
from exactloo.methods.cuda.kernel import (
    DeviceTables,
    KernelShape,
    SharedAccumulator,
    digits_of,
    kernel_for,
)
from exactloo.methods.cuda.method import CudaCounts
from exactloo.methods.shared.accumulator import Totals
from exactloo.methods.shared.enumeration import Pass
from exactloo.methods.shared.visitors import Fitter, RuleFitter, ScoreFitter, by_point
from exactloo.model.samplings import Stratum
from exactloo.model.schemes import LeaveOneOut

LAUNCH_NANOSECONDS: Final = 4 * 10**9
"""A launch does what one CPU core would do in this time. Progress, Ctrl-C and
checkpoints act between launches."""

_MOST_VECTORS: Final = 2**31
"""The most count vectors in one launch. With more, `SharedAccumulator.sums` could
overflow."""


class Launches(Pass):
    """A `Pass` whose chunks run on the GPU, and return what the CPU's chunks do."""

    method: CudaCounts

    @classmethod
    def of(
        cls, method: Any, nanoseconds: int, compiled: bool, primes: tuple[int, ...]
    ) -> Pass:
        (vectors,) = method.rank_counts()
        by_time = -(-nanoseconds // LAUNCH_NANOSECONDS)
        by_size = -(-vectors // _MOST_VECTORS)
        launches = max(by_time, by_size)
        return cls(method, min(launches, vectors), compiled, primes)

    def run(self, chunk: int, halt: Array) -> Totals:
        """Launch the kernel on one chunk's count vectors, again if its table fills."""
        ranks = self.cut(0, chunk)
        kernel, tables, digits = self._on_device
        per_thread = -(-len(ranks) // (toolkit.GRID[0] * toolkit.GRID[1]))
        threads = -(-len(ranks) // per_thread)
        stretches = (ranks.start, ranks.stop, per_thread)
        while True:
            accumulator = SharedAccumulator(
                digits,
                owners=_zeros_on_device(self.room),
                sums=_zeros_on_device(self.room, digits.places),
                full=_zeros_on_device(1),
            )
            finished = _zeros_on_device(threads, dtype=np.uint8)
            toolkit.launch(kernel, tables, accumulator, *stretches, finished)
            if not toolkit.to_host(accumulator.full)[0]:
                break
            self.room *= 4
        failed = np.flatnonzero(toolkit.to_host(finished) == 0)
        if len(failed):
            first = int(failed[0]) * per_thread
            self._report_failure(ranks[first : first + per_thread], halt)
        owners = toolkit.to_host(accumulator.owners)
        slots = np.flatnonzero(owners)
        slots = slots[np.argsort(owners[slots])]
        sums = toolkit.to_host(accumulator.sums)[slots]
        return Totals(owners[slots] - 1, digits.totals(sums, self.arithmetic))

    def _report_failure(self, ranks: range, halt: Array) -> NoReturn:
        """Visit a failed thread's vectors as Python, which can say what went wrong."""
        self._run_as_python(0, ranks, halt)
        raise ExactlooError(
            f"a GPU thread stopped among count vectors {ranks.start} to "
            f"{ranks.stop - 1}, on which the learner does not fail on the CPU; use "
            f"{spelt(device='cpu')}"
        )

    @cached_property
    def _on_device(self) -> tuple[Any, DeviceTables, Any]:
        """The kernel, and its tables and digits copied to the GPU."""
        method = self.method
        request = self.method.request
        digits = digits_of(self.arithmetic)
        strata, cells = method.laid_out(0, self.arithmetic)
        cells = cells._replace(
            poisson=digits.rows(cells.poisson), scale=digits.rows(cells.scale)
        )
        scores = method.scores
        fitter: Fitter
        if scores:
            fitter = ScoreFitter.of(scores, by_point(scores))
        else:
            fitter = RuleFitter(method.native_rule)
        shape = KernelShape(
            *request.domain.shape,
            cells=len(cells.slots),
            candidates=method.candidates.shape[1],
            has_scores=scores is not None,
            needs_f=request.needs_f,
            needs_loo=request.scheme_of(LeaveOneOut) is not None,
            lanes=cells.scale.shape[1],
            dtype=cells.scale.dtype.type,
        )
        tables = DeviceTables(
            cells,
            *ranking_tables(strata),
            method.candidates,
            method.tally.steps,
            fitter,
        )
        return kernel_for(shape), toolkit.to_device(tables), toolkit.to_device(digits)


def _zeros_on_device(*shape: int, dtype: Any = np.int64) -> Any:
    return toolkit.to_device(np.zeros(shape, dtype))


def ranking_tables(strata: Sequence[Stratum]) -> tuple[Array, Array]:
    """`DeviceTables.sizes` and `.ways`, by which a thread finds a rank's count vector.

    Cell i can take any number of the examples that are left, so each row of `ways` is
    the running sum of the next. After a stratum's last cell no example may be left, and
    the later strata can be filled in any way. No entry is above the number of vectors,
    so none overflows.
    """
    cells = sum(len(stratum.cells) for stratum in strata)
    largest = max(stratum.size for stratum in strata)
    sizes = np.zeros(cells, np.int64)
    ways = np.zeros((cells, largest + 1), np.int64)
    later = 1
    i = cells
    for stratum in reversed(strata):
        row = np.zeros(stratum.size + 1, np.int64)
        row[0] = later
        for _ in stratum.cells:
            i -= 1
            row = np.cumsum(row)
            ways[i, : stratum.size + 1] = row
        sizes[i] = stratum.size
        later = row[-1]
    return sizes, ways
