"""Draws for a learner that predicts numbers. Its losses are fractions, so this runs as Python."""

from typing import Any

import numpy as np

from exactloo.base.column import Array, Column, integers
from exactloo.model.groups import Change, HeldOut
from exactloo.model.request import Request
from exactloo.model.statistics import (
    HELD_OUT_ERROR,
    TRAINING_ERROR,
    TRUE_ERROR_OF_G,
    Statistic,
)


def squared_values(request: Request, cells: Array) -> list[Column]:
    """The quantities of one sample, whose examples are given as point * labels + label."""
    problem, group, m, learner = request.problem, request.group, request.m, request.fitting.squared
    assert learner is not None

    def losses(positions: Array) -> Array:
        counts = np.bincount(cells[positions], minlength=problem.shape[0] * problem.shape[1])
        return learner.losses(counts.reshape(problem.shape)).ravel()

    def measured(statistic: Statistic) -> Any:
        everything = np.arange(m)
        if statistic == TRAINING_ERROR:
            return losses(everything)[cells].sum() / m
        if statistic == HELD_OUT_ERROR:
            assert isinstance(group, HeldOut)
            folds = ((list(at), worth) for at, worth in group.folds((cells % problem.shape[1]).tolist()))
            total = sum(worth * losses(np.delete(everything, at))[cells[at]].sum() for at, worth in folds)
            return total / group.worth(m)
        trained = everything
        if statistic == TRUE_ERROR_OF_G:
            assert isinstance(group, Change)
            trained = np.array(group.trained(m, request.position), np.int64)
        return losses(trained) @ integers(w for row in problem.weights for w in row) / problem.total

    values = {statistic: measured(statistic) for statistic in request.statistics}
    means = {statistic: Column(integers([int(value.p)]), int(value.q)) for statistic, value in values.items()}
    return [quantity.value(*map(means.get, quantity.statistics)) for quantity in request.quantities]
