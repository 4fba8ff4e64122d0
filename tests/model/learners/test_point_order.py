"""A learner that uses the order of the points is refused unless that is stated."""

import pandas as pd
import polars as pl
import pytest
from sklearn.tree import DecisionTreeClassifier

import exactloo as xl

X, Y = ["low", "low", "medium", "high"], [0, 1, 0, 1]
TREE = DecisionTreeClassifier(random_state=0)


@pytest.mark.parametrize(
    "learner",
    [
        xl.ERM.thresholds(3),
        xl.ERM.intervals(3),
        xl.ERM(xl.ERM.intervals(3).hypotheses),
        xl.Gibbs(xl.ERM.thresholds(3).hypotheses, base="1/2"),
        xl.Select([xl.Majority(), xl.ERM.thresholds(3)]),
        xl.Sklearn(TREE),
        xl.CountRule(
            lambda counts, x: int(counts[: x + 1, 1].sum() > counts[: x + 1, 0].sum())
        ),
        xl.SequenceRule(lambda xs, ys, x: int((xs < x).any())),
    ],
    ids=repr,
)
def test_a_learner_that_uses_the_order(learner):
    with pytest.raises(xl.ExactlooError, match="of high, low, medium.*points="):
        xl.distribution(xl.Problem.from_data(X, Y), learner, 2, "true")
    stated = xl.Problem.from_data(X, Y, points=["low", "medium", "high"])
    numbered = xl.Problem.from_weights(stated.weights)
    assert xl.distribution(stated, learner, 2, "true") == xl.distribution(
        numbered, learner, 2, "true"
    )


def test_the_refusal_shows_the_words_of_the_feature_at_fault():
    rows = pd.DataFrame({"age": [1, 2, 3, 3], "dose": X, "ill": Y})
    sample = xl.Sample.read(rows, label="ill").permuted()
    words = r'order={"dose": \["high", "low", "medium"\]}'
    with pytest.raises(xl.ExactlooError, match=words):
        xl.simulate(sample, xl.ERM.thresholds(4), draws=1)


@pytest.mark.parametrize(
    "learner",
    [
        xl.Majority(),
        xl.Histogram(),
        xl.ERM([[0, 0, 0], [1, 1, 1]]),
        xl.Neighbors(1, [2, 0, 1]),
        xl.Tree([2, 0, 1]),
        xl.NaiveBayes(),
        xl.Sklearn(TREE, [2, 0, 1]),
        xl.CountRule(lambda counts, x: int(counts[x, 1] > counts[x, 0])),
        xl.SequenceRule(lambda xs, ys, x: int(ys[xs == x].any())),
    ],
    ids=repr,
)
def test_one_that_does_not_is_silent(learner):
    unstated = xl.Problem.from_data(X, Y)
    stated = xl.Problem.from_data(X, Y, points=["high", "low", "medium"])
    assert xl.distribution(unstated, learner, 2, "true") == xl.distribution(
        stated, learner, 2, "true"
    )


DOSES = ["low", "medium", "high"]
DATA = pd.DataFrame(
    {
        "x": pd.Series(DOSES).repeat([8, 6, 6]).tolist(),
        "y": [0] * 6 + [1, 1, 0, 0, 0, 1, 1, 1, 0] + [1] * 5,
    }
)


def mean_loo(problem):
    return round(float(xl.distribution(problem, xl.ERM.thresholds(3), 5).mean()), 5)


@pytest.mark.parametrize(
    "tabulated",
    [
        lambda data: pd.crosstab(data.x, data.y),
        lambda data: pd.crosstab(data.x, data.y, margins=True),
        lambda data: pd.crosstab(data.x, data.y).reset_index(),
        lambda data: (
            pl.DataFrame(data.to_dict("list"))
            .pivot("y", index="x", values="y", aggregate_function="len")
            .sort("x")
        ),
        lambda data: data.groupby(["x", "y"]).size().reset_index(name="count"),
    ],
)
def test_a_frame_of_sorted_words(tabulated):
    with pytest.raises(xl.ExactlooError, match="order of high, low, medium"):
        mean_loo(xl.Problem.from_weights(tabulated(DATA)))
    assert mean_loo(xl.Problem.from_weights(tabulated(DATA), points=DOSES)) == 0.36987
    assert (
        mean_loo(xl.Problem.from_weights(tabulated(DATA), points=sorted(DOSES)))
        == 0.50421
    )


@pytest.mark.parametrize(
    ("order", "mean"), [(DOSES, 0.36987), (sorted(DOSES), 0.50421)]
)
def test_a_cross_table_of_an_ordered_categorical(order, mean):
    table = pd.crosstab(pd.Categorical(DATA.x, order, ordered=True), DATA.y)
    assert mean_loo(xl.Problem.from_weights(table)) == mean


@pytest.mark.parametrize(
    "tabulated",
    [
        lambda x, y: pd.crosstab(x, y, normalize=True),
        lambda x, y: y.groupby([x, y]).size().rename("n"),
    ],
)
def test_a_file_of_sorted_words(tmp_path, tabulated):
    tabulated(DATA.x, DATA.y).to_csv(path := tmp_path / "table.csv")
    with pytest.raises(xl.ExactlooError, match="order of high, low, medium"):
        mean_loo(xl.Problem.read(path))
    tabulated(
        DATA.x.map({"low": "1 low", "medium": "2 medium", "high": "3 high"}), DATA.y
    ).to_csv(path)
    assert mean_loo(xl.Problem.read(path)) == 0.36987


@pytest.mark.parametrize(
    ("names", "guessed"),
    [
        *(
            (names, True)
            for names in [
                "H|L|M",
                "x1|x10|x2",
                "18-65|<18|>65",
                "1 year|6 months",
                "high|Low",
            ]
        ),
        *(
            (names, False)
            for names in ["a|b|c", "site A|site B", "x1|x2|x5", "only", "0-9|10-19|20+"]
        ),
        ("2020-12|2021-01", False),
    ],
)
def test_which_names_are_plainly_in_order(tmp_path, names, guessed):
    points = names.split("|")
    table = pd.DataFrame(1 / (2 * len(points)), points, ["no", "yes"])
    table.to_csv(path := tmp_path / "table.csv")
    problems = (
        xl.Problem(table),
        xl.Problem.read(path),
        xl.Problem.from_data(points, [0] * len(points), labels=[0, 1]),
    )
    assert [problem._order_guessed for problem in problems] == [guessed] * 3


def test_the_order_of_a_list_of_cells_is_its_writers(tmp_path):
    (path := tmp_path / "cells.csv").write_text(
        "point,label,weight\ncold,0,1\nhot,1,1\n"
    )
    assert not xl.Problem.read(path)._order_guessed
