"""How the instability delta of ERM behaves as m grows, at beta = 0 and strictly.

Hypotheses with the same loss on every example of positive probability are always tied,
and count as one minimiser. With one minimiser delta falls exponentially (Kutin and
Niyogi's RS-Thm2.6), and with more like 1 / sqrt(m) (RS-Thm3.2). There are three
exceptions:

- "overestimate" is 0 at every m (KR-Lem4.3).
- "error" falls exponentially in any case, since all minimisers have the same error
  (RS-Eq1).
- Under random ties, "weak-hypothesis" and "hypothesis" do not fall at all if the coin
  picks among functions that the notion tells apart, but the loss does not.

With several minimisers, the constant is a sum over the pairs that compete for the
fewest mistakes: the pair's share (`_competing_pairs`) times the limit for those two
alone (`_switches`).
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import combinations, product
from typing import Final, Literal, NamedTuple, TypeAlias

import numpy as np
from flint import arb

from exactloo.api.instability import MEAN_NOTIONS, NOTIONS
from exactloo.arithmetic.balls import precision
from exactloo.arithmetic.floats import LEAST
from exactloo.arithmetic.gaussian_walk import LEAST_VARIANCE, lowest_pair_chances
from exactloo.arithmetic.orthant import MOST_DIMENSIONS, equicorrelated_orthant, orthant
from exactloo.base.column import Array
from exactloo.base.errors import unknown
from exactloo.base.exact import reduced, square_root
from exactloo.model.learners.learner import Scores
from exactloo.model.problem import Problem, cells_in

PARITIES: Final = ("even", "odd")

_MOST_LOSSES = 2**24

# These keep the search for competing pairs to a few seconds.
_MOST_MINIMIZERS = 512
_MOST_CORRELATIONS = 10**6
_MOST_DOUBLE_INTEGRALS = 40

Matrix: TypeAlias = tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class Limits:
    """The limiting law of delta. A field that is unknown or does not exist is None."""

    minimizers: tuple[int, ...] | None = None
    """All rows of the table of hypotheses that have the least true error."""
    risk: Fraction | None = None
    """The least true error."""
    regime: Literal["root-m", "exponential"] | None = None
    statement: str | None = None
    """The statement that gives the regime."""
    constant: Mapping[str, float | None] = field(
        default_factory=lambda: dict.fromkeys(PARITIES)
    )
    """The limit of sqrt(m) * delta along "even" and "odd" m."""
    decay: float | None = None
    """In the exponential regime, the largest c with delta <= exp(-c m + o(m)); inf if
    delta becomes 0."""
    note: str = ""
    """Why a field is None."""


def limits(problem: Problem, scores: Scores | None, notion: str) -> Limits:
    """The limiting law of a notion of instability, for a learner with these scores."""
    if not isinstance(notion, str) or notion not in NOTIONS:
        raise unknown("notion", notion, NOTIONS)
    if notion in MEAN_NOTIONS:
        return Limits(note="limits are known only for the notions that bound a tail")
    if scores is None or scores.ties is None:
        return Limits(note="limits are known only for ERM over a finite class")
    points, labels, masses = map(list, zip(*cells_in(problem.weights), strict=True))
    if scores.size * max(len(points), problem.shape[0]) > _MOST_LOSSES:
        return Limits(
            note="the class has too many hypotheses to search for its risk minimisers"
        )
    table = scores.hypotheses()
    losses = table[:, points] != labels
    dtype = np.int64 if problem.total < 2**63 else object
    weights = np.array(masses, dtype)
    risks = losses @ weights
    best = np.flatnonzero(risks == risks.min()).tolist()
    alike: dict[bytes, list[int]] = {}
    for h in best:
        alike.setdefault(losses[h].tobytes(), []).append(h)
    tied_sets = list(alike.values())
    known = Limits(tuple(best), reduced(int(risks.min()), problem.total))

    if scores.ties == "random" and notion in ("weak-hypothesis", "hypothesis"):
        seen = table if notion == "weak-hypothesis" else table[:, points]
        if any((seen[tied] != seen[tied[0]]).any() for tied in tied_sets):
            note = (
                "delta does not tend to 0: a coin picks among different minimisers "
                "that are always tied"
            )
            return replace(known, note=note)

    falling = replace(
        known,
        regime="exponential",
        constant=dict.fromkeys(PARITIES, 0.0),
        decay=math.inf,
    )
    if notion == "overestimate":
        return replace(falling, statement="KR-Lem4.3")
    if len(tied_sets) == 1:
        ties = "never" if notion == "overlap" else scores.ties
        decay = _decay(losses, weights, best, ties)
        return replace(falling, statement="RS-Thm2.6", decay=decay)
    if notion == "error":
        if len(best) == len(table):
            return replace(falling, statement="RS-Eq1")
        note = "the decay of the error notion is known only for a single risk minimiser"
        return replace(falling, statement="RS-Eq1", decay=None, note=note)

    known = replace(known, regime="root-m", statement="RS-Thm3.2")
    shares = _shares(losses, weights, tied_sets, scores.ties)
    if shares is None:
        note = "the Gaussian constant of so many risk minimisers is out of reach"
        return replace(known, note=note)

    def limit(part: str, parity: str) -> float:
        return math.fsum(_limit_of(part, parity, *group) for group in shares.items())

    parts = ("cv", "overlap") if notion == "training" else (notion,)
    constant = {
        parity: max(limit(part, parity) for part in parts) for parity in PARITIES
    }
    return replace(known, constant=constant)


Group: TypeAlias = tuple[Fraction, bool]
"""Of pairs: the chance that the first of the two wins a tie, and whether the two always
disagree."""


def _shares(
    losses: Array, weights: Array, tied_sets: list[list[int]], ties: str
) -> dict[Group, list[tuple[float, float]]] | None:
    """For each pair: its share, and the root of the chance p that the two disagree."""
    found = _competing_pairs(losses[[tied[0] for tied in tied_sets]], weights)
    if found is None:
        return None
    total = int(weights.sum())
    by_sizes = defaultdict(list)
    for j, k, weight, share in found:
        p = weight / total
        if p > LEAST:
            root = math.sqrt(p)
        else:
            root = float(square_root(reduced(weight, total)))
        sizes = len(tied_sets[j]), len(tied_sets[k])
        by_sizes[sizes, weight == total].append((share, root))
    shares: dict[Group, list[tuple[float, float]]] = defaultdict(list)
    for ((one, other), always), pairs in by_sizes.items():
        # The two sides are symmetric, so under a fixed order it does not matter which
        # of them wins ties.
        favour = Fraction(one, one + other) if ties == "random" else Fraction(1)
        shares[favour, always] += pairs
    return shares


def _limit_of(
    notion: str, parity: str, group: Group, pairs: list[tuple[float, float]]
) -> float:
    """What these pairs add to the constant.

    Below p = 1, `_switches` is c0 + c1 p + c2 p^2, so three values fix it.
    """
    favour, always = group
    if always:
        chances = [Fraction(1)] * 3
    else:
        chances = [Fraction(0), Fraction(1, 4), Fraction(1, 2)]
    at_0, at_quarter, at_half = (_switches(notion, parity, p, favour) for p in chances)
    square = 8 * (at_half - 2 * at_quarter + at_0)
    c0 = float(at_0)
    c1 = float(2 * (at_half - at_0) - square / 2)
    c2 = float(square)
    limits = (
        share * ((c0 and c0 / root) + root * (c1 + c2 * root**2))
        for share, root in pairs
    )
    return math.fsum(limits) / math.sqrt(2 * math.pi)


def _switches(notion: str, parity: str, p: Fraction, favour: Fraction) -> Fraction:
    """sqrt(2 pi p) times the limit for two minimisers alone.

    The first wins a share `favour` of ties. Its lead after the m - 1 shared examples is
    w with probability about 1 / sqrt(2 pi p m). If p = 1, the lead has the parity of
    m - 1, and each such w is twice as likely.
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
        if p < 1:
            density = 1
        elif PARITIES[(lead + 1) % 2] == parity:
            density = 2
        else:
            continue
        # The chance that the first wins in the fit on the sample (f), and in the
        # changed fit (g).
        f = first_wins(lead + last)
        g = first_wins(lead + fresh)
        total += density * steps[last] * fresh_steps[fresh] * (f + g - 2 * f * g)
    return total


