"""Keys: all the statistics of one sample, packed into one integer.

Each statistic is a digit of the key, in a mixed radix. A statistic is a sum with one
part for each fit, so the key too is a sum: each fit adds a *step* to it. Kernels add up
steps, and never need to know which statistics were asked for. A fit that a coin decides
adds a random step.

With `loo` and `train` at m = 3, the key is (held-out mistakes) + 4 * (training
mistakes). So a held-out mistake is a step of 1, and a training mistake a step of 4.
"""

import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import Any, Final, NamedTuple, Protocol

import numpy as np

from exactloo.base.column import Array, Column, integers
from exactloo.base.counting import compositions, power
from exactloo.jit.compiling import compiled
from exactloo.methods.shared.fold_steps import FoldSteps, risks_of, unit_of
from exactloo.model.learners.joint import prediction_of
from exactloo.model.learners.learner import Listed, Pointwise
from exactloo.model.request import Request
from exactloo.model.statistics import Examples, Statistic, Term

_OF_THE_FIT: Final = (Examples.POPULATION, Examples.POINTS)
"""The examples whose statistics depend on the fits alone, and not on the sample."""


class LossSteps(Protocol):
    """What losses on one kind of example add to the key, through all their statistics.

    `Recorder` calls these methods from kernels. `TabulatedSteps` would serve every
    statistic of examples. The two other classes here exist so that counting mistakes
    compiles to a tight loop. With several learners a prediction is their joint
    prediction (see `model.learners.joint`).
    """

    def is_recorded(self) -> bool:
        """Whether any step is other than 0."""

    def is_unit(self) -> bool:
        """Whether a mistake adds 1, and nothing else adds anything."""

    def of_example(self, y: int, prediction: int) -> int:
        """The step of one prediction, on an example with the label y."""

    def of_left_out(self, candidates: Any, x: int, y: int, candidate: int) -> int:
        """The step of a candidate, on a fold whose one example is (x, y)."""

    def of_block(
        self, candidates: Any, counts: Array, block: int, candidate: int
    ) -> int:
        """The step of a candidate, on a block's part of `counts[point, label]`."""

    def gap_at(self, counts: Array, x: int, one: int, other: int) -> int:
        """The step of one prediction minus that of another, on the examples at x."""


class MistakeSteps(NamedTuple):
    """`LossSteps` where every mistake adds `step`."""

    step: int

    @compiled
    def is_recorded(self) -> bool:
        return self.step != 0

    @compiled
    def is_unit(self) -> bool:
        return False

    @compiled
    def of_example(self, y: int, prediction: int) -> int:
        return self.step * int(prediction != y)

    @compiled
    def of_left_out(self, candidates: Any, x: int, y: int, candidate: int) -> int:
        return self.of_example(y, candidates.label_of(candidate, x))

    @compiled
    def of_block(
        self, candidates: Any, counts: Array, block: int, candidate: int
    ) -> int:
        return self.step * _mistakes(candidates, counts, block, candidate)

    @compiled
    def gap_at(self, counts: Array, x: int, one: int, other: int) -> int:
        return self.step * int(counts[x, other] - counts[x, one])


class UnitSteps(MistakeSteps):
    """`MistakeSteps` where `step` is 1, so that inner loops need not multiply."""

    @compiled
    def is_unit(self) -> bool:
        return True

    @compiled
    def of_example(self, y: int, prediction: int) -> int:
        return int(prediction != y)

    @compiled
    def of_block(
        self, candidates: Any, counts: Array, block: int, candidate: int
    ) -> int:
        return _mistakes(candidates, counts, block, candidate)


class TabulatedSteps(NamedTuple):
    """`LossSteps` for any losses."""

    table: Array
    """`[label, prediction]`."""

    @compiled
    def is_recorded(self) -> bool:
        return True

    @compiled
    def is_unit(self) -> bool:
        return False

    @compiled
    def of_example(self, y: int, prediction: int) -> int:
        return int(self.table[y, prediction])

    @compiled
    def of_left_out(self, candidates: Any, x: int, y: int, candidate: int) -> int:
        return self.of_example(y, candidates.label_of(candidate, x))

    @compiled
    def of_block(
        self, candidates: Any, counts: Array, block: int, candidate: int
    ) -> int:
        step = 0
        for x in candidates.points_of(block):
            prediction = candidates.label_of(candidate, x)
            for y in range(counts.shape[1]):
                step += int(counts[x, y]) * self.of_example(y, prediction)
        return step

    @compiled
    def gap_at(self, counts: Array, x: int, one: int, other: int) -> int:
        step = 0
        for y in range(counts.shape[1]):
            gap = self.of_example(y, one) - self.of_example(y, other)
            step += int(counts[x, y]) * gap
        return step


