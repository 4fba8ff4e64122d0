import math
import pickle
from collections import Counter
from fractions import Fraction as F

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import exactloo as xl
from exactloo.base.column import Column, integers
from exactloo.results.distribution import from_rows
from tests.results.made import coin, made, thresholds

NAMES = ("loo", "true", "train")
EDGES = st.sampled_from(
    [2**31, 2**62, -(2**62), 2**63 - 1, -(2**63), 2**63, 10**30, F(1, 3**50)]
)
VALUES = st.integers(-2, 2) | st.fractions(-1, 1, max_denominator=4) | EDGES
ROWS = st.lists(
    st.tuples(VALUES, VALUES, VALUES, st.integers(0, 5) | st.just(10**40)), max_size=12
)
seeded = settings(derandomize=True, deadline=None, database=None)


def close(value):
    return pytest.approx(float(value), rel=1e-13, abs=0)


def normalised(rows):
    rows = [*rows, (0, 1, 1, 1)]
    return [(*map(F, row[:3]), F(row[3], sum(row[3] for row in rows))) for row in rows]


@seeded
@given(ROWS)
def test_questions_agree_with_their_definitions(rows):
    rows = normalised(rows)
    d = made(rows, NAMES)

    def law(key, condition=lambda *_: True):
        sums = Counter()
        for *values, p in rows:
            sums[key(*values)] += p * condition(*values)
        return [(value, p / sums.total()) for value, p in sorted((+sums).items())]

    def expect(function):
        return sum(value * p for value, p in law(function))

    assert list(d.pmf.items()) == law(lambda *row: row)
    assert list(d.marginal("train", "loo").pmf.items()) == law(lambda x, y, z: (z, x))
    assert list(abs(d).marginal("loo").pmf.items()) == law(lambda x, y, z: abs(x))
    assert list(d.map(lambda x, y, z: x * y).pmf.items()) == law(lambda x, y, z: x * y)
    assert list(d.given(lambda x, y, z: x < y).pmf.items()) == law(
        lambda *row: row, lambda x, y, z: x < y
    )
    loo, true = expect(lambda x, y, z: x), expect(lambda x, y, z: y)
    assert (d.mean("loo"), d.var("loo")) == (
        loo,
        expect(lambda x, y, z: (x - loo) ** 2),
    )
    assert d.cov("loo", "true") == expect(lambda x, y, z: (x - loo) * (y - true))
    assert d.rms("loo") == close(math.sqrt(expect(lambda x, y, z: x * x)))
    by = d.mean("true", by="loo")
    assert list(by) == list(d.marginal("loo").pmf)
    for t, p in d.marginal("loo").pmf.items():
        assert by[t] == d.given(loo=t).mean("true")
        assert (
            d.cdf(t, "loo") == expect(lambda x, y, z, t=t: x <= t) == 1 - d.sf(t, "loo")
        )
        assert d.sf(t, "loo", inclusive=True) - d.sf(t, "loo") == p == d.prob(loo=t)
        assert d.cdf(t, "loo", inclusive=False) == d.cdf(t, "loo") - p
        assert (
            d.quantile(d.cdf(t, "loo"), "loo")
            == t
            == d.quantile(d.cdf(t, "loo") - p / 2, "loo")
        )


@seeded
@given(ROWS)
def test_floats_keep_their_digits(rows):
    exact, rounded = (
        made(normalised(rows), NAMES, exact=flag) for flag in (True, False)
    )
    for ask in (
        lambda d: d.var("loo"),
        lambda d: d.std("true"),
        lambda d: d.rms("train"),
        lambda d: d.sf(0, "loo"),
        lambda d: d.cdf(0, "true"),
        lambda d: d.given(loo=0).pmf[0, 1, 1],
        lambda d: abs(d).mean("true", by="loo")[0],
    ):
        assert type(ask(rounded)) is float
        assert ask(rounded) == close(ask(exact))


def test_variance_of_a_nearly_constant_float_quantity():
    d = made([(F(1, 3), 1.0), (F(1, 3) + F(1, 10**20), 1e-200)], exact=False)
    assert (d.var(), d.sf(F(1, 3))) == (close(1e-240), close(1e-200))


def test_rows_stay_apart_when_three_columns_together_span_over_64_bits():
    rows = [
        (x * 2**30, y * (2**30 - 1), z * (2**30 - 1))
        for x in (0, 1)
        for y in (0, 1)
        for z in (0, 1)
    ]
    assert list(made([(*row, "1/8") for row in rows], NAMES).pmf) == rows


def test_a_long_run_of_equal_rows_keeps_its_digits():
    size = 10**6
    d = from_rows(
        coin(exact=False)._request,
        "",
        [Column(np.arange(size) % 2, 1)],
        np.full(size, 1 / size),
        None,
    )
    assert d.pmf[0] == close(0.5)


@pytest.mark.parametrize(
    ("masses", "denominator"), [(integers([1, 2]), 4), (np.array([0.5, np.nan]), None)]
)
def test_a_wrong_sum_is_never_returned(masses, denominator):
    with pytest.raises(ArithmeticError, match="do not sum to 1"):
        from_rows(
            coin()._request,
            "counts",
            [Column(integers([0, 1]), 1)],
            masses,
            denominator,
        )


def test_roots_are_exact_when_rational():
    d = made([(0, 1, "9/25"), (1, -1, "16/25")], ("loo", "true"))
    answers = [d.std("loo"), d.rms("loo"), d.corr()]
    assert answers == [F(12, 25), F(4, 5), -1]
    assert set(map(type, answers)) == {F}
    both = thresholds()
    assert both.corr() == close(
        both.cov() / math.sqrt(both.var("loo") * both.var("true"))
    )


