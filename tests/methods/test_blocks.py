"""The counts method in blocks, against the brute force and against its lines."""

import math
import pickle
from concurrent.futures import Executor, Future
from fractions import Fraction
from functools import partial
from itertools import islice, product

import numpy as np
import pytest
from flint import fmpz
from hypothesis import given, settings
from hypothesis import strategies as st

import exactloo as xl
from exactloo.arithmetic.residues import UnusablePrime
from exactloo.base.arrays import scratch
from exactloo.jit.block_loop import BlockLoop, LoopShape
from exactloo.methods.blocks import job, method, sums
from exactloo.methods.blocks.method import BlockCounts
from exactloo.methods.blocks.slabs import Slabs, SlabSize, Weights
from exactloo.methods.blocks.split import splits_of
from exactloo.methods.counts import Counts, vector_at
from exactloo.model.request import Request
from tests import naive
from tests.compare import assert_same

RAMP = xl.Problem.from_weights([[4, 1], [3, 2], [2, 3], [1, 4]])
SQUARE = [(0, 0), (0, 1), (1, 0), (1, 1)]
ALL = ("loo", "train", "true")


def vote(counts, x):
    return counts[x, 1] + counts[x - 1, 1] > counts[x, 0] + counts[x - 1, 0]


@pytest.fixture
def both_ways(monkeypatch, machine_code):
    """Checks that a call runs in blocks, and gives what it does in lines."""

    def check(*arguments, exact=True, **options):
        call = partial(xl.distribution, *arguments, method="counts", **options)
        with monkeypatch.context() as patch:
            patch.setattr(method, "MOST_IN_PYTHON", math.inf)
            expected = call()
        machine_code.clear()
        assert_same(call(exact=exact), expected)
        assert "add_blocks" in machine_code

    return check


@pytest.fixture
def tiny_slabs(monkeypatch):
    monkeypatch.setattr(job, "SLAB", SlabSize(blocks=5, vectors=40, longest=11))
    monkeypatch.setattr(job, "chunks_for", lambda nanoseconds: 7)


def with_tail(monkeypatch, cells):
    def only_that(request):
        return (split for split in splits_of(request) if split.tail == cells)

    monkeypatch.setattr(method, "splits_of", only_that)


# Listing the vectors.

tables = st.integers(2, 3).flatmap(
    lambda labels: st.lists(
        st.lists(st.integers(0, 3), min_size=labels, max_size=labels),
        min_size=1,
        max_size=3,
    ).filter(lambda rows: any(map(any, rows)))
)


def listed(split, cuts):
    slabs = Slabs(split, SlabSize(blocks=3, vectors=10, longest=4))
    edges = sorted({0, split.ranks, *(cut % split.ranks for cut in cuts)})
    found = []
    for ranks in map(range, edges, edges[1:]):
        for slab in slabs.of(ranks):
            assert slab.lengths.sum() <= slabs.size.vectors  # Their keys need the room.
            for head, first, length in zip(*slab, strict=True):
                tails = range(first, first + length)
                found += [slabs.table_of(head, tail).tolist() for tail in tails]
    return found


@settings(max_examples=40)
@given(tables, st.booleans(), st.lists(st.integers(0, 10**6), max_size=4))
def test_any_split_and_any_chunks_list_the_vectors_by_rank(weights, fixed, cuts):
    sizes = [min(sum(column), 2) for column in zip(*weights, strict=True)]
    request = Request.checked(
        xl.Problem.from_weights(weights),
        xl.Histogram(),
        sum(sizes) if fixed else 3,
        "loo",
        class_sizes=sizes if fixed else None,
    )
    # A GPU's checkpoint may have been begun in lines, so the ranks must be theirs.
    in_lines, _ = Counts(request)._laid_out(0, job.Floats())
    for split in splits_of(request):
        assert split.strata == in_lines[: len(split.strata)]
        found = [
            [table[cell.point][cell.label] for cell in split.cells]
            for table in listed(split, cuts)
        ]
        assert found == [vector_at(split.strata, rank) for rank in range(split.ranks)]


