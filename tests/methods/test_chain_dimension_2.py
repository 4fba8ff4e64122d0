"""The chain method on stumps and intervals, against the brute force and `margins`."""

import json
import math
import random
import signal
import threading
from functools import partial
from itertools import combinations, pairwise
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import exactloo as xl
from exactloo.methods.chain.intervals import OnIntervals
from exactloo.methods.chain.stumps import OnStumps
from tests import naive
from tests.compare import assert_same
from tests.runtime.test_checkpoint import interrupt

ALL = ("loo", "train", "true")
QUANTITIES = [
    ALL,
    ("loo", "true"),
    ("train", "true"),
    ("loo-train", "true"),
    ("true",),
    ("deviation",),
]
chain = partial(xl.distribution, method="chain")


def stumps(points):
    rising = naive.thresholds(points)[:-1]
    return rising + [tuple(1 - label for label in row) for row in rising]


CLASSES = {"stumps": stumps, "intervals": naive.intervals}
KINDS = pytest.mark.parametrize("kind", CLASSES)


def ramp(kind, points, ties="first"):
    weights = [[points - x, x + 1] for x in range(points)]
    return xl.Problem.from_weights(weights), getattr(xl.ERM, kind)(points, ties)


def disguised(seed, kind, sites):
    """The class with points shuffled, flipped and doubled, and with rows repeated.

    Cells are often empty or equally likely. Two sites are sure to be possible, so that
    the class is no tree.
    """
    draw = random.Random(seed)
    doubled = draw.choices(range(sites), k=draw.randint(0, 1))
    points = draw.sample([*range(sites), *doubled], sites + len(doubled))
    flips = draw.choices((0, 1), k=len(points))
    table = []
    for row in CLASSES[kind](sites):
        labels = [row[site] ^ flip for site, flip in zip(points, flips, strict=True)]
        table += [labels] * draw.choice((1, 1, 2))
    choices = draw.choice([(1,), (0, 1), (0, 1, 2, 7)])
    weights = [draw.choices(choices, k=2) for _ in points]
    for site in draw.sample(range(sites), 2):
        row = weights[points.index(site)]
        if not any(row):
            row[draw.randrange(2)] = 1
    return xl.Problem.from_weights(weights), table, draw.choice(("first", "last"))


def classes(most_sites):
    kinds = st.sampled_from(list(CLASSES))
    return st.builds(
        disguised, st.integers(0, 10**6), kinds, st.integers(2, most_sites)
    )


@pytest.fixture
def interpreted(as_python, machine_code):
    yield
    assert not machine_code


@KINDS
@pytest.mark.parametrize("ties", ["first", "last"])
@pytest.mark.parametrize(
    "weights",
    [[[1, 1], [1, 1], [1, 1]], [[2, 1], [0, 0], [1, 3]], [[0, 1], [5, 0], [2, 1]]],
    ids=["tied", "empty point", "empty cells"],
)
def test_it_equals_the_brute_force(kind, ties, weights, interpreted):
    problem = xl.Problem.from_weights(weights)
    twin = naive.erm(CLASSES[kind](3), ties)
    for m in 1, 2, 3, 4:
        expected = naive.distribution(problem.joint, twin, m, ALL)
        assert_same(chain(problem, getattr(xl.ERM, kind)(3, ties), m, ALL), expected)


@pytest.mark.usefixtures("interpreted")
class TestAsPython:
    @settings(max_examples=60)
    @given(classes(4), st.integers(1, 7), st.sampled_from(QUANTITIES), st.booleans())
    def test_it_equals_margins(self, case, m, of, exact):
        problem, table, ties = case
        arguments = problem, xl.ERM(table, ties), m, of
        expected = xl.distribution(*arguments, method="margins")
        assert_same(chain(*arguments, exact=exact), expected)


@KINDS
@pytest.mark.parametrize("ties", ["first", "last"])
def test_machine_code_equals_margins(kind, ties, machine_code):
    """Rows are longer than a strip here, and the fractions take two passes."""
    problem = xl.Problem.from_weights([[900, 1], [5000, 7001], [2, 311]])
    arguments = problem, getattr(xl.ERM, kind)(3, ties), 27
    for of in QUANTITIES:
        expected = xl.distribution(*arguments, of, method="margins")
        for exact in True, False:
            machine_code.clear()
            assert_same(chain(*arguments, of, exact=exact), expected)
            assert f"add_{kind}" in machine_code


