"""Model selection as a learner. To cross-validate it is nested cross-validation."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Final, NamedTuple, Protocol

import numpy as np

from exactloo.base.arrays import listed, scratch
from exactloo.base.column import Array
from exactloo.base.counting import choose, compositions
from exactloo.base.errors import ExactlooError, TooLarge
from exactloo.jit.compiling import compiled, compiled_apart
from exactloo.model.learners.by_rows.forms import Selecting
from exactloo.model.learners.composite import Composite, composite_spec, pointwise
from exactloo.model.learners.learner import (
    Assembly,
    Learner,
    LearnerSpec,
    OrderedSample,
    Pointwise,
    Room,
    Rule,
    check_learner,
)
from exactloo.model.problem import Cell, Domain
from exactloo.model.quantity_names import is_quantity, operands_of
from exactloo.model.schemes import (
    SINGLE_RUNS,
    HeldOut,
    Holdout,
    KFold,
    LeavePOut,
    Repeated,
    Split,
    checked_fits,
    stratify,
)
from exactloo.model.statistics import HELD_OUT_ERROR
from exactloo.model.subsets import SubsetIterator, next_arrangement

_USUAL_EXAMPLES: Final = 8
"""For cost estimates: the size of a training set, where ordered samples are listed."""


@dataclass(frozen=True, init=False, repr=False)
class Select(Composite):
    """Picks the deterministic learner with the least estimated error, and refits it.

    The first wins a tie. `by` is "train" or an estimator, such as "loo" or
    "kfold_5_mean", and is computed on the training set alone. So the `loo` of a
    `Select` is nested cross-validation. A training set that is too small for `by` gets
    the first learner. Under k-fold and holdout the choice depends on the order of the
    examples.

    >>> import exactloo as xl
    >>> Select([xl.Majority(), xl.Histogram()]).predict([[3, 0], [0, 2]])
    [[Fraction(1, 1), Fraction(0, 1)], [Fraction(0, 1), Fraction(1, 1)]]
    """

    by: str

    def __init__(self, learners: Iterable[Learner], by: str = "loo") -> None:
        if isinstance(learners, Mapping):
            raise ExactlooError(
                "learners must be a list, since Select uses no names; give "
                "list(learners.values())"
            )
        members = tuple(listed(learners, "learners", "a list of learners"))
        if not members:
            raise ExactlooError("learners is empty: Select needs at least one")
        for place, member in enumerate(members):
            check_learner(member, f"learners[{place}]")
            if getattr(member, "ties", None) == "random":
                raise _randomised(member)
        vars(self).update(learners=members, by=by)
        _scheme_of(by)

    def __repr__(self) -> str:
        return f"Select({list(self.learners)!r}, by={self.by!r})"

    def _described(self) -> dict[str, Any]:
        return {
            "kind": "select",
            "learners": [member._described() for member in self.learners],
            "by": self.by,
        }

    def _check_size(self, examples: int) -> None:
        super()._check_size(examples)
        scheme = _scheme_of(self.by)
        if not isinstance(scheme, LeavePOut):
            return
        if choose(examples, scheme.p) * examples >= 2**62:
            raise TooLarge(
                f"by={self.by!r} has too many folds to count on {examples} examples; "
                "hold out fewer"
            )

    def _on(self, domain: Domain, exact: bool = True) -> LearnerSpec:
        scheme = _scheme_of(self.by)
        shape = domain.shape
        parts = [
            self._member_on(place, domain, exact) for place in range(len(self.learners))
        ]
        for member, part in zip(self.learners, parts, strict=True):
            if part.squared:
                raise ExactlooError(
                    f"Select compares mistakes, but {member!r} predicts numbers"
                )
            if part.most_tied != 1:
                raise _randomised(member)
        # Any other scheme has its fits listed and made in Python.
        is_compiled = scheme is None or type(scheme) in SINGLE_RUNS
        by_order = not is_compiled or isinstance(scheme, KFold | Holdout)
        ordered = by_order or any(part.ordered for part in parts)

        def estimator_for(examples: int) -> _Estimator:
            if scheme and not is_compiled:
                return _ListingEstimator(scheme)
            if ordered:
                return _SequenceEstimator.of(scheme, examples)
            return _CountsEstimator.of(scheme, shape)

        def make(rules: Sequence[Rule], room: Room) -> Rule:
            self._check_size(room.examples)
            *earlier, last = (
                pointwise(rule, part, room)
                for rule, part in zip(rules, parts, strict=True)
            )
            candidates: _Among | _Last = _Last(last)
            for rule in reversed(earlier):
                candidates = _Among(rule, candidates)
            estimator = estimator_for(room.examples)
            return _SelectRule(candidates, estimator, scratch(len(parts)), scratch(1))

        refits = 1 + _usual_tests(scheme, math.prod(shape), ordered)
        assembly = Assembly(parts, make)
        spec = composite_spec(assembly, Pointwise(shape), shape, ordered, refits)
        if is_compiled:
            spec = replace(spec, by_rows=Selecting(scheme))
        if not by_order:
            return spec
        advice = "by='loo' in Select, which ignores the order of the sample"
        return replace(
            spec,
            compilable=spec.compilable and is_compiled,
            if_symmetric=" and ".join(filter(None, [spec.if_symmetric, advice])),
        )


def _left_out(scheme: HeldOut | None) -> int:
    """The p of leave-p-out: 1 for leave-one-out, and 0 for the training error."""
    if isinstance(scheme, LeavePOut):
        return scheme.p
    return 0 if scheme is None else 1


def _usual_tests(scheme: HeldOut | None, cells: int, ordered: bool) -> int:
    """For cost estimates: how many predictions of each candidate one choice needs."""
    p = _left_out(scheme)
    if ordered:
        return _USUAL_EXAMPLES * max(choose(_USUAL_EXAMPLES, max(p - 1, 0)), 1)
    return compositions(p, cells) * min(p or cells, cells)


def _randomised(member: Learner) -> ExactlooError:
    return ExactlooError(
        f"Select needs deterministic learners, but {member!r} is randomised"
    )


def _scheme_of(by: object) -> HeldOut | None:
    """The scheme that `by` names, or None for "train"."""
    if isinstance(by, str) and by == "train":
        return None
    expected = (
        f"by must be 'train' or an estimator, such as 'loo' or 'kfold_5', not {by!r}"
    )
    if not (isinstance(by, str) and is_quantity(by)):
        raise ExactlooError(expected)
    try:
        (learners, definition, summary), *others = operands_of(by)
    except ExactlooError as error:
        raise ExactlooError(f"in by: {error}") from None
    scheme = definition.scheme
    is_one_name = not (others or learners) and summary in ("", "mean")
    if not is_one_name or definition.statistics != (HELD_OUT_ERROR,):
        raise ExactlooError(expected)
    assert isinstance(scheme, HeldOut)
    if isinstance(scheme, Repeated):
        raise ExactlooError(
            f"by must not shuffle, since Select is deterministic, but is {by!r}"
        )
    if isinstance(scheme, Split):
        raise ExactlooError(
            f"by cannot be {by!r}, since cv splits the whole sample, and Select each "
            "training set; 'stratified_5_mean' has the folds of cv=5"
        )
    if summary and isinstance(scheme, KFold):
        return replace(scheme, mean=True)
    return scheme


# The candidates, as a linked list, since kernels cannot index a tuple of different
# records.


class _Last(NamedTuple):
    rule: Rule

    @compiled
    def predict_by(self, candidate: int, sample: Any, x: int, weights: Array) -> int:
        """The label that this candidate predicts at x, once fitted on the sample."""
        return self.rule.fit(sample, x, weights)


class _Among(NamedTuple):
    rule: Rule
    rest: Any

    @compiled
    def predict_by(self, candidate: int, sample: Any, x: int, weights: Array) -> int:
        if candidate:
            return int(self.rest.predict_by(candidate - 1, sample, x, weights))
        return self.rule.fit(sample, x, weights)


class _Estimator(Protocol):
    """Computes `by` on a training set, in one of the two forms that rules take."""

    def remember(self, sample: Any) -> bool:
        """Keep a copy of the training set, and return whether it has changed."""

    def add_mistakes(self, candidates: Any, mistakes: Array, weights: Array) -> None:
        """Add each candidate's weighted mistakes on that set, unless too small."""


