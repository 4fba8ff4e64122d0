"""Kearns and Ron: the Gibbs rule, and others that an example makes no worse on itself."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from itertools import accumulate

from flint import fmpq, fmpq_poly

from exactloo.arithmetic.irrationals import Real, compare
from exactloo.base.exact import reduced
from exactloo.base.text import fraction_text
from exactloo.model.learners.gibbs import Gibbs
from exactloo.theory import bounds
from exactloo.theory.constructions import fair_majority, gibbs_coin
from exactloo.theory.statements.case import Case, Inapplicable
from exactloo.theory.statements.conditions import (
    dimension,
    gibbs_like,
    in_class,
    removals,
    symmetric,
    without,
)
from exactloo.theory.statements.fits import Cells
from exactloo.theory.statements.statement import ONE, ZERO, Example, Part, Statement, gap_within
from exactloo.theory.statements.tightest import BETAS, shortfall, tightest


def _removal_hurts(case: Case) -> Iterator[Part]:
    if not isinstance(case.learner, Gibbs):
        raise Inapplicable("it is about the Gibbs rule")
    q, chances = case.learner.base, {(kept, removed) for _, kept, removed in removals(case)}
    gain = max(kept - removed for kept, removed in chances)
    yield Part("the largest p - p'", gain, "<=", ZERO, span=(-ONE, ONE))
    if q and not case.printed:
        miss = max(abs(kept - q * removed / (q * removed + 1 - removed)) for kept, removed in chances)
        yield Part("the largest |p - q p' / (q p' + 1 - p')|", miss, "=", ZERO)


def _shortfalls(case: Case, sample: Cells) -> list[tuple[Fraction, Fraction]]:
    """The law of E train - loo over the coins, from its least value up."""
    mistakes, train = fmpq_poly([1]), ZERO
    for cell, copies in Counter(sample).items():
        wrong = fmpq(*case.fits.errs(without(sample, cell), cell).as_integer_ratio())
        mistakes *= fmpq_poly([1 - wrong, wrong]) ** copies
        train += copies * case.fits.errs(sample, cell)
    law = [((train - k) / case.m, reduced(int(p.p), int(p.q))) for k, p in enumerate(mistakes.coeffs()) if p]
    return law[::-1]


def _above(law: list[tuple[Fraction, Fraction]], bound: Real) -> Fraction:
    return sum((chance for value, chance in law if compare(value, bound) > 0), ZERO)


def _concentrated(case: Case) -> Iterator[Part]:
    def quantile(sample: Cells) -> Fraction:
        law = _shortfalls(case, sample)
        at_most = list(accumulate(chance for _, chance in law))
        return law[bisect_left(at_most, 1 - case.delta)][0]

    bound = bounds.gibbs_shortfall(case.m, case.delta, case.given.get("c"), form=case.form)
    worst = max(case.fits.samples(case.m, 2 + len(case.fits.cells) + case.m**3 // 2000), key=quantile)
    case.facts["worst at"] = case.fits.text(worst)
    case.facts["Pr[above the bound] there"] = _above(_shortfalls(case, worst), bound)
    name = f"the largest {fraction_text(1 - case.delta, 40)} quantile of E train - loo"
    yield Part(name, quantile(worst), "<=", bound, span=(-ONE, ONE), empty=case.delta == 1)


def _overestimates(case: Case) -> Iterator[Part]:
    gamma = case.facts["gamma"] = case.given.get("gamma", case.delta)

    def cost(beta1: Fraction, beta2: Fraction) -> float:
        """Their sum, but a pair that says something comes before any that does not."""
        gammas = [float(number) for number in bounds.gibbs_overestimate(case.d, case.m, gamma, beta1, beta2)]
        return sum(gammas) + 2 * (max(gammas) >= 1)

    betas = tightest(case, case.law("error_change"), BETAS, cost)
    gamma1, gamma2 = bounds.gibbs_overestimate(case.d, case.m, gamma, *betas)
    chance = _above([(value, Fraction(p)) for value, p in shortfall(case).pmf.items()], gamma2)
    yield Part(f"Pr[train - loo > {gamma2:.10g}]", chance, "<=", gamma1, empty=compare(ONE, gamma2) <= 0)


def _gap(case: Case) -> Iterator[Part]:
    worth = 8 if case.printed else 9
    betas = tightest(case, case.law("error_change"), BETAS, lambda b1, b2: worth * math.sqrt(b1) + 5 * b2)
    yield gap_within(case, bounds.gibbs_gap(case.d, case.m, case.delta, *betas, form=case.form))


ROWS = (
    Statement("KR-Lem4.4", (), _removal_hurts, (Example(gibbs_coin, 4),)),
    Statement(
        "KR-Lem4.5",
        (symmetric, gibbs_like),
        _concentrated,
        (
            Example(
                gibbs_coin, 2, {"delta": "1/5", "c": "1/2"}, "printed", "violated", "constant in the proof"
            ),
            Example(gibbs_coin, 2, {"delta": "1/5"}),
        ),
        ("c",),
    ),
    Statement(
        "KR-Thm4.5",
        (dimension, symmetric, gibbs_like, in_class),
        _overestimates,
        (Example(lambda: fair_majority(ties="random"), 2000),),
        (*BETAS, "gamma"),
    ),
    Statement(
        "KR-Thm4.6",
        (dimension, symmetric, gibbs_like, in_class),
        _gap,
        (Example(lambda: fair_majority(ties="random"), 6000, {"delta": "3/4"}),),
        BETAS,
    ),
)
