"""The margins method: which requests it serves, what they cost, and the tables of its
kernel."""

import math
from fractions import Fraction
from functools import cached_property
from typing import Any, Final, cast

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
from exactloo.methods.shared.method import Refusal, require_mistakes
from exactloo.methods.shared.sizes import tossed_pairs_nanoseconds
from exactloo.methods.shared.strata import Part, parts_of
from exactloo.methods.shared.visitors import (
    LooVisitor,
    ScoreFitter,
    by_point,
    fits_per_visit,
    visitors,
)
from exactloo.model.learners.learner import Listed
from exactloo.model.request import Request
from exactloo.model.schemes import Change, HeldOut, LeaveOneOut
from exactloo.model.scope import ON_A_PROBLEM, Scope
from exactloo.model.statistics import CHANGED_POINTS, TRAINING_ERROR

_MOST_SITES: Final = 16


class InterleavedPass(Pass):
    """Lines differ widely in work, so each chunk has lines from the whole range."""

    def cut(self, part: int, piece: int) -> range:
        return range(piece, self.rank_counts[part], self.pieces)


class Margins(Enumeration):
    name = "margins"
    kernel = enumerate_margins
    scope = Scope({LeaveOneOut, Change}, ON_A_PROBLEM)

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        require_mistakes(request)
        if request.spec.scores is None:
            raise Refusal(
                "it needs a learner that sees only the mistakes of a few hypotheses, "
                "as ERM does"
            )
        if len(request.problem.labels) != 2:
            raise Refusal(
                "it needs two labels, and the problem has "
                f"{len(request.problem.labels)}"
            )
        self.scores = request.spec.scores
        self.parts = parts_of(request)
        self.candidates = Listed(table := self.scores.hypotheses())
        sites: dict[bytes, list[int]] = {}
        self._present = {(x, y) for x, y, _ in request.cells}
        for x in sorted({x for x, _ in self._present}):
            sites.setdefault(table[:, x].tobytes(), []).append(x)
            if len(sites) > _MOST_SITES:
                raise Refusal(
                    f"it needs hypotheses that tell at most {_MOST_SITES} kinds of "
                    "point apart"
                )
        self.sites = sorted(sites.values(), key=self._is_mixed)

    def _is_mixed(self, site: list[int]) -> bool:
        """Whether both labels occur at the site."""
        return all(any((x, y) in self._present for x in site) for y in range(2))

    @cached_property
    def _always_near_tie(self) -> bool:
        """Whether the key can vary although every fit agrees with the winner on every
        site."""
        statistics = self.request.statistics
        request = self.request
        unseen = CHANGED_POINTS in statistics and not all(
            map(any, request.problem.weights)
        )
        return isinstance(request.scheme, Change) and (
            unseen or TRAINING_ERROR in statistics
        )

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
        request = self.request
        m = self.request.m
        sites = len(self.sites)
        hypotheses = self.scores.size
        mixed = sum(map(self._is_mixed, self.sites))
        lines = sum(self.rank_counts())
        sets = 2 ** (sites - 1)
        patterns = len(self.parts) * _signed(m, sites - 1, max(mixed - 1, 0))
        enumerated = len(self.parts) * (_signed(m, sites, mixed) + patterns) // 2
        steps = 1 + (
            enumerated // (1 + math.isqrt(m)) if request.class_sizes else enumerated
        )
        pairs = m // (2 * sites + 2) + 1  # In an average vector.
        product = pairs * pairs // 2 if sites > 2 else 0
        nanoseconds = lines * (m + sets * (6 + product) + pairs * pairs * 3)
        nanoseconds += patterns * (10 + hypotheses) + enumerated * 4
        # A vector has a critical site about as often as one of the sites' margins is 0
        # or 1.
        rarity = (
            1
            if self._always_near_tie or not self.scores.ties
            else 1 + m // (2 * sites * sites)
        )
        visit = hypotheses * len(request.problem.points) + sum(
            fits_per_visit(request, 1)
        ) * (3 + hypotheses // 2)
        if isinstance(request.scheme, LeaveOneOut) and request.spec.most_tied == 1:
            visit = 6 + 3 * pairs + pairs * pairs // sets
        elif isinstance(request.scheme, LeaveOneOut):
            visit += 30 * sites * (1 + hypotheses // 3) + m * m // (2 * sites * sites)
            visit += pairs * pairs * (4 + pairs * sites // rarity)
        elif request.spec.most_tied == 1:
            visit = 2 * visit if request.scheme else 0
        else:
            visit += (
                tossed_pairs_nanoseconds(request) if request.scheme else 20 * hypotheses
            )
        nanoseconds += steps * visit * (1 if self.scores.ties else 3) // rarity
        laws = (
            m * m // 2
            if request.spec.most_tied != 1 and isinstance(request.scheme, HeldOut)
            else 0
        )
        return Size(
            steps,
            nanoseconds,
            (3 * sites * len(self.parts) + 2 * sets) * (m + 1) + laws,
        )

    def argument_maker(self, part: int, arithmetic: Arithmetic) -> ArgumentMaker:
        request = self.request
        sites = len(self.sites)
        strata = self.parts[part].strata
        means = self._means(self.parts[part])
        sizes = [stratum.size for stratum in strata]
        m = sum(sizes)
        ones = sum((mean[1] > mean[0]) << site for site, mean in enumerate(means))
        tables = SiteTables(
            arithmetic.poisson([max(mean) for mean in means], m + 1),
            arithmetic.poisson([min(mean) for mean in means], m // 2 + 1),
            arithmetic.powers([min(mean) / (max(mean) or 1) for mean in means], m + 1),
            arithmetic.scale(self.parts[part].share, sizes),
        )
        counts = np.ones((sites, m + 1), np.int64)
        counts[0, 0] = 0
        for site in range(1, sites):
            counts[site] = np.cumsum(counts[site - 1])
        lead = (
            int(sum(mean[1] - mean[0] for mean in means))
            if request.class_sizes
            else NEVER
        )
        signs = Signs(
            m,
            counts,
            sum(all(mean) << site for site, mean in enumerate(means)),
            ones,
            lead,
        )
        scores = self._hypothesis_scores(ones, self.tally.steps)
        labels = by_point(self.scores)
        visitor = visitors(request, self.parts[part], arithmetic)
        points = self._points

        def near_ties(workspace: Workspace) -> NearTieRecorder:
            if request.spec.most_tied == 1 and not isinstance(request.scheme, Change):
                return DeterministicLoo(
                    workspace.recorder.accumulator,
                    arithmetic.empty(2**sites, m // 2 + 1),
                    scratch(2**sites),
                )
            representative = Representative(
                scratch(*request.problem.shape), points, ones
            )
            visiting = visitor(
                workspace.recorder, ScoreFitter.of(self.scores, labels), workspace.dtype
            )
            if request.scheme is not None and isinstance(visiting, LooVisitor):
                return RandomisedLoo(
                    representative, visiting, arithmetic.empty(m // 2 + 1, m + 1)
                )
            return AnyScheme(representative, visiting, self.tally.steps.origin)

        def arguments(workspace: Workspace) -> tuple[Any, ...]:
            ranks = workspace.ranks.start, workspace.ranks.stop, workspace.ranks.step
            line = Line.of(arithmetic, tables, sites, m)
            summaries = scratch(2 ** (sites - 1), SUMMARY_WIDTH)
            return (
                ranks,
                signs,
                scores._replace(penalties=scratch(len(scores.sides))),
                line,
                summaries,
                near_ties(workspace),
                workspace.recorder.accumulator,
                workspace.halt,
            )

        return arguments

    @property
    def _points(self) -> Array:
        """`[site]`: one of its points."""
        return np.array([site[0] for site in self.sites])

    def _means(self, part: Part) -> list[list[Fraction]]:
        """`[site][label]`: the expected number of examples."""
        means = [[Fraction(0), Fraction(0)] for _ in self.sites]
        of_point = {
            x: mean for site, mean in zip(self.sites, means, strict=True) for x in site
        }
        for stratum in part.strata:
            for (x, y, _), mean in zip(
                stratum.cells, stratum.means(stratum.size), strict=True
            ):
                of_point[x][y] += mean
        return means

    def _hypothesis_scores(self, ones: int, steps: Steps) -> HypothesisScores:
        """`ones` is the set of sites whose likelier label is 1."""
        ties = self.scores.ties
        scheme = self.request.scheme
        last = len(self.sites) - 1
        assert isinstance(self.candidates, Listed)
        order = slice(None, None, -1 if ties == "last" else 1)
        misses = (
            self.candidates.hypotheses[order, self._points] @ (1 << np.arange(last + 1))
            ^ ones
        )
        ranks = np.argsort(misses >> last, kind="stable")
        shift = len(misses).bit_length() + last + 1
        # Without a scheme, every fit has the whole sample.
        one_example = 2**shift if scheme else 0
        return HypothesisScores(
            steps=(steps.origin + steps.true[0] + steps.true_of_g[0])[order].copy(),
            per_mistake=cast(MistakeSteps, steps.train).step
            + (1 if isinstance(scheme, HeldOut) else 0),
            sides=ranks << last + 1 | misses[ranks],
            second_side=int(np.count_nonzero(misses >> last == 0)),
            penalties=scratch(0),
            sites=last + 1,
            shift=shift,
            rank_mask=2**shift - 1 if ties == "random" else 0,
            reach=one_example
            if ties
            else NEVER // 2,  # Under Gibbs any hypothesis may be drawn.
            always=int(self._always_near_tie),
        )


def _signed(m: int, sites: int, mixed: int) -> int:
    """How many signed margins have a sum up to m, on this many sites, of which `mixed`
    have both labels."""
    return sum(
        2**k * math.comb(mixed, k) * math.comb(sites - mixed, j) * choose(m, k + j)
        for k in range(mixed + 1)
        for j in range(sites - mixed + 1)
    )
