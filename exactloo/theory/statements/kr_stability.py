"""The statements of Kearns and Ron on stability and on the Gibbs rule.

Each function named after a statement yields its inequalities. `STATEMENTS`, at the end,
adds the conditions.
"""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from itertools import accumulate

from flint import fmpq, fmpq_poly

from exactloo.arithmetic.balls import Real, compare
from exactloo.base.exact import reduced
from exactloo.base.text import fraction_text
from exactloo.model.learners.gibbs import Gibbs
from exactloo.model.learners.least_squares import LeastSquares
from exactloo.model.learners.majority import Majority
from exactloo.model.problem import Problem
from exactloo.theory import bounds
from exactloo.theory.constructions import (
    fair_majority,
    gibbs_coin,
    random_signs,
    switches,
)
from exactloo.theory.statements.case import Case, CellIndices, Inapplicable, require
from exactloo.theory.statements.conditions import (
    BETAS,
    GAMMAS,
    deterministic,
    dimension,
    erm,
    gibbs_like,
    in_class,
    realisable,
    removals,
    shortfall,
    symmetric,
    tightest,
    without,
)
from exactloo.theory.statements.statement import (
    ONE,
    TYPO,
    ZERO,
    Demonstration,
    Inequality,
    Statement,
    gap_within,
)

_SCALED_GAP = "quantile of |loo - true| / sqrt((d/m) ln(m/d) / delta)"


def _second_moment(case: Case, distance: Fraction) -> Inequality:
    """E (loo - true)^2 <= 1/(2m) + 3 `distance`, which bounds two fits' distance."""
    law = case.law("deviation")
    value = Fraction(law.var() + law.mean() ** 2)
    bound = Fraction(1, 2 * case.m) + 3 * distance
    return Inequality("E (loo - true)^2", value, "<=", bound)


def _theorem_3_1(case: Case) -> Iterator[Inequality]:
    """The bound on |loo - true| from hypothesis stability.

    KR turn Devroye and Wagner's mean distance into a tail probability. Our variant also
    checks the form with a mean, which gives the bound by Markov's inequality. We claim
    no credit for it.
    """
    betas = tightest(case, case.law("distance"), BETAS, lambda b1, b2: b1 + b2)
    yield gap_within(case, bounds.hypothesis_stable_gap(case.m, case.delta, *betas))
    if not case.printed:
        yield _second_moment(case, case.mean("distance"))


def _theorem_3_2(case: Case) -> Iterator[Inequality]:
    """With the target in the class, fits have small errors, and so are close."""
    errors = case.mean("true") + case.at(case.m - 1).mean("true")
    yield Inequality("E distance", case.mean("distance"), "<=", errors)
    yield _second_moment(case, errors)


def _scaled_gap(case: Case, d: int) -> float | None:
    if case.m <= d:
        return None
    gap = case.gap.quantile(1 - case.delta)
    return math.sqrt(gap**2 * case.delta * case.m / d / math.log(case.m / d))


def _lemma_4_1(case: Case) -> Iterator[Inequality]:
    """The mean of loo is the mean true error of a fit on m - 1 examples."""
    yield Inequality("E loo", case.mean("loo"), "=", case.at(case.m - 1).mean("true"))


def _parameters(
    case: Case, beta1_factor: int, gamma1_factor: int
) -> tuple[Fraction, Fraction, Fraction, Fraction]:
    """The (beta1, beta2, gamma1, gamma2) that minimise a bound with these factors."""
    changes = case.law("error_change")
    betas = tightest(case, changes, BETAS, lambda b1, b2: beta1_factor * b1 + b2)
    shortfalls = shortfall(case)
    gammas = tightest(case, shortfalls, GAMMAS, lambda g1, g2: gamma1_factor * g1 + g2)
    return *betas, *gammas


def _theorem_4_1(case: Case) -> Iterator[Inequality]:
    """The bound on |loo - true| from error stability, for a deterministic learner."""
    if case.printed:
        parameters = _parameters(case, beta1_factor=3, gamma1_factor=1)
    else:
        parameters = _parameters(case, beta1_factor=1, gamma1_factor=2)
    bound = bounds.error_stable_gap(
        case.d, case.m, case.delta, *parameters, form=case.form
    )
    yield gap_within(case, bound)


def _theorem_4_4(case: Case) -> Iterator[Inequality]:
    """The bound on |loo - true| for a randomised learner. Our copy has "=" for "<="."""
    parameters = _parameters(case, beta1_factor=3, gamma1_factor=1)
    bound = bounds.randomized_gap(case.d, case.m, case.delta, *parameters)
    if case.printed:
        at_bound = (p for gap, p in case.gap.pmf.items() if compare(gap, bound) == 0)
        chance = sum((Fraction(p) for p in at_bound), ZERO)
        name = f"Pr[|loo - true| = {bound:.10g}]"
        yield Inequality(name, chance, ">=", 1 - case.delta)
    yield gap_within(case, bound)


