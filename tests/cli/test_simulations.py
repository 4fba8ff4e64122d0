import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import exactloo as xl

COIN = "coin:p=1/3 --learner majority -m 6"


def draws(of="loo"):
    return xl.simulate(xl.Problem.coin("1/3"), xl.Majority(), 6, of, draws=300, seed=1)


@pytest.mark.parametrize("name", ["draws.npy", "draws.csv", "draws.txt"])
@pytest.mark.parametrize("of", ["loo", "loo,true"])
def test_through_a_file(run, tmp_path, name, of):
    path = tmp_path / name
    assert (
        run(f"simulate {COIN} --of {of} --draws 300 --seed 1 -o", path).exit_code == 0
    )
    comma = "," if path.suffix == ".csv" else None
    read = (
        np.load(path)
        if path.suffix == ".npy"
        else np.loadtxt(path, delimiter=comma, skiprows=1)
    )
    assert (read == draws(of.split(",")).squeeze()).all()
    result = run(f"validate {COIN} --of {of}", path)
    assert (result.exit_code, result.stdout.split()[:2]) == (0, ["verdict", "passed"])


def test_through_a_pipe(run):
    piped = run(f"simulate {COIN} --draws 300 --seed 1").stdout
    assert run(f"validate {COIN} -", input=piped).exit_code == 0
    rows = json.loads(
        run(f"simulate {COIN} --draws 300 --seed 1 --format json").stdout
    )["rows"]
    assert [row["loo"] for row in rows] == draws().tolist()


def test_one_column_of_a_table(run):
    table = pd.DataFrame(
        {"fit_time": 0.001, "test_score": 1 - draws(), "test_error": draws()}
    ).to_csv()
    assert run(f"validate {COIN} --column test_error", input=table).exit_code == 0
    assert run(f"validate {COIN} --column test_score", input=table).exit_code == 1


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
@pytest.mark.parametrize("source", ["", "-"])
def test_standard_input_is_closed(source):
    line = f'"$0" -m exactloo validate {COIN} {source} <&-'
    done = subprocess.run(
        ["sh", "-c", line, sys.executable], capture_output=True, text=True, check=False
    )
    assert (done.returncode, done.stderr.partition(";")[0]) == (
        2,
        "Error: standard input is closed",
    )


def test_a_failure(run):
    result = run(
        f"validate {COIN} --format json",
        input="\n".join(f"{1 - x:.3f}" for x in draws()),
    )
    assert (result.exit_code, json.loads(result.stdout)["cause"]) == (
        1,
        "accuracy given for error",
    )


def test_a_mean(run):
    assert run(f"validate {COIN} -n 300 --mean {draws().mean():.3f}").exit_code == 0
    assert run(f"validate {COIN} -n 300 --mean 0.9").exit_code == 1


@pytest.mark.parametrize(
    ("line", "text", "message"),
    [
        ("validate", "", "standard input: it is empty"),
        ("validate", "0.5\nnan\n", "row 2"),
        ("validate", "0.5\n1\noops\n", "row 3"),
        ("validate --alpha 2", "0.5", "alpha must be between"),
        ("validate --mean 0.5", "", "both --mean and -n"),
        ("validate --mean 0.5 -n 9 --column x", "", "does not go with --mean"),
        ("simulate --draws 5 --format npy", "", "needs a file"),
    ],
)
def test_bad_input(run, line, text, message):
    result = run(f"{line} {COIN}", input=text)
    assert (result.exit_code, message in result.stderr) == (2, True)
