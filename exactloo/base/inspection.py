"""Looking into a user's function."""

from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType


def values_used(function: object) -> Iterator[object]:
    """The constants, defaults, closure variables and globals that a plain function reads."""
    if not isinstance(function, FunctionType):
        return
    values: list[object] = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # Not yet assigned.
            values.append(cell.cell_contents)
    names: list[str] = []
    for code in nested_code(function.__code__):
        values += code.co_consts
        names += code.co_names
    values += [function.__globals__[name] for name in names if name in function.__globals__]
    for value in values:
        if isinstance(value, ModuleType):
            yield from (vars(value)[name] for name in names if name in vars(value))
        else:
            yield from _flat(value)


def nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


def _flat(value: object) -> Iterator[object]:
    if isinstance(value, tuple | frozenset):
        for item in value:
            yield from _flat(item)
    else:
        yield value
