"""What the test matrix does not reach of `Tree` and `NaiveBayes`."""

import json
import math
import random
from fractions import Fraction
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from sklearn.naive_bayes import CategoricalNB
from sklearn.tree import DecisionTreeClassifier

import exactloo as xl
from exactloo.jit.compiling import native
from exactloo.methods.shared import enumeration
from exactloo.model.learners import naive_bayes, tree
from exactloo.model.learners.kinds import rebuilt
from exactloo.model.learners.learner import Room
from exactloo.model.learners.signs import primes_for, sign_of
from tests import naive
from tests.compare import assert_same
from tests.runtime.test_checkpoint import interrupt

REFERENCE = json.loads(
    (Path(__file__).parents[2] / "reference/trees.json").read_text()
)["cases"]
SQUARE = [[0, 0], [0, 1], [1, 0], [1, 1]]
RAMP = xl.Problem.from_weights(
    [[4, 1], [3, 2], [2, 3], [1, 4]], points=map(tuple, SQUARE)
)


def predicted(learner, counts):
    return tuple(chances.index(1) for chances in learner.predict(counts))


def fit_each_point(rule, counts, labels):
    for x in range(len(counts)):
        labels[x] = rule.fit(counts, x, labels)


def predicted_by_machine_code(learner, counts):
    spec = learner._on(xl.Problem.from_weights(np.ones_like(counts)))
    arguments = (
        spec.rule_for(True, Room(2**62, np.int64)),
        np.array(counts),
        np.zeros(len(counts), np.int64),
    )
    native(fit_each_point, arguments)(*arguments)
    return tuple(arguments[2].tolist())


def assert_predicts(learner, counts, expected, compiled=True):
    assert predicted(learner, counts) == expected, (learner, counts)
    assert not compiled or predicted_by_machine_code(learner, counts) == expected, (
        learner,
        counts,
    )


def drawn(rng, points, labels, values, entries=(0, 0, 0, 1, 1, 2, 3)):
    """Counts, and one to three features."""
    width = rng.randint(1, 3)
    counts = [rng.choices(entries, k=labels) for _ in range(points)]
    return counts, [rng.choices(values, k=width) for _ in range(points)]


@pytest.mark.parametrize("case", REFERENCE, ids=lambda case: case["learner"]["kind"])
def test_reference(case, as_python):
    arguments = (
        xl.Problem(case["joint"]),
        rebuilt(case["learner"]),
        case["m"],
        case["of"],
    )
    expected = {
        tuple(map(Fraction, row[:-1])): Fraction(row[-1]) for row in case["pmf"]
    }
    assert_same(xl.distribution(*arguments), expected)


@pytest.mark.parametrize(
    ("points", "labels", "trials", "compiled"),
    [
        (6, 2, 150, True),
        (62, 2, 2, True),
        (64, 9, 2, True),
        (1, 2, 5, False),
        (5, 3, 50, False),
    ],
)
def test_against_the_definitions(points, labels, trials, compiled):
    """Past 62 points or 8 labels, a tree takes scratch arrays."""
    rng = random.Random(points)
    for _ in range(trials):
        counts, features = drawn(rng, points, labels, [-3, 0, 1, 2, "5/2", 4, 10])
        options = (
            features,
            rng.choice([None, None, 0, 1, 2, 3]),
            rng.choice([1, 1, 2, 3]),
        )
        assert_predicts(
            xl.Tree(*options), counts, naive.tree_labels(counts, *options), compiled
        )
        options = features, rng.choice([0, 1, 1, "1/2", 3])
        assert_predicts(
            xl.NaiveBayes(*options),
            counts,
            naive.bayes_labels(counts, *options),
            compiled,
        )


@pytest.mark.parametrize("size", [2**11, 2**30, 2**57])
def test_near_ties_at_huge_counts(size, monkeypatch):
    """All cuts and scores are equal to about 1 part in `size` squared, or to 1 in `size`."""
    rng, signs = random.Random(size), {tree: [], naive_bayes: []}

    def watched(found, *arguments):
        found.append(sign_of(*arguments))
        return found[-1]

    for trial in range(24):
        counts = drawn(rng, 4, 2 if trial % 4 else 3, [0], [size, size, size + 1])[0]
        alpha = rng.choice([1, "1/3", Fraction(1, 10**39), 10**39])
        cases = [
            (xl.Tree(SQUARE, 1), naive.tree_labels(counts, SQUARE, 1)),
            (xl.Tree(max_depth=2), naive.tree_labels(counts, max_depth=2)),
            (xl.NaiveBayes(SQUARE, alpha), naive.bayes_labels(counts, SQUARE, alpha)),
        ]
        for learner, expected in cases:
            assert (
                not trial % 4 or predicted_by_machine_code(learner, counts) == expected
            )
            with monkeypatch.context() as patch:
                for module, found in signs.items():
                    patch.setattr(module, "sign_of", partial(watched, found))
                assert predicted(learner, counts) == expected
    assert all(set(found) == {-1, 0, 1} or size == 2**11 for found in signs.values())


