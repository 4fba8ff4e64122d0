"""The conditions that statements share, and the choice of stability parameters.

A condition raises `Inapplicable`, or notes in `case.facts` what it has established.
What a built-in learner has by its definition is taken from its structure. Anything else
is tried on every sample of m and of m - 1 examples, which are the sizes that the
statements fit on.
"""

from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import TypeAlias

import numpy as np

from exactloo.base.text import count_text, counted, fraction_text
from exactloo.model.learners.gibbs import Gibbs
from exactloo.results.distribution import Distribution
from exactloo.theory.statements.case import Case, CellIndices, Inapplicable, require

Condition: TypeAlias = Callable[[Case], object]
"""Raises `Inapplicable` if the case does not meet it. What it returns is ignored."""

BETAS = ("beta1", "beta2")
GAMMAS = ("gamma1", "gamma2")


def _samples(case: Case, work: int = 1) -> Iterator[CellIndices]:
    for size in case.m, case.m - 1:
        yield from case.fits.samples(size, work)


def at_least(m: int) -> Condition:
    return lambda case: require(case.m >= m, f"it needs m of at least {m}")


def symmetric(case: Case) -> None:
    """The order of the sample does not change the fit."""
    if case.spec.ordered:
        for sample in _samples(case):
            if case.fits.law(sample) != case.fits.law(tuple(sorted(sample))):
                text = case.fits.text(sample)
                raise Inapplicable(
                    f"the learner is not symmetric: reordering {text} changes it"
                )
    case.facts["symmetric"] = "yes"


def deterministic(case: Case) -> None:
    # A user's rule may toss a coin on samples that it has not yet been shown.
    if case.spec.most_tied != 1 or case.spec.has_own_function:
        for sample in _samples(case):
            if any(len(law) > 1 for law in case.fits.law(sample)):
                raise Inapplicable(
                    "the learner is not deterministic: it tosses on "
                    f"{case.fits.text(sample)}"
                )
    case.facts["deterministic"] = "yes"


def excesses(case: Case) -> Iterator[tuple[CellIndices, Fraction]]:
    """Each sample, and the most by which a fit's training error exceeds the least."""
    losses = case.family.losses
    members = {row.tobytes() for row in losses}
    for sample in _samples(case, 2 + losses.size // 10_000):
        counts = np.bincount(np.array(sample, int), minlength=losses.shape[1])
        most = 0
        for output in case.fits.outputs(sample):
            if output.tobytes() not in members:
                raise Inapplicable(
                    f"the learner's fit on {case.fits.text(sample)} is not in the class"
                )
            most = max(most, int(output @ counts))
        least = int((losses @ counts).min())
        yield sample, Fraction(most - least, len(sample) or 1)


def in_class(case: Case) -> None:
    """Every fit is a hypothesis of the class."""
    if not case.by_scores:
        for _ in excesses(case):  # `excesses` raises on a fit outside the class.
            pass


def erm(case: Case) -> None:
    """Every fit has the least training error in the class."""
    case.facts["hypotheses"] = len(case.family)
    if not case.ties:
        for sample, excess in excesses(case):
            if excess:
                raise Inapplicable(
                    f"the learner is not ERM: on {case.fits.text(sample)} its training "
                    f"error can be {fraction_text(excess)} above the least"
                )
    case.facts["ERM"] = "yes"


def dimension(case: Case) -> None:
    """The VC dimension is at least 1 and less than m."""
    case.facts["VC dimension"] = case.d
    require(
        1 <= case.d < case.m,
        f"it needs a VC dimension from 1 to m - 1, and the class has {case.d}",
    )


def realisable(case: Case) -> None:
    """Some hypothesis of the class has a true error of 0."""
    risk = case.family.risk
    require(
        not risk,
        "the target is not in the class, whose least true error is "
        f"{fraction_text(risk, 40)}",
    )
    case.facts["realisable"] = "yes"


def minimizers(least: int, or_more: bool = False) -> Condition:
    """The condition that the class has `least` risk minimisers, or perhaps more."""

    def condition(case: Case) -> None:
        count = len(case.family.minimizers)
        case.facts["risk minimisers"] = count
        if or_more:
            wanted = f"at least {counted(least, 'risk minimiser')}"
            holds = count >= least
        else:
            wanted = f"exactly {counted(least, 'risk minimiser')}"
            holds = count == least
        require(holds, f"it needs {wanted}, and the class has {count_text(count)}")

    return condition


def two_constants(case: Case) -> None:
    rows = np.unique(case.family.table, axis=0)
    require(
        len(rows) == 2 and not rows[0].any() and rows[1].all(),
        "its class is the two constants",
    )


def removals(case: Case) -> Iterator[tuple[CellIndices, Fraction, Fraction]]:
    """Each sample, and for each example the chance of a mistake with it and without."""
    fits = case.fits
    for sample in fits.samples(case.m, 1 + len(fits.cells)):
        for cell in dict.fromkeys(sample):
            kept = fits.errs(sample, cell)
            removed = fits.errs(without(sample, cell), cell)
            yield sample, kept, removed


def without(sample: CellIndices, cell: int) -> CellIndices:
    """The sample less its first example in this cell."""
    place = sample.index(cell)
    return sample[:place] + sample[place + 1 :]


def gibbs_like(case: Case) -> None:
    """Removing an example never makes a mistake on it less likely.

    The Gibbs rule has this property by KR-Lem4.4, and ERM by KR-Lem4.3.
    """
    scores = case.spec.scores
    if not (isinstance(case.learner, Gibbs) or (scores and scores.ties)):
        for sample, kept, removed in removals(case):
            if kept > removed:
                raise Inapplicable(
                    "the learner lacks the property of KR-Lem4.4: on "
                    f"{case.fits.text(sample)}, removing an example makes a mistake on "
                    "it less likely"
                )
    case.facts["property of KR-Lem4.4"] = "yes"


def tail_probabilities(law: Distribution) -> Iterator[tuple[Fraction, Fraction]]:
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
    """The (chance, tolerance) of least `cost` with Pr[X > tolerance] <= chance.

    X has the distribution `law`. `names` are `BETAS` or `GAMMAS`, and the user may have
    fixed either of the two.
    """
    chance, tolerance = map(case.given.get, names)
    if tolerance is None:
        pairs = list(tail_probabilities(law))
    else:
        pairs = [(Fraction(law.sf(tolerance)), tolerance)]
    if chance is not None:
        least, last = (fraction_text(number, 40) for number in pairs[-1])
        require(
            pairs[-1][0] <= chance,
            f"with {names[1]} = {last}, the learner's least {names[0]} is {least}",
        )
        pairs = [(chance, t) for above, t in pairs if above <= chance]
    best = min(pairs, key=lambda pair: cost(*pair))
    case.facts.update(zip(names, best, strict=True))
    return best


def shortfall(case: Case) -> Distribution:
    """The distribution of train - loo, where that is positive, and else 0."""
    return case.law("loo-train").map(lambda gap: max(-gap, 0))
