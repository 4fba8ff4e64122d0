import json
import shutil
from concurrent.futures import Executor, ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from flint import fmpq
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import exactloo as xl
from exactloo.base.column import integers
from exactloo.methods.blocks.method import BlockCounts
from exactloo.methods.shared import enumeration
from exactloo.runtime import checkpoint, runner
from exactloo.runtime.checkpoint import Call, Checkpoint, packed, unpacked
from exactloo.runtime.options import Options
from exactloo.runtime.runner import Runner
from tests.runtime.jobs import BOTH, CALLS, PROBLEM, SLOW_RULES, Brackets, law, vote

pytestmark = [pytest.mark.usefixtures("as_python"), SLOW_RULES]
FIXTURE = Path(__file__).parents[1] / "reference" / "checkpoint-version-1.ckpt"
CALL = Call("a test", "requests", "rules")


@pytest.fixture(autouse=True)
def eight_chunks(monkeypatch):
    monkeypatch.setattr(enumeration, "chunks_for", lambda nanoseconds: 8)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "job.ckpt"


@pytest.fixture
def chunks_run(monkeypatch):
    seen, results_of = [], runner.results_of

    def counting(*arguments):
        for result in results_of(*arguments):
            seen.append(result[1])
            yield result

    monkeypatch.setattr(runner, "results_of", counting)
    return seen


def opened(path, call=CALL):
    kept = Checkpoint(path, call, pytest.fail)
    kept.save()
    return kept


def interrupt(call, path, at=0.5):
    def stop(share):
        if share >= at:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        call(checkpoint=path, progress=stop)


def assert_refused(call, path, reason):
    before = path.read_bytes(), path.stat().st_mtime_ns
    with pytest.raises(xl.ExactlooError, match=rf"job\.ckpt {reason}"):
        call(checkpoint=path)
    assert (path.read_bytes(), path.stat().st_mtime_ns) == before


@pytest.mark.parametrize("name", CALLS)
def test_a_call_resumes_to_the_same_bits_and_repeats_no_chunk(name, path, chunks_run):
    expected, whole = CALLS[name](), len(chunks_run)
    chunks_run.clear()
    interrupt(CALLS[name], path, 0.3)
    assert 0 < len(chunks_run) < whole
    assert CALLS[name](checkpoint=path) == expected
    assert CALLS[name](checkpoint=str(path), workers=3) == expected
    assert len(chunks_run) == whole
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("exact", [True, False])
def test_the_cells_method_resumes_and_stays_on_this_machine(exact, path, chunks_run):
    call = law(
        xl.Histogram(), 6, problem=xl.Problem.zipf(4), method="cells", exact=exact
    )
    expected, whole = call(), len(chunks_run)
    interrupt(call, path)
    assert whole < len(chunks_run) < 2 * whole
    assert call(checkpoint=path, executor=Executor()) == expected
    assert len(chunks_run) == 2 * whole


def test_moments(path):
    def mean(**options):  # It cancels, so fractions follow the floats.
        return xl.moments(
            xl.Problem.coin(),
            xl.CountRule(lambda counts, x: 0),
            6,
            "loo-true",
            **options,
        ).mean()

    assert [mean(exact=False, checkpoint=path) for _ in range(2)] == [0, 0]
    assert sorted(file.name for file in path.parent.iterdir()) == [
        "job.ckpt",
        "job.ckpt.exact",
    ]
    with pytest.warns(xl.ExactlooWarning, match="neither a checkpoint"):
        xl.moments(PROBLEM, xl.Histogram(), 6, checkpoint=path)


def test_every_state_that_is_written_resumes(path, monkeypatch):
    """A kill leaves the last one. Among them are states within and between the rounds of several sizes."""
    states, write = [], checkpoint.write_atomically
    with monkeypatch.context() as patch:
        patch.setattr(Checkpoint, "due", True)
        patch.setattr(
            checkpoint,
            "write_atomically",
            lambda *new: (write(*new), states.append(new[1])),
        )
        expected = CALLS["rate"](checkpoint=path)
    assert len(states) > 20
    assert (
        len(states[-1].splitlines()) == 3 + 2 * 3
    )  # Each size has its recipe and its result, and no steps.
    for state in [b"", *states[::2]]:
        path.write_bytes(state)
        assert CALLS["rate"](checkpoint=path) == expected


