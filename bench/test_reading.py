"""Reading large files. Time and memory should grow in proportion to the rows."""

import random
from fractions import Fraction
from functools import partial

import numpy as np
import pandas as pd
import pytest

import exactloo as xl

WORDS = np.array(["red", "green", "blue"])


def categories(generator, rows):
    """Nine features of three values each."""
    columns = {f"code{i}": generator.integers(0, 3, rows) for i in range(5)}
    columns |= {f"word{i}": generator.choice(WORDS, rows) for i in range(4)}
    return columns, {}


def survey(generator, rows):
    """An id, three numeric columns that are binned, and five columns of words."""
    columns = {
        "id": np.arange(1, rows + 1),
        "age": generator.integers(18, 90, rows),
        "bmi": generator.normal(25, 4, rows).round(1),
        "score": generator.random(rows).round(6),
    }
    columns |= {f"word{i}": generator.choice(WORDS, rows) for i in range(5)}
    return columns, {"bins": {"age": 4, "bmi": 3, "score": 2}}


def measurements(generator, rows):
    """Nine columns of floats, so that every row is a point of its own."""
    return {f"x{i}": generator.normal(size=rows).round(6) for i in range(9)}, {}


@pytest.mark.parametrize("rows", [100_000, 1_000_000])
@pytest.mark.parametrize("make", [categories, survey, measurements])
def test_read_ten_columns(measure, tmp_path, make, rows):
    generator = np.random.default_rng(0)
    columns, arguments = make(generator, rows)
    labels = generator.integers(0, 2, rows)
    path = tmp_path / "data.csv"
    pd.DataFrame(columns | {"y": labels}).to_csv(path, index=False)
    del columns

    def check(sample):
        assert np.sum(sample.counts, axis=0).tolist() == np.bincount(labels).tolist()

    read = partial(xl.Sample.read, path, "y", **arguments)
    measure(read, check, target=f"{5 * rows / 10**6:g} s")


# name: (rows, heading of the last column, separator, how a weight is written)
TABLES = {
    "weights-100000": (100_000, "weight", ",", "{0}"),
    "fractions-100000": (100_000, "probability", ",", "{0}/{1}"),
    "decimal-commas-100000": (100_000, "weight", ";", "0,{0:06}"),
    "weights-1000000": (1_000_000, "weight", ",", "{0}"),
}


@pytest.mark.parametrize("name", TABLES)
def test_read_problem(measure, tmp_path, name):
    rows, heading, separator, number = TABLES[name]
    weights = random.Random(1).choices(range(1, 10**6), k=rows)
    total = sum(weights)
    cells = [
        (f"p{i // 2}", str(i % 2), number.format(weight, total))
        for i, weight in enumerate(weights)
    ]
    path = tmp_path / "problem.csv"
    path.write_text(
        "\n".join(map(separator.join, [("point", "label", heading), *cells]))
    )

    def check(problem):
        assert problem.shape == (rows // 2, 2)
        assert problem.joint[-1][1] == Fraction(weights[-1], total)

    measure(partial(xl.Problem.read, path), check, target=f"{2 * rows / 10**5:g} s")
