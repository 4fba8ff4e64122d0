"""The readers, called as the commands call them."""

from functools import partial

from exactloo.io import draws, hypotheses
from exactloo.model.quantity_names import is_quantity

read_draws = partial(draws.read_draws, is_quantity=is_quantity)


def read_hypotheses(path, problem):
    return hypotheses.read_hypotheses(path, problem.points, problem.labels)
