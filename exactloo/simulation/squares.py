"""Draws for a learner that predicts numbers. Its losses are fractions, so this runs as Python."""

from typing import Any

import numpy as np

from exactloo.base.column import Array, Column, integers
from exactloo.model.groups import Change, HeldOut
from exactloo.model.quantities import Measure
from exactloo.model.request import Request


def squared_measures(request: Request, cells: Array) -> dict[Measure, Column]:
    """The measures of one sample, whose examples are given as point * labels + label."""
    problem, group, m, learner = request.problem, request.group, request.m, request.fitting.squared
    assert learner is not None

    def losses(positions: Array) -> Array:
        counts = np.bincount(cells[positions], minlength=problem.shape[0] * problem.shape[1])
        return learner.losses(counts.reshape(problem.shape)).ravel()

    def measured(measure: Measure) -> Any:
        everything = np.arange(m)
        if measure is Measure.TRAIN:
            return losses(everything)[cells].sum() / m
        if measure is Measure.HELD_OUT:
            assert isinstance(group, HeldOut)
            folds = ((list(at), worth) for at, worth in group.folds((cells % problem.shape[1]).tolist()))
            total = sum(worth * losses(np.delete(everything, at))[cells[at]].sum() for at, worth in folds)
            return total / group.worth(m)
        trained = everything
        if measure is Measure.OTHER_TRUE:
            assert isinstance(group, Change)
            trained = np.array(group.trained(m, request.position), np.int64)
        return losses(trained) @ integers(w for row in problem.weights for w in row) / problem.total

    values = {measure: measured(measure) for measure in request.measures}
    return {measure: Column(integers([int(value.p)]), int(value.q)) for measure, value in values.items()}
