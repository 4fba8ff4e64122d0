"""Tables as they go into a paper: sweeps, digits and headers, and cells that are simulated."""

import csv
import json
import math
import pickle
import shutil
import subprocess
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.tree import DecisionTreeClassifier

import exactloo as xl
from exactloo.base.sheet import Simulated, Style

pytestmark = pytest.mark.usefixtures("as_python")
COINS = ["coin:p=0.1", "coin", "coin:p=3/10"]
NO_TIME = 1e-9
"""A budget that no exact computation fits."""


def lines(table, x, **options):
    """The points of each line of the table's plot, by its label."""
    ax = table.plot(Figure().subplots(), x=x, **options)
    ax.figure.canvas.draw()
    return {line.get_label(): line.get_xydata().T.tolist() for line in ax.lines}


def test_a_sweep_of_the_problems(tmp_path):
    table = xl.table(COINS, "majority", [1, 2], "mean(true)")
    ps = [Fraction(1, 10), Fraction(3, 10), Fraction(1, 2)]
    heights = [
        [2 * p * (1 - p) for p in ps],
        [p * p * (1 - p) + (1 - p * p) * p for p in ps],
    ]
    expected = {
        f"coin, m = {m}, majority": [
            list(map(float, ps)),
            list(map(float, heights[m - 1])),
        ]
        for m in (1, 2)
    }
    table.save(tmp_path / "table.json")
    assert (
        lines(table, "p")
        == lines(xl.load(tmp_path / "table.json"), "problem.p")
        == expected
    )


def stump(depth, **others):
    return xl.Sklearn(
        DecisionTreeClassifier(max_depth=depth, random_state=0, **others),
        symmetric=True,
    )


@pytest.mark.parametrize(
    ("problems", "learners", "x", "expected"),
    [
        (
            {"fair": "coin", "bent": xl.Problem.coin(0.25)},
            "majority",
            "p",
            {"coin, majority": [0.25, 0.5]},
        ),
        (
            {"noise=0.2": "coin", "noise=0.1": "coin"},
            "majority",
            "noise",
            {"majority": [0.1, 0.2]},
        ),
        ({3: "coin", 1.5: "coin"}, "majority", "problem", {"majority": [1.5, 3]}),
        (
            ["tied_minimizers:n=2", "tied_minimizers"],
            None,
            "n",
            {"tied_minimizers": [2, 3]},
        ),
        (["gibbs_coin:base=1/2", "gibbs_coin"], None, "base", {"gibbs": [0.5, 0.9]}),
        (
            ["zipf:points=2", "zipf:points=3"],
            "thresholds",
            "points",
            {"zipf, thresholds": [2, 3]},
        ),
        (
            "coin",
            [
                xl.Neighbors(3),
                xl.Neighbors(1),
                xl.Neighbors(1, ties="last"),
                "majority",
            ],
            "k",
            {
                "coin, neighbors, ties=first": [1, 3],
                "coin, neighbors, ties=last": [1],
                "coin, majority": [1, 3],
            },
        ),
        (
            "zipf:points=2",
            ["naive_bayes", "naive_bayes:alpha=2"],
            "alpha",
            {"zipf:points=2, naive_bayes": [1, 2]},
        ),
        ("coin", ["tree:max_depth=5", "tree"], "max_depth", {"coin, tree": [0, 1]}),
        (
            "coin",
            [stump(2), stump(1)],
            "max_depth",
            {"coin, Sklearn DecisionTreeClassifier": [1, 2]},
        ),
        (
            "coin",
            {"max_depth=1": stump(1), "max_depth=9": stump(None)},
            "max_depth",
            {"coin": [1, 9]},
        ),
        (
            "coin",
            [stump(1), stump(2), stump(1, criterion="entropy")],
            "max_depth",
            {
                "coin, Sklearn DecisionTreeClassifier": [1, 2],
                "coin, Sklearn DecisionTreeClassifier, criterion=entropy": [1],
            },
        ),
    ],
)
def test_what_can_be_swept(problems, learners, x, expected):
    found = lines(xl.table(problems, learners, 2, "mean(train)"), x)
    assert {label: xs for label, (xs, _) in found.items()} == expected


