"""The cells method, beyond the sizes of the generated test."""

import pickle
import subprocess
import sys
from fractions import Fraction
from math import comb

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import exactloo as xl
from exactloo.methods.cells import series
from exactloo.runtime.runner import Runner
from tests.compare import assert_same
from tests.matrix import TIES

QUANTITIES = [
    ("loo",),
    ("true",),
    ("train", "true"),
    ("loo-train", "true"),
    ("loo", "train", "true", "deviation"),
    ("distance", "error_jump"),
    ("error_change", "true"),
    ("cv_change", "overlap_change", "max_change"),
]


def cells(*arguments, **more):
    return xl.distribution(*arguments, method="cells", **more)


def assert_equals_counts(*arguments, **more):
    expected = xl.distribution(*arguments, method="counts", **more)
    for exact in True, False:
        assert_same(cells(*arguments, exact=exact, **more), expected)


@st.composite
def requests(draw):
    labels, m = draw(st.integers(2, 3)), draw(st.integers(2, 4))
    row = st.lists(
        st.sampled_from([0, 1, 2, 5, 10**30]), min_size=labels, max_size=labels
    )
    weights = draw(
        st.lists(row, min_size=1, max_size=3).filter(lambda rows: any(map(any, rows)))
    )
    ys = st.lists(
        st.sampled_from([y for y in range(labels) if any(row[y] for row in weights)]),
        min_size=m,
        max_size=m,
    )
    sizes = draw(
        st.none() | ys.map(lambda drawn: [drawn.count(y) for y in range(labels)])
    )
    learner = draw(st.sampled_from([xl.Histogram, xl.Majority]))(
        draw(st.sampled_from(TIES))
    )
    return (
        xl.Problem.from_weights(weights),
        learner,
        m,
        draw(st.sampled_from(QUANTITIES)),
        sizes,
    )


@settings(max_examples=60)
@given(requests())
def test_it_equals_counts(request):
    assert_equals_counts(*request[:-1], class_sizes=request[-1])


@pytest.mark.parametrize("of", QUANTITIES)
@pytest.mark.parametrize(
    ("weights", "m", "sizes"),
    [
        ([[3, 1], [2, 2], [0, 5], [1, 4]], 19, None),
        ([[3, 1, 2], [1, 0, 5], [1, 4, 1]], 11, (4, 2, 5)),
    ],
)
def test_it_equals_counts_when_compiled(weights, m, sizes, of, as_native):
    """Rows are longer than a strip here."""
    arguments = xl.Problem.from_weights(weights), xl.Histogram("random"), m, of
    exact = cells(*arguments, class_sizes=sizes)
    for method in "cells", "counts":
        assert_same(
            xl.distribution(*arguments, class_sizes=sizes, method=method, exact=False),
            exact,
        )


@pytest.mark.parametrize("ties", TIES)
def test_floats_keep_their_digits_in_the_tails(ties):
    arguments = (
        xl.Problem.from_weights([[10**6, 1], [3, 10**5], [2, 1]]),
        xl.Histogram(ties),
        75,
        ("loo", "true"),
    )
    exact = cells(*arguments)
    assert min(exact.pmf.values()) < 1e-290
    assert_same(cells(*arguments, exact=False), exact)


def test_at_the_size_of_the_literature():
    arguments = xl.Problem.zipf(32), xl.Histogram(), 200
    loo = xl.distribution(*arguments, exact=False)
    known = xl.moments(*arguments, ("loo", "true", "train"), exact=False)
    assert loo.method == "cells"
    assert (loo.mean(), loo.var()) == pytest.approx(
        (known.mean("loo"), known.var("loo")), rel=1e-12, abs=0
    )
    gap = xl.moments(*arguments, "train-true", exact=False).mean()
    assert xl.instability(*arguments, "cv", exact=False) == pytest.approx(
        -gap, rel=1e-12, abs=0
    )


def test_any_threads_give_the_same_bits_and_jobs_can_be_pickled(monkeypatch):
    arguments = (xl.Problem.zipf(6), xl.Histogram(), 40, ("loo", "true"))
    shares = []
    run = Runner.run
    whole = [cells(*arguments, exact=exact, workers=1) for exact in (True, False)]
    monkeypatch.setattr(series, "chunks_for", lambda nanoseconds: 7)
    monkeypatch.setattr(
        Runner,
        "run",
        lambda self, job, *rest, **more: run(
            self, pickle.loads(pickle.dumps(job)), *rest, **more
        ),
    )
    for workers in 2, 7:
        assert [
            cells(*arguments, exact=e, workers=workers, progress=shares.append)
            for e in (True, False)
        ] == whole
    assert shares[-1] == pytest.approx(1, rel=1e-9, abs=0)