@KINDS
@pytest.mark.parametrize("ties", ["first", "last"])
def test_loo_is_unbiased_for_one_example_less_on_many_points(kind, ties):
    call = partial(chain, *ramp(kind, 12, ties))
    assert call(30).mean() == call(29, "true").mean()


def test_the_residues_of_many_chunks_do_not_overflow(monkeypatch):
    call = partial(chain, *ramp("intervals", 3), 70, "true")
    expected = call()
    monkeypatch.setattr("exactloo.methods.chain.leads.chunks_for", lambda time: 70)
    assert call() == expected


@KINDS
def test_floats_keep_their_digits_in_the_tails(kind):
    problem = xl.Problem.from_weights([[10**6, 1], [1, 10**6], [0, 9], [10**6, 3]])
    arguments = problem, getattr(xl.ERM, kind)(4), 40, ("loo", "true")
    exact = chain(*arguments)
    assert min(exact.pmf.values()) < 1e-100
    assert_same(chain(*arguments, exact=False), exact)


@KINDS
def test_no_examples(kind):
    problem = xl.Problem.from_weights([[1, 2], [0, 4], [3, 1]])
    for ties in "first", "last":
        arguments = problem, getattr(xl.ERM, kind)(3, ties), 0, "true"
        assert chain(*arguments).pmf == xl.distribution(*arguments, method="counts").pmf


@pytest.mark.parametrize("empty_first", [True, False])
def test_intervals_may_be_listed_by_their_ends(empty_first, interpreted):
    ends = sorted(combinations(range(5), 2), key=lambda pair: pair[::-1])
    ends.insert(0 if empty_first else len(ends), (0, 0))
    learner = xl.ERM([[int(i <= x < j) for x in range(4)] for i, j in ends])
    arguments = ramp("intervals", 4)[0], learner, 5, ALL
    assert chain(*arguments).pmf == xl.distribution(*arguments, method="margins").pmf


@KINDS
def test_an_altered_class_is_refused_or_right(kind, interpreted):
    """Every swap of two hypotheses, every flip of a label, and every omission."""
    table = CLASSES[kind](3)
    altered = [table[:h] + table[h + 1 :] for h in range(len(table))]
    for one, other in combinations(range(len(table)), 2):
        altered.append(list(table))
        altered[-1][one], altered[-1][other] = table[other], table[one]
    for h in range(len(table)):
        for x in range(3):
            altered.append(list(map(list, table)))
            altered[-1][h][x] ^= 1
    refused = 0
    for rows in altered:
        arguments = ramp(kind, 3)[0], xl.ERM(rows), 4, ("loo", "true")
        if isinstance(dict(xl.plan(*arguments, method="counts").others)["chain"], str):
            refused += 1
        else:
            assert chain(*arguments) == xl.distribution(*arguments, method="margins")
    assert refused > len(altered) // 2


@KINDS
@pytest.mark.parametrize(
    ("ties", "of", "options", "reason"),
    [
        ("random", "loo", {}, '"first" or "last"'),
        ("first", "cv_change", {}, "stability only at VC dimension 1"),
        ("first", "kfold_3", {}, "takes no k-fold"),
        ("first", "loo", {"class_sizes": (3, 3)}, "class_sizes"),
    ],
)
def test_it_refuses_with_the_reason(kind, ties, of, options, reason):
    with pytest.raises(xl.ExactlooError, match=f"does not apply: .*{reason}"):
        chain(*ramp(kind, 3, ties), 6, of, **options)


@KINDS
def test_auto_takes_it_on_32_points(kind):
    plan = xl.plan(*ramp(kind, 32), 100, ("loo", "true"), exact=False)
    assert plan.method == "chain"
    assert plan.seconds < 10
    assert plan.memory < 2 * 10**9
    with pytest.raises(xl.TooLarge, match="a smaller m"):
        xl.distribution(*ramp(kind, 32), 10**9)


