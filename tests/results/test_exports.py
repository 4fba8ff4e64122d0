import io
import math
import sys
from fractions import Fraction as F

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import exactloo as xl
from tests.results.made import coin, made, thresholds


@pytest.fixture
def ax():
    return Figure().subplots()


def test_to_pandas():
    d = thresholds()
    rows = [[*key, p] for key, p in d.pmf.items()]
    assert list(d.to_pandas().dtypes.items()) == [
        (name, float) for name in ("loo", "true", "probability")
    ]
    assert d.to_pandas().to_numpy().tolist() == [list(map(float, row)) for row in rows]
    assert d.to_pandas(exact=True).to_numpy().tolist() == rows


def test_to_scipy():
    frozen = coin().to_scipy()
    assert (frozen.pmf(0.25), frozen.cdf(0.3), frozen.mean()) == (0.5, 0.625, 0.5)
    assert set(frozen.rvs(size=100, random_state=0)) == {0, 0.25, 1}
    assert thresholds().to_scipy("true").xk.tolist() == [0.3, 0.5]
    assert made([(1, "1/2"), (1 + F(1, 10**400), "1/2")]).to_scipy().pmf(1) == 1


@pytest.mark.parametrize(
    ("call", "module", "extra"),
    [
        ("to_pandas", "pandas", "pandas"),
        ("plot", "matplotlib.pyplot", "plot"),
    ],
)
def test_a_missing_package_is_named(monkeypatch, call, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(
        xl.ExactlooError, match=rf"{call} needs .*exactloo\[{extra}\]"
    ) as caught:
        getattr(coin(), call)()
    assert isinstance(caught.value, ImportError)


def test_plot_of_one_quantity(ax):
    assert coin().plot(ax, draws=[0.1, 1 - 0.9, 1, 0.1]) is ax
    exact, drawn = (line.get_xydata().tolist() for line in ax.lines)
    assert (exact, drawn) == (
        [[0, 1 / 8], [0.25, 1 / 2], [1, 3 / 8]],
        [[0.1, 0.75], [1, 0.25]],
    )


def test_plot_of_two_quantities(ax):
    d = made([(0, 1, "1/4"), (1, 0.5, "3/4")], ("loo", "true"))
    exact, drawn = d.plot(ax, pd.DataFrame({"true": [0.5], "loo": [1]})).collections
    assert (exact.get_offsets().tolist(), drawn.get_offsets().tolist()) == (
        [[0, 1], [1, 0.5]],
        [[1, 0.5]],
    )
    assert (exact.get_sizes() / drawn.get_sizes()).tolist() == [0.25, 0.75]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("loo", "true")


def test_two_distributions_on_one_axes(ax):
    flat, peaked = (
        xl.distribution(xl.Problem.coin(), xl.Majority(), m, of)
        for m, of in [(10, "loo"), (1, "train")]
    )
    flat.plot(ax, label="flat")
    peaked.plot(ax, label="peaked", marker="s", lw=4)
    assert ax.lines[0].get_color() != ax.lines[1].get_color()
    assert (ax.lines[1].get_marker(), ax.collections[1].get_linewidth()[0]) == ("s", 4)
    assert ax.get_ylim()[0] == 0 < 1 < ax.get_ylim()[1]
    assert [text.get_text() for text in ax.get_legend().texts] == ["flat", "peaked"]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("loo, train", "probability")
    assert ax.get_title().endswith("Majority(ties='first')")  # The two differ in m.
    with pytest.raises(
        xl.ExactlooError, match="unknown style 'colour' .did you mean 'color'"
    ):
        flat.plot(ax, colour="red")


def test_many_values_fill_their_bins_evenly(ax):
    made([(F(i, 1000), F(1, 999)) for i in range(999)]).plot(ax)
    assert ax.lines[0].get_ydata() == pytest.approx([1 / 111] * 111, rel=1e-12, abs=0)
    assert ax.get_xlabel() == "loo (bins of 0.009)"


def test_names_are_not_read_as_mathematics(ax):
    made([(0, 1)], problem=xl.Problem([[1, 0]], ["$a^", r"\b$"])).map(
        abs, r"$\c$"
    ).plot(ax)
    ax.figure.savefig(picture := io.BytesIO(), format="svg")
    assert rb"$\c$" in picture.getvalue()


@pytest.mark.parametrize(
    "draws", [[], [[0, 1]], [math.nan], ["a"], 0.5, np.zeros((2, 1, 1))]
)
def test_bad_draws(ax, draws):
    with pytest.raises(xl.ExactlooError, match="draws must be"):
        coin().plot(ax, draws)


def test_three_quantities_are_too_many(ax):
    with pytest.raises(xl.ExactlooError, match="marginal"):
        thresholds(("loo", "train", "true")).plot(ax)
