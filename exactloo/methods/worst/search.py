"""Bracketing the greatest value of a form, by branch and bound.

The lower end is the exact value at the best problem that climbing has found. For the
upper end, simplices cover all problems, and the one with the highest bound is halved
until every bound is within the gap. So the bracket is proved whenever the search stops.

Once the simplices fill their room, one is no longer replaced by its halves. It is
searched depth first, and keeps the lower bound that this has shown. That repeats some
work, but takes no more memory.

Work is counted, and never timed, so a budget gives the same bracket on every run.
"""

import heapq
import math
from collections.abc import Callable
from fractions import Fraction
from functools import cached_property
from itertools import count
from typing import Final, NamedTuple

import numpy as np

from exactloo.arithmetic.forms import Form
from exactloo.base.column import Array
from exactloo.methods.worst.climbing import Climber
from exactloo.methods.worst.simplices import BITS, Halver, Simplex

WAITING_BYTES: Final = 2**28
DESCENT_BYTES: Final = 2**29
"""The room for the simplices that wait, and for those of one depth-first search."""

_RESOLUTION: Final = 2 ** (BITS - 44)
"""In units of the coefficients. A smaller gap may be nothing but rounding."""

_ZERO_PATIENCE: Final = 200_000_000
"""Nanoseconds. A greatest value of 0 is bounded as closely as this time allows."""

_LAST_CLIMBS: Final = 4
"""From so many of the highest simplices, when the gap has closed."""

_REPORT_NANOSECONDS: Final = 50_000_000

_TERM_NANOSECONDS: Final = 150
"""One term of an exact value, besides the digits of its powers."""


class Bracket(NamedTuple):
    weights: list[int]
    """`[cell]`: the problem at which the form is `lower`."""
    lower: Fraction
    upper: Fraction
    is_closed: bool
    is_out_of_time: bool


