import os
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import pytest

from exactloo.base.fingerprint import fingerprint

SCRIPT = """
import dataclasses, enum, functools, math
import numpy as np

LEAD, NAMES, TABLE, NESTED = 1, {"a", "b", "c"}, np.array([[1, 2], [3, 4]]), (1, (2, 3))
SETTINGS, shape = {"k": [3]}, "not read"

class Side(enum.Enum):
    LEFT = 5

@dataclasses.dataclass
class Model:
    weight: float
    bias = 6
    def score(self, n): return n * self.weight + self.bias
    @property
    def double(self): return 7
    @staticmethod
    def fixed(): return 8

@functools.cache
def helper(n): return 9 if n < 1 else helper(n - 1)

def maker(held):
    def rule(counts, x, default= 10, *, keyword= 11):
        from math import floor
        inner = lambda: SETTINGS["k"][0] + 12
        data = LEAD, NAMES, TABLE.shape, NESTED, Side.LEFT, held, x in {"p", "q"}
        return data, score, helper, inner, part, math.ceil
    return rule

score, part = Model(0.5).score, functools.partial(max, 13)
rule = maker(14)
"""


def digest(script, **names):
    names["__name__"] = "__main__"
    exec(script, names)
    return fingerprint(names["rule"])


@pytest.mark.parametrize(
    "edit",
    [
        *(f" {number}| {number + 20}" for number in range(5, 14)),
        "(14)|(15)",
        "= 1, {|= 1.0, {",
        '"b"|"d"',
        '"q"|"r"',
        "[3, 4]|[3, 5]",
        "[[1, 2], [3, 4]]|[1, 2, 3, 4]",
        "(1, (2, 3))|((1, 2), 3)",
        "[3]}|[4]}",
        "0.5|0.25",
        "n * self|n + self",
        "max|min",
        "ceil|floor",
    ],
)
def test_any_edit_of_what_a_rule_reads_shows(edit):
    old, new = edit.split("|")
    assert digest(SCRIPT.replace(old, new)) != digest(SCRIPT)


def test_other_edits_do_not():
    assert digest("# A remark.\n\n" + SCRIPT.replace("not read", "changed")) == digest(
        SCRIPT
    )


def test_runs_agree_whatever_their_hashes():
    script = f"{SCRIPT}\nfrom exactloo.base.fingerprint import fingerprint\nprint(fingerprint(rule))"
    command, root = [sys.executable, "-c", script], Path(__file__).parents[2]
    runs = (
        subprocess.check_output(
            command, cwd=root, env=os.environ | {"PYTHONHASHSEED": n}
        )
        for n in "123"
    )
    assert len(set(runs)) == 1


@pytest.mark.parametrize(
    "script", ["rule = lambda: own.LEAD", "def rule():\n from own import LEAD"]
)
def test_of_the_users_module_the_members_named_count(script, monkeypatch):
    own = ModuleType("own")
    monkeypatch.setitem(sys.modules, "own", own)
    digests = [
        digest(script, own=own) for own.LEAD, own.OTHER in [(1, 1), (1, 2), (2, 2)]
    ]
    assert digests[0] == digests[1] != digests[2]


def test_a_compiled_function_counts_by_its_source():
    script = "import numba\n@numba.njit\ndef inner(n): return n + 1\nrule = lambda: inner(1)\n"
    assert (
        digest(script)
        == digest(script + "rule()")
        != digest(script.replace("n + 1", "n + 2"))
    )
