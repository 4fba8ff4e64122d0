"""Distributions for tests, made without a method."""

from fractions import Fraction

import numpy as np

import exactloo as xl
from exactloo.base.column import Column
from exactloo.model.request import Request
from exactloo.results.distribution import from_rows
from tests import naive

JOINT = [["3/10", "1/10"], ["1/5", "2/5"]]


def made(rows, of="loo", *, exact=True, problem=None, learner=None, m=10, **options):
    """The distribution with these rows of values and a probability, whatever its request would give."""
    request = Request.checked(
        problem or xl.Problem.coin(),
        learner or xl.Majority(),
        m,
        of,
        exact=exact,
        **options,
    )
    *values, probabilities = zip(*rows, strict=True)
    columns = [Column.of(map(Fraction, column)) for column in values]
    if not exact:
        return from_rows(
            request,
            "counts",
            columns,
            np.array([float(Fraction(p)) for p in probabilities]),
            None,
        )
    masses = Column.of(map(Fraction, probabilities))
    return from_rows(request, "counts", columns, masses.numerators, masses.denominator)


def brute(problem, learner, twin, m, of, **options):
    law = naive.distribution(
        problem.joint, twin, m, (of,) if isinstance(of, str) else of
    )
    return made(
        [(*key, p) for key, p in law.items()],
        of,
        problem=problem,
        learner=learner,
        m=m,
        **options,
    )


def coin(of="loo", m=4, **options):
    return brute(xl.Problem.coin(), xl.Majority(), naive.majority(), m, of, **options)


def thresholds(of=("loo", "true"), m=4, **options):
    return brute(
        xl.Problem(JOINT),
        xl.ERM.thresholds(2),
        naive.erm(naive.thresholds(2)),
        m,
        of,
        **options,
    )
