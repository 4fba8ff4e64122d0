"""The axes of the generated test. A new learner, quantity or method is one line here."""

from itertools import permutations

import exactloo as xl
from tests import naive

TIES = ("first", "last", "random")
# Under random ties no method knows one shattering class from another.
SURE_TIES = ("first", "last")

# name: (weights, m, class sizes)
PROBLEMS = {
    "two labels": ([[3, 1], [0, 2], [1, 4]], 3, (1, 2)),
    "three labels": ([[2, 1, 1], [0, 0, 0], [0, 3, 1]], 3, (1, 0, 2)),
    "empty point": ([[1, 2], [0, 0], [2, 1]], 4, (3, 1)),
}


def classes(points, labels):
    """Hypotheses in no order, with one listed twice."""
    return [
        [(h * (x + 1) + h // 2) % labels for x in range(points)]
        for h in (3, 0, 1, 4, 0, 2)
    ]


def plane(points):
    """Two features. The second is in no order, and on three points its middle value is off centre."""
    return [[x // 2, (x + 1) ** 2 % 7] for x in range(points)]


def neighbourly(counts, x):
    votes = 2 * counts[x, 1] - counts[x, 0] + counts[x - 1, 1] - counts[x - 1, -1]
    return counts.shape[1] - 1 if votes > 1 else 0


def urn(counts, x):
    return (
        counts[x] * (1 + counts[x - 1])
        if counts[x].any()
        else 1 * (counts[0] == counts[0].max())
    )


def latest(xs, ys, x):
    """The label last seen at x, or else the first of all."""
    label = ys[0] if len(ys) else 0
    for i in range(len(xs)):
        if xs[i] == x:
            label = ys[i]
    return label


def fading(labels):
    def rule(xs, ys, x):
        weights = [0] * labels
        for i in range(len(xs)):
            weights[ys[i]] += (1 + i) * (xs[i] == x)
        if not sum(weights):
            weights[ys[-1] if len(ys) else 0] = 1
        return weights

    return rule


def largest_label(xs, ys, x):
    """Of those seen at x, or else of all."""
    return max([y for at, y in zip(xs, ys, strict=True) if at == x] or ys, default=0)


class Estimator:
    """A rule as a classifier. Both rules here do what `Sklearn` does with one label or none."""

    def __init__(self, rule):
        self.rule = rule

    def fit(self, rows, ys):
        self.sample = rows[:, 0], ys

    def predict(self, rows):
        return [self.rule(*self.sample, x) for x in rows[:, 0]]


def estimators(rule, **options):
    return xl.Sklearn(Estimator(rule), **options), naive.sequence_rule(rule)


def twins(name, twin, *arguments, **options):
    return getattr(xl, name)(*arguments, **options), twin(*arguments, **options)


def tied(name, make, rules=TIES):
    return {
        f"{name} {ties}": lambda *shape, ties=ties: make(*shape, ties) for ties in rules
    }


def selection(points, labels):
    members = [
        LEARNERS[name](points, labels) for name in ("majority last", "neighbors first")
    ]
    learners, brute_forces = zip(*members, strict=True)
    return xl.Select(learners), naive.select(brute_forces)


# `LeastSquares` has other quantities, and a test like this one of its own.
# name: (points, labels) -> (the learner, its twin in the brute force)
LEARNERS = {
    **tied("majority", lambda b, c, ties: (xl.Majority(ties), naive.majority(ties))),
    **tied("histogram", lambda b, c, ties: (xl.Histogram(ties), naive.histogram(ties))),
    **tied(
        "erm",
        lambda b, c, ties: (
            xl.ERM(classes(b, c), ties),
            naive.erm(classes(b, c), ties),
        ),
    ),
    **tied(
        "thresholds",
        lambda b, c, t: (xl.ERM.thresholds(b, t), naive.erm(naive.thresholds(b), t)),
    ),
    **tied(
        "intervals",
        lambda b, c, t: (xl.ERM.intervals(b, t), naive.erm(naive.intervals(b), t)),
        SURE_TIES,
    ),
    **tied(
        "pair",
        lambda b, c, t: (
            xl.ERM(classes(b, c)[1:3], t),
            naive.erm(classes(b, c)[1:3], t),
        ),
    ),
    "count rule": lambda b, c: (
        xl.CountRule(neighbourly),
        naive.count_rule(neighbourly),
    ),
    "random count rule": lambda b, c: twins("CountRule", naive.count_rule, urn),
    "sequence rule": lambda b, c: twins("SequenceRule", naive.sequence_rule, latest),
    "random sequence rule": lambda b, c: twins(
        "SequenceRule", naive.sequence_rule, fading(c)
    ),
    "estimator on sequences": lambda b, c: estimators(latest),
    "symmetric estimator": lambda b, c: estimators(largest_label, symmetric=True),
    **tied(
        "neighbors",
        lambda b, c, ties: twins("Neighbors", naive.neighbors, 2, ties=ties),
    ),
    "neighbors in a plane": lambda b, c: twins(
        "Neighbors", naive.neighbors, 1, [[0, 1], [3, 5], [0, 1]]
    ),
    "tree": lambda b, c: twins("Tree", naive.tree, plane(b), max_depth=1),
    "naive bayes": lambda b, c: twins(
        "NaiveBayes", naive.naive_bayes, plane(b), alpha="1/2"
    ),
    "gibbs": lambda b, c: twins(
        "Gibbs", naive.gibbs, classes(b, c)[:4], base="2/3", prior=[1, 0, "1/2", 3]
    ),
    "select": selection,
    **tied(
        "stumps",
        lambda b, c, t: (xl.ERM.stumps(b, t), naive.erm(naive.stumps(b), t)),
        SURE_TIES,
    ),
}

QUANTITIES = [
    ("loo",),
    ("true",),
    ("train", "train-true"),
    ("loo", "train", "true"),
    ("deviation",),
    ("loo-train",),
    ("distance", "error_jump", "error_change"),
    ("error_jump", "train"),
    ("cv_change",),
    ("overlap_change", "true"),
    ("cv_change", "overlap_change", "max_change"),
    ("max_change", "train", "true"),
    ("mean_square_change", "centered_change"),
]

# These run where m is above 3. Their kernels are their own, and are compiled in tests/methods/test_folds.py.
ESTIMATORS = [
    ("kfold_2", "kfold_2-true", "train"),
    ("kfold_3_mean", "true"),
    ("stratified_2_mean-true",),
    ("lpo_2", "true"),
    ("holdout_2",),
]

# The second matrix has every score under every way of sampling, and the quantities of two learners.
SCORES = [
    "error",
    "accuracy",
    "balanced_accuracy",
    "recall",
    "precision",
    "f1",
    "f1:0",
    [[0, 3], ["1/2", -1]],
]
COUNTS = [[1, 0], [1, 2]]

# name: (the problem or sample, the class sizes, the brute force's list of samples)
SAMPLINGS = {
    "independent": (xl.Problem.from_weights(COUNTS), None, None),
    "class sizes": (xl.Problem.from_weights(COUNTS), (2, 2), None),
    "shuffled": (xl.Sample(COUNTS), None, naive.orders_of(COUNTS, permuted=False)),
    "permuted": (
        xl.Sample(COUNTS).permuted(),
        None,
        naive.orders_of(COUNTS, permuted=True),
    ),
}

# The rows of COUNTS, in an order and in groups.
XS = (1, 0, 1, 1)
YS = (1, 0, 0, 1)
ROWS = xl.Sample.from_data(XS, YS)
GROUPS = (0, 0, 1, 1)
GROUPED_ROWS = xl.Sample.from_data(XS, YS, GROUPS)


def relabelled(groups=None):
    return [tuple(zip(XS, ys, strict=True)) for ys in naive.labellings(YS, groups)]


SHUFFLED_IN_GROUPS = [
    order for rows in relabelled(GROUPS) for order in permutations(rows)
]
SAMPLINGS_WITHOUT_CV = SAMPLINGS | {
    "in groups": (GROUPED_ROWS.permuted(), None, SHUFFLED_IN_GROUPS)
}

COMPARISONS = [
    ("a.loo-b.loo", "(a-b).loo_discordant", "a.train"),
    ("(a-b).kfold_2_var", "b.kfold_2_mean", "a.loo"),
    ("a.stratified_2", "b.stratified_2_mean"),
    ("(a-b).lpo_2",),
    ("a.holdout_2",),
    ("a.bootstrap", "(a-b).b632"),
    ("a.kfold_3_risk", "(a-b).true"),
]

# It takes only the error and the accuracy.
B632PLUS = ("a.b632plus", "(a-b).b632plus", "b.train")

# The third matrix has every form of `cv` under every way of sampling that takes one.
SAMPLINGS_WITH_CV = {
    "independent": SAMPLINGS["independent"],
    "class sizes": SAMPLINGS["class sizes"],
    "in order": (ROWS, None, [tuple(zip(XS, YS, strict=True))]),
    "permuted": (ROWS.permuted(), None, relabelled()),
    "in groups": (GROUPED_ROWS.permuted(), None, relabelled(GROUPS)),
}


class ByLabel:
    """A splitter that reads the labels. It never tests the last row of the last class."""

    def split(self, x, y, groups=None):
        first, second, third, last = sorted(range(4), key=y.__getitem__)
        return [([last, second], [first, third]), ([third, first, last], [second])]


def stratified_folds(ys):
    folds = naive.folds("stratified_2", ys)
    return [(naive.without(range(4), fold), fold) for fold in folds]


def given(*fits):
    return list(fits), lambda ys: fits


# name: (cv, its twin in the brute force)
CVS = {
    "number": (2, stratified_folds),
    "partition": given(([1, 3], [0, 2]), ([0, 2, 3], [1]), ([0, 1, 2], [3])),
    "any list": given(([3, 1, 1], [0, 2, 2]), ([2, 0], [0])),
    "splitter": (ByLabel(), lambda ys: ByLabel().split(None, ys)),
}

SPLITS = [
    ("a.split_mean",),
    ("(a-b).split_var", "b.split_mean", "a.train"),
    ("a.split", "(a-b).split_discordant", "b.loo"),
    ("(a-b).split_risk", "a.true"),
]

# What `cells` is asked for a vote, under each score and way of sampling.
OF_VOTES = [("loo", "train"), ("kfold_3",), ("kfold_2_mean",)]

ORDERED = {"sequence rule", "random sequence rule", "estimator on sequences"}
SQUARES = {"mean_square_change", "centered_change"}
CHANGES = SQUARES | {
    "distance",
    "error_jump",
    "error_change",
    "cv_change",
    "overlap_change",
    "max_change",
}


def has_scores(learner):
    """Whether the learner sees only the mistakes of some hypotheses. A voting rule is such an ERM too."""
    return learner.split()[0] in {
        "erm",
        "thresholds",
        "intervals",
        "stumps",
        "pair",
        "gibbs",
        "majority",
        "histogram",
    }


def votes_suffice(learner, of):
    trains_and_changes = "train" in of and not CHANGES.isdisjoint(of)
    return learner.startswith("majority") or (
        learner.startswith("histogram") and not trains_and_changes
    )


def is_chain(learner, problem):
    """The class "erm" shatters two points, unless the middle point is empty."""
    kind, _, ties = learner.partition(" ")
    chains = {
        "majority",
        "thresholds",
        "pair",
        *(["erm"] if problem == "empty point" else []),
    }
    return kind in chains and ties != "random" and problem != "three labels"


def is_walked(learner, problem, of):
    """Whether `chain` serves it at dimension 2. As listed, "erm" is stumps on two sites."""
    walked = {"intervals first", "intervals last", "stumps first", "stumps last"}
    if problem == "two labels":
        walked.add("erm first")
    is_served = of not in ESTIMATORS and CHANGES.isdisjoint(of)
    return learner in walked and is_served and problem != "three labels"


def is_plain(problem, of):
    """With three labels, two fits may disagree and both be wrong."""
    return problem != "three labels" or SQUARES.isdisjoint(of)


def chain_gives(of):
    return of not in ESTIMATORS and ("train" not in of or of == ("train", "train-true"))


# What the manual promises. method: (learner's name, problem's name, quantities, class sizes) -> if it applies
APPLIES = {
    "sequences": lambda learner, problem, of, sizes: True,
    "counts": lambda learner, problem, of, sizes: learner not in ORDERED,
    "margins": lambda learner, problem, of, sizes: (
        has_scores(learner) and problem != "three labels" and of not in ESTIMATORS
    ),
    "cells": lambda learner, problem, of, sizes: (
        votes_suffice(learner, of) and of not in ESTIMATORS and is_plain(problem, of)
    ),
    "walk": lambda learner, problem, of, sizes: (
        has_scores(learner) and set(of) <= {"true", *CHANGES} and is_plain(problem, of)
    ),
    "chain": lambda learner, problem, of, sizes: (
        not sizes
        and (
            (is_chain(learner, problem) and chain_gives(of))
            or is_walked(learner, problem, of)
        )
    ),
}


def cells_gives(learner, of, sampling, scoring):
    """For two labels, and the quantities in `OF_VOTES`."""
    is_one_vote = learner.startswith("majority")
    counts_mistakes = scoring in ("error", "accuracy")
    if of != ("loo", "train"):
        return counts_mistakes and (is_one_vote or sampling != "class sizes")
    if sampling == "independent":
        return is_one_vote or counts_mistakes or scoring == SCORES[-1]
    return is_one_vote or sampling != "shuffled"


def gives_split(method, cv, sampling):
    """On a problem, `counts` needs folds that some named estimator has too."""
    if method == "sequences":
        return True
    if sampling in ("independent", "class sizes"):
        return cv in ("number", "partition")
    return cv != "splitter" or sampling == "in order"


# The kernels are the same source when compiled, and each variant takes seconds. These reach every line of
# them: (learner, method, exact).
COMPILED = [
    *(("erm first", "margins", exact) for exact in (True, False)),
    ("erm random", "margins", True),
    ("histogram random", "margins", False),
    *(("histogram random", "cells", exact) for exact in (True, False)),
    *(("thresholds last", "chain", exact) for exact in (True, False)),
    ("erm random", "counts", True),
    ("majority last", "counts", True),
    ("histogram random", "counts", False),
    ("count rule", "counts", True),
    ("erm random", "sequences", False),
    ("histogram random", "sequences", True),
]

# The learners that have a formula. Each of their quantities is compiled apart, for each problem.
ALL_THREE = ("loo", "train", "true")
IN_BLOCKS = {
    "count rule": [ALL_THREE, ("loo",)],
    "histogram last": [ALL_THREE, ("true",)],
    "neighbors first": [ALL_THREE, ("train", "train-true")],
    "neighbors last": [("deviation",)],
    "neighbors in a plane": [ALL_THREE],
    "tree": [ALL_THREE, ("loo-train",)],
    "naive bayes": [ALL_THREE],
}
