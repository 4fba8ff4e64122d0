"""A learner, scheme, statistic, quantity or method can be added on its own."""

import math
import operator
import pkgutil
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from importlib import import_module
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
import pytest

import exactloo as xl
from exactloo.api import choice
from exactloo.base.column import Column
from exactloo.jit import compiling
from exactloo.methods.shared.method import Cost, Method, Refusal, Rows
from exactloo.model import quantities, statistics
from exactloo.model.learners.learner import Learner, LearnerSpec, Pointwise
from exactloo.model.request import Request
from exactloo.model.schemes import (
    REMOVE_ONE,
    REPLACE_ONE,
    Bootstrap,
    Change,
    HeldOut,
    Holdout,
    KFold,
    LeaveOneOut,
    LeavePOut,
    Repeated,
    Stratified,
    holding_out,
)
from exactloo.model.statistics import Statistic
from tests import naive
from tests.compare import assert_same

PROBLEM = xl.Problem.from_weights([[3, 1], [1, 2]])


class ParityRule(NamedTuple):
    label: int

    def fit(self, counts, block, weights):
        return counts[block, self.label] % 2


class Parity(Learner):
    def _on(self, problem, exact=True):
        return LearnerSpec(ParityRule(1), Pointwise(problem.shape), nanoseconds=1)


@pytest.mark.parametrize(
    "of", [("loo", "true"), ("kfold_2",), ("cv_change",), ("distance",)]
)
@pytest.mark.parametrize("method", ["sequences", "counts"])
def test_a_learner(of, method, as_python):
    expected = naive.distribution(
        PROBLEM.joint, naive.count_rule(lambda n, x: n[x, 1] % 2), 4, of
    )
    assert_same(xl.distribution(PROBLEM, Parity(), 4, of, method=method), expected)


@pytest.mark.parametrize("method", ["sequences", "counts", "margins", "cells"])
def test_a_quantity(method, monkeypatch, as_python):
    gap = quantities.QUANTITIES["deviation"]
    size = quantities.Quantity(
        gap.scheme, gap.statistics, lambda loo, true: abs(loo - true)
    )
    monkeypatch.setitem(quantities.QUANTITIES, "miss", size)
    found = xl.distribution(PROBLEM, xl.Histogram(), 4, "miss", method=method)
    assert (
        found.pmf == abs(xl.distribution(PROBLEM, xl.Histogram(), 4, "deviation")).pmf
    )


def test_the_moments_of_a_quantity_that_is_not_linear(monkeypatch, as_python):
    gap = quantities.QUANTITIES["deviation"]
    size = quantities.Quantity(
        gap.scheme, gap.statistics, lambda loo, true: abs(loo - true)
    )
    monkeypatch.setitem(quantities.QUANTITIES, "miss", size)
    expected = abs(xl.distribution(PROBLEM, xl.Histogram(), 4, "deviation")).mean()
    assert xl.moments(PROBLEM, xl.Histogram(), 4, "miss").mean() == expected


@pytest.mark.parametrize("scheme", [REMOVE_ONE, REPLACE_ONE])
@pytest.mark.parametrize(
    "learner", [xl.Histogram(), xl.Histogram("random"), xl.Majority()], ids=repr
)
def test_every_method_gives_any_pair_of_statistics_or_refuses(
    scheme, learner, monkeypatch, as_python
):
    problem = xl.Problem.from_weights([[3, 1], [0, 0], [1, 2]])
    known = [
        value for value in vars(statistics).values() if isinstance(value, Statistic)
    ]
    of_estimators = statistics.HELD_OUT_ERROR, statistics.RESAMPLED_ERROR
    lacking = {*of_estimators, *([] if scheme.replaces else [statistics.FRESH_GAP])}
    supplied = [each for each in known if each not in lacking]
    for pair in combinations_with_replacement(supplied, 2):
        monkeypatch.setitem(
            quantities.QUANTITIES,
            "sum",
            quantities.Quantity(scheme, pair, operator.add),
        )
        expected = xl.distribution(problem, learner, 3, "sum", method="sequences")
        for method, cost in xl.plan(
            problem, learner, 3, "sum", method="sequences"
        ).others:
            if not isinstance(cost, str):
                assert (
                    xl.distribution(problem, learner, 3, "sum", method=method)
                    == expected
                ), (pair, method)


SHORTCUTS = [("cells", xl.Histogram()), ("chain", xl.ERM.thresholds(2))]


