"""Rubinstein and Simma: ERM over a finite class, by its number of risk minimisers."""

import math
from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from itertools import combinations

import numpy as np

from exactloo.arithmetic.irrationals import Irrational, Real, ball
from exactloo.model.learners.erm import ERM
from exactloo.model.learners.majority import Majority
from exactloo.model.problem import Problem
from exactloo.theory import bounds
from exactloo.theory.constructions import tied_minimizers, two_minimizers
from exactloo.theory.statements.case import Case, require
from exactloo.theory.statements.conditions import at_least, erm, minimizers
from exactloo.theory.statements.rs_pairs import decisive, disagreement, near_tie
from exactloo.theory.statements.statement import ZERO, Example, Part, Statement

_SCALED_CV = "sqrt(m) CV instability", lambda case: math.sqrt(case.m) * case.instability("cv")


def _missed(case: Case) -> Fraction:
    """The probability that the fit is no risk minimiser."""
    return ZERO if case.family.margin is None else Fraction(case.law("true").sf(case.family.risk))


def _rivalry(case: Case, rivals: int) -> Real:
    if (margin := case.family.margin) is None:
        return ZERO
    case.facts["excess error of the next best"] = margin
    return bounds.missed_minimizer(rivals, case.m, margin)


def _unique(case: Case) -> Iterator[Part]:
    family = case.family
    alike = family.table[(family.all_losses == family.minimizers[0]).all(axis=1)]
    require(
        case.ties in ("first", "last") or len(np.unique(alike, axis=0)) == 1,
        "several functions share the least risk and differ only at points of probability 0, where this "
        "notion tells them apart",
    )
    bound = _rivalry(case, 2 * (len(family) - 1))
    yield Part("weak hypothesis instability", case.instability("weak-hypothesis"), "<=", bound)


def _decay(case: Case) -> float:
    weak = case.instability("weak-hypothesis")
    return (math.log(weak.denominator) - math.log(weak.numerator)) / case.m if weak else math.inf


def _finds_minimizer(case: Case) -> Iterator[Part]:
    family = case.family
    condition = minimizers(2) if case.printed else minimizers(1, or_more=True)
    condition(case)
    bound = _rivalry(case, len(family) - (1 if case.printed else len(family.minimizers)))
    yield Part("Pr[the fit is no minimiser]", _missed(case), "<=", bound, empty=family.margin is None)


def _two_sided(case: Case, cv: Fraction) -> Iterator[Part]:
    family = case.family
    each_pair = 5000 + 20 * len(family.masses)
    case.account.charge("the pairs of minimisers", len(family.minimizers) ** 2 * each_pair)
    pairs = Counter(family.mass(one != other) for one, other in combinations(family.minimizers, 2))
    yield Part("CV instability", cv, ">=", max(p / 2 * decisive(case, p) for p in pairs))
    near = sum(count * p * case.tie_mass(disagreement=p, within=1) for p, count in pairs.items())
    yield Part("the same, from above", cv, "<=", near + 2 * _missed(case))


def _two(case: Case) -> Iterator[Part]:
    cv, p = case.instability("cv"), disagreement(case)
    if case.printed:
        chain, lost = p**2 / 4 * near_tie(case), _rivalry(case, 2 * (len(case.family) - 1))
        bound = chain if case.family.margin is None else Irrational(lambda: ball(chain) * (1 - ball(lost)))
        yield Part("CV instability, against the proof's chain", cv, ">=", bound)
    yield from _two_sided(case, cv)
    if case.ties and len(case.family.table) == 2 and not case.printed:
        tossed = p**2 / 4 * (near_tie(case) - decisive(case, p)) if case.ties == "random" else ZERO
        yield Part("the same, against its formula", cv, "=", p / 2 * decisive(case, p) + tossed)


def _several(case: Case) -> Iterator[Part]:
    cv = case.instability("cv")
    yield from _two_sided(case, cv)
    fixed, optimism = case.ties in ("first", "last"), -case.mean("train-true")
    yield Part("the same, against E (true - train)", cv, "=" if fixed else ">=", optimism)


def _with_rival() -> tuple[Problem, ERM]:
    return two_minimizers()[0], ERM.thresholds(2)


ROWS = (
    Statement(
        "RS-Thm2.6",
        (minimizers(1), erm),
        _unique,
        (Example(lambda: (Problem.coin("3/4"), Majority()), 16),),
        scaled=("-ln(weak hypothesis instability) / m", _decay),
    ),
    Statement("RS-Eq1", (erm,), _finds_minimizer, (Example(_with_rival, 8),)),
    Statement(
        "RS-Lem3.1", (at_least(2), minimizers(2), erm), _two, (Example(two_minimizers, 8),), scaled=_SCALED_CV
    ),
    Statement(
        "RS-Thm3.2",
        (at_least(2), minimizers(2, or_more=True), erm),
        _several,
        (Example(tied_minimizers, 4),),
        scaled=_SCALED_CV,
    ),
)
