import math

import exactloo as xl
from tests.results.made import coin


def test_view():
    others = (("sequences", math.inf), ("margins", "needs two labels"))
    assert repr(
        xl.Plan(coin()._request, "counts", 10**5000, 3 * 2**20, 7200.0, others)
    ).splitlines()[3:] == [
        "method      counts",
        "arithmetic  exact",
        "of          loo",
        "steps       1e+5000",
        "memory      3 MiB",
        "time        2 h on one core",
        "",
        "other method  time, or why not",
        "sequences     over 1e+300 years",
        "margins       needs two labels",
    ]
