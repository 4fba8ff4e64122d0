"""The margins kernel, for two labels and a learner that sees its hypotheses' mistakes.

Points that no hypothesis tells apart form a *site*. At a site s the sample has t_s
*pairs* of examples with opposite labels, and a *margin* of a_s more examples with one
label. Every hypothesis makes exactly one mistake on a pair, so all fits depend on the
signed margins alone, and there are far fewer of those than count vectors. With T = (m -
sum a_s) / 2 pairs in all, the signed margins have the probability

    scale * prod_s tilt_s * [z^T] prod_s series_s(z),

    series_s(z) = sum_t major_s[t + a_s] minor_s[t] z^t.

Here `major` and `minor` are the Poisson terms of the site's likelier and rarer label. A
site is *flipped* if its margin has the rarer label. Then `tilt` is (minor mean / major
mean)^a_s, and otherwise 1. This is the formula of docs/mathematics.md, with the series
made independent of the signs.

A site is *critical* if some hypothesis differs there from the winner, and one example
more or less could make that hypothesis win. Margins with a critical site are a *near
tie*. Without one, every fit of the scheme gives the winner, and the key is known at
once. Near ties are rare, and go to a `NearTieRecorder`.

The *front* is all sites but the last. The kernel takes the front's unsigned margins one
*line* at a time, so that their series are multiplied once for all margins of the last
site and all signs. A set of sites is a bit mask.
"""

from typing import Any, Final, NamedTuple, Protocol

from exactloo.arithmetic.interface import Arithmetic, Mass, Masses
from exactloo.base.arrays import scratch
from exactloo.base.column import Array
from exactloo.jit.compiling import compiled, compiled_apart
from exactloo.methods.shared.recorder import Fitted, times_coin
from exactloo.methods.shared.visitors import Visitor


class SiteTables(NamedTuple):
    """The constants of the formula above. Threads share them."""

    major: Masses
    """`[site, count]`, as are the next two."""
    minor: Masses
    tilt: Masses
    scale: Masses
    """`[0]`: the factor that turns a product of Poisson terms into a probability."""


class Line(NamedTuple):
    """The products of series on the current line, for each set of the front's sites."""

    arithmetic: Arithmetic
    tables: SiteTables
    margins: Array
    """`[site]`: its margin, without sign."""
    series: Masses
    """`[site, pairs]`: the coefficients of the site's series."""
    sums: Array
    """`[set in the front]`: the sum of its margins."""
    tilts: Masses
    """`[set in the front]`: the scale times the tilts, if those sites are flipped."""
    products: Masses
    """`[set in the front, pairs]`: the product of its series. A spare row serves sets
    with the last site."""

    @classmethod
    def of(
        cls, arithmetic: Arithmetic, tables: SiteTables, sites: int, m: int
    ) -> "Line":
        sets = 2 ** (sites - 1)
        terms = m // 2 + 1
        return cls(
            arithmetic,
            tables,
            margins=scratch(sites),
            series=arithmetic.empty(sites, terms),
            sums=scratch(sets),
            tilts=arithmetic.empty(sets),
            products=arithmetic.empty(sets + 1, terms),
        )

    @compiled
    def begin(self, pairs: int) -> None:
        """Tabulate the front's sets, for up to this many pairs, from its margins."""
        self.tilts[0] = self.tables.scale[0]
        self.products[0, 0] = self.arithmetic.one()
        for site in range(len(self.margins) - 1):
            margin = self.margins[site]
            bit = 1 << site
            self.expand(site, pairs)
            for others in range(bit):
                self.sums[others + bit] = self.sums[others] + margin
                tilt = self.tables.tilt[site, margin]
                self.tilts[others + bit] = self.tilts[others] * tilt
                self.extend(others + bit, others, site, pairs)

    @compiled
    def expand(self, site: int, pairs: int) -> None:
        """Fill in a site's series."""
        margin = self.margins[site]
        for t in range(pairs + 1):
            major = self.tables.major[site, t + margin]
            self.series[site, t] = major * self.tables.minor[site, t]

    @compiled
    def coefficient(self, others: int, site: int, pairs: int) -> Mass:
        """[z^pairs] of the product of the series of a front set and one more site."""
        if not others:
            return self.series[site, pairs]
        total = self.products[others, 0] * self.series[site, pairs]
        for t in range(pairs):
            total += self.products[others, pairs - t] * self.series[site, t]
        return total

    @compiled
    def extend(self, row: int, others: int, site: int, pairs: int) -> None:
        """Fill a row of `products` for the set `others` with one more site."""
        for t in range(pairs + 1):
            self.products[row, t] = self.coefficient(others, site, t)

    @compiled
    def row_of(self, sites: int, pairs: int) -> int:
        """The row of `products` for any set. With the last site, it is filled now."""
        last = len(self.sums)
        if sites < last:
            return sites
        self.extend(last, sites - last, len(self.margins) - 1, pairs)
        return last

    @compiled
    def sum_of(self, sites: int) -> int:
        """The sum of the margins of any set."""
        last = len(self.margins) - 1
        in_front = sites & (len(self.sums) - 1)
        has_last = sites >> last
        return int(self.sums[in_front] + has_last * self.margins[last])


