"""The GPU path in Numba's simulator, or on a real GPU under NUMBA_ENABLE_CUDASIM=0."""

import os
import subprocess
import sys
from concurrent.futures import Executor
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import exactloo as xl
from exactloo.arithmetic.floats import Floats
from exactloo.jit import cuda as toolkit
from exactloo.methods.blocks.slabs import SlabSize
from exactloo.methods.cuda import launches
from exactloo.methods.cuda.kernel import FloatDigits
from tests import matrix, naive
from tests.compare import assert_same

ALL = ("loo", "train", "true")
RAMP = xl.Problem.from_weights([[2, 1], [1, 2]])
DETERMINISTIC = [
    "majority last",
    "histogram first",
    "erm last",
    "thresholds first",
    "count rule",
]


def on_gpu(*call, **options):
    return xl.distribution(*call, device="cuda", **options)


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("problem", matrix.PROBLEMS)
@pytest.mark.parametrize("name", [*DETERMINISTIC, "neighbors", "tree", "naive bayes"])
def test_against_the_brute_force(name, problem, exact):
    weights, m, sizes = matrix.PROBLEMS[problem]
    make = matrix.LEARNERS.get(name, lambda *_: (xl.Neighbors(2), naive.neighbors(2)))
    learner, twin = make(len(weights), len(weights[0]))
    joint = [
        [Fraction(weight, sum(map(sum, weights))) for weight in row] for row in weights
    ]
    for of, class_sizes in (ALL, None), (("loo",), sizes), (("train-true",), sizes):
        result = on_gpu(
            xl.Problem(joint), learner, m, of, exact=exact, class_sizes=class_sizes
        )
        assert_same(result, naive.distribution(joint, twin, m, of, class_sizes))
        assert result.method == "counts"


@pytest.mark.parametrize(
    ("weights", "m", "sizes"),
    [([[0, 1]], 3, None), ([[1, 2]], 0, None), ([[1, 2]], 3, (1, 2))],
)
def test_a_single_count_vector(weights, m, sizes):
    call = xl.Problem.from_weights(weights), xl.Majority(), m, "true"
    assert_same(
        on_gpu(*call, class_sizes=sizes), xl.distribution(*call, class_sizes=sizes)
    )


@pytest.mark.parametrize("exact", [True, False])
def test_tiny_tails_and_many_passes_of_primes(exact):
    call = xl.Problem.coin(Fraction(1, 10**9)), xl.Majority(), 40, ("loo", "true")
    assert_same(on_gpu(*call, exact=exact), xl.distribution(*call))


class Row:
    def __init__(self):
        self.sums = np.zeros((1, FloatDigits().places), np.int64)

    def add_digit(self, slot, place, digit):
        assert 0 <= digit < 2**32 and place >= 0
        self.sums[slot, place] += digit


@settings(max_examples=200)
@given(st.lists(st.floats(0, 1.5), min_size=1))
@example([5e-324, 1.0, 2.0**-32, 2.0**-31, 1 - 2.0**-53])
def test_floats_are_added_with_no_rounding(masses):
    row, total = Row(), sum(map(Fraction, masses))
    for mass in masses:
        FloatDigits().add_mass(np.array([mass]), row, 0)
    assert (
        sum(Fraction(int(digit), 2 ** (32 * j)) for j, digit in enumerate(row.sums[0]))
        == total
    )
    assert FloatDigits().totals(row.sums, Floats())[0] == pytest.approx(
        float(total), rel=1e-15, abs=0
    )


def test_the_bits_depend_on_neither_the_grid_nor_the_room(monkeypatch):
    call = RAMP, xl.Histogram(), 9, ALL
    usual = on_gpu(*call, exact=False)
    monkeypatch.setattr(toolkit, "GRID", (toolkit.GRID[0] + 1, 5))
    monkeypatch.setattr(launches.Launches.__init__, "__defaults__", ((), 2))
    monkeypatch.setattr(launches, "_SLAB", SlabSize(blocks=7, vectors=40, longest=4))
    assert len(usual.pmf) > 32
    assert on_gpu(*call, exact=False).pmf == usual.pmf


@pytest.fixture
def started(monkeypatch):
    """Chunks are short, and this list gets the first rank of each."""
    ranks, summed = [], launches.Launches.summed

    def watched(job, part, some, *others):
        ranks.append(some.start)
        return summed(job, part, some, *others)

    monkeypatch.setattr(launches, "CHUNK_NANOSECONDS", 10**5)
    monkeypatch.setattr(launches.Launches, "summed", watched)
    return ranks


def test_each_launch_reports_progress(started):
    call, shares = (RAMP, xl.Histogram(), 6, ALL), []
    assert_same(on_gpu(*call, progress=shares.append), xl.distribution(*call))
    assert len(set(shares)) >= len(started) > 4
    assert shares == sorted(shares) and shares[-1] == 1


def interrupt(share):
    if share > 0:
        raise KeyboardInterrupt


def test_no_launch_follows_an_interrupt(started):
    with pytest.raises(KeyboardInterrupt):
        on_gpu(RAMP, xl.Histogram(), 6, progress=interrupt)
    assert started == [0]


