"""Every learner, quantity, score, way of sampling, method and arithmetic against the brute force."""

import json
from fractions import Fraction
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import get_args

import pytest

import exactloo as xl
from exactloo.api.choice import METHODS
from exactloo.model.learners.contrived import Rotation
from exactloo.model.learners.kinds import rebuilt
from exactloo.model.quantities import QUANTITIES as KNOWN
from exactloo.model.quantity_names import Summary, operands_of
from exactloo.model.scores import NAMES
from tests import naive
from tests.compare import assert_same
from tests.matrix import (
    APPLIES,
    CHANGES,
    COMPARISONS,
    COMPILED,
    COUNTS,
    ESTIMATORS,
    IN_BLOCKS,
    LEARNERS,
    OF_VOTES,
    ORDERED,
    PROBLEMS,
    QUANTITIES,
    SAMPLINGS,
    SCORES,
    cells_gives,
)

REFERENCE = json.loads(
    (Path(__file__).parent / "reference/distributions.json").read_text()
)["cases"]
KERNELS = {"cells": {"multiply"}, "chain": {"join_sides", "add_examples"}}
CHANGING = [of for of in QUANTITIES if CHANGES.intersection(of)]


@cache
def cases(problem_name, learner_name):
    """The arguments of each call, with the right answer."""
    weights, m, sizes = PROBLEMS[problem_name]
    problem = xl.Problem.from_weights(weights)
    learner, twin = LEARNERS[learner_name](*problem.shape)
    return [
        (
            (problem, learner, m, of),
            fixed,
            naive.distribution(problem.joint, twin, m, of, fixed),
        )
        for of, fixed in product(QUANTITIES + ESTIMATORS, (None, sizes))
        if of not in ESTIMATORS
        or (m > 3 and (fixed or not of[0].startswith("stratified")))
    ]


def checked(problem_name, learner_name, method, exact, skipped=()):
    """Yields after each case that the method applies to and gets right. It must refuse the other cases."""
    for arguments, sizes, expected in cases(problem_name, learner_name):
        *_, of = arguments
        if of in skipped:
            continue
        call = partial(
            xl.distribution,
            *arguments,
            class_sizes=sizes,
            method=method,
            exact=exact,
            budget=None,
        )
        if APPLIES[method](learner_name, problem_name, of, sizes):
            result = call()
            assert result.method == method
            assert_same(result, expected)
            yield of
        else:
            with pytest.raises(
                xl.ExactlooError, match=f"^the {method} method does not apply: it "
            ):
                call()


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("problem", PROBLEMS)
def test_as_python(problem, learner, as_python, machine_code):
    for method, exact in product(APPLIES, (True, False)):
        if method != "sequences":
            list(checked(problem, learner, method, exact))
        # Floats differ from fractions only in their tables, so the slowest method takes them on one problem.
        elif exact or problem == "two labels":
            # At the largest m, it changes samples only for the learners that no other method serves.
            is_slow = problem == "empty point" and learner not in ORDERED
            list(checked(problem, learner, method, exact, CHANGING if is_slow else ()))
    assert not machine_code


@pytest.mark.parametrize(("learner", "method", "exact"), COMPILED)
def test_compiled(learner, method, exact, as_native, in_lines, machine_code):
    ran = 0
    # A user's rule is compiled anew for each shape.
    for problem in ["two labels"] if learner == "count rule" else PROBLEMS:
        for of in checked(problem, learner, method, exact, ESTIMATORS):
            assert KERNELS.get(method, {f"enumerate_{method}"}).intersection(
                machine_code
            ), (problem, of)
            machine_code.clear()
            ran += 1
    assert ran


@pytest.mark.parametrize("learner", IN_BLOCKS)
@pytest.mark.parametrize("problem", PROBLEMS)
def test_in_blocks(problem, learner, in_blocks, machine_code):
    others = [of for of in QUANTITIES + ESTIMATORS if of not in IN_BLOCKS[learner]]
    for exact in True, False:
        for of in checked(problem, learner, "counts", exact, others):
            assert "add_blocks" in machine_code, of
            machine_code.clear()


