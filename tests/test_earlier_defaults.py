"""Stored files keep their meaning where a default has changed.

Earlier releases wrote the files in reference/earlier-defaults, by the calls below, and
stopped each checkpoint halfway. They must never be written again.
"""

import json
import re
import shutil
import sys
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

import exactloo as xl
from exactloo.runtime import runner

pytestmark = pytest.mark.usefixtures("as_python")

REFERENCE = Path(__file__).parent / "reference"
FOLDER = REFERENCE / "earlier-defaults"
WEIGHTS = [[3, 1], [1, 2], [2, 1]]
INDICES = [0, 1, 2]
PLAIN = xl.Problem.from_weights(WEIGHTS)
EVEN = xl.Problem.from_weights(WEIGHTS, points=[10, 20, 30])
UNEVEN = xl.Problem.from_weights(WEIGHTS, points=[0, 1, 5])
FRAME = xl.Problem.from_weights(pd.DataFrame(WEIGHTS, [0, 1, 5], ["no", "yes"]))
CASES = xl.Problem.from_weights(WEIGHTS, ["case", "control"])
REVERSED = xl.Problem.from_weights(WEIGHTS, [1, 0])
COLOURS = ["red", "red", "red", "green", "green", "blue", "blue"]
LABELS = [0, 0, 1, 1, 1, 0, 1]
WORDS = xl.Problem.from_data(COLOURS, LABELS)
ROWS = xl.Sample.from_data(COLOURS, LABELS)


def law(problem, learner, scoring="error", **options):
    return xl.distribution(
        problem, learner, 4, "loo", scoring=scoring, method="counts", **options
    )


def table(problem, learners, scoring="error", **options):
    if scoring != "error":
        options["scoring"] = scoring
    return xl.table([problem], learners, [2, 3], ["mean(loo)", "pmf(true)"], **options)


def draws(problem, learner, **options):
    return xl.simulate(problem, learner, 5, draws=300, seed=1, **options).tolist()


def always_first(counts, x):
    return 0


def chosen(neighbors):
    return xl.Select([neighbors, xl.CountRule(always_first)])


def on_rows(learner):
    return xl.distribution(ROWS, learner, of="holdout_1")


NEAR = xl.Neighbors(1)
BY_INDEX = xl.Neighbors(1, INDICES)
THREE_BY_INDEX = xl.Neighbors(3, INDICES)
STUMP = xl.Tree(max_depth=1)
RANKED_STUMP = xl.Tree(INDICES, max_depth=1)
POSITIONS = "positions=[0, 1, 2] for Neighbors(1, ties='first')"

CHANGED = {
    "neighbors": (partial(law, UNEVEN), [NEAR], [BY_INDEX], POSITIONS),
    "tree": (partial(law, WORDS), [STUMP], [RANKED_STUMP], "features=[0, 1, 2]"),
    "f1": (partial(law, REVERSED, xl.Histogram()), ["f1"], ["f1:0"], 'scoring="f1:0"'),
    "table": (
        partial(table, UNEVEN),
        [{"one": NEAR, "three": THREE_BY_INDEX}],
        [{"one": BY_INDEX, "three": THREE_BY_INDEX}],
        POSITIONS,
    ),
    "recall-table": (
        partial(table, REVERSED, ["histogram"]),
        ["recall"],
        ["recall:0"],
        'scoring="recall:0"',
    ),
    "draws": (partial(draws, UNEVEN), [NEAR], [BY_INDEX], POSITIONS),
    "own-member": (partial(law, UNEVEN), [chosen(NEAR)], [chosen(BY_INDEX)], POSITIONS),
}
"""Each call, its last arguments as they were, those that mean the same today, and what
the refusal says."""

UNCHANGED = {
    "plain": partial(law, PLAIN, NEAR),
    "even": partial(law, EVEN, NEAR),
    "written": partial(law, UNEVEN, BY_INDEX),
    "numbers-tree": partial(law, UNEVEN, STUMP),
    "plain-f1": partial(law, PLAIN, xl.Histogram(), "f1"),
}


