"""The .632+ estimator, against a brute force that follows Efron and Tibshirani."""

import tracemalloc
from collections import Counter
from fractions import Fraction
from functools import cache
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import exactloo as xl
from tests import naive
from tests.compare import assert_same, assert_same_moments
from tests.matrix import LEARNERS, SAMPLINGS

pytestmark = pytest.mark.usefixtures("as_python")

SAMPLE = xl.Sample([[3, 1], [1, 2], [0, 1]])
ZIPF = xl.Problem.zipf(2)
RULE = xl.Histogram()


def on_sample(twin, sample, shape):
    """The law of (b632plus, train), over the coins of the fit on the whole sample."""
    bootstrap = bootstrap_of(twin, tuple(sorted(sample)), shape)
    law = Counter()
    for f, chance in twin(sample, *shape).items():
        train = Fraction(naive.mistakes(f, sample), len(sample))
        law[naive.b632plus(f, sample, bootstrap), train] += chance
    return law


@cache
def bootstrap_of(twin, rows, shape):
    return naive.score_of("error", naive.resampled(twin, rows, *shape))


def brute_force(weights, twin, m, sizes=None, samples=None):
    shape = np.shape(weights)
    law = Counter()
    for sample, p in naive.samples_of(weights, m, sizes, samples).items():
        for values, chance in on_sample(twin, sample, shape).items():
            law[values] += p * chance
    return naive.in_order(law)


@pytest.mark.parametrize("labels", [2, 3])
@pytest.mark.parametrize("name", LEARNERS)
def test_every_learner(name, labels):
    weights = [row[:labels] for row in ([3, 1, 0], [0, 0, 1], [1, 2, 1])]
    learner, twin = LEARNERS[name](3, labels)
    found = xl.distribution(
        xl.Problem.from_weights(weights), learner, 3, ("b632plus", "train")
    )
    assert_same(found, brute_force(weights, twin, 3))


@pytest.mark.parametrize("ties", ["first", "random"])
@pytest.mark.parametrize("sampling", SAMPLINGS)
@pytest.mark.parametrize("method", ["counts", "sequences"])
def test_every_sampling(sampling, ties, method):
    source, sizes, samples = SAMPLINGS[sampling]
    expected = brute_force([[1, 0], [1, 2]], naive.histogram(ties), 4, sizes, samples)
    job = source, xl.Histogram(ties), 4, ("b632plus", "train")
    options = {"class_sizes": sizes, "method": method}
    law = xl.distribution(*job, **options)
    assert_same(law, expected)
    assert_same(xl.distribution(*job, **options, exact=False), expected)
    for exact in True, False:
        assert_same_moments(xl.moments(*job, **options, exact=exact), law)
    accuracies = {(1 - plus, 1 - train): p for (plus, train), p in expected.items()}
    assert_same(xl.distribution(*job, **options, scoring="accuracy"), accuracies)


@settings(max_examples=25)
@given(
    st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=2, max_size=5),
    st.sampled_from(["histogram first", "histogram random", "erm first", "gibbs"]),
)
def test_any_given_sample(rows, name):
    learner, twin = LEARNERS[name](3, 3)
    counts = [[rows.count((x, y)) for y in range(3)] for x in range(3)]
    found = xl.distribution(xl.Sample(counts), learner, of=("b632plus", "train"))
    assert_same(found, naive.in_order(on_sample(twin, tuple(rows), (3, 3))))


def test_a_learner_that_only_memorises():
    """train is 0, the no-information error 1/2, and the bootstrap 1."""
    rows = xl.Sample([[1, 0], [0, 1]])
    found = xl.distribution(rows, xl.Neighbors(1), of=("b632", "b632plus"))
    assert found.pmf == {(Fraction("0.632"), Fraction("0.816")): 1}


def test_a_constant_fit_cannot_overfit():
    assert xl.distribution(ZIPF, xl.Majority(), 6, "b632plus-b632").pmf == {0: 1}


@pytest.mark.parametrize(("scoring", "sign"), [("error", 1), ("accuracy", -1)])
def test_differences(scoring, sign):
    rows = ((0, 0), (0, 0), (1, 1), (1, 0), (2, 1))
    learners = {"a": xl.Histogram("random"), "b": xl.Neighbors(1, ties="random")}
    twins = naive.histogram("random"), naive.neighbors(1, ties="random")
    laws = [on_sample(twin, rows, (3, 2)).items() for twin in twins]
    expected = Counter()
    for ((a, _), p), ((b, train), q) in product(*laws):
        expected[sign * (a - b), sign * (b - train)] += p * q
    found = xl.distribution(
        xl.Sample([[2, 0], [1, 1], [0, 1]]),
        learners,
        of=("(a-b).b632plus", "b.b632plus-train"),
        scoring=scoring,
    )
    assert_same(found, naive.in_order(expected))


