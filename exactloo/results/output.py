"""Any result as text, CSV, JSON, Markdown or LaTeX, and simulated draws as the content
of a file.

A result describes itself as a `Sheet`: some facts above a table. Each of `FORMATS`
turns a sheet into text.
"""

import csv
import io
import math
import os
import re
import reprlib
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import chain
from typing import Any, Final, TypeAlias, get_args

import numpy as np

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError, unknown
from exactloo.base.exact import to_integer
from exactloo.base.output_files import to_path, write_atomically
from exactloo.base.sheet import Below, Entry, Numbers, Sheet, Style, Viewed, as_text
from exactloo.results.checksum import json_text, saved_text

Result: TypeAlias = Viewed | Sheet | Fraction | int | float

NUMBERS: Final[tuple[Numbers, ...]] = get_args(Numbers)
EXTENSIONS: Final = {
    ".txt": "text",
    ".csv": "csv",
    ".json": "json",
    ".md": "markdown",
    ".tex": "latex",
}

# Enough for a program to read the nearest float.
_DIGITS_FOR_PROGRAMS = 17
_MOST_DIGITS = 10_000

_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho"
_GREEK += " varsigma sigma tau upsilon phi chi psi omega"

_LATEX_ESCAPES = {
    **{character: "\\" + character for character in "#$%&_{}"},
    # At the start of a row, these would be taken for an argument of the line break or
    # rule before it.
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
    "±": r"$\pm$",
    **{
        chr(0x3B1 + i): f"$\\{name}$"
        for i, name in enumerate(_GREEK.split())
        if name != "omicron"
    },
    "\N{GREEK SMALL LETTER OMICRON}": "$o$",
}
_LATEX_NUMBER = re.compile(r"\$(?:[-\d]|\\infty|nan)")
"""How a number starts. A name may start with a dollar sign too, if its first letter is
Greek."""


@dataclass(frozen=True)
class Look:
    """The user's choices of how a result is written, in whatever format. Make one with
    `Look.checked`."""

    numbers: Numbers | None = None
    digits: int | None = None
    headers: Mapping[str, str | None] = field(default_factory=dict)

    @classmethod
    def checked(
        cls, numbers: Numbers | None = None, digits: Any = None, headers: Any = None
    ) -> "Look":
        if numbers is not None and numbers not in NUMBERS:
            raise unknown("numbers", numbers, NUMBERS)
        if (
            digits is not None
            and (digits := to_integer(digits, "digits", 1)) > _MOST_DIGITS
        ):
            raise ExactlooError(
                f"digits must be at most {_MOST_DIGITS:,}; for every digit, ask for "
                "fractions"
            )
        headers = {} if headers is None else headers
        if not (
            isinstance(headers, Mapping)
            and all(isinstance(h, str | None) for h in headers.values())
        ):
            raise ExactlooError(
                "headers must map columns to text, or to None to leave one out, as in "
                f"{{'mean(loo)': 'Mean'}}, not {reprlib.repr(headers)}"
            )
        return cls(numbers or ("decimals" if digits else None), digits, headers)

    def check_unrounded(self) -> None:
        """Refuse any choice that would change a saved file, which `load` must rebuild
        exactly."""
        if self.numbers not in (None, "fractions") or self.digits or self.headers:
            choice = (
                "headers"
                if self.headers
                else "digits"
                if self.digits
                else f"numbers={self.numbers!r}"
            )
            raise ExactlooError(
                "JSON of this result is its saved file, which keeps numbers as they "
                f"are; for {choice} use another format, such as csv"
            )

    def unknown_columns(self, sheet: Sheet) -> list[str]:
        """The headers that name no column. Only some tables have a note to head."""
        return sorted(self.headers.keys() - {*sheet.columns, "note"})

    def check_headers(self, sheet: Sheet, format: str) -> None:
        """Refuse headers that name no column, leave none, or would hide one from a
        program that reads it."""
        for name in self.unknown_columns(sheet):
            raise unknown("column", name, sheet.columns)
        if not self.headers:
            return
        # Only standard errors make the rows matter.
        rows = sheet.rows if sheet.has_simulated else ()
        names = (
            replace(sheet, rows=rows).headed(self.headers).with_error_columns().columns
        )
        if not names:
            raise ExactlooError("the headers leave out every column")
        name, count = Counter(
            [*names, *(f"{name}_decimal" for name in names)]
        ).most_common(1)[0]
        if count > 1 and format in ("csv", "json"):
            raise ExactlooError(
                f"the headers call two columns {name!r}, and in {format} they must "
                "differ"
            )

    def style(self, **defaults: Any) -> Style:
        """These choices, and for the rest a format's own."""
        chosen: dict[str, Any] = {
            "numbers": self.numbers,
            "digits": self.digits,
            "keeps_zeros": bool(self.digits),
        }
        return Style(
            **defaults | {name: value for name, value in chosen.items() if value}
        )


