"""What the chain method asks of its route for one sort of class."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

from exactloo.base.column import Array, Column
from exactloo.methods.shared.backend import Backend
from exactloo.runtime.prices import Price
from exactloo.runtime.runner import Runner


class PassSize(NamedTuple):
    """How large one pass is."""

    products: int
    """Multiplications in the convolutions."""
    units: Mapping[Price, int]
    """All the work of the kernels, and of filling their Poisson tables."""
    numbers: int
    """The most numbers that are in memory at once."""
    overhead: int
    """Nanoseconds of Python between the kernels."""
    rows: int
    """The rows of the answer."""
    program_bytes: int = 0
    """The memory of the list of operations."""


class Route(Protocol):
    """One request, on one sort of class. Making a route is quick."""

    @property
    def kernel(self) -> str:
        """Names the machine code that the route needs."""

    @property
    def size(self) -> PassSize: ...

    def probabilities(
        self, backend: Backend, runner: Runner, nanoseconds: int
    ) -> Array:
        """The probability of each outcome, from one pass of about this duration."""

    def columns(self, outcomes: Array) -> list[Column]:
        """The quantities, at these flat indices of the probabilities."""
