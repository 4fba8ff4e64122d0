"""NumPy's integer arithmetic, raising `OverflowError` where it would wrap.

Each function here gives NumPy's own result, once it equals that of Python's integers.

A `Fraction` or an array of objects would keep NumPy's integers inside, and let them
wrap out of sight. So these get Python's integers, and give the exact result.
"""

import inspect
import math
import operator
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any, Final

import numpy as np

_SMALL: Final = 2**31
"""Below this no product of two numbers overflows, nor the sum of a short array."""

_SHORT: Final = 64
"""Up to this length, Python reads an array sooner than NumPy does."""

_INT64: Final = np.dtype(np.int64)
_NUMPYS: Final = np.ndarray, np.generic
_WHOLE: Final = frozenset({int, np.int64})
_INTEGERS: Final = int, np.integer
_INTEGER_TYPES: Final = {np.dtype(code).type for code in np.typecodes["AllInteger"]}
_IMMUTABLE: Final = int, float, np.generic
_CANNOT_WRAP: Final = frozenset({int, float, bool, np.float64, np.bool_, list, tuple})

_UFUNCS: Final = (
    *("add", "subtract", "multiply", "negative", "absolute", "square", "power"),
    *("left_shift", "lcm", "matmul", "vecdot"),
)
_METHODS: Final = "sum", "prod", "cumsum", "cumprod", "dot", "trace"
_FUNCTIONS: Final = (
    *("nansum", "nanprod", "nancumsum", "nancumprod", "cumulative_sum"),
    *("cumulative_prod", "vdot", "inner", "outer", "tensordot", "einsum", "kron"),
    *("cross", "convolve", "correlate", "diff", "ediff1d", "ptp", "polyval", "polymul"),
    "vander",
)
_UFUNC_METHODS: Final = "reduce", "accumulate", "reduceat", "outer"
_GROWS_SLOWLY: Final = "add", "subtract", "multiply", "sum", "cumsum", "absolute"


def _refuse(name: str, result: Any) -> None:
    raise OverflowError(f"{name} does not fit in {result.dtype}")


def _holds_integers(value: Any) -> bool:
    return isinstance(value, _NUMPYS) and value.dtype.kind in "iu"


def _is_small(value: Any) -> bool:
    if type(value) is not np.ndarray:
        return isinstance(value, _INTEGERS) and -_SMALL < int(value) < _SMALL
    if value.size > _SHORT:
        return value.size < _SMALL and -_SMALL < value.min() <= value.max() < _SMALL
    return sum(map(abs, value.ravel().tolist())) < _SMALL


def _unbounded(value: Any) -> Any:
    """The same numbers as Python's integers, which NumPy's functions also take."""
    if isinstance(value, str):
        return value
    if isinstance(value, list | tuple):
        return np.array([_unbounded(each).tolist() for each in value], object)
    return np.asarray(value).astype(object)


def _has_any_size(value: Any) -> bool:
    if type(value) is np.ndarray:
        return bool(value.dtype.hasobject)
    return type(value) is Fraction


def _unwrapped(value: Any) -> Any:
    """With Python's integers for NumPy's, as a number or in an array of objects."""
    if isinstance(value, np.integer):
        return int(value)
    if type(value) is not np.ndarray or not value.dtype.hasobject:
        return value
    if not any(isinstance(each, np.integer) for each in value.flat):
        return value
    return np.frompyfunc(_unwrapped, 1, 1)(value)


def _fraction(*arguments: Any, **keywords: Any) -> Fraction:
    named = {name: _unwrapped(each) for name, each in keywords.items()}
    return Fraction(*map(_unwrapped, arguments), **named)


def _check_power(result: Any, base: Any, exponent: Any, name: str) -> None:
    """In floats, since the exact power may be vast. Wrapping moves a number far."""
    with np.errstate(over="ignore"):
        rough = np.float_power(np.abs(np.asarray(base, float)), exponent)
    room = 2.0 ** (8 * result.dtype.itemsize - 1)
    if (rough >= 2 * room).any():
        _refuse(name, result)
    if (rough >= room / 2).any():
        _check(result, _unbounded(base) ** _unbounded(exponent), name)


def _check_infinite(operands: tuple[Any, ...], name: str) -> None:
    """NumPy reports an overflow of its own floats, but Python mostly does not."""
    if not any(map(math.isinf, operands)):
        raise OverflowError(f"{name} does not fit in a float")


