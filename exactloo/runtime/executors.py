"""Who runs a job's chunks: threads, another process's executor, or a Dask cluster."""

import pickle
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from typing import Any, Final

from exactloo.base.arrays import scratch
from exactloo.base.errors import ExactlooError
from exactloo.runtime.job import Job
from exactloo.runtime.options import Options

AHEAD: Final = 4
"""Blocks for each worker that are sent and not yet merged. That bounds the memory that results take."""

_POLL_SECONDS: Final = 0.1
_LARGE_PICKLE: Final = 2**17


def results_of(job: Job[Any], start: int, options: Options) -> Generator[tuple[Any, int]]:
    """From this chunk on and in order: the result of each block, and its number of chunks."""
    executor, left = options.executor, job.chunks - start
    if executor is not None and job.chunks > 1 and left:  # A job of one chunk is too short to send.
        if isinstance(executor, ThreadPoolExecutor):
            return _Threads(job, executor, options.workers).results(start)
        kind = _Processes if isinstance(executor, Executor) else _Cluster
        return kind(job, executor, options.workers).results(start)
    if job.compiled and left:
        return _threaded(job, start, min(options.workers, left))
    halt = scratch(1)
    return ((job.run(chunk, halt), 1) for chunk in range(start, job.chunks))


def block_seconds(workers: int) -> float:
    """How long a block should take. A task costs milliseconds, and all pass through one client."""
    return min(max(0.5, workers / 200), 5)


def _threaded(job: Job[Any], start: int, workers: int) -> Generator[tuple[Any, int]]:
    with ThreadPoolExecutor(workers, "exactloo") as pool:
        yield from _Threads(job, pool, workers).results(start)


class _Dispatcher(ABC):
    def __init__(self, job: Job[Any], executor: Any, workers: int) -> None:
        self.job, self.executor = job, executor
        self.workers: int = getattr(executor, "_max_workers", workers)

    def results(self, start: int) -> Generator[tuple[Any, int]]:
        pending: deque[tuple[Any, int]] = deque()
        try:
            while pending or start < self.job.chunks:
                while start < self.job.chunks and len(pending) < AHEAD * self.workers:
                    size = self.block_size(start)
                    pending.append((self.submit(range(start, start + size)), size))
                    start += size
                yield self.result(*pending[0]), pending.popleft()[1]
        except BaseException:
            self.stop([future for future, _ in pending])
            raise

    def block_size(self, start: int) -> int:
        return 1

    @abstractmethod
    def submit(self, block: range) -> Any: ...

    def result(self, future: Future[Any], chunks: int) -> Any:
        while not future.done():
            wait([future], _POLL_SECONDS)  # On Windows, a wait without end ignores Ctrl-C.
        return future.result()

    def stop(self, futures: list[Any]) -> None:
        for future in futures:
            future.cancel()


class _Threads(_Dispatcher):
    def __init__(self, job: Job[Any], executor: Any, workers: int) -> None:
        super().__init__(job, executor, workers)
        self.halt = scratch(1)

    def submit(self, block: range) -> Any:
        return self.executor.submit(self.job.run, block.start, self.halt)

    def stop(self, futures: list[Any]) -> None:
        self.halt[0] = 1
        super().stop(futures)


class _Processes(_Dispatcher):
    def __init__(self, job: Job[Any], executor: Any, workers: int) -> None:
        from exactloo.runtime import serialization

        super().__init__(job, executor, workers)
        self.serialization, self.token = serialization, serialization.new_token()
        self.seconds: deque[float] = deque(maxlen=16)
        """Of a chunk, in the latest blocks."""
        try:
            self.pickled: Any = serialization.pickled_with_code(job)
        except Exception as error:
            raise ExactlooError(f"the learner or problem cannot be sent to workers: {error}") from error

    def block_size(self, start: int) -> int:
        if not self.seconds:
            return 1
        # Blocks shrink towards the end, so that workers finish together.
        share = (self.job.chunks - start) // (AHEAD * self.workers)
        most = min(int(block_seconds(self.workers) / max(*self.seconds, 1e-6)), share, start & -start)
        return 1 << max(most, 1).bit_length() - 1

    def submit(self, block: range) -> Any:
        with _executor_errors():
            return self.executor.submit(self.serialization.work, self.token, self.pickled, block)

    def result(self, future: Any, chunks: int) -> Any:
        with _executor_errors():
            outcome = pickle.loads(self.fetch(future))
        if isinstance(outcome, Exception):
            raise outcome
        self.seconds.append(outcome[1] / chunks)
        return outcome[0]

    def fetch(self, future: Any) -> Any:
        return super().result(future, 1)


class _Cluster(_Processes):
    """Dask runs a lost block again by itself. Each is still merged once, since it has one future."""

    def __init__(self, job: Job[Any], executor: Any, workers: int) -> None:
        super().__init__(job, executor, workers)
        with _executor_errors():
            self._count_workers()
            if len(self.pickled) > _LARGE_PICKLE:  # Sent once. Scattered data would die with its worker.
                self.pickled = executor.submit(bytes, self.pickled, key=f"parcel-{self.token}")

    def submit(self, block: range) -> Any:
        arguments, key = (self.token, self.pickled, block), ("exactloo", self.token, block.start)
        with _executor_errors():
            return self.executor.submit(self.serialization.work, *arguments, key=key, fifo_timeout=0)

    def fetch(self, future: Any) -> Any:
        outcome = future.result()
        if time.monotonic() > self.counted + 1:
            self._count_workers()
        return outcome

    def stop(self, futures: list[Any]) -> None:
        with suppress(Exception):  # A scheduler that is gone must not hide the first error.
            self.executor.cancel(futures)
            self.executor.run(self.serialization.cancel, self.token, on_error="ignore")

    def _count_workers(self) -> None:
        self.workers, self.counted = max(sum(self.executor.nthreads().values()), 1), time.monotonic()


@contextmanager
def _executor_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise ExactlooError(f"the executor failed: {type(error).__name__}: {error}") from error