@pytest.mark.parametrize("method", ["sequences", "counts"])
@pytest.mark.parametrize("sizes", [None, (1, 2)])
def test_a_contrived_learner(method, sizes):
    """They differ only in a function of the counts, which the statements' values test."""

    def turned(counts, x):
        return int((x + counts[1].sum() + 2 * counts[2].sum()) % 3 < 2)

    problem = xl.Problem.from_weights(PROBLEMS["two labels"][0])
    for of in QUANTITIES:
        result = xl.distribution(
            problem, Rotation(3), 3, of, class_sizes=sizes, method=method
        )
        assert_same(
            result,
            naive.distribution(problem.joint, naive.count_rule(turned), 3, of, sizes),
        )


@pytest.mark.parametrize("scoring", SCORES, ids=str)
@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_scores_and_ways_of_sampling(sampling, scoring, as_python):
    source, sizes, samples = SAMPLINGS[sampling]
    joint = xl.Problem.from_weights(COUNTS).joint
    sure = [
        "tree",
        "naive bayes",
        "select",
        "thresholds last",
        "count rule",
        "neighbors first",
        "erm first",
    ]
    for turn, of in enumerate(
        COMPARISONS[:-1] if samples else COMPARISONS, SCORES.index(scoring)
    ):
        (a, twin_a), (b, twin_b) = (
            LEARNERS[sure[(turn + step) % len(sure)]](2, 2) for step in (0, 3)
        )
        expected = naive.compared(
            joint, {"a": twin_a, "b": twin_b}, 4, of, scoring, sizes, samples
        )
        for method, exact in ("counts", True), ("sequences", False):
            options = {
                "scoring": scoring,
                "class_sizes": sizes,
                "method": method,
                "exact": exact,
            }
            assert_same(
                xl.distribution(source, {"a": a, "b": b}, 4, of, **options), expected
            )


@pytest.mark.parametrize("scoring", SCORES, ids=str)
@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_a_vote_under_scores_and_ways_of_sampling(sampling, scoring, as_python):
    source, sizes, samples = SAMPLINGS[sampling]
    joint = xl.Problem.from_weights(COUNTS).joint
    options = {"scoring": scoring, "class_sizes": sizes, "method": "cells"}
    for name, of in product(["histogram last", "majority first"], OF_VOTES):
        learner, twin = LEARNERS[name](2, 2)
        call = partial(xl.distribution, source, learner, 4, of, **options)
        if not cells_gives(name, of, sampling, scoring):
            with pytest.raises(xl.ExactlooError, match="cells method does not apply"):
                call()
            continue
        named = [f"a.{each}" for each in of]
        expected = naive.compared(joint, {"a": twin}, 4, named, scoring, sizes, samples)
        for exact in True, False:
            assert_same(call(exact=exact), expected)


def test_the_matrix_is_whole():
    assert {method.name for method in METHODS} == APPLIES.keys()
    exported = {
        each
        for each in map(partial(getattr, xl), xl.__all__)
        if hasattr(each, "predict")
    }
    assert exported - {type(make(3, 2)[0]) for make in LEARNERS.values()} == {
        xl.LeastSquares
    }
    assert SCORES[:-1] == list(NAMES)
    names = [name for of in QUANTITIES + COMPARISONS for name in of]
    apart = {"b632plus"}  # It takes only two scores, and has test_b632plus.py.
    assert {name.rpartition(".")[2] for name in names} | apart >= KNOWN.keys()
    summaries = {operand.summary for name in names for operand in operands_of(name)}
    simulated = {"folds"}  # It has no distribution, and has test_each_fold.py.
    assert summaries | simulated == set(get_args(Summary))


@pytest.mark.parametrize(
    "case", REFERENCE, ids=lambda case: f"{case['learner']['kind']}-{case['of'][0]}"
)
@pytest.mark.parametrize("exact", [True, False])
def test_reference(case, exact, request):
    if case["of"][0] not in KNOWN:
        request.getfixturevalue("as_python")
    arguments = (
        xl.Problem(case["joint"]),
        rebuilt(case["learner"]),
        case["m"],
        case["of"],
    )
    expected = {
        tuple(map(Fraction, row[:-1])): Fraction(row[-1]) for row in case["pmf"]
    }
    assert_same(xl.distribution(*arguments, exact=exact), expected)
