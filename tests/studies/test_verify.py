import math
from dataclasses import replace
from fractions import Fraction as F
from itertools import islice

import pytest

import exactloo as xl
from exactloo.api.tasks import DistributionTask
from exactloo.arithmetic.polynomials import from_flint, polynomial_of
from exactloo.studies.curve import lightest_nodes

COIN = xl.Problem.coin(), xl.Majority()


@pytest.fixture(autouse=True)
def without_compiling(monkeypatch):
    """Unlike `as_python`, this leaves the estimates true, and they decide which method checks which."""
    monkeypatch.setattr("exactloo.runtime.prices.PATIENCE", 10**18)


def altered(table, *cells):
    return replace(
        table, _rows=(table._rows[0]._replace(values=cells), *table._rows[1:])
    )


def test_any_difference_in_a_table_is_reported():
    table = xl.table(*COIN, [2, 3], ["mean(loo)", "pmf(loo)", "corr(loo, true)"])
    assert (xl.verify(table).passed, xl.verify(table).repeated) == (True, 0)
    near = F(1, 2) + F(1, 10**40)
    found = xl.verify(altered(table, near, {F(0): F(1, 2), F(1, 2): F(1, 2)}, F(0)))
    assert not found
    assert [
        (where.partition("m = 2: ")[2], *numbers)
        for where, *numbers in found.differences
    ] == [
        ("mean(loo)", near, F(1, 2)),
        ("pmf(loo) at 1/2", F(1, 2), 0),
        ("pmf(loo) at 1", 0, F(1, 2)),
        ("corr(loo, true)", 0, None),
    ]


def test_a_number_where_m_is_too_small_is_a_difference():
    found = xl.verify(altered(xl.table(*COIN, 2, "mean(kfold_3)"), F(1, 2)))
    assert [numbers for _, *numbers in found.differences] == [[F(1, 2), None]]


def test_floats_are_compared_relatively():
    table = xl.table("coin:p=1e-20", "majority", 3, "pmf(loo, 1)", exact=False)
    (tiny,) = table._rows[0].values
    assert xl.verify(altered(table, tiny * (1 + 1e-13)))
    assert not any(
        xl.verify(altered(table, wrong))
        for wrong in (tiny * (1 + 1e-10), 0.0, float("nan"))
    )


def test_the_roots_in_an_exact_table_must_be_equal():
    table = xl.table(*COIN, 4, "std(loo)")
    (root,) = table._rows[0].values
    assert not xl.verify(altered(table, math.nextafter(root, 1)))


def test_a_float_quantile_may_fall_on_either_side_of_a_step():
    table = xl.table(*COIN, 4, "quantile(loo, 5/8)", exact=False)
    assert [xl.verify(altered(table, F(top, 4))).passed for top in (0, 1, 4)] == [
        False,
        True,
        True,
    ]


def test_a_float_that_cancels_agrees():
    assert xl.verify(xl.table(*COIN, range(3, 12), "mean(deviation)", exact=False))


def test_a_method_that_runs_the_same_code_is_no_check():
    pair = xl.constructions.tied_minimizers(3)
    walk = xl.distribution(*pair, 4, "cv_change", method="walk")
    route = DistributionTask(walk._request, "walk").method.route
    assert route in ("counts", "margins")
    assert xl.verify(walk).methods[0] not in ("walk", route)


def test_the_same_method_where_no_other_is_affordable():
    found = xl.verify(
        xl.table("zipf:points=32", "histogram", 60, "mean(loo)", exact=False)
    )
    assert (found.passed, found.crossed, found.repeated) == (True, 0, 1)
    with pytest.raises(xl.TooLarge, match="recomputing mean"):
        xl.verify(xl.table(*COIN, 5, "mean(loo)"), budget=1e-9)


def test_a_distribution_that_only_one_method_gives_is_repeated():
    found = xl.verify(xl.statistic(COIN[0], lambda counts: counts[0, 1], 2))
    assert (found.passed, found.crossed, found.repeated) == (True, 0, 3)


def test_distributions():
    both = xl.distribution(*COIN, 4, ("loo", "deviation"))
    found = xl.verify(abs(both.given(loo=1).marginal("deviation")))
    assert (found.passed, found.crossed, both.method in found.methods) == (
        True,
        1,
        False,
    )
    wrong = replace(
        both,
        _law=xl.distribution(xl.Problem.coin("1/3"), xl.Majority(), 4, both.of)._law,
    )
    assert ("loo, deviation at 1, 1/2", 0, F(3, 8)) in xl.verify(wrong).differences
    with pytest.raises(xl.ExactlooError, match="keeps no code"):
        xl.verify(both.map(max))
    tiny = F(1, 3**100)
    with pytest.raises(xl.ExactlooError, match="first digits of so long a value"):
        xl.verify(
            xl.distribution(xl.Problem.coin(tiny), xl.Majority(), 1, "true").given(
                true=tiny
            )
        )


def test_a_learner_saved_by_name_is_not_run(as_python, tmp_path):
    own, path = xl.CountRule(lambda counts, x: 0), tmp_path / "table.json"
    xl.table("coin", {"own": own, "vote": "majority"}, 2, "mean(loo)").save(path)
    assert xl.verify(path).skipped == ("own",)
    xl.table("coin", {"own": own}, 2, "mean(loo)").save(path)
    with pytest.raises(xl.ExactlooError, match="by name only"):
        xl.verify(path)


def test_a_simulated_null_is_refused():
    sample = xl.Sample([[30, 20], [20, 30]])
    test = xl.permutation_test(sample, xl.Neighbors(1), of="kfold_3", draws=2, seed=0)
    with pytest.raises(xl.ExactlooError, match="null is simulated"):
        xl.verify(test.null)


ENDS = xl.Problem.coin(0), xl.Problem.coin(1)


@pytest.mark.parametrize("of", ["RMS (loo-true)", "var(loo)"])
def test_a_curve_is_checked_at_enough_points_to_determine_it(of):
    curve = xl.curve(*ENDS, xl.Majority(), 2, of)
    found = xl.verify(curve)
    assert (found.passed, found.crossed, found.repeated) == (True, 5, 0)


@pytest.mark.parametrize("degree", [4, 7])
def test_a_wrong_curve_that_is_right_at_many_points_is_caught(degree):
    curve = xl.curve(*ENDS, xl.Majority(), 2, "var(loo)")
    error = polynomial_of([F(1)])
    for t in islice(lightest_nodes(*ENDS), degree):
        error *= polynomial_of([-t, F(1)])
    wrong = (curve._polynomial + error).coeffs()
    assert not xl.verify(replace(curve, coefficients=tuple(map(from_flint, wrong))))


def test_both_ends_of_a_worst_case_are_checked():
    worst = xl.worst_case(xl.Majority(), 1, 2)
    found = xl.verify(worst)
    assert (found.passed, found.crossed, found.repeated) == (True, 1, 1)

    ((_, *numbers),) = xl.verify(replace(worst, _lower=F(1, 4))).differences
    assert numbers == [F(1, 4), F(8, 27)]
    ((_, *numbers),) = xl.verify(replace(worst, upper=0.29)).differences
    assert numbers == [F(0.29), F(8, 27)]

    too_close = xl.verify(replace(worst, upper=(worst.lower + worst.upper) / 2))
    assert (too_close.passed, too_close.repeated) == (True, 0)
    assert "agrees, where it could be checked" in repr(too_close)
    assert "upper: a new search proved only 0.29" in repr(too_close)
