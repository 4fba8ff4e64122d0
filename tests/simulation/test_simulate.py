import _thread

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

import exactloo as xl
from exactloo.api.choice import METHODS
from exactloo.runtime import prices
from exactloo.simulation import job
from exactloo.simulation.kernel import _tossed
from exactloo.testing import assert_matches
from tests.matrix import COMPILED, LEARNERS, PROBLEMS, QUANTITIES

COIN = xl.Problem.coin(), xl.Majority()
ZIPF = xl.Problem.zipf(3)


def assert_drawn_from(draws, exact):
    """The draws fit, and each is the very float nearest to an exact value."""
    assert_matches(draws, exact, 1e-6, budget=1e-9)
    assert set(map(tuple, draws.tolist())) <= {
        tuple(map(float, key)) for key in exact.pmf
    }


@pytest.mark.parametrize("name", LEARNERS)
def test_every_learner_and_quantity(name, as_python):
    turn = list(LEARNERS).index(name)
    for seed, of in enumerate(QUANTITIES):
        weights, m, sizes = list(PROBLEMS.values())[(turn + seed) % len(PROBLEMS)]
        problem = xl.Problem.from_weights(weights)
        arguments = problem, LEARNERS[name](*problem.shape)[0], m, of
        fixed = (
            sizes
            if (turn + seed) % 2 or any("stratified" in quantity for quantity in of)
            else None
        )
        draws = xl.simulate(*arguments, draws=300, seed=seed, class_sizes=fixed)
        assert_drawn_from(draws, xl.distribution(*arguments, class_sizes=fixed))


@pytest.mark.parametrize("method", [each.name for each in METHODS])
def test_every_method_beyond_the_brute_force(method):
    """With a kernel that the generated test compiles too."""
    name, exact = next(
        ((name, exact) for name, way, exact in COMPILED if way == method),
        ("erm first", True),
    )
    m = 8 if method == "sequences" else 20
    of = {"walk": ("true",), "chain": ("loo", "true")}.get(
        method, ("loo", "train", "true")
    )
    arguments = ZIPF, LEARNERS[name](*ZIPF.shape)[0], m, of
    draws = xl.simulate(*arguments, draws=200_000, seed=1)
    assert_drawn_from(draws, xl.distribution(*arguments, method=method, exact=exact))


@pytest.mark.parametrize("of", QUANTITIES, ids="+".join)
def test_every_quantity_closely(of, as_python, request, machine_code):
    arguments = xl.Problem.from_weights([[3, 1], [2, 5]]), xl.Histogram("random"), 7, of
    exact = xl.distribution(*arguments, class_sizes=(4, 3), method="counts")
    request.getfixturevalue("as_native")
    draws = xl.simulate(*arguments, draws=50_000, seed=2, class_sizes=(4, 3))
    assert machine_code
    assert_drawn_from(draws, exact)


def test_a_seed_gives_the_same_draws_however_they_are_made(monkeypatch):
    def drawn(draws, **options):
        return xl.simulate(
            ZIPF,
            xl.Histogram("random"),
            9,
            ("stratified_4", "true"),
            draws=draws,
            class_sizes=(4, 5),
            **options,
        )

    first = drawn(20_000, seed=5, workers=1)
    for workers in 2, 7:
        assert (drawn(20_000, seed=5, workers=workers) == first).all()
    assert (drawn(20_000, seed=6) != first).any()
    assert (drawn(20_000) != drawn(20_000)).any()
    monkeypatch.setattr(prices, "SIMULATION_PATIENCE", 10**18)
    monkeypatch.setattr(job, "_CHUNK_NUMBERS", 100)
    assert (drawn(50, seed=5) == first[:50]).all()


def test_learners_see_the_same_samples():
    one, other = (
        xl.simulate(ZIPF, learner, 5, "train", draws=50, seed=1)
        for learner in (COIN[1], xl.Histogram())
    )
    assert (other <= one).all()


