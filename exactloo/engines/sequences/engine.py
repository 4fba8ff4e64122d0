"""The walk over ordered samples, and its cost."""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple, Protocol

import numpy as np

from exactloo.base.column import Array
from exactloo.base.counting import COUNTLESS, choose, power
from exactloo.base.scratch import scratch
from exactloo.engines.enumeration import Enumeration, Size
from exactloo.engines.rounds import Calls, Desk
from exactloo.engines.sampling import Pool, pools_of
from exactloo.engines.sequences.holding_out import holding_out
from exactloo.engines.sequences.replacing import replacing
from exactloo.engines.sizes import block_fits, coin_nanoseconds
from exactloo.jit.compiling import compiled
from exactloo.model.groups import Change
from exactloo.model.learners.samples import Sample, on_sequences
from exactloo.model.request import Request
from exactloo.numerics.arithmetic import Arithmetic, Mass, Masses


class Trial(Protocol):
    """A record."""

    def test(self, sample: Sample, key: int, mass: Mass) -> None:
        """Record the sample, which has this mass, starting from this key."""


class Alphabet(NamedTuple):
    """The cells, pool by pool."""

    points: Array
    labels: Array
    pools: Array
    chances: Masses
    """`[cell]`: its probability within its pool."""
    scale: Masses
    """The chance of any one order of the pools."""


class Place(NamedTuple):
    """Where the walk stands."""

    cells: Array
    """`[position]`."""
    unused: Array
    """`[pool]`: how many of its examples are not in the sample yet."""
    products: Masses
    """`[position]`: the scale times the chances of the examples before it."""
    sample: Sample
    halt: Array
    done: Array


def walk_sequences(alphabet: Alphabet, place: Place, samples: int, trial: Trial, origin: int) -> None:
    """Try so many samples, in lexicographic order from `place.cells`."""
    cells, products, changed = place.cells, place.products, 0
    products[0] = alphabet.scale[0]
    for done in range(samples):
        if done:
            changed = _advance(cells, alphabet.pools, place.unused)
        for i in range(changed, len(cells)):
            place.sample.xs[i], place.sample.ys[i] = alphabet.points[cells[i]], alphabet.labels[cells[i]]
            products[i + 1] = products[i] * alphabet.chances[cells[i]]
        place.done[0] = done
        trial.test(place.sample, origin, products[len(cells)])
        if place.halt[0]:
            return


@compiled
def _advance(cells: Array, pools: Array, unused: Array) -> int:
    """Step to the next sample, and return the first position that changed."""
    changed, cell = len(cells), len(pools)
    while cell == len(pools):
        changed -= 1
        unused[pools[cells[changed]]] += 1
        cell = _available(cells[changed] + 1, pools, unused)
    for i in range(changed, len(cells)):
        cells[i] = cell
        unused[pools[cell]] -= 1
        cell = _available(0, pools, unused)
    return changed


@compiled
def _available(cell: int, pools: Array, unused: Array) -> int:
    """The first cell from this one on whose pool has an example left, or the number of cells."""
    while cell < len(pools) and not unused[pools[cell]]:
        cell += 1
    return cell


def orders_of(sizes: Iterable[int]) -> int:
    """The multinomial coefficient, up to `COUNTLESS`."""
    orders, total = 1, 0
    for size in sizes:
        total += size
        orders = min(orders * choose(total, size), COUNTLESS)
    return orders


def samples_of(pools: Sequence[Pool]) -> int:
    choices = math.prod(power(len(pool.cells), pool.size) for pool in pools)
    return min(orders_of(pool.size for pool in pools) * choices, COUNTLESS)


def sample_at(pools: Sequence[Pool], rank: int) -> list[int]:
    """The cells of the sample with so many before it."""
    cells, samples, unused = [], samples_of(pools), [pool.size for pool in pools]
    for left in range(sum(unused), 0, -1):
        first = 0
        for index, pool in enumerate(pools):
            starting = samples * unused[index] // left  # With a cell of this pool.
            if rank < starting:
                samples = starting // len(pool.cells)
                cell, rank = divmod(rank, samples)
                cells.append(first + cell)
                unused[index] -= 1
                break
            rank, first = rank - starting, first + len(pool.cells)
    return cells


class Sequences(Enumeration):
    name = "sequences"
    kernel = walk_sequences

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.pools = pools_of(request)

    def units(self) -> list[int]:
        return [samples_of(self.pools)]

    def size(self) -> Size:
        request, (steps,), (points, labels) = self.request, self.units(), self.request.problem.shape
        fits = block_fits(request)
        if (
            isinstance(request.group, Change) and request.group.replaces
        ):  # g is fitted for each fresh example.
            fits = self.candidates.shape[0] * (1 + len(request.cells))
        counting = request.m + (0 if request.fitting.ordered else points * labels)
        each = fits * (4 + math.ceil(request.fitting.nanoseconds) + counting)
        each += 10 + request.m + coin_nanoseconds(request, self.key_count)
        # The list of fits is drawn up in Python.
        return Size(steps, steps * each + 2 * fits * request.m, 8 * (fits + request.m) + points * labels)

    def calls(self, part: int, arithmetic: Arithmetic) -> Calls:
        request, pools = self.request, self.pools
        cells = [(x, y, index) for index, pool in enumerate(pools) for x, y, _ in pool.cells]
        points, labels, owners = np.array(cells).T.copy()
        chances = arithmetic.constants([chance for pool in pools for chance in pool.means(1)])
        scale = arithmetic.constants([Fraction(1, orders_of(pool.size for pool in pools))])
        alphabet = Alphabet(points, labels, owners, chances, scale)
        trial = replacing(request, arithmetic) if isinstance(request.group, Change) else holding_out(request)

        def arguments(desk: Desk) -> tuple[Any, ...]:
            m, current = request.m, scratch(request.m)
            current[:] = sample_at(pools, desk.ranks.start)
            sample = Sample(scratch(m), scratch(m))
            place = Place(current, scratch(len(pools)), arithmetic.empty(m + 1), sample, desk.halt, desk.done)
            rule = desk.rule if request.fitting.ordered else on_sequences(desk.rule, request.problem.shape)
            return alphabet, place, len(desk.ranks), trial(desk, rule), desk.ledger.steps.origin

        return arguments
