"""The law of k-fold for the histogram rule at complex roots of unity, with Numba and BLAS.

It takes two labels and first ties. Its floats cancel, so they are right only to about
1e-16 absolutely, and say nothing of the far tails.
"""

import itertools

import numba
import numpy as np
from scipy.special import factorial

jit = numba.njit(fastmath={"contract"})


def orbits(K, L):
    """A representative of each class of K exponents modulo L, and the share of all L^K that it stands for."""
    rest = np.fromiter(
        itertools.chain.from_iterable(
            itertools.combinations_with_replacement(range(L), K - 1)
        ),
        np.int16,
    ).reshape(-1, K - 1)
    share, run = np.full(len(rest), factorial(K - 1) / L ** (K - 1)), np.ones(len(rest))
    for j in range(1, K - 1):
        run = np.where(rest[:, j] == rest[:, j - 1], run + 1, 1)
        share /= run
    u = np.c_[np.zeros(len(rest), np.int16), rest]
    key = np.min(
        [
            np.sort(sign * (u - u[:, [j]]) % L, 1) @ L ** np.arange(K)
            for j in range(K)
            for sign in (1, -1)
        ],
        0,
    )
    _, first, which = np.unique(key, return_index=True, return_inverse=True)
    return u[first], np.bincount(which, share)


@jit
def tables(depth, part, size, slot, weight, by_ones, K, s, inverse):
    """[slot, ones (if `by_ones`), mistakes]. Shapes come depth first, so each extends the table [ones, excess] of its parent."""
    top = size.max() + 1
    out, stack = (
        np.zeros((slot.max() + 1, top if by_ones else 1, top)),
        np.zeros((K + 1, top, top)),
    )
    stack[0, 0, 0] = 1
    for d in range(-s, s + 2):  # the point's margin; no fold overturns one beyond these
        ones = np.array(
            [
                (n, c)
                for n in range(top)
                for c in range(n + 1)
                if max(-s, min(s + 1, 2 * c - n)) == d and weight[:, n, c].any()
            ]
            + [(0, 0)]
        )[:-1]
        if len(ones) == 0:
            continue
        most, most_zeros = ones[:, 1].max(), (ones[:, 0] - ones[:, 1]).max()
        for node in range(len(depth)):
            n, v, now, old = (
                size[node],
                part[node],
                stack[depth[node]],
                stack[depth[node] - 1],
            )
            if node:
                now[: n + 1, : n + 1] = 0
                for c in range(v + 1):
                    term, excess = (
                        inverse[c] * inverse[v - c],
                        abs(2 * c - v) * ((2 * c - v < d) != (d > 0)),
                    )
                    for t in range(
                        max(0, n - most_zeros - c), min(n - v, most - c) + 1
                    ):
                        target, source = now[t + c, excess:], old[t]
                        for e in range((t if d > 0 else n - v - t) + 1):
                            target[e] += term * source[e]
            for i in range(len(ones)):
                c, train = ones[i, 1], min(ones[i, 1], n - ones[i, 1])
                for x in range(len(slot) if ones[i, 0] == n else 0):
                    for e in range(n - train + 1 if slot[x, node] >= 0 else 0):
                        out[slot[x, node], c * by_ones, train + e] += (
                            weight[x, n, c] * now[c, e]
                        )
    return out


@jit
def monomials(powers, moves, count):
    """m_shape(u) for a batch of u: each fold in turn takes one distinct part of the shape, or none."""
    out = np.zeros((count, powers.shape[2]), np.complex128)
    out[0] = 1
    for j in range(len(powers)):
        for i in range(len(moves)):
            if moves[i, 3] <= j + 1:
                target, source, power = (
                    out[moves[i, 0]],
                    out[moves[i, 1]],
                    powers[j, moves[i, 2]],
                )
                for t in range(len(target)):
                    target[t] += power[t] * source[t]
    return out


