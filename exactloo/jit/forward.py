"""Arrays that kernels index from the front only.

Numba lets every signed index count from the end if it is negative. That costs three
instructions and a register for each axis, which is a third of a typical kernel. Users'
rules still get ordinary arrays.
"""

import operator
from typing import Any

from numba import types
from numba.extending import lower_builtin, models, register_model


class Forward(types.Array):  # type: ignore[misc]
    def __init__(self, like: Any) -> None:
        readonly = not like.mutable
        super().__init__(
            like.dtype, like.ndim, like.layout, readonly, f"forward {like}"
        )

    def copy(self, *changes: Any, **named: Any) -> "Forward":
        """The type of a view."""
        return Forward(super().copy(*changes, **named))


register_model(Forward)(models.ArrayModel)


def forward(kind: Any) -> Any:
    """The Numba type with `Forward` for each array in it."""
    if isinstance(kind, types.Array):
        return Forward(kind)
    if isinstance(kind, types.BaseTuple):
        record = getattr(kind, "instance_class", None)
        return types.BaseTuple.from_types(list(map(forward, kind)), record)
    return kind


def _unsigned(kind: Any) -> Any:
    if isinstance(kind, types.BaseTuple):
        return types.BaseTuple.from_types(list(map(_unsigned, kind)))
    if isinstance(kind, types.Integer) and kind.bitwidth == types.uintp.bitwidth:
        return types.uintp
    return kind


def _define(access: Any, *value: Any) -> None:
    """Numba's own access, told that the same bits are unsigned."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, index, *rest = signature.args
        plain = signature.return_type(types.Array.copy(array), _unsigned(index), *rest)
        return context.get_function(access, plain)(builder, arguments)

    for index in types.Integer, types.BaseTuple:
        lower_builtin(access, Forward, index, *value)(emit)


_define(operator.getitem)
_define(operator.setitem, types.Any)
