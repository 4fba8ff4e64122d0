import math
import random
from collections import Counter
from fractions import Fraction
from functools import cache
from itertools import product

import numpy as np
import pytest

from exactloo import ERM, ExactlooError, Histogram, Majority, Problem
from exactloo.constructions import fair_majority, tied_minimizers, two_minimizers
from exactloo.theory.limits import limits

TIES = ["first", "last", "random"]
SWITCHES = ["cv", "overlap", "weak-hypothesis", "hypothesis"]
ROOT = math.sqrt(2 * math.pi)


def limits_of(problem, learner, notion="cv"):
    return limits(problem, learner._on(problem).scores, notion)


def close(expected, rel=1e-12):
    return pytest.approx(expected, rel=rel, abs=0)


@cache
def deltas(problem, learner, m):
    """Each notion from its definition, by a dynamic programme over the hypotheses' mistakes."""
    table = learner.hypotheses
    cells = [
        (x, y, float(p))
        for x, row in enumerate(problem.joint)
        for y, p in enumerate(row)
        if p
    ]
    xs, ys, chances = map(np.array, zip(*cells, strict=True))
    losses = (table[:, xs] != ys).T.astype(int)
    place = (2 * m) ** np.arange(len(table))
    mistakes, law = np.zeros((1, len(table)), int), np.ones(1)
    for _ in range(m - 1):
        grown = (mistakes[:, None] + losses).reshape(-1, len(table))
        grown -= grown.min(axis=1, keepdims=True)
        _, firsts, merged = np.unique(
            grown @ place, return_index=True, return_inverse=True
        )
        mistakes, law = (
            grown[firsts],
            np.bincount(merged, np.outer(law, chances).ravel()),
        )

    def fit(counts):
        tied = counts == counts.min(axis=1, keepdims=True)
        rank = tied.cumsum(axis=1)
        tied &= {"first": rank == 1, "last": rank == rank[:, -1:], "random": True}[
            learner.ties
        ]
        return tied / tied.sum(axis=1, keepdims=True)

    def differ(values):
        return (
            (values[:, None] != values[None])
            .reshape(len(table), len(table), -1)
            .any(axis=2)
        )

    f = sum(p * fit(mistakes + loss) for p, loss in zip(chances, losses, strict=True))
    found = Counter()
    for p, loss in zip(chances, losses, strict=True):
        both = (
            (p * law)[:, None, None] * f[:, :, None] * fit(mistakes + loss)[:, None, :]
        )
        found["cv"] += (both * differ(loss)).sum()
        found["weak-hypothesis"] += (both * differ(table)).sum()
        found["overlap"] += (
            both * (mistakes[:, :, None] != mistakes[:, None, :])
        ).sum()
    both = (law[:, None] * f).T @ fit(mistakes)
    found["hypothesis"] = (both * differ(table[:, xs])).sum()
    found["error"] = (
        both * differ(losses.T @ [problem.weights[x][y] for x, y, _ in cells])
    ).sum()
    found["training"] = max(found["cv"], found["overlap"])
    return found


def case(weights, hypotheses):
    return lambda ties: (Problem.from_weights(weights), ERM(hypotheses, ties))


TIED = {
    "coin": case([[1, 1]], [[0], [1]]),
    "lazy": lambda ties: two_minimizers("1/2", ties=ties),
    "three": lambda ties: tied_minimizers(3, ties=ties),
    "duplicates": case([[1, 1]], [[0], [1], [0], [0]]),
    "square": case([[1, 1], [2, 2]], [[0, 0], [0, 1], [1, 0], [1, 1]]),
    "one periodic pair": case([[1, 1], [1, 1]], [[1, 1], [0, 1], [0, 0]]),
    "three labels and a loser": case([[5, 5, 0], [1, 0, 1]], [[0, 0], [1, 2], [2, 1]]),
}


@pytest.mark.parametrize("ties", ["first", "random"])
@pytest.mark.parametrize("name", TIED)
def test_constants_are_the_limits_of_finite_samples(name, ties):
    pair = TIED[name](ties)
    for parity, sizes in ("even", (24, 42, 66, 96)), ("odd", (25, 43, 67, 97)):
        for notion in [*SWITCHES, "training"]:
            scaled = [math.sqrt(m) * deltas(*pair, m)[notion] for m in sizes]
            # The corrections are a series in 1 / sqrt(m), whose terms can depend on m modulo 6.
            limit = np.polynomial.polynomial.polyfit(np.power(sizes, -0.5), scaled, 3)[
                0
            ]
            found = limits_of(*pair, notion)
            assert (found.regime, found.statement, found.decay) == (
                "root-m",
                "RS-Thm3.2",
                None,
            )
            assert found.constant[parity] == close(limit, 2e-3), (notion, parity)


