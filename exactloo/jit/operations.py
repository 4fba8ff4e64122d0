"""The operations that a user's function may use, if it is to be compiled.

Each line of `OPERATIONS` lists the sorts of operands (see `values`) on which an
operation gives Python's bits, and any check (see `checks`) that it needs for that. The
first form that fits is taken. `tests/jit/test_operations.py` runs every form against
Python.
"""

import math
import operator as op
import sys
from collections.abc import Callable, Sequence
from enum import Enum
from itertools import product
from typing import Any, Final, NamedTuple, TypeAlias

import numpy as np
from numba import types

from exactloo.jit import checks
from exactloo.jit.checks import EXACT, FINITE, WORD, bounded, in_place
from exactloo.jit.values import (
    NUMPYS,
    PYTHONS,
    Classes,
    Value,
    classes_by_type,
    flattened,
    joined,
    width,
)

Sorts: TypeAlias = frozenset[str]
Operands: TypeAlias = Sequence[Value]


class Purpose(Enum):
    """Why a form has a check."""

    GUARDS = "The result is Numba's, unless Numba or Python would raise, or it is vast."
    WRAPS = "Numba's result may wrap. The check is left out if the operands are small."
    MENDS = "Numba's result may differ from Python's on ordinary operands."


class Form(NamedTuple):
    takes: tuple[Any, ...]
    """The sorts that each operand may have. `...` repeats the one before it."""
    check: Any = None
    purpose: Purpose | None = None
    when: Callable[[Operands], bool] | None = None

    def fits(self, operands: Operands) -> bool:
        takes = self.takes
        if takes and takes[-1] is ...:
            takes = takes[:-1] + takes[-2:-1] * (len(operands) - len(takes) + 1)
        return (
            len(takes) == len(operands)
            and all(each.sort in of for each, of in zip(operands, takes, strict=True))
            and (self.when is None or self.when(operands))
        )


def plain(*takes: Any, when: Any = None) -> Form:
    return Form(takes, when=when)


def guards(check: Any, *takes: Any, when: Any = None) -> Form:
    return Form(takes, check, Purpose.GUARDS, when)


def wraps(check: Any, *takes: Any, when: Any = None) -> Form:
    return Form(takes, check, Purpose.WRAPS, when)


def mends(check: Any, *takes: Any, when: Any = None) -> Form:
    return Form(takes, check, Purpose.MENDS, when)


class Operation(NamedTuple):
    functions: tuple[Any, ...]
    """Text stands for an attribute, such as ".shape", or a method, such as ".sum()"."""
    gives: Callable[[Any, Operands, Any], Classes]
    """The result's classes, from the function, the operands and Numba's result type."""
    grows: str
    """How large an integer result can be: a key of `magnitudes.GROWTH`."""
    forms: Sequence[Form]
    keyword: str | None = None
    """The last operand may be passed by this name."""


# Sorts.


def _each(pattern: str, sorts: Sorts) -> Sorts:
    return frozenset(map(pattern.format, sorts))


def vector(sorts: Sorts) -> Sorts:
    return _each("{}[1]", sorts)


def table(sorts: Sorts) -> Sorts:
    return _each("{}[2]", sorts)


def array(sorts: Sorts) -> Sorts:
    return vector(sorts) | table(sorts) | _each("{}[3]", sorts)


def listed(sorts: Sorts) -> Sorts:
    return _each("list of {}", sorts) | _each("tuple of {}", sorts)


def items(sorts: Sorts) -> Sorts:
    return listed(sorts) | vector(sorts)


def some(sorts: Sorts) -> Sorts:
    """A number or an array."""
    return sorts | array(sorts)


