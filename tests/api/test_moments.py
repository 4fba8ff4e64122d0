"""Moments against the brute force, the distribution, and known figures."""

import pickle
from fractions import Fraction
from functools import partial
from itertools import combinations_with_replacement

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import exactloo as xl
from exactloo.api.tasks import MomentsTask
from exactloo.model.request import Request
from tests import naive
from tests.matrix import LEARNERS, PROBLEMS, TIES

ERRORS = ("loo", "train", "true", "deviation")


def assert_moments(found, means, covariance):
    """`means` has a mean for each name, and `covariance` takes two names."""
    pairs = [(found.mean(name), mean) for name, mean in means.items()]
    pairs += [
        (found.cov(*two), covariance(*two))
        for two in combinations_with_replacement(means, 2)
    ]
    for value, expected in pairs:
        assert type(value) is (Fraction if found.exact else float)
        assert (
            abs(Fraction(value) - expected)
            <= abs(expected) * (not found.exact) / 10**12
        )


def assert_agree(found, other):
    assert_moments(found, {name: other.mean(name) for name in found.of}, other.cov)


@pytest.mark.parametrize(
    "learner", [name for name in LEARNERS if name.startswith(("majority", "histogram"))]
)
@pytest.mark.parametrize(
    ("problem", "m", "estimator"),
    [
        *((problem, 3, "loo") for problem in PROBLEMS),
        ("two labels", 1, "loo"),
        ("three labels", 3, "kfold_2"),
        ("empty point", 4, "kfold_2"),
        ("empty point", 4, "kfold_3_mean"),
        ("empty point", 4, "holdout_3"),
        ("two labels", 2, "holdout_2"),
    ],
)
def test_against_the_brute_force(problem, m, estimator, learner):
    problem = xl.Problem.from_weights(PROBLEMS[problem][0])
    learner, twin = LEARNERS[learner](*problem.shape)
    of = ("true", estimator, "train", f"{estimator}-true", "train-true")
    law = [
        (dict(zip(of, row, strict=True)), p)
        for row, p in naive.distribution(problem.joint, twin, m, of).items()
    ]
    means = {name: sum(row[name] * p for row, p in law) for name in of}

    def covariance(one, other):
        return (
            sum(row[one] * row[other] * p for row, p in law) - means[one] * means[other]
        )

    for exact in True, False:
        found = xl.moments(problem, learner, m, of, exact=exact)
        assert found.method == "cells"
        assert_moments(found, means, covariance)


@settings(max_examples=25)
@given(
    st.integers(2, 3)
    .flatmap(
        lambda labels: st.lists(
            st.lists(st.integers(0, 4), min_size=labels, max_size=labels),
            min_size=1,
            max_size=3,
        )
    )
    .filter(lambda weights: any(map(any, weights))),
    st.sampled_from([xl.Histogram, xl.Majority]),
    st.sampled_from(TIES),
    st.integers(1, 6),
    st.booleans(),
)
def test_against_the_distribution(weights, learner, ties, m, exact):
    arguments = xl.Problem.from_weights(weights), learner(ties), m, ERRORS
    assert_agree(xl.moments(*arguments, exact=exact), xl.distribution(*arguments))


@pytest.mark.parametrize(
    ("problem", "learner", "m", "of"),
    [
        (xl.Problem.zipf(12), xl.Histogram("random"), 90, ERRORS),
        (xl.Problem.zipf(6), xl.Histogram(), 43, ("kfold_5", "train", "kfold_5-true")),
        # The true error is all but constant, and the deviation's mean all but 0.
        (xl.Problem.from_weights([[99, 1], [1, 99]]), xl.Histogram(), 150, ERRORS),
        (xl.Problem.coin("2/5"), xl.Majority(), 20_001, ERRORS),
        (xl.Problem.coin("2/5"), xl.Majority("random"), 500, ERRORS),
        (xl.Problem.from_weights([[10**40, 1], [2, 1]]), xl.Histogram(), 30, ERRORS),
    ],
)
def test_floats_keep_their_digits(problem, learner, m, of):
    assert_agree(
        xl.moments(problem, learner, m, of, exact=False),
        xl.moments(problem, learner, m, of),
    )


