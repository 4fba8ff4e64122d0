"""Any result as text, CSV, JSON, Markdown or LaTeX, and simulated draws as the content of a file.

A result describes itself as a `Sheet`: some facts above a table. Each of `FORMATS` turns a sheet into text.
"""

import csv
import io
import math
import os
import re
import unicodedata
from collections.abc import Callable, Sequence
from fractions import Fraction
from itertools import chain
from typing import Any, Final, TypeAlias, get_args

import numpy as np

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError, unknown
from exactloo.base.output_files import to_path, write_atomically
from exactloo.base.sheet import Entry, Numbers, Sheet, Style, Viewed, as_text
from exactloo.results.checksum import json_text, saved_text

Result: TypeAlias = Viewed | Sheet | Fraction | int | float

NUMBERS: Final[tuple[Numbers, ...]] = get_args(Numbers)
EXTENSIONS: Final = {".txt": "text", ".csv": "csv", ".json": "json", ".md": "markdown", ".tex": "latex"}

# Enough for a program to read the nearest float.
_DIGITS_FOR_PROGRAMS = 17

_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho"
_GREEK += " varsigma sigma tau upsilon phi chi psi omega"

_LATEX_ESCAPES = {
    **{character: "\\" + character for character in "#$%&_{}"},
    # At the start of a row, these would be taken for an argument of the line break or rule before it.
    **{character: "{" + character + "}" for character in "[*("},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "'": r"\textquotesingle{}",
    '"': r"\texttt{\symbol{34}}",
    **{chr(0x3B1 + i): f"$\\{name}$" for i, name in enumerate(_GREEK.split()) if name != "omicron"},
}


def render(result: Result, format: str = "text", numbers: Numbers | None = None) -> str:
    """The whole result, ending in a newline. For a result that can be saved, JSON is its saved file.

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
        return saved_text(saved)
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


def rendered_draws(values: Array, of: str | Sequence[str], format: str) -> bytes:
    """The content of a file of simulated draws.

    There may be millions, so npy, text and CSV bypass `Sheet`. These three read back as the same floats.
    """
    if format == "npy":
        np.save(stream := io.BytesIO(), values)
        return stream.getvalue()
    names, table = (of,) if isinstance(of, str) else tuple(of), values.reshape(len(values), -1)
    if format not in ("text", "csv"):
        return render(Sheet(columns=names, rows=table.tolist()), format).encode()
    rows = zip(*map(_float_texts, table.T), strict=True)
    return "\n".join(map(("," if format == "csv" else " ").join, chain([names], rows))).encode() + b"\n"


def _float_texts(column: Array) -> Array:
    """The `repr` of each float, computed once for each distinct value."""
    distinct = np.unique(column)
    return np.array(list(map(repr, distinct.tolist())), object)[np.searchsorted(distinct, column)]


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


def _latex(sheet: Sheet, numbers: Numbers | None) -> str:
    """A booktabs `tabular`, under the facts as comments. Without a table, the facts are the `tabular`."""
    style = Style(numbers, text=_latex_text, number=_latex_number)
    if not sheet.columns:
        return _tabular([], style.facts(sheet), "ll")
    header, *rows = style.table(sheet)
    alignment = "".join(
        "r" if any(row[i].startswith("$") for row in rows) else "l" for i in range(len(header))
    )
    # TeX reads ^^M as the end of a line, and a comment must not end early.
    comments = [f"% {name}: {value}".replace("^^", "^ ^ ") for name, value in Style(numbers).facts(sheet)]
    return "\n".join([*comments, _tabular([header], rows, alignment)])


def _tabular(header: list[list[str]], rows: list[list[str]], alignment: str) -> str:
    head, body = ([" & ".join(row) + r" \\" for row in part] for part in (header, rows))
    ruled_head = [*head, r"\midrule"] if head else []
    lines = [r"\toprule", *ruled_head, *body, r"\bottomrule"]
    return "\n".join([rf"\begin{{tabular}}{{{alignment}}}", *lines, r"\end{tabular}"])


def _latex_text(text: str) -> str:
    characters = unicodedata.normalize("NFC", text).strip()
    escaped = "".join(_latex_character(character, first=not i) for i, character in enumerate(characters))
    return re.sub("-(?=-)", "-{}", escaped)


def _latex_character(character: str, first: bool) -> str:
    if not character.isprintable():
        return " "
    return character if character in "[*(" and not first else _LATEX_ESCAPES.get(character, character)


def _latex_number(text: str) -> str:
    text = re.sub(r"e\+?(-?\d+)", r" \\times 10^{\1}", text)
    return "$" + text.replace("inf", r"\infty") + "$"


FORMATS: Final[dict[str, Callable[[Sheet, Numbers | None], str]]] = {
    "text": _text,
    "csv": _csv,
    "json": _json,
    "markdown": _markdown,
    "latex": _latex,
}
