"""Running a job's chunks and merging them, in an order that depends on the job alone."""

import math
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from itertools import islice
from typing import Final, Protocol, TypeVar

from exactloo.base.column import Array
from exactloo.base.scratch import scratch
from exactloo.runtime.options import Options

Partial = TypeVar("Partial")

_POLL_SECONDS: Final = 0.1


class Job(Protocol[Partial]):
    """One round of an engine's work. It is picklable, and its chunks are safe to run twice and at once."""

    @property
    def chunks(self) -> int: ...

    @property
    def compiled(self) -> bool:
        """Whether chunks run as machine code, which threads speed up and which Ctrl-C does not reach."""

    def run(self, chunk: int, halt: Array) -> Partial:
        """One chunk's result. If `halt[0]` is set it should return soon, with anything."""

    def merge(self, earlier: Partial, later: Partial) -> Partial: ...


def chunks_for(nanoseconds: int) -> int:
    """How many chunks to cut so much work into.

    Each costs a quarter of a millisecond to start, and threads idle for up to one at the end. The square
    root balances the two, and a power of two divides evenly among most numbers of threads. No chunk is
    meant to take over half a second.
    """
    balanced = math.isqrt(nanoseconds // 250_000)
    return max(1 << balanced.bit_length() >> 1, nanoseconds // 500_000_000, 1)


class Runner:
    """Runs the rounds of one call."""

    def __init__(self, options: Options, report: Callable[[float], object]) -> None:
        self.options, self._report, self._done, self._stage = options, report, 0.0, 1.0

    @contextmanager
    def stage(self, share: float) -> Iterator[None]:
        """Inside, shares are of this share of the work."""
        done, outer = self._done, self._stage
        self._stage *= share
        yield
        self._done, self._stage = done + outer * share, outer
        self._report(min(self._done, 1.0))

    def run(self, job: Job[Partial], share: float = 1) -> Partial:
        """The merged result of a round that is this share of the work."""
        # Merged in pairs, like the carries of a binary counter: few results wait, and rounding stays small.
        waiting: list[Partial] = []
        with closing(self._threaded(job) if job.compiled else self._in_turn(job)) as results:
            for done, result in enumerate(results, 1):
                for _ in range((done & -done).bit_length() - 1):
                    result = job.merge(waiting.pop(), result)
                waiting.append(result)
                self._report(min(self._done + self._stage * share * done / job.chunks, 1.0))
        self._done += self._stage * share
        result = waiting.pop()
        while waiting:
            result = job.merge(waiting.pop(), result)
        return result

    def _in_turn(self, job: Job[Partial]) -> Generator[Partial]:
        halt = scratch(1)
        return (job.run(chunk, halt) for chunk in range(job.chunks))

    def _threaded(self, job: Job[Partial]) -> Generator[Partial]:
        halt, workers = scratch(1), min(self.options.workers, job.chunks)
        pool = ThreadPoolExecutor(workers, "exactloo")
        try:
            submitted = (pool.submit(job.run, chunk, halt) for chunk in range(job.chunks))
            pending: deque[Future[Partial]] = deque(islice(submitted, 4 * workers))
            while pending:
                if wait([pending[0]], _POLL_SECONDS).done:  # On Windows, a wait without end ignores Ctrl-C.
                    pending.extend(islice(submitted, 1))
                    yield pending.popleft().result()
        finally:
            halt[0] = 1
            pool.shutdown(cancel_futures=True)
