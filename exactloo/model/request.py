"""A request: one checked, frozen value that says what to compute. `runtime.options`
says how to run it.

Every call turns its arguments into requests, and a method is given nothing else. From
the names of the quantities, a request derives the fits to make on a sample (`scheme`)
and the whole numbers to record of them (`statistics`). A method finds the joint
distribution of those numbers, and `values` turns them into the quantities.

>>> import numpy as np
>>> import exactloo as xl
>>> request = Request.checked(xl.Problem.coin("1/3"), xl.Majority(), 4, "loo-true")
>>> request.scheme
LeaveOneOut()
>>> held_out, true = request.statistics
>>> request.denominator(held_out), request.denominator(true)
(4, 3)

On a sample with 2 held-out mistakes, whose fit is wrong on cells of weight 1, the value
is 2/4 - 1/3:

>>> (column,) = request.values({held_out: np.array([2]), true: np.array([1])})
>>> column.numerators.tolist(), column.denominator
([2], 12)
"""

import reprlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, Final, Literal, TypeAlias

import numpy as np

from exactloo.base.arrays import listed
from exactloo.base.column import Array, Column
from exactloo.base.errors import ExactlooError, TooFewExamples
from exactloo.base.exact import to_flag, to_integer
from exactloo.base.text import count_text, counted
from exactloo.jit.first_use import Compilation
from exactloo.model.definitions import Definitions
from exactloo.model.learners.composite import Composite
from exactloo.model.learners.joint import joint_spec
from exactloo.model.learners.learner import (
    Learner,
    LearnerSpec,
    Listed,
    check_learner,
    refuse_unstated_order,
)
from exactloo.model.learners.several import Learners, Several, as_learner
from exactloo.model.problem import Cell, Problem, cells_of, classes_of
from exactloo.model.quantities import Quantity
from exactloo.model.quantity_names import operands_of
from exactloo.model.sample import Sample, Source, problem_of
from exactloo.model.schemes import (
    Bootstrap,
    Change,
    HeldOut,
    KFold,
    LeaveOneOut,
    Scheme,
)
from exactloo.model.scores import ERROR, Score, Scoring
from exactloo.model.statistics import ESTIMATES, Examples, Statistic, Term

ClassSizes: TypeAlias = Iterable[int] | Literal["proportional"] | None

_MOST_DRAWN: Final = 10**9
"""A larger sample would be no more typical."""
_RESAMPLE: Final = "to draw from the rows' own distribution, make them a Problem, as by Problem.from_data"


