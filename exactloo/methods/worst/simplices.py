"""Upper bounds on a form: its Bernstein coefficients on ever smaller simplices.

A simplex of problems has a corner for each cell. Where a problem is the mixture of the
corners with the shares s, a form of degree D is

    F = the sum over the count vectors N of size D of  c[N] * Multinomial(N; s).

That is a mean of the c[N], so F is at most the greatest of them. Halving an edge gives
two simplices whose coefficients are means of the old ones, and the bound's excess falls
as the square of their size.

The coefficients are whole numbers, and the first ones and each mean are rounded up. So
every coefficient is at least the true one, and one that is at most 0 stays so.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations
from typing import Final, NamedTuple

import numpy as np

from exactloo.arithmetic.forms import Form, ranks_of
from exactloo.base.column import Array
from exactloo.jit.compiling import native

BITS: Final = 61
"""Of a coefficient, so that the sum of two cannot overflow."""

_ONE: Final = 2**44
"""A corner's probabilities are whole multiples of 1 / `_ONE`, so they are exact."""

_BLOCK: Final = 1024
"""About how many coefficients are averaged together. Two blocks fit the first cache."""

_EDGE_BYTES: Final = 2**27
"""The most that is kept of the edges' orders."""

_HALVING_NANOSECONDS: Final = 25_000
_COEFFICIENT_NANOSECONDS: Final = 4
_MEAN_NANOSECONDS: Final = 0.2
_RANKING_NANOSECONDS: Final = 5
"""Python's part of a halving; moving a coefficient; averaging two; and one cell's part
in finding the rank of a vector."""


class Simplex(NamedTuple):
    bound: int
    """The form is at most this on the simplex, in units of `Halver.unit`."""
    coefficients: Array
    top: int
    """The place of the greatest coefficient."""
    corners: Array
    """`[corner, cell]`, in units of 1 / `_ONE`."""


def halve(
    coefficients: Array,
    order: Array,
    blocks: Array,
    rows: Array,
    first: Array,
    second: Array,
) -> None:
    """De Casteljau's rule along one edge. On each *line* c_0, ..., c_s, let

        c^0_i = c_i,    c^(r+1)_i = ceil((c^r_i + c^r_(i+1)) / 2).

    The half at the edge's first end has c^i_0 in place i, and the other has c^(s-i)_i.

    The vectors of a line differ only in how the edge's two ends share s. Each of
    `blocks` has s and a number of such lines, which `order` lists place by place, so
    that one round of averaging is one loop. `rows` is scratch for two rounds.
    """
    start = 0
    for block in range(len(blocks)):
        size = blocks[block, 0]
        lines = blocks[block, 1]
        places = order[start : start + (size + 1) * lines]
        start += len(places)
        now = rows[0]
        for i in range(len(places)):
            now[i] = coefficients[places[i]]
        for r in range(size + 1):
            last = (size - r) * lines
            for line in range(lines):
                first[places[r * lines + line]] = now[line]
                second[places[last + line]] = now[last + line]
            following = now[lines:]
            means = rows[(r + 1) & 1]
            for i in range(last):
                means[i] = (now[i] + following[i] + 1) >> 1
            now = means


def widest_edge(corners: Array, counts: Array, centre: Array, edge: Array) -> None:
    """Set `edge` to the corners a < b that have the greatest

        counts[a] * counts[b] * sum_z (corners[a, z] - corners[b, z])^2 / centre[z].

    A coefficient is like a mean of the form over problems that scatter about its own,
    the centre. This is the edge's part of that scatter, in Fisher's metric. An edge
    whose middle is not exact is left out, and if none is left, `edge` is (0, 0).
    """
    cells = len(counts)
    for z in range(cells):
        centre[z] = _ONE  # One example more, so that no cell is empty.
        for a in range(cells):
            centre[z] += float(counts[a]) * corners[a, z]
    widest = 0.0
    edge[0] = 0
    edge[1] = 0
    for b in range(cells):
        for a in range(b):
            if not (counts[a] and counts[b]):
                continue
            width = 0.0
            odd = 0
            for z in range(cells):
                difference = corners[a, z] - corners[b, z]
                width += float(difference) ** 2 / centre[z]
                odd |= difference & 1
            width *= float(counts[a]) * counts[b]
            if width > widest and not odd:
                widest = width
                edge[0] = a
                edge[1] = b


