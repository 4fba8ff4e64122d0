"""Tables whose draws do not vary, and tables and checks with nothing in them."""

import math
from dataclasses import replace

import numpy as np
import pytest

import exactloo as xl
from exactloo.base.sheet import Simulated
from exactloo.results.output import FORMATS
from exactloo.studies.columns import column_named
from exactloo.studies.simulated import _estimate

pytestmark = pytest.mark.usefixtures("as_python")

COLUMNS = [
    *(f"{moment}(loo)" for moment in ("mean", "var", "std", "rms")),
    "cov(loo, train)",
    "quantile(loo, 1/2)",
    "sf(loo, 0)",
]


def nearly_constant(**options):
    """A rare label, which none of the draws holds."""
    sampling = {"draws": 50, "seed": 1, "budget": 1e-9}
    return xl.table("coin:p=1/100000", "majority", 6, COLUMNS, **sampling, **options)


@pytest.mark.parametrize("loss", [1, 1000])
def test_draws_that_do_not_vary_have_an_error_that_covers_the_truth(loss):
    scoring = [[0, loss], [loss, 0]]
    table = nearly_constant(scoring=scoring)
    (row,) = table.rows
    (truth,) = xl.table("coin:p=1/100000", "majority", 6, COLUMNS, scoring=scoring)
    for column in COLUMNS:
        assert row[column] == 0
        assert truth[column] < row[f"{column} se"]
    assert row["mean(loo) se"] == loss * row["sf(loo, 0) se"]
    for format in FORMATS:
        assert "± 0 " not in table.render(format)


def test_a_stored_error_of_zero_is_not_shown(tmp_path):
    table = nearly_constant()
    row = table._rows[0]._replace(values=(Simulated(0, 0),) * len(COLUMNS))
    replace(table, _rows=(row,)).save(tmp_path / "old.json")
    assert xl.load(tmp_path / "old.json").rows == table.rows


def test_the_error_of_training_instability_covers_its_bias():
    """The bias of the larger of two shares is worst where their probabilities tie."""
    column = column_named("instability(training)")
    generator = np.random.default_rng(1)
    estimates = [
        _estimate(column, list(generator.random((2, 200)) < 0.3)) for _ in range(2000)
    ]
    shown = np.mean([estimate.standard_error for estimate in estimates])
    misses = np.array(estimates) - 0.3
    assert math.sqrt(np.mean(misses**2)) == pytest.approx(shown, rel=0.05, abs=0)
    assert misses.mean() < 0.6 * shown


@pytest.mark.parametrize(
    ("column", "budget", "reason"),
    [("mean(loo)", "1e-9", "over budget"), ("mean(kfold_10)", "600", "undefined")],
)
def test_a_table_without_a_cell_fails(run, tmp_path, column, budget, reason):
    study = tmp_path / "study.toml"
    saved = tmp_path / "table.json"
    study.write_text(
        f'problems = ["coin"]\nlearners = ["majority"]\nsizes = [4]\n'
        f'columns = ["{column}"]\n'
    )
    result = run("table", study, "--budget", budget, "-o", saved)
    assert result.exit_code == 2
    assert "no cell could be filled" in result.stderr and reason in result.stderr
    assert "nothing to verify" in run("verify", saved).stderr


def test_simulated_cells_verify_nothing():
    with pytest.raises(xl.ExactlooError, match="nothing to verify"):
        xl.verify(nearly_constant())


def test_the_note_may_be_left_out_of_a_table_that_has_none():
    table = xl.table("coin", "majority", 4, "mean(loo)")
    assert table.render(headers={"note": None}) == table.render()
