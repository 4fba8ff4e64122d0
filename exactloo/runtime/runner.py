"""Running the jobs of one call, with its progress and its checkpoint.

A method does not deal with threads, files or progress bars. It is given a `Runner`, and
hands it each `Job`. The work of a call nests like this:

    computation    the result for one request             `Runner.computation`
      step         optional: a value on the way to it     `Runner.step`
        job        numbered chunks, run and merged        `Runner.run`

A resumed call runs the same code from the start. Whatever the checkpoint holds is then
not done again: a finished computation or step returns at once, and a job goes on from
its first missing chunk.
"""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import count
from typing import Any, Final, TypeVar

from exactloo.base.column import Array
from exactloo.runtime.checkpoint import Checkpoint
from exactloo.runtime.executors import results_of
from exactloo.runtime.job import Job, Partial, PartialSums, RangeJob
from exactloo.runtime.options import Options
from exactloo.runtime.progress import OverrunWarning

Value = TypeVar("Value")

_LARGE_CHECKPOINT: Final = 2**27
"""Bytes. Once a checkpoint is this large, it takes no job that has run for less than
`_QUICK_SECONDS`. Such a job is simply run again on resuming."""
_QUICK_SECONDS: Final = 10


def chunks_for(nanoseconds: int) -> int:
    """The number of chunks for a job that would take one core this long.

    With n chunks, starting them takes n times 0.25 ms, and at the end threads idle for
    up to one n-th of the job. The square root balances the two. It is rounded down to a
    power of two, which divides evenly among most numbers of threads. A long job gets
    more chunks, so that none takes over half a second.

    The number of workers plays no part, since the chunks decide the last bits of a
    result.

    >>> chunks_for(10**5), chunks_for(10**9), chunks_for(3600 * 10**9)
    (1, 32, 7200)
    """
    balanced = math.isqrt(nanoseconds // 250_000)
    power_of_two = (1 << balanced.bit_length()) // 2
    return max(power_of_two, nanoseconds // 500_000_000, 1)


class Runner:
    """Runs the jobs of one call, reports their progress, and checkpoints their work.

    `report` is called with the share of the whole call that is done, from 0 to 1.

    The checkpoint knows the steps and jobs within a computation only by their order:
    "c.0", "c.1" and so on. So one recipe must always lead to the same steps and jobs,
    in the same order.
    """

    def __init__(
        self,
        options: Options,
        report: Callable[[float], object],
        checkpoint: Checkpoint | None = None,
        overrun: OverrunWarning | None = None,
    ) -> None:
        self.options = options
        self._report = report
        self._share_done = 0.0
        self._stage_share = 1.0
        self._checkpoint = checkpoint
        self._overrun = overrun
        self._step_keys = _step_keys("")

    @contextmanager
    def stage(self, share: float) -> Iterator[None]:
        """Declare that the `with` block is this share of the work around it.

        Stages nest, and the `share` of a job is a share of the innermost stage. So a
        method can report progress as if it were the whole call.
        """
        done = self._share_done
        outer = self._stage_share
        self._stage_share *= share
        try:
            yield
        finally:
            self._share_done = done + outer * share
            self._stage_share = outer
        self._report(min(self._share_done, 1.0))

    def apart(self) -> "Runner":
        """A runner without the checkpoint, for work that no recipe describes."""
        return Runner(self.options, lambda share: None)

    def report(self, share: float) -> None:
        """Say that this share of the current stage is done, for work that is no job."""
        self._report(min(self._share_done + self._stage_share * share, 1.0))

    def computation(
        self, name: str, recipe: dict[str, Any], compute: Callable[[], Value]
    ) -> Value:
        """`compute()`, unless the checkpoint has its result under this name.

        The checkpoint drops any partial sums that were made under the name by another
        recipe.
        """
        if self._checkpoint is not None:
            self._checkpoint.start(name, recipe)
        return self._remembered(name, compute)

    def step(self, compute: Callable[[], Value]) -> Value:
        """`compute()`, unless the checkpoint has its value.

        The checkpoint keeps the value in place of the jobs that led to it, so the value
        must be of the types that `checkpoint.packed` takes.
        """
        return self._remembered(next(self._step_keys), compute)

    def run(
        self,
        job: Job[Partial],
        share: float = 1,
        *,
        local: bool = False,
        brief: bool = False,
        most_threads: int | None = None,
    ) -> Partial:
        """Run a job's chunks, and return their merged result.

        The job is this share of the current stage. A `local` job takes longer to send
        than to run, so it stays on this machine even if there is an executor. A `brief`
        job would gain less from threads than it takes to start them. `most_threads` is
        for a job whose threads each need much memory.
        """
        options = replace(self.options, executor=None) if local else self.options
        if brief and options.executor is None:
            options = replace(options, workers=0)
        if most_threads is not None:
            options = replace(options, workers=min(options.workers, most_threads))
        checkpoint = self._checkpoint
        key = next(self._step_keys)
        start = time.monotonic()
        merged = PartialSums()
        if checkpoint is not None and key in checkpoint:
            state = checkpoint[key]
            merged = PartialSums(state["done"], state["sums"])
            if job.chunks != state["chunks"]:
                job = replace(job, chunks=state["chunks"])  # type: ignore[type-var]
        saved = merged.done
        overrun = self._overrun if job.compiled else None
        if overrun:
            overrun.start_timing()
        try:
            with closing(results_of(job, merged.done, options)) as results:
                for result, chunks in results:
                    merged = merged.plus(job, result, chunks)
                    if checkpoint and checkpoint.due and self._worth_keeping(start):
                        checkpoint.put(key, job_state(job.chunks, merged))
                        saved = merged.done
                    share_done = share * merged.done / job.chunks
                    if overrun:
                        overrun.observe(share_done)
                    self.report(share_done)
        finally:  # The chunks that are done are kept after an error or Ctrl-C too.
            if checkpoint and merged.done > saved and self._worth_keeping(start):
                checkpoint.put(key, job_state(job.chunks, merged))
        self._share_done += self._stage_share * share
        return merged.result(job)

    def over_ranges(
        self,
        compute: Callable[[range, Array], Value],
        items: int,
        nanoseconds: int,
        compiled: bool,
        share: float = 1,
    ) -> list[Value]:
        """`compute(some, halt)` for ranges that make up `range(items)`, as a local job.

        `nanoseconds` is the time of the whole stage, of which the job is this share.
        """
        chunks = chunks_for(int(nanoseconds * share))
        job = RangeJob(compute, items, min(chunks, items), compiled and chunks > 1)
        return self.run(job, share, local=True)

    def stepwise(
        self,
        advance: Callable[[int, Value], Value],
        state: Value,
        shares: Sequence[float],
    ) -> Value:
        """Replace the state by `advance(i, state)` for each i in turn.

        Step i is `shares[i]` of the current stage. The checkpoint keeps only a recent
        state, and nothing of the jobs that `advance` runs.
        """
        checkpoint = self._checkpoint
        key = next(self._step_keys)
        done = 0
        if checkpoint is not None and key in checkpoint:
            done, state = checkpoint[key]
        saved = done
        # One value, so that Ctrl-C cannot come between a state and its number.
        reached = done, state
        outer = self._step_keys
        self._checkpoint = None
        self._step_keys = _step_keys(key)
        try:
            for index, share in enumerate(shares):
                with self.stage(share):
                    if index == done:
                        reached = index + 1, advance(index, state)
                        done, state = reached
                if checkpoint and checkpoint.due and saved < done < len(shares):
                    checkpoint.put(key, reached)
                    saved = done
        except BaseException:  # The state is kept after an error or Ctrl-C too.
            if checkpoint is not None and done > saved:
                checkpoint.put(key, reached)
            raise
        finally:
            self._checkpoint = checkpoint
            self._step_keys = outer
        return state

    def _remembered(self, key: str, compute: Callable[[], Value]) -> Value:
        """The checkpoint's value, or else `compute()`, whose steps nest in the key."""
        checkpoint = self._checkpoint
        if checkpoint is not None and key in checkpoint:
            value: Value = checkpoint[key]
            return value
        outer = self._step_keys
        self._step_keys = _step_keys(key)
        try:
            value = compute()
        finally:
            self._step_keys = outer
        if checkpoint is not None:
            checkpoint.put(key, value)
        return value

    def _worth_keeping(self, start: float) -> bool:
        """Whether the checkpoint should take the sums of a job that began then."""
        if self._checkpoint and self._checkpoint.size < _LARGE_CHECKPOINT:
            return True
        return time.monotonic() > start + _QUICK_SECONDS


def job_state(chunks: int, merged: PartialSums) -> dict[str, Any]:
    """What a checkpoint keeps of a job: its number of chunks, and the sums so far."""
    return {"chunks": chunks, "done": merged.done, "sums": merged.waiting}


def _step_keys(within: str) -> Iterator[str]:
    return (f"{within}.{number}" for number in count())