def _features(case: Case) -> int:
    """The number of features. As a condition, it requires `LeastSquares`."""
    if not isinstance(case.learner, LeastSquares):
        raise Inapplicable("it is about LeastSquares")
    return len(case.learner._features.rows[0])


def _theorem_4_7(case: Case) -> Iterator[Inequality]:
    """For least squares, loo is never below train, and its mean is as in KR-Lem4.1.

    As printed, the root is of a negative number, and errors are sums. On `random_signs`
    at m = 8 the summed loo has mean 64/7, against a mean error of 9/8, or of 8/7 on
    m - 1 examples.
    """
    d = case.facts["features"] = _features(case)
    require(d < case.m, f"it needs more examples than its {d} features")
    if case.printed:
        name = "d/m, whose logarithm is under the root,"
        yield Inequality(name, Fraction(d, case.m), ">=", ONE)
    loo = case.mean("loo")
    true = case.at(case.m - 1).mean("true")
    joint = case.law(("loo", "train"))
    below = Fraction(joint.prob(lambda loo, train: loo < train))
    yield Inequality("Pr[loo < train]", below, "<=", ZERO)
    if case.printed:
        yield Inequality("E loo, as a sum", case.m * loo, "=", true)
    else:
        yield Inequality("E loo", loo, "=", true)


def _lemma_4_4(case: Case) -> Iterator[Inequality]:
    """The Gibbs rule errs on an example with chance p if trained on it, or p' >= p.

    Our variant adds that p = q p' / (q p' + 1 - p'), for the base q.
    """
    if not isinstance(case.learner, Gibbs):
        raise Inapplicable("it is about the Gibbs rule")
    q = case.learner.base
    chances = {(kept, removed) for _, kept, removed in removals(case)}
    gain = max(kept - removed for kept, removed in chances)
    yield Inequality("the largest p - p'", gain, "<=", ZERO, span=(-ONE, ONE))
    if q and not case.printed:
        miss = max(
            abs(kept - q * removed / (q * removed + 1 - removed))
            for kept, removed in chances
        )
        yield Inequality("the largest |p - q p' / (q p' + 1 - p')|", miss, "=", ZERO)


def _shortfalls(case: Case, sample: CellIndices) -> list[tuple[Fraction, Fraction]]:
    """On one sample, the ascending law of E train - loo over the learner's coins."""
    mistakes = fmpq_poly([1])
    train = ZERO
    for cell, copies in Counter(sample).items():
        wrong = fmpq(*case.fits.errs(without(sample, cell), cell).as_integer_ratio())
        mistakes *= fmpq_poly([1 - wrong, wrong]) ** copies
        train += copies * case.fits.errs(sample, cell)
    law = [
        ((train - k) / case.m, reduced(int(p.p), int(p.q)))
        for k, p in enumerate(mistakes.coeffs())
        if p
    ]
    return law[::-1]


def _above(law: list[tuple[Fraction, Fraction]], bound: Real) -> Fraction:
    return sum((chance for value, chance in law if compare(value, bound) > 0), ZERO)


def _lemma_4_5(case: Case) -> Iterator[Inequality]:
    """On every sample, loo is seldom far below the mean training error.

    On `gibbs_coin`, the proof's c = 1/2 fails with probability 81/361 at m = 2 and
    delta = 1/5. That example needs natural logarithms. In base 2 the proof's constant
    is a c just below 0.601, which passes there. It fails at m = 24, with the base
    99/100 and delta = 1/10000.
    """

    def quantile(sample: CellIndices) -> Fraction:
        law = _shortfalls(case, sample)
        at_most = list(accumulate(chance for _, chance in law))
        return law[bisect_left(at_most, 1 - case.delta)][0]

    c = case.given.get("c")
    bound = bounds.gibbs_shortfall(case.m, case.delta, c, form=case.form)
    default = "1" if case.printed else "1/sqrt(2)"
    case.facts["c"] = case.given.get("c", default)
    case.facts["note"] = (
        "the lemma has c = 1, and the end of its proof c = 1/2; their log is read as ln"
    )
    # In fits: one without each cell, and the product of polynomials.
    work = 2 + len(case.fits.cells) + case.m**3 // 2000
    worst = max(case.fits.samples(case.m, work), key=quantile)
    case.facts["worst at"] = case.fits.text(worst)
    case.facts["Pr[above the bound] there"] = _above(_shortfalls(case, worst), bound)
    name = f"the largest {fraction_text(1 - case.delta, 40)} quantile of E train - loo"
    yield Inequality(
        name, quantile(worst), "<=", bound, span=(-ONE, ONE), empty=case.delta == 1
    )


