"""Every way out that a refusal names is followed, through the public call."""

import ast
import random
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest
from sklearn.tree import DecisionTreeClassifier

import exactloo as xl
from exactloo.api import search
from exactloo.api.run import Run

CANCER = Path(__file__).parents[2] / "examples" / "breast-cancer.csv"
SOURCE_CALLS = (xl.distribution, xl.moments, xl.plan, xl.simulate)


class Admitted(Exception):
    """The call has passed every check, and is about to compute."""


@pytest.fixture
def not_computing(monkeypatch):
    """A way out may take ten minutes, so a call stops as soon as it is admitted."""

    def stop(*_):
        raise Admitted

    monkeypatch.setattr(Run, "skip_compiling_if_quick", stop)
    monkeypatch.setattr(search, "_SECONDS", 0.02)


@dataclass(frozen=True)
class Call:
    function: object
    source: object = None
    learner: object = None
    arguments: dict = field(default_factory=dict)

    def refusal(self):
        """The message, or None if the call goes ahead."""
        positional = [] if self.source is None else [self.source, self.learner]
        try:
            self.function(*positional, **self.arguments)
        except Admitted:
            return None
        except xl.ExactlooError as error:
            return str(error)
        return None

    def given(self, **arguments):
        return replace(self, arguments=self.arguments | arguments)

    def by(self, function, *dropped):
        kept = {
            name: value for name, value in self.arguments.items() if name not in dropped
        }
        return replace(self, function=function, arguments=kept)


def call_of(function, source=None, learner=None, **arguments):
    return Call(function, source, learner, arguments)


def number(text):
    return int(float(text)) if "e" in text else int(text.replace(",", ""))


def arguments_in(text):
    pairs = re.findall(r"""(\w+)=(True|False|\d+|\[.*?\]|['"]\w+['"])""", text)
    return {name: ast.literal_eval(value) for name, value in pairs}


def simulated(call, names, is_permuted, draws):
    source = call.source
    if is_permuted and not source.is_permuted:
        source = source.permuted()
    kept = {"m", "class_sizes", "scoring", "budget"} & call.arguments.keys()
    arguments = {name: call.arguments[name] for name in kept}
    if call.function is xl.rate:
        arguments["m"] = max(call.arguments["sizes"])
    return Call(xl.simulate, source, call.learner, arguments).given(
        of=names, draws=draws
    )


