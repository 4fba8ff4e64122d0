"""Every learner, quantity, score, way of sampling, method and arithmetic against the brute force."""

import inspect
import json
from fractions import Fraction
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import get_args

import pytest

import exactloo as xl
from exactloo.api.choice import METHODS
from exactloo.model.learners import contrived
from exactloo.model.learners.kinds import KINDS, rebuilt
from exactloo.model.learners.ties import Ties
from exactloo.model.quantities import QUANTITIES as KNOWN
from exactloo.model.quantity_names import Summary, operands_of
from exactloo.model.request import Request
from exactloo.model.samplings import Sampling
from exactloo.model.schemes import HeldOut, Repeated, Split
from exactloo.model.scores import NAMES
from exactloo.model.splits import RandomSplitter
from tests import naive
from tests.compare import assert_same
from tests.matrix import (
    APPLIES,
    B632PLUS,
    CHANGES,
    COMPARISONS,
    COMPILED,
    COUNTS,
    CVS,
    ESTIMATORS,
    IN_BLOCKS,
    LEARNERS,
    OF_VOTES,
    ORDERED,
    PROBLEMS,
    QUANTITIES,
    SAMPLINGS,
    SAMPLINGS_WITH_CV,
    SAMPLINGS_WITHOUT_CV,
    SCORES,
    SPLITS,
    TIES,
    cells_gives,
    gives_split,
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
            problem, contrived.Rotation(3), 3, of, class_sizes=sizes, method=method
        )
        assert_same(
            result,
            naive.distribution(problem.joint, naive.count_rule(turned), 3, of, sizes),
        )


SURE = [
    "tree",
    "naive bayes",
    "select",
    "thresholds last",
    "count rule",
    "neighbors first",
    "erm first",
]


def two_of(names, turn):
    """Two learners, and their twins."""
    a, twin_a = LEARNERS[names[turn % len(names)]](2, 2)
    b, twin_b = LEARNERS[names[(turn + 3) % len(names)]](2, 2)
    return {"a": a, "b": b}, {"a": twin_a, "b": twin_b}


@pytest.mark.parametrize("scoring", SCORES, ids=str)
@pytest.mark.parametrize("sampling", SAMPLINGS_WITHOUT_CV)
def test_scores_and_ways_of_sampling(sampling, scoring, as_python):
    source, sizes, samples = SAMPLINGS_WITHOUT_CV[sampling]
    joint = xl.Problem.from_weights(COUNTS).joint
    comparisons = COMPARISONS[:-1] if samples else COMPARISONS
    if scoring in ("error", "accuracy"):
        comparisons = [*comparisons, B632PLUS]
    for turn, of in enumerate(comparisons, SCORES.index(scoring)):
        learners, twins = two_of(SURE, turn)
        expected = naive.compared(joint, twins, 4, of, scoring, sizes, samples)
        call = partial(
            xl.distribution, source, learners, 4, of, scoring=scoring, class_sizes=sizes
        )
        assert_same(call(method="counts"), expected)
        # Within groups, only `counts` gives the bootstrap.
        is_counted = sampling == "in groups" and "b632" in "".join(of)
        method = "counts" if is_counted else "sequences"
        assert_same(call(method=method, exact=False), expected)


@pytest.mark.parametrize("cv", CVS)
@pytest.mark.parametrize("sampling", SAMPLINGS_WITH_CV)
def test_folds_of_ones_own(sampling, cv, as_python):
    """The learners and the scores take turns."""
    source, sizes, samples = SAMPLINGS_WITH_CV[sampling]
    folds, twin_folds = CVS[cv]
    joint = xl.Problem.from_weights(COUNTS).joint
    start = len(SPLITS) * list(CVS).index(cv) + list(SAMPLINGS_WITH_CV).index(sampling)
    for turn, of in enumerate(SPLITS[:-1] if samples else SPLITS, start):
        learners, twins = two_of([*SURE, "stumps last", "histogram random"], turn)
        scoring = SCORES[turn % len(SCORES)]
        expected = naive.compared(
            joint, twins, 4, of, scoring, sizes, samples, twin_folds
        )
        options = {"cv": folds, "scoring": scoring, "class_sizes": sizes}
        for method, exact in ("counts", turn % 2 == 0), ("sequences", turn % 2 == 1):
            call = partial(xl.distribution, source, learners, 4, of, **options)
            if gives_split(method, cv, sampling):
                assert_same(call(method=method, exact=exact), expected)
            else:
                with pytest.raises(xl.ExactlooError, match="method does not apply"):
                    call(method=method, exact=exact)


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


def test_the_matrix_has_every_method_and_score():
    assert {method.name for method in METHODS} == APPLIES.keys()
    assert SCORES[: len(NAMES)] == list(NAMES)


def test_the_matrix_has_every_learner():
    learners = [make(3, 2)[0] for make in LEARNERS.values()]
    exported = {
        each
        for each in map(partial(getattr, xl), xl.__all__)
        if hasattr(each, "predict")
    }
    assert exported - set(map(type, learners)) == {xl.LeastSquares}
    kinds = {learner._described()["kind"] for learner in learners}
    kinds |= {"least_squares", "several"}  # Any dict of learners is the second.
    for kind in KINDS.keys() - kinds:
        assert inspect.getmodule(KINDS[kind]) is contrived, kind
    assert get_args(Ties) == TIES


def test_the_matrix_has_every_quantity():
    names = [name for of in [*QUANTITIES, *COMPARISONS, B632PLUS] for name in of]
    assert {name.rpartition(".")[2] for name in names} >= KNOWN.keys()
    simulated = {"folds"}  # It has no distribution, and has test_each_fold.py.
    for lists in COMPARISONS, SPLITS:
        operands = [each for of in lists for name in of for each in operands_of(name)]
        summaries = {operand.summary for operand in operands}
        assert summaries | simulated == set(get_args(Summary))


def built_in(base):
    """The package's own subclasses, but for the abstract ones."""
    found = set()
    for kind in base.__subclasses__():
        found |= built_in(kind)
        if kind.__module__.startswith("exactloo.") and not inspect.isabstract(kind):
            found.add(kind)
    return found


def test_the_matrix_has_every_estimator_and_sampling():
    learners, _ = two_of(SURE, 0)
    requests = [
        Request.checked(source, learners, 4, of, class_sizes=sizes)
        for source, sizes, _ in SAMPLINGS_WITHOUT_CV.values()
        for of in COMPARISONS[:-1]
    ]
    requests += [
        Request.checked(source, learners, 4, SPLITS[0], class_sizes=sizes, cv=cv)
        for source, sizes, _ in SAMPLINGS_WITH_CV.values()
        for cv, _ in CVS.values()
    ]
    assert {type(request.sampling) for request in requests} == built_in(Sampling)
    estimators = {type(each) for request in requests for each in request.estimators}
    # The first only stands for a call's cv, and the others have no distribution.
    assert built_in(HeldOut) - estimators == {Split, Repeated, RandomSplitter}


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
