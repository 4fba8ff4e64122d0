"""The sum over the winner's lead, which is the job for stumps and for intervals.

The *lead* is the mistakes of one other hypothesis less those of the winner: of the
winner's complement for stumps, and of the empty interval for intervals. Each lead is
worked out alone, so chunks are sets of leads.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Final, Generic, NamedTuple, TypeVar

import numpy as np

from exactloo.arithmetic.interface import Masses
from exactloo.arithmetic.residues import Residues
from exactloo.base.column import Array, Column, integers
from exactloo.methods.chain import costs
from exactloo.methods.chain.grid import Grid
from exactloo.methods.chain.route import PassSize
from exactloo.methods.chain.shapes import Intervals, Stumps
from exactloo.methods.shared.backend import Backend, bare
from exactloo.methods.shared.needs import needs_only_excess
from exactloo.model.request import Request
from exactloo.model.statistics import HELD_OUT_ERROR, TRAINING_ERROR, TRUE_ERROR
from exactloo.runtime import prices
from exactloo.runtime.options import MOST_BYTES
from exactloo.runtime.runner import Runner, chunks_for

Kind = TypeVar("Kind", Stumps, Intervals)

_LEADS_TRIED: Final = 8
"""How many leads an estimate counts the work of."""

_SUMS_HELD: Final = 12
"""About how many chunks' sums are in memory at once, waiting or being merged."""

_PASS_NANOSECONDS: Final = 1_500_000
_LEAD_NANOSECONDS: Final = 100_000
"""The Python around the kernels: in each pass, and at each of its leads."""


class KeySteps(NamedTuple):
    """What an example that the winner gets right adds to the sample's key.

    So (1, 0) counts the examples that leave-one-out gets right, (1, 1) those that the
    winner does, (0, 1) their difference, and (1, m + 1) both as the digits of one key.
    """

    survivor: int
    """If leave-one-out gets the example right too."""
    excess: int
    """If it does not."""

    @classmethod
    def of(cls, request: Request) -> "KeySteps":
        """The steps of the shortest key that gives the request's quantities."""
        needs_loo = HELD_OUT_ERROR in request.statistics
        if TRAINING_ERROR not in request.statistics:
            return cls(int(needs_loo), 0)
        if not needs_loo:
            return cls(1, 1)
        return cls(0, 1) if needs_only_excess(request) else cls(1, request.m + 1)


