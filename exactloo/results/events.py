"""Calling a user's event or function on each row of a law."""

import numbers
import reprlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np

from exactloo.base.column import Array, Column
from exactloo.base.errors import ExactlooError
from exactloo.base.fingerprint import values_used
from exactloo.base.text import fraction_text
from exactloo.results.floats import Exact, meaning_of
from exactloo.results.law import Law


def name_of(function: object) -> str:
    """The name under which a function is shown in the `derived` line of a result."""
    return str(getattr(function, "__name__", type(function).__name__))


def rows_where(event: Callable[..., Any], names: Sequence[str], law: Law) -> Array:
    """`[row]`: whether the event holds for that row of the law."""
    answers = _evaluated(event, "event", names, law)
    for kind in set(map(type, answers)):
        if not issubclass(kind, numbers.Real | np.bool_):
            raise ExactlooError(
                f"event must return True or False, not a {kind.__name__}"
            )
    return np.array(answers, dtype=bool)


def mapped(
    function: Callable[..., Any], names: Sequence[str], law: Law
) -> tuple[list[Column], bool]:
    """The function's values on the rows, as columns, and whether it returns tuples."""
    answers = _evaluated(function, "function", names, law)
    sizes = {len(answer) if isinstance(answer, tuple) else None for answer in answers}
    if len(sizes) > 1 or 0 in sizes:
        raise ExactlooError(
            "function must always return a number, or always a tuple of as many numbers"
        )
    are_tuples = None not in sizes
    parts: Iterable[Sequence[Any]] = [answers]
    if are_tuples:
        parts = zip(*answers, strict=True)
    columns = [
        Column.of(meaning_of(value, "the function's value").value for value in part)
        for part in parts
    ]
    return columns, are_tuples


def _evaluated(
    function: Callable[..., Any], role: str, names: Sequence[str], law: Law
) -> list[Any]:
    """What the function returns for each row. An error calls it by its `role`."""
    if not callable(function):
        raise ExactlooError(
            f"{role} must be a function of ({', '.join(names)}), "
            f"not {reprlib.repr(function)}"
        )
    answers = []
    for row in law.values(_values_for(function)):
        try:
            answers.append(function(*row))
        except Exception as error:
            at = ", ".join(
                f"{name}={fraction_text(value, 40)}"
                for name, value in zip(names, row, strict=True)
            )
            message = f"the {role} raised {error!r} for {at}"
            if isinstance(error, TypeError):
                message += "; it gets one argument for each quantity"
            raise ExactlooError(message) from error
    return answers


def _values_for(function: object) -> type[Exact]:
    """The class of the function's arguments.

    Nothing hashes like both 0.1 and 1/10, so `loo in {0.1}` would miss. A value that
    equals one of the function's inexact floats therefore refuses to be hashed.
    """

    class Value(Exact):
        __slots__ = ()

        def __hash__(self) -> int:  # type: ignore[override]
            if Fraction(self) in inexact():
                raise ExactlooError(
                    "a set or a dictionary cannot match a value to a float; use a "
                    f'tuple, or write Fraction("{self}")'
                )
            return super().__hash__()

    # Found only if a value is hashed, since the function may read long lists.
    inexact = cache(lambda: set(_inexact_floats(values_used(function))))
    return Value


def _inexact_floats(used: Iterable[object]) -> Iterator[Fraction]:
    """What the floats among these values mean, where that is not their binary value."""
    for value in used:
        items = value if isinstance(value, list | set | dict) else [value]
        for item in items:
            if isinstance(item, float | np.floating) and np.isfinite(item):
                meant = meaning_of(item, "a float").value
                if meant != float(item):
                    yield meant
