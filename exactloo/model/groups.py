"""The groups of quantities. A group names the fits to make on a sample, and what each is tested on.

Every group includes f, the fit on the whole sample. Positions count from 0.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, TypeAlias


class Fold(NamedTuple):
    """A fit on the sample without some positions, tested on them. Each mistake counts `worth` times."""

    positions: Sequence[int]
    worth: int = 1


class HeldOut(ABC):
    """An estimator: the worth of all mistakes on held-out examples, as a share of the most possible."""

    reads_labels: ClassVar[bool] = False
    """Whether the folds depend on the labels. If not, one list serves every sample of a size."""

    @abstractmethod
    def folds(self, ys: Sequence[int]) -> Iterator[Fold]:
        """The fits to make on a sample with these labels. Each trains on the other positions, in order."""

    @abstractmethod
    def fits(self, m: int) -> int:
        """The number of folds, without listing them."""

    @abstractmethod
    def tests(self, m: int) -> int:
        """The sum of the folds' sizes."""

    def worth(self, m: int) -> int:
        """The worth of a mistake on every example of every fold."""
        return self.tests(m)

    def least_m(self, classes: int) -> int:
        """A small size at which the estimator is defined, however the sample falls into so many classes."""
        return 1

    def on(self, m: int, class_sizes: Sequence[int] | None) -> "HeldOut":
        """The simplest estimator that equals this one on such samples, or an error that follows its name."""
        return self


@dataclass(frozen=True)
class LeaveOneOut(HeldOut):
    def folds(self, ys: Sequence[int]) -> Iterator[Fold]:
        return (Fold((position,)) for position in range(len(ys)))

    def fits(self, m: int) -> int:
        return m

    def tests(self, m: int) -> int:
        return m


@dataclass(frozen=True)
class Change:
    """f beside g, the fit on the sample with one example removed, or replaced by a fresh one."""

    replaces: bool

    def trained(self, m: int, position: int) -> list[int]:
        """The positions that g is fitted on, in order. Position m is the fresh example."""
        return [*range(position), *[m] * self.replaces, *range(position + 1, m)]


REMOVE_ONE, REPLACE_ONE = Change(replaces=False), Change(replaces=True)

Group: TypeAlias = HeldOut | Change
