"""Partial results as JSON, bit for bit. Reading them makes numbers and containers, and nothing else."""

from base64 import b64decode, b64encode
from fractions import Fraction
from typing import Any

import numpy as np
from flint import fmpq

from exactloo.base.exact import reduced


def packed(value: Any) -> Any:
    """Data for `json.dumps`. A named tuple becomes a plain one."""
    if isinstance(value, np.generic):
        return packed(value.item())
    if value is None or isinstance(value, bool | str | float):
        return value
    if isinstance(value, int):  # Python limits how many decimal digits it reads, but not hexadecimal ones.
        return value if abs(value) < 2**53 else ["int", hex(value)]
    if isinstance(value, Fraction | fmpq):
        return [type(value).__name__, packed(int(value.numerator)), packed(int(value.denominator))]
    if isinstance(value, np.ndarray):
        if value.dtype.hasobject:
            return ["objects", packed(value.shape), *map(packed, value.flat)]
        return ["array", packed(value.shape), value.dtype.str, b64encode(value.tobytes()).decode()]
    if isinstance(value, tuple | list):
        return ["tuple" if isinstance(value, tuple) else "list", *map(packed, value)]
    if isinstance(value, dict):
        return ["dict", *map(packed, value.items())]
    raise TypeError(f"a checkpoint cannot hold a {type(value).__name__}")


def unpacked(data: Any) -> Any:
    """The value that `packed` was given."""
    if not isinstance(data, list):
        return data
    kind, *parts = map(unpacked, data)
    return _MAKERS[kind](*parts)


_MAKERS: dict[str, Any] = {
    "int": lambda digits: int(digits, 16),
    "Fraction": reduced,
    "fmpq": fmpq,
    "objects": lambda shape, *items: np.fromiter(items, object, len(items)).reshape(shape),
    "array": lambda shape, dtype, text: np.frombuffer(b64decode(text), dtype).reshape(shape).copy(),
    "tuple": lambda *items: items,
    "list": lambda *items: list(items),
    "dict": lambda *items: dict(items),
}