def test_floats_mean_what_their_writer_meant():
    d = coin("deviation", 10)
    assert abs(d).sf(0.1, inclusive=True) == 1
    assert d.pmf[-0.1] == d.pmf["-1/10"] == d.prob(deviation="-10%") == F(105, 256)
    assert (d.cdf(math.inf), d.cdf(-math.inf), d.quantile(0), d.quantile(1)) == (
        1,
        0,
        F(-1, 2),
        F(1, 2),
    )
    assert not any(key in d.pmf for key in (0.11, "text", None, math.nan, (0.1,), [0]))
    assert d.prob(lambda gap: abs(gap) >= 0.1) == 1
    assert d.prob(lambda gap: gap >= 0.5) == F(63, 256)


def test_keys_follow_of():
    assert list(coin(("loo",)).pmf) == [(value,) for value in coin().pmf]
    assert thresholds().marginal("loo") == thresholds("loo")
    assert list(thresholds().mean("true", by=["loo"])) == list(thresholds(("loo",)).pmf)
    pairs = coin().map(lambda loo: (loo > 0, 0.1), name=("wrong", "tenth"))
    assert (pairs.of, dict(pairs.pmf)) == (
        ("wrong", "tenth"),
        {(0, F(1, 10)): F(1, 8), (1, F(1, 10)): F(7, 8)},
    )


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda d: d.mean(), "name one of loo, true"),
        (lambda d: d.var("lo"), "did you mean 'loo'"),
        (lambda d: d.var(["loo"]), "unknown quantity"),
        (lambda d: d.cov("loo"), "name two quantities"),
        (lambda d: d.given(loo=0).corr(), "loo has zero variance"),
        (lambda d: d.given(loo="1/7"), "loo=1/7.*probability 0"),
        (lambda d: d.given(), "give an event"),
        (lambda d: d.prob(0.5), r"function of \(loo, true\)"),
        (lambda d: d.prob(lambda loo: True), "one argument for each quantity"),
        (lambda d: d.prob(lambda loo, true: None), "True or False"),
        (lambda d: d.map(lambda loo, true: 1 / loo), "ZeroDivisionError.*loo=0"),
        (lambda d: d.map(lambda loo, true: math.nan), "finite"),
        (lambda d: d.map(lambda loo, true: (1, 2) if loo else 1), "always"),
        (lambda d: d.map(lambda loo, true: (1, 2), name="a"), "2 numbers"),
        (lambda d: d.marginal(), "one or more"),
        (lambda d: d.marginal("loo", "loo"), "each once"),
        (lambda d: d.quantile(2, "loo"), "q must be from 0 to 1"),
        (lambda d: d.cdf(math.nan, "loo"), "t must be"),
        (lambda d: d.sf(0, "loo", inclusive="no"), "inclusive"),
    ],
)
def test_bad_questions(ask, message):
    with pytest.raises(xl.ExactlooError, match=message):
        ask(thresholds())


def test_floats_refuse_to_condition_on_what_may_have_underflowed():
    d = made(
        [(0, 0, 1.0), (1, 0, 1e-200), (1, 1, 1e-300)], ("loo", "true"), exact=False
    )
    for ask in (
        lambda: d.given(loo=2),
        lambda: d.given(true=1),
        lambda: d.given(loo=1).given(true=1),
    ):
        with pytest.raises(xl.ExactlooError, match="exact=True"):
            ask()
    assert list(d.mean("loo", by="true")) == [0]


def test_equality_is_that_of_the_pmf():
    rows = [(0, "1/4"), ("1/2", "3/4")]
    assert (
        made(rows)
        == made([*rows, ("1/3", 0)])
        == made([(0, "1/8"), (0, "1/8"), rows[1]])
    )
    assert made(rows) == made(rows, exact=False)
    for other in [(0, "3/4"), ("1/2", "1/4")], [(0, "1/4"), ("1/3", "3/4")], [(0, 1)]:
        assert made(rows) != made(other)
        assert made(rows, exact=False) != made(other, exact=False)


def test_is_an_immutable_value():
    d = thresholds()
    with pytest.raises(AttributeError):
        d.pmf = {}
    with pytest.raises(TypeError):
        d.pmf[0, 0] = 1
    copy = pickle.loads(pickle.dumps(d))
    assert (copy, hash(copy), repr(copy), copy.pmf) == (
        d,
        hash(d),
        repr(d),
        dict(d.pmf),
    )
    assert d not in (thresholds(m=3), d.marginal("true", "loo"), d.pmf)


def test_view():
    d = made(
        [(0, "1/4"), ("-1/3", "1/4"), (1, "1/2")],
        "error_jump",
        m=3,
        class_sizes=(2, 1),
        position=0,
    )
    assert repr(abs(d.given(lambda jump: jump < 1))).splitlines() == [
        "problem      coin(p=1/2): 1 point, 2 labels",
        "learner      Majority(ties='first')",
        "m            3",
        "class sizes  2, 1",
        "position     0",
        "method       counts",
        "arithmetic   exact",
        "derived      from error_jump by given(<lambda>), then abs",
        "",
        "abs(error_jump)  probability  probability (decimal)",
        "0                1/2          0.5",
        "1/3              1/2          0.5",
    ]


def test_views_of_long_tables_and_long_fractions_are_short():
    tiny = F(1, 2**15000)
    d = made([(i + tiny, tiny) for i in range(99)] + [(100, 1 - 99 * tiny)])
    for view in repr(d), repr(d.pmf), d._repr_html_():
        assert "~3.548665" in view
        assert len(view) < 3000
    assert "(100 rows in all)" in repr(d)
