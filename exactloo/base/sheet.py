"""How a result is shown: as a `Sheet`, whose entries a `Style` turns into text.

The short views for terminals and notebooks are here. `results/output.py` writes a whole
sheet in each format.
"""

import html
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from decimal import Decimal
from fractions import Fraction
from typing import Any, Literal, Self, TypeAlias

from exactloo.base.errors import ExactlooError
from exactloo.base.text import aligned, counted, decimal_text, fraction_text

Entry: TypeAlias = Fraction | int | float | str | None
"""A `Fraction` may be shown as a decimal. An `int` is a count and never is. None is
shown blank."""

Numbers: TypeAlias = Literal["fractions", "decimals", "both"]
"""How to write fractions. Under "both", a column of them is followed by the same in
decimals."""

_MOST_ROWS = 30
_LONGEST_FRACTION = 40


class Simulated(float):
    """A Monte Carlo estimate. Every format shows its standard error."""

    standard_error: float

    def __new__(cls, value: Any, standard_error: Any) -> Self:
        self = super().__new__(cls, value)
        self.standard_error = float(standard_error)
        return self

    def __getnewargs__(self) -> tuple[float, float]:  # type: ignore[override]
        return float(self), self.standard_error


class Below(float):
    """A probability that is only known to be below a bound. Every format says so."""

    def __new__(cls, bound: float) -> Self:
        return super().__new__(cls, math.nextafter(bound, 0))

    def __getnewargs__(self) -> tuple[float]:
        return (math.nextafter(self, 1),)

    def __repr__(self) -> str:
        return f"below {float(self):.3g}"


class Rounded(Fraction):
    """An inexact number that is outside the range of floats. It is shown like one."""

    __slots__ = ()

    def __repr__(self) -> str:
        return decimal_text(self, 15)

    __str__ = __repr__


class UpperBound(Rounded):
    """A proved bound. It is rounded up, so that any of its decimals is proved too."""

    __slots__ = ()


@contextmanager
def in_floats() -> Iterator[None]:
    """Refuse a value that overflows as the block converts it to a float."""
    try:
        yield
    except (OverflowError, FloatingPointError):
        raise ExactlooError(
            "a value is too large for a float; scale the losses down"
        ) from None


@dataclass(frozen=True)
class Sheet:
    """What a result shows in any format: facts above a table. Either may be empty."""

    facts: dict[str, Entry] = field(default_factory=dict)
    columns: tuple[str, ...] = ()
    rows: Sequence[Sequence[Entry]] = ()
    """A view asks for the first and last few only, so a long table may make its rows on
    demand."""
    keys: int = 0
    """How many leading columns say what a row is about. By default only the others get
    decimals too."""
    numbers: Numbers | None = None
    """How to write the table's fractions if the user has not chosen."""
    has_simulated: bool = False
    """Whether any entry is `Simulated`. This spares a search of a long table."""

    def with_error_columns(self) -> "Sheet":
        """The sheet with a column of standard errors after each simulated column."""
        if not self.has_simulated:
            return self
        marked = {
            i
            for row in self.rows
            for i, entry in enumerate(row)
            if isinstance(entry, Simulated)
        }

        def split(index: int, entry: Entry) -> list[Entry]:
            if isinstance(entry, Simulated):
                return [float(entry), entry.standard_error]
            if index in marked:
                return [entry, None]
            return [entry]

        columns = []
        for index, name in enumerate(self.columns):
            columns.append(name)
            if index in marked:
                columns.append(f"{name} se")
        rows = [
            [part for index, entry in enumerate(row) for part in split(index, entry)]
            for row in self.rows
        ]
        return replace(self, columns=tuple(columns), rows=rows)

    def headed(self, headers: Mapping[str, str | None]) -> "Sheet":
        """With some columns renamed, and without those whose header is None."""
        names = [headers.get(name, name) for name in self.columns]
        kept = {index: name for index, name in enumerate(names) if name is not None}
        rows = [[row[index] for index in kept] for row in self.rows]
        keys = sum(index < self.keys for index in kept)
        return replace(self, columns=tuple(kept.values()), rows=rows, keys=keys)


@dataclass(frozen=True)
class Computed(Sequence[Sequence[Entry]]):
    """The rows of a long `Sheet`, each made by `row(index)` only when it is shown."""

    size: int
    row: Callable[[int], Sequence[Entry]]

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: int) -> Sequence[Entry]:  # type: ignore[override]
        return self.row(range(self.size)[index])


