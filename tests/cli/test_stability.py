import csv
import math

import pytest


@pytest.mark.parametrize(
    ("line", "first"),
    [
        ("tie-mass 10", "63/256"),
        ("tie-mass -n 3 --disagreement 2/3 --within 1", "19/27"),
        ("tie-mass 2 --p 1/3", "4/9"),
        ("instability fair_majority -m 7", "5/32"),
        ("instability coin --learner majority -m 7 --notion overlap --no-strict", "1"),
        ("instability two_minimizers -m 5 --beta 1", "0"),
    ],
)
def test_one_number(run, line, first):
    assert run(line).stdout.split()[0] == first


@pytest.mark.parametrize(
    ("name", "p"), [("fair_majority", 1), ("two_minimizers:disagreement=1/2", 0.5)]
)
def test_rate(run, name, p):
    rows = list(
        csv.reader(
            run(
                f"rate {name} --sizes 10,11,1000,1001,1000000 --format csv"
            ).stdout.splitlines()
        )
    )
    assert [row[0] for row in rows] == ["m", "10", "11", "1000", "1001", "1000000"]
    assert float(rows[-1][-1]) == pytest.approx(math.sqrt(p / 2 / math.pi), 1e-6, 0)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("tie-mass", "number of steps"),
        ("tie-mass 4 --p 2", "p must be from 0 to 1"),
        ("instability fair_majority -m 5 --notion uniform", "unknown notion 'uniform'"),
        ("instability fair_majority -m 5 --beta -1", "beta must not be negative"),
        ("rate fair_majority --sizes 1 --notion overlap", "m must be at least 2"),
    ],
)
def test_bad_input(run, line, message):
    result = run(line)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
