"""The errors and the warning that exactloo raises on purpose."""

import sys
import warnings
from collections.abc import Iterable
from difflib import get_close_matches


class ExactlooError(ValueError):
    """Bad input. The message names the argument, or the file, row and cell."""


class TooLarge(ExactlooError):
    """The job would take more time or memory than it may. The message gives the ways out."""


class TooFewExamples(ExactlooError):
    """The quantity is not defined on so small a sample."""


class ExactlooWarning(UserWarning):
    """The call goes on, but it may be slower than expected or mean something else."""


def warn(message: str) -> None:
    """Give an `ExactlooWarning` that points at the user's own call, however deep inside it we are."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "exactloo":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, ExactlooWarning, stacklevel=level)


def unknown(kind: str, name: object, known: Iterable[str], meant: str | None = None) -> ExactlooError:
    """The error for a name that is none of `known`, with the one `meant`, or else any that is near."""
    choices = list(known)
    nearest = [meant] if meant else get_close_matches(str(name).lower(), choices, n=1)
    hint = f" (did you mean {nearest[0]!r}?)" if nearest else ""
    return ExactlooError(f"unknown {kind} {name!r}{hint}; choose from {', '.join(choices)}")
