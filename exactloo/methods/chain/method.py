"""The chain method: which requests it serves, and the passes that answer them."""

from functools import cached_property
from typing import Final

import numpy as np

from exactloo.base.column import Array
from exactloo.base.one_call import once_a_call
from exactloo.jit.first_use import Compilation
from exactloo.methods.chain.intervals import OnIntervals
from exactloo.methods.chain.on_tree import OnTree
from exactloo.methods.chain.route import Route
from exactloo.methods.chain.shapes import Shape, Stumps, shape_of
from exactloo.methods.chain.stumps import OnStumps
from exactloo.methods.chain.tree import HypothesisTree
from exactloo.methods.shared.backend import Backend, run_passes
from exactloo.methods.shared.method import require_mistakes
from exactloo.methods.shared.sizes import denominator_bits
from exactloo.model.request import Request
from exactloo.model.samplings import Independent
from exactloo.model.schemes import Change, LeaveOneOut
from exactloo.model.scope import Scope
from exactloo.runtime import prices
from exactloo.runtime.method import Method, Recipe, Refusal, Rows
from exactloo.runtime.prices import Work
from exactloo.runtime.runner import Runner

_MOST_LABELS: Final = 2**23
"""The most hypotheses times points that planning may search for a shape."""

_START_NANOSECONDS: Final = 150_000
"""The time of even the smallest request, besides its passes."""


class Chain(Method[Rows]):
    """Finds the shape of the class, and runs the `Route` for that shape."""

    name = "chain"
    layout = 2
    """Under layout 1, changed points left f unnamed only if spelt "max_change"."""
    scope = Scope({LeaveOneOut, Change}, {Independent})

    def __init__(self, request: Request, recipe: Recipe | None = None) -> None:
        super().__init__(request, recipe)
        _require_erm(request)
        self._route = _route_of(request, self.layout)

    def work(self) -> Work:
        request = self.request
        size = self._route.size
        units = {
            **size.units,
            prices.EACH_PASS: size.overhead,
            prices.PASS: 1,
            prices.PYTHON: _START_NANOSECONDS,
        }
        return Work(
            size.products,
            units,
            bits=denominator_bits(request) if request.exact else 0,
            rows=size.rows,
            numbers=size.numbers,
            # Each number has a byte that says whether it is present.
            other_bytes=size.program_bytes + size.numbers,
        )

    @cached_property
    def compilation(self) -> Compilation | None:
        if not self.cost().compiles:
            return None
        variant = f"{self._route.kernel} {self.request.exact}"
        return Compilation(variant, self.python_nanoseconds)

    def recipe(self) -> Recipe:
        return {**super().recipe(), "arithmetic": self.arithmetic_name}

    def run(self, runner: Runner) -> Rows:
        route = self._route

        def one_pass(backend: Backend, share: float) -> tuple[Array, Array]:
            # Threads cannot share the overhead, so it must not be what starts them.
            whole = int(self.cost().nanoseconds * share)
            nanoseconds = max(whole - route.size.overhead, 0)

            def positive() -> tuple[Array, Array]:
                probabilities = route.probabilities(backend, runner, nanoseconds)
                kept = backend.are_positive(probabilities)
                return np.flatnonzero(kept), probabilities[kept]

            with runner.stage(share):
                return runner.step(positive)

        outcomes, masses, denominator = run_passes(self, Backend, one_pass)
        return Rows(route.columns(outcomes), masses, denominator)


def _require_erm(request: Request) -> None:
    require_mistakes(request)
    scores = request.spec.scores
    if scores is None or scores.ties is None:
        raise Refusal(
            "it needs a learner that picks the hypothesis with the fewest mistakes, as "
            "ERM does"
        )
    if scores.ties == "random":
        raise Refusal('it needs ties that go to the "first" or "last" hypothesis')
    labels = len(request.domain.labels)
    if labels != 2:
        raise Refusal(f"it needs two labels, and the problem has {labels}")


def _route_of(request: Request, layout: int) -> Route:
    # A table, or a search for a way out, asks about one class at many sizes.
    key = _shape_of, *request.learners, request.population
    shape = once_a_call(key, lambda: _shape_of(request))
    if isinstance(shape, HypothesisTree):
        return OnTree(request, shape, layout)
    if shape is None:
        raise Refusal(
            "it needs a class of VC dimension 1, such as thresholds, or else intervals "
            "or stumps that are listed in order along the line; two points are "
            "shattered here"
        )
    if request.scheme_of(Change):
        raise Refusal(
            "it gives stability only at VC dimension 1, and two points are shattered "
            "here"
        )
    if isinstance(shape, Stumps):
        return OnStumps(request, shape)
    return OnIntervals(request, shape)


def _shape_of(request: Request) -> HypothesisTree | Shape | None:
    scores = request.spec.scores
    weights = request.population.weights
    assert scores
    if scores.size * len(weights) > _MOST_LABELS:
        raise Refusal("it compares the labels of all hypotheses, and they are too many")
    table = scores.hypotheses()
    if scores.ties == "last":
        table = table[::-1]
    return HypothesisTree.of(table, weights) or shape_of(table, weights)
