"""The count vectors of a sample whose labels are permuted, for the counts method.

As a table `[point, label]`, such a vector has fixed sums n_x of its rows and N_y of its
columns. Its chance is that of Fisher's exact test:

    Pr[table] = prod_x n_x! * prod_y N_y! / (m! * prod_xy n_xy!).

That is a product of independent multinomials, one for each row, conditioned on the sums
of the columns; or the other way round. So the kernel enumerates all rows but one as
ordinary strata. The columns' sums then settle the last row, which `Completing` fills
in.
"""

import math
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import partial
from typing import Final, NamedTuple

import numpy as np

from exactloo.arithmetic.interface import Arithmetic, Mass, Masses
from exactloo.base.column import Array
from exactloo.base.counting import splits
from exactloo.base.spelling import spelt
from exactloo.jit.compiling import compiled
from exactloo.methods.shared.strata import vectors_of
from exactloo.methods.shared.visitors import LooVisitor, Visitor
from exactloo.model.problem import Cell
from exactloo.model.request import Request
from exactloo.model.samplings import Sampling, Stratum
from exactloo.runtime.method import Refusal

MOST_REPLAYED: Final = 2**24
"""The most ranks whose steps `Replaying` keeps. Each takes 8 bytes."""

_MOST_DIGITS: Final = 200
"""Of a factor that conditions on fixed sums. A float has room for 308."""


def rows_of(sampling: Sampling) -> list[Stratum]:
    """A stratum for each point with examples. A cell's weight is its class's size."""
    columns = sampling.strata()
    return [
        Stratum([Cell(x, each.cells[0].label, each.size) for each in columns], size)
        for x, size in enumerate(sampling.point_sizes)
        if size
    ]


def check_float_range(request: Request, sums: Iterable[int]) -> None:
    """Refuse floats if independent Poisson counts are too unlikely to have these sums.

    A kernel divides by that chance. Each sum n has about the chance 1 / sqrt(2 pi n),
    so it takes hundreds of sums.
    """
    if request.exact:
        return
    digits = sum(math.log10(2 * math.pi * n) / 2 for n in sums if n)
    if digits > _MOST_DIGITS:
        raise Refusal(
            f"it needs {spelt(exact=True)} for so many distinct rows, since floats "
            "would overflow"
        )


class Completing(NamedTuple):
    """Fills in the last stratum from the fixed sums, and hands on a possible table."""

    slots: Array
    """`[line, stratum]`: the cell's place in `flat`. A *line* runs across the strata,
    and has a fixed sum."""
    sums: Array
    """`[line]`."""
    poisson: Masses
    """`[line, count]`: the Poisson terms of the last stratum."""
    scale: Masses
    """`[0]`: makes those terms a probability, and divides by the chance of `sums`."""
    visitor: Visitor
    flat: Array
    """The kernel's counts, flattened."""

    @compiled
    def visit(self, counts: Array, key: int, mass: Mass) -> None:
        slots = self.slots
        last = self.slots.shape[1] - 1
        for line in range(len(slots)):
            left = self.sums[line]
            for stratum in range(last):
                left -= self.flat[slots[line, stratum]]
            if left < 0:
                return
            self.flat[slots[line, last]] = left
        factor = self.scale[0]
        for line in range(len(slots)):
            factor *= self.poisson[line, self.flat[slots[line, last]]]
        self.visitor.visit(counts, key, mass * factor)


class Replaying(NamedTuple):
    """Keeps a deterministic learner's step on each table, so later passes fit nothing.

    The denominator is the number of orders of the labels, so a real data set takes
    several passes.
    """

    visitor: LooVisitor
    steps: Array
    known: Array
    """`[0]`: how many of `steps` have been found."""
    place: Array
    """`[0]`: how many tables this pass has visited."""

    @compiled
    def visit(self, counts: Array, key: int, mass: Mass) -> None:
        place = self.place[0]
        if place == self.known[0]:
            self.steps[place] = self.visitor.step_of_fits(counts)
            self.known[0] += 1
        self.place[0] += 1
        self.visitor.recorder.record(key + self.steps[place], mass)


class PermutedTables:
    """The strata are the rows or the columns, whichever leaves fewer count vectors."""

    def __init__(self, request: Request) -> None:
        self.labels = len(request.domain.labels)
        columns = request.sampling.strata()
        rows = rows_of(request.sampling)
        by_rows = sorted(rows, key=lambda stratum: stratum.size)
        by_columns = sorted(columns, key=lambda stratum: stratum.size)
        if vectors_of(by_rows[:-1]) <= vectors_of(by_columns[:-1]):
            self.strata = by_rows
            lines = columns
        else:
            self.strata = by_columns
            lines = rows
        self.sums = [line.size for line in lines]
        """Of the *lines*: the columns if the strata are the rows, and else the rows."""
        check_float_range(request, self.sums)
        self.free = self.strata[:-1]
        """The strata that the kernel enumerates."""
        free_columns = [column.size for column in by_columns[:-1]]
        self.tables = splits([row.size for row in rows], free_columns)
        """About how many tables there are."""
        self._replayed: dict[range, tuple[Array, Array]] = {}

    def completing(self, arithmetic: Arithmetic) -> Callable[[Visitor, Array], Visitor]:
        """What wraps one chunk's visitor, given the kernel's flattened counts."""
        last = self.strata[-1]
        by_stratum = [
            [x * self.labels + y for x, y, _ in stratum.cells]
            for stratum in self.strata
        ]
        slots = np.array(by_stratum).T.copy()
        poisson = arithmetic.poisson(last.means(last.size), last.size + 1)
        scale = arithmetic.scale(Fraction(1), [last.size, *self.sums], [sum(self.sums)])
        return partial(Completing, slots, np.array(self.sums), poisson, scale)

    def replaying(self, visitor: LooVisitor, ranks: range) -> Visitor:
        """The visitor of the chunk with these ranks, with what earlier passes found."""
        if ranks not in self._replayed:
            steps = np.empty(len(ranks), np.int64)
            known = np.zeros(1, np.int64)
            self._replayed[ranks] = (steps, known)
        steps, known = self._replayed[ranks]
        return Replaying(visitor, steps, known, place=np.zeros(1, np.int64))
