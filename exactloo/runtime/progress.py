"""Telling how far a call has come, and warning if it is far slower than planned."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from typing import Final

from exactloo.base.counting import seconds_of
from exactloo.base.errors import warn
from exactloo.base.text import duration_text

_QUIET_SECONDS: Final = 0.5
"""A call that ends this soon shows no bar."""


@contextmanager
def reporting(
    progress: bool | Callable[[float], object] | None,
) -> Iterator[Callable[[float], object]]:
    """A function that shows the share done, from 0 to 1, as `progress` asks."""
    if progress is None:
        progress = sys.stderr is not None and sys.stderr.isatty()
    if callable(progress):
        yield progress
    elif progress:
        with ExitStack() as stack:
            yield _Bar(stack).show
    else:
        yield lambda share: None


class _Bar:
    """A bar on standard error, from `_QUIET_SECONDS` until `stack` closes."""

    def __init__(self, stack: ExitStack) -> None:
        self.stack = stack
        self.due = time.monotonic() + _QUIET_SECONDS
        self.update: Callable[[float], None] | None = None

    def show(self, share: float) -> None:
        if self.update is None and share < 1 and time.monotonic() > self.due:
            from rich.console import Console
            from rich.progress import Progress

            bar = Progress(
                console=Console(stderr=True), transient=True, redirect_stdout=False
            )
            task = self.stack.enter_context(bar).add_task("exactloo", total=1)
            self.update = lambda share: bar.update(task, completed=share)
        if self.update is not None:
            self.update(share)


_TIMES_THE_BUDGET: Final = 3
_LEAST_SECONDS: Final = 0.5
"""Chunks must have used this much processor time before their pace is believed."""


class OverrunWarning:
    """Warns, once in a call, that a user's learner will take far over the budget.

    A cost estimate cannot know how slow a user's code is, so two timings check it. A
    few fits are timed before the job starts, and the result goes to `expect`. But a
    compiled rule that takes under a microsecond cannot be timed from Python, and may
    still be a hundred times slower than its estimate. So the `Runner` also calls
    `observe` as compiled chunks end.
    """

    def __init__(self, budget: Fraction) -> None:
        self._budget = budget
        self._warned = False
        self._first: tuple[float, float] | None = None
        """The processor time and the share done, when the job's first chunk ended."""

    def expect(self, nanoseconds: int) -> None:
        """Warn if this time on one core is far over the budget."""
        if nanoseconds > _TIMES_THE_BUDGET * self._budget * 10**9 and not self._warned:
            self._warned = True
            warn(
                "judged by its first fits, the job will take about "
                f"{duration_text(seconds_of(nanoseconds))} on one core, far over the "
                f"budget of {duration_text(float(self._budget))}, since the learner is "
                "slower than the estimate allows for. The job runs all the same, and "
                "Ctrl-C stops it"
            )

    def start_timing(self) -> None:
        """A job begins. Its first chunk does not count, since that waits for the
        compiler."""
        self._first = None

    def observe(self, share: float) -> None:
        """Judge the whole by the pace so far, now that this share of it is done."""
        now = time.process_time()
        if self._first is None:
            self._first = now, share
        first_time, first_share = self._first
        seconds = now - first_time
        done = share - first_share
        if seconds > _LEAST_SECONDS and done:
            self.expect(int(1e9 * seconds / done))
