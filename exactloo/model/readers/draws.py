"""Draws from someone's simulation: a .npy file, CSV or plain numbers."""

import io
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO

import numpy as np

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError
from exactloo.model.readers.draws_text import draws_in_text
from exactloo.model.readers.source import FilePath, opened, text_of


@dataclass(frozen=True, eq=False)
class Draws:
    """Finite numbers, with what is known of their rounding."""

    values: Array
    """`[draw, quantity]`: in a .npy file's own type, and as float64 from text."""
    written: tuple[tuple[int, int] | None, ...]
    """For each quantity, the most decimal places and the most significant digits that any of its draws was
    written with. None if it was not written in decimals."""

    @property
    def rounding(self) -> Array:
        """How far writing it down may have moved each value: half a unit in its last place.

        Writers drop trailing zeros, and keep either so many places or so many digits, so that place is the
        coarser of the two that the column allows. Arithmetic before the writing is not counted.
        """
        if self.values.dtype.kind != "f":
            return np.zeros(self.values.shape)
        sizes = np.abs(self.values)
        with np.errstate(all="ignore"):
            bounds: Array = np.spacing(sizes).astype(float) / 2
            for column, written in enumerate(self.written):
                if written:
                    places, digits = written
                    last = np.maximum(-places, np.floor(np.log10(sizes[:, column])) + 1 - digits)
                    bounds[:, column] += 10.0**last / 2
        return bounds


def read_draws(source: FilePath | IO[bytes], of: str | Sequence[str] = "loo") -> Draws:
    """The draws of these quantities, from a path or from standard input's binary stream.

    >>> draws = read_draws(io.BytesIO(b"true;loo\\n0,5;0,33\\n0,5;1\\n"), ["loo", "true"])
    >>> draws.values.tolist(), draws.written
    ([[0.33, 0.5], [1.0, 0.5]], ((2, 2), (1, 1)))
    """
    names = [of] if isinstance(of, str) else list(of)
    with opened(source) as content:
        if content.startswith(np.lib.format.MAGIC_PREFIX):
            return Draws(_in_npy(content, names), (None,) * len(names))
        return Draws(*draws_in_text(text_of(content), names))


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
