"""The chain method against the brute force, against `margins`, and at sizes that only simulation reaches."""

import math
import random
import shutil
import signal
import threading
from fractions import Fraction
from functools import partial
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import exactloo as xl
from exactloo.api.instability import NOTIONS
from exactloo.constructions import tied_minimizers
from exactloo.methods.chain.tables import _Evaluator
from tests import naive
from tests.compare import assert_same
from tests.runtime.test_checkpoint import interrupt

ON_A_CHAIN = [
    ("loo", "true"),
    ("train", "true"),
    ("loo-train", "true"),
    ("deviation",),
    ("train-true",),
]
ON_A_TREE = [
    ("true",),
    ("cv_change",),
    ("max_change",),
    ("overlap_change", "cv_change"),
    ("cv_change", "overlap_change", "max_change", "true"),
    ("distance", "error_jump", "error_change", "true"),
]
STORED = (
    Path(__file__).parents[1]
    / "reference"
    / "checkpoints-version-2"
    / "chain-stability.ckpt"
)
chain = partial(xl.distribution, method="chain")


def ramp(points):
    return xl.Problem.from_weights(
        [[points - x, x + 1] for x in range(points)]
    ), xl.ERM.thresholds(points)


def disguised(draw, points, forks):
    """A random chain or tree, with flipped and shuffled points, rows dropped and repeated, and zero cells."""
    rows = [[0] * points]
    for x in range(points):
        rows.append([*(draw.choice(rows) if forks else rows[-1])])
        rows[-1][x] = 1
    rows = draw.choices(rows, k=draw.randint(1, 2 * points + 2))
    order, flips = draw.sample(range(points), points), draw.choices((0, 1), k=points)
    weights = [draw.choices((0, 1, 2, 7), k=2) for _ in range(points)]
    weights[0][0] += 1
    table = [[row[x] ^ flips[x] for x in order] for row in rows]
    return xl.Problem.from_weights(weights), table, draw.choice(("first", "last"))


def cases(most_points, most_m):
    def case(seed, points, forks, m):
        draw = random.Random(seed)
        return (
            *disguised(draw, points, forks),
            m,
            draw.choice(ON_A_TREE if forks else ON_A_CHAIN + ON_A_TREE),
        )

    seeds = st.integers(0, 10**6)
    return st.builds(
        case, seeds, st.integers(1, most_points), st.booleans(), st.integers(2, most_m)
    )


@settings(max_examples=60)
@given(cases(most_points=4, most_m=3))
def test_it_equals_the_brute_force(case):
    problem, table, ties, m, of = case
    expected = naive.distribution(problem.joint, naive.erm(table, ties), m, of)
    assert_same(chain(problem, xl.ERM(table, ties), m, of), expected)


@settings(max_examples=120)
@given(cases(most_points=6, most_m=13))
def test_it_equals_margins(case):
    problem, table, ties, m, of = case
    arguments = problem, xl.ERM(table, ties), m, of
    expected = xl.distribution(*arguments, method="margins")
    for exact in True, False:
        assert_same(chain(*arguments, exact=exact), expected)


@pytest.mark.parametrize(
    "of", [("loo", "true"), ("loo-train",), ("cv_change", "overlap_change")]
)
def test_long_tables_and_several_passes(of):
    arguments = (
        xl.Problem.from_weights([[900, 1], [5, 7], [0, 311]]),
        xl.ERM.thresholds(3),
        141,
        of,
    )
    expected = xl.distribution(*arguments, method="margins")
    for exact in True, False:
        assert_same(chain(*arguments, exact=exact), expected)


@pytest.mark.parametrize("of", ["loo", "train", "true", "distance", "cv_change"])
def test_one_example(of):
    problem, learner = ramp(3)
    expected = naive.distribution(
        problem.joint, naive.erm(naive.thresholds(3)), 1, [of]
    )
    assert_same(chain(problem, learner, 1, (of,)), expected)


@pytest.mark.parametrize("of", ON_A_CHAIN + ON_A_TREE, ids=",".join)
def test_a_point_on_which_all_hypotheses_agree(as_python, of):
    problem = xl.Problem.from_weights([[2, 1], [1, 3], [5, 7]])
    table = [(*row, 0) for row in naive.thresholds(2)]
    expected = naive.distribution(problem.joint, naive.erm(table), 2, of)
    assert_same(chain(problem, xl.ERM(table), 2, of), expected)


def test_no_examples():
    assert chain(*ramp(3), 0, "true").pmf == {Fraction(1, 2): 1}


@pytest.mark.parametrize("notion", NOTIONS)
def test_every_notion_of_instability(notion):
    call = partial(xl.instability, *ramp(4), 9, notion)
    assert call(method="chain") == call(method="counts")


