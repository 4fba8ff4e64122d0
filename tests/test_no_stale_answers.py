"""A learner that is used again, or a checkpoint that is resumed, answers for today."""

import importlib
import math
import os
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numba
import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

import exactloo as xl
from exactloo.base.one_call import one_call
from exactloo.methods.shared import enumeration
from tests.runtime.jobs import PROBLEM, SLOW_RULES, law

pytestmark = [pytest.mark.usefixtures("as_python"), SLOW_RULES]
RELEASED = Path(__file__).parent / "reference" / "checkpoints-version-2-own-code"
ON_3_11 = pytest.mark.skipif(
    sys.version_info[:2] != (3, 11), reason="a learner is known by its bytecode"
)

# For each place that a setting may come from: how code reads it, and how it is changed.
SOURCES = {
    "global": ("LEAD", "own.LEAD = {}"),
    "array": ("TABLE[0]", "own.TABLE[0] = {}"),
    "helper": ("helper()", "exec('def helper(): return {}', vars(own))"),
    "class attribute": ("Settings.lead", "own.Settings.lead = {}"),
    "module attribute": ("config.LEAD", "own.config.LEAD = {}"),
    "helper in a module": ("config.lead()", "own.config.LEAD = {}"),
    "module as an argument": ("lead_of(config)", "own.config.LEAD = {}"),
    "relative import": ("imported()", "own.config.LEAD = {}"),
    "module by name": ("sys.modules['mine.config'].LEAD", "own.config.LEAD = {}"),
    "global by name": ("globals()['LEAD']", "own.LEAD = {}"),
    "installed module": ("math.lead", "math.lead = {}"),
    "environment": ("int(os.environ['OWN_LEAD'])", "os.environ['OWN_LEAD'] = '{}'"),
    "computed variable": ("int(variable('LEAD'))", "os.environ['OWN_LEAD'] = '{}'"),
    "file": ("int(FILE.read_text())", "own.FILE.write_text('{}')"),
    "file in a folder": ("int(in_folder('lead.txt'))", "own.FILE.write_text('{}')"),
}
MODULE = """
import math, os, sys
from pathlib import Path
import numpy as np
from . import config

LEAD = 0
TABLE = np.zeros(1, int)
FILE = Path(__file__).with_name("lead.txt")

class Settings:
    lead = 0

def helper():
    return 0

def lead_of(module):
    return module.LEAD

def imported():
    from .config import LEAD
    return LEAD

def variable(name):
    return os.getenv(f"OWN_{{name}}")

def in_folder(name):
    return (Path(__file__).parent / name).read_text()

def lead():
    return {}

def by_counts(counts, x):
    return int(counts[x, 1] > counts[x, 0] + lead())

def by_sequence(xs, ys, x):
    return int(2 * ys[xs == x].sum() > (xs == x).sum() + lead())

def rarely(counts, x):
    return lead() > 0 if counts[0, 0] == 12 and x == 0 else 0

def blurred(rows):
    return rows * (lead() == 0)
"""


@pytest.fixture
def written(tmp_path, monkeypatch):
    """Makes and imports a user's module whose `lead()` is this expression."""

    def write(expression):
        (package := tmp_path / "mine").mkdir()
        (package / "__init__.py").touch()
        (package / "config.py").write_text("LEAD = 0\ndef lead(): return LEAD\n")
        (package / "lead.txt").write_text("0")
        (package / "own.py").write_text(MODULE.format(expression))
        monkeypatch.syspath_prepend(tmp_path)
        return importlib.import_module("mine.own")

    monkeypatch.setenv("OWN_LEAD", "0")
    monkeypatch.setattr(math, "lead", 0, raising=False)
    yield write
    for name in "mine", "mine.config", "mine.own":
        sys.modules.pop(name, None)


@pytest.fixture(scope="module")
def pool():
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        pool.submit(int).result()  # It starts now, with today's environment.
        yield pool


def change(own, source, lead):
    exec(SOURCES[source][1].format(lead), {"own": own, "os": os, "math": math})


def pipeline(own):
    steps = FunctionTransformer(own.blurred), DecisionTreeClassifier(random_state=0)
    return xl.Sklearn(make_pipeline(*steps), symmetric=True)


def with_lead(lead, m=3):
    return law(
        xl.CountRule(lambda counts, x: int(counts[x, 1] > counts[x, 0] + lead)), m
    )()


