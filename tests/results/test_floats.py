"""A float never changes an answer: in an event, at an atom's edge, or by its range."""

import copy
import math
import operator
import pickle
import random
from fractions import Fraction as F

import numpy as np
import pytest

import exactloo as xl
from exactloo.results.output import FORMATS, render
from tests.results.made import coin, made, thresholds

pytestmark = pytest.mark.usefixtures("as_python")

RELATIONS = [getattr(operator, name) for name in ("lt", "le", "eq", "ne", "ge", "gt")]
TENTHS = made([(F(k, 10), F(1, 11)) for k in range(11)])
SPELLINGS = {
    "quotient": lambda k: k / 10,
    "product": lambda k: k * 0.1,
    "complement": lambda k: 1 - (10 - k) / 10,
    "linspace": lambda k: np.linspace(0, 1, 11)[k],
    "float32": lambda k: np.float32(k / 10),
    "array": lambda k: np.array(k / 10),
}


def test_an_event_agrees_with_the_cdf():
    loo = coin(m=10)
    k = 3
    assert loo.prob(lambda loo: loo <= k / 10) == loo.cdf(0.3) == F(11, 32)


@pytest.mark.parametrize("relation", RELATIONS)
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_any_comparison_on_either_side(relation, spelling):
    for k in range(11):
        t = SPELLINGS[spelling](k)
        left = F(sum(relation(j, k) for j in range(11)), 11)
        right = F(sum(relation(k, j) for j in range(11)), 11)
        assert TENTHS.prob(lambda loo, t=t: bool(relation(loo, t))) == left
        assert TENTHS.prob(lambda loo, t=t: bool(relation(t, loo))) == right


@pytest.mark.parametrize("spelling", sorted(SPELLINGS.keys() - {"array"}))
def test_thresholds_and_keys_read_floats_alike(spelling):
    for k in range(11):
        t = SPELLINGS[spelling](k)
        assert TENTHS.cdf(t) == F(k + 1, 11)
        assert TENTHS.cdf(t, inclusive=False) == F(k, 11)
        assert TENTHS.prob(loo=t) == TENTHS.pmf[t] == F(1, 11)


def test_the_float_nearest_a_value_stands_for_it():
    generator = random.Random(1)
    values = sorted(F(generator.randrange(7**20), 7**20) for _ in range(50))
    law = made([(value, F(1, 50)) for value in values])
    for rank, value in enumerate(values, 1):
        t = float(value)
        assert law.cdf(t) == law.prob(lambda x, t=t: x <= t) == F(rank, 50)
        assert law.prob(loo=t) == F(1, 50)


@pytest.mark.parametrize(
    "event",
    [
        lambda loo, true, t: abs(loo - true) <= t,
        lambda loo, true, t: loo - t <= true,
        lambda loo, true, t: t + true >= loo,
        lambda loo, true, t: np.abs(true - loo) < t,
        lambda loo, true, t: -t == +(loo - true),
        lambda loo, true, t: loo / t >= 3 * true / t - 1,
        lambda loo, true, t: t * loo > true**2 / 2,
        lambda loo, true, t: round(loo * true, 1) == t,
        lambda loo, true, t: (loo - true) % t == 0,
        lambda loo, true, t: max(loo, true) - min(loo, true) in (t, 7),
        lambda loo, true, t: (loo - true <= np.array([t, 2 * t])).all(),
        lambda loo, true, t: (np.array([t, 2 * t]) + true > loo).all(),
    ],
)
@pytest.mark.parametrize("kind", [float, np.float64, np.float32])
def test_arithmetic_with_floats_is_exact(event, kind):
    pairs = [(F(i, 10), F(j, 10)) for i in range(11) for j in range(11)]
    grid = made([(*pair, F(1, 121)) for pair in pairs], ("loo", "true"))
    for meant in F(1, 10), F(3, 10), F(7, 10):
        t = kind(meant)
        expected = F(sum(bool(event(*pair, meant)) for pair in pairs), 121)
        assert grid.prob(lambda loo, true, t=t: event(loo, true, t)) == expected


def test_given_and_map():
    assert list(TENTHS.given(lambda loo: loo <= 0.3).pmf)[-1] == F(3, 10)
    assert TENTHS.map(lambda loo: loo <= 0.3).mean() == F(4, 11)
    assert TENTHS.map(lambda loo: 0.368 * loo - 0.1).mean() == F(84, 1000)
    both = thresholds()
    in_floats = both.map(lambda loo, true: float(loo) - float(true))
    assert in_floats == both.map(lambda loo, true: loo - true)
    assert TENTHS.prob(lambda loo: -math.inf < loo + 1 < np.inf) == 1


def test_a_set_of_floats_is_refused_only_if_it_would_miss():
    levels = {0.3: F(1, 2)}
    for event in lambda loo: loo in {0.1, 0.3}, lambda loo: loo in levels:
        with pytest.raises(xl.ExactlooError, match="use a tuple"):
            TENTHS.prob(event)
    assert TENTHS.prob(lambda loo: loo <= levels[0.3]) == F(6, 11)
    assert TENTHS.prob(lambda loo: loo in {0.5, F(1, 10)}) == F(2, 11)


