"""How large the integers in a user's function can get.

A check that cannot fire is left out, so a vote that adds a few counts has none at all.
Each variable has one bound for all the integers in it. Variables that may share a list
or an array form a *family*, and whatever is written to one may be read from all.
"""

import math
import operator
from collections import defaultdict
from collections.abc import Callable
from typing import Any, Final

import numpy as np
from numba import types

from exactloo.jit.checks import WORD
from exactloo.jit.operations import BY_FUNCTION
from exactloo.jit.steps import ARGUMENT, CONSTANT, HELPER, Code, Step
from exactloo.jit.values import number_types

_WRITING: Final = (
    operator.iadd,
    operator.isub,
    operator.imul,
    operator.iand,
    operator.ior,
)
_MAKING: Final = "one", "sum", "product", "power", "total", "length", "any"
"""An array that grows in one of these ways is new, unless it was changed in place."""

_SURE_ROUNDS: Final = 3


def _power(base: float, exponent: float) -> float:
    return math.inf if exponent * math.log2(base + 1) > 1000 else (base + 1) ** exponent


GROWTH: Final[dict[str, Callable[[list[float], float], float]]] = {
    "any": lambda bounds, length: math.inf,
    "one": lambda bounds, length: 1,
    "first": lambda bounds, length: bounds[0],
    "largest": lambda bounds, length: max(bounds),
    "length": lambda bounds, length: length,
    "length or largest": lambda bounds, length: max(length, *bounds),
    "successor": lambda bounds, length: bounds[0] + 1,
    "sum": lambda bounds, length: bounds[0] + bounds[1],
    "product": lambda bounds, length: max(bounds[0], 1) * max(bounds[1], 1),
    "square": lambda bounds, length: bounds[0] * bounds[0],
    "twice": lambda bounds, length: 2 * max(bounds),
    "power": lambda bounds, length: _power(bounds[0], bounds[1]),
    "total": lambda bounds, length: bounds[0] * length,
    "total product": lambda bounds, length: _power(bounds[0], length),
}
"""A bound on a result, from those on the operands and on the length of an array."""


class Magnitudes:
    """Bounds, given one on the function's arguments and on the length of any array."""

    def __init__(self, code: Code, arguments: float, length: float) -> None:
        self.code = code
        self.arguments = arguments
        self.length = length
        self.bounds: dict[str, float] = defaultdict(float)
        self._families = _families(code)
        self.helper: Callable[[Step, float], float] = lambda step, arguments: math.inf
        """The bound on a helper's result, given one on its arguments."""

    def settle(self) -> None:
        """Find bounds that always hold. One that grows in a loop is infinite."""
        self.go_round(_SURE_ROUNDS)
        while growing := self._round():
            self.bounds.update(dict.fromkeys(growing, math.inf))

    def go_round(self, rounds: int) -> None:
        """Find bounds that hold while no step has been taken more often than this."""
        for _ in range(rounds):
            if not self._round():
                return

    def of(self, variable: Any) -> float:
        bound = self.bounds[variable.name]
        if _is_writable(self.code.type_of(variable)):
            return max(bound, self.bounds[self._family(variable)])
        return bound

    def _family(self, variable: Any) -> str:
        """The name of the bound on what has been written to the variable's family."""
        return f"written to {min(self._families[variable.name])}"

    def of_result(self, step: Step) -> float:
        bounds = list(map(self.of, step.operands))
        if step.function is CONSTANT:
            return _of_constant(step.constant)
        if step.function is ARGUMENT:
            return self.arguments
        if step.function is HELPER:
            return self.helper(step, max(bounds, default=0))
        if step.function is operator.setitem or step.function == ".append()":
            return bounds[-1]
        if operation := BY_FUNCTION.get(step.function):
            return GROWTH[operation.grows](bounds, self.length)
        return max(bounds, default=0)  # The step only packs or unpacks its operands.

    def fits(self, step: Step) -> bool:
        """Whether the step's result is sure to fit in 64 bits."""
        return self.of_result(step) < WORD

    def _round(self) -> set[str]:
        """Take each step once, and return the names whose bounds have grown."""
        grown = set()
        for step in self.code.steps:
            for name, variable in self._changed_by(step):
                numbers = set(number_types(self.code.types[variable.name]))
                if numbers == {types.float64}:
                    bound = math.inf
                else:
                    bound = 1 if numbers == {types.boolean} else self.of_result(step)
                if bound > self.bounds[name]:
                    self.bounds[name] = bound
                    grown.add(name)
        return grown

    def _changed_by(self, step: Step) -> list[tuple[str, Any]]:
        if step.target is None or step.function == ".append()":
            return [(self._family(each), each) for each in step.operands[:1]]
        changed = [(step.target.name, step.target)]
        if step.function in _WRITING or step.function is HELPER:
            changed += [
                (self._family(each), each)
                for each in step.operands
                if _is_writable(self.code.type_of(each))
            ]
        return changed


def _families(code: Code) -> dict[str, set[str]]:
    families = {name: {name} for name in code.types}
    for step in code.steps:
        operation = BY_FUNCTION.get(step.function)
        is_array = step.target and isinstance(code.type_of(step.target), types.Array)
        makes = (
            operation and operation.grows in _MAKING and step.function not in _WRITING
        )
        if is_array and makes:
            continue
        if step.function is operator.setitem and hasattr(
            code.type_of(step.operands[0]), "ndim"
        ):
            continue  # An array copies what it is given.
        sharing = [
            families[each.name]
            for each in filter(None, [step.target, *step.operands])
            if not isinstance(code.type_of(each), types.Number | types.Boolean)
        ]
        family = set().union(*sharing)
        families.update(dict.fromkeys(family, family))
    return families


def _is_writable(kind: Any) -> bool:
    if isinstance(kind, types.BaseTuple):
        return any(map(_is_writable, kind))
    return isinstance(kind, types.List | types.Array) and kind.mutable


def _of_constant(value: Any) -> float:
    if isinstance(value, tuple):
        return max(map(_of_constant, value), default=0)
    if isinstance(value, int | np.integer | np.ndarray):
        return float(np.abs(np.asarray(value, float)).max(initial=0))
    return math.inf if isinstance(value, float | np.floating) else 0
