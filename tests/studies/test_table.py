import pickle
import shutil
import subprocess
from fractions import Fraction as F
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

import exactloo as xl
from exactloo.methods.cells.method import Cells
from exactloo.methods.cells.moments import CellMoments
from exactloo.studies import rows as table_rows
from exactloo.studies.columns import FORMS, column_named

FIXTURE = Path(__file__).parents[1] / "reference" / "saved-table-version-1.json"
PROBLEM = xl.Problem([["3/10", "1/10"], ["1/5", "2/5"]])


def small():
    return xl.table(
        "coin", "majority", [2, 3], ["pmf(loo)", "std(loo)", "corr(loo, true)"]
    )


@pytest.fixture
def runs(monkeypatch):
    """The computations that are run."""
    made, real = [], table_rows._values_of
    monkeypatch.setattr(
        table_rows,
        "_values_of",
        lambda each, *run: made.append(each) or real(each, *run),
    )
    return made


@pytest.mark.usefixtures("as_python")
@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize(
    "learner", [xl.Histogram("random"), xl.ERM.thresholds(2)], ids=repr
)
def test_every_column_is_what_its_own_call_gives(learner, exact):
    def law(*names):
        return xl.distribution(
            PROBLEM, learner, 4, names if names[1:] else names[0], method="sequences"
        )

    expected = {
        "mean(loo)": law("loo").mean(),
        "var(train)": law("train").var(),
        "std(kfold_2)": law("kfold_2").std(),
        "RMS( Loo - True )": law("deviation").rms(),
        "cov(loo, true)": law("loo", "true").cov(),
        "cov(loo, loo)": law("loo").var(),
        "corr(loo, train)": law("loo", "train").corr(),
        "cdf(loo, 0.25)": law("loo").cdf("1/4"),
        "cdf(deviation, -1/10)": law("deviation").cdf("-1/10"),
        "sf(loo, 0)": law("loo").sf(0),
        "sf(abs(deviation), 10%)": abs(law("deviation")).sf("1/10"),
        "mean(abs(deviation))": abs(law("deviation")).mean(),
        "quantile(loo, 9/10)": law("loo").quantile("9/10"),
        "pmf(loo, 1)": law("loo").pmf[1],
        "pmf(loo, 1/7)": 0,
        "instability(error, 1/10)": xl.instability(
            PROBLEM, learner, 4, "error", "1/10"
        ),
    }
    for notion in "cv", "training", "overestimate":
        expected[f"instability({notion})"] = xl.instability(PROBLEM, learner, 4, notion)
    (row,) = xl.table(PROBLEM, learner, 4, list(expected), exact=exact)
    assert list(row)[:3] == ["problem", "learner", "m"]
    found = {name: row[name] for name in expected}
    assert found == (expected if exact else pytest.approx(expected, rel=1e-12, abs=0))


def test_instability_is_that_of_the_worst_position(as_python):
    first = xl.SequenceRule(lambda xs, ys, x: ys[0] if len(ys) else 0)
    (row,) = xl.table("coin", first, 3, ["instability(cv)", "mean(cv_change)"])
    assert (row["instability(cv)"], row["mean(cv_change)"]) == (F(1, 2), 0)


def test_columns_share_a_computation(runs):
    xl.table(
        PROBLEM,
        "thresholds",
        6,
        ["mean(loo)", "sf(loo, 1/2)", "pmf(loo)", "instability(cv)"],
    )
    assert sorted(each.task.request.names for each in runs) == [
        ("cv_change",),
        ("loo",),
    ]


def test_moments_do_where_they_are_enough(runs):
    (row,) = xl.table(
        "zipf:points=32",
        "histogram",
        60,
        ["rms(deviation)", "corr(loo, true)"],
        exact=False,
    )
    assert {type(each.task) for each in runs} == {table_rows.MomentsTask}
    assert (round(row["rms(deviation)"], 10), round(row["corr(loo, true)"], 6)) == (
        0.0710518953,
        0.131578,
    )


