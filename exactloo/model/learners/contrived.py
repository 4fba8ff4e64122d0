"""Learners contrived to prove or refute the lower bounds of Kearns and Ron (KR).

`theory.constructions` pairs each with its problem, and docs/statements.md states the
theorems. The examples need only small samples, so these learners are written with NumPy
and are never compiled.
"""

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
from exactloo.model.learners.learner import (
    CACHE_BYTES,
    ENTRY_BYTES,
    Learner,
    LearnerSpec,
    Pointwise,
    Surcharge,
)
from exactloo.model.problem import Domain

_FIT_NANOSECONDS: Final = 20_000
"""The few calls of NumPy that fit one of these learners."""


@dataclass(frozen=True)
class Contrived(Learner):
    """A deterministic learner that ignores order, for two labels and fixed points.

    A subclass is a dataclass of its arguments, and defines `points` and `_labels`.
    """

    _kind: ClassVar[str]
    """The learner's name in `kinds.KINDS`."""

    @property
    @abstractmethod
    def points(self) -> int: ...

    @property
    def hypotheses(self) -> Array:
        """The theorem's class, as `[hypothesis, point]`: by default, all labellings."""
        return np.arange(2**self.points)[:, None] >> np.arange(self.points) & 1

    @abstractmethod
    def _labels(self, counts: Array) -> Array:
        """The fit on `counts[point, label]`, as the label of each point."""

    def _described(self) -> dict[str, Any]:
        return {"kind": self._kind, **asdict(self)}

    def _on(self, domain: Domain, exact: bool = True) -> LearnerSpec:
        if domain.shape != (self.points, 2):
            raise ExactlooError(
                f"{self} needs {count_text(self.points)} points and 2 labels, but the "
                f"problem has {counted(domain.shape[0], 'point')} and "
                f"{domain.shape[1]} labels"
            )
        rule = _CachedRule(self._labels, self.points)
        return LearnerSpec(
            rule,
            Pointwise(domain.shape),
            nanoseconds=2,  # Looking up a fit that is remembered.
            compilable=False,
            surcharge=Surcharge(each_training_set=lambda _: _FIT_NANOSECONDS),
        )


class _CachedRule:
    """The `Rule` of a function from counts to the labels of all points."""

    def __init__(self, labels: Callable[[Array], Array], points: int) -> None:
        self.labels = labels
        self.known = lru_cache(CACHE_BYTES // (ENTRY_BYTES + 24 * points))(self._fitted)

    def fit(self, counts: Array, block: int, weights: Array) -> int:
        return self.known(np.asarray(counts, np.int64).tobytes())[block]

    def _fitted(self, content: bytes) -> list[int]:
        counts = np.frombuffer(content, np.int64).reshape(-1, 2)
        return list(map(int, self.labels(counts)))


@dataclass(frozen=True)
class Switches(Contrived):
    """KR-Thm5.2: finds its target at even sizes, and switches too early at odd ones.

    The points are a *grid* of d + 1 runs of r points. The *target* labels the runs 0,
    1, 0, ... in turn, so it has d *switches*, or changes of label. On a training set of
    even size the learner returns the target. On one of odd size it returns the
    labelling that fits the examples and has each switch as far left as possible.

    That is ERM. With `anchors` it is not: two more points follow the grid, and whatever
    their examples say, they get the labels (0, 1) at even sizes and (1, 0) at odd
    sizes.
    """

    d: int
    r: int
    anchors: bool

    _kind = "switches"

    def __post_init__(self) -> None:
        d = to_integer(self.d, "d", 1)
        r = to_integer(self.r, "r", 1)
        vars(self).update(d=d, r=r, anchors=to_flag(self.anchors, "anchors"))
        check_size(self.points, self.points)

    @property
    def points(self) -> int:
        return (self.d + 1) * self.r + (2 if self.anchors else 0)

    @property
    def target(self) -> Array:
        """The true label of each point of the grid."""
        return np.arange((self.d + 1) * self.r) // self.r % 2

    @property
    def hypotheses(self) -> Array:
        """The labellings with at most d switches, counted from a 0 before the grid.

        With anchors, exactly one of the two gets the label 1.
        """
        grid = np.arange(len(self.target))
        ends = ([1, 0], [0, 1]) if self.anchors else ([],)
        switches = range(self.d + 1)
        labellings = sum(choose(len(grid), n) for n in switches)
        check_size(len(ends) * labellings, self.points)
        places = (chosen for n in switches for chosen in combinations(grid, n))
        rows = (np.searchsorted(chosen, grid, "right") % 2 for chosen in places)
        return np.array([[*row, *end] for row in rows for end in ends])

    def _labels(self, counts: Array) -> Array:
        labels = self.target
        odd = counts.sum() % 2
        if odd:
            labels = np.zeros_like(labels)
            start = 0
            # The label seen at x starts just after the previous point that has
            # examples.
            for x in np.flatnonzero(counts[: len(labels)].any(axis=1)).tolist():
                labels[start:] = counts[x].argmax()
                start = x + 1
        if self.anchors:
            return np.append(labels, [odd, 1 - odd])
        return labels


@dataclass(frozen=True)
class Cancelling(Contrived):
    """A counterexample to KR-Thm5.3, whose true error jumps up as often as down.

    There are two points. Let s be the sum of the training examples' points, mod 2. If
    the size of the training set has this `parity`, the fit is the constant 1 - s.
    Otherwise it gives the label 1 to the point s alone.
    """

    parity: int

    _kind = "cancelling"

    def __post_init__(self) -> None:
        vars(self).update(parity=to_integer(self.parity, "parity") % 2)

    @property
    def points(self) -> int:
        return 2

    def _labels(self, counts: Array) -> Array:
        odd = _sum_of_points(counts) % 2
        if counts.sum() % 2 == self.parity:
            return np.full(2, 1 - odd)
        return np.asarray(np.arange(2) == odd)


@dataclass(frozen=True)
class CancellingErm(Contrived):
    """A counterexample to KR-Thm5.3 at m = 2, on 16 points with the label 0.

    It is ERM over all labellings: the fit is 0 at each point that has examples. Let s
    be the sum of the training examples' points. Any other point x gets the label
    (x + s) mod 2 if there is just one example, and s mod 2 otherwise.
    """

    _kind = "cancelling_erm"

    @property
    def points(self) -> int:
        return 16

    def _labels(self, counts: Array) -> Array:
        stripes = np.arange(self.points) if counts.sum() == 1 else 0
        return np.where(counts.any(axis=1), 0, (stripes + _sum_of_points(counts)) % 2)


@dataclass(frozen=True)
class Rotation(Contrived):
    """KR-Thm5.4: the label 1 on half of a circle of n points, which examples turn.

    Let s be the sum of the examples' points. Point x gets the label 1 if
    (x + s) mod n < n / 2.
    """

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
    """The sum, over the examples, of the index of each one's point."""
    return int(np.arange(len(counts)) @ counts.sum(axis=1))
