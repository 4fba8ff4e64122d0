"""How the instability delta of ERM behaves as m grows, at beta = 0 and with strict inequality.

Hypotheses with the same loss on every example of positive probability are always tied, and count as one
minimiser. With one minimiser delta falls exponentially (RS-Thm2.6), and with more like 1 / sqrt(m)
(RS-Thm3.2). There are three exceptions:

- "overestimate" is 0 at every m (KR-Lem4.3).
- "error" falls exponentially in any case, since all minimisers have the same error (RS-Eq1).
- Under random ties, "weak-hypothesis" and "hypothesis" do not fall at all if the coin picks among functions
  that the notion tells apart, but the loss does not.
"""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import product
from typing import Final, Literal

import numpy as np
from flint import arb

from exactloo.api.instability import NOTIONS
from exactloo.arithmetic.balls import precision
from exactloo.base.column import Array
from exactloo.base.errors import unknown
from exactloo.base.exact import reduced, square_root
from exactloo.model.learners.learner import Scores
from exactloo.model.problem import Problem, cells_of
from exactloo.theory.contests import contests

PARITIES: Final = ("even", "odd")

_MOST_LOSSES = 2**24


@dataclass(frozen=True)
class Limits:
    """What is not known, or does not exist, is None."""

    minimizers: tuple[int, ...] | None = None
    """All rows of the table of hypotheses that have the least true error."""
    risk: Fraction | None = None
    """That error."""
    regime: Literal["root-m", "exponential"] | None = None
    statement: str | None = None
    """The statement that gives the regime."""
    constant: Mapping[str, float | None] = field(default_factory=lambda: dict.fromkeys(PARITIES))
    """The limit of sqrt(m) * delta along "even" and "odd" m."""
    decay: float | None = None
    """In the exponential regime, the largest c with delta <= exp(-c m + o(m)); inf if delta becomes 0."""
    note: str = ""
    """Why something is None."""


def limits(problem: Problem, scores: Scores | None, notion: str) -> Limits:
    """The limiting law of a notion of instability, for the learner with this structure."""
    if not isinstance(notion, str) or notion not in NOTIONS:
        raise unknown("notion", notion, NOTIONS)
    if scores is None or scores.ties is None:
        return Limits(note="limits are known only for ERM over a finite class")
    points, labels, masses = map(list, zip(*cells_of(problem), strict=True))
    if scores.size * max(len(points), problem.shape[0]) > _MOST_LOSSES:
        return Limits(note="the class has too many hypotheses to search for its risk minimisers")
    table = scores.hypotheses()
    losses = table[:, points] != labels
    weights = np.array(masses, dtype=np.int64 if problem.total < 2**63 else object)
    risks = losses @ weights
    best = np.flatnonzero(risks == risks.min()).tolist()
    alike: dict[bytes, list[int]] = {}
    for h in best:
        alike.setdefault(losses[h].tobytes(), []).append(h)
    schemes = list(alike.values())
    known = Limits(tuple(best), reduced(int(risks.min()), problem.total))

    if scores.ties == "random" and notion in ("weak-hypothesis", "hypothesis"):
        seen = table if notion == "weak-hypothesis" else table[:, points]
        if any((seen[scheme] != seen[scheme[0]]).any() for scheme in schemes):
            note = "delta does not tend to 0: a coin picks among different minimisers that are always tied"
            return replace(known, note=note)

    falling = replace(known, regime="exponential", constant=dict.fromkeys(PARITIES, 0.0), decay=math.inf)
    if notion == "overestimate":
        return replace(falling, statement="KR-Lem4.3")
    if len(schemes) == 1:
        decay = _decay(losses, weights, best, "never" if notion == "overlap" else scores.ties)
        return replace(falling, statement="RS-Thm2.6", decay=decay)
    if notion == "error":
        if len(best) == len(table):
            return replace(falling, statement="RS-Eq1")
        note = "the decay of the error notion is known only for a single risk minimiser"
        return replace(falling, statement="RS-Eq1", decay=None, note=note)

    known = replace(known, regime="root-m", statement="RS-Thm3.2")
    if (shares := _shares(losses, weights, schemes, scores.ties)) is None:
        return replace(known, note="the Gaussian constant of so many risk minimisers is out of reach")
    parts = ("cv", "overlap") if notion == "training" else (notion,)
    constant = {
        parity: max(
            math.fsum(share * _pair_limit(part, parity, *pair) for pair, share in shares.items())
            for part in parts
        )
        for parity in PARITIES
    }
    return replace(known, constant=constant)


