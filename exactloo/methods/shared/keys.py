"""Keys: all the statistics of one sample, packed into one integer.

Each statistic is a digit of the key, in a mixed radix. A statistic is a sum with one
part for each fit, so the key too is a sum: each fit adds a *step* to it. Kernels add up
steps, and never need to know which statistics were asked for. A fit that a coin decides
adds a random step.

With `loo` and `train` at m = 3, the key is (held-out mistakes) + 4 * (training
mistakes). So a held-out mistake is a step of 1, and a training mistake a step of 4.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from exactloo.base.column import Array, Column, integers
from exactloo.base.counting import compositions, power
from exactloo.jit.compiling import compiled
from exactloo.methods.shared.fold_steps import FoldSteps, risks_of, unit_of
from exactloo.model.learners.joint import prediction_of
from exactloo.model.learners.learner import Listed, Pointwise
from exactloo.model.request import Request
from exactloo.model.statistics import Examples, Statistic, Term


class LossSteps(Protocol):
    """What losses on one kind of example add to the key, for all the statistics of that
    kind together.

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
        """The step of a candidate, on the examples `counts[point, label]` that lie in a
        block."""

    def gap_at(self, counts: Array, x: int, one: int, other: int) -> int:
        """The step of one prediction minus that of another, on the examples at the
        point x."""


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
    """`MistakeSteps` where `step` is 1, as for held-out mistakes. Inner loops then need
    not multiply."""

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
            for y in range(counts.shape[1]):
                step += int(counts[x, y]) * self.of_example(
                    y, candidates.label_of(candidate, x)
                )
        return step

    @compiled
    def gap_at(self, counts: Array, x: int, one: int, other: int) -> int:
        step = 0
        for y in range(counts.shape[1]):
            step += int(counts[x, y]) * (
                self.of_example(y, one) - self.of_example(y, other)
            )
        return step


@compiled
def _mistakes(candidates: Any, counts: Array, block: int, candidate: int) -> int:
    """How many of the examples `counts[point, label]` in a block the candidate gets
    wrong."""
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
                step += (
                    int(self.right[learner, x, y] + self.right[learner, x, z])
                    if len(self.right)
                    else 0
                )
            one = one // self.labels
            other = other // self.labels
        return step


