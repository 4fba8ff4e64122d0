"""The steps of statistics of folds: each fold's score, its square, and the risk of its
fit.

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
    return request.score.common_denominator(
        request.estimator(examples).fold_sizes(request.m)
    )


def risks_of(request: Request, hypotheses: Array, learner: int) -> Column:
    """`[candidate]`: one learner's raw score on the whole problem."""
    problem = request.problem
    weights = np.array(problem.weights, object)
    points = np.arange(len(problem.points))
    predictions = prediction_of(learner, hypotheses, len(problem.labels))

    def mean_of(table: Any) -> Column:
        losses = Statistic(Examples.POPULATION, table=table).expected_losses(weights)
        return Column(losses[points, predictions].sum(axis=1), problem.total)

    return request.score.raw_of(mean_of)


class FoldSteps(NamedTuple):
    """`LossSteps` for a fold, with its statistics of folds as well as those of its
    examples."""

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
        labels = len(request.problem.labels)
        learners = len(request.learners)
        dtype = risks.dtype
        ys, joint = np.indices((labels, labels**learners))
        ratios = np.zeros((learners, len(request.score.ratios), *ys.shape, 2), dtype)
        for learner, index in np.ndindex(ratios.shape[:2]):
            for side, table in enumerate(request.score.ratios[index]):
                ratios[learner, index, ..., side] = (
                    1 - ratios[learner, :index, ..., 1].sum(axis=0)
                    if table is None
                    else Statistic(Examples.HELD_OUT, table=table).loss(
                        ys, prediction_of(learner, joint, labels)
                    )
                )
        scores = [
            [*(*each.learners, -1)[:2], int(each.term is Term.SQUARED_SCORE), stride]
            for each, stride in strides.items()
            if each.term in (Term.SCORE, Term.SQUARED_SCORE)
        ]
        unit = unit_of(request, next(iter(strides)).examples) if scores else 1
        singles = np.zeros(ys.shape, dtype)
        steps = cls(
            losses, ratios, unit, np.array(scores, dtype).reshape(-1, 4), risks, singles
        )
        on_one_point = Listed(joint[0][:, None])
        one_example = np.eye(labels, dtype=np.int64)[:, None]
        for y, prediction in np.ndindex(ys.shape):
            singles[y, prediction] = steps.without_risks(
                on_one_point, one_example[y], prediction
            )
        return steps

    @compiled
    def is_unit(self) -> bool:
        return False

    @compiled
    def of_left_out(self, candidates: Any, x: int, y: int, candidate: int) -> int:
        return int(
            self.singles[y, candidates.label_of(candidate, x)] + self.risks[candidate]
        )

    @compiled
    def of_block(
        self, candidates: Any, counts: Array, block: int, candidate: int
    ) -> int:
        return self.without_risks(candidates, counts, candidate) + int(
            self.risks[candidate]
        )

    @compiled_apart
    def without_risks(self, candidates: Any, counts: Array, candidate: int) -> int:
        step = int(self.losses.of_block(candidates, counts, 0, candidate))
        for row in range(len(self.scores)):
            score = self.raw_score(candidates, counts, candidate, self.scores[row, 0])
            if self.scores[row, 1] >= 0:
                score -= self.raw_score(
                    candidates, counts, candidate, self.scores[row, 1]
                )
            step += int(self.scores[row, 3]) * (
                score * score if self.scores[row, 2] else score
            )
        return step

    @compiled_apart
    def raw_score(
        self, candidates: Any, counts: Array, candidate: int, learner: int
    ) -> int:
        """In units."""
        total = defined = 0
        for ratio in range(self.ratios.shape[1]):
            top = bottom = 0
            for x in range(counts.shape[0]):
                prediction = candidates.label_of(candidate, x)
                for y in range(counts.shape[1]):
                    top += int(counts[x, y]) * int(
                        self.ratios[learner, ratio, y, prediction, 0]
                    )
                    bottom += int(counts[x, y]) * int(
                        self.ratios[learner, ratio, y, prediction, 1]
                    )
            if bottom:
                total = total + top * (self.unit // bottom)
                defined = defined + 1
        return total // defined if defined > 1 else total
