import csv
from fractions import Fraction
from pathlib import Path

import pytest

import exactloo as xl
from exactloo.results.output import render

EXAMPLE = Path(__file__).parents[2] / "examples" / "problem.csv"


def test_the_coin(run):
    result = run("distribution coin --learner majority -m 10")
    assert (result.exit_code, result.stderr) == (0, "")
    assert ["1", "63/256"] in [line.split()[:2] for line in result.stdout.splitlines()]


def test_a_file_as_csv(run):
    result = run(
        "distribution --learner thresholds -m 5 --of loo,true --format csv", EXAMPLE
    )
    table = {
        (Fraction(row["loo"]), Fraction(row["true"])): Fraction(row["probability"])
        for row in csv.DictReader(result.stdout.splitlines())
    }
    assert table == dict(
        xl.distribution(
            xl.Problem.read(EXAMPLE), xl.ERM.thresholds(2), 5, ("loo", "true")
        ).pmf
    )


def test_json_is_the_saved_file(run, tmp_path):
    run(
        "distribution coin --learner majority -m 5 --class-sizes 3,2 -o",
        tmp_path / "loo.json",
    )
    assert dict(xl.load(tmp_path / "loo.json").pmf) == {Fraction(2, 5): 1}


def test_plan(run):
    result = run("plan zipf:points=4 --learner thresholds -m 30 --no-exact")
    assert result.stdout == render(
        xl.plan(xl.Problem.zipf(4), xl.ERM.thresholds(4), 30, exact=False)
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-m 0", "m must be at least 1"),
        ("-m 4 --of lo", "did you mean 'loo'"),
        ("-m 4 --method count", "did you mean 'counts'"),
        ("-m 4 --class-sizes 1,1", "sum to 2"),
        ("-m 4 --workers 0", "workers"),
        ("-m 12 --method sequences --budget 1", "budget"),
    ],
)
def test_the_library_refuses(run, options, message):
    result = run(f"distribution zipf:points=4 --learner intervals {options}")
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_moments(run):
    result = run(
        "moments zipf:points=8 --learner histogram -m 20 --of loo,true --no-exact --format csv"
    )
    table = {
        row["moment"]: float(row["value"])
        for row in csv.DictReader(result.stdout.splitlines())
    }
    assert (round(table["mean(loo)"], 10), round(table["corr(loo, true)"], 6)) == (
        0.3047900967,
        0.238265,
    )


def test_the_readme_shows_the_real_output(run):
    output = run("distribution coin --learner majority -m 10").stdout
    assert f"```text\n{output}```" in (EXAMPLE.parents[1] / "README.md").read_text()
