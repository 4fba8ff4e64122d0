"""Rubinstein and Simma: the majority vote."""

import math
from collections.abc import Iterator
from fractions import Fraction

from exactloo.arithmetic.irrationals import root
from exactloo.base.exact import reduced
from exactloo.base.text import fraction_text
from exactloo.model.learners.majority import Majority
from exactloo.model.problem import Problem
from exactloo.theory import bounds
from exactloo.theory.constructions import fair_majority
from exactloo.theory.statements.case import Case, require
from exactloo.theory.statements.conditions import at_least, erm, two_constants
from exactloo.theory.statements.statement import HALF, ZERO, Example, Part, Statement


def _training(case: Case, p: Fraction) -> Part:
    """Only a lead of at most 1 on the shared examples can be overturned. The tie rule says how often."""
    m, q, value = case.m, 1 - p, case.instability("training")
    near = 2 ** (m - 1) * bounds.central_mass(m - 1) * (p * q) ** (m // 2)
    name = "(1) training instability"
    if m % 2:
        return Part(name, value, "=", 2 * p * q * near)
    if not case.ties or len(case.family.table) > 2:
        return Part(name, value, "<=", case.tie_mass(p=p, within=1))
    if case.ties == "random":
        return Part(name, value, "=", 3 * near / 2)
    favours_one = case.family.table[0 if case.ties == "first" else 1, 0]
    return Part(name, value, "=", 2 * (q if favours_one else p) * near)


def _majority(case: Case) -> Iterator[Part]:
    m, problem = case.m, case.problem
    p = case.facts["p"] = reduced(sum(row[1] for row in problem.weights), problem.total)
    require(p >= HALF, f"it needs label 1 to have probability at least 1/2, not {fraction_text(p, 40)}")
    yield _training(case, p)
    if p > HALF:
        weak = case.instability("weak-hypothesis")
        yield Part("(2) weak hypothesis instability", weak, "<=", bounds.majority_weak(m, p))
        if not case.printed:
            yield Part("(2) the same, against (4pq)^(m/2)", weak, "<=", root((4 * p * (1 - p)) ** m))
        return
    yield Part("(3) CV instability", case.instability("cv"), ">=", bounds.central_mass(m - 1) / 2)
    if m > 2:
        beta = Fraction(1, m - 1)
        case.facts["note"] = (
            f"ERM changes the overlap error by at most 1/(m - 1), so {beta} serves larger m too"
        )
        name = f"(3) overlap instability at beta = {beta}"
        yield Part(name, case.instability("overlap", beta), ">" if case.printed else "=", ZERO)


ROWS = (
    Statement(
        "RS-Thm2.5",
        (at_least(2), two_constants, erm),
        _majority,
        (
            *Example(fair_majority, 16).and_printed("false claim, on overlap"),
            Example(lambda: (Problem.coin("3/4"), Majority()), 16),
        ),
        scaled=(
            "sqrt(m) training instability",
            lambda case: math.sqrt(case.m) * case.instability("training"),
        ),
    ),
)