def copied(name, folder):
    return Path(shutil.copy(FOLDER / f"{name}.ckpt", folder))


def assert_resumes(call, path, monkeypatch):
    """To the right result, and with less work than a fresh call."""
    chunks = []
    results_of = runner.results_of

    def counted(job, start, options):
        chunks.append((start, job.chunks))
        return results_of(job, start, options)

    monkeypatch.setattr(runner, "results_of", counted)
    expected = call()
    jobs = len(chunks)
    chunks.clear()
    assert call(checkpoint=path) == expected
    assert len(chunks) < jobs or any(start for start, _ in chunks)
    chunks.clear()
    assert (call(checkpoint=path), chunks) == (expected, [])


def assert_refused(call, path, advice):
    before = path.read_bytes()
    with pytest.raises(xl.ExactlooError, match=re.escape(advice)):
        call(checkpoint=path)
    assert path.read_bytes() == before


@pytest.mark.parametrize("name", CHANGED)
def test_a_checkpoint_names_the_call_that_resumes_it(name, tmp_path, monkeypatch):
    if name == "own-member" and sys.version_info[:2] != (3, 11):
        pytest.skip("a rule is known by its bytecode, and this is Python 3.11's")
    call, then, now, advice = CHANGED[name]
    path = copied(name, tmp_path)
    assert call(*then) != call(*now)
    assert_refused(partial(call, *then), path, advice)
    assert_resumes(partial(call, *now), path, monkeypatch)
    assert_refused(partial(call, *then), path, advice)


@pytest.mark.parametrize("name", UNCHANGED)
def test_where_the_defaults_agree_it_resumes(name, tmp_path, monkeypatch):
    assert_resumes(UNCHANGED[name], copied(name, tmp_path), monkeypatch)


@pytest.mark.parametrize(("name", "problem"), [("uneven", UNEVEN), ("frame", FRAME)])
def test_a_checkpoint_of_format_1(name, problem, tmp_path, monkeypatch):
    """Its writer dropped a frame's names, so that the points were their indices."""
    path = copied(f"version-1-{name}", tmp_path)
    assert_refused(partial(law, problem, NEAR), path, POSITIONS)
    assert_resumes(partial(law, problem, BY_INDEX), path, monkeypatch)


def test_a_checkpoint_of_a_bare_score(tmp_path, monkeypatch):
    call = partial(law, CASES, xl.Histogram())
    path = copied("cases", tmp_path)
    assert_refused(partial(call, "f1"), path, 'scoring="f1:control"')
    assert_refused(partial(call, "f1:case"), path, 'with scoring="f1:control"')
    assert_resumes(partial(call, "f1:control"), path, monkeypatch)


PAIR = {"a": xl.Majority(), "b": xl.Histogram()}
BESIDE_VARIANCE = ["(a-b).kfold_2_mean", "(a-b).loo_var"]
"""At m = 5 the folds are unequal, and an earlier release stored wrong sums for these."""


def test_wrong_sums_of_weighted_folds_are_refused_and_kept(tmp_path):
    call = partial(xl.distribution, xl.Problem.zipf(2), PAIR, 5, BESIDE_VARIANCE)
    assert_refused(call, copied("weighted-folds", tmp_path), "It is left as it is")


def test_a_table_computes_them_again(tmp_path):
    path = copied("weighted-folds-table", tmp_path)
    columns = [f"mean({name})" for name in BESIDE_VARIANCE]
    (row,) = xl.table(xl.Problem.zipf(2), [PAIR], 5, columns, checkpoint=path).rows
    alone = [xl.distribution(xl.Problem.zipf(2), PAIR, 5, q) for q in BESIDE_VARIANCE]
    assert [row[column] for column in columns] == [each.mean() for each in alone]


