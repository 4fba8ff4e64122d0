"""Running a job's chunks and merging them, in an order that depends on the job alone."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import count
from typing import Any, Final, TypeVar

from exactloo.runtime.checkpoint import Checkpoint, Recipe
from exactloo.runtime.executors import results_of
from exactloo.runtime.job import Job, Partial, PartialSums
from exactloo.runtime.options import Options
from exactloo.runtime.progress import OverrunWarning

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
    """Runs the jobs of one call, reports their progress, and keeps their work in the call's checkpoint.

    Within a computation the checkpoint knows steps by their order, so the recipe must decide that order.
    """

    def __init__(
        self,
        options: Options,
        report: Callable[[float], object],
        checkpoint: Checkpoint | None = None,
        overrun: OverrunWarning | None = None,
    ) -> None:
        self.options, self._report, self._done, self._stage = options, report, 0.0, 1.0
        self._checkpoint, self._overrun = checkpoint, overrun
        self._step_keys = _step_keys("")

    @contextmanager
    def stage(self, share: float) -> Iterator[None]:
        """Within this block, shares of the work are parts of this share."""
        done, outer = self._done, self._stage
        self._stage *= share
        try:
            yield
        finally:
            self._done, self._stage = done + outer * share, outer
        self._report(min(self._done, 1.0))

    def computation(self, name: str, recipe: Recipe, compute: Callable[[], Value]) -> Value:
        """The result of a whole computation, from the checkpoint if it is there."""
        if self._checkpoint is not None:
            self._checkpoint.start(name, recipe)
        return self._kept(name, compute)

    def step(self, compute: Callable[[], Value]) -> Value:
        """A value on the way, which a checkpoint keeps in place of the jobs that led to it; see `packing`."""
        return self._kept(next(self._step_keys), compute)

    def run(self, job: Job[Partial], share: float = 1, *, local: bool = False) -> Partial:
        """The merged result of a job that is this share of the work.

        A `local` job takes longer to send than to run, so it stays on this machine's threads.
        """
        options = replace(self.options, executor=None) if local else self.options
        checkpoint, key, start = self._checkpoint, next(self._step_keys), time.monotonic()
        merged = PartialSums()
        if checkpoint is not None and key in checkpoint:
            state = checkpoint[key]
            merged = PartialSums(state["done"], state["sums"])
            if job.chunks != state["chunks"]:
                job = replace(job, chunks=state["chunks"])  # type: ignore[type-var]
        kept, overrun = merged.done, self._overrun if job.compiled else None
        if overrun:
            overrun.start_timing()
        try:
            with closing(results_of(job, merged.done, options)) as results:
                for result, chunks in results:
                    merged = merged.plus(job, result, chunks)
                    if checkpoint is not None and checkpoint.due and self._worth_keeping(start):
                        checkpoint.put(key, job_state(job.chunks, merged))
                        kept = merged.done
                    if overrun:
                        overrun.observe(share * merged.done / job.chunks)
                    self._report(min(self._done + self._stage * share * merged.done / job.chunks, 1.0))
        finally:
            if checkpoint is not None and merged.done > kept and self._worth_keeping(start):
                checkpoint.put(key, job_state(job.chunks, merged))
        self._done += self._stage * share
        return merged.result(job)

    def _kept(self, key: str, compute: Callable[[], Value]) -> Value:
        checkpoint = self._checkpoint
        if checkpoint is not None and key in checkpoint:
            value: Value = checkpoint[key]
            return value
        outer, self._step_keys = self._step_keys, _step_keys(key)
        try:
            value = compute()
        finally:
            self._step_keys = outer
        if checkpoint is not None:
            checkpoint.drop_steps(key)
            checkpoint.put(key, value)
        return value

    def _worth_keeping(self, start: float) -> bool:
        small = self._checkpoint is not None and self._checkpoint.size < _LARGE_CHECKPOINT
        return small or time.monotonic() > start + _QUICK_SECONDS


def job_state(chunks: int, merged: PartialSums) -> dict[str, Any]:
    """What a checkpoint keeps of a job that is cut into so many chunks."""
    return {"chunks": chunks, "done": merged.done, "sums": merged.waiting}


def _step_keys(within: str) -> Iterator[str]:
    return (f"{within}.{number}" for number in count())