def _decay(losses: Array, weights: Array, best: list[int], ties: str) -> float:
    """The exponential rate of the chance that another hypothesis beats the minimiser.

    By the Efron-Stein inequality, a switch of hypothesis is as likely as that event, up
    to a power of m. If only the other errs with probability a, and only the minimiser
    with b, Cramer's theorem gives the rate -log(1 - (sqrt(a) - sqrt(b))^2). With b = 0
    the other can at best tie, so it counts only if it may win ties; and for "overlap"
    never, since it cannot catch up.
    """
    worse = (losses > losses[best[0]]) @ weights
    better = (losses < losses[best[0]]) @ weights
    rows = np.arange(len(losses))
    wins_ties: Array | bool
    if ties == "first":
        wins_ties = rows < best[0]
    elif ties == "last":
        wins_ties = rows > best[-1]
    else:
        wins_ties = ties == "random"
    can_win = (worse > 0) & ((better > 0) | wins_ties)
    total = int(weights.sum())

    def rate(a: int, b: int) -> float:
        if a == total:
            return math.inf
        # Two forms of one value, since each cancels where the other does not.
        gap = ((a - b) / (arb(a).sqrt() + arb(b).sqrt())) ** 2 / total
        if gap < 0.5:
            return -float((-gap).log1p())
        return -float(((total - a - b + 2 * arb(a * b).sqrt()) / total).log())

    pairs = set(zip(worse[can_win].tolist(), better[can_win].tolist(), strict=True))
    with precision(128):
        return min((rate(a, b) for a, b in pairs), default=math.inf)