INT: Final = frozenset({"int"})
FLOAT: Final = frozenset({"float"})
MIXED: Final = frozenset({"int|float"})
"""Numba holds it as a float. If Python holds an integer, that is below `EXACT`."""
NP_BOOL: Final = frozenset({"np.bool"})
BOOL: Final = NP_BOOL | {"bool"}
COUNTABLE: Final = INT | {"bool", "bool|int"}
"""Whole, and never one of NumPy's booleans."""
WHOLE: Final = COUNTABLE | NP_BOOL | {"np.bool|int"}
REAL: Final = FLOAT | MIXED
NUMERIC: Final = INT | REAL
NUMBER: Final = WHOLE | REAL | {"bool|float"}
ARRAY: Final = array(NUMBER)
NONE: Final = frozenset({"none"})
DTYPE: Final = frozenset({"dtype"})
RANGE: Final = frozenset({"range"})
SHAPE: Final = INT | {"tuple of int"}
BASIC: Final = INT | {"slice"}
FANCY: Final = vector(INT | NP_BOOL)
_ITEM: Final = some(NUMBER) | listed(NUMBER) | {"tuple"}
LIST: Final = _each("list of {}", _ITEM)
TUPLE: Final = _each("tuple of {}", _ITEM) | {"tuple"}
ITERABLE: Final = ARRAY | LIST | TUPLE | RANGE | {"iterator"}
ANY: Final = NUMBER | ITERABLE | NONE


# The classes of a result.


def by_example(function: Any, operands: Operands, result: Any) -> Classes:
    """Python itself tells. An array's entries have the classes of numbers."""
    if isinstance(operands[0].type, types.List):
        is_joined = function in (op.add, op.iadd)
        return of_any(function, operands if is_joined else operands[:1], result)
    found: set[type] = set()
    for classes in product(*(flattened(each.classes) for each in operands)):
        try:
            found.add(type(function(*(make(2) for make in classes))))
        except TypeError:
            found.add(TypeError)
    return frozenset(found)


def pythons(function: Any, operands: Operands, result: Any) -> Classes:
    return classes_by_type(result, PYTHONS)


def numpys(function: Any, operands: Operands, result: Any) -> Classes:
    return classes_by_type(result, NUMPYS)


def of_first(function: Any, operands: Operands, result: Any) -> Classes:
    return operands[0].classes


def of_items(function: Any, operands: Operands, result: Any) -> Classes:
    return operands[0].item_classes()


def of_any(function: Any, operands: Operands, result: Any) -> Classes:
    return joined(each.item_classes() for each in operands)


def compared(function: Any, operands: Operands, result: Any) -> Classes:
    if isinstance(operands[0].type, types.BaseTuple):
        return frozenset({bool, np.bool_})
    return by_example(function, operands, result)


def indexed(function: Any, operands: Operands, result: Any) -> Classes:
    return operands[0].item_classes(operands[1].constant)


def as_array(function: Any, operands: Operands, result: Any) -> Classes:
    """Of the operands' items, unless a dtype is given."""
    if operands[-1].sort in DTYPE:
        return numpys(function, operands, result)
    classes = flattened(tuple(each.classes for each in operands))
    return frozenset(NUMPYS[width(each)] for each in classes)


def of_last_as_array(function: Any, operands: Operands, result: Any) -> Classes:
    return as_array(function, operands[1:], result)


def selected(function: Any, operands: Operands, result: Any) -> Classes:
    if len(operands) == 1:
        return numpys(function, operands, result)
    choices = (flattened(each.classes) for each in operands[1:])
    return frozenset(NUMPYS[max(map(width, pair))] for pair in product(*choices))


def summed(function: Any, operands: Operands, result: Any) -> Classes:
    classes = flattened(operands[0].classes)
    return frozenset(NUMPYS[max(width(each), 1)] for each in classes)


def summed_by_python(function: Any, operands: Operands, result: Any) -> Classes:
    """The sum of nothing is the integer 0."""
    return frozenset(
        {int, *(type(0 + make(1)) for make in flattened(operands[0].classes))}
    )


def zipped(function: Any, operands: Operands, result: Any) -> Classes:
    return tuple(each.item_classes() for each in operands)


def enumerated(function: Any, operands: Operands, result: Any) -> Classes:
    return frozenset({int}), of_items(function, operands, result)