def _shares(
    losses: Array, weights: Array, schemes: list[list[int]], ties: str
) -> dict[tuple[Fraction, Fraction], float] | None:
    """The total share of the contests with each disagreement and each chance that one side wins a tie."""
    found = contests(losses[[scheme[0] for scheme in schemes]], weights)
    if found is None:
        return None
    counts = Counter((len(schemes[j]), len(schemes[k]), weight, share) for j, k, weight, share in found)
    shares: dict[tuple[Fraction, Fraction], float] = {}
    for (one, other, weight, share), count in counts.items():
        # The two sides are symmetric, so under a fixed order it does not matter which of them wins ties.
        favour = Fraction(one, one + other) if ties == "random" else Fraction(1)
        pair = reduced(weight, int(weights.sum())), favour
        shares[pair] = shares.get(pair, 0) + count * share
    return shares


def _pair_limit(notion: str, parity: str, p: Fraction, favour: Fraction) -> float:
    """The limit for two minimisers alone, which disagree with probability p. The first wins `favour` of ties.

    Its lead after the m - 1 shared examples is w with probability about 1 / sqrt(2 pi p m). If p = 1, the
    lead has the parity of m - 1, and each such w is twice as likely.
    """

    def first_wins(lead: int) -> Fraction:
        return favour if lead == 0 else Fraction(lead > 0)

    steps = {-1: p / 2, 0: 1 - p, 1: p / 2}
    # The remove-one notion adds nothing in place of the fresh example.
    fresh_steps = {0: Fraction(1)} if notion == "hypothesis" else steps
    total = Fraction(0)
    for lead, last, fresh in product((-1, 0, 1), steps, fresh_steps):
        if (notion == "cv" and fresh == 0) or (notion == "overlap" and lead == 0):
            continue
        density = 1 if p < 1 else 2 * (lead % 2 == (parity == "even"))
        f, g = first_wins(lead + last), first_wins(lead + fresh)
        total += density * steps[last] * fresh_steps[fresh] * (f + g - 2 * f * g)
    return float(square_root(total * total / p)) / math.sqrt(2 * math.pi)


def _decay(losses: Array, weights: Array, best: list[int], ties: str) -> float:
    """The rate at which it gets unlikely that a rival beats the one minimiser.

    By the Efron-Stein inequality, a switch of hypothesis is as likely as that, up to a power of m. Where
    only the rival errs with probability a, and only the minimiser with b, Cramer's theorem gives the rate
    -log(1 - (sqrt(a) - sqrt(b))^2). With b = 0 the rival can at best tie, so it counts only if it may win
    ties; and for "overlap" never, since it cannot catch up.
    """
    worse, better = (losses > losses[best[0]]) @ weights, (losses < losses[best[0]]) @ weights
    rows = np.arange(len(losses))
    wins_ties = {"first": rows < best[0], "last": rows > best[-1]}.get(ties, ties == "random")
    rivals = (worse > 0) & ((better > 0) | wins_ties)
    total = int(weights.sum())

    def rate(a: int, b: int) -> float:
        if a == total:
            return math.inf
        # Two forms of one value, since each cancels where the other does not.
        gap = ((a - b) / (arb(a).sqrt() + arb(b).sqrt())) ** 2 / total
        return -float(
            (-gap).log1p() if gap < 0.5 else ((total - a - b + 2 * arb(a * b).sqrt()) / total).log()
        )

    pairs = set(zip(worse[rivals].tolist(), better[rivals].tolist(), strict=True))
    with precision(128):
        return min((rate(a, b) for a, b in pairs), default=math.inf)
