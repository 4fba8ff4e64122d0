"""The price list, which turns a method's `Work` into a `Cost` and picks the arithmetic.

A kernel runs in one of four arithmetics:

                  as Python    as machine code
    exact=False   floats       compiled floats
    exact=True    rationals    residues, in one pass for every eight primes

The prices were measured on one core. They are constants, so a plan depends on the
request alone, and on no timing. Any of them may change: a checkpoint records the
arithmetic that it was started in.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Final, NamedTuple

from exactloo.arithmetic.residues import passes_for
from exactloo.runtime.options import CENTURY, DEFAULT_BUDGET, MOST_BYTES

PYTHON_SLOWNESS: Final = 400
"""The nanoseconds that Python takes over one step of a kernel."""

PATIENCE: Final = 20_000_000
"""How many nanoseconds longer Python may take, before the plan is to compile. See also
`jit/first_use.py`."""

RULE_PATIENCE: Final = 15 * PATIENCE
"""The same, for a kernel with a user's rule inside, which every process compiles."""

SIMULATION_PATIENCE: Final = 10 * PATIENCE
"""The same, for the kernel of `simulate`."""

TRACED_PAIR: Final = 250
"""Compiling a rule's formula takes this many nanoseconds times the square of its number
of operations."""

ROW_BYTES: Final = 250
"""The memory of one row of an answer, besides the digits of an exact probability."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Price:
    """The time of one unit of work, in each arithmetic."""

    once: float = 0
    """Nanoseconds in any arithmetic, however many passes it makes."""
    compiled: float = 0
    """Nanoseconds with any machine code, however many passes it makes."""
    floats: float = 0
    """Nanoseconds in compiled floats."""
    residues: float = 0
    """Nanoseconds in each pass of residues."""
    python: float = 0
    """Nanoseconds beside a kernel that runs as Python."""
    steps: float = 0
    """Steps of such a kernel, each of `PYTHON_SLOWNESS` nanoseconds."""
    rationals: float = 0
    """What rationals of b bits add to that: this many nanoseconds times b^1.5."""


# Work around the kernels.

PYTHON: Final = Price(once=1)
"""A nanosecond of work that no arithmetic changes: NumPy's, FLINT's or a learner's."""

EACH_PASS: Final = Price(floats=1, residues=1, python=1)
"""A nanosecond of Python between the kernels, which every pass repeats."""

PASS: Final = Price(residues=500_000)
"""Setting up the primes of a pass."""

LAUNCH: Final = Price(compiled=500_000)
"""Fetching a kernel's machine code, and starting its threads."""

TABLE_ENTRY: Final = Price(floats=20, residues=100)
"""Filling in one number of a table that machine code reads."""

POISSON_TERM: Final = Price(floats=1500, residues=200)
"""One Poisson probability, in a table that machine code reads."""

# Scalar kernels. A step is what machine code does in a nanosecond, in floats.

STEP: Final = Price(floats=1, residues=1.5, steps=1, rationals=0.01)
"""A step of an enumeration, which mostly counts and fits, and adds a few masses."""

MASS_STEP: Final = Price(floats=1, residues=3, steps=1, rationals=0.05)
"""A step that does little but multiply and add masses."""

FIT_STEP: Final = Price(floats=1, residues=1, steps=1)
"""A step of fitting a learner, which touches no mass."""

RESIDUE_STEP: Final = Price(residues=1)
"""A step that only residues need, to evaluate or interpolate a polynomial."""

# Count vectors in blocks.

LANE_OPERATION: Final = Price(compiled=0.004)
"""One operation of a rule's formula on 16 bits, in a vector register with many more."""

BLOCK_VECTOR: Final = Price(floats=0.55, residues=1.2)
"""Adding one count vector's mass to a buffer."""

UNBUFFERED_VECTOR: Final = Price(floats=1.5, residues=1.5)
"""What it costs more to add that mass to an accumulator."""

BLOCK_HEAD: Final = Price(compiled=25, floats=20, residues=35)
"""Listing a head, weighing it, and starting the loops over its tails."""

BLOCK_TAIL: Final = Price(compiled=30, floats=5, residues=25)
"""Listing a tail, and weighing it."""

# Kernels that convolve. Compiled floats come eight at a time.

TABLE_PRODUCT: Final = Price(floats=0.111, residues=1.25, steps=1, rationals=0.1)
"""One multiplication in the convolution of two tables."""

TABLE_RESULT: Final = Price(floats=1, residues=6, steps=8, rationals=0.8)
"""One number that such a convolution writes, or that is copied."""

SERIES_TERM: Final = Price(floats=3, residues=5, steps=5, rationals=0.05)
"""Adding one count vector's term to a generating function."""

SERIES_PRODUCT: Final = Price(floats=0.1, steps=1, rationals=0.01)
"""One multiplication of two coefficients. Residues take `RESIDUE_STEP`s instead."""

SERIES_ROW: Final = Price(floats=15, steps=10, rationals=0.1)
"""Starting the convolution of two rows of coefficients."""

SERIES_ENTRY: Final = Price(floats=1)
"""Loading or storing one coefficient of such a row."""

# Simulation.

REFIT_STEP: Final = Price(floats=1, steps=0.25)
"""A step of a simulation's kernel."""

PYTHON_REFIT_STEP: Final = Price(once=100)
"""The same, for a learner that cannot be compiled."""

DRAWN_NUMBER: Final = Price(once=25)
"""NumPy's work on one number of a draw, such as an example or a prediction."""

DRAWN_FRACTION: Final = Price(once=200)
"""One mean of a draw that is held in Python's integers."""