@settings(max_examples=40)
@given(tables, st.lists(st.integers(0, 10**6), max_size=4))
def test_any_split_lists_each_table_with_the_samples_sums_once(counts, cuts):
    counts = np.minimum(counts, 2)
    labels = counts.shape[1]
    rows = [
        [row for row in product(range(n + 1), repeat=labels) if sum(row) == n]
        for n in counts.sum(1)
    ]
    expected = [
        list(map(list, table))
        for table in product(*rows)
        if (np.sum(table, 0) == counts.sum(0)).all()
    ]
    request = Request.checked(xl.Sample(counts).permuted(), xl.Histogram(), None, "loo")
    for split in splits_of(request):
        assert sorted(listed(split, cuts)) == expected


# Results.


@pytest.mark.parametrize("tail", range(1, 6))
@pytest.mark.parametrize("sizes", [None, (2, 3)])
def test_every_split_against_the_brute_force(
    monkeypatch, in_blocks, tiny_slabs, tail, sizes
):
    with_tail(monkeypatch, tail)
    problem = xl.Problem.from_weights([[3, 1], [0, 2], [1, 4]])
    expected = naive.distribution(problem.joint, naive.neighbors(2), 5, ALL, sizes)
    for exact in True, False:
        found = xl.distribution(
            problem, xl.Neighbors(2), 5, ALL, class_sizes=sizes, exact=exact
        )
        assert_same(found, expected)


@pytest.mark.parametrize(
    "counts", [[[2, 1], [0, 0], [1, 1], [0, 1]], [[1, 0, 1], [0, 1, 0], [1, 0, 1]]]
)
@pytest.mark.parametrize("scoring", ["error", "balanced_accuracy"])
def test_permuted_labels(in_blocks, tiny_slabs, machine_code, counts, scoring):
    sample = xl.Sample(counts)
    joint = xl.Problem.from_weights(counts).joint
    of = "a.loo", "a.train"
    twins = {"a": naive.neighbors(2)}
    orders = naive.orders_of(counts, permuted=True)
    expected = naive.compared(joint, twins, sample.m, of, scoring, None, orders)
    for exact in True, False:
        found = xl.distribution(
            sample.permuted(),
            {"a": xl.Neighbors(2)},
            of=of,
            scoring=scoring,
            method="counts",
            exact=exact,
        )
        assert_same(found, expected)
    assert "add_blocks" in machine_code


@pytest.mark.parametrize("scoring", ["f1", [[0, 3], ["1/2", -1]]], ids=str)
def test_several_learners_and_other_scores(in_blocks, as_python, both_ways, scoring):
    learners = {"a": xl.CountRule(vote), "b": xl.Histogram("last")}
    of = "(a-b).loo", "(a-b).loo_discordant", "a.true", "b.train"
    both_ways(xl.Problem.zipf(2), learners, 6, of, scoring=scoring)


def test_keys_that_need_a_hash_table(in_blocks, as_python, both_ways, monkeypatch):
    monkeypatch.setattr(job.BlockPass.__init__, "__defaults__", ((), 4))
    monkeypatch.setattr(sums, "MOST_BUFFERED", 0)
    both_ways(RAMP, xl.Neighbors(3), 5, ALL)


@pytest.mark.parametrize("together", [1, 2, 16])
def test_passes_of_primes_share_their_keys(
    in_blocks, as_python, both_ways, tiny_slabs, monkeypatch, together
):
    monkeypatch.setattr(method, "_MOST_TOGETHER", together)
    call = xl.Problem.from_weights([[10**30, 1], [3, 7**40]]), xl.Neighbors(3), 9, ALL
    assert BlockCounts(Request.checked(*call)).blocks.together == min(together, 5)
    both_ways(*call)


