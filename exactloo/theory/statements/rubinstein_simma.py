"""The statements of Rubinstein and Simma, on the majority vote and on finite ERM.

Each function named after a statement yields its inequalities. `STATEMENTS`, at the end,
adds the conditions. Theorems 2.5 and 2.6 are Kutin and Niyogi's, and we have seen them
only as Rubinstein and Simma quote them.

Two fits share m - 1 examples; one also has the old example, and the other a fresh one.
For two risk minimisers, the notation is:

- Z1 and Z2: the examples on which only the first is right, and only the second;
- W: the lead of the first on the shared examples, and P_j = Pr[W = j];
- EA: the event that, of the old and the fresh example, one is in Z1 and the other in
  Z2;
- EB: the event that |W| <= 1.
"""

import math
from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from itertools import combinations, product
from typing import Final

import numpy as np
from flint import fmpz

from exactloo.arithmetic.balls import Irrational, Real, ball, root
from exactloo.base.column import Array
from exactloo.base.exact import reduced
from exactloo.base.text import fraction_text
from exactloo.model.learners.erm import ERM
from exactloo.model.learners.majority import Majority
from exactloo.model.problem import Problem
from exactloo.theory import bounds
from exactloo.theory.constructions import fair_majority, tied_minimizers, two_minimizers
from exactloo.theory.statements.case import Case, CellIndices, require
from exactloo.theory.statements.conditions import (
    at_least,
    erm,
    minimizers,
    symmetric,
    two_constants,
)
from exactloo.theory.statements.statement import (
    HALF,
    TYPO,
    ZERO,
    Demonstration,
    Inequality,
    Reading,
    Statement,
)

_KUTIN_NIYOGI: Final = "Kutin and Niyogi"
_SCALED_CV = (
    "sqrt(m) CV instability",
    lambda case: math.sqrt(case.m) * case.instability("cv"),
)


