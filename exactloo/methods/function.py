"""The counts method for a user's own statistic, a function of the count vector.

The function's range is not known beforehand, so its values cannot be the digits of one
integer. A key is the values themselves: a tuple in Python, and from machine code their
bytes.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from exactloo.arithmetic.interface import Arithmetic, Mass
from exactloo.base.arrays import scratch
from exactloo.base.column import Array, Column
from exactloo.jit.compiling import compiled
from exactloo.methods.counts import Counts
from exactloo.methods.shared.accumulator import Full, PythonAccumulator, Totals, home_of
from exactloo.methods.shared.enumeration import Size, Workspace
from exactloo.methods.shared.tally import Tally
from exactloo.methods.shared.visitors import Visitor
from exactloo.model.learners.learner import Rule


class ValueAccumulator(NamedTuple):
    """A hash table from the function's values to their mass."""

    arithmetic: Arithmetic
    sums: Any
    owners: Array
    """`[slot]`: the values, and then 1 if the slot is in use."""
    free: Array
    """`[0]`: how many more slots may be used."""

    @compiled
    def add_values(self, values: Array, mass: Mass) -> None:
        owners = self.owners
        width = len(values)
        mixed = 0
        for index in range(width):
            mixed = mixed * 0x9E3779B1 + int(values[index])
        slot = home_of(mixed, len(owners))
        while owners[slot, width]:
            same = True
            for index in range(width):
                same &= owners[slot, index] == int(values[index])
            if same:
                self.arithmetic.add(self.sums, slot, mass)
                return
            slot = (slot + 1) & (len(owners) - 1)
        if not self.free[0]:
            raise Full
        self.free[0] -= 1
        for index in range(width):
            owners[slot, index] = int(values[index])
        owners[slot, width] = 1
        self.arithmetic.add(self.sums, slot, mass)

    def totals(self) -> Totals:
        used = np.flatnonzero(self.owners[:, -1])
        values = np.ascontiguousarray(self.owners[used, :-1], "<i8")
        keys = values.view(f"S{8 * values.shape[1]}")[:, 0]
        order = np.argsort(keys)
        return Totals(keys[order], self.arithmetic.totals(self.sums)[used[order]])


class PythonValueAccumulator(PythonAccumulator):
    """`ValueAccumulator` for a kernel that runs as Python, with values of any size."""

    def add_values(self, values: Array, mass: Mass) -> None:
        key: Any = tuple(values)
        self.arithmetic.add(self.sums, key, mass)


class FunctionVisitor(NamedTuple):
    """The `Visitor` that records the function's values. Its rule writes them."""

    rule: Rule
    values: Array
    accumulator: Any

    @compiled
    def visit(self, counts: Array, key: int, mass: Mass) -> None:
        self.rule.fit(counts, 0, self.values)
        self.accumulator.add_values(self.values, mass)


class ValueTally(Tally):
    """The probability of each list of the function's values."""

    @cached_property
    def likely_keys(self) -> int:
        """A guess, since only the run will tell."""
        return self.request.m + 1

    def accumulator(self, arithmetic: Arithmetic, room: int, compiled: bool) -> Any:
        if not compiled:
            return PythonValueAccumulator(arithmetic)
        owners = scratch(room, len(self.request.names) + 1)
        free = np.array([room // 2])
        return ValueAccumulator(arithmetic, arithmetic.sums(room), owners, free)

    def columns(self, keys: Array) -> list[Column]:
        if keys.dtype == object:
            rows = keys.tolist()
        else:
            rows = keys.view("<i8").reshape(len(keys), -1)
        return [Column(values, 1) for values in np.array(rows, object).T]


class FunctionCounts(Counts):
    """`Counts` for a `FunctionRequest`, with the visitor and the tally above."""

    kernel_name = "counts of a function"

    @cached_property
    def tally(self) -> Tally:
        return ValueTally(self.request, self.candidates, self.ranks)

    def size(self) -> Size:
        request = self.request
        cells = len(request.cells)
        each = 5 + cells + int(request.spec.nanoseconds) + 2 * len(request.names)
        numbers = cells * (request.m + 1)
        return Size(self.vectors, self.ranks * each // 2, numbers, fits=1)

    def visitor_maker(
        self, part: int, arithmetic: Arithmetic
    ) -> Callable[[Workspace], Visitor]:
        def visitor(workspace: Workspace) -> Visitor:
            dtype = np.float64 if workspace.compiled else object
            values = scratch(len(self.request.names), dtype=dtype)
            accumulator = workspace.recorder.accumulator
            return FunctionVisitor(workspace.rule, values, accumulator)

        return visitor
