from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

import exactloo as xl


@pytest.mark.parametrize(
    "tenth",
    [
        0.1,
        "0.1",
        "10%",
        " 1/10 ",
        "1e-1",
        Decimal("0.1"),
        Fraction(1, 10),
        np.float32(0.1),
    ],
)
def test_a_number_means_what_its_writer_meant(tenth):
    assert xl.Problem([[tenth] * 2] * 5).joint == ((Fraction(1, 10),) * 2,) * 5


def test_float_thirds():
    assert xl.Problem(np.full((1, 3), 1 / 3)) == xl.Problem.from_weights([[7, 7, 7]])


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_dirichlet_draw_is_normalised_and_the_view_says_so(dtype):
    problem = xl.Problem(
        np.random.default_rng(2).dirichlet(np.ones(6)).reshape(3, 2).astype(dtype)
    )
    assert sum(map(sum, problem.joint)) == 1
    assert "normalised" in repr(problem)


def test_the_notebook_view_of_a_long_problem_reads_only_its_ends():
    problem = xl.Problem.from_weights([[x, 1] for x in range(100)])
    view = problem._repr_html_()
    assert "<td>99</td><td>99/5050</td><td>1/5050</td>" in view
    assert ("<td>50</td>" in view, "joint" in vars(problem)) == (False, False)


def test_zipf():
    assert xl.Problem.zipf(3).weights == ((6, 2), (3, 3), (2, 6))
    assert "rounded to floats" in repr(xl.Problem.zipf(3, 0.5))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: xl.Problem([[0.25, 75]]), "sum to 75.25, not 1.*from_weights"),
        (
            lambda: xl.Problem([[0.5, 0.5000383]]),
            "sum to 1.0000383, not 1.*from_weights",
        ),
        (lambda: xl.Problem([[1.5, -0.5]]), r"joint\[0\]\[1\] is negative"),
        (
            lambda: xl.Problem([[float("nan"), 1]]),
            r"joint\[0\]\[0\] must be a finite number",
        ),
        (lambda: xl.Problem([["half", 1]]), r"joint\[0\]\[0\] must be a number"),
        (lambda: xl.Problem([["1/0", 1]]), "divides by zero"),
        (lambda: xl.Problem([["1e99999", 1]]), "more than 10,000 digits"),
        (lambda: xl.Problem([0.5, 0.5]), r"joint\[0\] must be a list"),
        (lambda: xl.Problem([[0.5, 0.25], [0.25]]), r"joint\[1\] has 1 label"),
        (lambda: xl.Problem([[1]]), "two or more labels"),
        (lambda: xl.Problem([]), "joint is empty"),
        (lambda: xl.Problem([[1, 0]], labels="ab"), "labels must be a list"),
        (lambda: xl.Problem([[1, 0]], labels=["a", "a"]), "must all differ"),
        (lambda: xl.Problem.from_weights([[0, 0]]), "all zero"),
        (lambda: xl.Problem.coin(2), "p must be from 0 to 1"),
        (lambda: xl.Problem.zipf(0), "points must be at least 1"),
        (lambda: xl.ERM([[0, 1], [0]]), r"hypotheses\[1\] labels 1 point"),
        (lambda: xl.ERM([[-1, 1]]), r"hypotheses\[0\]\[0\] is -1"),
        (lambda: xl.ERM([]), "hypotheses is empty"),
        (lambda: xl.Majority("frist"), "did you mean 'first'"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(xl.ExactlooError, match=message):
        make()


def test_rows_given_to_a_constructor_are_sent_to_from_data():
    with pytest.raises(xl.ExactlooError, match=r"from_data\(x, y\)"):
        xl.Sample([[1, 2, 0], [3, 4, 0], [5, 6, 1]], [0, 1, 1])


def test_a_learner_by_name_is_told_where_names_work():
    with pytest.raises(xl.ExactlooError, match="only table and the commands"):
        xl.distribution(xl.Problem.coin(), "majority", 3)
