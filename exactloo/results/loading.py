"""`load`: reading a saved result back."""

import os
from collections.abc import Callable
from typing import Any, Final, TypeAlias

from exactloo.base.errors import ExactlooError, unknown
from exactloo.base.output_files import check_not_reserved, to_path
from exactloo.results.checksum import read_saved
from exactloo.results.curve import Curve, curve_from
from exactloo.results.distribution import Distribution
from exactloo.results.saved import law_from, request_from
from exactloo.results.table import Table, table_from
from exactloo.results.worst_case import WorstCase, worst_case_from

Saved: TypeAlias = Distribution | Table | WorstCase | Curve


def load(path: str | os.PathLike[str]) -> Saved:
    """The result that `save` wrote to this file. Nothing in the file is run."""
    file = to_path(path)
    check_not_reserved(file)
    data = read_saved(file)
    try:
        if data["kind"] not in _KINDS:
            raise unknown("kind of result", data["kind"], _KINDS)
        return _KINDS[data["kind"]](data)
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ) as error:
        # The checksum matches, so another program wrote this file, or a later exactloo.
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ExactlooError(
            f"{file} is not a result that this exactloo can load: {reason}"
        ) from error


def _distribution(data: dict[str, Any]) -> Distribution:
    request = request_from(data["request"], data["version"])
    steps = tuple(map(str, data["derived"]))
    of = data["of"] if isinstance(data["of"], str) else tuple(map(str, data["of"]))
    law = law_from(data["rows"], request.exact)
    result = Distribution(request, str(data["method"]), of, law, steps)
    are_names_explained = bool(steps) or of == request.of
    if len(result._names) != len(law.columns) or not are_names_explained:
        raise ExactlooError("its rows, its quantities and its request do not agree")
    return result


_KINDS: Final[dict[str, Callable[[dict[str, Any]], Saved]]] = {
    "distribution": _distribution,
    "table": table_from,
    "worst case": worst_case_from,
    "curve": curve_from,
}
