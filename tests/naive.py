"""The definitions, by brute force over every ordered sample and coin.

Nothing here imports the package. A sample is a tuple of examples (x, y), and a
hypothesis a tuple with a label for each point. A *law* is a dict from outcomes to their
probabilities. A learner takes a sample and the numbers of points and labels, and gives
the law of its hypothesis.
"""

import operator
import re
import statistics
from collections import Counter
from fractions import Fraction
from functools import cache
from itertools import combinations, pairwise, permutations, product
from math import prod

import numpy as np

REMOVE_ONE = {"distance", "error_jump", "error_change"}
REPLACE_ONE = {
    "cv_change",
    "overlap_change",
    "max_change",
    "mean_square_change",
    "centered_change",
}


def cells_of(joint):
    """The law of one example."""
    return {
        (x, y): Fraction(p)
        for x, row in enumerate(joint)
        for y, p in enumerate(row)
        if Fraction(p)
    }


def labels_of(sample):
    return tuple(y for _, y in sample)


def without(sample, fold):
    return tuple(z for i, z in enumerate(sample) if i not in fold)


def samples_of(joint, m, class_sizes=None, samples=None):
    """The law of the sample.

    `samples` may be that law itself, or list samples that are equally likely.
    """
    if isinstance(samples, dict):
        return samples
    problem = cells_of(joint)
    law = Counter()
    for sample in samples or product(problem, repeat=m):
        sizes = tuple(map(labels_of(sample).count, range(len(joint[0]))))
        if class_sizes and sizes != tuple(class_sizes):
            continue
        law[sample] += 1 if samples else prod(problem[z] for z in sample)
    total = sum(law.values())
    return {sample: Fraction(weight) / total for sample, weight in law.items()}


def in_order(law):
    """A law of tuples of numbers, sorted and in fractions."""
    return {tuple(map(Fraction, key)): Fraction(p) for key, p in sorted(law.items())}


def distribution(
    joint, learner, m, of, class_sizes=None, position=None, loss=None, samples=None
):
    """The law of the tuple of quantities named in `of`.

    A mistake costs 1, or else `loss[label][prediction]`. See `samples_of`.
    """
    points = len(joint)
    labels = len(joint[0])
    problem = cells_of(joint)
    if position is None:
        position = m - 1
    of = ["loo-true" if name == "deviation" else name for name in of]
    differences = [name.partition("-") for name in of]
    estimators = sorted(
        {name.partition("-")[0] for name in of}
        - {"true", "train"}
        - REMOVE_ONE
        - REPLACE_ONE
    )

    @cache
    def fit(sample):
        return learner(sample, points, labels)

    @cache
    def true_error(h):
        return sum(p * mistakes(h, [z], loss) for z, p in problem.items())

    @cache
    def squared_changes(f, g):
        gaps = [(p, mistakes(f, [z]) - mistakes(g, [z])) for z, p in problem.items()]
        mean = sum(p * gap for p, gap in gaps)
        return {
            "mean_square_change": sum(p * gap**2 for p, gap in gaps),
            "centered_change": sum(p * (gap - mean) ** 2 for p, gap in gaps),
        }

    def beside(f, sample):
        """The values of the quantities that need further fits, with their chances."""
        before = sample[:position]
        after = sample[position + 1 :]
        if REMOVE_ONE.intersection(of):
            for g, chance in fit(before + after).items():
                jump = true_error(g) - true_error(f)
                distance = sum(p for (x, _), p in problem.items() if f[x] != g[x])
                values = {"error_jump": jump, "error_change": abs(jump)}
                yield values | {"distance": distance}, chance
        elif REPLACE_ONE.intersection(of):
            for fresh, p in problem.items():
                for g, chance in fit((*before, fresh, *after)).items():
                    values = {
                        "cv_change": change(f, g, [fresh], loss),
                        "max_change": int(f != g),
                    }
                    values |= squared_changes(f, g)
                    if "overlap_change" in of:
                        values["overlap_change"] = change(f, g, before + after, loss)
                    yield values, p * chance
        else:
            for values, chance in estimates(estimators, fit, sample, loss).items():
                yield dict(zip(estimators, values, strict=True)), chance

    law = Counter()
    for sample, p in samples_of(joint, m, class_sizes, samples).items():
        for f, chance in fit(sample).items():
            own = {"true": true_error(f)}
            if m:
                own["train"] = Fraction(mistakes(f, sample, loss), m)
            for others, further in beside(f, sample):
                values = own | others
                key = (
                    values[one] - values.get(other, 0) for one, _, other in differences
                )
                law[tuple(key)] += p * chance * further
    return in_order(law)