def neighbors_compared(*ks):
    learners = [{"a": f"neighbors:k={a}", "b": f"neighbors:k={b}"} for a, b in ks]
    return xl.table("coin", learners, 2, "mean(a.train-b.train)")


@pytest.mark.parametrize(
    ("ks", "x"), [((2, 1), "a.k"), ((2, 1), "k"), ((1, 2), "k"), ((2, 2), "k")]
)
def test_a_sweep_of_one_of_several_learners(ks, x):
    ((xs, _),) = lines(neighbors_compared((1, 1), ks), x).values()
    assert xs == [1, 2]


def test_an_unclear_sweep_of_several_learners():
    with pytest.raises(xl.ExactlooError, match="write a.k or b.k"):
        lines(neighbors_compared((1, 2), (2, 1)), "k")


def test_an_unclear_sweep():
    problems = ["zipf:points=2", "zipf:points=2,alpha=2"]
    table = xl.table(problems, ["naive_bayes", "naive_bayes:alpha=3"], 2, "mean(loo)")
    assert [xs for xs, _ in lines(table, "learner.alpha").values()] == [[1, 3], [1, 3]]
    with pytest.raises(xl.ExactlooError, match="write problem.alpha or learner.alpha"):
        lines(table, "alpha")
    with pytest.raises(
        xl.ExactlooError, match="unknown x 'point' .did you mean 'points'"
    ):
        lines(table, "point")


def test_two_tables_on_one_axes():
    ax = Figure().subplots()
    xl.table(COINS, "majority", 2, "mean(loo)").plot(ax, x="p", label="two")
    xl.table(COINS, "majority", 3, "mean(loo)").plot(ax, x="p", label="three", lw=3)
    assert [text.get_text() for text in ax.get_legend().texts] == ["two", "three"]
    assert ax.lines[0].get_color() != ax.lines[1].get_color()
    assert ax.lines[1].get_linewidth() == 3


def test_digits_and_headers():
    table = xl.table("coin", "majority", [4, 40], ["mean(loo)", "pmf(loo, 0)"])
    headers = {
        "problem": None,
        "learner": None,
        "mean(loo)": "50% & $more",
        "pmf(loo, 0)": "=none",
    }
    assert table.render("latex", digits=3, headers=headers).splitlines()[3:7] == [
        r"m & 50\% \& \$more & =none \\",
        r"\midrule",
        r"$4$ & $0.500$ & $0.125$ \\",
        r"$40$ & $0.500$ & $1.82 \times 10^{-12}$ \\",
    ]
    assert (
        table.render("csv", digits=1, headers=headers)
        == "m,50% & $more,'=none\n4,0.5,0.1\n40,0.5,2e-12\n"
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"digits": 0}, "digits must be at least 1"),
        ({"digits": 10**9}, "at most 10,000"),
        ({"headers": ["Mean"]}, "headers must map columns to text"),
        ({"headers": {"mean(lo)": "Mean"}}, r"did you mean 'mean\(loo\)'"),
        (
            {"headers": dict.fromkeys(["problem", "learner", "m", "mean(loo)"])},
            "leave out every column",
        ),
        ({"format": "csv", "headers": {"mean(loo)": "m"}}, "two columns 'm'"),
        ({"format": "csv", "headers": {"m": "mean(loo)_decimal"}}, "two columns"),
        ({"format": "json", "digits": 3}, "for digits use another format"),
        ({"format": "json", "headers": {"m": "n"}}, "for headers use another format"),
    ],
)
def test_bad_digits_and_headers(arguments, message):
    with pytest.raises(xl.ExactlooError, match=message):
        xl.table("coin", "majority", 2, "mean(loo)").render(**arguments)


COLUMNS = [
    *(f"{function}(deviation)" for function in ("mean", "var", "std", "rms")),
    *(
        "cov(loo, true)",
        "corr(loo, true)",
        "mean(abs(deviation))",
        "cdf(loo, 1/3)",
        "sf(loo, 1/3)",
    ),
    *(
        "pmf(loo, 2/3)",
        "quantile(true, 0.3)",
        "instability(training)",
        "instability(error, 0.1)",
    ),
    *("instability(overestimate)", "instability(mean-square)"),
]


