"""Stumps: the walk from the winner to its complement, half way round their cycle.

Let the winner make W mistakes, so that its complement makes A = m - 2 W more. The walk
between them crosses every site once, and its level goes from 0 to A. The hypothesis at
a gap makes `level` more mistakes than the winner, and its complement A - level more. So
the one sets the floor of a `corridor`, and the other its ceiling.

Number the gaps 0 to 3b - 1, so that winner p walks from gap p to gap p + b. The
hypothesis at a gap on that way would win a tie against p from gap 2b on, and its
complement from gap b on. Neither depends on p, so all winners share one corridor.
"""

from functools import cached_property

import numpy as np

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
from exactloo.methods.chain.shapes import Stumps
from exactloo.methods.shared.backend import Backend


class OnStumps(ByLeads[Stumps]):
    kernel = "stumps"

    @property
    def leads(self) -> range:
        return range(self.m % 2, self.m + 1, 2)

    @cached_property
    def _gaps(self) -> Gaps:
        sites = self.sites
        laps, places = np.divmod(np.arange(3 * sites), sites)
        return Gaps(
            rows=2 * places + laps % 2,
            floors=(laps >= 2).astype(np.int64),
            drops=(laps >= 1).astype(np.int64),
            starts=2 * sites,
            reach=sites,
        )

    def add_lead(self, backend: Backend, grid: Grid, lead: int, found: Found) -> None:
        corridor = Corridor.of(backend, grid, self._gaps, lead)
        backend.call(find_stretches, corridor)
        backend.call(add_stumps, corridor, found)

    def count(self, lead: int) -> costs.Count:
        return costs.of_stumps(self.sites, self.m, lead)

    def numbers(self, lead: int) -> int:
        return costs.corridor_numbers(3 * self.sites, self.sites, self.m, lead)


def add_stumps(corridor: Corridor, found: Found) -> None:
    """Add each winner's law at w = W, which is where its walk has all m examples."""
    sites = corridor.gaps.reach
    lead = corridor.lead
    wrong = corridor.most
    right = wrong + lead
    for winner in range(2 * sites):
        # The complement's own floor: it wins ties against the later winners.
        floor = winner // sites
        if lead < floor or corridor.grid.halt[0]:
            return
        start_at(corridor, winner)
        find_law(corridor, winner, winner + sites, wrong)
        for row in range(corridor.law_rows()):
            # A row that would have fewer than no survivors is empty.
            survivors = max(lead + row - SHORTFALL, 0)
            if row == NO_SURVIVORS or lead == floor:
                survivors = 0
            key = survivors * found.steps.survivor
            key += (right - survivors) * found.steps.excess
            mass = corridor.laws[corridor.law_row(0, row) + wrong]
            found.masses[winner * found.pitch + key] += mass
