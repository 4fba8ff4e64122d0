"""Reading large problem files. Time should grow in proportion to the rows."""

import random
from fractions import Fraction
from functools import partial

import pytest

import exactloo as xl

# name: (rows, heading of the last column, separator, how a weight and the total are written, target)
FILES = {
    "weights-100000": (100_000, "weight", ",", "{0}", "2 s"),
    "fractions-100000": (100_000, "probability", ",", "{0}/{1}", "2 s"),
    "decimal-commas-100000": (100_000, "weight", ";", "0,{0:06}", "2 s"),
    "weights-1000000": (1_000_000, "weight", ",", "{0}", "10 times that of 100,000"),
}


@pytest.mark.parametrize("name", FILES)
def test_read_problem(measure, tmp_path, name):
    rows, heading, separator, number, target = FILES[name]
    weights = random.Random(1).choices(range(1, 10**6), k=rows)
    total, path = sum(weights), tmp_path / "problem.csv"
    cells = [
        (f"p{i // 2}", str(i % 2), number.format(weight, total))
        for i, weight in enumerate(weights)
    ]
    path.write_text(
        "\n".join(map(separator.join, [("point", "label", heading), *cells]))
    )

    def check(problem):
        assert (problem.shape, problem.joint[-1][1]) == (
            (rows // 2, 2),
            Fraction(weights[-1], total),
        )

    measure(partial(xl.Problem.read, path), check, target=target)