def counting(function: Any, operands: Operands, result: Any) -> Classes:
    return frozenset({int})


# Conditions.


def one_is_numpys(operands: Operands) -> bool:
    return any(each.is_numpys for each in operands)


def _pairs(operands: Operands) -> set[frozenset[type]]:
    return set(map(frozenset, product(*(flattened(each.classes) for each in operands))))


_NEEDS_UFUNC: Final = frozenset({np.int64, float})
"""NumPy raises such a pair to a power as it does arrays, and any other by C's `pow`."""


def go_to_ufunc(operands: Operands) -> bool:
    return _pairs(operands) == {_NEEDS_UFUNC}


def go_to_c(operands: Operands) -> bool:
    has_float = any(each.sort in FLOAT for each in operands)
    return has_float and _NEEDS_UFUNC not in _pairs(operands)


def is_square(operands: Operands) -> bool:
    return type(operands[1].constant) is int and operands[1].constant == 2


def has_fixed_exponent(operands: Operands) -> bool:
    return operands[1].constant is not None and operands[1].constant >= 0


def adds_plainly(operands: Operands) -> bool:
    """From Python 3.12 on, `sum` compensates the rounding of Python's own floats."""
    return sys.version_info < (3, 12) or float not in flattened(operands[0].classes)


def are_pythons(operands: Operands) -> bool:
    return flattened(operands[0].classes) == {float}


def is_stable(operands: Operands) -> bool:
    return operands[1].constant in ("stable", "mergesort")


def is_infinity(operands: Operands) -> bool:
    return operands[0].constant in ("inf", "-inf")


def are_vectors(operands: Operands) -> bool:
    return {each.sort for each in operands[0].items} in (vector(INT), vector(FLOAT))


def are_tuples_of_numbers(operands: Operands) -> bool:
    (pairs,) = operands
    items = Value(pairs.type.dtype, pairs.classes).items
    return all(each.sort in NUMERIC for each in items)


def are_alike(operands: Operands) -> bool:
    return bool(operands[0].type == operands[1].type)


def widens(operands: Operands) -> bool:
    """Whether the dtype, which is the last operand, holds every number of the first."""
    return max(map(width, flattened(operands[0].classes)), default=0) <= _width_of(
        operands[-1]
    )


def _width_of(dtype: Value) -> int:
    return "bif".find(np.dtype(dtype.constant).kind) if dtype.constant else -1


def is_one_entry(operands: Operands) -> bool:
    return bool(operands[0].type.ndim == len(operands) - 2)


# The table.


def _elementwise(function: Any, bound: Any) -> list[Form]:
    """On arrays or floats."""
    whole = bounded(function, bound, WORD)
    floats = bounded(function, bound, FINITE)
    return [
        wraps(whole, some(INT), some(WHOLE)),
        wraps(whole, some(WHOLE), some(INT)),
        guards(floats, some(FLOAT), some(NUMBER)),
        guards(floats, some(NUMBER), some(FLOAT)),
    ]


def _mixed(function: Any, bound: Any) -> list[Form]:
    """On floats that may stand for integers."""
    check = bounded(function, bound, EXACT)
    return [
        guards(check, some(MIXED), some(WHOLE | MIXED)),
        guards(check, some(WHOLE), some(MIXED)),
    ]


def _updating(function: Any, bound: Any) -> list[Form]:
    return [
        wraps(in_place(bounded(function, bound, WORD)), array(INT), some(WHOLE)),
        guards(in_place(bounded(function, bound, FINITE)), array(FLOAT), some(NUMBER)),
    ]


def _masking(function: Any) -> list[Form]:
    check = in_place(bounded(function, max, FINITE))
    return [guards(check, array(NP_BOOL), some(BOOL))]


def _comparing(function: Any) -> list[Form]:
    return [
        plain(some(WHOLE), some(WHOLE)),
        plain(some(REAL), some(REAL)),
        guards(checks.of_short(function), some(NUMBER), some(NUMBER)),
        plain({"tuple of int"}, {"tuple of int"}, when=are_alike),
    ]


