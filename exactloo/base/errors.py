"""The errors and the warning that exactloo raises, and the wording of common ones."""

import sys
import warnings
from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from typing import Any


class ExactlooError(ValueError):
    """Bad input. The message names the argument, or the file, row and cell."""


class TooLarge(ExactlooError):
    """The job would take too much time or memory. The message gives the ways out."""


class TooFewExamples(ExactlooError):
    """The quantity is not defined on so small a sample."""


class ExactlooWarning(UserWarning):
    """The answer is right, but something needs attention, such as a slow rule."""


def warn(message: str) -> None:
    """Give an `ExactlooWarning` that points at the user's own call."""
    frame = sys._getframe()
    level = 1
    while frame.f_back:
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package != "exactloo":
            break
        frame = frame.f_back
        level += 1
    warnings.warn(message, ExactlooWarning, stacklevel=level)


def unknown(
    kind: str, name: object, known: Iterable[str], meant: str | None = None
) -> ExactlooError:
    """The error for a name that is not in `known`, such as "unknown learner 'majorty'".

    The message suggests `meant` if that is given, and otherwise any known name that is
    spelt nearly alike.
    """
    choices = list(known)
    if meant:
        nearest = [meant]
    else:
        as_spelt = {choice.lower(): choice for choice in choices}
        matches = get_close_matches(str(name).lower(), as_spelt, n=1)
        nearest = [as_spelt[match] for match in matches]
    if not nearest:
        hint = ""
    elif nearest == [f"'{name}'"]:
        hint = f" (did you mean {nearest[0]!r}, with its single quotation marks?)"
    else:
        hint = f" (did you mean {nearest[0]!r}?)"
    return ExactlooError(
        f"unknown {kind} {name!r}{hint}; choose from {', '.join(choices)}"
    )


def unrepeated(error: Exception) -> ExactlooError:
    """The error for a user's rule that failed in machine code, but not as Python."""
    return ExactlooError(f"the rule raised {error!r}, but not when it was called again")


class MissingPackage(ExactlooError, ImportError):
    """An optional package is not installed."""


def require(module: str, purpose: str, extra: str) -> Any:
    """Import an optional module, or say which `extra` of exactloo installs it.

    `purpose` is the subject of the message, as in "reading a workbook needs
    python_calamine".
    """
    try:
        return import_module(module)
    except ImportError as error:
        package = module.partition(".")[0].replace("sklearn", "scikit-learn")
        raise MissingPackage(
            f"{purpose} needs {package}, which cannot be imported ({error}); "
            f"install it, or the extra exactloo[{extra}]"
        ) from error
