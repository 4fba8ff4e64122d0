"""Any result as text, CSV, JSON, Markdown or LaTeX."""

import csv
import io
import math
import os
import re
from collections.abc import Callable
from fractions import Fraction
from typing import Any, Final, TypeAlias, get_args

from exactloo.base.errors import ExactlooError, unknown
from exactloo.base.sheet import Entry, Numbers, Sheet, Style, Viewed, as_text
from exactloo.base.writing import to_path, write_atomically
from exactloo.results.latex import as_latex
from exactloo.results.sealing import json_text, sealed

Result: TypeAlias = Viewed | Sheet | Fraction | int | float

NUMBERS: Final[tuple[Numbers, ...]] = get_args(Numbers)
EXTENSIONS: Final = {".txt": "text", ".csv": "csv", ".json": "json", ".md": "markdown", ".tex": "latex"}

# Enough for a program to read the nearest float.
_DIGITS_FOR_PROGRAMS = 17


def render(result: Result, format: str = "text", numbers: Numbers | None = None) -> str:
    """The whole result, ending in a newline. The JSON of one that can be saved is its saved file.

    >>> print(render(Fraction(63, 256)), end="")
    63/256  0.24609375
    """
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    if numbers is not None and numbers not in NUMBERS:
        raise unknown("numbers", numbers, NUMBERS)
    if format == "json" and isinstance(result, Viewed) and (saved := result._saved()) is not None:
        if numbers not in (None, "fractions"):
            raise ExactlooError(
                f"JSON of this result is its saved file, which keeps numbers as they are; "
                f"for numbers={numbers!r} use another format, such as csv"
            )
        return sealed(saved)
    if isinstance(result, Viewed | Sheet):
        sheet = result._sheet() if isinstance(result, Viewed) else result
    else:
        sheet = Sheet(columns=("value",), rows=[(result,)])
        if format == "text":
            return "  ".join(Style(numbers).table(sheet)[1]) + "\n"
    return FORMATS[format](sheet, numbers).removesuffix("\n") + "\n"


def write(
    result: Result, path: str | os.PathLike[str], format: str | None = None, numbers: Numbers | None = None
) -> None:
    """Write the result, by default in the format of the path's extension. A failure leaves the old file."""
    format = format_of(path) if format is None else format
    text = render(result, format, numbers)
    # Without a byte-order mark, spreadsheets read a CSV file in a legacy encoding.
    encoding = "utf-8-sig" if format == "csv" and not text.isascii() else "utf-8"
    write_atomically(path, text.encode(encoding, "backslashreplace"))


def format_of(path: str | os.PathLike[str]) -> str:
    """The format that a file's extension stands for."""
    file = to_path(path)
    if file.suffix.lower() not in EXTENSIONS:
        raise ExactlooError(
            f"cannot tell the format of {file} from its extension; use one of {', '.join(EXTENSIONS)}, "
            "or name a format"
        )
    return EXTENSIONS[file.suffix.lower()]


def _text(sheet: Sheet, numbers: Numbers | None) -> str:
    style = Style(numbers)
    return as_text(style.facts(sheet), style.table(sheet))


def _csv(sheet: Sheet, numbers: Numbers | None) -> str:
    """The table alone, so that any program reads it. Without a table, the facts are its one row."""
    if not sheet.columns:
        sheet = Sheet(columns=tuple(sheet.facts), rows=[tuple(sheet.facts.values())])
    # A spreadsheet takes 1/2 for a date, so by default every fraction has a decimal beside it.
    style = Style(numbers or "both", _DIGITS_FOR_PROGRAMS, text=_spreadsheet_text, twin="{}_decimal")
    lines = io.StringIO()
    csv.writer(lines, lineterminator="\n").writerows(style.table(sheet))
    return lines.getvalue()


def _spreadsheet_text(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running the text as a formula."""
    text = " ".join(text.splitlines())
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _json(sheet: Sheet, numbers: Numbers | None) -> str:
    """One object: the facts, then "rows". Exact numbers are text, since JSON's numbers are floats."""
    style = Style(numbers, _DIGITS_FOR_PROGRAMS)

    def record(entries: dict[str, Entry]) -> dict[str, Any]:
        plain: dict[str, Any] = {}
        for name, entry in entries.items():
            plain[name] = entry if _fits_json(entry) else style.entry(entry)
            if numbers == "both" and isinstance(entry, Fraction):
                plain[f"{name}_decimal"] = style.entry(entry, decimal=True)
        return plain

    rows = [record(dict(zip(sheet.columns, row, strict=True))) for row in sheet.rows]
    return json_text(record(sheet.facts) | ({"rows": rows} if sheet.columns else {}))


def _fits_json(entry: Entry) -> bool:
    if isinstance(entry, float):
        return math.isfinite(entry)
    return abs(entry) < 2**53 if isinstance(entry, int) else not isinstance(entry, Fraction)


def _markdown(sheet: Sheet, numbers: Numbers | None) -> str:
    style = Style(numbers, text=_markdown_text)
    table = style.table(sheet)
    widths = [max(3, *map(len, column)) for column in zip(*table, strict=True)]
    ruled = [*table[:1], ["-" * width for width in widths], *table[1:]] if table else []
    blocks = (
        [f"- {name}: {value}" for name, value in style.facts(sheet)],
        [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in ruled],
    )
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _markdown_text(text: str) -> str:
    # An underscore inside a word is not markup.
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.splitlines()))


FORMATS: Final[dict[str, Callable[[Sheet, Numbers | None], str]]] = {
    "text": _text,
    "csv": _csv,
    "json": _json,
    "markdown": _markdown,
    "latex": as_latex,
}
