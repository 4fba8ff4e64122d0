"""Given samples, permuted labels and the bootstrap, for every learner, against the brute force."""

import json
import math
import random
from fractions import Fraction
from itertools import product
from pathlib import Path

import pytest

import exactloo as xl
from exactloo.model.learners.kinds import rebuilt
from tests import naive
from tests.compare import assert_same, assert_same_moments
from tests.matrix import LEARNERS, ORDERED

REFERENCE = json.loads((Path(__file__).parent / "reference/samples.json").read_text())[
    "cases"
]
COUNTS = [[[2, 0], [0, 0], [1, 1]], [[1, 0, 1], [0, 0, 0], [0, 1, 1]]]
OF = [
    ("loo", "train"),
    ("kfold_2", "loo"),
    ("kfold_3_mean",),
    ("lpo_2",),
    ("holdout_3", "train"),
    ("stratified_2",),
    ("bootstrap", "b632"),
]


def truth(counts, permuted, twins, of, scoring="error"):
    m, samples = sum(map(sum, counts)), naive.orders_of(counts, permuted)
    if isinstance(twins, dict):
        return naive.compared(counts, twins, m, of, scoring, samples=samples)
    if scoring == "error" and not of[0].startswith(
        "b"
    ):  # This one is far quicker with coins.
        return naive.distribution(counts, twins, m, of, samples=samples)
    return naive.compared(
        counts, {"a": twins}, m, [f"a.{name}" for name in of], scoring, samples=samples
    )


def source(counts, permuted):
    return xl.Sample(counts).permuted() if permuted else xl.Sample(counts)


def methods_for(name):
    return ["sequences"] if name in ORDERED else ["counts", "sequences"]


@pytest.mark.parametrize("case", REFERENCE, ids=lambda case: "+".join(case["of"]))
def test_reference(case, as_python):
    given = (
        source(case["counts"], case.get("permuted"))
        if "counts" in case
        else xl.Problem(case["joint"])
    )
    expected = {
        tuple(map(Fraction, row[:-1])): Fraction(row[-1]) for row in case["pmf"]
    }
    arguments = given, rebuilt(case["learner"]), case.get("m"), case["of"]
    for exact in True, False:
        assert_same(
            xl.distribution(
                *arguments, scoring=case.get("scoring", "error"), exact=exact
            ),
            expected,
        )


@pytest.mark.parametrize("name", LEARNERS)
def test_every_learner(name, as_python):
    for (index, counts), permuted in product(enumerate(COUNTS), (False, True)):
        learner, twin = LEARNERS[name](len(counts), len(counts[0]))
        for of in random.Random(f"{name}{index}{permuted}").sample(
            OF, 2 if permuted else 4
        ):
            expected = truth(counts, permuted, twin, of)
            for method in methods_for(name):
                assert_same(
                    xl.distribution(
                        source(counts, permuted), learner, of=of, method=method
                    ),
                    expected,
                )


@pytest.mark.parametrize(
    "scoring", ["accuracy", "f1", "balanced_accuracy", [[0, 3], ["1/2", -1]]], ids=str
)
@pytest.mark.parametrize("permuted", [False, True])
def test_scores_and_several_learners(scoring, permuted, as_python):
    counts = [[2, 0], [1, 2]]
    pairs = {
        "a": LEARNERS["thresholds last"](2, 2),
        "b": LEARNERS["neighbors first"](2, 2),
    }
    learners, twins = (
        {name: pair[side] for name, pair in pairs.items()} for side in (0, 1)
    )
    for of in (
        ("a.loo-b.loo", "(a-b).kfold_3_var"),
        ("a.stratified_3_mean",),
        ("(a-b).b632", "b.bootstrap", "a.kfold_2"),
    ):
        expected = truth(counts, permuted, twins, of, scoring)
        for exact in True, False:
            found = xl.distribution(
                source(counts, permuted), learners, of=of, scoring=scoring, exact=exact
            )
            assert_same(found, expected)


@pytest.mark.parametrize("name", LEARNERS)
def test_the_bootstrap_on_a_problem(name, as_python):
    weights = random.Random(name).choice(
        [[[3, 1], [0, 2], [1, 4]], [[2, 1, 1], [0, 0, 0], [0, 3, 1]]]
    )
    problem, of = xl.Problem.from_weights(weights), ("bootstrap", "b632-true")
    learner, twin = LEARNERS[name](*problem.shape)
    for sizes in None, (1, 2, 0)[: problem.shape[1]]:
        expected = naive.compared(
            problem.joint,
            {"a": twin},
            3,
            ("a.bootstrap", "a.b632-a.true"),
            "error",
            sizes,
        )
        for method in methods_for(name):
            assert_same(
                xl.distribution(
                    problem, learner, 3, of, class_sizes=sizes, method=method
                ),
                expected,
            )