def mistakes(h, examples, loss=None):
    if loss:
        return sum(loss[y][h[x]] for x, y in examples)
    return sum(h[x] != y for x, y in examples)


def change(f, g, examples, loss):
    gap = mistakes(f, examples, loss) - mistakes(g, examples, loss)
    return Fraction(abs(gap), len(examples))


def estimate_by(fits, learner, sample, *shape):
    """The law of the estimate from these (trained, tested, weight), on one sample."""
    total = sum(weight * len(tested) for _, tested, weight in fits)
    law = {0: 1}
    for trained, tested, weight in fits:
        hypotheses = learner(tuple(sample[i] for i in trained), *shape)
        earlier = law
        law = Counter()
        for (so_far, p), (h, chance) in product(earlier.items(), hypotheses.items()):
            wrong = mistakes(h, [sample[i] for i in tested])
            law[so_far + Fraction(weight * wrong, total)] += p * chance
    return law


def listed(fits_on, learner, samples, *shape):
    """The law of (estimate,) by `fits_on(labels)`, given the law of the sample."""
    law = Counter()
    for sample, p in samples.items():
        fits = fits_on(labels_of(sample))
        for estimate, chance in estimate_by(fits, learner, sample, *shape).items():
            law[(estimate,)] += p * chance
    return in_order(law)


def estimates(names, fit, sample, loss):
    """The joint law of these estimators. Each fold has one fit, with its own coins."""
    plans = [folds(name, labels_of(sample)) for name in names]
    law = {(0,) * len(names): 1}
    for fold in {fold for plan in plans for fold in plan}:
        wrong = Counter()
        for h, chance in fit(without(sample, fold)).items():
            wrong[mistakes(h, [sample[i] for i in fold], loss)] += chance
        earlier = law
        law = Counter()
        for (sums, p), (count, chance) in product(earlier.items(), wrong.items()):
            added = (
                total + count * plan.get(fold, 0)
                for total, plan in zip(sums, plans, strict=True)
            )
            law[tuple(added) if count else sums] += p * chance
    return law


@cache
def folds(name, ys):
    """Each fold of an estimator, and what one mistake on it adds to the estimate."""
    m = len(ys)
    pattern = r"(kfold|stratified|lpo|holdout)_(\d+)(_mean)?"
    if name == "loo":
        name = "lpo_1"
    kind, number, mean = re.fullmatch(pattern, name).groups()
    k = int(number)
    if kind == "lpo":
        parts = list(combinations(range(m), k))
    elif kind == "holdout":
        parts = [range(m - k, m)]
    elif kind == "kfold":
        fold_of = sorted(i % k for i in range(m))
        parts = [[i for i in range(m) if fold_of[i] == fold] for fold in range(k)]
    else:
        # Line the classes up in order of appearance and deal them round: that sets each
        # fold's share of a class. The examples of a class then fill the folds in order.
        line = sorted(ys, key=ys.index)
        turns = {y: iter(sorted(i % k for i in range(m) if line[i] == y)) for y in ys}
        fold_of = [next(turns[y]) for y in ys]
        parts = [[i for i in range(m) if fold_of[i] == fold] for fold in range(k)]
    if mean:
        return {tuple(part): Fraction(1, len(part) * len(parts)) for part in parts}
    return dict.fromkeys(map(tuple, parts), Fraction(1, sum(map(len, parts))))


