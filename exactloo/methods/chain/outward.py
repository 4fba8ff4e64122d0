"""Leave-one-out and training mistakes on a chain, jointly with the winner.

Walk out from the winner t along one side. The walk's state is (w, r): the examples so
far that t gets wrong, and right. Its level is r - w, and a site adds an independent
Poisson count to each of the two.

Leaving out an example that t gets wrong only helps t, so that example is a mistake.
Leaving out one that t gets right lowers every level beyond that example by 1. If a
hypothesis out there was on its floor, one of them now wins, and errs on the example. So
every example up to the walk's last visit to the floor is a mistake, and beyond that
visit only those that t gets wrong. With z^k for k mistakes and u^r for r other
examples, one side has the law

    side(z, u) = sum over j, v, w and r of  touch_j[v] * tail_j[w, r] * z^(2 v + floor_j + w) * u^r.

`touch_j[v]` is the chance that the walk stays on or above the floor up to hypothesis j,
and is on the floor there, with w = v. `tail_j[w, r]` is the chance that a walk from
there stays strictly above the floor, and ends at (w, r). The term j = 0 is t itself,
with touch_0 = [1], for the walks that never visit the floor. Then

    Pr[t wins, k mistakes] = [z^k u^(m - k)]  left side * right side * the common cells / Poisson(m; m).

Training mistakes are only w, so they need just the term j = 0, from a walk that may
visit the floor. Leave-one-out exceeds them by the r = v + floor_j examples of the last
visit.

A step of a walk costs about m^3 / 12 multiplications. Thresholds on b sites need about
2 b^2 steps.
"""

from enum import IntEnum
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from exactloo.arithmetic.interface import Arithmetic, Masses
from exactloo.base.column import Array
from exactloo.jit.compiling import compiled, compiled_apart
from exactloo.methods.chain.tree import HypothesisTree
from exactloo.methods.shared.backend import Backend, bare, dot
from exactloo.runtime.runner import Runner

_RAISED = bytes(range(1, 256)) + b"\0"
"""A table for `bytes.translate` that adds 1 to each floor."""


class Mistakes(IntEnum):
    """Which mistakes are counted."""

    LOO = 0
    TRAIN = 1
    EXCESS = 2
    """Those of leave-one-out, less those of training."""


class Walks(NamedTuple):
    """The distinct walks that the sides need, and which side needs which. Side 0 goes
    along the line."""

    first_rows: Array
    """`[walk]`: the row of the Poisson table for r at its first site. The row for w
    differs in the last bit."""
    directions: Array
    """`[walk]`: what a step adds to that row, which is 2 or -2."""
    lengths: Array
    """`[walk]`: how many sites it crosses."""
    floors: Array
    """`[walk, j]`: the floor after j sites."""
    is_tail: Array
    """`[walk]`: whether its last table is needed. If only its touches are, r can stop
    at about m / 2."""
    heads: Array
    """`[winner, side]`: the walk whose touches that side needs."""
    tails: Array
    """`[winner, side, j]`: the walk that gives tail_j."""

    @classmethod
    def of(cls, line: list[int], mistakes: Mistakes) -> "Walks":
        """For the hypotheses in this order along the chain. Those with lower numbers
        win ties."""
        numbers: dict[tuple[int, int, bytes], int] = {}
        heads = np.zeros((len(line), 2), np.int64)
        tails = np.full((len(line), 2, len(line)), -1)

        def walk(place: int, direction: int, floors: bytes) -> int:
            return numbers.setdefault((place, direction, floors), len(numbers))

        for place, winner in enumerate(line):
            for side, (direction, others) in enumerate(
                [(1, line[place + 1 :]), (-1, line[:place][::-1])]
            ):
                floors = bytes(other < winner for other in others)
                heads[place, side] = tails[place, side, 0] = walk(
                    place, direction, floors
                )
                if mistakes is not Mistakes.TRAIN:
                    # Strictly above the floors, as seen from a start at level 0, or at
                    # level 1.
                    above = floors.translate(_RAISED), floors
                    tails[place, side, : len(floors) + 1] = [
                        walk(place + j * direction, direction, above[level][j:])
                        for j, level in enumerate(b"\0" + floors)
                    ]
        is_tail = np.zeros(len(numbers), bool)
        is_tail[tails[tails >= 0]] = True
        padded = b"".join(
            (b"\0" + floors).ljust(len(line), b"\0") for _, _, floors in numbers
        )
        return cls(
            np.array(
                [
                    2 * place if direction > 0 else 2 * place - 1
                    for place, direction, _ in numbers
                ]
            ),
            np.array([2 * direction for _, direction, _ in numbers]),
            np.array([len(floors) for _, _, floors in numbers]),
            np.frombuffer(padded, np.uint8).reshape(len(numbers), -1).astype(np.int64),
            is_tail,
            heads,
            tails,
        )


