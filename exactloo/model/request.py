"""A request: one checked, frozen value that says what to compute. `runtime.options` says how to run it.

Every call turns its arguments into requests, and a method is given nothing else. From the names of the
quantities, a request derives the fits to make on a sample (`scheme`) and the whole numbers to record of them
(`statistics`). A method finds the joint distribution of those numbers, and `values` turns them into the
quantities.

>>> import numpy as np
>>> import exactloo as xl
>>> request = Request.checked(xl.Problem.coin("1/3"), xl.Majority(), 4, "loo-true")
>>> request.scheme
LeaveOneOut()
>>> held_out, true = request.statistics
>>> request.denominator(held_out), request.denominator(true)
(4, 3)

On a sample with 2 held-out mistakes, whose fit is wrong on cells of weight 1, the value is 2/4 - 1/3:

>>> (column,) = request.values({held_out: np.array([2]), true: np.array([1])})
>>> column.numerators.tolist(), column.denominator
([2], 12)
"""

import reprlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

from exactloo.base.arrays import listed
from exactloo.base.column import Array, Column
from exactloo.base.errors import ExactlooError, TooFewExamples
from exactloo.base.exact import to_flag, to_integer
from exactloo.base.text import count_text, counted
from exactloo.jit.first_use import Compilation
from exactloo.model.learners.learner import Learner, LearnerSpec, warn_of_order
from exactloo.model.problem import Cell, Problem, cells_of
from exactloo.model.quantities import Quantity, quantity_named
from exactloo.model.schemes import Change, HeldOut, KFold, LeaveOneOut, Scheme
from exactloo.model.statistics import Examples, Statistic


