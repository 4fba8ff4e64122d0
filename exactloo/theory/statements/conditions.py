"""The conditions that statements share. Each raises `Inapplicable`, or notes what it has established.

What a built-in learner has by its definition is taken from its structure. Anything else is tried on every
sample of m and of m - 1 examples, which are the sizes that the statements fit on.
"""

from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import TypeAlias

import numpy as np

from exactloo.base.text import count_text, counted, fraction_text
from exactloo.model.learners.gibbs import Gibbs
from exactloo.theory.statements.case import Case, Inapplicable, require
from exactloo.theory.statements.fits import Cells

Condition: TypeAlias = Callable[[Case], object]


def _samples(case: Case, work: int = 1) -> Iterator[Cells]:
    for size in case.m, case.m - 1:
        yield from case.fits.samples(size, work)


def at_least(m: int) -> Condition:
    return lambda case: require(case.m >= m, f"it needs m of at least {m}")


def symmetric(case: Case) -> None:
    if case.spec.ordered:
        for sample in _samples(case):
            if case.fits.law(sample) != case.fits.law(tuple(sorted(sample))):
                text = case.fits.text(sample)
                raise Inapplicable(f"the learner is not symmetric: reordering {text} changes it")
    case.facts["symmetric"] = "yes"


def deterministic(case: Case) -> None:
    # A user's rule may toss on samples that it has not yet been shown.
    if case.spec.most_tied != 1 or case.spec.compile_rule:
        for sample in _samples(case):
            if any(len(law) > 1 for law in case.fits.law(sample)):
                raise Inapplicable(f"the learner is not deterministic: it tosses on {case.fits.text(sample)}")
    case.facts["deterministic"] = "yes"


def excesses(case: Case) -> Iterator[tuple[Cells, Fraction]]:
    """Each sample, and the most by which the fit's training error is above the least in the class."""
    losses = case.family.losses
    members = {row.tobytes() for row in losses}
    for sample in _samples(case, 2 + losses.size // 10_000):
        counts, most = np.bincount(np.array(sample, int), minlength=losses.shape[1]), 0
        for output in case.fits.outputs(sample):
            if output.tobytes() not in members:
                raise Inapplicable(f"the learner's fit on {case.fits.text(sample)} is not in the class")
            most = max(most, int(output @ counts))
        yield sample, Fraction(most - int((losses @ counts).min()), len(sample) or 1)


def in_class(case: Case) -> None:
    if not case.by_scores:
        for _ in excesses(case):  # It refuses a fit outside the class.
            pass


def erm(case: Case) -> None:
    case.facts["hypotheses"] = len(case.family)
    if not case.ties:
        for sample, excess in excesses(case):
            if excess:
                raise Inapplicable(
                    f"the learner is not ERM: on {case.fits.text(sample)} its training error can be "
                    f"{fraction_text(excess)} above the least"
                )
    case.facts["ERM"] = "yes"


def dimension(case: Case) -> None:
    case.facts["VC dimension"] = case.d
    require(1 <= case.d < case.m, f"it needs a VC dimension from 1 to m - 1, and the class has {case.d}")


def realisable(case: Case) -> None:
    risk = case.family.risk
    require(not risk, f"the target is not in the class, whose least true error is {fraction_text(risk, 40)}")
    case.facts["realisable"] = "yes"


def minimizers(least: int, or_more: bool = False) -> Condition:
    def condition(case: Case) -> None:
        count = case.facts["risk minimisers"] = len(case.family.minimizers)
        wanted = f"{'at least' if or_more else 'exactly'} {counted(least, 'risk minimiser')}"
        holds = count >= least if or_more else count == least
        require(holds, f"it needs {wanted}, and the class has {count_text(count)}")

    return condition


def two_constants(case: Case) -> None:
    rows = np.unique(case.family.table, axis=0)
    require(len(rows) == 2 and not rows[0].any() and rows[1].all(), "its class is the two constants")


def removals(case: Case) -> Iterator[tuple[Cells, Fraction, Fraction]]:
    """For each example of each sample: the sample, and the chances of a mistake with it and without it."""
    fits = case.fits
    for sample in fits.samples(case.m, 1 + len(fits.cells)):
        for cell in dict.fromkeys(sample):
            yield sample, fits.errs(sample, cell), fits.errs(without(sample, cell), cell)


def without(sample: Cells, cell: int) -> Cells:
    place = sample.index(cell)
    return sample[:place] + sample[place + 1 :]


def gibbs_like(case: Case) -> None:
    """The property of KR-Lem4.4, which ERM has by KR-Lem4.3."""
    scores = case.spec.scores
    if not (isinstance(case.learner, Gibbs) or (scores and scores.ties)):
        for sample, kept, removed in removals(case):
            if kept > removed:
                raise Inapplicable(
                    f"the learner lacks the property of KR-Lem4.4: on {case.fits.text(sample)}, removing an "
                    "example makes a mistake on it less likely"
                )
    case.facts["property of KR-Lem4.4"] = "yes"