def test_a_row_over_budget_loses_no_other():
    rows = xl.table("zipf:points=2", "thresholds", [3, 10**9, 4], "mean(loo)").rows
    assert [row["mean(loo)"] is None for row in rows] == [False, True, False]
    assert [row["note"][:23] for row in rows] == ["", "over budget: mean(loo) ", ""]


def test_a_cell_over_budget_loses_no_other():
    (row,) = xl.table(
        "zipf:points=32", "histogram", 60, ["sf(deviation, 0)", "mean(loo)"], budget=5
    )
    assert (row["sf(deviation, 0)"], round(float(row["mean(loo)"]), 10)) == (
        None,
        0.2379963839,
    )


@pytest.mark.parametrize(
    ("column", "least", "reason"),
    [
        ("mean(kfold_3)", 3, "'kfold_3' has more folds than examples: m is 2"),
        (
            "corr(lpo_3, train)",
            3,
            "'lpo_3' holds out more examples than there are: m is 2",
        ),
        (
            "sf(holdout_2-true, 0)",
            2,
            "'holdout_2-true' holds out more examples than there are: m is 1",
        ),
        (
            "instability(training)",
            2,
            "m must be at least 2 for 'overlap_change', not 1",
        ),
        ("mean(loo)", 1, "m must be at least 1 for 'loo', not 0"),
    ],
)
def test_a_cell_whose_m_is_too_small_loses_no_other(column, least, reason, tmp_path):
    def row(m, *columns):
        return xl.table(PROBLEM, "majority", m, columns).rows[0]

    table = xl.table(PROBLEM, "majority", [least - 1, least], [column, "mean(true)"])
    assert table.rows == [
        row(least - 1, "mean(true)")
        | {column: None, "note": f"{column} is undefined: {reason}"},
        {"note": ""} | row(least, column, "mean(true)"),
    ]
    table.save(tmp_path / "table.json")
    found = xl.verify(tmp_path / "table.json")
    assert (xl.load(tmp_path / "table.json"), found.passed) == (table, True)
    assert found.crossed + found.repeated == 3


def test_the_note_of_a_row_that_is_all_over_budget():
    def note(*columns):
        return xl.table("zipf:points=2", "thresholds", 10**9, columns).rows[0]["note"]

    assert (
        note("mean(lpo_500)", "var(lpo_500)") == "over budget: every column (too large)"
    )
    need = note("mean(loo)").removeprefix("over budget: mean(loo) (")
    assert (
        note("mean(lpo_500)", "mean(loo)")
        == f"over budget: every column (the least needs {need}"
    )


def test_a_float_that_cancels_is_marked():
    (row,) = xl.table(
        "coin", "majority", 5, "mean(deviation)", exact=False, method="counts"
    )
    assert "mean(deviation) nearly cancels" in row["note"]


def test_a_pmf_has_a_row_for_each_value():
    rows = xl.table("coin", "majority", 2, ["pmf(loo)", "pmf(train)", "mean(loo)"]).rows
    half = F(1, 2)
    assert [list(row.values())[3:] for row in rows] == [
        [0, half, half, half],
        [half, 0, half, half],
        [1, half, 0, half],
    ]


