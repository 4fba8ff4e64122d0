import pickle
import random
from fractions import Fraction
from functools import partial
from itertools import product
from unittest.mock import Mock

import numpy as np
import pytest

import exactloo as xl
from exactloo.api import choice
from exactloo.base.arrays import scratch
from exactloo.methods import counts
from exactloo.methods.sequences import sample_at, samples_of
from exactloo.methods.shared import enumeration, specialize
from exactloo.methods.shared.sizes import denominator_of
from exactloo.methods.shared.strata import parts_of
from exactloo.methods.shared.visitors import fitters, visitors
from exactloo.model.problem import Cell
from exactloo.model.request import Request
from exactloo.model.samplings import Stratum
from exactloo.model.schemes import LeaveOneOut
from exactloo.model.scope import Scope
from tests import naive
from tests.compare import assert_same

RAMP = xl.Problem.from_weights([[3, 1], [2, 2], [1, 3]])
BOTH = ("loo", "true")
METHODS = pytest.mark.parametrize("method", ["sequences", "counts", "margins"])


def strata(*shapes):
    return [Stratum([Cell(0, 0, 1)] * cells, size) for cells, size in shapes]


def test_vectors_are_ranked_in_order():
    given = strata((1, 2), (3, 4), (2, 3))
    expected = [
        [2, *a, *b]
        for a in product(range(5), repeat=3)
        for b in product(range(4), repeat=2)
        if (sum(a), sum(b)) == (4, 3)
    ]
    assert [
        counts.vector_at(given, rank) for rank in range(counts.vectors_of(given))
    ] == expected


def test_samples_are_ranked_in_order():
    given = strata((2, 2), (1, 2))
    expected = [
        list(cells) for cells in product(range(3), repeat=4) if cells.count(2) == 2
    ]
    assert [sample_at(given, rank) for rank in range(samples_of(given))] == expected


@METHODS
@pytest.mark.parametrize("chunks", [2, 7, 10**4])
@pytest.mark.parametrize(
    ("of", "sizes"), [(BOTH, None), (BOTH, (1, 2)), (("cv_change",), (1, 2))]
)
def test_any_cut_gives_the_same(method, chunks, of, sizes, monkeypatch, as_python):
    monkeypatch.setattr(enumeration, "chunks_for", lambda nanoseconds: chunks)
    result = xl.distribution(
        RAMP, xl.ERM.thresholds(3), 3, of, method=method, class_sizes=sizes
    )
    assert_same(
        result,
        naive.distribution(RAMP.joint, naive.erm(naive.thresholds(3)), 3, of, sizes),
    )


@METHODS
@pytest.mark.parametrize("sizes", [None, (0, 0)])
def test_an_empty_sample(method, sizes):
    result = xl.distribution(
        RAMP, xl.Majority("random"), 0, "true", method=method, class_sizes=sizes
    )
    assert dict(result.pmf) == {Fraction(1, 2): 1}


@pytest.mark.parametrize(
    ("method", "m"), [("sequences", 6), ("counts", 30), ("margins", 40)]
)
def test_the_same_bits_on_any_number_of_threads(method, m):
    learner = xl.ERM.thresholds(3, "random")
    arguments = RAMP, learner, m, BOTH
    one, *others = (
        xl.distribution(*arguments, exact=False, method=method, workers=n)
        for n in (1, 2, 7)
    )
    assert all(dict(other.pmf) == dict(one.pmf) for other in others)
    assert one.mean("loo") == pytest.approx(
        xl.distribution(RAMP, learner, m - 1, "true", exact=False).mean(), 1e-12, 0
    )


def test_tallies_and_coins_grow_when_they_are_full(as_native):
    problem = xl.Problem.from_weights([[2**x, 0] for x in range(13)])
    # At m = 1, one point is right, and a coin decides each of the other twelve.
    result = xl.distribution(
        problem,
        xl.Histogram("random"),
        1,
        ("loo", "train", "true"),
        method="counts",
        exact=False,
        budget=None,
    )
    expected = {
        (loo, 0, Fraction(wrong, 2**13 - 1)): Fraction(2**13 - 1 - wrong, 2**13 - 1)
        / 2**13
        for loo, wrong in product((0, 1), range(2**13 - 1))
    }
    assert_same(result, expected)


