"""The probability that a centred Gaussian vector is positive, by fixed quadrature."""

import math
from itertools import combinations

import numpy as np

from exactloo.base.column import Array

MOST_DIMENSIONS = 7
"""Two more dimensions cost about a thousand times as much."""

# The tanh-sinh rule on (0, 1). It stays accurate at the square-root singularity that a
# singular R puts at 1.
_STEP = 1 / 8
_GRID = _STEP * np.arange(-25, 26)
_NODES = 1 / (1 + np.exp(-np.pi * np.sinh(_GRID)))
_WEIGHTS = _STEP * np.pi * np.cosh(_GRID) * _NODES * _NODES[::-1]


def orthant(correlations: Array) -> Array:
    """Pr[all X_i > 0] for each matrix R in `correlations[..., i, j]`, even if singular.

    Up to three dimensions it is 2^-n + the sum of arcsin(R_ij) / (2^(n-1) pi). Beyond,
    Plackett's identity gives its derivative along the line from the identity to R: for
    each pair, the density of X_i = X_j = 0 times the orthant probability of the others
    given that. The error is about 1e-12, and grows to about 1e-8 where coordinates are
    all but equal.

    >>> round(float(orthant(np.full((4, 4), 0.5) + np.eye(4) / 2)), 12)
    0.2
    """
    n = correlations.shape[-1]
    total = np.full(correlations.shape[:-2], 0.5**n)
    for i, j in combinations(range(n), 2):
        if n <= 3:
            total += np.arcsin(correlations[..., i, j]) / (2 ** (n - 1) * np.pi)
        elif correlations[..., i, j].any():
            towards_r = correlations[..., None, :, :] - np.eye(n)
            path = np.eye(n) + _NODES[:, None, None] * towards_r
            r = path[..., i, j]
            inverse_density = 2 * np.pi * np.sqrt((1 - r) * (1 + r))
            slope = orthant(_given_zero(path, i, j)) / inverse_density
            total += correlations[..., i, j] * (slope * _WEIGHTS).sum(axis=-1)
    return total


def equicorrelated_orthant(n: int, rho: float) -> float:
    """Pr[all X_i > 0] for n coordinates whose correlations all equal rho, up to 1/2.

    Such coordinates are independent given one shared normal term x. So the probability
    is the integral of phi(x) Phi(-x sqrt(rho / (1 - rho)))^n, which the trapezoid rule
    gives.

    >>> round(equicorrelated_orthant(99, 0.5), 14)
    0.01
    """
    slope = math.sqrt(rho / (1 - rho) / 2)
    step = 1 / 32
    shared = (step * k for k in range(-320, 321))
    terms = (math.exp(-x * x / 2) * (math.erfc(slope * x) / 2) ** n for x in shared)
    return math.fsum(terms) * step / math.sqrt(2 * math.pi)


def _given_zero(matrix: Array, i: int, j: int) -> Array:
    """The correlations of the other coordinates, given X_i = X_j = 0."""
    for known in j, i:  # The later first, so that the earlier keeps its place.
        others = np.delete(np.arange(matrix.shape[-1]), known)
        shared = matrix[..., others, known]
        # Rounding can leave no variance at the nodes next to 1, whose weights are
        # negligible.
        spread = np.sqrt(np.maximum((1 - shared) * (1 + shared), 1e-30))
        explained = shared[..., :, None] * shared[..., None, :]
        left = matrix[..., others[:, None], others] - explained
        matrix = np.clip(left / (spread[..., :, None] * spread[..., None, :]), -1, 1)
    return matrix
