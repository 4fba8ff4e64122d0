"""One round of the walk, as a job whose chunks are launches."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Final, NoReturn

import numpy as np

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError
from exactloo.engines.counts import Counts
from exactloo.engines.cuda import toolkit
from exactloo.engines.cuda.digits import digits_of
from exactloo.engines.cuda.kernel import Shape, SharedTally, Tables, kernel_for
from exactloo.engines.fitters import Refitting, Scoring, by_point
from exactloo.engines.rounds import Round
from exactloo.engines.sampling import Pool
from exactloo.engines.tally import Totals

LAUNCH_NANOSECONDS: Final = 4 * 10**9
"""A launch holds what one CPU core would do in this time."""

_MOST_VECTORS: Final = 2**31
"""In one launch; see `SharedTally.sums`."""


class Launches(Round):
    engine: Counts

    @classmethod
    def of(cls, engine: Any, nanoseconds: int, compiled: bool, primes: tuple[int, ...]) -> Round:
        (vectors,) = engine.units()
        launches = max(-(-nanoseconds // LAUNCH_NANOSECONDS), -(-vectors // _MOST_VECTORS))
        return cls(engine, min(launches, vectors), compiled, primes)

    def run(self, chunk: int, halt: Array) -> Totals:
        ranks, (kernel, tables, digits) = self.engine.cut(self.units[0], chunk, self.pieces), self._loaded
        each = -(-len(ranks) // (toolkit.GRID[0] * toolkit.GRID[1]))
        while True:
            shapes = self.room, (self.room, digits.places), 1
            tally = SharedTally(digits, *(toolkit.to_device(np.zeros(shape, np.int64)) for shape in shapes))
            finished = toolkit.to_device(np.zeros(-(-len(ranks) // each), np.uint8))
            toolkit.launch(kernel, tables, tally, ranks.start, ranks.stop, each, finished)
            if not _fetched(tally.full)[0]:
                break
            self.room *= 4
        if len(failed := np.flatnonzero(_fetched(finished) == 0)):
            self._explain(ranks[int(failed[0]) * each :][:each], halt)
        owners = _fetched(tally.owners)
        slots = np.flatnonzero(owners)
        slots = slots[np.argsort(owners[slots])]
        return Totals(owners[slots] - 1, digits.totals(_fetched(tally.sums)[slots], self.arithmetic))

    def _explain(self, ranks: range, halt: Array) -> NoReturn:
        """Walk a failed thread's vectors in Python, which can say what a user's rule did on which sample."""
        self._rehearse(0, ranks, halt)
        raise ExactlooError(
            f"a GPU thread stopped among count vectors {ranks.start} to {ranks.stop - 1}, on which the "
            'learner does not fail on the CPU; use device="cpu"'
        )

    @cached_property
    def _loaded(self) -> tuple[Any, Tables, Any]:
        """The kernel, with its tables and its arithmetic on the GPU."""
        engine, request, digits = self.engine, self.engine.request, digits_of(self.arithmetic)
        pools, cells = engine.laid_out(0, self.arithmetic)
        cells = cells._replace(poisson=digits.rows(cells.poisson), scale=digits.rows(cells.scale))
        scores = engine.scores
        fitter = Scoring.of(scores, by_point(scores)) if scores else Refitting(engine.native_rule)
        shape = Shape(
            *request.problem.shape,
            cells=len(cells.slots),
            candidates=engine.candidates.shape[1],
            scored=scores is not None,
            needs_f=request.needs_f,
            needs_loo=request.group is not None,
            lanes=cells.scale.shape[1],
            dtype=cells.scale.dtype.type,
        )
        tables = Tables(cells, *ranking(pools), engine.candidates, engine.steps, fitter)
        return kernel_for(shape), toolkit.to_device(tables), toolkit.to_device(digits)


def ranking(pools: Sequence[Pool]) -> tuple[Array, Array]:
    """`Tables.sizes` and `Tables.ways`. No entry is above the number of vectors, so none overflows."""
    sizes = np.array([pool.size * (i == 0) for pool in pools for i in range(len(pool.cells))], np.int64)
    ways, later, i = np.zeros((len(sizes), sizes.max() + 1), np.int64), 1, len(sizes)
    for pool in reversed(pools):
        row = np.zeros(pool.size + 1, np.int64)
        row[0] = later
        for _ in pool.cells:
            i -= 1
            ways[i, : pool.size + 1] = row = np.cumsum(row)
        later = row[-1]
    return sizes, ways


def _fetched(array: Any) -> Array:
    copy: Array = array.copy_to_host()
    return copy
