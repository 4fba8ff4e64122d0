"""The features that learners take from the names of the points."""

import random
from datetime import date
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import exactloo as xl
from exactloo.base.exact import to_fraction
from exactloo.model.learners.features import _numbers, _plainly_binary, features_of
from tests import naive
from tests.compare import assert_same

pytestmark = pytest.mark.usefixtures("as_python")
DOSES = ["low", "medium", "high"]
ROWS = [("f", "medium"), ("f", "high"), ("m", "low"), ("m", "medium")]


def on(points):
    return xl.Problem.from_weights([[1, 1]] * len(points), points=points)


def features(problem):
    columns = [feature.values for feature in features_of(None, problem)]
    return [list(row) for row in zip(*columns, strict=True)]


def declared(rows):
    frame = pd.DataFrame(rows, columns=["sex", "dose"])
    return frame.astype({"dose": pd.CategoricalDtype(DOSES, ordered=True)})


def from_rows(x):
    return xl.Problem.from_data(x, [row % 2 for row in range(len(x))])


@pytest.mark.parametrize(
    ("points", "expected"),
    [
        ([5, 0.1, Decimal("2.5")], [[5], [Fraction(1, 10)], [Fraction(5, 2)]]),
        (DOSES, [[0], [1], [2]]),
        ([(True, 7), (False, 2)], [[1, 7], [0, 2]]),
        ([("m", 3), ("f", 1)], [[0, 3], [1, 1]]),
        ([date(2020, 1, 1), date(2024, 1, 1)], [[0], [1]]),
        ([(1, 2), 3, (4,)], [[0], [1], [2]]),
        (ROWS, [[0, 1], [0, 2], [1, 0], [1, 1]]),
        ([("a", "2 mid"), ("b", "3 high"), ("c", "1 low")], [[0, 1], [1, 2], [2, 0]]),
        ([(0, "10"), (1, "9"), (2, "-2.5")], [[0, 2], [1, 1], [2, 0]]),
        ([("x", 0), ("z", 0), ("y", 0), ("x", 1)], [[0, 0], [1, 0], [2, 0], [0, 1]]),
    ],
)
def test_numbers_count_by_value_and_words_by_rank(points, expected):
    assert features(on(points)) == expected


@pytest.mark.parametrize(
    "frame",
    [
        declared(ROWS),
        pl.DataFrame(ROWS, {"sex": pl.String, "dose": pl.Enum(DOSES)}, orient="row"),
    ],
    ids=["pandas", "polars"],
)
def test_a_declared_order_is_kept_and_survives_a_saved_file(frame, tmp_path):
    problem = from_rows(frame)
    assert features(problem) == [[0, 1], [0, 2], [1, 0], [1, 1]]
    xl.distribution(problem, xl.Tree(max_depth=1), 3).save(tmp_path / "result.json")
    assert features(xl.load(tmp_path / "result.json").problem) == features(problem)
    assert xl.verify(tmp_path / "result.json").passed


def test_a_declared_order_that_the_points_do_not_show(tmp_path):
    rows = [(0, "low"), (1, "high"), (2, "medium")]
    problem = from_rows(declared(rows))
    assert features(problem) == [[0, 0], [1, 2], [2, 1]]
    xl.distribution(problem, xl.Tree(), 2).save(tmp_path / "result.json")
    assert features(xl.load(tmp_path / "result.json").problem) == features(problem)
    assert [each.is_ordered for each in features_of(None, on(rows))] == [True, False]


def test_a_rank_counts_the_stated_words_that_no_point_has():
    problem = from_rows(declared([(0, "low"), (1, "high")]))
    assert features(problem) == [[0, 0], [1, 2]]


@pytest.mark.parametrize(
    ("order", "expected"), [([1, 5, 6], [1, 5, 6]), ([5, 1, 6], [0, 1, 2])]
)
def test_numbers_count_by_value_unless_another_order_is_stated(order, expected):
    frame = pd.DataFrame({"code": pd.Categorical(order, order, ordered=True)})
    assert features(from_rows(frame)) == [[value] for value in expected]


def test_neighbors_measure_between_the_features():
    rows = [(0, 0), (0, 9), (1, 0), (1, 9), (2, 0), (2, 9)]
    sample = xl.Sample.from_data(rows, [0, 1, 0, 1, 0, 1])
    assert xl.distribution(sample, xl.Neighbors(1)).pmf == {0: 1}


def mixed_problem(rng):
    """A problem on a number, a word without an order and a dose; and its features."""
    colours = ["red", "green", "blue", "Pink"]
    sizes = rng.choice([[0, 1], [0, 0.5, 1, 2], [0.1, 2**0.5, 1 + 2**0.5, 1e30]])
    frame = pd.DataFrame(
        {
            "size": rng.choices(sizes, k=7),
            "colour": colours + rng.choices(colours, k=3),
            "dose": pd.Categorical(rng.choices(DOSES, k=7), DOSES, ordered=True),
        }
    )
    problem = xl.Problem.from_data(frame, [0, 1, *rng.choices([0, 1], k=5)])
    rows = [
        [Fraction(str(size)), naive.Word(colour.lower()), DOSES.index(dose)]
        for size, colour, dose in problem.points
    ]
    return problem, rows


