"""Raw data through --label and --features, and in a study file."""

import json
from pathlib import Path

import pytest

import exactloo as xl
from exactloo.cli import main

PROBLEM = xl.Problem.from_weights([[2, 1], [0, 1]], ["no", "yes"], points=[1, 2])


@pytest.fixture(autouse=True)
def _beside_the_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data.csv").write_text(
        'sick,"dose, mg",id\nno,1,1\nyes,2,2\nyes,1,3\nno,1,4\n'
    )


def test_every_command_with_a_problem_takes_both_options():
    for command in main.commands.values():
        names = {parameter.name for parameter in command.params}
        assert ("problem" in names) == ({"label", "features"} <= names)


def test_the_options_choose_the_columns(run):
    line = "distribution data.csv --learner histogram -m 3 -o out.json --label sick --features"
    assert run(line, '"dose, mg"').exit_code == 0
    assert xl.load("out.json") == xl.distribution(PROBLEM, xl.Histogram(), 3)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("data.csv", "--label"),
        ("data.csv --features id", "needs label too"),
        ("data.csv --label sik", "did you mean 'sick'"),
        ("coin --label sick", "coin is a built-in problem"),
    ],
)
def test_bad_options(run, line, message):
    result = run(f"plan {line} --learner majority -m 3")
    assert (result.exit_code, message in result.stderr) == (2, True)


RAW = '{file = "data.csv", label = "sick", features = ["dose, mg"]}'
STUDY = 'learners = ["histogram"]\nsizes = [3]\ncolumns = ["mean(loo)"]\nproblems = '


@pytest.mark.parametrize(
    ("problems", "name"),
    [(f'[{RAW}, "coin"]', "data.csv"), (f"{{mine = {RAW}}}", "mine")],
)
def test_a_study(run, problems, name):
    Path("study.toml").write_text(STUDY + problems)
    row = json.loads(run("table study.toml --format json").stdout)["rows"][0]
    mean = xl.distribution(PROBLEM, xl.Histogram(), 3).mean()
    assert (row["problem"], row["mean(loo)"]) == (name, str(mean))


@pytest.mark.parametrize(
    ("problem", "message"),
    [
        ('{label = "sick"}', "needs the key file"),
        (RAW.replace("label", "lable"), "'label'"),
    ],
)
def test_a_bad_study(run, problem, message):
    Path("study.toml").write_text(f"{STUDY}[{problem}]")
    result = run("table study.toml")
    assert (result.exit_code, message in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("name", "learner"), [("tree:max_depth=1", xl.Tree), ("naive_bayes", xl.NaiveBayes)]
)
def test_features_come_from_the_rows(run, tmp_path, name, learner):
    rows = [
        "0,red,no",
        "0,red,no",
        "0,tan,yes",
        "1,red,no",
        "1,tan,yes",
        "1,tan,yes",
        "1,tan,no",
    ]
    (file := tmp_path / "rows.csv").write_text("\n".join(["size,colour,y", *rows]))
    explicit = learner(
        [[0, 0], [0, 1], [1, 0], [1, 1]], **({"max_depth": 1} if ":" in name else {})
    )
    expected = xl.distribution(
        xl.Problem.from_weights([[2, 0], [0, 1], [1, 0], [1, 2]]), explicit, 3
    )
    run(
        f"distribution --label y --learner {name} -m 3",
        file,
        "-o",
        tmp_path / "found.json",
    )
    assert xl.load(tmp_path / "found.json") == expected
