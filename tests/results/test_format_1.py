"""The files in reference/format-1 were saved by version 0.1.0. They must never be saved again."""

import json
from fractions import Fraction as F
from pathlib import Path

import pytest

import exactloo as xl
from exactloo.model.learners.kinds import KINDS
from exactloo.results.output import render
from exactloo.studies.columns import FORMS

FOLDER = Path(__file__).parents[1] / "reference" / "format-1"
FILES = sorted(FOLDER.glob("*.json"))
HOLDS_CODE = {"mapped": "keeps no code", "own-learner": "saved by name only"}

each_file = pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)


@each_file
def test_all_of_it_is_read(file):
    assert json.loads(render(xl.load(file), "json")) == json.loads(file.read_text())


@each_file
def test_it_verifies(file, as_python):
    if file.stem in HOLDS_CODE:
        with pytest.raises(xl.ExactlooError, match=HOLDS_CODE[file.stem]):
            xl.verify(file)
    else:
        found = xl.verify(file)
        assert (found.differences, found.skipped) == (
            (),
            ("own",) if file.stem == "learners" else (),
        )


def test_names_keep_their_types():
    problem = xl.load(FOLDER / "names.json").problem
    assert problem.points == ((F(1, 3), True), 10**30, 0.5)
    assert repr(problem.labels) == "('é', Decimal('0.10'), None)"


def test_there_is_one_of_every_learner_and_column():
    text = "".join(file.read_text() for file in FOLDER.parent.glob("format-*/*.json"))
    assert [kind for kind in KINDS if f'"kind": "{kind}"' not in text] == []
    assert [function for function in FORMS if f'"{function}(' not in text] == []