def binned(sample, bins):
    sizes = [sum(column) for column in zip(*sample.counts, strict=True)]
    merged = xl.Sample([[(size + x) // bins for size in sizes] for x in range(bins)])
    return merged.permuted() if sample.is_permuted else merged


def following(call, way):
    """The call that a user would make next. An unknown way out fails the test."""
    if re.fullmatch(r"""(exact|method|device)=[\w'"]+""", way):
        return call.given(**arguments_in(way))
    if way.startswith("moments"):
        call = call.by(xl.moments, "draws", "device").given(**arguments_in(way))
        return call.given(method="auto") if "the default method" in way else call
    if way.startswith("distribution"):
        return call.by(xl.distribution, "draws")
    if found := re.fullmatch(
        r"simulate, which estimates (.*?)( on the permuted sample)? "
        r"from as many as ([\d,]+) draws",
        way,
    ):
        return simulated(call, found[1].split(" and "), found[2], number(found[3]))
    if re.fullmatch(r"draws=\d+, which simulates the test( of '\w+')?", way):
        names = re.findall("'(.*?)'", way) or [call.arguments.get("of")]
        return call.given(of=names[0], **arguments_in(way))
    if way.startswith(("fewer quantities", "asking for")):
        return call.given(of=re.findall("'(.*?)'", way))
    if found := re.match(r"(fewer|a smaller) (\w+), such as ([\d,.e+]*\d)", way):
        size = number(found[3])
        if found[2] == "points":
            return replace(call, source=xl.Problem.zipf(size))
        if call.function is xl.rate:
            return call.given(sizes=[min(m, size) for m in call.arguments["sizes"]])
        return call.given(**{found[2]: size}, **arguments_in(way))
    if found := re.fullmatch(r"binning .* down to about (\d+)", way):
        return replace(call, source=binned(call.source, int(found[1])))
    if way.startswith("a larger budget"):
        return call.given(budget=None)
    if found := re.match(r"the compiled learner (.*?\))( with exact=False)?,", way):
        twin = eval(found[1], {"Tree": xl.Tree})
        return replace(call, learner=twin).given(**arguments_in(found[2] or ""))
    if way.startswith("by='loo' in Select"):
        return replace(call, learner=xl.Select(call.learner.learners, "loo"))
    if "a CountRule" in way:
        return replace(call, learner=xl.CountRule(lambda counts, x: 0))
    assert way.startswith("Sklearn(model, symmetric=True)"), way
    return replace(call, learner=xl.Sklearn(MODEL, symmetric=True))


def followed(call):
    """The ways out of a call's refusal, once each has been found to work."""
    message = call.refusal() or ""
    ways = list(filter(None, message.partition(". Ways out: ")[2].split("; ")))
    for way in ways:
        assert following(call, way).refusal() is None, (call, message, way)
    return ways


ZIPF = xl.Problem.zipf(4)
HISTOGRAM = xl.Histogram()
SAMPLE = xl.Sample([[30 + x, 20 - x] for x in range(8)])
IN_ORDER = xl.SequenceRule(lambda xs, ys, x: 0)
MODEL = DecisionTreeClassifier(max_depth=2, random_state=0)


def on_zipf(function, learner=HISTOGRAM, **arguments):
    return Call(function, ZIPF, learner, arguments)


CASES = [
    (on_zipf(xl.distribution, m=20, of="repeated_5_3"), "moments.*simulate.*'kfold_5'"),
    (on_zipf(xl.plan, m=20, of="shuffle_5_3-true"), "moments.*'holdout_5-true'"),
    (
        on_zipf(xl.moments, xl.Tree(), m=10, of="repeated_5_3_var"),
        "^simulate.*'kfold_5_var'",
    ),
    (
        on_zipf(xl.distribution, m=10, of="repeated_5_3_var"),
        "^moments, .* only the mean",
    ),
    (on_zipf(xl.distribution, m=10, of="b632_50"), "^simulate.* b632_50 .*'b632'"),
    (on_zipf(xl.moments, m=10, of="bootstrap_5-true"), "simulate.*'bootstrap-true'"),
    (on_zipf(xl.simulate, m=10, of="b632", draws=9), "b632_200.*distribution.*moments"),
    (on_zipf(xl.simulate, m=900, of="b632", draws=9), "^asking for 'b632_200'[^;]*$"),
    (on_zipf(xl.distribution, m=10, method="lattice"), '^method="auto"$'),
    (on_zipf(xl.distribution, m=40, of="kfold_10-true", method="lattice"), "^moments,"),
    (on_zipf(xl.distribution, m=10, of="kfold_2", device="cuda"), '^device="cpu"$'),
    (on_zipf(xl.moments, m=10, of="distance", method="lattice"), '^method="auto"$'),
    (on_zipf(xl.distribution, m=900, method="counts"), '^method="cells"; moments with'),
    (on_zipf(xl.moments, m=900, method="counts"), '^method="cells"'),
    (on_zipf(xl.moments, xl.Tree(), m=500, of=("loo", "true")), "a smaller m"),
    (on_zipf(xl.distribution, IN_ORDER, m=30), "a CountRule"),
    (on_zipf(xl.distribution, xl.Sklearn(MODEL), m=9), "symmetric=True"),
    (on_zipf(xl.distribution, xl.Sklearn(MODEL, symmetric=True), m=30), "Tree"),
    (on_zipf(xl.simulate, m=10**5, draws=10**6), "fewer draws.*a smaller m"),
    (on_zipf(xl.instability, IN_ORDER, m=9, notion="training"), "a smaller m"),
    (on_zipf(xl.instability, IN_ORDER, m=40, notion="cv", position=30), "position="),
    (on_zipf(xl.rate, xl.Tree(), sizes=[10, 90, 200, 10**4]), "all larger sizes"),
    (on_zipf(xl.rate, xl.Tree(), sizes=range(10, 60)), "all larger sizes"),
    (call_of(xl.statistic, ZIPF, lambda counts: counts[0, 0], m=900), "a smaller m"),
    (call_of(xl.permutation_test, SAMPLE, xl.Tree()), "^draws=9999.*binning"),
    (call_of(xl.permutation_test, SAMPLE, HISTOGRAM, of="stratified_2"), "binning"),
    (
        call_of(xl.permutation_test, SAMPLE, HISTOGRAM, of="repeated_5_3"),
        "^draws=9999, which simulates the test",
    ),
    (call_of(xl.tie_mass, n=10**5, budget=0.01), "exact=False; a smaller n, such"),
]


@pytest.mark.parametrize(("call", "expected"), CASES)
def test_each_call_offers_ways_out_that_work(call, expected, not_computing):
    assert re.search(expected, "; ".join(followed(call)))


def test_a_variance_over_repeated_folds_is_not_sent_to_moments():
    call = call_of(
        xl.distribution, xl.Problem.zipf(2), xl.Tree(), m=20, of="repeated_5_3_var"
    )
    assert "moments" not in call.refusal()
    simulation, one_run = call.refusal().partition("Ways out: ")[2].split("; ")
    assert following(call, simulation).given(draws=3).refusal() is None
    assert following(call, one_run).by(xl.plan).refusal() is None


def test_no_way_out_is_named_if_none_fits():
    call = on_zipf(xl.distribution, xl.Tree(), m=10**12, of="repeated_5_3")
    assert call.refusal() == "no method gives the distribution of a repeated estimator"


@pytest.mark.parametrize("of", ["loo", "kfold_5", "stratified_5", "lpo_3", "b632"])
@pytest.mark.parametrize("learner", [xl.Tree(), xl.Sklearn(MODEL, symmetric=True)])
def test_a_refusal_gives_steps_only_if_they_bear_on_its_time(of, learner):
    arguments = {"m": 20, "of": of, "method": "counts", "budget": 0.01}
    message = on_zipf(xl.distribution, learner, **arguments).refusal()
    plan = xl.plan(ZIPF, learner, **arguments)
    bears = plan.seconds / plan.steps <= 1e-4
    assert (f"with {plan.steps:,} steps" in message) == bears == ("steps" in message)


def test_folds_of_real_data_are_refused_without_steps(not_computing):
    cancer = xl.Sample.read(CANCER, label="diagnosis")
    call = call_of(xl.distribution, cancer, HISTOGRAM, of="kfold_10")
    assert "steps" not in call.refusal()
    assert followed(call)


QUANTITIES = [
    *["loo", "kfold_5", "kfold_2_var", "stratified_3", "lpo_3", "holdout_4", "b632"],
    *["repeated_5_3", "repeated_2_2_var", "shuffle_3_9", "bootstrap_20"],
    *[("loo", "train"), ("kfold_5", "loo"), ("b632", "repeated_2_2")],
]
OF_A_PROBLEM = [("loo", "true"), "cv_change", "error_jump", "kfold_5-true", "true"]
NOTIONS = ["cv", "training", "error", "overestimate", "loss"]


def random_call(rng):
    """A call with sound arguments, which is probably too large or has no method."""
    points = rng.choice([2, 3, 6])
    m = rng.choice([12, 40, 300, 20_000])
    learners = [xl.Histogram("random"), xl.Majority(), xl.Neighbors(3), xl.Tree()]
    learners += [IN_ORDER, xl.Select([HISTOGRAM, xl.Majority()], "kfold_2")]
    learner = rng.choice(learners)
    arguments = {"budget": rng.choice([0.05, 5, 600])}
    function = rng.choice([*SOURCE_CALLS, xl.instability, xl.rate, xl.permutation_test])
    if function is not xl.simulate:
        arguments["exact"] = rng.random() < 0.6
    if function not in (xl.simulate, xl.permutation_test):
        arguments["method"] = rng.choice(["auto"] * 4 + ["counts", "cells", "lattice"])
    if function in (*SOURCE_CALLS, xl.permutation_test):
        arguments["scoring"] = rng.choice(["error", "error", "accuracy", "f1"])
    if function is xl.simulate:
        arguments["draws"] = rng.choice([100, 10**7])
    sample = binned(xl.Sample([[m // 2, m - m // 2]]), points)
    if function is xl.permutation_test:
        arguments["of"] = rng.choice(["loo", "train", "b632", "lpo_2"])
        return Call(function, sample, learner, arguments)
    if function in SOURCE_CALLS and rng.random() < 0.3:
        source = rng.choice([sample, sample.permuted()])
        return Call(function, source, learner, arguments).given(
            of=rng.choice(QUANTITIES)
        )
    call = Call(function, xl.Problem.zipf(points), learner, arguments)
    if function is xl.rate:
        return call.given(sizes=[6, m // 2, m], notion=rng.choice(NOTIONS))
    if rng.random() < 0.3:
        call = call.given(class_sizes=(m // 3, m - m // 3))
    if function is xl.instability:
        return call.given(m=m, notion=rng.choice(NOTIONS))
    return call.given(m=m, of=rng.choice(QUANTITIES + OF_A_PROBLEM))


@pytest.mark.parametrize("seed", range(4))
def test_random_refusals(seed, not_computing):
    rng = random.Random(seed)
    assert sum(len(followed(random_call(rng))) for _ in range(25)) > 10
