"""The weights of one line of the walk, along which only the last site's margin changes.

Sets of sites are bit masks. The *front* is all sites but the last.
"""

from typing import NamedTuple

from exactloo.base.column import Array
from exactloo.base.scratch import scratch
from exactloo.jit.compiling import compiled
from exactloo.numerics.arithmetic import Arithmetic, Mass, Masses


class Tables(NamedTuple):
    major: Masses
    """`[site, count]`, as are the next two."""
    minor: Masses
    tilt: Masses
    scale: Masses


class Line(NamedTuple):
    arithmetic: Arithmetic
    tables: Tables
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
    def of(cls, arithmetic: Arithmetic, tables: Tables, sites: int, m: int) -> "Line":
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
