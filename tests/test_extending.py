"""A learner, scheme, sampling, statistic, quantity or method is added on its own."""

import math
import operator
import pkgutil
import random
import re
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, partial
from importlib import import_module
from itertools import combinations_with_replacement, product
from typing import NamedTuple

import numpy as np
import pytest

import exactloo as xl
from exactloo.api import choice
from exactloo.base.column import Column
from exactloo.jit import compiling
from exactloo.methods.counts import Counts
from exactloo.methods.sequences import Sequences
from exactloo.model import quantities, samplings, statistics
from exactloo.model.learners.learner import Learner, LearnerSpec, Pointwise
from exactloo.model.request import Request
from exactloo.model.schemes import (
    REMOVE_ONE,
    REPLACE_ONE,
    Bootstrap,
    Change,
    Fit,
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
from exactloo.runtime.method import Method, Refusal, Rows
from exactloo.runtime.prices import Work
from tests import naive
from tests.compare import assert_same, assert_same_moments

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


FALSE_POSITIVES = ((0, 1), (0, 0))
COSTS = ((1, 5), (2, 0))
LEARNERS = {
    "thresholds": (xl.ERM.thresholds(2), naive.erm(naive.thresholds(2))),
    "random thresholds": (
        xl.ERM.thresholds(2, "random"),
        naive.erm(naive.thresholds(2), "random"),
    ),
    "random histogram": (xl.Histogram("random"), naive.histogram("random")),
}


def add_quantity(monkeypatch, name, like, table, m=4):
    """A quantity like another, but with this table of losses."""
    request = Request.checked(PROBLEM, xl.Majority(), m, like, class_sizes=(2, m - 2))
    (old,) = request.quantities
    statistics = tuple(
        Statistic(each.examples, each.term, table) for each in old.statistics
    )
    monkeypatch.setitem(
        quantities.QUANTITIES,
        name,
        replace(old, scheme=next(iter(request.schemes), None), statistics=statistics),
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
    ["loo", "kfold_2", "kfold_3", "kfold_3_mean", "stratified_2", "lpo_2", "holdout_2",
     "train", "true", "loo-train", "error_jump", "cv_change", "overlap_change"],
)  # fmt: skip
def test_a_statistic(like, learner, table, monkeypatch, as_python):
    add_quantity(monkeypatch, "toy", like, table)
    ours, twin = LEARNERS[learner]
    sizes = (2, 2) if like.startswith("stratified") else None
    expected = naive.distribution(PROBLEM.joint, twin, 4, [like], sizes, loss=table)
    assert_every_general_method(ours, 4, ("toy",), expected, sizes=sizes)


@pytest.mark.parametrize("like", ["loo", "kfold_3"])
@pytest.mark.parametrize("way", ["as_python", "as_native"])
def test_false_positives_and_negatives_add_up_to_the_mistakes(
    like, way, monkeypatch, request
):
    add_quantity(monkeypatch, "positives", like, FALSE_POSITIVES)
    add_quantity(monkeypatch, "negatives", like, ((0, 0), (1, 0)))
    request.getfixturevalue(way)
    ours, twin = LEARNERS["random thresholds"]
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


@pytest.mark.parametrize("method", ["margins", "walk"])
def test_a_shortcut_refuses_a_statistic_that_it_does_not_know(method, monkeypatch):
    add_quantity(monkeypatch, "toy", "true", FALSE_POSITIVES)
    with pytest.raises(
        xl.ExactlooError, match=f"{method} method does not apply: it counts mistakes"
    ):
        xl.distribution(PROBLEM, xl.Majority(), 4, "toy", method=method)
    assert xl.moments(PROBLEM, xl.Majority(), 4, "toy").method != method
    with pytest.raises(
        xl.ExactlooError, match="toy needs 2 labels, but the problem has 3"
    ):
        xl.distribution(xl.Problem([["1/3"] * 3]), xl.Majority(), 4, "toy")


@pytest.mark.parametrize("like", ["loo", "train", "true"])
def test_cells_takes_a_new_table_of_losses(like, monkeypatch):
    add_quantity(monkeypatch, "toy", like, FALSE_POSITIVES)
    expected = naive.distribution(
        PROBLEM.joint, naive.histogram(), 4, [like], loss=FALSE_POSITIVES
    )
    found = xl.distribution(PROBLEM, xl.Histogram(), 4, ("toy",), method="cells")
    assert found.pmf == expected


# Three toys. Each is one class, and one entry in `QUANTITIES` or in `SAMPLINGS`.


@dataclass(frozen=True)
class Pairs(HeldOut):
    """Folds that overlap: each example with the next, round a circle."""

    def fits_on(self, ys):
        m = len(ys)
        for i in range(m):
            yield holding_out((i, (i + 1) % m), m)

    def least_m(self, classes):
        return 2


@dataclass(frozen=True)
class Balanced(HeldOut):
    """Leave-one-out that also drops the first example of another label, if any."""

    reads_labels = True

    def fits_on(self, ys):
        positions = range(len(ys))
        for i in positions:
            others = [j for j in positions if ys[j] != ys[i]]
            dropped = [i, *others[:1]]
            yield Fit([j for j in positions if j not in dropped], [i])


class Dirichlet(samplings.Sampling):
    """The problem is drawn first, from the Dirichlet law of half its whole weights.

    That is Polya's urn, where each example adds 2 to the weight of its cell.
    """

    argument = "dirichlet"

    def chance(self, counts):
        ways = 1
        for x, y, weight in self.cells:
            ways *= math.prod(weight + 2 * i for i in range(counts[x][y]))
        return Fraction(ways, math.prod(base for base, _ in self.denominator()))

    def denominator(self):
        return [(self.total + 2 * i, 1) for i in range(self.m)]

    def draw(self, uniforms):
        numbers = next(uniforms)
        weights = np.tile(np.ravel(self.weights), (len(numbers), 1))
        cells = np.zeros(numbers.shape, np.int64)
        for i in range(self.m):
            edges = weights.cumsum(axis=1) / (self.total + 2 * i)
            cells[:, i] = (edges <= numbers[:, [i]]).sum(axis=1)
            weights[np.arange(len(numbers)), cells[:, i]] += 2
        return np.divmod(cells, len(self.source.labels))

    def description(self):
        return super().description() | {"prior": "Dirichlet"}


# Their definitions for the brute force, which share no code with them.


def pairs_of(ys):
    positions = range(len(ys))
    if len(ys) < 2:
        return []
    folds = zip(positions, [*positions[1:], 0], strict=True)
    return [(sorted(set(positions) - set(fold)), fold, 1) for fold in folds]


def balanced_of(ys):
    """For two labels."""
    fits = []
    for i, y in enumerate(ys):
        trained = list(range(len(ys)))
        trained.remove(i)
        if 1 - y in ys:
            trained.remove(ys.index(1 - y))
        fits.append((trained, [i], 1))
    return fits


def polya_samples(problem, m):
    """Each example is drawn from the posterior mean, given those before it."""
    prior = {z: p * problem.total / 2 for z, p in naive.cells_of(problem.joint).items()}
    law = {(): 1}
    for drawn in range(m):
        law = {
            (*sample, z): p * (alpha + sample.count(z)) / (sum(prior.values()) + drawn)
            for sample, p in law.items()
            for z, alpha in prior.items()
        }
    return law


TOY_SCHEMES = {"pairs": (Pairs(), pairs_of), "balanced": (Balanced(), balanced_of)}
WAYS = ["auto", "counts", "margins", "cells", "chain", "walk", "lattice"]
"""The ways to a distribution or to moments, apart from `sequences`."""


def last_label(xs, ys, x):
    """A rule that shows the order of its training set."""
    return ys[-1] if len(ys) else 0


WITH_ORDER = LEARNERS | {
    "histogram": (xl.Histogram(), naive.histogram()),
    "last label": (xl.SequenceRule(last_label), naive.sequence_rule(last_label)),
}
SAMPLE = xl.Sample([[2, 0], [1, 1]])
SAMPLINGS = {
    "independent": ({"problem": PROBLEM}, naive.samples_of(PROBLEM.joint, 4)),
    "fixed classes": (
        {"problem": PROBLEM, "class_sizes": (1, 3)},
        naive.samples_of(PROBLEM.joint, 4, (1, 3)),
    ),
    "given": (
        {"problem": SAMPLE},
        naive.samples_of(PROBLEM.joint, 4, None, naive.orders_of(SAMPLE.counts, False)),
    ),
    "permuted": (
        {"problem": SAMPLE.permuted()},
        naive.samples_of(PROBLEM.joint, 4, None, naive.orders_of(SAMPLE.counts, True)),
    ),
    "dirichlet": (
        {"problem": PROBLEM, "class_sizes": "dirichlet"},
        polya_samples(PROBLEM, 4),
    ),
}
"""A call's arguments at m = 4, and the law of its sample."""


@pytest.fixture
def toys(monkeypatch):
    """All that the package is told of the toys."""
    for name, (scheme, _) in TOY_SCHEMES.items():
        toy = replace(quantities.QUANTITIES["loo"], scheme=scheme)
        monkeypatch.setitem(quantities.QUANTITIES, name, toy)
    monkeypatch.setitem(samplings.SAMPLINGS, "dirichlet", Dirichlet)


def assert_right_or_refused(expected, **call):
    """`sequences` and `simulate` are right, and so is whatever else takes the call."""
    exact = xl.distribution(**call, method="sequences")
    assert_same(exact, expected)
    assert xl.validate(xl.simulate(**call, draws=500, seed=1), exact).passed
    moments = xl.moments(**call, method="sequences")
    (name,) = call["of"]
    assert moments.mean(name) == sum(value * p for (value,), p in expected.items())
    for way in WAYS:
        with unless_refused():
            assert_same(xl.distribution(**call, method=way), expected)
        with unless_refused():
            assert_same_moments(xl.moments(**call, method=way), moments)
    with pytest.raises(xl.ExactlooError, match="method does not apply"):
        xl.plan(**call, device="cuda")


@contextmanager
def unless_refused():
    try:
        yield
    except xl.ExactlooError as error:
        assert re.search("does not apply|lattice", str(error))


@pytest.mark.parametrize("sampling", SAMPLINGS)
@pytest.mark.parametrize("learner", ["random thresholds", "histogram", "last label"])
@pytest.mark.parametrize("name", TOY_SCHEMES)
def test_the_toy_schemes(name, learner, sampling, toys, as_python):
    ours, twin = WITH_ORDER[learner]
    arguments, samples = SAMPLINGS[sampling]
    _, fits_on = TOY_SCHEMES[name]
    expected = naive.listed(fits_on, twin, samples, *PROBLEM.shape)
    assert_right_or_refused(expected, **arguments, learner=ours, m=4, of=(name,))


@pytest.mark.parametrize("name", TOY_SCHEMES)
def test_the_toy_schemes_in_select(name, toys, as_python):
    members = [xl.Majority(), xl.Histogram("last")]
    twins = [naive.majority(), naive.histogram("last")]
    _, fits_on = TOY_SCHEMES[name]
    ours = xl.Select(members, by=name)
    twin = naive.select(twins, fits_on)
    for m in 1, 2, 4:
        of = ("loo", "true")
        expected = naive.distribution(PROBLEM.joint, twin, m, of)
        assert_every_general_method(ours, m, of, expected, ["auto"])
    by_loo = naive.distribution(PROBLEM.joint, naive.select(twins), 4, of)
    assert expected != by_loo


@pytest.mark.parametrize("learner", ["thresholds", "random histogram"])
@pytest.mark.parametrize("name", ["loo", "train", "kfold_3", "stratified_2", "lpo_2"])
def test_the_toy_sampling(name, learner, toys, as_python):
    ours, twin = LEARNERS[learner]
    arguments, samples = SAMPLINGS["dirichlet"]
    expected = naive.distribution(PROBLEM.joint, twin, 4, [name], samples=samples)
    assert expected != naive.distribution(PROBLEM.joint, twin, 4, [name])
    assert_right_or_refused(expected, **arguments, learner=ours, m=4, of=(name,))


def test_the_toys_in_machine_code(toys, as_native):
    ours, twin = LEARNERS["thresholds"]
    samples = polya_samples(PROBLEM, 5)
    expected = naive.listed(balanced_of, twin, samples, *PROBLEM.shape)
    job = PROBLEM, ours, 5, ["balanced"]
    exact = xl.distribution(*job, class_sizes="dirichlet")
    assert_same(exact, expected)
    draws = xl.simulate(*job, class_sizes="dirichlet", draws=2000, seed=1)
    assert xl.validate(draws, exact).passed


def test_the_toys_in_floats_and_beside_other_quantities(toys, as_python):
    ours, twin = LEARNERS["random histogram"]
    arguments, samples = SAMPLINGS["dirichlet"]
    of = ("balanced", "loo", "train")
    joint = xl.distribution(**arguments, learner=ours, m=4, of=of, exact=False)
    expected = naive.listed(balanced_of, twin, samples, *PROBLEM.shape)
    assert_same(joint.marginal("balanced"), {key: p for (key,), p in expected.items()})
    others = naive.distribution(PROBLEM.joint, twin, 4, of[1:], samples=samples)
    assert_same(joint.marginal(*of[1:]), others)


def test_a_function_of_the_counts_refuses_the_toy_sampling(toys):
    with pytest.raises(xl.ExactlooError, match="it takes no sampling Dirichlet"):
        xl.statistic(PROBLEM, lambda n: n[0, 0], 4, class_sizes="dirichlet")


@pytest.mark.parametrize("of", ["bootstrap", "repeated_2_3"])
def test_what_is_built_on_sequences_refuses_the_toy_sampling(of, toys):
    with pytest.raises(xl.ExactlooError, match="it takes no sampling Dirichlet"):
        xl.moments(PROBLEM, xl.Histogram(), 4, of, class_sizes="dirichlet")


@pytest.mark.parametrize("of", ["true", "loo-true", "kfold_2_risk", "max_change"])
def test_the_toy_sampling_has_no_true_error(of, toys):
    for call in xl.distribution, partial(xl.simulate, draws=5):
        with pytest.raises(xl.ExactlooError, match="'dirichlet' has no true error"):
            call(PROBLEM, xl.Histogram(), 4, of, class_sizes="dirichlet")


def test_a_result_and_a_checkpoint_know_the_toy_sampling(toys, tmp_path, as_python):
    job = PROBLEM, xl.Histogram(), 3, "loo"
    path = tmp_path / "job.ckpt"
    result = xl.distribution(*job, class_sizes="dirichlet", checkpoint=path)
    assert re.search("prior +Dirichlet", repr(result))
    with pytest.raises(xl.ExactlooError, match="another"):
        xl.distribution(*job, method="sequences", checkpoint=path)


@dataclass(frozen=True)
class Arbitrary(HeldOut):
    """Seeded fits, with positions in any order, repeated, and tested though trained."""

    seed: int
    reads_labels = True

    def fits_on(self, ys):
        m = len(ys)
        outline = random.Random(self.seed)
        places = random.Random(f"{self.seed} {list(ys)}")
        for _ in range(outline.randint(1, 4)):
            trained = places.choices(range(m), k=places.randint(0, m))
            tested = places.choices(range(m), k=outline.randint(1, m))
            yield Fit(trained, tested, outline.randint(1, 3))


@pytest.mark.parametrize("seed", range(10))
def test_any_list_of_fits(seed, toys, monkeypatch, as_python):
    scheme = Arbitrary(seed)
    add_scheme(monkeypatch, scheme)
    choose = random.Random(seed).choice
    ours, twin = choose(list(WITH_ORDER.values()))
    arguments, samples = list(SAMPLINGS.values())[seed % len(SAMPLINGS)]
    fits_on = cache(lambda ys: list(scheme.fits_on(ys)))
    expected = naive.listed(fits_on, twin, samples, *PROBLEM.shape)
    assert_right_or_refused(expected, **arguments, learner=ours, m=4, of=("toy",))


@pytest.mark.parametrize(
    ("base", "fits_on", "message"),
    [
        (HeldOut, lambda ys: [Fit([0], [len(ys)])], "positions must be from 0 to 2"),
        (HeldOut, lambda ys: [Fit([-1], [0])], "positions must be from 0 to 2"),
        (HeldOut, lambda ys: [Fit([0] * 4, [0])], "at most 3 trained"),
        (HeldOut, lambda ys: [Fit([0], [1]), Fit([0], [])], "at least 1 tested"),
        (HeldOut, lambda ys: [Fit([0], [1], 1 + ys[0])], "only the positions may"),
        (HeldOut, lambda ys: [Fit([0], [1], Fraction(3, 2))], "not an integer"),
        (HeldOut, lambda ys: [Fit([0], [1], 1.5)], "not an integer"),
        (HeldOut, lambda ys: [Fit([0], [1], 2**63)], r"less than 2\^53"),
        (HeldOut, lambda ys: [], "sum must be at least 1"),
        (LeaveOneOut, lambda ys: [Fit([0], [1])], "fit_count.3. = 3, but its fits"),
    ],
)
def test_fits_that_break_the_rules(base, fits_on, message, monkeypatch, as_python):
    members = {"fits_on": staticmethod(fits_on), "reads_labels": True}
    add_scheme(monkeypatch, type("Broken", (base,), members)())
    for call in xl.distribution, partial(xl.simulate, draws=50, seed=0):
        with pytest.raises(xl.ExactlooError, match=message):
            call(PROBLEM, xl.Histogram(), 3, "toy")


def test_a_scheme_that_reads_labels_must_say_so(monkeypatch, as_python):
    add_scheme(monkeypatch, type("Silent", (Balanced,), {"reads_labels": False})())
    for call in xl.distribution, partial(xl.simulate, draws=5):
        with pytest.raises(xl.ExactlooError, match="must set reads_labels = True"):
            call(PROBLEM, xl.Histogram(), 3, "toy")


# A subclass inherits no shortcut.


class Neighbours:
    """The fits of `Pairs`, and the counts that go with them."""

    fits_on = Pairs.fits_on
    least_m = Pairs.least_m

    def fit_count(self, m):
        return m

    def test_count(self, m):
        return 2 * m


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
        weight = Fraction(1, scheme.test_count(len(ys)))
        return {tuple(fit.tested): weight for fit in scheme.fits_on(ys)}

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


@pytest.mark.parametrize("scheme", [PairsAsLoo(), PairsAsKFold(2)], ids=repr)
def test_select_gives_a_subclass_no_shortcut(scheme, monkeypatch, as_python):
    add_scheme(monkeypatch, scheme)
    ours = xl.Select([xl.Majority(), xl.Histogram("last")], by="toy")
    twin = naive.select([naive.majority(), naive.histogram("last")], pairs_of)
    expected = naive.distribution(PROBLEM.joint, twin, 4, ["true"])
    assert_same(xl.distribution(PROBLEM, ours, 4, ["true"]), expected)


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


def test_a_subclass_of_stratified_folds(monkeypatch, as_python):
    add_scheme(monkeypatch, type("Restratified", (Stratified,), {})(2))
    ours, twin = LEARNERS["random histogram"]
    expected = naive.distribution(PROBLEM.joint, twin, 4, ["stratified_2"])
    assert_right_or_refused(expected, problem=PROBLEM, learner=ours, m=4, of=("toy",))


def test_a_subclass_of_a_sampling_needs_its_own_argument(monkeypatch):
    """Otherwise it would resume a checkpoint of independent examples."""
    subclass = type("Other", (samplings.Independent,), {})
    monkeypatch.setitem(samplings.SAMPLINGS, "other", subclass)
    with pytest.raises(xl.ExactlooError, match="must be its argument, not None"):
        xl.distribution(PROBLEM, xl.Histogram(), 3, class_sizes="other")


@pytest.mark.parametrize("name", list(SAMPLINGS)[:4])
def test_a_subclass_of_a_sampling_is_summed_by_its_chances(name, as_python):
    arguments, samples = SAMPLINGS[name]
    ours = xl.Histogram()
    sizes = arguments.get("class_sizes")
    request = Request.checked(arguments["problem"], ours, 4, "loo", class_sizes=sizes)
    usual = request.sampling
    for sample in product(np.ndindex(PROBLEM.shape), repeat=4):
        counts = [[sample.count((x, y)) for y in range(2)] for x in range(2)]
        assert usual.chance(counts) == samples.get(sample, 0)
    subclass = type("Other", (type(usual),), {})(**usual.__getstate__())
    request = replace(request, sampling=subclass)
    assert not Sequences(request).has_independent_strata
    assert Counts.scope.obstacle(request) == "it takes no sampling Other"


@pytest.mark.parametrize(
    "scheme",
    [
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

        def __init__(self, request, recipe=None):
            super().__init__(request, recipe)
            is_known = request.names == ("train",) and request.spec.votes
            if len(request.cells) > 1 or not is_known:
                raise Refusal("it needs one cell")

        def work(self):
            return Work.in_python(steps=1, nanoseconds=1, memory=1)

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
