"""A simulation's folds are those that the splitter gives for each draw's labels."""

import copy
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2_contingency
from sklearn import model_selection as ms

import exactloo as xl
from exactloo.model.request import Request
from exactloo.model.schemes import Stratified
from exactloo.simulation.folds import FoldArrays
from exactloo.simulation.sampling import Sampler, Stream
from exactloo.simulation.splitters import SplitterFolds, splitter_folds

pytestmark = pytest.mark.usefixtures("as_python")


class ByFirstLabels:
    """Its folds' sizes, and their sum, depend on the labels."""

    def split(self, x, y, groups=None):
        rows = np.arange(len(y))
        yield rows[3:], rows[: 1 + y[0] + y[1]]
        yield rows[: 4 + y[2]], rows[4 + y[2] :]


def fits_in(folds, draws, m):
    """For each draw, the training set and the sorted fold of each fit."""
    held_out = np.broadcast_to(folds.held_out, (draws, folds.held_out.shape[1]))
    return [
        [
            (
                tuple(folds.training_set(fit, draw, m)),
                tuple(sorted(held_out[draw, folds.places(fit, draw)])),
            )
            for fit in range(folds.number)
        ]
        for draw in range(draws)
    ]


def asked(splitter, ys, groups=None):
    pairs = splitter.split(np.zeros((len(ys), 1)), ys, groups)
    return [(tuple(train), tuple(sorted(test))) for train, test in pairs]


def simulated(source, splitter, draws, m=None):
    request = Request.checked(source, xl.Majority(), m, None, cv=splitter)
    sampler = Sampler(request.sampling, 0, range(draws))
    ys = sampler.samples().ys
    maker = splitter_folds(request.schemes[0], request.sampling)
    return ys, fits_in(maker.on(ys, sampler), draws, request.m), maker


@pytest.mark.filterwarnings("ignore:The least populated class")
@given(st.lists(st.integers(0, 4), max_size=25), st.integers(2, 5), st.randoms())
def test_stratified_folds_are_scikit_learns(labels, k, rng):
    labels = [*labels, *[2] * k]
    m = len(labels)
    ys = np.array([rng.sample(labels, m) for _ in range(3)])
    scheme = Stratified(k)
    folds = FoldArrays.of(scheme, [[0] * m]).on(scheme, ys, compiled=False)
    assert fits_in(folds, 3, m) == [asked(ms.StratifiedKFold(k), row) for row in ys]


@pytest.mark.parametrize(
    "splitter",
    [
        ms.StratifiedKFold(3, shuffle=True, random_state=4),
        ms.RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=1),
        ms.StratifiedShuffleSplit(3, test_size=5, train_size=7, random_state=2),
    ],
    ids=lambda splitter: type(splitter).__name__,
)
def test_a_pattern_gives_a_seeded_splitters_own_folds(splitter):
    sample = xl.Sample.from_data(range(17), [0] * 4 + [1] * 6 + [2] * 7).permuted()
    problem = xl.Problem.from_weights([[2, 3, 4]])
    for source, m in (sample, None), (problem, 60):
        ys, fits, maker = simulated(source, splitter, 25, m)
        assert type(maker) is not SplitterFolds
        assert fits == [asked(splitter, row) for row in ys]


def test_a_pattern_that_happens_to_be_sorted_keeps_its_order():
    sample = xl.Sample.from_data(range(4), [0, 0, 1, 1]).permuted()
    for seed in range(4):
        splitter = ms.StratifiedShuffleSplit(1, test_size=2, random_state=seed)
        ys, fits, _ = simulated(sample, splitter, 10)
        assert fits == [asked(splitter, row) for row in ys]


def test_folds_may_differ_in_size_from_draw_to_draw():
    sample = xl.Sample.from_data([0, 1, 1, 0, 1, 0, 0], [0, 1, 0, 1, 1, 0, 1])
    ys, fits, _ = simulated(sample.permuted(), ByFirstLabels(), 20)
    assert fits == [asked(ByFirstLabels(), row) for row in ys]
    arguments = {"cv": ByFirstLabels(), "of": ("split_mean", "split_var")}
    learner = xl.Histogram("random")
    draws = xl.simulate(sample.permuted(), learner, draws=1500, seed=0, **arguments)
    assert xl.validate(draws, xl.distribution(sample.permuted(), learner, **arguments))
    first = xl.simulate(sample.permuted(), learner, draws=2, seed=0, **arguments)
    assert (first == draws[:2]).all()


