"""A request: one checked, frozen value that says what to compute.

Every call turns its arguments into requests, and a method is given nothing else. From
the names of the quantities, a request derives the fits to make on a sample (`schemes`)
and the whole numbers to record of them (`statistics`). A method finds the joint
distribution of those numbers, and `values` turns them into the quantities.
`runtime.options` says how to run a request.

>>> import numpy as np
>>> import exactloo as xl
>>> request = Request.checked(xl.Problem.coin("1/3"), xl.Majority(), 4, "loo-true")
>>> request.schemes
(LeaveOneOut(),)
>>> held_out, true = request.statistics
>>> request.denominator(held_out), request.denominator(true)
(4, 3)

On a sample with 2 held-out mistakes, whose fit is wrong on cells of weight 1, the value
is 2/4 - 1/3:

>>> (column,) = request.values({held_out: np.array([2]), true: np.array([1])})
>>> column.numerators.tolist(), column.denominator
([2], 12)
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Final, Self, TypeVar

import numpy as np

from exactloo.base.arrays import listed
from exactloo.base.column import Array, Column
from exactloo.base.errors import ExactlooError, TooFewExamples
from exactloo.base.exact import to_flag, to_integer
from exactloo.base.text import count_text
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
from exactloo.model.problem import Cell, Domain, Problem, classes_in
from exactloo.model.quantities import Quantity
from exactloo.model.quantity_names import operands_of
from exactloo.model.sample import Sample, Source
from exactloo.model.samplings import (
    RESAMPLE,
    ClassSizes,
    InOrder,
    OnRows,
    Sampling,
    check_problem,
    in_order,
    sampling_of,
)
from exactloo.model.schemes import (
    Bootstrap,
    Change,
    HeldOut,
    KFold,
    LeaveOneOut,
    LeavePOut,
    Scheme,
    Split,
)
from exactloo.model.scores import ERROR, Score, Scoring
from exactloo.model.splits import CV, CrossValidation, Splitter, in_random_order
from exactloo.model.statistics import ESTIMATES, Examples, Statistic, Term

_Kind = TypeVar("_Kind", bound=Scheme)

_UNDER_SQUARED_LOSS: Final = (
    "loo",
    "train",
    "true",
    "deviation",
    "loo-true",
    "train-true",
    "error_jump",
    "error_change",
    "split",
    "split_mean",
)
"""The quantities that are defined for `LeastSquares`."""


@dataclass(frozen=True)
class Request:
    """The joint distribution of some quantities, over the samples of a sampling.

    Make one with `Request.checked`, since the constructor checks nothing.
    """

    sampling: Sampling
    learner: Learner
    of: str | tuple[str, ...]
    """The names of the quantities. The result's outcomes are numbers for a string, and
    tuples for a tuple."""
    exact: bool
    """Whether probabilities are fractions. If not, they are floats."""
    position: int
    """The position of the example that a `Change` removes or replaces. By default, the
    last."""
    score: Score = ERROR
    cv: CrossValidation | None = None
    """The estimator "split". With it, the rows of a given sample keep their order."""

    @classmethod
    def checked(
        cls,
        source: Source,
        learner: Learners,
        m: int | None,
        of: str | Iterable[str] | None,
        *,
        cv: CV = None,
        exact: bool = True,
        class_sizes: ClassSizes = None,
        scoring: Scoring | Score = "error",
        position: int | None = None,
        to_run: bool = True,
    ) -> "Request":
        """The request of a call, or an error that names the argument at fault.

        Without `of` it is for "loo", or with `cv` for "split_mean".
        Unless the request is `to_run`, its learners are not tried on the domain.
        """
        # If m is too small, the error says that, and not that class sizes miss it.
        m = sampling_of(source, m).m
        learner = as_learner(learner)
        if of is None:
            of = "loo" if cv is None else "split_mean"
        names = _checked_names(of)
        _check_least_m(names, m)
        position = _checked_position(position, m)
        sampling = sampling_of(source, m, class_sizes)
        score = Score.checked(scoring, source.labels)
        if not isinstance(of, str):
            of = names
        if cv is not None:
            cv = _checked_cv(cv, names, sampling)
            sampling = in_order(sampling)
        exact = to_flag(exact, "exact")
        request = cls(sampling, learner, of, exact, position, score, cv)
        if not sampling.has_population:
            _check_without_population(request)
        _check_statistics(request)
        if to_run:
            _check_learners(request)
        return request

    # The sample.

    @cached_property
    def m(self) -> int:
        """The number of examples."""
        return self.sampling.m

    @property
    def source(self) -> Source:
        """The problem or the sample, as the user gave it."""
        return self.sampling.source

    @property
    def domain(self) -> Domain:
        """The points and the labels."""
        return self.sampling.source

    @property
    def population(self) -> Problem:
        """The problem that true errors are measured on. The sampling must have one."""
        source = self.sampling.source
        assert self.sampling.has_population and isinstance(source, Problem)
        return source

    @cached_property
    def cells(self) -> list[Cell]:
        """The (point, label) pairs that can occur, with their weights."""
        return self.sampling.cells

    def on(self, source: Source) -> Self:
        """The same request on another source of the same kind, with the same sizes."""
        return replace(self, sampling=replace(self.sampling, source=source))

    # The fits.

    @cached_property
    def schemes(self) -> tuple[Scheme, ...]:
        """The schemes of the quantities, in their simplest forms. f needs none.

        First comes any one estimator or `Change`, then any leave-one-out beside that
        estimator, and last any `Bootstrap`.
        """
        return self._definitions.schemes

    @property
    def _split(self) -> HeldOut | None:
        return self.cv.scheme if self.cv else None

    def scheme_of(self, kind: type[_Kind] | tuple[type[_Kind], ...]) -> _Kind | None:
        """The first of the schemes that is of this class, or of one of these."""
        for scheme in self.schemes:
            if isinstance(scheme, kind):
                return scheme
        return None

    @cached_property
    def estimators(self) -> tuple[HeldOut, ...]:
        """The schemes that have folds. A second one is leave-one-out."""
        return tuple(scheme for scheme in self.schemes if isinstance(scheme, HeldOut))

    def estimator(self, examples: Examples) -> HeldOut:
        """The scheme whose folds are these examples."""
        return self.estimators[ESTIMATES.index(examples)]

    @property
    def needs_f(self) -> bool:
        """Whether anything asked for depends on f, the fit on the whole sample."""
        without_f = (*ESTIMATES, Examples.RESAMPLED)
        return any(each.examples not in without_f for each in self.statistics)

    @property
    def least_m(self) -> int:
        """The size of the smallest sample on which all the quantities are defined."""
        classes = classes_in(self.sampling.weights)
        least = 0
        for name in self.names:
            for _, definition, _ in operands_of(name, self._split):
                least = max(least, definition.least_m)
                if isinstance(definition.scheme, HeldOut):
                    least = max(least, definition.scheme.least_m(classes))
        return least

    @property
    def training_sizes(self) -> set[int]:
        """The sizes of the training sets that are fitted."""
        m = self.m
        sizes = set()
        if self.needs_f or self.scheme_of(Bootstrap):
            sizes.add(m)
        if change := self.scheme_of(Change):
            sizes.add(m if change.replaces else m - 1)
        for estimator in self.estimators:
            sizes |= estimator.training_sizes(m)
        return sizes

    # What is recorded of them.

    @property
    def names(self) -> tuple[str, ...]:
        """`of`, always as a tuple."""
        return (self.of,) if isinstance(self.of, str) else self.of

    @cached_property
    def _definitions(self) -> Definitions:
        known = self.learner.names if isinstance(self.learner, Several) else ()
        return Definitions(self.names, known, self.score, self.sampling, self._split)

    @property
    def quantities(self) -> tuple[Quantity, ...]:
        return self._definitions.quantities

    @property
    def weighs_beside_variance(self) -> bool:
        """See `Definitions.weighs_beside_variance`."""
        return self._definitions.weighs_beside_variance

    @cached_property
    def statistics(self) -> tuple[Statistic, ...]:
        """The whole numbers that are recorded of each sample.

        A method packs them into one integer, the *key*, whose digits are in this order.
        """
        needed: set[Statistic] = set()
        for quantity in self.quantities:
            needed.update(quantity.statistics)
        return tuple(sorted(needed))

    @cached_property
    def counts_mistakes(self) -> bool:
        """Whether only one learner's mistakes are counted, as most shortcuts need."""
        return all(statistic.counts_mistakes for statistic in self.statistics)

    def denominator(self, statistic: Statistic) -> int:
        """The total weight of a statistic's examples, which turns its sum into a mean.

        It is 1 for the one fresh example, and for a count of points, which stays a
        count.
        """
        examples = statistic.examples
        if examples in ESTIMATES:
            return self.estimator(examples).total_weight(self.m)
        if examples is Examples.SAMPLE:
            return self.m
        if examples is Examples.SHARED:
            return self.m - 1
        if examples is Examples.POPULATION:
            return self.population.total
        return 1

    def values(self, sums: Mapping[Statistic, Array | Column]) -> list[Column]:
        """A column of values for each quantity, given an array for each statistic.

        A row is one outcome. A statistic of folds or of resamples comes as a column of
        its means.
        """
        means = {}
        for statistic in self.statistics:
            found = sums[statistic]
            if not isinstance(found, Column):
                found = Column(found, self.denominator(statistic))
            means[statistic] = found
        return [
            quantity.value(*map(means.get, quantity.statistics))
            for quantity in self.quantities
        ]

    # The learners.

    @property
    def learners(self) -> list[Learner]:
        """The learners that the quantities name."""
        if not isinstance(self.learner, Several):
            return [self.learner]
        return [self.learner.learners[place] for place in self.learner_places]

    @property
    def learner_places(self) -> list[int]:
        """The place of each of `learners` among all of the call's."""
        return self._definitions.learners

    @cached_property
    def specs(self) -> list[LearnerSpec]:
        """One for each of `learners`."""
        if isinstance(self.learner, Several):
            specs = [
                self.learner._member_on(place, self.domain, self.exact)
                for place in self.learner_places
            ]
        else:
            specs = [self.learner._on(self.domain, self.exact)]
        return [spec.timed_on(lambda: self._typical_counts) for spec in specs]

    @cached_property
    def _typical_counts(self) -> Array:
        """For cost estimates: `[point, label]` of one sample, the same in every run."""
        return self.sampling.typical_counts(np.random.default_rng(0))

    @cached_property
    def spec(self) -> LearnerSpec:
        """All that the methods know of the learners, which they fit as one."""
        specs = self.specs
        scores_folds = any(statistic.is_of_folds for statistic in self.statistics)
        if self.sampling.keeps_order:
            scores_folds = False  # `methods/rows` gathers a fold point by point.
        has_one_block = isinstance(specs[0].candidates, Listed)
        if len(specs) == 1 and (has_one_block or not scores_folds):
            return specs[0]
        if not (scores_folds or self._shows_shared_coins):
            return joint_spec(specs, self.domain.shape, None)
        changes = self.scheme_of(Change) is not None
        tested = [changes or any(row) for row in self.sampling.weights]
        return joint_spec(specs, self.domain.shape, tested)

    @property
    def _shows_shared_coins(self) -> bool:
        """Whether a fit is tested on several points, all decided by one coin."""
        has_shared_coins = any(
            isinstance(spec.candidates, Listed) and spec.most_tied != 1
            for spec in self.specs
        )
        has_larger_tests = any(
            scheme != LeaveOneOut() and not isinstance(scheme, Bootstrap)
            for scheme in self.schemes
        )
        return has_shared_coins and (self.needs_f or has_larger_tests)

    @property
    def is_ordered(self) -> bool:
        """Whether the order of the examples may matter to any learner."""
        return any(spec.ordered for spec in self.specs)

    @property
    def sees_order(self) -> bool:
        """Whether the order of the examples may matter, to a learner or to a fold."""
        has_plain_folds = all(
            type(scheme) in (LeaveOneOut, LeavePOut) for scheme in self.estimators
        )
        return self.is_ordered or not has_plain_folds

    @cached_property
    def settled_cv(self) -> CrossValidation | None:
        """`cv`, with a splitter's one answer in its place if the labels never move."""
        cv = self.cv
        if cv and type(cv.scheme) is Splitter and isinstance(self.sampling, InOrder):
            return cv._replace(scheme=cv.scheme.folds_on(self.sampling.rows.ys))
        return cv

    def simplest(self) -> "Request":
        """A request with the same distribution, which more methods may serve."""
        if not self.cv:
            return self
        if self.settled_cv is not self.cv:
            return replace(self, cv=self.settled_cv)
        if self.is_ordered:
            return self
        if not self.sampling.keeps_order:
            scheme = in_random_order(self.cv.scheme, self.sampling)
            return replace(self, cv=self.cv._replace(scheme=scheme))
        if self.sees_order:
            return self
        return replace(self, sampling=sampling_of(self.source, None))

    def as_if_symmetric(self) -> "Request":
        """A copy whose learners are taken to ignore order. It is costed, never run."""
        copy = replace(self)
        # `specs` is a cached property, not a field, so `replace` cannot set it. This
        # fills its cache.
        vars(copy)["specs"] = [replace(spec, ordered=False) for spec in self.specs]
        return copy

    def compilation(self, kernel: str, python_nanoseconds: int) -> Compilation | None:
        """This request's need of a kernel's machine code.

        That code is the same for all sizes and probabilities. It is None for a user's
        rule, whose kernel is compiled in every process, as its plan counts already.
        """
        specs = self.specs
        if any(spec.has_own_function for spec in specs):
            return None
        scheme = self.scheme_of(HeldOut) or self.scheme_of(Change) or LeaveOneOut()
        # Two folds have a visitor of their own.
        two_folds = isinstance(scheme, KFold) and scheme.k == 2
        rules = [(spec.rule_classes, spec.most_tied == 1) for spec in specs]
        unusual = {
            (each.examples, each.is_of_folds)
            for each in self.statistics
            if not each.counts_mistakes
        }
        scheme_name = type(scheme).__name__
        if isinstance(self.sampling, OnRows):  # These have kernels of their own.
            kernel += " on rows"
        variant = (kernel, rules, scheme_name, two_folds, self.exact, sorted(unusual))
        return Compilation(repr(variant), python_nanoseconds)

    def __getstate__(self) -> dict[str, Any]:
        """Only the fields are pickled: cached properties may hold compiled code."""
        return {field.name: getattr(self, field.name) for field in fields(self)}


