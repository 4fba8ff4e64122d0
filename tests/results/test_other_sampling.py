"""Results under a sampling that the saved formats and the diagnoses do not know."""

from dataclasses import dataclass

import pytest

import exactloo as xl
from exactloo.model.samplings import SAMPLINGS, Independent

pytestmark = pytest.mark.usefixtures("as_python")
COIN = xl.Problem.coin("1/3")
CALL = {"class_sizes": "renamed"}


@dataclass(frozen=True)
class Renamed(Independent):
    """A subclass, which must not pass for its base."""

    @property
    def argument(self):
        return "renamed"

    def description(self):
        return super().description() | {"prior": "a toy"}


@pytest.fixture(autouse=True)
def renamed(monkeypatch):
    monkeypatch.setitem(SAMPLINGS, "renamed", Renamed)


def law():
    return xl.distribution(COIN, xl.Majority(), 4, scoring="accuracy", **CALL)


def table():
    return xl.table([COIN], [xl.Majority()], [4], ["mean(loo)"], **CALL)


def test_a_view_has_the_samplings_own_description():
    facts, _ = repr(law()).split("\n\n")
    names = [line.split()[0] for line in facts.splitlines()]
    assert names[:5] == ["problem", "learner", "m", "scoring", "prior"]


def test_a_table_does_not_call_it_class_sizes():
    assert repr(table()).splitlines()[0].split() == ["sampling", "renamed"]


def test_a_plot_has_it_in_the_title():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    title = law().plot(figure.subplots()).get_title()
    assert title.splitlines()[-1] == "scoring accuracy; prior a toy"


@pytest.mark.parametrize("make", [law, table])
def test_saving_is_refused_and_leaves_the_old_file(make, tmp_path):
    file = tmp_path / "result.json"
    file.write_text("old")
    with pytest.raises(xl.ExactlooError, match="describe the sampling 'renamed'"):
        make().save(file)
    assert file.read_text() == "old"


def test_the_way_out_of_that_refusal_works():
    expected = xl.distribution(COIN, xl.Majority(), 4).mean()
    assert f",{expected}," in table().render("csv")


def test_a_diagnosis_keeps_the_sampling():
    draws = xl.simulate(COIN, xl.Majority("last"), 5, draws=2000, seed=1, **CALL)
    meant = xl.distribution(COIN, xl.Majority(), 5, **CALL)
    assert xl.validate(draws, meant).causes == ("tie rule",)
