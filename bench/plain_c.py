"""Builds and runs the peer, `plain_erm.c`."""

import os
import subprocess
import tempfile
from collections import Counter
from functools import cache
from pathlib import Path

import exactloo as xl


def plain_erm(weights, hypotheses, m, afresh=False):
    """The peer's joint law of (loo, true), and the seconds of its walk alone.

    An earlier run is used again, unless `afresh`.
    """
    if afresh:
        _run.cache_clear()
    return _run(xl.Problem.from_weights(weights), tuple(map(tuple, hypotheses)), m)


@cache
def _run(problem, hypotheses, m):
    rows = [
        (m, len(problem.joint), len(hypotheses)),
        *(map(float, row) for row in problem.joint),
        *hypotheses,
    ]
    text = "\n".join(" ".join(map(repr, row)) for row in rows)
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "plain_erm")
        source = Path(__file__).with_name("plain_erm.c")
        subprocess.run(
            [os.environ.get("CC", "cc"), "-O3", "-march=native", source, "-o", program],
            check=True,
        )
        done = subprocess.run(
            [program], input=text, text=True, capture_output=True, check=True
        )
    true = [
        sum(row[1 - y] for row, y in zip(problem.joint, h, strict=True))
        for h in hypotheses
    ]
    law = Counter()
    for mistakes, h, p in map(str.split, done.stdout.splitlines()):
        law[int(mistakes), true[int(h)]] += float(p)
    return law, float(done.stderr.split()[1])