def check_pair(problem: object, learner: object) -> None:
    """Refuse anything but a problem and one learner."""
    check_problem(problem)
    check_learner(learner, "learner")


def _checked_names(of: str | Iterable[str]) -> tuple[str, ...]:
    if isinstance(of, str):
        of = [of]
    names = tuple(listed(of, "of", "a quantity's name or a list of names"))
    if not names:
        raise ExactlooError("of names no quantity")
    for name in names:
        operands_of(name)
        if names.count(name) > 1:
            raise ExactlooError(f"of names {name!r} twice")
    return names


def _checked_cv(cv: CV, names: Iterable[str], sampling: Sampling) -> CrossValidation:
    """Refuse a `cv` that no quantity uses, or beside an estimator with other folds."""
    summaries = set()
    for name in names:
        for _, definition, summary in operands_of(name):
            scheme = definition.scheme
            if isinstance(scheme, Split):
                summaries.add(summary)
            elif isinstance(scheme, HeldOut) and scheme != LeaveOneOut():
                raise ExactlooError(
                    f"{name!r} has folds of its own, so it cannot go with cv, whose "
                    "estimator is 'split'"
                )
    if not summaries:
        raise ExactlooError(
            "cv defines the estimator 'split', but no quantity uses it; ask for "
            "'split_mean' or 'split', or leave cv out"
        )
    is_pooled = not summaries.isdisjoint({"", "discordant"})
    return CrossValidation.checked(cv, sampling, is_pooled)