@pytest.mark.parametrize("exact", [True, False])
def test_moments_of_many_batches(exact):
    job = ZIPF, xl.Histogram("random"), 9, ("b632plus-true", "loo", "b632plus")
    law = xl.distribution(*job)
    assert_same_moments(xl.moments(*job, exact=exact, method="counts"), law)


def test_long_values_have_their_variance():
    law = xl.distribution(ZIPF, RULE, 16, "b632plus")
    assert law.mean().denominator.bit_length() > 10_000
    assert law.var() == xl.moments(ZIPF, RULE, 16, "b632plus", method="counts").var()


def test_a_mean_that_cancels_is_found_in_fractions():
    twins = {"a": xl.Histogram("random"), "b": xl.Histogram("random")}
    job = xl.Problem.zipf(2, bayes_error="1/7"), twins, 5, "(a-b).b632plus"
    found = xl.moments(*job, exact=False, method="counts")
    assert found.mean() == 0 < found.var()


def test_a_covariance_that_cancels_is_found_in_fractions():
    """Swapping the labels keeps the sample's law and b632plus, and reflects true."""
    problem = xl.Problem.from_weights([[1, 3], [2, 6], [4, 12]])
    job = problem, xl.Histogram("random"), 4, ("b632plus", "true")
    found = xl.moments(*job, class_sizes=(2, 2), exact=False, method="counts")
    assert found.cov() == 0 < found.var("true")


def test_tiny_values_keep_their_digits_in_floats():
    job = xl.Problem.from_weights([[10**40, 1]]), RULE, 3, "b632plus-true"
    found = xl.moments(*job, exact=False, method="counts")
    assert_same_moments(found, xl.distribution(*job))


def test_beside_a_repeated_estimator():
    both = xl.moments(ZIPF, RULE, 4, ("b632plus", "repeated_2_3"))
    one_run = xl.distribution(ZIPF, RULE, 4, ("b632plus", "kfold_2"))
    assert both.cov() == one_run.cov()
    assert both.var("b632plus") == one_run.var("b632plus")


def test_moments_reach_further_than_the_distribution():
    job = ZIPF, RULE, 70, "b632plus-true"
    with pytest.raises(xl.TooLarge, match=r"moments.*b632plus_\d+-true"):
        xl.distribution(*job)
    assert xl.plan(*job, moments=True, exact=False).memory < 2**28


@pytest.mark.parametrize("of", ["b632plus", "b632plus-true"])
def test_the_memory_of_the_distribution(of):
    job = ZIPF, RULE, 18, of
    tracemalloc.start()
    try:
        xl.distribution(*job, workers=1)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak / 2 < xl.plan(*job).memory < peak * 2


@pytest.mark.parametrize("scoring", ["error", "accuracy"])
def test_the_permutation_test(scoring):
    counts = [[2, 0], [1, 1], [0, 1]]
    twin = naive.histogram()
    rows, *_ = naive.orders_of(counts, permuted=False)
    ((observed, _),) = on_sample(twin, rows, (3, 2))
    null = brute_force(counts, twin, 5, samples=naive.orders_of(counts, permuted=True))
    test = xl.permutation_test(xl.Sample(counts), RULE, of="b632plus", scoring=scoring)
    assert test.observed == (observed if scoring == "error" else 1 - observed)
    assert test.p_value == sum(p for (plus, _), p in null.items() if plus <= observed)


@pytest.mark.parametrize("sizes", [None, (2, 1)])
def test_one_resample_has_the_law_of_its_brute_force(sizes):
    weights = [[3, 1], [1, 3]]
    twin = naive.histogram("random")
    law = Counter()
    for sample, p in naive.samples_of(weights, 3, sizes).items():
        for drawn in product(range(3), repeat=3):
            lacked = naive.without(sample, drawn)
            fits = twin(sample, 2, 2), twin([sample[i] for i in drawn], 2, 2)
            for (f, one), (g, other) in product(*(fit.items() for fit in fits)):
                bootstrap = Fraction(naive.mistakes(g, lacked), len(lacked) or 1)
                law[float(naive.b632plus(f, sample, bootstrap))] += p * one * other / 27
    job = xl.Problem.from_weights(weights), xl.Histogram("random"), 3, "b632plus_1"
    draws = Counter(xl.simulate(*job, class_sizes=sizes, draws=3000, seed=0).tolist())
    assert draws.keys() <= law.keys()
    for value, p in law.items():
        assert (draws[value] - 3000 * p) ** 2 < 20 * 3000 * p


