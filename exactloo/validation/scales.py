"""Draws of the right quantities on the wrong scale: accuracies, percentages and counts."""

from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

import numpy as np

from exactloo.base.column import Array
from exactloo.model.quantities import Quantity, quantity_named
from exactloo.model.request import Request
from exactloo.model.schemes import HeldOut
from exactloo.model.statistics import (
    HELD_OUT_ERROR,
    TRAINING_ERROR,
    TRUE_ERROR,
)
from exactloo.validation.matching import Table

_ERRORS: Final = {HELD_OUT_ERROR, TRAINING_ERROR, TRUE_ERROR}


class Scale(NamedTuple):
    """Each column would be its shift, plus its factor times the quantity."""

    kind: str
    cause: str
    shifts: Array
    factors: Array

    def applied(self, table: Table) -> Table:
        return table._replace(values=self.shifts + self.factors * table.values)


def scales(request: Request, names: Sequence[str]) -> Iterator[Scale]:
    quantities = list(map(quantity_named, names))
    flips, units = list(_accuracies(quantities, names)), list(_units(quantities, request.m))
    yield from units
    for flip in flips:
        yield flip
        for unit in units:
            kind, cause = f"{flip.kind} and {unit.kind}", f"{flip.cause}, as {unit.kind}"
            yield Scale(kind, cause, flip.shifts * unit.factors, flip.factors * unit.factors)


def _accuracies(quantities: list[Quantity], names: Sequence[str]) -> Iterator[Scale]:
    """In all the columns that are errors, or in one. A difference of two errors only changes its sign."""
    errors = np.array([set(quantity.statistics) <= _ERRORS for quantity in quantities])
    single = np.array([len(quantity.statistics) == 1 for quantity in quantities], float)
    choices = {"error": errors} if errors.any() else {}
    if errors.sum() > 1:
        choices |= {name: np.arange(len(names)) == i for i, name in enumerate(names) if errors[i]}
    for name, flipped in choices.items():
        yield Scale("accuracy", f"accuracy given for {name}", single * flipped, np.where(flipped, -1.0, 1.0))


def _units(quantities: list[Quantity], m: int) -> Iterator[Scale]:
    tests = np.array([_tests(quantity, m) for quantity in quantities], float)
    for unit, factors in ("percentages", np.full_like(tests, 100)), ("counts", tests):
        if (factors != 1).any():
            yield Scale(unit, f"{unit} given for shares", np.zeros_like(factors), factors)


def _tests(quantity: Quantity, m: int) -> int:
    """The number of predictions behind a quantity that is a share of them, and otherwise 1."""
    if quantity.statistics == (HELD_OUT_ERROR,) and isinstance(quantity.scheme, HeldOut):
        return min(quantity.scheme.tests(m), 2**53)
    return m if quantity.statistics == (TRAINING_ERROR,) else 1
