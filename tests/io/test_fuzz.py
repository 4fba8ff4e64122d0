"""Whatever a file holds, reading it gives a sound result or an ExactlooError."""

import io
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from exactloo import ExactlooError, Problem
from tests.io.reading import read_draws, read_hypotheses

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)

PIECES = [
    *",;\t| \n\r\"'#%/.-+=[]{}:e0123\0\x0b\ufeff\u00a0\u2028é²٣",
    *[
        "point",
        "label",
        "weight",
        "loo",
        "nan",
        "null",
        "true",
        "1e999",
        "1e-999",
        "10-Mar",
        "1,234",
        '""',
        "# ",
    ],
]
ANYTHING = st.sampled_from([piece.encode() for piece in PIECES]) | st.binary(max_size=3)


@st.composite
def damaged(draw, content):
    content = content if isinstance(content, bytes) else content.encode()
    for _ in range(draw(st.integers(1, 4))):
        start = draw(st.integers(0, len(content)))
        stop = start + draw(st.sampled_from([0, 0, 1, 2, 5, 1000]))
        content = content[:start] + draw(ANYTHING) + content[stop:]
    return content


@pytest.mark.parametrize(
    ("name", "sample"),
    [
        ("p.csv", "point,label,weight\n0,a,3\n0,b,1/2\n1,a,0.5\n"),
        ("p.csv", "Title\n;0;1\na;0,5;10%\nb;2/5;\n"),
        (
            "p.csv",
            '"x" "y" "Freq"\n"1" "a" "no" 3\n"2" "a" "yes" 1\n"3" "Sum" "no" 3\n',
        ),
        ("p.csv", "x,0,1,All\n1,2,1,3\n2,0,1,1\nAll,2,2,4\n"),
        ("p.csv", ",x,z,y,n\n0,1,a,0,1\n1,2,a,1,2\n"),
        ("p.toml", 'labels = ["a", 1]\nweights = [[1, 0.5], ["1/3", 2]]'),
        ("p.json", '{"weights": {"a": {"0": 1, "1": 2.5}}}'),
        (
            "p.json",
            '[{"point": 0, "label": 0, "weight": 1}, {"point": 0, "label": 1, "weight": 1}]',
        ),
    ],
)
@seeded
@given(data=st.data())
def test_problems(saved, name, sample, data):
    with suppress(ExactlooError):
        problem = Problem.read(saved(data.draw(damaged(sample)), name))
        assert problem == Problem(problem.joint, problem.labels, points=problem.points)
        assert repr(problem).encode()


@seeded
@given(data=st.data(), features=st.sampled_from([None, ["x"], ["z", "x"]]))
def test_raw_data(saved, data, features):
    with suppress(ExactlooError):
        problem = Problem.read(
            saved(data.draw(damaged(",x,z,y\n0,1,a,no\n1,2.5,b,yes\n"))), "y", features
        )
        assert problem == Problem(problem.joint, problem.labels, points=problem.points)


@pytest.mark.parametrize(
    ("name", "sample"),
    [
        ("h.csv", "0,1\n1,1\n"),
        ("h.csv", "name;1;0\nh;0;1\n"),
        ("h.json", "[[0, 1], [1, 1]]"),
    ],
)
@seeded
@given(data=st.data())
def test_hypotheses(saved, name, sample, data):
    with suppress(ExactlooError):
        table = read_hypotheses(
            saved(data.draw(damaged(sample)), name), Problem.zipf(2)
        )
        assert table.shape[1] == 2
        assert set(table.flat) <= {0, 1}


np.save(NPY := io.BytesIO(), np.eye(2))


@pytest.mark.parametrize(
    ("of", "columns"), [(["loo"], None), (["loo", "true"], None), (["loo"], ["true"])]
)
@pytest.mark.parametrize(
    "sample",
    [
        "0,5\n1\n0,25\n",
        ",loo,true\n0,0.5,1/3\n1,1,10%\n",
        "[0.5, 1]",
        "[1] 0.5 1\n[3] 0\n",
        NPY.getvalue(),
    ],
    ids=range(5),
)
@seeded
@given(data=st.data())
def test_draws(sample, of, columns, data):
    with suppress(ExactlooError):
        draws = read_draws(io.BytesIO(data.draw(damaged(sample))), of, columns)
        assert len(draws) > 0
        assert draws.shape[1] == len(of)
        assert np.isfinite(draws).all()
