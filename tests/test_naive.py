import json
from fractions import Fraction
from itertools import product
from pathlib import Path

import pytest

from tests import naive

CASES = json.loads(
    (Path(__file__).parent / "reference/distributions.json").read_text()
)["cases"]
JOINT = [["3/10", "1/10"], ["1/5", "2/5"]]


def mean(law):
    return sum(value * p for (value,), p in law.items())


@pytest.mark.parametrize(
    "case", CASES, ids=lambda case: f"{case['learner']['kind']}-{case['of'][0]}"
)
def test_reference(case):
    arguments = dict(case["learner"])
    learner = getattr(naive, arguments.pop("kind"))(**arguments)
    expected = {
        tuple(map(Fraction, row[:-1])): Fraction(row[-1]) for row in case["pmf"]
    }
    assert (
        naive.distribution(case["joint"], learner, case["m"], tuple(case["of"]))
        == expected
    )


def test_stratified_folds_are_those_of_scikit_learn():
    splitter = pytest.importorskip("sklearn.model_selection").StratifiedKFold(2)
    for ys in product(range(3), repeat=7):
        if sorted(map(ys.count, range(3))) == [2, 2, 3]:
            assert list(naive.folds("stratified_2", ys)) == [
                tuple(test) for _, test in splitter.split(ys, ys)
            ]


def test_mean_of_unequal_folds():
    assert naive.folds("kfold_2_mean", (0, 0, 0)) == {
        (0, 1): Fraction(1, 4),
        (2,): Fraction(1, 2),
    }


@pytest.mark.parametrize(("sizes", "loo"), [((3, 2), Fraction(2, 5)), ((2, 3), 1)])
def test_class_sizes(sizes, loo):
    assert naive.distribution(JOINT, naive.majority(), 5, ("loo",), sizes) == {
        (loo,): 1
    }


def test_position_matters_to_a_rule_that_copies_the_first_label():
    learner = naive.sequence_rule(lambda xs, ys, x: ys[0] if len(ys) else 0)
    laws = [
        naive.distribution(JOINT, learner, 3, ("max_change",), position=i)
        for i in (0, None)
    ]
    assert list(map(mean, laws)) == [Fraction(1, 2), 0]


def test_a_rule_may_give_weights():
    rule = naive.count_rule(lambda counts, x: counts[x] == counts[x].max())
    laws = [
        naive.distribution(JOINT, one, 3, ("loo", "true"))
        for one in (rule, naive.histogram("random"))
    ]
    assert laws[0] == laws[1]


def test_error_jump_is_the_step_in_the_learning_curve():
    learner = naive.erm(naive.thresholds(2), "random")
    before, after = (
        mean(naive.distribution(JOINT, learner, m, ("true",))) for m in (2, 3)
    )
    assert (
        mean(naive.distribution(JOINT, learner, 3, ("error_jump",)))
        == before - after
        != 0
    )


def test_tables():
    assert naive.thresholds(2) == [(1, 1), (0, 1), (0, 0)]
    assert naive.intervals(2) == [(0, 0), (1, 0), (1, 1), (0, 1)]
