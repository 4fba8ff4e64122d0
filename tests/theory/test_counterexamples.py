"""The constructions of Kearns and Ron, and the values that the manual's corrections rest on."""

from fractions import Fraction as F

import pytest

import exactloo as xl
from exactloo import constructions as made
from exactloo.studies.names import pair_named

pytestmark = pytest.mark.usefixtures("as_python")


@pytest.mark.parametrize(
    ("d", "r", "m", "loo", "wide"),
    [
        (1, 2, 4, "25/128", "11/16"),
        (1, 4, 4, "121/512", "25/32"),
        (2, 3, 4, "262/729", "364/729"),
        (1, 2, 8, "1285/32768", "639/2048"),
    ],
)
def test_switches(d, r, m, loo, wide):
    found = xl.check("KR-Thm5.2", *made.switches(d, r), m, sizes=[])
    assert (found.verdict, found.value, found._facts["VC dimension"]) == (
        "holds",
        F(wide),
        d,
    )
    assert xl.distribution(*made.switches(d, r), m).mean() == F(loo)


@pytest.mark.parametrize(
    ("d", "mean", "above"), [(1, "913/2048", "67/256"), (2, "2341/5184", "193/2304")]
)
def test_anchors_spoil_the_construction(d, mean, above):
    pair = made.anchored_switches(d, 2)
    law = xl.distribution(*pair, 4, ("loo", "true"))
    assert (law.mean("loo"), law.sf(F(1, 4) + F(d, 4), "loo")) == (F(mean), F(above))
    assert law.marginal("true").pmf == {F(1, 4): 1}
    assert "not ERM" in xl.check("KR-Thm5.2", *pair, 4).reason
    assert xl.check("KR-Thm4.1", *pair, 4)._facts["VC dimension"] == d + 1


@pytest.mark.parametrize(("m", "chance"), [(2, "5/16"), (4, "93/256")])
def test_how_often_the_anchored_learner_misses_the_least_training_error(m, chance):
    problem, learner = made.anchored_switches()
    rows = learner.hypotheses

    class Beaten(type(learner)):
        def _labels(self, counts):
            own = counts[range(6), super()._labels(counts)].sum()
            return [max(counts[range(6), row].sum() for row in rows) > own] * 6

    law = xl.distribution(problem, Beaten(1, 2, anchors=True), m, "true")
    assert law.pmf[F(3, 4)] == F(chance)  # The constant 1 is wrong on three quarters.


def test_only_the_anchors_keep_two_fits_far_apart():
    for m in 2, 4, 8:
        assert min(xl.distribution(*made.anchored_switches(), m, "distance").pmf) >= F(
            1, 2
        )
    assert xl.distribution(*made.switches(), 8, "distance").mean() == F(1285, 32768)


def test_the_step_in_equation_6_fails():
    law = xl.distribution(*made.fair_majority(), 3, ("cv_change", "max_change"))
    assert law.pmf == {
        (0, 0): F(3, 4),
        (1, 1): F(1, 4),
    }  # Given a switch, the loss always changes.


@pytest.mark.parametrize("m", [4, 5, 16, 17])
def test_overlap_instability_of_a_fair_vote(m):
    at_zero, above = (
        xl.instability(*made.fair_majority(), m, "overlap", beta)
        for beta in (0, F(1, m - 1))
    )
    assert (at_zero, above) == (0 if m % 2 else xl.bounds.central_mass(m - 1) / 2, 0)


@pytest.mark.parametrize("m", range(2, 9))
def test_jumps_cancel(m):
    pair = made.cancelling_jumps(m)
    assert xl.distribution(*pair, m, "deviation").pmf == {0: 1}
    assert xl.distribution(*pair, m, "error_jump").pmf == {
        F(-1, 2): F(1, 2),
        F(1, 2): F(1, 2),
    }
    found = xl.check("KR-Thm5.3", *pair, m, form="printed")
    assert (found.verdict, found.value, found.bound) == ("violated", 0, F(1, 4))
    assert xl.check("KR-Thm5.3", *pair, m).verdict == "vacuous"


def test_jumps_cancel_under_erm():
    pair = made.cancelling_erm()
    assert xl.distribution(*pair, 2, "deviation").pmf == {0: F(1, 2), F(1, 8): F(1, 2)}
    assert xl.distribution(*pair, 2, "error_jump").pmf == {
        F(-3, 8): F(1, 2),
        F(1, 2): F(1, 2),
    }
    found = xl.check(
        "KR-Thm5.3", *pair, 2, form="printed", beta1="9/10", beta2="1/3", tau="1/7"
    )
    assert (found.verdict, found.value, found.bound) == ("violated", 0, F(1, 140))
    assert (
        xl.distribution(*pair, 2, "train").pmf
        == xl.distribution(*pair, 1, "train").pmf
        == {0: 1}
    )


@pytest.mark.parametrize(("n", "d"), [(2, 1), (4, 2), (6, 2)])
@pytest.mark.parametrize("m", [1, 2, 3])
def test_rotations(n, d, m):
    found = xl.check("KR-Thm5.4", *made.rotations(n), m)
    assert (found.verdict, found._facts["VC dimension"]) == ("holds", d)


def test_rotations_need_an_even_circle():
    assert xl.distribution(*made.rotations(3), 3, "deviation").pmf == {
        F(-2, 3): F(1, 3),
        F(1, 3): F(2, 3),
    }
    assert "even n" in xl.check("KR-Thm5.4", *made.rotations(3), 3).reason


@pytest.mark.parametrize(
    ("m", "summed", "true"), [(4, "16/3", "5/4"), (8, "64/7", "9/8")]
)
def test_summed_squares_do_not_estimate_the_error(m, summed, true):
    assert xl.check("KR-Thm4.7", *made.random_signs(), m, form="printed").parts[
        -1
    ].value == F(summed)
    assert xl.distribution(*made.random_signs(), m, "true").mean() == F(true)


@pytest.mark.parametrize(
    ("text", "pair"),
    [
        ("switches:d=2,r=1", made.switches(2, 1)),
        ("anchored-switches:r=1", made.anchored_switches(1, 1)),
        ("cancelling_jumps:m=3", made.cancelling_jumps(3)),
        ("cancelling_erm", made.cancelling_erm()),
        ("rotations:n=6", made.rotations(6)),
        ("gibbs_coin:base=1/2", made.gibbs_coin("1/2")),
        ("random_signs", made.random_signs()),
    ],
)
def test_constructions_are_named_saved_and_simulated(text, pair, tmp_path):
    assert pair_named(text, None) == pair
    law = xl.distribution(*pair, 2)
    law.save(tmp_path / "law.json")
    assert xl.load(tmp_path / "law.json").learner == pair[1]
    assert xl.distribution(*pair, 2, method="sequences") == law
    assert xl.validate(xl.simulate(*pair, 2, draws=200, seed=1), law).passed


def test_bad_constructions():
    with pytest.raises(
        xl.ExactlooError,
        match="needs 4 points and 2 labels, but the problem has 1 point",
    ):
        xl.distribution(xl.Problem.coin(), made.rotations()[1], 2)
    with pytest.raises(xl.ExactlooError, match="r must be at least 1"):
        made.switches(1, 0)
    with pytest.raises(xl.TooLarge):
        made.rotations(10**9)
