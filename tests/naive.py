"""The definitions, by brute force over every ordered sample and coin. Nothing here imports the package.

A sample is a tuple of examples (x, y), and a hypothesis a tuple with a label for each point. A *law* is a
dict from outcomes to their probabilities. A learner takes a sample and the numbers of points and labels,
and gives the law of its hypothesis.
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


def distribution(
    joint, learner, m, of, class_sizes=None, position=None, loss=None, samples=None
):
    """The law of the tuple of quantities named in `of`.

    A mistake costs 1, or else `loss[label][prediction]`. If `samples` is given, just those are drawn, with
    equal chances.
    """
    points, labels = len(joint), len(joint[0])
    problem = {
        (x, y): Fraction(p)
        for x, row in enumerate(joint)
        for y, p in enumerate(row)
        if Fraction(p)
    }
    position = m - 1 if position is None else position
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
        """The quantities that need further fits, as pairs of their values and the probability."""
        before, after = sample[:position], sample[position + 1 :]
        if REMOVE_ONE.intersection(of):
            for g, chance in fit(before + after).items():
                jump = true_error(g) - true_error(f)
                distance = sum(p for (x, _), p in problem.items() if f[x] != g[x])
                yield (
                    {
                        "distance": distance,
                        "error_jump": jump,
                        "error_change": abs(jump),
                    },
                    chance,
                )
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
    for sample in samples or product(problem, repeat=m):
        if class_sizes and any(
            size != [y for _, y in sample].count(c)
            for c, size in enumerate(class_sizes)
        ):
            continue
        p = Fraction(1, len(samples)) if samples else prod(problem[z] for z in sample)
        for f, chance in fit(sample).items():
            own = {
                "true": true_error(f),
                "train": Fraction(mistakes(f, sample, loss), m) if m else None,
            }
            for others, further in beside(f, sample):
                values = own | others
                key = (
                    values[one] - values.get(other, 0) for one, _, other in differences
                )
                law[tuple(key)] += p * chance * further
    # Only conditioning on class sizes may leave a total below 1.
    total = sum(law.values()) if class_sizes else 1
    return {
        tuple(map(Fraction, key)): Fraction(p) / total for key, p in sorted(law.items())
    }


def mistakes(h, examples, loss=None):
    return sum(loss[y][h[x]] if loss else h[x] != y for x, y in examples)


def change(f, g, examples, loss):
    return Fraction(
        abs(mistakes(f, examples, loss) - mistakes(g, examples, loss)), len(examples)
    )


def estimates(names, fit, sample, loss):
    """The joint law of these estimators. Each fold is fitted once, with coins of its own."""
    plans = [folds(name, tuple(y for _, y in sample)) for name in names]
    law = {(0,) * len(names): 1}
    for fold in {fold for plan in plans for fold in plan}:
        wrong = Counter()
        for h, chance in fit(
            tuple(z for i, z in enumerate(sample) if i not in fold)
        ).items():
            wrong[mistakes(h, [sample[i] for i in fold], loss)] += chance
        earlier, law = law, Counter()
        for (sums, p), (count, chance) in product(earlier.items(), wrong.items()):
            added = (
                total + count * plan.get(fold, 0)
                for total, plan in zip(sums, plans, strict=True)
            )
            law[tuple(added) if count else sums] += p * chance
    return law


@cache
def folds(name, ys):
    """Each held-out set of positions of an estimator, and what one mistake on it adds to the estimate."""
    m = len(ys)
    pattern = r"(kfold|stratified|lpo|holdout)_(\d+)(_mean)?"
    kind, number, mean = re.fullmatch(
        pattern, "lpo_1" if name == "loo" else name
    ).groups()
    k = int(number)
    if kind == "lpo":
        parts = list(combinations(range(m), k))
    elif kind == "holdout":
        parts = [range(m - k, m)]
    elif kind == "kfold":
        fold_of = sorted(i % k for i in range(m))
        parts = [[i for i in range(m) if fold_of[i] == fold] for fold in range(k)]
    else:
        # Line the classes up in order of appearance and deal them round: that sets each fold's share of a
        # class. The examples of a class then fill the folds in order.
        line = sorted(ys, key=ys.index)
        turns = {y: iter(sorted(i % k for i in range(m) if line[i] == y)) for y in ys}
        fold_of = [next(turns[y]) for y in ys]
        parts = [[i for i in range(m) if fold_of[i] == fold] for fold in range(k)]
    return {
        tuple(part): Fraction(
            1, len(part) * len(parts) if mean else sum(map(len, parts))
        )
        for part in parts
    }


def score_of(scoring, tested):
    """The score of (label, prediction, weight) triples, by scikit-learn's conventions."""

    def share(part, whole):
        total = sum(w for y, z, w in tested if whole(y, z))
        return (
            Fraction(sum(w for y, z, w in tested if whole(y, z) and part(y, z))) / total
            if total
            else 0
        )

    def recall(label):
        return share(operator.eq, lambda y, z: y == label)

    if not isinstance(scoring, str):
        return sum(Fraction(scoring[y][z]) * w for y, z, w in tested) / sum(
            w for *_, w in tested
        )
    precision, labels = (
        share(operator.eq, lambda y, z: z == 1),
        {y for y, _, _ in tested},
    )
    return {
        "error": share(operator.ne, lambda y, z: True),
        "accuracy": share(operator.eq, lambda y, z: True),
        "balanced_accuracy": sum(map(recall, labels)) / len(labels),
        "recall": recall(1),
        "precision": precision,
        "f1": precision and 2 * precision * recall(1) / (precision + recall(1)),
    }[scoring]