@pytest.mark.parametrize("source", SOURCES)
def test_a_rule_that_is_used_again(source, written):
    own = written(SOURCES[source][0])
    calls = (
        law(xl.CountRule(own.by_counts), 3),
        law(xl.SequenceRule(own.by_sequence), 3),
    )
    for lead in 0, 1, 0:
        change(own, source, lead)
        assert [call() for call in calls] == [with_lead(lead)] * 2


@pytest.mark.parametrize("source", ["global", "helper", "environment", "file"])
def test_an_estimator_that_is_used_again(source, written):
    own = written(SOURCES[source][0])
    learner = pipeline(own)
    assert law(learner, 2)() != law(xl.Majority(), 2)()
    assert learner.predict([[2, 0], [0, 1]]) == [[1, 0], [0, 1]]
    change(own, source, 1)
    assert learner.predict([[2, 0], [0, 1]]) == [[1, 0], [1, 0]]
    assert law(learner, 2)() == law(xl.Majority(), 2)()


def test_verify_asks_the_learner_again(written):
    own = written("LEAD")
    learners = xl.CountRule(own.by_counts), pipeline(own)
    results = [xl.distribution(PROBLEM, learner, 3) for learner in learners]
    own.LEAD = 1
    assert not any(xl.verify(result).passed for result in results)


def test_a_learner_keeps_its_own_estimator_and_features():
    model = KNeighborsClassifier(1)
    features = np.array([[0], [1]])
    learner = xl.Sklearn(model, features)
    expected = law(learner, 2)()
    model.set_params(n_neighbors=9)
    features[:] = 0
    assert law(learner, 2)() == expected
    assert repr(learner) == "Sklearn(KNeighborsClassifier(n_neighbors=1))"


def test_only_the_requests_of_one_call_share_their_fits():
    fits = []

    class Counted(DummyClassifier):
        def fit(self, x, y):
            fits.append(y)
            return super().fit(x, y)

    def count(call):
        fits.clear()
        call()
        return len(fits)

    once = law(xl.Sklearn(Counted(), symmetric=True), 3)
    twice = one_call(lambda: [xl.simulate(*arguments, draws=9, seed=0) for _ in "12"])
    arguments = PROBLEM, xl.Sklearn(Counted(), symmetric=True), 3
    assert count(once) == count(once) > 0
    assert count(twice) == count(partial(xl.simulate, *arguments, draws=9, seed=0))


def test_the_rows_of_a_table_share_their_fits(monkeypatch):
    fits = []
    fit = DummyClassifier.fit
    monkeypatch.setattr(DummyClassifier, "fit", lambda *given: fits.append(fit(*given)))
    learner = xl.Sklearn(DummyClassifier(), symmetric=True)
    xl.table(xl.Problem.coin(), learner, [4], "mean(loo)")
    alone = len(fits)
    xl.table([xl.Problem.coin(), xl.Problem.coin("1/3")], learner, [4], "mean(loo)")
    assert len(fits) == 2 * alone


@pytest.fixture
def in_chunks(monkeypatch):
    monkeypatch.setattr(enumeration, "chunks_for", lambda nanoseconds: 2)


@pytest.mark.parametrize(
    "source",
    ["global", "array", "helper", "class attribute", "helper in a module", "file"],
)
def test_a_worker_follows_a_change(source, written, pool, in_chunks):
    own = written(SOURCES[source][0])
    call = law(xl.CountRule(own.by_counts), 3)
    for lead in 0, 1, 0:
        change(own, source, lead)
        assert call(executor=pool) == with_lead(lead)


def test_so_does_a_compiled_helper_on_a_worker(written, pool, in_chunks):
    own = written("compiled()")
    own.compiled = numba.njit(eval("lambda: LEAD", vars(own)))
    call = law(xl.CountRule(own.by_counts), 3)
    for own.LEAD in 0, 1:
        assert call(executor=pool) == with_lead(own.LEAD)


def test_a_worker_fits_afresh_for_each_call(written, pool, in_chunks):
    own = written(SOURCES["file"][0])
    call = law(pipeline(own), 2)
    assert call(executor=pool) == call()
    change(own, "file", 1)
    assert call(executor=pool) == law(xl.Majority(), 2)()


@pytest.mark.parametrize(
    ("source", "named"),
    [
        ("environment", "variable OWN_LEAD"),
        ("installed module", "math.lead"),
        ("relative import", "mine.config.LEAD"),
    ],
)
def test_a_worker_that_would_read_another_value_refuses(
    source, named, written, pool, in_chunks
):
    own = written(SOURCES[source][0])
    with pytest.raises(xl.ExactlooError, match=f"{named}, which has another value"):
        law(xl.CountRule(own.by_counts), 3)(executor=pool)


