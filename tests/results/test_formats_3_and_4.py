"""The files in reference/format-3 and format-4 must always load, and mean the same."""

import json
from pathlib import Path

import pytest

import exactloo as xl
from exactloo.results.output import render

REFERENCE = Path(__file__).parents[1] / "reference"
FILES = sorted(REFERENCE.glob("format-[34]/*.json"))

each_file = pytest.mark.parametrize(
    "file", FILES, ids=lambda file: f"{file.parent.name}/{file.stem}"
)


@each_file
def test_all_of_it_is_read(file):
    assert json.loads(render(xl.load(file), "json")) == json.loads(file.read_text())


@each_file
def test_it_verifies(file, as_python):
    if file.stem == "splitter":
        with pytest.raises(xl.ExactlooError, match="splitter"):
            xl.verify(file)
    else:
        found = xl.verify(file)
        assert (found.differences, found.unproved) == ((), "")
