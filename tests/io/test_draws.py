import io

import numpy as np
import pandas as pd
import pytest

from exactloo import ExactlooError
from tests.io.reading import read_draws

BOTH = ("loo", "true")


def read(content, of="loo", columns=None):
    return read_draws(
        io.BytesIO(content if isinstance(content, bytes) else content.encode()),
        of,
        columns,
    )


def npy(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        "0.25\n1\n0.25\n0.5\n",
        "\ufeff0.25\r\n\r\n1\r\n0.25\r\n0.5",
        "0,25\n1\n0,25\n0,5".encode("utf-16"),
        "error\n0.25\n1\n# half way\n0.25\n0.5",
        'loo\n"0,25"\n1\n"0,25"\n"0,5"',
        "loo\n# a remark\n0.25\n1\n0.25\n0.5",
        "25%\n100%\n25%\n50%",
        "25 %\n100 %\n25 %\n50 %",
        "1/4\n1\n1/4\n1/2",
        "0.25 1 0.25 0.5\n",
        "0.25, 1, 0.25, 0.5",
        "[0.25, 1.0, 0.25, 0.5]",
        "[\n  0.25,\n  1.0,\n  0.25,\n  0.5\n]",
        "[0.25 1.\n 0.25 0.5 ]",
        ",0\n0,0.25\n1,1\n2,0.25\n3,0.5",
        '"","x"\n"1",0.25\n"2",1\n"3",0.25\n"4",0.5',
        "run;LOO;seconds\na;0,25;3\nb;1;4\nc;0,25;\nd;0,5;1",
        '"x"\n"1" 0.25\n"2" 1\n"3" 0.25\n"4" 0.5',
        "[1] 0.25 1.00 0.25 0.50\n",
        " [1] 0.25 1.00 0.25\n [4] 0.50\n",
        "[1] 0.25\n[1] 1\n[1] 0.25\n[1] 0.5\n",
        "[[1]]\n[1] 0.25\n\n[[2]]\n[1] 1\n\n[[3]]\n[1] 0.25\n\n[[4]]\n[1] 0.5\n\n",
        "     [,1]\n[1,] 0.25\n[2,] 1.00\n[3,] 0.25\n[4,] 0.50\n",
        "     x\n1 0.25\n2 1.00\n3 0.25\n4 0.50\n",
        npy(np.array([0.25, 1, 0.25, 0.5], ">f4")),
        npy([[0.25, 1, 0.25, 0.5]]),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_one_quantity(content):
    assert read(content).tolist() == [[0.25], [1], [0.25], [0.5]]


@pytest.mark.parametrize(
    "content",
    [
        "0,0.5\n1,0.25",
        "  0  0.5\n  1  0.25",
        "0;0,5\n1;0,25",
        "true,seed,loo\n0.5,7,0\n0.25,8,1",
        "# true loo\n0.5 0\n0.25 1",
        '"true" "loo"\n"1" 0.5 0\n"2" 0.25 1',
        "[1] 0.0 0.5\n[1] 1.00 0.25\n",
        "     true loo\n[1,] 0.50   0\n[2,] 0.25   1\n",
        "     [,1] [,2]\n[1,]    0 0.50\n[2,]    1 0.25\n",
        npy(np.asfortranarray([[0, 0.5], [1, 0.25]])),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_several_quantities(saved, content):
    assert read_draws(saved(content), BOTH).tolist() == [[0, 0.5], [1, 0.25]]


def test_commas_are_decimal_marks_only_for_one_quantity():
    assert read("0,1\n0,3").tolist() == [[0.1], [0.3]]
    assert read("0,1\n0,3", BOTH).tolist() == [[0, 1], [0, 3]]
    assert read("run,loo\n0,1\n1,0").tolist() == [[1], [0]]


SCORES = pd.DataFrame(
    {
        "fit_time": [0.001, 0.002],
        "test_score": [0.25, 1],
        "Train score": [0.5, 0],
        0: [1, 0],
    }
)


@pytest.mark.parametrize(
    "options", [{}, {"index": False}, {"sep": ";", "decimal": ","}, {"sep": " "}]
)
def test_columns_are_chosen_by_heading(options):
    assert read("score\n0,25\n1,0", columns=["score"]).tolist() == [[0.25], [1]]
    text = SCORES.to_csv(**options)
    assert read(text, columns=["test_score"]).tolist() == [[0.25], [1]]
    assert read(text, BOTH, ["train score", "0"]).tolist() == [[0.5, 1], [0, 0]]


@pytest.mark.parametrize(
    ("content", "columns", "message"),
    [
        (SCORES.drop(columns=0).to_csv(), None, "--column from .*test_score"),
        (SCORES.drop(columns=0).to_csv(), ["test_scores"], "did you mean 'test_score'"),
        (SCORES.to_csv(), ["test_score", "0"], "one heading for each of loo"),
        ("0.5\n1\n", ["x"], "no header"),
        (npy([0.5]), ["x"], "no headings"),
    ],
    ids=range(5),
)
def test_bad_columns(content, columns, message):
    with pytest.raises(ExactlooError, match=message):
        read(content, columns=columns)


def test_a_npy_file_keeps_its_type():
    assert read(npy(np.float32([1 / 3]))).dtype == np.float32


def test_ten_million_draws_fit(tmp_path):
    np.save(path := tmp_path / "draws.npy", np.zeros(10**7))
    assert read_draws(path).shape == (10**7, 1)
    with path.open("ab") as file:
        file.truncate(2**28 + 1)
    with pytest.raises(ExactlooError, match="over 256 MiB"):
        read_draws(path)


@pytest.mark.parametrize(
    ("content", "of", "message"),
    [
        ("", "loo", "it is empty"),
        ("loo\n", "loo", "no draws"),
        ("[]", "loo", "no draws"),
        ("0.1\n0.1\n\nNaN\n0.2\nNaN", "loo", "row 4: loo must be a number.*'NaN'"),
        *[
            (f"{word}\n0.1\n0.2", "loo", "row 1: loo")
            for word in ("nan", "NA", "-inf", "#DIV/0!", "0.1x", "about 0.1")
        ],
        ("0.1\n0.2\noops", "loo", "row 3: loo must be a number.*'oops'"),
        ("0.1\n0.2\n0.3\nall done, bye", "loo", "row 4"),
        ('loo\n0.1\n""\n0.2', "loo", "row 3: loo is empty"),
        ('loo\n""\n0.1\n0.2', "loo", "row 2: loo is empty"),
        ("loo\noops\n0.1\n0.2", "loo", "row 2: loo must be a number"),
        ("0.1\n10-Mar", "loo", "row 2: loo is the date"),
        ("0.1\n1e400", "loo", "row 2: loo is too large"),
        ("0.1,0.2\n0.3,0.4", "loo", "row 1 has 2 columns"),
        ("0.1,0.2\n0.3\n0.1,0.2", BOTH, "row 2: true is empty"),
        ("0.1,0.2\n0.3,0.1,0.1", BOTH, "row 2 has 3 cells"),
        ("[1] 0.5 NA", "loo", "row 1: loo must be a number.*'NA'"),
        ("[1] 0.5 1\n[4] 0", "loo", r"row 2 starts at \[4\], not \[3\]"),
        (
            '[1] 0.5 1\n [ reached getOption("max.print") -- omitted 9 entries ]',
            "loo",
            "row 2.*max.print",
        ),
        ("[1] 0.5 1 0", BOTH, "a vector of 3 numbers"),
        ("train\n0.1", "loo", "row 1 has the column train where loo should be"),
        ("loo,loo\n0.1,0.2", "loo", "column loo twice"),
        (npy([0.1, np.nan]), "loo", r"row 2 \(index 1\): loo is nan"),
        (npy([]), "loo", "no draws"),
        (npy([1j]), "loo", "real numbers"),
        (npy([None]), "loo", "not a .npy file of plain numbers"),
        (npy([0.1, 0.2])[:-1], "loo", "not a .npy file"),
        (npy([0.1]) * 2, "loo", "more follows"),
        (npy(np.zeros((2, 5))), BOTH, r"shape is \(2, 5\)"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_bad_draws(content, of, message):
    with pytest.raises(ExactlooError, match=f"standard input: .*{message}"):
        read(content, of)


@pytest.mark.parametrize(
    "draws", ["0.25\n1\n0.5\n", "loo\n0.25\n1\n0.5\n", "[1] 0.25 1.00\n[3] 0.50\n"]
)
@pytest.mark.parametrize(
    "line",
    [
        "Error in fit(): 900 of 1000 runs failed",
        "Killed",
        "My draws, 3 of them",
        '[1] "starting"',
    ],
)
def test_a_line_above_the_draws_is_refused_unless_it_is_a_comment(line, draws):
    with pytest.raises(ExactlooError, match="row 1.*may report a failure") as caught:
        read(f"{line}\n{draws}")
    assert line in str(caught.value)
    assert read(f"# {line}\n{draws}").tolist() == [[0.25], [1], [0.5]]


@pytest.mark.parametrize("heading", ["0", "Mean score"])
def test_a_header_in_doubt_is_taken_once_it_is_named(heading):
    text = pd.Series([0.25, 1, 0.5], name=heading).to_csv(index=False)
    with pytest.raises(ExactlooError, match="row 1.*--column"):
        read(text)
    assert read(text, columns=[heading]).tolist() == [[0.25], [1], [0.5]]


def test_several_vectors_are_not_run_together():
    with pytest.raises(ExactlooError, match="a vector of 2 numbers"):
        read("[1] 0.00 0.25\n[1] 1.0 0.5")


@pytest.mark.parametrize("word", ["failed", "killed", "timeout"])
def test_a_failure_is_no_header(saved, word):
    with pytest.raises(ExactlooError, match=word):
        read_draws(saved(f"{word}\n0.5\n1\n"))