def test_a_median_on_the_edge_of_an_atom():
    pair = xl.Problem.coin(), xl.ERM([[0]])
    train = xl.distribution(*pair, 3, "train", exact=False)
    assert train.quantile(0.5) == F(1, 3)
    table = xl.table(*pair, range(1, 16, 2), "quantile(train, 0.5)", exact=False)
    assert all(
        row["quantile(train, 0.5)"] == F(row["m"] // 2, row["m"]) for row in table
    )


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("seed", range(10))
def test_every_edge_belongs_to_its_atom(seed, exact):
    generator = random.Random(seed)
    weights = [generator.randint(1, 30) for _ in range(12)]
    total = sum(weights)
    law = made([(k, F(w, total)) for k, w in enumerate(weights)], exact=exact)
    theirs = pickle.loads(pickle.dumps(law.to_scipy()))()
    for k, reached in enumerate(np.cumsum(weights).tolist()[:-1]):
        for q in F(reached, total), reached / total, 1 - (total - reached) / total:
            assert law.quantile(q) == theirs.ppf(float(q)) == k
        assert law.quantile(reached / total + 1e-9) == k + 1
        assert theirs.ppf(reached / total + 1e-9) == k + 1


def test_a_quantile_in_a_far_tail_keeps_its_digits():
    rare = F(1, 10**40)
    law = made([(0, rare), (1, 1 - 2 * rare), (2, rare)], exact=False)
    levels = 0, rare, 2 * rare, 1 - rare, 1 - rare / 2, 1
    assert list(map(law.quantile, levels)) == [0, 0, 1, 1, 2, 2]


def test_a_quantile_that_floats_cannot_tell_is_refused():
    rare = F(1, 10**30)
    rows = [(0, F(1, 2) - rare), (1, 2 * rare), (2, F(1, 2) - rare)]
    assert made(rows).quantile(0.5) == 1
    with pytest.raises(xl.ExactlooError, match="use exact=True"):
        made(rows, exact=False).quantile(0.5)


def test_a_table_notes_a_quantile_that_has_underflowed():
    columns = ["quantile(train, 0)", "quantile(train, 1/2)"]
    table = xl.table("coin", "majority", 2001, columns, exact=False)
    (row,) = table.rows
    assert (row[columns[0]], row[columns[1]]) == (None, F(985, 2001))
    assert "quantile(train, 0) is unsure" in row["note"]


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("loss", [10**400, F(1, 10**400)])
def test_every_view_of_losses_beyond_floats(loss, exact):
    options = {"scoring": [[0, loss], [loss, 0]], "exact": exact}
    request = xl.Problem.coin(), xl.Majority(), 4, ("loo", "train")
    moments = xl.moments(*request, **options)
    test = xl.permutation_test(xl.Sample([[3, 1], [1, 2]]), xl.Histogram(), **options)
    for result in moments, xl.distribution(*request, **options), test:
        assert repr(result) and result._repr_html_()
        assert all(render(result, format) for format in FORMATS)
    # The variance of loo is 5/32 under a loss of 1.
    exponent = "+399" if loss > 1 else "-401"
    assert f"3.952847075e{exponent}" in repr(moments)


def test_a_root_beyond_floats_is_given_and_a_float_is_refused():
    options = {"scoring": [[0, 10**400], [10**400, 0]]}
    loo = xl.distribution(xl.Problem.coin(), xl.Majority(), 4, **options)
    assert float(loo.std() ** 2 / loo.var()) == pytest.approx(1, rel=1e-14, abs=0)
    assert copy.deepcopy(loo.std()) == pickle.loads(pickle.dumps(loo.std()))
    table = xl.table("coin", "majority", 4, ["mean(loo)", "std(loo)"], **options)
    assert "3.952847075e+399" in repr(table)
    for call in loo.to_pandas, loo.to_scipy, loo.plot, table.to_pandas, table.plot:
        with pytest.raises(xl.ExactlooError, match="too large for a float"):
            call()
    with pytest.raises(xl.ExactlooError, match="too large for a float"):
        xl.validate([0] * 100, loo)
    simulated = {"draws": 30, "seed": 1, "budget": 1e-9}
    with pytest.raises(xl.ExactlooError, match="too large for a float"):
        xl.table(
            "coin", "majority", 4, "var(loo)", scoring=[[0, 1e200], [1, 0]], **simulated
        )


def test_a_correlation_below_floats_is_not_zero():
    request = xl.Problem.coin(), xl.Majority(), 4, ("loo", "train")
    moments = xl.moments(*request, scoring=[[0, 10**400], [1, 0]])
    assert "6.666666667e-401" in repr(moments)


def test_a_check_reads_a_computed_delta_as_meant():
    arguments = "KR-Thm4.2", *xl.constructions.fair_majority(), 4
    assert xl.check(*arguments, delta=1 - 0.95) == xl.check(*arguments, delta="1/20")


def test_a_rate_that_underflows_is_not_shown_as_zero():
    rate = xl.rate(xl.Problem.coin("9999/10000"), xl.Majority(), [10, 200])
    assert repr(rate).splitlines()[-1].split() == ["200", "below", "1e-290"]


def test_instability_reads_a_computed_beta_as_meant():
    arguments = xl.Problem.coin("2/5"), xl.Majority(), 4, "error"
    assert xl.instability(*arguments, 1 - 0.8) == xl.instability(*arguments, "1/5")
