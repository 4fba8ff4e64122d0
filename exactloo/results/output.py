"""Any result, or simulated draws, as text, CSV, JSON, Markdown or LaTeX.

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
from abc import abstractmethod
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
from exactloo.base.spelling import spelt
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

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron "
    "pi rho varsigma sigma tau upsilon phi chi psi omega"
)
_CAPITAL_GREEK = "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
"""The others look like Latin letters, and LaTeX has no commands for them."""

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
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    **{
        chr(0x3B1 + i): f"$\\{name}$"
        for i, name in enumerate(_GREEK.split())
        if name != "omicron"
    },
    **{
        chr(0x391 + i): f"$\\{name.title()}$"
        for i, name in enumerate(_GREEK.split())
        if name.title() in _CAPITAL_GREEK.split()
    },
    "\N{GREEK SMALL LETTER OMICRON}": "$o$",
}
_LATEX_NUMBER = re.compile(r"\$(?:[-\d]|\\infty|nan)")
"""How a number starts. A name may start with a dollar sign too, if its first letter is
Greek."""


class Typeset(Viewed):
    """A result that LaTeX shows as a formula, and not as a table."""

    @abstractmethod
    def _latex(self, style: Style) -> str:
        """The formula, with its numbers in this style, for a mathematical mode."""


@dataclass(frozen=True)
class Look:
    """The user's choices of how to write a result. Make one with `Look.checked`."""

    numbers: Numbers | None = None
    digits: int | None = None
    headers: Mapping[str, str | None] = field(default_factory=dict)

    @classmethod
    def checked(
        cls, numbers: Numbers | None = None, digits: Any = None, headers: Any = None
    ) -> "Look":
        if numbers is not None and numbers not in NUMBERS:
            raise unknown("numbers", numbers, NUMBERS)
        if digits is not None:
            digits = to_integer(digits, "digits", 1)
            if digits > _MOST_DIGITS:
                raise ExactlooError(
                    f"digits must be at most {_MOST_DIGITS:,}; for every digit, ask "
                    "for fractions"
                )
            numbers = numbers or "decimals"
        if headers is None:
            headers = {}
        if not isinstance(headers, Mapping) or not all(
            isinstance(header, str | None) for header in headers.values()
        ):
            raise ExactlooError(
                "headers must map columns to text, or to None to leave one out, as in "
                f"{{'mean(loo)': 'Mean'}}, not {reprlib.repr(headers)}"
            )
        return cls(numbers, digits, headers)

    def check_unrounded(self) -> None:
        """Refuse a choice that would change a saved file, which `load` must rebuild."""
        if self.headers:
            choice = "headers"
        elif self.digits:
            choice = "digits"
        elif self.numbers not in (None, "fractions"):
            choice = spelt(numbers=self.numbers)
        else:
            return
        raise ExactlooError(
            "JSON of this result is its saved file, which keeps numbers as they are; "
            f"for {choice} use another format, such as csv"
        )

    def unknown_columns(self, sheet: Sheet) -> list[str]:
        """The headers that name no column. Only some tables have a note to head."""
        return sorted(self.headers.keys() - {*sheet.columns, "note"})

    def check_headers(self, sheet: Sheet, format: str) -> None:
        """Refuse headers that name no column, leave none, or give two one name."""
        for name in self.unknown_columns(sheet):
            raise unknown("column", name, sheet.columns)
        if not self.headers:
            return
        if not sheet.has_simulated:  # Only standard errors make the rows matter.
            sheet = replace(sheet, rows=())
        names = sheet.headed(self.headers).with_error_columns().columns
        if not names:
            raise ExactlooError("the headers leave out every column")
        twins = [f"{name}_decimal" for name in names]
        name, count = Counter([*names, *twins]).most_common(1)[0]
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
        chosen = {name: value for name, value in chosen.items() if value}
        return Style(**defaults | chosen)


def sheet_of(result: Result) -> Sheet:
    if isinstance(result, Viewed):
        return result._sheet()
    if isinstance(result, Sheet):
        return result
    return Sheet(columns=("value",), rows=[(result,)])


def render(
    result: Result,
    format: str = "text",
    numbers: Numbers | None = None,
    digits: Any = None,
    headers: Any = None,
) -> str:
    """The whole result, ending in a newline. JSON is the saved file, if it has one.

    >>> print(render(Fraction(63, 256)), end="")
    63/256  0.24609375
    """
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    look = Look.checked(numbers, digits, headers)
    if format == "json" and isinstance(result, Viewed):
        saved = result._saved()
        if saved is not None:
            look.check_unrounded()
            return saved_text(saved)
    sheet = sheet_of(result)
    if format == "text" and not isinstance(result, Viewed | Sheet):
        _, row = look.style().table(sheet)
        return "  ".join(row) + "\n"
    look.check_headers(sheet, format)
    if format == "latex" and isinstance(result, Typeset):
        formula = rf"\[ {result._latex(look.style())} \]"
        return "\n".join([*_latex_comments(sheet, look), formula, ""])
    if look.headers:
        sheet = sheet.headed(look.headers)
    text = FORMATS[format](sheet, look)
    return text.removesuffix("\n") + "\n"


