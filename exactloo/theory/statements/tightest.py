"""Choosing stability parameters: of all pairs that the learner has, the one that makes a bound least."""

from collections.abc import Callable, Iterator
from fractions import Fraction

from exactloo.base.text import fraction_text
from exactloo.results.distribution import Distribution
from exactloo.theory.statements.case import Case, require

BETAS, GAMMAS = ("beta1", "beta2"), ("gamma1", "gamma2")


def tails(law: Distribution) -> Iterator[tuple[Fraction, Fraction]]:
    """(Pr[X > t], t), for t = 0 and each positive value."""
    above = Fraction(law.sf(0))
    yield above, Fraction(0)
    for value, chance in law.pmf.items():
        if value > 0:
            above -= Fraction(chance)
            yield above, value


def tightest(
    case: Case,
    law: Distribution,
    names: tuple[str, str],
    cost: Callable[[Fraction, Fraction], Fraction | float],
) -> tuple[Fraction, Fraction]:
    """A probability and a tolerance with Pr[X > tolerance] <= probability. The user may have fixed either."""
    chance, tolerance = map(case.given.get, names)
    pairs = list(tails(law)) if tolerance is None else [(Fraction(law.sf(tolerance)), tolerance)]
    if chance is not None:
        least, last = (fraction_text(number, 40) for number in pairs[-1])
        require(
            pairs[-1][0] <= chance, f"with {names[1]} = {last}, the learner's least {names[0]} is {least}"
        )
        pairs = [(chance, t) for above, t in pairs if above <= chance]
    best = min(pairs, key=lambda pair: cost(*pair))
    case.facts.update(zip(names, best, strict=True))
    return best


def shortfall(case: Case) -> Distribution:
    """The distribution of train - loo, where that is positive, and else 0."""
    return case.law("loo-train").map(lambda gap: max(-gap, 0))
