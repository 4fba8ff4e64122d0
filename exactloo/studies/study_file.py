"""Study files: the arguments of `table`, in TOML. They never name code."""

from pathlib import Path
from typing import Any, Final

from exactloo.base.errors import ExactlooError
from exactloo.base.exact import to_flag, to_fraction
from exactloo.base.spelling import spelt_for
from exactloo.io.documents import document_of, fields_of
from exactloo.io.files import FilePath, opened, text_of
from exactloo.results.table import Table
from exactloo.runtime.options import Options
from exactloo.studies.names import problem_in, sample_in
from exactloo.studies.simulated import checked_monte_carlo
from exactloo.studies.table import NO_CV, READING, tabulate

_NEEDED: Final = ("problems", "columns")
_OPTIONAL: Final = (
    "learners",
    "sizes",
    "exact",
    "method",
    "class_sizes",
    "scoring",
    "draws",
    "seed",
    "budget",
    "workers",
    "checkpoint",
)


def study_table(path: FilePath, **overrides: Any) -> Table:
    """Compute the table that a study file describes.

    Its paths are relative to the file's folder. `overrides` are options from the
    command line, which replace the file's.
    """
    with opened(path) as content:
        # It is TOML whatever its name, which an editor may have ended in .txt.
        document = document_of("study.toml", text_of(content))
        _check_not_misplaced(document)
        given = fields_of(document, (*_NEEDED, *_OPTIONAL), "the study")
        missing = [key for key in _NEEDED if key not in given]
        if missing:
            raise ExactlooError(f"the study lacks {' and '.join(missing)}")
        folder = Path(path).expanduser().parent
        problems = _problems(given.pop("problems"), folder)
        learners = given.pop("learners", None)
        sizes = _sizes(given.pop("sizes", None))
        if str(given.get("budget")).lower() in ("none", "inf"):
            given["budget"] = None
        if isinstance(given.get("checkpoint"), str):
            given["checkpoint"] = folder / given["checkpoint"]
        given |= overrides
        columns = given.pop("columns")
        exact = given.pop("exact", True)
        method = given.pop("method", "auto")
        settings: dict[str, Any] = {
            key: given.pop(key) for key in ("class_sizes", "scoring") if key in given
        }
        draws = _whole(given.pop("draws", None), "draws")
        sampling = checked_monte_carlo(draws, given.pop("seed", None))
        options = Options.checked(**given)
        return tabulate(
            problems,
            learners,
            sizes,
            columns,
            exact,
            method,
            settings,
            sampling,
            options,
            folder,
        )


def _check_not_misplaced(document: dict[str, Any]) -> None:
    """Refuse a key of the study that belongs elsewhere, and say where."""
    if "cv" in document:
        raise ExactlooError(NO_CV)
    for key in (*READING, "sample", "permuted"):
        if key in document:
            raise ExactlooError(
                f"{key} describes one file, so it goes in that file's braces, as in "
                'problems = [{file = "data.csv", label = "y", sample = true}]'
            )


def _sizes(given: Any) -> list[Any] | None:
    """The sample sizes as a list, if there are any."""
    if given is None:
        return None
    if not isinstance(given, list):
        given = [given]
    return [_whole(size, "each of sizes") for size in given]


def _problems(given: Any, folder: Path) -> Any:
    """The problems, with each that is a table read from its file."""
    if isinstance(given, dict):
        return {name: _problem(entry, folder) for name, entry in given.items()}
    if isinstance(given, list):
        return [_problem(entry, folder) for entry in given]
    return given


def _problem(entry: Any, folder: Path) -> Any:
    """The problem or sample of a table such as `{file = "a.csv", label = "sick"}`."""
    if not isinstance(entry, dict):
        return entry
    reading = fields_of(entry, ("file", *READING, "sample", "permuted"), "a problem")
    if "file" not in reading:
        raise ExactlooError(
            "a problem in braces needs the key file, as in "
            '{file = "data.csv", label = "y"}'
        )
    file = reading.pop("file")
    is_sample = to_flag(reading.pop("sample", False), "sample")
    is_permuted = to_flag(reading.pop("permuted", False), "permuted")
    with spelt_for("study"):
        if is_permuted:
            return sample_in(file, reading, folder).permuted()
        if is_sample:
            return sample_in(file, reading, folder)
        if "groups" in reading:
            raise ExactlooError("groups belong to a given sample, so add sample = true")
        return problem_in(file, reading, folder)


def _whole(given: Any, name: str) -> Any:
    """A count as a number. `document_of` gives a float such as 1e6 as text."""
    return to_fraction(given, name) if isinstance(given, str) else given
