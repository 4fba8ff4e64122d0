"""Draws from someone's simulation: a .npy file, a table or plain numbers."""

import io
import warnings
from collections.abc import Sequence
from typing import IO

import numpy as np

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError, warn
from exactloo.model.readers.draws_text import draws_in_text
from exactloo.model.readers.source import FilePath, name_of, opened, text_of

_MAX_BYTES = 256 * 2**20
"""Ten million draws: of three quantities in a .npy file, or of one as `numpy.savetxt` writes it."""


def read_draws(
    source: FilePath | IO[bytes], of: str | Sequence[str] = "loo", columns: Sequence[str] | None = None
) -> Array:
    """Finite numbers `[draw, quantity]`, from a path or from standard input's binary stream.

    `columns` has the heading of each quantity's column, if that is not the quantity's name. The numbers
    keep a .npy file's own type, and are float64 from text.

    >>> read_draws(io.BytesIO(b"true;loo\\n0,5;0,33\\n0,5;1\\n"), ["loo", "true"]).tolist()
    [[0.33, 0.5], [1.0, 0.5]]
    """
    names = [of] if isinstance(of, str) else list(of)
    if columns is not None and len(columns) != len(names):
        raise ExactlooError(f"--column needs one heading for each of {', '.join(names)}, not {len(columns)}")
    with opened(source, _MAX_BYTES) as content:
        if not content.startswith(np.lib.format.MAGIC_PREFIX):
            draws, doubts = draws_in_text(text_of(content), names, columns)
        elif columns is None:
            return _in_npy(content, names)
        else:
            raise ExactlooError("a .npy file has no headings for --column to choose from")
    for doubt in doubts:
        warn(f"{name_of(source)}: {doubt}")
    return draws


def _in_npy(content: bytes, names: list[str]) -> Array:
    stream = io.BytesIO(content)
    try:
        with warnings.catch_warnings(action="ignore"):
            values: Array = np.load(stream, allow_pickle=False)
    except Exception as error:  # NumPy lets through whatever parsing a damaged header raises.
        raise ExactlooError(f"it is not a .npy file of plain numbers: {error}") from None
    if stream.read(1):
        raise ExactlooError("more follows its first array; save all the draws as one array")
    if values.dtype.kind not in "biuf":
        raise ExactlooError(f"it holds {values.dtype}, but draws must be real numbers")
    if values.size == 0:
        raise ExactlooError("it holds no draws")
    if len(names) == 1 and values.size == max(values.shape, default=1):
        values = values.reshape(-1, 1)
    if values.ndim != 2 or values.shape[1] != len(names):
        raise ExactlooError(
            f"its shape is {values.shape}, but it needs a row for each draw and a column for each "
            f"of: {', '.join(names)}"
        )
    if not (finite := np.isfinite(values)).all():
        row, column = np.argwhere(~finite)[0]
        raise ExactlooError(f"row {row + 1} (index {row}): {names[column]} is {values[row, column]}")
    return values.astype(values.dtype.newbyteorder("="), copy=False)