def _training_instability(case: Case, p: Fraction) -> Inequality:
    """Only a lead of at most 1 can be overturned, as often as the tie rule says."""
    m = case.m
    q = 1 - p
    value = case.instability("training")
    near = 2 ** (m - 1) * bounds.central_mass(m - 1) * (p * q) ** (m // 2)
    name = "(1) training instability"
    if m % 2:
        return Inequality(name, value, "=", 2 * p * q * near)
    if not case.ties or len(case.family.table) > 2:
        return Inequality(name, value, "<=", case.tie_mass(p=p, within=1))
    if case.ties == "random":
        return Inequality(name, value, "=", 3 * near / 2)
    favoured = 0 if case.ties == "first" else 1
    favours_one = case.family.table[favoured, 0]
    against = q if favours_one else p
    return Inequality(name, value, "=", 2 * against * near)


def _chance_of_one(problem: Problem) -> Fraction:
    """The p of RS-Thm2.5: the probability of label 1."""
    return reduced(sum(row[1] for row in problem.weights), problem.total)


def _majority_reading(case: Case) -> Reading:
    """Only part (3) of RS-Thm2.5, which is about a fair coin, has a flaw."""
    return "corrected" if _chance_of_one(case.problem) == HALF else "variant"


def _theorem_2_5(case: Case) -> Iterator[Inequality]:
    """The instabilities of a majority vote on a coin, in the theorem's three parts.

    Part (1) is an approximation, and so no bound at one size. The instability
    approaches it for p = 1/2 and ties in a fixed order. Our variant of (2) adds the
    sharper (4 p (1 - p))^(m/2). At beta = 0, the overlap half of (3) stands, through
    the even m.
    """
    m = case.m
    p = case.facts["p"] = _chance_of_one(case.problem)
    require(
        p >= HALF,
        "it needs label 1 to have probability at least 1/2, not "
        f"{fraction_text(p, 40)}",
    )
    yield _training_instability(case, p)
    if p > HALF:
        weak = case.instability("weak-hypothesis")
        case.facts["note"] = (
            "the exponent of (2) is printed with a term O(1), which is taken as 0"
        )
        bound = bounds.majority_weak(m, p)
        yield Inequality("(2) weak hypothesis instability", weak, "<=", bound)
        if not case.printed:
            ours = root((4 * p * (1 - p)) ** m)
            yield Inequality("(2) the same, against (4pq)^(m/2)", weak, "<=", ours)
        return
    cv = case.instability("cv")
    yield Inequality("(3) CV instability", cv, ">=", bounds.central_mass(m - 1) / 2)
    if m > 2:
        beta = Fraction(1, m - 1)
        case.facts["note"] = (
            f"ERM changes the overlap error by at most 1/(m - 1), so {beta} serves "
            "larger m too"
        )
        name = f"(3) overlap instability at beta = {beta}"
        overlap = case.instability("overlap", beta)
        yield Inequality(name, overlap, ">" if case.printed else "=", ZERO)


def _steps(case: Case) -> Array:
    """`[cell]`: what an example in that cell adds to W."""
    first, second = case.family.minimizers
    steps: Array = second.astype(int) - first
    return steps


def _disagreement(case: Case) -> Fraction:
    """p, the probability that exactly one of the two minimisers is right."""
    p = case.facts["p"] = case.family.mass(_steps(case) != 0)
    return p


def _near_tie(case: Case) -> Fraction:
    """Pr[EB]."""
    return case.tie_mass(disagreement=_disagreement(case), within=1)


def _decisive(case: Case, p: Fraction) -> Fraction:
    """P_0 + P_1, for two minimisers that disagree with probability p."""
    return (case.tie_mass(disagreement=p) + case.tie_mass(disagreement=p, within=1)) / 2


def _equation_2(case: Case) -> Iterator[Inequality]:
    """Pr[EA] = p^2 / 2."""
    one = case.family.mass(_steps(case) == 1)
    other = case.family.mass(_steps(case) == -1)
    yield Inequality("Pr[EA]", 2 * one * other, "=", _disagreement(case) ** 2 / 2)


def _summed_lead(n: int, p: Fraction, j: int) -> Fraction:
    """P_j for j <= n, term by term, so that it shares nothing with `tie_mass`."""
    moves = p.numerator
    stays = 2 * (p.denominator - p.numerator)
    if not stays:
        if (n + j) % 2:
            return ZERO
        return reduced(int(fmpz.bin_uiui(n, (n + j) // 2)), 2**n)
    total = fmpz(0)
    term = fmpz.bin_uiui(n, j) * fmpz(moves) ** j * fmpz(stays) ** (n - j)
    for behind, still in enumerate(range(n - j, -1, -2), 1):
        total += term
        gained = still * (still - 1) * moves**2
        lost = behind * (behind + j) * stays**2
        term = term * gained // lost
    return reduced(int(total), (2 * p.denominator) ** n)


def _equation_3(case: Case) -> Iterator[Inequality]:
    """The lower bound on Pr[EB]."""
    m = case.m
    p = _disagreement(case)
    case.budget.charge("the sums P_0 and P_1", m * m * p.denominator.bit_length())
    chance = _near_tie(case)
    yield Inequality("Pr[EB]", chance, ">=", bounds.central_mass(m // 2 * 2 + 1))
    summed = _summed_lead(m - 1, p, 0) + 2 * _summed_lead(m - 1, p, 1)
    yield Inequality("Pr[EB], against P_0 + 2 P_1", chance, "=", summed)


def _shared_samples(case: Case) -> list[tuple[CellIndices, Fraction]]:
    """The samples of m - 1 shared examples that are in EB, with their probabilities.

    A learner that is ERM by definition sees only W, so one short sample stands for each
    value of W.
    """
    steps = _steps(case).tolist()
    if not case.ties:
        samples = case.fits.samples(case.m - 1, 2 + len(steps) ** 2)
        return [
            (s, case.fits.chance(s))
            for s in samples
            if abs(sum(steps[cell] for cell in s)) <= 1
        ]
    tie = case.tie_mass(disagreement=_disagreement(case))
    each_lead = (_near_tie(case) - tie) / 2
    ahead = (steps.index(1),)
    behind = (steps.index(-1),)
    return [((), tie), (ahead, each_lead), (behind, each_lead)]


def _equation_4(case: Case) -> Iterator[Inequality]:
    """Given EA and EB, the replacement switches the fit at least half of the time.

    For symmetric tie rules the chance is (P_0 + P_1) / (P_0 + 2 P_1). The misprinted EA
    halves it under ties in a fixed order.
    """
    require(
        len(case.family) == 2,
        f"it needs a class of two hypotheses, and this has {len(case.family)}",
    )
    fits = case.fits
    steps = _steps(case).tolist()
    if case.printed:
        event = [(1, -1), (-1, -1)]
    else:
        event = [(1, -1), (-1, 1)]
    pairs = [
        (z, u)
        for z, u in product(range(len(steps)), repeat=2)
        if (steps[z], steps[u]) in event
    ]
    switched = total = ZERO
    for (shared, chance), (z, u) in product(_shared_samples(case), pairs):
        weight = chance * fits.cells[z].weight * fits.cells[u].weight
        # The two hypotheses differ on u.
        f = fits.errs((*shared, z), u)
        g = fits.errs((*shared, u), u)
        switched += weight * (f + g - 2 * f * g)
        total += weight
    yield Inequality("Pr[switch given EA and EB]", switched / total, ">=", HALF)
    if not case.printed:
        share = _decisive(case, _disagreement(case)) / _near_tie(case)
        name = "the same, against (P_0 + P_1) / (P_0 + 2 P_1)"
        yield Inequality(name, switched / total, "=", share)


def _missed(case: Case) -> Fraction:
    """The probability that the fit is no risk minimiser."""
    if case.family.margin is None:
        return ZERO
    return Fraction(case.law("true").sf(case.family.risk))


def _miss_bound(case: Case, factor: int) -> Real:
    """The bound of RS-Eq1 with this factor, or 0 if all hypotheses are minimisers."""
    margin = case.family.margin
    if margin is None:
        return ZERO
    case.facts["excess error of the next best"] = margin
    return bounds.missed_minimizer(factor, case.m, margin)


def _theorem_2_6(case: Case) -> Iterator[Inequality]:
    """With one minimiser, the weak hypothesis instability is exponentially small."""
    family = case.family
    alike = family.table[(family.all_losses == family.minimizers[0]).all(axis=1)]
    require(
        case.ties in ("first", "last") or len(np.unique(alike, axis=0)) == 1,
        "several functions share the least risk and differ only at points of "
        "probability 0, where this notion tells them apart",
    )
    bound = _miss_bound(case, 2 * (len(family) - 1))
    weak = case.instability("weak-hypothesis")
    yield Inequality("weak hypothesis instability", weak, "<=", bound)


def _decay(case: Case) -> float:
    weak = case.instability("weak-hypothesis")
    if weak == 0:
        return math.inf
    return (math.log(weak.denominator) - math.log(weak.numerator)) / case.m


def _equation_1(case: Case) -> Iterator[Inequality]:
    """ERM seldom returns a hypothesis that is no risk minimiser."""
    family = case.family
    if case.printed:
        minimizers(2)(case)
        rivals = len(family) - 1
    else:
        minimizers(1, or_more=True)(case)
        rivals = len(family) - len(family.minimizers)
    bound = _miss_bound(case, rivals)
    name = "Pr[the fit is no minimiser]"
    yield Inequality(name, _missed(case), "<=", bound, empty=family.margin is None)


def _cv_bounds(case: Case, cv: Fraction) -> Iterator[Inequality]:
    """Bounds on each side of the CV instability, from the pairs of risk minimisers."""
    family = case.family
    each_pair = 5000 + 20 * len(family.masses)  # The time to sum where two disagree.
    nanoseconds = len(family.minimizers) ** 2 * each_pair
    case.budget.charge("the pairs of minimisers", nanoseconds)
    pairs = Counter(
        family.mass(one != other) for one, other in combinations(family.minimizers, 2)
    )
    least = max(p / 2 * _decisive(case, p) for p in pairs)
    yield Inequality("CV instability", cv, ">=", least)
    near = sum(
        count * p * case.tie_mass(disagreement=p, within=1)
        for p, count in pairs.items()
    )
    yield Inequality("the same, from above", cv, "<=", near + 2 * _missed(case))


def _lemma_3_1(case: Case) -> Iterator[Inequality]:
    """With two risk minimisers, the CV instability is of order 1 / sqrt(m).

    The printed form checks the proof's lower bound, with the constants of RS-Eq2 and
    RS-Eq4 in place of its O(). Our variant checks the exact formula, if the class has
    no other hypotheses.
    """
    cv = case.instability("cv")
    p = _disagreement(case)
    if case.printed:
        chain = p**2 / 4 * _near_tie(case)
        lost = _miss_bound(case, 2 * (len(case.family) - 1))
        bound: Real = chain
        if case.family.margin is not None:
            bound = Irrational(lambda: ball(chain) * (1 - ball(lost)))
        yield Inequality("CV instability, against the proof's chain", cv, ">=", bound)
    yield from _cv_bounds(case, cv)
    if case.ties and len(case.family.table) == 2 and not case.printed:
        formula = p / 2 * _decisive(case, p)
        if case.ties == "random":
            formula += p**2 / 4 * (_near_tie(case) - _decisive(case, p))
        yield Inequality("the same, against its formula", cv, "=", formula)


def _theorem_3_2(case: Case) -> Iterator[Inequality]:
    """With two risk minimisers or more, the CV instability is of order 1 / sqrt(m)."""
    cv = case.instability("cv")
    yield from _cv_bounds(case, cv)
    fixed = case.ties in ("first", "last")
    optimism = -case.mean("train-true")
    yield Inequality(
        "the same, against E (true - train)", cv, "=" if fixed else ">=", optimism
    )


def _two_minimizers_and_a_worse() -> tuple[Problem, ERM]:
    return two_minimizers()[0], ERM([[0, 1], [0, 0], [1, 0]])


def _one_minimizer() -> tuple[Problem, ERM]:
    return two_minimizers()[0], ERM.thresholds(2)


STATEMENTS = (
    Statement(
        "RS-Thm2.5",
        (at_least(2), two_constants, erm),
        _theorem_2_5,
        (
            *Demonstration(fair_majority, 16).and_printed("false claim, on overlap"),
            *Demonstration(lambda: (Problem.coin("3/4"), Majority()), 16).and_printed(),
        ),
        scaled=(
            "sqrt(m) training instability",
            lambda case: math.sqrt(case.m) * case.instability("training"),
        ),
        ours=_majority_reading,
        credit=_KUTIN_NIYOGI,
    ),
    Statement(
        "RS-Thm2.6",
        (minimizers(1), erm),
        _theorem_2_6,
        (Demonstration(lambda: (Problem.coin("3/4"), Majority()), 16),),
        scaled=("-ln(weak hypothesis instability) / m", _decay),
        credit=_KUTIN_NIYOGI,
    ),
    Statement(
        "RS-Eq1",
        (erm,),
        _equation_1,
        (
            Demonstration(_two_minimizers_and_a_worse, 8, form="printed"),
            Demonstration(_one_minimizer, 8),
        ),
        ours="variant",
    ),
    Statement(
        "RS-Eq2", (minimizers(2),), _equation_2, (Demonstration(two_minimizers, 2),)
    ),
    Statement(
        "RS-Eq3",
        (at_least(2), minimizers(2)),
        _equation_3,
        (Demonstration(two_minimizers, 8),),
        scaled=("sqrt(m) Pr[EB]", lambda case: math.sqrt(case.m) * _near_tie(case)),
    ),
    Statement(
        "RS-Eq4",
        (at_least(2), minimizers(2), erm, symmetric),
        _equation_4,
        Demonstration(two_minimizers, 2).and_printed(TYPO),
        ours="corrected",
    ),
    Statement(
        "RS-Lem3.1",
        (at_least(2), minimizers(2), erm),
        _lemma_3_1,
        Demonstration(two_minimizers, 8).and_printed(),
        scaled=_SCALED_CV,
        ours="variant",
    ),
    Statement(
        "RS-Thm3.2",
        (at_least(2), minimizers(2, or_more=True), erm),
        _theorem_3_2,
        (Demonstration(tied_minimizers, 4),),
        scaled=_SCALED_CV,
    ),
)
