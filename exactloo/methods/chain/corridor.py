"""The walk that stumps and intervals share: from level 0 to the lead, in a corridor.

A *gap* lies between two sites. Walk from one gap to a later one, over sites whose
examples the winner gets right (r) or wrong (w). The level r - w must end at the *lead*
A. At each gap on the way it must stay between a floor, which is 0 or 1, and a ceiling,
which is A or A - 1. A visit to either is a *rival*: a hypothesis that wins once an
example is left out that it gets wrong, and that the winner gets right.

A rival on the floor errs on the right examples before its gap, and one on the ceiling
on those after its gap. So a right example *survives* leave-one-out just if it lies
between the last visit to the floor and the first to the ceiling. Cut the walk there:

    before[i, s]   from the start i to the floor at s, below the ceiling throughout
    core[s, t]     from there to the ceiling at t, or to the end, touching neither side
    after[t, j]    from there to the end j, above the floor throughout

Each *stretch* has fixed levels at both ends, so it is a series in w alone. With z^w for
w wrong examples and u^r for r survivors, the walks from i to j have the law

    sum over s and t of  before[i, s](z) * core[s, t](z u) * after[t, j](z)
                         * u^(ceiling_t - floor_s).

If the walk has touched the ceiling by the time of its last visit to the floor, nothing
survives. Those walks have the stretch `touched[i, s]` in place of `before[i, s]`.
"""

from typing import Final, NamedTuple

from exactloo.arithmetic.interface import Masses
from exactloo.base.column import Array
from exactloo.jit.compiling import compiled, compiled_apart
from exactloo.methods.chain.grid import Grid, Region
from exactloo.methods.shared.backend import Backend, dot

_BEFORE, _TOUCHED, _CORE, _CORE_TO_END, _AFTER = range(5)
_KINDS: Final = 5

NO_SURVIVORS: Final = 0
"""The row of a law for the walks that have a touched stretch."""

SHORTFALL: Final = 3
"""Any other row k of a law has A + k - `SHORTFALL` survivors. Row 1 is thus for a core
with no wrong examples, from the floor 1 to the ceiling A - 1."""


class Gaps(NamedTuple):
    """The corridor's shape, whatever the lead."""

    rows: Array
    """`[gap]`: the row of the Poisson table for r at the next site."""
    floors: Array
    drops: Array
    """`[gap]`: the lead less the ceiling."""
    starts: int
    """Walks start at so many of the first gaps, and end at as many of the last."""
    reach: int
    """The most sites that a walk crosses."""


class Corridor(NamedTuple):
    """The stretches for one lead, and the laws that are made of them.

    A series has `strips.width` spare entries at each end, and those on the left are
    zeros. A *law* is a table `[row, w]` of such series.
    """

    grid: Grid
    gaps: Gaps
    lead: int
    most: int
    """The most wrong examples that a walk can have."""
    pitch: int
    """From one series to the next."""
    tables: Masses
    """Two tables of the grid, for the walks."""
    spare: Masses
    stretches: Masses
    laws: Masses
    """Law 0 is the answer of `find_law`. Law t has the walks whose core ends t sites
    from their start, up to there."""

    @classmethod
    def of(cls, backend: Backend, grid: Grid, gaps: Gaps, lead: int) -> "Corridor":
        most = (grid.m - lead) // 2
        pitch = most + 1 + 2 * grid.strips.width
        shapes = [
            (2, most + 1, grid.pitch),
            (most + 1, grid.pitch),
            (_KINDS, len(gaps.floors), gaps.reach + 1, pitch),
            (gaps.reach, most + SHORTFALL + 1, pitch),
        ]
        arrays = (backend.flat(backend.empty(*shape)) for shape in shapes)
        return cls(grid, gaps, lead, most, pitch, *arrays)

    @compiled
    def stretch(self, kind: int, gap: int, length: int) -> int:
        """Where a series starts. The gap is its start, or the end of an `after`."""
        number = (kind * len(self.gaps.floors) + gap) * (self.gaps.reach + 1) + length
        return int(number * self.pitch + self.grid.strips.width)

    @compiled
    def law_rows(self) -> int:
        return self.most + SHORTFALL + 1

    @compiled
    def law_row(self, law: int, row: int) -> int:
        """Where a row of a law starts."""
        return int((law * self.law_rows() + row) * self.pitch + self.grid.strips.width)

    @compiled
    def can_cross(self) -> bool:
        """Whether there are enough wrong examples to fall from ceiling to floor."""
        return self.lead - 2 <= self.most


