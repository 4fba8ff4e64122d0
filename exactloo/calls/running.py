"""Setting up what runs one call: its progress bar and its checkpoint."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from exactloo.base.errors import ExactlooError
from exactloo.base.fingerprint import fingerprint
from exactloo.base.text import count_text
from exactloo.model.request import Request
from exactloo.results.saved import request_data
from exactloo.runtime.checkpoint import Call, Checkpoint
from exactloo.runtime.options import Options
from exactloo.runtime.overrun import OverrunWarning
from exactloo.runtime.progress import reporting
from exactloo.runtime.runner import Runner


@contextmanager
def running(tasks: Sequence[tuple[Request, str]], options: Options, timed: int = 0) -> Iterator[Runner]:
    """The runner of a call. Each request comes with words for all else that decides its result.

    `timed` is the nanoseconds that the fits of a user's learner will take, judged by the first few.
    """
    overrun = None
    if options.budget is not None and any(request.fitting.examine for request, _ in tasks):
        overrun = OverrunWarning(options.budget)
        overrun.expect(timed)
    checkpoint = Checkpoint(options.checkpoint, _call(tasks)) if options.checkpoint and tasks else None
    try:
        with reporting(options.progress) as report:
            yield Runner(options, report, checkpoint, overrun)
    finally:
        if checkpoint is not None:
            checkpoint.save()


def _call(tasks: Sequence[tuple[Request, str]]) -> Call:
    (first, how), others = tasks[0], len(tasks) - 1
    arithmetic = "exact" if first.exact else "floats"
    about = f"{first.learner!r}, m = {count_text(first.m)}, of {', '.join(first.names)}, {arithmetic}, {how}"
    own = [request.learner for request, _ in tasks if request.learner._described()["kind"] == "custom"]
    try:
        rules = fingerprint(own)
    except Exception as error:  # An object's own way of telling its state may raise anything.
        raise ExactlooError(
            f"a checkpoint could not tell whether the learner has changed, since it reads an object "
            f"that hides its state ({error})"
        ) from error
    requests = "".join(fingerprint((_data(request), how)) for request, how in tasks)
    return Call(about + f"; and {others} more" * bool(others), fingerprint(requests), rules)


def _data(request: Request) -> dict[str, Any]:
    """Without what may differ between two runs of one call: a file's path, or an object's address."""
    data = request_data(request)
    names = re.sub(" at 0x[0-9a-fA-F]+", "", ascii([data["problem"][axis] for axis in ("points", "labels")]))
    learner = None if data["learner"]["kind"] == "custom" else data["learner"]
    return data | {"problem": (data["problem"]["joint"], names), "learner": learner}
