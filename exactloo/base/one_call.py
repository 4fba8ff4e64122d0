"""Memory that lasts for one public call.

A user's code may read anything, and all of that may change between two calls. So what
the code has answered is never kept on a learner. The requests of one call, such as the
rows of a table, share it through this module. Outside such a call nothing is shared.
"""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, ParamSpec, TypeAlias, TypeVar

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")

Memory: TypeAlias = dict[Hashable, Any]

_memory: ContextVar[Memory] = ContextVar("memory")


def one_call(function: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
    """Give each call of this function a memory of its own."""

    @wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Value:
        with remembering({}):
            return function(*arguments, **keywords)

    return call


@contextmanager
def remembering(memory: Memory) -> Iterator[None]:
    """Within the block, `once_a_call` keeps its values here."""
    token = _memory.set(memory)
    try:
        yield
    finally:
        _memory.reset(token)


def once_a_call(key: Hashable, make: Callable[[], Value]) -> Value:
    """`make()`, unless the running call has made a value for this key already."""
    memory = _memory.get({})
    if key not in memory:
        memory[key] = make()
    value: Value = memory[key]
    return value