LISTED_POSITION: Final = Price(once=500)
"""Listing and checking one trained position of a scheme that reads a draw's labels."""

SQUARED_FIT: Final = Price(once=20_000)
"""Counting a training set of `LeastSquares`, and adding up its losses in fractions."""


class Cost(NamedTuple):
    """What a request is expected to take, by one method in one arithmetic."""

    steps: int
    """How many samples, count vectors or the like the method goes through."""
    nanoseconds: int
    """On one core, with the kernels already loaded."""
    memory: int
    """In bytes."""
    compiles: bool
    """Whether the estimate is for machine code, and not for Python."""
    rows: int = 0
    """About how many rows the answer has, if the method can tell."""

    @property
    def is_possible(self) -> bool:
        """Whether the job could be run with no budget, on a large enough cluster."""
        return self.memory <= MOST_BYTES and self.nanoseconds <= CENTURY

    @property
    def rank(self) -> tuple[bool, Fraction | int]:
        """What "auto" minimises: the time, or an impossible job's `excess`."""
        if not self.is_possible:
            return True, self.excess(DEFAULT_BUDGET)
        if self.compiles:
            return False, self.nanoseconds + PATIENCE
        return False, self.nanoseconds

    def excess(self, budget: Fraction) -> Fraction:
        """How many times too long or too large the job is, whichever is worse."""
        too_long = self.nanoseconds / (budget * 10**9)
        too_large = Fraction(self.memory, MOST_BYTES)
        return max(too_long, too_large)


class Work(NamedTuple):
    """What a method counts. Counts are whole numbers, and may be astronomical."""

    steps: int
    """How many samples, count vectors or the like there are. `plan` shows this."""
    units: Mapping[Price, int]
    """How many units of each price one pass takes."""
    bits: int = 0
    """The length of the exact masses' common denominator, and 0 for floats."""
    rows: int = 0
    """The rows of the answer, if the method can tell."""
    keys: int = 0
    """Or else a loose bound on the rows: the keys that an accumulator may get."""
    numbers: int = 0
    """The most masses that arrays hold at once."""
    table_numbers: int = 0
    """Masses that are held in several forms, while their tables are built."""
    other_bytes: int = 0
    """Memory that no arithmetic changes."""
    can_compile: bool = True
    can_interpret: bool = True
    patience: int | None = None
    """In place of `PATIENCE`."""

    @classmethod
    def in_python(cls, steps: int, nanoseconds: int, memory: int) -> "Work":
        """The work of a method that has no kernel."""
        return cls(steps, {PYTHON: nanoseconds}, other_bytes=memory, can_compile=False)

    def plus(self, nanoseconds: int = 0, memory: int = 0, steps: int = 0) -> "Work":
        """With further work, which is the same in any arithmetic."""
        return self._replace(
            steps=self.steps + steps,
            units={**self.units, PYTHON: self.units.get(PYTHON, 0) + nanoseconds},
            other_bytes=self.other_bytes + memory,
        )


def cost_of(work: Work, exact: bool, compiles: bool | None = None) -> Cost:
    """The cost in the planned arithmetic, unless a checkpoint's `compiles` settles it.

    The plan is to compile unless Python is about as quick.
    """
    if not work.can_compile:
        return as_python(work)
    compiled = as_machine_code(work, exact)
    if compiles or not work.can_interpret:
        return compiled
    plain = as_python(work)
    patience = PATIENCE if work.patience is None else work.patience
    if compiles is None and plain.nanoseconds >= compiled.nanoseconds + patience:
        return compiled
    return plain


# A count may exceed any float, so prices become whole picoseconds before they meet it.


def as_python(work: Work) -> Cost:
    """The cost in floats or rationals, with the kernels run as Python."""
    length = work.bits * math.isqrt(work.bits)
    picoseconds = 0
    for price, count in work.units.items():
        each = price.once + price.python + price.steps * PYTHON_SLOWNESS
        picoseconds += count * round(1000 * each)
        if price.rationals:
            picoseconds += count * length * round(1000 * price.rationals)
    memory = (work.numbers + work.table_numbers) * (64 + work.bits // 4)
    return _with_the_answer(work, picoseconds // 1000, memory, compiles=False)


def as_machine_code(work: Work, exact: bool) -> Cost:
    """The cost in residues or in compiled floats."""
    if exact:
        passes = passes_for(work.bits)
        memory = 32 * work.numbers + 160 * work.table_numbers
    else:
        passes = 1
        memory = 8 * work.numbers + 16 * work.table_numbers
    picoseconds = 0
    for price, count in work.units.items():
        once = round(1000 * (price.once + price.compiled))
        each_pass = round(1000 * (price.residues if exact else price.floats))
        picoseconds += count * (once + passes * each_pass)
    return _with_the_answer(work, picoseconds // 1000, memory, compiles=True)


def arithmetic_name(exact: bool, compiled: bool) -> str:
    """What a recipe calls the numbers that a kernel works in."""
    if exact:
        return "residues" if compiled else "rationals"
    return "compiled floats" if compiled else "floats"


def _with_the_answer(work: Work, nanoseconds: int, memory: int, compiles: bool) -> Cost:
    """This time and memory, plus those of the answer and the `other_bytes`."""
    bits = work.bits
    # A row is sorted and merged, and its numerator is rebuilt from residues.
    nanoseconds += work.rows * (150 + 5 * bits + bits**2 // 1000)
    # Most keys that may occur do not.
    nanoseconds += work.keys * (30 + bits) // 10
    memory += work.other_bytes + (work.rows + work.keys) * (ROW_BYTES + bits // 2)
    return Cost(work.steps, nanoseconds, memory, compiles, work.rows)