# The stretches.


def find_stretches(corridor: Corridor) -> None:
    """Fill `corridor.stretches`."""
    gaps = corridor.gaps
    last = len(gaps.floors) - 1
    for gap in range(last):
        if corridor.grid.halt[0]:
            return
        _walk_cores(corridor, gap, min(gaps.reach, last - gap))
        if gap < gaps.starts:
            # The core takes at least one site.
            sites = min(gaps.reach, last - gap) - 1
            _walk_before(corridor, gap, sites)
            _walk_after(corridor, last - gap, sites)


@compiled
def _walk_before(corridor: Corridor, start: int, sites: int) -> None:
    """The first table is for `before`, and the second for `touched`."""
    grid = corridor.grid
    gaps = corridor.gaps
    tables = corridor.tables
    touched = (corridor.most + 1) * grid.pitch
    _begin(corridor)
    corridor.stretches[corridor.stretch(_BEFORE, start, 0)] = grid.arithmetic.one()
    for length in range(1, sites + 1):
        gap = start + length
        floor = gaps.floors[gap]
        ceiling = corridor.lead - gaps.drops[gap]
        region = _region(corridor, length, min(corridor.lead, 1))
        row = gaps.rows[gap - 1]
        grid.convolve_site(tables, 0, corridor.spare, row, region)
        if corridor.can_cross():
            grid.convolve_site(tables, touched, corridor.spare, row, region)
            if ceiling >= 0:  # The walks on the ceiling join the touched ones.
                for w in range(min(region.rows, region.most_right - ceiling + 1)):
                    place = grid.at(w, w + ceiling)
                    tables[touched + place] += tables[place]
            _confine(corridor, touched, floor, ceiling, region)
            _record(corridor, touched, floor, corridor.stretch(_TOUCHED, start, length))
        _confine(corridor, 0, floor, ceiling - 1, region)
        _record(corridor, 0, floor, corridor.stretch(_BEFORE, start, length))


@compiled
def _walk_cores(corridor: Corridor, start: int, sites: int) -> None:
    """Levels count from the floor at the start."""
    grid = corridor.grid
    gaps = corridor.gaps
    lead = corridor.lead - gaps.floors[start]
    _begin(corridor)
    for length in range(1, sites + 1):
        gap = start + length
        floor = gaps.floors[gap] - gaps.floors[start]
        ceiling = lead - gaps.drops[gap]
        region = _region(corridor, length, corridor.lead)
        row = gaps.rows[gap - 1]
        grid.convolve_site(corridor.tables, 0, corridor.spare, row, region)
        _record(corridor, 0, ceiling, corridor.stretch(_CORE, start, length))
        _record(corridor, 0, lead, corridor.stretch(_CORE_TO_END, start, length))
        _confine(corridor, 0, floor + 1, ceiling - 1, region)


@compiled
def _walk_after(corridor: Corridor, end: int, sites: int) -> None:
    """Backward from the end, so that levels count down from the lead."""
    grid = corridor.grid
    gaps = corridor.gaps
    _begin(corridor)
    for length in range(1, sites + 1):
        gap = end - length
        drop = gaps.drops[gap]
        region = _region(corridor, length, min(corridor.lead, 1))
        grid.convolve_site(corridor.tables, 0, corridor.spare, gaps.rows[gap], region)
        _confine(corridor, 0, drop, corridor.lead - gaps.floors[gap] - 1, region)
        _record(corridor, 0, drop, corridor.stretch(_AFTER, end, length))


@compiled
def _region(corridor: Corridor, length: int, final_level: int) -> Region:
    """What matters at this step of a walk that ends on this level at most."""
    rows = corridor.most + 1
    most_right = corridor.most + final_level
    rows_in_use = 1 if length == 1 else rows
    return Region(rows, rows_in_use, 1, most_right, min(corridor.lead, most_right))