def test_an_unusable_prime_is_replaced(in_blocks, as_python, both_ways, monkeypatch):
    """Here it is one of the second pass, when the first has its tables already."""
    passes = []

    def weights(slabs, arithmetic):
        passes.append(arithmetic.primes.tolist())
        if len(passes) == 2:
            raise UnusablePrime(passes[1][3])
        return Weights(slabs, arithmetic)

    monkeypatch.setattr(job, "Weights", weights)
    both_ways(xl.Problem.from_weights([[10**40, 1], [3, 7]]), xl.Neighbors(3), 8, "loo")
    assert passes[2] == passes[0]
    assert passes[1][3] not in passes[3]


def test_a_mass_that_is_0_in_one_pass_only(in_blocks, as_python, both_ways):
    primes = islice((n for n in range(2**30, 0, -1) if fmpz(n).is_prime()), 8)
    problem = xl.Problem.from_weights([[1, math.prod(primes)], [0, 7]])
    both_ways(problem, xl.Neighbors(3), 3, ALL)


def test_a_formula_whose_numbers_are_wider_than_its_keys(
    in_blocks, as_python, both_ways
):
    problem = xl.Problem.from_weights([[1, 0], [2, 3]])
    both_ways(problem, xl.NaiveBayes([(0, 0), (1, 1)]), 24, "loo", exact=False)


@pytest.mark.parametrize("m", [200, 300])
def test_counts_that_fill_or_exceed_a_byte(in_blocks, m):
    call = xl.Problem.from_weights([[1, 0], [5, 300]]), xl.Histogram(), m, "loo"
    found = xl.distribution(*call, exact=False, method="counts")
    assert_same(found, xl.distribution(*call, exact=False, method="cells"))


def test_floats_keep_their_digits_over_millions_of_terms():
    call = partial(xl.distribution, RAMP, xl.Histogram(), 36, "true")
    request = Request.checked(*call.args, exact=False)
    assert BlockCounts(request).blocks
    one, two = (call(exact=False, method="counts", workers=n) for n in (1, 2))
    assert one.pmf == two.pmf
    assert_same(one, call(method="cells"))


def test_a_buffer_is_emptied_before_rounding_can_build_up():
    """Added plainly, each small term would be lost beside the first."""
    request = Request.checked(RAMP, xl.Histogram(), 3, "loo", exact=False)
    buffer = sums.sums_for(BlockCounts(request).tally, job.Floats(), 64)
    blocks, length = 2**9, 2**12
    heads = np.full(blocks, 2.0**-54)
    heads[0] = 1
    tails = np.full(length, 8 / length)
    heads[1:] *= length / 8
    arguments = (
        np.zeros(blocks, np.int64),
        np.full(blocks, length),
        np.zeros(blocks * length, np.int16),
        heads,
        tails,
        buffer,
    )
    job.native(sums.add_blocks, arguments)(*arguments)
    (total,) = buffer.accumulator.totals().masses
    expected = 8 + Fraction((blocks - 1) * length, 2**54)
    assert abs(Fraction(total) / expected - 1) < 1e-12


# When blocks are taken.


@pytest.mark.parametrize(
    ("learner", "m", "of", "is_in_blocks"),
    [
        (xl.CountRule(vote), 48, ALL, True),
        (xl.NaiveBayes(SQUARE), 48, ALL, True),
        (xl.Tree(SQUARE, max_depth=1), 48, "loo", True),
        (xl.CountRule(vote), 5, ALL, False),
        (xl.NaiveBayes(SQUARE, alpha=1e-20), 48, ALL, False),
        (xl.Neighbors(3, ties="random"), 48, ALL, False),
        (xl.Neighbors(3), 48, "distance", False),
        (xl.Neighbors(3), 20, "kfold_2", False),
    ],
    ids=str,
)
def test_which_jobs_are_in_blocks(learner, m, of, is_in_blocks):
    recipe = BlockCounts(Request.checked(RAMP, learner, m, of)).recipe()
    assert ("blocks" in recipe) == is_in_blocks
    assert recipe["layout"] == 1 + is_in_blocks


