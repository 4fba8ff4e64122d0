"""Arguments in messages, written as the caller would type them.

A way out helps only if it can be pasted. So the same advice reads `label="sick"` in
Python, `--label sick` in a command, and `label = "sick"` in a study file.
"""

import json
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Literal, TypeAlias

Caller: TypeAlias = Literal["python", "command", "study"]

_caller: ContextVar[Caller] = ContextVar("caller", default="python")


@contextmanager
def spelt_for(caller: Caller) -> Iterator[None]:
    """Within the block, `spelt` writes arguments for this caller."""
    token = _caller.set(caller)
    try:
        yield
    finally:
        _caller.reset(token)


def caller() -> Caller:
    """Who is to read the messages that are being written."""
    return _caller.get()


def spelt(**arguments: Any) -> str:
    """The arguments as the caller would type them. `...` stands for a value to fill in.

    >>> spelt(label="is sick", count=False, features=["age", "sex"], sheet=...)
    'label="is sick", count=False, features=["age", "sex"], sheet=...'
    >>> with spelt_for("command"):
    ...     spelt(label="is sick", count=False, order={"dose": ["low", "high"]})
    "--label 'is sick' --no-count --order dose=low,high"
    >>> with spelt_for("study"):
    ...     spelt(count=False, order={"dose": ["low", "high"]})
    'count = false, order = {"dose" = ["low", "high"]}'
    """
    if caller() == "command":
        return " ".join(_option(name, value) for name, value in arguments.items())
    equals = " = " if caller() == "study" else "="
    return ", ".join(
        name + equals + _literal(value) for name, value in arguments.items()
    )


def _literal(value: Any) -> str:
    """A value in Python or in TOML."""
    is_toml = caller() == "study"
    if value is ...:
        return "..."
    if isinstance(value, Mapping):
        colon = " = " if is_toml else ": "
        pairs = (_literal(key) + colon + _literal(item) for key, item in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_literal, value)) + "]"
    if isinstance(value, str) or (is_toml and isinstance(value, bool)):
        return json.dumps(value, ensure_ascii=False)
    return repr(value)


def _option(name: str, value: Any) -> str:
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        return f"--{flag}" if value else f"--no-{flag}"
    if isinstance(value, Mapping):
        texts = [f"{key}={_option_text(item)}" for key, item in value.items()]
    else:
        texts = [_option_text(value)]
    return " ".join(f"--{flag} {shlex.quote(text)}" for text in texts)


def _option_text(value: Any) -> str:
    if value is ...:
        return "..."
    if value is None:
        return "none"
    if isinstance(value, list):
        return ",".join(_list_item(_option_text(item)) for item in value)
    return str(value)


def _list_item(text: str) -> str:
    """One item of a list with commas, quoted as in CSV if it has to be."""
    if "," in text or '"' in text:
        return '"' + text.replace('"', '""') + '"'
    return text
