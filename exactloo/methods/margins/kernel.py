"""The weights of one line of the walk, along which only the last site's margin changes.

Sets of sites are bit masks. The *front* is all sites but the last.
"""

from typing import Any, Final, NamedTuple, Protocol

from exactloo.arithmetic.arithmetic import Arithmetic, Mass, Masses
from exactloo.base.arrays import scratch
from exactloo.base.column import Array
from exactloo.jit.compiling import compiled, compiled_apart
from exactloo.methods.shared.recorder import Fit, times_coin
from exactloo.methods.shared.visitors import Visitor


class SiteTables(NamedTuple):
    major: Masses
    """`[site, count]`, as are the next two."""
    minor: Masses
    tilt: Masses
    scale: Masses


class Line(NamedTuple):
    arithmetic: Arithmetic
    tables: SiteTables
    margins: Array
    """`[site]`, without sign."""
    series: Masses
    """`[site, pairs]`."""
    sums: Array
    """`[set in the front]`: the sum of its margins."""
    tilts: Masses
    """`[set in the front]`: the scale times the tilts, if those sites are flipped."""
    products: Masses
    """`[set in the front, pairs]`: the product of its series. A spare row is for a set with the last site."""

    @classmethod
    def of(cls, arithmetic: Arithmetic, tables: SiteTables, sites: int, m: int) -> "Line":
        sets, terms, empty = 2 ** (sites - 1), m // 2 + 1, arithmetic.empty
        return cls(
            arithmetic,
            tables,
            scratch(sites),
            empty(sites, terms),
            scratch(sets),
            empty(sets),
            empty(sets + 1, terms),
        )

    @compiled
    def begin(self, pairs: int) -> None:
        """Tabulate the front's sets, for up to so many pairs, once its margins are in place."""
        self.tilts[0], self.products[0, 0] = self.tables.scale[0], self.arithmetic.one()
        for site in range(len(self.margins) - 1):
            margin, bit = self.margins[site], 1 << site
            self.expand(site, pairs)
            for others in range(bit):
                self.sums[others + bit] = self.sums[others] + margin
                self.tilts[others + bit] = self.tilts[others] * self.tables.tilt[site, margin]
                self.extend(others + bit, others, site, pairs)

    @compiled
    def expand(self, site: int, pairs: int) -> None:
        """Fill in a site's series."""
        margin = self.margins[site]
        for t in range(pairs + 1):
            self.series[site, t] = self.tables.major[site, t + margin] * self.tables.minor[site, t]

    @compiled
    def coefficient(self, others: int, site: int, pairs: int) -> Mass:
        """The weight of so many pairs on a set of the front and one more site."""
        if not others:
            return self.series[site, pairs]
        total = self.products[others, 0] * self.series[site, pairs]
        for t in range(pairs):
            total += self.products[others, pairs - t] * self.series[site, t]
        return total

    @compiled
    def extend(self, row: int, others: int, site: int, pairs: int) -> None:
        for t in range(pairs + 1):
            self.products[row, t] = self.coefficient(others, site, t)

    @compiled
    def row_of(self, sites: int, pairs: int) -> int:
        """The row of `products` for any set. If it has the last site, that is worked out now."""
        last = len(self.sums)
        if sites < last:
            return sites
        self.extend(last, sites - last, len(self.margins) - 1, pairs)
        return last

    @compiled
    def sum_of(self, sites: int) -> int:
        """The sum of the margins of any set."""
        last = len(self.margins) - 1
        return int(self.sums[sites & len(self.sums) - 1] + (sites >> last) * self.margins[last])


class NearTie(NamedTuple):
    flipped: int
    critical: int
    wrong: int
    """The sites whose margin the winner gets wrong."""
    pairs: int
    key: int
    """If every fit gave the winner."""


class NearTieRecorder(Protocol):
    """A record."""

    def margins_changed(self) -> None:
        """The unsigned margins have changed."""

    def record_near_tie(self, line: Line, tie: NearTie, tilt: Mass, total: Mass) -> None:
        """Record margins of probability `tilt * total`, where `total` sums over the places of the pairs."""