@jit
def times(now, factor, low, high):
    out, some = (
        np.zeros(
            (high + 1, now.shape[1] + factor.shape[1] - 1, now.shape[2]), np.complex128
        ),
        np.argwhere(np.abs(factor[:, :, 0]) > 0),
    )
    for g, k in np.argwhere(
        np.abs(now[:, :, 0]) > 0
    ):  # column 0 is u = 1, where nothing cancels
        for i in range(len(some)):
            if low <= g + some[i, 0] <= high:
                target, a, b = (
                    out[g + some[i, 0], k + some[i, 1]],
                    now[g, k],
                    factor[some[i, 0], some[i, 1]],
                )
                for t in range(len(target)):
                    target[t] += a[t] * b[t]
    return out


def kfold_law(counts, K, source="sample", m=None):
    counts, problem = np.array(counts), source == "problem"
    m, rows = m or counts.sum(), counts.sum(1)
    s, sizes = -(-m // K), set(range(m + 1)) if problem else set(rows)
    top = max(sizes)

    def grow(shape, n):
        if len(shape) < K or n in sizes:
            yield shape
        for v in (
            range(1, min(shape[-1] if shape else s, top - n) + 1)
            if len(shape) < K
            else ()
        ):
            yield from grow((*shape, v), n + v)

    index = {shape: i for i, shape in enumerate(grow((), 0))}
    depth, part, size = np.array(
        [(len(shape), shape[-1] if shape else 0, sum(shape)) for shape in index]
    ).T.copy()
    moves = np.array(
        [
            (
                index[shape],
                index[shape[: shape.index(v)] + shape[shape.index(v) + 1 :]],
                v,
                len(shape),
            )
            for shape in sorted(index, key=len, reverse=True)
            for v in set(shape)
        ]
    )
    n, c = np.ogrid[: top + 1, : top + 1]
    share = counts / counts.sum()
    weight = np.array(
        [
            (s * a) ** np.abs(n - c) * (s * b) ** c
            if problem
            else (n == r)
            * ((c == ones) | (source == "permuted"))
            * (s / len(rows)) ** n
            for (a, b), r, ones in zip(share, rows, counts[:, 1], strict=True)
        ]
    )
    blocks = [
        [np.flatnonzero(size == t) for t in (sorted(sizes) if problem else [r])]
        for r in rows
    ]
    slot, used = np.full((len(rows), len(index)), -1), 0
    for x, nodes in enumerate(map(np.concatenate, blocks)):
        slot[x, nodes], used = used + np.arange(len(nodes)), used + len(nodes)
    P = tables(
        depth,
        part,
        size,
        slot,
        weight,
        source == "permuted",
        K,
        s,
        1 / factorial(np.arange(s + 1)),
    )
    blocks = [
        [
            (
                nodes,
                (keep := np.flatnonzero(P[slot[x, nodes]].any(0))),
                P[slot[x, nodes]].reshape(len(nodes), -1)[:, keep].T.copy(),
            )
            for nodes in block
            if len(nodes)
        ]
        for x, block in enumerate(blocks)
    ]
    goal, law, (u, shares) = (
        {"sample": 0, "permuted": counts[:, 1].sum(), "problem": m}[source],
        np.zeros(m + 1),
        orbits(K, s + 1),
    )
    for start in range(0, len(u), 63):
        powers = np.exp(
            2j
            * np.pi
            / (s + 1)
            * (
                np.r_[u[:1], u[start : start + 63]].T[:, None]
                * np.arange(s + 1)[:, None]
                % (s + 1)
            )
        )
        value, now = (
            monomials(powers, moves, len(index)),
            np.ones((1, 1, powers.shape[2]), complex),
        )
        for x, block in enumerate(blocks):
            factor = np.zeros((len(block), P[0].size, now.shape[2]), complex)
            for g, (nodes, keep, matrix) in enumerate(block):
                factor[g, keep] = (matrix @ value[nodes].view(float)).view(complex)
            now = times(
                now,
                factor.reshape(-1, top + 1, now.shape[2]),
                goal * (x == len(rows) - 1),
                goal,
            )[:, : m + 1]
        short = np.zeros((K + 1, now.shape[2]), complex)
        short[0] = 1  # elementary symmetric polynomials: which folds are one short
        for power in powers:
            short[1:] += power[1] * short[:-1]
        law[: now.shape[1]] += (
            now[goal] * short[K * s - m] * powers[:, s].prod(0).conj()
        )[:, 1:].real @ shares[start : start + 63]
    return law / law.sum()
