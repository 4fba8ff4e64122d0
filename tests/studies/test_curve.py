"""`curve`: known formulas, agreement with the other calls, and its roots."""

import math
import pickle
import re
from dataclasses import replace
from fractions import Fraction as F

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import exactloo as xl
from exactloo.arithmetic.polynomials import from_flint, polynomial_of

pytestmark = pytest.mark.usefixtures("as_python")

COINS = xl.Problem.coin(0), xl.Problem.coin(1)
START = xl.Problem.from_weights([[3, 0], [1, 2]])
END = xl.Problem.from_weights([[1, 4], [0, 2]])
THRESHOLDS = xl.ERM.thresholds(2)


def mixed(t, start=START, end=END):
    joint = (1 - t) * np.array(start.joint) + t * np.array(end.joint)
    return xl.Problem(joint.tolist())


def with_roots(*roots, times=1, is_root=False):
    polynomial = polynomial_of([F(times)])
    for root in roots:
        polynomial *= polynomial_of([-F(root), F(1)])
    return with_coefficients(*map(from_flint, polynomial.coeffs()), is_root=is_root)


def with_coefficients(*coefficients, is_root=False):
    curve = xl.curve(*COINS, xl.Majority(), 1)
    return replace(curve, coefficients=tuple(map(F, coefficients)), is_root=is_root)


@pytest.mark.parametrize(
    ("m", "of", "formula"),
    [
        (2, "mse(loo-true)", "2 t - 4 t^2 + 2 t^3"),
        (4, "mse(loo-true)", "1/4 t + 17/4 t^2 - 15 t^3 + 33/2 t^4 - 6 t^5"),
        (4, "instability(cv)", "6 t^3 - 12 t^4 + 6 t^5"),
        (2, "rms(loo-true)", "sqrt(2 t - 4 t^2 + 2 t^3)"),
        (3, "sf(loo, 1)", "0"),
    ],
)
def test_known_formulas(m, of, formula):
    assert xl.curve(*COINS, xl.Majority(), m, of).formula() == formula


def test_a_known_maximum():
    t, value = xl.curve(*COINS, xl.Majority(), 20, "mse(loo-true)").maximum()
    assert (round(t, 10), round(value, 10)) == (0.4584903839, 0.0603447365)


def test_a_known_crossing():
    start = xl.Problem.from_weights([[3, 1]] * 4)
    end = xl.Problem.from_weights([[4, 0], [3, 1], [1, 3], [0, 4]])
    one = xl.curve(start, end, xl.Histogram(), 20, "mean(true)")
    other = xl.curve(start, end, xl.Majority(), 20, "mean(true)")
    assert [round(t, 10) for t in one.crossings(other)] == [0.38072316]
    assert other.crossings(one) == one.crossings(other)


@pytest.mark.parametrize("method", ["auto", "counts", "lattice", "sequences"])
def test_curves_equal_moments_where_they_were_not_fitted(method):
    columns = "mean(true)", "mse(kfold_2-true)", "std(kfold_2)", "cov(kfold_2, true)"
    curves = [xl.curve(START, END, THRESHOLDS, 3, of, method=method) for of in columns]
    for t in 0, F(123, 1000), F(40, 41), 1:
        found = xl.moments(mixed(t), THRESHOLDS, 3, ("kfold_2", "true", "kfold_2-true"))
        assert [curve(t) for curve in curves] == [
            found.mean("true"),
            found.var("kfold_2-true") + found.mean("kfold_2-true") ** 2,
            found.std("kfold_2"),
            found.cov("kfold_2", "true"),
        ]


@pytest.mark.parametrize(
    ("learner", "of", "options"),
    [
        (xl.Histogram("random"), "var(loo-true)", {}),
        (xl.Histogram(), "var(abs(loo-train))", {}),
        (xl.Histogram(), "rms(error_change)", {}),
        (xl.Histogram(), "var(kfold_2_var)", {}),
        (xl.Histogram(), "mse(b632-true)", {}),
        (THRESHOLDS, "mse(repeated_2_3-true)", {}),
        (THRESHOLDS, "instability(loss)", {}),
        (THRESHOLDS, "instability(overlap)", {}),
        (THRESHOLDS, "pmf(stratified_2, 1/4)", {}),
        (THRESHOLDS, "mean(kfold_2_mean)", {"scoring": "f1"}),
        (THRESHOLDS, "mse(kfold_2_risk)", {"scoring": [[0, 2], [5, -1]]}),
        (xl.SequenceRule(lambda xs, ys, x: ys[-1]), "mse(loo-true)", {}),
        (xl.LeastSquares([1, 2]), "var(true)", {}),
        ({"a": "majority", "b": "histogram"}, "mean(a.true-b.true)", {}),
    ],
)
def test_curves_equal_tables(learner, of, options):
    curve = xl.curve(START, END, learner, 4, of, **options)
    for t in F(17, 101), 1:
        assert curve(t) == xl.table(mixed(t), learner, 4, of, **options).rows[0][of]


