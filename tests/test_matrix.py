"""Every learner, tie rule, quantity, method and arithmetic against the brute force."""

import json
from fractions import Fraction
from functools import cache
from itertools import product
from pathlib import Path

import pytest

import exactloo as xl
from exactloo.api.choice import METHODS
from exactloo.model.learners.contrived import Rotation
from exactloo.model.learners.kinds import rebuilt
from exactloo.model.quantities import QUANTITIES as KNOWN
from tests import naive
from tests.compare import assert_same
from tests.matrix import COMPILED, COMPLETE, ESTIMATORS, LEARNERS, PROBLEMS, QUANTITIES, SHORTCUTS

REFERENCE = json.loads((Path(__file__).parent / "reference/distributions.json").read_text())["cases"]


@cache
def cases(problem_name, learner_name):
    """The arguments of each call, with the right answer."""
    weights, m, sizes = PROBLEMS[problem_name]
    problem = xl.Problem.from_weights(weights)
    learner, twin = LEARNERS[learner_name](*problem.shape)
    return [
        ((problem, learner, m, of), fixed, naive.distribution(problem.joint, twin, m, of, fixed))
        for of, fixed in product(QUANTITIES + ESTIMATORS, (None, sizes))
        if of not in ESTIMATORS or (m > 3 and (fixed or not of[0].startswith("stratified")))
    ]


def checked(problem_name, learner_name, method, exact, skipped=()):
    """How many of the cases the method takes. It gets them all right, and says why it refuses the others."""
    taken = 0
    for arguments, sizes, expected in cases(problem_name, learner_name):
        if arguments[3] in skipped:
            continue
        try:
            result = xl.distribution(*arguments, class_sizes=sizes, method=method, exact=exact, budget=None)
        except xl.ExactlooError as error:
            assert str(error).startswith(f"the {method} method does not apply: it ")
            assert method in SHORTCUTS or "order" in str(error)
        else:
            assert result.method == method
            assert_same(result, expected)
            taken += 1
    return taken


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("problem", PROBLEMS)
def test_as_python(problem, learner, as_python):
    # Floats differ from fractions only in their tables, so the slowest method takes them on one problem.
    ways = product(COMPLETE + SHORTCUTS, (True, False))
    spared = () if problem == "two labels" else [("sequences", False)]
    taken = [checked(problem, learner, *way) for way in ways if way not in spared]
    assert taken[0] == len(cases(problem, learner))


@pytest.mark.parametrize(("learner", "method", "exact"), COMPILED)
def test_compiled(learner, method, exact, as_native):
    assert sum(checked(problem, learner, method, exact, ESTIMATORS) for problem in PROBLEMS)


@pytest.mark.parametrize("method", COMPLETE)
@pytest.mark.parametrize("sizes", [None, (1, 2)])
def test_a_contrived_learner(method, sizes):
    """They differ only in a function of the counts, which the statements' values test."""

    def turned(counts, x):
        return int((x + counts[1].sum() + 2 * counts[2].sum()) % 3 < 2)

    problem = xl.Problem.from_weights(PROBLEMS["two labels"][0])
    for of in QUANTITIES:
        result = xl.distribution(problem, Rotation(3), 3, of, class_sizes=sizes, method=method)
        assert_same(result, naive.distribution(problem.joint, naive.count_rule(turned), 3, of, sizes))


def test_the_matrix_is_whole():
    assert {engine.name for engine in METHODS} == {*COMPLETE, *SHORTCUTS}
    assert {name for of in QUANTITIES for name in of} >= KNOWN.keys() - {"loo-true"}


@pytest.mark.parametrize("case", REFERENCE, ids=lambda case: f"{case['learner']['kind']}-{case['of'][0]}")
@pytest.mark.parametrize("exact", [True, False])
def test_reference(case, exact, request):
    if case["of"][0] not in KNOWN:
        request.getfixturevalue("as_python")
    arguments = xl.Problem(case["joint"]), rebuilt(case["learner"]), case["m"], case["of"]
    expected = {tuple(map(Fraction, row[:-1])): Fraction(row[-1]) for row in case["pmf"]}
    assert_same(xl.distribution(*arguments, exact=exact), expected)