def test_standard_errors_are_the_spread_of_the_estimates():
    arguments = (
        xl.Problem.from_weights([[3, 1], [1, 2]]),
        xl.Gibbs([[0, 1], [1, 1]], base="1/2"),
        3,
        COLUMNS,
    )
    (exact,) = xl.table(*arguments)
    runs = [
        xl.table(*arguments, budget=NO_TIME, draws=100, seed=seed).rows[0]
        for seed in range(24)
    ]
    for column in COLUMNS:
        misses = np.array([run[column] - float(exact[column]) for run in runs])
        error = math.sqrt(np.mean([run[f"{column} se"] ** 2 for run in runs]))
        assert abs(misses.mean()) <= 4 * error / math.sqrt(len(runs)), column
        assert 0.6 * error <= misses.std() <= 1.5 * error or column.startswith(
            "quantile"
        ), column


def test_a_quantile_with_many_values():
    arguments = xl.Problem.zipf(12), xl.Histogram(), 4
    (row,) = xl.table(
        *arguments, "quantile(true, 1/4)", budget=NO_TIME, draws=300, seed=0
    )
    draws = np.sort(xl.simulate(*arguments, "true", draws=300, seed=0))
    assert row["quantile(true, 1/4)"] == draws[74]


@pytest.fixture(scope="module")
def mixed():
    """The first row is exact and the second is simulated."""
    return xl.table(
        "zipf:points=30", "neighbors:k=1", [1, 12], "mean(true)", draws=20, seed=5
    )


def test_a_simulated_cell_is_marked_in_every_format(mixed, tmp_path):
    draws = xl.simulate(
        xl.Problem.zipf(30), xl.Neighbors(1), 12, "true", draws=20, seed=5
    )
    exact, row = mixed
    value, error = row["mean(true)"], row["mean(true) se"]
    assert (value, error) == pytest.approx(
        (draws.mean(), draws.std(ddof=1) / math.sqrt(20)), rel=1e-12, abs=0
    )
    assert (type(exact["mean(true)"]), exact["mean(true) se"], row["note"]) == (
        Fraction,
        None,
        "simulated",
    )
    bare, shown = {"headers": {"note": None}}, f"{value:.3f} ± {error:.3f}"
    for text in (
        mixed.render(**bare),
        mixed.render("markdown", **bare),
        mixed._repr_html_(),
        repr(mixed),
    ):
        assert shown in text
        assert "20 draws with seed 5" in text
    assert rf"${value:.2f} \pm {error:.2f}$" in mixed.render("latex", digits=2, **bare)
    _, in_csv = csv.DictReader(mixed.render("csv", **bare).splitlines())
    assert (
        float(in_csv["mean(true) se"]) == error == mixed.to_pandas()["mean(true) se"][1]
    )
    mixed.save(tmp_path / "table.json")
    saved = json.loads((tmp_path / "table.json").read_text())
    assert (saved["version"], saved["rows"][1]["mean(true)"]["standard_error"]) == (
        2,
        error,
    )
    for copy in xl.load(tmp_path / "table.json"), pickle.loads(pickle.dumps(mixed)):
        assert (copy, copy.render()) == (mixed, mixed.render())
    (bars,) = mixed.plot(Figure().subplots()).collections
    assert bars.get_segments()[0].tolist() == [[12, value - error], [12, value + error]]


def test_a_simulated_cell_is_never_verified(mixed):
    found = xl.verify(mixed)
    assert (found.passed, found.crossed + found.repeated, found.simulated) == (
        True,
        1,
        1,
    )
    assert "1 simulated cell" in repr(found)
    with pytest.raises(xl.ExactlooError, match="empty or simulated"):
        xl.verify(xl.table("coin", "majority", 3, "mean(loo)", budget=NO_TIME, draws=9))


def test_the_fixture_of_a_simulated_table_opens(mixed):
    assert (
        xl.load(
            Path(__file__).parents[1] / "reference/simulated-table-version-2.json"
        ).render()
        == mixed.render()
    )