def test_the_advice_works_on_the_command_line(run, tmp_path):
    data = tmp_path / "uneven.json"
    data.write_text(json.dumps({"weights": WEIGHTS, "points": [0, 1, 5]}))
    line = "distribution -m 4 --method counts --checkpoint"
    arguments = copied("neighbors", tmp_path), data, "--learner"
    refused = run(line, *arguments, "neighbors:k=1")
    advice = re.search(r"positions=\S+", refused.output)[0]
    assert run(line, *arguments, f"neighbors:k=1,{advice}").exit_code == 0


def test_a_new_checkpoint_is_of_its_own_question(tmp_path):
    stated = xl.Problem.from_data(COLOURS, LABELS, points=WORDS.points)
    assert stated == WORDS
    pairs = [
        (partial(law, WORDS, STUMP), partial(law, stated, STUMP)),
        (partial(law, WORDS, NEAR), partial(law, stated, NEAR)),
        (partial(law, UNEVEN, NEAR), partial(law, UNEVEN, BY_INDEX)),
        [partial(table, CASES, [NEAR], f"f1:{label}") for label in CASES.labels],
    ]
    for number, pair in enumerate(pairs):
        for turn, (one, other) in enumerate([pair, pair[::-1]]):
            path = tmp_path / f"{number}-{turn}.ckpt"
            one(checkpoint=path)
            assert_refused(other, path, "belongs to another request")


SAVED = {
    "neighbors": partial(law, UNEVEN, BY_INDEX),
    "tree": partial(law, WORDS, RANKED_STUMP),
    "f1": partial(law, REVERSED, xl.Histogram(), "f1:0"),
    "cases": partial(law, CASES, xl.Histogram(), "f1:control"),
    "table": partial(table, UNEVEN, {"one": BY_INDEX, "three": THREE_BY_INDEX}),
    "recall-table": partial(table, REVERSED, ["histogram"], "recall:0"),
    "selected": partial(on_rows, xl.Select([BY_INDEX, RANKED_STUMP])),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_saved_result_is_what_it_was(name, tmp_path):
    loaded = xl.load(FOLDER / f"{name}.json")
    expected = SAVED[name]()
    if isinstance(loaded, xl.Table):
        assert loaded.rows == expected.rows
    else:
        assert loaded == expected
    assert xl.verify(loaded).passed
    loaded.save(tmp_path / "again.json")
    assert xl.verify(tmp_path / "again.json").passed


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("neighbors", "positions=[0, 1, 2]"),
        ("cases", "f1:control"),
        ("recall-table", "recall:0"),
    ],
)
def test_its_view_says_what_it_was(name, shown):
    assert shown in repr(xl.load(FOLDER / f"{name}.json"))


@pytest.mark.parametrize(
    ("call", "version"),
    [
        (partial(law, PLAIN, NEAR), 1),
        (partial(law, EVEN, NEAR), 1),
        (partial(law, WORDS, xl.Histogram()), 1),
        (partial(law, UNEVEN, STUMP), 2),
        (partial(law, CASES, NEAR, "f1:control"), 2),
        (partial(law, CASES, NEAR, "f1:case"), 3),
        (partial(law, UNEVEN, NEAR), 3),
        (partial(law, WORDS, STUMP), 3),
        (partial(on_rows, xl.Select([NEAR, STUMP])), 3),
        (partial(table, PLAIN, [NEAR]), 1),
        (partial(table, WORDS, [NEAR]), 3),
        (partial(table, REVERSED, [NEAR], "recall"), 3),
    ],
)
def test_a_new_file_has_the_earliest_format_that_holds_it(call, version, tmp_path):
    result = call()
    path = tmp_path / "result.json"
    result.save(path)
    assert json.loads(path.read_text())["version"] == version
    assert repr(xl.load(path)) == repr(result)
    assert xl.verify(path).passed
