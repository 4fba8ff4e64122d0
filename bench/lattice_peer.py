"""The peer of `lattice`: moments of k-fold for ERM with two labels and first ties, in NumPy.

With folds of size s, two held-out losses in different folds are independent given the m - 2s examples C that
both fits share, and the two tested examples:

    E[e_i e_j] = sum_C P(C) sum_(z, z') p_z p_z' A_z(C + z') A_z'(C + z),

where A_z(n) is the loss on z of the fit on n and s - 1 fresh examples. A comes from s - 1 averaging steps.
The grid here is a dense cube of margins, of which a simplex layout would keep one part in 2 b!.
"""

import numpy as np


def moments(weights, hypotheses, m, k):
    """The mean of kfold, its variance, and the mean square of kfold - true."""
    p, h, s = np.array(weights, float) / np.sum(weights), np.array(hypotheses), m // k
    cells = [(x, y) for x in range(len(p)) for y in (0, 1)]
    margins = np.meshgrid(
        *[np.arange(-m, m + 1, dtype=np.int16)] * len(p), indexing="ij", sparse=True
    )
    winner = np.argmin(
        [
            sum(d * (1 - 2 * int(y)) for d, y in zip(margins, row, strict=True))
            for row in h
        ],
        axis=0,
    )
    true = np.array([sum(p[x, 1 - y] for x, y in enumerate(row)) for row in h])[winner]
    loss = {(x, y): (h[winner, x] != y) * 1.0 for x, y in cells}

    def plus(table, z):
        return np.roll(table, 1 - 2 * z[1], z[0])

    def ahead(table, steps):
        for _ in range(steps):
            table = sum(p[z] * plus(table, z) for z in cells)
        return table

    law, laws = np.zeros(winner.shape), {}
    law[(m,) * len(p)] = 1
    for n in range(m + 1):
        if n in (m - 2 * s, m - s, m):
            laws[n] = law
        law = sum(p[x, y] * plus(law, (x, 1 - y)) for x, y in cells)
    a, later = {z: ahead(loss[z], s - 1) for z in cells}, ahead(true, s - 1)
    mean, same = np.vdot(laws[m - s], true), np.vdot(laws[m - s], true**2)
    apart = sum(
        p[z] * p[u] * np.vdot(laws[m - 2 * s], plus(a[z], u) * plus(a[u], z))
        for z in cells
        for u in cells
    )
    square = (mean + (s - 1) * same + (m - s) * apart) / m
    cross = sum(p[z] * np.vdot(laws[m - s], loss[z] * plus(later, z)) for z in cells)
    return mean, square - mean**2, square - 2 * cross + np.vdot(laws[m], true**2)
