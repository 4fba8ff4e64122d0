"""The statements of Kearns and Ron on uniform convergence, and its results for ERM.

Each function named after a statement yields its inequalities. `STATEMENTS`, at the end,
adds the conditions.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Final, NamedTuple

import numpy as np

from exactloo.base.column import Array
from exactloo.base.counting import compositions
from exactloo.base.text import fraction_text
from exactloo.jit.compiling import compiled
from exactloo.model.learners.erm import count_correct
from exactloo.model.learners.hypotheses import Hypotheses
from exactloo.model.learners.learner import Learner, LearnerSpec, Listed
from exactloo.model.learners.majority import Majority
from exactloo.model.problem import Domain, Problem
from exactloo.theory import bounds
from exactloo.theory.constructions import fair_majority
from exactloo.theory.statements.case import Case, require
from exactloo.theory.statements.conditions import (
    at_least,
    deterministic,
    dimension,
    erm,
    excesses,
    symmetric,
)
from exactloo.theory.statements.statement import (
    ZERO,
    Demonstration,
    Inequality,
    Statement,
    gap_within,
    quantile_within,
)

_FEW_SAMPLES: Final = 2000


@dataclass(frozen=True)
class _Furthest(Learner):
    """Picks the hypothesis whose error on m examples is furthest from its true error.

    Its |train - true| is thus the largest in the class. A checkpoint identifies this
    learner by the names of its class and its module, so neither may change.
    """

    hypotheses: Hypotheses
    m: int

    def _on(self, domain: Domain, exact: bool = True) -> LearnerSpec:
        assert isinstance(domain, Problem)  # An oracle, which knows the true errors.
        problem = domain
        table = self.hypotheses.on(problem)
        narrow = problem.total * self.m < 2**62
        right = [
            self.m * sum(problem.weights[x][y] for x, y in enumerate(row))
            for row in table.tolist()
        ]
        few = compositions(self.m, len(problem._possible)) <= _FEW_SAMPLES
        expected = np.array(right, np.int64 if narrow else object)
        return LearnerSpec(
            _FurthestRule(table, expected, problem.total),
            Listed(table),
            nanoseconds=4 + len(table) * (3 + table.shape[1]),
            # Python cannot overflow, and on few samples is quicker than compiling.
            compilable=narrow and not few,
        )


class _FurthestRule(NamedTuple):
    hypotheses: Array
    expected: Array
    """`[hypothesis]`: how many examples it gets right on average, times `total`."""
    total: int

    @compiled
    def fit(self, counts: Array, block: int, weights: Array) -> int:
        count_correct(self.hypotheses, counts, weights)
        winner = 0
        furthest = -1
        for h in range(len(weights)):
            distance = abs(int(weights[h]) * self.total - self.expected[h])
            if distance > furthest:
                winner = h
                furthest = distance
        return winner


def _theorem_2_1(case: Case) -> Iterator[Inequality]:
    """Uniform convergence: every hypothesis's training error is near its true error."""
    worst = replace(case, learner=_Furthest(Hypotheses.of(case.family.table), case.m))
    bound = bounds.uniform_convergence(case.d, case.m, case.delta)
    law = abs(worst.law("train-true"))
    name = "the largest |train - true|"
    yield quantile_within(law, name, case.delta, bound, strict=True)


def _error_stability(case: Case, excess: Fraction = ZERO) -> Inequality:
    """Removing an example seldom changes the true error by more than KR-Lem4.2 says."""
    beta1 = case.facts["beta1"] = case.given.get("beta1", case.delta)
    bound = bounds.erm_error_stability(case.d, case.m, beta1, excess)
    return quantile_within(case.law("error_change"), "error_change", beta1, bound)


def _lemma_4_2(case: Case) -> Iterator[Inequality]:
    """ERM is error stable."""
    require(
        case.d < case.m - 1,
        f"it needs a VC dimension below m - 1, and the class has {case.d}",
    )
    yield _error_stability(case)


def _lemma_4_3(case: Case) -> Iterator[Inequality]:
    """ERM's leave-one-out error is never below its training error.

    The two can be equal, which the printed definition of overestimation forbids. That
    definition also decides KR-Thm5.4, and the premises of KR-Thm4.3 and KR-Thm5.3. The
    other bounds are the same either way.
    """
    chance = case.instability("overestimate", strict=not case.printed)
    relation = "<=" if case.printed else "<"
    yield Inequality(f"Pr[loo {relation} train]", chance, "<=", ZERO)


def _theorem_4_2(case: Case) -> Iterator[Inequality]:
    """The bound on |loo - true| for ERM."""
    yield gap_within(case, bounds.erm_gap(case.d, case.m, case.delta))


def _theorem_4_3(case: Case) -> Iterator[Inequality]:
    """The bound on |loo - true| for a learner whose training error is nearly the least.

    Its premise is (0, 0)-overestimation, which by the printed definition forbids even
    loo = train.
    """
    excess = ZERO if case.ties else max(excess for _, excess in excesses(case))
    case.facts["excess training error"] = excess
    below = case.instability("overestimate", strict=not case.printed)
    relation = "at or below" if case.printed else "below"
    require(
        not below,
        f"loo is {relation} the training error with probability "
        f"{fraction_text(below, 40)}",
    )
    yield gap_within(case, bounds.near_erm_gap(case.d, case.m, case.delta, excess))
    if case.m > max(5, case.d + 1):
        yield _error_stability(case, excess)


STATEMENTS = (
    Statement(
        "KR-Thm2.1",
        (at_least(5), dimension),
        _theorem_2_1,
        (Demonstration(fair_majority, 500),),
        credit="Vapnik",
    ),
    Statement(
        "KR-Lem4.2",
        (at_least(6), dimension, symmetric, erm),
        _lemma_4_2,
        (
            Demonstration(
                lambda: (Problem.coin("13/25"), Majority()), 1000, {"beta1": "1/1000"}
            ),
        ),
        ("beta1",),
    ),
    Statement(
        "KR-Lem4.3",
        (erm,),
        _lemma_4_3,
        Demonstration(fair_majority, 3).and_printed("boundary"),
        ours="corrected",
    ),
    Statement(
        "KR-Thm4.2",
        (dimension, symmetric, erm),
        _theorem_4_2,
        (Demonstration(fair_majority, 8000, {"delta": "1/2"}),),
    ),
    Statement(
        "KR-Thm4.3",
        (dimension, symmetric, deterministic),
        _theorem_4_3,
        (
            Demonstration(
                fair_majority,
                3,
                form="printed",
                expected="not applicable",
                flaw="boundary, in the premise",
            ),
            Demonstration(fair_majority, 8000, {"delta": "1/2"}),
        ),
        ("beta1",),
        ours="corrected",
    ),
)
