"""Raw data through --label and --features, and in a study file."""

import json
import re
import shlex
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
        ("data.csv --features id", "needs --label"),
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


SURVEY = """\
id,age,dose,sick,n
1,25,low,no,2
2,31,high,no,1
3,?,low,yes,1
4,44,medium,yes,2
5,52,high,yes,3
"""
DECLARED = {
    "label": "sick",
    "count": "n",
    "missing": "drop",
    "order": {"dose": ["low", "medium", "high"]},
    "bins": {"age": [31]},
}


def test_the_options_and_the_keys_are_the_arguments_of_read(run):
    Path("survey.csv").write_text(SURVEY)
    expected = xl.distribution(xl.Sample.read("survey.csv", **DECLARED), xl.Tree())
    options = "--label sick --count n --missing drop --order dose=low,medium,high"
    for edge in "31,", "31.0":
        line = f"distribution survey.csv --sample --learner tree {options} -o out.json"
        assert run(line, "--bins", f"age={edge}").exit_code == 0
        assert xl.load("out.json") == expected
    Path("study.toml").write_text(
        'learners = ["tree"]\ncolumns = ["mean(loo)"]\n[[problems]]\nfile = "survey.csv"\n'
        'sample = true\nlabel = "sick"\ncount = "n"\nmissing = "drop"\nheader = true\n'
        'order = {dose = ["low", "medium", "high"]}\nbins = {age = [31.0]}\n'
    )
    row = json.loads(run("table study.toml --format json").stdout)["rows"][0]
    assert row["mean(loo)"] == str(expected.mean())
    assert "without 1 row with a missing value" in run("table study.toml").stdout


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ('"dose, mg",y,n\n10,3,1\n20,2,4\n', ""),
        (",dose,no,yes\n0,10,3,1\n1,20,2,4\n", ""),
        ("a,b,c\n5,3,1\n7,2,4\n", ""),
        ("Freq,my group,y\n9,a,no\n1,a,yes\n1,b,no\n", "--label y"),
        ('name,"dose, mg",y\nann,1,no\nbob,1,yes\n', "--label y"),
    ],
)
def test_the_readings_can_be_pasted_into_a_command_or_a_study(run, text, options):
    Path("doubt.csv").write_text(text)
    line = "distribution doubt.csv --sample --learner majority"
    offered = re.findall(r"^  (\S.*)", run(f"{line} {options}").stderr, re.MULTILINE)
    views = [run(line, *shlex.split(reading)) for reading in offered]
    assert [view.exit_code for view in views] == [0] * len(offered)
    assert len({view.stdout for view in views}) == len(offered) > 1

    def study(keys):
        Path("study.toml").write_text(f'{STUDY}[{{file = "doubt.csv"{keys}}}]')
        return run("table study.toml")

    refusal = study(', label = "y"' if options else "").stderr
    readings = re.findall(r"^  (\S.*)", refusal, re.MULTILINE)
    assert [study(f", {keys}").exit_code for keys in readings] == [0] * len(offered)


def test_repeated_options(run):
    Path("rows.csv").write_text("a,b,c,y\n0,0,5,no\n0,1,5,yes\n0,1,6,yes\n")
    line = "distribution rows.csv --label y -m 2 --learner majority"
    repeated = run(f"{line} --features a --features b --of loo --of train")
    assert repeated.stdout == run(f"{line} --features a,b --of loo,train").stdout
    assert "features 'a', 'b'" in repeated.stdout
    for option in "--learner histogram", "--label c", "--count c --no-count":
        assert run(f"{line} {option}").exit_code == 2


def test_a_file_without_a_header(run):
    Path("rows.data").write_text("a,no\n" * 4 + "b,yes\n" * 4)
    line = "permutation-test rows.data --learner histogram --label 2"
    assert "--no-header" in run(line).stderr
    assert "0.02857142857" in run(f"{line} --no-header").stdout