def test_keys_that_collide_in_a_hashed_tally_stay_apart(as_native):
    arguments = (
        xl.Problem.from_weights([[1, 2**x + 1] for x in range(16)]),
        xl.Histogram(),
        3,
        BOTH,
    )
    result = xl.distribution(*arguments, method="counts", exact=False)
    assert len(result.pmf) > 700
    assert_same(result, xl.distribution(*arguments, method="cells"))


def test_keys_wider_than_64_bits():
    problem = xl.Problem.from_weights([[3**x, 1] for x in range(70)])
    result = xl.distribution(problem, xl.Histogram(), 1, BOTH, method="counts")
    assert_same(result, naive.distribution(problem.joint, naive.histogram(), 1, BOTH))


def test_more_than_64_hypotheses(as_native):
    problem, hypotheses = xl.Problem.zipf(7), list(product((0, 1), repeat=7))[:27:-1]
    expected = naive.distribution(problem.joint, naive.erm(hypotheses), 3, BOTH)
    for method in "counts", "margins":
        assert_same(
            xl.distribution(problem, xl.ERM(hypotheses), 3, BOTH, method=method),
            expected,
        )


@pytest.mark.parametrize(
    "weights", [[[2**30 - 35, 1], [1, 2]], [[2**30 - 36, 1], [0, 0]]]
)
def test_weights_that_are_multiples_of_a_prime_in_use(weights, as_native):
    problem = xl.Problem.from_weights(weights)
    result = xl.distribution(problem, xl.ERM.thresholds(2), 5, BOTH, method="margins")
    assert_same(
        result,
        naive.distribution(problem.joint, naive.erm(naive.thresholds(2)), 5, BOTH),
    )


def test_a_chunk_is_plain_data_and_safe_to_run_twice():
    job = enumeration.Pass(
        counts.Counts(Request.checked(RAMP, xl.Histogram(), 4, BOTH)), 4, False
    )
    first, second = (
        one.run(1, scratch(1)) for one in (job, pickle.loads(pickle.dumps(job)))
    )
    assert len(first.keys) > 1
    assert [array.tolist() for array in first] == [array.tolist() for array in second]


@pytest.mark.parametrize("of", [("loo", "train", "true"), ("loo",), ("true",)])
def test_a_kernel_pinned_to_its_shape_tosses_and_skips_as_any_other(
    of, as_native, monkeypatch
):
    monkeypatch.setattr(counts, "_SPECIALIZED_FROM", 0)
    problem = xl.Problem.from_weights([[2, 1, 1], [0, 0, 0], [0, 3, 1]])
    result = xl.distribution(
        problem, xl.Neighbors(2, ties="random"), 4, of, method="counts", exact=False
    )
    assert_same(
        result,
        naive.distribution(problem.joint, naive.neighbors(2, ties="random"), 4, of),
    )