def sheet_of(result: Result) -> Sheet:
    if isinstance(result, Viewed | Sheet):
        return result._sheet() if isinstance(result, Viewed) else result
    return Sheet(columns=("value",), rows=[(result,)])


def render(
    result: Result,
    format: str = "text",
    numbers: Numbers | None = None,
    digits: Any = None,
    headers: Any = None,
) -> str:
    """The whole result, ending in a newline. For a result that can be saved, JSON is
    its saved file.

    >>> print(render(Fraction(63, 256)), end="")
    63/256  0.24609375
    """
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    look = Look.checked(numbers, digits, headers)
    if (
        format == "json"
        and isinstance(result, Viewed)
        and (saved := result._saved()) is not None
    ):
        look.check_unrounded()
        return saved_text(saved)
    sheet = sheet_of(result)
    if format == "text" and not isinstance(result, Viewed | Sheet):
        return "  ".join(look.style().table(sheet)[1]) + "\n"
    look.check_headers(sheet, format)
    return (
        FORMATS[format](
            sheet.headed(look.headers) if look.headers else sheet, look
        ).removesuffix("\n")
        + "\n"
    )


def write(
    result: Result,
    path: str | os.PathLike[str],
    format: str | None = None,
    numbers: Numbers | None = None,
    digits: Any = None,
    headers: Any = None,
) -> None:
    """`render` to a file, by default in the format of its extension. A failure leaves
    the old file."""
    format = format_of(path) if format is None else format
    text = render(result, format, numbers, digits, headers)
    # Without a byte-order mark, spreadsheets read a CSV file in a legacy encoding.
    encoding = "utf-8-sig" if format == "csv" and not text.isascii() else "utf-8"
    write_atomically(path, text.encode(encoding, "backslashreplace"))


def format_of(path: str | os.PathLike[str]) -> str:
    """The format that a file's extension stands for."""
    file = to_path(path)
    if file.suffix.lower() not in EXTENSIONS:
        raise ExactlooError(
            f"cannot tell the format of {file} from its extension; use one of "
            f"{', '.join(EXTENSIONS)}, or name a format"
        )
    return EXTENSIONS[file.suffix.lower()]


def rendered_draws(values: Array, of: str | Sequence[str], format: str) -> bytes:
    """The content of a file of simulated draws.

    There may be millions, so npy, text and CSV bypass `Sheet`. These three read back as
    the same floats.
    """
    if format == "npy":
        np.save(stream := io.BytesIO(), values)
        return stream.getvalue()
    names = (of,) if isinstance(of, str) else tuple(of)
    table = values.reshape(len(values), -1)
    if format not in ("text", "csv"):
        return render(Sheet(columns=names, rows=table.tolist()), format).encode()
    rows = zip(*map(_float_texts, table.T), strict=True)
    return (
        "\n".join(
            map(("," if format == "csv" else " ").join, chain([names], rows))
        ).encode()
        + b"\n"
    )


def _float_texts(column: Array) -> Array:
    """The `repr` of each float, computed once for each distinct value."""
    distinct = np.unique(column)
    return np.array(list(map(repr, distinct.tolist())), object)[
        np.searchsorted(distinct, column)
    ]


def _text(sheet: Sheet, look: Look) -> str:
    style = look.style()
    return as_text(style.facts(sheet), style.table(sheet))


