"""Where a job's chunks run: on this thread, on others, in processes, or on Dask.

Wherever they run, `results_of` yields their results in order, so that the caller merges
them in one way. A thread is given one chunk at a time. Another process is given a batch
of chunks (see `PartialSums`), since each task that is sent there costs milliseconds.
"""

import pickle
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import (
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    ThreadPoolExecutor,
    wait,
)
from contextlib import contextmanager, suppress
from typing import Any, Final

from exactloo.base.arrays import scratch
from exactloo.base.errors import ExactlooError
from exactloo.runtime.job import Job
from exactloo.runtime.options import Options

BATCHES_AHEAD: Final = 4
"""At most this many batches for each worker are sent and not yet merged, which bounds
the results' memory."""

_POLL_SECONDS: Final = 0.1
_LARGE_PICKLE: Final = 2**17
"""Bytes. A larger job is sent to a cluster once, and not with each batch."""


def results_of(
    job: Job[Any], start: int, options: Options
) -> Generator[tuple[Any, int]]:
    """Run the chunks from `start` on, and yield each batch's result and size in order.

    Closing the generator cancels the rest. Without an executor, compiled chunks run on
    threads of our own. Chunks in Python run in the calling thread, since the GIL would
    let only one run at a time. So do all chunks if there are 0 workers.
    """
    executor = options.executor
    left = job.chunks - start
    # A job of one chunk is too short to send.
    if executor is not None and job.chunks > 1 and left:
        if isinstance(executor, ThreadPoolExecutor):
            return _ThreadDispatcher(job, executor, options.workers).results(start)
        kind = _ProcessDispatcher if isinstance(executor, Executor) else _DaskDispatcher
        return kind(job, executor, options.workers, options.call).results(start)
    if job.compiled and left and options.workers:
        return _on_own_threads(job, start, min(options.workers, left))
    halt = scratch(1)
    return ((job.run(chunk, halt), 1) for chunk in range(start, job.chunks))


def _batch_seconds(workers: int) -> float:
    """How long a batch should take."""
    # All tasks pass through one client, so more workers need longer ones.
    return min(max(0.5, workers / 200), 5)


def _on_own_threads(
    job: Job[Any], start: int, workers: int
) -> Generator[tuple[Any, int]]:
    with ThreadPoolExecutor(workers, "exactloo") as pool:
        yield from _ThreadDispatcher(job, pool, workers).results(start)


class _Dispatcher(ABC):
    """Keeps an executor supplied with batches, and collects their results in order.

    `workers` is used only if the executor does not tell how many it has.
    """

    def __init__(self, job: Job[Any], executor: Any, workers: int) -> None:
        self.job = job
        self.executor = executor
        self.workers: int = getattr(executor, "_max_workers", workers)

    def results(self, start: int) -> Generator[tuple[Any, int]]:
        pending: deque[tuple[Any, int]] = deque()
        chunks = self.job.chunks
        try:
            while pending or start < chunks:
                while start < chunks and len(pending) < BATCHES_AHEAD * self.workers:
                    size = self.batch_size(start)
                    future = self.submit(range(start, start + size))
                    pending.append((future, size))
                    start += size
                # It stays pending while it is awaited, so that Ctrl-C cancels it too.
                future, size = pending[0]
                result = self.result(future, size)
                pending.popleft()
                yield result, size
        except BaseException:
            self.stop([future for future, _ in pending])
            raise

    def batch_size(self, start: int) -> int:
        """The number of chunks in the batch that starts at this chunk."""
        return 1

    @abstractmethod
    def submit(self, batch: range) -> Any:
        """Start these chunks, and return their future."""

    def result(self, future: Future[Any], chunks: int) -> Any:
        """Wait for a batch of this many chunks, and return its merged result."""
        while not future.done():
            # On Windows, a wait without end ignores Ctrl-C.
            wait([future], _POLL_SECONDS)
        return future.result()

    def stop(self, futures: list[Any]) -> None:
        """Cancel the batches that are still pending."""
        for future in futures:
            future.cancel()