@pytest.mark.parametrize("heavy", [1, 1009, 10**20])
def test_ends_of_unlike_total_weight(heavy):
    end = xl.Problem.from_weights([[heavy, 0], [0, 1]])
    for ends in (START, end), (end, START):
        curve = xl.curve(*ends, THRESHOLDS, 3, "var(true)")
        for t in 0, F(17, 101), 1:
            assert curve(t) == xl.moments(mixed(t, *ends), THRESHOLDS, 3, "true").var()


def test_a_learner_sees_the_features_of_the_points():
    x = [(0, 5), (1, 0), (4, 0)]
    start = xl.Problem.from_data([*x, x[0]], [0, 1, 1, 1])
    end = xl.Problem.from_data([*x, x[2]], [1, 0, 1, 0])
    curve = xl.curve(start, end, xl.Neighbors(1), 2, "mean(true)")
    assert curve(0) == xl.moments(start, xl.Neighbors(1), 2, "true").mean()


def test_a_learner_sees_the_stated_order_of_the_points(tmp_path):
    """No row has "fair", which puts "good" further from "poor" than from "best"."""
    order = {"x": ["poor", "fair", "good", "best"]}
    path = tmp_path / "rows.csv"
    ends = []
    for labels in "abb", "bba":
        path.write_text("x,y\npoor,{}\ngood,{}\nbest,{}\n".format(*labels))
        ends.append(xl.Problem.read(path, "y", order=order))
    learner = xl.Neighbors(1)
    curve = xl.curve(*ends, learner, 2, "mean(true)")
    for t, end in enumerate(ends):
        assert curve(t) == xl.moments(end, learner, 2, "true").mean()


def test_an_estimator_sees_the_names_of_the_columns():
    x = pd.DataFrame({"age": [20, 30], "dose": [2, 1]})
    ends = [xl.Problem.from_data(x, y) for y in ([0, 1], [1, 0])]
    dose = make_column_transformer(("passthrough", ["dose"]))
    learner = xl.Sklearn(make_pipeline(dose, DecisionTreeClassifier(random_state=0)))
    curve = xl.curve(*ends, learner, 2, "mean(true)")
    assert curve(0) == xl.moments(ends[0], learner, 2, "true").mean()


def test_ends_whose_features_are_in_different_orders(tmp_path):
    rows = "0,0,a\n0,1,a\n1,0,b\n1,1,b\n"
    (tmp_path / "start.csv").write_text("u,v,y\n" + rows)
    (tmp_path / "end.csv").write_text("v,u,y\n" + rows)
    files = tmp_path / "start.csv", tmp_path / "end.csv"
    with pytest.raises(xl.ExactlooError, match="features in the same order"):
        xl.curve(*(xl.Problem.read(file, "y") for file in files), xl.Histogram(), 1)
    ends = [xl.Problem.read(file, "y", ["u", "v"]) for file in files]
    assert ends[0].weights != ends[1].weights
    assert xl.curve(*ends, xl.Histogram(), 1, "mean(true)")(0) == F(3, 8)


def test_values():
    curve = xl.curve(*COINS, xl.Majority(), 2, "mse(loo-true)")
    assert curve.coefficients == (0, 2, -4, 2)
    assert curve(0.1) == curve("10%") == F(81, 500)
    assert curve(np.array([[0.5, 1]])).tolist() == [[0.25, 0]]
    assert curve(["1/2", 1]).tolist() == [0.25, 0]
    assert pickle.loads(pickle.dumps(curve)) == curve
    with pytest.raises(xl.ExactlooError, match="t must be from 0 to 1"):
        curve(2)


def test_maxima():
    assert with_coefficients(3).maximum() == (0, 3)
    assert with_coefficients(0, 1).maximum() == (1, 1)
    assert with_roots("2/7", "2/7", times=-1).maximum() == (F(2, 7), 0)
    assert with_coefficients(0, 1, -1, is_root=True).maximum() == (F(1, 2), F(1, 2))
    # Of two equal peaks at irrational t, the first counts.
    t, value = with_roots(0, "1/2", "1/2", 1, times=-1).maximum()
    assert (t, value) == (pytest.approx((2 - math.sqrt(2)) / 4, 1e-15, 0), 1 / 64)


def test_the_maximum_of_a_nearly_flat_curve():
    """Such as a probability that is all but 1 along the whole line."""
    tiny = F(1, 10**60)
    assert with_coefficients(1, tiny).maximum() == (1, 1 + tiny)
    assert with_coefficients(1, tiny, -tiny).maximum() == (F(1, 2), 1 + tiny / 4)
    t, _ = with_coefficients(1, tiny, 0, -tiny).maximum()
    assert t == pytest.approx(3**-0.5, 1e-15, 0)


