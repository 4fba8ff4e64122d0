"""The benchmark workloads. Each asks for the joint distribution of ("loo", "true"), ties first."""

import random


def ramp(points):
    """Integer weights [label 0, label 1] per point: label 1 grows more likely from left to right."""
    return [[points - x, x + 1] for x in range(points)]


SQUARE = [(0, 0), (0, 1), (1, 0), (1, 1)]
"""Four points with two binary features."""


def thresholds(points):
    return [[int(x >= t) for x in range(points)] for t in range(points + 1)]


def intervals(points):
    spans = [(i, j) for i in range(points) for j in range(i + 1, points + 1)]
    return [[0] * points] + [[int(i <= x < j) for x in range(points)] for i, j in spans]


def smoothed_vote(counts, x):
    """A user's rule, opaque to the methods: a point's votes count double, its neighbours' once."""
    lead = 2 * (counts[x, 1] - counts[x, 0])
    if x > 0:
        lead += counts[x - 1, 1] - counts[x - 1, 0]
    if x + 1 < counts.shape[0]:
        lead += counts[x + 1, 1] - counts[x + 1, 0]
    return 1 if lead > 0 else 0


# name: (weights, hypotheses, m). The peer is plain_erm.c.
ERM = {
    "thresholds4": (ramp(4), thresholds(4), 48),  # 202,927,725 count vectors
    "intervals6": (ramp(6), intervals(6), 20),  # 84,672,315
}
# name: (weights, rule, m). The peer is plain_erm.c on thresholds4, which walks the same vectors.
RULE = {"vote4": (ramp(4), smoothed_vote, 48)}
# name: (weights, m). The peers are in histogram_peers.py.
HISTOGRAM = {"histogram8": (ramp(8), 50), "histogram16": (ramp(16), 60)}


def scattered(points, size, seed):
    """Weights and a class with no structure at all."""
    draw = random.Random(seed)
    weights = [[draw.randint(1, 9), draw.randint(1, 9)] for _ in range(points)]
    return weights, [
        [h >> x & 1 for x in range(points)] for h in draw.sample(range(2**points), size)
    ]


OTHER_ERM = {
    "thresholds6": (ramp(6), thresholds(6), 20),
    "intervals5": (ramp(5), intervals(5), 27),
    "scattered5": (*scattered(5, 12, seed=1), 27),
    "scattered6": (*scattered(6, 40, seed=2), 19),
}
