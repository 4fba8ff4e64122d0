"""The work and the memory of stumps and intervals, at one lead.

Each loop nest covers a simplex, or the slice of one that a bound on the level leaves.
So its count is a binomial coefficient, or the difference of two.
"""

from functools import lru_cache
from math import comb
from typing import Final, NamedTuple

from exactloo.runtime import prices

_WIDTH: Final = 8
"""The widest strip."""

_COUNTS_KEPT: Final = 1024
"""A count depends on no weight, so a sweep over problems asks for the same ones."""


class Count(NamedTuple):
    """The work of some loops."""

    products: int = 0
    results: int = 0
    """Numbers that are written."""
    rows: int = 0
    """Runs of results. In floats, each ends in a strip that is partly wasted."""
    row_terms: int = 0
    """The products that one result of each row takes."""

    def times(self, factor: int) -> "Count":
        return Count(*(factor * each for each in self))

    def units(self) -> dict[prices.Price, int]:
        return {
            prices.SHORT_PRODUCT: self.products,
            prices.SHORT_RESULT: self.results,
            prices.SHORT_ROW: self.rows,
            prices.SHORT_ROW_TERM: self.row_terms,
        }


def total(*counts: Count) -> Count:
    return Count(*map(sum, zip(*counts, strict=True)))


def _simplex(dimension: int, side: int, slice_: int | None = None) -> int:
    """The points of a simplex, or of its first `slice_` layers."""
    points = comb(max(side, 0) + dimension - 1, dimension)
    return points if slice_ is None else points - _simplex(dimension, side - slice_)


@lru_cache(_COUNTS_KEPT)
def of_stumps(sites: int, m: int, lead: int) -> Count:
    side = (m - lead) // 2 + 1
    steps = 2 * sites * sites
    last_column = Count(_simplex(2, side), side, side, _simplex(2, side))
    return total(
        _of_walks(side, lead, 5 * sites * sites // 2, steps - 2 * sites),
        _of_cores(side, lead, laws=steps, visits=sites * sites * (sites + 1)),
        last_column.times(steps),
    )


@lru_cache(_COUNTS_KEPT)
def of_intervals(sites: int, m: int, lead: int, widest: int) -> Count:
    """`widest` is the most that one example adds to the key."""
    length = m - lead + 1
    side = (length + 1) // 2
    pairs = _simplex(2, sites)
    triples = _simplex(3, sites - 1)
    has_rivals = 2 * lead <= length
    after = Count(_simplex(3, side), _simplex(2, side), side, _simplex(2, side))
    stacks = 2 * (sites - 1) * (4 if has_rivals else 2)
    return total(
        _of_walks(side, lead, pairs, pairs - sites),
        _of_cores(side, lead, laws=2 * pairs, visits=2 * triples + pairs),
        after.times(triples),
        _of_crossing(length, lead, widest).times(stacks),
        _of_winner(length, lead, widest).times(pairs),
    )


def _of_walks(side: int, lead: int, cores: int, befores: int) -> Count:
    """So many steps of `core` and of `before`, on tables with `side` rows."""
    band = lead + 1
    triangle = _simplex(2, side)
    core = Count(
        products=band * side * (2 * side + band) // 2,
        results=triangle + 2 * side * band,
        rows=4 * side + 8,
        row_terms=triangle + side * band,
    )
    before = Count(
        products=2 * _simplex(3, side, band),
        results=triangle + _simplex(2, side, band),
        rows=4 * side + 8,
        row_terms=triangle + _simplex(2, side, band),
    )
    # `after` is alike, and so is `touched`.
    kinds = 3 if lead <= side else 2
    return total(core.times(cores), before.times(kinds * befores))


def _of_cores(side: int, lead: int, laws: int, visits: int) -> Count:
    triangle = _simplex(2, side)
    visit = Count(triangle * (2 if lead <= side else 1), triangle, side + 1)
    return total(visit.times(visits), Count(results=side * side).times(laws))


def _of_crossing(length: int, lead: int, widest: int) -> Count:
    """One site, on one stack. `length` is the rows of a plane."""
    heights = 2 * (lead + 1)  # Each costs two rows.

    def passes(dimension: int) -> int:
        """The ones and the fall cover the whole stack, and the zeros only its slice."""
        return 2 * _simplex(dimension, length) + _simplex(dimension, length, heights)

    rows = passes(2) // 2 + 4 * length
    row_terms = _simplex(3, length, heights) // 2
    # These are counted half as much again, since each term is on another plane.
    products = row_terms + widest * _simplex(4, length, heights) * 3 // 4
    return Count(products, rows + widest * passes(3) // 2, rows, row_terms)


def _of_winner(length: int, lead: int, widest: int) -> Count:
    """Multiplying one winner's inside by its left side, and joining its right side."""
    with_rivals = length - 2 * lead
    rows = _simplex(2, length) // 2 + 4 * length + 8
    row_terms = _simplex(3, length) // 4 + 2 * _simplex(2, with_rivals)
    results = rows + widest * (_simplex(3, length) // 2 + 2 * length * length)
    joined = _simplex(3, length) + 2 * _simplex(3, with_rivals)
    products = row_terms + widest * _simplex(4, length) // 4 + widest**2 * joined
    return Count(products, results, rows, row_terms + 2 * widest * length * length)


def corridor_numbers(gaps: int, sites: int, m: int, lead: int) -> int:
    """The numbers that `Corridor.of` allocates."""
    side = (m - lead) // 2 + 1
    series = 5 * gaps * (sites + 1) + sites * (side + 3)
    return series * (side + 2 * _WIDTH) + 3 * side * (m + 3 * _WIDTH)


def sides_numbers(sites: int, m: int, lead: int, widest: int) -> int:
    """The numbers that `Sides.of` allocates."""
    length = m - lead + 1
    planes = 4 * sites + 4 * min(lead + 1, length // 2) + length // 2 + 8
    return planes * length * (length * widest + 3 * _WIDTH)
