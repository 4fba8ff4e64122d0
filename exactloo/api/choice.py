"""The methods that there are, and what each would cost for a request."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Final, TypeAlias

from exactloo.base.errors import ExactlooError, TooLarge
from exactloo.methods.batched_moments import BatchedCounts, BatchedSequences
from exactloo.methods.blocks.method import BlockCounts
from exactloo.methods.bootstrap import has_b632plus
from exactloo.methods.cells.bootstrap_moments import BootstrapMoments
from exactloo.methods.cells.method import Cells
from exactloo.methods.cells.moments import CellMoments
from exactloo.methods.cells.sample_moments import SampleMoments
from exactloo.methods.chain.method import Chain
from exactloo.methods.cuda.method import CudaCounts
from exactloo.methods.function import FunctionCounts
from exactloo.methods.lattice.method import Lattice
from exactloo.methods.margins.method import Margins
from exactloo.methods.repeated import RepeatedCounts, RepeatedSequences
from exactloo.methods.rows.groups import (
    GroupedCounts,
    GroupedFunctionCounts,
    RepeatedGroupedCounts,
    TaggedGroupedCounts,
    can_list,
)
from exactloo.methods.rows.method import RowCounts, RowSequences
from exactloo.methods.sequences import Sequences
from exactloo.methods.squares import SquaredCounts, SquaredSequences
from exactloo.methods.tagged import TaggedCounts, TaggedSequences
from exactloo.methods.walk import Walk
from exactloo.model.request import Request
from exactloo.model.samplings import OnRows, OnSample, PermutedInGroups
from exactloo.model.schemes import Bootstrap, Repeated
from exactloo.model.splits import RandomSplitter
from exactloo.model.user_statistic import FunctionRequest
from exactloo.runtime.method import DirectMoments, Method, Refusal, Rows
from exactloo.runtime.prices import Cost

_RowKinds: TypeAlias = Sequence[type[Method[Rows]]]

METHODS: Final[_RowKinds] = (Cells, Margins, BlockCounts, Walk, Chain, Sequences)
"""Every method for the distribution of a learner that picks labels. Of two with equal
estimates, the earlier is chosen."""

_SQUARED: Final[_RowKinds] = (SquaredCounts, SquaredSequences)
"""The methods for a learner that predicts numbers."""

_QUICK: Final = 50_000_000
"""Nanoseconds. If one way to moments is this quick, the later ones are not planned."""


class NoMethod(ExactlooError):
    """No method serves the request as it was asked. `refusals` finds the ways out."""


@dataclass
class Choice:
    """What some methods make of one request, by their names. Nothing is computed."""

    methods: dict[str, Method[Any]] = field(default_factory=dict)
    """Those that apply."""
    costs: dict[str, Cost] = field(default_factory=dict)
    refusals: dict[str, str] = field(default_factory=dict)
    """Why each of the others does not apply."""
    most_general: str = ""
    """The method that is quoted if none applies."""

    def ask(self, kind: type[Method[Any]], request: Request) -> None:
        """Add a method's cost or its refusal. It counts as the most general so far."""
        self.most_general = kind.name
        try:
            self.add(kind(request))
        except Refusal as refusal:
            self.refusals[kind.name] = str(refusal)

    def add(self, method: Method[Any]) -> None:
        self.costs[method.name] = method.cost()
        self.methods[method.name] = method

    @property
    def cheapest(self) -> str:
        """The method that "auto" takes."""
        return min(
            self.costs,
            key=lambda name: self.costs[name].rank,
            default=self.most_general,
        )

    def route_of(self, name: str) -> str:
        """The method whose code does this one's work, as far as is known."""
        return self.methods[name].route if name in self.methods else name


def names_for_rows() -> list[str]:
    """What `distribution` takes as its `method`, besides "auto"."""
    return [kind.name for kind in METHODS]


def names_for_moments() -> list[str]:
    """What `moments` takes as its `method`, besides "auto"."""
    return [*names_for_rows(), Lattice.name]


def choice_for_rows(request: Request, device: str = "cpu") -> Choice:
    """What every method makes of the request's distribution."""
    if splitter := request.scheme_of(RandomSplitter):
        raise NoMethod(splitter.why_not_exact())
    request = request.simplest()
    kinds, why_absent = _offered(request, device)
    choice = Choice()
    for kind in kinds:
        choice.ask(kind, request)
    for name in names_for_rows():
        if name not in choice.methods:
            choice.refusals.setdefault(name, why_absent)
    return choice


def choice_for_moments(request: Request, names: Iterable[str]) -> Choice:
    """What these methods make of the moments, if they need no distribution."""
    request = request.simplest()
    votes: type[Method[DirectMoments]] = CellMoments
    if request.scheme_of(Bootstrap):
        votes = BootstrapMoments
    elif isinstance(request.sampling, OnSample):
        votes = SampleMoments
    kinds: Sequence[type[Method[DirectMoments]]]
    is_grouped = isinstance(request.sampling, PermutedInGroups)
    counts = RepeatedGroupedCounts if is_grouped else RepeatedCounts
    kinds = (votes, Lattice, counts, RepeatedSequences)
    if has_b632plus(request) and not request.scheme_of(Repeated):
        kinds = (votes, Lattice, BatchedCounts, BatchedSequences)
    wanted = set(names)
    choice = Choice()
    for kind in kinds:
        if any(cost.nanoseconds < _QUICK for cost in choice.costs.values()):
            break
        if kind.name in wanted:
            try:
                choice.ask(kind, request)
            except TooLarge as error:
                choice.refusals[kind.name] = str(error)
    return choice


def _offered(request: Request, device: str) -> tuple[_RowKinds, str]:
    """The methods for this device and loss, and why any other does not apply."""
    if device == "cuda":
        return [CudaCounts], "it does not run on a GPU"
    if isinstance(request, FunctionRequest):
        is_grouped = isinstance(request.sampling, PermutedInGroups)
        counts = GroupedFunctionCounts if is_grouped else FunctionCounts
        return [counts], "it knows nothing of a user's function"
    if isinstance(request.sampling, OnRows) and not request.spec.squared:
        return _on_rows(request), "it keeps neither the order of rows nor their groups"
    if request.scheme_of(Bootstrap):
        tagged = [TaggedCounts, TaggedSequences]
        return tagged, "it gives no distribution of the bootstrap"
    kinds = _SQUARED if request.spec.squared else METHODS
    return kinds, "it needs a learner that picks labels"


def _on_rows(request: Request) -> _RowKinds:
    """`counts` and `sequences` have other kernels for rows in order, or in groups."""
    sampling = request.sampling
    if not isinstance(sampling, PermutedInGroups):
        return [Cells, RowCounts, RowSequences]
    if request.scheme_of(Bootstrap):
        return [TaggedGroupedCounts]
    if request.sees_order:
        return [GroupedCounts, Sequences]
    return [GroupedCounts if can_list(sampling) else RowCounts, RowSequences]