class Steps(NamedTuple):
    """What each event adds to the key. An event that no statistic of the request
    depends on adds 0.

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
    """One statistic's place in the key. The digit runs from 0 to `size - 1`, and the
    statistic is `value(digit)`."""

    size: int
    value: Callable[[Array], Array | Column] = lambda digits: digits
    origin: int = 0
    """The digit before any step."""
    codes: Sequence[Sequence[int]] = ()
    """`[term][option]`: what each option adds to the digit, for a statistic that is a
    sum of options."""


class Keys:
    """The layout of one request's keys, which run from 0 to `size - 1`. Held-out
    statistics come lowest."""

    def __init__(
        self, request: Request, candidates: Listed | Pointwise, tags: int = 1
    ) -> None:
        """`tags` is the size of a highest digit, which the caller sets; see
        `methods/tagged.py`."""
        self.request = request
        self.candidates = candidates
        self._digits = {
            s: self._digit(s)
            for s in request.statistics
            if s.examples is not Examples.RESAMPLED
        }
        self._strides: dict[Statistic, int] = {}
        self.size = 1
        for statistic, digit in self._digits.items():
            self._strides[statistic], self.size = self.size, self.size * digit.size
        self.tag_stride, self.size = self.size, self.size * tags

    def steps(self, dtype: Any, estimate: Examples = Examples.HELD_OUT) -> Steps:
        """The steps, in arrays of this type: `object` if keys may be too wide for 64
        bits.

        `Steps.held_out` is for the statistics of `estimate`.
        """
        request = self.request
        (blocks, candidates) = self.candidates.shape
        points, labels = request.problem.shape

        def coded(wanted: Callable[[Statistic], bool], *shape: int) -> Array:
            """What each option adds to the key, through the wanted statistics that have
            `_Digit.codes`."""
            steps = np.zeros(shape, dtype)
            for statistic, stride in self._strides.items():
                if wanted(statistic) and self._digits[statistic].codes:
                    steps += np.array(self._digits[statistic].codes, dtype) * stride
            return steps

        def differing(learner: int) -> Array:
            return coded(
                lambda s: s.term is Term.DISAGREEMENT and s.learners == (learner,),
                points,
                2,
            )[:, 1]

        disagreements = np.array(
            [differing(learner) for learner in range(len(request.learners))], dtype
        )
        held_out: Any = self._loss_steps(estimate, dtype)
        if of_folds := {
            s: n
            for s, n in self._strides.items()
            if s.is_of_folds and s.examples is estimate
        }:
            held_out = FoldSteps.of(
                request,
                held_out,
                of_folds,
                coded(of_folds.__contains__, 1, candidates)[0],
            )
        counts_points = any(
            statistic.examples is Examples.POINTS for statistic in self._strides
        )
        present = np.array(
            [counts_points or any(row) for row in request.problem.weights]
        )
        return Steps(
            sum(
                self._digits[statistic].origin * stride
                for statistic, stride in self._strides.items()
            ),
            coded(lambda s: s.term is Term.LOSS, blocks, candidates),
            coded(lambda s: s.term is Term.LOSS_OF_G, blocks, candidates),
            Disagreement(disagreements, self._discordance_steps(dtype), labels),
            np.asarray(present.reshape(blocks, -1).any(axis=1)),
            held_out,
            self._by_learner(estimate, dtype),
            self._loss_steps(Examples.SAMPLE, dtype),
            self._loss_steps(Examples.FRESH, dtype),
            self._loss_steps(Examples.SHARED, dtype),
        )

    def columns(
        self, keys: Array, resampled: Mapping[Statistic, Column] | None = None
    ) -> list[Column]:
        """The values of the request's quantities under these keys, given any statistics
        that no key holds."""
        sums: dict[Statistic, Array | Column] = {**(resampled or {})}
        for statistic, digit in self._digits.items():
            value = digit.value(keys // self._strides[statistic] % digit.size)
            sums[statistic] = (
                value if isinstance(value, Column) else value.astype(object)
            )
        return self.request.values(sums)

    def likely_size(self) -> int:
        """For estimates: about how many keys occur.

        Statistics of the same examples constrain each other, so most combinations of
        their digits never do.
        """
        request = self.request
        if request.counts_mistakes:
            return self.tag_stride
        kinds: dict[tuple[Examples, bool], list[tuple[Statistic, int]]] = {}
        for statistic, digit in self._digits.items():
            kinds.setdefault((statistic.examples, statistic.is_of_folds), []).append(
                (statistic, digit.size)
            )
        blocks, candidates = self.candidates.shape
        of_fit = 1
        of_sample = [1]
        for (examples, of_folds), digits in kinds.items():
            size = math.prod(size for _, size in digits)
            if examples in (Examples.POPULATION, Examples.POINTS):
                of_fit *= min(
                    size,
                    power(candidates, blocks * len({each.term for each, _ in digits})),
                )
            # The key depends on the folds' values, and not on their order.
            elif of_folds:
                scheme = request.estimator(examples)
                values = power(
                    max(scheme.fold_sizes(request.m)) + 1,
                    1 if request.score.is_linear else 2,
                )
                risks = (
                    min(candidates, size)
                    if any(each.term is Term.RISK for each, _ in digits)
                    else 1
                )
                of_sample.append(
                    min(
                        size,
                        compositions(scheme.fits(request.m), values * risks)
                        * len(digits),
                    )
                )
            else:
                of_sample.append(
                    min(
                        size,
                        compositions(max(size for _, size in digits), len(digits) + 1),
                    )
                )
        # The estimates and the training score of one sample are close to each other.
        return min(
            self.tag_stride, of_fit * math.isqrt(max(of_sample) * math.prod(of_sample))
        )

    def _digit(self, statistic: Statistic) -> _Digit:
        problem = self.request.problem
        if statistic.is_of_folds:
            return self._digit_of_folds(statistic)
        if statistic.examples is Examples.POINTS:
            return _sum_digit([(0, 1)] * len(problem.points))
        if statistic.term is Term.DISAGREEMENT:
            return _sum_digit([(0, sum(row)) for row in problem.weights])
        if (statistic.examples, statistic.term) == (
            Examples.POPULATION,
            Term.DISCORDANCE,
        ):
            return _Digit(problem.total + 1)
        if statistic.examples is Examples.POPULATION:
            return _sum_digit(self._true_losses(statistic))
        most = self.request.denominator(statistic) * statistic.largest_loss
        if statistic.term is Term.LOSS_GAP:
            return _Digit(2 * most + 1, lambda digits: digits - most, origin=most)
        return _Digit(most + 1)

    def _digit_of_folds(self, statistic: Statistic) -> _Digit:
        """A fold's term runs from `least` to `most`, in steps of `grid`, and is a
        multiple of 1 / `unit`."""
        request = self.request
        codes = []
        folds = request.estimator(statistic.examples).fits(request.m)
        if statistic.term is Term.RISK:
            assert isinstance(self.candidates, Listed)
            risks = risks_of(request, self.candidates.hypotheses, statistic.learners[0])
            least, most, unit = (
                min(risks.numerators),
                max(risks.numerators),
                risks.denominator,
            )
            grid = math.gcd(*(risks.numerators - least)) or 1
            codes = [((risks.numerators - least) // grid).tolist()]
        else:
            exponent = 2 if statistic.term is Term.SQUARED_SCORE else 1
            unit = unit_of(request, statistic.examples) ** exponent
            grid = 1
            most = unit * request.score.largest**exponent
            least = -most if len(statistic.learners) == 2 and exponent == 1 else 0

        def value(digits: Array) -> Column:
            return Column(folds * least + grid * digits.astype(object), folds * unit)

        return _Digit(
            folds * (most - least) // grid + 1,
            value,
            0 if codes else -folds * least,
            codes,
        )

    def _true_losses(self, statistic: Statistic) -> list[list[int]]:
        """`[block][candidate]`: the candidate's loss on the block's cells, each with
        its weight."""
        problem = self.request.problem
        dtype = np.int64 if problem.total * statistic.largest_loss < 2**63 else object
        losses = statistic.expected_losses(np.array(problem.weights, dtype))
        if len(self.request.learners) > 1:
            losses = losses[:, self._predictions(statistic)[0]]
        if isinstance(self.candidates, Listed):
            losses = losses[np.arange(len(losses)), self.candidates.hypotheses].sum(
                axis=1
            )[None]
        return list(losses.tolist())

    def _predictions(self, statistic: Statistic) -> list[Array]:
        """For each of the statistic's learners, its prediction in each joint
        prediction."""
        labels = len(self.request.problem.labels)
        joint = np.arange(labels ** len(self.request.learners))
        return [prediction_of(learner, joint, labels) for learner in statistic.learners]

    def _loss_steps(self, examples: Examples, dtype: Any) -> LossSteps:
        own = {
            s: n
            for s, n in self._strides.items()
            if s.examples is examples and not s.is_of_folds
        }
        if len(self.request.learners) == 1 and not any(
            statistic.table for statistic in own
        ):
            is_unit = examples is Examples.HELD_OUT and (
                own or self.request.counts_mistakes
            )
            return UnitSteps(1) if is_unit else MistakeSteps(sum(own.values()))
        if not own and examples is Examples.SAMPLE:
            return MistakeSteps(0)
        return TabulatedSteps(self._loss_table(own, dtype))

    def _discordance_steps(self, dtype: Any) -> Array:
        """`Disagreement.right`."""
        problem = self.request.problem
        own = [
            s
            for s in self._strides
            if (s.examples, s.term) == (Examples.POPULATION, Term.DISCORDANCE)
        ]
        steps = np.zeros(
            (len(self.request.learners) if own else 0, *problem.shape), dtype
        )
        for statistic in own:
            steps[statistic.learners] = (
                np.array(problem.weights, dtype) * self._strides[statistic]
            )
        return steps

    def _by_learner(self, examples: Examples, dtype: Any) -> Array:
        """`Steps.held_out_by_learner`."""
        own = [s for s in self._strides if s.examples is examples]
        learners = len(self.request.learners)
        if learners == 1 or any(s.is_of_folds or len(s.learners) > 1 for s in own):
            return np.zeros((0, 0, 0), dtype)
        parts = (
            [s for s in own if s.learners == (learner,)] for learner in range(learners)
        )
        return np.stack([self._loss_table(part, dtype) for part in parts])

    def _loss_table(self, statistics: Iterable[Statistic], dtype: Any) -> Array:
        """`[label, joint prediction]`: what one example adds to the key through these
        statistics."""
        labels = len(self.request.problem.labels)
        table = np.zeros((labels, labels ** len(self.request.learners)), dtype)
        for statistic in statistics:
            losses = statistic.loss(
                np.arange(labels)[:, None], *self._predictions(statistic)
            )
            table += losses.astype(dtype) * self._strides[statistic]
        return table


def _sum_digit(terms: Sequence[Sequence[int]]) -> _Digit:
    """The digit of a sum of one option from each term. A true error has a term for each
    block.

    There are two ways to code the options, and the one with the smaller digit is taken.
    Weights (1, 1, 2) have few distinct sums, so a code is the option itself, on the
    coarsest grid that holds all options. Weights (1, 1000, 10^6) would leave that grid
    nearly empty, so a code is the option's rank within its term, in a mixed radix of
    the terms.
    """
    options = [sorted(set(term)) for term in terms]
    least = sum(term[0] for term in options)
    grid = math.gcd(*(option - term[0] for term in options for option in term)) or 1
    size = sum(term[-1] - term[0] for term in options) // grid + 1
    strides = [1]
    for term in options:
        strides.append(strides[-1] * len(term))
        if strides[-1] >= size:
            codes = [
                [(option - low[0]) // grid for option in term]
                for term, low in zip(terms, options, strict=True)
            ]
            return _Digit(
                size, lambda digits: least + grid * digits.astype(object), codes=codes
            )

    def value(digits: Array) -> Array:
        ranks = (
            digits // stride % len(term)
            for stride, term in zip(strides, options, strict=False)
        )
        values: Array = np.sum(
            [
                integers(t)[rank.astype(int)]
                for t, rank in zip(options, ranks, strict=True)
            ],
            0,
        )
        return values

    ranks = [{option: rank for rank, option in enumerate(term)} for term in options]
    codes = [
        [stride * rank[option] for option in term]
        for stride, rank, term in zip(strides, ranks, terms, strict=False)
    ]
    return _Digit(strides[-1], value, codes=codes)