def score_of(scoring, tested):
    """The score of (label, prediction, weight) triples, as in scikit-learn."""

    def share(part, whole):
        total = sum(w for y, z, w in tested if whole(y, z))
        if not total:
            return 0
        found = sum(w for y, z, w in tested if whole(y, z) and part(y, z))
        return Fraction(found) / total

    def recall(label):
        return share(operator.eq, lambda y, z: y == label)

    if not isinstance(scoring, str):
        loss = sum(Fraction(scoring[y][z]) * w for y, z, w in tested)
        return loss / sum(w for *_, w in tested)
    name, _, named = scoring.partition(":")
    positive = int(named or 1)
    precision = share(operator.eq, lambda y, z: z == positive)
    found = recall(positive)
    labels = {y for y, _, _ in tested}
    return {
        "error": share(operator.ne, lambda y, z: True),
        "accuracy": share(operator.eq, lambda y, z: True),
        "balanced_accuracy": sum(map(recall, labels)) / len(labels),
        "recall": found,
        "precision": precision,
        "f1": precision and 2 * precision * found / (precision + found),
    }[name]


def orders_of(counts, permuted):
    """All orders of a data set's rows, or of its points and its labels apart."""
    rows = [
        (x, y)
        for x, row in enumerate(counts)
        for y, n in enumerate(row)
        for _ in range(n)
    ]
    if not permuted:
        return set(permutations(rows))
    xs, ys = (set(permutations(column)) for column in zip(*rows, strict=True))
    return [tuple(zip(*pair, strict=True)) for pair in product(xs, ys)]


def marginal(law, place):
    """The law of one place of a joint law's values."""
    found = Counter()
    for values, p in law.items():
        found[values[place]] += p
    return found


def labellings(ys, groups=None):
    """Every way to permute the labels within the groups. All are equally likely."""
    groups = groups or [0] * len(ys)
    in_groups = sorted(zip(groups, ys, strict=True))
    return [
        labelling
        for labelling in sorted(set(permutations(ys)))
        if sorted(zip(groups, labelling, strict=True)) == in_groups
    ]


def resampled(learner, sample, *shape):
    """The (label, prediction, weight) triples of the leave-one-out bootstrap."""
    tested = Counter()
    for i, (x, y) in enumerate(sample):
        resamples = Counter(product(without(sample, [i]), repeat=len(sample)))
        for resample, times in resamples.items():
            for h, chance in learner(resample, *shape).items():
                tested[y, h[x]] += times * chance
    return [(y, z, weight) for (y, z), weight in tested.items()]


def b632plus(f, sample, bootstrap):
    """As a weighted mean, plus the part of the bootstrap's error that was cut off."""
    m = len(sample)
    train = Fraction(mistakes(f, sample), m)
    # The error on every point paired with every label.
    gamma = Fraction(mistakes(f, product(*zip(*sample, strict=True))), m**2)
    if bootstrap <= train or gamma <= train:
        return train + Fraction("0.632") * (bootstrap - train)
    cut = min(bootstrap, gamma)
    overfitting = (cut - train) / (gamma - train)
    weight = Fraction("0.632") / (1 - Fraction("0.368") * overfitting)
    return (1 - weight) * train + weight * cut + Fraction("0.632") * (bootstrap - cut)


