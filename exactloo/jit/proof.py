"""Proving, from its typed code, that a user's function gives Python's bits.

Every step must be listed in `operations`, for the sorts of its operands. Nothing is
run.

A helper under `numba.njit` is machine code even when the user calls it from Python, so
it *means* what Numba makes of it. Only its integers are checked, for overflow.
"""

import operator
from collections import defaultdict
from functools import cached_property
from typing import Any, Final

import numpy as np
from numba import types

from exactloo.jit import checks
from exactloo.jit.magnitudes import Magnitudes
from exactloo.jit.operations import BY_FUNCTION, ON_GPU, Form, Purpose, of_items
from exactloo.jit.steps import ARGUMENT, CONSTANT, COPY, HELPER, Code, Step
from exactloo.jit.unproved import LARGEST_COUNT, Unproved
from exactloo.jit.values import (
    NOTHING,
    NUMBAS,
    NUMPYS,
    PYTHONS,
    Classes,
    Value,
    classes_by_type,
    classes_of_constant,
    flattened,
    joined,
    number_types,
    width,
)

_PACKING: Final = (
    *(CONSTANT, ARGUMENT, COPY, checks.require_bound),
    *("item", "build_tuple", "build_list", "getiter", "exhaust_iter", "pair_second"),
)
"""Steps that compute nothing."""

_KNOWN: Final = frozenset({*PYTHONS, *NUMPYS})
_SUMS: Final = BY_FUNCTION[".sum()"], BY_FUNCTION[".mean()"]

_PAST_ROUNDS: Final = 256
"""Loops that are assumed short, in judging whether unchecked integers have wrapped."""


def _is_unusual_array(value: Any) -> bool:
    """Numba freezes it as a plain one, which NumPy may treat otherwise."""
    if isinstance(value, tuple):
        return any(map(_is_unusual_array, value))
    if not isinstance(value, np.ndarray):
        return False
    return type(value) is not np.ndarray or not value.flags.forc