def test_a_simulated_pmf_has_exact_values_and_no_certain_zero():
    table = xl.table(
        "coin",
        "majority",
        3,
        ["pmf(loo)", "pmf(loo, 1/7)"],
        budget=NO_TIME,
        draws=96,
        seed=0,
    )
    assert [row["value"] for row in table] == list(
        xl.distribution(xl.Problem.coin(), xl.Majority(), 3).pmf
    )
    assert table.rows[0]["pmf(loo, 1/7)"] == 0
    assert table.rows[0]["pmf(loo, 1/7) se"] == pytest.approx(0.014, rel=1e-12, abs=0)
    assert (
        table.plot(Figure().subplots(), "pmf(loo)").collections[0].get_linestyle()[0][1]
    )


def test_what_is_not_simulated():
    (row,) = xl.table(
        "coin",
        "majority",
        3,
        ["mean(b632)", "corr(loo, true)"],
        budget=NO_TIME,
        draws=9,
    )
    assert (row["mean(b632)"], row["corr(loo, true)"]) == (None, None)
    assert row["note"].startswith("over budget: mean(b632)")
    assert "constant in the draws" in row["note"]
    (row,) = xl.table(
        "coin", "majority", 3, ["mean(loo)", "var(loo)"], budget=NO_TIME, draws=10**13
    )
    assert row["note"].split("; ")[1:] == [
        "not simulated: the draws are over budget too"
    ]
    assert xl.table("coin", "majority", 3, "mean(loo)", draws=9) == xl.table(
        "coin", "majority", 3, "mean(loo)"
    )
    with pytest.raises(xl.ExactlooError, match="seed needs draws"):
        xl.table("coin", "majority", 3, "mean(loo)", seed=1)


@pytest.mark.parametrize(
    ("value", "error", "digits", "expected"),
    [
        (0.00003, 0.012, 10, "0.000 ± 0.012"),
        (-0.0007, 0.012, 3, "-0.001 ± 0.012"),
        (0, 0.014, 10, "0.000 ± 0.014"),
        (0.099996, 0.0012, 10, "0.1000 ± 0.0012"),
        (0.23512, 0.00997, 10, "0.235 ± 0.010"),
        (0.23512, 0.00004, 3, "0.235 ± 0.00004"),
        (123.456, 2.34, 10, "123.5 ± 2.3"),
    ],
)
def test_a_value_ends_where_its_error_does(value, error, digits, expected):
    assert Style(digits=digits).entry(Simulated(value, error)) == expected


def test_a_quantile_near_a_jump_has_an_error():
    arguments = xl.Problem.coin("1/4"), xl.Majority(), 1
    low = int(np.sum(xl.simulate(*arguments, "true", draws=100, seed=0) == 0.25))
    rank = low - 6  # The jump from 1/4 to 3/4 is over one binomial standard error away.
    column = f"quantile(true, {rank}/100)"
    (row,) = xl.table(*arguments, column, budget=NO_TIME, draws=100, seed=0)
    moves = (
        sum(math.comb(100, k) * low**k * (100 - low) ** (100 - k) for k in range(rank))
        / 100**100
    )
    assert row[column] == 0.25
    assert row[f"{column} se"] == pytest.approx(math.sqrt(moves) / 2, rel=1e-3, abs=0)


@pytest.mark.parametrize("level", ["0", "0.04", "0.999", "1"])
def test_a_quantile_beyond_the_draws_is_not_simulated(level):
    (row,) = xl.table(
        "coin",
        "majority",
        9,
        f"quantile(loo, {level})",
        budget=NO_TIME,
        draws=100,
        seed=0,
    )
    assert row[f"quantile(loo, {level})"] is None
    assert row["note"].startswith("over budget")
    assert row["note"].endswith("a quantile needs 5 draws on either side")


