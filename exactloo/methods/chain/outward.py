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

    side(z, u) = sum over j, v, w and r of
                 touch_j[v] * tail_j[w, r] * z^(2 v + floor_j + w) * u^r.

`touch_j[v]` is the chance that the walk stays on or above the floor up to hypothesis j,
and is on the floor there, with w = v. `tail_j[w, r]` is the chance that a walk from
there stays strictly above the floor, and ends at (w, r). The term j = 0 is t itself,
with touch_0 = [1], for the walks that never visit the floor. Then

    Pr[t wins, k mistakes] = [z^k u^(m - k)]
        left side * right side * the common cells / Poisson(m; m).

Training mistakes are only w, so they need just the term j = 0, from a walk that may
visit the floor. Leave-one-out exceeds them by the r = v + floor_j examples of the last
visit.

A step of a walk costs about m^3 / 12 multiplications. Thresholds on b sites need about
2 b^2 steps.
"""

from enum import IntEnum
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from exactloo.arithmetic.interface import Masses
from exactloo.base.column import Array
from exactloo.jit.compiling import compiled
from exactloo.methods.chain.grid import Grid, Region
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
    """The distinct walks, and which side needs which. Side 0 goes along the line."""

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
        """For the hypotheses in this order along the chain. Lower numbers win ties."""
        numbers: dict[tuple[int, int, bytes], int] = {}
        heads = np.zeros((len(line), 2), np.int64)
        tails = np.full((len(line), 2, len(line)), -1)

        def walk(place: int, direction: int, floors: bytes) -> int:
            return numbers.setdefault((place, direction, floors), len(numbers))

        for place, winner in enumerate(line):
            sides = [(1, line[place + 1 :]), (-1, line[:place][::-1])]
            for side, (direction, others) in enumerate(sides):
                floors = bytes(other < winner for other in others)
                head = walk(place, direction, floors)
                heads[place, side] = head
                if mistakes is Mistakes.TRAIN:
                    tails[place, side, 0] = head
                    continue
                # Strictly above the floors, as seen from a start at level 0, or at
                # level 1.
                above = floors.translate(_RAISED), floors
                tails[place, side, : len(floors) + 1] = [
                    walk(place + j * direction, direction, above[level][j:])
                    for j, level in enumerate(b"\0" + floors)
                ]
        is_tail = np.zeros(len(numbers), bool)
        is_tail[tails[tails >= 0]] = True
        places, directions, all_floors = zip(*numbers, strict=True)
        padded = b"".join((b"\0" + each).ljust(len(line), b"\0") for each in all_floors)
        floor_table = np.frombuffer(padded, np.uint8).reshape(len(numbers), -1)
        goes_back = np.array(directions) < 0
        return cls(
            first_rows=2 * np.array(places) - goes_back,
            directions=2 * np.array(directions),
            lengths=np.array(list(map(len, all_floors))),
            floors=floor_table.astype(np.int64),
            is_tail=is_tail,
            heads=heads,
            tails=tails,
        )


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
    """Fill the flat tables `tails[walk - first]` and `touches[walk - first, j, v]`.

    If `sums_rows`, row 0 of a tail gets the sum of all entries with w + r examples.
    """
    m = grid.m
    rows = grid.m // 2 + 1
    zero = grid.arithmetic.zero()
    for walk in range(first, stop):
        origin = (walk - first) * rows * grid.pitch
        touch = (walk - first) * walks.floors.shape[1] * rows
        tails[origin + grid.at(0, 0)] = grid.arithmetic.one()
        touches[touch] = grid.arithmetic.one()
        most_right = m if walks.is_tail[walk] else rows
        rows_in_use = 1
        for j in range(1, walks.lengths[walk] + 1):
            row = walks.first_rows[walk] + (j - 1) * walks.directions[walk]
            region = Region(rows, rows_in_use, 1, most_right, m)
            grid.convolve_site(tails, origin, spare, row, region)
            rows_in_use = rows
            floor = walks.floors[walk, j]
            for w in range(rows):
                for r in range(w, min(w + floor, m + 1)):
                    tails[origin + grid.at(w, r)] = zero
                on_floor = grid.at(w, min(w + floor, m))
                touches[touch + j * rows + w] = tails[origin + on_floor]
            if grid.halt[0]:
                return
        if not sums_rows:
            continue
        for w in range(1, rows):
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
    """Fill `found[(winner - first) * pitch + k]`, for the winners at these places.

    `common_row` is the row of the Poisson table for the common cells, or -1 if there
    are none.
    """
    m = grid.m
    strips = grid.strips
    sides = laws.sides
    by_examples = laws.by_examples
    second = (grid.m + 1) * grid.pitch
    for winner in range(first, stop):
        for place in range(2 * second):
            sides[place] = grid.arithmetic.zero()
        for side in range(2):
            head = walks.heads[winner, side]
            origin = side * second
            for j in range(walks.tails.shape[2]):
                tail = walks.tails[winner, side, j]
                if tail >= 0 and not grid.halt[0]:
                    _add_last_visit(origin, head, j, tail, walks, grid, excess, laws)
        if common_row >= 0:
            whole = Region(m + 1, m + 1, 0, m, m)
            grid.convolve_site(sides, 0, laws.spare, common_row, whole)
        for k in range(m + 1):
            for r in range(m - k + 1):
                by_examples[grid.at(k + r, k)] = sides[second + grid.at(k, r)]
        for k in range(m + 1):
            row = grid.at(k, 0)
            for more in range(0, m - k + 1, strips.width):
                start = grid.at(m - k, more)
                terms = m - k - more + 1
                strip = dot(sides, row, by_examples, start, grid.pitch, terms, strips)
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
    """Add the term j of side(z, u) to the table that starts at `side`."""
    m = grid.m
    strips = grid.strips
    rows = grid.m // 2 + 1
    touches = laws.touches
    tails = laws.tails
    floor = walks.floors[head, j]
    touch = (head * walks.floors.shape[1] + j) * rows
    origin = tail * rows * grid.pitch
    most = (m - floor) // 2 if j else 0
    if excess:
        for v in range(most + 1):
            for n in range(m - 2 * v - floor + 1):
                term = touches[touch + v] * tails[origin + grid.at(0, n)]
                laws.sides[side + grid.at(v + floor, v + n)] += term
        return
    stride = 2 * grid.pitch  # One more in v is two fewer in w.
    for k in range(floor, m + 1):
        for r in range(0, m - k + 1, strips.width):
            # The tail has w = k - floor - 2 v, which is at least 0, and at most the
            # strip's last r.
            least = (max(k - floor - min(r + strips.width, rows) + 1, 0) + 1) // 2
            terms = min((k - floor) // 2, most) - least + 1
            if terms > 0:
                start = origin + grid.at(k - floor - 2 * least, r)
                first = touch + least
                strip = dot(touches, first, tails, start, stride, terms, strips)
                strips.add_strip(laws.sides, side + grid.at(k, r), strip)


class OutwardSum:
    """The law of the winner and its mistakes. One list of walks serves every pass."""

    def __init__(self, tree: HypothesisTree, m: int, mistakes: Mistakes) -> None:
        assert tree.line
        self.m = m
        self.line = tree.line
        self.excess = mistakes is Mistakes.EXCESS
        self.walks = Walks.of(tree.line, mistakes)
        weights: list[int] = []
        for site in tree.sites_along(tree.line):
            weights += site.right, site.wrong
        self.common_row = -1
        if any(tree.common):
            self.common_row = len(weights)
            # A common cell is a mistake of both kinds or of neither: it has no excess.
            weights += (sum(tree.common), 0) if self.excess else tree.common
        self.means = [Fraction(m * weight, sum(weights)) for weight in weights]

    def probabilities(
        self, backend: Backend, runner: Runner, nanoseconds: int
    ) -> Array:
        """`[place of the winner, mistakes]`, from one pass of about this duration."""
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
            given = walks, grid, self.excess
            backend.call(run_walks, some.start, some.stop, *given, *tables)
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
            sides = flat(backend.empty(2, m + 1, pitch))
            spare = flat(backend.empty(m + 1, pitch))
            by_examples = flat(backend.empty(m + 1, pitch))
            laws = SideLaws(tails, touches, sides, spare, by_examples)
            found = backend.empty(len(some), pitch)
            given = walks, grid, self.excess, self.common_row, laws
            backend.call(join_sides, some.start, some.stop, *given, flat(found))
            return found[:, : m + 1]

        joining = runner.over_ranges(
            joined, len(self.line), nanoseconds, backend.compiled, share=0.25
        )
        return backend.probabilities(np.concatenate(joining), Fraction(1), [m])
