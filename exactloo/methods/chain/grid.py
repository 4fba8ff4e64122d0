"""The step that the walks along a line share: adding one site's examples to a table.

A table `[w, r]` holds the chance of w examples that the winner gets wrong, and r that
it gets right. A site adds an independent Poisson count to each.
"""

from typing import Any, NamedTuple

from exactloo.arithmetic.interface import Arithmetic, Masses
from exactloo.base.column import Array
from exactloo.jit.compiling import compiled, compiled_apart
from exactloo.methods.shared.backend import dot


class Grid(NamedTuple):
    """The layout of the flat tables `[w, r]` and `[k, r]`, and their Poisson terms.

    A row has `strips.width` spare entries at each end, so that a strip may overhang.
    Those on the left are zeros. An entry with more than m examples may hold anything,
    since it adds only to other such entries.
    """

    arithmetic: Arithmetic
    strips: Any
    m: int
    pitch: int
    poisson: Masses
    """`[row * pitch + count]`: two rows for each site along the line, and then two for
    any common cells."""
    halt: Array

    @compiled
    def at(self, w: int, r: int) -> int:
        return int(w * self.pitch + self.strips.width + r)

    @compiled_apart
    def convolve_site(
        self, table: Masses, origin: int, spare: Masses, row: int, region: "Region"
    ) -> None:
        """Convolve the table at `origin` with a site's Poisson terms: in r, then w."""
        strips = self.strips
        poisson = self.poisson
        right = row * self.pitch
        wrong = (row ^ 1) * self.pitch
        for w in range(region.rows_in_use):
            first = region.slope * w
            last = min(self.m - w, region.most_right)
            for r in range(first, last + 1, strips.width):
                least = max(r - first - region.band, 0)
                terms = r - first + strips.width - least
                place = self.at(w, r)
                start = origin + place - least
                strip = dot(poisson, right + least, table, start, 1, terms, strips)
                strips.set_strip(spare, place, strip)
            if self.halt[0]:
                return
        for w in range(region.rows):
            first = region.slope * w
            last = min(self.m - w, region.most_right, first + region.band)
            top = min(w, region.rows_in_use - 1)
            least = wrong + w - top  # The first Poisson term that meets a row in use.
            for r in range(first, last + 1, strips.width):
                start = self.at(top, r)
                strip = dot(poisson, least, spare, start, self.pitch, top + 1, strips)
                strips.set_strip(table, origin + self.at(w, r), strip)
            if self.halt[0]:
                return


class Region(NamedTuple):
    """The part of a table that `Grid.convolve_site` computes."""

    rows: int
    rows_in_use: int
    """The rows that are not zeros beforehand."""
    slope: int
    """Row w starts at r = slope * w."""
    most_right: int
    """The largest r."""
    band: int
    """A row ends at most this far beyond its start. Beforehand, the strip after that
    end must be zeros."""