@KINDS
def test_threads_change_no_bit_and_progress_rises_to_1(kind):
    shares = []
    call = partial(chain, *ramp(kind, 12), 44, ("loo", "true"), exact=False)
    assert call(workers=3, progress=shares.append).pmf == call(workers=1).pmf
    assert len(set(shares)) > 5
    assert all(later > earlier - 1e-9 for earlier, later in pairwise(shares))
    assert math.isclose(shares[-1], 1)


@KINDS
def test_threads_together_stay_within_the_memory_limit(kind, monkeypatch):
    arguments = *ramp(kind, 12), 44
    memory = xl.plan(*arguments, exact=False).memory
    monkeypatch.setattr("exactloo.methods.chain.leads.MOST_BYTES", 2 * memory)
    counts = []

    def count_threads(share):
        names = [thread.name for thread in threading.enumerate()]
        counts.append(sum(name.startswith("exactloo") for name in names))

    chain(*arguments, exact=False, workers=8, progress=count_threads)
    assert 2 <= max(counts) <= 3


@KINDS
def test_a_first_use_as_python_gives_the_bits_of_machine_code(kind, monkeypatch):
    call = partial(chain, *ramp(kind, 3), 18, ("loo", "true"), exact=False)
    expected = call()
    monkeypatch.setattr("exactloo.methods.chain.method.Chain.runs_compiled", False)
    assert call().pmf == expected.pmf


@KINDS
def test_ctrl_c_stops_the_threads(kind):
    shares = []

    def press(share):
        shares.append(share)
        if share > 0:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        chain(*ramp(kind, 24), 80, exact=False, progress=press, workers=2)
    assert shares[-1] < 0.5
    names = [thread.name for thread in threading.enumerate()]
    assert not any(name.startswith("exactloo") for name in names)


@pytest.mark.parametrize(("m", "exact"), [(3, True), (30, True), (40, False)])
@pytest.mark.parametrize(
    ("kind", "route"), [("stumps", OnStumps), ("intervals", OnIntervals)]
)
def test_a_checkpoint_keeps_the_leads_that_are_done(
    kind, route, m, exact, tmp_path, monkeypatch
):
    points = 4 if m == 3 else 10
    call = partial(chain, *ramp(kind, points), m, exact=exact, workers=1)
    leads = []
    add_lead = route.add_lead

    def counted(self, backend, grid, lead, found):
        leads.append(lead)
        add_lead(self, backend, grid, lead, found)

    monkeypatch.setattr(route, "add_lead", counted)
    expected = call()
    whole = len(leads)
    interrupt(call, tmp_path / "job.ckpt")
    leads.clear()
    assert call(checkpoint=tmp_path / "job.ckpt").pmf == expected.pmf
    assert 0 < len(leads) < whole


def test_a_file_with_stumps_has_the_format_that_knows_them(tmp_path):
    """So an earlier release asks to be upgraded."""
    problem, learner = ramp("stumps", 2)
    for result in [
        xl.distribution(problem, learner, 2),
        xl.distribution(problem, xl.Select([xl.Majority(), learner]), 3, "true"),
        xl.table([problem], ["majority", learner], [2], ["mean(loo)"]),
    ]:
        result.save(tmp_path / "result.json")
        assert json.loads((tmp_path / "result.json").read_text())["version"] == 4


def test_a_stored_result_of_stumps_verifies(interpreted):
    found = xl.verify(Path(__file__).parents[1] / "reference/format-4/stumps.json")
    assert (found.differences, found.skipped) == ((), ())


def test_stumps_are_named_in_files_and_commands(run, tmp_path):
    problem, learner = ramp("stumps", 3, "last")
    assert learner.hypotheses.tolist() == list(map(list, stumps(3)))
    xl.distribution(problem, learner, 2).save(tmp_path / "result.json")
    loaded = xl.load(tmp_path / "result.json")
    assert repr(loaded.learner) == "ERM.stumps(3, ties='last')"
    result = run("distribution zipf:points=3 --learner stumps:ties=last -m 2")
    assert result.exit_code == 0
    assert "ERM.stumps(3, ties='last')" in result.output