def test_a_halted_chunk_does_no_work(monkeypatch, as_python):
    monkeypatch.setattr(
        Runner, "run", lambda self, job, *_, **__: job.run(0, np.ones(1, np.int64))
    )
    with pytest.raises(ArithmeticError, match="do not sum to 1"):
        cells(xl.Problem.zipf(2), xl.Histogram(), 3, exact=False)


@pytest.mark.parametrize("ties", TIES)
@pytest.mark.parametrize("m", [1, 2, 3, 1030, 1031])
def test_majority_in_floats(m, ties):
    arguments = xl.Problem.coin("1/5"), xl.Majority(ties), m, ("loo", "train", "true")
    assert_same(cells(*arguments, exact=False), cells(*arguments))


def test_majority_at_large_sizes():
    loo = xl.distribution(xl.Problem.coin(), xl.Majority(), 10**6, exact=False)
    assert loo.pmf[1] == pytest.approx(
        xl.tie_mass(10**6, exact=False), rel=1e-12, abs=0
    )
    changed = cells(xl.Problem.coin(), xl.Majority(), 10_001, "cv_change")
    assert changed.pmf[1] == Fraction(comb(10_000, 5000), 2**10_001)


def test_majority_on_many_points_costs_what_one_point_costs():
    many, one = (
        xl.plan(problem, xl.Majority(), 5000)
        for problem in (xl.Problem.zipf(300), xl.Problem.coin())
    )
    assert (many.method, many.steps) == ("cells", one.steps)


def test_majority_by_way_of_counts_is_no_check_on_counts():
    problem = xl.Problem.from_weights([[1, 2, 3]])
    law = xl.distribution(problem, xl.Majority(), 3, method="counts")
    assert xl.verify(law).methods == ("sequences",)


@pytest.mark.parametrize(
    ("sizes", "loo"),
    [
        ((50, 50), 1),
        ((50, 50, 50), 1),
        ((3, 2), Fraction(2, 5)),
        ((2, 3), 1),
        ((10**30, 3 * 10**30), Fraction(1, 4)),
    ],
)
@pytest.mark.parametrize("exact", [True, False])
def test_majority_with_class_sizes(sizes, loo, exact):
    problem = xl.Problem.from_weights([[1] * len(sizes)] * 3)
    assert cells(
        problem, xl.Majority(), sum(sizes), class_sizes=sizes, exact=exact
    ).pmf == {loo: 1}


@pytest.mark.parametrize("exact", [True, False])
def test_a_sure_label_at_any_size(exact):
    assert cells(
        xl.Problem.coin(1), xl.Majority(), 10**30, ("loo", "true"), exact=exact
    ).pmf == {(0, 0): 1}


def test_an_empty_sample():
    assert_equals_counts(xl.Problem.zipf(3), xl.Histogram("random"), 0, "true")


@pytest.mark.parametrize("method", ["auto", "cells"])
def test_an_answer_that_is_too_large_names_moments(method):
    with pytest.raises(
        xl.TooLarge, match="the answer itself is too large.*Ways out: moments"
    ):
        xl.distribution(
            xl.Problem.zipf(64),
            xl.Histogram(),
            60,
            ("loo", "true"),
            exact=False,
            method=method,
        )


@pytest.mark.parametrize("learner", [xl.Histogram(), xl.Majority("random")])
def test_a_countless_job_is_refused(learner):
    with pytest.raises(xl.TooLarge):
        xl.distribution(
            xl.Problem.zipf(3), learner, 10**400, ("loo", "train"), method="cells"
        )


def test_small_jobs_and_sums_do_not_load_numba():
    calls = (
        "xl.distribution(xl.Problem.zipf(3), xl.Histogram(), 6, ('loo', 'true'), method='cells')",
        "xl.distribution(xl.Problem.coin(), xl.Majority(), 2000)",
        "xl.moments(xl.Problem.zipf(32), xl.Histogram(), 60, ('loo', 'true'), exact=False)",
    )
    program = f"import sys, exactloo as xl; {'; '.join(calls)}; sys.exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_slot_with_more_terms_than_one_run_of_a_sum():
    arguments = (
        xl.Problem.from_weights([[2, 1, 1, 1], [1, 0, 0, 2]]),
        xl.Histogram(),
        16,
        "true",
    )
    assert xl.distribution(*arguments, method="cells") == xl.distribution(
        *arguments, method="counts"
    )


def test_no_examples_from_long_weights():
    problem = xl.Problem.from_weights([[10**30, 3]])
    found = xl.distribution(
        problem, xl.Majority("random"), 0, "true", class_sizes=(0, 0), method="cells"
    )
    assert found.pmf == dict.fromkeys(problem.joint[0], Fraction(1, 2))
