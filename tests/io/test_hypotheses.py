import pandas as pd
import pytest

from exactloo import ExactlooError, Problem
from tests.io.reading import read_hypotheses

NAMED = Problem.from_weights([[1, 1]] * 3, ["no", "yes"], points=["a", "b", "c"])
TABLE = [[0, 1, 1], [0, 0, 1]]


@pytest.mark.parametrize(
    "text",
    [
        "0,1,1\n0,0,1\n",
        "0 1  1\r\n\r\n0 0  1",
        "0,0;1,0;1,0\n0,0;0,0;1,0",
        "FALSE\tTRUE\tTRUE\nFALSE\tFALSE\tTRUE".encode("utf-16"),
        "0.000e+00 1.000e+00 1.000e+00\n0 0 1",
        "My class, second try\n\nno,YES,yes\n# a remark\nNo,no,yes",
        "C,a,b\n1,0,1\n1,0,0",
        "c,b,a,hypothesis,remarks\nyes,yes,no,h1,mine\nyes,no,no,h2",
        "V1,V2,V3\n0,1,1\n0,0,1",
        "0,1,2\n0,1,1\n0,0,1",
        ",0,1,2\n0,0,1,1\n1,0,0,1",
        "hypothesis,b,a,c\n1,1,0,1\n2,0,0,1",
        "first,0,1,1\nsecond,0,0,1",
        '"V1" "V2" "V3"\n"1" 0 1 1\n"2" 0 0 1',
        '"","V1","V2","V3"\n"1",0,1,1\n"2",0,0,1',
        ",,0,1,1\n,,0,0,1",
    ],
)
def test_layouts(saved, text):
    assert read_hypotheses(saved(text), NAMED).tolist() == TABLE


@pytest.mark.parametrize(
    ("name", "text"), [("h.json", f"{TABLE}"), ("h.toml", f"hypotheses = {TABLE}")]
)
def test_documents(saved, name, text):
    assert read_hypotheses(saved(text, name), NAMED).tolist() == TABLE


def test_a_first_row_that_could_name_the_points(saved):
    problem = Problem.zipf(2)
    assert read_hypotheses(saved("1,0\n0,1"), problem).tolist() == [[1, 0], [0, 1]]
    assert read_hypotheses(saved("hypothesis,1,0\nh,0,1"), problem).tolist() == [[1, 0]]
    with pytest.raises(
        ExactlooError, match="row 1, 0,1, may be a hypothesis or a header"
    ):
        read_hypotheses(saved("0,1\n1,1\n0,1\n0,0"), problem)


def test_one_point(saved):
    assert read_hypotheses(saved("constants\n1\n0\n"), Problem.coin()).tolist() == [
        [1],
        [0],
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,c\n", "no hypotheses"),
        ("0,1,1\n0,1", "row 2 labels 2 points, but the problem has 3"),
        ("0,1,1,0\n0,1,0,0", "row 1 labels 4 points"),
        ("7,8,9\n0,1,1", "row 1 gives point 'a' the label '7'"),
        ("no,yes,yes\nno,maybe,no", "row 2 gives point 'b' the label 'maybe'"),
        ("0,1,1\n0,,1", "row 2 gives point 'b' the label ''"),
        ("no,yes,1", "the label '1'.*throughout"),
        ("a,b,d\n0,1,1", "row 1 must name each point once"),
    ],
)
def test_bad_files(saved, text, message):
    with pytest.raises(ExactlooError, match=f"input.csv: .*{message}"):
        read_hypotheses(saved(text), NAMED)


@pytest.mark.parametrize("table", [[[0, 0], [1, 1]], [[0], [1]]])
def test_the_numbers_that_pandas_gives_the_columns_may_be_a_hypothesis(saved, table):
    problem = Problem.zipf(len(table[0]))
    with pytest.raises(ExactlooError, match="row 1, 0(,1)?, may be a hypothesis or a"):
        read_hypotheses(saved(pd.DataFrame(table).to_csv(index=False)), problem)
    assert (
        read_hypotheses(saved(pd.DataFrame(table).to_csv()), problem).tolist() == table
    )


def test_cells_that_may_be_indices_or_labels(saved):
    problem = Problem([[1, 0, 0], [0, 0, 0]], labels=[-1, 0, 1])
    assert read_hypotheses(saved("-1,+1"), problem).tolist() == [[0, 2]]
    with pytest.raises(ExactlooError, match="may be indices from 0, or the labels"):
        read_hypotheses(saved("1,1"), problem)
    for key, index in ("indices", 1), ("labels", 2):
        for path in saved(f"{key},0,1\nh,1,1"), saved(f"{key} = [[1, 1]]", "h.toml"):
            assert read_hypotheses(path, problem).tolist() == [[index, index]]