def test_passes_do_not_share_keys_whose_sums_would_fill_the_memory():
    problem = xl.Problem.from_weights([[10**55 + x**3, 3**x] for x in range(5)])
    learners = {"a": xl.Neighbors(3), "b": xl.Histogram()}
    few = BlockCounts(Request.checked(problem, learners, 20, "a.loo"))
    of = "a.loo", "a.true", "a.train", "b.loo", "b.true"
    many = BlockCounts(Request.checked(problem, learners, 20, of))
    assert few.blocks.together == 16
    assert many.blocks.together == 1


def test_a_rule_that_does_not_vectorise_gets_shorter_chunks():
    def listing(counts, x):
        votes = [counts[x, 0], counts[x, 1]]
        return votes.index(max(votes))

    chunks = []
    for rule in vote, listing:
        counts = BlockCounts(Request.checked(RAMP, xl.CountRule(rule), 90, ALL))
        chunks.append(counts.make_pass(counts.cost().nanoseconds, True).chunks)
    assert chunks[1] >= 2 * chunks[0]


def test_single_calls_do_not_time_a_rule_that_vectorises(monkeypatch):
    """Their time is mostly Python's, and would warn that a quick job takes hours."""
    monkeypatch.setattr(Counts, "prepare", lambda self, seconds: 10**15)
    counts = BlockCounts(Request.checked(RAMP, xl.CountRule(vote), 90, ALL))
    assert counts.prepare(0) == 0


def test_merging_many_sums_adds_to_the_cost_and_not_to_the_chunks(monkeypatch):
    request = Request.checked(RAMP, xl.Neighbors(3), 32, ALL, scoring="f1")
    monkeypatch.setattr(BlockCounts, "_further_compiling", 0)
    found = []
    for merging in 0, method._MERGING:
        monkeypatch.setattr(method, "_MERGING", merging)
        counts = BlockCounts(request)
        nanoseconds = counts.cost().nanoseconds
        found.append((nanoseconds, counts.make_pass(nanoseconds, True).chunks))
    (without, few), (whole, chunks) = found
    assert whole > 1.5 * without
    assert chunks == few


def test_a_halted_chunk_adds_no_key_that_it_has_not_found(in_blocks):
    counts = BlockCounts(Request.checked(RAMP, xl.Neighbors(3), 5, ALL, exact=False))
    chunks = counts.make_pass(0, True)
    halt = scratch(1)
    assert len(chunks.run(0, halt).keys)
    halt[0] = 1
    assert not len(chunks.run(0, halt).keys)


def test_a_slow_formula_halts_within_a_block():
    byte, short = np.dtype(np.uint8), np.dtype(np.int16)
    shape = LoopShape(0, 1, 0, byte, short, short, vectorises=False)
    loop = BlockLoop(lambda vector, parameters: vector[0], shape)
    tails = np.array([[7, 8, 9]], byte)
    block = np.array([0]), np.array([3])
    results = np.zeros(3, short)
    loop(tails[:, :0], tails, *block, results[:0], results, halt=np.array([1]))
    assert results.tolist() == [7, 0, 0]


def interrupt(share):
    if share > 0.3:
        raise KeyboardInterrupt


