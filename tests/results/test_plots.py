"""What a reader of a plot sees: the diagonal, and words that fit."""

from itertools import pairwise

import matplotlib.pyplot as plt
import pytest
from matplotlib.figure import Figure

import exactloo as xl
from exactloo.results.plots import is_estimate_and_truth, plot_draws

COIN = xl.Problem.coin("2/5")


@pytest.fixture
def ax():
    yield Figure(layout="constrained").subplots()
    plt.close("all")


def law(*of):
    return xl.distribution(COIN, xl.Majority(), 3, of)


def diagonals(ax):
    return [line for line in ax.lines if line.get_label() == "estimate = true"]


def legend(owner):
    return [text.get_text() for text in owner.get_legend().texts]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("loo true", True),
        ("true train", True),
        ("b632plus true", True),
        ("split_mean split_risk", True),
        ("a.kfold_5 a.true", True),
        ("(a-b).loo a.true-b.true", True),
        ("(a-b).loo (b-a).true", False),
        ("a.loo b.true", False),
        ("loo train", False),
        ("true loo_risk", False),
        ("deviation true", False),
        ("loo-true true", False),
        ("loo-train true-loo_risk", False),
        ("kfold_5_var true", False),
        ("distance true", False),
        ("|loo| |true|", False),
    ],
)
def test_which_pairs_have_a_diagonal(names, expected):
    assert is_estimate_and_truth(names.split()) is expected


def test_the_diagonal_lasts_while_it_is_true_of_all_that_is_drawn(ax):
    law("train", "true").plot(ax)
    law("loo", "true").plot(ax)
    (line,) = diagonals(ax)
    assert line.get_xydata()[[0, -1]].tolist() == [[0, 0], [1, 1]]
    assert ax.get_xlim() == ax.get_ylim()
    law("loo", "train").plot(ax)
    law("loo", "true").plot(ax)
    assert not diagonals(ax)


def test_draws_have_a_diagonal_and_a_users_function_has_none(ax):
    drawn = plot_draws(["loo", "true"], [[0, 0.4]], law("loo", "true")._request)
    assert diagonals(drawn)
    assert drawn.get_title().startswith("simulated, 1 draw\ncoin(p=2/5)")
    law("loo", "true").map(lambda a, b: (100 * a, b), ["loo", "true"]).plot(ax)
    assert not diagonals(ax)


def test_a_title_counts_the_points_and_names_the_folds(ax):
    sample = xl.Sample.from_data(["low", "high"] * 3, ["benign", "malignant"] * 3)
    xl.distribution(sample, xl.Histogram(), cv=3).plot(ax)
    source, learner, folds = ax.get_title().splitlines()
    assert (source, learner) == ("6 rows; 2 points, 2 labels", repr(xl.Histogram()))
    assert folds.startswith("cv ")


def test_long_words_stay_in_the_figure(ax):
    name = "a_learner_with_a_name_that_is_far_too_long_for_any_axis_" * 2
    d = xl.distribution(COIN, {name: xl.Majority()}, 3, [f"{name}.loo", f"{name}.true"])
    for number in range(3):
        d.plot(ax, label=f"the costs of the experiment with the number {number}")
    ax.figure.draw_without_rendering()
    parts = ax.title, ax.yaxis.label, ax.xaxis.label, ax.get_legend()
    boxes = [part.get_window_extent() for part in parts]
    assert all(ax.figure.bbox.count_contains(box.corners()) == 4 for box in boxes)
    assert not boxes[-2].overlaps(boxes[-1])


def test_the_names_along_a_tables_axis_neither_meet_nor_merge(ax):
    names = [f"a vote of the whole sample {n} with its long tail" for n in range(3)]
    learners = dict.fromkeys(names, xl.Majority())
    xl.table(COIN, learners, 2, "mean(loo)", scoring="accuracy").plot(ax, x="learner")
    ax.figure.draw_without_rendering()
    ticks = ax.get_xticklabels()
    assert len({tick.get_text() for tick in ticks}) == 3
    boxes = [tick.get_window_extent() for tick in ticks]
    assert not any(left.overlaps(right) for left, right in pairwise(boxes))
    assert ax.get_ylabel() == "mean(loo) under accuracy"


def test_a_tables_legend_says_what_is_simulated(ax):
    table = xl.table(COIN, "majority", 3, "mean(loo)", draws=9, seed=0, budget=1e-9)
    assert legend(table.plot(ax))[-1] == "simulated, ± 1 standard error"


@pytest.mark.parametrize("is_ours", [False, True])
def test_a_second_table_joins_the_one_legend(ax, is_ours):
    first = xl.table(COIN, "majority", 3, "mean(loo)", draws=9, seed=0, budget=1e-9)
    ax = first.plot(None if is_ours else ax, label="first")
    xl.table(COIN, "majority", 2, "mean(loo)").plot(ax, label="second")
    (only,) = filter(None, [ax.get_legend(), *ax.figure.legends])
    labels = [text.get_text() for text in only.texts]
    assert labels == ["first", "simulated, ± 1 standard error", "second"]


def test_a_short_logarithmic_axis_has_few_plain_numbers(ax):
    xl.table(COIN, "histogram", [2, 4, 50], "mean(loo)", exact=False).plot(ax)
    ax.figure.draw_without_rendering()
    low, high = ax.get_xlim()
    ticks = ax.get_xticklabels(which="both")
    shown = [tick.get_text() for tick in ticks if low <= tick.get_position()[0] <= high]
    assert list(filter(None, shown)) == ["2", "5", "10", "20", "50"]
