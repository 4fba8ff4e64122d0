"""For cost estimates: how deep a `Tree` grows on a sample.

A fit takes time in proportion to the depth of its leaf. That is about log n on tidy
data, but n / 2 where the labels alternate, since each cut then peels off one example.
Only growing the tree tells which. So it is grown here in floats, largest node first,
for a fixed amount of work, and what is left is taken to go on as it did.
"""

import heapq
import math
from typing import Final, NamedTuple

import numpy as np

from exactloo.base.column import Array

_MOST_WORK: Final = 2 * 10**6
"""In steps times labels, which takes under a tenth of a second."""
_WORK_OF_A_NODE: Final = 3000
"""The overhead of NumPy's calls."""
_MEMORY: Final = 0.9
"""The weight of the earlier cuts in `_Node.peeled`."""


class _Node(NamedTuple):
    points: Array
    """Those that have examples."""
    steps: Array
    """Their rows of `TreeRule.steps`."""
    depth: int
    peeled: float
    """The points that a cut has lately split off the path, on average."""


def mean_depth(
    counts: Array, ranks: Array, steps: Array, max_depth: int, least: int
) -> float:
    """The depth of a point's leaf, on average over the points that have examples.

    The arguments are those of `TreeRule`, with no last row to end the steps.
    """
    by_label = np.array(counts.T, float, order="C")  # NumPy is slow on short rows.
    has_examples = counts.sum(axis=1) > 0
    points = np.flatnonzero(has_examples)
    root = _Node(points, steps[has_examples[steps[:, 0]]], 0, 1.0)
    # Nodes share no point, so the first point settles any tie in size.
    waiting = [(-len(points), 0, root)]
    levels = 0.0
    work = 0
    while waiting and work < _MOST_WORK:
        *_, node = heapq.heappop(waiting)
        work += _WORK_OF_A_NODE + len(node.steps) * counts.shape[1]
        cut = _best_cut(node, by_label, ranks, least)
        if cut is None or node.depth == max_depth:
            continue
        levels += len(node.points)
        for child in _children(node, ranks, *cut):
            heapq.heappush(waiting, (-len(child.points), child.points[0], child))
    for *_, node in waiting:
        if not _is_pure(counts[node.points].sum(axis=0)):
            size = len(node.points)
            below = max(math.log2(size), size / node.peeled / 2)
            levels += size * min(below, max_depth - node.depth)
    return levels / max(len(points), 1)


def _is_pure(votes: Array) -> bool:
    return bool(np.count_nonzero(votes) <= 1)


def _best_cut(
    node: _Node, by_label: Array, ranks: Array, least: int
) -> tuple[int, int] | None:
    """The feature and the rank of the first cut of the greatest merit, if any."""
    votes = by_label.take(node.points, axis=1).sum(axis=1, keepdims=True)
    if _is_pure(votes) or not len(node.steps):
        return None
    points = node.steps[:, 0]
    features = node.steps[:, 1]
    own_ranks = ranks[features, points]
    moved = by_label.take(points, axis=1)
    passed = moved.cumsum(axis=1)
    sweep_start = np.searchsorted(features, features)
    on_left = passed - (passed - moved).take(sweep_start, axis=1)
    changes = (np.diff(features) != 0) | (np.diff(own_ranks) != 0)
    ends_rank = np.append(changes, True)
    left = on_left.sum(axis=0)
    right = votes.sum() - left
    allowed = np.flatnonzero(ends_rank & (np.minimum(left, right) >= least))
    if not len(allowed):
        return None
    on_left = on_left.take(allowed, axis=1)
    merits = (on_left**2).sum(axis=0) / left[allowed]
    merits += ((votes - on_left) ** 2).sum(axis=0) / right[allowed]
    best = allowed[merits.argmax()]
    return features[best], own_ranks[best]


def _children(node: _Node, ranks: Array, feature: int, rank: int) -> list[_Node]:
    goes_left = ranks[feature] <= rank
    children = []
    for is_left in True, False:
        points = node.points[goes_left[node.points] == is_left]
        steps = node.steps.compress(goes_left[node.steps[:, 0]] == is_left, axis=0)
        split_off = len(node.points) - len(points)
        peeled = _MEMORY * node.peeled + (1 - _MEMORY) * split_off
        children.append(_Node(points, steps, node.depth + 1, peeled))
    return children
