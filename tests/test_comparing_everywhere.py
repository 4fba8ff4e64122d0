"""Several learners and scores in tables, saved files, commands, checkpoints and diagnoses."""

import json
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import pytest

import exactloo as xl
from exactloo.methods.shared import enumeration
from exactloo.results.output import render
from tests.runtime.jobs import late_coin, vote
from tests.runtime.test_checkpoint import interrupt

pytestmark = pytest.mark.usefixtures("as_python")
FILES = sorted((Path(__file__).parent / "reference" / "format-2").glob("*.json"))
ZIPF, BOTH = xl.Problem.zipf(2), {"SVM": xl.Majority(), "b": xl.Histogram()}


def test_a_table_of_several_learners():
    columns = ["mean(SVM.LOO - b.loo)", "sf(abs((SVM-b).kfold_2_var), 0)"]
    options = {"scoring": "f1", "class_sizes": "proportional"}
    (row,) = xl.table(
        ZIPF, {"SVM": "majority", "b": xl.Histogram()}, 5, columns, **options
    )
    law = xl.distribution(
        ZIPF,
        BOTH,
        5,
        ("SVM.loo-b.loo", "(SVM-b).kfold_2_var"),
        scoring="f1",
        class_sizes=(3, 2),
    )
    assert [row[column] for column in columns] == [
        law.mean(law.of[0]),
        law.sf(0, law.of[1]),
    ]
    assert len(xl.table(ZIPF, [BOTH, BOTH | {"b": "thresholds"}], 5, columns)) == 2
    assert len(xl.table(ZIPF, BOTH, 5, "mean(loo_var)")) == 2
    with pytest.raises(xl.ExactlooError, match="take no scoring"):
        xl.table(ZIPF, "majority", 5, "instability(cv)", scoring="f1")


def test_a_checkpoint_knows_the_score(tmp_path):
    for call in (
        partial(xl.table, ZIPF, "majority", 5, "mean(loo)"),
        partial(xl.distribution, ZIPF, xl.Majority(), 5),
    ):
        path = tmp_path / call.func.__name__
        call(scoring="f1", checkpoint=path)
        with pytest.raises(xl.ExactlooError, match="another request"):
            call(scoring="recall", checkpoint=path)


def test_a_checkpoint_and_other_processes(tmp_path, monkeypatch):
    monkeypatch.setattr(enumeration, "chunks_for", lambda nanoseconds: 6)
    learners = {
        "a": xl.Select([xl.Majority(), xl.CountRule(vote)]),
        "b": xl.CountRule(late_coin),
    }
    call = partial(
        xl.distribution,
        ZIPF,
        learners,
        5,
        ("(a-b).stratified_2", "b.true"),
        method="counts",
    )
    expected = call()
    interrupt(call, tmp_path / "job", 0.9)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert (
            call(checkpoint=tmp_path / "job", executor=pool)
            == expected
            == call(executor=pool)
        )
    learners["a"] = xl.Select([xl.Histogram(), xl.CountRule(vote)])
    with pytest.raises(xl.ExactlooError, match="another learner"):
        call(checkpoint=tmp_path / "job")


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_a_stored_file_of_version_2(file, monkeypatch):
    # If Python cost nothing, `verify` would take any other method, however many samples that one tries.
    monkeypatch.setattr("exactloo.runtime.prices.PYTHON_SLOWNESS", 20)
    assert json.loads(render(xl.load(file), "json")) == json.loads(file.read_text())
    if file.stem in ("statistic", "own-member"):
        with pytest.raises(xl.ExactlooError, match="saved by name only"):
            xl.verify(file)
    else:
        assert xl.verify(file).passed


@pytest.mark.parametrize(
    ("of", "options", "version"),
    [
        (("kfold_2_mean-true", "train"), {}, 1),
        (("deviation", "loo-train"), {"class_sizes": "proportional"}, 1),
        ("stratified_2", {"class_sizes": (2, 2)}, 1),
        ("stratified_2", {}, 2),
        (("loo", "kfold_2"), {}, 2),
        ("true-train", {}, 2),
        ("loo_var", {}, 2),
        ("loo", {"scoring": "accuracy"}, 2),
    ],
)
def test_a_file_has_the_earliest_version_that_holds_it(of, options, version):
    assert (
        json.loads(
            render(xl.distribution(ZIPF, xl.Majority(), 4, of, **options), "json")
        )["version"]
        == version
    )


