import json
import re
from pathlib import Path

import pytest

from exactloo.theory import bounds
from exactloo.theory.statements.calls import STATEMENTS

pytestmark = pytest.mark.usefixtures("as_python")

MANUAL = (Path(__file__).parents[2] / "docs" / "statements.md").read_text(
    encoding="utf-8"
)
COMMANDS = re.findall(
    r"^exactloo (check .*?) +# (holds|vacuous|violated|not applicable)",
    MANUAL,
    re.MULTILINE,
)


@pytest.mark.parametrize(("line", "verdict"), COMMANDS)
def test_the_manual_gives_each_command_its_verdict(run, line, verdict):
    result = run(line)
    assert re.search(f"^verdict +{verdict}$", result.stdout, re.MULTILINE)
    assert result.exit_code == (verdict != "holds")


def test_a_check_that_could_not_fail_does_not_pass(run):
    result = run("check KR-Thm4.2 fair_majority -m 4")
    assert ("vacuous" in result.stdout, result.exit_code) == (True, 1)


def test_the_manual_has_a_command_for_every_statement():
    assert {line.split()[1] for line, _ in COMMANDS} == set(STATEMENTS)


def test_claims_fail_only_on_a_surprise(run, monkeypatch):
    result = run("claims RS-Eq4 KR-Thm5.1 --format json")
    assert [row["verdict"] for row in json.loads(result.stdout)["rows"]] == [
        "violated",
        "holds",
        "holds",
    ]
    assert result.exit_code == 0
    monkeypatch.setattr(bounds, "central_mass", lambda n: bounds.Fraction(1))
    assert run("claims KR-Thm5.1").exit_code == 1


def test_a_class_from_a_file(run, tmp_path):
    (tmp_path / "class.csv").write_text("0\n1\n")
    line = "check KR-Lem4.3 coin --learner neighbors:k=9 -m 4"
    assert "states none" in run(line).stdout
    assert re.search(
        "verdict +holds", run(line, "--hypotheses", tmp_path / "class.csv").stdout
    )


@pytest.mark.parametrize("format", ["text", "csv", "json", "markdown", "latex"])
def test_every_format_tells_that_a_statement_does_not_apply(run, format):
    assert (
        "not applicable"
        in run("check KR-Thm5.4 fair_majority -m 3 --format", format).stdout
    )


def test_a_misspelt_name(run):
    result = run("check KR-Thn4.2 fair_majority -m 3")
    assert (result.exit_code, "did you mean KR-Thm4.2" in result.stderr) == (2, True)