def test_each_draw_has_its_own_training_sets():
    """The learner repeats the last label that it was trained on."""
    sample = xl.Sample.from_data(range(8), [0, 1] * 4).permuted()
    cv = ms.StratifiedShuffleSplit(1, test_size=3, random_state=0)
    ys, fits, _ = simulated(sample, cv, 12)
    expected = [
        np.mean(row[list(tested)] != row[trained[-1]])
        for row, ((trained, tested),) in zip(ys, fits, strict=True)
    ]
    learner = xl.SequenceRule(lambda xs, ys, x: ys[-1] if len(ys) else 0)
    assert xl.simulate(sample, learner, cv=cv, draws=12, seed=0).tolist() == expected


def test_a_training_set_may_repeat_a_row():
    sample = xl.Sample.from_data([0] * 3, [0, 1, 1])
    assert xl.simulate(sample, xl.Majority(), cv=[([0, 1, 1], [2])], draws=1) == 0


def assert_same_law(ours, theirs):
    counts = Counter(ours), Counter(theirs)
    kinds = sorted(counts[0] | counts[1])
    table = [[count[kind] for kind in kinds] for count in counts]
    assert len(kinds) == 1 or chi2_contingency(table).pvalue > 1e-4


@pytest.mark.parametrize(
    ("splitter", "labels"),
    [
        (ms.KFold(2, shuffle=True), "10011"),
        (ms.StratifiedKFold(2, shuffle=True), "10011"),
        (ms.RepeatedKFold(n_splits=2, n_repeats=2), "10011"),
        (ms.RepeatedStratifiedKFold(n_splits=2, n_repeats=2), "10011"),
        (ms.ShuffleSplit(2, test_size=1, train_size=1), "10011"),
        (ms.ShuffleSplit(1), "10011"),
        (ms.StratifiedShuffleSplit(2, test_size=3), "10011"),
        (ms.StratifiedShuffleSplit(1, test_size=2, train_size=3), "100110"),
        (ms.StratifiedShuffleSplit(2, test_size=3, train_size=4), "12001220"),
    ],
    ids=str,
)
def test_a_splitter_without_a_seed_shuffles_as_it_would(splitter, labels):
    sample = xl.Sample.from_data(range(len(labels)), list(map(int, labels)))
    ys, fits, maker = simulated(sample, splitter, 400)
    assert type(maker) is not SplitterFolds
    splitter = copy.copy(splitter)
    splitter.random_state = np.random.RandomState(0)
    both = fits, [asked(splitter, row) for row in ys]
    assert len({each[0][1] for each in fits}) > 1
    assert_same_law(*([(each[0][1], each[-1][1]) for each in ones] for ones in both))
    # A learner may read the order of its training set.
    assert_same_law(*([tuple(ys[0, each[0][0]]) for each in ones] for ones in both))


def test_a_class_of_one_row_is_refused_in_any_draw():
    problem = xl.Problem.from_weights([[3, 1]])
    cv = ms.StratifiedShuffleSplit(2, test_size=3)
    with pytest.raises(xl.ExactlooError, match="only 1 member"):
        xl.simulate(problem, xl.Majority(), 10, cv=cv, draws=99, seed=0)


@pytest.mark.parametrize(("labels", "k"), [(2, 3), (3, 5), (9, 2)])
def test_stratified_groups_are_placed_as_scikit_learn_places_them(labels, k):
    """Small groups make many ties, some of which rounding decides."""
    rng = np.random.default_rng(k)
    ys = rng.permutation(np.arange(60) % labels)
    groups = rng.integers(0, 20, 60)
    sample = xl.Sample.from_data(range(60), ys, groups).permuted()
    splitter = ms.StratifiedGroupKFold(k, shuffle=True)
    drawn, fits, maker = simulated(sample, splitter, 8)
    if type(maker) is SplitterFolds:
        pytest.skip("this scikit-learn shuffles the groups in another way")

    class Shuffler(np.random.RandomState):
        def shuffle(self, order):
            order[:] = next(orders)

    sampler = Sampler(maker.sampling, 0, range(8))
    orders = iter(sampler.uniforms(Stream.SHUFFLES, len(set(groups))).argsort())
    splitter.random_state = Shuffler()
    assert fits == [asked(splitter, row, groups) for row in drawn]


@pytest.mark.parametrize(
    "splitter", [ms.KFold(3, shuffle=True), ms.GroupShuffleSplit(2, test_size=1)]
)
def test_the_seed_decides_a_random_splitters_folds(splitter):
    x = [0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2]
    y = [0, 0, 0, 1, 0, 1, 1, 1, 0, 0, 1, 1]
    sample = xl.Sample.from_data(x, y, [0, 1, 2, 0, 1, 0] * 2)
    first, again, other = (
        xl.simulate(sample, xl.Histogram(), cv=splitter, draws=40, seed=seed).tolist()
        for seed in (1, 1, 2)
    )
    assert first == again != other
    assert splitter.random_state is None
