"""A learner, a quantity and a method can each be added without touching any other."""

import pkgutil
from fractions import Fraction
from importlib import import_module
from typing import NamedTuple

import numpy as np
import pytest

import exactloo as xl
from exactloo.base.column import Column
from exactloo.calls import methods
from exactloo.engines.engine import Cost, Engine, Refusal, Rows
from exactloo.jit import compiling
from exactloo.model import quantities
from exactloo.model.learners.learner import Fitting, Learner, Pointwise
from tests import naive
from tests.compare import assert_same

PROBLEM = xl.Problem.from_weights([[3, 1], [1, 2]])


class ParityRule(NamedTuple):
    label: int

    def fit(self, counts, block, weights):
        return counts[block, self.label] % 2


class Parity(Learner):
    def _on(self, problem, exact=True):
        return Fitting(ParityRule(1), Pointwise(problem.shape), nanoseconds=1)


@pytest.mark.parametrize("of", [("loo", "true"), ("kfold_2",), ("cv_change",), ("distance",)])
@pytest.mark.parametrize("method", ["sequences", "counts"])
def test_a_learner(of, method, as_python):
    expected = naive.distribution(PROBLEM.joint, naive.count_rule(lambda n, x: n[x, 1] % 2), 4, of)
    assert_same(xl.distribution(PROBLEM, Parity(), 4, of, method=method), expected)


@pytest.mark.parametrize("method", ["sequences", "counts", "margins", "cells"])
def test_a_quantity(method, monkeypatch, as_python):
    gap = quantities.QUANTITIES["deviation"]
    size = quantities.Quantity(gap.group, gap.measures, lambda loo, true: abs(loo - true))
    monkeypatch.setitem(quantities.QUANTITIES, "miss", size)
    found = xl.distribution(PROBLEM, xl.Histogram(), 4, "miss", method=method)
    assert found.pmf == abs(xl.distribution(PROBLEM, xl.Histogram(), 4, "deviation")).pmf


def test_a_method(monkeypatch):
    class Pure(Engine):
        name = "pure"

        def __init__(self, request):
            super().__init__(request)
            if len(request.cells) > 1 or request.names != ("train",) or not request.fitting.votes:
                raise Refusal("it needs one cell")

        def cost(self):
            return Cost(1, 1, 1, False)

        def run(self, runner):
            return Rows([Column.of([Fraction(0)])], np.array([1], object), 1)

    monkeypatch.setattr(methods, "ENGINES", (*methods.ENGINES, Pure))
    assert xl.distribution(xl.Problem.coin(1), xl.Majority(), 5, "train").method == "pure"
    with pytest.raises(xl.ExactlooError, match="the pure method does not apply: it needs one cell"):
        xl.distribution(PROBLEM, xl.Majority(), 5, "train", method="pure")


def test_records_agree_on_the_methods_that_they_share():
    """Else a kernel would fail only in a process that happens to import both."""
    for package in "engines", "model", "numerics", "simulation":
        path = import_module(f"exactloo.{package}").__path__
        for module in pkgutil.walk_packages(path, f"exactloo.{package}."):
            import_module(module.name)
    compiling._register_waiting()

    @compiling.compiled
    def fit(self):
        pass

    with pytest.raises(TypeError, match="must take what other methods of its name take"):
        compiling._register_waiting()
