"""Votes, stumps, nearest neighbours and naive Bayes, as different people write them.

Each is for four points and two labels.
"""

import math

import numba
import numpy as np

FEATURES = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
PLACES = np.array([0.0, 0.7, 1.1, 2.5])


def vote(counts, x):
    if counts[x, 1] > counts[x, 0]:
        return 1
    return 0


def vote_by_argmax(counts, x):
    return np.argmax(counts[x]) if counts[x].any() else counts.sum(axis=0).argmax()


def vote_by_share(counts, x):
    no, yes = counts[x]
    return yes / (no + yes) > 0.5


def vote_in_a_window(counts, x, width=1):
    window = counts[max(x - width, 0) : min(x + width + 1, len(counts))]
    return int(sum(window[:, 1]) > np.sum(window[:, 0]))


def vote_with_decay(counts, x):
    lead = 0
    for q, (no, yes) in enumerate(counts):
        lead += 0.7 ** abs(q - x) * (yes - no)
    return lead > 0


def vote_by_kernel(counts, x):
    weights = np.exp(-((PLACES - PLACES[x]) ** 2) / 2)
    return int((weights * counts[:, 1]).sum() > (weights * counts[:, 0]).sum())


def vote_in_a_list(counts, x):
    scores = [2 * counts[x, y] + counts[x - 1, y] for y in range(counts.shape[1])]
    return scores.index(max(scores))


def stump(counts, x):
    best = float("inf")
    for cut in range(len(counts) + 1):
        for left in 0, 1:
            errors = 0
            for q in range(len(counts)):
                label = left if q < cut else 1 - left
                errors += counts[q, 1 - label]
            if errors < best:
                best = errors
                answer = left if x < cut else 1 - left
    return answer


def stump_by_cumsum(counts, x):
    lead = np.zeros(len(counts) + 1, dtype=np.int64)
    lead[1:] = np.cumsum(counts[:, 0] - counts[:, 1])
    return int(x >= np.argmax(lead))


def stump_by_gini(counts, x):
    best = None
    chosen = 0
    for cut in range(1, counts.shape[0]):
        impurity = 0.0
        for side in counts[:cut].sum(axis=0), counts[cut:].sum(axis=0):
            if side.sum():
                impurity += side.sum() * (1 - np.sum((side / side.sum()) ** 2))
        if best is None or impurity < best:
            best = impurity
            chosen = cut
    side = counts[:chosen] if x < chosen else counts[chosen:]
    return side[:, 1].sum() > side[:, 0].sum()


def entropy(a, b):
    total = 0
    for n in a, b:
        if n > 0:
            total -= n * math.log2(n / (a + b))
    return total


def evidence(a, b):
    return -(math.lgamma(a + 1) + math.lgamma(b + 1) - math.lgamma(a + b + 2))


def stump_by(cost):
    def rule(counts, x):
        best = math.inf
        answer = 0
        for cut in range(1, len(counts)):
            a = counts[:cut, 0].sum()
            b = counts[:cut, 1].sum()
            c = counts[cut:, 0].sum()
            d = counts[cut:, 1].sum()
            total = cost(a, b) + cost(c, d)
            if total < best:
                best = total
                answer = b > a if x < cut else d > c
        return answer

    return rule


def neighbours(counts, x, k=3):
    zeros = ones = radius = 0
    while zeros + ones < k and radius < len(counts):
        for q in range(len(counts)):
            if abs(q - x) == radius:
                zeros += counts[q][0]
                ones += counts[q][1]
        radius += 1
    return 1 if ones > zeros else 0


def neighbours_by_argsort(counts, x):
    votes = np.zeros(2)
    for q in np.argsort(np.abs(np.arange(len(counts)) - x)):
        votes += counts[q]
        if votes.sum() >= 3:
            break
    return votes.argmax()


def neighbours_by_distance(counts, x):
    ranked = sorted([(abs(PLACES[q] - PLACES[x]), q) for q in range(len(counts))])
    lead = 0
    for _, q in ranked[:2]:
        lead += counts[q, 1] - counts[q, 0]
    return lead > 0


def nearest_by_mask(counts, x):
    distances = np.sqrt(((FEATURES - FEATURES[x]) ** 2).sum(axis=1))
    distances = np.where(counts.sum(axis=1) > 0, distances, np.inf)
    return np.argmax(counts[distances == distances.min()].sum(axis=0))


def neighbours_in_order(xs, ys, x):
    nearest = np.argsort(np.abs(xs - x), kind="mergesort")[:3]
    return int(2 * ys[nearest].sum() > len(nearest))


def neighbours_by_sorting(xs, ys, x):
    ranked = sorted([(abs(xs[i] - x), i) for i in range(len(xs))])
    votes = [0, 0]
    for _, i in ranked[:3]:
        votes[ys[i]] += 1
    return votes[1] > votes[0]


def bayes_in_whole_numbers(counts, x):
    s0 = n0 = counts[:, 0].sum()
    s1 = n1 = counts[:, 1].sum()
    for _ in range(5):
        s0 *= (counts[x, 0] + 1) * (n1 + 2)
        s1 *= (counts[x, 1] + 1) * (n0 + 2)
    return int(s1 > s0)


@numba.njit
def matching(counts, x, feature, y):
    total = 0
    for q in range(len(counts)):
        total += counts[q, y] * (FEATURES[q, feature] == FEATURES[x, feature])
    return total


def bayes_by_logs(counts, x):
    best = -math.inf
    label = 0
    for y in range(2):
        n = counts[:, y].sum()
        score = math.log(n + 1)
        for feature in range(FEATURES.shape[1]):
            score += math.log((matching(counts, x, feature, y) + 1) / (n + 2))
        if score > best:
            best = score
            label = y
    return label


def bayes_in_arrays(counts, x):
    sizes = counts.sum(axis=0)
    scores = np.log(sizes / sizes.sum())
    for j in range(2):
        alike = counts[FEATURES[:, j] == FEATURES[x, j]].sum(axis=0)
        scores += np.log(alike + 1.0) - np.log(sizes + 2)
    return int(np.argmax(scores))


def bayes_by_products(counts, x):
    scores = np.ones(2)
    for y in range(2):
        n = np.sum(counts[:, y])
        scores[y] *= n * ((counts[x, y] + 0.5) / (n + 2)) ** 3
    return 0 if scores[0] >= scores[1] else 1


def bayes_by_powers(counts, x):
    sizes = counts.sum(axis=0).astype(float)
    return np.argmax(sizes * ((counts[x] + 1) / (sizes + 2)) ** 5)


COUNT_RULES = {
    "stump_by_entropy": stump_by(entropy),
    "stump_by_evidence": stump_by(evidence),
    **{
        rule.__name__: rule
        for rule in [
            *(vote, vote_by_argmax, vote_by_share, vote_in_a_window, vote_with_decay),
            *(vote_by_kernel, vote_in_a_list, stump, stump_by_cumsum, stump_by_gini),
            *(neighbours, neighbours_by_argsort, neighbours_by_distance),
            *(nearest_by_mask, bayes_in_whole_numbers, bayes_by_logs, bayes_in_arrays),
            *(bayes_by_products, bayes_by_powers),
        ]
    },
}
SEQUENCE_RULES = {
    rule.__name__: rule for rule in [neighbours_in_order, neighbours_by_sorting]
}
