"""Simulated draws as the content of a file."""

import io
from collections.abc import Sequence
from itertools import chain

import numpy as np

from exactloo.base.column import Array
from exactloo.base.sheet import Sheet
from exactloo.results.output import render


def rendered_draws(values: Array, of: str | Sequence[str], format: str) -> bytes:
    """As npy, text and CSV, millions are written quickly and read back as the same floats."""
    if format == "npy":
        np.save(stream := io.BytesIO(), values)
        return stream.getvalue()
    names, table = (of,) if isinstance(of, str) else tuple(of), values.reshape(len(values), -1)
    if format not in ("text", "csv"):
        return render(Sheet(columns=names, rows=table.tolist()), format).encode()
    rows = zip(*map(_spelt, table.T), strict=True)
    return "\n".join(map(("," if format == "csv" else " ").join, chain([names], rows))).encode() + b"\n"


def _spelt(column: Array) -> Array:
    distinct = np.unique(column)
    return np.array(list(map(repr, distinct.tolist())), object)[np.searchsorted(distinct, column)]
