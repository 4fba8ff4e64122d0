"""Where a command's result goes."""

import errno
import os
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from exactloo.base.errors import ExactlooError
from exactloo.base.output_files import write_atomically
from exactloo.cli.pictures import check_picture, save_picture

if TYPE_CHECKING:
    from exactloo.base.column import Array
    from exactloo.base.sheet import Numbers
    from exactloo.results.output import Result


@dataclass(frozen=True)
class Output:
    """A file, or standard output if `path` is None."""

    path: str | None
    format: str
    numbers: "Numbers | None"
    plot: str | None = None
    """A file for a picture of the result."""

    @classmethod
    def checked(cls, path: str | None, format: str | None, numbers: "Numbers | None") -> "Output":
        """Refuses before the job runs what would fail after it."""
        from exactloo.results.output import format_of

        if path is None or path == "-":
            return cls(None, format or "text", numbers)
        check_writable(path)
        return cls(path, format or format_of(path), numbers)

    def plotting(self, plot: str | None, of: str | tuple[str, ...] = ()) -> "Output":
        """The same with a picture, which is checked before the job runs too."""
        if plot is not None:
            check_picture(plot)
            check_writable(plot)
            if self.path is not None and os.path.realpath(plot) == os.path.realpath(self.path):
                raise ExactlooError(f"--plot and -o both name {plot}")
            if not isinstance(of, str) and len(of) > 2:
                raise ExactlooError(f"--plot shows one or two quantities, but --of names {len(of)}")
        return replace(self, plot=plot)

    def check_saved(self) -> None:
        """For a command whose JSON is a saved file: refuse, before the job runs, to round it."""
        if self.format == "json" and self.numbers not in (None, "fractions"):
            raise ExactlooError(
                f"JSON keeps numbers as they are; for --numbers {self.numbers}, use CSV or text"
            )

    def show(self, result: "Result") -> None:
        from exactloo.results.output import render, write

        if self.path is None:
            _print(render(result, self.format, self.numbers))
        else:
            write(result, self.path, self.format, self.numbers)
        if self.plot is not None:
            save_picture(cast(Any, result).plot(), self.plot)

    def show_text(self, text: str) -> None:
        """To standard output."""
        _print(text)

    def show_draws(self, values: "Array", of: str | tuple[str, ...]) -> None:
        from exactloo.results.output import rendered_draws

        content = rendered_draws(values, of, self.format)
        if self.path is None:
            _print(content.decode())
        else:
            write_atomically(self.path, content)
        if self.plot is not None:
            from exactloo.results.plots import plot_draws

            save_picture(plot_draws((of,) if isinstance(of, str) else of, values), self.plot)


def check_writable(path: str) -> None:
    """Refuse a path that plainly cannot be written."""
    try:
        file = Path(path).expanduser()
        if file.is_dir():
            reason = "it is a folder"
        elif not file.parent.is_dir():
            reason = f"there is no folder {file.parent}"
        elif not os.access(file if file.exists() else file.parent, os.W_OK):
            reason = "permission denied"
        else:
            return
    except (OSError, RuntimeError) as error:
        reason = getattr(error, "strerror", None) or str(error)
    raise ExactlooError(f"cannot write {path}: {reason}")


def silence_standard_output() -> None:
    """After a failure to write. Python flushes again on leaving, and would report the same error."""
    with suppress(AttributeError, OSError):  # There may be no standard output, or it may be no file.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _print(text: str) -> None:
    """A reader that leaves early, as `head` does, is no failure, and the exit status stays the command's."""
    if sys.stdout is None:
        return
    encoding = sys.stdout.encoding or "utf-8"
    try:
        sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))
        sys.stdout.flush()
    except OSError as error:
        silence_standard_output()
        if error.errno not in (errno.EPIPE, errno.EINVAL):  # Windows reports a closed pipe as the second.
            raise ExactlooError(f"cannot write to standard output: {error.strerror}") from None
