"""Recording signed margins on which one example, or a coin, can change the winner."""

from typing import Any, NamedTuple, Protocol

from exactloo.base.column import Array
from exactloo.engines.coins import times_coin
from exactloo.engines.ledger import Fit
from exactloo.engines.margins.line import Line
from exactloo.engines.visitors import Visitor
from exactloo.jit.compiling import compiled, compiled_apart
from exactloo.numerics.arithmetic import Mass, Masses


class Contest(NamedTuple):
    flipped: int
    critical: int
    wrong: int
    """The sites whose margin the winner gets wrong."""
    pairs: int
    key: int
    """If every fit gave the winner."""


class Dispute(Protocol):
    """A record."""

    def forget(self) -> None:
        """The unsigned margins have changed."""

    def resolve(self, line: Line, contest: Contest, tilt: Mass, total: Mass) -> None:
        """Record margins of probability `tilt * total`, where `total` sums over the places of the pairs."""


class Overturning(NamedTuple):
    """Leave-one-out without coins. Holding out an example that the winner gets wrong only helps it. Holding
    out one that it gets right overturns it, into a mistake, just at the critical sites. So

        loo mistakes = training mistakes + pairs at critical sites + margins there that the winner gets right.
    """

    tally: Any
    splits: Masses
    """`[critical, j]`: the weight of the ways to have j pairs at those sites, whatever the signs."""
    stamps: Array
    """`[critical]`: when its split was worked out. No set is empty, so `[0]` is the clock."""

    @compiled
    def forget(self) -> None:
        self.stamps[0] += 1

    @compiled
    def resolve(self, line: Line, contest: Contest, tilt: Mass, total: Mass) -> None:
        critical, pairs = contest.critical, contest.pairs
        key = contest.key + line.sum_of(critical & ~contest.wrong)
        if not pairs:
            self.tally.enter(key, tilt * total)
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
            self.tally.enter(key + j, tilt * self.splits[critical, j])


class Stand(NamedTuple):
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


class Revisiting(NamedTuple):
    """Any group that cannot tell where the pairs are: its own visitor sees one vector for all."""

    stand: Stand
    visitor: Visitor
    origin: int

    @compiled
    def forget(self) -> None:
        pass

    @compiled
    def resolve(self, line: Line, contest: Contest, tilt: Mass, total: Mass) -> None:
        self.stand.set_to(line, contest.flipped, contest.pairs)
        self.visitor.visit(self.stand.counts, self.origin, tilt * total)


class Tossing(NamedTuple):
    """Leave-one-out with coins. A pair adds one mistake at most sites, and two coins at a critical one. Their
    law is summed over the places of the pairs; the group's visitor then adds the margins' own examples."""

    stand: Stand
    visitor: Any
    """`LeavingOut`, with a `TossingLedger`."""
    laws: Masses
    """`[u, k]`: the weight of u pairs and k mistakes on the sites so far."""

    @compiled
    def forget(self) -> None:
        pass

    @compiled
    def resolve(self, line: Line, contest: Contest, tilt: Mass, total: Mass) -> None:
        ledger, pairs = self.visitor.ledger, contest.pairs
        self.stand.set_to(line, contest.flipped, 0)
        self.visitor.fitter.load(self.stand.counts)
        calm = line.row_of(2 * len(line.sums) - 1 - contest.critical, pairs)
        for u in range(pairs + 1):
            for k in range(2 * u + 1):
                self.laws[u, k] = line.products[calm, u] if k == u else line.arithmetic.zero()
        ledger.coins.open()
        for site in range(len(line.margins)):
            if contest.critical >> site & 1:
                # After the last critical site, only the row for all pairs is read.
                self.add_site(line, site, pairs, 0 if contest.critical >> site > 1 else pairs)
        ledger.coins.adopt(2 * pairs)
        self.visitor.visit(self.stand.counts, ledger.steps.train.step * int(pairs), tilt)

    @compiled_apart
    def add_site(self, line: Line, site: int, pairs: int, fewest: int) -> None:
        """laws[u] = sum_v series[u - v] * coins^(u - v) * laws[v], by Horner's rule in the coins' own law."""
        law, laws = self.visitor.ledger.coins.law, self.laws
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
        x, weights = self.stand.points[site], self.visitor.weights
        winner = self.visitor.fitter.fit_with(self.stand.counts, x, y, -1, 0, weights)
        chances: tuple[Mass, Mass] = self.visitor.ledger.odds(x, y, Fit(winner, weights))
        return chances
