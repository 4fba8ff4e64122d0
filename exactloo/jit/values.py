"""What Python would hold in a variable of a user's function, which Numba's type hides.

Numba has one integer, one boolean and one float where Python has its own and NumPy's,
and these differ: NumPy adds booleans by `or`, and divides by zero without raising.
Numba also gives one type to a variable that holds an integer first and a float later.

So each variable gets its *classes*: the set of those that a number in it may have. For
a list or an array they are those of its items. A tuple has a tuple of them. A *sort* is
the word for a type and its classes, by which `operations` lists what it takes.
"""

from collections.abc import Iterable
from functools import reduce
from typing import Any, Final, NamedTuple, TypeAlias

import numpy as np
from numba import types

Classes: TypeAlias = "frozenset[type] | tuple[Classes, ...]"

NOTHING: Final[frozenset[type]] = frozenset()
PYTHONS: Final = bool, int, float
NUMPYS: Final = np.bool_, np.int64, np.float64
NUMBAS: Final = types.boolean, types.int64, types.float64
"""Each is in the order of width."""

_BOOLEANS: Final = frozenset({bool, np.bool_})
_INTEGERS: Final = frozenset({int, np.int64})
_FLOATS: Final = frozenset({float, np.float64})


class Value(NamedTuple):
    """What is known of an operand."""

    type: Any
    """Numba's type, without any literal value or chance of None."""
    classes: Classes
    constant: Any = None

    @property
    def is_numpys(self) -> bool:
        return flattened(self.classes) <= {*NUMPYS}

    def item_classes(self, index: Any = None) -> Classes:
        """Those of a container's items. A tuple's differ, if the index is known."""
        if not isinstance(self.type, types.BaseTuple):
            return self.classes
        each: Any = self.classes or (NOTHING,) * len(self.type)
        found: Classes = joined(each) if index is None else each[index]
        return found

    @property
    def items(self) -> list["Value"]:
        """Of a tuple."""
        return [
            Value(bare(kind), self.item_classes(index))
            for index, kind in enumerate(self.type)
        ]

    @property
    def sort(self) -> str:
        """Such as "int", "float[2]" for a table, or "list of np.bool"."""
        kind = self.type
        if isinstance(kind, types.Array):
            return f"{Value(kind.dtype, self.classes).sort}[{kind.ndim}]"
        if isinstance(kind, types.List):
            return f"list of {Value(bare(kind.dtype), self.classes).sort}"
        if isinstance(kind, types.UniTuple):
            item = Value(bare(kind.dtype), self.item_classes())
            return f"tuple of {item.sort}"
        if kind in NUMBAS:
            return _sort_of_number(kind, flattened(self.classes))
        return next(
            (name for of, name in _OTHER_SORTS if isinstance(kind, of)), str(kind)
        )


_OTHER_SORTS: Final = (
    (types.BaseTuple, "tuple"),
    (types.SliceType, "slice"),
    (types.RangeType, "range"),
    (types.UnicodeType, "text"),
    (types.IteratorType, "iterator"),
    (types.DTypeSpec | types.Function, "dtype"),
)


def _sort_of_number(kind: Any, classes: frozenset[type]) -> str:
    classes = classes or frozenset({NUMPYS[NUMBAS.index(kind)]})
    if kind == types.float64:
        if classes <= _FLOATS:
            return "float"
        return "bool|float" if classes & _BOOLEANS else "int|float"
    if classes <= _INTEGERS:
        return "int"
    if classes == {np.bool_}:
        return "np.bool"
    if np.bool_ in classes:
        return "np.bool|int"
    return "bool" if classes == {bool} else "bool|int"


def bare(kind: Any) -> Any:
    """Using a None for a number raises, in machine code as in Python."""
    if isinstance(kind, types.Optional):
        return bare(kind.type)
    if isinstance(kind, types.Omitted):
        from numba import typeof

        return typeof(kind.value)
    return types.unliteral(kind)


def number_types(kind: Any) -> list[Any]:
    """The types of the numbers in a value, in order."""
    kind = bare(kind)
    if isinstance(kind, types.Array | types.List):
        return number_types(kind.dtype)
    if isinstance(kind, types.BaseTuple):
        return [number for item in kind for number in number_types(item)]
    return [kind] if isinstance(kind, types.Number | types.Boolean) else []


def flattened(classes: Classes) -> frozenset[type]:
    if isinstance(classes, tuple):
        return NOTHING.union(*map(flattened, classes))
    return classes


def joined(alternatives: Iterable[Classes]) -> Classes:
    """The classes of a value that may be any of these."""
    nothing: Classes = NOTHING
    return reduce(_join, alternatives, nothing)


def _join(one: Classes, other: Classes) -> Classes:
    if isinstance(one, tuple) and isinstance(other, tuple):
        return tuple(map(_join, one, other))
    if not one or not other:
        return one or other
    return flattened(one) | flattened(other)


def classes_by_type(kind: Any, family: tuple[type, ...]) -> Classes:
    """If each number is just what Numba says. An array's are always NumPy's."""
    kind = bare(kind)
    if isinstance(kind, types.Array):
        return classes_by_type(kind.dtype, NUMPYS)
    if isinstance(kind, types.List):
        return classes_by_type(kind.dtype, family)
    if isinstance(kind, types.BaseTuple):
        return tuple(classes_by_type(item, family) for item in kind)
    return frozenset({family[NUMBAS.index(kind)]}) if kind in NUMBAS else NOTHING


def classes_of_constant(value: Any) -> Classes:
    if isinstance(value, tuple):
        return tuple(map(classes_of_constant, value))
    if isinstance(value, np.ndarray | np.generic):
        return frozenset({np.dtype(value.dtype.str).type})
    return frozenset({type(value)}) if isinstance(value, int | float) else NOTHING


def width(number_class: type) -> int:
    """0 for a boolean, 1 for an integer and 2 for a float."""
    return (*PYTHONS, *NUMPYS).index(number_class) % len(PYTHONS)
