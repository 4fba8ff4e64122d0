"""A spreadsheet's workbook as text, so that every reader of tables reads workbooks too."""

import csv
import io
import math
from fractions import Fraction
from typing import Any

from exactloo.base.errors import ExactlooError, require, warn

SIGNATURES = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
"""How .xlsx and .ods files start, and how .xls files do."""


def workbook_text(content: bytes) -> str:
    """The first visible sheet that is not empty, with a line for each row and tabs between the cells."""
    calamine = require("python_calamine", "reading a workbook", "xlsx")
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        visible = [
            about.name for about in book.sheets_metadata if about.visible == calamine.SheetVisibleEnum.Visible
        ]
        sheets = [sheet for sheet in map(book.get_sheet_by_name, visible) if sheet.height]
        if not sheets:
            return ""
        rows, merged = sheets[0].to_python(skip_empty_area=False), sheets[0].merged_cell_ranges
    except calamine.CalamineError as error:
        raise ExactlooError(f"this is an archive or a damaged workbook ({error})") from None
    if len(sheets) > 1:
        warn(f"the workbook has {len(sheets)} sheets, of which only the first, {sheets[0].name!r}, is read")
    # pandas merges the cells of a name that several rows share.
    for (top, left), (bottom, _) in merged or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(map(_cell_text, row) for row in rows)
    return text.getvalue()


def _cell_text(value: Any) -> str:
    if not isinstance(value, float):
        return " ".join(str(value).split())
    # pandas saves only 16 digits of a float, too few to tell that it was 1/7.
    if len(repr(value)) > 15 and math.isclose(
        simple := Fraction(value).limit_denominator(), value, rel_tol=1e-15
    ):
        value = float(simple)
    return repr(value).removesuffix(".0")