class DeterministicLoo(NamedTuple):
    """Leave-one-out without coins. Holding out an example that the winner gets wrong only helps it. Holding
    out one that it gets right overturns it, into a mistake, just at the critical sites. So

        loo mistakes = training mistakes + pairs at critical sites + margins there that the winner gets right.
    """

    accumulator: Any
    splits: Masses
    """`[critical, j]`: the weight of the ways to have j pairs at those sites, whatever the signs."""
    stamps: Array
    """`[critical]`: when its split was worked out. No set is empty, so `[0]` is the clock."""

    @compiled
    def margins_changed(self) -> None:
        self.stamps[0] += 1

    @compiled
    def record_near_tie(self, line: Line, tie: NearTie, tilt: Mass, total: Mass) -> None:
        critical, pairs = tie.critical, tie.pairs
        key = tie.key + line.sum_of(critical & ~tie.wrong)
        if not pairs:
            self.accumulator.accumulate(key, tilt * total)
            return
        if self.stamps[critical] != self.stamps[0]:
            self.stamps[critical] = self.stamps[0]
            inside, outside = (
                line.row_of(critical, pairs),
                line.row_of(len(self.stamps) - 1 - critical, pairs),
            )
            for j in range(pairs + 1):
                self.splits[critical, j] = line.products[inside, j] * line.products[outside, pairs - j]
        for j in range(pairs + 1):
            self.accumulator.accumulate(key + j, tilt * self.splits[critical, j])


class Representative(NamedTuple):
    """A count vector that stands for signed margins, with each site's examples on one of its points."""

    counts: Array
    points: Array
    """`[site]`."""
    ones: int

    @compiled
    def set_to(self, line: Line, flipped: int, pairs: int) -> None:
        for site in range(len(self.points)):
            x, y = self.points[site], (flipped ^ self.ones) >> site & 1
            self.counts[x, y], self.counts[x, 1 - y] = line.margins[site] + pairs, pairs
            pairs = 0


class AnyScheme(NamedTuple):
    """Any group that cannot tell where the pairs are: its own visitor sees one vector for all."""

    representative: Representative
    visitor: Visitor
    origin: int

    @compiled
    def margins_changed(self) -> None:
        pass

    @compiled
    def record_near_tie(self, line: Line, tie: NearTie, tilt: Mass, total: Mass) -> None:
        self.representative.set_to(line, tie.flipped, tie.pairs)
        self.visitor.visit(self.representative.counts, self.origin, tilt * total)


