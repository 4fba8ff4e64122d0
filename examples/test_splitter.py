"""A test of a stratified splitter against an exact distribution. Run it with pytest.

It needs only reference/stratified.csv, NumPy and scikit-learn.
"""

import csv
from pathlib import Path

import numpy as np
import pytest
from sklearn.model_selection import BaseCrossValidator, StratifiedKFold

TABLE = Path(__file__).parents[1] / "reference" / "stratified.csv"
M = 6
DRAWS = 1000


def exact_pmf() -> np.ndarray:
    """The probability of each number of mistakes, from 0 to M."""
    case = ("zipf:points=2", "histogram", M)
    pmf = np.zeros(M + 1)
    with TABLE.open(newline="") as file:
        for row in csv.DictReader(file):
            if (row["problem"], row["learner"], int(row["m"])) == case:
                mistakes = round(M * float(row["value_decimal"]))
                pmf[mistakes] += float(row["pmf(stratified_3)_decimal"])
    return pmf


def mistakes_of(splitter: BaseCrossValidator, x: np.ndarray, y: np.ndarray) -> int:
    """Cross-validate the histogram rule, whose ties go to label 0."""
    mistakes = 0
    for train, test in splitter.split(x[:, np.newaxis], y):
        votes = np.zeros((2, 2))  # [point, label]
        np.add.at(votes, (x[train], y[train]), 1)
        predicted = votes.argmax(axis=1)
        mistakes += np.sum(predicted[x[test]] != y[test])
    return mistakes


def check_splitter(splitter: BaseCrossValidator) -> None:
    """Each number of mistakes must be within 4 standard errors of its due frequency."""
    rng = np.random.default_rng(0)
    counts = np.zeros(M + 1)
    for _ in range(DRAWS):
        y = rng.integers(2, size=M)
        x = np.where(rng.random(M) < 2 / 3, y, 1 - y)  # This is zipf:points=2.
        counts[mistakes_of(splitter, x, y)] += 1
    pmf = exact_pmf()
    standard_errors = np.sqrt(pmf * (1 - pmf) / DRAWS)
    assert np.all(np.abs(counts / DRAWS - pmf) <= 4 * standard_errors)


# A sample may have fewer than 3 examples of a label.
@pytest.mark.filterwarnings("ignore:The least populated class")
def test_stratified_k_fold() -> None:
    check_splitter(StratifiedKFold(3, shuffle=True, random_state=0))