@compiled
def _mistakes(candidates: Any, counts: Array, block: int, candidate: int) -> int:
    """The candidate's mistakes on a block's part of `counts[point, label]`."""
    mistakes = 0
    for x in candidates.points_of(block):
        wrong = -counts[x, candidates.label_of(candidate, x)]
        for y in range(counts.shape[1]):
            wrong += counts[x, y]
        mistakes += int(wrong)
    return mistakes


class Disagreement(NamedTuple):
    """The steps of the points at which f and g differ."""

    steps: Array
    """`[learner, point]`."""
    right: Array
    """`[learner, point, label]`: the step of that cell, if just one of the two fits
    gets it right. The array is empty if no statistic counts such cells."""
    labels: int

    @compiled
    def between(self, x: int, one: int, other: int) -> int:
        """The step of two joint predictions at x that differ."""
        if len(self.steps) == 1 and not len(self.right):
            return int(self.steps[0, x])
        step = 0
        for learner in range(len(self.steps)):
            y = one % self.labels
            z = other % self.labels
            if y != z:
                step += int(self.steps[learner, x])
                if len(self.right):
                    step += int(self.right[learner, x, y] + self.right[learner, x, z])
            one = one // self.labels
            other = other // self.labels
        return step


class Steps(NamedTuple):
    """What each event adds to the key. One that no statistic depends on adds 0.

    f is the fit on the whole sample, and g the fit with one example removed or
    replaced.
    """

    origin: int
    """The key before any step."""
    true: Array
    """`[block, candidate]`: the step if f is that candidate on that block."""
    true_of_g: Array
    """The same for g."""
    disagreement: Disagreement
    matters: Array
    """`[block]`: whether the key depends at all on what f and g are on that block."""
    held_out: LossSteps
    """The steps of losses on held-out examples, in a fold of weight 1."""
    held_out_by_learner: Array
    """`[learner, label, joint prediction]`: each learner's part of the step of one
    held-out example. It is empty for a single learner, and if the step is no sum of
    such parts."""
    train: LossSteps
    """The steps of f's losses on the sample."""
    fresh_gap: LossSteps
    """The steps of f's loss minus g's, on the example that replaces one of the
    sample's."""
    shared_gap: LossSteps
    """The same on the m - 1 examples that f and g share."""


@dataclass(frozen=True)
class _Digit:
    """One statistic's place in the key."""

    size: int
    """The digit runs from 0 to `size - 1`."""
    value: Callable[[Array], Array | Column] = lambda digits: digits
    """Turns digits into values of the statistic."""
    origin: int = 0
    """The digit before any step."""
    codes: Sequence[Sequence[int]] = ()
    """`[term][option]`: what each option adds to the digit, for a statistic that is a
    sum of options."""


