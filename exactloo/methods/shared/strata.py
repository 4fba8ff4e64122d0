"""How a sample is drawn, as *strata*: sets of cells, each with the number of examples that it supplies.

An ordinary sample has one stratum, of all cells. With fixed class sizes there is one stratum for each label.
"""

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
        """The sum of the cells' weights."""
        return sum(cell.weight for cell in self.cells)

    def means(self, draws: int) -> list[Fraction]:
        """How often each cell is expected in this many draws."""
        total = self.total
        return [reduced(draws * cell.weight, total) for cell in self.cells]


class Part(NamedTuple):
    """One term of the sum over samples, which a method enumerates on its own.

    Most requests have one part. If an example is removed or replaced, there is a part for each stratum that
    this example may come from.
    """

    share: Fraction
    """The probability of this part."""
    strata: Sequence[Stratum]
    last: Stratum | None
    """The stratum of the example that is removed or replaced. `strata` then holds the other m - 1
    examples."""


def strata_of(request: Request) -> list[Stratum]:
    """The strata of the whole sample."""
    if request.class_sizes is None or not request.m:
        return [Stratum(request.cells, request.m)]
    sizes = enumerate(request.class_sizes)
    return [Stratum([cell for cell in request.cells if cell.label == y], size) for y, size in sizes if size]


def parts_of(request: Request) -> list[Part]:
    """The parts of the sum over samples, for a learner that ignores order."""
    strata = strata_of(request)
    if not isinstance(request.scheme, Change):
        return [Part(Fraction(1), strata, None)]
    return [
        Part(
            Fraction(last.size, request.m),
            [Stratum(each.cells, each.size - 1) if each is last else each for each in strata],
            last,
        )
        for last in strata
    ]


def sampling_denominator(request: Request) -> list[tuple[int, int]]:
    """Bases and exponents whose product is a common denominator of the probabilities of all samples."""
    factors = [(stratum.total, stratum.size) for stratum in strata_of(request)]
    if isinstance(request.scheme, Change):
        if request.scheme.replaces:
            factors.append((request.problem.total, 1))  # For the fresh example.
        if request.class_sizes:
            factors.append((request.m, 1))  # For the shares of the parts.
    return factors
