"""How commands report errors, warnings and Ctrl-C: a line, and an exit status."""

import sys
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, Final

import click

from exactloo.base.errors import ExactlooError, ExactlooWarning
from exactloo.base.spelling import spelt_for
from exactloo.cli.output import silence_standard_output

FAILED: Final = 1
BAD_INPUT: Final = 2
INTERRUPTED: Final = 130


class ReportingGroup(click.Group):
    """The class of `main`. It reports what a subcommand raises, with no traceback.

    A command raises `ExactlooError` for bad input, and itself exits with `FAILED` when
    a check fails.
    """

    def main(self, *arguments: Any, **options: Any) -> Any:
        """Also report an `OSError`, which click lets escape as it writes the help."""
        try:
            return super().main(*arguments, **options)
        except OSError as error:
            if error.filename:
                place = f"cannot use {error.filename}"
            else:
                place = "input or output failed"
            _say("Error", f"{place}: {error.strerror or error}")
            silence_standard_output()
            sys.exit(BAD_INPUT)

    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings(action="default", category=ExactlooWarning):
            warnings.showwarning = partial(_show_warning, warnings.showwarning)
            try:
                with spelt_for("command"):
                    return super().invoke(ctx)
            except ExactlooError as error:
                _say("Error", error)
                ctx.exit(BAD_INPUT)
            except MemoryError:
                _say("Error", "out of memory; exactloo plan shows what a job needs")
                ctx.exit(BAD_INPUT)
            except KeyboardInterrupt:
                click.echo("Interrupted.", err=True)
                ctx.exit(INTERRUPTED)


def _show_warning(
    usual: Callable[..., None],
    message: Warning | str,
    category: type[Warning],
    *where: Any,
    **more: Any,
) -> None:
    if issubclass(category, ExactlooWarning):
        _say("Warning", " ".join(str(message).split()))
    else:
        usual(message, category, *where, **more)


def _say(kind: str, message: object) -> None:
    """Print "Error: ..." or "Warning: ..." on standard error."""
    click.echo(f"{kind}: {message}", err=True)
