"""A binary score's positive label."""

import json
import re
from decimal import Decimal

import pytest

import exactloo as xl
from tests import naive
from tests.compare import assert_same

pytestmark = pytest.mark.usefixtures("as_python")

WEIGHTS = [[3, 1], [1, 2]]
OF = ("loo", "true")
CASES = xl.Problem.from_weights(WEIGHTS, ["case", "control"])
SWAPPED = xl.Problem.from_weights([row[::-1] for row in WEIGHTS])
RULE = xl.Histogram("first")
SWAPPED_RULE = xl.Histogram("last")


def expected(name, positive):
    """The brute force takes the second label for the positive one."""
    joint = [row if positive else row[::-1] for row in CASES.joint]
    twin = naive.histogram("first" if positive else "last")
    return naive.compared(joint, {"a": twin}, 3, ("a.loo", "a.true"), name)


def found(labels, scoring):
    problem = xl.Problem.from_weights(WEIGHTS, labels)
    return xl.distribution(problem, RULE, 3, OF, scoring=scoring)


@pytest.mark.parametrize("name", ["recall", "precision", "f1"])
@pytest.mark.parametrize("positive", [0, 1])
def test_either_label_may_be_positive(name, positive):
    scoring = f"{name}:{CASES.labels[positive]}"
    result = found(CASES.labels, scoring)
    assert_same(result, expected(name, positive))
    assert re.search(rf"scoring +{scoring}\n", repr(result))


@pytest.mark.parametrize(
    "labels",
    [(0, 1), (-1, 1), (False, True), ("No", "YES"), ("FALSE", "true"), (-1.0, 1.0)],
)
def test_labels_that_leave_no_doubt(labels):
    assert_same(found(labels, "recall"), expected("recall", 1))
    reversed_ = found(labels[::-1], "recall")
    assert_same(reversed_, expected("recall", 0))
    assert f"recall:{labels[1]}" in repr(reversed_)


@pytest.mark.parametrize(
    "labels",
    [(1, 2), ("case", "control"), (0, 2), ("no", 1), ("Aa", "AA"), ("a: b", " c")],
)
def test_other_labels_are_refused_with_ways_out(labels):
    with pytest.raises(xl.ExactlooError, match="needs a positive label") as refusal:
        found(labels, "recall")
    ways = re.findall('scoring="(.*?)"', str(refusal.value))
    assert len(ways) == 2
    for positive, scoring in enumerate(ways):
        assert_same(found(labels, scoring), expected("recall", positive))


@pytest.mark.parametrize(
    ("label", "text"),
    [(2.0, "2"), (Decimal("0.50"), "0.5"), (True, "true"), ("Sick", " sick")],
)
def test_a_label_may_be_written_in_another_form(label, text):
    assert_same(found((label, 7), f"f1:{text}"), expected("f1", 0))


@pytest.mark.parametrize(
    ("labels", "scoring", "message"),
    [
        (("case", "control"), "f1:sick", "'sick' does not name one of the labels"),
        (("case", "control"), "f1:", "'' does not name"),
        (("case", "control"), "f1:1", "'1' does not name"),
        (("Aa", "AA"), "f1:aa", "'aa' does not name"),
        ((0, 1), "accuracy:1", 'no positive label, so write scoring="accuracy"'),
        ((0, 1), "f2:1", "unknown scoring 'f2'"),
    ],
)
def test_bad_scores(labels, scoring, message):
    with pytest.raises(xl.ExactlooError, match=message):
        found(labels, scoring)


@pytest.mark.parametrize(
    "of", ["kfold_2", "kfold_2_mean", "kfold_2_var", "loo_mean", "lpo_2"]
)
def test_every_estimator_takes_the_first_label(of):
    ours = CASES, RULE, 4, of
    theirs = SWAPPED, SWAPPED_RULE, 4, of
    law = xl.distribution(*theirs, scoring="f1")
    assert xl.distribution(*ours, scoring="f1:case") == law
    assert xl.moments(*ours, scoring="f1:case").mean() == law.mean()
    draws = xl.simulate(*ours, scoring="f1:case", draws=2000, seed=1)
    assert draws.mean() == pytest.approx(float(law.mean()), rel=0.15)


def test_the_bootstrap():
    ours = xl.distribution(CASES, RULE, 3, "b632", scoring="f1:case")
    assert ours == xl.distribution(SWAPPED, SWAPPED_RULE, 3, "b632", scoring="f1")


def test_a_permutation_test():
    ours = xl.Sample(WEIGHTS, CASES.labels), RULE
    theirs = xl.Sample(SWAPPED.weights), SWAPPED_RULE
    test = xl.permutation_test(*ours, scoring="recall:case")
    assert test.null == xl.permutation_test(*theirs, scoring="recall").null
    assert "recall:case" in repr(test)


def test_a_table_finds_the_label_in_each_problem(tmp_path):
    other_way = xl.Problem.from_weights(SWAPPED.weights, CASES.labels[::-1])
    problems = {"one": (CASES, RULE), "other": (other_way, SWAPPED_RULE)}
    table = xl.table(problems, None, [3], ["mean(loo)"], scoring="f1:case")
    one, other = (row["mean(loo)"] for row in table)
    assert one == other == found(CASES.labels, "f1:case").mean("loo")
    assert re.search(r"scoring +f1:case\n", repr(table))
    table.save(tmp_path / "table.json")
    assert xl.verify(tmp_path / "table.json").passed


def test_a_command_and_a_study_file(run, tmp_path):
    label = "Stage II: early, treated"
    data = tmp_path / "data.json"
    data.write_text(json.dumps({"weights": WEIGHTS, "labels": [label, "well"]}))
    mean = found(CASES.labels, "f1:case").mean("loo")
    saved = tmp_path / "result.json"
    line = "distribution --learner histogram -m 3 -o"
    assert run(line, saved, data, "--scoring", f"F1:{label}").exit_code == 0
    assert xl.load(saved).mean() == mean
    study = tmp_path / "study.toml"
    study.write_text(
        'problems = ["data.json"]\nlearners = ["histogram"]\nsizes = [3]\n'
        f'columns = ["mean(loo)"]\nscoring = "f1:{label}"'
    )
    assert str(mean) in run("table --numbers fractions", study).output
