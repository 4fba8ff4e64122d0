"""The steps of statistics of folds: a fold's score, its square, and its fit's risk.

These are not sums over examples, so the learner is `Listed`, and a step follows from
the fold's counts and the whole hypothesis. Raw scores are fractions, which a kernel
holds as multiples of one `unit`.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from exactloo.base.column import Array, Column
from exactloo.jit.compiling import compiled, compiled_apart
from exactloo.model.learners.joint import prediction_of
from exactloo.model.learners.learner import Listed
from exactloo.model.request import Request
from exactloo.model.statistics import Examples, Statistic, Term


def unit_of(request: Request, examples: Examples) -> int:
    """A common denominator of the raw scores of this estimator's folds."""
    sizes = request.estimator(examples).fold_sizes(request.m)
    return request.score.common_denominator(sizes)


def risks_of(request: Request, hypotheses: Array, learner: int) -> Column:
    """`[candidate]`: one learner's raw score on the whole problem."""
    problem = request.population
    weights = np.array(problem.weights, object)
    points = np.arange(len(problem.points))
    predictions = prediction_of(learner, hypotheses, len(problem.labels))

    def mean_of(table: Any) -> Column:
        losses = Statistic(Examples.POPULATION, table=table).expected_losses(weights)
        return Column(losses[points, predictions].sum(axis=1), problem.total)

    return request.score.raw_of(mean_of)


def _ratios(request: Request, dtype: Any) -> Array:
    """`FoldSteps.ratios`."""
    labels = len(request.domain.labels)
    learners = len(request.learners)
    ys, joint = np.indices((labels, labels**learners))
    ratios = np.zeros((learners, len(request.score.ratios), *ys.shape, 2), dtype)
    for learner, index in np.ndindex(ratios.shape[:2]):
        predictions = prediction_of(learner, joint, labels)
        for side, table in enumerate(request.score.ratios[index]):
            if table is None:  # The examples that no earlier denominator has.
                added = 1 - ratios[learner, :index, ..., 1].sum(axis=0)
            else:
                added = Statistic(Examples.HELD_OUT, table=table).loss(ys, predictions)
            ratios[learner, index, ..., side] = added
    return ratios


class FoldSteps(NamedTuple):
    """`LossSteps` for a fold, with its statistics of folds and those of examples."""

    losses: Any
    """The `LossSteps` of the statistics of examples."""
    ratios: Array
    """`[learner, ratio, label, joint prediction]`: what one example adds to a numerator
    and a denominator."""
    unit: int
    scores: Array
    """`[statistic]`: its learner, the learner to subtract or -1, whether to square, and
    its stride."""
    risks: Array
    """`[candidate]`: the step of its risks."""
    singles: Array
    """`[label, joint prediction]`: the step of a fold of one example, less that of the
    risks."""

    @classmethod
    def of(
        cls,
        request: Request,
        losses: Any,
        strides: Mapping[Statistic, int],
        risks: Array,
    ) -> "FoldSteps":
        """`strides` has the statistics of one estimator."""
        labels = len(request.domain.labels)
        predictions = labels ** len(request.learners)
        dtype = risks.dtype
        rows = []
        unit = 1
        for statistic, stride in strides.items():
            if statistic.term in (Term.SCORE, Term.SQUARED_SCORE):
                learner, *others = statistic.learners
                subtracted = others[0] if others else -1
                is_squared = statistic.term is Term.SQUARED_SCORE
                rows.append([learner, subtracted, int(is_squared), stride])
                unit = unit_of(request, statistic.examples)
        scores = np.array(rows, dtype).reshape(-1, 4)
        singles = np.zeros((labels, predictions), dtype)
        steps = cls(losses, _ratios(request, dtype), unit, scores, risks, singles)
        on_one_point = Listed(np.arange(predictions)[:, None])
        one_example = np.eye(labels, dtype=np.int64)[:, None]
        for y, prediction in np.ndindex(singles.shape):
            fold = one_example[y]
            singles[y, prediction] = steps.without_risks(on_one_point, fold, prediction)
        return steps

    @compiled
    def is_unit(self) -> bool:
        return False

    @compiled
    def of_left_out(self, candidates: Any, x: int, y: int, candidate: int) -> int:
        prediction = candidates.label_of(candidate, x)
        return int(self.singles[y, prediction] + self.risks[candidate])

    @compiled
    def of_block(
        self, candidates: Any, counts: Array, block: int, candidate: int
    ) -> int:
        step = self.without_risks(candidates, counts, candidate)
        return step + int(self.risks[candidate])

    @compiled_apart
    def without_risks(self, candidates: Any, counts: Array, candidate: int) -> int:
        step = int(self.losses.of_block(candidates, counts, 0, candidate))
        for row in range(len(self.scores)):
            learner = self.scores[row, 0]
            subtracted = self.scores[row, 1]
            is_squared = self.scores[row, 2]
            stride = int(self.scores[row, 3])
            score = self.raw_score(candidates, counts, candidate, learner)
            if subtracted >= 0:
                score -= self.raw_score(candidates, counts, candidate, subtracted)
            if is_squared:
                score *= score
            step += stride * score
        return step

    @compiled_apart
    def raw_score(
        self, candidates: Any, counts: Array, candidate: int, learner: int
    ) -> int:
        """In units: the mean of the ratios whose denominator is not 0."""
        total = defined = 0
        for ratio in range(self.ratios.shape[1]):
            top = bottom = 0
            for x in range(counts.shape[0]):
                prediction = candidates.label_of(candidate, x)
                for y in range(counts.shape[1]):
                    count = int(counts[x, y])
                    top += count * int(self.ratios[learner, ratio, y, prediction, 0])
                    bottom += count * int(self.ratios[learner, ratio, y, prediction, 1])
            if bottom:
                total += top * (self.unit // bottom)
                defined += 1
        return total // defined if defined > 1 else total