def compared(
    joint, learners, m, of, scoring="error", class_sizes=None, samples=None, cv=None
):
    """`distribution` for a dict of learners and any score, without stability.

    Every name starts with a learner or a difference of two. All outcomes of all coins
    are listed. `cv(labels)` lists the (trained, tested) positions of "split".
    """
    points = len(joint)
    labels = len(joint[0])
    problem = cells_of(joint)
    operand = (
        r"\(?(\w+)(?:-(\w+)\))?\."
        r"(true|train|loo|split|bootstrap|b632plus|b632|[a-z]+_\d+)(?:_([a-z]+))?"
    )
    parsed = [re.findall(operand, name) for name in of]
    used = {
        (who, kind) for name in parsed for *pair, kind, _ in name for who in pair if who
    }

    @cache
    def score(h, examples):
        weighted = problem.items() if examples is None else [(z, 1) for z in examples]
        return score_of(scoring, [(y, h[x], w) for (x, y), w in weighted])

    @cache
    def bootstrap(who, rows):
        return score_of(scoring, resampled(learners[who], rows, points, labels))

    @cache
    def splits(kind, ys):
        if kind == "split":
            return cv(ys)
        return [(without(range(m), fold), fold) for fold in folds(kind, ys)]

    def plus(who, f, sample):
        resampling = bootstrap(who, tuple(sorted(sample)))
        if scoring == "accuracy":
            return 1 - b632plus(f, sample, 1 - resampling)
        return b632plus(f, sample, resampling)

    def value(sample, fits, one, other, kind, summary):
        pair = [who for who in (one, other) if who]
        if kind == "bootstrap":
            return difference(bootstrap(who, tuple(sorted(sample))) for who in pair)
        if kind == "b632":
            train = value(sample, fits, one, other, "train", "")
            resampling = value(sample, fits, one, other, "bootstrap", "")
            return Fraction(368, 1000) * train + Fraction(632, 1000) * resampling
        if kind == "b632plus":
            return difference(plus(who, fits[who, None], sample) for who in pair)
        if kind in ("true", "train"):
            tested = sample if kind == "train" else None
            return difference(score(fits[who, None], tested) for who in pair)
        parts = {
            fold: tuple(sample[i] for i in tested)
            for fold, (_, tested) in enumerate(splits(kind, labels_of(sample)))
        }
        pooled = [
            [(y, fits[who, (kind, f)][x], 1) for f in parts for x, y in parts[f]]
            for who in pair
        ]
        if summary == "discordant":
            return statistics.mean(
                Fraction((y == a) != (y == b))
                for (y, a, _), (_, b, _) in zip(*pooled, strict=True)
            )
        if not summary:
            return difference(score_of(scoring, tested) for tested in pooled)
        scores = []
        for fold, examples in parts.items():
            tested = None if summary == "risk" else examples
            of_pair = [score(fits[who, (kind, fold)], tested) for who in pair]
            scores.append(Fraction(difference(of_pair)))
        if summary == "var":
            return statistics.variance(scores)
        return statistics.mean(scores)

    def laws_of_fits(sample):
        laws = {}
        for who, kind in used:
            if kind in ("true", "train", "b632", "b632plus"):
                laws[who, None] = learners[who](sample, points, labels)
            elif kind != "bootstrap":
                for fold, (trained, _) in enumerate(splits(kind, labels_of(sample))):
                    rest = tuple(sample[i] for i in trained)
                    laws[who, (kind, fold)] = learners[who](rest, points, labels)
        return laws

    law = Counter()
    for sample, p in samples_of(joint, m, class_sizes, samples).items():
        laws = laws_of_fits(sample)
        for drawn in product(*laws.values()):
            fits = dict(zip(laws, drawn, strict=True))
            key = tuple(
                difference(value(sample, fits, *each) for each in name)
                for name in parsed
            )
            law[key] += p * prod(laws[fit][h] for fit, h in fits.items())
    return in_order(law)


def difference(values):
    first, *others = values
    return first - sum(others)