def test_a_maximum_of_zero_at_an_irrational_t():
    t, value = with_coefficients(-1, 0, 4, 0, -4).maximum()
    assert (t, value) == (pytest.approx(2**-0.5, 1e-15, 0), 0)


@settings(max_examples=40)
@given(st.lists(st.fractions(-1, 2, max_denominator=8), max_size=7))
def test_crossings_are_the_changes_of_sign_inside(roots):
    expected = sorted({t for t in roots if 0 < t < 1 and roots.count(t) % 2})
    assert with_roots(*roots).crossings(0) == expected


def test_crossings_that_are_close_or_tiny():
    near = F(1, 3) + F(1, 10**40)
    assert with_roots("1/3", near).crossings(0) == [F(1, 3), 1 / 3]
    assert with_roots(F(1, 10**60)).crossings(0) == [1e-60]


def test_crossings_of_roots():
    root = with_coefficients(0, 1, is_root=True)
    assert root.crossings("1/2") == [F(1, 4)]
    assert root.crossings("-1/2") == root.crossings(root) == []
    assert root.crossings(with_coefficients(-1, 3)) == [
        pytest.approx((7 + math.sqrt(13)) / 18, 1e-15, 0)
    ]
    kink = with_roots("1/2", "1/2", is_root=True)
    assert kink.crossings(with_coefficients(-1, 2)) == [F(1, 2)]
    assert kink.crossings(with_coefficients("-1/2", 1)) == []


def test_a_checkpoint_resumes(tmp_path):
    calls = []

    def stop_halfway(share):
        calls.append(share)
        if share > 0.5:
            raise KeyboardInterrupt

    arguments = START, END, THRESHOLDS, 5, "mse(loo-true)"
    path = tmp_path / "curve.ckpt"
    with pytest.raises(KeyboardInterrupt):
        xl.curve(*arguments, checkpoint=path, progress=stop_halfway)
    assert calls == sorted(calls)
    # What has been started is not costed again.
    assert xl.curve(*arguments, checkpoint=path, budget=1e-6) == xl.curve(*arguments)
    with pytest.raises(xl.ExactlooError, match="another"):
        xl.curve(START, mixed(F(1, 3)), *arguments[2:], checkpoint=path)
    # The same line backwards is fitted on the same problems.
    backwards = END, START, *arguments[2:]
    assert xl.curve(*backwards, checkpoint=path) == xl.curve(*backwards)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"of": "sf(true, 1/2)"}, "not one polynomial"),
        ({"of": "mean(true)", "scoring": "recall"}, "not one polynomial"),
        ({"of": "instability(cv)", "learner": xl.SequenceRule(lambda xs, ys, x: 0)}, "each position"),
        ({"of": "mean(bootstrap_5)"}, "only simulate"),
        ({"end": xl.Problem.coin()}, "same points"),
        ({"end": xl.Problem(END.joint, ["a", "b"])}, "same labels"),
        ({"start": xl.Sample([[1, 1], [1, 1]])}, "start must be a Problem"),
        ({"class_sizes": "proportional"}, "takes no class_sizes"),
        ({"method": "chain"}, "chain method does not apply"),
        ({"m": 10**30}, "this curve"),
    ],
)  # fmt: skip
def test_refusals(arguments, reason):
    call = {"start": START, "end": END, "learner": xl.Histogram(), "m": 4} | arguments
    with pytest.raises(xl.ExactlooError, match=reason):
        xl.curve(**call)


def test_the_way_out_of_a_refusal_works():
    with pytest.raises(xl.TooLarge, match="over the budget") as refusal:
        xl.curve(*COINS, xl.Majority(), 500, budget=0.05)
    m = int(re.search(r"such as (\d+)", str(refusal.value))[1])
    assert xl.curve(*COINS, xl.Majority(), m, budget=0.05)(F(1, 2)) == F(1, 2)


def test_the_mean_square_in_a_table():
    columns = ["mse(loo-true)", "mse(abs(loo-true))", "rms(loo-true)"]
    arguments = xl.Problem.coin("1/3"), xl.Majority(), 2, columns
    (row,) = xl.table(*arguments).rows
    assert [row[column] for column in columns[:2]] == [F(8, 27)] * 2
    (row,) = xl.table(*arguments, exact=False).rows
    assert row[columns[0]] == pytest.approx(8 / 27, 1e-12, 0)
    (row,) = xl.table(*arguments, budget=1e-9, draws=2000, seed=1).rows
    assert abs(row[columns[0]] - 8 / 27) < 4 * row[columns[0] + " se"] < 0.05
    assert row[columns[0]] == pytest.approx(row[columns[2]] ** 2, 1e-12, 0)
