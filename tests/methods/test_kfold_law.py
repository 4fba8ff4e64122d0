"""The whole law of plain k-fold by the cells method."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

import exactloo as xl
from exactloo.methods.cells.kfold import method
from exactloo.runtime import prices
from tests import naive
from tests.compare import assert_same
from tests.matrix import TIES

HISTOGRAM = xl.Histogram()
SAMPLE = xl.Sample([[9, 5], [4, 7], [5, 5], [2, 4]])


def cells(source, learner, k, m=None, **more):
    return xl.distribution(source, learner, m, f"kfold_{k}", method="cells", **more)


def source_of(kind, counts):
    if kind == "problem":
        return xl.Problem.from_weights(counts)
    sample = xl.Sample(counts)
    return sample.permuted() if kind == "permuted" else sample


@pytest.mark.parametrize("ties", TIES)
@pytest.mark.parametrize("rule", ["Histogram", "Majority"])
@pytest.mark.parametrize("kind", ["problem", "sample", "permuted"])
def test_against_the_brute_force(kind, rule, ties, as_python, machine_code):
    counts = [[1, 2], [0, 0], [1, 1]]
    m = 4 if kind == "problem" else 5
    samples = None if kind == "problem" else naive.orders_of(counts, kind == "permuted")
    joint = xl.Problem.from_weights(counts).joint
    twins = {"a": getattr(naive, rule.lower())(ties)}
    for k in 2, 3:
        law = naive.compared(joint, twins, m, [f"a.kfold_{k}"], samples=samples)
        expected = {value: chance for (value,), chance in law.items()}
        for exact in True, False:
            learner = getattr(xl, rule)(ties)
            found = cells(source_of(kind, counts), learner, k, m, exact=exact)
            assert_same(found, expected)
    assert not machine_code


@st.composite
def requests(draw):
    row = st.lists(st.integers(0, 3), min_size=2, max_size=2)
    rows = st.lists(row, min_size=1, max_size=4)
    counts = draw(rows.filter(lambda rows: 3 <= sum(map(sum, rows)) <= 10))
    kind = draw(st.sampled_from(["problem", "sample", "permuted"]))
    m = draw(st.integers(3, 5)) if kind == "problem" else sum(map(sum, counts))
    rule = draw(st.sampled_from([xl.Histogram, xl.Histogram, xl.Majority]))
    learner = rule(draw(st.sampled_from(TIES)))
    return source_of(kind, counts), learner, draw(st.integers(2, m - 1)), m


@settings(max_examples=60)
@given(requests())
def test_against_counts_as_python_and_compiled(request_):
    source, learner, k, m = request_
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(prices, "PYTHON_SLOWNESS", 0)
        expected = xl.distribution(source, learner, m, f"kfold_{k}", method="counts")
        assert_same(cells(source, learner, k, m), expected)
        patch.setattr(prices, "PYTHON_SLOWNESS", 10**9)
        assert_same(cells(source, learner, k, m), expected)


@pytest.mark.parametrize(("m", "k"), [(40, 5), (43, 6), (30, 14)])
@pytest.mark.parametrize("ties", TIES)
def test_the_moments_are_those_found_without_the_law(m, k, ties):
    problem = xl.Problem.from_weights([[5, 2], [1, 3], [1, 3], [4, 0], [2, 2]])
    law = cells(problem, xl.Histogram(ties), k, m)
    moments = xl.moments(problem, xl.Histogram(ties), m, (f"kfold_{k}", "true"))
    assert law.mean() == moments.mean(f"kfold_{k}")
    assert law.var() == moments.var(f"kfold_{k}")


@pytest.mark.parametrize("kind", ["problem", "sample", "permuted"])
def test_against_simulation(kind):
    source = source_of(kind, [[19, 12], [8, 14], [10, 10], [3, 8]])
    m = 50 if kind == "problem" else 84
    law = xl.distribution(source, HISTOGRAM, m, "kfold_5")
    assert law.method == "cells"
    draws = xl.simulate(source, HISTOGRAM, m, "kfold_5", draws=1000, seed=1)
    mistakes = np.rint(np.asarray(draws, float) * m)
    for level in "0.1", "0.5", "0.9":
        value = law.quantile(level)
        hits = int((mistakes <= value * m).sum())
        assert binomtest(hits, len(mistakes), float(law.cdf(value))).pvalue > 1e-4


def test_floats_keep_their_digits_in_the_far_tails():
    """The weights are long, so floats round them."""
    weights = [[3**120, 7**60], [5**70, 11**55 + 1], [2**180 + 1, 0]]
    problem = xl.Problem.from_weights(weights)
    exact = cells(problem, HISTOGRAM, 4, 26)
    assert min(exact.pmf.values()) < 1e-50
    floats = cells(problem, HISTOGRAM, 4, 26, exact=False)
    assert floats.pmf.keys() == exact.pmf.keys()
    assert_same(floats, exact)
    plans = [xl.plan(problem, HISTOGRAM, 26, "kfold_4", exact=e) for e in (True, False)]
    assert plans[1].seconds < plans[0].seconds


def test_floats_that_have_lost_digits_are_dropped(as_python):
    """One mistake needs a rare label, whose chance would be a subnormal float."""
    problem = xl.Problem.from_weights([[2**1070, 1]])
    assert cells(problem, xl.Majority(), 2, 4, exact=False).pmf == {0: 1}


def test_a_tail_with_a_formula():
    """Two folds err on every row only if each has one label of each point."""
    law = cells(xl.Sample([[20, 20], [15, 15]]), HISTOGRAM, 2)
    assert law.pmf[1] == Fraction(4, math.comb(70, 35))


def test_a_coin_for_every_row(as_python):
    """No point has a second row, so the denominator is all coins."""
    law = cells(xl.Sample([[1, 0], [0, 1]] * 20), xl.Histogram("random"), 2)
    binomial = {Fraction(n, 40): Fraction(math.comb(40, n), 2**40) for n in range(41)}
    assert_same(law, binomial)


def test_majority_with_class_sizes_is_majority_on_a_sample():
    problem = xl.Problem.zipf(3)
    law = cells(problem, xl.Majority(), 4, 41, class_sizes=(22, 19))
    assert len(law.pmf) > 5
    assert_same(
        cells(SAMPLE.permuted(), xl.Majority(), 4), cells(SAMPLE, xl.Majority(), 4)
    )
    assert_same(law, cells(xl.Sample([[20, 4], [2, 15]]), xl.Majority(), 4))


def test_a_vote_that_no_fold_can_overturn_is_certain_at_any_size():
    sample = xl.Sample([[6 * 10**7, 10**7], [10**7, 2 * 10**7]])
    law = xl.distribution(sample, xl.Majority(), of="kfold_10")
    assert (law.method, dict(law.pmf)) == ("cells", {Fraction(3, 10): 1})


def test_other_names_of_the_same_mistakes():
    sample = xl.Sample([[9, 5], [4, 7], [5, 5], [1, 4]])
    law = cells(sample, HISTOGRAM, 5)
    names = "kfold_5", "kfold_5_mean"
    both = xl.distribution(sample, HISTOGRAM, of=names, scoring="accuracy")
    assert both.method == "cells"
    assert dict(both.pmf) == {(1 - v, 1 - v): p for v, p in law.pmf.items()}
    test = xl.permutation_test(sample, HISTOGRAM, "kfold_5", observed="3/8")
    assert test.p_value == cells(sample.permuted(), HISTOGRAM, 5).cdf("3/8")


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"of": ("kfold_3", "true")}, "only on its own"),
        ({"of": "kfold_3-train"}, "only on its own"),
        ({"of": ("kfold_3", "loo")}, "it "),
        ({"of": "kfold_3_mean"}, "only if they have one size"),
        ({"of": "kfold_3_var"}, "it counts mistakes"),
        ({"of": "stratified_2"}, "no stratified k-fold"),
        ({"scoring": "f1"}, "it counts mistakes"),
        ({"class_sizes": (3, 4)}, "only for Majority"),
        ({"problem": xl.Problem.from_weights([[1, 2, 3]] * 2)}, "two labels"),
        ({"learner": xl.ERM.thresholds(2)}, "by its own votes"),
    ],
)
def test_it_refuses_the_rest(changes, reason):
    call = {
        "problem": xl.Problem.zipf(2),
        "learner": HISTOGRAM,
        "of": "kfold_3",
    } | changes
    arguments = call.pop("problem"), call.pop("learner"), 7
    with pytest.raises(
        xl.ExactlooError, match=f"cells method does not apply.*{reason}"
    ):
        xl.distribution(*arguments, method="cells", **call)


@pytest.mark.parametrize(
    ("source", "m", "k"),
    [
        (xl.Problem.zipf(4), 300, 10),
        (xl.Problem.zipf(4), 10**30, 2),
        (xl.Problem.coin(), 10**6, 1000),
        (xl.Sample([[10, 9]] * 30).permuted(), None, 10),
        (xl.Sample([[10**8, 10**8]] * 2), None, 10**8),
    ],
)
def test_a_job_that_is_too_large_is_refused(source, m, k):
    with pytest.raises(xl.TooLarge):
        cells(source, HISTOGRAM, k, m)


@pytest.mark.parametrize("k", [10, 10**9])
def test_class_sizes_on_either_side_of_a_machine_word(k):
    def law(size):
        sizes = size, 9 * size
        return cells(xl.Problem.coin(), xl.Majority(), k, 10 * size, class_sizes=sizes)

    assert law(10**17).pmf == {Fraction(1, 10): 1}
    with pytest.raises(xl.TooLarge):
        law(10**18)


@pytest.mark.parametrize("learner", [HISTOGRAM, xl.Majority("random")], ids=repr)
@pytest.mark.parametrize("stop", [0.2, 0.5, 0.8])
def test_it_resumes_on_any_number_of_workers(learner, stop, tmp_path, monkeypatch):
    """Each job has two passes."""
    monkeypatch.setattr(method, "_BRIEF", 0)
    arguments = xl.Problem.from_weights([[70, 31], [2, 90], [50, 51]]), learner, 8, 42
    shares = []
    expected = cells(*arguments, workers=1, progress=shares.append)
    assert shares == pytest.approx(sorted(shares), rel=1e-9)

    def interrupt(share):
        if stop <= share:
            raise KeyboardInterrupt

    path = tmp_path / "job.ckpt"
    with pytest.raises(KeyboardInterrupt):
        cells(*arguments, checkpoint=path, progress=interrupt)
    monkeypatch.setattr(method, "chunks_for", lambda nanoseconds: 3)
    assert cells(*arguments, checkpoint=path, workers=3) == expected


def test_no_chunk_is_run_twice(tmp_path, monkeypatch):
    chunks = []
    run = method.StridedSum.run

    def interrupted(job, chunk, halt):
        chunks.append(chunk)
        if len(chunks) == 3:
            raise KeyboardInterrupt
        return run(job, chunk, halt)

    expected = cells(SAMPLE, HISTOGRAM, 8)
    monkeypatch.setattr(method, "_BRIEF", math.inf)
    monkeypatch.setattr(method, "chunks_for", lambda nanoseconds: 4)
    monkeypatch.setattr(method.StridedSum, "run", interrupted)
    with pytest.raises(KeyboardInterrupt):
        cells(SAMPLE, HISTOGRAM, 8, checkpoint=tmp_path / "job.ckpt")
    assert cells(SAMPLE, HISTOGRAM, 8, checkpoint=tmp_path / "job.ckpt") == expected
    assert chunks == [0, 1, 2, 2, 3]
