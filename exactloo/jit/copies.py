"""Sending a function under `numba.njit` to another process, with today's globals.

Numba's own pickle holds a name for the function. A process that has met the name before
takes the copy that it made then, whose globals may be out of date.
"""

import secrets
from typing import Any


def reduced_afresh(dispatcher: Any) -> tuple[Any, ...]:
    """As `__reduce__`, but each loading makes a new function."""
    return _rebuilt, (type(dispatcher), dispatcher._reduce_states())


def _rebuilt(kind: Any, states: dict[str, Any]) -> Any:
    return kind._rebuild(**states | {"uuid": secrets.token_hex()})