def test_a_difference_that_floats_and_64_bits_both_miss():
    n = 2**58
    counts = [[n, n + 1], [n + 1, n]]
    assert float(n) == float(n + 1)
    assert_predicts(xl.NaiveBayes(), counts, (1, 0))
    # The two cuts' merits agree to over 100 bits, and the second is the greater.
    counts = [[n + 1, n], [n, n], [n, n + 2]]
    assert_predicts(xl.Tree(max_depth=1), counts, (0, 0, 1))
    assert naive.tree_labels(counts, max_depth=1) == (0, 0, 1)


@pytest.mark.parametrize(
    "counts",
    [
        np.add(10**9, [[-2, -2], [1, 2], [2, 0]]),
        np.add(5 * 10**17, np.multiply(10**9, [[-5, -7], [-8, 3], [6, -8]])),
    ],
    ids=["floats reverse the merits", "the difference has over 200 bits"],
)
def test_close_merits(counts):
    assert_predicts(
        xl.Tree(max_depth=1), counts, naive.tree_labels(counts.tolist(), max_depth=1)
    )


@pytest.mark.parametrize(
    ("counts", "features", "alpha"),
    [
        ([[10**16 - 1, 10**16 + 1], [10**16 + 2, 10**16 + 3]], None, 1),
        ([[0, 1], [2**54, 1]], None, 1),
        (
            [[2**53 - 1, 2**53], [2**53, 2**53 + 4]],
            [[0, 0], [1, 1]],
            Fraction(1, 2**58),
        ),
        (
            [[1, 0], [0, 10**6], [10**6, 0]],
            [[0] * 41, [0] * 40 + [1], [1] * 40 + [0]],
            0,
        ),
    ],
    ids=[
        "floats reverse them",
        "just past 2^53",
        "either side of 2^500",
        "0 after rescaling",
    ],
)
def test_scores_at_the_edges_of_floats(counts, features, alpha):
    assert_predicts(
        xl.NaiveBayes(features, alpha),
        counts,
        naive.bayes_labels(counts, features, alpha),
    )


@pytest.mark.parametrize("alpha", [0, 1, Fraction(1, 10**39)])
def test_scores_beyond_the_range_of_floats(alpha):
    rng = random.Random(0)
    features = [rng.choices(range(3), k=60) for _ in range(3)]
    for counts in (
        [[10**9, 0], [0, 1], [0, 0]],
        [[10**6, 10**6 + 1], [40, 40], [7, 7]],
        [[5, 5], [9**9] * 2, [0, 0]],
    ):
        assert_predicts(
            xl.NaiveBayes(features, alpha),
            counts,
            naive.bayes_labels(counts, features, alpha),
        )


class Known(NamedTuple):
    number: int

    def residue_for(self, place, prime):
        return self.number % prime


def test_signs_from_residues():
    primes = primes_for(400)
    multiples = [
        math.prod(primes[:k].tolist()) // part
        for k in range(len(primes))
        for part in (1, 2, 4)
    ]
    for number in [
        0,
        2**400 - 1,
        *(2**bits for bits in range(0, 400, 7)),
        *filter(None, multiples),
    ]:
        for sign in (1, -1) if number < 2**400 else ():
            assert sign_of(Known(sign * number), primes, len(primes)) == (
                sign if number else 0
            )


@pytest.mark.parametrize("scale", [1, Fraction(1, 10), 10**50])
@pytest.mark.parametrize(
    ("shift", "label"), [(0, 0), (Fraction(1, 10**60), 1), (-Fraction(1, 10**60), 0)]
)
def test_a_value_on_the_cut_goes_left(scale, shift, label):
    stump = xl.Tree([-scale, scale + shift, 3 * scale])
    assert_predicts(stump, [[1, 0], [0, 0], [0, 1]], (0, label, 1))


def test_limits_that_no_sample_reaches():
    counts = [[2, 0], [0, 1]]
    assert_predicts(xl.Tree(max_depth=10**30), counts, (0, 1))
    assert_predicts(xl.Tree(min_samples_leaf=10**30), counts, (0, 0))


def examples(counts, features):
    xs, ys = np.divmod(
        np.repeat(np.arange(np.size(counts)), np.ravel(counts)), len(counts[0])
    )
    return np.array(features)[xs], ys


def has_tied_cuts(model, rows, ys):
    """Whether some node that scikit-learn split has two best cuts."""
    for node in (
        model.decision_path(rows)
        .toarray()
        .T[model.tree_.children_left > 0]
        .astype(bool)
    ):
        merits = [
            sum(
                Fraction(int((np.bincount(side) ** 2).sum()), len(side))
                for side in sides
            )
            for column in rows[node].T
            for cut in np.unique(column)[:-1]
            if min(map(len, sides := (ys[node][column <= cut], ys[node][column > cut])))
            >= model.min_samples_leaf
        ]
        if merits.count(max(merits)) > 1:
            return True
    return False


