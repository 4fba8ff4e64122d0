"""Adding floats in NumPy's order, inside a user's compiled function.

Numba adds an array from left to right, and NumPy adds it pairwise. From 8 terms on, the two can differ in the
last bit, which decides a rule's ties. `PairwiseSums` is a step of Numba's compiler that redirects
`np.sum(a)`, `a.sum()`, `np.mean(a)` and `a.mean()` to the functions here, if `a` is an array of floats.
Nothing here allocates. It reaches into Numba's intermediate code, so a new Numba needs a look here.
"""

from typing import Any, Final

import numba
import numpy as np
from numba.core import ir, types
from numba.core.compiler_machinery import FunctionPass, register_pass

from exactloo.base.column import Array

_LONGEST_BLOCK: Final = 128


@numba.njit
def _block_sum(terms: Any, start: int, stop: int, zero: Any) -> Any:
    """Eight running sums of every eighth term are added as a tree, and then the terms that are left over."""
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = zero
    left_over = stop - (stop - start) % 8
    for i in range(start, left_over, 8):
        s0 = s0 + terms[i]
        s1 = s1 + terms[i + 1]
        s2 = s2 + terms[i + 2]
        s3 = s3 + terms[i + 3]
        s4 = s4 + terms[i + 4]
        s5 = s5 + terms[i + 5]
        s6 = s6 + terms[i + 6]
        s7 = s7 + terms[i + 7]
    total = ((s0 + s1) + (s2 + s3)) + ((s4 + s5) + (s6 + s7))
    for i in range(left_over, stop):
        total += terms[i]
    return total


@numba.njit
def _pairwise_sum(terms: Any, start: int, stop: int, zero: Any) -> Any:
    """The sum of `terms[start:stop]`. A long range is halved, at a multiple of 8 terms."""
    if stop - start <= _LONGEST_BLOCK:
        return _block_sum(terms, start, stop, zero)
    middle = start + (stop - start) // 16 * 8
    return _pairwise_sum(terms, start, middle, zero) + _pairwise_sum(
        terms, middle, stop, zero
    )


@numba.njit
def _sum(array: Array) -> Any:
    """NumPy takes the terms in the order in which they lie in memory."""
    zero = array.dtype.type(0)
    if abs(array.strides[0]) < abs(array.strides[-1]):
        return _pairwise_sum(array.T.flat, 0, array.size, zero)
    return _pairwise_sum(array.flat, 0, array.size, zero)


@numba.njit
def _mean(array: Array) -> Any:
    return array.dtype.type(_sum(array) / array.size if array.size else np.nan)


_FUNCTIONS: Final[dict[Any, Any]] = {np.sum: _sum, np.mean: _mean}
_METHODS: Final = {"sum": _sum, "mean": _mean}


@register_pass(mutates_CFG=False, analysis_only=False)
class PairwiseSums(FunctionPass):  # type: ignore[misc]
    """It must follow type inference. A function that sums no floats is left exactly as it is."""

    _name = "exactloo_pairwise_sums"

    def __init__(self) -> None:  # Abstract in Numba's class.
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        """Whether any call was redirected."""
        changed = False
        for block in state.func_ir.blocks.values():
            for statement in list(block.find_insts(ir.Assign)):
                call = statement.value
                if (
                    not isinstance(call, ir.Expr)
                    or call.op != "call"
                    or call.kws
                    or call.vararg
                ):
                    continue
                function, arguments = _replacement(call, state)
                if (
                    function
                    and len(arguments) == 1
                    and _holds_floats(state.typemap[arguments[0].name])
                ):
                    _redirect(statement, function, arguments[0], block, state)
                    changed = True
        return changed


def _replacement(call: Any, state: Any) -> tuple[Any, list[Any]]:
    """Our function for this call, or None, and the call's arguments. A method's array is the first."""
    called = state.typemap[call.func.name]
    if isinstance(called, types.Function):
        return _FUNCTIONS.get(called.typing_key), call.args
    if isinstance(called, types.BoundFunction) and _holds_floats(called.this):
        method = state.func_ir.get_definition(call.func)
        if method.op == "getattr":
            return _METHODS.get(method.attr), [method.value, *call.args]
    return None, []


def _holds_floats(kind: Any) -> bool:
    return (
        isinstance(kind, types.Array)
        and isinstance(kind.dtype, types.Float)
        and kind.ndim > 0
    )


def _redirect(
    statement: Any, function: Any, array: Any, block: Any, state: Any
) -> None:
    """Make the statement call `function(array)`, and record the types that inference would have found."""
    place = statement.loc
    kind = numba.typeof(function)
    variable = block.scope.redefine("$pairwise", place)
    block.body.insert(
        block.body.index(statement),
        ir.Assign(ir.Global(function.__name__, function, place), variable, place),
    )
    statement.value = ir.Expr.call(variable, [array], (), place)
    state.typemap[variable.name] = kind
    state.calltypes[statement.value] = kind.get_call_type(
        state.typingctx, [state.typemap[array.name]], {}
    )