def test_commands(run, tmp_path):
    (tmp_path / "own.py").write_text(
        "def first(counts, x):\n    return int(counts[0, 1] > 0)\n"
    )
    line = "zipf:points=2 -m 5 --of SVM.LOO-b.loo,(c-b).loo_discordant --class-sizes proportional"
    line += " --learner SVM=select:learners=majority+neighbors:k=3,ties=last,by=train --learner b=histogram"
    more = "--learner", f"c={tmp_path / 'own.py'}:first", "--scoring", "0 1,5/2 0"
    learners = BOTH | {
        "SVM": xl.Select([xl.Majority(), xl.Neighbors(3, ties="last")], "train")
    }
    learners["c"] = xl.CountRule(lambda counts, x: counts[0, 1] > 0)
    of = "SVM.loo-b.loo", "(c-b).loo_discordant"
    expected = xl.distribution(
        ZIPF, learners, 5, of, scoring=[[0, 1], [2.5, 0]], class_sizes=(3, 2)
    )
    assert (
        run(f"distribution {line}", *more, "-o", tmp_path / "law.json").exit_code == 0
    )
    assert xl.load(tmp_path / "law.json") == expected
    assert (
        run(
            f"simulate {line} --draws 300 --seed 0", *more, "-o", tmp_path / "draws.csv"
        ).exit_code
        == 0
    )
    assert run(f"validate {line}", tmp_path / "draws.csv", *more).exit_code == 0
    assert "learner SVM" in run(f"moments {line}", *more).stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--learner a=majority --learner histogram", "a name of its own"),
        ("--learner a=majority --learner a=histogram", "a name of its own"),
        ("--learner a=majority --learner b=histogram", "say which one"),
        ("--learner select:learners=majority+histogrm", "did you mean 'histogram'"),
        ("--learner majority --scoring auc", "unknown scoring 'auc'"),
    ],
)
def test_bad_commands(run, line, message):
    result = run(f"distribution coin -m 4 {line}")
    assert (result.exit_code, message in result.stderr) == (2, True)


def test_a_study_file(run, tmp_path):
    (tmp_path / "study.toml").write_text(
        'problems = ["zipf:points=2"]\nlearners = {SVM = "majority", b = "histogram"}\nsizes = [4]\n'
        'columns = ["mean((SVM-b).loo)"]\nscoring = [[0, 0.5], [2, 0]]\nclass_sizes = [1, 3]\n'
    )
    assert (
        run("table", tmp_path / "study.toml", "-o", tmp_path / "table.json").exit_code
        == 0
    )
    expected = xl.distribution(
        ZIPF, BOTH, 4, "(SVM-b).loo", scoring=[[0, 0.5], [2, 0]], class_sizes=(1, 3)
    )
    assert (
        xl.load(tmp_path / "table.json").rows[0]["mean((SVM-b).loo)"] == expected.mean()
    )
    assert run("verify", tmp_path / "table.json").exit_code == 0


@pytest.mark.parametrize(
    ("drawn", "meant", "cause"),
    [
        (("b.kfold_2_mean", "f1"), ("b.kfold_2", "f1"), "mean-of-folds scoring"),
        (
            ("(SVM-b).stratified_2_var", "f1"),
            ("(SVM-b).kfold_2_var", "f1"),
            "stratified folds",
        ),
        (
            ("SVM.train-b.train", "recall"),
            ("SVM.loo-b.loo", "recall"),
            "training error",
        ),
        (("b.loo", "error"), ("b.loo", "accuracy"), "error"),
    ],
)
def test_diagnoses(drawn, meant, cause):
    draws = xl.simulate(ZIPF, BOTH, 4, drawn[0], scoring=drawn[1], draws=3000, seed=0)
    assert (
        cause
        in xl.validate(
            draws, xl.distribution(ZIPF, BOTH, 4, meant[0], scoring=meant[1])
        ).causes
    )
