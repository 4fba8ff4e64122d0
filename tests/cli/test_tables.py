import json
import shutil
import sys
from pathlib import Path

import pytest

import exactloo as xl
from exactloo.results.checksum import read_saved, saved_text

EXAMPLE = Path(__file__).parents[2] / "examples" / "study"
STUDY = 'problems = ["coin"]\nlearners = ["majority"]\nsizes = [2, 1e1]\ncolumns = ["pmf(loo, 1)"]\n'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("study.toml").write_text(STUDY)


def test_the_example_at_a_small_size(run, as_python):
    study = shutil.copytree(EXAMPLE, Path("elsewhere")) / "study.toml"
    study.write_text(study.read_text().replace("[10, 20, 40]", "[2]"))
    assert run("table elsewhere/study.toml -o table.json").output == ""
    assert len(xl.load("table.json")) == 6
    verified = run("verify table.json --format json")
    assert (verified.exit_code, json.loads(verified.stdout)["by another method"]) == (
        0,
        "30 numbers",
    )


def test_a_saved_table_is_shown_again_and_a_wrong_one_fails(run):
    run("table study.toml -o table.json")
    assert (
        run("table table.json --format csv").stdout
        == run("table study.toml --format csv").stdout
    )
    data = read_saved(Path("table.json"))
    data["rows"][1]["pmf(loo, 1)"] = "1/4"
    Path("table.json").write_text(saved_text(data))
    result = run("verify table.json --numbers fractions")
    assert (result.exit_code, result.stdout.split()[-2:]) == (1, ["1/4", "63/256"])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_options_override_the_file(run, encoding):
    text = (
        STUDY.replace("sizes", "Sizes")
        + 'exact = false\nbudget = "none"\ntitle = "Ties"\n'
    )
    Path("study.toml").write_text(text, encoding, newline="\r\n")
    assert run("table study.toml --format csv").stdout.endswith("10,0.24609375\n")
    assert run("table study.toml --format csv --exact").stdout.endswith(
        "10,63/256,0.24609375\n"
    )


def test_a_row_over_budget_is_a_warning(run):
    Path("study.toml").write_text(STUDY.replace("1e1", "1e12"))
    result = run("table study.toml -o table.json")
    assert (result.exit_code, result.stderr[:20]) == (0, "Warning: 1 of 2 rows")
    assert run("verify table.json").exit_code == 0


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("sizes", "size", "did you mean 'sizes'"),
        ("sizes = [2, 1e1]", "", "sizes is missing"),
        ("1e1", "2.5", "must be a whole number"),
        ("1e1", "[3]", "must be a whole number"),
        ("]", "", "not valid TOML"),
        ('"coin"', '"absent.csv"', "absent.csv: cannot be read"),
        ('"majority"', "3", "must be a learner"),
        ('"majority"', '"rules.py:mine"', "names Python code"),
        ("sizes", 'exact = "no"\nsizes', "True or False"),
        ("sizes", 'label = "y"\nsizes', "goes in that file's braces"),
        ("sizes", "cv = 5\nsizes", "takes no cv"),
    ],
)
def test_a_bad_study(run, old, new, message):
    Path("rules.py").write_text("open('ran', 'w')")
    Path("study.toml").write_text(STUDY.replace(old, new))
    result = run("table study.toml")
    assert (result.exit_code, result.stderr[:19], Path("ran").exists()) == (
        2,
        "Error: study.toml: ",
        False,
    )
    assert message in result.stderr


def test_the_input_is_not_written_over(run):
    assert run("table study.toml -o ./study.toml --format text").exit_code == 2
    assert Path("study.toml").read_text() == STUDY


@pytest.mark.parametrize(
    ("line", "file", "start"),
    [
        ("table study.toml", "a.pdf", b"%PDF"),
        ("distribution fair_majority -m 4 --of loo,train", "a.SVG", b"<?xml"),
        ("rate fair_majority --sizes 2,3", "a.svg", b"<?xml"),
        ("simulate fair_majority -m 4 --draws 9 --seed 1", "a.png", b"\x89PNG"),
        ("validate fair_majority -m 4 --mean 0.5 -n 10", "a.svg", b"<?xml"),
    ],
)
def test_plot(run, line, file, start):
    assert run(line, "--plot", file).stdout == run(line).stdout != ""
    assert Path(file).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("--plot a.xyz", "use one of .png"),
        ("--plot absent/a.png", "there is no folder"),
        ("--plot a.png --of loo,true,train", "one or two quantities"),
        ("--plot a.png -o a.png --format text", "both name"),
        ("--plot missing.png", "exactloo[plot]"),
    ],
)
def test_a_plot_is_checked_before_the_job(run, monkeypatch, more, message):
    monkeypatch.setitem(
        vars(xl), "distribution", lambda **_: pytest.fail("the job ran")
    )
    if "missing" in more:
        monkeypatch.setitem(sys.modules, "matplotlib", None)
    result = run(f"distribution fair_majority -m 4 {more}")
    assert (result.exit_code, message in result.stderr) == (2, True)


@pytest.mark.parametrize("name", ["problem.csv", "class.csv"])
def test_output_does_not_replace_a_file_that_the_study_names(run, tmp_path, name):
    files = {
        "problem.csv": "point,label,weight\n0,0,1\n0,1,2\n",
        "class.csv": "0\n1\n",
        "study.toml": 'problems = ["problem.csv"]\nlearners = ["erm:hypotheses=class.csv"]\n'
        'sizes = [2]\ncolumns = ["mean(loo)"]\n',
    }
    for file, text in files.items():
        (tmp_path / file).write_text(text)
    refused = run("table", tmp_path / "study.toml", "-o", tmp_path / name)
    assert (refused.exit_code, "would replace" in refused.stderr) == (2, True)
    assert (tmp_path / name).read_text() == files[name]
    assert (
        run("table", tmp_path / "study.toml", "-o", tmp_path / "table.csv").exit_code
        == 0
    )


def test_the_advice_leads_from_raw_data_to_a_table(run):
    Path("data.csv").write_text("x,y\n" + "low,no\nhigh,yes\nlow,yes\n" * 2)
    example = run("table data.csv").stderr.partition("such as:\n")[2]
    Path("study.toml").write_text(example)
    assert run("table study.toml").exit_code == 0

    Path("study.toml").write_text(example.replace(", sample = true", ""))
    assert "put sample = true in its braces" in run("table study.toml").stderr

    Path("study.toml").write_text(STUDY.replace("coin", "data.csv"))
    refusal = run("table study.toml").stderr
    assert "label = " in refusal and "--label" not in refusal