def test_long_weights_give_the_nearest_floats():
    problem = xl.Problem.from_weights([[3**40, 5**27], [7**23, 2**64]])
    arguments = problem, xl.Histogram(), 3, ("deviation", "true")
    assert_drawn_from(
        xl.simulate(*arguments, draws=200, seed=0), xl.distribution(*arguments)
    )


@pytest.mark.parametrize(
    "of", [("loo", "train", "true"), ("deviation",), ("error_jump", "error_change")]
)
def test_least_squares(of):
    problem = xl.Problem.from_weights([[3, 1, 0], [1, 2, 4]], labels=[-1, "1/3", 20])
    arguments = problem, xl.LeastSquares([[1, 2], [1, -3]]), 4, of
    assert_drawn_from(
        xl.simulate(*arguments, draws=1000, seed=0), xl.distribution(*arguments)
    )


def test_an_estimator_of_scikit_learn():
    arguments = (
        xl.Problem.zipf(2),
        xl.Sklearn(KNeighborsClassifier(1)),
        3,
        ("loo", "true"),
    )
    assert_drawn_from(
        xl.simulate(*arguments, draws=1000, seed=0), xl.distribution(*arguments)
    )


@pytest.mark.filterwarnings("ignore:the rule .* runs as Python")
def test_a_rule_that_only_sometimes_tosses(as_python):
    learner = xl.CountRule(lambda counts, x: [1, 3] if counts.sum() == 3 else 0)
    arguments = xl.Problem.coin("1/3"), learner, 3, ("true",)
    assert_drawn_from(
        xl.simulate(*arguments, draws=500, seed=0), xl.distribution(*arguments)
    )


@pytest.mark.parametrize("name", ["gibbs", "sequence rule"])
def test_compiled_draws_are_those_of_python(name, monkeypatch):
    def drawn(patience):
        monkeypatch.setattr(prices, "SIMULATION_PATIENCE", patience)
        return xl.simulate(
            ZIPF, LEARNERS[name](3, 2)[0], 7, ("kfold_3", "true"), draws=200, seed=0
        ).tolist()

    assert drawn(0) == drawn(10**18)


def test_rounding_picks_no_candidate_of_weight_0():
    for weights in np.random.default_rng(0).random((50, 4)) * [1, 1, 1, 0]:
        assert _tossed(weights, 1 - 2**-53) == 2


def test_shapes_and_the_smallest_samples():
    assert xl.simulate(*COIN, 1, draws=3).shape == (3,)
    assert xl.simulate(*COIN, 1, ["distance"], draws=3).shape == (3, 1)
    assert xl.simulate(
        xl.Problem.coin("1/4"), COIN[1], 0, "true", draws=2
    ).tolist() == [0.25, 0.25]


def test_a_compiled_rule_is_reported_with_its_sample(as_native):
    learner = xl.CountRule(lambda counts, x: 7 if counts[0, 1] == 4 else 0)
    with pytest.raises(xl.ExactlooError, match=r"returned 7 for counts=\[\[1, 4\]\]"):
        xl.simulate(COIN[0], learner, 6, draws=1000, seed=0)


def test_ctrl_c_stops_a_job_of_hours():
    with pytest.raises(KeyboardInterrupt):
        xl.simulate(
            ZIPF,
            xl.Histogram("random"),
            10**5,
            draws=10**7,
            budget=None,
            progress=lambda _: _thread.interrupt_main(),
        )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"draws": 0}, "draws must be"),
        ({"draws": 1.5}, "draws must be a whole number"),
        ({"draws": 1, "seed": -1}, "seed must be"),
        ({"draws": 1, "exact": True}, "unknown option 'exact'"),
        ({"draws": 10**12}, "fewer draws"),
        ({"draws": 1, "of": "lpo_25"}, "over the limit"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(xl.ExactlooError, match=message):
        xl.simulate(*COIN, 50, **arguments)
