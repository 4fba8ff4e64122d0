"""The tables in reference/, `verify` on CSV files, and the example that uses one."""

import csv
import runpy
import tomllib
from collections import Counter
from fractions import Fraction as F
from pathlib import Path

import pytest
from sklearn.model_selection import KFold, StratifiedKFold

import exactloo as xl
from exactloo.results.checksum import read_saved, saved_text
from exactloo.studies.table import pairs_of
from tests import naive

ROOT = Path(__file__).parents[2]
REFERENCE = ROOT / "reference"
JOINTS = {
    "coin:p=2/5": [["3/5", "2/5"]],
    "zipf:points=2": [["1/3", "1/6"], ["1/6", "1/3"]],
}
TWINS = {
    "histogram": naive.histogram(),
    "histogram:ties=random": naive.histogram("random"),
}
each_pair = pytest.mark.parametrize(
    ("problem", "learner"), [(problem, twin) for problem in JOINTS for twin in TWINS]
)


@pytest.fixture(autouse=True)
def without_compiling(monkeypatch):
    monkeypatch.setattr("exactloo.runtime.prices.PATIENCE", 10**18)


def published(name, *case):
    """The rows of a reference table, or of one problem, learner and m in it."""
    with (REFERENCE / f"{name}.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    if not case:
        return rows
    return [
        row for row in rows if (row["problem"], row["learner"], int(row["m"])) == case
    ]


def pmf_in(rows, quantity):
    chances = {(F(row["value"]),): F(row[f"pmf({quantity})"]) for row in rows}
    return {value: p for value, p in chances.items() if p}


def mean_and_variance(law, index=0):
    mean = sum(p * values[index] for values, p in law.items())
    return mean, sum(p * (values[index] - mean) ** 2 for values, p in law.items())


@pytest.mark.parametrize("name", sorted({file.stem for file in REFERENCE.iterdir()}))
def test_each_table_is_its_study_and_verifies(name):
    saved = xl.load(REFERENCE / f"{name}.json")
    study = tomllib.loads((REFERENCE / f"{name}.toml").read_text())
    pairs = pairs_of(study["problems"], study["learners"])
    assert [row[:2] for row in saved._rows] == [
        (pair, m) for pair in pairs for m in study["sizes"]
    ]
    assert list(saved.columns) == study["columns"]
    assert "note" not in saved.rows[0]
    found = xl.verify(REFERENCE / f"{name}.csv", budget=3)
    assert found.differences == ()
    assert found.crossed > 0

    for row, due in zip(published(name), saved.rows, strict=True):
        for column in due.keys() - {"problem", "learner"}:
            decimal = row.get(f"{column}_decimal", row[column])
            assert float(decimal) == pytest.approx(float(due[column]), rel=1e-15, abs=0)
            if isinstance(due[column], F):
                assert F(row[column]) == due[column]


def test_the_tie_masses_are_tie_masses():
    for row in published("tie-masses"):
        p = row["problem"].partition("=")[2] or "1/2"
        assert F(row["pmf(loo, 1)"]) == xl.tie_mass(int(row["m"]), p=p)


@each_pair
@pytest.mark.parametrize(("name", "m"), [("kfold", 4), ("stratified", 5)])
def test_folds_against_brute_force(name, m, problem, learner):
    rows = published(name, problem, learner, m)
    for quantity in f"{name}_2", f"{name}_3_mean", f"{name}_3":
        law = naive.distribution(JOINTS[problem], TWINS[learner], m, [quantity])
        assert pmf_in(rows, quantity) == law
    moments = F(rows[0][f"mean({name}_3)"]), F(rows[0][f"var({name}_3)"])
    assert moments == mean_and_variance(law)


def test_another_balanced_splitter_has_the_stratified_distribution():
    def dealt(ys):
        line = sorted(range(len(ys)), key=ys.__getitem__)
        folds = [line[fold::3] for fold in range(3)]
        return [([i for i in line if i not in fold], fold, 1) for fold in folds]

    samples = naive.samples_of(JOINTS["zipf:points=2"], 5)
    rows = published("stratified", "zipf:points=2", "histogram", 5)
    assert pmf_in(rows, "stratified_3") == naive.listed(
        dealt, TWINS["histogram"], samples, 2, 2
    )


@each_pair
@pytest.mark.parametrize("m", [3, 4])
def test_the_bootstrap_against_brute_force(m, problem, learner):
    joint = JOINTS[problem]
    twin = TWINS[learner]
    names = ["a.train", "a.bootstrap", "a.b632", "a.b632-a.true"]
    law = naive.compared(joint, {"a": twin}, m, names)
    due = {"mean(train)": mean_and_variance(law)[0]}
    due["mean(bootstrap)"], due["var(bootstrap)"] = mean_and_variance(law, 1)
    due["mean(b632)"], due["var(b632)"] = mean_and_variance(law, 2)
    due["mse(b632-true)"] = sum(p * values[3] ** 2 for values, p in law.items())

    unordered = Counter()
    for sample, p in naive.samples_of(joint, m).items():
        unordered[tuple(sorted(sample))] += p
    plus = Counter()
    for sample, p in unordered.items():
        bootstrap = naive.score_of(
            "error", naive.resampled(twin, sample, len(joint), 2)
        )
        for f, chance in twin(sample, len(joint), 2).items():
            plus[(naive.b632plus(f, sample, bootstrap),)] += p * chance
    due["mean(b632plus)"], due["var(b632plus)"] = mean_and_variance(plus)

    (row,) = published("bootstrap", problem, learner, m)
    assert {column: F(row[column]) for column in due} == due


# Verifying a CSV file.


@pytest.fixture
def lines(tmp_path, monkeypatch):
    """The cells of t.csv, which is in the working folder with t.json."""
    monkeypatch.chdir(tmp_path)
    table = xl.table({"fair": "coin"}, "majority", [2, 3], ["pmf(loo)", "mean(loo)"])
    table.save("t.json")
    table.write("t.csv")
    return list(csv.reader(table.render("csv").splitlines()))


def differences_of(lines, **dialect):
    with Path("t.csv").open("w", newline="") as file:
        csv.writer(file, **dialect).writerows(lines)
    return xl.verify("t.csv").differences


def test_order_quotes_and_line_ends_do_not_matter(lines):
    header, *rows = (line[::-1] for line in lines)
    assert differences_of([header, *rows[::-1], []], quoting=csv.QUOTE_ALL) == ()


def test_a_changed_cell_in_any_column_is_caught(lines):
    for line in lines[0], lines[-1]:
        for index, cell in enumerate(line):
            line[index] = cell + "1"
            assert differences_of(lines)
            line[index] = cell
    lines[1][-1] = "0.4"
    where = "fair, majority, m = 2, value 0: mean(loo)_decimal"
    assert differences_of(lines) == ((where, "0.4", "0.5"),)


def test_any_dropped_row_is_caught(lines):
    for index in range(1, len(lines)):
        _, _, m, value, *_ = lines[index]
        where = f"the row fair, majority, m = {m}, value {value}"
        assert differences_of(lines[:index] + lines[index + 1 :]) == (
            (where, "absent", "present"),
        )
    assert len(differences_of(lines[:1])) == len(lines) - 1


def test_any_dropped_column_is_caught(lines):
    for index, name in enumerate(lines[0]):
        rest = [line[:index] + line[index + 1 :] for line in lines]
        assert differences_of(rest) == ((f"the column {name}", "absent", "present"),)


def test_a_repeated_row_or_column_is_caught(lines):
    for more in [*lines, lines[1]], [[*line, line[-1]] for line in lines]:
        ((_, *times),) = differences_of(more)
        assert times == ["present 2 times", "present"]


def test_a_wrong_number_in_both_files_is_caught(lines):
    data = read_saved(Path("t.json"))
    data["rows"][0]["mean(loo)"] = "1/4"
    Path("t.json").write_text(saved_text(data))
    xl.load("t.json").write("t.csv")
    assert xl.verify("t.csv").differences == (
        ("fair, majority, m = 2: mean(loo)", F(1, 4), F(1, 2)),
    )


def test_a_ragged_file_is_refused(lines):
    lines[2].pop()
    with pytest.raises(
        xl.ExactlooError, match="t.csv: row 3 has 8 cells, but the header has 9"
    ):
        differences_of(lines)


def test_the_saved_table_is_needed(lines):
    Path("t.json").rename("saved.csv")
    assert xl.verify("saved.csv").passed  # It is still JSON.
    with pytest.raises(xl.ExactlooError, match="saved table beside it, as t.json"):
        xl.verify("t.csv")
    with pytest.raises(xl.ExactlooError, match="none.csv: cannot be read"):
        xl.verify("none.csv")


def test_the_command(lines, run):
    assert run("verify t.csv").exit_code == 0
    for name in "t.csv", "t.json":  # Neither may be written over.
        assert run(f"verify t.csv -o {name}").exit_code == 2
    differences_of(lines[:-1])
    failed = run("verify t.csv")
    assert failed.exit_code == 1
    assert "differs in 1 place" in failed.stdout


# The example.


class Leaking(StratifiedKFold):
    def split(self, x, y):
        for train, test in super().split(x, y):
            yield [*train, test[0]], test


@pytest.fixture(scope="module")
def example():
    return runpy.run_path(str(ROOT / "examples" / "test_splitter.py"))


@pytest.mark.filterwarnings("ignore:The least populated class")
def test_the_example_passes(example):
    example["test_stratified_k_fold"]()


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("wrong", [KFold(3), Leaking(3)], ids=["plain", "leaking"])
def test_a_wrong_splitter_fails_the_example(example, wrong):
    with pytest.raises(AssertionError):
        example["check_splitter"](wrong)
