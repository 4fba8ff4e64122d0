"""TOML and JSON files as plain data.

Numbers come as the text that was written, so that no digit is lost.
"""

import json
import re
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

from exactloo.base.errors import ExactlooError, unknown
from exactloo.io.files import FilePath
from exactloo.io.numerals import shown

_REMARKS = ("title", "name", "description", "comment", "note", "notes")


def is_document(path: FilePath) -> bool:
    """Whether the file's name says that it is TOML or JSON."""
    return _extension(path) in (".toml", ".json")


def _extension(path: FilePath) -> str:
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def document_of(path: FilePath, text: str) -> Any:
    """The data in a file that `is_document`."""
    extension = _extension(path)
    try:
        if extension == ".toml":
            return tomllib.loads(
                text, parse_float=lambda number: number.replace("_", "")
            )
        return json.loads(
            text,
            parse_float=str,
            parse_int=str,
            parse_constant=str,
            object_pairs_hook=_unique,
        )
    except (tomllib.TOMLDecodeError, json.JSONDecodeError) as error:
        message = f"it is not valid {extension[1:].upper()}: {error}"
        if re.search(r"[\s\[,:=]\d+/\d", text):
            message += '; a fraction needs quotes, as in "1/3"'
        raise ExactlooError(message) from None
    except RecursionError:
        raise ExactlooError("its lists are nested too deeply") from None
    except ExactlooError:
        raise
    except ValueError:  # Python's own limit on the digits of an integer.
        raise ExactlooError(
            "an integer in it is too long for TOML; put it in quotes"
        ) from None


def fields_of(data: Any, known: Collection[str], place: str) -> dict[str, Any]:
    """The values in a TOML table or a JSON object, by their keys in lower case.

    Keys for remarks, such as "title", are dropped. Any other key that is not in
    `known` is refused.
    """
    if not isinstance(data, dict):
        raise ExactlooError(
            f"{place} must be a table with the keys {', '.join(known)}, not "
            f"{_described(data)}"
        )
    fields = _unique([(key.strip().lower(), value) for key, value in data.items()])
    for key in fields:
        if key not in known and key not in _REMARKS:
            raise ExactlooError(f"{place} has an {unknown('key', key[:80], known)}")
    return {key: value for key, value in fields.items() if key in known}


def list_of(data: Any, place: str) -> list[Any]:
    """The data, if it is a list. `place` is what an error calls it."""
    if not isinstance(data, list):
        raise ExactlooError(f"{place} must be a list, not {_described(data)}")
    return data


def scalar_text(data: Any, place: str) -> str:
    """A name or a number as text, as a cell of a CSV file would hold it."""
    if isinstance(data, str):
        return data.strip()
    if (
        data is None
        or isinstance(data, list | dict)
        or (isinstance(data, int) and data.bit_length() > 14_000)
    ):
        raise ExactlooError(f"{place} must be a number or text, not {_described(data)}")
    return str(data)


def _described(data: Any) -> str:
    kinds = {list: "a list", dict: "a table", int: "this integer", type(None): "null"}
    return kinds.get(type(data)) or shown(data)


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            raise ExactlooError(f"the key {shown(key)} is repeated; give each once")
        table[key] = value
    return table