def _csv(sheet: Sheet, look: Look) -> str:
    """The table alone, so that any program reads it. Without a table, the facts are its
    one row."""
    if not sheet.columns:
        sheet = Sheet(columns=tuple(sheet.facts), rows=[tuple(sheet.facts.values())])
    # A spreadsheet takes 1/2 for a date, so by default every fraction has a decimal
    # beside it.
    style = look.style(
        numbers="both",
        digits=_DIGITS_FOR_PROGRAMS,
        text=_spreadsheet_text,
        twin="{}_decimal",
    )
    lines = io.StringIO()
    csv.writer(lines, lineterminator="\n").writerows(
        style.table(sheet.with_error_columns())
    )
    return lines.getvalue()


def _spreadsheet_text(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running the text as a formula."""
    text = " ".join(text.splitlines())
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _json(sheet: Sheet, look: Look) -> str:
    """One object: the facts, then "rows". Exact numbers are text, since JSON's numbers
    are floats."""
    style = look.style(digits=_DIGITS_FOR_PROGRAMS)

    def record(entries: dict[str, Entry]) -> dict[str, Any]:
        plain: dict[str, Any] = {}
        for name, entry in entries.items():
            plain[name] = entry if _fits_json(entry) else style.entry(entry)
            if look.digits and isinstance(plain[name], float):
                plain[name] = float(style.entry(entry))
            if look.numbers == "both" and isinstance(entry, Fraction):
                plain[f"{name}_decimal"] = style.entry(entry, decimal=True)
        return plain

    rows = [record(dict(zip(sheet.columns, row, strict=True))) for row in sheet.rows]
    return json_text(record(sheet.facts) | ({"rows": rows} if sheet.columns else {}))


def _fits_json(entry: Entry) -> bool:
    if isinstance(entry, float):
        return math.isfinite(entry) and not isinstance(entry, Below)
    return (
        abs(entry) < 2**53
        if isinstance(entry, int)
        else not isinstance(entry, Fraction)
    )


def _markdown(sheet: Sheet, look: Look) -> str:
    style = look.style(text=_markdown_text)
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
    return re.sub(
        r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])",
        r"\\\g<0>",
        " ".join(text.splitlines()),
    )


def _latex(sheet: Sheet, look: Look) -> str:
    """A booktabs `tabular`, under the facts as comments. Without a table, the facts are
    the `tabular`."""
    style = look.style(text=_latex_text, number=_latex_number)
    if not sheet.columns:
        return _tabular([], style.facts(sheet), "ll")
    header, *rows = style.table(sheet)
    alignment = "".join(
        "r" if any(_LATEX_NUMBER.match(row[i]) for row in rows) else "l"
        for i in range(len(header))
    )
    # TeX reads ^^M as the end of a line, and a comment must not end early.
    comments = [
        f"% {name}: {value}".replace("^^", "^ ^ ")
        for name, value in look.style().facts(sheet)
    ]
    return "\n".join([*comments, _tabular([header], rows, alignment)])


def _tabular(header: list[list[str]], rows: list[list[str]], alignment: str) -> str:
    head, body = ([" & ".join(row) + r" \\" for row in part] for part in (header, rows))
    ruled_head = [*head, r"\midrule"] if head else []
    lines = [r"\toprule", *ruled_head, *body, r"\bottomrule"]
    return "\n".join([rf"\begin{{tabular}}{{{alignment}}}", *lines, r"\end{tabular}"])


def _latex_text(text: str) -> str:
    characters = unicodedata.normalize("NFC", text).strip()
    escaped = "".join(
        _latex_character(character, first=not i)
        for i, character in enumerate(characters)
    )
    return re.sub("-(?=-)", "-{}", escaped)


def _latex_character(character: str, first: bool) -> str:
    if not character.isprintable():
        return " "
    return (
        character
        if character in "[*(" and not first
        else _LATEX_ESCAPES.get(character, character)
    )


def _latex_number(text: str) -> str:
    text = re.sub(r"e\+?(-?\d+)", r" \\times 10^{\1}", text)
    return "$" + text.replace("inf", r"\infty").replace("±", r"\pm") + "$"


FORMATS: Final[dict[str, Callable[[Sheet, Look], str]]] = {
    "text": _text,
    "csv": _csv,
    "json": _json,
    "markdown": _markdown,
    "latex": _latex,
}