class MinimizerPair(NamedTuple):
    """Two minimisers, the weight of the examples where they differ, and their share."""

    one: int
    other: int
    disagreement: int
    share: float


def _competing_pairs(losses: Array, weights: Array) -> list[MinimizerPair] | None:
    """The pairs of the distinct rows `losses[minimiser, cell]`, or None if too many.

    Scaled by sqrt(m), the minimisers' mistakes tend to a Gaussian vector G. The *share*
    of a pair (j, k) is Pr[G_l > G_j for every other l, given G_j = G_k]. In the
    polytope whose vertices are the loss vectors, with disagreements for squared
    distances, that is the external angle of the edge jk, and 0 if jk is no edge. No
    three vectors of zeros and ones lie on a line, so only two ever compete, even where
    G is degenerate.
    """
    if len(losses) > 3 and (on_a_line := _pairs_on_a_line(losses, weights)):
        return on_a_line
    if len(losses) > _MOST_MINIMIZERS:
        return None
    disagreements: list[list[int]] = [
        ((losses != row) @ weights).tolist() for row in losses
    ]
    pairs = list(combinations(range(len(losses)), 2))
    if len(losses) > 4 and len({disagreements[j][k] for j, k in pairs}) == 1:
        share = equicorrelated_orthant(len(losses) - 2, 1 / 3)
        return [MinimizerPair(j, k, disagreements[j][k], share) for j, k in pairs]

    pairs = _possible_edges(losses)
    neighbours = defaultdict(list)
    for j, k in pairs:
        neighbours[j].append(k)
        neighbours[k].append(j)
    # A vertex that beats its neighbours beats all, and either end of an edge will do.
    pairs = [
        (j, k) if len(neighbours[j]) <= len(neighbours[k]) else (k, j) for j, k in pairs
    ]
    if sum(len(neighbours[j]) ** 2 for j, _ in pairs) > _MOST_CORRELATIONS:
        return None
    factors = [
        list(_independent_blocks(_correlations(disagreements, j, k, neighbours[j])))
        for j, k in pairs
    ]
    blocks = {block for factor in factors for block in factor}
    sizes = [len(block) for block in blocks]
    if (
        max(sizes, default=0) > MOST_DIMENSIONS
        or sum(size > 5 for size in sizes) > _MOST_DOUBLE_INTEGRALS
    ):
        return None
    chances = {block: max(float(orthant(np.array(block))), 0) for block in blocks}
    found = []
    for (j, k), factor in zip(pairs, factors, strict=True):
        share = math.prod(chances[block] for block in factor)
        found.append(MinimizerPair(j, k, disagreements[j][k], share))
    return found


