import sys

import pytest

import exactloo as xl
from exactloo.studies.names import learner_named

SOURCE = """
import exactloo as xl
print("loading")
def vote(counts, x, margin=0):
    return int(counts[x, 1] > counts[x, 0] + margin)
def in_order(xs, ys, x):
    return int(2 * ys.sum() > len(ys))
made, number = xl.Histogram(), 3
if __name__ == "__main__":
    raise SystemExit
"""
LINE = "distribution coin:p=1/3 -m 4 --format csv --learner"


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (path := tmp_path / "my rules.py").write_text(SOURCE)
    return path


@pytest.mark.parametrize("name", ["vote", "in_order", "made"])
def test_a_rule_or_a_learner(run, file, name):
    done = run(LINE, f"{file}:{name}")
    assert (done.exit_code, done.stdout) == (0, run(LINE, "majority").stdout)


def test_an_estimator_from_a_neighbouring_file(run, file):
    file.with_name("neighbouring_models.py").write_text(
        "from sklearn.dummy import DummyClassifier"
    )
    file.write_text("from neighbouring_models import *\nmodel = DummyClassifier()")
    assert run(LINE, f"{file}:model").stdout == run(LINE, "majority").stdout


@pytest.mark.parametrize(
    ("source", "ending", "message"),
    [
        (SOURCE, "", "say which rule"),
        (SOURCE, ":vot", "did you mean 'vote'?); choose from vote, in_order, made"),
        (SOURCE, ":number", "must be a function of (counts, x) or of (xs, ys, x)"),
        (SOURCE, "x.py:vote", "no such file"),
        ("", ":vote", "does not define vote"),
        ("\n1 / 0", ":vote", "line 2: ZeroDivisionError"),
        ("def (", ":vote", "SyntaxError"),
    ],
)
def test_faults(run, file, source, ending, message):
    file.write_text(source)
    done = run(LINE, f"{file}{ending}")
    assert done.exit_code == 2
    assert message in done.stderr


def test_a_name_elsewhere_never_runs_a_file(file, capsys):
    with pytest.raises(xl.ExactlooError, match="only the option --learner runs"):
        learner_named(f"{file}:vote", xl.Problem.coin())
    assert capsys.readouterr() == ("", "")
