"""What must hold of any right answer, on drawn problems and at sizes beyond the brute force."""

from fractions import Fraction
from itertools import product

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import exactloo as xl
from tests.compare import assert_same

TIES = st.sampled_from(["first", "last", "random"])
BOTH = ("loo", "train", "true")
quick = settings(max_examples=25, suppress_health_check=list(HealthCheck))


def tables(rows, columns, entries):
    return st.lists(
        st.lists(entries, min_size=columns, max_size=columns),
        min_size=rows[0],
        max_size=rows[1],
    )


@st.composite
def classes(draw, points=(1, 3), labels=(2, 3)):
    """Weights, some of them zero, and hypotheses."""
    labels = draw(st.integers(*labels))
    weights = draw(
        tables(points, labels, st.integers(0, 5)).filter(
            lambda rows: any(map(any, rows))
        )
    )
    return weights, draw(tables((1, 9), len(weights), st.integers(0, labels - 1)))


@quick
@given(classes(), TIES, st.integers(1, 7))
def test_loo_is_unbiased_for_one_example_less_and_never_below_train(case, ties, m):
    problem, learner = xl.Problem.from_weights(case[0]), xl.ERM(case[1], ties)
    result = xl.distribution(problem, learner, m, BOTH)
    assert result.mean("loo") == xl.distribution(problem, learner, m - 1, "true").mean()
    assert result.prob(lambda loo, train, true: loo < train) == 0


@quick
@given(classes(), st.sampled_from(["first", "last"]), st.integers(1, 8))
def test_cv_instability_is_the_generalisation_gap(case, ties, m):
    pair = xl.Problem.from_weights(case[0]), xl.ERM(case[1], ties)
    assert (
        xl.instability(*pair, m, "cv")
        == -xl.distribution(*pair, m, "train-true").mean()
    )


@quick
@given(classes(points=(1, 2)), TIES, st.integers(1, 6))
def test_the_histogram_rule_is_erm_over_all_functions(case, ties, m):
    problem = xl.Problem.from_weights(case[0])
    everything = xl.ERM(
        list(product(range(problem.shape[1]), repeat=problem.shape[0])), ties
    )
    assert xl.distribution(problem, xl.Histogram(ties), m, BOTH) == xl.distribution(
        problem, everything, m, BOTH
    )


@quick
@given(classes(), TIES, st.integers(1, 6), st.randoms(use_true_random=False))
def test_the_order_of_points_changes_nothing(case, ties, m, random):
    (weights, hypotheses), order = (
        case,
        random.sample(range(len(case[0])), len(case[0])),
    )
    moved = [weights[x] for x in order], [[h[x] for x in order] for h in hypotheses]
    one, other = (
        xl.distribution(xl.Problem.from_weights(w), xl.ERM(h, ties), m, BOTH)
        for w, h in (case, moved)
    )
    assert one == other


@quick
@given(classes(), st.sampled_from([xl.Majority, xl.Histogram]), st.integers(1, 6))
def test_reversing_the_labels_swaps_first_and_last(case, vote, m):
    problem, mirror = (
        xl.Problem.from_weights([row[::step] for row in case[0]]) for step in (1, -1)
    )
    assert xl.distribution(problem, vote("first"), m, BOTH) == xl.distribution(
        mirror, vote("last"), m, BOTH
    )


@pytest.mark.parametrize(
    "of",
    [
        BOTH,
        ("true",),
        ("cv_change", "overlap_change", "max_change"),
        ("distance", "true"),
    ],
)
@settings(quick, max_examples=40)
@given(classes(points=(2, 4), labels=(2, 2)), TIES, st.integers(6, 13), st.data())
def test_the_methods_agree(as_native, of, case, ties, m, data):
    problem = xl.Problem.from_weights(case[0])
    ones = (
        data.draw(st.none() | st.integers(0, m))
        if all(map(any, zip(*case[0], strict=True)))
        else None
    )
    arguments = problem, xl.ERM(case[1], ties), m, of
    options = {
        "class_sizes": None if ones is None else (m - ones, ones),
        "budget": None,
    }
    expected = xl.distribution(*arguments, method="counts", **options)
    assert xl.distribution(*arguments, method="margins", **options) == expected
    assert_same(
        xl.distribution(*arguments, method="margins", exact=False, **options), expected
    )
    if of != BOTH:
        assert xl.distribution(*arguments, method="walk", **options) == expected


@pytest.mark.parametrize("method", ["counts", "margins"])
def test_long_sums_over_many_primes_and_tiny_tails(method, as_native):
    problem = xl.Problem.from_weights([[10**6, 3], [7, 2]])
    exact = xl.distribution(problem, xl.ERM.thresholds(2), 90, BOTH, method=method)
    assert (
        exact.mean("loo")
        == xl.distribution(problem, xl.ERM.thresholds(2), 89, "true").mean()
    )
    assert min(exact.pmf.values()) < Fraction(1, 10**290)
    assert_same(
        xl.distribution(problem, xl.ERM.thresholds(2), 90, BOTH, exact=False), exact
    )