def test_the_largest_shape_that_is_pinned(as_native):
    def rule(seen, x):
        return int(seen[: x + 1, 1].sum() > seen[x:, 0].sum())

    problem = xl.Problem.zipf(counts._MOST_SPECIALIZED // 2)
    result = xl.distribution(problem, xl.CountRule(rule), 2, BOTH, method="counts")
    assert_same(
        result, naive.distribution(problem.joint, naive.count_rule(rule), 2, BOTH)
    )


# How long a rule compiles to depends on the processor. On any, these are far from the limit.
def short_rule(seen, x):
    return int(seen[x, 1] > seen[x, 0])


def long_rule(seen, x):
    return int(np.cumsum(seen.sum(axis=1) * seen[:, 1] - seen[:, 0]).max() > x)


@pytest.mark.parametrize(("rule", "copied"), [(short_rule, True), (long_rule, False)])
def test_only_a_short_rule_is_copied_for_each_fit(rule, copied, as_native, monkeypatch):
    unrolled = Mock(wraps=specialize._unrolled)
    monkeypatch.setattr(specialize, "_unrolled", unrolled)
    result = xl.distribution(
        RAMP, xl.CountRule(rule), 3, BOTH, method="counts", exact=False
    )
    assert unrolled.called == copied
    assert_same(result, naive.distribution(RAMP.joint, naive.count_rule(rule), 3, BOTH))


def visit_each(vectors, masses, visitor, origin):
    for index in range(len(vectors)):
        visitor.visit(vectors[index], origin, masses[index])


class Listing(enumeration.Enumeration):
    """Has only what the docstring of `Enumeration` demands. It lists all samples."""

    name = "listing"
    kernel = visit_each
    scope = Scope({LeaveOneOut})

    def rank_counts(self):
        return [len(self.request.cells) ** self.request.m]

    def size(self):
        return enumeration.Size(self.ranks, 100 * self.ranks, numbers=self.ranks)

    def argument_maker(self, part, arithmetic):
        request = self.request
        vectors = np.zeros((self.ranks, *request.domain.shape), np.int64)
        for rank, sample in enumerate(product(request.cells, repeat=request.m)):
            for x, y, _ in sample:
                vectors[rank, x, y] += 1
        chances = [request.sampling.chance(vector.tolist()) for vector in vectors]
        make_visitor = visitors(request, parts_of(request)[part], arithmetic)
        make_fitter = fitters(request.spec, self.room)

        def arguments(workspace):
            chunk = slice(workspace.ranks.start, workspace.ranks.stop)
            fitter = make_fitter(workspace.compiled)
            visitor = make_visitor(workspace.recorder, fitter, workspace.dtype)
            masses = arithmetic.constants(chances[chunk])
            return vectors[chunk], masses, visitor, self.tally.steps.origin

        return arguments


@pytest.mark.parametrize("exact", [True, False])
def test_the_contract_is_enough_for_a_method(exact, monkeypatch, as_python):
    monkeypatch.setattr(choice, "METHODS", (*choice.METHODS, Listing))
    monkeypatch.setattr(enumeration, "chunks_for", lambda nanoseconds: 7)
    learner = xl.Histogram(ties="random")
    result = xl.distribution(RAMP, learner, 3, BOTH, method="listing", exact=exact)
    assert result.method == "listing"
    expected = naive.distribution(RAMP.joint, naive.histogram("random"), 3, BOTH)
    assert_same(result, expected)


@pytest.mark.parametrize("seed", range(60))
def test_the_denominator_that_residues_need_is_a_common_one(seed, as_python):
    """Rationals find each probability without knowing that denominator."""
    draw = random.Random(seed)
    m = 5
    ys = [0, 0, 0, 1, 1]
    weights = [[draw.randint(1, 6) for _ in range(2)] for _ in range(2)]
    problem = xl.Problem.from_weights(weights)
    sample = xl.Sample.from_data(draw.sample(ys, m), ys)
    source, class_sizes = draw.choice(
        [(problem, None), (problem, (3, 2)), (sample, None), (sample.permuted(), None)]
    )
    choices = ["train", "loo", "lpo_2", "holdout_2", "stratified_2", "kfold_3_mean"]
    choices.append(("kfold_2", "loo", "train"))
    if source is problem:
        choices += ["error_jump", "cv_change"]
    learner = draw.choice([xl.Histogram, partial(xl.ERM.thresholds, 2)])
    call = (
        source,
        learner(ties=draw.choice(["first", "random"])),
        m,
        draw.choice(choices),
    )
    result = xl.distribution(*call, class_sizes=class_sizes, method="counts")
    denominator = denominator_of(Request.checked(*call, class_sizes=class_sizes))
    assert all(denominator % chance.denominator == 0 for chance in result.pmf.values())