class Search:
    """One search. Its own numbers are in the units of the coefficients."""

    def __init__(
        self,
        form: Form,
        shape: tuple[int, int],
        gap: Fraction,
        nanoseconds: float,
        report: Callable[[float], object],
    ) -> None:
        """The `gap` is a share of the lower end. The search may take `nanoseconds`."""
        self.form = form.raised_to(max(form.degree, 1))
        self.gap = gap
        self.allowed = nanoseconds
        self.report = report
        self.halver = Halver(self.form, shape)
        whole = self.halver.whole
        self.climber = Climber(whole.coefficients, self.form.vectors)
        self._exact_nanoseconds = 0
        self._report_due = 0.0
        self._share_done = 0.0
        self._serial = count()
        self._halvings = 0

        self.waiting: list[tuple[int, int, Simplex]] = []
        """A heap, with the highest bound first."""
        self.settled: list[tuple[int, list[float]]] = []
        """The bounds and centres of the highest simplices that were within the gap."""
        self.stuck = -(2**BITS)
        """The highest bound of a simplex that could not be searched further."""

        self.best_corner, corner = self.halver.best_corner(whole)
        """The highest value at a corner that has been climbed from."""
        weights = [int(cell == corner) for cell in range(form.cells)]
        self._adopt(weights, self.form.at(weights))

    def bracket(self) -> Bracket:
        whole = self.halver.whole
        self._wait(whole)
        while self.waiting and self._has_time():
            self._step()
        for _, centre in sorted(self.settled, reverse=True):
            if self._has_time():
                self._climb(np.array(centre))
        highest = self._highest()
        upper = max(highest * self.halver.unit, self.value)
        is_closed = highest <= self.closing
        return Bracket(self.weights, self.value, upper, is_closed, bool(self.waiting))

    def _step(self) -> None:
        """Deal with the simplex that has the highest bound."""
        _, _, simplex = heapq.heappop(self.waiting)
        if simplex.bound <= self._target():
            self._settle(simplex)
            return
        self._halvings += 1
        if self._halvings.bit_count() == 1:  # Ever more rarely, as climbs take longer.
            self._climb(self.halver.centre(simplex))
        room = WAITING_BYTES // self.halver.simplex_bytes
        if len(self.waiting) + 2 > room:
            self._descend(simplex)
        else:
            for half in self._halves(simplex):
                self._wait(half)
        if self.settled and max(self.settled)[0] > max(self.closing, self.stuck):
            # They were settled while the lower end was 0, which had a wider gap.
            self.settled.clear()
            self.waiting.clear()
            self._wait(self.halver.whole)

    def _descend(self, simplex: Simplex) -> None:
        """Halve a simplex's excess over the lower end, and keep none of its parts."""
        level = (simplex.bound + self.lower) // 2
        room = DESCENT_BYTES // self.halver.simplex_bytes
        highest = -(2**BITS)
        parts = [simplex]
        while parts:
            part = parts.pop()
            if part.bound <= max(level, self._target()) or not self._has_time():
                highest = max(highest, part.bound)
            elif len(parts) + 2 > room:
                self.stuck = max(self.stuck, part.bound)
            else:
                parts += self._halves(part)
        self._wait(simplex._replace(bound=highest))

    def _halves(self, simplex: Simplex) -> list[Simplex]:
        halves = self.halver.halves(simplex)
        if halves is None:
            self.stuck = max(self.stuck, simplex.bound)
            return []
        for half in halves:
            value, corner = self.halver.best_corner(half)
            if value > max(self.best_corner, self.lower) + self.notable:
                self.best_corner = value
                self._climb(half.corners[corner] / half.corners[corner].sum())
        return halves

    def _wait(self, simplex: Simplex) -> None:
        if simplex.bound <= self._target():
            self._settle(simplex)
        else:
            heapq.heappush(self.waiting, (-simplex.bound, next(self._serial), simplex))

    def _settle(self, simplex: Simplex) -> None:
        if simplex.bound <= self.lower:
            return
        if len(self.settled) == _LAST_CLIMBS:
            if simplex.bound <= self.settled[0][0]:
                return
            heapq.heappop(self.settled)
        centre = self.halver.centre(simplex).tolist()
        heapq.heappush(self.settled, (simplex.bound, centre))

    def _highest(self) -> int:
        """The bound on all problems, between two steps."""
        bounds = [self.lower, self.stuck, *(bound for bound, _ in self.settled)]
        if self.waiting:
            _, _, simplex = self.waiting[0]
            bounds.append(simplex.bound)
        return max(bounds)

    def _target(self) -> int:
        """A simplex with no higher bound is not searched."""
        if self.is_zero and self._spent() < _ZERO_PATIENCE:
            return max(self.lower + _RESOLUTION, self.stuck)
        return max(self.closing, self.stuck)

    # The lower end.

    def _climb(self, start: Array) -> None:
        """Climb from these probabilities, and adopt the peak if it is higher."""
        height, shares = self.climber.peak_from(start)
        noise = max(abs(height) * 1e-11, _RESOLUTION / 4)
        if height <= self.lower + noise:
            return
        weights = self.climber.whole_weights(shares, height - noise)
        value = self.form.at(weights)
        digits = self.form.degree * max(weights).bit_length() // 8
        terms = len(self.form.numerators)
        self._exact_nanoseconds += terms * (_TERM_NANOSECONDS + digits)
        if value > self.value:
            self._adopt(weights, value)

    def _adopt(self, weights: list[int], value: Fraction) -> None:
        """Make this problem's value the lower end."""
        self.weights = weights
        self.value = value
        self.lower = math.floor(value / self.halver.unit)
        slack = math.floor(self.gap * abs(self.lower))
        self.is_zero = slack < _RESOLUTION
        """Whether the lower end is too near 0 for a share of it to be resolved."""
        self.notable = max(slack // 16, _RESOLUTION // 2)
        """A corner that is higher by this much is worth a climb."""
        if self.is_zero:
            slack = max(math.floor(self.gap * self._depth), _RESOLUTION)
        self.closing = self.lower + slack
        """The gap has closed if no bound is higher."""

    @cached_property
    def _depth(self) -> Fraction:
        """How far below 0 the form is seen to go."""
        lowest = self.halver.whole.coefficients.argmin()
        if self.halver.whole.coefficients[lowest] >= 0:
            return Fraction(0)
        least, _ = self.climber.peak_from(self.form.vectors[:, lowest] + 0.1, sign=-1)
        return Fraction(max(-least, 0))

    # The time.

    def _spent(self) -> float:
        halving = self.halver.nanoseconds
        return halving + self.climber.nanoseconds + self._exact_nanoseconds

    def _has_time(self) -> bool:
        """Whether the budget allows another step. This also reports the progress."""
        spent = self._spent()
        if spent >= self._report_due:
            self._report_due = spent + _REPORT_NANOSECONDS
            excess = max(self._highest() - self.lower, 1)
            closed = min((self.closing - self.lower) / excess, 1) ** 2
            used = spent / max(self.allowed, 1)
            self._share_done = min(max(self._share_done, closed, used), 1)
            self.report(self._share_done)
        return spent < self.allowed