@pytest.mark.parametrize(
    ("m", "points", "figures", "corr"),
    [
        (20, 4, (0.3298313770, 0.2310957364, 0.3319664877, 0.1530346716), 0.302845),
        (20, 8, (0.3021311554, 0.1557977962, 0.3047900967, 0.1406887250), 0.238265),
        (60, 32, (0.2371915762, 0.0910060625, 0.2379963839, 0.0710518953), 0.131578),
    ],
)
@pytest.mark.parametrize("exact", [True, False])
def test_the_zipf_table(m, points, figures, corr, exact):
    found = xl.moments(xl.Problem.zipf(points), xl.Histogram(), m, ERRORS, exact=exact)
    values = *map(found.mean, ("true", "train", "loo")), found.rms("deviation")
    assert tuple(round(float(value), 10) for value in values) == figures
    assert round(found.corr("loo", "true"), 6) == corr


def test_loo_and_true_can_correlate_negatively():
    assert (
        round(
            xl.moments(
                xl.Problem.zipf(16, 2), xl.Histogram(), 20, ("loo", "true")
            ).corr(),
            6,
        )
        == -0.209981
    )


def test_k_fold_on_the_zipf_model():
    found = xl.moments(
        xl.Problem.zipf(8), xl.Histogram(), 20, "kfold_5-true", exact=False
    )
    assert (round(found.mean(), 10), round(found.rms(), 10)) == (
        0.0121126389,
        0.1406840792,
    )


def test_k_fold_on_the_coin():
    found = [
        xl.moments(xl.Problem.coin(), xl.Majority(), 12, f"kfold_{k}-true")
        for k in (2, 3, 4, 6, 12)
    ]
    expected = "203/6144", "223/6144", "1007/24576", "571/12288", "949/12288"
    assert [one.var() + one.mean() ** 2 for one in found] == list(
        map(Fraction, expected)
    )


def test_majority_at_a_huge_size():
    found = xl.moments(
        xl.Problem.coin("2/5"), xl.Majority(), 10**12, ("loo", "true"), exact=False
    )
    assert (found.mean("loo"), found.var("true")) == (0.4, 0)
    assert found.var("loo") == pytest.approx(0.24e-12, rel=1e-12, abs=0)


def test_an_empty_sample():
    assert (
        xl.moments(xl.Problem.zipf(3), xl.Histogram(), 0, "true", exact=False).mean()
        == 0.5
    )


@pytest.mark.parametrize(
    ("learner", "of", "more"),
    [
        (xl.ERM.thresholds(2), ERRORS, {}),
        (xl.Histogram(), ("cv_change", "true"), {}),
        (xl.Histogram(), ERRORS, {"class_sizes": (2, 3)}),
        (xl.Histogram(), ERRORS, {"method": "counts"}),
    ],
)
@pytest.mark.parametrize("exact", [True, False])
def test_all_else_comes_from_the_distribution(learner, of, more, exact):
    arguments = xl.Problem.zipf(2), learner, 5, of
    found = xl.moments(*arguments, exact=exact, **more)
    assert found.method == more.get("method", found.method)
    assert_agree(found, xl.distribution(*arguments, **more))


def test_a_mean_that_cancels_is_found_again_in_fractions():
    arguments = xl.Problem.coin("1/20"), xl.ERM([[0], [1]]), 31, ("deviation", "loo")
    assert 0 < abs(xl.distribution(*arguments).mean("deviation")) < 1e-10
    assert_agree(xl.moments(*arguments, exact=False), xl.distribution(*arguments))


def test_a_warning_if_fractions_are_out_of_reach():
    arguments = (
        xl.Problem.from_weights([[10**9, 1], [10**9, 2]]),
        xl.Majority(),
        8,
        "deviation",
    )
    budget = 1.01 * xl.plan(*arguments, exact=False, method="counts").seconds
    with pytest.warns(xl.ExactlooWarning, match=r"mean\(deviation\) nearly cancels"):
        xl.moments(*arguments, exact=False, method="counts", budget=budget)