@dataclass(frozen=True)
class Request:
    """The joint distribution of some quantities, over the samples of m examples from a problem.

    Make one with `Request.checked`, since the constructor checks nothing.
    """

    problem: Problem
    learner: Learner
    m: int
    of: str | tuple[str, ...]
    """The names of the quantities. The result's outcomes are numbers for a string, and tuples for a tuple."""
    exact: bool
    """Whether probabilities are fractions. If not, they are floats."""
    class_sizes: tuple[int, ...] | None
    """If given, the sample is conditioned on having these numbers of examples of each label."""
    position: int
    """The position of the example that a `Change` removes or replaces. By default, the last."""

    @classmethod
    def checked(
        cls,
        problem: Problem,
        learner: Learner,
        m: int,
        of: str | Iterable[str],
        *,
        exact: bool = True,
        class_sizes: Iterable[int] | None = None,
        position: int | None = None,
    ) -> "Request":
        """The request of a call, or an error that names the argument at fault."""
        check_pair(problem, learner)
        names, m = _checked_names(of), to_integer(m, "m")
        for name in names:
            if m < (least := quantity_named(name).least_m):
                raise TooFewExamples(f"m must be at least {least} for {name!r}, not {m}")
        position = m - 1 if position is None else to_integer(position, "position")
        if position >= m:
            raise ExactlooError(f"position counts from 0, so it must be less than m = {count_text(m)}")
        sizes = None if class_sizes is None else _checked_sizes(class_sizes, problem, m)
        of = of if isinstance(of, str) else names
        request = cls(problem, learner, m, of, to_flag(exact, "exact"), sizes, position)
        _ = request.scheme  # Raises unless the quantities share a scheme that is defined on such samples.
        for statistic in request.statistics:
            if len(statistic.table) not in (0, len(problem.labels)):
                raise ExactlooError(
                    f"{', '.join(names)} needs {len(statistic.table)} labels, but the problem has "
                    f"{len(problem.labels)}"
                )
        if request.spec.squared:  # Making the spec also checks the learner against the problem.
            _check_squared(names)
        if problem._order_guessed and request.spec.uses_point_order:
            warn_of_order(learner, problem)
        return request

    @property
    def names(self) -> tuple[str, ...]:
        """`of`, always as a tuple."""
        return (self.of,) if isinstance(self.of, str) else self.of

    @cached_property
    def quantities(self) -> tuple[Quantity, ...]:
        return tuple(map(quantity_named, self.names))

    @cached_property
    def scheme(self) -> Scheme | None:
        """The one scheme that the quantities share, in its simplest form. None if they need only f."""
        schemes = {scheme: name for name in self.names if (scheme := self._scheme_of(name))}
        if len(schemes) > 1:
            one, another, *_ = schemes.values()
            raise ExactlooError(
                f"{one!r} and {another!r} need different fits or scores, so ask for them in separate calls; "
                "'true' and 'train' go with any quantity"
            )
        return next(iter(schemes), None)

    def _scheme_of(self, name: str) -> Scheme | None:
        scheme = quantity_named(name).scheme
        try:
            return scheme.on(self.m, self.class_sizes) if isinstance(scheme, HeldOut) else scheme
        except ExactlooError as error:
            raise type(error)(f"{name!r} {error}") from None

    @cached_property
    def statistics(self) -> tuple[Statistic, ...]:
        """The whole numbers that are recorded of each sample.

        A method packs them into one integer, the *key*, whose digits are in this order.
        """
        return tuple(sorted({statistic for quantity in self.quantities for statistic in quantity.statistics}))

    @property
    def counts_mistakes(self) -> bool:
        """Whether every loss is 1 for a mistake and 0 otherwise, as the methods with a shortcut need."""
        return not any(statistic.table for statistic in self.statistics)

    @property
    def needs_f(self) -> bool:
        """Whether anything asked for depends on f, the fit on the whole sample."""
        return any(statistic.examples is not Examples.HELD_OUT for statistic in self.statistics)

    def denominator(self, statistic: Statistic) -> int:
        """The total weight of a statistic's examples, which turns its sum into a mean.

        It is 1 for the one fresh example, and for a count of points, which stays a count.
        """
        if statistic.examples is Examples.HELD_OUT:
            assert isinstance(self.scheme, HeldOut)
            return self.scheme.total_weight(self.m)
        totals = {
            Examples.SAMPLE: self.m,
            Examples.SHARED: self.m - 1,
            Examples.POPULATION: self.problem.total,
        }
        return totals.get(statistic.examples, 1)

    def values(self, sums: Mapping[Statistic, Array]) -> list[Column]:
        """A column of values for each quantity, given an array for each statistic. A row is one outcome."""
        return [
            quantity.value(*(Column(sums[each], self.denominator(each)) for each in quantity.statistics))
            for quantity in self.quantities
        ]

    @property
    def least_m(self) -> int:
        """The size of the smallest sample on which all the quantities are defined."""
        schemes = [quantity.scheme for quantity in self.quantities if isinstance(quantity.scheme, HeldOut)]
        needed = [scheme.least_m(len(self.class_sizes or ())) for scheme in schemes]
        return max(*needed, *(quantity.least_m for quantity in self.quantities), 0)

    @property
    def training_sizes(self) -> set[int]:
        """The sizes of the training sets that are fitted."""
        scheme, m = self.scheme, self.m
        sizes = {m} if self.needs_f else set()
        if isinstance(scheme, Change):
            sizes.add(m if scheme.replaces else m - 1)
        elif scheme:  # Folds differ in size by at most 1, so each has the mean size, rounded down or up.
            tests, folds = scheme.tests(m), scheme.fits(m)
            sizes |= {m - tests // folds, m - (tests + folds - 1) // folds}
        return sizes

    @cached_property
    def cells(self) -> list[Cell]:
        """The (point, label) pairs of positive probability, with their weights."""
        return cells_of(self.problem)

    @cached_property
    def spec(self) -> LearnerSpec:
        """All that the methods know of the learner."""
        return self.learner._on(self.problem, self.exact)

    def compilation(self, kernel: str, python_nanoseconds: int) -> Compilation | None:
        """This request's need of a kernel's machine code, which is the same for all sizes and probabilities.

        None for a user's rule. Its kernel is compiled in every process, so its plan counts compiling already.
        """
        spec, scheme = self.spec, self.scheme or LeaveOneOut()
        if spec.compile_rule:
            return None
        two_folds = isinstance(scheme, KFold) and scheme.k == 2  # These have a visitor of their own.
        classes = type(spec.rule).__name__, type(scheme).__name__, two_folds
        variant = kernel, *classes, self.exact, spec.most_tied == 1, self.counts_mistakes
        return Compilation(repr(variant), python_nanoseconds)

    def __getstate__(self) -> dict[str, Any]:
        """Only the fields are pickled. The cached properties may hold compiled code, and are made again."""
        return {field.name: getattr(self, field.name) for field in fields(self)}


def check_pair(problem: object, learner: object) -> None:
    """Refuse anything but a problem and a learner."""
    if not isinstance(problem, Problem):
        raise ExactlooError(f"problem must be a Problem, such as Problem.coin(), not {reprlib.repr(problem)}")
    if not isinstance(learner, Learner):
        hint = "; wrap an estimator in Sklearn" if hasattr(learner, "predict") else ""
        if callable(learner) and not isinstance(learner, type):
            hint = "; wrap a rule in CountRule or SequenceRule"
        raise ExactlooError(
            f"learner must be a learner, such as Majority(), not {reprlib.repr(learner)}{hint}"
        )


def _checked_names(of: str | Iterable[str]) -> tuple[str, ...]:
    names = (of,) if isinstance(of, str) else tuple(listed(of, "of", "a quantity's name or a list of names"))
    if not names:
        raise ExactlooError("of names no quantity")
    for name in names:
        quantity_named(name)
        if names.count(name) > 1:
            raise ExactlooError(f"of names {name!r} twice")
    return names


def _check_squared(names: Iterable[str]) -> None:
    """Refuse the quantities that are not computed under squared loss."""
    known = "loo", "train", "true", "deviation", "loo-true", "train-true", "error_jump", "error_change"
    for name in names:
        if name not in known:
            raise ExactlooError(f"LeastSquares does not support {name!r}; choose from {', '.join(known)}")


def _checked_sizes(class_sizes: Iterable[int], problem: Problem, m: int) -> tuple[int, ...]:
    given = listed(class_sizes, "class_sizes", "a list with one size for each label")
    sizes = tuple(to_integer(size, f"class_sizes[{y}]") for y, size in enumerate(given))
    if len(sizes) != len(problem.labels):
        raise ExactlooError(
            f"class_sizes has {counted(len(sizes), 'size')}, but the problem has {len(problem.labels)} labels"
        )
    if sum(sizes) != m:
        raise ExactlooError(f"class_sizes sum to {count_text(sum(sizes))}, but m is {count_text(m)}")
    for y, size in enumerate(sizes):
        if size and not any(row[y] for row in problem.weights):
            raise ExactlooError(f"class_sizes[{y}] is {count_text(size)}, but label {y} has probability 0")
    return sizes
