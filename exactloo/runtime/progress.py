"""Telling the user how far a job has come."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Final

_QUIET_SECONDS: Final = 0.5


@contextmanager
def reporting(progress: bool | Callable[[float], object] | None) -> Iterator[Callable[[float], object]]:
    """A function to call with the share done. A bar appears only once the job has proved to be long."""
    if callable(progress):
        yield progress
    elif progress or (progress is None and sys.stderr is not None and sys.stderr.isatty()):
        with ExitStack() as stack:
            yield _Bar(stack).show
    else:
        yield lambda share: None


class _Bar:
    def __init__(self, stack: ExitStack) -> None:
        self.stack, self.due = stack, time.monotonic() + _QUIET_SECONDS
        self.update: Callable[[float], None] | None = None

    def show(self, share: float) -> None:
        if self.update is None and share < 1 and time.monotonic() > self.due:
            from rich.console import Console
            from rich.progress import Progress

            bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            task = self.stack.enter_context(bar).add_task("exactloo", total=1)
            self.update = lambda share: bar.update(task, completed=share)
        if self.update is not None:
            self.update(share)
