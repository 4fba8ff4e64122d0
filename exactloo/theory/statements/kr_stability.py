"""Kearns and Ron: what hypothesis stability and error stability give."""

import math
from collections.abc import Iterator
from fractions import Fraction

from exactloo.arithmetic.irrationals import compare
from exactloo.model.learners.least_squares import LeastSquares
from exactloo.model.learners.majority import Majority
from exactloo.model.problem import Problem
from exactloo.theory import bounds
from exactloo.theory.constructions import fair_majority, random_signs, switches
from exactloo.theory.statements.case import Case, Inapplicable, require
from exactloo.theory.statements.conditions import (
    deterministic,
    dimension,
    erm,
    in_class,
    realisable,
    symmetric,
)
from exactloo.theory.statements.statement import ONE, ZERO, Example, Part, Statement, gap_within
from exactloo.theory.statements.tightest import BETAS, GAMMAS, shortfall, tightest

_SCALED_GAP = "quantile of |loo - true| / sqrt((d/m) ln(m/d) / delta)"


def _second_moment(case: Case, distance: Fraction) -> Part:
    law = case.law("deviation")
    value = Fraction(law.var() + law.mean() ** 2)
    return Part("E (loo - true)^2", value, "<=", Fraction(1, 2 * case.m) + 3 * distance)


def _hypothesis_stable(case: Case) -> Iterator[Part]:
    betas = tightest(case, case.law("distance"), BETAS, lambda b1, b2: b1 + b2)
    yield gap_within(case, bounds.hypothesis_stable_gap(case.m, case.delta, *betas))
    if not case.printed:
        yield _second_moment(case, case.mean("distance"))


def _consistent(case: Case) -> Iterator[Part]:
    errors = case.mean("true") + case.at(case.m - 1).mean("true")
    yield Part("E distance", case.mean("distance"), "<=", errors)
    yield _second_moment(case, errors)


def _scaled_gap(case: Case, d: int) -> float | None:
    if case.m <= d:
        return None
    return math.sqrt(case.gap.quantile(1 - case.delta) ** 2 * case.delta * case.m / d / math.log(case.m / d))


def _unbiased(case: Case) -> Iterator[Part]:
    yield Part("E loo", case.mean("loo"), "=", case.at(case.m - 1).mean("true"))


def _parameters(
    case: Case, beta1_worth: int, gamma1_worth: int
) -> tuple[Fraction, Fraction, Fraction, Fraction]:
    return (
        *tightest(case, case.law("error_change"), BETAS, lambda b1, b2: beta1_worth * b1 + b2),
        *tightest(case, shortfall(case), GAMMAS, lambda g1, g2: gamma1_worth * g1 + g2),
    )


def _error_stable(case: Case) -> Iterator[Part]:
    parameters = _parameters(case, 3, 1) if case.printed else _parameters(case, 1, 2)
    yield gap_within(case, bounds.error_stable_gap(case.d, case.m, case.delta, *parameters, form=case.form))


def _randomized(case: Case) -> Iterator[Part]:
    bound = bounds.randomized_gap(case.d, case.m, case.delta, *_parameters(case, 3, 1))
    if case.printed:
        chance = sum((Fraction(p) for gap, p in case.gap.pmf.items() if not compare(gap, bound)), ZERO)
        yield Part(f"Pr[|loo - true| = {bound:.10g}]", chance, ">=", 1 - case.delta)
    yield gap_within(case, bound)


def _features(case: Case) -> int:
    if not isinstance(case.learner, LeastSquares):
        raise Inapplicable("it is about LeastSquares")
    return len(case.learner._features.rows[0])


def _least_squares(case: Case) -> Iterator[Part]:
    d = case.facts["features"] = _features(case)
    require(d < case.m, f"it needs more examples than its {d} features")
    if case.printed:
        yield Part("d/m, whose logarithm is under the root,", Fraction(d, case.m), ">=", ONE)
    loo, true = case.mean("loo"), case.at(case.m - 1).mean("true")
    joint = case.law(("loo", "train"))
    yield Part("Pr[loo < train]", Fraction(joint.prob(lambda loo, train: loo < train)), "<=", ZERO)
    if case.printed:
        yield Part("E loo, as a sum", case.m * loo, "=", true)
    else:
        yield Part("E loo", loo, "=", true)


ROWS = (
    Statement(
        "KR-Thm3.1", (symmetric,), _hypothesis_stable, (Example(fair_majority, 100, {"delta": "1/4"}),), BETAS
    ),
    Statement(
        "KR-Thm3.2",
        (dimension, realisable, symmetric, erm),
        _consistent,
        (Example(switches, 8),),
        scaled=(_SCALED_GAP, lambda case: _scaled_gap(case, case.d)),
    ),
    Statement(
        "KR-Lem4.1",
        (symmetric,),
        _unbiased,
        (Example(lambda: (Problem.coin("2/3"), Majority()), 6),),
        squared=True,
    ),
    Statement(
        "KR-Thm4.1",
        (dimension, symmetric, deterministic, in_class),
        _error_stable,
        (Example(fair_majority, 2000, {"delta": "1/2"}),),
        BETAS + GAMMAS,
    ),
    Statement(
        "KR-Thm4.4",
        (dimension, symmetric, in_class),
        _randomized,
        Example(lambda: fair_majority(ties="random"), 1000, {"delta": "1/2"}).and_printed("typo"),
        BETAS + GAMMAS,
    ),
    Statement(
        "KR-Thm4.7",
        (_features,),
        _least_squares,
        Example(random_signs, 8).and_printed("typo"),
        scaled=(_SCALED_GAP, lambda case: _scaled_gap(case, _features(case))),
        squared=True,
    ),
)
