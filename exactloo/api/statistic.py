"""The exact distribution of anything that a user can compute from a sample's counts."""

from collections.abc import Callable, Iterable
from typing import Any, Unpack

from exactloo.api.choice import Choice
from exactloo.api.running import run_one
from exactloo.model.request import ClassSizes
from exactloo.model.sample import Source
from exactloo.model.user_statistic import FunctionRequest
from exactloo.results.distribution import Distribution
from exactloo.runtime.options import OptionArguments, Options


def statistic(
    problem: Source,
    function: Callable[..., Any],
    m: int | None = None,
    *,
    names: str | Iterable[str] | None = None,
    exact: bool = True,
    class_sizes: ClassSizes = None,
    **options: Unpack[OptionArguments],
) -> Distribution:
    """The distribution of `function(counts)` over all samples of m examples, where
    `counts[point, label]`.

    The function returns a whole number, or a tuple of them with one of `names` for
    each. For a ratio, return both parts, and divide them with `Distribution.map`. The
    function is compiled and checked as a `CountRule` is. The other arguments are
    `distribution`'s.

    >>> import exactloo as xl
    >>> xl.statistic(xl.Problem.coin(), lambda counts: abs(counts[0, 1] - counts[0, 0]), 4).mean()
    Fraction(3, 2)
    """
    request = FunctionRequest.of_user(problem, function, m, names, exact, class_sizes)
    return run_one(Choice(request, "auto"), Options.checked(**options))
