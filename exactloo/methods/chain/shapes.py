"""Finding intervals or stumps in a table of hypotheses.

As for a tree, the points may be in any order, either label may come first at each, and
hypotheses may be repeated. But ties must go one way along the line, since the walks
share their work between winners on that ground.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, combinations
from typing import NamedTuple, TypeAlias

import numpy as np

from exactloo.base.column import Array


class Site(NamedTuple):
    """The weights of a site's cells that hypothesis 0 gets right, and wrong."""

    right: int
    wrong: int


@dataclass(frozen=True)
class Stumps:
    """A cycle of 2b hypotheses, of which the earlier wins a tie.

    The step from hypothesis g to the next flips the label of site g mod b.
    """

    sites: Sequence[Site]

    @property
    def size(self) -> int:
        return 2 * len(self.sites)

    @cached_property
    def true_errors(self) -> list[int]:
        """`[hypothesis]`: the weight of the cells that it gets wrong."""
        first = sum(site.wrong for site in self.sites)
        changes = [site.right - site.wrong for site in self.sites]
        changes += [-change for change in changes[:-1]]
        return list(accumulate(changes, initial=first))


@dataclass(frozen=True)
class Intervals:
    """The empty interval, and then the sites [i, j) in the order of (i, j).

    Of two intervals that are not empty, the earlier wins a tie.
    """

    sites: Sequence[Site]
    empty_wins_ties: bool
    """Otherwise the empty interval loses all ties."""

    @property
    def size(self) -> int:
        return len(self.sites) * (len(self.sites) + 1) // 2 + 1

    @cached_property
    def true_errors(self) -> list[int]:
        """`[hypothesis]`: the weight of the cells that it gets wrong."""
        empty = sum(site.wrong for site in self.sites)
        sums = accumulate((site.right - site.wrong for site in self.sites), initial=0)
        return [empty] + [empty + stop - start for start, stop in combinations(sums, 2)]


Shape: TypeAlias = Stumps | Intervals


def shape_of(table: Array, weights: Sequence[Sequence[int]]) -> Shape | None:
    """The shape of `table[hypothesis, point]`, if any. Earlier rows win ties.

    Points of probability 0 are left out where that keeps the shape. It may not, since
    an interval of such points acts as an empty one in the middle of the list.
    """
    table = table.astype(bool)
    possible = [x for x, row in enumerate(weights) if any(row)]
    shape = _shape_on(table.take(possible, axis=1), [weights[x] for x in possible])
    if shape is None and len(possible) < len(weights):
        return _shape_on(table, weights)
    return shape


def _shape_on(table: Array, weights: Sequence[Sequence[int]]) -> Shape | None:
    table = table[[first for first, *_ in _equal_rows(table)]]
    differs = table != table[0]
    groups = _equal_rows(differs.T)
    differs = differs.take([first for first, *_ in groups], axis=1)

    def sites(order: Array, hypothesis: int) -> list[Site]:
        labels = table[hypothesis].tolist()
        return [
            Site(
                right=sum(weights[x][labels[x]] for x in groups[site]),
                wrong=sum(weights[x][1 - labels[x]] for x in groups[site]),
            )
            for site in order
        ]

    order = _order_of_stumps(differs)
    if order is not None:
        return Stumps(sites(order, 0))
    order = _order_of_intervals(differs[1:])
    if order is not None:
        return Intervals(sites(order, 0), empty_wins_ties=True)
    order = _order_of_intervals(differs[:-1] != differs[-1])
    if order is not None:
        return Intervals(sites(order, -1), empty_wins_ties=False)
    return None


def _equal_rows(bits: Array) -> list[list[int]]:
    """The numbers of the rows, in groups of equal rows, in order of appearance."""
    groups: dict[bytes, list[int]] = {}
    for number, row in enumerate(np.packbits(np.ascontiguousarray(bits), axis=1)):
        groups.setdefault(row.tobytes(), []).append(number)
    return list(groups.values())


def _order_of_stumps(differs: Array) -> Array | None:
    """The sites in the order of their flips, if the rows go once round the cycle.

    `differs[hypothesis, site]` compares each hypothesis with the first.
    """
    size, sites = differs.shape
    if size != 2 * sites:
        return None
    order = np.argsort(differs.argmax(axis=0))
    flipped = np.tri(sites, k=-1, dtype=bool)
    cycle = np.vstack([flipped, ~flipped])
    return order if np.array_equal(differs.take(order, axis=1), cycle) else None


def _order_of_intervals(covers: Array) -> Array | None:
    """The sites along the line, if the distinct rows are its intervals but the empty.

    Moving either end of an interval onward must lead to a later row. The best intervals
    of a sample include one whose two ends are both the earliest, so every such listing
    has the same winner as the order of (i, j).
    """
    size, sites = covers.shape
    lengths = covers.sum(axis=1)
    order: Array = covers[lengths == 1].argmax(axis=1)
    if size != sites * (sites + 1) // 2 or len(order) != sites:
        return None
    covers = covers.take(order, axis=1)
    firsts = covers.argmax(axis=1)
    lasts = sites - 1 - covers[:, ::-1].argmax(axis=1)
    if not np.array_equal(lasts - firsts + 1, lengths):
        return None
    rows = np.full((sites, sites), np.nan)  # What is no interval compares as false.
    rows[firsts, lasts] = np.arange(size)
    goes_back = (rows[1:] < rows[:-1]).any() or (rows[:, 1:] < rows[:, :-1]).any()
    return None if goes_back else order