class RandomisedLoo(NamedTuple):
    """Leave-one-out with coins. A pair adds one mistake at most sites, and two coins at a critical one. Their
    law is summed over the places of the pairs; the group's visitor then adds the margins' own examples."""

    representative: Representative
    visitor: Any
    """`LooVisitor`, with a `CoinRecorder`."""
    laws: Masses
    """`[u, k]`: the weight of u pairs and k mistakes on the sites so far."""

    @compiled
    def margins_changed(self) -> None:
        pass

    @compiled
    def record_near_tie(self, line: Line, tie: NearTie, tilt: Mass, total: Mass) -> None:
        recorder, pairs = self.visitor.recorder, tie.pairs
        self.representative.set_to(line, tie.flipped, 0)
        self.visitor.fitter.load(self.representative.counts)
        calm = line.row_of(2 * len(line.sums) - 1 - tie.critical, pairs)
        for u in range(pairs + 1):
            for k in range(2 * u + 1):
                self.laws[u, k] = line.products[calm, u] if k == u else line.arithmetic.zero()
        recorder.coins.open()
        for site in range(len(line.margins)):
            if tie.critical >> site & 1:
                # After the last critical site, only the row for all pairs is read.
                self.add_site(line, site, pairs, 0 if tie.critical >> site > 1 else pairs)
        recorder.coins.adopt(2 * pairs)
        self.visitor.visit(self.representative.counts, recorder.steps.train.step * int(pairs), tilt)

    @compiled_apart
    def add_site(self, line: Line, site: int, pairs: int, fewest: int) -> None:
        """laws[u] = sum_v series[u - v] * coins^(u - v) * laws[v], by Horner's rule in the coins' own law."""
        law, laws = self.visitor.recorder.coins.law, self.laws
        (right, wrong), (other_right, other_wrong) = self.chances_at(site, 0), self.chances_at(site, 1)
        for u in range(pairs, fewest - 1, -1):
            law[0] = line.series[site, u] * laws[0, 0]
            for v in range(1, u + 1):
                times_coin(law, 2 * v - 2, right, wrong)
                times_coin(law, 2 * v - 1, other_right, other_wrong)
                for k in range(2 * v + 1):
                    law[k] += line.series[site, u - v] * laws[v, k]
            for k in range(2 * u + 1):
                laws[u, k] = law[k]
        for k in range(2 * pairs + 1):
            law[k] = laws[pairs, k]

    @compiled
    def chances_at(self, site: int, y: int) -> tuple[Mass, Mass]:
        x, weights = self.representative.points[site], self.visitor.weights
        winner = self.visitor.fitter.fit_with(self.representative.counts, x, y, -1, 0, weights)
        chances: tuple[Mass, Mass] = self.visitor.recorder.odds(x, y, Fit(winner, weights))
        return chances


NEVER: Final = 2**60
"""More than any score."""

# The columns of a summary; the last two have one for each side.
_FLIPPED: Final = 0
_BEST: Final = 1
_CRITICAL: Final = 3
SUMMARY_WIDTH: Final = 5


class HypothesisScores(NamedTuple):
    """The hypotheses."""

    misses: Array
    """`[rank]`: the sites where it errs on the likelier label."""
    steps: Array
    """`[rank]`: the key if every fit gives it, but for its mistakes."""
    per_mistake: int
    sides: Array
    """`[i]`: a hypothesis's misses in the front, its rank, and all its misses. Side 0 comes first."""
    second_side: int
    shift: int
    rank_mask: int
    """All rank bits if ties are random, and else 0."""
    reach: int
    """A rival scores at most `(best | rank_mask) + reach`."""
    always: int
    """A set that counts as critical regardless."""

    @compiled
    def best_of(self, side: int, line: Line, flipped: int) -> int:
        """The least score on a side, without the last site's mistakes."""
        best = 2 * NEVER
        for i in self.members(side):
            best = min(best, (line.sums[self.sides[i, 0] ^ flipped] << self.shift) + self.sides[i, 1])
        return best

    @compiled
    def critical_sites(self, side: int, line: Line, flipped: int, limit: int, winner: int) -> int:
        """The sites where a side's hypotheses that score up to the limit differ from the winner's misses."""
        critical = 0
        for i in self.members(side):
            score = (line.sums[self.sides[i, 0] ^ flipped] << self.shift) + self.sides[i, 1]
            critical |= self.sides[i, 2] ^ winner if score <= limit else 0
        return critical

    @compiled
    def members(self, side: int) -> range:
        return range(self.second_side if side else 0, len(self.sides) if side else self.second_side)

    @compiled
    def rank_of(self, score: int) -> int:
        return score & (1 << self.shift) - 1


class Signs(NamedTuple):
    """Which signed margins can occur."""

    m: int
    counts: Array
    """`[sites, n]`: in how many ways that many sites can have margins with a sum below n."""
    mixed: int
    """The sites that have both labels."""
    ones: int
    """The sites whose likelier label is 1."""
    lead: int
    """How many more examples have label 1 than label 0, or `NEVER` if that is free."""


