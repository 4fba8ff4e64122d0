"""Half-finished checkpoints of the kernels for folds and groups resume in every release.

If one of these tests fails, a change has broken users' files: see "Checkpoints" in
docs/architecture.md.
"""

import shutil
from pathlib import Path

import pytest

import exactloo as xl
from tests.runtime.jobs import change_estimates, law
from tests.runtime.test_recipes import chunks_run  # noqa: F401
from tests.runtime.test_released import ON_3_11

FOLDER = Path(__file__).parents[1] / "reference" / "checkpoints-of-rows"

X = [0, 0, 1, 1, 1, 2, 0, 2, 2]
Y = [0, 1, 1, 0, 1, 0, 0, 1, 0]
GROUPS = [0, 0, 1, 1, 1, 1, 0, 0, 1]
ROWS = xl.Sample.from_data(X, Y).permuted()
GROUPED = xl.Sample.from_data(X, Y, GROUPS).permuted()
THREE_LABELS = xl.Sample.from_data(X[:7], [0, 1, 2, 0, 1, 2, 0]).permuted()
UNEVEN = [([3, 1, 1, 6], [0, 2, 2]), ([6, 0, 2, 4, 5], [1, 4]), ([5, 8], [6, 7])]
COINS = xl.Histogram("random")


def null(sample, of, method="counts", **fixed):
    return law(COINS, None, of, sample, method=method, **fixed)


def moments(sample, of):
    def call(**options):
        found = xl.moments(sample, xl.Neighbors(1), of=of, **options)
        return found.mean(), found.var()

    return call


def first_ones(counts):
    return counts[0, 1]


class AtTheFirstOne:
    """A splitter of scikit-learn's would be known by its version, which will change."""

    def split(self, x, y, groups):
        cut = 1 + list(y).index(1)
        return [(range(cut, len(y)), range(cut))]


CALLS = {
    "fixed-folds": null(GROUPED, "split_mean", cv=UNEVEN),
    "score-of-folds": null(GROUPED, "split_mean", cv=UNEVEN, scoring="f1"),
    "stratified": null(THREE_LABELS, "split_mean", cv=2),
    "sequences": null(GROUPED, ("split", "loo"), "sequences", cv=2),
    "splitter": null(GROUPED, "split_mean", "sequences", cv=AtTheFirstOne()),
    "groups": null(GROUPED, "loo"),
    "groups-and-folds": null(GROUPED, "kfold_2"),
    "groups-and-bootstrap": null(GROUPED, "b632plus"),
    "groups-and-repeats": moments(GROUPED, "repeated_2_2"),
    "groups-and-function": lambda **options: dict(
        xl.statistic(GROUPED, first_ones, **options).pmf
    ),
    "moments-of-b632plus": moments(ROWS, "b632plus"),
}
OWN_CODE = {"groups-and-function", "splitter"}


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[ON_3_11] if name in OWN_CODE else []) for name in CALLS],
)
def test_a_stored_file_resumes(name, tmp_path, chunks_run, as_python, monkeypatch):  # noqa: F811
    expected = CALLS[name]()
    whole = len(chunks_run)
    chunks_run.clear()
    change_estimates(monkeypatch, "a new method", 1)
    path = shutil.copy(FOLDER / f"{name}.ckpt", tmp_path)
    assert CALLS[name](checkpoint=path) == expected
    assert 0 < len(chunks_run) < whole