def orders_of(counts, permuted):
    """All orders of a data set's rows, or of its points and its labels apart. They are equally likely."""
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


def resampled(learner, sample, *shape):
    """The (label, prediction, weight) triples of the leave-one-out bootstrap."""
    tested = Counter()
    for i, (x, y) in enumerate(sample):
        for resample, times in Counter(
            product(sample[:i] + sample[i + 1 :], repeat=len(sample))
        ).items():
            for h, chance in learner(resample, *shape).items():
                tested[y, h[x]] += times * chance
    return [(y, z, weight) for (y, z), weight in tested.items()]


def compared(joint, learners, m, of, scoring="error", class_sizes=None, samples=None):
    """`distribution` for a dict of learners and any score, without the stability quantities.

    Every name starts with a learner or a difference of two. All outcomes of all coins are listed. If
    `samples` is given, just those are drawn, with equal chances.
    """
    points, labels = len(joint), len(joint[0])
    problem = {
        (x, y): Fraction(p)
        for x, row in enumerate(joint)
        for y, p in enumerate(row)
        if Fraction(p)
    }
    operand = r"\(?(\w+)(?:-(\w+)\))?\.(true|train|loo|bootstrap|b632|[a-z]+_\d+)(?:_([a-z]+))?"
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

    def value(sample, fits, one, other, kind, summary):
        pair = [who for who in (one, other) if who]
        if kind == "bootstrap":
            return difference(bootstrap(who, tuple(sorted(sample))) for who in pair)
        if kind == "b632":
            parts = (
                value(sample, fits, one, other, part, "")
                for part in ("train", "bootstrap")
            )
            return sum(
                map(operator.mul, parts, (Fraction(368, 1000), Fraction(632, 1000)))
            )
        if kind in ("true", "train"):
            return difference(
                score(fits[who, None], sample if kind == "train" else None)
                for who in pair
            )
        parts = {
            fold: tuple(sample[i] for i in fold)
            for fold in folds(kind, tuple(y for _, y in sample))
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
        scores = [
            Fraction(
                difference(
                    score(fits[who, (kind, f)], None if summary == "risk" else parts[f])
                    for who in pair
                )
            )
            for f in parts
        ]
        return (
            statistics.variance(scores) if summary == "var" else statistics.mean(scores)
        )

    law = Counter()
    for sample in samples or product(problem, repeat=m):
        ys, laws = tuple(y for _, y in sample), {}
        if class_sizes and tuple(map(ys.count, range(labels))) != tuple(class_sizes):
            continue
        for who, kind in used:
            for fold in (
                []
                if kind == "bootstrap"
                else [()]
                if kind in ("true", "train", "b632")
                else folds(kind, ys)
            ):
                rest = tuple(z for i, z in enumerate(sample) if i not in fold)
                laws[who, (kind, fold) if fold else None] = learners[who](
                    rest, points, labels
                )
        for drawn in product(*laws.values()):
            fits = dict(zip(laws, drawn, strict=True))
            key = tuple(
                difference(value(sample, fits, *each) for each in name)
                for name in parsed
            )
            chance = 1 if samples else prod(problem[z] for z in sample)
            law[key] += chance * prod(laws[fit][h] for fit, h in fits.items())
    total = sum(law.values()) if class_sizes or samples else 1
    return {
        tuple(map(Fraction, key)): Fraction(p) / total for key, p in sorted(law.items())
    }


def difference(values):
    first, *others = values
    return first - sum(others)


def select(learners, by="loo"):
    def estimate(learner, sample, *shape):
        ys = tuple(y for _, y in sample)
        if by == "train":
            return mistakes(*learner(sample, *shape), sample)
        needed = int(re.search(r"\d+|$", by)[0] or 1)
        if needed > (
            max(map(ys.count, ys), default=0)
            if by.startswith("stratified")
            else len(ys)
        ):
            return 0
        return sum(
            weight
            * mistakes(
                *learner(
                    tuple(z for i, z in enumerate(sample) if i not in fold), *shape
                ),
                [sample[i] for i in fold],
            )
            for fold, weight in folds(by, ys).items()
        )

    return cache(
        lambda *given: min(learners, key=lambda learner: estimate(learner, *given))(
            *given
        )
    )


def normalised(weighted):
    """The law of outcomes listed with weights. A sure outcome gets the integer 1, which is quicker."""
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
    weighted = list(
        zip(
            table,
            [1] * len(table) if prior is None else map(Fraction, prior),
            strict=True,
        )
    )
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
    """CART's prediction at each point, from Python's integers `counts[point][label]`."""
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
        splits = []
        may_split = depth != max_depth and max(here) < sum(here)
        for j in range(len(rows[0])) if may_split else ():
            for left in left_sides(points, j):
                sides = left, [x for x in points if x not in left]
                if min(sum(votes(side)) for side in sides) >= min_samples_leaf:
                    splits.append(sides)
        if not splits:
            return dict.fromkeys(points, here.index(max(here)))
        left, right = min(splits, key=lambda sides: sum(map(impurity, sides)))
        return grown(left, depth + 1) | grown(right, depth + 1)

    return tuple(label for _, label in sorted(grown(range(len(counts)), 0).items()))


def bayes_scores(counts, features=None, alpha=1):
    """`[point][label]`: the score of naive Bayes, or -1 for a label without examples."""
    rows, alpha = rows_of(features, len(counts)), Fraction(alpha)

    def score(x, of_label):
        return sum(of_label) * prod(
            (
                sum(
                    n
                    for n, value in zip(of_label, column, strict=True)
                    if value == column[x]
                )
                + alpha
            )
            / (sum(of_label) + alpha * len(set(column)))
            for column in zip(*rows, strict=True)
        )

    by_label = list(zip(*counts, strict=True))
    return [
        [score(x, each) if any(each) else -1 for each in by_label]
        for x in range(len(counts))
    ]


def bayes_labels(*arguments, **options):
    return tuple(
        scores.index(max(scores)) for scores in bayes_scores(*arguments, **options)
    )


def from_counts(labels_of):
    def make(*arguments, **options):
        def learner(sample, points, labels):
            counts = [
                [sample.count((x, y)) for y in range(labels)] for x in range(points)
            ]
            return {labels_of(counts, *arguments, **options): 1}

        return symmetric(learner)

    return make


tree, naive_bayes = from_counts(tree_labels), from_counts(bayes_labels)


def answered(answer):
    """The law of a rule's answer: a label, or an integer weight for each label."""
    return (
        normalised(enumerate(map(int, answer))) if np.ndim(answer) else {int(answer): 1}
    )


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