@pytest.mark.parametrize(("method", "learner"), SHORTCUTS)
@pytest.mark.parametrize("scoring", ["error", "accuracy"])
@pytest.mark.parametrize(
    ("usual", "other"),
    [
        ("a.loo-train", "a.train-loo"),
        ("a.loo-train", "excess"),
        ("error_jump", "a.error_jump"),
        ("max_change", "a.max_change"),
    ],
)
def test_a_shortcut_serves_any_spelling(
    usual, other, scoring, method, learner, monkeypatch, as_python
):
    excess = replace(
        quantities.QUANTITIES["deviation"],
        statistics=(statistics.HELD_OUT_ERROR, statistics.TRAINING_ERROR),
    )
    monkeypatch.setitem(quantities.QUANTITIES, "excess", excess)
    job = PROBLEM, {"a": learner}
    found, expected = (
        xl.distribution(*job, 5, other, scoring=scoring, method=each)
        for each in (method, "counts")
    )
    assert found == expected
    steps = {xl.plan(*job, 90, of, method=method).steps for of in (usual, other)}
    assert len(steps) == 1


@pytest.mark.parametrize(("method", "learner"), SHORTCUTS)
@pytest.mark.parametrize(
    ("name", "of", "value"),
    [
        ("error_jump", "error_jump", operator.mul),
        ("max_change", "max_change", lambda points: points),
        ("train", "loo-train", lambda train: train * 2),
    ],
)
def test_a_name_earns_no_shortcut(
    name, of, value, method, learner, monkeypatch, as_python
):
    old = quantities.QUANTITIES[name]
    new = quantities.Quantity(old.scheme, old.statistics, value)
    monkeypatch.setitem(quantities.QUANTITIES, name, new)
    expected = xl.distribution(PROBLEM, learner, 3, of, method="sequences")
    verdict = dict(xl.plan(PROBLEM, learner, 3, of, method="sequences").others)[method]
    if not isinstance(verdict, str):
        assert xl.distribution(PROBLEM, learner, 3, of, method=method) == expected


@pytest.mark.parametrize("loss", [0.5, Fraction(1, 2), -1])
def test_a_loss_must_be_whole(loss):
    with pytest.raises(ValueError, match="whole number"):
        Statistic(statistics.Examples.HELD_OUT, table=[[0, loss], [1, 0]])


FALSE_POSITIVES, COSTS = ((0, 1), (0, 0)), ((1, 5), (2, 0))
LEARNERS = {
    "thresholds": (xl.ERM.thresholds(2), naive.erm(naive.thresholds(2))),
    "random thresholds": (
        xl.ERM.thresholds(2, "random"),
        naive.erm(naive.thresholds(2), "random"),
    ),
    "random histogram": (xl.Histogram("random"), naive.histogram("random")),
}


def add_quantity(monkeypatch, name, like, table, m=4):
    """A quantity like another, but with this table of losses. Nothing else has to know of it."""
    request = Request.checked(PROBLEM, xl.Majority(), m, like, class_sizes=(2, m - 2))
    (old,) = request.quantities
    statistics = tuple(
        Statistic(each.examples, each.term, table) for each in old.statistics
    )
    monkeypatch.setitem(
        quantities.QUANTITIES,
        name,
        replace(old, scheme=request.scheme, statistics=statistics),
    )


def assert_every_general_method(
    learner, m, of, expected, methods=("sequences", "counts"), sizes=None
):
    for method in methods:
        result = xl.distribution(
            PROBLEM, learner, m, of, method=method, class_sizes=sizes
        )
        assert_same(result, expected)
    assert xl.validate(
        xl.simulate(PROBLEM, learner, m, of, draws=600, seed=1, class_sizes=sizes),
        result,
    ).passed


@pytest.mark.parametrize("table", [FALSE_POSITIVES, COSTS])
@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize(
    "like",
    ["loo", "kfold_2", "kfold_3", "kfold_3_mean", "stratified_2", "lpo_2", "holdout_2", "train", "true",
     "loo-train", "error_jump", "cv_change", "overlap_change"],
)  # fmt: skip
def test_a_statistic(like, learner, table, monkeypatch, as_python):
    add_quantity(monkeypatch, "toy", like, table)
    (ours, twin), sizes = (
        LEARNERS[learner],
        (2, 2) if like.startswith("stratified") else None,
    )
    expected = naive.distribution(PROBLEM.joint, twin, 4, [like], sizes, loss=table)
    assert_every_general_method(ours, 4, ("toy",), expected, sizes=sizes)


