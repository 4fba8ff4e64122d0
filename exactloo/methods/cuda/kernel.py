"""The sum of `counts`, with a short run of count vectors for each GPU thread.

Whatever uses `cuda` in a kernel must be in this file, for the simulator replaces that name here alone.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, Final, NamedTuple

import numpy as np
from numba import cuda

from exactloo.arithmetic.floats import Floats
from exactloo.arithmetic.interface import Mass
from exactloo.base.column import Array
from exactloo.jit.compiling import compiled
from exactloo.methods.counts import CellTables, advance
from exactloo.methods.cuda.digits import FloatDigits, ResidueDigits
from exactloo.methods.shared.accumulator import Full, home_of
from exactloo.methods.shared.keys import Steps
from exactloo.methods.shared.recorder import Recorder
from exactloo.methods.shared.visitors import Fitter, LooVisitor, ScoreFitter
from exactloo.model.learners.learner import Listed, Pointwise

_PROBES: Final = 64


class DeviceTables(NamedTuple):
    """What all launches of a round read."""

    cells: CellTables
    sizes: Array
    """`[i]`: the size of the pool that starts at cell i, or 0."""
    ways: Array
    """`[i, n]`: in how many ways the cells from i on can be filled, if n examples are left for i's pool."""
    candidates: Listed | Pointwise
    steps: Steps
    fitter: Fitter


class KernelShape(NamedTuple):
    """What a kernel is compiled for, since a thread's own arrays must be of a constant size."""

    points: int
    labels: int
    cells: int
    candidates: int
    scored: bool
    needs_f: bool
    needs_loo: bool
    lanes: int
    dtype: Any


class SharedAccumulator(NamedTuple):
    """A hash table that all threads add to. The order of their additions does not affect any key's sums."""

    digits: FloatDigits | ResidueDigits
    owners: Array
    """`[slot]`: one more than its key, or 0 if it is free."""
    sums: Array
    """`[slot, place]`. Digits are below 2^32, so there is room for 2^31 masses."""
    full: Array
    """`[0]`: whether a key has found no slot."""

    @compiled
    def accumulate(self, key: int, mass: Mass) -> None:
        last = len(self.owners) - 1
        home = home_of(key, last + 1)
        for probe in range(_PROBES):
            slot = home + probe & last
            # An owner never changes, so a stale read can only be 0, which the exchange puts right.
            owner = self.owners[slot]
            if owner == 0:
                owner = cuda.atomic.cas(self.owners, slot, 0, key + 1)
            if owner == 0 or owner == key + 1:
                self.digits.spell(mass, self, slot)
                return
        self.full[0] = 1
        raise Full

    @compiled
    def gain(self, slot: int, place: int, digit: int) -> None:
        cuda.atomic.add(self.sums, (slot, place), digit)


@cache
def kernel_for(shape: KernelShape) -> Callable[..., None]:
    points, labels, cells, candidates, scored, needs_f, needs_loo, lanes, dtype = shape
    slots, rows, own_fitter = points * labels + 1, cells + 1, _own_scoring if scored else _as_it_is

    def enumerate_counts(
        tables: DeviceTables,
        accumulator: SharedAccumulator,
        start: int,
        stop: int,
        each: int,
        finished: Array,
    ) -> None:
        """Visit the vectors of these ranks, so many for each thread.

        On a GPU an exception ends its thread and tells nobody. So a thread that gets through says so.
        """
        thread = cuda.grid(1)
        first = start + thread * each
        if first >= stop:
            return
        vector, products = cuda.local.array(cells, np.int64), cuda.local.array((rows, lanes), dtype)
        flat, counts = cuda.local.array(slots, np.int64), cuda.local.array((points, labels), np.int64)
        weights, correct = cuda.local.array(candidates, np.int64), cuda.local.array(candidates, np.int64)
        fitter = own_fitter(tables.fitter, correct, cuda.local.array(1, np.int64))
        recorder = Recorder(Floats(1), tables.candidates, tables.steps, accumulator, None)
        visitor = LooVisitor(recorder, fitter, weights, needs_f, needs_loo)
        for slot in range(slots):
            flat[slot] = 0
        for lane in range(lanes):
            products[0, lane] = tables.cells.scale[0, lane]
        unrank(vector, tables.sizes, tables.ways, first)
        # One loop, not one over lines of unequal length, so that the threads of a warp keep in step.
        for step in range(min(each, stop - first)):
            for i in range(advance(vector, tables.cells.ends, cells - 2) if step else 0, cells):
                flat[tables.cells.slots[i]] = vector[i]
                accumulator.digits.set_product(
                    products[i + 1], products[i], tables.cells.poisson[i, vector[i]]
                )
            # The copy is written at constant indices, which lets the compiler keep it in registers.
            for x in range(points):
                for y in range(labels):
                    counts[x, y] = flat[x * labels + y]
            visitor.visit(counts, tables.steps.origin, products[cells])
        finished[thread] = 1

    return enumerate_counts


@compiled
def unrank(vector: Array, sizes: Array, ways: Array, rank: int) -> None:
    """`counts.vector_at`, from tables."""
    later, total = ways[0, sizes[0]] - 1 - rank, 0
    for i in range(len(vector)):
        total += sizes[i]
        # What cell i leaves to the rest of its pool: the least n for which `ways[i, n]` is over `later`.
        left, most = 0, total
        while left < most:
            middle = left + most >> 1
            left, most = (left, middle) if ways[i, middle] > later else (middle + 1, most)
        if left:
            later -= ways[i, left - 1]
        vector[i], total = total - left, left


@compiled
def _own_scoring(shared: Any, correct: Array, unrivalled: Array) -> Any:
    return ScoreFitter(shared.labels, shared.chooser, shared.best_wins, correct, unrivalled)


@compiled
def _as_it_is(shared: Any, correct: Array, unrivalled: Array) -> Any:
    return shared