@pytest.mark.parametrize("seed", range(10))
def test_words_without_an_order_are_categories(seed):
    rng = random.Random(seed)
    problem, rows = mixed_problem(rng)
    k = rng.randint(1, 2)
    depth = rng.choice([1, 2, None])
    for learner, twin in [
        (xl.Neighbors(k), naive.neighbors(k, rows)),
        (xl.Tree(max_depth=depth), naive.tree(rows, depth)),
    ]:
        expected = naive.distribution(problem.joint, twin, 3, ("loo", "true"))
        assert_same(xl.distribution(problem, learner, 3, ("loo", "true")), expected)


def test_a_stump_can_split_off_the_middle_word():
    sample = xl.Sample.from_data(["blue", "green", "red"] * 2, [0, 1, 0] * 2)
    assert xl.distribution(sample, xl.Tree(max_depth=1), of="train").pmf == {0: 1}


def test_too_many_words_for_a_tree():
    words = [f"{'ab'[row % 2]}{row}" for row in range(6000)]
    with pytest.raises(xl.TooLarge, match="6,000 words .* features=... without"):
        xl.plan(from_rows(words), xl.Tree(), 3)


def test_raw_words_on_the_command_line_and_in_a_study(run, tmp_path):
    lines = [
        f"{sex},{dose},{row % 2}"
        for row, (sex, dose) in enumerate([*ROWS, ("m", "high")])
    ]
    (path := tmp_path / "data.csv").write_text("\n".join(["sex,dose,sick", *lines]))
    problem = xl.Problem.read(path, "sick")
    codes = [[0, 0], [0, 2], [1, 0], [1, 1], [1, 2]]
    one_hot = [[sex, *(dose == code for code in range(3))] for sex, dose in codes]
    for name, learner in (
        ("tree:max_depth=1", xl.Tree(one_hot, 1)),
        ("naive_bayes", xl.NaiveBayes(codes)),
    ):
        ended = run(
            f"distribution --label sick --learner {name} -m 3 -o",
            tmp_path / "out.json",
            path,
        )
        assert xl.load(tmp_path / "out.json") == xl.distribution(problem, learner, 3)
        assert (ended.exit_code, ended.stderr) == (0, "")
    (tmp_path / "study.toml").write_text(
        'problems = ["zipf:points=3"]\nlearners = ["naive_bayes:alpha=1/2"]\n'
        'sizes = [3]\ncolumns = ["mean(loo)"]'
    )
    mean = xl.distribution(xl.Problem.zipf(3), xl.NaiveBayes(alpha=0.5), 3).mean()
    assert str(mean) in run("table --numbers fractions", tmp_path / "study.toml").output


def test_features_in_other_containers():
    assert xl.Tree(sparse.csr_matrix([[0, 1], [2, 0]])) == xl.Tree([[0, 1], [2, 0]])
    assert xl.Tree(pd.DataFrame({"a": [2**60, 2**60 + 1], "b": [0.5, 1]})) == xl.Tree(
        [[2**60, 0.5], [2**60 + 1, 1]]
    )
    assert xl.NaiveBayes(declared(ROWS)) == xl.NaiveBayes(
        [[0, 0], [0, 1], [1, 2], [1, 0]]
    )


def test_categories_that_differ_only_as_text():
    assert xl.NaiveBayes(["2.1", "2.10", "007", "7", 7]) == xl.NaiveBayes(
        [0, 1, 2, 3, 3]
    )
    assert xl.NaiveBayes(["1/3", "7"]) == xl.NaiveBayes(
        [Fraction(1, 3), 7]
    )  # As a saved file has them.


def test_a_frame_whose_one_column_holds_tuples():
    problem = from_rows(pd.DataFrame({"pair": [("a", "x"), ("b", "y"), ("c", "z")]}))
    assert features(problem) == [[0, 0], [1, 1], [2, 2]]


def test_an_infinite_point():
    with pytest.raises(
        xl.ExactlooError, match="used as a feature must be a finite number"
    ):
        xl.distribution(on([0, float("inf")]), xl.Tree(), 1)


def test_many_floats_mean_what_each_does_alone():
    rng = np.random.default_rng(0)
    scales = 10.0 ** rng.integers(-5, 6, 2000)
    measured = rng.normal(size=2000) * scales
    bottoms = rng.integers(1, 1_200_000, 2000)
    ratios = np.rint(measured * bottoms) / bottoms
    nearly = np.nextafter(ratios, 0)
    values = np.concatenate([measured, measured.round(6), ratios, nearly]).tolist()
    assert _numbers(values) == [to_fraction(value, "a float") for value in values]
    assert len(_plainly_binary(values)) > 2000
