"""A user's function as the Python that defines it, except that an overflow raises.

The function runs as a copy with hooks (see `bytecode`), which shares its globals and
its closure. One hook sees each callee just before the call, so the copying spreads to
every helper, however the function reaches it.
"""

import copy
import functools
import itertools
import math
import traceback
from collections.abc import Callable
from pathlib import PurePath
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType
from typing import Any, Final

import numpy as np

from exactloo.base.fingerprint import is_installed, nested_code
from exactloo.jit import overflow
from exactloo.jit.bytecode import Hook, has_hooks, with_hooks
from exactloo.jit.unproved import Doubt, Unproved
from exactloo.jit.user_functions import checked_helper
from exactloo.jit.user_globals import is_jitted, package_of, without_njit

_ARITHMETIC: Final = {
    **{symbol: Hook.of(function) for symbol, function in overflow.OPERATORS.items()},
    "negative": Hook.of(overflow.negative),
    "store": Hook.of(overflow.store),
    "store slice": Hook.of(overflow.store_slice),
}

_NUMBERS: Final = frozenset({bool, int, np.bool_, np.int64, np.float64})
"""NumPy itself reports an overflow in a sum or a product of two of these..."""

_SILENCING: Final = frozenset({"errstate", "seterr", "_make_extobj"})
"""...unless the code uses one of these names. The last is in `errstate`'s decorator."""

_TAKE_FUNCTIONS: Final = (
    *(map, filter, functools.reduce, itertools.accumulate, itertools.starmap),
    *(np.apply_along_axis, np.fromfunction, np.frompyfunc),
)
_TAKE_KEYS: Final = max, min, sorted
"""These call a function that they are given, where no hook would see it."""

_REMEMBERING: Final = type(functools.cache(math.sqrt))
_LIBRARY_CALLEES: Final = frozenset({BuiltinFunctionType, type, np.ufunc, type(np.sum)})
_UNCHECKABLE: Final = (
    "numba.np.ufunc",
    "numba.core.ccallback",
    "numba.experimental.jitclass",
)
"""The modules of what `vectorize`, `guvectorize`, `cfunc` and `jitclass` return."""


