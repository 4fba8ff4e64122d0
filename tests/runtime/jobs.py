"""What the tests of checkpoints and executors share."""

import time
from dataclasses import dataclass

import numpy as np
import pytest

import exactloo as xl
from exactloo.api import choice
from exactloo.methods.cells.moments import CellMoments
from exactloo.runtime.method import Method
from exactloo.runtime.prices import Work

PROBLEM = xl.Problem.from_weights([[2, 1], [1, 3]])
BOTH = "loo", "true"
SLOW_RULES = pytest.mark.filterwarnings("ignore:the rule .* runs as Python")


@dataclass
class Brackets:
    """Shows the order of merging. Early chunks finish last."""

    chunks: int
    compiled: bool = False
    pause: float = 0

    def run(self, chunk, halt):
        time.sleep((self.chunks - chunk) * self.pause)
        return str(chunk)

    def merge(self, earlier, later):
        return f"({earlier}{later})"


class Unfinished(Method):
    """A method that is always the cheapest, and must never be run."""

    name = "unfinished"

    def work(self):
        return Work.in_python(1, 1, 1)

    def run(self, runner):
        pytest.fail("a resumed call has changed its method")


def change_estimates(monkeypatch, change, factor):
    """Do what a later release may: scale the estimates of a method or of moments, or add "a new method"."""
    if change == "a new method":
        monkeypatch.setattr(choice, "METHODS", (Unfinished, *choice.METHODS))
    for kind in [*choice.METHODS, *choice._SQUARED, CellMoments]:
        if change in ("all", getattr(kind, "name", "moments")):

            def scaled(self, cost=kind.cost):
                found = cost(self)
                return found._replace(nanoseconds=int(found.nanoseconds * factor))

            monkeypatch.setattr(kind, "cost", scaled)


def vote(counts, x):
    return int(
        2 * counts[x, 1] + counts[1 - x, 1] > 2 * counts[x, 0] + counts[1 - x, 0]
    )


def late_coin(counts, x):
    return [1, 1] if counts[x, 0] == counts[x, 1] == 2 else vote(counts, x)


def last_label(xs, ys, x):
    return ys[-1] if len(ys) else 0


def law(learner, m, of=BOTH, problem=PROBLEM, **fixed):
    return lambda **options: dict(
        xl.distribution(problem, learner, m, of, **fixed, **options).pmf
    )


def tree_law(**options):
    from sklearn.tree import DecisionTreeClassifier

    return law(xl.Sklearn(DecisionTreeClassifier(random_state=0), symmetric=True), 3)(
        **options
    )


def rate(**options):
    return dict(
        xl.rate(
            PROBLEM, xl.ERM.thresholds(2), sizes=[6, 7, 8], method="counts", **options
        ).values
    )


CALLS = {
    "counts": law(xl.ERM.thresholds(2, ties="random"), 9, method="counts"),
    "margins": law(xl.ERM.thresholds(2), 14, method="margins", exact=False),
    "sequences": lambda **options: xl.instability(
        PROBLEM, xl.SequenceRule(last_label), 3, "cv", **options
    ),
    "rule": law(xl.CountRule(vote), 9, exact=False),
    "late coin": law(xl.CountRule(late_coin), 7),
    "folds": law(xl.Majority(), 6, "kfold_2", method="counts"),
    "squares": law(xl.LeastSquares(np.array([[1], [2]])), 5),
    "sklearn": tree_law,
    "rate": rate,
    "simulate": lambda **options: xl.simulate(
        PROBLEM, xl.Majority(), 8, draws=9000, seed=1, **options
    ).tolist(),
}
"""A small call for each kind of job. Each takes the options, and gives what `==` compares bit for bit."""
