"""The shapes, and how their symmetric polynomials are evaluated.

A *shape* lists how many of a block's examples each fold holds, in descending order and
without zeros. Its polynomial is

    M_shape(u) = (-1)^parts * the sum of prod_i u_j(i)^shape_i,

over all ways j to give its parts to different folds. Multiplying by a power sum
p_v = sum_j u_j^v puts v either in a new fold, or on top of a part. So

    M_(v, rest) = -p_v M_rest + the sum over the parts of rest of M_(that part plus v).

A shape that does not fit in the folds adds nothing to the coefficient that is sought,
nor does any multiple of it. So it is left out. Taking the largest part for v leaves out
the most.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from exactloo.arithmetic.interface import Masses
from exactloo.base.column import Array
from exactloo.jit.compiling import compiled
from exactloo.methods.cells.kfold.terms import FoldSizes

Shape: TypeAlias = tuple[int, ...]


def shapes_of(folds: FoldSizes, sizes: Sequence[int]) -> Iterator[Shape]:
    """The shapes that fit in the folds and have these ascending sizes, sorted.

    >>> list(shapes_of(FoldSizes.of(3, 8), [4, 8]))
    [(2, 1, 1), (2, 2), (3, 1), (3, 3, 2)]
    """
    limits = [*folds.sizes, 0]
    waiting: list[tuple[Shape, int]] = [((), 0)]
    while waiting:
        shape, size = waiting.pop()
        if sizes[bisect_left(sizes, size)] == size:
            yield shape
        if size == sizes[-1]:
            continue
        lacking = sizes[bisect_left(sizes, size + 1)] - size
        largest = min(limits[len(shape)], sizes[-1] - size, *shape[-1:])
        for part in range(largest, 0, -1):
            if room_for(folds, part, len(shape)) < lacking:
                break
            waiting.append(((*shape, part), size + part))


@compiled
def room_for(folds: FoldSizes, part: Any, taken: int) -> Any:
    """How many examples fit after the first `taken` folds, at most `part` to a fold.

    `part` may be a number or an array.
    """
    free = folds.k - taken
    return free * part - (part == folds.size) * min(folds.short, free)


class Recurrence(NamedTuple):
    """The steps that evaluate polynomials M_shape, each into its slot."""

    target: Array
    part: Array
    rest: Array
    starts: Array
    """`[step]`: where its shapes with a merged part begin in the next two arrays."""
    merged: Array
    times: Array

    @compiled
    def evaluate_shapes(self, minus_sums: Masses, whole: Masses, slots: Masses) -> None:
        """`minus_sums[v]` is -p_v. The slot of the empty shape must hold 1."""
        for step in range(len(self.target)):
            total = minus_sums[self.part[step]] * slots[self.rest[step]]
            for term in range(self.starts[step], self.starts[step + 1]):
                total += whole[self.times[term]] * slots[self.merged[term]]
            slots[self.target[step]] = total


class _Step(NamedTuple):
    target: int
    part: int
    rest: int
    merges: list[tuple[int, int]]


def recurrence_for(folds: FoldSizes, slots: dict[Shape, int]) -> Recurrence:
    """The steps for the shapes in `slots`. Others that they need are added to it."""
    by_length: list[list[Shape]] = [[] for _ in range(max(map(len, slots)) + 1)]
    for shape in slots:
        by_length[len(shape)].append(shape)

    def slot_of(shape: Shape) -> int:
        if shape not in slots:
            slots[shape] = len(slots)
            by_length[len(shape)].append(shape)
        return slots[shape]

    def merges_of(shape: Shape) -> Iterator[tuple[int, int]]:
        part, *rest = shape
        for other in dict.fromkeys(rest):
            # As `part` is the largest, the sum comes first, and alone is so large.
            if part + other <= folds.size:
                place = rest.index(other)
                merged = (part + other, *rest[:place], *rest[place + 1 :])
                yield slot_of(merged), rest.count(other)

    steps = []
    # A shape needs only shorter ones, so the steps are found backwards.
    for shapes in reversed(by_length[1:]):
        level = [
            _Step(slots[shape], shape[0], slot_of(shape[1:]), list(merges_of(shape)))
            for shape in shapes
        ]
        # The processor can then foresee where the inner loop ends.
        steps += sorted(level, key=lambda step: len(step.merges))
    steps.reverse()
    target, part, rest = np.array([step[:3] for step in steps], np.uint32).T.copy()
    starts = np.cumsum([0, *(len(step.merges) for step in steps)])
    merges = [merge for step in steps for merge in step.merges]
    merged, times = np.array(merges, np.uint32).reshape(-1, 2).T.copy()
    return Recurrence(target, part, rest, starts, merged, times)
