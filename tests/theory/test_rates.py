import math
import pickle
from fractions import Fraction

import pytest
from matplotlib.figure import Figure

import exactloo as xl
from exactloo.constructions import fair_majority, tied_minimizers, two_minimizers
from exactloo.results.output import FORMATS, render
from tests.matrix import neighbourly


@pytest.mark.parametrize(
    ("pair", "even", "odd"),
    [
        (fair_majority(), 1, 1),
        (fair_majority(ties="random"), 1.5, 1),
        (two_minimizers("1/4"), 0.5, 0.5),
        (two_minimizers("1/4", ties="random"), 0.5 * 17 / 16, 0.5 * 17 / 16),
    ],
)
def test_the_scaled_values_settle_on_the_constants(pair, even, odd):
    found = xl.rate(*pair, [10**9 + 1, 1e9])
    assert (found.regime, found.decay, list(found.values)) == (
        "root-m",
        None,
        [10**9, 10**9 + 1],
    )
    for parity, m, factor in ("even", 10**9, even), ("odd", 10**9 + 1, odd):
        assert found.constant[parity] == pytest.approx(
            factor / math.sqrt(2 * math.pi), 1e-12, 0
        )
        assert found.scaled[m] == pytest.approx(found.constant[parity], 1e-8, 0)


def test_three_minimizers_approach_the_gaussian_constant():
    found = xl.rate(*tied_minimizers(3), [1000])
    assert (round(found.scaled[1000], 5), round(found.constant["even"], 5)) == (
        0.48712,
        0.48860,
    )


def test_one_minimizer_decays_exponentially():
    found = xl.rate(xl.Problem.coin("2/3"), xl.Majority(), [5000, 5002], exact=True)
    assert found.regime == "exponential"
    assert found.decay == pytest.approx(
        math.log(found.values[5000] / found.values[5002]) / 2, 1e-2, 0
    )


def test_what_is_not_known_is_none():
    found = xl.rate(xl.Problem.coin(), xl.CountRule(neighbourly), [2, 3], exact=True)
    assert (found.regime, found.decay, dict(found.constant)) == (
        None,
        None,
        {"even": None, "odd": None},
    )
    assert "only for ERM" in repr(found)


def test_views():
    found = xl.rate(*fair_majority(), [7], exact=True)
    assert pickle.loads(pickle.dumps(found)).values == {7: Fraction(5, 32)}
    assert all("0.15625" in render(found, format, "decimals") for format in FORMATS)


@pytest.mark.parametrize(
    ("p", "scale", "lines"), [("1/2", "linear", 3), ("2/3", "log", 3), (1, "linear", 2)]
)
def test_plot(p, scale, lines):
    ax = xl.rate(xl.Problem.coin(p), xl.Majority(), [10, 11, 100, 101]).plot(
        Figure().subplots()
    )
    assert (ax.get_yscale(), len(ax.lines), list(ax.lines[0].get_xdata())) == (
        scale,
        lines,
        [10, 100],
    )


@pytest.mark.parametrize(
    ("sizes", "message"),
    [([], "sizes is empty"), (10, "a list"), ([4, 0], r"sizes\[1\]")],
)
def test_bad_sizes(sizes, message):
    with pytest.raises(xl.ExactlooError, match=message):
        xl.rate(*fair_majority(), sizes)


def test_all_sizes_are_costed_before_any_runs():
    shares = []
    with pytest.raises(xl.TooLarge, match="m = 1,000,000"):
        xl.rate(*tied_minimizers(4), [3, 10**6], progress=shares.append)
    assert not shares


def test_a_size_too_large_for_a_float_is_refused():
    with pytest.raises(xl.ExactlooError, match="sizes must be at most 1e300"):
        xl.rate(xl.Problem([[1, 0]]), xl.Majority(), [10, 10**310])


def test_two_rates_on_one_axes():
    ax = Figure().subplots()
    for ties in "first", "random":
        xl.rate(*xl.constructions.fair_majority(ties=ties), [2, 4]).plot(
            ax, label=ties, lw=3
        )
    lines = [line for line in ax.lines if line.get_linewidth() == 3]
    assert [line.get_label() for line in lines] == ["first, even m", "random, even m"]
    assert lines[0].get_color() != lines[1].get_color()
