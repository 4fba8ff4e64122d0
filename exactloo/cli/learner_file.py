"""A user's learner, from `--learner file.py:name`. Only here is a user's file run."""

import inspect
import re
import reprlib
import runpy
import sys
import traceback
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any

from exactloo.base.errors import ExactlooError, unknown
from exactloo.base.output_files import check_not_reserved
from exactloo.model.learners.learner import Learner
from exactloo.model.learners.rules import CountRule, SequenceRule
from exactloo.model.learners.scikit import Sklearn


def learner_from_file(text: str) -> Learner | None:
    """The learner that `file.py:name` names, or None if the text is of another form."""
    parts = re.fullmatch(r"(.+\.py)(?::\s*(\w*))?", text.strip(), re.IGNORECASE)
    if not parts:
        return None
    file, name = parts.groups()
    if not name:
        raise ExactlooError(
            f"say which rule or learner in {file} to use, as in {file}:my_rule"
        )
    defined = _run(file)
    if name not in defined:
        usable = [key for key, value in defined.items() if _is_usable(key, value)]
        if not usable:
            raise ExactlooError(
                f"{file} does not define {name}, or any other rule or learner"
            )
        raise ExactlooError(f"{file}: {unknown('name', name, usable)}")
    return _as_learner(defined[name], f"{file}:{name}")


def _run(file: str) -> dict[str, Any]:
    """Run the file, and return its globals. An error is reported with its line."""
    path = Path(file)
    with suppress(RuntimeError):  # An unknown user.
        path = path.expanduser()
    if not path.is_file():
        raise ExactlooError(f"{file}: there is no such file")
    check_not_reserved(path)
    sys.path.append(str(path.resolve().parent))  # So that it can import its neighbours.
    try:
        with redirect_stdout(sys.stderr):  # Standard output is for the result.
            return runpy.run_path(str(path), run_name="exactloo_learner")
    except (Exception, SystemExit) as error:
        frames = traceback.walk_tb(error.__traceback__)
        lines = [
            line for frame, line in frames if frame.f_code.co_filename == str(path)
        ]
        place = f"{file}, line {lines[-1]}" if lines else file
        raise ExactlooError(f"{place}: {type(error).__name__}: {error}") from error


def _is_usable(name: str, value: object) -> bool:
    """Whether to suggest this global, when the file lacks the name that was given."""
    if name.startswith("_"):
        return False
    home = getattr(value, "__module__", None)
    is_own = callable(value) and home == "exactloo_learner"
    return is_own or isinstance(value, Learner) or _is_estimator(value)


def _is_estimator(value: object) -> bool:
    return hasattr(value, "predict") and not isinstance(value, type)


def _as_learner(value: Any, place: str) -> Learner:
    """A learner as it is, a classifier as `Sklearn`, or a function as a rule."""
    if isinstance(value, Learner):
        return value
    if _is_estimator(value):
        return Sklearn(value)
    for kind, arguments in (CountRule, 2), (SequenceRule, 3):
        with suppress(TypeError, ValueError):
            inspect.signature(value).bind(*range(arguments))
            return kind(value)
    raise ExactlooError(
        f"{place} must be a function of (counts, x) or of (xs, ys, x), a learner, or a "
        f"scikit-learn classifier, not {reprlib.repr(value)}"
    )
