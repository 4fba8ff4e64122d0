"""How to run a call, and the limits on its time and memory."""

import math
import os
import reprlib
import secrets
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import Any, Final, TypedDict

from exactloo.base.counting import seconds_of
from exactloo.base.errors import ExactlooError, TooLarge, unknown
from exactloo.base.exact import to_fraction, to_integer
from exactloo.base.output_files import to_path
from exactloo.base.spelling import caller, spelt
from exactloo.base.text import duration_text, fraction_text, size_text

MOST_BYTES: Final = 4 * 2**30
"""A job that is estimated to need more memory is refused, whatever the budget."""
DEFAULT_BUDGET: Final = Fraction(600)
"""Seconds of one core."""
CENTURY: Final = 100 * 31_557_600 * 10**9
"""Nanoseconds of one core. No budget or cluster gets through a longer job."""

DEVICES: Final = ("cpu", "cuda")

_FROM_SCIKIT_LEARN: Final = {
    "n_jobs": "workers",
    "n_permutations": "draws",
    "random_state": "seed",
}
"""Our names for the arguments of its `permutation_test_score`."""


class OptionArguments(TypedDict, total=False):
    """The options that every computing call takes."""

    workers: int | None
    """The number of threads. By default, the cores that this process may use."""
    executor: Any
    """A `concurrent.futures.Executor` or a Dask `Client` that runs the chunks, in place
    of our threads."""
    checkpoint: str | os.PathLike[str] | None
    """A file that keeps the work done, so that the same call resumes after it was
    stopped."""
    progress: bool | Callable[[float], object] | None
    """Whether to show a bar on long jobs (by default, on a terminal), or a function of
    the share done."""
    budget: float | None
    """A job estimated at more seconds of one core is refused. It is 600 by default, and
    None removes it."""
    device: str
    """Where to run: "cpu", or "cuda" for the counts method on an NVIDIA GPU."""


@dataclass(frozen=True)
class Options:
    """`OptionArguments` with their defaults. Make one with `Options.checked`."""

    workers: int
    executor: Any
    checkpoint: Path | None
    progress: bool | Callable[[float], object] | None
    budget: Fraction | None
    device: str
    call: str = field(default_factory=secrets.token_hex, compare=False)
    """A name for this call. A worker keeps a learner only for one call's jobs."""

    @classmethod
    def checked(cls, devices: tuple[str, ...] = ("cpu",), /, **given: Any) -> "Options":
        """The options of a call that can use these `devices`."""
        if "groups" in given:  # scikit-learn's calls take them.
            raise ExactlooError(
                "groups belong to the sample: make it by Sample.from_data(x, y, groups)"
            )
        known = list(OptionArguments.__annotations__)
        for name in given.keys() - known:
            raise unknown("option", name, known, _FROM_SCIKIT_LEARN.get(name))
        progress = given.get("progress")
        if not (progress is None or isinstance(progress, bool) or callable(progress)):
            raise ExactlooError(
                "progress must be True, False or a function, not "
                f"{reprlib.repr(progress)}"
            )
        if given.get("executor") is not None and given.get("device") == "cuda":
            raise ExactlooError(
                f"{spelt(device='cuda')} runs on the GPU of this process, so it takes "
                "no executor"
            )
        return cls(
            _checked_workers(given.get("workers")),
            _checked_executor(given.get("executor")),
            _checked_checkpoint(given.get("checkpoint")),
            progress,
            _checked_budget(given.get("budget", DEFAULT_BUDGET)),
            _checked_device(given.get("device", "cpu"), devices),
        )

    def allows(self, nanoseconds: int, memory: int) -> bool:
        """Whether this time on one core and these bytes are within the limits."""
        return nanoseconds <= self._most_nanoseconds and memory <= MOST_BYTES

    @cached_property
    def _most_nanoseconds(self) -> float:
        if self.budget is None:
            return math.inf
        return self.budget.numerator * 10**9 // self.budget.denominator

    def check_cost(
        self, job: str, nanoseconds: int, memory: int, ways_out: Iterable[str]
    ) -> None:
        """Raise `TooLarge` for a job that is over the budget or the memory limit.

        `job` names the job, as the subject of the message. `ways_out` are the remedies
        that the message offers. They are read only for a refusal, so a generator may
        take its time to find them.
        """
        if self.allows(nanoseconds, memory):
            return
        reasons = []
        ways = list(ways_out)
        if not self.allows(nanoseconds, 0):
            assert self.budget is not None
            time = duration_text(seconds_of(nanoseconds))
            budget = duration_text(float(self.budget))
            if not time.startswith("over"):
                time = f"about {time}"
            reasons.append(f"take {time} on one core, over the budget of {budget}")
        if memory > MOST_BYTES:
            reasons.append(
                f"need about {size_text(memory)}, over the limit of "
                f"{size_text(MOST_BYTES)}"
            )
        elif nanoseconds <= CENTURY:
            ways.append(larger_budget())
        advice = f". Ways out: {'; '.join(ways)}" if ways else ""
        raise TooLarge(f"{job} would {', and '.join(reasons)}{advice}")


def larger_budget() -> str:
    """The way out that is always open to a job that fits in memory."""
    none = "None" if caller() == "python" else "--budget none"
    return f"a larger budget ({none} removes it)"


def _checked_workers(given: Any) -> int:
    if given is not None:
        return to_integer(given, "workers", 1)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _checked_executor(given: Any) -> Any:
    if given is None or isinstance(given, Executor):
        return given
    # Whoever has one has imported Dask.
    client = getattr(sys.modules.get("distributed"), "Client", ())
    if isinstance(given, client) and not given.asynchronous:
        return given
    raise ExactlooError(
        "executor must be a concurrent.futures.Executor or a Dask Client that is not "
        f"asynchronous, not {reprlib.repr(given)}"
    )


def _checked_checkpoint(given: Any) -> Path | None:
    """A mistyped folder is refused before any work. Failures to write only warn."""
    if given is None:
        return None
    path = to_path(given, "checkpoint")
    if not os.path.isdir(path.parent):  # noqa: PTH112  Path's own may raise.
        raise ExactlooError(f"cannot write {path}: there is no folder {path.parent}")
    return path


def _checked_budget(given: Any) -> Fraction | None:
    if given is None or (isinstance(given, float) and given == math.inf):
        return None
    seconds = to_fraction(given, "budget")
    if seconds <= 0:
        raise ExactlooError(
            "budget must be more than 0 seconds, or None, not "
            f"{fraction_text(seconds, 40)}"
        )
    # So that it converts to a float, even in nanoseconds.
    return min(seconds, Fraction(10**290))


def _checked_device(given: Any, usable: tuple[str, ...]) -> str:
    if not isinstance(given, str) or given not in DEVICES:
        raise unknown("device", given, DEVICES)
    if given not in usable:
        raise ExactlooError(
            f"only distribution and plan take {spelt(device=given)}; this call runs on "
            "the CPU"
        )
    return given