def _pairs_on_a_line(losses: Array, weights: Array) -> list[MinimizerPair] | None:
    """`_competing_pairs`, if each cell's loss changes at most once along some order.

    That is so for thresholds. G is then a random walk along that order, so no orthant
    integral is needed.
    """
    end = np.argmax((losses != losses[0]) @ weights)
    distances = (losses != losses[end]) @ weights
    order = np.argsort(distances, kind="stable")
    steps = (losses[order[1:]] != losses[order[:-1]]) @ weights
    places = distances[order].tolist()
    if sum(steps.tolist()) > places[-1]:
        return None
    variances = [step / places[-1] for step in steps.tolist()]
    if min(variances) < LEAST_VARIANCE:
        return None
    shares = lowest_pair_chances(variances).tolist()
    rows = order.tolist()
    return [
        MinimizerPair(rows[j], rows[k], places[k] - places[j], shares[j][k])
        for j, k in combinations(range(len(rows)), 2)
    ]


def _possible_edges(losses: Array) -> list[tuple[int, int]]:
    """All pairs but the diagonals of parallelograms, which share their midpoint."""
    masks = [int.from_bytes(np.packbits(row).tobytes()) for row in losses]
    by_midpoint = defaultdict(list)
    for j, k in combinations(range(len(masks)), 2):
        by_midpoint[masks[j] & masks[k], masks[j] | masks[k]].append((j, k))
    return [pairs[0] for pairs in by_midpoint.values() if len(pairs) == 1]


def _correlations(
    disagreements: list[list[int]], j: int, k: int, neighbours: list[int]
) -> Array:
    """The correlations of G_l - G_j for the neighbours l but k, given G_j = G_k."""

    def product(a: int, b: int) -> int:
        return disagreements[j][a] + disagreements[j][b] - disagreements[a][b]

    def covariance(a: int, b: int) -> int:
        return product(a, b) * product(k, k) - product(a, k) * product(b, k)

    def correlation(a: int, b: int) -> float:
        joint = covariance(a, b)
        size = math.sqrt(joint * joint / (variances[a] * variances[b]))
        return -size if joint < 0 else size

    variances = {a: covariance(a, a) for a in neighbours}
    kept: list[int] = []
    for a in neighbours:
        if a != k and all(correlation(a, b) < 1 for b in kept):
            kept.append(a)
    return np.array([[correlation(a, b) for b in kept] for a in kept])


def _independent_blocks(correlations: Array) -> Iterator[Matrix]:
    """The diagonal blocks that are uncorrelated with each other."""
    left = set(range(len(correlations)))
    while left:
        block: set[int] = set()
        linked = {min(left)}
        while linked != block:
            block = linked
            _, columns = np.nonzero(correlations[list(block)])
            linked = set(columns.tolist())
        left -= block
        members = sorted(block)
        yield tuple(map(tuple, correlations[np.ix_(members, members)].tolist()))
