"""What the runtime runs, and the one order in which it merges results."""

from typing import Any, NamedTuple, Protocol, TypeVar

from exactloo.base.column import Array

Partial = TypeVar("Partial")


class Job(Protocol[Partial]):
    """One round of an engine's work. Its chunks are safe to run twice and at once.

    It pickles as plain data, and builds its tables again where it arrives. Its results are of the types
    that `packing` knows.
    """

    @property
    def chunks(self) -> int:
        """If this follows from an estimate, it must be a field of a dataclass: a checkpoint replaces it."""

    @property
    def compiled(self) -> bool:
        """Whether chunks run as machine code, which threads speed up and which Ctrl-C does not reach."""

    def run(self, chunk: int, halt: Array) -> Partial:
        """One chunk's result. If `halt[0]` is set it should return soon, with anything."""

    def merge(self, earlier: Partial, later: Partial) -> Partial:
        """It leaves both as they are."""


class PartialSums(NamedTuple):
    """The first chunks of a job, merged in pairs like the carries of a binary counter.

    So few results wait, and rounding stays small. A *block* is 2^k chunks that start at a multiple of 2^k.
    Its chunks are merged with each other before any other, so a worker can do that and change no bit.
    """

    done: int = 0
    waiting: tuple[Any, ...] = ()
    """One result for each binary digit 1 of `done`."""

    def plus(self, job: Job[Partial], result: Partial, chunks: int = 1) -> "PartialSums":
        """With the next block, which has so many chunks."""
        done, waiting = self.done + chunks, list(self.waiting)
        for _ in range((done & -done).bit_length() - chunks.bit_length()):
            result = job.merge(waiting.pop(), result)
        return PartialSums(done, (*waiting, result))

    def result(self, job: Job[Partial]) -> Partial:
        result: Partial = self.waiting[-1]
        for earlier in reversed(self.waiting[:-1]):
            result = job.merge(earlier, result)
        return result
