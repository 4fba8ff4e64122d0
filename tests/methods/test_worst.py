"""The proof of an upper bound, step by step, and with faults planted in it."""

import inspect
import math
import random
from fractions import Fraction as F

import numpy as np
import pytest

import exactloo as xl
from exactloo.arithmetic.forms import Form, count_vectors, ranks_of
from exactloo.base.column import Column, integers
from exactloo.methods.worst import climbing, means, simplices
from exactloo.methods.worst.search import Search
from exactloo.methods.worst.simplices import Halver


def random_form(degree, cells, seed, denominator=21):
    """Its Bernstein coefficients have both signs, and few are binary fractions."""
    draw = random.Random(seed)
    vectors = count_vectors(degree, cells).T.tolist()
    numerators = [orders_of(vector) * draw.randint(-50, 50) for vector in vectors]
    return Form(degree, cells, integers(numerators), denominator)


def peaked_form(degree, seed):
    """On two points and two labels. An odd seed makes it symmetric in the points."""
    form = random_form(degree, 4, seed)
    if seed % 2:
        swapped = ranks_of(form.vectors[[2, 3, 0, 1]], degree)
        form = Form(degree, 4, form.numerators + form.numerators[swapped], 21)
    # Low corners keep the peak away from them.
    form.numerators[form.vectors.max(axis=0) == degree] = -100
    return form


def search_of(form, nanoseconds=math.inf):
    return Search(form, (2, 2), F(1, 1000), nanoseconds, lambda share: None)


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


def test_lines_of_one_length_may_fill_several_blocks(monkeypatch):
    monkeypatch.setattr(simplices, "_BLOCK", 4)
    check_rounding()


@pytest.mark.parametrize("sign", [1, -1])
def test_the_largest_coefficients_do_not_overflow(sign):
    form = Form(2, 2, sign * integers([1022, 2 * 1023, 1021]), 1)
    assert all(0 <= excess <= 26 for excess in excesses(form, (1, 2), 0))


def test_an_edge_is_halved_only_while_its_middle_is_exact():
    halver = Halver(random_form(2, 2, 0), (1, 2))
    simplex = halver.whole
    for _ in range(44):
        simplex, _ = halver.halves(simplex._replace(top=1))
    assert simplex.corners.tolist() == [[2**44, 0], [2**44 - 1, 1]]
    assert halver.halves(simplex._replace(top=1)) is None


def test_one_coefficient_breaks_a_symmetry():
    form = peaked_form(8, 1)
    assert Halver(form, (2, 2))._walls.size
    for place in range(9):
        numerators = form.numerators.copy()
        numerators[place] += 1
        assert not Halver(Form(8, 4, numerators, 21), (2, 2))._walls.size


def test_a_simplex_is_dropped_only_if_none_of_it_is_before_a_wall():
    halver = Halver(peaked_form(5, 1), (2, 2))
    half = 2**43
    corners = half * np.array([[0, 0, 2, 0], [0, 0, 0, 2], [1, 0, 1, 0], [0, 1, 0, 1]])
    assert halver._is_needless(corners)
    corners[2] = half + 1, 0, half - 1, 0
    assert not halver._is_needless(corners)


def test_the_bound_needs_no_good_problem(no_climbing):
    check_bounds_without_climbing()


@pytest.mark.parametrize("seed", range(8))
def test_random_forms_stay_under_their_bound(no_climbing, seed):
    form = peaked_form(5, seed)
    search = search_of(form)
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


@pytest.mark.parametrize(
    ("waiting", "descent"),
    [(10**8, 10**8), (0, 10**8), (0, 6000)],
    ids=["best first", "depth first", "out of room"],
)
def test_the_bound_holds_wherever_the_search_stops(monkeypatch, waiting, descent):
    """Nothing is climbed here, so only the simplices keep the bound above the peak."""
    forms = [peaked_form(5, seed) for seed in range(8)]
    peaks = [search_of(form).bracket() for form in forms]
    monkeypatch.setattr(Search, "_climb", lambda self, start: None)
    monkeypatch.setattr("exactloo.methods.worst.search.WAITING_BYTES", waiting)
    monkeypatch.setattr("exactloo.methods.worst.search.DESCENT_BYTES", descent)
    for form, peak in zip(forms, peaks, strict=True):
        for microseconds in 0, 50, 100, 200, 400, 800, 1600, 6400:
            assert search_of(form, 1000 * microseconds).bracket().upper >= peak.lower
        # A lower end just short of the peak lets the gap close, over a tight bound.
        search = search_of(form)
        search._adopt(peak.weights, peak.lower - abs(peak.lower) / 2000)
        assert search.bracket().upper >= peak.lower


def test_slices_of_the_outcomes_add_up(as_python, monkeypatch):
    arguments = xl.ERM.thresholds(2), 2, 7
    whole = xl.worst_case(*arguments)
    monkeypatch.setattr(means, "_NUMBERS_AT_ONCE", 0)
    assert xl.worst_case(*arguments) == whole


def test_slices_may_differ_in_their_denominators():
    """As those of an F1 score do."""
    masses = Column(integers([1, 1]), 1)
    listing = means.Listing(count_vectors(1, 2), np.arange(2), masses, None)
    total = means._Sum(listing, 1)
    total.add(np.array([0]), Column(integers([1]), 4))
    total.add(np.array([1]), Column(integers([1]), 6))
    form = total.times(F(1))
    assert (form.at([1, 0]), form.at([0, 1])) == (F(1, 4), F(1, 6))


def test_a_small_peak_that_is_found_late_gets_its_own_gap(monkeypatch):
    """The form is 0 at both corners and mostly below, with a peak of about 2.5e-5."""
    monkeypatch.setattr("exactloo.methods.worst.search._ZERO_PATIENCE", 0)
    p = Form(1, 2, integers([1, 0]), 1)
    q = Form(1, 2, integers([0, 1]), 1)
    offset = Form(1, 2, integers([5, -2]), 7)
    form = p * q * (Form(0, 2, integers([1]), 8000) - offset * offset)
    climb = Search._climb

    def only_at_the_end(self, start):
        if not self.waiting and self.settled:
            climb(self, start)

    monkeypatch.setattr(Search, "_climb", only_at_the_end)
    bracket = Search(form, (1, 2), F(1, 100), math.inf, lambda share: None).bracket()
    assert bracket.is_closed
    assert form.at([2, 5]) <= bracket.upper <= bracket.lower * F(101, 100)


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
