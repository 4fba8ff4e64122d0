"""What a learner may offer for samples with many distinct rows."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeAlias, runtime_checkable

from exactloo.base.column import Array
from exactloo.jit.compiling import compiled
from exactloo.model.schemes import HeldOut

Rows: TypeAlias = tuple[Array, Array]
"""The points and the labels of some examples."""


class Fits(NamedTuple):
    """Some fits on parts of one sample."""

    examples: int
    """The size of the sample."""
    labels: int
    number: int
    """How many fits there are."""
    absent: int
    """The examples that the fits lack, in all."""
    asked: int
    """The predictions that they make, in all."""
    leave_one_out: bool = False
    """Whether each fit lacks one example, and is asked only about that."""


class Updater(Protocol):
    """A record that follows a training set as examples leave it and come back.

    Each thread has its own. For each sample, a kernel calls `start_sample`. For each
    fit it then calls `count_example` to take examples away, `start_fit`, `fit_by` for
    each block, and `count_example` to put the examples back. `counts[point, label]` is
    always the training set.
    """

    def start_sample(self, counts: Array, xs: Array, ys: Array) -> None:
        """The training set is now the whole of this sample."""

    def count_example(self, x: int, y: int, copies: int) -> None:
        """Add copies of one of the sample's examples, or take some away."""

    def start_fit(self, counts: Array, asked: Array) -> None:
        """Get ready to predict at these points, which may repeat."""

    def fit_by(self, rule: Any, counts: Array, block: int, weights: Array) -> int:
        """What `rule.fit(counts, block, weights)` does."""


class Plain(NamedTuple):
    """The `Updater` that keeps nothing, and asks the rule."""

    unused: int = 0

    @compiled
    def start_sample(self, counts: Array, xs: Array, ys: Array) -> None:
        pass

    @compiled
    def count_example(self, x: int, y: int, copies: int) -> None:
        pass

    @compiled
    def start_fit(self, counts: Array, asked: Array) -> None:
        pass

    @compiled
    def fit_by(self, rule: Any, counts: Array, block: int, weights: Array) -> int:
        winner: int = rule.fit(counts, block, weights)
        return winner


class Updating(Protocol):
    """The form of a learner that has an `Updater`."""

    def updater(self, examples: int, labels: int, leave_one_out: bool) -> Updater:
        """One for a thread. The arguments are as in `Fits`."""

    def steps(self, fits: Fits, typical: Array) -> float:
        """The nanoseconds of the fits in machine code, on counts like `typical`."""


class Batched(NamedTuple):
    """The form of a learner that runs as Python, and predicts many rows at once."""

    predict: Callable[[Array, Array], Array]
    """`predict(rows, asked)` fits on the points `rows[0]` with the labels `rows[1]`,
    and gives its label at each of the points that are asked."""


class Selecting(NamedTuple):
    """The form of a learner that refits the first of its parts with the least error."""

    by: HeldOut | None
    """The estimator of that error, or None for the training error."""


@runtime_checkable
class Squaring(Protocol):
    """The form of a learner with squared loss, for samples that share their points.

    A loss is a fraction, given as a numerator and a denominator.
    """

    def total_loss(self, trained: Rows, tested: Rows) -> tuple[Any, Any]:
        """Of one fit, on all the tested examples together."""

    def left_out_losses(self, sample: Rows) -> list[tuple[Any, Any]]:
        """Their sum is m times the leave-one-out error."""

    def nanoseconds(self, fits: Fits) -> tuple[int, int]:
        """The time of these fits that all samples share, and that for each."""

    def bits(self, fits: Fits) -> int:
        """About the length of the denominator of the sum of these fits' losses."""


ByRows: TypeAlias = Updating | Batched | Selecting | Squaring