@dataclass(frozen=True)
class Request:
    """The joint distribution of some quantities, over the samples of m examples from a
    problem.

    Make one with `Request.checked`, since the constructor checks nothing.
    """

    problem: Problem
    learner: Learner
    m: int
    of: str | tuple[str, ...]
    """The names of the quantities. The result's outcomes are numbers for a string, and
    tuples for a tuple."""
    exact: bool
    """Whether probabilities are fractions. If not, they are floats."""
    class_sizes: tuple[int, ...] | None
    """If given, the sample is conditioned on having these numbers of examples of each
    label."""
    position: int
    """The position of the example that a `Change` removes or replaces. By default, the
    last."""
    score: Score = ERROR
    sample: Sample | None = None
    """If given, the examples are this sample's rows. `problem` is then the distribution
    of one row, and `class_sizes` are the sample's."""

    @classmethod
    def checked(
        cls,
        source: Source,
        learner: Learners,
        m: int | None,
        of: str | Iterable[str],
        *,
        exact: bool = True,
        class_sizes: ClassSizes = None,
        scoring: Scoring | Score = "error",
        position: int | None = None,
        to_run: bool = True,
    ) -> "Request":
        """The request of a call, or an error that names the argument at fault.

        Unless the request is `to_run`, its learners are not tried on the problem.
        """
        problem, sample, m = checked_source(source, m)
        learner = as_learner(learner)
        names = _checked_names(of)
        for name in names:
            if m < (
                least := max(
                    operand.definition.least_m for operand in operands_of(name)
                )
            ):
                raise TooFewExamples(
                    f"m must be at least {least} for {name!r}, not {m}"
                )
        position = m - 1 if position is None else to_integer(position, "position")
        if position >= m:
            raise ExactlooError(
                f"position counts from 0, so it must be less than m = {count_text(m)}"
            )
        sizes = checked_sizes(class_sizes, source, m)
        score = Score.checked(scoring, problem.labels)
        of = of if isinstance(of, str) else names
        request = cls(
            problem,
            learner,
            m,
            of,
            to_flag(exact, "exact"),
            sizes,
            position,
            score,
            sample,
        )
        if sample:
            _check_on_sample(request)
        # This raises unless the quantities go together.
        for statistic in request.statistics:
            if len(statistic.table) not in (0, len(problem.labels)):
                raise ExactlooError(
                    f"{', '.join(names)} needs {len(statistic.table)} labels, but the "
                    f"problem has {len(problem.labels)}"
                )
        if to_run:
            _check_learners(request)
        return request

    @property
    def source(self) -> Source:
        """The problem or the sample, as the user gave it."""
        return self.sample or self.problem

    @property
    def is_permuted(self) -> bool:
        """Whether the labels of a given sample are dealt to its rows at random."""
        return self.sample is not None and self.sample.is_permuted

    @property
    def names(self) -> tuple[str, ...]:
        """`of`, always as a tuple."""
        return (self.of,) if isinstance(self.of, str) else self.of

    @cached_property
    def _definitions(self) -> Definitions:
        known = self.learner.names if isinstance(self.learner, Several) else ()
        return Definitions(
            self.names, known, self.score, self.m, self.class_sizes, self.problem
        )

    @property
    def quantities(self) -> tuple[Quantity, ...]:
        return self._definitions.quantities

    @cached_property
    def scheme(self) -> Scheme | None:
        """The scheme that the quantities share, in its simplest form. None if they need
        only f."""
        return self._definitions.scheme

    @property
    def bootstrap(self) -> Bootstrap | None:
        """The bootstrap that is made beside the scheme, if any."""
        return self._definitions.bootstrap

    @property
    def also_loo(self) -> bool:
        """Whether leave-one-out is made beside the scheme, which is then another
        estimator."""
        return any(
            statistic.examples is Examples.LEFT_OUT for statistic in self.statistics
        )

    def estimator(self, examples: Examples) -> HeldOut:
        """The scheme whose folds are these examples."""
        scheme = self.scheme if examples is Examples.HELD_OUT else LeaveOneOut()
        assert isinstance(scheme, HeldOut)
        return scheme

    @property
    def learners(self) -> list[Learner]:
        """Those that the quantities name."""
        if not isinstance(self.learner, Several):
            return [self.learner]
        return [self.learner.learners[place] for place in self.learner_places]

    @property
    def learner_places(self) -> list[int]:
        """The place of each of `learners` among all of the call's."""
        return self._definitions.learners

    @cached_property
    def statistics(self) -> tuple[Statistic, ...]:
        """The whole numbers that are recorded of each sample.

        A method packs them into one integer, the *key*, whose digits are in this order.
        """
        return tuple(
            sorted(
                {
                    statistic
                    for quantity in self.quantities
                    for statistic in quantity.statistics
                }
            )
        )

    @cached_property
    def counts_mistakes(self) -> bool:
        """Whether only one learner's mistakes are counted, as the methods with a
        shortcut need."""
        return all(statistic.counts_mistakes for statistic in self.statistics)

    @property
    def needs_f(self) -> bool:
        """Whether anything asked for depends on f, the fit on the whole sample."""
        return any(
            each.examples not in (*ESTIMATES, Examples.RESAMPLED)
            for each in self.statistics
        )

    def denominator(self, statistic: Statistic) -> int:
        """The total weight of a statistic's examples, which turns its sum into a mean.

        It is 1 for the one fresh example, and for a count of points, which stays a
        count.
        """
        if statistic.examples in ESTIMATES:
            return self.estimator(statistic.examples).total_weight(self.m)
        totals = {
            Examples.SAMPLE: self.m,
            Examples.SHARED: self.m - 1,
            Examples.POPULATION: self.problem.total,
        }
        return totals.get(statistic.examples, 1)

    def values(self, sums: Mapping[Statistic, Array | Column]) -> list[Column]:
        """A column of values for each quantity, given an array for each statistic. A
        row is one outcome.

        A statistic of folds or of resamples comes as a column of its means.
        """
        means = {
            each: found
            if isinstance(found := sums[each], Column)
            else Column(found, self.denominator(each))
            for each in self.statistics
        }
        return [
            quantity.value(*map(means.get, quantity.statistics))
            for quantity in self.quantities
        ]

    @property
    def least_m(self) -> int:
        """The size of the smallest sample on which all the quantities are defined."""
        definitions = [
            operand.definition for name in self.names for operand in operands_of(name)
        ]
        schemes = [
            each.scheme for each in definitions if isinstance(each.scheme, HeldOut)
        ]
        return max(
            *(s.least_m(classes_of(self.problem)) for s in schemes),
            *(d.least_m for d in definitions),
            0,
        )

    @property
    def training_sizes(self) -> set[int]:
        """The sizes of the training sets that are fitted."""
        scheme = self.scheme
        m = self.m
        sizes = {m} if self.needs_f or self.bootstrap else set()
        if isinstance(scheme, Change):
            sizes.add(m if scheme.replaces else m - 1)
        elif scheme:
            sizes |= {m - size for size in scheme.fold_sizes(m)}
        return sizes | {m - 1} if self.also_loo else sizes

    @cached_property
    def cells(self) -> list[Cell]:
        """The (point, label) pairs of positive probability, with their weights."""
        return cells_of(self.problem)

    @cached_property
    def specs(self) -> list[LearnerSpec]:
        """One for each of `learners`."""
        if isinstance(self.learner, Several):
            specs = [
                self.learner._member_on(place, self.problem, self.exact)
                for place in self.learner_places
            ]
        else:
            specs = [self.learner._on(self.problem, self.exact)]
        return list(map(self._with_whole_time, specs))

    def _with_whole_time(self, spec: LearnerSpec) -> LearnerSpec:
        if not spec.further_nanoseconds:
            return spec
        further = spec.further_nanoseconds(self._typical_counts)
        return replace(
            spec, nanoseconds=spec.nanoseconds + further, further_nanoseconds=None
        )

    @cached_property
    def _typical_counts(self) -> Array:
        """For cost estimates: `[point, label]` of one sample, the same in every run."""
        generator = np.random.default_rng(0)
        if self.sample:
            counts = np.array(self.sample.counts)
            if not self.is_permuted:
                return counts
            shares = counts.sum(axis=0) / self.m
            return generator.multinomial(counts.sum(axis=1), shares)
        total = self.problem.total
        chances = [weight / total for row in self.problem.weights for weight in row]
        drawn = generator.multinomial(min(self.m, _MOST_DRAWN), chances)
        return drawn.reshape(self.problem.shape)

    @cached_property
    def spec(self) -> LearnerSpec:
        """All that the methods know of the learners, which they fit as one."""
        whole = any(statistic.is_of_folds for statistic in self.statistics)
        if len(self.specs) == 1 and (
            not whole or isinstance(self.specs[0].candidates, Listed)
        ):
            return self.specs[0]
        # One coin of a `Listed` learner decides all points, which shows if a fit is
        # tested on several.
        has_shared_coins = any(
            isinstance(s.candidates, Listed) and s.most_tied != 1 for s in self.specs
        )
        whole |= has_shared_coins and (
            self.needs_f or self.scheme not in (None, LeaveOneOut())
        )
        tested = [
            isinstance(self.scheme, Change) or any(row) for row in self.problem.weights
        ]
        return joint_spec(self.specs, self.problem.shape, tested if whole else None)

    @property
    def is_ordered(self) -> bool:
        """Whether the order of the examples may matter to any learner."""
        return any(spec.ordered for spec in self.specs)

    def as_if_symmetric(self) -> "Request":
        """A copy to be costed, and never run, whose learners are taken to ignore the
        order of the sample."""
        copy = replace(self)
        # `specs` is a cached property, not a field, so `replace` cannot set it. This
        # fills its cache.
        vars(copy)["specs"] = [replace(spec, ordered=False) for spec in self.specs]
        return copy

    def compilation(self, kernel: str, python_nanoseconds: int) -> Compilation | None:
        """This request's need of a kernel's machine code, which is the same for all
        sizes and probabilities.

        None for a user's rule. Its kernel is compiled in every process, so its plan
        counts compiling already.
        """
        scheme = self.scheme or LeaveOneOut()
        specs = self.specs
        if any(spec.has_own_function for spec in specs):
            return None
        # These have a visitor of their own.
        two_folds = isinstance(scheme, KFold) and scheme.k == 2
        rules = [(spec.rule_classes, spec.most_tied == 1) for spec in specs]
        unusual = {
            (each.examples, each.is_of_folds)
            for each in self.statistics
            if not each.counts_mistakes
        }
        variant = (
            kernel,
            rules,
            type(scheme).__name__,
            two_folds,
            self.exact,
            sorted(unusual),
        )
        return Compilation(repr(variant), python_nanoseconds)

    def __getstate__(self) -> dict[str, Any]:
        """Only the fields are pickled. The cached properties may hold compiled code,
        and are made again."""
        return {field.name: getattr(self, field.name) for field in fields(self)}


