"""Writing a command's result to standard output or a file, and saving its plot."""

import errno
import io
import os
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any, Final, cast

from exactloo.base.errors import ExactlooError, require, unknown, warn
from exactloo.base.output_files import write_atomically

if TYPE_CHECKING:
    from exactloo.base.column import Array
    from exactloo.model.request import Request
    from exactloo.results.output import Look, Result


@dataclass(frozen=True)
class Output:
    """Where and how a command shows its result. No `path` means standard output.

    It is made and checked before the job runs, so that a long job does not end in a
    failure to write.
    """

    path: str | None
    format: str
    look: "Look"
    plot: str | None = None
    """A file for a plot of the result."""

    @classmethod
    def checked(cls, path: str | None, format: str | None, **choices: Any) -> "Output":
        """From -o, --format and a `Look`'s `choices`. -o may imply the format."""
        from exactloo.results.output import Look, format_of

        if path is None or path == "-":
            return cls(None, format or "text", Look.checked(**choices))
        _check_writable(path)
        return cls(path, format or format_of(path), Look.checked(**choices))

    def with_plot(self, plot: str | None, of: str | tuple[str, ...] = ()) -> "Output":
        """A copy that also saves a plot of the quantities `of`, if `plot` is a file."""
        if plot is None:
            return self
        _check_plot(plot)
        _check_writable(plot)
        if self.path and os.path.realpath(plot) == os.path.realpath(self.path):
            raise ExactlooError(f"--plot and -o both name {plot}")
        if not isinstance(of, str) and len(of) > 2:
            raise ExactlooError(
                f"--plot shows one or two quantities, but --of names {len(of)}"
            )
        return replace(self, plot=plot)

    def check_unrounded(self) -> None:
        """Refuse rounded JSON, for a result that `load` must rebuild exactly."""
        if self.format == "json":
            self.look.check_unrounded()

    def show(self, result: "Result", **plotting: Any) -> None:
        """Print the result or write it to the file, and save any plot.

        `plotting` has the arguments of the result's `plot`.
        """
        from exactloo.results.output import render, write

        numbers = self.look.numbers
        digits = self.look.digits
        headers = self._usable_headers(result) if self.look.headers else {}
        if self.path is None:
            _print(render(result, self.format, numbers, digits, headers))
        else:
            try:
                write(result, self.path, self.format, numbers, digits, headers)
            except ExactlooError:  # A long job's result must not be lost.
                _print(render(result, self.format, numbers, digits, headers))
                raise
        if self.plot is not None:
            _save_plot(cast(Any, result).plot(**plotting), self.plot)

    def _usable_headers(self, result: "Result") -> dict[str, str | None]:
        """The headers that suit the result. Others only warn, to keep a job's work."""
        from exactloo.results.output import sheet_of

        sheet = sheet_of(result)
        headers = dict(self.look.headers)
        for name in self.look.unknown_columns(sheet):
            warn(f"--headers has an {unknown('column', name, sheet.columns)}")
            del headers[name]
        try:
            replace(self.look, headers=headers).check_headers(sheet, self.format)
        except ExactlooError as error:
            warn(f"--headers is ignored: {error}")
            return {}
        return headers

    def show_text(self, text: str) -> None:
        """Print this text on standard output."""
        _print(text)

    def show_draws(
        self, values: "Array", of: str | tuple[str, ...], request: "Request"
    ) -> None:
        """Like `show`, for the array `[draw, quantity]` that `simulate` returns."""
        from exactloo.results.output import rendered_draws

        content = rendered_draws(values, of, self.format)
        if self.path is None:
            _print(content.decode())
        else:
            try:
                write_atomically(self.path, content)
            except ExactlooError:
                _print(rendered_draws(values, of, "csv").decode())
                raise
        if self.plot is not None:
            from exactloo.results.plots import plot_draws

            names = (of,) if isinstance(of, str) else of
            _save_plot(plot_draws(names, values, request), self.plot)


def _check_writable(path: str) -> None:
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
    """Discard output after a failure to write, since Python flushes again at exit."""
    # There may be no standard output, or it may be no file.
    with suppress(AttributeError, OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _print(text: str) -> None:
    """Write to standard output. The reader may close the pipe early, as `head` does."""
    if sys.stdout is None:
        return
    encoding = sys.stdout.encoding or "utf-8"
    try:
        sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))
        sys.stdout.flush()
    except OSError as error:
        silence_standard_output()
        # On Windows a closed pipe gives EINVAL.
        if error.errno not in (errno.EPIPE, errno.EINVAL):
            raise ExactlooError(
                f"cannot write to standard output: {error.strerror}"
            ) from None


# The file that --plot names.

# Without a date, the same result gives the same file.
_PLOT_METADATA: Final[dict[str, dict[str, None]]] = {
    ".png": {},
    ".svg": {"Date": None},
    ".pdf": {"CreationDate": None},
}


def _check_plot(path: str) -> None:
    """Check the file's type and Matplotlib, and choose a backend with no screen."""
    if PurePath(path).suffix.lower() not in _PLOT_METADATA:
        raise ExactlooError(
            f"cannot tell the kind of picture from {path!r}; use one of "
            f"{', '.join(_PLOT_METADATA)}"
        )
    require("matplotlib", "--plot", "plot").use("agg")


def _save_plot(axes: Any, path: str) -> None:
    """Write the figure of some axes, or of an array of them, atomically."""
    pyplot = require("matplotlib.pyplot", "--plot", "plot")
    extension = PurePath(path).suffix.lower()
    figure = getattr(axes, "flat", [axes])[0].figure
    content = io.BytesIO()
    with pyplot.rc_context({"svg.hashsalt": "exactloo"}):
        figure.savefig(
            content, format=extension[1:], dpi=150, metadata=_PLOT_METADATA[extension]
        )
    pyplot.close(figure)
    write_atomically(path, content.getvalue())