class Grid(NamedTuple):
    """The layout of the tables `[w, r]` and `[k, r]`, which are flat, and the Poisson
    terms that fill them.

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
    the common cells."""
    halt: Array

    @compiled
    def at(self, w: int, r: int) -> int:
        return int(w * self.pitch + self.strips.width + r)

    @compiled_apart
    def convolve_site(
        self, table: Masses, origin: int, spare: Masses, row: int, region: "Region"
    ) -> None:
        """Convolve the table that starts at `origin` with a site's Poisson terms: along
        r, then along w."""
        strips = self.strips
        right = row * self.pitch
        wrong = (row ^ 1) * self.pitch
        for w in range(region.rows_in_use):
            first = region.slope * w
            for r in range(first, min(self.m - w, region.most_right) + 1, strips.width):
                terms = r - first + strips.width
                strip = dot(
                    self.poisson, right, table, origin + self.at(w, r), 1, terms, strips
                )
                strips.set_strip(spare, self.at(w, r), strip)
            if self.halt[0]:
                return
        for w in range(region.rows):
            top = min(w, region.rows_in_use - 1)
            for r in range(
                region.slope * w, min(self.m - w, region.most_right) + 1, strips.width
            ):
                strip = dot(
                    self.poisson,
                    wrong + w - top,
                    spare,
                    self.at(top, r),
                    self.pitch,
                    top + 1,
                    strips,
                )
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


def run_walks(
    first: int,
    stop: int,
    walks: Walks,
    grid: Grid,
    sums_rows: bool,
    tails: Masses,
    touches: Masses,
    spare: Masses,
) -> None:
    """Fill `tails[walk - first]`, which is flat, and `touches[walk - first, j, v]`,
    which is flat too.

    If `sums_rows`, row 0 of a tail gets the sum of all entries with w + r examples.
    """
    m = grid.m
    rows = grid.m // 2 + 1
    zero = grid.arithmetic.zero()
    for walk in range(first, stop):
        origin = (walk - first) * rows * grid.pitch
        touch = (walk - first) * walks.floors.shape[1] * rows
        tails[origin + grid.at(0, 0)] = touches[touch] = grid.arithmetic.one()
        for j in range(1, walks.lengths[walk] + 1):
            region = Region(
                rows, rows if j > 1 else 1, 1, m if walks.is_tail[walk] else rows
            )
            grid.convolve_site(
                tails,
                origin,
                spare,
                walks.first_rows[walk] + (j - 1) * walks.directions[walk],
                region,
            )
            floor = walks.floors[walk, j]
            for w in range(rows):
                for r in range(w, min(w + floor, m + 1)):
                    tails[origin + grid.at(w, r)] = zero
                touches[touch + j * rows + w] = tails[
                    origin + grid.at(w, min(w + floor, m))
                ]
            if grid.halt[0]:
                return
        for w in range(1, rows if sums_rows else 1):
            for r in range(w, m - w + 1):
                tails[origin + grid.at(0, w + r)] += tails[origin + grid.at(w, r)]


class SideLaws(NamedTuple):
    """What `join_sides` reads, and its scratch tables."""

    tails: Masses
    touches: Masses
    sides: Masses
    """Two flat tables `[k, r]`."""
    spare: Masses
    by_examples: Masses
    """The second side again, as `[k + r, k]`."""


def join_sides(
    first: int,
    stop: int,
    walks: Walks,
    grid: Grid,
    excess: bool,
    common_row: int,
    laws: SideLaws,
    found: Masses,
) -> None:
    """Fill `found[(winner - first) * pitch + k]`, for the winners at these places along
    the line.

    `common_row` is the row of the Poisson table for the common cells, or -1 if there
    are none.
    """
    m = grid.m
    strips = grid.strips
    sides = laws.sides
    second = (grid.m + 1) * grid.pitch
    for winner in range(first, stop):
        for place in range(2 * second):
            sides[place] = grid.arithmetic.zero()
        for side in range(2):
            for j in range(walks.tails.shape[2]):
                if walks.tails[winner, side, j] >= 0 and not grid.halt[0]:
                    head = walks.heads[winner, side]
                    tail = walks.tails[winner, side, j]
                    _add_last_visit(
                        side * second, head, j, tail, walks, grid, excess, laws
                    )
        if common_row >= 0:
            grid.convolve_site(
                sides, 0, laws.spare, common_row, Region(m + 1, m + 1, 0, m)
            )
        for k in range(m + 1):
            for r in range(m - k + 1):
                laws.by_examples[grid.at(k + r, k)] = sides[second + grid.at(k, r)]
        for k in range(m + 1):
            for more in range(0, m - k + 1, strips.width):
                start = grid.at(m - k, more)
                terms = m - k - more + 1
                strip = dot(
                    sides,
                    grid.at(k, 0),
                    laws.by_examples,
                    start,
                    grid.pitch,
                    terms,
                    strips,
                )
                strips.add_strip(found, (winner - first) * grid.pitch + k + more, strip)
            if grid.halt[0]:
                return


