"""Tables by examples and key, for the parts of the line that lie outside an interval.

Entry `[n, key]` of a *plane* is the chance that such a part has n examples, which add
this much to the sample's key, and that it meets some conditions. All planes lie in one
array, and a plane is known by the place of its entry `[0, 0]`. Adding to that place
shifts the plane: by `pitch` for one more example, and by 1 for the next key.
"""

import threading
from typing import Any, NamedTuple

from exactloo.arithmetic.interface import Arithmetic, Mass, Masses
from exactloo.base.column import Array
from exactloo.jit.compiling import compiled, compiled_apart
from exactloo.methods.chain.grid import Grid
from exactloo.methods.shared.backend import Backend, dot


class Series(NamedTuple):
    """Terms from `first` on. Term t adds 2 t examples, and `step` t to the key."""

    terms: Masses
    origin: int
    """Where term 0 is."""
    first: int
    step: int


class Arena(threading.local):
    """A thread's memory for planes. New pages can take as long as the work on them."""

    _array: Array | None = None

    def zeros(self, backend: Backend, size: int) -> Masses:
        """A flat array, which takes the place of this thread's last one."""
        if self._array is None or len(self._array) < size:
            self._array = None  # Freed first, so that two are never held.
            self._array = backend.empty(size)
        else:
            self._array[:size] = 0
        return backend.view(self._array[:size])


class Planes(NamedTuple):
    """Row n uses the keys up to n * `widest`. Around those, it is zeros."""

    arithmetic: Arithmetic
    strips: Any
    numbers: Masses
    most: int
    """The largest n."""
    widest: int
    """The most that one example adds to a key."""
    pitch: int
    size: int
    """From one plane to the next."""
    halt: Array

    @classmethod
    def of(
        cls,
        backend: Backend,
        arena: Arena,
        grid: Grid,
        count: int,
        most: int,
        widest: int,
    ) -> "Planes":
        width = grid.strips.width
        # A row has room for the key of one more example, and for a strip's overhang at
        # each end. Odd numbers of strips spread a column over the sets of a cache.
        pitch = width * (((most + 1) * widest // width + 3) | 1)
        rows = (most + 1) | 1
        return cls(
            arithmetic=grid.arithmetic,
            strips=grid.strips,
            numbers=arena.zeros(backend, count * rows * pitch),
            most=most,
            widest=widest,
            pitch=pitch,
            size=rows * pitch,
            halt=grid.halt,
        )

    @compiled
    def plane(self, number: int) -> int:
        return int(number * self.size + self.strips.width)

    @compiled
    def terms_behind(self, n: int, key: int, step: int) -> int:
        """For how many t the strip at `[n - 2 t, key - step t]` has a key in use."""
        last = n // 2
        narrowing = 2 * self.widest - step
        if narrowing:
            last = min(last, (n * self.widest - key) // narrowing)
        if step:
            last = min(last, (key + self.strips.width - 1) // step)
        return last + 1

    @compiled_apart
    def clear_plane(self, plane: int, last: int) -> None:
        """Set the rows up to `last` to zeros."""
        strips = self.strips
        zeros = strips.strip_at(self.numbers, 0)
        for n in range(last + 1):
            row = plane + n * self.pitch
            for key in range(0, (n + 1) * self.widest + 1, strips.width):
                strips.set_strip(self.numbers, row + key, zeros)

    @compiled_apart
    def add_plane(self, target: int, source: int, last: int, factor: Mass) -> None:
        """target[n, key] += factor * source[n, key], for n up to `last`."""
        strips = self.strips
        for n in range(last + 1):
            row = n * self.pitch
            for place in range(row, row + n * self.widest + 1, strips.width):
                strip = factor * strips.strip_at(self.numbers, source + place)
                strips.add_strip(self.numbers, target + place, strip)

    @compiled_apart
    def add_product(
        self,
        target: int,
        series: Series,
        source: int,
        climb: int,
        least: int,
        last: int,
    ) -> None:
        """target[n, key] += sum over t of  series[t] * source_t[n - 2 t, key - step t].

        That is for n up to `last`. source_t is the plane at `source + t * climb`, and
        its rows below `least` are zeros.
        """
        strips = self.strips
        numbers = self.numbers
        step = series.step
        stride = 2 * self.pitch + step - climb
        # From here on, n and the key are those that the first term reads.
        target += series.first * (2 * self.pitch + step)
        source += series.first * climb
        first = series.origin + series.first
        for n in range(least, last - 2 * series.first + 1):
            row = n * self.pitch
            for key in range(0, n * self.widest + 1, strips.width):
                terms = min(self.terms_behind(n, key, step), (n - least) // 2 + 1)
                start = source + row + key
                strip = dot(series.terms, first, numbers, start, stride, terms, strips)
                strips.add_strip(numbers, target + row + key, strip)
            if self.halt[0]:
                return

    @compiled_apart
    def add_joined(
        self, target: Masses, origin: int, one: int, other: int, least: int, last: int
    ) -> None:
        """target[origin + key] += sum over n, k of one[n, k] * other[most - n, key - k]

        The sum is over `least` <= n <= `last`. Row n of `one` may have the keys of
        n + 1 examples.
        """
        strips = self.strips
        numbers = self.numbers
        for n in range(least, last + 1):
            row = one + n * self.pitch
            top = (n + 1) * self.widest
            other_row = other + (self.most - n) * self.pitch
            other_top = (self.most - n) * self.widest
            for key in range(0, top + other_top + 1, strips.width):
                k = max(key - other_top, 0)
                terms = min(key + strips.width - 1, top) - k + 1
                start = other_row + key - k
                strip = dot(numbers, row + k, numbers, start, 1, terms, strips)
                strips.add_strip(target, origin + key, strip)
            if self.halt[0]:
                return