def test_many_resamples_tend_to_the_exact_value():
    options = {"scoring": "accuracy"}
    limit = xl.distribution(SAMPLE, RULE, of=("b632plus", "b632"), **options)
    draws = xl.simulate(SAMPLE, RULE, of="b632plus_500", draws=10, seed=0, **options)
    gap = limit.mean("b632") - limit.mean("b632plus")
    assert abs(draws.mean() - limit.mean("b632plus")) < gap / 8


def test_asking_for_it_changes_no_other_draw():
    job = ZIPF, xl.Histogram("random"), 6
    alone = xl.simulate(*job, "b632_5", draws=50, seed=1)
    both = xl.simulate(*job, ("b632_5", "b632plus_5"), draws=50, seed=1)
    assert (both[:, 0] == alone).all()
    assert (both[:, 1] >= alone).all()


@pytest.mark.parametrize(
    "scoring", ["f1", "recall", "precision", "balanced_accuracy", [[0, 1], [2, 0]]]
)
def test_other_scores_are_refused(scoring):
    with pytest.raises(xl.ExactlooError, match="'b632plus' is about mistakes"):
        xl.distribution(SAMPLE, RULE, of="b632plus", scoring=scoring)
    with pytest.raises(xl.ExactlooError, match="'error' or 'accuracy'"):
        xl.simulate(SAMPLE, RULE, of="b632plus_9-loo", scoring=scoring, draws=1)


@pytest.mark.parametrize(
    ("call", "m", "of", "message"),
    [
        (xl.distribution, 1, "b632plus", "at least 2"),
        (xl.distribution, 4, "b632+", "did you mean 'b632plus'"),
        (xl.distribution, 4, "b632plus_0", "at least 1 resample"),
        (xl.moments, 4, "b632plus_50", "only simulate.*'b632plus'"),
        (lambda *job: xl.simulate(*job, draws=9), 4, "b632plus", "b632plus_200"),
    ],
)
def test_mistaken_calls(call, m, of, message):
    with pytest.raises(xl.ExactlooError, match=message):
        call(ZIPF, RULE, m, of)


def test_tables_and_saved_results(tmp_path, run):
    law = xl.distribution(ZIPF, RULE, 5, "b632plus-true")
    table = xl.table(ZIPF, RULE, [5], ["var(b632plus-true)", "pmf(b632plus-true)"])
    assert {row["var(b632plus-true)"] for row in table} == {law.var()}
    for result in law, table:
        result.save(tmp_path / "saved.json")
        assert str(xl.load(tmp_path / "saved.json")) == str(result)
        assert run("verify", tmp_path / "saved.json").exit_code == 0


def test_moments_resume(tmp_path):
    job = ZIPF, xl.Neighbors(1), 6, "b632plus"
    options = {"method": "counts", "checkpoint": tmp_path / "job.ckpt"}

    def interrupt(share):
        if share > 0:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        xl.moments(*job, **options, progress=interrupt)
    assert_same_moments(xl.moments(*job, **options), xl.distribution(*job))


def test_the_commands(run):
    job = "zipf:points=2 --learner histogram -m 4 --of b632plus"
    mean = xl.distribution(ZIPF, RULE, 4, "b632plus").mean()
    assert str(mean) in run(f"moments {job} --format csv").stdout
    drawn = run(f"simulate {job}_5 --draws 3 --seed 0 --format csv").stdout.split()
    draws = xl.simulate(ZIPF, RULE, 4, "b632plus_5", draws=3, seed=0)
    assert drawn[0] == "b632plus_5"
    assert list(map(float, drawn[1:])) == pytest.approx(draws, rel=1e-12, abs=0)


@pytest.mark.parametrize("of", ["b632", "b632plus", "b632plus-true"])
def test_validate_sees_accuracy_given_for_error(of):
    accuracy = xl.distribution(ZIPF, RULE, 4, of, scoring="accuracy")
    values, chances = np.array(list(accuracy.pmf.items()), float).T
    draws = np.random.default_rng(0).choice(values, 1000, p=chances)
    verdict = xl.validate(draws, xl.distribution(ZIPF, RULE, 4, of))
    assert "accuracy" in verdict.causes
