"""Kearns and Ron: the lower bounds.

Three of them say that some problem exists. Any other problem refutes nothing, so they apply to their own.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise

from exactloo.base.text import fraction_text
from exactloo.model.learners.contrived import Rotation, Switches
from exactloo.theory import bounds
from exactloo.theory.constructions import (
    anchored_switches,
    cancelling_jumps,
    fair_majority,
    rotations,
    switches,
)
from exactloo.theory.statements.case import Case, Inapplicable, require
from exactloo.theory.statements.conditions import dimension, erm, symmetric, two_constants
from exactloo.theory.statements.statement import HALF, ONE, ZERO, Example, Part, Statement
from exactloo.theory.statements.tightest import BETAS, tails


def _total_miss(case: Case) -> Fraction:
    return Fraction(case.law("deviation").prob(deviation=HALF))


def _tied(case: Case) -> Iterator[Part]:
    require(case.family.risk == HALF, "its construction has equally likely labels")
    require(case.ties in ("first", "last"), "its construction breaks ties in a fixed order")
    yield Part("Pr[loo - true = 1/2]", _total_miss(case), "=", bounds.central_mass(case.m))


def _switches(case: Case) -> Switches:
    learner = case.learner
    if not isinstance(learner, Switches) or (case.problem, learner) != switches(learner.d, learner.r):
        raise Inapplicable("it is checked on its own construction, switches")
    return learner


def _wide_gap(case: Case) -> Fraction:
    return Fraction(case.law("deviation").sf(Fraction(_switches(case).d, case.m), inclusive=True))


def _switching(case: Case) -> Iterator[Part]:
    require(case.m % 2 == 0, "its construction needs an even m")
    yield Part("Pr[loo - true >= d/m]", _wide_gap(case), ">", ZERO)
    yield Part("E true", case.mean("true"), "=", ZERO)


def _growing_grid(case: Case) -> float:
    """A fixed grid is soon sampled in full, so r keeps its proportion to m."""
    own = _switches(case)
    problem, learner = switches(own.d, -(-own.r * case.m // case.first_m))
    return float(_wide_gap(replace(case, problem=problem, learner=learner)))


def _lacked(case: Case) -> tuple[Fraction, Fraction]:
    """The stability that the learner lacks. By default, the limit of those with the largest product."""
    law, (beta1, beta2) = case.law("error_change"), map(case.given.get, BETAS)
    if beta2 is None:
        pairs = [(chance, value) for (chance, _), (_, value) in pairwise(tails(law))]
    else:
        pairs = [(Fraction(law.sf(beta2, inclusive=True)), beta2)]
    pairs = [(chance if beta1 is None else beta1, value) for chance, value in pairs if chance > (beta1 or 0)]
    require(pairs, "it is about a learner that lacks error stability, and this one has it")
    best = max(pairs, key=math.prod)
    case.facts.update(zip(BETAS, best, strict=True))
    return best


def _unstable(case: Case) -> Iterator[Part]:
    if case.printed:
        level = bounds.unstable_tail(*_lacked(case))
    else:
        if case.given.keys() & BETAS:
            _lacked(case)
        level = case.facts["|E error_jump|"] = abs(case.mean("error_jump"))
    tau = case.given.get("tau")
    inclusive = case.printed and tau is not None
    if tau is None:  # Pr[X > t] is the limit of Pr[X >= tau] as tau falls to t, so it serves both forms.
        tau = min((pair for pair in tails(case.gap) if pair[1] < level), key=sum, default=(ZERO, ZERO))[1]
    name = f"Pr[|loo - true| {'>=' if inclusive else '>'} {fraction_text(tau, 40)}]"
    yield Part(name, Fraction(case.gap.sf(tau, inclusive=inclusive)), ">=", level - tau)


def _stable_yet_wrong(case: Case) -> Iterator[Part]:
    learner = case.learner
    if not isinstance(learner, Rotation) or case.problem != rotations(learner.n)[0]:
        raise Inapplicable("it is checked on its own construction, rotations")
    require(learner.n % 2 == 0, "its construction needs an even n")
    case.facts["VC dimension"] = case.d
    yield Part("Pr[|loo - true| = 1/2]", Fraction(case.gap.prob(deviation=HALF)), "=", ONE)
    chance = case.instability("error", strict=not case.printed)
    yield Part(f"Pr[error_change {'>=' if case.printed else '>'} 0]", chance, "<=", ZERO)


ROWS = (
    Statement(
        "KR-Thm5.1",
        (two_constants, erm),
        _tied,
        (Example(fair_majority, 16),),
        scaled=("sqrt(m) Pr[loo - true = 1/2]", lambda case: math.sqrt(case.m) * _total_miss(case)),
    ),
    Statement(
        "KR-Thm5.2",
        (erm, dimension),
        _switching,
        (
            Example(anchored_switches, 4, {}, "printed", "not applicable", "construction"),
            Example(lambda: switches(1, 4), 6),
        ),
        scaled=("Pr[loo - true >= d/m], with r in proportion to m", _growing_grid),
    ),
    Statement(
        "KR-Thm5.3",
        (symmetric,),
        _unstable,
        (
            Example(
                cancelling_jumps,
                4,
                {"beta1": "9/10", "beta2": "2/5", "tau": "1/20"},
                "printed",
                "violated",
                "false claim",
            ),
            Example(switches, 4),
        ),
        (*BETAS, "tau"),
    ),
    Statement("KR-Thm5.4", (), _stable_yet_wrong, Example(rotations, 3).and_printed("boundary")),
)
