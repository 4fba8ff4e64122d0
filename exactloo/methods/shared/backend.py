"""What `cells` and `chain` share: running kernels that convolve, in each arithmetic.

Such a kernel spends its time in `dot`, which forms a *strip* of neighbouring results at
once. A strip is eight floats in one vector register. In the other arithmetics it is one
number.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple, TypeVar

import numpy as np

from exactloo.arithmetic.floats import LEAST, Floats
from exactloo.arithmetic.interface import Arithmetic, Mass, Masses
from exactloo.arithmetic.rationals import Rationals, over_one_denominator
from exactloo.arithmetic.residues import Residues, exact_numerators, passes_for
from exactloo.base.column import Array
from exactloo.jit.compiling import compiled, native
from exactloo.methods.shared.sizes import denominator_of
from exactloo.runtime.method import Method, Rows


class Scalars(NamedTuple):
    """Strips of one number. `jit.strips.Strips` has the same methods for 8 floats."""

    width: int = 1

    @compiled
    def strip_at(self, numbers: Masses, index: int) -> Mass:
        return numbers[index]

    @compiled
    def set_strip(self, numbers: Masses, index: int, strip: Mass) -> None:
        numbers[index] = strip

    @compiled
    def add_strip(self, numbers: Masses, index: int, strip: Mass) -> None:
        numbers[index] += strip


class PythonStrips(NamedTuple):
    """`Strips` for a kernel in Python that must group its sums as machine code does."""

    width: int = 8

    def strip_at(self, numbers: Array, index: int) -> Array:
        return numbers[index : index + self.width]

    def set_strip(self, numbers: Array, index: int, strip: Array) -> None:
        numbers[index : index + self.width] = strip

    def add_strip(self, numbers: Array, index: int, strip: Array) -> None:
        numbers[index : index + self.width] += strip


@compiled
def dot(
    left: Masses,
    up: int,
    right: Masses,
    down: int,
    stride: int,
    length: int,
    strips: Any,
) -> Mass:
    """A dot product of length >= 1, in which `right` is read backwards:

    sum over k < length of  left[up + k] * (the strip at right[down - k * stride]).
    """
    total = left[up] * strips.strip_at(right, down)
    k = 1
    # Four terms are added to each other first, so that the processor need not wait for
    # the total.
    while k + 3 < length:
        u = up + k
        d = down - (k + 3) * stride
        first = left[u] * strips.strip_at(right, d + 3 * stride)
        second = left[u + 1] * strips.strip_at(right, d + 2 * stride)
        third = left[u + 2] * strips.strip_at(right, d + stride)
        fourth = left[u + 3] * strips.strip_at(right, d)
        total += (first + second) + (third + fourth)
        k += 4
    while k < length:
        total += left[up + k] * strips.strip_at(right, down - k * stride)
        k += 1
    return total


def bare(masses: Masses) -> Array:
    """The NumPy array that holds the masses. Residues have a last axis of primes."""
    array: Array = masses if isinstance(masses, np.ndarray) else masses.lanes
    return array


@dataclass(frozen=True)
class Backend:
    """How the kernels of one pass run. Between kernels, masses are kept `bare`."""

    arithmetic: Arithmetic
    compiled: bool
    in_strips: bool
    """Whether the kernels take eight floats at a time. That changes the order of sums,
    and the last bit."""

    @property
    def strips(self) -> Any:
        """How the kernels take numbers from a row."""
        if not self.in_strips:
            return Scalars()
        if not self.compiled:
            return PythonStrips()
        from exactloo.jit.strips import Strips

        return Strips()

    def call(self, kernel: Any, *arguments: Any) -> None:
        if self.compiled:
            kernel = native(kernel, arguments)
        kernel(*arguments)

    def empty(self, *shape: int) -> Array:
        """A bare array of zeros."""
        return bare(self.arithmetic.empty(*shape))

    def view(self, numbers: Array) -> Masses:
        """A bare array as kernels take it."""
        if isinstance(self.arithmetic, Residues):
            return self.arithmetic.holding(numbers)
        return numbers

    def flat(self, numbers: Array) -> Masses:
        """`view`, in one dimension."""
        if isinstance(self.arithmetic, Residues):
            return self.view(numbers.reshape(-1, numbers.shape[-1]))
        return numbers.reshape(-1)

    def probabilities(
        self,
        masses: Array,
        share: Fraction,
        sizes: Sequence[int],
        totals: Sequence[int] = (),
    ) -> Array:
        """Bare masses times `Arithmetic.scale`. Residues come back in plain form."""
        scale = bare(self.arithmetic.scale(share, sizes, totals))[0]
        if isinstance(self.arithmetic, Residues):
            return self.arithmetic.plain(masses.astype(np.uint64) * scale)
        return np.asarray(masses * scale)

    def are_positive(self, probabilities: Array) -> Array:
        """Which probabilities belong in the answer."""
        if isinstance(self.arithmetic, Residues):
            return np.asarray(probabilities.any(axis=-1))
        if isinstance(self.arithmetic, Floats):
            return np.asarray(probabilities > LEAST)
        return np.asarray(probabilities != 0)


Kind = TypeVar("Kind", bound=Backend)


def run_passes(
    method: Method[Rows],
    kind: type[Kind],
    one_pass: Callable[[Kind, float], tuple[Array, Array]],
) -> tuple[Array, Array, int | None]:
    """Keys, their masses, and the denominator, from as many passes as are needed.

    `one_pass(backend, share)` is that share of the work. It returns ascending keys and
    their probabilities.
    """
    request = method.request
    compiled = method.runs_compiled
    if not request.exact:
        floats = kind(Floats(), compiled, in_strips=method.cost().compiles)
        return *one_pass(floats, 1), None
    if not compiled:
        keys, rationals = one_pass(kind(Rationals(), compiled, in_strips=False), 1)
        return keys, *over_one_denominator(rationals)
    denominator = denominator_of(request)
    share = 1 / passes_for(denominator.bit_length())

    def modulo(primes: tuple[int, ...]) -> tuple[Array, Array]:
        residues = kind(Residues.modulo(primes, 1), compiled, in_strips=False)
        return one_pass(residues, share)

    return *exact_numerators(modulo, denominator), denominator
