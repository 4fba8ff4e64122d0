"""Calling a user's event or function on each row of a distribution."""

import math
import numbers
import reprlib
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from exactloo.base.column import Array, Column
from exactloo.base.errors import ExactlooError, warn
from exactloo.base.exact import to_fraction
from exactloo.base.inspection import values_used
from exactloo.base.text import fraction_text
from exactloo.results.law import Law


def name_of(function: object) -> str:
    """What a view calls a function."""
    return str(getattr(function, "__name__", type(function).__name__))


def holds(event: Callable[..., Any], names: Sequence[str], law: Law) -> Array:
    """The rows in which the event holds."""
    answers = _answers(event, "event", names, law)
    for kind in set(map(type, answers)):
        if not issubclass(kind, numbers.Real | np.bool_):
            raise ExactlooError(f"event must return True or False, not a {kind.__name__}")
    _warn_of_floats(event)
    return np.array(answers, dtype=bool)


def mapped(function: Callable[..., Any], names: Sequence[str], law: Law) -> tuple[list[Column], bool]:
    """The function's values as columns, and whether it returns tuples."""
    answers = _answers(function, "function", names, law)
    sizes = {len(answer) if isinstance(answer, tuple) else None for answer in answers}
    if len(sizes) > 1 or 0 in sizes:
        raise ExactlooError("function must always return a number, or always a tuple of as many numbers")
    if isinstance(answers[0], bool | np.bool_):
        _warn_of_floats(function)
    parts: Iterable[Sequence[Any]] = [answers] if None in sizes else zip(*answers, strict=True)
    columns = [Column.of(to_fraction(value, "the function's value") for value in part) for part in parts]
    return columns, None not in sizes


def _answers(function: Callable[..., Any], role: str, names: Sequence[str], law: Law) -> list[Any]:
    if not callable(function):
        raise ExactlooError(
            f"{role} must be a function of ({', '.join(names)}), not {reprlib.repr(function)}"
        )
    answers = []
    for row in law.values():
        try:
            answers.append(function(*row))
        except Exception as error:
            at = ", ".join(
                f"{name}={fraction_text(value, 40)}" for name, value in zip(names, row, strict=True)
            )
            hint = "; it gets one argument for each quantity" if isinstance(error, TypeError) else ""
            raise ExactlooError(f"the {role} raised {error!r} for {at}{hint}") from error
    return answers


def _warn_of_floats(event: object) -> None:
    for value in values_used(event):
        if isinstance(value, float | np.floating) and math.isfinite(value):
            meant = to_fraction(value, "constant")
            if meant != Fraction(*value.as_integer_ratio()):
                text = fraction_text(meant)
                warn(
                    f"the event uses the float {value}, which is not exactly {text}, so a value at the "
                    f'boundary may fall on the wrong side; write Fraction("{text}")'
                )
                return
