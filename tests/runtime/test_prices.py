"""The price list picks the arithmetic, unless a recipe has picked it before."""

import pickle

import pytest

import exactloo as xl
from exactloo.model.request import Request
from exactloo.runtime import prices
from exactloo.runtime.checkpoint import CannotResume
from exactloo.runtime.method import Method
from exactloo.runtime.prices import Work, cost_of

SMALL = Work(1, {prices.STEP: 1000})
LARGE = Work(1, {prices.STEP: 10**9})


class Toy(Method):
    name = "toy"
    layout = 2

    def work(self):
        return LARGE

    def run(self, runner):
        pytest.fail("planning runs nothing")

    def recipe(self):
        return {**super().recipe(), "arithmetic": self.arithmetic_name}


def request(exact=True):
    return Request.checked(xl.Problem.coin(), xl.Majority(), 4, "true", exact=exact)


@pytest.mark.parametrize(
    ("work", "stored", "compiles"),
    [
        (SMALL, None, False),
        (LARGE, None, True),
        (SMALL, True, True),
        (LARGE, False, False),
        (SMALL._replace(patience=0), None, True),
        (SMALL._replace(can_interpret=False), False, True),
        (LARGE._replace(can_compile=False), True, False),
    ],
)
@pytest.mark.parametrize("exact", [True, False])
def test_what_is_compiled(work, stored, compiles, exact):
    assert cost_of(work, exact, stored).compiles == compiles


def test_only_the_kernels_are_repeated_in_each_pass():
    def nanoseconds(work, bits):
        return cost_of(work._replace(bits=bits), exact=True).nanoseconds

    one_pass = nanoseconds(LARGE, 100)
    assert nanoseconds(LARGE, 600) == 3 * one_pass
    assert nanoseconds(LARGE.plus(nanoseconds=7), 600) == 3 * one_pass + 7


def test_a_count_may_exceed_any_float():
    cost = cost_of(Work(1, {prices.STEP: 10**400}), exact=False)
    assert cost.nanoseconds == 10**400
    assert not cost.is_possible


@pytest.mark.parametrize(
    ("exact", "planned", "stored"),
    [(True, "residues", "rationals"), (False, "compiled floats", "floats")],
)
def test_a_method_decides_as_its_recipe_says(exact, planned, stored):
    today = Toy(request(exact)).recipe()
    assert today == {"kernel": "toy", "layout": 2, "arithmetic": planned}
    recipe = {"kernel": "toy", "layout": 1, "arithmetic": stored}
    resumed = Toy(request(exact), recipe)
    assert resumed.recipe() == recipe
    assert pickle.loads(pickle.dumps(resumed)).recipe() == recipe


def test_a_later_layout_is_refused():
    with pytest.raises(CannotResume, match="only a later exactloo knows"):
        Toy(request(), {"kernel": "toy", "layout": 3})
