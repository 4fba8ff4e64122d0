"""The margins method: which requests it serves, their work, and its kernel's tables."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import cached_property
from typing import Any, Final, NamedTuple, cast

import numpy as np

from exactloo.arithmetic.interface import Arithmetic
from exactloo.base.arrays import scratch
from exactloo.base.column import Array
from exactloo.base.counting import choose, compositions
from exactloo.methods.margins.kernel import (
    NEVER,
    SUMMARY_WIDTH,
    AnyScheme,
    DeterministicLoo,
    HypothesisScores,
    Line,
    NearTieRecorder,
    RandomisedLoo,
    Representative,
    Signs,
    SiteTables,
    enumerate_margins,
)
from exactloo.methods.shared.enumeration import (
    ArgumentMaker,
    Enumeration,
    Pass,
    Size,
    Workspace,
)
from exactloo.methods.shared.keys import MistakeSteps, Steps
from exactloo.methods.shared.method import require_mistakes
from exactloo.methods.shared.sizes import tossed_pairs_nanoseconds
from exactloo.methods.shared.strata import Part, parts_of
from exactloo.methods.shared.visitors import (
    ChangeVisits,
    LooVisits,
    NearbyVisits,
    ScoreFitter,
    WholeVisits,
    by_point,
    leading_class,
)
from exactloo.model.learners.learner import Listed
from exactloo.model.request import Request
from exactloo.model.schemes import Change, LeaveOneOut
from exactloo.model.scope import ON_A_PROBLEM, Scope
from exactloo.model.statistics import CHANGED_POINTS, TRAINING_ERROR
from exactloo.runtime.method import Recipe, Refusal

_MOST_SITES: Final = 16


class _Route(NamedTuple):
    """How the near ties of one scheme are recorded."""

    visits: type[NearbyVisits]
    without_coins: type[NearTieRecorder]
    with_coins: type[NearTieRecorder]


_ROUTES: Final[dict[type | None, _Route]] = {
    None: _Route(WholeVisits, DeterministicLoo, AnyScheme),
    LeaveOneOut: _Route(LooVisits, DeterministicLoo, RandomisedLoo),
    Change: _Route(ChangeVisits, AnyScheme, AnyScheme),
}
"""The schemes that the method serves, by their `leading_class`."""


class InterleavedPass(Pass):
    """Lines differ widely in work, so each chunk has lines from the whole range."""

    def cut(self, part: int, piece: int) -> range:
        return range(piece, self.rank_counts[part], self.pieces)


class Margins(Enumeration):
    name = "margins"
    kernel = enumerate_margins
    scope = Scope(set(filter(None, _ROUTES)), ON_A_PROBLEM)

    def __init__(self, request: Request, recipe: Recipe | None = None) -> None:
        super().__init__(request, recipe)
        require_mistakes(request)
        if request.spec.scores is None:
            raise Refusal(
                "it needs a learner that sees only the mistakes of a few hypotheses, "
                "as ERM does"
            )
        labels = len(request.domain.labels)
        if labels != 2:
            raise Refusal(f"it needs two labels, and the problem has {labels}")
        self.scores = request.spec.scores
        self.parts = parts_of(request)
        self._hypotheses = self.scores.hypotheses()
        self.candidates = Listed(self._hypotheses)
        self._present = {(x, y) for x, y, _ in request.cells}
        self.sites = sorted(self._find_sites(), key=self._is_mixed)
        route = _ROUTES[leading_class(request)]
        self._visits = route.visits(request, request.sampling.strata())
        self._has_coins = request.spec.most_tied != 1
        self._near_ties = route.with_coins if self._has_coins else route.without_coins

    def _find_sites(self) -> list[list[int]]:
        """The points that can occur, grouped by what the hypotheses say of them."""
        sites: dict[bytes, list[int]] = {}
        for x in sorted({x for x, _ in self._present}):
            sites.setdefault(self._hypotheses[:, x].tobytes(), []).append(x)
            if len(sites) > _MOST_SITES:
                raise Refusal(
                    f"it needs hypotheses that tell at most {_MOST_SITES} kinds of "
                    "point apart"
                )
        return list(sites.values())

    def _is_mixed(self, site: list[int]) -> bool:
        """Whether both labels occur at the site."""
        return all(any((x, y) in self._present for x in site) for y in range(2))

    @cached_property
    def _always_near_tie(self) -> bool:
        """Whether the key can vary although every fit is the winner on every site."""
        request = self.request
        if not request.scheme_of(Change):
            return False
        if TRAINING_ERROR in request.statistics:
            return True
        has_unseen_point = not all(map(any, request.sampling.weights))
        return has_unseen_point and CHANGED_POINTS in request.statistics

    def rank_counts(self) -> list[int]:
        return [
            compositions(sum(stratum.size for stratum in part.strata), len(self.sites))
            for part in self.parts
        ]

    def make_pass(
        self, nanoseconds: int, compiled: bool, primes: tuple[int, ...] = ()
    ) -> Pass:
        return InterleavedPass.of(self, nanoseconds, compiled, primes)

    def size(self) -> Size:
        """A step is one list of signed margins. The constants are measured."""
        m = self.request.m
        parts = len(self.parts)
        sites = len(self.sites)
        sets = 2 ** (sites - 1)
        mixed = sum(map(self._is_mixed, self.sites))
        patterns = parts * _signed(m, sites - 1, max(mixed - 1, 0))  # Of the front.
        enumerated = parts * (_signed(m, sites, mixed) + patterns) // 2
        steps = 1 + enumerated
        if self.request.sampling.label_sizes:  # Few margins have the right lead.
            steps = 1 + enumerated // (1 + math.isqrt(m))
        pairs = m // (2 * sites + 2) + 1  # In an average vector.
        per_product = pairs * pairs // 2 if sites > 2 else 0
        per_line = m + sets * (6 + per_product) + 3 * pairs * pairs
        summarising = patterns * (10 + self.scores.size)
        nanoseconds = self.ranks * per_line + summarising + 4 * enumerated
        # A vector has a critical site about as often as a site's margin is 0 or 1.
        rarity = 1
        if self.scores.ties and not self._always_near_tie:
            rarity += m // (2 * sites * sites)
        nanoseconds += steps * self._near_tie_nanoseconds(pairs, rarity) // rarity
        numbers = (3 * sites * parts + 2 * sets) * (m + 1)
        if self._near_ties is RandomisedLoo:
            numbers += m * m // 2
        return Size(steps, nanoseconds, numbers)

    def _near_tie_nanoseconds(self, pairs: int, rarity: int) -> int:
        """The time of a near tie with this many pairs. One step in `rarity` is one."""
        request = self.request
        m = request.m
        sites = len(self.sites)
        hypotheses = self.scores.size
        if self._near_ties is DeterministicLoo:
            if not request.estimators:  # Only f is fitted, so no site is critical.
                return 0
            return 6 + 3 * pairs + (pairs * pairs >> (sites - 1))
        loading = hypotheses * len(request.domain.points)
        calls = self._visits.fit_count(1) + self._visits.record_count(1)
        nanoseconds = loading + calls * (3 + hypotheses // 2)
        if self._near_ties is RandomisedLoo:
            finding_odds = 30 * sites * (1 + hypotheses // 3)
            flipping = m * m // (2 * sites * sites)
            placing_pairs = pairs * pairs * (4 + pairs * sites // rarity)
            nanoseconds += finding_odds + flipping + placing_pairs
        elif not self._has_coins:
            nanoseconds *= 2
        elif request.scheme_of(Change):
            nanoseconds += tossed_pairs_nanoseconds(request)
        else:
            nanoseconds += 20 * hypotheses  # The coin of f.
        if not self.scores.ties:  # Under `Gibbs` every hypothesis has a weight.
            nanoseconds *= 3
        return nanoseconds

    def argument_maker(self, part: int, arithmetic: Arithmetic) -> ArgumentMaker:
        sites = len(self.sites)
        share, strata, _ = self.parts[part]
        sizes = [stratum.size for stratum in strata]
        m = sum(sizes)
        means = self._means(self.parts[part])
        ratios = [min(mean) / (max(mean) or 1) for mean in means]
        tables = SiteTables(
            major=arithmetic.poisson([max(mean) for mean in means], m + 1),
            minor=arithmetic.poisson([min(mean) for mean in means], m // 2 + 1),
            tilt=arithmetic.powers(ratios, m + 1),
            scale=arithmetic.scale(share, sizes),
        )
        signs = self._signs(m, means)
        scores = self._hypothesis_scores(signs.ones, self.tally.steps)
        near_ties = self._near_tie_maker(self.parts[part], signs, arithmetic)

        def arguments(workspace: Workspace) -> tuple[Any, ...]:
            ranks = workspace.ranks
            return (
                (ranks.start, ranks.stop, ranks.step),
                signs,
                scores._replace(penalties=scratch(len(scores.sides))),
                Line.of(arithmetic, tables, sites, m),
                scratch(2 ** (sites - 1), SUMMARY_WIDTH),
                near_ties(workspace),
                workspace.recorder.accumulator,
                workspace.halt,
            )

        return arguments

    def _near_tie_maker(
        self, part: Part, signs: Signs, arithmetic: Arithmetic
    ) -> Callable[[Workspace], NearTieRecorder]:
        """A function that makes one chunk's `NearTieRecorder`."""
        sets = 2 ** len(self.sites)
        terms = signs.m // 2 + 1
        labels = by_point(self.scores)
        points = self._points
        make_visitor = self._visits.visitor_maker(part, arithmetic)

        def near_ties(workspace: Workspace) -> NearTieRecorder:
            if self._near_ties is DeterministicLoo:
                accumulator = workspace.recorder.accumulator
                splits = arithmetic.empty(sets, terms)
                return DeterministicLoo(accumulator, splits, stamps=scratch(sets))
            counts = scratch(*self.request.domain.shape)
            representative = Representative(counts, points, signs.ones)
            visitor = make_visitor(workspace, ScoreFitter.of(self.scores, labels))
            if self._near_ties is RandomisedLoo:
                laws = arithmetic.empty(terms, signs.m + 1)
                return RandomisedLoo(representative, visitor, laws)
            return AnyScheme(representative, visitor, self.tally.steps.origin)

        return near_ties

    @property
    def _points(self) -> Array:
        """`[site]`: one of its points."""
        return np.array([site[0] for site in self.sites])

    def _means(self, part: Part) -> list[list[Fraction]]:
        """`[site][label]`: the expected number of examples."""
        means = [[Fraction(0), Fraction(0)] for _ in self.sites]
        site_of = {x: site for site, points in enumerate(self.sites) for x in points}
        for stratum in part.strata:
            expected = stratum.means(stratum.size)
            for (x, y, _), mean in zip(stratum.cells, expected, strict=True):
                means[site_of[x]][y] += mean
        return means

    def _signs(self, m: int, means: list[list[Fraction]]) -> Signs:
        """For m enumerated examples, with these `_means`."""
        counts = np.ones((len(means), m + 1), np.int64)
        counts[0, 0] = 0
        for site in range(1, len(means)):
            counts[site] = np.cumsum(counts[site - 1])
        mixed = sum(all(mean) << site for site, mean in enumerate(means))
        ones = sum((mean[1] > mean[0]) << site for site, mean in enumerate(means))
        lead = NEVER
        if self.request.sampling.label_sizes:
            lead = int(sum(mean[1] - mean[0] for mean in means))
        return Signs(m, counts, mixed, ones, lead)

    def _hypothesis_scores(self, ones: int, steps: Steps) -> HypothesisScores:
        """`ones` is the set of sites whose likelier label is 1."""
        ties = self.scores.ties
        sites = len(self.sites)
        order = slice(None, None, -1 if ties == "last" else 1)
        table = self._hypotheses[order, self._points]  # [rank, site]
        says_one = table @ (1 << np.arange(sites))  # A set of sites for each rank.
        misses = says_one ^ ones
        side = misses >> (sites - 1)
        ranks = np.argsort(side, kind="stable")
        shift = len(table).bit_length() + sites  # A penalty is: mistakes, rank, misses.
        if not ties:  # Under `Gibbs` any hypothesis may be drawn.
            reach = NEVER // 2
        elif self.request.schemes:
            reach = 2**shift  # One mistake.
        else:  # Every fit has the whole sample.
            reach = 0
        per_mistake = cast(MistakeSteps, steps.train).step
        if self.request.estimators:
            per_mistake += 1
        keys = steps.origin + steps.true[0] + steps.true_of_g[0]
        return HypothesisScores(
            steps=keys[order].copy(),
            per_mistake=per_mistake,
            sides=(ranks << sites) | misses[ranks],
            second_side=int(np.count_nonzero(side == 0)),
            penalties=scratch(0),
            sites=sites,
            shift=shift,
            rank_mask=2**shift - 1 if ties == "random" else 0,
            reach=reach,
            always=int(self._always_near_tie),
        )


def _signed(m: int, sites: int, mixed: int) -> int:
    """How many signed margins sum to at most m, if `mixed` sites have both labels."""
    return sum(
        2**k * math.comb(mixed, k) * math.comb(sites - mixed, j) * choose(m, k + j)
        for k in range(mixed + 1)
        for j in range(sites - mixed + 1)
    )
