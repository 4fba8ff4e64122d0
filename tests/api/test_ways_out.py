"""A refusal quotes the nearest method and the real obstacle, and each way out leads to a job that may run."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import exactloo as xl

ZIPF = xl.Problem.zipf(4), xl.ERM.thresholds(4)
FOLDS = xl.Problem.zipf(8), xl.Histogram(), 40, "kfold_10-true"


def refusal(*job, call=xl.distribution, **options):
    with pytest.raises(xl.TooLarge) as caught:
        call(*job, **options)
    return str(caught.value)


def fits(*job, budget=600, **options):
    plan = xl.plan(*job, **options)
    return plan.seconds <= budget and plan.memory <= 4 * 2**30


def test_a_plan_names_the_nearest_method_and_its_memory():
    plan = xl.plan(*FOLDS)
    assert plan.method == "counts"
    assert re.search(r"memory +\S+ TiB, over the limit", str(plan))
    assert re.search(
        r"counts .*years, and \S+ TiB of memory",
        str(xl.plan(*FOLDS, method="sequences")),
    )


def test_so_does_a_refusal():
    message = refusal(*FOLDS)
    assert re.search(
        "the counts method.*TiB, over the limit.*Ways out: moments.*; simulate", message
    )
    assert not re.search("sequences|larger budget|exact=False", message)


def test_no_budget_is_offered_for_centuries():
    assert "larger budget" in refusal(*ZIPF, 200, method="counts")
    assert "larger budget" not in refusal(*ZIPF, 40, method="sequences")


def test_moments_is_offered_only_in_place_of_a_distribution_and_within_reach():
    job = xl.Problem.zipf(64), xl.Histogram(), 3000
    assert "moments with exact=False" in refusal(*job, ("loo", "true"))
    assert "moments" not in refusal(*job, "overestimate", call=xl.instability)
    assert "moments" not in refusal(*job[:2], 10**9, ("loo", "true"))


def test_symmetry_is_offered_only_if_that_is_enough():
    rule = xl.SequenceRule(lambda xs, ys, x: 0)
    assert "a CountRule" in refusal(ZIPF[0], rule, 30)
    assert "a CountRule" not in refusal(ZIPF[0], rule, 3000)


def test_a_rule_that_needs_python_is_costed_so():
    rule = xl.CountRule(lambda counts, x: len(counts.tolist()) % 2)
    with pytest.warns(xl.ExactlooWarning, match="runs as Python"):
        m = int(re.search(r"smaller m, such as (\d+)", refusal(ZIPF[0], rule, 60))[1])
    for moments in False, True:
        with pytest.warns(xl.ExactlooWarning, match="runs as Python"):
            assert not fits(ZIPF[0], rule, 60, method="counts", moments=moments)
    assert 10 < m < 45


def test_fewer_points_are_offered_only_if_they_fit():
    job = xl.Histogram(), 60, "holdout_50"
    points = int(
        re.search(r"fewer points, such as (\d+)", refusal(xl.Problem.zipf(12), *job))[1]
    )
    assert fits(xl.Problem.zipf(points), *job)
    assert "fewer points" not in refusal(
        xl.Problem.zipf(3), xl.Sklearn(KNeighborsClassifier()), *job[1:]
    )


def test_a_smaller_m_says_what_it_asks_of_an_estimator():
    message = refusal(ZIPF[0], xl.Sklearn(KNeighborsClassifier(7)), 20)
    assert "a smaller m, such as 6, if the estimator can be fitted on 5 rows" in message


def test_a_simulation_is_offered_fewer_draws_or_a_smaller_m():
    assert re.search(
        "fewer draws, such as.*smaller m, such as",
        refusal(*ZIPF, 10**5, call=xl.simulate, draws=10**6),
    )
    assert "simulate" not in refusal(*ZIPF, 10**12)


@settings(max_examples=40)
@given(
    points=st.integers(2, 9),
    learner=st.sampled_from(
        [xl.ERM.thresholds, lambda _: xl.Histogram("random"), lambda _: xl.Neighbors(3)]
    ),
    m=st.sampled_from([30, 200, 5000]),
    of=st.sampled_from(
        [("loo",), ("loo", "true"), ("kfold_10", "true"), ("cv_change",), ("lpo_3",)]
    ),
    method=st.sampled_from(["auto", "counts"]),
    halves=st.booleans(),
    budget=st.sampled_from([1, 600]),
)
def test_each_way_out_fits_and_floats_are_offered_if_they_do(
    points, learner, m, of, method, halves, budget
):
    pair = xl.Problem.zipf(points), learner(points)
    options = {
        "method": method,
        "budget": budget,
        "class_sizes": (m // 2, m // 2) if halves else None,
    }
    if fits(*pair, m, of, **options):
        return
    ways = refusal(*pair, m, of, **options).partition("Ways out: ")[2]
    assert ("exact=False" in ways.split("; ")) == fits(
        *pair, m, of, exact=False, **options
    )
    if found := re.search(r'method="(\w+)"', ways):
        assert fits(*pair, m, of, **options | {"method": found[1]})
    if found := re.search(r"such as '(\w+)' alone", ways):
        assert fits(*pair, m, found[1], **options)
    if found := re.search(
        r"smaller m, such as ([\d,]+)(?: with class_sizes=\[(\d+), (\d+)\])?", ways
    ):
        sizes = (int(found[2]), int(found[3])) if halves else None
        assert fits(
            *pair,
            int(found[1].replace(",", "")),
            of,
            **options | {"class_sizes": sizes},
        )
    if "larger budget" in ways:
        assert fits(*pair, m, of, **options | {"budget": 10**10})


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("resubstitution", "train"),
        ("Apparent error", "train"),
        ("resub-true", "train-true"),
        ("generalization_error", "true"),
        ("leave-one-out", "loo"),
        ("LOOCV", "loo"),
        ("10-fold", "kfold_10"),
        ("leave_2_out", "lpo_2"),
    ],
)
def test_the_fields_other_names_get_a_suggestion(name, meant):
    with pytest.raises(xl.ExactlooError, match=f"did you mean '{meant}'"):
        xl.distribution(*ZIPF, 20, name)


def test_a_refused_estimator_is_offered_its_compiled_twin():
    tree = xl.Sklearn(
        DecisionTreeClassifier(max_depth=2, random_state=0), symmetric=True
    )
    with pytest.raises(
        xl.TooLarge, match=r"the compiled learner Tree\(max_depth=2\), which can differ"
    ):
        xl.distribution(xl.Problem.zipf(4), tree, 30)
    with pytest.raises(xl.TooLarge) as caught:  # The twin is offered only if it fits.
        xl.distribution(xl.Problem.zipf(40), tree, 30)
    assert "Tree(" not in str(caught.value)


def test_a_refused_test_is_called_a_test():
    sample = xl.Sample([[2, 1]] * 60)
    with pytest.raises(xl.TooLarge, match="^the exact test of 180 rows, by the"):
        xl.permutation_test(sample, xl.Neighbors(3))
    with pytest.raises(xl.ExactlooError, match="did you mean 'draws'"):
        xl.permutation_test(sample, xl.Neighbors(3), n_permutations=99)
