"""The walk over signed margins.

A hypothesis's *score* is its mistakes on the margins, shifted left, plus its rank under the tie rule: the
least score wins. Its *side* is whether it errs on the likelier label of the last site. Along a line, the
scores of a side move together, so one summary of each side serves the whole line.
"""

from typing import Any, Final, NamedTuple

from exactloo.base.column import Array
from exactloo.engines.margins.disputes import Contest, Dispute
from exactloo.engines.margins.line import Line
from exactloo.jit.compiling import compiled

NEVER: Final = 2**60
"""More than any score."""

# The columns of a summary; the last two have one for each side.
_FLIPPED: Final = 0
_BEST: Final = 1
_CRITICAL: Final = 3
SUMMARY_WIDTH: Final = 5


class Rivalry(NamedTuple):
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
    blur: int
    """All rank bits if ties are random, and else 0."""
    reach: int
    """A rival scores at most `(best | blur) + reach`."""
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
    def dissent(self, side: int, line: Line, flipped: int, limit: int, winner: int) -> int:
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


def walk_margins(
    ranks: tuple[int, int, int],
    signs: Signs,
    rivalry: Rivalry,
    line: Line,
    summaries: Array,
    dispute: Dispute,
    tally: Any,
    halt: Array,
) -> None:
    """Record the lines with these ranks, given as the arguments of a range."""
    last = len(line.margins) - 1
    for rank in range(ranks[0], ranks[1], ranks[2]):
        left = _place(line.margins, signs, rank)
        line.begin(left >> 1)
        patterns = _summarise(summaries, signs, rivalry, line)
        for pairs in range((left >> 1) + 1):
            line.margins[last] = margin = left - 2 * pairs
            line.expand(last, pairs)
            dispute.forget()
            total = line.coefficient(len(line.sums) - 1, last, pairs)
            for turned in range(2 if margin and signs.mixed >> last else 1):
                _record(summaries[:patterns], turned, total, pairs, signs, rivalry, line, dispute, tally)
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
def _summarise(summaries: Array, signs: Signs, rivalry: Rivalry, line: Line) -> int:
    """Fill a row for each set of flipped sites in the front, and return their number."""
    flippable = 0
    for site in range(len(line.margins) - 1):
        flippable |= 1 << site & signs.mixed if line.margins[site] else 0
    flipped, row = flippable, 0
    while True:
        summaries[row, _FLIPPED] = flipped
        for side in range(2):
            best = rivalry.best_of(side, line, flipped)
            winner, limit = rivalry.misses[rivalry.rank_of(best)], (best | rivalry.blur) + rivalry.reach
            summaries[row, _BEST + side] = best
            summaries[row, _CRITICAL + side] = (
                rivalry.dissent(side, line, flipped, limit, winner) | rivalry.always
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
    rivalry: Rivalry,
    line: Line,
    dispute: Dispute,
    tally: Any,
) -> None:
    """Record the margins with each summary's signs in the front, and the last site flipped or not."""
    last = len(line.margins) - 1
    tilt = line.tables.tilt[last, turned * line.margins[last]]
    lost, tilted = line.margins[last] << rivalry.shift, tilt * total
    for row in range(len(summaries)):
        front = summaries[row, _FLIPPED]
        flipped = front | turned << last
        if signs.lead != NEVER and signs.lead != 2 * (line.sum_of(flipped ^ signs.ones) + pairs) - signs.m:
            continue
        # On the last site, the side `turned` is right and the other one wrong.
        right, wrong = summaries[row, _BEST + turned], summaries[row, _BEST + 1 - turned] + lost
        best, side = min(right, wrong), turned if right < wrong else 1 - turned
        rank, limit = rivalry.rank_of(best), (best | rivalry.blur) + rivalry.reach
        critical, winner = summaries[row, _CRITICAL + side], rivalry.misses[rank]
        if max(right, wrong) <= limit:
            critical |= rivalry.dissent(1 - side, line, front, limit - (lost if right < wrong else 0), winner)
        key = int(rivalry.steps[rank]) + rivalry.per_mistake * int((best >> rivalry.shift) + pairs)
        if critical:
            contest = Contest(flipped, critical, winner ^ flipped, pairs, key)
            dispute.resolve(line, contest, line.tilts[front] * tilt, total)
        else:
            tally.enter(key, line.tilts[front] * tilted)
