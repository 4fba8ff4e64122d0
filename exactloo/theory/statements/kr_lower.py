"""The lower bounds of Kearns and Ron.

Each function named after a statement yields its inequalities. `STATEMENTS`, at the end,
adds the conditions. Three of the theorems say that some problem exists. Another problem
could not refute them, so they apply only to their own constructions.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise

from exactloo.base.text import fraction_text
from exactloo.model.learners.contrived import Rotation, Switches
from exactloo.theory import bounds
from exactloo.theory.constructions import (
    anchored_switches,
    cancelling_jumps,
    fair_majority,
    rotations,
    switches,
)
from exactloo.theory.statements.case import Case, Inapplicable, require
from exactloo.theory.statements.conditions import (
    BETAS,
    dimension,
    erm,
    symmetric,
    tail_probabilities,
    two_constants,
)
from exactloo.theory.statements.statement import (
    HALF,
    ONE,
    ZERO,
    Demonstration,
    Inequality,
    Reading,
    Statement,
)


def _chance_of_half(case: Case) -> Fraction:
    """Pr[loo - true = 1/2]."""
    return Fraction(case.law("deviation").prob(deviation=HALF))


def _theorem_5_1(case: Case) -> Iterator[Inequality]:
    """A vote on a fair coin has loo - true = 1/2 with a chance of order 1 / sqrt(m)."""
    require(case.family.risk == HALF, "its construction has equally likely labels")
    require(
        case.ties in ("first", "last"), "its construction breaks ties in a fixed order"
    )
    bound = bounds.central_mass(case.m)
    yield Inequality("Pr[loo - true = 1/2]", _chance_of_half(case), "=", bound)


def _switches(case: Case) -> Switches:
    learner = case.learner
    if isinstance(learner, Switches):
        own = switches(learner.d, learner.r)
        if (case.problem, learner) == own:
            return learner
    raise Inapplicable("it is checked on its own construction, switches")


def _construction_reading(case: Case) -> Reading:
    """Both forms of KR-Thm5.2 make one claim. What we correct is the construction."""
    if isinstance(case.learner, Switches) and not case.learner.anchors:
        return "corrected"
    return "printed"


def _wide_gap(case: Case) -> Fraction:
    """Pr[loo - true >= d/m], on the construction `switches`."""
    law = case.law("deviation")
    gap = Fraction(_switches(case).d, case.m)
    return Fraction(law.sf(gap, inclusive=True))


def _theorem_5_2(case: Case) -> Iterator[Inequality]:
    """Some ERM may have loo - true >= d/m, though its true error is 0."""
    require(case.m % 2 == 0, "its construction needs an even m")
    yield Inequality("Pr[loo - true >= d/m]", _wide_gap(case), ">", ZERO)
    yield Inequality("E true", case.mean("true"), "=", ZERO)


def _growing_grid(case: Case) -> float:
    """`_wide_gap` at another m. A fixed grid is soon sampled in full, so r grows."""
    own = _switches(case)
    r = math.ceil(Fraction(own.r * case.m, case.first_m))
    problem, learner = switches(own.d, r)
    return float(_wide_gap(replace(case, problem=problem, learner=learner)))


def _lacked_stability(case: Case) -> tuple[Fraction, Fraction]:
    """A (beta1, beta2) for which the learner is not error stable.

    Unless the user has fixed them, this is the limit of such pairs at which beta1 *
    beta2 is largest. A violation at that limit is one nearby too.
    """
    law = case.law("error_change")
    beta1, beta2 = map(case.given.get, BETAS)
    if beta2 is None:
        pairs = [
            (chance, value)
            for (chance, _), (_, value) in pairwise(tail_probabilities(law))
        ]
    else:
        pairs = [(Fraction(law.sf(beta2, inclusive=True)), beta2)]
    pairs = [(chance, value) for chance, value in pairs if chance > (beta1 or 0)]
    if beta1 is not None:
        pairs = [(beta1, value) for _, value in pairs]
    require(
        pairs, "it is about a learner that lacks error stability, and this one has it"
    )
    best = max(pairs, key=math.prod)
    case.facts.update(zip(BETAS, best, strict=True))
    return best


def _theorem_5_3(case: Case) -> Iterator[Inequality]:
    """A lower bound on the tail of |loo - true|, without error stability."""
    if case.printed:
        level = bounds.unstable_tail(*_lacked_stability(case))
    else:
        if case.given.keys() & BETAS:
            _lacked_stability(case)
        level = case.facts["|E error_jump|"] = abs(case.mean("error_jump"))
    tau = case.given.get("tau")
    inclusive = case.printed and tau is not None
    # Pr[X > t] is the limit of Pr[X >= tau] as tau falls to t, so it serves both forms.
    if tau is None:
        tails = [(above, t) for above, t in tail_probabilities(case.gap) if t < level]
        _, tau = min(tails, key=sum, default=(ZERO, ZERO))
    relation = ">=" if inclusive else ">"
    name = f"Pr[|loo - true| {relation} {fraction_text(tau, 40)}]"
    chance = Fraction(case.gap.sf(tau, inclusive=inclusive))
    yield Inequality(name, chance, ">=", level - tau)


def _theorem_5_4(case: Case) -> Iterator[Inequality]:
    """A perfectly error stable learner can always have |loo - true| = 1/2."""
    learner = case.learner
    if not isinstance(learner, Rotation) or case.problem != rotations(learner.n)[0]:
        raise Inapplicable("it is checked on its own construction, rotations")
    require(learner.n % 2 == 0, "its construction needs an even n")
    case.facts["VC dimension"] = case.d
    of_half = Fraction(case.gap.prob(deviation=HALF))
    yield Inequality("Pr[|loo - true| = 1/2]", of_half, "=", ONE)
    chance = case.instability("error", strict=not case.printed)
    relation = ">=" if case.printed else ">"
    yield Inequality(f"Pr[error_change {relation} 0]", chance, "<=", ZERO)


STATEMENTS = (
    Statement(
        "KR-Thm5.1",
        (two_constants, erm),
        _theorem_5_1,
        (Demonstration(fair_majority, 16),),
        scaled=(
            "sqrt(m) Pr[loo - true = 1/2]",
            lambda case: math.sqrt(case.m) * _chance_of_half(case),
        ),
    ),
    Statement(
        "KR-Thm5.2",
        (erm, dimension),
        _theorem_5_2,
        (
            Demonstration(
                anchored_switches,
                4,
                form="printed",
                expected="not applicable",
                flaw="the proof's learner is only near ERM",
            ),
            Demonstration(lambda: switches(1, 4), 6),
        ),
        scaled=("Pr[loo - true >= d/m], with r in proportion to m", _growing_grid),
        ours=_construction_reading,
    ),
    Statement(
        "KR-Thm5.3",
        (symmetric,),
        _theorem_5_3,
        (
            Demonstration(
                cancelling_jumps,
                4,
                {"beta1": "9/10", "beta2": "2/5", "tau": "1/20"},
                form="printed",
                expected="violated",
                flaw="false claim",
            ),
            Demonstration(switches, 4),
        ),
        (*BETAS, "tau"),
        ours="corrected",
    ),
    Statement(
        "KR-Thm5.4",
        (),
        _theorem_5_4,
        Demonstration(rotations, 3).and_printed("boundary"),
        ours="corrected",
    ),
)
