"""What the runtime runs, and the one order in which it merges results.

A *job* is cut into numbered *chunks*, which can run independently. Their results are
merged into one, mostly by adding. Addition of floats is not associative, so the order
of merging decides the last bits. Here it depends on the number of chunks alone, so any
number of threads, a cluster and a resumed run all give the same bits.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeVar

from exactloo.base.column import Array

Partial = TypeVar("Partial")
"""The result of one chunk, or the merged result of several."""


class Job(Protocol[Partial]):
    """Work that a method hands to `Runner.run`, such as one pass of an enumeration.

    Chunks may run at the same time and in any order, and a chunk may run twice, as when
    a worker is lost. A job that is sent to other processes should pickle as little
    data, and build its tables again where it arrives. Its results must be of the types
    that `checkpoint.packed` takes.
    """

    @property
    def chunks(self) -> int:
        """The number of chunks.

        If it follows from a cost estimate, the job must be a dataclass with this as a
        field. A later release may estimate differently, so a resumed run replaces the
        field with the number in the checkpoint.
        """

    @property
    def compiled(self) -> bool:
        """Whether chunks run as machine code.

        Such chunks release the GIL, so they are run on threads. They cannot see Ctrl-C,
        so they must watch `halt`.
        """

    def run(self, chunk: int, halt: Array) -> Partial:
        """The result of the chunk with this number, from 0.

        Another thread sets `halt[0]` to cancel the job. This should then return soon,
        and its result is not used.
        """

    def merge(self, earlier: Partial, later: Partial) -> Partial:
        """The result of two adjacent stretches of chunks together.

        It must not change its arguments. After a checkpoint, a result that was a named
        tuple arrives as a plain tuple.
        """


@dataclass(frozen=True)
class RangeJob:
    """Chunks of independent items. The result lists what `compute` gave for each."""

    compute: Callable[[range, Array], Any]
    items: int
    chunks: int
    compiled: bool

    def run(self, chunk: int, halt: Array) -> list[Any]:
        start = self.items * chunk // self.chunks
        stop = self.items * (chunk + 1) // self.chunks
        return [self.compute(range(start, stop), halt)]

    def merge(self, earlier: list[Any], later: list[Any]) -> list[Any]:
        return earlier + later


class PartialSums(NamedTuple):
    """The results of a job's first chunks, merged in pairs as in a binary counter.

    After 7 chunks three sums are waiting: of chunks 0 to 3, of 4 and 5, and of 6. The
    eighth chunk merges them all. So only about log2(chunks) results are held, and each
    term is rounded only about as many times.

    >>> class Brackets:
    ...     def merge(self, earlier, later):
    ...         return f"({earlier} {later})"
    >>> job = Brackets()
    >>> sums = PartialSums()
    >>> for chunk in range(7):
    ...     sums = sums.plus(job, str(chunk))
    >>> sums.waiting
    ('((0 1) (2 3))', '(4 5)', '6')
    >>> sums.result(job)
    '(((0 1) (2 3)) ((4 5) 6))'

    A *batch* is 2^k consecutive chunks that start at a multiple of 2^k. Its chunks are
    merged with each other before any other. So a worker can merge a whole batch and
    send back one result, and no bit changes.
    """

    done: int = 0
    """The number of chunks that have been added."""
    waiting: tuple[Any, ...] = ()
    """One merged result for each binary digit 1 of `done`, the earliest chunks
    first."""

    def plus(
        self, job: Job[Partial], result: Partial, chunks: int = 1
    ) -> "PartialSums":
        """These sums, with the result of the next batch of so many chunks added."""
        done = self.done + chunks
        waiting = list(self.waiting)
        # `n & -n` is the lowest set bit of n.
        carries = (done & -done).bit_length() - chunks.bit_length()
        for _ in range(carries):
            result = job.merge(waiting.pop(), result)
        return PartialSums(done, (*waiting, result))

    def result(self, job: Job[Partial]) -> Partial:
        """All that is waiting, merged into one result."""
        result: Partial = self.waiting[-1]
        for earlier in reversed(self.waiting[:-1]):
            result = job.merge(earlier, result)
        return result
