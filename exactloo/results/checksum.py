"""The outer layer of a saved file: the format's name, its version and a checksum."""

import hashlib
import json
from pathlib import Path
from typing import Any, Final

from exactloo.base.errors import ExactlooError

VERSION: Final = 4
"""The latest. A result is saved in the earliest version that can hold it."""


def saved_text(content: dict[str, Any]) -> str:
    """The text of the file that saves this plain data, which starts with "version"."""
    body = {"format": "exactloo", **content}
    return json_text(body | {"checksum": _checksum(body)})


def read_saved(file: Path) -> dict[str, Any]:
    """The plain data in a saved file that is whole, unchanged and not too new."""
    try:
        # Given bytes, the parser knows byte-order marks and UTF-16, which a shell's `>`
        # may have written.
        body = json.loads(file.read_bytes())
    except OSError as error:
        raise ExactlooError(f"cannot read {file}: {error.strerror or error}") from error
    except (ValueError, RecursionError) as error:
        raise ExactlooError(
            f"{file} is cut short, damaged or not JSON: {error}"
        ) from None
    if not isinstance(body, dict) or body.get("format") != "exactloo":
        raise ExactlooError(
            f'{file} is not a saved result: it lacks "format": "exactloo"'
        )
    version = body.get("version")
    if isinstance(version, int) and version > VERSION:
        raise ExactlooError(
            f"{file} is in saved format version {version}, but this exactloo reads up "
            f"to version {VERSION}; upgrade exactloo"
        )
    checksum = body.pop("checksum", None)
    if checksum != _checksum(body) or version not in range(1, VERSION + 1):
        raise ExactlooError(
            f"{file} was edited or damaged after it was saved: its checksum does not "
            "match"
        )
    return body


def json_text(content: dict[str, Any]) -> str:
    """JSON with a line for each member, and for each of the "rows"."""
    # Joined once, since the rows may take hundreds of megabytes.
    pieces: list[str] = []
    for name, value in content.items():
        if pieces:
            pieces.append(",\n")
        pieces.append(f"  {json.dumps(name)}: ")
        if name == "rows" and isinstance(value, list) and value:
            pieces += "[\n    ", ",\n    ".join(map(json.dumps, value)), "\n  ]"
        else:
            pieces.append(json.dumps(value))
    return "".join(["{\n", *pieces, "\n}\n"])


def _checksum(body: dict[str, Any]) -> str:
    """A hash of the data alone, so that new indents or line ends do no harm."""
    canonical = json.dumps(body, sort_keys=True, separators=(",", ":"))
    return "sha256:" + hashlib.sha256(canonical.encode()).hexdigest()