def test_uneven_coins_give_the_bootstrap_in_floats():
    learner, twin = LEARNERS["gibbs"](3, 2)
    ((expected,),) = truth(COUNTS[0], False, twin, ["bootstrap"])
    found = xl.distribution(xl.Sample(COUNTS[0]), learner, of="bootstrap", exact=False)
    assert found.mean() == pytest.approx(float(expected), rel=1e-12, abs=0)


def test_floats_of_the_bootstrap_keep_their_ties(as_python):
    """These hypotheses are symmetric in the points and the labels, so mirrored tables have one value."""
    learner = xl.Gibbs(list(product((0, 1), repeat=3))[1:-1], base="2/3")
    sample = xl.Sample([[1, 1], [0, 2], [1, 0]])
    exact, rounded = (
        xl.permutation_test(sample, learner, "bootstrap", exact=e)
        for e in (True, False)
    )
    assert len(rounded.null.pmf) == len(exact.null.pmf)
    assert rounded.p_value == pytest.approx(float(exact.p_value), rel=1e-12, abs=0)


@pytest.mark.parametrize(("permuted", "of"), [(False, "holdout_1"), (True, "loo")])
def test_floats_are_refused_where_they_would_overflow(permuted, of):
    many = source([[1, 0]] * 900 + [[0, 1]], permuted)
    with pytest.raises(
        xl.ExactlooError, match="needs exact=True for so many distinct rows"
    ):
        xl.distribution(many, xl.Majority(), of=of, method="counts", exact=False)


@pytest.mark.parametrize(
    ("name", "of", "method", "exact", "scoring"),
    [
        ("erm first", ("loo", "train"), "counts", True, "error"),
        ("erm random", ("bootstrap", "train"), "counts", True, [[0, 7], [2, 0]]),
        ("sequence rule", ("b632",), "sequences", False, "error"),
    ],
)
def test_compiled(name, of, method, exact, scoring, as_native, machine_code):
    counts = [[1, 1], [1, 0], [1, 1]]
    learner, twin = LEARNERS[name](3, 2)
    found = xl.distribution(
        source(counts, True),
        learner,
        of=of,
        method=method,
        exact=exact,
        scoring=scoring,
    )
    assert_same(found, truth(counts, True, twin, of, scoring))
    assert f"enumerate_{method}" in machine_code
    assert ("enumerate_resamples" in machine_code) == of[0].startswith("b")


@pytest.mark.parametrize("seed", range(12))
def test_cells_agrees_with_counts_under_permutation(seed, as_python):
    generator = random.Random(seed)
    labels, ties = generator.choice([2, 2, 3]), ("first", "last", "random")[seed % 3]
    counts = [
        [generator.choice([0, 0, 1, 2, 3]) for _ in range(labels)]
        for _ in range(6 - labels)
    ]
    counts[0][0] += 1
    for learner, of in product(
        (xl.Histogram(ties), xl.Majority(ties)),
        ("loo", "train", "loo-train", ("loo", "train")),
    ):
        expected = xl.distribution(
            source(counts, True), learner, of=of, method="counts"
        )
        for exact in True, False:
            assert_same(
                xl.distribution(
                    source(counts, True), learner, of=of, method="cells", exact=exact
                ),
                expected,
            )


def test_many_passes_agree_with_cells(as_native, machine_code):
    """The orders of 400 labels need two passes, and the second replays the first's fits."""
    null = source([[100, 60], [30, 40], [70, 100]], True)
    all_functions = list(product((0, 1), repeat=3))
    expected = xl.distribution(null, xl.Histogram(), method="cells")
    assert_same(xl.distribution(null, xl.ERM(all_functions), method="counts"), expected)
    assert_same(
        xl.distribution(null, xl.Histogram(), method="cells", exact=False), expected
    )