@pytest.mark.parametrize("exact", [True, False])
def test_a_checkpoint_resumes_at_the_next_launch(started, tmp_path, exact):
    call = (RAMP, xl.Histogram(), 6, ALL)
    options = {"exact": exact, "checkpoint": tmp_path / "job"}
    whole, launched = on_gpu(*call, exact=exact), started.copy()
    started.clear()
    with pytest.raises(KeyboardInterrupt):
        on_gpu(*call, progress=interrupt, **options)
    with pytest.raises(xl.ExactlooError, match="on another device"):
        xl.distribution(*call, method="counts", **options)
    assert on_gpu(*call, **options).pmf == whole.pmf
    assert started == launched and len(launched) > 1


@pytest.mark.parametrize("exact", [True, False])
def test_a_failing_rule_is_reported_with_its_sample(exact):
    def reaching(counts, x):
        return counts[x + (counts[0, 0] == 2 and counts[1, 1] == 1), 0] > 0

    with pytest.raises(
        xl.ExactlooError,
        match=r"reaching raised IndexError.*counts=\[\[2, 0\], \[0, 1\]\], x=1",
    ):
        on_gpu(RAMP, xl.CountRule(reaching), 3, "true", exact=exact)


def test_a_rule_that_fails_on_a_threads_later_vector():
    def reaching(counts, x):
        return (
            counts[x + (counts[0, 0] + counts[0, 1] == 0 and counts[1, 0] == 4), 0] > 0
        )

    with pytest.raises(xl.ExactlooError, match=r"counts=\[\[0, 0\], \[4, 1\]\], x=1"):
        on_gpu(RAMP, xl.CountRule(reaching), 5, "true", exact=False)


def test_no_launch_has_more_masses_than_its_sums_can_take():
    assert launches.chunk_count(2**33 + 1, nanoseconds=1) == 5


def test_a_thread_that_stops_for_no_known_reason_is_an_error(monkeypatch):
    monkeypatch.setattr(toolkit, "launch", lambda *given: None)
    with pytest.raises(
        xl.ExactlooError, match="a GPU thread stopped among count vectors on which"
    ):
        on_gpu(RAMP, xl.Histogram(), 3)


@pytest.mark.parametrize(
    ("rule", "operation"),
    [
        (lambda counts, x: 0.1 * counts[x, 1] + 0.2 > 0.3, r"\+ of float and float"),
        (lambda counts, x: np.log(counts[x, 1] + 1) > 1, "np.log of int"),
        (lambda counts, x: (counts[x, 1] > 0) + (counts[x, 0] > 0), r"\+ of np.bool"),
    ],
)
def test_a_gpu_has_a_shorter_list(rule, operation):
    with pytest.raises(
        xl.ExactlooError, match=rf'{operation}.* in line .*device="cpu"'
    ):
        on_gpu(RAMP, xl.CountRule(rule), 3)


def test_a_rule_that_does_not_compile_is_refused():
    with pytest.raises(
        xl.ExactlooError,
        match=r'cannot be compiled for the GPU.*Numba says.*device="cpu"',
    ):
        on_gpu(RAMP, xl.CountRule(lambda counts, x: int(Fraction(1, 2) > x)), 3)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"learner": xl.Histogram("random")}, "deterministic"),
        ({"learner": xl.Gibbs([[0, 1], [1, 1]], base=0.5)}, "deterministic"),
        ({"learner": xl.CountRule(lambda counts, x: (1, 2))}, "deterministic"),
        ({"learner": xl.SequenceRule(lambda xs, ys, x: 0)}, "ignores the order"),
        ({"learner": xl.LeastSquares([1, 2])}, "needs Python"),
        (
            {"learner": xl.Tree(), "problem": xl.Problem.zipf(63), "m": 1},
            "does not apply",
        ),
        ({"of": "distance"}, "only loo, train, true"),
        ({"of": "kfold_2"}, "only loo, train, true"),
        (
            {"method": "margins"},
            'margins method does not apply with device="cuda": it does not run on a GPU',
        ),
        ({"problem": xl.Problem.zipf(200)}, "so many cells and hypotheses"),
        ({"executor": Executor()}, "takes no executor"),
        ({"device": "gpu"}, "unknown device 'gpu'.*cpu, cuda"),
        ({"device": None}, "unknown device None"),
    ],
)
@pytest.mark.parametrize("call", [xl.distribution, xl.plan])
def test_refusals(call, changes, reason):
    with pytest.raises(xl.ExactlooError, match=reason):
        call(
            **{"problem": RAMP, "learner": xl.Histogram(), "m": 4, "device": "cuda"}
            | changes
        )


def test_other_calls_do_not_fall_back_to_the_cpu():
    with pytest.raises(xl.ExactlooError, match="only distribution and plan"):
        xl.instability(RAMP, xl.Histogram(), 4, "cv", device="cuda")


def test_the_budget_counts_the_time_of_one_core():
    call = xl.Problem.zipf(4), xl.Histogram(), 140
    assert (
        xl.plan(*call, device="cuda").seconds == xl.plan(*call, method="counts").seconds
    )
    with pytest.raises(xl.TooLarge, match="on one core"):
        on_gpu(*call)


def command(**environment):
    line = "-m exactloo distribution coin --learner majority -m 10 --device cuda"
    return subprocess.run(
        [sys.executable, *line.split()],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )


def test_the_command_line():
    assert "63/256" in command().stdout


def test_without_a_gpu_the_error_says_what_to_do():
    ended = command(NUMBA_ENABLE_CUDASIM="0", CUDA_VISIBLE_DEVICES="")
    assert ended.returncode and not ended.stdout
    assert "exactloo[cuda12]" in ended.stderr and "Traceback" not in ended.stderr
