"""The two sides of a winning interval, by Kadane's walk from each end of the line.

An interval's *score* is its ones less its zeros, and the winner's score is its lead A.
The walk's *height* h is the best score of an interval that ends at the current gap, the
empty one included. A site makes u = h + ones - zeros, and then h = max(u, 0).

No u may exceed the *cap*, and at the site next to the winner, none may exceed the
*edge*. They are A - 1 and -1 on the left, where other intervals win ties, and A and 0
on the right. A visit to the cap is a rival apart from the winner, and a visit to the
edge is a rival that extends the winner.

The winner gets a side's zeros right, and they survive unless a rival *covers* their
site. A site is covered if u is on the cap, or if u >= 0 and the next site is covered.
That depends on what comes later, so the walk guesses and then drops wrong guesses:

    this site     u             the next site
    covered       the cap       either, and a rival lies `apart`
    covered       0 to cap - 1  covered
    uncovered     0 to cap - 1  uncovered
    uncovered     below 0       either

The winner may start after a covered site with u on the edge, or after an uncovered one
with u below the edge.

A *stack* has a plane for each height. Row n of plane h is for n + h examples, since h
of the ones add nothing to the key. So a one moves up a plane, and a zero moves down a
plane and on by two rows. The walk must come back down, so n + 2 h <= `planes.most`.
"""

from typing import Final, NamedTuple

from exactloo.jit.compiling import compiled, compiled_apart
from exactloo.methods.chain.grid import Grid
from exactloo.methods.chain.leads import KeySteps
from exactloo.methods.chain.planes import Arena, Planes, Series
from exactloo.methods.shared.backend import Backend, dot

LEFT, RIGHT = range(2)

_FALLEN, _GATHERED, _ON_CAP = range(3)
_SCRATCH: Final = 3
"""The planes that a step works in. An interval's own sums use them afterwards."""


