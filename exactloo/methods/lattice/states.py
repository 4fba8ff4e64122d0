"""The states of a training set: the points of a lattice, stored line by line.

Each example adds its *signature* to what the learners read. For ERM that is its losses
under all hypotheses, less a constant. For a learner without such structure it is the
count of its own cell. The differences between the signatures of one stratum span a
lattice, so given the sizes, a state is a short vector of whole *coordinates*, and an
example moves it by a fixed *step*. With two labels, ERM's states are its margins.

The states of one size make a `Layer`. A *line* is a run of states that differ only in
the last coordinate, and the other coordinates are packed into its *code*. A step adds a
constant to every code, so lines stay in order, and kernels find a line's neighbours by
advancing a cursor.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Final, NamedTuple

import numpy as np
from flint import fmpq_mat, fmpz_mat

from exactloo.base.column import Array
from exactloo.base.counting import COUNTLESS, choose, compositions
from exactloo.jit.compiling import compiled
from exactloo.methods.shared.events import Sizes
from exactloo.model.learners.learner import LearnerSpec, Pointwise
from exactloo.model.problem import Cell
from exactloo.runtime.method import Refusal

_MOST_STEPS: Final = 64
"""Kinds of example, each of which is a step in the lattice."""

_MOST_LOSSES: Final = 2**22
"""Entries of the signatures that planning may compare."""

_MOST_COUNTED: Final = 3000
"""States that an estimate may list."""

_PADDING: Final = 2**30
"""Keeps counts positive. It is added for learners that read only their differences."""


class Layer(NamedTuple):
    codes: Array
    """`[line]`, ascending."""
    lows: Array
    """`[line]`: the last coordinate of its first state."""
    starts: Array
    """`[line]`: the place of that state in a table. One more entry has the number of
    states."""

    @classmethod
    def of_no_examples(cls) -> "Layer":
        return cls(np.zeros(1, np.int64), np.zeros(1, np.int64), np.array([0, 1]))

    @compiled
    def seek(self, code: int, line: int) -> int:
        """The first line whose code is at least this, from `line` on.

        For a `line` of -1 it is found by bisection.
        """
        if line < 0:
            line = 0
            stop = len(self.codes)
            while line < stop:
                middle = (line + stop) // 2
                if self.codes[middle] < code:
                    line = middle + 1
                else:
                    stop = middle
        while line < len(self.codes) and self.codes[line] < code:
            line += 1
        return line

    @compiled
    def overlap(
        self, line: int, code: int, low: int, length: int
    ) -> tuple[int, int, int]:
        """Which of the `length` states from (code, low) on lie in this line.

        Returns their first index, the index after their last, and what turns an index
        into a table's place.
        """
        if line == len(self.codes) or self.codes[line] != code:
            return 0, 0, 0
        first = self.lows[line] - low
        start = self.starts[line]
        stop = first + self.starts[line + 1] - start
        return max(first, 0), min(stop, length), start - first


def grow(
    layer: Layer, steps: Array, cursors: Array, grown: Layer, lines: Array
) -> None:
    """Write the layer that one more example can reach, and its number of lines.

    A gap in a line is filled in. `steps[k]` is what a step adds to the code and to the
    last coordinate.
    """
    lines[0] = 0
    grown.starts[0] = 0
    while True:
        found = False
        code = 0
        low = 0
        stop = 0
        for k in range(len(steps)):
            line = cursors[k]
            if line < len(layer.codes):
                reached = layer.codes[line] + steps[k, 0]
                first = layer.lows[line] + steps[k, 1]
                end = first + layer.starts[line + 1] - layer.starts[line]
                if not found or reached < code:
                    found = True
                    code = reached
                    low = first
                    stop = end
                elif reached == code:
                    low = min(low, first)
                    stop = max(stop, end)
        if not found:
            return
        for k in range(len(steps)):
            line = cursors[k]
            if line < len(layer.codes) and layer.codes[line] + steps[k, 0] == code:
                cursors[k] += 1
        line = lines[0]
        grown.codes[line] = code
        grown.lows[line] = low
        grown.starts[line + 1] = grown.starts[line] + stop - low
        lines[0] += 1


class Decoder(NamedTuple):
    """Finds counts that have a given state. Any such counts give the same fit."""

    origin: Array
    """The flat counts at the lowest value of each coordinate in the code, and at the
    last coordinate 0."""
    basis: Array
    """`[coordinate]`: what it adds to the flat counts."""
    bits: Array
    """`[coordinate]`: its width in the code."""
    least_code: int

    @compiled
    def decode(self, code: int, last: int, flat: Array) -> None:
        code -= self.least_code
        for slot in range(len(flat)):
            flat[slot] = self.origin[slot] + last * self.basis[len(self.bits), slot]
        for coordinate in range(len(self.bits)):
            value = code & (1 << self.bits[coordinate]) - 1
            code = code >> self.bits[coordinate]
            if not value:
                continue
            for slot in range(len(flat)):
                flat[slot] += value * self.basis[coordinate, slot]


class States:
    """The lattice of some learners, on up to m examples from these strata."""

    def __init__(
        self,
        specs: Sequence[LearnerSpec],
        strata: Sequence[Sequence[Cell]],
        shape: tuple[int, int],
        m: int,
    ) -> None:
        self._strata = strata
        self._shape = shape
        self._m = m
        self.totals = [sum(cell.weight for cell in cells) for cells in strata]
        """`[stratum]`: the weight of its cells."""
        self._reads_counts = not all(spec.scores or spec.votes for spec in specs)
        cells = [cell for some in strata for cell in some]
        width = sum(_signature_width(spec, shape) for spec in specs)
        if len(cells) * width > _MOST_LOSSES:
            raise Refusal(
                "it compares the effects of all cells on the learner, and they are too "
                "many"
            )
        if self._reads_counts:
            rows = np.eye(len(cells), dtype=np.int8)
        else:
            rows = _signatures(specs, cells, shape)
        signature = dict(zip(cells, rows, strict=True))
        self.kinds: list[list[list[Cell]]] = []
        """`[stratum]`: its cells, grouped by signature."""
        for some in strata:
            groups: dict[bytes, list[Cell]] = {}
            for cell in some:
                groups.setdefault(signature[cell].tobytes(), []).append(cell)
            self.kinds.append(list(groups.values()))
        if sum(map(len, self.kinds)) > _MOST_STEPS:
            raise Refusal(
                f"it needs learners that tell at most {_MOST_STEPS} kinds of example "
                "apart"
            )
        self._moves = [
            (group[0], groups[0][0]) for groups in self.kinds for group in groups
        ]
        """Each kind's first cell, with that of its stratum."""
        moves = [signature[cell] - signature[first] for cell, first in self._moves]
        distinct = np.unique(np.array(moves), axis=1)
        self._coordinates, self._combinations = _reduced_basis(distinct)

    @property
    def dimensions(self) -> int:
        return int(self._coordinates.shape[1])

    @cached_property
    def _lowest(self) -> list[int]:
        """The least value of each coordinate in the code."""
        least_steps = self._coordinates.min(axis=0).tolist()
        return [self._m * least for least in least_steps[:-1]]

    @cached_property
    def _bits(self) -> list[int]:
        """The width of each coordinate in the code."""
        spreads = np.ptp(self._coordinates, axis=0).tolist()
        return [(self._m * spread).bit_length() for spread in spreads[:-1]]

    @property
    def fits_in_words(self) -> bool:
        return sum(self._bits) < 62

    def _code(self, coordinates: Sequence[int]) -> int:
        return sum(
            value << sum(self._bits[:place]) for place, value in enumerate(coordinates)
        )

    @cached_property
    def step_of(self) -> dict[Cell, tuple[int, int]]:
        """What an example adds to the code, and to the last coordinate."""
        groups = (group for groups in self.kinds for group in groups)
        rows = zip(groups, self._coordinates.tolist(), strict=True)
        return {
            cell: (self._code(row[:-1]), row[-1])
            for group, row in rows
            for cell in group
        }

    def decoder(self, sizes: Sizes) -> Decoder:
        points, labels = self._shape

        def unit(cell: Cell) -> Array:
            counts = np.zeros(points * labels, np.int64)
            counts[cell.point * labels + cell.label] = 1
            return counts

        moves = np.array([unit(cell) - unit(first) for cell, first in self._moves])
        basis = self._combinations @ moves
        origin = np.array([*self._lowest, 0]) @ basis
        if not self._reads_counts:
            origin += _PADDING
        for size, cells in zip(sizes, self._strata, strict=True):
            origin += size * unit(cells[0])
        bits = np.array(self._bits, np.int64)
        return Decoder(origin, basis, bits, self._code(self._lowest))

    def count(self, sizes: Sizes) -> int:
        """About how many states a layer has."""
        vectors = math.prod(map(compositions, sizes, map(len, self.kinds)))
        most = min(vectors, COUNTLESS)
        rank = self.dimensions
        if len(self._moves) <= rank + len(self.kinds):  # No two vectors share a state.
            return most
        n = -(-sum(sizes) // len(sizes))
        terms = (h * choose(n - k + rank, rank) for k, h in enumerate(self._ehrhart))
        return max(min(most, sum(terms)), 1)

    @cached_property
    def _ehrhart(self) -> list[int]:
        """The first coefficients h, found by counting the smallest layers.

        With n examples from each stratum the number of states is about

            the sum over k of  h[k] * C(n - k + rank, rank).
        """
        rank = self.dimensions
        states = {0}
        counts = [1]
        codes = (
            sum(value << 8 * i for i, value in enumerate(row))
            for row in self._coordinates.tolist()
        )
        steps = [[next(codes) for _ in groups] for groups in self.kinds]
        most_states = _MOST_COUNTED * len(self._moves) / math.prod(map(len, steps))
        while len(counts) <= rank and len(states) < most_states:
            for some in steps:
                states = {state + step for state in states for step in some}
            counts.append(len(states))
        signed = [(-1) ** j * math.comb(rank + 1, j) for j in range(len(counts))]
        return [
            max(sum(signed[j] * counts[k - j] for j in range(k + 1)), 0)
            for k in range(len(counts))
        ]


def _signature_width(spec: LearnerSpec, shape: tuple[int, int]) -> int:
    if spec.scores and not spec.votes:
        return spec.scores.size
    return math.prod(shape)


def _signatures(
    specs: Sequence[LearnerSpec], cells: Sequence[Cell], shape: tuple[int, int]
) -> Array:
    """`[cell]`: what it adds to each learner's differences of votes or of scores."""
    xs, ys = np.array([cell[:2] for cell in cells]).T
    parts = []
    for spec in specs:
        if spec.votes and isinstance(spec.candidates, Pointwise):
            votes = (ys[:, None] == np.arange(shape[1])).astype(np.int8)
            leads = votes[:, 1:] - votes[:, :1]
            parts += [leads * (xs == x)[:, None] for x in np.unique(xs)]
        else:
            assert spec.scores
            right = (spec.scores.hypotheses()[:, xs] == ys).T.astype(np.int8)
            parts.append(right - right[:, :1])
    return np.hstack(parts)


def _reduced_basis(vectors: Array) -> tuple[Array, Array]:
    """The rows' coordinates in a short basis of their lattice, and that basis.

    The basis is given as combinations of the rows. Its shortest vector comes last,
    which makes the longest lines. A lattice of one point gets one coordinate.
    """
    rows = fmpz_mat(vectors.tolist())
    rank = rows.rank()
    if not rank:
        zeros = np.zeros((len(vectors), 1), np.int64)
        return zeros, zeros.T
    _, to_hermite = rows.hnf(True)
    spanning = fmpz_mat(to_hermite.tolist()[:rank])
    _, to_reduced = (spanning * rows).lll(True)
    combinations = to_reduced * spanning
    basis = combinations * rows
    gram = fmpq_mat(basis * basis.transpose())
    solution = gram.solve(fmpq_mat(basis * rows.transpose())).transpose()
    coordinates = [[int(value.p) for value in row] for row in solution.tolist()]
    multiples = [list(map(int, row)) for row in combinations.tolist()]
    return np.array(coordinates)[:, ::-1], np.array(multiples)[::-1]
