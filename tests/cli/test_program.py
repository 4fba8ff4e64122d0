"""What all commands share. The computing call is replaced, so these need no kernel."""

import os
import subprocess
import sys
import warnings
from fractions import Fraction
from pathlib import Path

import pytest

import exactloo
from exactloo import ExactlooWarning, Histogram, Majority, Problem, TooLarge
from exactloo.base.spelling import spelt
from exactloo.cli import main, options
from exactloo.results import output
from exactloo.studies.names import CONSTRUCTIONS, LEARNERS, PROBLEMS

ROOT = Path(__file__).parents[2]
COIN = "distribution coin --learner majority -m 10"


@pytest.fixture
def computing(monkeypatch):
    return lambda function: monkeypatch.setitem(
        vars(exactloo), "distribution", function
    )


@pytest.fixture
def calls(computing):
    made = []
    computing(lambda **arguments: made.append(arguments) or Fraction(1, 4))
    return made


def test_defaults(run, calls):
    assert run(COIN).stdout == "1/4  0.25\n"
    pair = {"problem": Problem.coin(), "learner": Majority()}
    request = {
        "m": 10,
        "of": "loo",
        "exact": True,
        "method": "auto",
        "class_sizes": None,
        "device": "cpu",
    }
    running = {
        "workers": None,
        "executor": None,
        "checkpoint": None,
        "budget": 600,
        "progress": None,
    }
    assert calls == [pair | request | running | {"scoring": "error"}]


def test_every_option_reaches_the_call(run, calls):
    run(
        "distribution zipf:points=2 --learner histogram:ties=last -m 1e2 --of LOO,true --no-exact "
        "--method counts --class-sizes 40,60 --workers 3 --budget none --no-progress --checkpoint job.ckpt "
        "--device CUDA --scoring F1"
    )
    pair = {"problem": Problem.zipf(2), "learner": Histogram("last")}
    request = {
        "m": 100,
        "of": ("loo", "true"),
        "exact": False,
        "method": "counts",
        "class_sizes": (40, 60),
    }
    running = {
        "workers": 3,
        "executor": None,
        "checkpoint": "job.ckpt",
        "budget": None,
        "progress": False,
    }
    assert calls == [pair | request | running | {"device": "cuda", "scoring": "f1"}]


def test_output(run, calls, tmp_path):
    table = output.render(Fraction(1, 4), "csv", "decimals")
    assert (
        run(COIN, "--format", "CSV", "--numbers", "decimals", "-o", "-").stdout == table
    )
    assert run(COIN, "--numbers", "decimals", "-o", tmp_path / "a.csv").output == ""
    assert (
        run(
            COIN, "--numbers", "decimals", "--format", "csv", "-o", tmp_path / "a.dat"
        ).output
        == ""
    )
    assert (tmp_path / "a.csv").read_text() == (tmp_path / "a.dat").read_text() == table


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("distribution coin -m 10", "needs a learner"),
        ("distribution coin --learner majority", "-m"),
        (
            "distribution absent.csv --learner majority -m 10",
            "absent.csv: cannot be read",
        ),
        ("distribution coin --learner majorty -m 10", "did you mean 'majority'"),
        (f"{COIN}.5", "'10.5' is not a whole number"),
        (f"{COIN}.000", "'10.000' is not a whole number such as 1000"),
        (f"{COIN}.25e1", "'10.25e1' is not a whole number"),
        (f"{COIN}e4000", "'10e4000' is too large: it has over 600 digits"),
        pytest.param(f"{COIN}e{'9' * 5000}", "is too large", id="long exponent"),
        (f"{COIN} --class-sizes 5;5", "--class-sizes"),
        (f"{COIN} --budget nan", "neither a number of seconds nor 'none'"),
        (f"{COIN} --format xml", "markdown"),
        (f"{COIN} -o out.xlsx", "cannot tell the format"),
        (f"{COIN} -o absent/out.csv", "there is no folder absent"),
        (f"{COIN} -o . --format csv", "it is a folder"),
        (
            f"{COIN} -o out.json --numbers decimals",
            "keeps numbers as they are; for --numbers decimals",
        ),
    ],
)
def test_bad_input_is_refused_before_the_job(run, calls, line, message):
    result = run(line)
    assert (result.exit_code, result.stdout, calls) == (2, "", [])
    assert message in result.stderr


@pytest.mark.parametrize(
    ("error", "status", "line"),
    [
        (
            TooLarge("the column 'exact=False' is too long"),
            2,
            "Error: the column 'exact=False' is too long\n",
        ),
        (
            MemoryError(),
            2,
            "Error: out of memory; exactloo plan shows what a job needs\n",
        ),
        (KeyboardInterrupt(), 130, "Interrupted.\n"),
    ],
)
def test_a_job_that_stops(run, computing, error, status, line):
    def stop(**_):
        raise error

    computing(stop)
    result = run(COIN)
    assert (result.exit_code, result.stdout, result.stderr) == (status, "", line)


def test_advice_is_written_as_options(run, computing):
    def stop(**_):
        raise TooLarge(f"use {spelt(exact=False)} or {spelt(budget=None)}")

    computing(stop)
    assert run(COIN).stderr == "Error: use --no-exact or --budget none\n"


def test_a_warning_is_one_plain_line(run, computing):
    computing(
        lambda **_: warnings.warn("slow,\n  sorry", ExactlooWarning, stacklevel=1) or 1
    )
    result = run(COIN)
    assert (result.exit_code, result.stderr) == (0, "Warning: slow, sorry\n")


def test_a_closed_pipe_is_no_error():
    script = "import exactloo.cli; exactloo.distribution = lambda **_: 1; exactloo.cli.main()"
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        command = [sys.executable, "-c", script, *COIN.split()]
        done = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE, cwd=ROOT)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize("command", ["", *main.commands])
def test_help_imports_nothing_heavy(command):
    line = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "exactloo",
        *command.split(),
        "--help",
    ]
    done = subprocess.run(line, capture_output=True, text=True, cwd=ROOT, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.stdout.startswith(f"Usage: exactloo {command}")
    assert imported & {"click", "numba", "numpy", "flint"} == {"click"}


def test_no_summary_is_cut_off(run):
    _, summaries = run("--help").stdout.split("Commands:")
    assert "..." not in summaries


def test_version(run):
    assert run("--version").stdout == f"exactloo {exactloo.__version__}\n"


def test_help_lists_what_the_library_has():
    assert (tuple(output.FORMATS), output.NUMBERS) == (options.FORMATS, options.NUMBERS)
    assert [name for name in LEARNERS if name not in options.LEARNER_HELP] == []
    assert [
        name for name in PROBLEMS | CONSTRUCTIONS if name not in options.PROBLEM_HELP
    ] == []


@pytest.mark.skipif(
    not os.access("/dev/full", os.W_OK), reason="needs a device that is always full"
)
@pytest.mark.parametrize("line", ["--help", "--version", "plan --help", COIN])
def test_a_full_disk_is_a_plain_error(line):
    with open("/dev/full", "w") as full:  # noqa: PTH123
        command = [sys.executable, "-m", "exactloo", *line.split()]
        done = subprocess.run(
            command, stdout=full, stderr=subprocess.PIPE, cwd=ROOT, text=True
        )
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert done.stderr.startswith("Error: ") and "No space left" in done.stderr