@pytest.mark.parametrize("like", ["loo", "kfold_3"])
@pytest.mark.parametrize("way", ["as_python", "as_native"])
def test_false_positives_and_negatives_add_up_to_the_mistakes(
    like, way, monkeypatch, request
):
    add_quantity(monkeypatch, "positives", like, FALSE_POSITIVES)
    add_quantity(monkeypatch, "negatives", like, ((0, 0), (1, 0)))
    (ours, twin), _ = LEARNERS["random thresholds"], request.getfixturevalue(way)
    three = xl.distribution(
        PROBLEM, ours, 5, ("positives", "negatives", like), method="counts"
    )
    assert (
        three.prob(
            lambda positives, negatives, mistakes: positives + negatives == mistakes
        )
        == 1
    )
    expected = naive.distribution(PROBLEM.joint, twin, 5, [like], loss=FALSE_POSITIVES)
    assert three.marginal("positives").pmf == {key: p for (key,), p in expected.items()}


@pytest.mark.parametrize("method", ["margins", "cells", "walk"])
def test_a_shortcut_refuses_a_statistic_that_it_does_not_know(method, monkeypatch):
    add_quantity(monkeypatch, "toy", "true", FALSE_POSITIVES)
    with pytest.raises(
        xl.ExactlooError, match=f"{method} method does not apply: it counts mistakes"
    ):
        xl.distribution(PROBLEM, xl.Majority(), 4, "toy", method=method)
    assert xl.moments(PROBLEM, xl.Majority(), 4, "toy").method in (
        "sequences",
        "counts",
    )
    with pytest.raises(
        xl.ExactlooError, match="toy needs 2 labels, but the problem has 3"
    ):
        xl.distribution(xl.Problem([["1/3"] * 3]), xl.Majority(), 4, "toy")


class Neighbours:
    """Folds that overlap: each example with the next, round a circle."""

    def fits_on(self, ys):
        return (holding_out((i, (i + 1) % len(ys)), len(ys)) for i in range(len(ys)))

    def fit_count(self, m):
        return m

    def test_count(self, m):
        return 2 * m


@dataclass(frozen=True)
class Pairs(Neighbours, HeldOut):
    pass


@dataclass(frozen=True)
class PairsAsLoo(Neighbours, LeaveOneOut):
    pass


@dataclass(frozen=True)
class PairsAsKFold(Neighbours, KFold):
    pass


@dataclass(frozen=True)
class PairsAsLeavePOut(Neighbours, LeavePOut):
    pass


@dataclass(frozen=True)
class PairsAsHoldout(Neighbours, Holdout):
    pass


@dataclass(frozen=True)
class Thrice(LeaveOneOut):
    """More folds than examples, each with a coin of its own."""

    def fits_on(self, ys):
        return (holding_out((i % len(ys),), len(ys)) for i in range(3 * len(ys)))

    def fit_count(self, m):
        return 3 * m

    def test_count(self, m):
        return 3 * m


def add_scheme(monkeypatch, scheme):
    """The estimator "toy", for the package and for the brute force."""
    toy = replace(quantities.QUANTITIES["loo"], scheme=scheme)
    monkeypatch.setitem(quantities.QUANTITIES, "toy", toy)
    usual = naive.folds

    def folds(name, ys):
        if name != "toy":
            return usual(name, ys)
        weight = Fraction(1, scheme.tests(len(ys)))
        return {tuple(fold.positions): weight for fold in scheme.folds(ys)}

    monkeypatch.setattr(naive, "folds", folds)


def assert_only_sequences(source, learner, m, of, **options):
    """Every other way to the distribution or to the moments refuses the toy scheme."""
    plan = xl.plan(source, learner, m, of, **options)
    assert plan.method == "sequences"
    assert all(isinstance(reason, str) for _, reason in plan.others)
    assert xl.moments(source, learner, m, of, **options).method == "sequences"
    for arguments in ({"method": "lattice"}, {"method": "cells"}, {"method": "counts"}):
        with pytest.raises(xl.ExactlooError, match="method does not apply"):
            xl.moments(source, learner, m, of, **arguments, **options)
    with pytest.raises(xl.ExactlooError, match="method does not apply"):
        xl.plan(source, learner, m, of, device="cuda", **options)


@pytest.mark.parametrize("sizes", [None, (1, 3)])
@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize(
    "scheme",
    [Pairs(), PairsAsLoo(), PairsAsKFold(4), PairsAsLeavePOut(1), PairsAsHoldout(2)],
    ids=repr,
)
def test_a_scheme(scheme, learner, sizes, monkeypatch, as_python):
    add_scheme(monkeypatch, scheme)
    ours, twin = LEARNERS[learner]
    of = ("toy", "loo", "true")
    expected = naive.distribution(PROBLEM.joint, twin, 4, of, sizes)
    assert_every_general_method(ours, 4, of, expected, ["auto"], sizes)
    assert_only_sequences(PROBLEM, ours, 4, "toy", class_sizes=sizes)