class NearTie(NamedTuple):
    """Signed margins on which one example could change the winner.

    The first three fields are sets of sites.
    """

    flipped: int
    critical: int
    wrong: int
    """The sites whose margin has the label that the winner does not predict."""
    pairs: int
    key: int
    """The key if every fit gave the winner."""


class NearTieRecorder(Protocol):
    """Records a near tie. The scheme and the learner pick one of three classes."""

    def margins_changed(self) -> None:
        """Forget what was kept, since the unsigned margins have changed."""

    def record_near_tie(
        self, line: Line, tie: NearTie, tilt: Mass, total: Mass
    ) -> None:
        """Record margins of mass `tilt * total`. `total` sums over the pairs' sites."""


class DeterministicLoo(NamedTuple):
    """The `NearTieRecorder` for leave-one-out without coins.

    Holding out an example that the winner gets wrong only widens the winner's lead, so
    that example is a mistake. Holding out one that the winner gets right makes another
    hypothesis win, and err on it, just at the critical sites. So

        loo mistakes = training mistakes + pairs at critical sites
            + margins at critical sites that the winner gets right.
    """

    accumulator: Any
    splits: Masses
    """`[critical, j]`: the weight of having j of the pairs at those sites. It holds for
    all signs."""
    stamps: Array
    """`[critical]`: the time at which its split was computed. The empty set's entry is
    the clock."""

    @compiled
    def margins_changed(self) -> None:
        self.stamps[0] += 1

    @compiled
    def record_near_tie(
        self, line: Line, tie: NearTie, tilt: Mass, total: Mass
    ) -> None:
        critical = tie.critical
        pairs = tie.pairs
        key = tie.key + line.sum_of(critical & ~tie.wrong)
        if not pairs:
            self.accumulator.accumulate(key, tilt * total)
            return
        if self.stamps[critical] != self.stamps[0]:
            self.stamps[critical] = self.stamps[0]
            inside = line.row_of(critical, pairs)
            outside = line.row_of(len(self.stamps) - 1 - critical, pairs)
            for j in range(pairs + 1):
                elsewhere = line.products[outside, pairs - j]
                self.splits[critical, j] = line.products[inside, j] * elsewhere
        for j in range(pairs + 1):
            self.accumulator.accumulate(key + j, tilt * self.splits[critical, j])


class Representative(NamedTuple):
    """A count vector that stands for signed margins.

    One point of each site has that site's examples, and the first site has all pairs.
    """

    counts: Array
    points: Array
    """`[site]`: that point."""
    ones: int
    """The sites whose likelier label is 1."""

    @compiled
    def set_to(self, line: Line, flipped: int, pairs: int) -> None:
        for site in range(len(self.points)):
            x = self.points[site]
            y = ((flipped ^ self.ones) >> site) & 1
            self.counts[x, y] = line.margins[site] + pairs
            self.counts[x, 1 - y] = pairs
            pairs = 0


class AnyScheme(NamedTuple):
    """The `NearTieRecorder` if the pairs' sites do not matter: it visits one vector."""

    representative: Representative
    visitor: Visitor
    origin: int

    @compiled
    def margins_changed(self) -> None:
        pass

    @compiled
    def record_near_tie(
        self, line: Line, tie: NearTie, tilt: Mass, total: Mass
    ) -> None:
        self.representative.set_to(line, tie.flipped, tie.pairs)
        self.visitor.visit(self.representative.counts, self.origin, tilt * total)