def enumerate_margins(
    ranks: tuple[int, int, int],
    signs: Signs,
    scores: HypothesisScores,
    line: Line,
    summaries: Array,
    near_ties: NearTieRecorder,
    accumulator: Any,
    halt: Array,
) -> None:
    """Record the lines with these ranks, given as the arguments of a range."""
    last = len(line.margins) - 1
    for rank in range(ranks[0], ranks[1], ranks[2]):
        left = _place(line.margins, signs, rank)
        line.begin(left >> 1)
        patterns = _summarise(summaries, signs, scores, line)
        for pairs in range((left >> 1) + 1):
            line.margins[last] = margin = left - 2 * pairs
            line.expand(last, pairs)
            near_ties.margins_changed()
            total = line.coefficient(len(line.sums) - 1, last, pairs)
            for turned in range(2 if margin and signs.mixed >> last else 1):
                _record(
                    summaries[:patterns], turned, total, pairs, signs, scores, line, near_ties, accumulator
                )
            if halt[0]:
                return


@compiled
def _place(margins: Array, signs: Signs, rank: int) -> int:
    """Set the front's margins to those of this rank, and return how many examples they leave."""
    later, used = 0, signs.m
    for site in range(len(margins) - 1, 0, -1):
        while signs.counts[site, used] > rank:
            used -= 1
        rank -= signs.counts[site, used]
        margins[site] = later - used  # Overwritten for the last site.
        later = used
    margins[0] = later
    left = signs.m
    for site in range(len(margins) - 1):
        left -= margins[site]
    return left


@compiled
def _summarise(summaries: Array, signs: Signs, scores: HypothesisScores, line: Line) -> int:
    """Fill a row for each set of flipped sites in the front, and return their number."""
    flippable = 0
    for site in range(len(line.margins) - 1):
        flippable |= 1 << site & signs.mixed if line.margins[site] else 0
    flipped, row = flippable, 0
    while True:
        summaries[row, _FLIPPED] = flipped
        for side in range(2):
            best = scores.best_of(side, line, flipped)
            winner, limit = scores.misses[scores.rank_of(best)], (best | scores.rank_mask) + scores.reach
            summaries[row, _BEST + side] = best
            summaries[row, _CRITICAL + side] = (
                scores.critical_sites(side, line, flipped, limit, winner) | scores.always
            )
        row += 1
        if not flipped:
            return row
        flipped = flipped - 1 & flippable


@compiled
def _record(
    summaries: Array,
    turned: int,
    total: Any,
    pairs: int,
    signs: Signs,
    scores: HypothesisScores,
    line: Line,
    near_ties: NearTieRecorder,
    accumulator: Any,
) -> None:
    """Record the margins with each summary's signs in the front, and the last site flipped or not."""
    last = len(line.margins) - 1
    tilt = line.tables.tilt[last, turned * line.margins[last]]
    lost, tilted = line.margins[last] << scores.shift, tilt * total
    for row in range(len(summaries)):
        front = summaries[row, _FLIPPED]
        flipped = front | turned << last
        if signs.lead != NEVER and signs.lead != 2 * (line.sum_of(flipped ^ signs.ones) + pairs) - signs.m:
            continue
        # On the last site, the side `turned` is right and the other one wrong.
        right, wrong = summaries[row, _BEST + turned], summaries[row, _BEST + 1 - turned] + lost
        best, side = min(right, wrong), turned if right < wrong else 1 - turned
        rank, limit = scores.rank_of(best), (best | scores.rank_mask) + scores.reach
        critical, winner = summaries[row, _CRITICAL + side], scores.misses[rank]
        if max(right, wrong) <= limit:
            critical |= scores.critical_sites(
                1 - side, line, front, limit - (lost if right < wrong else 0), winner
            )
        key = int(scores.steps[rank]) + scores.per_mistake * int((best >> scores.shift) + pairs)
        if critical:
            tie = NearTie(flipped, critical, winner ^ flipped, pairs, key)
            near_ties.record_near_tie(line, tie, line.tilts[front] * tilt, total)
        else:
            accumulator.accumulate(key, line.tilts[front] * tilted)