class _SelectRule(NamedTuple):
    """The `Rule` of `Select`.

    It chooses anew only when the training set changes, so one choice serves all the
    points of a fit.
    """

    candidates: _Among | _Last
    estimator: _Estimator
    mistakes: Array
    """`[candidate]`: its weighted mistakes on the remembered training set."""
    chosen: Array
    """`[0]`: the candidate with the fewest."""

    @compiled
    def fit(self, sample: Any, block: int, weights: Array) -> int:
        if self.estimator.remember(sample):
            self.choose_candidate(weights)
        return self.candidates.predict_by(self.chosen[0], sample, block, weights)

    @compiled_apart
    def choose_candidate(self, weights: Array) -> None:
        for candidate in range(len(self.mistakes)):
            self.mistakes[candidate] = 0
        self.estimator.add_mistakes(self.candidates, self.mistakes, weights)
        best = 0
        for candidate in range(len(self.mistakes)):
            if self.mistakes[candidate] < self.mistakes[best]:
                best = candidate
        self.chosen[0] = best


@dataclass
class _ListingEstimator:
    """The `_Estimator` that makes whatever fits a scheme lists. It runs as Python."""

    scheme: HeldOut
    xs: tuple[int, ...] = ()
    ys: tuple[int, ...] = ()

    def remember(self, sample: OrderedSample) -> bool:
        before = (self.xs, self.ys)
        self.xs = tuple(sample.xs.tolist())
        self.ys = tuple(sample.ys.tolist())
        return (self.xs, self.ys) != before

    def add_mistakes(self, candidates: Any, mistakes: Array, weights: Array) -> None:
        if self._is_too_small():
            return
        xs = np.array(self.xs, np.int64)
        ys = np.array(self.ys, np.int64)
        for fit in checked_fits(self.scheme, self.ys):
            trained = np.asarray(fit.trained, np.int64)
            training = OrderedSample(xs[trained], ys[trained])
            for position in fit.tested:
                x = self.xs[position]
                for candidate in range(len(mistakes)):
                    label = candidates.predict_by(candidate, training, x, weights)
                    if label != self.ys[position]:
                        mistakes[candidate] += fit.weight

    def _is_too_small(self) -> bool:
        if len(self.ys) < self.scheme.least_m(1):
            return True
        try:
            self.scheme.on(len(self.ys), np.bincount(self.ys).tolist())
        except ExactlooError:
            return True
        return False


