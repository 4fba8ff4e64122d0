"""The learners that are contrived for the lower bounds of Kearns and Ron. They see small samples only."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import lru_cache
from itertools import combinations
from typing import Any, ClassVar, Final

import numpy as np

from exactloo.base.column import Array
from exactloo.base.counting import choose
from exactloo.base.errors import ExactlooError
from exactloo.base.exact import to_flag, to_integer
from exactloo.base.text import count_text, counted
from exactloo.model.learners.hypotheses import check_size
from exactloo.model.learners.learner import Learner, LearnerSpec, Pointwise
from exactloo.model.problem import Problem

_FIT_NANOSECONDS: Final = 20_000


@dataclass(frozen=True)
class Contrived(Learner):
    """A symmetric, deterministic rule with two labels, written for one domain and one class."""

    _kind: ClassVar[str]

    @property
    @abstractmethod
    def points(self) -> int: ...

    @property
    def hypotheses(self) -> Array:
        """The table `[hypothesis, point]`. By default, all functions."""
        return np.arange(2**self.points)[:, None] >> np.arange(self.points) & 1

    @abstractmethod
    def _labels(self, counts: Array) -> Array:
        """The fit on `counts[point, label]`, as the label of each point."""

    def _described(self) -> dict[str, Any]:
        return {"kind": self._kind, **asdict(self)}

    def _on(self, problem: Problem, exact: bool = True) -> LearnerSpec:
        if problem.shape != (self.points, 2):
            raise ExactlooError(
                f"{self} needs {count_text(self.points)} points and 2 labels, but the problem has "
                f"{counted(problem.shape[0], 'point')} and {problem.shape[1]} labels"
            )
        rule = _Remembering(self._labels, self.points)
        return LearnerSpec(
            rule,
            Pointwise(problem.shape),
            nanoseconds=2,
            compilable=False,
            training=lambda _: _FIT_NANOSECONDS,
        )


class _Remembering:
    def __init__(self, labels: Callable[[Array], Array], points: int) -> None:
        self.labels, self.known = labels, lru_cache(2**26 // (400 + 24 * points))(self._fitted)

    def fit(self, counts: Array, block: int, weights: Array) -> int:
        return self.known(np.asarray(counts, np.int64).tobytes())[block]

    def _fitted(self, content: bytes) -> list[int]:
        return list(map(int, self.labels(np.frombuffer(content, np.int64).reshape(-1, 2))))


@dataclass(frozen=True)
class Switches(Contrived):
    """KR-Thm5.2. The target on even sizes, and on odd sizes the fit whose switches are furthest left.

    The grid has d + 1 runs of r points. The two anchors come after it.
    """

    d: int
    r: int
    anchors: bool

    _kind = "switches"

    def __post_init__(self) -> None:
        d, r = to_integer(self.d, "d", 1), to_integer(self.r, "r", 1)
        vars(self).update(d=d, r=r, anchors=to_flag(self.anchors, "anchors"))
        check_size(self.points, self.points)

    @property
    def points(self) -> int:
        return (self.d + 1) * self.r + 2 * self.anchors

    @property
    def target(self) -> Array:
        """On the grid."""
        return np.arange((self.d + 1) * self.r) // self.r % 2

    @property
    def hypotheses(self) -> Array:
        """At most d switches on the grid, and the label 1 on one anchor."""
        grid, ends = np.arange(len(self.target)), ([1, 0], [0, 1]) if self.anchors else ([],)
        check_size(len(ends) * sum(choose(len(grid), n) for n in range(self.d + 1)), self.points)
        places = (chosen for n in range(self.d + 1) for chosen in combinations(grid, n))
        rows = (np.searchsorted(chosen, grid, "right") % 2 for chosen in places)
        return np.array([[*row, *end] for row in rows for end in ends])

    def _labels(self, counts: Array) -> Array:
        labels, odd = self.target, counts.sum() % 2
        if odd:
            labels, start = np.zeros_like(labels), 0
            for x in np.flatnonzero(counts[: len(labels)].any(axis=1)).tolist():
                labels[start:], start = counts[x].argmax(), x + 1
        return np.append(labels, [odd, 1 - odd]) if self.anchors else labels


@dataclass(frozen=True)
class Cancelling(Contrived):
    """Against KR-Thm5.3. At sizes of this parity a constant, and otherwise the indicator of one point."""

    parity: int

    _kind = "cancelling"

    def __post_init__(self) -> None:
        vars(self).update(parity=to_integer(self.parity, "parity") % 2)

    @property
    def points(self) -> int:
        return 2

    def _labels(self, counts: Array) -> Array:
        odd = _sum_of_points(counts) % 2
        return np.full(2, 1 - odd) if counts.sum() % 2 == self.parity else np.asarray(np.arange(2) == odd)


@dataclass(frozen=True)
class CancellingErm(Contrived):
    """Against KR-Thm5.3. It is 0 on the sample, and the sum of the sample's points decides the rest."""

    _kind = "cancelling_erm"

    @property
    def points(self) -> int:
        return 16

    def _labels(self, counts: Array) -> Array:
        stripes = np.arange(self.points) * (counts.sum() == 1)
        return np.where(counts.any(axis=1), 0, (stripes + _sum_of_points(counts)) % 2)


@dataclass(frozen=True)
class Rotation(Contrived):
    """KR-Thm5.4. Half of a circle of n points gets the label 1, turned by the sum of the sample's points."""

    n: int

    _kind = "rotation"

    def __post_init__(self) -> None:
        vars(self).update(n=to_integer(self.n, "n", 2))
        check_size(self.n, self.n)

    @property
    def points(self) -> int:
        return self.n

    @property
    def hypotheses(self) -> Array:
        return np.array([self._turned(t) for t in range(self.n)])

    def _labels(self, counts: Array) -> Array:
        return self._turned(_sum_of_points(counts))

    def _turned(self, t: int) -> Array:
        return 2 * ((t + np.arange(self.n)) % self.n) < self.n


def _sum_of_points(counts: Array) -> int:
    return int(np.arange(len(counts)) @ counts.sum(axis=1))