def test_the_variance_of_two_equally_frequent_values_has_an_error():
    arguments = xl.Problem.coin(), xl.Majority(), 2
    seed = next(
        s for s in range(99) if xl.simulate(*arguments, draws=10, seed=s).sum() == 5
    )
    (row,) = xl.table(*arguments, "var(loo)", budget=NO_TIME, draws=10, seed=seed)
    variances = [Fraction(k * (10 - k), 90) for k in range(11)]
    spread = (
        sum(
            math.comb(10, k) * (v - Fraction(1, 4)) ** 2
            for k, v in enumerate(variances)
        )
        / 2**10
    )
    assert row["var(loo) se"] == pytest.approx(math.sqrt(spread), rel=1e-12, abs=0)


def test_headers_that_would_lose_a_column(mixed, run):
    with pytest.raises(xl.ExactlooError, match="two columns 'E se'"):
        mixed.render("csv", headers={"mean(true)": "E", "m": "E se"})
    assert " &  & m & " in mixed.render("latex", headers={"problem": "", "learner": ""})
    command = "moments coin --learner majority -m 2 --format json"
    for headers in "--headers moment=value", "--headers moment= --headers value=":
        found = run(f"{command} {headers}")
        assert (found.stdout, "--headers is ignored" in found.stderr) == (
            run(command).stdout,
            True,
        )


def test_a_greek_name_is_no_number_in_latex():
    table = xl.table({"λ = 1": "coin"}, "majority", 2, "mean(loo)")
    assert r"\begin{tabular}{llrr}" in table.render("latex", digits=2)


def test_a_second_table_leaves_the_first_readable():
    ax = Figure().subplots()
    xl.table("coin", ["majority", "histogram"], 2, "mean(loo)").plot(ax, x="learner")
    xl.table("coin", ["tree", "majority"], 2, "mean(train)").plot(ax, x="learner")
    assert [label.get_text() for label in ax.get_xticklabels()] == [
        "majority",
        "histogram",
        "tree",
    ]
    assert [list(line.get_xdata()) for line in ax.lines] == [[0, 1], [0, 2]]
    assert ax.get_ylabel() == "mean(loo), mean(train)"
    ax.clear()
    xl.table("coin", "majority", [2, 20], "pmf(loo, 0)").plot(ax)
    assert ax.get_yscale() == "log"
    xl.table("coin", "majority", range(2, 12), "mean(train-true)").plot(ax)
    assert ax.get_yscale() == "linear"
    with pytest.raises(xl.ExactlooError, match="plot it first"):
        xl.table("coin", "majority", 2, "mean(loo)").plot(ax, x="learner")


def test_many_sizes_after_few_on_one_axes():
    ax = Figure().subplots()
    for sizes in [2, 4], range(2, 12):
        xl.table("coin", "majority", sizes, "mean(train)").plot(ax)
    assert max(ax.get_xticks()) >= 10


def test_commands(run, tmp_path):
    study, picture = tmp_path / "study.toml", tmp_path / "sweep.svg"
    study.write_text(
        f'problems = {COINS}\nlearners = "majority"\nsizes = 3\ncolumns = "mean(loo)"\ndraws = 1e2'
    )
    table = xl.table(
        COINS, "majority", 3, "mean(loo)", budget=NO_TIME, draws=100, seed=4
    )
    found = run(
        "table --seed 4 --budget 1e-9 --digits 2 --headers mean(loo)=Mean --headers m= --x p --plot",
        picture,
        study,
    )
    assert found.stdout == table.render(
        digits=2, headers={"mean(loo)": "Mean", "m": None}
    )
    assert "<!-- p -->" in picture.read_text()
    assert "needs --plot" in run("table --x p", study).stderr
    assert "COLUMN=TEXT" in run("table --headers Mean", study).stderr
    misspelt = run("tie-mass 10 --digits 3 --format csv --headers valu=Mass")
    assert (misspelt.stdout, "did you mean 'value'" in misspelt.stderr) == (
        "value\n0.246\n",
        True,
    )


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles(mixed, tmp_path):
    mixed.write(
        tmp_path / "table.tex",
        digits=3,
        headers={"mean(true)": r"ε ± 5% \x_1", "note": None},
    )
    document = r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{table}\end{document}"
    (tmp_path / "paper.tex").write_text(document)
    command = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "paper.tex"]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 0