@pytest.mark.parametrize(
    "other",
    [
        law(xl.CountRule(vote), 8, exact=False),
        law(xl.CountRule(vote), 9),
        law(xl.CountRule(vote), 9, BOTH[::-1], exact=False),
        law(xl.CountRule(vote), 9, exact=False, class_sizes=(4, 5)),
        law(xl.CountRule(vote), 9, exact=False, method="sequences"),
        law(
            xl.CountRule(vote),
            9,
            problem=xl.Problem.from_weights([[2, 1], [1, 4]]),
            exact=False,
        ),
        law(xl.Histogram(), 9, exact=False, method="counts"),
        CALLS["simulate"],
    ],
)
def test_another_request_is_refused(other, path):
    interrupt(CALLS["rule"], path)
    assert_refused(
        other,
        path,
        r"belongs to another request \((CountRule\(vote\), m = 9, of loo, true, floats|by the counts)",
    )


def test_a_rule_is_known_by_its_code_and_the_values_that_it_reads(path):
    def made(lead=1, comparison=">", above=""):
        names = {"LEAD": lead}
        exec(
            f"{above}def rule(counts, x): return counts[x, 1] {comparison} counts[x, 0] + LEAD",
            names,
        )
        return law(xl.CountRule(names["rule"]), 6)

    interrupt(made(), path)
    assert_refused(made(lead=2), path, "belongs to another learner")
    assert_refused(made(comparison=">="), path, "belongs to another learner")
    assert made(above="# A remark.\n\n")(checkpoint=path) == made()()


def test_a_later_release_keeps_the_chunks_of_the_file(path, monkeypatch, chunks_run):
    expected = CALLS["margins"]()
    interrupt(CALLS["margins"], path)
    monkeypatch.setattr(enumeration, "chunks_for", lambda nanoseconds: 3)
    monkeypatch.setattr(checkpoint, "release", lambda: "later")
    assert CALLS["margins"](checkpoint=path) == expected
    assert len(chunks_run) == 2 * 8


def test_another_digest_of_the_rules_is_enough_to_refuse(path):
    opened(path)
    with pytest.raises(xl.ExactlooError, match="another learner.*its code"):
        opened(path, CALL._replace(rules="other"))


def test_a_value_replaces_only_the_steps_within_it(path):
    kept = opened(path)
    for key in "c.10", "c.1.0", "c.1":
        kept.put(key, 0)
    assert ("c.10" in kept, "c.1.0" in kept) == (True, False)


@pytest.mark.parametrize(("layout", "expected"), [(1, "(01)"), (2, "((01)2)")])
def test_only_the_same_recipe_gets_the_sums(layout, expected, path):
    driver = Runner(Options.checked(), lambda share: None, opened(path))
    with pytest.raises(ZeroDivisionError):
        driver.computation("c", {"layout": 1}, lambda: (driver.run(Brackets(2)), 1 / 0))
    assert (
        driver.computation("c", {"layout": layout}, lambda: driver.run(Brackets(3)))
        == expected
    )


@pytest.mark.parametrize(
    ("field", "value", "reason"),
    [
        ("layout", 99, "holds sums in a layout"),
        ("kernel", "new", "is of a run on another device, or by a kernel"),
    ],
)
def test_a_recipe_of_a_later_release_is_refused(
    field, value, reason, path, monkeypatch
):
    with monkeypatch.context() as patch:
        recipe = BlockCounts.recipe
        patch.setattr(BlockCounts, "recipe", lambda self: recipe(self) | {field: value})
        interrupt(CALLS["counts"], path)
    assert_refused(CALLS["counts"], path, reason)


