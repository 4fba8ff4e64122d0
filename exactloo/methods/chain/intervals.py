"""Intervals: the winner's left side, inside and right side, multiplied.

Fix the winner [i, j) and its lead A, which is its ones less its zeros. The three parts
are then independent. `sides` has the outer two. Inside, the running score must stay in
0..A - 1 and end at A, or a part of the winner would beat it: that is a `corridor`.

A rival that lies apart from the winner errs on all the ones inside. So with the laws of
the sides split by whether they hold such a rival,

    Pr[i, j, A, key] = [all m examples, key] of
        left without * inside * right without
        + (the other three pairs of sides) * (the inside, with no survivors).

If A = 0, no site has more ones than zeros. The winner is then the empty interval if
that wins ties, and otherwise the first site with as many ones as zeros, if any.
"""

from functools import cached_property

import numpy as np

from exactloo.jit.compiling import compiled
from exactloo.methods.chain import costs
from exactloo.methods.chain.corridor import (
    NO_SURVIVORS,
    SHORTFALL,
    Corridor,
    Gaps,
    find_law,
    find_stretches,
    start_at,
)
from exactloo.methods.chain.grid import Grid
from exactloo.methods.chain.leads import ByLeads, Found
from exactloo.methods.chain.planes import Arena, Series
from exactloo.methods.chain.shapes import Intervals
from exactloo.methods.chain.sides import (
    LEFT,
    RIGHT,
    Sides,
    add_ones,
    add_zeros,
    walk_side,
    walk_side_without_lead,
)
from exactloo.methods.shared.backend import Backend


class OnIntervals(ByLeads[Intervals]):
    kernel = "intervals"

    @property
    def leads(self) -> range:
        return range(self.m + 1)

    @cached_property
    def _gaps(self) -> Gaps:
        sites = self.sites
        return Gaps(
            rows=2 * np.arange(sites + 1) + 1,
            floors=np.zeros(sites + 1, np.int64),
            drops=np.ones(sites + 1, np.int64),
            starts=sites,
            reach=sites,
        )

    @cached_property
    def _arena(self) -> Arena:
        return Arena()

    def add_lead(self, backend: Backend, grid: Grid, lead: int, found: Found) -> None:
        sides = Sides.of(backend, self._arena, grid, self.steps, self.sites, lead)
        corridor = Corridor.of(backend, grid, self._gaps, lead)
        if lead:
            backend.call(find_stretches, corridor)
        backend.call(add_intervals, sides, corridor, self.shape.empty_wins_ties, found)

    def count(self, lead: int) -> costs.Count:
        return costs.of_intervals(self.sites, self.m, lead, max(self.steps))

    def numbers(self, lead: int) -> int:
        inside = costs.corridor_numbers(self.sites + 1, self.sites, self.m, lead)
        return inside + costs.sides_numbers(self.sites, self.m, lead, max(self.steps))


def add_intervals(
    sides: Sides, corridor: Corridor, empty_wins_ties: bool, found: Found
) -> None:
    """Add Pr[i, j, A, key] for every interval, at one lead."""
    if sides.lead == 0:
        _add_without_lead(sides, empty_wins_ties, found)
        return
    for side in range(2):
        # One mistake behind, the empty interval is a rival apart if it wins ties.
        walk_side(sides, side, side == LEFT and sides.lead == 1 and empty_wins_ties)
    winner = 0
    for start in range(sides.sites):
        start_at(corridor, start)
        for end in range(start + 1, sides.sites + 1):
            if sides.planes.halt[0]:
                return
            winner += 1
            find_law(corridor, start, end, 0)
            _add_with_survivors(sides, corridor, start, end, found, winner)
            _add_without_survivors(sides, corridor, start, end, found, winner)


@compiled
def _add_with_survivors(
    sides: Sides, corridor: Corridor, start: int, end: int, found: Found, winner: int
) -> None:
    """With w zeros inside, A - 1 + extra of the A + w ones survive."""
    planes = sides.planes
    steps = sides.steps
    left = sides.side_law(LEFT, start, 0)
    right = sides.side_law(RIGHT, sides.sites - end, 0)
    product = planes.plane(0)
    planes.clear_plane(product, planes.most)
    for extra in range(corridor.most + 2):
        row = corridor.law_row(0, SHORTFALL - 1 + extra)
        inside = Series(corridor.laws, row, max(extra - 1, 0), steps.excess)
        shift = extra * steps.survivor + (1 - extra) * steps.excess
        planes.add_product(product + shift, inside, left, 0, 0, planes.most)
    origin = winner * found.pitch + (sides.lead - 1) * steps.survivor
    planes.add_joined(found.masses, origin, product, right, 0, planes.most)


@compiled
def _add_without_survivors(
    sides: Sides, corridor: Corridor, start: int, end: int, found: Found, winner: int
) -> None:
    """Some walk must climb to A - 1 and come back, which takes 2 (A - 1) examples."""
    planes = sides.planes
    most = planes.most
    least = 2 * (sides.lead - 1)
    if least > most:
        return
    # The corridor's row 1 is empty here, since no floor is 1. It takes the sum of all.
    touched = corridor.law_row(0, NO_SURVIVORS)
    summed = corridor.law_row(0, 1)
    for w in range(corridor.most + 1):
        total = corridor.laws[touched + w]
        for row in range(2, w + SHORTFALL + 1):
            total += corridor.laws[corridor.law_row(0, row) + w]
        corridor.laws[summed + w] = total
    excess = sides.steps.excess
    crossing = Series(corridor.laws, touched, sides.lead - 1, excess)
    inside = Series(corridor.laws, summed, 0, excess)

    left = sides.side_law(LEFT, start, 0)
    left_apart = sides.side_law(LEFT, start, 1)
    origin = winner * found.pitch + sides.lead * excess
    product = planes.plane(0)
    for apart in range(2):
        last = most - 2 * sides.lead * apart
        planes.clear_plane(product, last)
        planes.add_product(product, inside if apart else crossing, left, 0, 0, last)
        planes.add_product(product, inside, left_apart, 0, least, last)
        right = sides.side_law(RIGHT, sides.sites - end, apart)
        first = 0 if apart else least
        planes.add_joined(found.masses, origin, product, right, first, last)


@compiled
def _add_without_lead(sides: Sides, empty_wins_ties: bool, found: Found) -> None:
    """Add the samples on which no interval beats the empty one."""
    planes = sides.planes
    sites = sides.sites
    most = planes.most
    for side in range(2):
        walk_side_without_lead(sides, side)
    # The empty interval wins. The sites that would win a tie against it are its left
    # side, which is thus all of them or none.
    before = 0 if empty_wins_ties else sites
    left = sides.side_law(LEFT, before, 0)
    right = sides.side_law(RIGHT, sites - before, 0)
    planes.add_joined(found.masses, 0, left, right, 0, most)
    # Or one of those sites wins: the first with as many ones as zeros.
    winner = 1
    product = planes.plane(0)
    for site in range(before):
        add_ones(sides, sides.side_law(LEFT, site, 0), 1, site)
        planes.clear_plane(product, most)
        add_zeros(sides, product, site, 0, sides.steps.excess)
        right = sides.side_law(RIGHT, sites - site - 1, 0)
        planes.add_joined(found.masses, winner * found.pitch, product, right, 0, most)
        winner += sites - site  # Past the intervals that start at this site.
