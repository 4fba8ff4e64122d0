"""How much of its statistics a request needs, for the methods that can keep less.

The answers follow from what the quantities compute or declare. A name decides nothing,
so another spelling gets the same shortcut, and another definition does not.
"""

from exactloo.base.column import Column, integers
from exactloo.model.quantities import Quantity
from exactloo.model.quantity_names import operands_of
from exactloo.model.request import Request
from exactloo.model.statistics import HELD_OUT_ERROR, TRAINING_ERROR

_MISTAKES = frozenset({HELD_OUT_ERROR, TRAINING_ERROR})


def definitions_of(request: Request) -> list[Quantity]:
    """The definitions of which the request's quantities are made, before any score."""
    definitions = []
    for name in request.names:
        definitions += [operand.definition for operand in operands_of(name)]
    return definitions


def needs_only_excess(request: Request) -> bool:
    """Whether `loo` and `train` are both needed, but only through their difference."""
    if not _MISTAKES.issubset(request.statistics):
        return False
    return all(map(_ignores_common_mistakes, request.quantities))


def _ignores_common_mistakes(quantity: Quantity) -> bool:
    """Whether the value stays when the held-out and the training error rise alike."""
    if _MISTAKES.isdisjoint(quantity.statistics):
        return True
    if not quantity.is_linear:  # Two points settle only a line.
        return False
    inputs = (
        Column(integers([0, int(statistic in _MISTAKES)]), 1)
        for statistic in quantity.statistics
    )
    before, after = quantity.value(*inputs).numerators
    return bool(before == after)