class Proof:
    """Raises `Unproved`, unless each step is listed."""

    def __init__(self, state: Any, is_helper: bool) -> None:
        self.code = Code(state)
        self.is_helper = is_helper
        self.forms: list[tuple[Step, Form]] = []
        """The steps that have a check."""
        self.widened: list[tuple[Step, Any]] = []
        """Each integer variable that a step makes a float, and that may be too long."""
        self.unlisted: Unproved | None = None
        """Why no rule that calls this helper is compiled. Python may still call it."""
        self.helpers: dict[int, Proof] = {}
        """By the identity of the step that calls it."""
        self._classes: dict[Any, Classes] = defaultdict(frozenset)
        self._magnitudes = Magnitudes(
            self.code, float("inf") if is_helper else LARGEST_COUNT, LARGEST_COUNT
        )
        if not is_helper:
            self._find_classes()
            for step in self.code.steps:
                self._judge_conversions(step)
        for step in self.code.steps:
            try:
                self._judge(step)
            except Unproved as reason:
                if not is_helper or self._may_wrap(step):
                    raise
                self.unlisted = self.unlisted or reason
        self._leave_out_needless_checks()

    def value(self, variable: Any) -> Value:
        kind = self.code.type_of(variable)
        classes = self._classes[self._key(variable)]
        if self.is_helper:
            classes = classes_by_type(kind, PYTHONS)
        return Value(kind, classes, self.code.constant_of(variable))

    def operands(self, step: Step) -> list[Value]:
        """As the table lists them. A tuple of indices is spread, and comes last."""
        values = list(map(self.value, step.operands))
        if step.function not in (operator.getitem, operator.setitem):
            return values
        container, index, *stored = values
        indices = index.items if isinstance(index.type, types.BaseTuple) else [index]
        return [container, *stored, *indices]

    def require_for_gpu(self) -> None:
        """Raise `Unproved`, unless each step is also on the GPU's shorter list."""
        for step in self.code.steps:
            if id(step) in self.helpers:
                self.helpers[id(step)].require_for_gpu()
            elif step.function not in _PACKING:
                sorts = {each.sort for each in self.operands(step)}
                is_listed = step.function in ON_GPU and sorts <= ON_GPU[step.function]
                if not is_listed or self._form(step).purpose is Purpose.MENDS:
                    raise Unproved(self._described(step), step.place)

    def unchecked_fault(self, largest: float, length: float) -> str | None:
        """Why Numba's own code for the function may have differed from Python."""
        return self._unchecked(largest, length)[0]

    def _unchecked(self, largest: float, length: float) -> tuple[str | None, float]:
        """That fault, and a bound on all the function's integers."""
        faults = []

        def through_helper(step: Step, arguments: float) -> float:
            if id(step) not in self.helpers:
                return float("inf")
            fault, bound = self.helpers[id(step)]._unchecked(arguments, length)
            faults.append(fault)
            return bound

        magnitudes = Magnitudes(self.code, largest, length)
        magnitudes.helper = through_helper
        magnitudes.go_round(max(_PAST_ROUNDS, min(int(length), 4 * _PAST_ROUNDS)))
        for step, form in self.forms:
            if form.purpose is Purpose.MENDS:
                faults.append(f"{step.name} in {step.place} differed from Python's")
            elif form.purpose is Purpose.WRAPS and not magnitudes.fits(step):
                faults.append(f"{step.name} in {step.place} may have overflowed")
        integers = [
            magnitudes.of(step.target)
            for step in self.code.steps
            if step.target
            and types.int64 in number_types(self.code.type_of(step.target))
        ]
        return next(filter(None, faults), None), max(integers, default=1)

    # Classes.

    def _key(self, variable: Any) -> Any:
        """Lists of one type share their classes, since any two may be the same list."""
        kind = self.code.type_of(variable)
        return kind.dtype if isinstance(kind, types.List) else variable.name

    def _find_classes(self) -> None:
        changed = True
        while changed:
            changed = False
            for step in self.code.steps:
                if step.function is operator.setitem or step.function == ".append()":
                    variable = step.operands[0]
                    if not isinstance(self.code.type_of(variable), types.List):
                        continue
                    found = self.value(step.operands[-1]).classes
                elif variable := step.target:
                    found = self._classes_of_result(step)
                else:
                    continue
                before = self._classes[self._key(variable)]
                after = self._classes[self._key(variable)] = joined([before, found])
                changed |= after != before

    def _classes_of_result(self, step: Step) -> Classes:
        operands = self.operands(step)
        classes = tuple(each.classes for each in operands)
        result = self.code.type_of(step.target)
        if step.function is CONSTANT:
            return classes_of_constant(step.constant)
        if step.function in (ARGUMENT, HELPER, "pair_second"):
            return classes_by_type(result, PYTHONS)
        if step.function in (COPY, "build_list"):
            return joined(classes)
        if step.function == "build_tuple":
            return classes
        if step.function == "item":
            return operands[0].item_classes(step.constant)
        if step.function == "getiter":
            return of_items(iter, operands, result)
        if step.function == "exhaust_iter":
            is_tuple = isinstance(operands[0].type, types.BaseTuple)
            return classes[0] if is_tuple else classes * len(result)
        operation = BY_FUNCTION.get(step.function)
        if operation is None or not flattened(classes) <= _KNOWN:
            return NOTHING
        return operation.gives(step.function, operands, result)

    # Judging a step.

    def _judge(self, step: Step) -> None:
        if step.function is HELPER:
            self._judge_helper(step)
        elif step.function is CONSTANT and _is_unusual_array(step.constant):
            raise Unproved("a global array with gaps, or of a subclass,", step.place)
        elif step.function not in _PACKING:
            form = self._form(step)
            checks_integers = self._may_wrap(step) and form.check is not checks.argsort
            if form.check and (checks_integers or not self.is_helper):
                self.forms.append((step, form))
        if step.target:
            self._judge_result(step)

    def _form(self, step: Step) -> Form:
        operation = BY_FUNCTION.get(step.function)
        if operation is None:
            raise Unproved(step.name, step.place)
        if unknown := set(step.keywords) - {operation.keyword}:
            raise Unproved(f"{step.name} with {min(unknown)}=", step.place)
        operands = self.operands(step)
        if operation in _SUMS and self._may_be_transposed(operands[0]):
            raise Unproved(f"{step.name} of a table that may be transposed", step.place)
        if operation is BY_FUNCTION[np.dot] and self._transposes:
            raise Unproved(f"{step.name} beside a transposed table", step.place)
        for form in operation.forms:
            if form.fits(operands):
                return form
        raise Unproved(self._described(step), step.place)

    def _described(self, step: Step) -> str:
        sorts = " and ".join(each.sort for each in self.operands(step))
        return f"{step.name} of {sorts}" if sorts else step.name

    def _may_be_transposed(self, summed: Value) -> bool:
        """NumPy adds floats in their order in memory, which its results inherit."""
        is_table = getattr(summed.type, "ndim", 0) > 1
        return is_table and summed.type.dtype == types.float64 and self._transposes

    @cached_property
    def _transposes(self) -> bool:
        return any(map(self._may_transpose, self.code.steps))

    def _may_transpose(self, step: Step) -> bool:
        result: Any = step.target and self.code.type_of(step.target)
        if getattr(result, "ndim", 0) < 2:
            return False
        if step.function is operator.getitem:  # By an array, on a later axis.
            return any(hasattr(each.type, "ndim") for each in self.operands(step)[2:])
        if step.function in (CONSTANT, ARGUMENT, "item"):
            return bool(result.layout != "C")
        return step.function in (".T", HELPER)

    def _judge_helper(self, step: Step) -> None:
        options = step.constant.targetoptions
        for option in "fastmath", "parallel":
            if options.get(option):
                self._blame(Unproved(f"{option} in {step.name}", step.place))
        for value in self.operands(step):
            # Python would pass another type at times, or get a list back changed.
            if "|" in value.sort or "list" in value.sort:
                self._blame(Unproved(self._described(step), step.place))
        call = step.statement.value
        if isinstance(self.code.type_of(call.func), types.RecursiveCall):
            return  # It is being proved.
        compiled = step.constant.overloads[self.code.signatures[call].args]
        if "proof" not in compiled.metadata:
            raise Unproved(step.name, step.place)
        proof = self.helpers[id(step)] = compiled.metadata["proof"]
        if proof.unlisted:
            self._blame(proof.unlisted)

    def _blame(self, reason: Unproved) -> None:
        """For a step whose integers are checked, though its floats are not proved."""
        if not self.is_helper:
            raise reason
        self.unlisted = self.unlisted or reason

    def _may_wrap(self, step: Step) -> bool:
        variables = [step.target] if step.target else step.operands[:1]
        numbers = number_types(types.Tuple([*map(self.code.type_of, variables)]))
        return any(isinstance(each, types.Integer) for each in numbers)

    def _judge_result(self, step: Step) -> None:
        """Numba's type must hold whatever Python would."""
        result = self.value(step.target)
        numbers = number_types(result.type)
        classes = flattened(result.classes)
        if others := [str(each) for each in numbers if each not in NUMBAS]:
            raise Unproved(f"a number of type {others[0]}", step.place)
        if not classes <= _KNOWN:
            raise Unproved(self._described(step), step.place)
        if len(numbers) == 1 and classes:
            spare = NUMBAS.index(numbers[0]) - max(map(width, classes))
            if spare < 0 or (spare and isinstance(result.type, types.Array)):
                raise Unproved(self._described(step), step.place)

    def _judge_conversions(self, step: Step) -> None:
        """Numba converts a value in silence, to the type of the place that gets it."""
        if step.function is operator.setitem or step.function == ".append()":
            place = step.operands[0]
            sources = step.operands[-1:]
        elif step.function in (COPY, "build_list"):
            place = step.target
            sources = step.operands
        else:
            return
        wanted = number_types(self.code.type_of(place))
        for source in sources:
            kind = self.code.type_of(source)
            for old, new in zip(number_types(kind), wanted, strict=False):
                if old not in NUMBAS or new not in NUMBAS:
                    continue  # `_judge_result` names the type.
                if NUMBAS.index(old) > NUMBAS.index(new):
                    raise Unproved(f"storing {old} as {new}", step.place)
                numpy_converts = isinstance(self.code.type_of(place), types.Array)
                if (old, new) == (types.int64, types.float64) and not numpy_converts:
                    self.widened.append((step, source))

    def _leave_out_needless_checks(self) -> None:
        magnitudes = self._magnitudes
        magnitudes.settle()
        self.forms = [
            (step, form)
            for step, form in self.forms
            if form.purpose is not Purpose.WRAPS
            or form.check is checks.whole_sums  # It checks its axis too.
            or step.function in (operator.pow, pow)  # Numba's own may round, as floats.
            or not magnitudes.fits(step)
        ]
        self.widened = [
            (step, source)
            for step, source in self.widened
            if not magnitudes.of(source) < checks.EXACT
        ]
