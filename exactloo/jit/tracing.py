"""Straight-line machine code from plain Python, by calling it on `Traced` numbers.

Each operation on such a number emits one instruction. All else, such as a loop over
the points or a look at a table, is done by Python while it traces. So the code has no
loop and no branch, and LLVM can run it on many inputs at once.

A traced function chooses by `where`, never by `if`, and runs on Python's integers too:

>>> def larger(one, other):
...     return where(one > other, one, other)
>>> larger(3, 5)
5
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NoReturn, TypeAlias

Whole: TypeAlias = Any
"""An `int`, or a `Traced` one."""

Truth: TypeAlias = Any
"""A `bool`, or a `Traced` one."""


@dataclass
class Trace:
    """The code that is being written."""

    builder: Any
    """An `IRBuilder` of llvmlite."""
    integer: Any
    """The LLVM type of every whole number. It wraps, so it must be wide enough."""
    libraries: list[Any] = field(default_factory=list)
    """Numba's libraries that hold the functions which the code calls."""

    def value_of(self, number: Whole) -> Any:
        """The LLVM value of a number or a truth value."""
        if isinstance(number, Traced):
            return number.value
        if isinstance(number, bool):
            return type(self.integer)(1)(number)
        return self.integer(number)

    def only_if(self, condition: Truth, compute: Callable[[], Whole]) -> Whole:
        """`compute()` behind a real branch, or 0 where the condition fails."""
        before = self.builder.block
        with self.builder.if_then(self.value_of(condition)):
            computed = self.value_of(compute())
            after = self.builder.block
        result = self.builder.phi(self.integer)
        result.add_incoming(self.integer(0), before)
        result.add_incoming(computed, after)
        return Traced(self, result)


def _operator(instruction: str, *predicate: str) -> Callable[[Any, Whole], Whole]:
    def emit(self: "Traced", other: Whole) -> Whole:
        trace = self.trace
        operands = self.value, trace.value_of(other)
        return Traced(trace, getattr(trace.builder, instruction)(*predicate, *operands))

    return emit


@dataclass(frozen=True, eq=False)
class Traced:
    """A whole number or a truth value that is known only when the code runs."""

    trace: Trace
    value: Any

    __add__ = __radd__ = _operator("add")
    __sub__ = _operator("sub")
    __mul__ = __rmul__ = _operator("mul")
    __and__ = __rand__ = _operator("and_")
    __or__ = __ror__ = _operator("or_")
    __lt__ = _operator("icmp_signed", "<")
    __le__ = _operator("icmp_signed", "<=")
    __gt__ = _operator("icmp_signed", ">")
    __ge__ = _operator("icmp_signed", ">=")
    __eq__ = _operator("icmp_signed", "==")
    __ne__ = _operator("icmp_signed", "!=")

    def __rsub__(self, other: int) -> Whole:
        return Traced(self.trace, self.trace.value_of(other)) - self

    def __bool__(self) -> NoReturn:
        raise TypeError("a traced function must choose by `where`")


def where(condition: Truth, if_true: Whole, if_false: Whole) -> Whole:
    """One of two numbers, or of two truth values."""
    if not isinstance(condition, Traced):
        return if_true if condition else if_false
    trace = condition.trace
    options = trace.value_of(if_true), trace.value_of(if_false)
    return Traced(trace, trace.builder.select(condition.value, *options))
