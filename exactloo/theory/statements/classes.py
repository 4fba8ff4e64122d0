"""A class of hypotheses with two labels, on a problem: its risks and its VC dimension."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from exactloo.base.column import Array, integers
from exactloo.base.counting import choose
from exactloo.base.exact import reduced
from exactloo.model.problem import Problem, cells_of
from exactloo.theory.statements.costs import Account


@dataclass(frozen=True, eq=False)
class Class:
    """Hypotheses that agree almost surely are one, except for the VC dimension."""

    problem: Problem
    table: Array
    account: Account

    @cached_property
    def masses(self) -> Array:
        """`[cell]`, over the problem's total."""
        return integers(cell.weight for cell in cells_of(self.problem))

    @cached_property
    def all_losses(self) -> Array:
        """`[row of the table, cell]`."""
        points, labels, _ = map(list, zip(*cells_of(self.problem), strict=True))
        return np.asarray(self.table[:, points] != labels)

    @cached_property
    def losses(self) -> Array:
        """`[hypothesis, cell]`, in the order of the table."""
        return np.asarray(self.all_losses[np.sort(np.unique(self.all_losses, True, axis=0)[1])])

    def __len__(self) -> int:
        return len(self.losses)

    def mass(self, cells: Array) -> Fraction:
        """The probability of the cells that are marked."""
        return reduced(int(self.masses[cells].sum()), self.problem.total)

    @cached_property
    def risks(self) -> list[Fraction]:
        return list(map(self.mass, self.losses))

    @cached_property
    def risk(self) -> Fraction:
        """The least true error."""
        return min(self.risks)

    @cached_property
    def minimizers(self) -> Array:
        """Their rows of `losses`."""
        return self.losses[[risk == self.risk for risk in self.risks]]

    @cached_property
    def margin(self) -> Fraction | None:
        """How much worse the best of the others is, if there are others."""
        return min((risk - self.risk for risk in self.risks if risk != self.risk), default=None)

    @cached_property
    def dimension(self) -> int:
        rows = np.unique(self.table, axis=0)
        # A set of hypotheses is a bit for each. A point splits it into those that give each label.
        splits = sorted(
            {int.from_bytes(np.packbits(column, bitorder="little"), "little") for column in rows.T}
        )
        if len(rows) == 2 ** len(splits):
            return len(splits)
        size = 1
        while 2**size <= len(rows):
            steps = choose(len(splits), size) * 2**size
            self.account.charge("the VC dimension", steps * (50 + len(rows) // 30))
            if not _shatters([2 ** len(rows) - 1], splits, size):
                break
            size += 1
        return size - 1


def _shatters(parts: list[int], splits: Sequence[int], more: int) -> bool:
    """Whether so many more of the points split every part in every way."""
    if not more:
        return True
    useful = [split for split in splits if all(0 != part & split != part for part in parts)]
    return any(
        _shatters([part & side for part in parts for side in (split, ~split)], useful[i + 1 :], more - 1)
        for i, split in enumerate(useful)
    )