@pytest.mark.parametrize("begun_in_blocks", [True, False])
@pytest.mark.parametrize("permuted", [False, True])
def test_a_checkpoint_resumes_in_the_layout_that_began_it(
    in_blocks,
    tiny_slabs,
    machine_code,
    monkeypatch,
    tmp_path,
    begun_in_blocks,
    permuted,
):
    source = xl.Problem.from_weights([[10**40, 1], [3, 7], [1, 1]])
    if permuted:
        source = xl.Sample([[2, 1], [1, 2], [1, 1], [0, 2]]).permuted()
    call = partial(xl.distribution, source, xl.Neighbors(3), 10 if permuted else 5)
    expected = call()
    monkeypatch.setattr("exactloo.methods.shared.enumeration.chunks_for", lambda _: 7)
    limits = (-1, math.inf) if begun_in_blocks else (math.inf, -1)
    monkeypatch.setattr(method, "MOST_IN_PYTHON", limits[0])
    with pytest.raises(KeyboardInterrupt):
        call(checkpoint=tmp_path / "job", progress=interrupt)
    monkeypatch.setattr(method, "MOST_IN_PYTHON", limits[1])
    machine_code.clear()
    shares = []
    assert call(checkpoint=tmp_path / "job", progress=shares.append).pmf == expected.pmf
    assert ("add_blocks" in machine_code) == begun_in_blocks
    assert min(filter(None, shares)) > 0.3


class Pickling(Executor):
    def submit(self, *call):
        function, *arguments = pickle.loads(pickle.dumps(call))
        future = Future()
        future.set_result(function(*arguments))
        return future


def test_another_process_gets_the_same_bits(in_blocks, tiny_slabs):
    call = partial(xl.distribution, RAMP, xl.CountRule(vote), 6, ALL, exact=False)
    assert call(executor=Pickling()).pmf == call().pmf


# A user's rule that fails.


def faulty(counts, x):
    """Only on one training set, which no trial is likely to meet. Its size picks how."""
    if not (x == 2 and counts[0, 1] == 5 and counts[2, 0] == 3 and counts[3, 0] == 1):
        return 0
    fault = counts.sum()
    if fault == 9:
        return counts[x + 2, 0]
    if fault == 10:
        return 1 // (int(counts[2, 0]) - 3)
    if fault == 11:
        return counts[0, 1] * 2**61
    return 2 if fault == 12 else 0


@pytest.mark.parametrize(
    ("size", "deed"),
    [(9, "IndexError"), (10, "ZeroDivision"), (11, "overflowed"), (12, "returned 2")],
)
def test_a_failing_fit_is_reported_with_its_training_set(in_blocks, size, deed):
    with pytest.raises(
        xl.ExactlooError, match=rf"faulty .*{deed}.* for counts=\[\[\d, 5\], .*x=2"
    ):
        xl.distribution(RAMP, xl.CountRule(faulty), size + 1, "loo", exact=False)


def test_f_fails_at_the_start_of_a_block(in_blocks, monkeypatch):
    monkeypatch.setattr(job, "SLAB", SlabSize(blocks=999, vectors=999, longest=1))
    with_tail(monkeypatch, 1)
    with pytest.raises(xl.ExactlooError, match=r"faulty .*IndexError.* for counts="):
        xl.distribution(RAMP, xl.CountRule(faulty), 9, "true", exact=False)


def test_a_fit_that_the_job_does_not_need_may_fail(in_blocks):
    """An empty cell repeats the fit on all 9 examples, which leave-one-out never makes."""
    found = xl.distribution(RAMP, xl.CountRule(faulty), 9, "loo")
    assert found.pmf == xl.distribution(RAMP, xl.ERM([[0] * 4]), 9, "loo").pmf


def test_a_rule_whose_integers_outgrow_64_bits_goes_on_as_python(in_blocks):
    def growing(counts, x):
        is_rare = counts[0, 0] == 3 and counts[1, 1] == 4
        return int(counts[x, 1]) * 2**61 * int(is_rare) > 2**62

    problem = xl.Problem.zipf(2)
    with pytest.warns(xl.ExactlooWarning, match="runs as Python"):
        found = xl.distribution(problem, xl.CountRule(growing), 7, "true")
    expected = naive.distribution(problem.joint, naive.count_rule(growing), 7, ["true"])
    assert found.pmf == {value: mass for (value,), mass in expected.items()}
