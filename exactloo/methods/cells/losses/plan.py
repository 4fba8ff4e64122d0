"""The layout of a product under any losses: its axes, its blocks and their order."""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from itertools import accumulate, product
from typing import Final, NamedTuple

import numpy as np

from exactloo.base.column import Array
from exactloo.methods.cells.losses.digits import Cuts, Layer, LossDigits
from exactloo.methods.cells.losses.terms import Share
from exactloo.methods.cells.votes import blocks_of, ties_of
from exactloo.model.request import Request
from exactloo.model.sample import Sample
from exactloo.model.samplings import strata_by_label

_MOST_CUTS: Final = 12
"""More digits than this would have too many combinations at any size."""


class Partition(NamedTuple):
    """Folds that hold each row of a sample once."""

    layers: list[Layer]
    shares: list[tuple[Share, ...]]
    """`[block]`: the parts that folds have of it. Large layers come first."""

    @classmethod
    def of(cls, request: Request, xs: Array, fold_of: Array) -> "Partition":
        """That of the request's estimator, given each row's point and fold."""
        sees_sizes = any(each.is_of_folds for each in request.statistics)
        kinds = []
        rows_in = Counter[Layer]()
        for fit in request.estimators[0].fits_on([0] * request.m):
            kinds.append(Layer(len(fit.tested) if sees_sizes else 1, fit.weight))
            rows_in[kinds[-1]] += len(fit.tested)
        layers = [layer for layer, _ in rows_in.most_common()]
        layer_of = [1 + layers.index(kind) for kind in kinds]
        blocks = len(blocks_of(request))
        block_of = xs if blocks > 1 else np.zeros_like(xs)
        places, sizes = np.unique(block_of * len(kinds) + fold_of, return_counts=True)
        shares: list[list[Share]] = [[] for _ in range(blocks)]
        for place, rows in zip(places.tolist(), sizes.tolist(), strict=True):
            block, fold = divmod(place, len(kinds))
            shares[block].append(Share(layer_of[fold], rows))
        return cls(layers, [tuple(sorted(some)) for some in shares])