def assert_refused(call, path, reason="belongs to another learner"):
    before = path.read_bytes()
    with pytest.raises(xl.ExactlooError, match=reason):
        call(checkpoint=path)
    assert path.read_bytes() == before


@pytest.mark.parametrize("source", SOURCES)
def test_a_checkpoint_sees_a_change_that_one_training_set_shows(
    source, written, tmp_path
):
    own = written(SOURCES[source][0])
    path = tmp_path / "job.ckpt"
    call = law(xl.CountRule(own.rarely), 12, "train")
    change(own, source, 0)
    expected = call(checkpoint=path)
    assert call(checkpoint=path) == expected
    change(own, source, 1)
    assert call() != expected
    assert_refused(call, path)


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("int(in_folder('txt.dael'[::-1]))", "a file that it reads has changed"),
        ("os.stat(FILE).st_size - 1", "it gives other answers"),
    ],
)
@pytest.mark.parametrize("kind", ["estimator", "statistic", "member"])
def test_a_checkpoint_sees_what_no_word_names(
    expression, reason, kind, written, tmp_path
):
    own = written(expression)
    path = tmp_path / "job.ckpt"
    members = {"a": xl.Majority(), "b": xl.CountRule(own.by_counts)}
    call = {
        "estimator": law(pipeline(own), 3, "train"),
        "statistic": partial(xl.statistic, PROBLEM, lambda counts: own.lead(), 3),
        "member": law(members, 3, "b.loo"),
    }[kind]
    assert call(checkpoint=path) == call(checkpoint=path)
    own.FILE.write_text("10")
    assert_refused(call, path, reason)


def test_a_log_and_other_variables_may_change(written, tmp_path, monkeypatch):
    own = written("int(os.environ['OWN_LEAD']) + logged()")
    exec(
        "def logged():\n with open(FILE, 'a') as log: return log.write('.') - 1",
        vars(own),
    )
    call = partial(law(xl.CountRule(own.by_counts), 3), checkpoint=tmp_path / "job")
    assert call() == with_lead(0)
    monkeypatch.setenv("JOB_NUMBER", "2")
    assert call() == with_lead(0)


# Stored files of these very calls. Only "recorded" has a record of what its learner
# reads, which every later release must find again.


def plain_vote(counts, x):
    return int(counts[x, 1] > counts[x, 0])


def vote_by_environment(counts, x):
    return int(counts[x, 1] > counts[x, 0] + int(os.environ.get("OWN_LEAD", "0")))


class Weighted:
    """Predicts the label that has the greatest weight."""

    def __init__(self, class_weight):
        self.class_weight = class_weight

    def get_params(self, deep=True):
        return {"class_weight": self.class_weight}

    def fit(self, rows, ys):
        self.label = max(ys, key=lambda y: self.class_weight.get(y, 1))

    def predict(self, rows):
        return [self.label] * len(rows)


def weighted(weights):
    problem = xl.Problem.from_weights([[2, 1], [1, 3]], [1, 2])
    return law(xl.Sklearn(Weighted(weights), symmetric=True), 3, problem=problem)


RELEASED_CALLS = {
    "rule": law(xl.CountRule(plain_vote), 3),
    "weights-by-label": weighted({2: 10}),
    "recorded": law(xl.CountRule(vote_by_environment), 4),
    "environment": law(xl.CountRule(vote_by_environment), 3),
    "weights-by-index": weighted({0: 1, 1: 10}),
}


@ON_3_11
@pytest.mark.parametrize("name", ["rule", "weights-by-label", "recorded"])
def test_a_released_checkpoint_resumes(name, tmp_path):
    path = shutil.copy(RELEASED / f"{name}.ckpt", tmp_path)
    assert RELEASED_CALLS[name](checkpoint=path) == RELEASED_CALLS[name]()


@ON_3_11
@pytest.mark.parametrize(
    ("name", "reason"),
    [("environment", "did not record those"), ("weights-by-index", "for indices")],
)
def test_one_that_may_be_of_another_learner_is_refused(name, reason, tmp_path):
    path = Path(shutil.copy(RELEASED / f"{name}.ckpt", tmp_path))
    assert_refused(RELEASED_CALLS[name], path, reason)