def _check_least_m(names: Iterable[str], m: int) -> None:
    for name in names:
        least = max(operand.definition.least_m for operand in operands_of(name))
        if m < least:
            raise TooFewExamples(f"m must be at least {least} for {name!r}, not {m}")


def _checked_position(position: object, m: int) -> int:
    if position is None:
        return m - 1
    place = to_integer(position, "position")
    if place >= m:
        raise ExactlooError(
            f"position counts from 0, so it must be less than m = {count_text(m)}"
        )
    return place


def _check_without_population(request: Request) -> None:
    """Refuse the quantities that need examples from outside the sample."""
    for name, quantity in zip(request.names, request.quantities, strict=True):
        schemes = [operand.definition.scheme for operand in operands_of(name)]
        changes = any(isinstance(scheme, Change) for scheme in schemes)
        is_true = any(
            statistic.examples is Examples.POPULATION or statistic.term is Term.RISK
            for statistic in quantity.statistics
        )
        if not (changes or is_true):
            continue
        lack = f"has no true error and no fresh examples, so it has no {name!r}"
        if isinstance(request.source, Sample):
            raise ExactlooError(f"a given sample {lack}; {RESAMPLE}")
        raise ExactlooError(f"the sampling {request.sampling.argument!r} {lack}")


def _check_statistics(request: Request) -> None:
    """Listing the statistics also checks that the quantities go together."""
    labels = len(request.domain.labels)
    for statistic in request.statistics:
        if len(statistic.table) not in (0, labels):
            raise ExactlooError(
                f"{', '.join(request.names)} needs {len(statistic.table)} labels, but "
                f"the problem has {labels}"
            )


def _check_learners(request: Request) -> None:
    """Making a spec also checks the learner against the domain."""
    for learner, spec in zip(request.learners, request.specs, strict=True):
        if isinstance(learner, Composite):
            learner._check_size(request.m)
        if spec.squared:
            _check_squared(request)
        if request.domain._order_guessed and spec.uses_point_order:
            refuse_unstated_order(learner, request.domain)


def _check_squared(request: Request) -> None:
    """Refuse what is not computed under squared loss."""
    if isinstance(request.learner, Several) or request.score != ERROR:
        raise ExactlooError(
            "LeastSquares has a loss of its own, so it takes no scoring and no other "
            "learner"
        )
    for name in request.names:
        if name not in _UNDER_SQUARED_LOSS:
            raise ExactlooError(
                f"LeastSquares does not support {name!r}; choose from "
                f"{', '.join(_UNDER_SQUARED_LOSS)}"
            )
