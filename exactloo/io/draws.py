"""Draws from someone's simulation, for `exactloo validate`: a .npy file, or text."""

import io
from collections.abc import Sequence
from typing import IO
from warnings import catch_warnings

import numpy as np

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError
from exactloo.io.cells import folded
from exactloo.io.draws_text import NameTest, draws_in_text
from exactloo.io.files import FilePath, opened
from exactloo.io.workbooks import table_text


def read_draws(
    source: FilePath | IO[bytes],
    of: str | Sequence[str] = "loo",
    columns: Sequence[str] | None = None,
    *,
    is_quantity: NameTest,
) -> Array:
    """The finite numbers `[draw, quantity]` in a file, or in a binary stream.

    `of` names the quantities. `columns` has the heading of each one's column, if that
    is not its name. `is_quantity` says whether a heading names any quantity, so that a
    column "train" is not read as "loo". The numbers keep a .npy file's own type, and
    are float64 from text.

    >>> file = io.BytesIO(b"true;loo\\n0,5;0,33\\n0,5;1\\n")
    >>> names = ["loo", "true"]
    >>> read_draws(file, names, is_quantity=names.__contains__).tolist()
    [[0.33, 0.5], [1.0, 0.5]]
    """
    names = [of] if isinstance(of, str) else list(of)
    if columns is not None and len(columns) != len(names):
        raise ExactlooError(
            f"--column needs one heading for each of {', '.join(names)}, not "
            f"{len(columns)}"
        )
    with opened(source) as content:
        if not content.startswith(np.lib.format.MAGIC_PREFIX):
            names = list(map(folded, names))
            return draws_in_text(table_text(content), names, columns, is_quantity)
        if columns is not None:
            raise ExactlooError(
                "a .npy file has no headings for --column to choose from"
            )
        return _in_npy(content, names)


def _in_npy(content: bytes, names: list[str]) -> Array:
    stream = io.BytesIO(content)
    try:
        with catch_warnings(action="ignore"):
            values: Array = np.load(stream, allow_pickle=False)
    # NumPy lets through whatever parsing a damaged header raises.
    except Exception as error:
        raise ExactlooError(
            f"it is not a .npy file of plain numbers: {error}"
        ) from None
    if stream.read(1):
        raise ExactlooError(
            "more follows its first array; save all the draws as one array"
        )
    if values.dtype.kind not in "biuf":
        raise ExactlooError(f"it holds {values.dtype}, but draws must be real numbers")
    if values.size == 0:
        raise ExactlooError("it holds no draws")
    if len(names) == 1 and values.size == max(values.shape, default=1):
        values = values.reshape(-1, 1)
    if values.ndim != 2 or values.shape[1] != len(names):
        raise ExactlooError(
            f"its shape is {values.shape}, but it needs a row for each draw and a "
            f"column for each of: {', '.join(names)}"
        )
    if not (finite := np.isfinite(values)).all():
        row, column = np.argwhere(~finite)[0]
        raise ExactlooError(
            f"row {row + 1} (index {row}): {names[column]} is {values[row, column]}"
        )
    return values.astype(values.dtype.newbyteorder("="), copy=False)
