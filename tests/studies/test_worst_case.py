"""`worst_case`: known suprema, agreement with the other calls, and refusals."""

import math
import random
import re
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction as F

import pytest

import exactloo as xl
from exactloo.methods.worst import search
from tests import naive

THRESHOLDS = xl.ERM.thresholds(2)
MSE = "mse(loo-true)"
CV = "instability(cv)"


def value_on(problem, learner, m, of, **options):
    return xl.table(problem, learner, m, of, **options).rows[0][of]


def random_problems(shape, number, seed):
    """Many have empty cells, where the worst problems often lie."""
    draw = random.Random(seed)
    points, labels = shape
    for _ in range(number):
        weights = [
            [draw.choice([0, draw.randint(1, 30), 20]) for _ in range(labels)]
            for _ in range(points)
        ]
        weights[draw.randrange(points)][draw.randrange(labels)] += 1
        yield xl.Problem.from_weights(weights)


def assert_brackets(found, learner, problems=4, **options):
    arguments = learner, found.m, found.of
    assert found.lower == value_on(found.problem, *arguments, **options)
    assert found.lower <= found.upper
    for problem in random_problems(found.problem.shape, problems, found.of):
        assert value_on(problem, *arguments, **options) <= found.upper


def leaning(counts, x):
    return int(counts[:, 1].sum() + counts[x, 1] > counts[:, 0].sum())


def smoothed(counts, x):
    return counts[x] + 1


def late_coin(counts, x):
    if counts[0, 0] == 3 and counts[1, 1] == 1:
        return [1, 2]
    return int(counts[x, 1] > counts[x, 0])


@pytest.mark.parametrize(
    ("learner", "points", "m", "mse", "cv"),
    [
        (xl.Majority(), 1, 2, "8/27", "8/27"),
        (xl.Majority(), 1, 3, "0.2974088311", "1/4"),
        (xl.Histogram(), 2, 4, "0.1821915046", "0.2874600000"),
        (THRESHOLDS, 2, 6, "0.1367682016", "0.2008291505"),
        (THRESHOLDS, 2, 20, "0.0603651158", "0.1085472689"),
        (xl.Neighbors(3), 3, 6, "0.3541666667", "0.227556"),
    ],
)
def test_known_suprema(as_python, learner, points, m, mse, cv):
    for of, known in (MSE, mse), (CV, cv):
        found = xl.worst_case(learner, points, m, of)
        if "/" in known:
            assert found.lower == F(known)
        else:
            assert round(found.lower, len(known) - 2) == F(known)
        assert found.closed
        assert found.lower <= found.upper <= found.lower * F(101, 100)


def test_the_worst_problem_has_small_weights_where_it_can(as_python):
    found = xl.worst_case(xl.Histogram(), 2, 4, CV)
    assert found.problem.weights == ((2, 3), (2, 3))
    assert found.lower == xl.instability(found.problem, xl.Histogram(), 4, "cv")


@pytest.mark.parametrize(("m", "scaled"), [(20, 0.4035), (100, 0.3999), (1000, 0.3990)])
def test_the_worst_instability_of_a_vote_nears_its_limit(as_python, m, scaled):
    found = xl.worst_case(xl.Majority(), 1, m, CV, gap=1e-6)
    assert round(found.lower * math.sqrt(m), 4) == scaled
    assert round(found.upper * math.sqrt(m), 4) == scaled
    assert xl.instability(xl.Problem.coin(), xl.Majority(), m, "cv") < found.lower


def test_against_the_brute_force(as_python):
    learner = naive.erm(naive.thresholds(2), "random")

    def mse(problem):
        law = naive.distribution(problem.joint, learner, 3, ["kfold_2-true"])
        return sum(chance * error**2 for (error,), chance in law.items())

    found = xl.worst_case(xl.ERM.thresholds(2, "random"), 2, 3, "mse(kfold_2-true)")
    assert found.lower == mse(found.problem)
    assert max(map(mse, random_problems((2, 2), 20, 0))) <= found.upper


LEARNERS = [
    xl.Histogram("random"),
    THRESHOLDS,
    xl.CountRule(leaning),
    xl.ERM.thresholds(2, "random"),
    xl.CountRule(smoothed),
    xl.Gibbs([[0, 0], [0, 1], [1, 1]], base="1/2"),
    xl.Select([xl.Majority(), xl.Histogram()]),
]
COLUMNS = [
    *("mean(true)", "mean(loo-true)", "mean(error_jump)", "mean(distance)"),
    *("mean(kfold_2_var)", "mean(kfold_2_risk)", "mean(abs(loo-train))"),
    *("rms(kfold_2-true)", "mse(stratified_2-true)", "mse(b632-true)"),
    *("mse(error_change)", "rms(abs(deviation))", "mse(kfold_2-kfold_2_risk)"),
    *("var(loo-true)", "std(kfold_3_mean)", "var(lpo_2)", "cov(loo, true)"),
    *("sf(loo, 1/4)", "cdf(holdout_2, 0)", "pmf(train, 1/4)"),
    *("instability(cv)", "instability(overlap, 1/4)", "instability(weak-hypothesis)"),
    *("instability(overestimate)", "instability(mean-square)", "instability(loss)"),
]


