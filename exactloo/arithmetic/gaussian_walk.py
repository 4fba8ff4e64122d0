"""The chance that two level positions of a Gaussian random walk are its lowest.

The walk has independent steps of mean 0 and any variances. Given W_j = W_k, the three
stretches before j, between j and k, and after k are independent, and each must stay
above that level. For each stretch the density of the walk that has stayed positive
follows from a recursion in one dimension:

    next_density(x) = the integral over y > 0 of density(y) * normal(x - y),

where the normal density has the step's variance.

A density is smooth for x > 0, and changes near 0 on the scale of its smallest step. So
it is kept as a polynomial on each of some panels, which double in width from that
scale.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Final

import numpy as np
from numpy.polynomial.legendre import leggauss, legvander

from exactloo.base.column import Array

LEAST_VARIANCE: Final = 1e-18
"""As a share of the whole walk's. Each quartering of the least step's variance costs
one more panel."""

_REACH: Final = 9
"""Standard deviations. The normal density is below 1e-17 beyond."""

_NODES, _WEIGHTS = leggauss(24)
_FINE_NODES, _FINE_WEIGHTS = leggauss(48)
_TO_COEFFICIENTS: Final = np.linalg.inv(legvander(_NODES, len(_NODES) - 1))


def lowest_pair_chances(variances: Sequence[float]) -> Array:
    """`[j, k]` for j < k: Pr[W_l > W_j for every other l, given W_j = W_k].

    Step i leads from W_i to W_(i+1), and the steps' variances must sum to 1. With two
    equal steps, W_1 is as likely above W_0 = W_2 as below:

    >>> lowest_pair_chances([0.5, 0.5]).round(12).tolist()
    [[0.0, 0.5, 0.5], [0.0, 0.0, 0.5], [0.0, 0.0, 0.0]]
    """
    panels = _Panels(math.sqrt(min(variances)))
    bridges, after = panels.walks(variances)
    _, before = panels.walks(variances[::-1])
    return np.asarray(before[::-1, None] * bridges * after)


class _Panels:
    """Densities on x > 0, by their values at the Gauss-Legendre nodes of each panel."""

    def __init__(self, finest: float) -> None:
        doublings = math.ceil(math.log2(_REACH / finest))
        self.ends = np.append(0, finest * 2.0 ** np.arange(doublings + 1))
        self.middles = (self.ends[1:] + self.ends[:-1]) / 2
        self.halves = np.diff(self.ends) / 2
        self.nodes = (self.middles[:, None] + self.halves[:, None] * _NODES).ravel()
        self.weights = np.outer(self.halves, _WEIGHTS).ravel()
        self.step = lru_cache(64)(self._step)

    def walks(self, variances: Sequence[float]) -> tuple[Array, Array]:
        """Two chances, for a walk that is at 0 at position j.

        `[j, k]`: that it stays positive until k, given that it is at 0 there. `[j]`:
        that it stays positive.
        """
        bridges = np.zeros((len(variances) + 1, len(variances) + 1))
        densities = np.zeros((len(self.nodes), 0))
        spreads = np.zeros(0)
        for position, variance in enumerate(variances):
            moved = self.step(variance) @ densities
            spreads = spreads + variance
            bridges[:position, position + 1] = moved[0] / _normal(np.zeros(1), spreads)
            bridges[position, position + 1] = 1
            densities = np.column_stack([moved[1:], _normal(self.nodes, variance)])
            spreads = np.append(spreads, variance)
        return bridges, np.append(self.weights @ densities, 1)

    def _step(self, variance: float) -> Array:
        """The matrix from a density to its values after a step, at 0 and the nodes."""
        targets = np.append(0, self.nodes)[:, None]
        reach = _REACH * math.sqrt(variance)
        # Each panel is integrated only where the step can reach, since the step may be
        # far narrower.
        low = np.maximum(self.ends[:-1] - targets, -reach)
        high = np.minimum(self.ends[1:] - targets, reach)
        rows, panels = np.nonzero(low < high)
        middles = ((high + low) / 2)[rows, panels, None]
        halves = ((high - low) / 2)[rows, panels, None]
        jumps = middles + halves * _FINE_NODES
        from_middles = targets[rows] - self.middles[panels, None] + jumps
        places = from_middles / self.halves[panels, None]
        masses = halves * _FINE_WEIGHTS * _normal(jumps, variance)
        matrix = np.zeros((len(targets), len(self.halves), len(_NODES)))
        moments = np.einsum("pq,pqd->pd", masses, legvander(places, len(_NODES) - 1))
        matrix[rows, panels] = moments @ _TO_COEFFICIENTS
        return matrix.reshape(len(targets), -1)


def _normal(x: Array, variance: Array | float) -> Array:
    return np.asarray(np.exp(-x * x / (2 * variance)) / np.sqrt(2 * math.pi * variance))