class ByLeads(ABC, Generic[Kind]):
    """A `Route` to the law of the winner and the key. A shape supplies its walk."""

    kernel: str

    def __init__(self, request: Request, shape: Kind) -> None:
        self.request = request
        self.shape: Kind = shape
        self.sites = len(shape.sites)
        self.m = request.m
        self.steps = KeySteps.of(request)
        self.keys = request.m * max(self.steps) + 1

    @property
    @abstractmethod
    def leads(self) -> range:
        """Those that a winner can have."""

    @abstractmethod
    def add_lead(self, backend: Backend, grid: Grid, lead: int, found: "Found") -> None:
        """Add the samples whose winner has this lead."""

    @abstractmethod
    def count(self, lead: int) -> costs.Count:
        """The work of `add_lead`."""

    @abstractmethod
    def numbers(self, lead: int) -> int:
        """The numbers that `add_lead` holds."""

    @cached_property
    def size(self) -> PassSize:
        """From a few leads, evenly spaced."""
        first = self.leads.start
        step = self.leads.step
        leads = (self.m - first) // step + 1  # `len` would overflow at a huge m.
        tried = min(leads, _LEADS_TRIED)
        middles = (leads * (2 * part + 1) // (2 * tried) for part in range(tried))
        some = [first + step * middle for middle in middles]
        counted = costs.total(*map(self.count, some))
        count = costs.Count(*(each * leads // tried for each in counted))
        numbers = list(map(self.numbers, some))
        outcomes = self.shape.size * self.keys
        units = count.units() | {
            # Each lead has new arrays, and each chunk's sums are merged.
            prices.FRESH_NUMBER: leads * (sum(numbers) // (4 * tried) + 2 * outcomes),
            prices.POISSON_TERM: self.sites * (self.m + 1),
            prices.SHAPE_LABEL: self.shape.size * self.sites,
        }
        return PassSize(
            products=count.products,
            units=units,
            numbers=max(self.numbers(first), *numbers) + _SUMS_HELD * outcomes,
            overhead=_PASS_NANOSECONDS + leads * _LEAD_NANOSECONDS,
            # If the key has two digits, most pairs of them are impossible.
            rows=outcomes if max(self.steps) <= 1 else outcomes // 4,
        )

    def columns(self, outcomes: Array) -> list[Column]:
        winners, keys = np.divmod(outcomes, self.keys)
        if self.steps == (0, 1):
            # Only loo - train is asked for, so the excess stands in for `loo`.
            loo = keys
            train = np.zeros_like(keys)
        else:
            # A key of one digit is asked for as only one of the two.
            excess, right = np.divmod(keys, self.m + 1)
            loo = self.m - right
            train = loo - excess
        values = {
            TRUE_ERROR: integers(self.shape.true_errors)[winners],
            HELD_OUT_ERROR: loo.astype(object),
            TRAINING_ERROR: train.astype(object),
        }
        return self.request.values(values)

    def probabilities(
        self, backend: Backend, runner: Runner, nanoseconds: int
    ) -> Array:
        """`[winner * keys + key]`, from one pass of about this duration."""
        m = self.m
        strips = backend.strips
        weights = [weight for site in self.shape.sites for weight in site]
        total = sum(weights)
        means = [Fraction(m * weight, total) for weight in weights]
        pitch = m + 1 + 3 * strips.width
        poisson = backend.flat(bare(backend.arithmetic.poisson(means, pitch)))
        # Joining two tables writes zeros a little beyond the last key.
        room = self.keys + max(self.steps) + strips.width

        def summed(leads: Sequence[int], halt: Array) -> Array:
            grid = Grid(backend.arithmetic, strips, m, pitch, poisson, halt)
            masses = backend.empty(self.shape.size, room)
            found = Found(backend.flat(masses), room, self.steps)
            for lead in leads:
                if not halt[0]:
                    self.add_lead(backend, grid, lead, found)
            return masses[:, : self.keys]

        # The work depends much on the lead. Sorting by reversed digits spreads it
        # evenly over the chunks, and over the progress bar.
        order = sorted(range(len(self.leads)), key=_reversed_digits)
        leads = [self.leads[i] for i in order]
        chunks = min(chunks_for(nanoseconds), len(leads))
        on_threads = backend.compiled and chunks > 1
        job = _LeadJob(summed, leads, chunks, on_threads)
        # Each thread has tables of its own, and the plan allows for one thread's.
        thread_bytes = self.size.numbers * backend.empty(1).nbytes
        most_threads = max(MOST_BYTES // thread_bytes, 1)
        masses = runner.run(job, local=True, most_threads=most_threads)
        if isinstance(backend.arithmetic, Residues):
            masses = masses % backend.arithmetic.primes
        flat = masses.reshape(-1, *masses.shape[2:])
        return backend.probabilities(flat, Fraction(1), [m])


class Found(NamedTuple):
    """The masses of a chunk."""

    masses: Masses
    """`[winner * pitch + key]`."""
    pitch: int
    steps: KeySteps


def _reversed_digits(number: int) -> str:
    return f"{number:b}"[::-1]


@dataclass(frozen=True)
class _LeadJob:
    summed: Callable[[Sequence[int], Array], Array]
    leads: Sequence[int]
    chunks: int
    compiled: bool

    def run(self, chunk: int, halt: Array) -> Array:
        start = len(self.leads) * chunk // self.chunks
        stop = len(self.leads) * (chunk + 1) // self.chunks
        return self.summed(self.leads[start:stop], halt)

    def merge(self, earlier: Array, later: Array) -> Array:
        """Residues only widen here. Reducing them would take a core from the chunks."""
        wide = np.promote_types(earlier.dtype, np.uint64)
        merged: Array = np.add(earlier, later, dtype=wide)
        return merged