def test_names():
    def names(problems, learners):
        return [
            (row["problem"], row["learner"])
            for row in xl.table(problems, learners, 1, "mean(true)")
        ]

    majority = "Majority(ties='first')"
    assert names({"fair": "coin"}, {"vote": xl.Majority()}) == [("fair", "vote")]
    assert names([PROBLEM, xl.Problem.coin()], "majority")[0] == (
        "problem 1",
        "majority",
    )
    assert names("coin", [xl.Majority()] * 2) == [
        ("coin", majority),
        ("coin", f"{majority} (2)"),
    ]
    assert names(xl.constructions.fair_majority(), None) == [("coin(p=1/2)", majority)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"columns": ["mean(loo)", "men(loo)"]}, "did you mean 'mean'"),
        ({"columns": "__import__('os')"}, "unknown function"),
        ({"columns": "loo"}, "a column is text such as"),
        ({"columns": "sf(loo)"}, r"write it as sf\(quantity, t\)"),
        ({"columns": "sf(loo, 1 2)"}, "t must be a number"),
        ({"columns": "quantile(loo, 2)"}, "q must be from 0 to 1"),
        ({"columns": "instability(cv, -1)"}, "beta must not be negative"),
        ({"columns": "corr(loo, distance)"}, "need different fits"),
        ({"columns": "mean(a.loo)"}, r"mean\(a.loo\) of majority on coin at m = 4"),
        ({"columns": []}, "columns is empty"),
        ({"sizes": [4, 4]}, "sizes has 4 more than once"),
        ({"sizes": [4, 2.5]}, r"sizes\[1\] must be a whole number"),
        ({"problems": ["coin", 7]}, "each of problems must be"),
        ({"learners": None}, "does not bring its own"),
        ({"learners": ["majority", "rules.py:mine"]}, "names Python code"),
        ({"learners": ["majority", xl.ERM.thresholds(3)]}, "on coin at m = 4"),
        ({"method": "walk"}, "does not apply"),
        ({"label": "y"}, "give it to Sample.read"),
        ({"cv": 5}, r"takes no cv.*mean\(stratified_5\)"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(runs, change, message):
    with pytest.raises(xl.ExactlooError, match=message):
        xl.table(
            **{
                "problems": "coin",
                "learners": "majority",
                "sizes": [4, 2],
                "columns": "mean(loo)",
            }
            | change
        )
    assert not runs


WORDS = st.sampled_from(
    [
        "loo",
        "cv",
        "abs(",
        "(",
        ")",
        ",",
        " ",
        "1/2",
        "1/0",
        "-",
        "1e99999",
        "true",
        "\n",
    ]
)


@given(st.sampled_from(list(FORMS)), st.lists(WORDS, max_size=5))
def test_any_text_is_a_column_or_an_error(function, words):
    text = f"{function}({''.join(words)})"
    try:
        assert column_named(text).function == function
    except xl.ExactlooError as error:
        assert repr(text) in str(error)


def test_the_first_saved_format(tmp_path):
    table = small()
    assert xl.load(FIXTURE).rows == table.rows == pickle.loads(pickle.dumps(table)).rows
    assert table.rows[0]["note"] == "corr(loo, true) is undefined: true is constant"
    table.save(tmp_path / "table.json")
    assert xl.load(tmp_path / "table.json") == table
    (tmp_path / "table.json").write_text(
        FIXTURE.read_text().replace('"1/2"]]', '"1/3"]]')
    )
    with pytest.raises(xl.ExactlooError, match="edited"):
        xl.load(tmp_path / "table.json")


def test_long_fractions_are_shown_as_decimals_unless_asked_for():
    table = xl.table("coin", "majority", 1100, "pmf(loo, 0)")
    assert table.render().split()[-1] == "1.472430366e-331"
    assert table.render("text", "fractions").split()[-1] == f"1/{2**1099}"
    assert (
        table.render("csv")
        .splitlines()[1]
        .startswith(f"coin,majority,1100,1/{2**1099},1.47")
    )


def test_to_pandas():
    assert small().to_pandas(exact=True)["pmf(loo)"].tolist() == [
        F(1, 2),
        F(1, 2),
        F(1, 4),
        F(3, 8),
        F(3, 8),
    ]
    frame = small().to_pandas()
    assert (frame["value"].dtype, frame["corr(loo, true)"].isna().all()) == (
        float,
        True,
    )


def test_plot():
    table = xl.table(
        {"$a^": "coin"},
        ["majority", "majority:ties=random"],
        [4, 2],
        ["var(loo)", "pmf(loo)"],
    )
    ax = Figure().subplots()
    assert table.plot(ax, "var(loo)") is ax
    assert ax.lines[0].get_xydata().tolist() == [[2, 1 / 4], [4, 5 / 32]]
    with pytest.raises(xl.ExactlooError, match="2 columns need as many axes"):
        table.plot(ax)
    first, second = table.plot()
    first.figure.canvas.draw()
    plt.close(first.figure)
    assert (len(first.lines), len(second.collections)) == (2, 2)
    assert second.collections[0].get_offsets().tolist() == [
        [4, 0],
        [4, 1 / 4],
        [4, 1],
        [2, 0],
        [2, 1],
    ]


def test_names_stay_text(tmp_path):
    name = r"=a_b & <i>50%</i> $\x{ #^~"
    table = xl.table(
        {name: "coin"}, "majority", [3, 200, 10**12], ["pmf(loo, 0)", "corr(loo, true)"]
    )
    assert "<i>" not in table._repr_html_()
    assert table.render("csv").splitlines()[1].startswith("'=a_b")
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    table.write(tmp_path / "table.tex")
    document = r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{table}\end{document}"
    (tmp_path / "paper.tex").write_text(document)
    command = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "paper.tex"]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 0