class RandomisedLoo(NamedTuple):
    """The `NearTieRecorder` for leave-one-out with coins.

    A pair adds one mistake at a site that is not critical, and two coins at a critical
    one. The law of all these mistakes is summed over the places of the pairs. A
    `LooVisitor` then adds the coins of the margins' own examples.
    """

    representative: Representative
    visitor: Any
    """`LooVisitor`, with a `CoinRecorder`."""
    laws: Masses
    """`[u, k]`: the weight of u pairs and k mistakes on the sites so far."""

    @compiled
    def margins_changed(self) -> None:
        pass

    @compiled
    def record_near_tie(
        self, line: Line, tie: NearTie, tilt: Mass, total: Mass
    ) -> None:
        recorder = self.visitor.recorder
        pairs = tie.pairs
        self.representative.set_to(line, tie.flipped, 0)
        self.visitor.fitter.load(self.representative.counts)
        all_sites = 2 * len(line.sums) - 1
        settled = line.row_of(all_sites - tie.critical, pairs)
        for u in range(pairs + 1):
            for k in range(2 * u + 1):
                self.laws[u, k] = line.arithmetic.zero()
            self.laws[u, u] = line.products[settled, u]
        recorder.coins.open()
        for site in range(len(line.margins)):
            from_here = tie.critical >> site
            if from_here & 1:
                # After the last critical site, only the row for all pairs is read.
                fewest = 0 if from_here > 1 else pairs
                self.add_site(line, site, pairs, fewest)
        recorder.coins.adopt(2 * pairs)
        key = recorder.steps.train.step * int(pairs)
        self.visitor.visit(self.representative.counts, key, tilt)

    @compiled_apart
    def add_site(self, line: Line, site: int, pairs: int, fewest: int) -> None:
        """Multiply `laws` by a critical site, for u from `pairs` down to `fewest`:

            laws[u] = sum_v series[u - v] * coins^(u - v) * laws[v],  by Horner's rule.

        Here `coins` is the polynomial of one pair's two coins. `laws[pairs]` is left in
        the coins' law too.
        """
        law = self.visitor.recorder.coins.law
        laws = self.laws
        right, wrong = self.chances_at(site, 0)
        other_right, other_wrong = self.chances_at(site, 1)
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
        """The chances that such a left-out example is predicted right, and wrong."""
        x = self.representative.points[site]
        counts = self.representative.counts
        weights = self.visitor.weights
        fit = Fitted(
            self.visitor.fitter.fit_with(counts, x, y, -1, 0, weights), weights
        )
        chances: tuple[Mass, Mass] = self.visitor.recorder.odds(x, y, fit)
        return chances


NEVER: Final = 2**60
"""More than any penalty."""

# A row of `summaries` holds a set of flipped sites in the front, then each side's best
# penalty under those signs, and then the sites that are critical within each side.
_FLIPPED: Final = 0
_BEST: Final = 1
_CRITICAL: Final = 3
SUMMARY_WIDTH: Final = 5


class HypothesisScores(NamedTuple):
    """The hypotheses, ranked in the order in which they win ties.

    A hypothesis's *misses* are the sites where it predicts the rarer label. Its
    *penalty* packs three numbers: its mistakes on the margins in the highest bits, then
    its rank, and then its misses. So the least penalty wins, and names the winner's
    misses too.

    A *side* is half of the hypotheses: side 0 predicts the likelier label at the last
    site, and side 1 the rarer label. The last margin adds the same to all penalties of
    a side, so each side's best is found once for a whole line.
    """

    steps: Array
    """`[rank]`: the key of a sample on which every fit gives this hypothesis, before
    its mistakes are added."""
    per_mistake: int
    """What each training mistake then adds to the key."""
    sides: Array
    """`[i]`: a hypothesis's penalty without mistakes. Side 0 comes first."""
    second_side: int
    """Where side 1 starts in `sides`."""
    penalties: Array
    """`[i]`: scratch, which `best_of` fills."""
    sites: int
    shift: int
    """The bits of a penalty below its mistakes."""
    rank_mask: int
    """All those bits if ties are random, and else 0."""
    reach: int
    """One example can make a hypothesis win only if its penalty is at most `(best |
    rank_mask) + reach`."""
    always: int
    """A set of sites that is critical on all margins: 1 to send every sample to the
    visitor, and else 0."""

    @compiled
    def best_of(self, side: int, line: Line, flipped: int) -> int:
        """Fill a side's `penalties`, without the last site, and return the least."""
        best = 2 * NEVER
        front = len(line.sums) - 1
        for i in self.members(side):
            mistakes = line.sums[(self.sides[i] ^ flipped) & front]
            penalty = (mistakes << self.shift) + self.sides[i]
            self.penalties[i] = penalty
            best = min(best, penalty)
        return best

    @compiled
    def critical_sites(self, side: int, limit: int, winner: int) -> int:
        """The sites where a side's `penalties` up to `limit` differ from `winner`."""
        differences = 0
        for i in self.members(side):
            penalty = self.penalties[i]
            differences |= penalty ^ winner if penalty <= limit else 0  # A select.
        return self.misses_of(differences)

    @compiled
    def members(self, side: int) -> range:
        start = self.second_side if side else 0
        stop = len(self.sides) if side else self.second_side
        return range(start, stop)

    @compiled
    def rank_of(self, penalty: int) -> int:
        return (penalty & ((1 << self.shift) - 1)) >> self.sites

    @compiled
    def misses_of(self, penalty: int) -> int:
        return penalty & ((1 << self.sites) - 1)