def test_a_class_is_a_tree_just_if_it_shatters_no_two_points():
    draw, problem, outcomes = random.Random(0), ramp(4)[0], set()
    for _ in range(300):
        table = [draw.choices((0, 1), k=4) for _ in range(draw.randint(1, 6))]
        shatters = any(
            len({(h[a], h[b]) for h in table}) == 4
            for a, b in combinations(range(4), 2)
        )
        plan = xl.plan(problem, xl.ERM(table), 5, "true", method="counts")
        assert isinstance(dict(plan.others)["chain"], str) == shatters
        outcomes.add(shatters)
    assert outcomes == {False, True}


@pytest.mark.parametrize(
    ("arguments", "options", "reason"),
    [
        ((ramp(3)[0], xl.Histogram(), 5), {}, "two points are shattered"),
        ((ramp(3)[0], xl.ERM.thresholds(3, "random"), 5), {}, '"first" or "last"'),
        ((ramp(3)[0], xl.Neighbors(3), 5), {}, "as ERM does"),
        ((xl.Problem.from_weights([[1, 1, 1]]), xl.Majority(), 5), {}, "two labels"),
        ((*ramp(3), 5), {"class_sizes": (2, 3)}, "class_sizes"),
        ((*ramp(3), 6, "kfold_3"), {}, "takes no k-fold"),
        ((*ramp(3), 5, ("loo", "train")), {}, "train only with true"),
        ((*tied_minimizers(4), 5, "loo"), {}, "a tree that forks"),
    ],
)
def test_it_refuses_with_the_reason(arguments, options, reason):
    with pytest.raises(
        xl.ExactlooError, match=f"the chain method does not apply: .*{reason}"
    ):
        chain(*arguments, **options)


def test_auto_takes_it_where_nothing_else_reaches():
    assert xl.plan(*ramp(100), 200, ("loo", "true"), exact=False).method == "chain"
    plan = xl.plan(*tied_minimizers(6), 1000, "cv_change", exact=False)
    assert (plan.method, plan.seconds < 30, plan.memory < 2 * 10**9) == (
        "chain",
        True,
        True,
    )


def test_loo_is_unbiased_for_one_example_less_on_many_points():
    assert chain(*ramp(24), 30).mean() == chain(*ramp(24), 29, "true").mean()


@pytest.mark.parametrize("of", [("loo", "true"), ("cv_change",)])
def test_simulation_agrees_on_50_points(of):
    exact = xl.distribution(*ramp(50), 60, of, exact=False)
    assert exact.method == "chain"
    assert xl.validate(
        xl.simulate(*ramp(50), 60, of, draws=40_000, seed=1), exact
    ).passed
    assert not xl.validate(
        xl.simulate(*ramp(50), 30, of, draws=40_000, seed=1), exact
    ).passed


def test_the_rate_of_ten_tied_thresholds_tends_to_its_constant():
    sizes = [40, 80, 160, 320]
    rate = xl.rate(xl.Problem.from_weights([[1, 1]] * 10), xl.ERM.thresholds(10), sizes)
    limit = np.polynomial.polynomial.polyfit(
        np.power(sizes, -0.5), list(rate.scaled.values()), 3
    )[0]
    assert math.isclose(limit, rate.constant["even"], rel_tol=1e-3)


@pytest.mark.parametrize("of", [("loo", "true"), "cv_change"])
def test_threads_change_no_bit_and_progress_rises_to_1(of):
    shares, call = [], partial(chain, *ramp(12), 90, of, exact=False)
    assert call(workers=3, progress=shares.append).pmf == call(workers=1).pmf
    assert len(set(shares)) > 5
    assert all(later > earlier - 1e-9 for earlier, later in pairwise(shares))
    assert math.isclose(shares[-1], 1)


@pytest.mark.parametrize("of", ["loo", "cv_change"])
def test_ctrl_c_stops_the_threads(of):
    chain(*ramp(6), 90, of, exact=False)
    shares = []

    def press(share):
        shares.append(share)
        signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        chain(*ramp(20), 300, of, exact=False, progress=press, workers=2)
    assert shares[-1] < 0.5
    assert not [
        thread for thread in threading.enumerate() if thread.name.startswith("exactloo")
    ]


@pytest.mark.parametrize("stored", [False, True])
def test_a_checkpoint_keeps_the_layers_that_are_done(stored, tmp_path, monkeypatch):
    call, path = partial(chain, *ramp(4), 8, "cv_change"), tmp_path / "job.ckpt"
    computed, table = [], _Evaluator._table
    monkeypatch.setattr(
        _Evaluator, "_table", lambda *given: computed.append(1) or table(*given)
    )
    expected, whole = call(), len(computed)
    if stored:
        shutil.copy(STORED, path)
    else:
        interrupt(call, path)
    computed.clear()
    assert call(checkpoint=path) == expected
    assert 0 < len(computed) < whole