def test_a_damaged_file_is_refused(path):
    interrupt(CALLS["counts"], path)
    whole = path.read_bytes()
    for place in range(1, len(whole) - 1, 37):
        for damaged in (
            whole[:place],
            whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :],
        ):
            path.write_bytes(damaged)
            assert_refused(CALLS["counts"], path, "is .*damaged")
    path.write_bytes(whole.replace(b"checkpoint 2", b"checkpoint 3"))
    assert_refused(CALLS["counts"], path, "is in format version 3")
    path.write_text("point,label\n")
    assert_refused(CALLS["counts"], path, "is damaged, or is not a checkpoint")
    path.write_bytes(whole.replace(b"\n", b" \r\n") + b"\r\n")
    assert CALLS["counts"](checkpoint=path) == CALLS["counts"]()


def test_the_values_of_version_1_are_read(path):
    shutil.copy(FIXTURE, path)
    kept = Checkpoint(path, CALL, lambda header, entries: entries)
    floats, objects, others = kept["0"]
    assert (floats.tolist(), objects.tolist()) == ([[0.1, 5e-324]], [2**70, -1])
    assert others == {(1, 2): [Fraction(1, 3), None]}
    assert kept["1"] == (("Brackets", 7, False), (5, ("((ab)(cd))", "e")))


def test_two_jobs_share_a_path(path, monkeypatch):
    monkeypatch.setattr(Checkpoint, "due", True)
    with ThreadPoolExecutor(2) as pool:
        results = [pool.submit(CALLS["counts"], checkpoint=path) for _ in range(2)]
    assert [result.result() for result in results] == [CALLS["counts"]()] * 2
    assert CALLS["counts"](checkpoint=path) == CALLS["counts"]()


def test_a_job_stops_if_another_request_has_taken_its_path(path):
    first = opened(path)
    path.unlink()
    opened(path, CALL._replace(requests="others"))
    first.put("0", np.zeros(1))
    assert_refused(lambda checkpoint: first.save(), path, "belongs to another request")


def test_a_large_checkpoint_takes_no_more_quick_rounds(path, monkeypatch):
    monkeypatch.setattr(runner, "_LARGE_CHECKPOINT", 1)
    kept = opened(path)
    driver = Runner(Options.checked(), lambda share: None, kept)
    assert [driver.run(Brackets(2)) for _ in range(2)] == ["(01)"] * 2
    assert (".0" in kept, ".1" in kept) == (True, False)


def test_bad_input_is_refused_before_any_work(path, chunks_run):
    for bad, message in [
        (path.parent, "must be a file"),
        (path / "job.ckpt", "cannot write"),
        (True, "checkpoint must be the name of a file"),
    ]:
        with pytest.raises(xl.ExactlooError, match=message):
            CALLS["counts"](checkpoint=bad)
    with pytest.raises(xl.ExactlooError, match="needs a seed"):
        xl.simulate(PROBLEM, xl.Majority(), 4, draws=5, checkpoint=path)
    hidden = (n for n in range(2))
    with pytest.raises(xl.ExactlooError, match="hides its state.*generator"):
        law(xl.CountRule(lambda counts, x: hidden is None), 4)(checkpoint=path)
    with pytest.raises(xl.TooLarge):
        law(xl.Majority(), 10**6, method="counts")(checkpoint=path)
    assert (chunks_run, path.exists()) == ([], False)


def packed_and_unpacked(value):
    return unpacked(json.loads(json.dumps(packed(value))))


@given(
    st.recursive(
        st.none()
        | st.booleans()
        | st.integers()
        | st.floats()
        | st.fractions()
        | st.text(),
        lambda inner: (
            st.lists(inner)
            | st.tuples(inner, inner)
            | st.dictionaries(st.integers(), inner)
        ),
        max_leaves=8,
    )
)
def test_plain_values_come_back(value):
    assert repr(packed_and_unpacked(value)) == repr(value)


@given(
    arrays(st.sampled_from([np.float64, np.int64, np.uint32]), array_shapes(min_side=0))
)
def test_arrays_come_back_bit_for_bit(array):
    found = packed_and_unpacked(array.T)
    assert (found.dtype, found.shape, found.tobytes()) == (
        array.dtype,
        array.T.shape,
        array.T.tobytes(),
    )


def test_numbers_may_have_any_length():
    numbers = [-(10**5000), fmpq(1, 10**5000 + 1)]
    assert packed_and_unpacked(integers(numbers)).tolist() == numbers
