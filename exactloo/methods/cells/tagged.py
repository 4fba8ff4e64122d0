"""Moments as the chances that one or two tagged examples are got wrong.

`true`, `train` and every estimator are averages of a fit's loss on an example. Examples are exchangeable, so
the product of two such averages has only a few kinds of term.
"""

from collections.abc import Iterator
from fractions import Fraction
from itertools import product
from typing import NamedTuple

from exactloo.methods.shared.method import Refusal
from exactloo.model.request import Request
from exactloo.model.schemes import Holdout, KFold, LeaveOneOut
from exactloo.model.statistics import (
    TRAINING_ERROR,
    TRUE_ERROR,
    Statistic,
)

Kind = tuple[int, bool]
"""All that matters of a test in a block of its own: `own`, and whether it sees its example."""


class Test(NamedTuple):
    """A fit, and the tagged example, 0 or 1, that it is tested on."""

    example: int
    sees: tuple[int, ...] = ()
    """The tagged examples that it is trained on."""
    own: int = 0
    """How many untagged examples it is trained on that the other fit is not."""

    @property
    def kind(self) -> Kind:
        return self.own, self.example in self.sees


class Failure(NamedTuple):
    """The event that two tests fail. Both fits are trained on `common` untagged examples."""

    common: int
    one: Test
    other: Test
    one_fit: bool = False
    """Whether the fits share their coins too."""


class Folds(NamedTuple):
    """So many disjoint folds of one size. A mistake in one adds `fold_weight` to the estimate."""

    number: int
    size: int
    fold_weight: Fraction


def folds_of(request: Request) -> list[Folds]:
    """The estimator's folds, if the request has one."""
    scheme, m = request.scheme, request.m
    if scheme is None:
        return []
    if isinstance(scheme, LeaveOneOut):
        return [Folds(m, 1, Fraction(1, m))]
    if isinstance(scheme, Holdout):
        return [Folds(1, scheme.n, Fraction(1, scheme.n))]
    if not isinstance(scheme, KFold) or scheme.reads_labels:
        raise Refusal("it needs an estimator whose folds are disjoint and do not depend on the labels")
    size, larger = divmod(m, scheme.k)
    kinds = (larger, size + 1), (scheme.k - larger, size)
    return [
        Folds(count, n, Fraction(scheme.weight_of_fold(n, m), scheme.total_weight(m)))
        for count, n in kinds
        if count
    ]


def expansion(request: Request, *statistics: Statistic) -> dict[Failure, Fraction]:
    """The mean of one statistic, or of a product of two in their declared order, as a sum of chances."""
    m, folds = request.m, folds_of(request)
    terms = _mean(m, folds, *statistics) if len(statistics) == 1 else _product(m, folds, *statistics)
    weights: dict[Failure, Fraction] = {}
    for weight, failure in terms:
        if weight:
            weights[failure] = weights.get(failure, 0) + weight
    return weights


def _mean(m: int, folds: list[Folds], statistic: Statistic) -> Iterator[tuple[Fraction, Failure]]:
    if statistic == TRUE_ERROR:
        yield Fraction(1), Failure(m, Test(0), Test(0), True)
    elif statistic == TRAINING_ERROR:
        yield Fraction(1), Failure(m - 1, Test(0, (0,)), Test(0, (0,)), True)
    else:
        for count, size, fold_weight in folds:
            yield count * size * fold_weight, Failure(m - size, Test(0), Test(0), True)


def _product(
    m: int, folds: list[Folds], one: Statistic, other: Statistic
) -> Iterator[tuple[Fraction, Failure]]:
    if one == TRUE_ERROR:
        yield Fraction(1), Failure(m, Test(0), Test(1), True)
    elif one == TRAINING_ERROR and other == TRUE_ERROR:
        yield Fraction(1), Failure(m - 1, Test(0, (0,)), Test(1, (0,)), True)
    elif one == TRAINING_ERROR:
        yield Fraction(1, m), Failure(m - 1, Test(0, (0,)), Test(0, (0,)), True)
        yield Fraction(m - 1, m), Failure(m - 2, Test(0, (0, 1)), Test(1, (0, 1)), True)
    elif other == TRUE_ERROR:
        for count, size, fold_weight in folds:
            yield count * size * fold_weight, Failure(m - size, Test(0), Test(1, (0,), size - 1))
    elif other == TRAINING_ERROR:
        for count, size, fold_weight in folds:
            # The training example is the held-out one, another of its fold, or outside the fold.
            each = count * size * fold_weight / m
            yield each, Failure(m - size, Test(0), Test(0, (0,), size - 1))
            yield each * (size - 1), Failure(m - size, Test(0), Test(1, (0, 1), size - 2))
            yield each * (m - size), Failure(m - size - 1, Test(0, (1,)), Test(1, (0, 1), size - 1))
    else:
        for count, size, fold_weight in folds:
            yield count * size * fold_weight**2, Failure(m - size, Test(0), Test(0), True)
            yield count * size * (size - 1) * fold_weight**2, Failure(m - size, Test(0), Test(1), True)
        for first, second in product(folds, repeat=2):
            a, b = sorted((first.size, second.size))
            pairs = first.number * (second.number - (first is second)) * a * b
            failure = Failure(m - a - b, Test(0, (1,), b - 1), Test(1, (0,), a - 1))
            yield pairs * first.fold_weight * second.fold_weight, failure
