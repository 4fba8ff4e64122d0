"""A checkpoint whose writer did not prove users' rules resumes only if they are proved."""

import math

import pytest

import exactloo as xl
from exactloo.api import run

PROBLEM = xl.Problem.from_weights([[4, 1], [1, 4]])


def vote(counts, x):
    return counts[x, 1] > counts[x, 0]


def unlisted(counts, x):
    return math.erf(counts[x, 1] - counts[x, 0]) > 0


def drawn(rule, path):
    learner = xl.CountRule(rule)
    return xl.simulate(PROBLEM, learner, 4, draws=9, seed=1, checkpoint=path).tolist()


def drawn_without_proof(rule, path):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(run, "_PROVED", "other")
        return drawn(rule, path)


def test_a_proved_rule_resumes(tmp_path):
    assert drawn_without_proof(vote, tmp_path / "job") == drawn(vote, tmp_path / "job")


def test_another_is_refused_and_kept(tmp_path):
    path = tmp_path / "job"
    drawn_without_proof(unlisted, path)
    before = path.read_bytes()
    with pytest.raises(xl.ExactlooError, match="may be wrong.*math.erf in line"):
        drawn(unlisted, path)
    assert path.read_bytes() == before


def test_todays_checkpoint_of_it_resumes(tmp_path):
    assert drawn(unlisted, tmp_path / "job") == drawn(unlisted, tmp_path / "job")
