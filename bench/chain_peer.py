"""The peer of `chain`: threshold ERM with first ties, in floats alone, and with nothing around the loops.

Poisson counts make the two sides of the winner t independent. Walk out from t, with level = right - wrong.
t wins if the level stays >= 1 on the left and >= 0 on the right. Every example up to the walk's last visit
to that floor is a LOO mistake; beyond it, only those that the winner gets wrong.
"""

import numba
import numpy as np
from scipy.stats import poisson


@numba.njit(cache=True, fastmath={"contract"})
def walks(wrong, right, floor, m):
    """Walks over these points that never go below the floor: the weight of being on it after each point, by
    the number wrong, and the weight of each final (wrong, right)."""
    half = m // 2 + 1
    now = np.zeros((half, m + 1))
    then = np.zeros((half, m + 1))
    touches = np.zeros((len(wrong), half))
    now[0, 0] = 1
    for x in range(len(wrong)):
        for w in range(half):
            row, terms = then[w], right[x]
            row[:] = 0
            for r in range(w, m - w + 1):
                if now[w, r]:
                    weight, target = now[w, r], row[r : m - w + 1]
                    for i in range(len(target)):
                        target[i] += weight * terms[i]
        for w in range(half):
            now[w] = 0
            target = now[w, w + floor : m - w + 1]
            for v in range(w + 1):
                weight, source = wrong[x, w - v], then[v, w + floor : m - w + 1]
                for i in range(len(target)):
                    target[i] += weight * source[i]
            if len(target):
                touches[x, w] = target[0]
    return touches, now


@numba.njit(cache=True, fastmath={"contract"})
def sides(wrong, right, floor, m):
    """[start, LOO mistakes, other examples] for the walk from each start to the end of the line."""
    b = len(wrong)
    tails, laws = np.zeros((b + 1, m // 2 + 1, m + 1)), np.zeros((b + 1, m + 1, m + 1))
    for t in range(b, -1, -1):
        touches, tails[t] = walks(wrong[t:], right[t:], 1, m)
        if floor:
            laws[t, : m // 2 + 1] = walks(wrong[t:], right[t:], 2, m)[1]
        else:
            touches, laws[t, : m // 2 + 1] = (
                walks(wrong[t:], right[t:], 0, m)[0],
                tails[t],
            )
        for j in range(b - t):
            for v in range(m // 2 + 1):
                n, weight = 2 * v + floor, touches[j, v]
                for w in range((m - n) // 2 + 1):
                    target = laws[t, n + w, w : m - n - w + 1]
                    source = tails[t + j + 1, w, w:]
                    for i in range(len(target)):
                        target[i] += weight * source[i]
    return laws


@numba.njit(cache=True, fastmath={"contract"})
def joined(left, right, m):
    law, flipped = np.zeros(m + 1), right.T[::-1].copy()
    for k in range(m + 1):
        for r in range(m - k + 1):
            if left[k, r]:
                weight = left[k, r]
                for j in range(m - k - r + 1):
                    law[k + j] += weight * flipped[k + r + j, j]
    return law


def threshold_law(weights, m):
    """[winner, LOO mistakes]."""
    p = np.array(weights, float) / np.sum(weights)
    zeros, ones = (poisson.pmf(np.arange(m + 1), m * p[:, y, None]) for y in (0, 1))
    left = sides(ones[::-1].copy(), zeros[::-1].copy(), 1, m)[::-1]
    right = sides(zeros, ones, 0, m)
    return np.array(
        [joined(left[t], right[t], m) for t in range(len(p) + 1)]
    ) / poisson.pmf(m, m)