def select(learners, by="loo"):
    """`by` is a name, or a function that lists the fits on some labels."""

    def estimate(learner, sample, *shape):
        ys = labels_of(sample)
        if callable(by):
            (only,) = estimate_by(by(ys), learner, sample, *shape)
            return only
        if by == "train":
            return mistakes(*learner(sample, *shape), sample)
        available = len(ys)
        if by.startswith("stratified"):
            available = max(map(ys.count, ys), default=0)
        if available < int(re.search(r"\d+|$", by)[0] or 1):
            return 0
        total = 0
        for fold, weight in folds(by, ys).items():
            (h,) = learner(without(sample, fold), *shape)
            total += weight * mistakes(h, [sample[i] for i in fold])
        return total

    @cache
    def selected(*given):
        best = min(learners, key=lambda learner: estimate(learner, *given))
        return best(*given)

    return selected


def normalised(weighted):
    """The law of outcomes listed with weights. A sure one gets the quick integer 1."""
    weights = Counter()
    for outcome, weight in weighted:
        if weight:
            weights[outcome] += weight
    total = sum(weights.values())
    return {
        outcome: 1 if weight == total else Fraction(weight, total)
        for outcome, weight in weights.items()
    }


def highest(candidates, merits, ties):
    """The law of the candidate with the highest merit."""
    top = max(merits)
    tied = [
        candidate
        for candidate, merit in zip(candidates, merits, strict=True)
        if merit == top
    ]
    return normalised(
        (c, 1) for c in {"first": tied[:1], "last": tied[-1:], "random": tied}[ties]
    )


def vote(ys, labels, ties):
    return highest(range(labels), [ys.count(y) for y in range(labels)], ties)


def pointwise(laws):
    """The law of a hypothesis whose labels are independent, with these laws."""
    return {
        h: prod(law[y] for law, y in zip(laws, h, strict=True)) for h in product(*laws)
    }


def symmetric(learner):
    """Remember the fits of a learner that ignores the order of its sample."""
    remembered = cache(learner)
    return lambda sample, points, labels: remembered(
        tuple(sorted(sample)), points, labels
    )


def majority(ties="first"):
    def learner(sample, points, labels):
        return {
            (y,) * points: p
            for y, p in vote([y for _, y in sample], labels, ties).items()
        }

    return symmetric(learner)


def histogram(ties="first"):
    def learner(sample, points, labels):
        return pointwise(
            [
                vote([y for x, y in sample if x == at], labels, ties)
                for at in range(points)
            ]
        )

    return symmetric(learner)


def erm(hypotheses, ties="first"):
    table = [tuple(map(int, h)) for h in hypotheses]
    return symmetric(
        lambda sample, *_: highest(table, [-mistakes(h, sample) for h in table], ties)
    )


def gibbs(hypotheses, base, prior=None):
    table = [tuple(map(int, h)) for h in hypotheses]
    if prior is None:
        prior = [1] * len(table)
    weighted = list(zip(table, map(Fraction, prior), strict=True))
    return symmetric(
        lambda sample, *_: normalised(
            (h, p * Fraction(base) ** mistakes(h, sample)) for h, p in weighted
        )
    )


class Word(str):
    """A value of a feature whose values have no order."""


def values_in(row):
    return list(row) if isinstance(row, list | tuple) else np.ravel(row).tolist()


def neighbors(k, positions=None, ties="first"):
    """A `Word` in a position is a category."""

    def squared_gap(u, v):
        return int(u != v) if isinstance(u, Word) else (Fraction(u) - Fraction(v)) ** 2

    def squared_distance(a, b):
        ends = (values_in(x if positions is None else positions[x]) for x in (a, b))
        return sum(squared_gap(u, v) for u, v in zip(*ends, strict=True))

    def voters(sample, at):
        reach = max(sorted(squared_distance(x, at) for x, _ in sample)[:k], default=0)
        return [y for x, y in sample if squared_distance(x, at) <= reach]

    def learner(sample, points, labels):
        return pointwise(
            [vote(voters(sample, at), labels, ties) for at in range(points)]
        )

    return symmetric(learner)


def rows_of(features, points):
    return [
        [v if isinstance(v, Word) else Fraction(v) for v in values_in(row)]
        for row in features or range(points)
    ]


