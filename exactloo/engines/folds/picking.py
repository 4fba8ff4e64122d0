"""Stepping through the folds that a count vector can supply."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from exactloo.base.column import Array
from exactloo.base.scratch import scratch
from exactloo.jit.compiling import compiled
from exactloo.model.problem import Cell


class Picker(NamedTuple):
    """Splits counts into a fold and the rest. A fold takes a set number of examples from each *stratum*."""

    cells: Array
    """`[cell]`, stratum by stratum: its point and label."""
    ends: Array
    """`[stratum]`: where its cells end."""
    fold: Array
    """`[point, label]`."""
    rest: Array

    @classmethod
    def of(cls, strata: Sequence[Sequence[Cell]], shape: tuple[int, int]) -> "Picker":
        cells = np.array([cell[:2] for stratum in strata for cell in stratum])
        return cls(cells, np.cumsum([len(stratum) for stratum in strata]), scratch(*shape), scratch(*shape))

    @compiled
    def held(self, counts: Array, cell: int) -> int:
        """How many examples of the cell these counts have."""
        return int(counts[self.cells[cell, 0], self.cells[cell, 1]])

    @compiled
    def pick_first(self, counts: Array, sizes: Array) -> None:
        start = 0
        for stratum in range(len(self.ends)):
            self.refill(counts, start, self.ends[stratum], sizes[stratum])
            start = self.ends[stratum]

    @compiled
    def pick_next(self, counts: Array) -> bool:
        """Step to the next fold of the same sizes, if there is one."""
        start = 0
        for end in self.ends:
            carried = 0
            for cell in range(start, end):
                x, y = self.cells[cell, 0], self.cells[cell, 1]
                if carried and self.rest[x, y]:
                    self.fold[x, y] += 1
                    self.rest[x, y] -= 1
                    self.refill(counts, start, cell, carried - 1)
                    return True
                carried += self.fold[x, y]
            self.refill(counts, start, end, carried)
            start = end
        return False

    @compiled
    def refill(self, counts: Array, start: int, stop: int, size: int) -> None:
        """Take so many examples from these cells, as early as possible."""
        for cell in range(start, stop):
            x, y = self.cells[cell, 0], self.cells[cell, 1]
            taken = min(size, counts[x, y])
            self.fold[x, y], self.rest[x, y] = taken, counts[x, y] - taken
            size -= taken
