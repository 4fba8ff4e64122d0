import datetime
import json
import math
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction as F
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import exactloo as xl
from exactloo.model.learners.learner import Learner
from exactloo.model.request import Request
from exactloo.results.checksum import saved_text
from exactloo.results.output import render
from tests.results.made import JOINT, coin, made, thresholds

FIXTURE = Path(__file__).parents[1] / "reference/saved-version-1.json"
TEXT = FIXTURE.read_text()
TINY = F(1, 3**30000)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("saved") / "result.json"


def reloaded(result, file):
    result.save(file)
    return xl.load(file)


def test_version_1_stays_readable_and_is_what_is_written():
    expected = thresholds(m=3)
    assert (xl.load(FIXTURE), xl.load(FIXTURE)._request) == (
        expected,
        expected._request,
    )
    assert render(expected, "json") == TEXT


@pytest.mark.parametrize(
    "result",
    [
        coin(("loo",)),
        thresholds(exact=False).given(loo=0),
        abs(thresholds().map(lambda loo, true: loo - true)),
        made([(0, 1)], "true", m=0),
        made([(0, 1)], "cv_change", class_sizes=(4, 6), position=2),
        made([(-TINY, TINY), (1, 1 - TINY)], problem=xl.Problem.coin(TINY)),
        made([(0, 5e-324), (1, 1.0)], exact=False, problem=xl.Problem.zipf(3, 0.5)),
        made(
            [(0, 1)],
            problem=xl.Problem(
                JOINT, ["1", 1], points=[(F(1, 3), None, 10**30), "é\ud800"]
            ),
        ),
        made(
            [(0, 1)],
            problem=xl.Problem(JOINT, [False, 0.1], points=[Decimal("0.10"), "a"]),
        ),
        made([(0, 1)], learner=xl.Histogram("last")),
        made([(0, 1)], learner=xl.ERM([[1], [0]], "random")),
        made([(0, 1)], learner=xl.ERM.intervals(1)),
    ],
)
def test_nothing_is_lost(result, file):
    copy = reloaded(result, file)
    assert (copy, copy._request, repr(copy)) == (result, result._request, repr(result))


def test_other_names_are_kept_as_text(file):
    day = datetime.date(2000, 1, 2)
    problem = reloaded(
        made(
            [(0, 1)], problem=xl.Problem(JOINT, [day, math.inf], points=[day, str(day)])
        ),
        file,
    ).problem
    assert (problem.labels, problem.points) == (
        ("2000-01-02", math.inf),
        ("2000-01-02 (0)", "2000-01-02 (1)"),
    )


def test_every_built_in_learner_describes_itself():
    classes = {
        name: item
        for name in xl.__all__
        if name[0].isupper() and isinstance(item := getattr(xl, name), type)
    }
    by_name = {
        name
        for name, item in classes.items()
        if getattr(item, "_described", None) is Learner._described
    }
    assert "CountRule" in by_name
    assert by_name <= {"CountRule", "SequenceRule", "Sklearn"}


def test_a_rule_is_saved_by_name(file):
    def always_one(counts, x):
        return 1

    copy = reloaded(
        reloaded(made([(0, 1)], learner=xl.CountRule(always_one)), file), file
    )
    assert repr(copy.learner) == "CountRule(always_one)"
    with pytest.raises(
        xl.ExactlooError, match=r"CountRule\(always_one\) was saved by name only"
    ):
        Request.checked(copy.problem, copy.learner, 3, "loo")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_layout_does_not_matter(encoding, file):
    file.write_text(
        json.dumps(json.loads(TEXT), indent=4, sort_keys=True), encoding, newline="\r\n"
    )
    assert xl.load(file) == thresholds(m=3)


def resaved(**changes):
    return saved_text(
        {name: value for name, value in json.loads(TEXT).items() if name != "checksum"}
        | changes
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "cut short"),
        (TEXT[:-40], "cut short"),
        pytest.param("[" * 100_000, "not JSON", id="nested"),
        ("[1]", "not a saved result"),
        (TEXT.replace('"m": 3', '"m": 4'), "edited"),
        (TEXT.replace('"checksum"', '"sum"'), "edited"),
        (TEXT.replace('"version": 1', '"version": 9'), "version 9.*upgrade"),
        (resaved(kind="tree"), "unknown kind of result 'tree'"),
        (resaved(request={"learner": {"kind": "os.system"}}), "unknown learner"),
        (resaved(request={}), "lacks 'learner'"),
        (resaved(rows=[["0", "0", "1/2"]]), "do not sum to 1"),
        (resaved(rows=[["0", "0", "-1"], ["1", "0", "2"]]), "negative"),
        (resaved(rows=[["0", "1e999999999", "1"]]), "not a fraction"),
        (resaved(rows=[]), "no rows"),
        (
            resaved(rows=[["0", "0", "1/2"], ["1", "0", "0", "1/2"]]),
            "different lengths",
        ),
        (resaved(rows=[["0", "1"]]), "do not agree"),
        (resaved(of=["true", "loo"]), "do not agree"),
    ],
)
def test_bad_files(text, message, file):
    file.write_text(text)
    with pytest.raises(xl.ExactlooError, match=f"result.json.*{message}"):
        xl.load(file)


def test_bad_paths(tmp_path):
    for path, message in (
        (tmp_path / "a", "cannot read"),
        (tmp_path, "cannot read"),
        (3, "path must be"),
    ):
        with pytest.raises(xl.ExactlooError, match=message):
            xl.load(path)


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(
    st.integers(0, len(TEXT)),
    st.integers(0, 3),
    st.binary(max_size=2) | st.sampled_from([b"1", b"/", b" "]),
)
def test_a_damaged_file_never_gives_another_result(file, start, length, patch):
    file.write_bytes(TEXT[:start].encode() + patch + TEXT[start + length :].encode())
    with suppress(xl.ExactlooError):
        assert render(xl.load(file), "json") == TEXT


@pytest.mark.parametrize(
    ("learner", "version"), [(xl.Tree(), 2), (xl.NaiveBayes(), 2), (xl.Histogram(), 1)]
)
def test_only_learners_of_the_first_release_are_saved_in_its_format(
    learner, version, tmp_path
):
    xl.distribution(xl.Problem.coin(), learner, 2).save(tmp_path / "saved.json")
    assert json.loads((tmp_path / "saved.json").read_text())["version"] == version
    assert xl.load(tmp_path / "saved.json").learner == learner