def tree_labels(counts, features=None, max_depth=None, min_samples_leaf=1):
    """CART's prediction at each point, from Python's integers in `counts`."""
    rows = rows_of(features, len(counts))

    def votes(points):
        return [sum(counts[x][y] for x in points) for y in range(len(counts[0]))]

    def impurity(points):
        size = sum(votes(points))
        return size * (1 - sum(Fraction(n, size) ** 2 for n in votes(points)))

    def left_sides(points, j):
        values = sorted({rows[x][j] for x in points if any(counts[x])})
        if isinstance(values[0], Word):
            return [[x for x in points if rows[x][j] == word] for word in values]
        return [
            [x for x in points if rows[x][j] <= (low + high) / 2]
            for low, high in pairwise(values)
        ]

    def grown(points, depth):
        here = votes(points)
        leaf = dict.fromkeys(points, here.index(max(here)))
        splits = []
        may_split = depth != max_depth and max(here) < sum(here)
        if not may_split:
            return leaf
        for j in range(len(rows[0])):
            for left in left_sides(points, j):
                sides = left, [x for x in points if x not in left]
                if min(sum(votes(side)) for side in sides) >= min_samples_leaf:
                    splits.append(sides)
        if not splits:
            return leaf
        left, right = min(splits, key=lambda sides: sum(map(impurity, sides)))
        return grown(left, depth + 1) | grown(right, depth + 1)

    return tuple(label for _, label in sorted(grown(range(len(counts)), 0).items()))


def bayes_scores(counts, features=None, alpha=1):
    """`[point][label]`: the score of naive Bayes, or -1 for an absent label."""
    rows = rows_of(features, len(counts))
    alpha = Fraction(alpha)

    def likelihood(x, column, of_label):
        pairs = zip(of_label, column, strict=True)
        alike = sum(n for n, value in pairs if value == column[x])
        return (alike + alpha) / (sum(of_label) + alpha * len(set(column)))

    def score(x, of_label):
        columns = zip(*rows, strict=True)
        return sum(of_label) * prod(likelihood(x, each, of_label) for each in columns)

    by_label = list(zip(*counts, strict=True))
    return [
        [score(x, each) if any(each) else -1 for each in by_label]
        for x in range(len(counts))
    ]


def bayes_labels(*arguments, **options):
    return tuple(
        scores.index(max(scores)) for scores in bayes_scores(*arguments, **options)
    )


def from_counts(predicted):
    def make(*arguments, **options):
        def learner(sample, points, labels):
            counts = [
                [sample.count((x, y)) for y in range(labels)] for x in range(points)
            ]
            return {predicted(counts, *arguments, **options): 1}

        return symmetric(learner)

    return make


tree = from_counts(tree_labels)
naive_bayes = from_counts(bayes_labels)


def answered(answer):
    """The law of a rule's answer: a label, or an integer weight for each label."""
    if np.ndim(answer):
        return normalised(enumerate(map(int, answer)))
    return {int(answer): 1}


def count_rule(rule):
    def learner(sample, points, labels):
        counts = np.array(
            [[sample.count((x, y)) for y in range(labels)] for x in range(points)]
        )
        return pointwise([answered(rule(counts, x)) for x in range(points)])

    return symmetric(learner)


def sequence_rule(rule):
    def learner(sample, points, labels):
        xs, ys = (
            np.array([z[part] for z in sample], dtype=np.int64) for part in (0, 1)
        )
        return pointwise([answered(rule(xs, ys, x)) for x in range(points)])

    return cache(learner)


def thresholds(points):
    return [tuple(int(x >= t) for x in range(points)) for t in range(points + 1)]


def intervals(points):
    ends = [(0, 0), *combinations(range(points + 1), 2)]
    return [tuple(int(i <= x < j) for x in range(points)) for i, j in ends]


def stumps(points):
    rising = thresholds(points)[:-1]
    return rising + [tuple(1 - y for y in h) for h in rising]