class _CountsEstimator(NamedTuple):
    """The `_Estimator` on counts: leave-p-out, or for p = 0 the training error.

    Folds with equal counts give equal fits. A training set with the counts n has prod_z
    C(n_z, a_z) folds with the counts a, so one of those folds is tested, with that
    weight.
    """

    counts: Array
    subsets: SubsetIterator
    sizes: Array
    """`[0]`: p."""

    @classmethod
    def of(cls, scheme: HeldOut | None, shape: tuple[int, int]) -> "_CountsEstimator":
        cells = [Cell(x, y, 1) for x, y in np.ndindex(shape)]
        subsets = SubsetIterator.of([cells], shape)
        return cls(scratch(*shape), subsets, np.array([_left_out(scheme)]))

    @compiled
    def remember(self, sample: Array) -> bool:
        changed = False
        for x in range(sample.shape[0]):
            for y in range(sample.shape[1]):
                changed |= self.counts[x, y] != sample[x, y]
                self.counts[x, y] = sample[x, y]
        return changed

    @compiled
    def add_mistakes(self, candidates: Any, mistakes: Array, weights: Array) -> None:
        counts = self.counts
        subsets = self.subsets
        examples = 0
        tested = subsets.fold if self.sizes[0] else counts
        for cell in range(len(subsets.cells)):
            examples += subsets.held(counts, cell)
        more = examples >= self.sizes[0]
        subsets.first_subset(counts, self.sizes)
        while more:
            copies = 1
            for cell in range(len(subsets.cells)):
                n = subsets.held(counts, cell)
                in_fold = subsets.held(subsets.fold, cell)
                for taken in range(min(in_fold, n - in_fold)):
                    copies = copies * (n - taken) // (taken + 1)
            for x in range(counts.shape[0]):
                at_point = 0
                for y in range(counts.shape[1]):
                    at_point += tested[x, y]
                tried = len(mistakes) if at_point else 0  # A select, and not a branch.
                for candidate in range(tried):
                    label = candidates.predict_by(candidate, subsets.rest, x, weights)
                    mistakes[candidate] += copies * (at_point - tested[x, label])
            more = subsets.next_subset(counts)


