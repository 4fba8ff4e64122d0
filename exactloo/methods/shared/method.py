"""Limits and refusals that several methods share.

The contract of a method is in `runtime/method.py`.
"""

from typing import Any, Final

from exactloo.base.errors import TooLarge
from exactloo.model.request import Request
from exactloo.model.sample import Sample
from exactloo.runtime.method import Method, Refusal

WORD: Final = 2**62
"""Keys and ranks below this are safe in a kernel's integers."""

CANCELLATION: Final = 1000
"""Float probabilities have about 15 good digits, so a sum of terms this much larger
than itself keeps 12."""


def check_ranks(method: Method[Any], ranks: int) -> None:
    """Refuse an enumeration that has too many items for a kernel to number."""
    if ranks >= WORD:
        is_given = isinstance(method.request.source, Sample)
        way = "fewer distinct rows" if is_given else "a smaller m"
        raise TooLarge(
            f"the {method.name} method would take centuries, whatever the budget; "
            f"use {way}"
        )


def require_mistakes(request: Request) -> None:
    """For a method whose shortcut holds only if every mistake has the same loss."""
    if len(request.learners) > 1:
        raise Refusal("it takes one learner at a time")
    if not request.counts_mistakes:
        raise Refusal(
            "it counts mistakes, and takes no other loss, score of folds or second "
            "estimator"
        )