def _check(result: Any, exact: Any, name: str) -> None:
    if not np.array_equal(_unbounded(result), exact):
        _refuse(name, result)


def _checked_operator(symbol: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """`function(left, right)` for an operator, as a function of the pair."""
    grows_slowly = symbol not in ("**", "<<", "@")
    name = f"the result of {symbol}"

    def apply(operands: tuple[Any, Any]) -> Any:
        left, right = operands
        if _has_any_size(left) or _has_any_size(right):
            return function(_unwrapped(left), _unwrapped(right))
        result = function(left, right)
        if type(result) in _CANNOT_WRAP:
            if type(result) is float and math.isinf(result):
                _check_infinite(operands, name)
            return result
        are_numbers = type(left) in _WHOLE and type(right) in _WHOLE
        if are_numbers and (grows_slowly or right < 64):
            if function(int(left), int(right)) != int(result):
                _refuse(name, result)
            return result
        if not _holds_integers(result):
            return result
        is_square = symbol == "**" and type(right) is int and right == 2
        if (grows_slowly or is_square) and _are_safe(result, operands):
            return result
        if symbol == "**":
            _check_power(result, left, right, name)
        else:
            _check(result, function(_unbounded(left), _unbounded(right)), name)
        return result

    return apply


def _are_safe(result: Any, operands: tuple[Any, ...]) -> bool:
    return result.dtype is _INT64 and all(map(_is_small, operands))


def _checked_update(
    symbol: str, function: Callable[..., Any], update: Callable[..., Any]
) -> Callable[..., Any]:
    """`_checked_operator` for `update`, the form of `function` that works in place."""
    plain = _checked_operator(symbol, function)

    def apply(operands: tuple[Any, Any]) -> Any:
        left, right = operands
        if isinstance(left, _IMMUTABLE):
            return plain(operands)
        if _has_any_size(left):
            if isinstance(left, np.ndarray):
                left[...] = _unwrapped(left)
            return update(left, _unwrapped(right))
        if not _holds_integers(left):
            return update(left, right)
        result = plain(operands)
        update(left, right)
        if left.dtype != result.dtype:
            _check(left, result, f"the result of {symbol}=")
        return left

    return apply


def negative(operands: tuple[Any]) -> Any:
    result = -operands[0]
    if _holds_integers(result) and not _are_safe(result, operands):
        _check(result, -_unbounded(operands[0]), "the result of -")
    return result


def store(operands: tuple[Any, Any, Any]) -> None:
    value, container, index = operands
    container[index] = value
    if isinstance(value, _NUMPYS) and _holds_integers(container):
        _check_conversion(container, value)


def store_slice(operands: tuple[Any, Any, Any, Any]) -> None:
    value, container, start, stop = operands
    store((value, container, slice(start, stop)))


def _check_conversion(result: Any, source: Any) -> None:
    source = np.asarray(source)
    may_change = source.dtype is not result.dtype and source.dtype.kind in "iuf"
    if not may_change or not source.size:
        return
    limits = np.iinfo(result.dtype)
    if not limits.min - 1 < source.min().item() <= source.max().item() < limits.max + 1:
        _refuse("a converted number", result)


def _converting(function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """Call a function that converts its first argument."""
    result = function(*arguments, **keywords)
    if _holds_integers(result):
        for source in arguments[:1] or _named(keywords, "object", "a"):
            _check_conversion(result, source)
    return result


def _filling(function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """Call `full` or `full_like`, which convert their second argument."""
    result = function(*arguments, **keywords)
    if _holds_integers(result):
        for source in arguments[1:2] or _named(keywords, "fill_value"):
            _check_conversion(result, source)
    return result


def _named(keywords: dict[str, Any], *names: str) -> list[Any]:
    return [keywords[name] for name in names if name in keywords]


def _calling(function: Any, name: str, /, *arguments: Any, **keywords: Any) -> Any:
    """Call one of NumPy's functions, and repeat it on Python's integers if need be."""
    if not arguments:
        bound = inspect.signature(function).bind(**keywords)
        arguments = bound.args
        keywords = bound.kwargs
    if any(map(_has_any_size, arguments)):
        return function(*map(_unwrapped, arguments), **keywords)
    operands = arguments
    if "out" in keywords:  # The result may overwrite an operand.
        operands = tuple(map(np.copy, arguments))
    result = function(*arguments, **keywords)
    if not _holds_integers(result):
        return result
    if name in _GROWS_SLOWLY and _are_safe(result, operands):
        return result
    if function is np.power:
        _check_power(result, operands[0], operands[1], "the result of power")
        return result
    first, *others = operands
    for index, each in enumerate(others):
        if isinstance(each, np.ndarray) and not name.endswith("reduceat"):
            others[index] = _unbounded(each)
    kept = {key: each for key, each in keywords.items() if key not in ("dtype", "out")}
    exact = function(_unbounded(first), *others, **kept)
    _check(result, exact, f"the result of {name}")
    return result


def _scattering(ufunc: Any, array: Any, *arguments: Any) -> None:
    """`ufunc.at`."""
    exact = _unbounded(array)
    ufunc.at(array, *arguments)
    if _holds_integers(array):
        ufunc.at(exact, arguments[0], *map(_unbounded, arguments[1:]))
        _check(array, exact, f"the result of {ufunc.__name__}.at")


_SYMBOLS: Final = {
    "+": "add",
    "-": "sub",
    "*": "mul",
    "**": "pow",
    "<<": "lshift",
    "@": "matmul",
}

OPERATORS: Final = {
    symbol: _checked_operator(symbol, getattr(operator, name))
    for symbol, name in _SYMBOLS.items()
} | {
    f"{symbol}=": _checked_update(
        symbol, getattr(operator, name), getattr(operator, f"i{name}")
    )
    for symbol, name in _SYMBOLS.items()
}
"""By symbol. Each takes its operands as a tuple."""


def _spread(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands: function(operands)


def _power(base: Any, exp: Any, mod: Any = None) -> Any:
    return OPERATORS["**"]((base, exp)) if mod is None else pow(base, exp, mod)


def _absolute(value: Any) -> Any:
    result = abs(value)
    if type(result) in _CANNOT_WRAP:
        return result
    if _holds_integers(result) and not _is_small(value) and (result < 0).any():
        _refuse("the result of abs", result)
    return result


def _folding(function: Callable[..., Any], symbol: str, first: int) -> Any:
    """`sum` or `math.prod`. Over NumPy's integers, each step is checked."""

    def fold(terms: Any, /, start: Any = first) -> Any:
        terms = list(terms)
        result = function(terms, start=start)
        if _holds_integers(result):
            for term in terms:
                start = OPERATORS[symbol]((start, term))
        return result

    return fold


FUNCTIONS: Final[dict[Any, Callable[..., Any]]] = {
    pow: _power,
    abs: _absolute,
    sum: _folding(sum, "+", 0),
    math.prod: _folding(math.prod, "*", 1),
    operator.neg: _spread(negative),
    Fraction: _fraction,
    np.full: partial(_filling, np.full),
    np.full_like: partial(_filling, np.full_like),
    np.linalg.matrix_power: partial(_calling, np.linalg.matrix_power, "matrix_power"),
    **{
        getattr(operator, name): _spread(OPERATORS[symbol])
        for symbol, name in _SYMBOLS.items()
    },
    **{
        getattr(np, name): partial(_calling, getattr(np, name), name)
        for name in (*_UFUNCS, *_METHODS, *_FUNCTIONS)
        if hasattr(np, name)
    },
    **{
        function: partial(_converting, function)
        for function in (np.array, np.asarray, np.ascontiguousarray, *_INTEGER_TYPES)
    },
}
"""The checked form of each function that can wrap."""


def checked_method(method: Any) -> Any:
    """The checked form of a bound method of an array or of a ufunc, or else itself."""
    owner = method.__self__
    name = method.__name__
    if isinstance(owner, np.ndarray | np.generic):
        if name in _METHODS and owner.dtype.kind in "iu":
            return partial(_calling, getattr(np.ndarray, name), name, np.asarray(owner))
        if name == "astype":
            return partial(_converting, type(owner).astype, owner)
    elif isinstance(owner, np.ufunc) and owner in FUNCTIONS:
        if name in _UFUNC_METHODS:
            return partial(_calling, method, f"{owner.__name__}.{name}")
        if name == "at":
            return partial(_scattering, owner)
    return method
