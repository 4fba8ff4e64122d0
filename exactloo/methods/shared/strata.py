"""How a sample is drawn: from all cells at once, or label by label if the class sizes are fixed."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from exactloo.base.exact import reduced
from exactloo.model.problem import Cell
from exactloo.model.request import Request
from exactloo.model.schemes import Change


class Stratum(NamedTuple):
    """`size` independent examples from these cells, in proportion to their weights."""

    cells: Sequence[Cell]
    size: int

    @property
    def total(self) -> int:
        return sum(cell.weight for cell in self.cells)

    def means(self, draws: int) -> list[Fraction]:
        """How often each cell is expected in so many draws."""
        total = self.total
        return [reduced(draws * cell.weight, total) for cell in self.cells]


class Part(NamedTuple):
    """Some of the samples, as a symmetric learner sees them."""

    share: Fraction
    strata: Sequence[Stratum]
    last: Stratum | None
    """Where the example that is removed or replaced comes from. The pools then hold the other m - 1."""


def strata_of(request: Request) -> list[Stratum]:
    """The pools of the whole sample."""
    if request.class_sizes is None or not request.m:
        return [Stratum(request.cells, request.m)]
    sizes = enumerate(request.class_sizes)
    return [Stratum([cell for cell in request.cells if cell.label == y], size) for y, size in sizes if size]


def parts_of(request: Request) -> list[Part]:
    """All samples: in one part, or in one for each pool that the changed example may come from."""
    strata = strata_of(request)
    if not isinstance(request.scheme, Change):
        return [Part(Fraction(1), strata, None)]
    return [
        Part(Fraction(last.size, request.m), [Stratum(p.cells, p.size - (p is last)) for p in strata], last)
        for last in strata
    ]


def sampling_denominator(request: Request) -> list[tuple[int, int]]:
    """Bases and exponents whose product makes the probability of any multiset of examples whole."""
    factors = [(stratum.total, stratum.size) for stratum in strata_of(request)]
    if isinstance(request.scheme, Change):
        factors += [(request.problem.total, request.scheme.replaces), (request.m, bool(request.class_sizes))]
    return factors
