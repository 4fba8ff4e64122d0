"""A verdict as an assertion."""

from typing import Any, Unpack

from exactloo.base.exact import Number
from exactloo.results.distribution import Distribution
from exactloo.runtime.options import OptionArguments
from exactloo.validation.validate import validate
from exactloo.validation.verdict import Verdict


def assert_matches(
    draws: Any, distribution: Distribution, alpha: Number = 0.001, **options: Unpack[OptionArguments]
) -> Verdict:
    """`validate`, but a failure raises `AssertionError` with the diagnosis."""
    __tracebackhide__ = True
    if not (verdict := validate(draws, distribution, alpha, **options)):
        raise AssertionError(f"the draws do not match the exact distribution\n\n{verdict}")
    return verdict
