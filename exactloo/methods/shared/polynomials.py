"""Quantities as polynomials in the statistics, so that moments carry over.

Most quantities are linear, and then their means and covariances follow from those of
the statistics. A variance of folds is the folds' mean square less their squared mean.
Its mean follows too, but its own variance would need four folds at once.
"""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from exactloo.base.column import Array, Column
from exactloo.model.quantity_names import operands_of
from exactloo.model.request import Request
from exactloo.model.statistics import Statistic
from exactloo.runtime.method import Refusal


class Coefficients(NamedTuple):
    """quantities = constants + slopes @ statistics + squares @ statistics^2."""

    constants: Array
    slopes: Array
    squares: Array


def variances_in(request: Request) -> list[bool]:
    """`[quantity]`: whether it has a variance of folds."""
    return [
        any(operand.summary == "var" for operand in operands_of(name))
        for name in request.names
    ]


def require_quadratic(request: Request) -> None:
    """Raises `Refusal` unless each quantity is linear in scores and their variances."""
    operands = [operand for name in request.names for operand in operands_of(name)]
    if not (operands and all(each.definition.is_linear for each in operands)):
        raise Refusal("it needs quantities that are linear in each learner's losses")


def coefficients_of(
    request: Request, fixed: Mapping[Statistic, Fraction] | None = None
) -> Coefficients:
    """Those of the request's quantities, in fractions.

    The statistics that are `fixed` keep these values, and have no coefficients.
    """
    # Each quantity is evaluated at every unit vector, at its negative, and at 0.
    size = len(request.statistics)
    units = np.eye(size, dtype=int)
    points = np.hstack([units, -units, np.zeros((size, 1), int)]).astype(object)
    columns = {
        statistic: Column(values, 1)
        for statistic, values in zip(request.statistics, points, strict=True)
    }
    for statistic, value in (fixed or {}).items():
        columns[statistic] = Column.of([value] * (2 * size + 1))
    rows = []
    for quantity in request.quantities:
        column = quantity.value(*map(columns.get, quantity.statistics))
        rows.append([Fraction(top, column.denominator) for top in column.numerators])
    ahead, behind, origin = np.hsplit(np.array(rows), [size, 2 * size])
    return Coefficients(
        origin[:, 0], (ahead - behind) / 2, (ahead + behind) / 2 - origin
    )


def without_spread(
    request: Request, covariances: Sequence[Sequence[Fraction]]
) -> list[list[Fraction | None]]:
    """The quantities' covariances, with None for those of a variance of folds."""
    known = np.array(covariances, object)
    unknown = variances_in(request)
    known[unknown] = None
    known[:, unknown] = None
    return list(known.tolist())