_TRAIN, _SUBSETS, _CONTIGUOUS, _STRATIFIED, _HOLDOUT = range(5)


class _SequenceEstimator(NamedTuple):
    """The `_Estimator` on an ordered sample, which tests one fold after another."""

    kind: int
    number: int
    """p, k or the size of the holdout."""
    averages: bool
    """Whether the folds' error rates are averaged, and not pooled."""
    sample: OrderedSample
    length: Array
    """`[0]`: how many entries of `sample` the remembered training set fills."""
    trained: OrderedSample
    """Scratch for the examples outside a fold."""
    fold_of: Array
    """`[position]`: its fold. Under leave-p-out and holdout, 1 if it is held out."""

    @classmethod
    def of(cls, scheme: HeldOut | None, examples: int) -> "_SequenceEstimator":
        if isinstance(scheme, KFold):
            kind = _STRATIFIED if scheme.reads_labels else _CONTIGUOUS
            number = scheme.k
        elif isinstance(scheme, Holdout):
            kind = _HOLDOUT
            number = scheme.n
        else:
            kind = _TRAIN if scheme is None else _SUBSETS
            number = _left_out(scheme)
        return cls(
            kind,
            number=min(number, examples + 1),
            averages=isinstance(scheme, KFold) and scheme.mean,
            sample=OrderedSample(scratch(examples), scratch(examples)),
            length=scratch(1),
            trained=OrderedSample(scratch(examples), scratch(examples)),
            fold_of=scratch(examples),
        )

    @compiled
    def remember(self, sample: OrderedSample) -> bool:
        changed = self.length[0] != len(sample.xs)
        self.length[0] = len(sample.xs)
        for i in range(len(sample.xs)):
            changed |= self.sample.xs[i] != sample.xs[i]
            changed |= self.sample.ys[i] != sample.ys[i]
            self.sample.xs[i] = sample.xs[i]
            self.sample.ys[i] = sample.ys[i]
        return bool(changed)

    @compiled
    def add_mistakes(self, candidates: Any, mistakes: Array, weights: Array) -> None:
        n = int(self.length[0])
        number = self.number
        fold_of = self.fold_of
        if n < number or (self.kind == _STRATIFIED and self.largest_class() < number):
            return
        in_folds = self.kind == _CONTIGUOUS or self.kind == _STRATIFIED
        size, larger = divmod(n, number if in_folds else 1)
        if self.kind == _STRATIFIED:
            stratify(self.sample.ys[:n], number, fold_of)
        elif in_folds:
            for i in range(n):
                fold_of[i] = max(i // (size + 1), (i - larger) // size)
        else:
            for i in range(n):
                fold_of[i] = int(i >= n - number or self.kind == _TRAIN)
        fold = 0 if in_folds else 1
        more = True
        while more:
            # Folds have `size` examples or one more, and each is weighted by the other
            # of the two.
            fold_weight = size + int(fold >= larger) if self.averages else 1
            self.test_fold(fold, fold_weight, candidates, mistakes, weights)
            if in_folds:
                fold += 1
                more = fold < number
            else:
                more = self.kind == _SUBSETS and next_arrangement(fold_of[:n])

    @compiled
    def test_fold(
        self,
        fold: int,
        fold_weight: int,
        candidates: Any,
        mistakes: Array,
        weights: Array,
    ) -> None:
        xs = self.sample.xs
        ys = self.sample.ys
        size = 0
        for i in range(self.length[0]):
            if self.fold_of[i] != fold or self.kind == _TRAIN:
                self.trained.xs[size] = xs[i]
                self.trained.ys[size] = ys[i]
                size += 1
        training = OrderedSample(self.trained.xs[:size], self.trained.ys[:size])
        for i in range(self.length[0]):
            if self.fold_of[i] != fold:
                continue
            for candidate in range(len(mistakes)):
                label = candidates.predict_by(candidate, training, int(xs[i]), weights)
                if label != ys[i]:
                    mistakes[candidate] += fold_weight

    @compiled
    def largest_class(self) -> int:
        most = 0
        for i in range(self.length[0]):
            size = 0
            for other in range(i, self.length[0]):
                size += int(self.sample.ys[other] == self.sample.ys[i])
            most = max(most, size)
        return most
