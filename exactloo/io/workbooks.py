"""A sheet of a workbook as tab-separated text, which every reader of tables takes."""

import csv
import io
import math
import re
import zipfile
import zlib
from fractions import Fraction
from typing import Any, Final, NamedTuple

from exactloo.base.errors import ExactlooError, require, unknown
from exactloo.base.spelling import spelt
from exactloo.io.files import check_size, text_of
from exactloo.io.grid import check_grid_size

_ZIP_SIGNATURE: Final = b"PK\x03\x04"
_XLS_SIGNATURE: Final = b"\xd0\xcf\x11\xe0"
_ZIP_ERRORS: Final = (
    *(zipfile.BadZipFile, zlib.error),
    *(ValueError, RuntimeError, EOFError, OSError),
)
"""What `zipfile` raises for damage to an archive's data, names, flags or offsets."""

_UNCOMPUTED: Final = re.compile(
    rb'<c r="(\w+)"[^>]*><f(?!>(SUM|SUBTOTAL)\([^<]*\[)[^<]*</f><v(>0?</v| ?/)>'
)
"""A cell with a formula whose saved value is 0 or empty. The sums over a table's named
columns are exempt: polars writes those as totals, and `totals` drops them."""

_LARGEST_TERM: Final = 10**6
"""Of the numerator and the denominator of a fraction that a cell may stand for."""


class SheetText(NamedTuple):
    """One sheet, with a line for each of its rows."""

    name: str
    text: str
    merged: list[tuple[int, int]]
    """The line and the column of each cell that only continues a merged cell."""


def is_workbook(content: bytes) -> bool:
    """Whether the bytes start as an .xlsx, .ods or .xls file does."""
    return content.startswith((_ZIP_SIGNATURE, _XLS_SIGNATURE))


def table_text(content: bytes) -> str:
    """The text of a file, or of a workbook's only sheet, for hypotheses and draws."""
    if not is_workbook(content):
        return text_of(content)
    sheet = sheet_of(content, None, can_choose=False)
    if sheet.merged:
        line, _ = sheet.merged[0]
        raise ExactlooError(f"row {line} has a merged cell; unmerge it")
    return sheet.text


def sheet_of(content: bytes, name: str | None, *, can_choose: bool = True) -> SheetText:
    """The sheet of this name, or else the only visible one that holds anything.

    `can_choose` says whether the caller takes the argument `sheet`.
    """
    calamine = require("python_calamine", "reading a workbook", "xlsx")
    try:
        if content.startswith(_ZIP_SIGNATURE):
            _check_archive(content)
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        candidates = _sheet_names(book, name, calamine.SheetVisibleEnum.Visible)
        loaded = [_loaded(calamine, book, candidate) for candidate in candidates]
        sheet, ranges = _only_filled(loaded, can_choose)
        if content.startswith(_ZIP_SIGNATURE):
            _check_computed(content, book.sheet_names.index(sheet.name))
        last_row, last_column = sheet.end
        check_grid_size(last_row + 1, last_column + 1)
        values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    except ExactlooError:
        raise
    except (calamine.CalamineError, *_ZIP_ERRORS) as error:
        raise ExactlooError(
            f"this is an archive, or a damaged workbook ({error})"
        ) from None
    rows = [[_cell_text(value, calamine) for value in row] for row in values]
    merged = _fill_merged(rows, ranges)
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(rows)
    return SheetText(sheet.name, text.getvalue(), merged)


def _check_archive(content: bytes) -> None:
    """Refuse an archive that is too large, or damaged: calamine skips the checksums."""
    archive = zipfile.ZipFile(io.BytesIO(content))
    check_size(sum(part.file_size for part in archive.infolist()), "once unpacked, ")
    if damaged := archive.testzip():
        raise zipfile.BadZipFile(f"{damaged} fails its checksum")


def _check_computed(content: bytes, position: int) -> None:
    """Refuse a formula that was never computed, which calamine would read as 0.

    XlsxWriter and openpyxl compute nothing, and ask a spreadsheet to do so on loading.
    They number the sheets' files in order.
    """
    archive = zipfile.ZipFile(io.BytesIO(content))
    book = "xl/workbook.xml"
    sheet = f"xl/worksheets/sheet{position + 1}.xml"
    if not {book, sheet} <= set(archive.namelist()):
        return
    if b'fullCalcOnLoad="1"' not in archive.read(book):
        return
    if found := _UNCOMPUTED.search(archive.read(sheet)):
        raise ExactlooError(
            f"the formula in cell {found[1].decode()} has never been computed; open "
            "the workbook in a spreadsheet, recalculate it and save it"
        )


def _sheet_names(book: Any, name: str | None, visible: Any) -> list[str]:
    """The sheet that the user has named, or else all that are visible."""
    if name is None:
        return [each.name for each in book.sheets_metadata if each.visible == visible]
    # Spreadsheets do not allow two names that differ only in letter case.
    found = [each for each in book.sheet_names if each.casefold() == name.casefold()]
    if not found:
        raise unknown("sheet", name, book.sheet_names)
    return found


def _loaded(calamine: Any, book: Any, name: str) -> tuple[Any, list[Any]]:
    """A sheet, and the first and last (row, column) of each of its merged cells."""
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    except calamine.MergedCellsNotSupported:  # An .ods file.
        return book.get_sheet_by_name(name, load_merged_cells=False), []
    return sheet, sheet.merged_cell_ranges


def _only_filled(
    loaded: list[tuple[Any, list[Any]]], can_choose: bool
) -> tuple[Any, list[Any]]:
    filled = [(sheet, ranges) for sheet, ranges in loaded if sheet.height]
    if not filled:
        raise ExactlooError("it is empty")
    if len(filled) == 1:
        return filled[0]
    names = [sheet.name for sheet, _ in filled]
    if can_choose:
        advice = "choose one with " + " or ".join(spelt(sheet=name) for name in names)
    else:
        advice = f"of {', '.join(map(repr, names))}, hide or delete all but one"
    raise ExactlooError(f"it has {len(names)} sheets with data; {advice}")


def _fill_merged(rows: list[list[str]], ranges: list[Any]) -> list[tuple[int, int]]:
    """Copy each merged cell down its rows, as pandas means a name that rows share.

    Returns `SheetText.merged`. A row that holds nothing of its own stays empty.
    """
    is_filled = list(map(any, rows))
    merged = []
    for (top, left), (bottom, right) in ranges:
        if top >= len(rows) or left >= len(rows[top]) or not rows[top][left]:
            continue
        if right > left:
            merged.append((top + 1, left + 1))
        for row in range(top + 1, min(bottom + 1, len(rows))):
            if is_filled[row]:
                rows[row][left] = rows[top][left]
                merged.append((row + 1, left))
    return merged


def _cell_text(value: Any, calamine: Any) -> str:
    if isinstance(value, calamine.CellError):
        return str(value.value)
    if not isinstance(value, float):
        return " ".join(str(value).split())
    if len(repr(value)) > 15:
        value = _restored(value)
    return repr(value).removesuffix(".0")


def _restored(value: float) -> float:
    """The float of a simple fraction that has the same first digits, or else the value.

    pandas saves only 16 digits of a float, too few to tell that it was 1/7. The
    numerator is limited too, since most large numbers are that near to some fraction.
    """
    simple = Fraction(value).limit_denominator(_LARGEST_TERM)
    is_simple = abs(simple.numerator) <= _LARGEST_TERM
    if is_simple and math.isclose(simple, value, rel_tol=1e-15):
        return float(simple)
    return value
