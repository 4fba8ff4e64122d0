"""Running a job's chunks and merging them, in an order that depends on the job alone."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import fields, is_dataclass, replace
from typing import Final, TypeVar

from exactloo.runtime.checkpoint import Checkpoint
from exactloo.runtime.crews import results_of
from exactloo.runtime.job import Job, Merged, Partial
from exactloo.runtime.options import Options
from exactloo.runtime.overrun import OverrunWarning

Value = TypeVar("Value")

_LARGE_CHECKPOINT: Final = 2**27
"""Beyond so many bytes, a round that took under `_QUICK_SECONDS` is run again rather than kept."""
_QUICK_SECONDS: Final = 10


def chunks_for(nanoseconds: int) -> int:
    """How many chunks to cut so much work into.

    Each costs a quarter of a millisecond to start, and threads idle for up to one at the end. The square
    root balances the two, and a power of two divides evenly among most numbers of threads. No chunk is
    meant to take over half a second.
    """
    balanced = math.isqrt(nanoseconds // 250_000)
    return max(1 << balanced.bit_length() >> 1, nanoseconds // 500_000_000, 1)


class Runner:
    """Runs the rounds of one call. A checkpoint knows them by their order, which the call must decide."""

    def __init__(
        self,
        options: Options,
        report: Callable[[float], object],
        checkpoint: Checkpoint | None = None,
        overrun: OverrunWarning | None = None,
    ) -> None:
        self.options, self._report, self._done, self._stage = options, report, 0.0, 1.0
        self._checkpoint, self._overrun, self._steps = checkpoint, overrun, [-1]

    @contextmanager
    def stage(self, share: float) -> Iterator[None]:
        """Inside, shares are of this share of the work."""
        done, outer = self._done, self._stage
        self._stage *= share
        yield
        self._done, self._stage = done + outer * share, outer
        self._report(min(self._done, 1.0))

    def kept(self, compute: Callable[[], Value]) -> Value:
        """A value that a checkpoint keeps in place of the rounds that led to it; see `packing`."""
        checkpoint, key = self._checkpoint, self._next_key()
        if checkpoint is not None and key in checkpoint:
            value: Value = checkpoint[key]
            return value
        self._steps.append(-1)
        try:
            value = compute()
        finally:
            steps = self._steps.pop() + 1
        if checkpoint is not None:
            checkpoint.put(key, value, instead_of=steps)
        return value

    def run(self, job: Job[Partial], share: float = 1, *, local: bool = False) -> Partial:
        """The merged result of a round that is this share of the work.

        A `local` job takes longer to send than to run, so it stays on this machine's threads.
        """
        options = replace(self.options, executor=None) if local else self.options
        checkpoint, key, start = self._checkpoint, self._next_key(), time.monotonic()
        merged = Merged()
        if checkpoint is not None and key in checkpoint:
            job, merged = _resumed(job, checkpoint, key)
        cut, kept = _cut_of(job), merged.done
        overrun = self._overrun if job.compiled else None
        if overrun:
            overrun.start_timing()
        try:
            with closing(results_of(job, merged.done, options)) as results:
                for result, chunks in results:
                    merged = merged.plus(job, result, chunks)
                    if checkpoint is not None and checkpoint.due and self._worth_keeping(start):
                        checkpoint.put(key, (cut, merged))
                        kept = merged.done
                    if overrun:
                        overrun.observe(share * merged.done / job.chunks)
                    self._report(min(self._done + self._stage * share * merged.done / job.chunks, 1.0))
        finally:
            if checkpoint is not None and merged.done > kept and self._worth_keeping(start):
                checkpoint.put(key, (cut, merged))
        self._done += self._stage * share
        return merged.result(job)

    def _worth_keeping(self, start: float) -> bool:
        small = self._checkpoint is not None and self._checkpoint.size < _LARGE_CHECKPOINT
        return small or time.monotonic() > start + _QUICK_SECONDS

    def _next_key(self) -> str:
        self._steps[-1] += 1
        return ".".join(map(str, self._steps))


def _cut_of(job: Job[Partial]) -> tuple[str, int, bool]:
    """What tells, given the request, what each chunk covers and in which numbers."""
    return type(job).__name__, job.chunks, job.compiled


def _resumed(job: Job[Partial], checkpoint: Checkpoint, key: str) -> tuple[Job[Partial], Merged]:
    """The job in as many chunks as the checkpoint's, whose release may have had other estimates."""
    cut, state = checkpoint[key]
    if job.chunks != cut[1] and is_dataclass(job) and "chunks" in (field.name for field in fields(job)):
        job = replace(job, chunks=cut[1])
    if _cut_of(job) != cut:
        raise checkpoint.refusal("is of a run on another device, or in another arithmetic")
    return job, Merged(*state)