def test_floats_keep_their_range_on_many_points():
    """Each point has two rows. Leave-one-out errs on both if their labels differ, and else on neither."""
    points = 400
    null = xl.distribution(source([[1, 1]] * points, True), xl.Histogram(), exact=False)
    expected = {
        Fraction(mixed, points): Fraction(
            math.comb(points, mixed)
            * 2**mixed
            * math.comb(points - mixed, (points - mixed) // 2),
            math.comb(2 * points, points),
        )
        for mixed in range(0, points + 1, 2)
    }
    assert_same(null, expected)


def test_least_squares():
    counts, learner = [[1, 1], [1, 0], [0, 1]], xl.LeastSquares([0, 1, 3])
    orders = naive.orders_of(counts, True)
    tables = [
        [[order.count((x, y)) for y in (0, 1)] for x in range(3)] for order in orders
    ]
    values = [xl.distribution(xl.Sample(table), learner).mean() for table in tables]
    expected = {value: Fraction(values.count(value), len(values)) for value in values}
    assert len(expected) > 1
    for method in "counts", "sequences":
        assert_same(
            xl.distribution(source(counts, True), learner, method=method), expected
        )
    on_a_problem = xl.distribution(xl.Problem.zipf(3), learner, 4)
    assert set(values) <= on_a_problem.pmf.keys()


def test_a_statistic_of_permuted_labels_is_fishers():
    found = xl.statistic(source([[3, 1], [1, 4]], True), lambda counts: counts[0, 0])
    assert found.pmf == {
        k: Fraction(math.comb(4, k) * math.comb(5, 4 - k), math.comb(9, 4))
        for k in range(5)
    }


def test_the_mean_of_kfold_is_leave_p_out():
    sample, learner = xl.Sample([[4, 1], [2, 2], [0, 3]]), xl.Neighbors(3)
    assert xl.distribution(sample, learner, of="lpo_3").pmf == {
        xl.moments(sample, learner, of="kfold_4").mean(): 1
    }


# Moments.


@pytest.mark.parametrize("seed", range(12))
def test_moments_of_the_bootstrap_are_those_of_its_distribution(seed, as_python):
    generator = random.Random(seed)
    weights = [
        [generator.choice([0, 1, 2, 7]), generator.choice([0, 1, 3])] for _ in range(2)
    ] + [[2, 1]]
    learner = (xl.Majority if seed > 8 else xl.Histogram)(
        ("first", "last", "random")[seed % 3]
    )
    m = generator.choice([2, 3, 5])
    arguments = (
        xl.Problem.from_weights(weights),
        learner,
        m,
        ("bootstrap", "b632-true", "loo", "train", "true"),
    )
    for sizes in None, (m - (ones := generator.randrange(m)), ones):
        expected = xl.distribution(*arguments, class_sizes=sizes, method="counts")
        for exact in True, False:
            found = xl.moments(
                *arguments, class_sizes=sizes, exact=exact, method="cells"
            )
            assert found.method == "cells"
            assert_same_moments(found, expected)


def test_moments_of_the_bootstrap_where_a_label_never_occurs(as_python):
    arguments = (
        xl.Problem.from_weights([[0, 1], [0, 2]]),
        xl.Histogram(),
        3,
        "b632-true",
    )
    expected = xl.distribution(*arguments, class_sizes=(0, 3), method="counts")
    assert_same_moments(
        xl.moments(*arguments, class_sizes=(0, 3), method="cells"), expected
    )


@pytest.mark.parametrize("sizes", [None, (12, 18)])
def test_floats_of_the_bootstraps_moments_keep_their_digits(sizes):
    arguments = (
        xl.Problem.zipf(5, 2),
        xl.Histogram("random"),
        30,
        ("b632-true", "bootstrap-loo"),
    )
    found, expected = (
        xl.moments(*arguments, class_sizes=sizes, exact=exact)
        for exact in (False, True)
    )
    assert_same_moments(found, expected)


@pytest.mark.parametrize(
    "name", ["histogram random", "thresholds first", "sequence rule"]
)
@pytest.mark.parametrize("scoring", ["error", "f1"])
def test_repeated_runs_are_independent_given_the_table(name, scoring, as_python):
    counts, (learner, twin) = [[2, 1], [0, 2]], LEARNERS[name](2, 2)
    tables = [[[3 - k, k], [k - 1, 3 - k]] for k in (1, 2, 3)]
    chances = [Fraction(math.comb(3, k) * math.comb(2, 3 - k), 10) for k in (1, 2, 3)]
    for permuted in False, True:
        law = {}
        for table, chance in (
            zip(tables, chances, strict=True) if permuted else [(counts, 1)]
        ):
            runs, trains = (
                truth(table, False, twin, [each], scoring).items()
                for each in ("kfold_2", "train")
            )
            for ((one,), p), ((other,), q), ((train,), r) in product(
                runs, runs, trains
            ):
                key = (one + other) / 2, (one + other) / 2 - train
                law[key] = law.get(key, 0) + chance * p * q * r
        means = [sum(key[i] * p for key, p in law.items()) for i in (0, 1)]
        of = "repeated_2_2", "repeated_2_2-train"
        found = xl.moments(source(counts, permuted), learner, of=of, scoring=scoring)
        assert [found.mean(each) for each in of] == means
        for i, j in product((0, 1), repeat=2):
            assert found.cov(of[i], of[j]) == sum(
                (k[i] - means[i]) * (k[j] - means[j]) * p for k, p in law.items()
            )
        assert_same_moments(
            xl.moments(
                source(counts, permuted), learner, of=of, scoring=scoring, exact=False
            ),
            found,
        )


@pytest.mark.parametrize(
    "of", [("repeated_3_4-true", "loo"), ("shuffle_2_3", "shuffle_2_3_risk")]
)
def test_repeated_runs_agree_with_the_lattice(of, as_python):
    arguments = xl.Problem.zipf(2), xl.ERM.thresholds(2, "random"), 4, of
    assert_same_moments(
        xl.moments(*arguments, method="counts"),
        xl.moments(*arguments, method="lattice"),
    )