class Halver:
    """Makes the simplices of one form, whose cells are those of a domain's shape."""

    def __init__(self, form: Form, shape: tuple[int, int]) -> None:
        self.degree = form.degree
        self.vectors = form.vectors
        cells, size = self.vectors.shape
        coefficients, self.unit = form.bernstein(BITS)
        corners = _ONE * np.eye(cells, dtype=np.int64)
        top = int(coefficients.argmax())
        self.whole = Simplex(int(coefficients[top]), coefficients, top, corners)
        """The simplex of all problems."""
        self.simplex_bytes = coefficients.nbytes + corners.nbytes + 600
        self.nanoseconds = 0.0
        """The work so far, by count."""
        self._at_corners = self.vectors.argmax(axis=1)
        self._last_lines, self._blocks = _lines_of_last_edge(self.vectors)
        self._order_of = lru_cache(max(_EDGE_BYTES // (4 * size), 1))(self._edge_order)
        self._walls = self._symmetry_walls(shape)
        self._rows = np.zeros((2, max(_BLOCK, self.degree + 1)), np.int64)
        self._centre = np.zeros(cells)
        self._edge = np.zeros(2, np.int64)
        means = int(self.vectors[-1].sum(dtype=np.int64))
        self._halving_nanoseconds = (
            _HALVING_NANOSECONDS
            + size * _COEFFICIENT_NANOSECONDS
            + means * _MEAN_NANOSECONDS
            + min(cells, self.degree) ** 2 * cells
        )

    def halves(self, simplex: Simplex) -> list[Simplex] | None:
        """Those that symmetry does not make needless. None if it cannot be halved."""
        counts = self.vectors[:, simplex.top].copy()
        choice = simplex.corners, counts, self._centre, self._edge
        native(widest_edge, choice)(*choice)
        a, b = self._edge.tolist()
        if a == b:
            return None
        first = np.empty_like(simplex.coefficients)
        second = np.empty_like(first)
        order = self._order_of(a, b)
        arguments = simplex.coefficients, order, self._blocks, self._rows, first, second
        native(halve, arguments)(*arguments)
        self.nanoseconds += self._halving_nanoseconds
        middle = (simplex.corners[a] + simplex.corners[b]) >> 1
        halves = []
        for coefficients, moved in (first, b), (second, a):
            corners = simplex.corners.copy()
            corners[moved] = middle
            if not self._is_needless(corners):
                top = int(coefficients.argmax())
                bound = min(int(coefficients[top]), simplex.bound)
                halves.append(Simplex(bound, coefficients, top, corners))
        return halves

    def best_corner(self, simplex: Simplex) -> tuple[int, int]:
        """The form's greatest value at a corner, rounded up, and that corner."""
        values = simplex.coefficients[self._at_corners].tolist()
        best = max(values)
        return best, values.index(best)

    def centre(self, simplex: Simplex) -> Array:
        """The problem of the greatest coefficient, with a little of every corner."""
        weights = (self.vectors[:, simplex.top] + 0.1)[:, None] * simplex.corners
        centre: Array = weights.sum(axis=0) / weights.sum()
        return centre

    def _edge_order(self, a: int, b: int) -> Array:
        """The `order` of `halve` for this edge: the last edge's, with cells moved."""
        cells = len(self.vectors)
        others = [cell for cell in range(cells) if cell not in (a, b)]
        ranks = self._ranks_after(np.argsort([*others, a, b]))
        order: Array = ranks[self._last_lines].astype(np.uint32)
        return order

    def _ranks_after(self, permutation: Array) -> Array:
        self.nanoseconds += self.vectors.size * _RANKING_NANOSECONDS
        return ranks_of(self.vectors[permutation], self.degree)

    # Symmetry.

    def _symmetry_walls(self, shape: tuple[int, int]) -> Array:
        """`[cell, wall]`: some greatest p has p @ wall >= 0 for every wall.

        Problems that a symmetry maps to each other have the same bound. Take the one
        among them with the least mean cell number, sum_z z p_z. No symmetry lowers that
        mean, which is one inequality for each.
        """
        coefficients = self.whole.coefficients
        numbers = np.arange(len(self.vectors))
        walls = set()
        for permutation in _relabellings(shape):
            if np.array_equal(permutation, numbers):
                continue
            # Most candidates fail on a few vectors already.
            few = slice(None, None, len(coefficients) // 64 + 1)
            ranks = ranks_of(self.vectors[permutation, few], self.degree)
            if np.any(coefficients[ranks] != coefficients[few]):
                continue
            if np.all(coefficients[self._ranks_after(permutation)] == coefficients):
                walls.add(tuple(permutation - numbers))
        return np.array(sorted(walls), np.int64).reshape(-1, len(numbers)).T

    def _is_needless(self, corners: Array) -> bool:
        """Whether a simplex lies behind a wall. Others cover what it has on one."""
        if not self._walls.size:
            return False
        return bool((corners @ self._walls).max(axis=0).min() <= 0)


def _relabellings(shape: tuple[int, int]) -> Iterator[Array]:
    """Permutations of the cells that may be symmetries. Each is its own inverse."""
    points, labels = shape
    cells = np.arange(points * labels).reshape(shape)
    yield cells[::-1].ravel()
    yield cells[::-1, ::-1].ravel()
    for x in range(points - 1):
        swapped = cells.copy()
        swapped[[x, x + 1]] = cells[[x + 1, x]]
        yield swapped.ravel()
    for y, other in combinations(range(labels), 2):
        for where in (slice(None), *range(points)):
            swapped = cells.copy()
            swapped[where, [y, other]] = cells[where, [other, y]]
            yield swapped.ravel()


def _lines_of_last_edge(vectors: Array) -> tuple[Array, Array]:
    """The `order` and the `blocks` of `halve`, for the edge of the last two corners.

    The vectors of such a line are consecutive.
    """
    starts = np.flatnonzero(vectors[-1] == 0)
    sizes = vectors[-2, starts]
    order = []
    blocks = []
    for size in np.unique(sizes).tolist():
        lines = starts[sizes == size]
        width = max(_BLOCK // (size + 1), 1)
        for first in range(0, len(lines), width):
            some = lines[first : first + width]
            order.append((np.arange(size + 1)[:, None] + some).ravel())
            blocks.append((size, len(some)))
    return np.concatenate(order), np.array(blocks, np.int64)