class Signs(NamedTuple):
    """Which signed margins can occur, and how the lines are numbered."""

    m: int
    counts: Array
    """`[sites, n]`: in how many ways that many sites can have unsigned margins with a
    sum below n."""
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
    """Record all signed margins on the lines whose ranks are `range(*ranks)`."""
    last = len(line.margins) - 1
    for rank in range(ranks[0], ranks[1], ranks[2]):
        left = _place(line.margins, signs, rank)
        line.begin(left >> 1)
        rows = _summarise(summaries, signs, scores, line)
        for pairs in range((left >> 1) + 1):
            margin = left - 2 * pairs
            line.margins[last] = margin
            line.expand(last, pairs)
            near_ties.margins_changed()
            total = line.coefficient(len(line.sums) - 1, last, pairs)
            may_flip = margin > 0 and signs.mixed >> last > 0
            for last_flipped in range(1 + int(may_flip)):
                _record(
                    summaries[:rows],
                    last_flipped,
                    total,
                    pairs,
                    signs,
                    scores,
                    line,
                    near_ties,
                    accumulator,
                )
            if halt[0]:
                return


@compiled
def _place(margins: Array, signs: Signs, rank: int) -> int:
    """Set the front's margins to those of this rank, and return the examples left over.

    Lines are ranked by the sum of all margins in the front, then by that sum without
    the front's last site, and so on.
    """
    # The sums of the margins up to this site, with it and without.
    with_site = 0
    before = signs.m
    for site in range(len(margins) - 1, 0, -1):
        while signs.counts[site, before] > rank:
            before -= 1
        rank -= signs.counts[site, before]
        # The last site is not in the front: its entry is set later.
        margins[site] = with_site - before
        with_site = before
    margins[0] = with_site
    left = signs.m
    for site in range(len(margins) - 1):
        left -= margins[site]
    return left


@compiled
def _summarise(
    summaries: Array, signs: Signs, scores: HypothesisScores, line: Line
) -> int:
    """Fill a row for each set of flipped sites in the front. Returns their number."""
    flippable = 0
    for site in range(len(line.margins) - 1):
        if line.margins[site]:
            flippable |= (1 << site) & signs.mixed
    flipped = flippable
    row = 0
    while True:
        summaries[row, _FLIPPED] = flipped
        for side in range(2):
            best = scores.best_of(side, line, flipped)
            limit = (best | scores.rank_mask) + scores.reach
            summaries[row, _BEST + side] = best
            critical = scores.critical_sites(side, limit, best)
            summaries[row, _CRITICAL + side] = critical | scores.always
        row += 1
        if not flipped:
            return row
        flipped = (flipped - 1) & flippable  # The next smaller subset.


@compiled
def _record(
    summaries: Array,
    last_flipped: int,
    total: Any,
    pairs: int,
    signs: Signs,
    scores: HypothesisScores,
    line: Line,
    near_ties: NearTieRecorder,
    accumulator: Any,
) -> None:
    """Record the margins under each summary's signs. `last_flipped` is 0 or 1."""
    last = len(line.margins) - 1
    tilt = line.tables.tilt[last, last_flipped * line.margins[last]]
    lost = line.margins[last] << scores.shift
    tilted = tilt * total
    for row in range(len(summaries)):
        front = summaries[row, _FLIPPED]
        flipped = front | (last_flipped << last)
        if signs.lead != NEVER:
            with_label_one = line.sum_of(flipped ^ signs.ones) + pairs
            if 2 * with_label_one - signs.m != signs.lead:
                continue
        # On the last site, the side `last_flipped` is right and the other one wrong.
        right = summaries[row, _BEST + last_flipped]
        wrong = summaries[row, _BEST + 1 - last_flipped] + lost
        best = min(right, wrong)
        side = last_flipped if right < wrong else 1 - last_flipped
        rank = scores.rank_of(best)
        limit = (best | scores.rank_mask) + scores.reach
        critical = summaries[row, _CRITICAL + side]
        winner = scores.misses_of(best)
        if max(right, wrong) <= limit:
            critical |= scores.misses_of(right ^ wrong)
            # If the other side's best has rivals, they may be near too.
            if summaries[row, _CRITICAL + 1 - side]:
                scores.best_of(1 - side, line, front)
                rivals_limit = limit - lost if right < wrong else limit
                critical |= scores.critical_sites(1 - side, rivals_limit, best)
        mistakes = int((best >> scores.shift) + pairs)
        key = int(scores.steps[rank]) + scores.per_mistake * mistakes
        if critical:
            tie = NearTie(flipped, critical, winner ^ flipped, pairs, key)
            near_ties.record_near_tie(line, tie, line.tilts[front] * tilt, total)
        else:
            accumulator.accumulate(key, line.tilts[front] * tilted)
