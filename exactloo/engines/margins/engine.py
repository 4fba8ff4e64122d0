"""Setting up the margins method, and its cost."""

import math
from fractions import Fraction
from functools import cached_property
from typing import Any, Final, cast

import numpy as np

from exactloo.base.column import Array
from exactloo.base.counting import choose, compositions
from exactloo.base.scratch import scratch
from exactloo.engines.engine import Refusal, require_mistakes
from exactloo.engines.enumeration import Enumeration, Size
from exactloo.engines.fitters import Scoring, by_point
from exactloo.engines.keys import MistakeSteps, Steps
from exactloo.engines.margins.disputes import Dispute, Overturning, Revisiting, Stand, Tossing
from exactloo.engines.margins.kernel import NEVER, SUMMARY_WIDTH, Rivalry, Signs, walk_margins
from exactloo.engines.margins.line import Line, Tables
from exactloo.engines.rounds import Calls, Desk
from exactloo.engines.sampling import Part, parts_of
from exactloo.engines.sizes import tossed_pairs_nanoseconds
from exactloo.engines.visitors import LeavingOut, fits_per_visit, visitors
from exactloo.model.groups import Change, HeldOut, LeaveOneOut
from exactloo.model.learners.learner import Listed
from exactloo.model.request import Request
from exactloo.model.statistics import (
    CHANGED_POINTS,
    TRAINING_ERROR,
)
from exactloo.numerics.arithmetic import Arithmetic

_MOST_SITES: Final = 16


