"""The files in reference/format-3 and format-4 must always load, and mean the same."""

import json
from pathlib import Path

import pytest

import exactloo as xl
from exactloo.results.checksum import read_saved, saved_text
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


@pytest.mark.parametrize("groups", [[0, 1], [0, 0, 1, 1, 1, 2]])
def test_rows_whose_groups_were_miswritten(groups, tmp_path):
    data = read_saved(REFERENCE / "format-4" / "groups.json")
    data["request"]["problem"]["row_groups"] = groups
    (tmp_path / "bad.json").write_text(saved_text(data))
    with pytest.raises(xl.ExactlooError, match="its groups do not agree"):
        xl.load(tmp_path / "bad.json")
