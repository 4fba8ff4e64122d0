import math

import pytest

import exactloo as xl

COIN = xl.Problem.coin(), xl.Majority()
ZIPF = xl.Problem.zipf(4), xl.ERM.thresholds(4)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((*COIN, 0), {}, "m must be at least 1"),
        ((*COIN, 2.5), {}, "m must be a whole number"),
        ((*COIN, True), {}, "m must be a whole number"),
        ((*COIN, 3, "lo"), {}, "did you mean 'loo'"),
        ((*COIN, 3, ()), {}, "of names no quantity"),
        ((*COIN, 3, ("loo", "loo")), {}, "'loo' twice"),
        ((*COIN, 3, ("loo", "distance")), {}, "need different fits"),
        ((*COIN, 3), {"exact": "no"}, "exact must be True or False"),
        ((*COIN, 3), {"method": "count"}, "did you mean 'counts'"),
        ((*COIN, 3), {"method": "walk"}, "walk method does not apply: it gives only"),
        (
            (xl.Problem([["1/3"] * 3]), xl.Majority(), 3),
            {"method": "margins"},
            "needs two labels",
        ),
        ((*COIN, 3), {"class_sizes": (1, 1)}, "sum to 2, but m is 3"),
        ((*COIN, 3), {"class_sizes": (3,)}, "the problem has 2 labels"),
        ((*COIN, 3), {"class_sizes": (4, -1)}, r"class_sizes\[1\] must be at least 0"),
        (
            (xl.Problem.coin(0), xl.Majority(), 3),
            {"class_sizes": (2, 1)},
            "label 1 has probability 0",
        ),
        ((*COIN, 3), {"workers": 0}, "workers must be at least 1"),
        ((*COIN, 3), {"worker": 2}, "did you mean 'workers'"),
        ((*COIN, 3), {"budget": -1}, "budget must be more than 0"),
        ((*COIN, 3), {"progress": "yes"}, "progress must be"),
        (([[0.5, 0.5]], xl.Majority(), 3), {}, "problem must be a Problem"),
        ((xl.Problem.coin(), lambda counts, x: 0, 3), {}, "wrap a rule in CountRule"),
        (
            (xl.Problem.coin(), xl.ERM.thresholds(2), 3),
            {},
            "label 2 points, but the problem has 1",
        ),
        ((xl.Problem.coin(), xl.ERM([[2]]), 3), {}, r"hypotheses\[0\]\[0\] is 2"),
    ],
)
@pytest.mark.parametrize("call", [xl.distribution, xl.plan])
def test_bad_input_is_named(call, arguments, options, message):
    with pytest.raises(xl.ExactlooError, match=message):
        call(*arguments, **options)


@pytest.mark.parametrize("method", ["auto", "margins", "counts", "sequences"])
@pytest.mark.parametrize("m", [10**4, 10**9, 10**400])
@pytest.mark.parametrize("ties", ["first", "random"])
def test_huge_jobs_are_refused_with_the_ways_out(method, m, ties):
    with pytest.raises(
        xl.TooLarge, match="over the budget of 10 min.*a smaller m, such as"
    ):
        xl.distribution(ZIPF[0], xl.ERM.thresholds(4, ties), m, method=method)


def test_a_refusal_names_a_method_that_would_do():
    with pytest.raises(
        xl.TooLarge, match='202,927,725 steps.*method="chain".*larger budget'
    ):
        xl.distribution(*ZIPF, 48, method="counts", budget=2)


def test_no_budget_lifts_the_memory_limit():
    with pytest.raises(xl.TooLarge, match="over the limit of 4 GiB"):
        xl.distribution(*COIN, 10**12, method="counts", budget=None)


def test_a_plan_counts_steps_without_running():
    plan = xl.plan(*ZIPF, 1000, method="counts")
    assert (plan.method, plan.steps) == ("counts", math.comb(1007, 7))
    assert plan.seconds > dict(plan.others)["margins"] > 600
    assert plan.memory < 10**8
    assert xl.plan(*ZIPF, 40, method="sequences").steps == 8**40
    assert xl.plan(*ZIPF, 48).method == "chain"