def test_the_estimate_of_a_vote_grows_as_the_square_of_a_large_m():
    request = partial(
        Request.checked, xl.Problem.zipf(4), xl.Histogram(), of=("true",), exact=False
    )
    small, large = (
        MomentsTask(request(m=m), "cells").cost.nanoseconds for m in (10**5, 10**6)
    )
    assert large > 50 * small


def test_refusals():
    with pytest.raises(xl.TooLarge, match="these moments.*exact=False"):
        xl.moments(xl.Problem.zipf(256), xl.Histogram(), 5000, ERRORS)
    with pytest.raises(
        xl.ExactlooError, match="the cells method does not apply: it needs a learner"
    ):
        xl.moments(xl.Problem.zipf(2), xl.ERM.thresholds(2), 5, method="cells")
    with pytest.raises(xl.ExactlooError, match="unknown method"):
        xl.moments(xl.Problem.coin(), xl.Majority(), 5, method="cell")


def test_a_refusal_by_cells_has_the_reason_for_moments():
    sample = xl.Sample([[3] * 6] * 2)
    with pytest.raises(xl.ExactlooError, match="it stratifies at most 5 labels"):
        xl.moments(sample, xl.Histogram(), of="stratified_3", method="cells")


def test_the_result():
    shares = []
    found = xl.moments(
        xl.Problem.coin(), xl.Majority(), 2, ("loo", "true"), progress=shares.append
    )
    assert shares[-1] == 1
    assert pickle.loads(pickle.dumps(found)) == found
    assert (found.problem, found.learner, found.m) == (
        xl.Problem.coin(),
        xl.Majority(),
        2,
    )
    lines = [line.split() for line in repr(found).splitlines()]
    assert ["var(loo)", "1/4", "0.25"] in lines
    assert ["corr(loo,", "true)"] in lines


@pytest.mark.parametrize("weights", [[[1, 0]], [[0, 1]], [[0, 0, 0], [0, 1, 0]]])
@pytest.mark.parametrize("learner", [xl.Majority("random"), xl.Histogram("last")])
def test_a_sure_label_costs_nothing_at_any_size(weights, learner):
    found = xl.moments(
        xl.Problem(weights), learner, 10**19, ("kfold_2", "true"), exact=False
    )
    assert (found.mean("kfold_2"), found.var("kfold_2"), found.mean("true")) == (
        0,
        0,
        0,
    )


def test_a_tiny_variance_is_found_at_the_first_try():
    arguments = (xl.Problem.from_weights([[9, 1], [1, 8]]), xl.Histogram(), 500)
    shares = []
    found = xl.moments(*arguments, ("true",), exact=False, progress=shares.append)
    assert 0 < found.var() < 1e-40
    assert shares == sorted(shares)
    assert_agree(found, xl.moments(*arguments, "true"))


@pytest.mark.parametrize(("m", "of"), [(3000, "kfold_30"), (600, "kfold_3")])
def test_quick_moments_of_large_folds_are_not_refused(m, of):
    arguments = xl.Problem.coin("2/5"), xl.Majority()
    trained = m - m // int(of.removeprefix("kfold_"))
    expected = xl.distribution(*arguments, trained, "true").mean()
    found = xl.moments(*arguments, m, (of, "true"), budget=3)
    assert found.mean(of) == expected
    assert_agree(xl.moments(*arguments, m, (of, "true"), exact=False, budget=3), found)


def test_the_precision_rises_until_a_variance_has_its_digits():
    """The fair point hides how small the variance will be, which falls through the first precision here."""
    for m in range(170, 270, 12):
        arguments = (
            xl.Problem.from_weights([[1, 1], [9, 1]]),
            xl.Histogram(),
            m,
            ("true",),
        )
        assert_agree(xl.moments(*arguments, exact=False), xl.moments(*arguments))
