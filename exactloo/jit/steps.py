"""A function's typed code, read as a list of steps that each apply one operation."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePath
from types import ModuleType
from typing import Any, Final

from numba import types
from numba.core import ir
from numba.core.utils import OPERATORS_TO_BUILTINS

from exactloo.jit.values import bare

CONSTANT: Final = "a constant"
ARGUMENT: Final = "an argument"
COPY: Final = "an assignment"
"""The result is one of the operands."""
HELPER: Final = "a helper"

_COPYING: Final = "cast", "iternext", "pair_first"
"""An iterator, and a pair that it yields, count as the items that they hold."""
_CONTROL: Final = ir.Jump, ir.Branch, ir.Return, ir.Del, ir.StaticRaise, ir.DynamicRaise
_NAMES: Final = {
    **OPERATORS_TO_BUILTINS,
    operator.getitem: "indexing",
    operator.setitem: "storing",
}


@dataclass
class Step:
    block: Any
    statement: Any
    function: Any
    """A key of `operations.BY_FUNCTION`, or one of Numba's words, such as "getiter"."""
    operands: list[Any] = field(default_factory=list)
    """Variables. A method's object is the first, and arguments by keyword the last."""
    keywords: tuple[str, ...] = ()
    constant: Any = None
    """The value of a constant, a helper's dispatcher, or a fixed index."""

    @property
    def target(self) -> Any:
        """The variable that gets the result. None for a store."""
        return self.statement.target if isinstance(self.statement, ir.Assign) else None

    @property
    def name(self) -> str:
        function = self.constant if self.function is HELPER else self.function
        if isinstance(function, str):
            return function
        module = getattr(function, "__module__", None) or "numpy"
        prefix = f"{module}." if module.startswith(("math", "numpy")) else ""
        name = getattr(function, "__name__", repr(function))
        return _NAMES.get(function) or prefix.replace("numpy", "np") + name

    @property
    def place(self) -> str:
        return place_of(self.statement)


def place_of(statement: Any) -> str:
    return f"line {statement.loc.line} of {PurePath(statement.loc.filename).name}"


class Code:
    """The steps of a function, with the type of each variable, and any fixed value."""

    def __init__(self, state: Any) -> None:
        self.types = state.typemap
        self.signatures = state.calltypes
        blocks = state.func_ir.blocks.values()
        self._definitions: dict[str, list[Any]] = {}
        for block in blocks:
            for each in block.find_insts(ir.Assign):
                self._definitions.setdefault(each.target.name, []).append(each.value)
        self.steps = [step for block in blocks for step in self._steps(block)]

    def type_of(self, variable: Any) -> Any:
        return bare(self.types[variable.name])

    def constant_of(self, variable: Any) -> Any:
        """The variable's value if that is fixed, and else None."""
        return self._constant(self._definition(variable))

    def _definition(self, variable: Any) -> Any:
        definition, *others = self._definitions[variable.name]
        if others:
            return None
        is_copy = isinstance(definition, ir.Var)
        return self._definition(definition) if is_copy else definition

    def _constant(self, definition: Any) -> Any:
        if isinstance(definition, ir.Const | ir.Global | ir.FreeVar):
            return definition.value
        if isinstance(definition, ir.Expr) and definition.op == "getattr":
            owner = self.constant_of(definition.value)
            if isinstance(owner, ModuleType):
                return getattr(owner, definition.attr)
        return None

    def _steps(self, block: Any) -> Iterator[Step]:
        for each in block.body:
            if isinstance(each, ir.Assign):
                yield self._assignment(Step(block, each, CONSTANT), each.value)
            elif isinstance(each, ir.SetItem | ir.StaticSetItem):
                index = each.index if isinstance(each, ir.SetItem) else each.index_var
                yield Step(
                    block, each, operator.setitem, [each.target, index, each.value]
                )
            elif not isinstance(each, _CONTROL):
                yield Step(block, each, type(each).__name__.lower())

    def _assignment(self, step: Step, value: Any) -> Step:
        step.constant = self._constant(value)
        if isinstance(value, ir.Var):
            step.function = COPY
            step.operands = [value]
        elif isinstance(value, ir.Arg):
            kind = self.types[f"arg.{value.name}"]
            if isinstance(kind, types.Omitted):  # Its default is a constant.
                step.constant = kind.value
            else:
                step.function = ARGUMENT
        elif isinstance(value, ir.Expr) and step.constant is None:
            step.function, step.operands = self._expression(step, value)
        elif isinstance(value, ir.Yield):
            step.function = "yield"
        return step

    def _expression(self, step: Step, value: Any) -> tuple[Any, list[Any]]:
        if value.op == "call":
            return self._call(step, value)
        if value.op == "phi":
            return COPY, [v for v in value.incoming_values if isinstance(v, ir.Var)]
        if value.op in _COPYING:
            return COPY, [value.value]
        if value.op == "binop":
            return value.fn, [value.lhs, value.rhs]
        if value.op == "inplace_binop":
            is_mutable = isinstance(self.type_of(value.lhs), types.Array | types.List)
            function = value.fn if is_mutable else value.immutable_fn
            return function, [value.lhs, value.rhs]
        if value.op == "unary":
            return value.fn, [value.value]
        if value.op == "getitem":
            return operator.getitem, [value.value, value.index]
        if value.op == "static_getitem":
            step.constant = value.index
            if isinstance(self.type_of(value.value), types.BaseTuple):
                return "item", [value.value]
            return operator.getitem, [value.value, value.index_var]
        if value.op == "getattr":
            return self._attribute(step, value)
        if value.op in ("build_tuple", "build_list"):
            return value.op, list(value.items)
        if value.op in ("null", "undef"):
            return CONSTANT, []
        return value.op, value.list_vars()

    def _attribute(self, step: Step, value: Any) -> tuple[Any, list[Any]]:
        owner = self.type_of(value.value)
        if isinstance(self.type_of(step.target), types.BoundFunction):
            return CONSTANT, []  # The step that calls the method is judged.
        if isinstance(owner, types.BaseNamedTuple):
            step.constant = owner.fields.index(value.attr)
            return "item", [value.value]
        return f".{value.attr}", [value.value]

    def _call(self, step: Step, call: Any) -> tuple[Any, list[Any]]:
        step.keywords = tuple(name for name, _ in call.kws)
        arguments = [*call.args, *(variable for _, variable in call.kws)]
        callee = self.type_of(call.func)
        definition = self._definition(call.func)
        if call.vararg:
            return "a call with *", []
        if isinstance(callee, types.Dispatcher | types.RecursiveCall):
            kind: Any = getattr(callee, "dispatcher_type", callee)
            step.constant = kind.dispatcher
            return HELPER, arguments
        if isinstance(callee, types.BoundFunction) and hasattr(definition, "attr"):
            return f".{definition.attr}()", [definition.value, *arguments]
        function = self._constant(definition)
        if isinstance(function, type) and issubclass(function, Exception):
            return CONSTANT, []  # Raising it leaves the question to Python.
        return function or str(callee), arguments
