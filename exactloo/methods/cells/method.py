"""The cells method: the schemes that it serves, and the way to each."""

from collections.abc import Mapping
from typing import Final

from exactloo.jit.first_use import Compilation
from exactloo.methods.cells.by_counts import ByCounts
from exactloo.methods.cells.kfold.method import KFoldLaw
from exactloo.methods.cells.losses.method import GivenFolds
from exactloo.model.request import Request
from exactloo.model.samplings import PermutedInOrder
from exactloo.model.schemes import Change, KFold, LeaveOneOut
from exactloo.model.scope import Scope
from exactloo.model.splits import Folds
from exactloo.runtime.method import Method, Recipe, Rows
from exactloo.runtime.prices import Cost, Work
from exactloo.runtime.runner import Runner

WAYS: Final[Mapping[type, type[Method[Rows]]]] = {
    LeaveOneOut: ByCounts,
    Change: ByCounts,
    Folds: GivenFolds,
    KFold: KFoldLaw,
}
"""The way to each scheme. A way is a method with the name "cells", and with its own
`scope` and `kernel_name`. It refuses whatever else it was not written for."""


class Cells(Method[Rows]):
    """The distribution of a request whose learner predicts by votes.

    It hands all of its work to the way of the request's first scheme.
    """

    name = "cells"
    layout = ByCounts.layout
    """`ByCounts` has this method's name in checkpoints."""
    scope = Scope(
        set(WAYS), {kind for way in WAYS.values() for kind in way.scope.samplings}
    )

    def __init__(self, request: Request, recipe: Recipe | None = None) -> None:
        super().__init__(request, recipe)
        way = WAYS[type(request.schemes[0])] if request.schemes else ByCounts
        if isinstance(request.sampling, PermutedInOrder):  # No folds are shuffled.
            way = GivenFolds
        self.way = way(request, recipe)

    def work(self) -> Work:
        return self.way.work()

    def cost(self) -> Cost:
        return self.way.cost()

    @property
    def compilation(self) -> Compilation | None:
        return self.way.compilation

    @property
    def route(self) -> str:
        return self.way.route

    def recipe(self) -> Recipe:
        return self.way.recipe()

    def run(self, runner: Runner) -> Rows:
        return self.way.run(runner)