@compiled
def _add_last_visit(
    side: int,
    head: int,
    j: int,
    tail: int,
    walks: Walks,
    grid: Grid,
    excess: bool,
    laws: SideLaws,
) -> None:
    """Add the term j of the formula for side(z, u) to the table that starts at
    `side`."""
    m = grid.m
    strips = grid.strips
    rows = grid.m // 2 + 1
    floor = walks.floors[head, j]
    touch = (head * walks.floors.shape[1] + j) * rows
    origin = tail * rows * grid.pitch
    most = (m - floor) // 2 if j else 0
    if excess:
        for v in range(most + 1):
            for n in range(m - 2 * v - floor + 1):
                term = laws.touches[touch + v] * laws.tails[origin + grid.at(0, n)]
                laws.sides[side + grid.at(v + floor, v + n)] += term
        return
    for k in range(floor, m + 1):
        for r in range(0, m - k + 1, strips.width):
            # The tail has w = k - floor - 2 v, which is at least 0, and at most the
            # strip's last r.
            least = (max(k - floor - min(r + strips.width, rows) + 1, 0) + 1) // 2
            terms = min((k - floor) // 2, most) - least + 1
            if terms > 0:
                start = origin + grid.at(k - floor - 2 * least, r)
                strip = dot(
                    laws.touches,
                    touch + least,
                    laws.tails,
                    start,
                    2 * grid.pitch,
                    terms,
                    strips,
                )
                strips.add_strip(laws.sides, side + grid.at(k, r), strip)


class OutwardSum:
    """The law of the winner and its mistakes. The walks are listed once, and serve
    every pass."""

    def __init__(self, tree: HypothesisTree, m: int, mistakes: Mistakes) -> None:
        assert tree.line
        self.m = m
        self.line = tree.line
        self.excess = mistakes is Mistakes.EXCESS
        self.walks = Walks.of(tree.line, mistakes)
        weights = [
            weight
            for site in tree.sites_along(tree.line)
            for weight in (site.right, site.wrong)
        ]
        self.common_row = len(weights) if any(tree.common) else -1
        # A common cell is a mistake of both kinds or of neither, so it has no excess.
        if any(tree.common):
            weights += (sum(tree.common), 0) if self.excess else tree.common
        self.means = [Fraction(m * weight, sum(weights)) for weight in weights]

    def probabilities(
        self, backend: Backend, runner: Runner, nanoseconds: int
    ) -> Array:
        """`[place of the winner along the line, mistakes]`, from one pass that takes
        about this long."""
        m = self.m
        walks = self.walks
        flat = backend.flat
        strips = backend.strips
        pitch = m + 1 + 2 * strips.width
        rows = m // 2 + 1
        poisson = flat(bare(backend.arithmetic.poisson(self.means, pitch)))

        def walked(some: range, halt: Array) -> tuple[Array, Array]:
            grid = Grid(backend.arithmetic, strips, m, pitch, poisson, halt)
            tails = backend.empty(len(some), rows, pitch)
            touches = backend.empty(len(some), len(self.line), rows)
            tables = flat(tails), flat(touches), flat(backend.empty(rows, pitch))
            backend.call(
                run_walks, some.start, some.stop, walks, grid, self.excess, *tables
            )
            return tails, touches

        walking = runner.over_ranges(
            walked, len(walks.lengths), nanoseconds, backend.compiled, share=0.75
        )
        tails, touches = (
            flat(np.concatenate(parts)) for parts in zip(*walking, strict=True)
        )
        del walking

        def joined(some: range, halt: Array) -> Array:
            grid = Grid(backend.arithmetic, strips, m, pitch, poisson, halt)
            laws = SideLaws(
                tails,
                touches,
                *(flat(backend.empty(tables, m + 1, pitch)) for tables in (2, 1, 1)),
            )
            found = backend.empty(len(some), pitch)
            given = walks, grid, self.excess, self.common_row, laws
            backend.call(join_sides, some.start, some.stop, *given, flat(found))
            return found[:, : m + 1]

        joining = runner.over_ranges(
            joined, len(self.line), nanoseconds, backend.compiled, share=0.25
        )
        return backend.probabilities(np.concatenate(joining), Fraction(1), [m])