class LossPlan:
    """One layout for a request. Without a partition, any estimator is leave-one-out."""

    def __init__(
        self,
        request: Request,
        partition: Partition | None,
        cuts: Cuts,
        widest: list[int] | None = None,
    ) -> None:
        self.request = request
        self.partition = partition
        self.ties = ties_of(request)
        self.blocks = blocks_of(request)
        layers = partition.layers if partition else [Layer(1, 1)]
        self.digits = LossDigits(request, layers, cuts)
        self.widest = self._widest() if widest is None else widest
        """The digit that is an axis of the series, if there is any digit."""
        digits = range(len(self.digits.steps))
        self.in_key = [digit for digit in digits if digit not in self.widest]

        self.block_sizes: tuple[int, ...] = ()
        """Under permuted labels: each block's number of examples."""
        self.strata = request.sampling.strata()
        if isinstance(request.source, Sample):
            sizes = request.source._point_sizes
            self.block_sizes = sizes if len(self.blocks) > 1 else (request.m,)
            self.strata = strata_by_label(request.cells, request.sampling.label_sizes)
        # With blocks of fixed size, the first stratum's count follows from the others'.
        self.counted = self.strata[bool(self.block_sizes) : -1]
        """The strata whose counts are in the key. An axis counts the last stratum."""
        self.axes = [
            sorted({cell.label for cell in stratum.cells})
            for stratum in (*self.counted, self.strata[-1])
        ]
        """The labels of each of those strata."""

    @classmethod
    def candidates(
        cls, request: Request, partition: Partition | None
    ) -> list["LossPlan"]:
        """A plan for each different set of digits."""
        plans: dict[tuple[int, ...], LossPlan] = {}
        layers = len(partition.layers) if partition else 1
        by_layer = [False, True] if 1 < layers <= _MOST_CUTS else [False]
        labels = len(request.domain.labels)
        by_entry = [False, True] if labels * (labels - 1) <= _MOST_CUTS else [False]
        for cuts in product(by_layer, by_entry):
            plan = cls(request, partition, Cuts(*cuts))
            plans.setdefault(tuple(plan.digits.steps.flat), plan)
        return list(plans.values())

    @cached_property
    def order(self) -> list[int]:
        """The blocks that can get an example, in the order of multiplying.

        The first and the last cost little, so the largest two go there.
        """
        weights = list(map(sum, self.blocks))
        occupied = [x for x, weight in enumerate(weights) if weight]
        order = sorted(occupied, key=lambda x: -weights[x])
        return order[:1] + order[:0:-1]

    def windows(self, blocks: int) -> list[tuple[int, int]]:
        """The least and the greatest count on each of `axes`, in the first blocks."""
        m = self.request.m
        if self.block_sizes:
            return self._windows(self.rows_so_far[blocks], m - self.rows_so_far[blocks])
        return self._windows(m if blocks else 0, m if blocks < len(self.order) else 0)

    def windows_at(self, x: int) -> list[tuple[int, int]]:
        """The same in block x alone."""
        m = self.request.m
        if self.block_sizes:
            return self._windows(self.block_sizes[x], m - self.block_sizes[x])
        limits = self.limits_at(x)
        return [(0, max(limits[y] for y in labels)) for labels in self.axes]

    def _windows(self, room: int, room_elsewhere: int) -> list[tuple[int, int]]:
        sizes = [stratum.size for stratum in (*self.counted, self.strata[-1])]
        return [(max(size - room_elsewhere, 0), min(size, room)) for size in sizes]

    def limits_at(self, x: int) -> tuple[int, ...]:
        """`[label]`: the most examples that block x can have."""
        room = self.block_sizes[x] if self.block_sizes else self.request.m
        pairs = zip(self.blocks[x], self._sizes_and_totals, strict=True)
        return tuple(min(size, room) if weight else 0 for weight, (size, _) in pairs)

    def means_at(self, x: int) -> list[Fraction]:
        """`[label]`: the mean of its Poisson count in block x."""
        pairs = zip(self.blocks[x], self._sizes_and_totals, strict=True)
        return [Fraction(size * weight, total) for weight, (size, total) in pairs]

    def folds_at(self, x: int) -> tuple[Share, ...]:
        """The parts that given folds have of block x."""
        return self.partition.shares[x] if self.partition else ()

    @cached_property
    def layer_rows(self) -> list[int]:
        """`[layer]`: its number of predictions."""
        m = self.request.m
        if not self.partition:
            return [m, m]
        rows = [m] + [0] * len(self.partition.layers)
        for shares in self.partition.shares:
            for share in shares:
                rows[share.layer] += share.rows
        return rows

    @cached_property
    def rows_so_far(self) -> list[int]:
        """`[n]`: the examples of the first n blocks, if blocks have fixed sizes."""
        return list(accumulate((self.block_sizes[x] for x in self.order), initial=0))

    @cached_property
    def _sizes_and_totals(self) -> list[tuple[int, int]]:
        """`[label]`: the size and the weight of its stratum."""
        found = [(0, 1)] * len(self.request.domain.labels)
        for stratum in self.strata:
            for label in {cell.label for cell in stratum.cells}:
                found[label] = stratum.size, stratum.total
        return found

    def _widest(self) -> list[int]:
        """Of equals it is that of the last label, which the key does not count."""
        rows: Sequence[int] = self.layer_rows
        # f makes about half as many mistakes as held-out fits can.
        reach = np.array([rows[0], *(2 * each for each in rows[1:])], object)
        sizes = [
            (steps.max((1, 2)) @ reach, np.flatnonzero(steps.max((0, 2)))[-1])
            for steps in self.digits.steps
        ]
        return sorted(range(len(sizes)), key=sizes.__getitem__)[-1:]