def _extreme(beats: Any) -> list[Form]:
    of_two = checks.extreme_of_two(beats)
    return [
        plain(WHOLE, WHOLE, ...),
        plain(items(WHOLE) | {"list of tuple of int"}),
        guards(of_two, NUMBER, NUMBER),
        guards(checks.extreme_of_three(of_two), NUMBER, NUMBER, NUMBER),
        guards(checks.extreme_of_items(beats), items(REAL)),
    ]


def _sorting_floats(check: Any) -> list[Form]:
    return [
        mends(check, {"list of float", "list of tuple of float"}),
        mends(check, {"list of tuple"}, when=are_tuples_of_numbers),
    ]


_ADDING_ARRAYS: Final = _elementwise(op.add, op.add)
_SUBTRACTING_ARRAYS: Final = _elementwise(op.sub, op.add)
_MULTIPLYING_ARRAYS: Final = _elementwise(op.mul, op.mul)
_ADDING: Final = [
    mends(checks.either, NP_BOOL, BOOL),
    mends(checks.either, BOOL, NP_BOOL),
    wraps(checks.add, COUNTABLE, COUNTABLE),
    wraps(checks.add, INT, WHOLE),
    wraps(checks.add, WHOLE, INT),
    plain(array(NP_BOOL), array(NP_BOOL)),
    *_ADDING_ARRAYS,
    *_mixed(op.add, op.add),
]
_SUBTRACTING: Final = [
    wraps(checks.subtract, COUNTABLE, COUNTABLE),
    wraps(checks.subtract, INT, WHOLE),
    wraps(checks.subtract, WHOLE, INT),
    *_SUBTRACTING_ARRAYS,
    *_mixed(op.sub, op.add),
]
_MULTIPLYING: Final = [
    wraps(checks.multiply, WHOLE, WHOLE),
    plain(array(NP_BOOL), array(NP_BOOL)),
    *_MULTIPLYING_ARRAYS,
    *_mixed(op.mul, op.mul),
]
_DIVIDING: Final = [
    guards(checks.divide_as_numpy, some(NUMBER), some(INT), when=one_is_numpys),
    guards(checks.divide_by_floats, some(NUMBER), some(REAL), when=one_is_numpys),
    guards(checks.divide_as_python, NUMBER, NUMERIC),
]
_RAISING_ARRAYS: Final = [
    mends(checks.powers_of_number, FLOAT, array(INT | FLOAT)),
    mends(checks.powers_of_number, INT, array(FLOAT)),
    mends(checks.powers_of_array, array(FLOAT), INT | FLOAT),
    mends(checks.powers_of_array, array(INT), FLOAT),
    mends(checks.powers_in_pairs, vector(FLOAT), vector(INT | FLOAT)),
]
_RAISING: Final = [
    wraps(checks.whole_power, INT, INT, when=has_fixed_exponent),
    mends(checks.whole_power, INT, INT),
    wraps(checks.squared(WORD), array(INT), INT, when=is_square),
    mends(checks.whole_powers, some(INT), some(INT)),
    guards(checks.squared(FINITE), array(FLOAT), INT, when=is_square),
    mends(checks.power_as_c, NUMERIC, NUMERIC, when=go_to_c),
    mends(checks.power_as_ufunc, NUMERIC, NUMERIC, when=go_to_ufunc),
    mends(checks.power_as_either, FLOAT, NUMERIC),
    mends(checks.power_as_either, NUMERIC, FLOAT),
    mends(checks.power_as_either, MIXED, INT, when=has_fixed_exponent),
    *_RAISING_ARRAYS,
]
_RAISING_BY_UFUNC: Final = [
    mends(checks.power_as_ufunc, FLOAT, INT | FLOAT),
    *_RAISING_ARRAYS,
]
_FLOAT_SUM: Final = checks.folded(bounded(op.add, op.add, FINITE), 0.0)
_MIXED_SUM: Final = checks.folded(bounded(op.add, op.add, EXACT), 0.0)
_WHOLE_PRODUCT: Final = checks.folded(checks.multiply, 1)
_FLOAT_PRODUCT: Final = checks.folded(bounded(op.mul, op.mul, FINITE), 1.0)
_OF_MATH: Final = (
    math.sqrt,
    math.exp,
    math.log,
    math.log2,
    math.log10,
    math.log1p,
    math.fabs,
)
_COMPARISONS: Final = op.lt, op.le, op.gt, op.ge, op.eq, op.ne