@pytest.mark.parametrize("of", COLUMNS)
def test_random_problems_never_exceed_the_upper_bound(as_python, of):
    learner = LEARNERS[COLUMNS.index(of) % len(LEARNERS)]
    found = xl.worst_case(learner, 2, 4, of)
    assert found.closed
    assert found.upper - found.lower <= abs(found.lower) / 100
    assert_brackets(found, learner)


@pytest.mark.parametrize(
    ("learner", "of", "options"),
    [
        (THRESHOLDS, MSE, {"scoring": "accuracy"}),
        (THRESHOLDS, "mean(kfold_2_risk)", {"scoring": [[0, "5/2"], [-1, 3]]}),
        (THRESHOLDS, "mean(true)", {"scoring": [[-5, -2], [-1, -7]]}),
        (THRESHOLDS, MSE, {"scoring": [[0, 10**30], [1, 0]]}),
        (THRESHOLDS, "var(kfold_2)", {"scoring": "f1"}),
        ({"a": xl.Majority(), "b": "thresholds"}, "mean(a.true-b.true)", {}),
        (xl.LeastSquares([1, 2]), MSE, {}),
        (xl.LeastSquares([1, 2]), "mean(error_jump)", {}),
        (xl.CountRule(late_coin), "var(loo)", {}),
    ],
)
def test_other_scores_and_learners(as_python, learner, of, options):
    found = xl.worst_case(learner, 2, 4, of, **options)
    assert found.closed
    assert_brackets(found, learner, **options)


def test_names_and_more_labels(as_python):
    learner = xl.Histogram("random")
    found = xl.worst_case(learner, ["u", "v"], 2, labels=["a", "b", "c"])
    assert (found.problem.points, found.problem.labels) == (("u", "v"), ("a", "b", "c"))
    assert_brackets(found, learner)


def test_no_examples():
    found = xl.worst_case(xl.Majority(), 2, 0, "mean(true)")
    assert (found.lower, found.upper) == (1, 1)


@pytest.mark.parametrize("of", ["mse(loo-true)", "instability(cv)"])
def test_machine_code_agrees_on_any_number_of_threads(request, machine_code, of):
    plain = xl.worst_case(xl.Histogram(), 2, 7, of)
    of_the_search = {"halve", "weigh", "widest_edge"}
    assert set(machine_code) == of_the_search
    request.getfixturevalue("as_native")
    for workers in 1, 2:
        assert xl.worst_case(xl.Histogram(), 2, 7, of, workers=workers) == plain
    assert set(machine_code) > of_the_search


# Signs, zeros and limits.


@pytest.mark.parametrize("of", ["mean(train-loo)", "instability(overestimate)"])
def test_a_supremum_of_zero_is_exact_if_no_sample_is_above_it(as_python, of):
    found = xl.worst_case(THRESHOLDS, 2, 5, of)
    assert (found.lower, found.upper, found.closed) == (0, 0, True)


def test_a_constant_has_no_spread(as_python):
    found = xl.worst_case(xl.CountRule(lambda counts, x: 0), 2, 3, "std(true)")
    assert (found.lower, found.upper, found.closed) == (0, 0, True)


def test_a_supremum_of_zero_along_a_ridge_ends(as_python):
    """More data never hurt this vote, and do not help it wherever the labels are fair."""
    learner = xl.Majority("random")
    found = xl.worst_case(learner, 2, 3, "mean(true-loo)")
    lowest = value_on(xl.Problem.coin("1/5"), learner, 3, "mean(true-loo)")
    assert (found.lower, found.closed) == (0, True)
    assert 0 <= found.upper < -lowest / 100


def test_a_negative_supremum(as_python):
    found = xl.worst_case(
        xl.Majority(), 1, 5, "mean(true)", scoring=[[-3, -2], [-2, -3]]
    )
    plain = xl.worst_case(xl.Majority(), 1, 5, "mean(true)")
    assert found.lower == plain.lower - 3
    assert found.lower <= found.upper <= found.lower * F(99, 100)


def test_a_narrow_gap(as_python):
    found = xl.worst_case(xl.Majority(), 1, 3, "rms(loo-true)", gap=1e-10)
    assert found.closed
    assert found.lower <= found.upper <= found.lower * (1 + 1e-10)