class Keys:
    """The layout of one request's keys, which run from 0 to `size - 1`.

    Held-out statistics come lowest.
    """

    def __init__(
        self, request: Request, candidates: Listed | Pointwise, tags: int = 1
    ) -> None:
        """`tags` is the size of a highest digit, which `methods/tagged.py` sets."""
        self.request = request
        self.candidates = candidates
        self._digits: dict[Statistic, _Digit] = {}
        self._strides: dict[Statistic, int] = {}
        stride = 1
        for statistic in request.statistics:
            if statistic.examples is not Examples.RESAMPLED:
                self._digits[statistic] = self._digit(statistic)
                self._strides[statistic] = stride
                stride *= self._digits[statistic].size
        self.tag_stride = stride
        self.size = stride * tags

    def steps(self, dtype: Any, estimate: Examples = Examples.HELD_OUT) -> Steps:
        """The steps, in arrays of this type: `object` if keys may exceed 64 bits.

        `Steps.held_out` is for the statistics of `estimate`.
        """
        shape = self.candidates.shape
        of_f = [each for each in self._digits if each.term is Term.LOSS]
        of_g = [each for each in self._digits if each.term is Term.LOSS_OF_G]
        origin = sum(
            digit.origin * self._strides[statistic]
            for statistic, digit in self._digits.items()
        )
        return Steps(
            origin=origin,
            true=self._coded_steps(of_f, shape, dtype),
            true_of_g=self._coded_steps(of_g, shape, dtype),
            disagreement=self._disagreement(dtype),
            matters=self._matters(),
            held_out=self._held_out_steps(estimate, dtype),
            held_out_by_learner=self._by_learner(estimate, dtype),
            train=self._loss_steps(Examples.SAMPLE, dtype),
            fresh_gap=self._loss_steps(Examples.FRESH, dtype),
            shared_gap=self._loss_steps(Examples.SHARED, dtype),
        )

    def columns(
        self, keys: Array, resampled: Mapping[Statistic, Column] | None = None
    ) -> list[Column]:
        """The quantities' values under these keys. No key holds what is `resampled`."""
        sums: dict[Statistic, Array | Column] = {**(resampled or {})}
        for statistic, digit in self._digits.items():
            value = digit.value(keys // self._strides[statistic] % digit.size)
            if not isinstance(value, Column):
                value = value.astype(object)
            sums[statistic] = value
        return self.request.values(sums)

    def likely_size(self) -> int:
        """For estimates: about how many keys occur.

        Statistics of the same examples constrain each other, so most combinations of
        their digits never do.
        """
        if self.request.counts_mistakes:
            return self.tag_stride
        groups: dict[tuple[Examples, bool], list[Statistic]] = {}
        for each in self._digits:
            groups.setdefault((each.examples, each.is_of_folds), []).append(each)
        of_fit = 1
        of_sample = [1]
        for (examples, _), statistics in groups.items():
            if examples in _OF_THE_FIT:
                of_fit *= self._likely_combinations(statistics)
            else:
                of_sample.append(self._likely_combinations(statistics))
        # The estimates and the training score of one sample are close to each other.
        together = math.isqrt(max(of_sample) * math.prod(of_sample))
        return min(self.tag_stride, of_fit * together)

    def _likely_combinations(self, statistics: Sequence[Statistic]) -> int:
        """About how many values some statistics of the same examples take together."""
        request = self.request
        blocks, candidates = self.candidates.shape
        examples = statistics[0].examples
        terms = {each.term for each in statistics}
        sizes = [self._digits[each].size for each in statistics]
        size = math.prod(sizes)
        if examples in _OF_THE_FIT:
            return min(size, power(candidates, blocks * len(terms)))
        if not statistics[0].is_of_folds:
            return min(size, compositions(max(sizes), len(statistics) + 1))
        estimator = request.estimator(examples)
        folds = estimator.fit_count(request.m)
        # A splitter's `fold_sizes` are all that it might give, up to m.
        usual_fold = -(-estimator.test_count(request.m) // folds)
        values = usual_fold + 1
        if not request.score.is_linear:  # Two counts, which share the fold.
            values = compositions(usual_fold, 3)
        if Term.RISK in terms:
            values *= min(candidates, size)
        # The key depends on the folds' values, and not on their order.
        multisets = compositions(folds, values)
        return min(size, multisets * len(statistics))

    # The digits.

    def _digit(self, statistic: Statistic) -> _Digit:
        request = self.request
        if statistic.is_of_folds:
            return self._digit_of_folds(statistic)
        if statistic.examples is Examples.POINTS:
            return _sum_digit([(0, 1)] * len(request.domain.points))
        if statistic.term is Term.DISAGREEMENT:
            return _sum_digit([(0, sum(row)) for row in request.population.weights])
        if _is_discordance(statistic):
            return _Digit(request.population.total + 1)
        if statistic.examples is Examples.POPULATION:
            return _sum_digit(self._true_losses(statistic))
        most = request.denominator(statistic) * statistic.largest_loss
        if statistic.term is Term.LOSS_GAP:
            return _Digit(2 * most + 1, lambda digits: digits - most, origin=most)
        return _Digit(most + 1)

    def _digit_of_folds(self, statistic: Statistic) -> _Digit:
        """In units of 1 / `unit`, a fold's term is from `least` to `most` by `grid`."""
        request = self.request
        folds = request.estimator(statistic.examples).fit_count(request.m)
        codes = []
        grid = 1
        least = 0
        origin = 0
        if statistic.term is Term.RISK:
            assert isinstance(self.candidates, Listed)
            risks = risks_of(request, self.candidates.hypotheses, statistic.learners[0])
            unit = risks.denominator
            least = min(risks.numerators)
            most = max(risks.numerators)
            grid = math.gcd(*(risks.numerators - least)) or 1
            codes = [((risks.numerators - least) // grid).tolist()]
        elif statistic.term is Term.SQUARED_SCORE:
            unit = unit_of(request, statistic.examples) ** 2
            most = unit * request.score.largest**2
        else:
            unit = unit_of(request, statistic.examples)
            most = unit * request.score.largest
            if len(statistic.learners) == 2:  # A difference of two scores.
                least = -most
                origin = folds * most

        def value(digits: Array) -> Column:
            return Column(folds * least + grid * digits.astype(object), folds * unit)

        return _Digit(folds * (most - least) // grid + 1, value, origin, codes)

    def _true_losses(self, statistic: Statistic) -> list[list[int]]:
        """`[block][candidate]`: its loss on the block's cells, each with its weight."""
        problem = self.request.population
        largest = problem.total * max(statistic.largest_loss, 1)
        dtype = np.int64 if largest < 2**63 else object
        losses = statistic.expected_losses(np.array(problem.weights, dtype))
        if len(self.request.learners) > 1:
            losses = losses[:, self._predictions(statistic)[0]]
        if isinstance(self.candidates, Listed):  # All points are one block.
            at_points = losses[np.arange(len(losses)), self.candidates.hypotheses]
            return [at_points.sum(axis=1).tolist()]
        return list(losses.tolist())

    def _predictions(self, statistic: Statistic) -> list[Array]:
        """`[learner of the statistic][joint prediction]`: that learner's prediction."""
        labels = len(self.request.domain.labels)
        joint = np.arange(labels ** len(self.request.learners))
        return [prediction_of(learner, joint, labels) for learner in statistic.learners]

    # The steps.

    def _coded_steps(
        self, statistics: Iterable[Statistic], shape: tuple[int, int], dtype: Any
    ) -> Array:
        """`[term, option]`: what it adds to the key, through any `_Digit.codes`."""
        steps = np.zeros(shape, dtype)
        for statistic in statistics:
            if codes := self._digits[statistic].codes:
                steps += np.array(codes, dtype) * self._strides[statistic]
        return steps

    def _disagreement(self, dtype: Any) -> Disagreement:
        points, labels = self.request.domain.shape
        learners = len(self.request.learners)
        steps = np.zeros((learners, points), dtype)
        for statistic in self._digits:
            if statistic.term is Term.DISAGREEMENT:
                options = self._coded_steps([statistic], (points, 2), dtype)
                steps[statistic.learners] += options[:, 1]
        discordances = list(filter(_is_discordance, self._digits))
        right = np.zeros((learners if discordances else 0, points, labels), dtype)
        for statistic in discordances:
            weights = np.array(self.request.population.weights, dtype)
            right[statistic.learners] = weights * self._strides[statistic]
        return Disagreement(steps, right, labels)

    def _matters(self) -> Array:
        """`Steps.matters`."""
        request = self.request
        blocks, _ = self.candidates.shape
        if any(statistic.examples is Examples.POINTS for statistic in self._digits):
            return np.ones(blocks, bool)
        present = np.array([any(row) for row in request.sampling.weights])
        return np.asarray(present.reshape(blocks, -1).any(axis=1))

    def _held_out_steps(self, estimate: Examples, dtype: Any) -> Any:
        """`Steps.held_out`."""
        of_examples = self._loss_steps(estimate, dtype)
        strides = {
            statistic: stride
            for statistic, stride in self._strides.items()
            if statistic.is_of_folds and statistic.examples is estimate
        }
        if not strides:
            return of_examples
        _, candidates = self.candidates.shape
        (risks,) = self._coded_steps(strides, (1, candidates), dtype)
        return FoldSteps.of(self.request, of_examples, strides, risks)

    def _loss_steps(self, examples: Examples, dtype: Any) -> LossSteps:
        request = self.request
        own = [
            statistic
            for statistic in self._digits
            if statistic.examples is examples and not statistic.is_of_folds
        ]
        if len(request.learners) == 1 and not any(each.table for each in own):
            if examples is Examples.HELD_OUT and (own or request.counts_mistakes):
                return UnitSteps(1)
            return MistakeSteps(sum(self._strides[each] for each in own))
        if not own and examples is Examples.SAMPLE:
            return MistakeSteps(0)
        return TabulatedSteps(self._loss_table(own, dtype))

    def _by_learner(self, examples: Examples, dtype: Any) -> Array:
        """`Steps.held_out_by_learner`."""
        own = [each for each in self._digits if each.examples is examples]
        learners = len(self.request.learners)
        is_sum = not any(each.is_of_folds or len(each.learners) > 1 for each in own)
        if learners == 1 or not is_sum:
            return np.zeros((0, 0, 0), dtype)
        tables = []
        for learner in range(learners):
            statistics = [each for each in own if each.learners == (learner,)]
            tables.append(self._loss_table(statistics, dtype))
        return np.stack(tables)

    def _loss_table(self, statistics: Iterable[Statistic], dtype: Any) -> Array:
        """`[label, joint prediction]`: one example's step through these statistics."""
        labels = len(self.request.domain.labels)
        ys = np.arange(labels)[:, None]
        table = np.zeros((labels, labels ** len(self.request.learners)), dtype)
        for statistic in statistics:
            losses = statistic.loss(ys, *self._predictions(statistic))
            table += losses.astype(dtype) * self._strides[statistic]
        return table


def _is_discordance(statistic: Statistic) -> bool:
    """Whether it weighs the cells that just one of f and g gets right."""
    is_true = statistic.examples is Examples.POPULATION
    return is_true and statistic.term is Term.DISCORDANCE


def _sum_digit(terms: Sequence[Sequence[int]]) -> _Digit:
    """The digit of a sum of one option from each term. A true error has a term a block.

    There are two ways to code the options, and the one with the smaller digit is taken.
    Weights (1, 1, 2) have few distinct sums, so a code is the option itself, on the
    coarsest grid that holds all options. Weights (1, 1000, 10^6) would leave that grid
    nearly empty, so a code is the option's rank within its term, in a mixed radix of
    the terms.
    """
    on_grid = _grid_digit(terms)
    ranked_size = 1
    for term in terms:
        ranked_size *= len(set(term))
        if ranked_size >= on_grid.size:
            return on_grid
    return _ranked_digit(terms)


def _grid_digit(terms: Sequence[Sequence[int]]) -> _Digit:
    lows = list(map(min, terms))
    least = sum(lows)
    rises = [
        [option - low for option in term] for term, low in zip(terms, lows, strict=True)
    ]
    grid = math.gcd(*chain.from_iterable(rises)) or 1
    codes = [[rise // grid for rise in term] for term in rises]
    size = sum(map(max, codes)) + 1
    return _Digit(size, lambda digits: least + grid * digits.astype(object), 0, codes)


def _ranked_digit(terms: Sequence[Sequence[int]]) -> _Digit:
    options = [sorted(set(term)) for term in terms]
    *strides, size = accumulate(map(len, options), operator.mul, initial=1)
    codes = []
    for term, distinct, stride in zip(terms, options, strides, strict=True):
        rank_of = {option: rank for rank, option in enumerate(distinct)}
        codes.append([stride * rank_of[option] for option in term])

    def value(digits: Array) -> Array:
        chosen = []
        for distinct, stride in zip(options, strides, strict=True):
            ranks = digits // stride % len(distinct)
            chosen.append(integers(distinct)[ranks.astype(int)])
        values: Array = np.sum(chosen, axis=0)
        return values

    return _Digit(size, value, 0, codes)
