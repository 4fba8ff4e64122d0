"""The folds of a count vector n, which are all a <= n of a size; and arrangements."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from exactloo.base.arrays import scratch
from exactloo.base.column import Array
from exactloo.jit.compiling import compiled
from exactloo.model.problem import Cell


class SubsetIterator(NamedTuple):
    """Steps through the folds a <= n of one kind, with a in `fold` and n - a in `rest`.

    The cells are grouped into *sources*, and a fold's *kind* is how many examples it
    takes from each.
    """

    cells: Array
    """`[cell]`, source by source: its point and label."""
    ends: Array
    """`[source]`: where its cells end."""
    fold: Array
    """`[point, label]`, as is `rest`."""
    rest: Array

    @classmethod
    def of(
        cls, sources: Sequence[Sequence[Cell]], shape: tuple[int, int]
    ) -> "SubsetIterator":
        cells = np.array([cell[:2] for source in sources for cell in source])
        ends = np.cumsum([len(source) for source in sources])
        return cls(cells, ends, scratch(*shape), scratch(*shape))

    @compiled
    def held(self, counts: Array, cell: int) -> int:
        """How many examples of the cell these counts have."""
        return int(counts[self.cells[cell, 0], self.cells[cell, 1]])

    @compiled
    def first_subset(self, counts: Array, sizes: Array) -> None:
        """Go to the first fold that takes `sizes[source]` examples from each source."""
        start = 0
        for source in range(len(self.ends)):
            self.refill(counts, start, self.ends[source], sizes[source])
            start = self.ends[source]

    @compiled
    def next_subset(self, counts: Array) -> bool:
        """Go to the next fold of the same kind. False if there is none."""
        start = 0
        for end in self.ends:
            carried = 0
            for cell in range(start, end):
                x = self.cells[cell, 0]
                y = self.cells[cell, 1]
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
        """Take this many examples from these cells, as early as possible."""
        for cell in range(start, stop):
            x = self.cells[cell, 0]
            y = self.cells[cell, 1]
            taken = min(size, counts[x, y])
            left = counts[x, y] - taken  # After a store, it would be read again.
            self.fold[x, y] = taken
            self.rest[x, y] = left
            size -= taken


@compiled
def next_arrangement(items: Array) -> bool:
    """Step to the next arrangement in lexicographic order. False if there is none."""
    pivot = len(items) - 2
    last = len(items) - 1
    while pivot >= 0 and items[pivot] >= items[pivot + 1]:
        pivot -= 1
    if pivot < 0:
        return False
    larger = last
    while items[larger] <= items[pivot]:
        larger -= 1
    items[pivot], items[larger] = items[larger], items[pivot]
    for i in range((last - pivot) // 2):
        items[pivot + 1 + i], items[last - i] = items[last - i], items[pivot + 1 + i]
    return True