def test_a_budget_that_ends_leaves_a_proved_bracket(as_python):
    arguments = xl.ERM.thresholds(3), 3, 5
    with pytest.warns(xl.ExactlooWarning, match="budget ended before the gap closed"):
        cut, again = [xl.worst_case(*arguments, gap=1e-9, budget=0.1) for _ in "12"]
    assert cut == again
    assert not cut.closed
    assert "NOT closed" in repr(cut)
    assert xl.worst_case(*arguments).lower <= cut.upper < 1


def test_a_search_without_room_closes_depth_first(as_python, monkeypatch):
    arguments = THRESHOLDS, 2, 6
    roomy = xl.worst_case(*arguments, gap=1e-3)
    sizes = []
    step = search.Search._step

    def watched(self):
        step(self)
        sizes.append(len(self.waiting) * self.halver.simplex_bytes)

    monkeypatch.setattr(search, "WAITING_BYTES", 10_000)
    monkeypatch.setattr(search.Search, "_step", watched)
    cramped = xl.worst_case(*arguments, gap=1e-3)
    assert 5000 < max(sizes) <= 10_000
    assert cramped.closed
    assert roomy.lower <= cramped.upper <= roomy.lower * 1.001

    monkeypatch.setattr(search, "DESCENT_BYTES", 5000)
    with pytest.warns(xl.ExactlooWarning, match="ran out of room"):
        stuck = xl.worst_case(*arguments, gap=1e-3)
    assert not stuck.closed
    assert roomy.upper < stuck.upper


def test_progress_rises_to_one(as_python):
    shares = []
    xl.worst_case(THRESHOLDS, 2, 6, progress=shares.append)
    assert shares == sorted(shares)
    assert shares[0] < shares[-1] == 1


# Refusals.


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"of": "sf(true, 1/2)"}, "not one polynomial.*jumps"),
        ({"of": "cdf(loo-true, 0)"}, "not one polynomial.*jumps"),
        ({"of": "pmf(kfold_2_risk, 0)"}, "not one polynomial.*jumps"),
        ({"of": "instability(hypothesis)"}, "not one polynomial.*jumps"),
        ({"of": "instability(error, 0.1)"}, "not one polynomial"),
        ({"of": "instability(training)"}, "larger of two"),
        ({"of": "mean(abs(loo-true))"}, "absolute value"),
        ({"of": "var(error_change)"}, "absolute value"),
        ({"of": "corr(loo, true)"}, "ratio"),
        ({"of": "quantile(loo, 1/2)"}, "jumps"),
        ({"of": "pmf(loo)"}, "whole distribution"),
        ({"of": "loo"}, "a column is text such as"),
        ({"scoring": "f1"}, "not one polynomial.*ratio"),
        ({"scoring": "balanced_accuracy", "of": "mean(kfold_2_risk)"}, "ratio"),
        ({"scoring": "accuracy", "of": CV}, "take no scoring"),
        ({"of": "mean(bootstrap_10)"}, "only simulate"),
        ({"of": "mse(repeated_2_3)"}, "repeated estimator"),
        ({"learner": xl.SequenceRule(lambda xs, ys, x: 0)}, "ignores the order"),
        ({"learner": xl.Gibbs([[0, 0], [1, 1]], temperature=1)}, "give a base"),
        ({"learner": xl.ERM.thresholds(3)}, "3 points"),
        ({"class_sizes": [2, 2]}, "takes no class_sizes.*ratio"),
        ({"exact": False}, "always exact"),
        ({"method": "chain"}, "only method is counts"),
        ({"checkpoint": "file"}, "takes no checkpoint"),
        ({"executor": ThreadPoolExecutor(1)}, "takes no executor"),
        ({"device": "cuda"}, "runs on the CPU"),
        ({"budgett": 1}, "unknown option"),
        ({"gap": 0}, "gap must be from"),
        ({"gap": 5}, "gap must be from"),
        ({"points": 0}, "points must be at least 1"),
        ({"points": 10**9}, "at most 256"),
        ({"labels": 1}, "labels must be at least 2"),
        ({"m": 0}, "m must be at least 1"),
        ({"m": 10**30}, "over the limit of 1 GiB"),
    ],
)
def test_refusals(arguments, reason):
    call = {"learner": xl.Histogram(), "points": 2, "m": 4} | arguments
    with pytest.raises(xl.ExactlooError, match=reason):
        xl.worst_case(**call)


def test_the_way_out_of_a_refusal_works(as_python):
    with pytest.raises(xl.TooLarge, match="over the budget") as refusal:
        xl.worst_case(xl.Majority(), 1, 10_000, budget=0.005, gap=1)
    m = int(re.search(r"such as (\d+)", str(refusal.value))[1])
    with pytest.warns(xl.ExactlooWarning, match="budget ended"):
        assert xl.worst_case(xl.Majority(), 1, m, budget=0.005, gap=1e-9).upper < 1