def _theorem_4_5(case: Case) -> Iterator[Inequality]:
    """With error stability and KR-Lem4.4's property, loo is seldom far below train."""
    gamma = case.facts["gamma"] = case.given.get("gamma", case.delta)

    def cost(beta1: Fraction, beta2: Fraction) -> float:
        """gamma1 + gamma2, with a penalty if either reaches 1 and so says nothing."""
        exact = bounds.gibbs_overestimate(case.d, case.m, gamma, beta1, beta2)
        gammas = list(map(float, exact))
        penalty = 2 if max(gammas) >= 1 else 0
        return sum(gammas) + penalty

    betas = tightest(case, case.law("error_change"), BETAS, cost)
    gamma1, gamma2 = bounds.gibbs_overestimate(case.d, case.m, gamma, *betas)
    law = [(value, Fraction(p)) for value, p in shortfall(case).pmf.items()]
    name = f"Pr[train - loo > {gamma2:.10g}]"
    is_empty = compare(ONE, gamma2) <= 0
    yield Inequality(name, _above(law, gamma2), "<=", gamma1, empty=is_empty)


def _theorem_4_6(case: Case) -> Iterator[Inequality]:
    """The bound on |loo - true|, with error stability and KR-Lem4.4's property."""
    factor = 8 if case.printed else 9

    def cost(beta1: Fraction, beta2: Fraction) -> float:
        return factor * math.sqrt(beta1) + 5 * beta2

    betas = tightest(case, case.law("error_change"), BETAS, cost)
    bound = bounds.gibbs_gap(case.d, case.m, case.delta, *betas, form=case.form)
    yield gap_within(case, bound)


STATEMENTS = (
    Statement(
        "KR-Thm3.1",
        (symmetric,),
        _theorem_3_1,
        Demonstration(fair_majority, 100, {"delta": "1/4"}).and_printed(),
        BETAS,
        ours="variant",
        credit="Devroye and Wagner",
    ),
    Statement(
        "KR-Thm3.2",
        (dimension, realisable, symmetric, erm),
        _theorem_3_2,
        (Demonstration(switches, 8),),
        scaled=(_SCALED_GAP, lambda case: _scaled_gap(case, case.d)),
    ),
    Statement(
        "KR-Lem4.1",
        (symmetric,),
        _lemma_4_1,
        (Demonstration(lambda: (Problem.coin("2/3"), Majority()), 6),),
        squared=True,
    ),
    Statement(
        "KR-Thm4.1",
        (dimension, symmetric, deterministic, in_class),
        _theorem_4_1,
        Demonstration(fair_majority, 2000, {"delta": "1/2"}).and_printed(),
        BETAS + GAMMAS,
        ours="variant",
    ),
    Statement(
        "KR-Thm4.4",
        (dimension, symmetric, in_class),
        _theorem_4_4,
        Demonstration(
            lambda: fair_majority(ties="random"), 1000, {"delta": "1/2"}
        ).and_printed(TYPO),
        BETAS + GAMMAS,
        ours="corrected",
    ),
    Statement(
        "KR-Lem4.4",
        (),
        _lemma_4_4,
        Demonstration(gibbs_coin, 4).and_printed(),
        ours="variant",
    ),
    Statement(
        "KR-Lem4.5",
        (symmetric, gibbs_like),
        _lemma_4_5,
        (
            Demonstration(
                gibbs_coin,
                2,
                {"delta": "1/5", "c": "1/2"},
                form="printed",
                expected="violated",
                flaw="the proof's c = 1/2, with log as ln",
            ),
            *Demonstration(gibbs_coin, 2, {"delta": "1/5"}).and_printed(),
        ),
        ("c",),
        ours="variant",
    ),
    Statement(
        "KR-Thm4.5",
        (dimension, symmetric, gibbs_like, in_class),
        _theorem_4_5,
        (Demonstration(lambda: fair_majority(ties="random"), 2000),),
        (*BETAS, "gamma"),
    ),
    Statement(
        "KR-Thm4.6",
        (dimension, symmetric, gibbs_like, in_class),
        _theorem_4_6,
        Demonstration(
            lambda: fair_majority(ties="random"), 6000, {"delta": "3/4"}
        ).and_printed(),
        BETAS,
        ours="variant",
    ),
    Statement(
        "KR-Thm4.7",
        (_features,),
        _theorem_4_7,
        Demonstration(random_signs, 8).and_printed(TYPO),
        scaled=(_SCALED_GAP, lambda case: _scaled_gap(case, _features(case))),
        squared=True,
        ours="corrected",
    ),
)