def test_a_scheme_in_residues(monkeypatch, as_native):
    """Where the order of the labels matters, the denominator counts their orders."""
    add_scheme(monkeypatch, PairsAsLoo())
    ours, twin = LEARNERS["thresholds"]
    expected = naive.distribution(PROBLEM.joint, twin, 5, ["toy"], (2, 3))
    assert_same(
        xl.distribution(PROBLEM, ours, 5, ["toy"], class_sizes=(2, 3)), expected
    )


@pytest.mark.parametrize("is_permuted", [False, True])
def test_a_scheme_on_a_sample(is_permuted, monkeypatch, as_python):
    add_scheme(monkeypatch, Pairs())
    sample = xl.Sample([[2, 0], [1, 2]])
    orders = naive.orders_of(sample.counts, is_permuted)
    expected = naive.distribution(
        PROBLEM.joint, naive.histogram(), 5, ["toy"], samples=orders
    )
    source = sample.permuted() if is_permuted else sample
    assert_same(xl.distribution(source, xl.Histogram(), of=["toy"]), expected)
    assert_only_sequences(source, xl.Histogram(), None, "toy")


def test_a_scheme_with_more_coins_than_examples(monkeypatch, as_python):
    add_scheme(monkeypatch, Thrice())
    # Each example is alone at its point, so all 6 fits toss a fair coin.
    job = xl.Sample([[1, 0], [0, 1]]), xl.Histogram("random"), None, "toy"
    assert xl.distribution(*job).pmf == {
        Fraction(k, 6): Fraction(math.comb(6, k), 64) for k in range(7)
    }


@dataclass(frozen=True)
class ByLabel(Pairs):
    reads_labels = True


@pytest.mark.parametrize(
    "scheme",
    [
        ByLabel(),
        type("Restratified", (Stratified,), {})(2),
        type("Reshuffled", (Repeated,), {})(KFold(2), 2),
        Repeated(Pairs(), 2),
        Repeated(Stratified(2), 2),
        type("Rechanged", (Change,), {})(replaces=False),
        type("Resampled", (Bootstrap,), {})(),
    ],
    ids=repr,
)
def test_a_scheme_that_nothing_was_written_for(scheme, monkeypatch):
    like = {Change: "distance", Bootstrap: "bootstrap"}.get(
        type(scheme).__base__, "loo"
    )
    toy = replace(quantities.QUANTITIES[like], scheme=scheme)
    monkeypatch.setitem(quantities.QUANTITIES, "toy", toy)
    for call in xl.distribution, xl.moments, partial(xl.simulate, draws=5):
        with pytest.raises(xl.ExactlooError, match="it takes no|no method|resamples"):
            call(PROBLEM, xl.Histogram(), 4, "toy")


def test_a_method(monkeypatch):
    class Pure(Method):
        name = "pure"

        def __init__(self, request):
            super().__init__(request)
            if (
                len(request.cells) > 1
                or request.names != ("train",)
                or not request.spec.votes
            ):
                raise Refusal("it needs one cell")

        def cost(self):
            return Cost(1, 1, 1, False)

        def run(self, runner):
            return Rows([Column.of([Fraction(0)])], np.array([1], object), 1)

    monkeypatch.setattr(choice, "METHODS", (*choice.METHODS, Pure))
    assert (
        xl.distribution(xl.Problem.coin(1), xl.Majority(), 5, "train").method == "pure"
    )
    with pytest.raises(
        xl.ExactlooError, match="the pure method does not apply: it needs one cell"
    ):
        xl.distribution(PROBLEM, xl.Majority(), 5, "train", method="pure")
    # It lists no scope, so it is given no scheme, and only independent examples.
    with pytest.raises(xl.ExactlooError, match="it takes no leave-one-out"):
        xl.distribution(xl.Problem.coin(1), xl.Majority(), 5, "loo", method="pure")
    with pytest.raises(xl.ExactlooError, match="without class_sizes"):
        xl.plan(PROBLEM, xl.Majority(), 5, "train", method="pure", class_sizes=(2, 3))


def test_records_agree_on_the_methods_that_they_share():
    """Else a kernel would fail only in a process that happens to import both."""
    for package in "methods", "model", "arithmetic", "simulation":
        path = import_module(f"exactloo.{package}").__path__
        for module in pkgutil.walk_packages(path, f"exactloo.{package}."):
            import_module(module.name)
    compiling._register_waiting()

    @compiling.compiled
    def fit(self):
        pass

    with pytest.raises(
        TypeError, match="must take what other methods of its name take"
    ):
        compiling._register_waiting()