class _ThreadDispatcher(_Dispatcher):
    """Threads share the job itself, and one flag that halts their running chunks."""

    def __init__(self, job: Job[Any], executor: Any, workers: int) -> None:
        super().__init__(job, executor, workers)
        self.halt = scratch(1)

    def submit(self, batch: range) -> Any:
        with _executor_errors():
            return self.executor.submit(self.job.run, batch.start, self.halt)

    def result(self, future: Future[Any], chunks: int) -> Any:
        # Any other error is the chunk's own.
        with _executor_errors(BrokenExecutor, CancelledError):
            return super().result(future, chunks)

    def stop(self, futures: list[Any]) -> None:
        self.halt[0] = 1
        super().stop(futures)


class _ProcessDispatcher(_Dispatcher):
    """For any `Executor` but threads. It pickles the job, and times its batches."""

    def __init__(self, job: Job[Any], executor: Any, workers: int, call: str) -> None:
        # Only calls that need cloudpickle wait for its import.
        from exactloo.runtime import serialization

        super().__init__(job, executor, workers)
        self.serialization = serialization
        self.token = serialization.new_token(call)
        self.chunk_seconds: deque[float] = deque(maxlen=16)
        """The mean time of a chunk, in each of the latest batches."""
        try:
            self.pickled: Any = serialization.pickled_with_code(job)
        except Exception as error:
            raise ExactlooError(
                f"the learner or problem cannot be sent to workers: {error}"
            ) from error

    def batch_size(self, start: int) -> int:
        if not self.chunk_seconds:
            return 1
        in_time = int(_batch_seconds(self.workers) / max(*self.chunk_seconds, 1e-6))
        # Batches shrink towards the end, so that workers finish together.
        fair_share = (self.job.chunks - start) // (BATCHES_AHEAD * self.workers)
        # The size must be a power of two that divides `start`, and `start & -start` is
        # the largest of those.
        most = min(in_time, fair_share, start & -start)
        return 1 << (max(most, 1).bit_length() - 1)

    def submit(self, batch: range) -> Any:
        with _executor_errors():
            return self.executor.submit(
                self.serialization.run_batch, self.token, self.pickled, batch
            )

    def result(self, future: Any, chunks: int) -> Any:
        with _executor_errors():
            outcome = pickle.loads(self.fetch(future))
        if isinstance(outcome, Exception):
            raise outcome
        merged, seconds = outcome
        self.chunk_seconds.append(seconds / chunks)
        return merged

    def fetch(self, future: Any) -> Any:
        """Wait for the pickle that `serialization.run_batch` returns."""
        return super().result(future, 1)


class _DaskDispatcher(_ProcessDispatcher):
    """For a Dask `Client`, whose workers may come and go.

    They are counted again about once a second. Dask runs a lost batch again by itself.
    Each batch is still merged once, since it has one future.
    """

    def __init__(self, job: Job[Any], executor: Any, workers: int, call: str) -> None:
        super().__init__(job, executor, workers, call)
        with _executor_errors():
            self._count_workers()
            if len(self.pickled) > _LARGE_PICKLE:
                # As a task, which Dask can run again. Data from `scatter` would be lost
                # with their worker.
                self.pickled = executor.submit(
                    bytes, self.pickled, key=f"job-{self.token}"
                )

    def submit(self, batch: range) -> Any:
        arguments = (self.token, self.pickled, batch)
        key = ("exactloo", self.token, batch.start)
        with _executor_errors():
            return self.executor.submit(
                self.serialization.run_batch, *arguments, key=key, fifo_timeout=0
            )

    def fetch(self, future: Any) -> Any:
        outcome = future.result()
        if time.monotonic() > self.counted_at + 1:
            self._count_workers()
        return outcome

    def stop(self, futures: list[Any]) -> None:
        # A scheduler that is gone must not hide the first error.
        with suppress(Exception):
            self.executor.cancel(futures)
            self.executor.run(
                self.serialization.cancel_run, self.token, on_error="ignore"
            )

    def _count_workers(self) -> None:
        self.workers = max(sum(self.executor.nthreads().values()), 1)
        self.counted_at = time.monotonic()


@contextmanager
def _executor_errors(*kinds: type[Exception]) -> Iterator[None]:
    """Report a failure of the executor, such as a dead process, as our own error.

    If `kinds` are given, only errors of those kinds are the executor's.
    """
    caught = kinds or (Exception,)
    try:
        yield
    except caught as error:
        reason = str(error) or "it was shut down, or its tasks were cancelled"
        raise ExactlooError(
            f"the executor failed: {type(error).__name__}: {reason}. "
            "Give one that is running, or none"
        ) from error
