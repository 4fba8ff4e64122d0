"""One round of the walk, as a job whose chunks are launches."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Final, NoReturn

import numpy as np

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError
from exactloo.jit import cuda as toolkit
from exactloo.methods.counts import Counts
from exactloo.methods.cuda.digits import digits_of
from exactloo.methods.cuda.kernel import DeviceTables, KernelShape, SharedAccumulator, kernel_for
from exactloo.methods.shared.accumulator import Totals
from exactloo.methods.shared.enumeration import Pass
from exactloo.methods.shared.strata import Stratum
from exactloo.methods.shared.visitors import RuleFitter, ScoreFitter, by_point

LAUNCH_NANOSECONDS: Final = 4 * 10**9
"""A launch holds what one CPU core would do in this time."""

_MOST_VECTORS: Final = 2**31
"""In one launch; see `SharedAccumulator.sums`."""


class Launches(Pass):
    method: Counts

    @classmethod
    def of(cls, method: Any, nanoseconds: int, compiled: bool, primes: tuple[int, ...]) -> Pass:
        (vectors,) = method.units()
        launches = max(-(-nanoseconds // LAUNCH_NANOSECONDS), -(-vectors // _MOST_VECTORS))
        return cls(method, min(launches, vectors), compiled, primes)

    def run(self, chunk: int, halt: Array) -> Totals:
        ranks, (kernel, tables, digits) = self.method.cut(self.units[0], chunk, self.pieces), self._loaded
        each = -(-len(ranks) // (toolkit.GRID[0] * toolkit.GRID[1]))
        while True:
            shapes = self.room, (self.room, digits.places), 1
            accumulator = SharedAccumulator(
                digits, *(toolkit.to_device(np.zeros(shape, np.int64)) for shape in shapes)
            )
            finished = toolkit.to_device(np.zeros(-(-len(ranks) // each), np.uint8))
            toolkit.launch(kernel, tables, accumulator, ranks.start, ranks.stop, each, finished)
            if not _fetched(accumulator.full)[0]:
                break
            self.room *= 4
        if len(failed := np.flatnonzero(_fetched(finished) == 0)):
            self._explain(ranks[int(failed[0]) * each :][:each], halt)
        owners = _fetched(accumulator.owners)
        slots = np.flatnonzero(owners)
        slots = slots[np.argsort(owners[slots])]
        return Totals(owners[slots] - 1, digits.totals(_fetched(accumulator.sums)[slots], self.arithmetic))

    def _explain(self, ranks: range, halt: Array) -> NoReturn:
        """Walk a failed thread's vectors in Python, which can say what a user's rule did on which sample."""
        self._rehearse(0, ranks, halt)
        raise ExactlooError(
            f"a GPU thread stopped among count vectors {ranks.start} to {ranks.stop - 1}, on which the "
            'learner does not fail on the CPU; use device="cpu"'
        )

    @cached_property
    def _loaded(self) -> tuple[Any, DeviceTables, Any]:
        """The kernel, with its tables and its arithmetic on the GPU."""
        method, request, digits = self.method, self.method.request, digits_of(self.arithmetic)
        strata, cells = method.laid_out(0, self.arithmetic)
        cells = cells._replace(poisson=digits.rows(cells.poisson), scale=digits.rows(cells.scale))
        scores = method.scores
        fitter = ScoreFitter.of(scores, by_point(scores)) if scores else RuleFitter(method.native_rule)
        shape = KernelShape(
            *request.problem.shape,
            cells=len(cells.slots),
            candidates=method.candidates.shape[1],
            scored=scores is not None,
            needs_f=request.needs_f,
            needs_loo=request.scheme is not None,
            lanes=cells.scale.shape[1],
            dtype=cells.scale.dtype.type,
        )
        tables = DeviceTables(cells, *ranking(strata), method.candidates, method.steps, fitter)
        return kernel_for(shape), toolkit.to_device(tables), toolkit.to_device(digits)


def ranking(strata: Sequence[Stratum]) -> tuple[Array, Array]:
    """`DeviceTables.sizes` and `DeviceTables.ways`.

    No entry is above the number of vectors, so none overflows.
    """
    sizes = np.array(
        [stratum.size * (i == 0) for stratum in strata for i in range(len(stratum.cells))], np.int64
    )
    ways, later, i = np.zeros((len(sizes), sizes.max() + 1), np.int64), 1, len(sizes)
    for stratum in reversed(strata):
        row = np.zeros(stratum.size + 1, np.int64)
        row[0] = later
        for _ in stratum.cells:
            i -= 1
            ways[i, : stratum.size + 1] = row = np.cumsum(row)
        later = row[-1]
    return sizes, ways


def _fetched(array: Any) -> Array:
    copy: Array = array.copy_to_host()
    return copy