UNIQUE = {
    "biased coin": case([[1, 3]], [[0], [1]]),
    "nearest rival is not the next best": case(
        [[9, 1], [0, 8], [12, 2]], [[0, 1, 0], [0, 0, 0], [0, 1, 1]]
    ),
    "a rival that can only tie": case([[1, 0], [9, 1]], [[1, 0], [0, 0], [0, 1]]),
    "realisable": case([[1, 0], [2, 0]], [[1, 0], [0, 0], [0, 0], [0, 1]]),
    "always right": case([[1, 0]], [[1], [0]]),
    "alone": case([[1, 1]], [[0]]),
}


@pytest.mark.parametrize("ties", TIES)
@pytest.mark.parametrize("name", UNIQUE)
def test_decay_is_that_of_finite_samples(name, ties):
    pair, sizes = UNIQUE[name](ties), np.array([60, 90, 120])
    for notion in [*SWITCHES, "training", "error"]:
        found = limits_of(*pair, notion)
        assert (found.regime, found.statement) == ("exponential", "RS-Thm2.6")
        assert found.constant == {"even": 0, "odd": 0}
        values = [deltas(*pair, m)[notion] for m in sizes]
        if any(values):
            slope = np.linalg.solve(
                np.transpose([-sizes, np.log(sizes), [1] * 3]), np.log(values)
            )[0]
            assert found.decay == close(slope, 0.03), notion
        else:
            assert found.decay == math.inf, notion


@pytest.mark.parametrize("p", ["3/5", "9/10", "0.500000000001", "1e-400"])
def test_decay_of_majority(p):
    bias = (2 * Fraction(p) - 1) ** 2
    expected = (
        200 * math.log(10) - math.log(2) if p == "1e-400" else -math.log1p(-bias) / 2
    )
    assert limits_of(Problem.coin(p), Majority()).decay == close(expected)


@pytest.mark.parametrize(("ties", "even"), [("first", 1), ("last", 1), ("random", 1.5)])
def test_fair_majority(ties, even):
    assert limits_of(*fair_majority(ties=ties)).constant == close(
        {"even": even / ROOT, "odd": 1 / ROOT}
    )
    assert limits_of(*fair_majority(ties=ties), "overlap").constant == close(
        {"even": even / ROOT, "odd": 0}
    )


@pytest.mark.parametrize(("p", "root"), [("1/4", 0.5), ("1e-400", 1e-200)])
def test_two_minimizers(p, root):
    assert limits_of(*two_minimizers(p)).constant["odd"] == close(root / ROOT)
    assert limits_of(*two_minimizers(p, ties="random")).constant["even"] == close(
        root / ROOT * (1 + root**2 / 4)
    )


@pytest.mark.parametrize("n", [2, 3, 4, 5, 9, 100])
def test_tied_minimizers_give_the_mean_maximum_of_independent_normals(n):
    grid = np.arange(-1000, 1000) / 100
    below = np.array([math.erfc(-x / math.sqrt(2)) / 2 for x in grid])
    maximum = (grid * n * below ** (n - 1) * np.exp(-(grid**2) / 2)).sum() / 100 / ROOT
    assert limits_of(*tied_minimizers(n)).constant["even"] == close(
        maximum / math.sqrt(n)
    )


@pytest.mark.parametrize("points", [2, 3, 4, 5, 8, 20, 100])
def test_thresholds_on_fair_labels_give_spitzers_mean_maximum_of_a_walk(points):
    expected = sum(1 / math.sqrt(k * points) for k in range(1, points + 1)) / ROOT
    found = limits_of(Problem.from_weights([[1, 1]] * points), ERM.thresholds(points))
    assert found.constant["odd"] == close(expected)


