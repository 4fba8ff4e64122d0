"""Rubinstein and Simma: the events on two risk minimisers.

Z1 has the examples where only the first is right, Z2 those where only the second is, and W is the lead of
the first on the m - 1 shared examples. EA is that the old and the fresh example are one in each; EB is that
|W| <= 1.
"""

import math
from collections.abc import Iterator
from fractions import Fraction
from itertools import product

from flint import fmpz

from exactloo.base.column import Array
from exactloo.base.exact import reduced
from exactloo.theory import bounds
from exactloo.theory.constructions import two_minimizers
from exactloo.theory.statements.case import Case, require
from exactloo.theory.statements.conditions import at_least, erm, minimizers, symmetric
from exactloo.theory.statements.fits import Cells
from exactloo.theory.statements.statement import HALF, ZERO, Example, Part, Statement


def _steps(case: Case) -> Array:
    """`[cell]`: what it adds to W."""
    first, second = case.family.minimizers
    steps: Array = second.astype(int) - first
    return steps


def disagreement(case: Case) -> Fraction:
    p = case.facts["p"] = case.family.mass(_steps(case) != 0)
    return p


def near_tie(case: Case) -> Fraction:
    """Pr[EB]."""
    return case.tie_mass(disagreement=disagreement(case), within=1)


def decisive(case: Case, p: Fraction) -> Fraction:
    """P_0 + P_1, for two minimisers that disagree with probability p."""
    return (case.tie_mass(disagreement=p) + case.tie_mass(disagreement=p, within=1)) / 2


def _opposed(case: Case) -> Iterator[Part]:
    one, other = (case.family.mass(_steps(case) == step) for step in (1, -1))
    yield Part("Pr[EA]", 2 * one * other, "=", disagreement(case) ** 2 / 2)


def _summed_lead(n: int, p: Fraction, j: int) -> Fraction:
    """P_j for j <= n, term by term, so that it shares nothing with `tie_mass`."""
    moves, stays = p.numerator, 2 * (p.denominator - p.numerator)
    if not stays:
        return ZERO if (n + j) % 2 else reduced(int(fmpz.bin_uiui(n, (n + j) // 2)), 2**n)
    total, term = fmpz(0), fmpz.bin_uiui(n, j) * fmpz(moves) ** j * fmpz(stays) ** (n - j)
    for behind, still in enumerate(range(n - j, -1, -2), 1):
        total += term
        term = term * (still * (still - 1) * moves**2) // (behind * (behind + j) * stays**2)
    return reduced(int(total), (2 * p.denominator) ** n)


def _near(case: Case) -> Iterator[Part]:
    m, p = case.m, disagreement(case)
    case.account.charge("the sums P_0 and P_1", m * m * p.denominator.bit_length())
    chance = near_tie(case)
    yield Part("Pr[EB]", chance, ">=", bounds.central_mass(m // 2 * 2 + 1))
    summed = _summed_lead(m - 1, p, 0) + 2 * _summed_lead(m - 1, p, 1)
    yield Part("Pr[EB], against P_0 + 2 P_1", chance, "=", summed)


def _shared(case: Case) -> list[tuple[Cells, Fraction]]:
    """The shared examples in EB, with their probabilities. ERM sees only W, so one can stand for all."""
    steps = _steps(case).tolist()
    if not case.ties:
        samples = case.fits.samples(case.m - 1, 2 + len(steps) ** 2)
        return [(s, case.fits.chance(s)) for s in samples if abs(sum(steps[cell] for cell in s)) <= 1]
    tie = case.tie_mass(disagreement=disagreement(case))
    return [((), tie), *(((steps.index(lead),), (near_tie(case) - tie) / 2) for lead in (1, -1))]


def _switch(case: Case) -> Iterator[Part]:
    require(len(case.family) == 2, f"it needs a class of two hypotheses, and this has {len(case.family)}")
    fits, steps = case.fits, _steps(case).tolist()
    event = ((1, -1), (-1, -1) if case.printed else (-1, 1))
    pairs = [(z, u) for z, u in product(range(len(steps)), repeat=2) if (steps[z], steps[u]) in event]
    switched = total = ZERO
    for (shared, chance), (z, u) in product(_shared(case), pairs):
        weight = chance * fits.cells[z].weight * fits.cells[u].weight
        f, g = (fits.errs((*shared, last), u) for last in (z, u))  # The two hypotheses differ on u.
        switched, total = switched + weight * (f + g - 2 * f * g), total + weight
    yield Part("Pr[switch given EA and EB]", switched / total, ">=", HALF)
    if not case.printed:
        share = decisive(case, disagreement(case)) / near_tie(case)
        yield Part("the same, against (P_0 + P_1) / (P_0 + 2 P_1)", switched / total, "=", share)


ROWS = (
    Statement("RS-Eq2", (minimizers(2),), _opposed, (Example(two_minimizers, 2),)),
    Statement(
        "RS-Eq3",
        (at_least(2), minimizers(2)),
        _near,
        (Example(two_minimizers, 8),),
        scaled=("sqrt(m) Pr[EB]", lambda case: math.sqrt(case.m) * near_tie(case)),
    ),
    Statement(
        "RS-Eq4",
        (at_least(2), minimizers(2), erm, symmetric),
        _switch,
        Example(two_minimizers, 2).and_printed("typo"),
    ),
)