def check_problem(problem: object) -> None:
    if isinstance(problem, Sample):
        raise ExactlooError(
            "this call needs a Problem, since a given sample has no true error; "
            f"{_RESAMPLE}"
        )
    if not isinstance(problem, Problem):
        raise ExactlooError(
            "problem must be a Problem, such as Problem.coin(), not "
            f"{reprlib.repr(problem)}"
        )


def checked_source(source: Source, m: object) -> tuple[Problem, Sample | None, int]:
    """The `problem`, `sample` and `m` of a request, from a call's arguments."""
    if not isinstance(source, Sample):
        check_problem(source)
        if m is None:
            raise ExactlooError("m is missing: a problem needs the size of its samples")
        return source, None, to_integer(m, "m")
    if isinstance(m, str | tuple | list):
        raise ExactlooError(
            f"m must be left out or be the number of rows; write of={reprlib.repr(m)}"
        )
    if m is not None and (size := to_integer(m, "m")) != source.m:
        raise ExactlooError(
            f"m is {count_text(size)}, but the sample has {counted(source.m, 'row')}; "
            f"leave m out, or {_RESAMPLE}"
        )
    return source._problem, source, source.m


def _check_learners(request: Request) -> None:
    """Making a spec also checks the learner against the problem."""
    for learner, spec in zip(request.learners, request.specs, strict=True):
        if isinstance(learner, Composite):
            learner._check_size(request.m)
        if spec.squared:
            _check_squared(request)
        if request.problem._order_guessed and spec.uses_point_order:
            refuse_unstated_order(learner, request.problem)