def test_an_interrupted_table_resumes(tmp_path, monkeypatch):
    study = (
        "zipf:points=16",
        "histogram",
        [10, 11, 12],
        ["rms(deviation)", "instability(cv)"],
    )
    whole = xl.table(*study, exact=False)
    started = []
    path = tmp_path / "table.checkpoint"

    def counted(real):
        def run(self, runner):
            started.append((type(self), self.request.m))
            if len(started) == 4:
                raise KeyboardInterrupt
            return real(self, runner)

        return run

    for kind in CellMoments, Cells:
        monkeypatch.setattr(kind, "run", counted(kind.run))
    with pytest.raises(KeyboardInterrupt):
        xl.table(*study, exact=False, checkpoint=path)
    assert xl.table(*study, exact=False, checkpoint=path) == whole
    assert (len(started), len(set(started)), started[4]) == (7, 6, started[3])
    with pytest.raises(xl.ExactlooError, match="another request"):
        xl.table(*study[:3], "mean(loo)", exact=False, checkpoint=path)


def test_a_sample_needs_no_sizes():
    sample = xl.Sample([[2, 1], [1, 2]])
    assert xl.table(sample, "majority", columns="mean(loo)").rows[0]["m"] == 6
    with pytest.raises(xl.ExactlooError, match="columns is missing"):
        xl.table(sample, "majority")
    with pytest.raises(xl.ExactlooError, match="third argument is sizes"):
        xl.table(sample, "majority", ["mean(loo)"])


def test_a_data_frame_is_sent_to_a_reader():
    import pandas as pd

    frame = pd.DataFrame({"x": [0, 1], "y": [0, 1]})
    with pytest.raises(xl.ExactlooError, match="data frame.*Sample.read"):
        xl.table(frame, "majority", columns="mean(loo)")


def test_the_note_says_which_columns_a_symmetric_learner_would_fill():
    from sklearn.naive_bayes import GaussianNB

    sample = xl.Sample.from_data(range(40), [0, 1] * 20)

    def row(columns, symmetric=None, **arguments):
        learner = xl.Sklearn(GaussianNB(), symmetric=symmetric)
        return xl.table(sample, learner, columns=columns, **arguments).rows[0]

    both = ["mean(loo)", "std(kfold_5)"]
    advice = "; mean(loo) would be within budget with "
    assert advice in row(both)["note"] and "symmetric=True" in row(both)["note"]
    assert advice in row("mean(loo)", draws=2)["note"]
    assert "would be" not in row("std(kfold_5)")["note"]
    followed = row(both, symmetric=True)
    assert followed["mean(loo)"] is not None and "would be" not in followed["note"]