class Margins(Enumeration):
    name = "margins"
    kernel = walk_margins

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        if request.fitting.scores is None:
            raise Refusal("it needs a learner that sees only the mistakes of a few hypotheses, as ERM does")
        require_mistakes(request)
        if len(request.problem.labels) != 2:
            raise Refusal(f"it needs two labels, and the problem has {len(request.problem.labels)}")
        if isinstance(request.group, HeldOut) and not isinstance(request.group, LeaveOneOut):
            raise Refusal("it holds out one example at a time")
        self.scores, self.parts = request.fitting.scores, parts_of(request)
        self.candidates = Listed(table := self.scores.hypotheses())
        sites: dict[bytes, list[int]] = {}
        self._present = {(x, y) for x, y, _ in request.cells}
        for x in sorted({x for x, _ in self._present}):
            sites.setdefault(table[:, x].tobytes(), []).append(x)
            if len(sites) > _MOST_SITES:
                raise Refusal(f"it needs hypotheses that tell at most {_MOST_SITES} kinds of point apart")
        self.sites = sorted(sites.values(), key=self._is_mixed)

    def _is_mixed(self, site: list[int]) -> bool:
        return all(any((x, y) in self._present for x in site) for y in range(2))

    @cached_property
    def _always_disputed(self) -> bool:
        """Whether the key can vary although every fit agrees with the winner on every site."""
        statistics, request = self.request.statistics, self.request
        unseen = CHANGED_POINTS in statistics and not all(map(any, request.problem.weights))
        return isinstance(request.group, Change) and (unseen or TRAINING_ERROR in statistics)

    def units(self) -> list[int]:
        return [compositions(sum(pool.size for pool in part.pools), len(self.sites)) for part in self.parts]

    def cut(self, units: int, piece: int, pieces: int) -> range:
        return range(piece, units, pieces)  # Lines differ widely in work, so each chunk has some of all.

    def size(self) -> Size:
        request, m, sites, hypotheses = self.request, self.request.m, len(self.sites), self.scores.size
        mixed, lines, sets = sum(map(self._is_mixed, self.sites)), sum(self.units()), 2 ** (sites - 1)
        patterns = len(self.parts) * _signed(m, sites - 1, max(mixed - 1, 0))
        walked = len(self.parts) * (_signed(m, sites, mixed) + patterns) // 2
        steps = walked // (1 + math.isqrt(m) * bool(request.class_sizes)) + 1
        pairs = m // (2 * sites + 2) + 1  # In an average vector.
        nanoseconds = lines * (m + sets * (6 + pairs * pairs // 2 * (sites > 2)) + pairs * pairs * 3)
        nanoseconds += patterns * (10 + hypotheses) + walked * 4
        # A vector has a critical site about as often as one of the sites' margins is 0 or 1.
        rarity = 1 if self._always_disputed or not self.scores.ties else 1 + m // (2 * sites * sites)
        visit = hypotheses * len(request.problem.points) + sum(fits_per_visit(request, 1)) * (
            3 + hypotheses // 2
        )
        if isinstance(request.group, LeaveOneOut) and request.fitting.most_tied == 1:
            visit = 6 + 3 * pairs + pairs * pairs // sets
        elif isinstance(request.group, LeaveOneOut):
            visit += 30 * sites * (1 + hypotheses // 3) + m * m // (2 * sites * sites)
            visit += pairs * pairs * (4 + pairs * sites // rarity)
        elif request.fitting.most_tied == 1:
            visit *= 2 * (request.group is not None)
        else:
            visit += tossed_pairs_nanoseconds(request) if request.group else 20 * hypotheses
        nanoseconds += steps * visit * (1 if self.scores.ties else 3) // rarity
        laws = m * m // 2 if request.fitting.most_tied != 1 and isinstance(request.group, HeldOut) else 0
        return Size(steps, nanoseconds, (3 * sites * len(self.parts) + 2 * sets) * (m + 1) + laws)

    def calls(self, part: int, arithmetic: Arithmetic) -> Calls:
        request, sites, pools = self.request, len(self.sites), self.parts[part].pools
        means, sizes = self._means(self.parts[part]), [pool.size for pool in pools]
        m, ones = sum(sizes), sum((mean[1] > mean[0]) << site for site, mean in enumerate(means))
        tables = Tables(
            arithmetic.poisson([max(mean) for mean in means], m + 1),
            arithmetic.poisson([min(mean) for mean in means], m // 2 + 1),
            arithmetic.powers([min(mean) / (max(mean) or 1) for mean in means], m + 1),
            arithmetic.scale(self.parts[part].share, sizes),
        )
        counts = np.ones((sites, m + 1), np.int64)
        counts[0, 0] = 0
        for site in range(1, sites):
            counts[site] = np.cumsum(counts[site - 1])
        lead = int(sum(mean[1] - mean[0] for mean in means)) if request.class_sizes else NEVER
        signs = Signs(m, counts, sum(all(mean) << site for site, mean in enumerate(means)), ones, lead)
        rivalry, labels = self._rivalry(ones, self.steps), by_point(self.scores)
        visitor, points = visitors(request, self.parts[part], arithmetic), self._points

        def dispute(desk: Desk) -> Dispute:
            if request.fitting.most_tied == 1 and not isinstance(request.group, Change):
                return Overturning(
                    desk.ledger.tally, arithmetic.empty(2**sites, m // 2 + 1), scratch(2**sites)
                )
            stand = Stand(scratch(*request.problem.shape), points, ones)
            visiting = visitor(desk.ledger, Scoring.of(self.scores, labels), desk.dtype)
            if request.group is not None and isinstance(visiting, LeavingOut):
                return Tossing(stand, visiting, arithmetic.empty(m // 2 + 1, m + 1))
            return Revisiting(stand, visiting, self.steps.origin)

        def arguments(desk: Desk) -> tuple[Any, ...]:
            ranks = desk.ranks.start, desk.ranks.stop, desk.ranks.step
            line, summaries = Line.of(arithmetic, tables, sites, m), scratch(2 ** (sites - 1), SUMMARY_WIDTH)
            return ranks, signs, rivalry, line, summaries, dispute(desk), desk.ledger.tally, desk.halt

        return arguments

    @property
    def _points(self) -> Array:
        return np.array([site[0] for site in self.sites])

    def _means(self, part: Part) -> list[list[Fraction]]:
        """`[site][label]`: the expected number of examples."""
        means = [[Fraction(0), Fraction(0)] for _ in self.sites]
        of_point = {x: mean for site, mean in zip(self.sites, means, strict=True) for x in site}
        for pool in part.pools:
            for (x, y, _), mean in zip(pool.cells, pool.means(pool.size), strict=True):
                of_point[x][y] += mean
        return means

    def _rivalry(self, ones: int, steps: Steps) -> Rivalry:
        ties, group, last = self.scores.ties, self.request.group, len(self.sites) - 1
        assert isinstance(self.candidates, Listed)
        order = slice(None, None, -1 if ties == "last" else 1)
        misses = self.candidates.hypotheses[order, self._points] @ (1 << np.arange(last + 1)) ^ ones
        ranks, shift = np.argsort(misses >> last, kind="stable"), len(misses).bit_length()
        return Rivalry(
            misses,
            (steps.origin + steps.true[0] + steps.true_of_g[0])[order].copy(),
            cast(MistakeSteps, steps.train).step + isinstance(group, HeldOut),
            np.stack([misses[ranks] & 2**last - 1, ranks, misses[ranks]], axis=1),
            int(np.count_nonzero(misses >> last == 0)),
            shift,
            2**shift - 1 if ties == "random" else 0,
            NEVER // 2 if ties is None else 0 if group is None else 2**shift,
            int(self._always_disputed),
        )


def _signed(m: int, sites: int, mixed: int) -> int:
    """The signed margins with a sum up to m, on so many sites, of which `mixed` have both labels."""
    return sum(
        2**k * math.comb(mixed, k) * math.comb(sites - mixed, j) * choose(m, k + j)
        for k in range(mixed + 1)
        for j in range(sites - mixed + 1)
    )