@dataclass(frozen=True)
class Style:
    """How one format writes a sheet's entries. The defaults are for plain text."""

    numbers: Numbers | None = None
    digits: int = 10
    """Significant digits of a decimal."""
    keeps_zeros: bool = False
    """Whether a decimal has all of these digits, even if its last are zeros."""
    limit: int | None = None
    """Fractions of more characters than this are rounded."""
    text: Callable[[str], str] = lambda text: " ".join(text.splitlines())
    """Escapes a name, so that the format does not take it for markup."""
    number: Callable[[str], str] = str
    """Puts a number, given as plain text, in the format's notation."""
    twin: str = "{} (decimal)"
    """The name of the column that repeats another in decimals."""

    def entry(self, entry: Entry, decimal: bool = False) -> str:
        """One entry as text. `decimal` asks for a `Fraction` as a decimal."""
        if entry is None:
            return self.text("")
        if isinstance(entry, str | bool):
            return self.text(str(entry))
        if isinstance(entry, Below):
            word, bound = repr(entry).split()
            return f"{word} {self.number(bound)}"
        if isinstance(entry, Simulated):
            return self.number(self._with_error(entry))
        if isinstance(entry, float) and (self.digits >= 17 or not math.isfinite(entry)):
            return self.number(repr(float(entry)))
        is_inexact = isinstance(entry, float | Rounded)
        wants_decimal = decimal or self.numbers == "decimals"
        if is_inexact or (wants_decimal and isinstance(entry, Fraction)):
            upwards = isinstance(entry, UpperBound)
            rounded = decimal_text(entry, self.digits, self.keeps_zeros, upwards)
            return self.number(rounded)
        assert not isinstance(entry, float)
        return self.number(fraction_text(entry, self.limit))

    def _with_error(self, value: Simulated) -> str:
        """The value and its standard error, as in "0.512 ± 0.016".

        Both end at the error's second digit, or sooner if `digits` says so. The error
        keeps at least one digit.
        """
        error = value.standard_error
        place = _last_place(error, 2)
        if value:
            place = max(place, _last_place(value, self.digits))
        error_place = min(place, _last_place(error, 1))
        return f"{_text_to_place(value, place)} ± {_text_to_place(error, error_place)}"

    def facts(self, sheet: Sheet) -> list[list[str]]:
        """Each fact's name and value."""
        lines = []
        for name, entry in sheet.facts.items():
            shown = self.entry(entry)
            is_fraction = isinstance(entry, Fraction) and entry.denominator > 1
            if is_fraction and self.numbers in (None, "both"):
                shown += f" ({self.entry(entry, decimal=True)})"
            lines.append([self.text(name), shown])
        return lines

    def table(self, sheet: Sheet) -> list[list[str]]:
        """The header and the rows as text, or nothing if the sheet has no columns."""
        if sheet.numbers and not self.numbers:
            return replace(self, numbers=sheet.numbers).table(sheet)
        rows = list(sheet.rows)
        columns = []
        for index, name in enumerate(sheet.columns):
            entries = [row[index] for row in rows]
            columns.append([self.text(name), *map(self.entry, entries)])
            by_default = self.numbers is None and index >= sheet.keys
            wants_twin = self.numbers == "both" or by_default
            if wants_twin and any(map(_is_exact_fraction, entries)):
                decimals = (self.entry(entry, decimal=True) for entry in entries)
                columns.append([self.text(self.twin.format(name)), *decimals])
        return list(map(list, zip(*columns, strict=True)))


def _is_exact_fraction(entry: Entry) -> bool:
    return isinstance(entry, Fraction) and not isinstance(entry, Rounded)


def _last_place(value: Fraction | float, digits: int) -> int:
    """The power of ten of a nonzero value's last digit, rounded to these digits."""
    return Decimal(decimal_text(value, digits)).adjusted() - digits + 1


def _text_to_place(value: float, place: int) -> str:
    """The value rounded to a multiple of 10^place, with its last zeros."""
    steps = round(Fraction(value) / Fraction(10) ** place)
    if not steps:
        return f"{0:.{-place}f}" if -7 < place < 0 else "0"
    rounded = steps * Fraction(10) ** place
    return decimal_text(rounded, len(str(abs(steps))), keep_zeros=True)


class Viewed(ABC):
    """The base of every result. A subclass writes `_sheet`, and gets every format.

    A subclass that is a dataclass needs `repr=False` to keep the view.
    """

    @abstractmethod
    def _sheet(self) -> Sheet:
        """The result's facts and its whole table. Every view and format calls this."""

    def _saved(self) -> dict[str, Any] | None:
        """The plain data of the saved file, if `load` can rebuild this result."""
        return None

    def __repr__(self) -> str:
        return as_text(*_short(self._sheet(), Style(limit=_LONGEST_FRACTION)))

    def _repr_html_(self) -> str:
        return html_view(self._sheet())


def as_text(facts: list[list[str]], table: list[list[str]], footnote: str = "") -> str:
    """The output of `Style.facts` and `Style.table` as text in aligned columns."""
    table_lines = aligned(table)
    if footnote:
        table_lines.append(footnote)
    blocks = [aligned(facts), table_lines]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def html_view(sheet: Sheet) -> str:
    """The short view for a notebook."""
    style = Style(limit=_LONGEST_FRACTION, text=_html_text)
    facts, table, footnote = _short(sheet, style)
    # The classes keep MathJax from reading dollar signs in names as mathematics.
    lines = ['<div class="tex2jax_ignore mathjax_ignore">']
    if facts:
        left = 'style="text-align: left"'
        lines.append("<table>")
        for name, value in facts:
            lines.append(f"<tr><th {left}>{name}</th><td {left}>{value}</td></tr>")
        lines.append("</table>")
    if table:
        header, *rows = table
        lines.append("<table>")
        lines.append(_html_row("th", header))
        lines += [_html_row("td", row) for row in rows]
        lines.append("</table>")
    if footnote:
        lines.append(f"<p>{footnote}</p>")
    lines.append("</div>")
    return "\n".join(lines)


def _html_row(tag: str, texts: list[str]) -> str:
    cells = "".join(f"<{tag}>{text}</{tag}>" for text in texts)
    return f"<tr>{cells}</tr>"


def _html_text(text: str) -> str:
    return html.escape(text, quote=False)


def _short(sheet: Sheet, style: Style) -> tuple[list[list[str]], list[list[str]], str]:
    """The facts, the table and a footnote. A long table loses its middle rows."""
    size = len(sheet.rows)
    end = _MOST_ROWS // 3
    if size <= _MOST_ROWS:
        return style.facts(sheet), style.table(sheet), ""
    first = [sheet.rows[index] for index in range(end)]
    last = [sheet.rows[index] for index in range(size - end, size)]
    gap = ["..."] * len(sheet.columns)
    table = style.table(replace(sheet, rows=[*first, gap, *last]))
    return style.facts(sheet), table, f"({counted(size, 'row')} in all)"