def write(
    result: Result,
    path: str | os.PathLike[str],
    format: str | None = None,
    numbers: Numbers | None = None,
    digits: Any = None,
    headers: Any = None,
) -> None:
    """`render` to a file, by default in the format of its extension.

    A failure leaves any old file whole.
    """
    if format is None:
        format = format_of(path)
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
        stream = io.BytesIO()
        np.save(stream, values)
        return stream.getvalue()
    names = (of,) if isinstance(of, str) else tuple(of)
    table = values.reshape(len(values), -1)
    if format not in ("text", "csv"):
        return render(Sheet(columns=names, rows=table.tolist()), format).encode()
    rows = zip(*map(_float_texts, table.T), strict=True)
    separator = "," if format == "csv" else " "
    lines = map(separator.join, chain([names], rows))
    return "\n".join(lines).encode() + b"\n"


def _float_texts(column: Array) -> Array:
    """The `repr` of each float, computed once for each distinct value."""
    distinct = np.unique(column)
    texts = np.array(list(map(repr, distinct.tolist())), object)
    return texts[np.searchsorted(distinct, column)]


def _text(sheet: Sheet, look: Look) -> str:
    style = look.style()
    return as_text(style.facts(sheet), style.table(sheet))


def _csv(sheet: Sheet, look: Look) -> str:
    """The table alone, for any program to read. With no table, a row of the facts."""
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
    writer = csv.writer(lines, lineterminator="\n")
    writer.writerows(style.table(sheet.with_error_columns()))
    return lines.getvalue()


def _spreadsheet_text(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running the text as a formula."""
    text = " ".join(text.splitlines())
    if text.lstrip().startswith(("=", "+", "-", "@")):
        return "'" + text
    return text


def _json(sheet: Sheet, look: Look) -> str:
    """One object: the facts, then "rows". Exact numbers are text, not JSON's floats."""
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

    content = record(sheet.facts)
    if sheet.columns:
        sheet = sheet.with_error_columns()
        rows = (dict(zip(sheet.columns, row, strict=True)) for row in sheet.rows)
        content["rows"] = list(map(record, rows))
    return json_text(content)


def _fits_json(entry: Entry) -> bool:
    if isinstance(entry, float):
        return math.isfinite(entry) and not isinstance(entry, Below)
    if isinstance(entry, int):
        return abs(entry) < 2**53
    return not isinstance(entry, Fraction)


def _markdown(sheet: Sheet, look: Look) -> str:
    style = look.style(text=_markdown_text)
    table = style.table(sheet)
    widths = [max(3, *map(len, column)) for column in zip(*table, strict=True)]
    if table:
        table.insert(1, ["-" * width for width in widths])
    facts = [f"- {name}: {value}" for name, value in style.facts(sheet)]
    rows = [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in table]
    return "\n\n".join("\n".join(block) for block in (facts, rows) if block)


def _markdown_text(text: str) -> str:
    # An underscore inside a word is not markup.
    markup = r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(markup, r"\\\g<0>", " ".join(text.splitlines()))


def _latex(sheet: Sheet, look: Look) -> str:
    """A booktabs `tabular` under the facts as comments, or of the facts if no table."""
    style = look.style(text=_latex_text, number=_latex_number)
    if not sheet.columns:
        return _tabular([], style.facts(sheet), "ll")
    header, *rows = style.table(sheet)
    alignment = ""
    for index in range(len(header)):
        has_number = any(_LATEX_NUMBER.match(row[index]) for row in rows)
        alignment += "r" if has_number else "l"
    return "\n".join([*_latex_comments(sheet, look), _tabular(header, rows, alignment)])


def _latex_comments(sheet: Sheet, look: Look) -> list[str]:
    # TeX reads ^^M as the end of a line, and a comment must not end early.
    return [
        f"% {name}: {value}".replace("^^", "^ ^ ")
        for name, value in look.style().facts(sheet)
    ]


def _tabular(header: list[str], rows: list[list[str]], alignment: str) -> str:
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule"]
    if header:
        lines += [_latex_row(header), r"\midrule"]
    lines += map(_latex_row, rows)
    lines += [r"\bottomrule", r"\end{tabular}"]
    return "\n".join(lines)


def _latex_row(texts: list[str]) -> str:
    return " & ".join(texts) + r" \\"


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
    if character in "[*(" and not first:
        return character
    return _LATEX_ESCAPES.get(character, character)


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