def python_form(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function without its own `numba.njit`, and with overflow checked.

    Helpers under `numba.njit` stay compiled, but afresh, and with the same checks.
    """
    plain = without_njit(function)
    checked: Callable[..., Any] = _Callees(package_of(plain)).checked(plain)
    # NumPy reports any overflow of its floats. A rule may count on 0 / 0 being NaN.
    return np.errstate(over="raise", divide="ignore", invalid="ignore")(checked)


def place_of(error: BaseException) -> str | None:
    """The innermost line of the user's through which the error passed."""
    places = [
        f"line {line} of {PurePath(frame.f_code.co_filename).name}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if has_hooks(frame.f_code)
    ]
    return places[-1] if places else None


def _is_writable(value: Any) -> bool:
    if isinstance(value, tuple):
        return any(map(_is_writable, value))
    if isinstance(value, np.ndarray):
        return value.flags.writeable
    return not np.isscalar(value)


class _Callees:
    """Finds the checked form of whatever one function calls."""

    def __init__(self, package: str) -> None:
        self.package = package
        """That of the function. No other installed package's code is copied."""
        self.hooks = {**_ARITHMETIC, "call": Hook.of(self.checked)}
        self.codes: dict[int, tuple[CodeType, CodeType]] = {}
        """By identity, since code is slow to hash. Each original is kept alive."""
        self.exempt = _NUMBERS
        self.made = {
            **{each: each for each in (int, float, len, range, enumerate, zip)},
            **overflow.FUNCTIONS,
            **{each: self._passing_checked(each) for each in _TAKE_FUNCTIONS},
            **{each: self._keyed(each) for each in _TAKE_KEYS},
        }

    def checked(self, callee: Any) -> Any:
        if type(callee) in _LIBRARY_CALLEES:
            if callee in self.made:
                return self.made[callee]
            if type(callee) is BuiltinFunctionType:
                return overflow.checked_method(callee)
        if isinstance(callee, type):
            return self.made.get(callee) or self._constructor(callee)
        if isinstance(callee, FunctionType):
            return self.made.get(callee) or self._function(callee)
        if isinstance(callee, MethodType):
            return MethodType(self.checked(callee.__func__), callee.__self__)
        if type(callee) is functools.partial:
            function = self.checked(callee.func)
            return functools.partial(function, *callee.args, **callee.keywords)
        if isinstance(callee, np.vectorize):
            vectorized: Any = copy.copy(callee)
            vectorized.pyfunc = self.checked(callee.pyfunc)
            vectorized._ufunc = {}  # Its memory of the unchecked function.
            return vectorized
        if isinstance(callee, _REMEMBERING):
            return self._remembering(callee)
        if is_jitted(callee):
            if callee not in self.made:
                self.made[callee] = self._helper(callee)
            return self.made[callee]
        if str(type(callee).__module__).startswith(_UNCHECKABLE):
            name = getattr(callee, "__name__", type(callee).__name__)
            raise TypeError(
                f"exactloo cannot check the machine code of {name} for overflow or for "
                "stale globals. Make it a plain function, or put it under @numba.njit"
            )
        bound = without_njit(callee) if callable(callee) else callee
        return callee if bound is callee else self.checked(bound)

    def _function(self, function: FunctionType) -> FunctionType:
        code = function.__code__
        if known := self.codes.get(id(code)):
            new = known[1]
        else:
            new = self._with_hooks(function)
            self.codes[id(code)] = code, new
        if new is code:
            return function
        checked = FunctionType(
            new, function.__globals__, None, function.__defaults__, function.__closure__
        )
        checked.__kwdefaults__ = function.__kwdefaults__
        return checked

    def _with_hooks(self, function: FunctionType) -> CodeType:
        code = function.__code__
        is_own = package_of(function) == self.package
        is_foreign = is_installed(function.__module__) and not is_own
        if is_foreign or has_hooks(code):
            return code
        names = {name for each in nested_code(code) for name in each.co_names}
        if self.exempt and names & _SILENCING:
            self.exempt = frozenset()
            self.codes = {}
        return with_hooks(code, self.hooks, self.exempt)

    def _constructor(self, kind: Any) -> Any:
        initialize = kind.__init__
        is_plain = (
            kind.__new__ is object.__new__ and type(kind).__call__ is type.__call__
        )
        if not (is_plain and isinstance(initialize, FunctionType)):
            return kind
        checked = self._function(initialize)

        def construct(*arguments: Any, **keywords: Any) -> Any:
            instance = object.__new__(kind)
            checked(instance, *arguments, **keywords)
            return instance

        return kind if checked is initialize else construct

    def _remembering(self, cached: Any) -> Any:
        """With a memory of its own, since the original's may hold wrapped numbers."""
        if cached not in self.made:
            checked = self.checked(cached.__wrapped__)
            if checked is cached.__wrapped__:
                return cached
            remembering = functools.lru_cache(**cached.cache_parameters())
            self.made[cached] = remembering(checked)
        return self.made[cached]

    def _helper(self, jitted: Any) -> Callable[..., Any]:
        """Its machine code, or its Python where only that can check the integers."""
        as_python = self.checked(jitted.py_func)
        chosen = None

        def helper(*arguments: Any, **keywords: Any) -> Any:
            nonlocal chosen
            try:
                chosen = chosen or checked_helper(jitted)
                return chosen(*arguments, **keywords)
            except Unproved:
                chosen = as_python
            except Doubt as doubt:
                if any(map(_is_writable, [*arguments, *keywords.values()])):
                    # It may have changed them, and so cannot be called again.
                    raise OverflowError(f"{doubt}, under numba.njit") from None
            return as_python(*arguments, **keywords)

        return helper

    def _passing_checked(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **keywords: Any) -> Any:
            return function(*map(self.checked, arguments), **keywords)

        return call

    def _keyed(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **keywords: Any) -> Any:
            if "key" in keywords:
                keywords["key"] = self.checked(keywords["key"])
            return function(*arguments, **keywords)

        return call
