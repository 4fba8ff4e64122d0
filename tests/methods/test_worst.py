"""The proof of an upper bound, step by step, and with faults planted in it."""

import inspect
import math
import random
from fractions import Fraction as F

import numpy as np
import pytest

import exactloo as xl
from exactloo.arithmetic.forms import Form, count_vectors, ranks_of
from exactloo.base.column import integers
from exactloo.methods.worst import climbing, simplices
from exactloo.methods.worst.search import Search
from exactloo.methods.worst.simplices import Halver


def random_form(degree, cells, seed, denominator=21):
    """Its Bernstein coefficients have both signs, and few are binary fractions."""
    draw = random.Random(seed)
    vectors = count_vectors(degree, cells).T.tolist()
    numerators = [orders_of(vector) * draw.randint(-50, 50) for vector in vectors]
    return Form(degree, cells, integers(numerators), denominator)


def orders_of(vector):
    return math.factorial(sum(vector)) // math.prod(map(math.factorial, vector))


def term_by_term(form, weights):
    terms = zip(form.numerators, form.vectors.T.tolist(), strict=True)
    total = sum(a * math.prod(map(pow, weights, vector)) for a, vector in terms)
    return F(total, form.denominator * sum(weights) ** form.degree)


@pytest.mark.parametrize("cells", [2, 3, 4, 6])
def test_the_arithmetic_of_forms(cells):
    one = random_form(3, cells, 0)
    other = random_form(2, cells, 1, denominator=10)
    assert ranks_of(one.vectors, 3).tolist() == list(range(len(one.numerators)))
    for weights in [2, 7, 3, 0, 5, 1][:cells], [0, 4, 0, 9, 1, 1][:cells]:
        a = term_by_term(one, weights)
        b = term_by_term(other, weights)
        forms = one, one + other, other - one, one * other, one * one
        assert [form.at(weights) for form in forms] == [a, a + b, b - a, a * b, a * a]


def excesses(form, shape, seed):
    """By how much a simplex's rounded form exceeds the true one, at random problems."""
    draw = random.Random(seed)
    halver = Halver(form, shape)
    simplices = [halver.whole]
    for _ in range(12):
        simplex = simplices.pop(draw.randrange(len(simplices)))
        top = draw.choice(np.flatnonzero(form.vectors.max(axis=0) < form.degree))
        simplices += halver.halves(simplex._replace(top=top))
    orders = integers(map(orders_of, form.vectors.T.tolist()))
    for simplex in [halver.whole, *simplices]:
        numerators = simplex.coefficients.astype(object) * orders
        rounded = Form(form.degree, form.cells, numerators, 1)
        shares = [draw.randint(1, 9) for _ in range(form.cells)]
        problem = (integers(shares) @ simplex.corners.astype(object)).tolist()
        assert rounded.at(shares) <= simplex.bound
        yield rounded.at(shares) - form.at(problem) / halver.unit


def check_rounding():
    for seed, (degree, shape) in enumerate([(9, (1, 2)), (5, (1, 3)), (4, (2, 2))]):
        form = random_form(degree, math.prod(shape), seed)
        for excess in excesses(form, shape, seed):
            assert 0 <= excess <= 13 * degree


def check_bounds_without_climbing():
    """A climb would find the peak, and so hide a bound that is too low."""
    known = [
        (xl.Histogram(), 2, 4, "instability(cv)", F("0.28746")),
        (xl.ERM.thresholds(2), 2, 6, "mse(loo-true)", F("0.1367682015")),
        (xl.Majority(), 1, 3, "mse(loo-true)", F("0.2974088311")),
    ]
    for *arguments, attained in known:
        found = xl.worst_case(*arguments, gap=1e-3)
        assert attained <= found.upper


@pytest.fixture
def no_climbing(monkeypatch, as_python):
    monkeypatch.setattr(climbing, "_MOST_STEPS", 0)


def test_every_coefficient_is_rounded_up():
    check_rounding()


def test_the_bound_needs_no_good_problem(no_climbing):
    check_bounds_without_climbing()


@pytest.mark.parametrize("seed", range(8))
def test_random_forms_stay_under_their_bound(no_climbing, seed):
    form = random_form(5, 4, seed)
    if seed % 2:  # Make it symmetric in the two points.
        swapped = ranks_of(form.vectors[[2, 3, 0, 1]], 5)
        form = Form(5, 4, form.numerators + form.numerators[swapped], 21)
    # Low corners put the peak inside.
    form.numerators[form.vectors.max(axis=0) == 5] = -100
    search = Search(form, (2, 2), F(1, 1000), math.inf, lambda share: None)
    bracket = search.bracket()
    assert search.halver._walls.shape[1] == seed % 2
    assert bracket.is_closed
    assert bracket.lower == term_by_term(form, bracket.weights)
    draw = random.Random(seed)
    total = sum(bracket.weights)
    near = [1000 * weight // total for weight in bracket.weights]
    for reach in [5, 50, 1000] * 20:
        assert (
            form.at([each + draw.randint(0, reach) for each in near]) <= bracket.upper
        )


def plant(monkeypatch, owner, name, right, wrong):
    """Replace a function by a copy with one fault in its source."""
    function = getattr(owner, name)
    source = inspect.cleandoc("\n" + inspect.getsource(function))
    assert source.count(right) == 1
    made = {}
    exec(source.replace(right, wrong), function.__globals__, made)
    monkeypatch.setattr(owner, name, made[name])


@pytest.mark.parametrize(
    ("owner", "name", "right", "wrong", "check"),
    [
        (simplices, "halve", " + 1) >> 1", ") >> 1", check_rounding),
        (Form, "bernstein", "-(tops // bottoms)", "(-tops // bottoms)", check_rounding),
        (Halver, "halves", "(first, b), (second, a)", "(first, a), (second, b)", check_rounding),
        (Halver, "halves", "return halves", "return halves[:1]", check_bounds_without_climbing),
        (Halver, "_is_needless", "max(axis=0)", "min(axis=0)", check_bounds_without_climbing),
        (Search, "_settle", "<= self.lower", "<= self.closing", check_bounds_without_climbing),
    ],
)  # fmt: skip
def test_a_planted_fault_is_caught(
    no_climbing, monkeypatch, owner, name, right, wrong, check
):
    plant(monkeypatch, owner, name, right, wrong)
    if name == "halve":  # The copy has no file, so it runs as Python.
        monkeypatch.setattr(simplices, "native", lambda kernel, arguments: kernel)
    with pytest.raises(AssertionError):
        check()
