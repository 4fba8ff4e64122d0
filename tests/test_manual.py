"""The manual names everything public, and its links lead somewhere."""

import inspect
import re
from pathlib import Path

import pytest

import exactloo as xl
from exactloo.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RESULTS = {
    xl.Check,
    xl.Curve,
    xl.Distribution,
    xl.Moments,
    xl.PermutationTest,
    xl.Plan,
    xl.Rate,
    xl.Table,
    xl.Verdict,
    xl.WorstCase,
}
EXPORTS = {
    name: getattr(module, name)
    for module in (xl, xl.bounds, xl.constructions, xl.testing)
    for name in module.__all__
}


def entry(page, name):
    """The code in the table row or heading that starts with this name."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    (line,) = re.findall(rf"^(?:\| \[?|## )`{name}[`( ].*", text, re.MULTILINE)
    return re.findall("`(.+?)`", line)


def written(name, value):
    """A function with its public parameters and their defaults, or else the name alone."""
    if not callable(value):
        return name
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(value).parameters.values()
        if parameter.name != "self" and not parameter.name.startswith("_")
    ]
    return name + str(inspect.Signature(parameters)).replace("'", '"')


@pytest.mark.parametrize("name", EXPORTS)
def test_the_reference_has_every_name_with_its_parameters_and_members(name):
    value, (first, *rest) = EXPORTS[name], entry("api.md", name)
    is_class = inspect.isclass(value)
    is_error = is_class and issubclass(value, Exception)
    assert first == (name if is_error or value in RESULTS else written(name, value))
    if is_class and not is_error:
        members = {*dir(value), *getattr(value, "__dataclass_fields__", ())}
        public = {
            written(each, getattr(value, each, None))
            for each in members
            if not each.startswith("_")
        }
        assert public - set(rest) <= {
            "predict(counts)"
        }  # The page gives that once, for all learners.


@pytest.mark.parametrize("name", main.commands)
def test_every_command_and_option_is_listed(name):
    shared = (
        (ROOT / "docs" / "command-line.md")
        .read_text(encoding="utf-8")
        .split("## Options")[1]
    )
    listed = {
        code.split()[0]
        for code in entry("command-line.md", name) + re.findall("`(.+?)`", shared)
    }
    options = [
        each.opts
        for each in main.commands[name].params
        if each.param_type_name == "option"
    ]
    assert [names for names in options if listed.isdisjoint(names)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
    ):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(
                "^#+ (.+)", target.read_text(encoding="utf-8"), re.MULTILINE
            )
            assert anchor in [
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-")
                for each in headings
            ]