# fmt: off
OPERATIONS: Final = [
    # Arithmetic.
    Operation((op.add,), by_example, "sum", [
        *_ADDING,
        plain(LIST, LIST, when=are_alike),
    ]),
    Operation((op.sub,), by_example, "sum", _SUBTRACTING),
    Operation((op.mul,), by_example, "product", [*_MULTIPLYING, plain(LIST, INT)]),
    Operation((op.truediv,), by_example, "any", _DIVIDING),
    Operation((op.floordiv,), by_example, "first", [
        wraps(checks.floor_divide, INT, INT),
        wraps(bounded(op.floordiv, max, WORD), some(INT), some(INT)),
    ]),
    Operation((op.mod,), by_example, "largest", [
        plain(INT, INT),
        guards(checks.remainders, some(INT), some(INT)),
    ]),
    Operation((op.pow, pow), by_example, "power", _RAISING),
    Operation((op.iadd,), of_first, "sum", _updating(op.add, op.add)),
    Operation((op.isub,), of_first, "sum", _updating(op.sub, op.add)),
    Operation((op.imul,), of_first, "product", _updating(op.mul, op.mul)),
    Operation((op.itruediv,), of_first, "any", [
        guards(in_place(checks.divide_as_numpy), array(FLOAT), some(INT)),
        guards(in_place(checks.divide_by_floats), array(FLOAT), some(REAL)),
    ]),
    Operation((op.neg,), by_example, "first", [
        wraps(checks.below(WORD, op.neg), some(INT)),
        plain(some(REAL)),
    ]),
    Operation((op.pos,), by_example, "first", [plain(NUMERIC)]),
    Operation((abs, np.abs), by_example, "first", [
        wraps(checks.below(WORD, abs), INT),
        wraps(checks.below(WORD, np.abs), array(INT)),
        plain(some(REAL)),
    ]),
    Operation((np.sign,), by_example, "first", [plain(some(NUMERIC))]),
    Operation((np.add,), by_example, "sum", _ADDING_ARRAYS),
    Operation((np.subtract,), by_example, "sum", _SUBTRACTING_ARRAYS),
    Operation((np.multiply,), by_example, "product", _MULTIPLYING_ARRAYS),
    Operation((np.divide,), by_example, "any", [
        guards(checks.divide_as_numpy, some(NUMERIC), some(INT)),
        guards(checks.divide_by_floats, some(NUMERIC), some(REAL)),
    ]),
    Operation((np.square,), by_example, "square", [
        wraps(checks.square(WORD), some(INT)),
        guards(checks.square(FINITE), some(FLOAT)),
    ]),
    Operation((np.power,), by_example, "power", _RAISING_BY_UFUNC),

    # Comparisons and logic.
    *(Operation((each,), compared, "any", _comparing(each)) for each in _COMPARISONS),
    Operation((op.is_, op.is_not), pythons, "any", [plain(ANY, NONE)]),
    Operation((op.contains,), pythons, "any", [plain(items(INT) | RANGE, INT)]),
    Operation((bool, op.not_), pythons, "any", [plain(NUMBER | LIST)]),
    Operation((op.and_, op.or_, op.xor), by_example, "twice", [
        plain(some(WHOLE), some(WHOLE)),
    ]),
    Operation((op.iand,), of_first, "one", _masking(op.and_)),
    Operation((op.ior,), of_first, "one", _masking(op.or_)),
    Operation((op.invert,), of_first, "successor", [
        plain(some(INT)),
        plain(some(NP_BOOL), when=lambda operands: operands[0].type != types.int64),
    ]),
    Operation((op.lshift,), by_example, "any", [wraps(checks.shift_left, INT, INT)]),
    Operation((op.rshift,), by_example, "first", [
        guards(checks.shift_right, INT, INT),
    ]),
    Operation((np.logical_and, np.logical_or), numpys, "any", [
        plain(some(WHOLE), some(WHOLE)),
    ]),
    Operation((np.logical_not,), numpys, "any", [plain(some(WHOLE))]),
    Operation((math.isnan, math.isinf, math.isfinite), pythons, "any", [
        plain(NUMERIC),
    ]),
    Operation((np.isnan, np.isinf, np.isfinite), numpys, "any", [plain(some(NUMERIC))]),

    # Conversions.
    *(
        Operation((each,), gives, "first", [
            plain(WHOLE),
            guards(checks.to_integer(int), REAL),
        ])
        for each, gives in [(int, pythons), (np.int64, numpys)]
    ),
    Operation((float,), pythons, "any", [
        plain(NUMBER),
        plain({"text"}, when=is_infinity),
    ]),
    Operation((np.float64,), numpys, "any", [plain(NUMBER)]),
    *(
        Operation((each,), pythons, "any", [
            guards(checks.to_integer(each), REAL),
        ])
        for each in (round, math.floor, math.ceil)
    ),
    Operation((np.floor, np.ceil, np.rint), numpys, "any", [plain(some(FLOAT))]),

    # Functions of floats.
    Operation((np.sqrt,), numpys, "any", [plain(some(NUMERIC))]),
    *(
        Operation((each,), pythons, "any", [guards(checks.finite(each), NUMERIC)])
        for each in _OF_MATH
    ),
    Operation((math.pow,), pythons, "any", [
        mends(checks.power_as_c, NUMERIC, NUMERIC),
    ]),
    Operation((math.lgamma,), pythons, "any", [mends(checks.log_gamma, NUMERIC)]),
    *(
        Operation((each,), numpys, "any", [
            mends(checks.as_ufunc(each), NUMERIC),
            mends(checks.as_ufunc_of_array(each), array(NUMERIC)),
        ])
        for each in (np.exp, np.log, np.log2, np.log10, np.log1p, np.tanh)
    ),

    # Sums, products and extremes.
    Operation((sum,), summed_by_python, "total", [
        wraps(checks.folded(checks.add, 0), items(WHOLE) | RANGE),
        guards(_FLOAT_SUM, items(FLOAT), when=adds_plainly),
        guards(_MIXED_SUM, items(MIXED), when=adds_plainly),
        mends(checks.compensated_sum, items(FLOAT), when=are_pythons),
    ]),
    Operation((np.sum, ".sum()"), summed, "total", [
        wraps(checks.whole_sum, array(WHOLE)),
        wraps(checks.whole_sums, array(WHOLE) - vector(WHOLE), INT),
        guards(checks.float_sum(FINITE), array(FLOAT)),
        guards(checks.float_sum(EXACT), array(MIXED)),
        mends(checks.float_sums, table(FLOAT), INT),
    ], keyword="axis"),
    Operation((np.cumsum, ".cumsum()"), summed, "total", [
        wraps(checks.totalled(np.cumsum, WORD), vector(WHOLE)),
        guards(checks.totalled(np.cumsum, FINITE), vector(FLOAT)),
    ]),
    Operation((np.dot, ".dot()", op.matmul), numpys, "any", [
        mends(checks.float_dot, vector(FLOAT), vector(FLOAT)),
    ]),
    Operation((np.linalg.norm,), numpys, "any", [
        mends(checks.float_norm, vector(FLOAT)),
    ]),
    Operation((np.diff,), of_first, "twice", [
        wraps(checks.below(WORD / 2, np.diff), vector(INT)),
    ]),
    Operation((np.mean, ".mean()"), numpys, "any", [
        guards(checks.whole_mean, array(WHOLE)),
        guards(checks.float_mean, array(FLOAT)),
    ]),
    Operation((np.prod, ".prod()"), summed, "total product", [
        wraps(_WHOLE_PRODUCT, vector(INT)),
        guards(_FLOAT_PRODUCT, vector(FLOAT)),
    ]),
    Operation((np.cumprod, ".cumprod()"), summed, "total product", [
        wraps(checks.running(_WHOLE_PRODUCT), vector(INT)),
        guards(checks.running(_FLOAT_PRODUCT), vector(FLOAT)),
    ]),
    Operation((min,), of_any, "largest", _extreme(op.lt)),
    Operation((max,), of_any, "largest", _extreme(op.gt)),
    Operation((np.min, np.amin, ".min()"), of_first, "first", [plain(array(NUMERIC))]),
    Operation((np.max, np.amax, ".max()"), of_first, "first", [plain(array(NUMERIC))]),
    Operation((np.minimum, np.maximum), by_example, "largest", [
        plain(some(INT), some(INT)),
        plain(some(FLOAT), some(INT | FLOAT)),
        plain(some(INT), some(FLOAT)),
    ]),
    Operation((np.argmin, np.argmax, ".argmin()", ".argmax()"), numpys, "length", [
        plain(ARRAY),
        plain(table(NUMBER), INT),
    ], keyword="axis"),
    Operation((np.any, np.all, ".any()", ".all()"), numpys, "any", [plain(ARRAY)]),
    Operation((np.array_equal,), pythons, "any", [plain(vector(INT), vector(INT))]),
    Operation((np.count_nonzero,), lambda *_: frozenset({int, np.int64}), "length", [
        plain(ARRAY),
    ]),

    # Sorting and searching.
    Operation((np.sort,), of_first, "first", [plain(vector(NUMERIC))]),
    Operation((np.argsort, ".argsort()"), numpys, "length", [
        mends(checks.argsort, vector(INT | FLOAT)),
        plain(vector(NUMERIC), {"text"}, when=is_stable),
    ], keyword="kind"),
    Operation((sorted,), of_items, "first", [
        plain(items(INT) | {"list of tuple of int"}),
        *_sorting_floats(checks.sorted_items),
    ]),
    Operation((".sort()",), pythons, "any", [
        plain({"list of int", "list of tuple of int"} | vector(NUMERIC)),
        *_sorting_floats(checks.sort_in_place),
    ]),
    Operation((".index()",), pythons, "length", [
        plain({"list of int"}, INT),
        plain(_each("list of {}", REAL), REAL),
    ]),
    Operation((".count()",), pythons, "length", [
        plain({"list of int"}, INT),
        mends(checks.count_of_float, _each("list of {}", REAL), REAL),
    ]),
    Operation((np.searchsorted,), numpys, "length", [
        plain(vector(INT), INT),
        plain(vector(INT), INT, {"text"}),
    ], keyword="side"),
    Operation((np.nonzero, np.flatnonzero, ".nonzero()"), numpys, "length", [
        plain(ARRAY),
    ]),
    Operation((np.where,), selected, "length or largest", [
        plain(array(NP_BOOL)),
        plain(array(NP_BOOL), some(INT | FLOAT), some(INT | FLOAT)),
    ]),
    Operation((np.bincount,), numpys, "length", [
        plain(vector(INT)),
        plain(vector(INT), INT),
    ], keyword="minlength"),

    # Making arrays and lists.
    Operation((np.zeros, np.ones, np.empty), numpys, "one", [
        plain(SHAPE),
        plain(SHAPE, DTYPE),
    ], keyword="dtype"),
    Operation((np.zeros_like, np.ones_like, np.empty_like), as_array, "one", [
        plain(ARRAY),
        plain(ARRAY, DTYPE),
    ], keyword="dtype"),
    Operation((np.full,), of_last_as_array, "largest", [
        plain(SHAPE, INT | FLOAT | BOOL),
        plain(SHAPE, INT | FLOAT | BOOL, DTYPE, when=lambda given: widens(given[1:])),
    ], keyword="dtype"),
    Operation((np.arange,), numpys, "largest", [
        plain(INT),
        plain(INT, INT),
    ]),
    Operation((np.array, np.asarray), as_array, "first", [
        plain(ARRAY | listed(NUMERIC | BOOL) | listed(listed(NUMERIC))),
        plain(array(NUMBER) | listed(NUMBER), DTYPE, when=widens),
    ], keyword="dtype"),
    Operation((".astype()",), as_array, "first", [plain(ARRAY, DTYPE, when=widens)]),
    Operation((np.copy, ".copy()", ".ravel()", ".flatten()", ".T"), of_first, "first", [
        plain(ARRAY | LIST),
    ]),
    Operation((".reshape()",), of_first, "first", [plain(ARRAY, SHAPE, ...)]),
    Operation((np.concatenate, np.hstack), numpys, "first", [
        plain({"tuple", "tuple of int[1]", "tuple of float[1]"}, when=are_vectors),
    ]),
    Operation((np.append,), numpys, "largest", [
        plain(vector(INT), INT | vector(INT)),
        plain(vector(FLOAT), FLOAT | vector(FLOAT)),
    ]),
    Operation((np.unique,), of_first, "first", [plain(vector(INT))]),
    Operation((np.repeat,), of_first, "first", [plain(vector(NUMBER), INT)]),
    Operation((list,), of_items, "first", [plain(items(NUMBER) | RANGE)]),
    Operation((".append()",), pythons, "any", [plain(LIST, ANY)]),

    # Indexing and iterating.
    Operation((len, ".shape", ".size", ".ndim"), pythons, "length", [plain(ITERABLE)]),
    Operation((slice,), pythons, "any", [plain(INT | NONE, ...)]),
    Operation((op.getitem,), indexed, "first", [
        plain(ARRAY, BASIC | NONE, ...),
        guards(checks.gather, ARRAY, FANCY),
        guards(checks.gather, table(NUMBER), FANCY, BASIC),
        guards(checks.gather, table(NUMBER), BASIC, FANCY),
        plain(LIST | TUPLE, BASIC | COUNTABLE),
    ]),
    Operation((op.setitem,), pythons, "any", [  # The value comes before the indices.
        plain(array(INT | FLOAT | NP_BOOL), NUMBER, INT, ..., when=is_one_entry),
        guards(checks.scatter, array(INT | FLOAT | NP_BOOL), NUMBER, BASIC, ...),
        guards(checks.scatter, vector(INT | FLOAT | NP_BOOL), NUMBER, FANCY),
        guards(checks.scatter_array, array(INT | FLOAT | NP_BOOL), ARRAY, BASIC, ...),
        plain(LIST, ANY, COUNTABLE),
    ]),
    Operation((range,), counting, "largest", [plain(INT, ...)]),
    Operation((enumerate,), enumerated, "length or largest", [plain(ITERABLE)]),
    Operation((zip,), zipped, "largest", [plain(ITERABLE, ...)]),
]
# fmt: on

ON_GPU: Final[dict[Any, Sorts]] = {
    **dict.fromkeys([op.add, op.sub, op.floordiv, op.mod, min, max, int], WHOLE),
    **dict.fromkeys([op.and_, op.or_, op.xor, op.invert], WHOLE),
    **dict.fromkeys([op.mul, op.truediv, op.neg, op.pos, abs, float], WHOLE | FLOAT),
    **dict.fromkeys([*_COMPARISONS, bool, op.not_, op.is_, op.is_not], ANY),
    **dict.fromkeys([".sum()", np.sum], array(WHOLE)),
    **dict.fromkeys([len, ".shape", ".size", ".ndim", range, enumerate, zip], ANY),
    **dict.fromkeys([slice, op.getitem], ANY | BASIC),
}
"""The shorter list for a GPU, with the sorts of operands. No form that mends is on it.

A GPU has its own `exp` and `log`, and rounds `a * b + c` once, so floats are never
added.
"""

BY_FUNCTION: Final = {
    function: operation for operation in OPERATIONS for function in operation.functions
}
