"""Limits and refusals that several methods share.

The contract of a method is in `runtime/method.py`.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Final

from exactloo.base.errors import TooLarge
from exactloo.model.request import Request
from exactloo.model.scope import Scope
from exactloo.runtime import method as contract
from exactloo.runtime import prices
from exactloo.runtime.checkpoint import CannotResume
from exactloo.runtime.method import DirectMoments as DirectMoments  # TRANSITION
from exactloo.runtime.method import Refusal as Refusal  # TRANSITION
from exactloo.runtime.method import Rows as Rows  # TRANSITION
from exactloo.runtime.prices import PATIENCE as PATIENCE  # TRANSITION
from exactloo.runtime.prices import ROW_BYTES as ROW_BYTES  # TRANSITION
from exactloo.runtime.prices import Cost as Cost  # TRANSITION
from exactloo.runtime.prices import arithmetic_name as arithmetic_name  # TRANSITION

WORD: Final = 2**62
"""Keys and ranks below this are safe in a kernel's integers."""

CANCELLATION: Final = 1000
"""Float probabilities have about 15 good digits, so a sum of terms this much larger
than itself keeps 12."""


def check_ranks(method: contract.Method[Any], ranks: int) -> None:
    """Refuse an enumeration that has too many items for a kernel to number."""
    if ranks >= WORD:
        way = "fewer distinct rows" if method.request.sample else "a smaller m"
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


# TRANSITION: all that follows.


class Method(contract.Method[Rows]):
    def work(self) -> prices.Work:
        cost = self.cost()
        return prices.Work.in_python(cost.steps, cost.nanoseconds, cost.memory)

    def recipe(self) -> dict[str, Any]:
        return dict(super().recipe())

    def follow(self, recipe: Any) -> None:
        if recipe["kernel"] != (self.kernel_name or self.name):
            raise CannotResume(
                "is of a run on another device, or by a kernel that this exactloo lacks"
            )
        if recipe["layout"] != self.layout:
            raise CannotResume(
                "holds sums in a layout that only a later exactloo knows"
            )

    def check_ranks(self, ranks: int) -> None:
        check_ranks(self, ranks)


def require_scope(scope: Scope, request: Request) -> None:
    if obstacle := scope.obstacle(request):
        raise Refusal(obstacle)


def planned(
    plain: Cost, compiled: Cost, compiles: bool | None, patience: int | None = None
) -> Cost:
    if compiles is None:
        compiles = plain.nanoseconds >= compiled.nanoseconds + (
            prices.PATIENCE if patience is None else patience
        )
    return compiled if compiles else plain


def cheapest(request: Request, kinds: Sequence[Any]) -> tuple[Cost, Method]:
    methods = []
    for kind in kinds:
        with suppress(Refusal):
            methods.append(kind(request))
    return min(
        ((method.cost(), method) for method in methods), key=lambda pair: pair[0].rank
    )