@pytest.mark.parametrize("notion", SWITCHES)
@pytest.mark.parametrize("masses", [[1, 2, 3], [7, 1, 1, 40, 2], [10**9, 1, 10**4, 3]])
def test_a_line_of_minimizers_gives_what_the_orthants_give(masses, notion, monkeypatch):
    rows = ERM.thresholds(len(masses)).hypotheses.tolist()
    random.Random(0).shuffle(rows)
    pair = Problem.from_weights([[mass, mass] for mass in masses]), ERM(rows)
    found = limits_of(*pair, notion).constant
    monkeypatch.setattr("exactloo.theory.limits._pairs_on_a_line", lambda *_: None)
    assert found == close(limits_of(*pair, notion).constant, 1e-8)


def test_the_histogram_rule_adds_up_its_points():
    problem = Problem.from_weights(
        [[1, 1, 0], [2, 2, 2], [5, 1, 1], [0, 3, 3], [4, 0, 4]]
    )
    expected = (
        (math.sqrt(2) + 3 * math.sqrt(4) / 2 + math.sqrt(6) + math.sqrt(8))
        / math.sqrt(29)
        / ROOT
    )
    found = limits_of(problem, Histogram())
    assert found.constant["even"] == close(expected)
    assert (len(found.minimizers), found.risk) == (24, Fraction(14, 29))


@pytest.mark.parametrize("seed", range(12))
def test_degenerate_classes_give_the_mean_maximum_of_sampled_gaussians(seed):
    draw = random.Random(seed)
    masses = np.array([draw.choice([1, 2, 5, 10**12]) for _ in range(4)])
    table = np.array(draw.sample(list(product((0, 1), repeat=4)), draw.randint(4, 7)))
    normals = np.random.default_rng(seed).normal(size=(200_000, 4))
    # The range is twice the maximum on average, and is proportional to the length of the draw.
    spans = np.ptp(
        normals * np.sqrt(masses / masses.sum()) @ table.T, axis=1
    ) / np.linalg.norm(normals, axis=1)
    found = limits_of(
        Problem.from_weights([[mass, mass] for mass in masses]), ERM(table)
    )
    assert found.constant["even"] == close(spans.mean() / 2 * 3 * ROOT / 4, 6e-3)


@pytest.mark.parametrize(
    ("weights", "hypotheses", "stuck"),
    [
        ([[3, 1], [0, 0]], [[0, 0], [0, 1], [1, 0]], {"weak-hypothesis"}),
        (
            [[3, 1, 0, 0], [1, 0, 0, 0]],
            [[0, 2], [0, 3], [1, 2]],
            {"weak-hypothesis", "hypothesis"},
        ),
    ],
)
def test_random_ties_among_different_functions_with_one_loss_never_settle(
    weights, hypotheses, stuck
):
    for ties, notion in product(TIES, SWITCHES):
        pair = case(weights, hypotheses)(ties)
        found, delta = limits_of(*pair, notion), deltas(*pair, 120)[notion]
        assert found.minimizers == (0, 1)
        if ties == "random" and notion in stuck:
            assert (found.regime, found.constant["even"], delta) == (
                None,
                None,
                close(0.5, 1e-4),
            )
        else:
            assert found.regime == "exponential"
            assert 0 < delta < 1e-5


def test_notions_that_tied_minimizers_do_not_slow():
    assert limits_of(*fair_majority(), "overestimate").decay == math.inf
    assert limits_of(*fair_majority(), "error").decay == math.inf
    assert deltas(*TIED["coin"]("random"), 24)["error"] == 0
    found = limits_of(*case([[2, 2, 1]], [[0], [1], [2]])("first"), "error")
    assert (found.regime, found.decay) == ("exponential", None)


def test_minimizers_are_found_exactly():
    found = limits_of(Problem.from_weights([[10**30, 10**30 + 1]]), Majority())
    assert (found.minimizers, found.regime) == ((1,), "exponential")
    assert found.decay == close(1 / 8e60)


def test_what_is_out_of_reach_is_none():
    found = limits_of(Problem.from_weights([[1, 1]] * 12), ERM.intervals(12))
    assert (found.regime, found.constant) == ("root-m", {"even": None, "odd": None})
    for problem in Problem.zipf(13), Problem.from_weights([[1] * 10] * 12):
        found = limits_of(problem, Histogram())
        assert (found.minimizers, found.regime, found.decay) == (None, None, None)
        assert found.note


def test_an_unknown_notion_is_named():
    with pytest.raises(ExactlooError, match="did you mean 'overlap'"):
        limits_of(*fair_majority(), "overlapp")