def test_the_tree_of_scikit_learn_wherever_no_tie_decides():
    rng, compared = random.Random(1), 0
    for _ in range(150):
        counts, features = drawn(
            rng, 7, rng.choice([2, 3]), [0, 1, 2, 3, 4, 6, 9], [0, 0, 0, 1, 2, 5, 9]
        )
        options = {
            "max_depth": rng.choice([None, 1, 2, 3]),
            "min_samples_leaf": rng.choice([1, 1, 4]),
        }
        model = DecisionTreeClassifier(**options, random_state=0).fit(
            *examples(counts, features)
        )
        if not has_tied_cuts(model, *examples(counts, features)):
            assert predicted(xl.Tree(features, **options), counts) == tuple(
                model.predict(features)
            )
            compared += 1
    assert compared > 75


def test_the_naive_bayes_of_scikit_learn_wherever_no_tie_decides():
    rng, compared = random.Random(2), 0
    for _ in range(100):
        features = list(
            product(*(range(rng.randint(2, 3)) for _ in range(rng.randint(1, 2))))
        )
        counts = drawn(rng, len(features), 3, [0], range(5))[0]
        alpha = rng.choice([1, 0.25, 3])
        model = CategoricalNB(alpha=alpha, min_categories=np.max(features, axis=0) + 1)
        theirs = model.fit(*examples(counts, features)).predict(features)
        ours = predicted(xl.NaiveBayes(features, alpha), counts)
        for x, scores in enumerate(naive.bayes_scores(counts, features, alpha)):
            if scores.count(max(scores)) == 1:
                assert ours[x] == theirs[x]
                compared += 1
    assert compared > 300


def test_in_one_compiled_job_with_a_checkpoint(
    as_native, machine_code, monkeypatch, tmp_path
):
    monkeypatch.setattr(enumeration, "chunks_for", lambda nanoseconds: 4)
    learners = {"a": xl.Tree(min_samples_leaf=2), "b": xl.NaiveBayes()}
    twins = {
        "a": naive.tree(SQUARE, min_samples_leaf=2),
        "b": naive.naive_bayes(SQUARE),
    }
    problem = xl.Problem.from_weights(
        [[2, 1], [0, 2], [0, 0], [1, 0]], points=RAMP.points
    )
    of = "a.loo", "b.loo", "(a-b).true"
    call = partial(
        xl.distribution, problem, learners, 5, of, exact=False, method="counts"
    )
    interrupt(call, tmp_path / "job")
    assert_same(
        call(checkpoint=tmp_path / "job"), naive.compared(problem.joint, twins, 5, of)
    )
    assert "enumerate_counts" in machine_code
    learners["a"] = xl.Tree()
    with pytest.raises(xl.ExactlooError, match="another request"):
        call(checkpoint=tmp_path / "job")


def test_selecting_a_depth(as_python):
    select = xl.Select([xl.Tree(max_depth=0), xl.Tree(max_depth=1), xl.NaiveBayes()])
    twin = naive.select(
        [naive.tree(SQUARE, 0), naive.tree(SQUARE, 1), naive.naive_bayes(SQUARE)]
    )
    assert_same(xl.distribution(RAMP, select, 3, "true"), naive_true(RAMP, twin, 3))


def naive_true(problem, twin, m):
    return {
        value: p
        for (value,), p in naive.distribution(problem.joint, twin, m, ["true"]).items()
    }


def test_a_large_domain_in_a_job(as_python):
    weights = [[int(x in (0, 9, 69)), int(x in (9, 40))] for x in range(70)]
    problem = xl.Problem.from_weights(weights)
    assert_same(
        xl.distribution(problem, xl.Tree(), 3, "true"),
        naive_true(problem, naive.tree(), 3),
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: xl.Tree(max_depth=-1), "max_depth must be at least 0"),
        (lambda: xl.Tree(max_depth="deep"), "max_depth must be a whole number"),
        (lambda: xl.Tree(min_samples_leaf=0), "min_samples_leaf must be at least 1"),
        (
            lambda: xl.Tree(min_samples_leaf=0.1),
            "min_samples_leaf must be a whole number",
        ),
        (lambda: xl.Tree(2), "features must be a list"),
        (lambda: xl.Tree(["low", "high"]), r"features\[0\] must be a number"),
        (
            lambda: xl.Tree([[0, 1], [0, math.nan]]),
            r"features\[1\]\[1\] must be a finite number",
        ),
        (
            lambda: xl.Tree([0, 1]).predict([[1, 1]]),
            "features describes 2 points, but the problem has 1",
        ),
        (
            lambda: xl.NaiveBayes([0]).predict([[1, 1]] * 2),
            "features describes 1 point",
        ),
        (lambda: xl.NaiveBayes([]), "features is empty"),
        (lambda: xl.NaiveBayes([["a", "b"], ["a"]]), r"features\[1\] has 1"),
        (lambda: xl.NaiveBayes(["a", None]), r"features\[1\]\[0\] .* not None"),
        (lambda: xl.NaiveBayes(alpha=-1), "alpha must not be negative"),
        (lambda: xl.NaiveBayes(alpha="much"), "alpha must be a number"),
        (lambda: xl.NaiveBayes(alpha=1e-40), "at most 40 digits"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(xl.ExactlooError, match=message):
        make()