@compiled_apart
def _begin(corridor: Corridor) -> None:
    """Put a walk of no examples in the first table, and nothing in the second."""
    grid = corridor.grid
    for place in range(2 * (corridor.most + 1) * grid.pitch):
        corridor.tables[place] = grid.arithmetic.zero()
    corridor.tables[grid.at(0, 0)] = grid.arithmetic.one()


@compiled_apart
def _confine(
    corridor: Corridor, table: int, low: int, high: int, region: Region
) -> None:
    """Drop the levels below `low` and above `high`."""
    grid = corridor.grid
    strips = grid.strips
    zeros = strips.strip_at(corridor.tables, 0)
    above = max(min(high, region.band) + 1, 0)
    for w in range(region.rows):
        level_0 = table + grid.at(w, w)
        for level in range(low):
            corridor.tables[level_0 + level] = grid.arithmetic.zero()
        for level in range(above, region.band + strips.width, strips.width):
            strips.set_strip(corridor.tables, level_0 + level, zeros)


@compiled_apart
def _record(corridor: Corridor, table: int, level: int, stretch: int) -> None:
    """Copy one level of a table to a stretch."""
    if level < 0:
        return
    for w in range(corridor.most + 1):
        place = table + corridor.grid.at(w, w + level)
        corridor.stretches[stretch + w] = corridor.tables[place]


# The laws.


@compiled_apart
def start_at(corridor: Corridor, start: int) -> None:
    """Prepare `find_law` for the walks from this gap."""
    gaps = corridor.gaps
    for length in range(1, min(gaps.reach, len(gaps.floors) - 1 - start)):
        if not corridor.grid.halt[0]:
            _set_to_cores(corridor, length, start, start + length, _CORE)


@compiled_apart
def find_law(corridor: Corridor, start: int, end: int, least: int) -> None:
    """Set law 0 to that of the walks between these gaps, from w = `least` on."""
    strips = corridor.grid.strips
    stretches = corridor.stretches
    laws = corridor.laws
    _set_to_cores(corridor, 0, start, end, _CORE_TO_END)
    for gap in range(start + 1, end):
        after = corridor.stretch(_AFTER, end, end - gap)
        for row in range(corridor.law_rows()):
            source = corridor.law_row(gap - start, row)
            target = corridor.law_row(0, row)
            first = max(row - SHORTFALL, 0)
            for w in range(max(first, least), corridor.most + 1, strips.width):
                terms = min(w + strips.width - 1, corridor.most) - first + 1
                strip = dot(stretches, after, laws, source + w, 1, terms, strips)
                strips.add_strip(laws, target + w, strip)


@compiled_apart
def _set_to_cores(
    corridor: Corridor, law: int, start: int, gap: int, kind: int
) -> None:
    """law = sum over s of  (before[start, s] and touched[start, s]) * core[s, gap]."""
    grid = corridor.grid
    strips = grid.strips
    stretches = corridor.stretches
    laws = corridor.laws
    most = corridor.most
    stop = corridor.law_row(law + 1, 0) - strips.width
    for place in range(corridor.law_row(law, 0), stop):
        laws[place] = grid.arithmetic.zero()
    drop = corridor.gaps.drops[gap] if kind == _CORE else 0
    for visit in range(start, gap):
        before = corridor.stretch(_BEFORE, start, visit - start)
        core = corridor.stretch(kind, visit, gap - visit)
        first_row = SHORTFALL - drop - corridor.gaps.floors[visit]
        for w in range(most + 1):
            target = corridor.law_row(law, first_row + w) + w
            chance = stretches[core + w]
            for v in range(0, most - w + 1, strips.width):
                strip = chance * strips.strip_at(stretches, before + v)
                strips.add_strip(laws, target + v, strip)
        if corridor.can_cross():
            touched = corridor.stretch(_TOUCHED, start, visit - start)
            target = corridor.law_row(law, NO_SURVIVORS)
            for w in range(0, most + 1, strips.width):
                terms = min(w + strips.width, most + 1)
                strip = dot(stretches, core, stretches, touched + w, 1, terms, strips)
                strips.add_strip(laws, target + w, strip)
