"""No command writes over its own input, however that is named."""

import os
from pathlib import Path

import pytest

import exactloo as xl

PROBLEM, COLUMN = "point,0,1\n0,1/2,1/2\n", "0\n1\n"
COIN = "distribution coin --learner majority -m 2"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_refused(result, path, content, option="-o"):
    assert (result.exit_code, Path(path).read_text()) == (2, content)
    assert result.stderr.endswith(
        f": {option} would replace {path}, which is this command's input\n"
    )


@pytest.mark.parametrize(
    ("line", "last", "name", "content"),
    [
        ("distribution --learner majority -m 2", "in.csv", "in.csv", PROBLEM),
        ("simulate --learner majority -m 2 --draws 1", "in.csv", "in.csv", PROBLEM),
        (
            "moments coin -m 2 --learner",
            "erm:hypotheses=in.csv,ties=last",
            "in.csv",
            COLUMN,
        ),
        ("moments coin -m 2 --learner", "erm:hypotheses=a,b.csv", "a,b.csv", COLUMN),
        ("moments coin -m 2 --learner", "erm: hypotheses = in.csv", "in.csv", COLUMN),
        (
            "moments coin -m 2 --format csv --learner",
            "own.py:rule",
            "own.py",
            "rule = lambda counts, x: 0",
        ),
        ("check KR-Thm2.1 fair_majority -m 2 --hypotheses", "in.csv", "in.csv", COLUMN),
        ("validate fair_majority -m 2", "in.csv", "in.csv", COLUMN),
        ("table --format csv", "study.toml", "study.toml", "sizes = [2]"),
    ],
)
def test_a_named_input(run, tmp_path, line, last, name, content):
    Path(name).write_text(content)
    assert_refused(run(line, last, "-o", tmp_path / name), tmp_path / name, content)


@pytest.mark.parametrize("command", ["table", "verify"])
def test_a_saved_result(run, command):
    xl.table(["fair_majority"], None, [2], ["mean(loo)"]).save("table.json")
    content = Path("table.json").read_text()
    assert_refused(
        run(command, "table.json", "-o", "table.json"), "table.json", content
    )


def test_standard_input(run):
    Path("draws.csv").write_text(COLUMN)
    with Path("draws.csv").open("rb") as draws:
        assert_refused(
            run("validate fair_majority -m 2 -o draws.csv", input=draws),
            "draws.csv",
            COLUMN,
        )


def test_another_name_of_the_input(run):
    Path("in.csv").write_text(PROBLEM)
    os.link("in.csv", "out.csv")
    assert_refused(
        run("distribution in.csv --learner majority -m 2 -o out.csv"),
        "out.csv",
        PROBLEM,
    )


def test_a_picture(run):
    Path("draws.svg").write_text(COLUMN)
    assert_refused(
        run("validate fair_majority draws.svg -m 2 --plot draws.svg"),
        "draws.svg",
        COLUMN,
        "--plot",
    )


def test_a_file_that_is_only_named_like_an_argument_is_replaced(run):
    Path("coin").write_text("old")
    assert run(COIN, "--format", "csv", "-o", "coin").exit_code == 0
    assert Path("coin").read_text().startswith("loo,")


@pytest.mark.parametrize(("more", "status"), [("", 0), ("--workers many", 2)])
def test_a_file_can_be_read_once_the_command_has_ended(run, more, status):
    assert run(COIN, "-o", "saved.json").exit_code == 0
    assert run(f"{COIN} -o saved.json {more}").exit_code == status
    assert xl.load("saved.json") == xl.distribution(xl.Problem.coin(), xl.Majority(), 2)
