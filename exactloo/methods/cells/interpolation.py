"""A polynomial's values at 0, 1, 2, ... and its coefficients, modulo eight primes."""

import numpy as np

from exactloo.arithmetic.residues import LANES, Residues, running_products
from exactloo.base.column import Array


def vandermonde(residues: Residues, size: int) -> tuple[Array, Array]:
    """The matrix `[node, exponent]` of powers and its inverse, as kernels hold them."""
    primes, nodes = residues.primes, np.arange(size, dtype=np.uint64)[:, None]
    powers = np.ones((size, size, LANES), np.uint64)
    vanishing = np.zeros((size + 1, LANES), np.uint64)  # The product of all (u - node), highest term first.
    vanishing[0] = 1
    for k in range(size):
        vanishing[1:] = (vanishing[1:] + vanishing[:-1] * (primes - np.uint64(k))) % primes
        if k:
            powers[k] = powers[k - 1] * nodes % primes
    # Lagrange's polynomial for a node is that product over (u - node), over its value at the node, which is
    # node! (last - node)! (-1)^(last - node).
    scales = running_products(residues.reciprocals_to(size - 1), primes)
    scales = scales * scales[::-1] % primes
    scales[-2::-2] = primes - scales[-2::-2]
    inverse = np.zeros_like(powers)
    quotient = np.zeros_like(scales)
    for k in range(size):
        quotient = inverse[size - 1 - k] = (quotient * nodes + vanishing[k] * scales) % primes
    return residues.stored(powers.swapaxes(0, 1)).lanes, residues.stored(inverse).lanes