class Sides(NamedTuple):
    """The planes are: scratch, the sides' laws, four stacks, and a raised stack."""

    grid: Grid
    planes: Planes
    steps: KeySteps
    sites: int
    lead: int
    heights: int
    """The planes in each of the four stacks."""

    @classmethod
    def of(
        cls,
        backend: Backend,
        arena: Arena,
        grid: Grid,
        steps: KeySteps,
        sites: int,
        lead: int,
    ) -> "Sides":
        most = grid.m - lead
        heights = min(lead, most // 2) + 1
        count = _SCRATCH + 4 * (sites + 1) + 4 * heights + most // 2 + 1
        planes = Planes.of(backend, arena, grid, count, most, max(steps))
        return cls(grid, planes, steps, sites, lead, heights)

    @compiled
    def side_law(self, side: int, crossed: int, apart: int) -> int:
        """The plane for a side of so many sites, without or with a rival apart."""
        return self.planes.plane(_SCRATCH + 4 * crossed + 2 * side + apart)

    @compiled
    def stack(self, apart: int, covered: int) -> int:
        """The walks without or with a rival apart, by their guess at the next site."""
        first = _SCRATCH + 4 * (self.sites + 1)
        return self.planes.plane(first + (2 * apart + covered) * self.heights)

    @compiled
    def raised(self) -> int:
        """The stack that has a site's ones, and not yet its zeros."""
        return self.stack(2, 0)

    @compiled
    def site_of(self, side: int, crossed: int) -> int:
        """The site that a side's walk crosses after so many others."""
        return crossed if side == LEFT else self.sites - 1 - crossed


@compiled
def walk_side(sides: Sides, side: int, starts_apart: bool) -> None:
    """Fill `side_law(side, ...)`, for a lead of at least 1."""
    planes = sides.planes
    one = planes.arithmetic.one()
    most = planes.most
    edge = side - 1
    cap = sides.lead + edge
    reaches_cap = 2 * cap <= most
    on_cap = planes.plane(_ON_CAP)
    for number in range(4 * sides.heights):  # The stacks follow one another.
        height = number % sides.heights
        planes.clear_plane(sides.stack(0, 0) + number * planes.size, most - 2 * height)
    first = int(starts_apart)
    planes.numbers[sides.side_law(side, 0, first)] = one
    planes.numbers[sides.stack(first, 0)] = one
    planes.numbers[sides.stack(first, 1)] = one
    for crossed in range(sides.sites - 1):
        site = sides.site_of(side, crossed)
        planes.clear_plane(on_cap, most)
        for apart in range(first, 1 + int(reaches_cap)):
            law = sides.side_law(side, crossed + 1, apart)
            uncovered = sides.stack(apart, 0)
            covered = sides.stack(apart, 1)

            _cross(sides, covered, site, cap, sides.steps.excess)
            add_zeros(sides, law, site, edge, sides.steps.excess)
            if reaches_cap:
                add_zeros(sides, on_cap, site, cap, sides.steps.excess)

            _cross(sides, uncovered, site, cap, sides.steps.survivor)
            fallen = _fall(sides, law, site, edge)
            planes.add_plane(uncovered, fallen, most, one)
            planes.add_plane(covered, fallen, most, one)
        if reaches_cap:
            for guess in range(2):
                top = sides.stack(1, guess) + cap * planes.size
                planes.add_plane(top, on_cap, most - 2 * cap, one)
        if planes.halt[0]:
            return


@compiled
def walk_side_without_lead(sides: Sides, side: int) -> None:
    """Fill `side_law(side, crossed, 0)`, where no site may score above the edge."""
    planes = sides.planes
    edge = side - 1
    planes.numbers[sides.side_law(side, 0, 0)] = planes.arithmetic.one()
    for crossed in range(sides.sites):
        site = sides.site_of(side, crossed)
        law = sides.side_law(side, crossed + 1, 0)
        add_ones(sides, sides.side_law(side, crossed, 0), 1, site)
        add_zeros(sides, law, site, edge, sides.steps.excess)
        _fall(sides, law, site, edge)


@compiled_apart
def _cross(sides: Sides, stack: int, site: int, cap: int, step: int) -> None:
    """Add a site to a stack, and keep 0 <= u < cap. This fills the raised stack too."""
    planes = sides.planes
    strips = planes.strips
    numbers = planes.numbers
    poisson = sides.grid.poisson
    zeros = 2 * site * sides.grid.pitch
    raised = sides.raised()
    stride = 2 * planes.pitch + step - planes.size
    add_ones(sides, stack, sides.heights, site)
    if cap < sides.heights:
        planes.clear_plane(stack + cap * planes.size, planes.most - 2 * cap)
    # Zeros keep n + 2 u as it is. The rows of one such diagonal fit in the cache.
    for diagonal in range(planes.most + 1):
        for u in range(min(cap, diagonal // 2 + 1)):
            n = diagonal - 2 * u
            row = u * planes.size + n * planes.pitch
            for key in range(0, n * planes.widest + 1, strips.width):
                terms = planes.terms_behind(n, key, step)
                start = raised + row + key
                strip = dot(poisson, zeros, numbers, start, stride, terms, strips)
                strips.set_strip(numbers, stack + row + key, strip)
        if planes.halt[0]:
            return


@compiled_apart
def add_ones(sides: Sides, stack: int, heights: int, site: int) -> None:
    """raised[u, n, key] = sum over h < `heights` of  ones[u - h] * stack[h, n, key]."""
    planes = sides.planes
    strips = planes.strips
    numbers = planes.numbers
    poisson = sides.grid.poisson
    ones = (2 * site + 1) * sides.grid.pitch
    raised = sides.raised()
    for n in range(planes.most + 1):
        row = n * planes.pitch
        for u in range((planes.most - n) // 2 + 1):
            h = min(u, heights - 1)
            first = ones + u - h
            for place in range(row, row + n * planes.widest + 1, strips.width):
                start = stack + h * planes.size + place
                strip = dot(poisson, first, numbers, start, planes.size, h + 1, strips)
                strips.set_strip(numbers, raised + u * planes.size + place, strip)
        if planes.halt[0]:
            return


@compiled_apart
def add_zeros(sides: Sides, target: int, site: int, u: int, step: int) -> None:
    """Add the raised walks that the site's zeros bring to this u >= -1."""
    planes = sides.planes
    below = int(u < 0)
    zeros = Series(sides.grid.poisson, 2 * site * sides.grid.pitch, below, step)
    source = sides.raised() + u * planes.size
    last = planes.most - 2 * u - below
    # Below 0 the height is 0, so the row is the number of examples.
    planes.add_product(
        target - below * planes.pitch, zeros, source, planes.size, 0, last
    )


@compiled_apart
def _fall(sides: Sides, law: int, site: int, edge: int) -> int:
    """The raised walks that uncovered zeros bring below 0, as a plane.

    Those that end below the edge are added to the law.
    """
    planes = sides.planes
    one = planes.arithmetic.one()
    most = planes.most
    step = sides.steps.survivor
    fallen = planes.plane(_FALLEN)
    gathered = planes.plane(_GATHERED)
    planes.clear_plane(fallen, most)
    planes.clear_plane(gathered, most)
    # So many zeros bring every height up to u below -1, so those are gathered first.
    for zeros in range(2, most + 1):
        u = zeros - 2
        raised = sides.raised() + u * planes.size
        planes.add_plane(gathered + u * planes.pitch, raised, most - 2 * u, one)
        chance = sides.grid.poisson[2 * site * sides.grid.pitch + zeros]
        shift = zeros * (planes.pitch + step)
        planes.add_plane(fallen + shift, gathered, most - zeros, chance)
        if planes.halt[0]:
            break
    if edge < 0:
        planes.add_plane(law, fallen, most, one)
    add_zeros(sides, fallen, site, -1, step)
    if edge == 0:
        planes.add_plane(law, fallen, most, one)
    return fallen
