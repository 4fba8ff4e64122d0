"""Finding the tree in a table of hypotheses.

Compare every hypothesis with the one that wins all ties. A point then gives the set of
hypotheses that differ from that one there. The class has VC dimension at most 1 just if
any two such sets are nested or disjoint. Each distinct set is then an edge of the tree,
and holds the hypotheses beyond that edge.

Only points of positive probability count. Hypotheses that agree on all of those are
always tied, so only the one that wins the tie is kept.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from exactloo.base.column import Array


class Branch(NamedTuple):
    """An edge as seen from one of its ends, with all that lies beyond the edge."""

    start: int
    end: int
    right: int
    """The weight of the site's cells that `start` gets right, and `end` wrong."""
    wrong: int
    members: int
    """The hypotheses beyond the edge, as a bit mask."""


@dataclass(frozen=True)
class HypothesisTree:
    """The nodes below `size` are the hypotheses, in the order in which they win ties.

    The other nodes are forks.
    """

    labels: Array
    """`[hypothesis, point]`."""
    branches: Sequence[tuple[Branch, ...]]
    """`[node]`: those that start there, in the order of their first members."""
    common: tuple[int, int]
    """The weights of the cells that every hypothesis gets right, and wrong."""

    @classmethod
    def of(
        cls, table: Array, weights: Sequence[Sequence[int]]
    ) -> "HypothesisTree | None":
        """The tree of `table[hypothesis, point]`, if any. Earlier rows win ties."""
        points = [x for x, row in enumerate(weights) if any(row)]
        differs = (table != table[0])[:, points]
        first_of: dict[bytes, int] = {}
        for h, row in enumerate(np.packbits(differs, axis=1)):
            first_of.setdefault(row.tobytes(), h)
            # A tree has one node more than it has edges.
            if len(first_of) > len(points) + 1:
                return None
        kept = list(first_of.values())
        columns = np.packbits(differs[kept].T, axis=1, bitorder="little")
        first_labels = table[0].tolist()
        sites: dict[int, tuple[int, int]] = {}
        for x, column in zip(points, columns, strict=True):
            members = int.from_bytes(column.tobytes(), "little")
            y = first_labels[x]
            right, wrong = sites.get(members, (0, 0))
            sites[members] = right + weights[x][y], wrong + weights[x][1 - y]
        common = sites.pop(0, (0, 0))
        branches = _branches(sites, len(kept))
        if branches is None:
            return None
        return cls(table[kept], branches, common)

    @property
    def size(self) -> int:
        return len(self.labels)

    @cached_property
    def line(self) -> list[int] | None:
        """The hypotheses in their order along the chain, or None if the tree forks."""
        if any(len(branches) > 2 for branches in self.branches):
            return None
        ends = (node for node, edges in enumerate(self.branches) if len(edges) < 2)
        line = [next(ends)]
        while len(line) < self.size:
            came_from = line[-2:-1]
            neighbours = [branch.end for branch in self.branches[line[-1]]]
            line += [node for node in neighbours if node not in came_from]
        return line

    @property
    def is_in_order(self) -> bool:
        """Whether the hypotheses form a chain and win ties in turn, like thresholds."""
        return self.line == list(range(self.size))

    def sites_along(self, line: Sequence[int]) -> list[Branch]:
        """The edges between neighbours on the line, each as seen from the earlier."""
        return [
            next(edge for edge in self.branches[one] if edge.end == other)
            for one, other in pairwise(line)
        ]

    @cached_property
    def true_errors(self) -> list[int]:
        """`[hypothesis]`: the weight of the cells that it gets wrong."""
        changes = {0: 0}
        waiting = [0]
        first = self.common[1]
        for node in waiting:
            for branch in self.branches[node]:
                if branch.end not in changes:
                    changes[branch.end] = changes[node] + branch.right - branch.wrong
                    first += branch.wrong
                    waiting.append(branch.end)
        return [first + changes[h] for h in range(self.size)]


def _branches(
    sites: dict[int, tuple[int, int]], size: int
) -> list[tuple[Branch, ...]] | None:
    """`HypothesisTree.branches`, from each edge as hypothesis 0 sees it.

    The sets are taken from the smallest up. Each adopts the earlier sets within it that
    have no parent yet, and any member that is in none of those is the node at the end
    of its edge.
    """
    everyone = (1 << size) - 1
    branches: list[list[Branch]] = [[] for _ in range(size)]
    orphans: dict[int, int] = {}
    covered = 0
    for members in [*sorted(sites, key=int.bit_count), everyone]:
        children = []
        if members & covered:
            children = [child for child in orphans if child & members]
        if any(child & ~members for child in children):
            return None
        own = members & ~covered
        if own:
            node = own.bit_length() - 1
        else:
            node = len(branches)
            branches.append([])
        for child in children:
            end = orphans.pop(child)
            right, wrong = sites[child]
            branches[node].append(Branch(node, end, right, wrong, child))
            branches[end].append(Branch(end, node, wrong, right, everyone ^ child))
        orphans[members] = node
        covered |= members
    return [tuple(sorted(some, key=_first_member)) for some in branches]


def _first_member(branch: Branch) -> int:
    """The lowest bit of its mask."""
    return branch.members & -branch.members
