"""`plan(..., moments=True)` costs what `moments` would do."""

import random
import re

import pytest

import exactloo as xl

ZIPF = xl.Problem.zipf(3)
LEARNERS = [xl.Histogram(), xl.ERM.thresholds(3), xl.Neighbors(1)]
QUANTITIES = ["loo", "kfold_2-true", "distance", "repeated_2_3", "b632", "kfold_2_var"]


def outcome(call, *arguments, **options):
    """The result, or the message of the error."""
    try:
        return call(*arguments, **options)
    except xl.ExactlooError as error:
        return str(error)


@pytest.mark.parametrize("seed", range(24))
def test_it_names_the_method_and_the_cost_by_which_moments_is_admitted(seed, as_python):
    chooser = random.Random(seed)
    m = chooser.choice([4, 5])
    job = ZIPF, chooser.choice(LEARNERS), m, QUANTITIES[seed % len(QUANTITIES)]
    options = {"class_sizes": chooser.choice([None, (2, m - 2)])}
    plan = xl.plan(*job, moments=True, **options)
    found = xl.moments(*job, budget=plan.seconds * 1.001, **options)
    assert found.method == plan.method
    with pytest.raises(xl.TooLarge):
        xl.moments(*job, method=plan.method, budget=plan.seconds * 0.999, **options)


@pytest.mark.parametrize("of", QUANTITIES)
@pytest.mark.parametrize("learner", LEARNERS[:2], ids=repr)
def test_each_other_method_has_the_cost_or_the_refusal_of_asking_for_it(learner, of):
    plan = xl.plan(ZIPF, learner, 12, of, moments=True)
    names = {"cells", "margins", "counts", "walk", "chain", "sequences", "lattice"}
    assert dict(plan.others).keys() == names - {plan.method}
    for name, listed in plan.others:
        asked = outcome(xl.plan, ZIPF, learner, 12, of, method=name, moments=True)
        if isinstance(listed, str):
            assert isinstance(asked, str), name
        else:
            assert (asked.method, asked.seconds) == (name, listed)


def test_moments_may_cost_far_less_than_the_distribution():
    job = xl.Problem.zipf(32), xl.Histogram(), 200, ("loo", "true")
    alone = xl.plan(*job, exact=False, moments=True)
    assert alone.seconds < 600 < xl.plan(*job, exact=False).seconds
    assert re.search("result +moments, without the distribution", repr(alone))


def test_other_moments_cost_what_their_distribution_costs():
    job = ZIPF, xl.Neighbors(1), 20, "distance"
    plan = xl.plan(*job, moments=True)
    whole = xl.plan(*job)
    for field in "method", "steps", "memory", "seconds":
        assert getattr(plan, field) == getattr(whole, field)
    assert re.search("result +moments, from the distribution", repr(plan))
    assert "moments" not in repr(whole)


def test_a_job_over_the_budget_is_planned_all_the_same():
    job = ZIPF, xl.Neighbors(1), 10**4, "kfold_5"
    assert xl.plan(*job, moments=True).seconds > 600
    with pytest.raises(xl.TooLarge):
        xl.moments(*job)


@pytest.mark.parametrize(
    "options",
    [{"method": "quick"}, {"of": "b632_20"}, {"of": "distance", "method": "lattice"}],
)
def test_it_refuses_what_moments_refuses(options):
    job = ZIPF, xl.Histogram(), 6
    message = outcome(xl.moments, *job, **options)
    assert isinstance(message, str)
    assert outcome(xl.plan, *job, moments=True, **options) == message


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"moments": "yes"}, "moments must be True or False"),
        ({"moments": True, "device": "cuda"}, 'leave out device="cuda"'),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(xl.ExactlooError, match=message):
        xl.plan(ZIPF, xl.Histogram(), 6, **options)


def test_the_command(run):
    line = "plan zipf:points=3 --learner thresholds -m 30 --of repeated_5_2"
    assert run(line).exit_code == 2  # A repeated estimator has no distribution.
    shown = run(f"{line} --moments")
    assert shown.exit_code == 0
    assert re.search("^method +lattice$", shown.stdout, re.MULTILINE)