def _check_on_sample(request: Request) -> None:
    """Refuse the quantities that need examples from outside a given sample."""
    for name, quantity in zip(request.names, request.quantities, strict=True):
        changes = any(
            isinstance(operand.definition.scheme, Change)
            for operand in operands_of(name)
        )
        is_true = any(
            s.examples is Examples.POPULATION or s.term is Term.RISK
            for s in quantity.statistics
        )
        if changes or is_true:
            raise ExactlooError(
                "a given sample has no true error and no fresh examples, so it has no "
                f"{name!r}; {_RESAMPLE}"
            )


def check_pair(problem: object, learner: object) -> None:
    """Refuse anything but a problem and one learner."""
    check_problem(problem)
    check_learner(learner, "learner")


def _checked_names(of: str | Iterable[str]) -> tuple[str, ...]:
    names = (
        (of,)
        if isinstance(of, str)
        else tuple(listed(of, "of", "a quantity's name or a list of names"))
    )
    if not names:
        raise ExactlooError("of names no quantity")
    for name in names:
        operands_of(name)
        if names.count(name) > 1:
            raise ExactlooError(f"of names {name!r} twice")
    return names


def _check_squared(request: Request) -> None:
    """Refuse what is not computed under squared loss."""
    if isinstance(request.learner, Several) or request.score != ERROR:
        raise ExactlooError(
            "LeastSquares has a loss of its own, so it takes no scoring and no other "
            "learner"
        )
    known = (
        "loo",
        "train",
        "true",
        "deviation",
        "loo-true",
        "train-true",
        "error_jump",
        "error_change",
    )
    for name in request.names:
        if name not in known:
            raise ExactlooError(
                f"LeastSquares does not support {name!r}; choose from "
                f"{', '.join(known)}"
            )


def proportional_sizes(problem: Problem, m: int) -> tuple[int, ...]:
    """m times each label's probability, rounded by largest remainder. The earlier label
    wins a tie."""
    quotas = [
        Fraction(m * sum(column), problem.total)
        for column in zip(*problem.weights, strict=True)
    ]
    by_remainder = sorted(range(len(quotas)), key=lambda y: -(quotas[y] % 1))
    raised = set(by_remainder[: m - sum(map(int, quotas))])
    return tuple(int(quota) + (y in raised) for y, quota in enumerate(quotas))


def checked_sizes(
    class_sizes: ClassSizes, source: Source, m: int
) -> tuple[int, ...] | None:
    """A request's `class_sizes`, from a call's. A given sample always has its own."""
    problem = problem_of(source)
    if isinstance(source, Sample):
        if (
            class_sizes is not None
            and checked_sizes(class_sizes, problem, m) != source._class_sizes
        ):
            raise ExactlooError(
                f"the sample has the class sizes {source._class_sizes}; leave "
                "class_sizes out"
            )
        return source._class_sizes
    if class_sizes is None:
        return None
    if isinstance(class_sizes, str) and class_sizes == "proportional":
        return proportional_sizes(problem, m)
    given = listed(
        class_sizes,
        "class_sizes",
        "a list with one size for each label, or 'proportional'",
    )
    sizes = tuple(to_integer(size, f"class_sizes[{y}]") for y, size in enumerate(given))
    if len(sizes) != len(problem.labels):
        raise ExactlooError(
            f"class_sizes has {counted(len(sizes), 'size')}, but the problem has "
            f"{len(problem.labels)} labels"
        )
    if sum(sizes) != m:
        raise ExactlooError(
            f"class_sizes sum to {count_text(sum(sizes))}, but m is {count_text(m)}"
        )
    for y, size in enumerate(sizes):
        if size and not any(row[y] for row in problem.weights):
            raise ExactlooError(
                f"class_sizes[{y}] is {count_text(size)}, but label {y} has "
                "probability 0"
            )
    return sizes
