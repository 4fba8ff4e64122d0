"""The chance of each event (see `shared/events.py`), when the strata are the classes.

The n_y common examples of each class are multinomial over the points, and the classes
are independent. A test at the point x sees only that point's counts k, so its chance of
a mistake is a tensor M_x[k], with an axis for each class. If both tagged examples lie
at one point, the event's chance is a sum under binomial laws.

For two points, write Δ^i for the i-th forward difference at 0, and q for a point's
share of a class. Along each axis,

    E[g(k at x) h(k at x')]
        = sum over i, j of  q_x^i Δ^i g * q_x'^j Δ^j h * n! / (i! j! (n - i - j)!).

That is bilinear, and its last factor does not depend on the points. So the sum over all
pairs x != x' is that form on the sums over the points, less the form at each single
point. The differences alternate in sign, which fractions do not mind, and which costs
balls some bits.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache, reduce
from typing import Any, NamedTuple

import numpy as np
from flint import arb, arb_mat, fmpq, fmpq_mat

from exactloo.base.column import Array
from exactloo.methods.cells.vote_moments import Report
from exactloo.methods.cells.votes import winners
from exactloo.methods.shared.events import Event, Sizes, TaggedTest
from exactloo.runtime.prices import Work


def bits_lost(n: int, share: float) -> int:
    """The bits that cancel along an axis, where the terms reach (1 + 4 share)^n."""
    return n * math.ceil(64 * math.log2(1 + 4 * share)) // 64


def difference_matrix(length: int) -> list[list[int]]:
    """`[i][k]`: the coefficient of g(k) in Δ^i g."""
    return [
        [(-1) ** ((i - k) % 2) * math.comb(i, k) for k in range(length)]
        for i in range(length)
    ]


def trinomials(n: int) -> list[list[int]]:
    """`[i][j]`: n! / (i! j! (n - i - j)!), and 0 if i + j > n."""
    return [
        [math.comb(n, i) * math.comb(n - i, j) for j in range(n + 1)]
        for i in range(n + 1)
    ]


def dot(one: Array, other: Array) -> Any:
    """The sum of the products of two tensors' entries."""
    return one.ravel() @ other.ravel()


def tensor_work(steps: int, numbers: int, bits: int) -> Work:
    """`steps` products of numbers of this length, with `numbers` of them in memory."""
    step_nanoseconds = 120 + bits * math.isqrt(bits) // 60
    number_bytes = 100 + bits // 4
    return Work.in_python(steps, steps * step_nanoseconds, numbers * number_bytes)


class _Kind(NamedTuple):
    """All that matters of a test at one point."""

    stratum: int
    """The class of its example."""
    own: Sizes
    seen: tuple[int, ...]
    """The classes of the tagged examples that it sees at this point."""


def _kind_together(event: Event, test: TaggedTest) -> _Kind:
    """The kind of a test, if both tagged examples lie at its point."""
    seen = sorted(event.strata[tag] for tag in test.sees)
    return _Kind(event.strata[test.example], test.own, tuple(seen))


def _kind_apart(event: Event, test: TaggedTest) -> _Kind:
    """The kind of a test, if the other tagged example lies at another point."""
    stratum = event.strata[test.example]
    seen = (stratum,) if test.example in test.sees else ()
    return _Kind(stratum, test.own, seen)


def _kinds_apart(events: Sequence[Event]) -> set[_Kind]:
    return {_kind_apart(event, test) for event in events for test in event.tests}


class ClassEvents:
    """The chances of some events, for a vote at each point with this rule for `ties`.

    `shares[point][class]` sum to 1 over the points. `labels[class]` is the label of a
    class, and the problem has `label_count` labels.
    """

    def __init__(
        self,
        events: Sequence[Event],
        shares: Sequence[Sequence[fmpq]],
        labels: Sequence[int],
        label_count: int,
        ties: str,
    ) -> None:
        self.events = events
        self.pairs = [event for event in events if event.has_two_examples]
        self.shares = shares
        self.labels = labels
        self.label_count = label_count
        self.ties = ties
        trained = (event.trained(test) for event in events for test in event.tests)
        self.shape = tuple(max(sizes) + 1 for sizes in zip(*trained, strict=True))

    @property
    def lost_bits(self) -> int:
        largest = (max(map(float, shares)) for shares in zip(*self.shares, strict=True))
        return sum(map(bits_lost, self.shape, largest))

    def work(self, bits: int) -> Work:
        """The work on numbers of this many bits. The constants are measured."""
        entries = math.prod(self.shape)
        kinds = _kinds_apart(self.events)
        forms = {(each.common, _kind_apart(each, each.other)) for each in self.pairs}
        averagings = sum(1 + sum(kind.own) for kind in kinds)
        elementwise = 6 * (len(self.events) + averagings)
        in_matrices = len(forms) * (8 + sum(self.shape) // 6)
        steps = (len(self.shares) + 1) * entries * (elementwise + in_matrices)
        return tensor_work(steps, entries * (4 * len(kinds) + 8), bits)

    def chances(self, exact: bool, report: Report) -> dict[Event, Any]:
        if not self.events:  # No loss depends on a prediction.
            return {}
        number = fmpq if exact else arb
        matrix = fmpq_mat if exact else arb_mat

        def along_axes(matrices: Sequence[Any], tensor: Array) -> Array:
            for each in matrices:  # Each product moves the first axis to the end.
                rows = matrix(len(tensor), tensor[0:1].size, list(tensor.flat))
                entries = np.array((each * rows).transpose().entries(), object)
                tensor = entries.reshape(*tensor.shape[1:], len(tensor))
            return tensor

        @cache
        def last_factor(n: int) -> Any:
            return matrix(trinomials(n))

        def forms(tensor_of: Callable[[_Kind], Array]) -> dict[Event, Any]:
            """The bilinear form on the tensors of each pair of tests."""

            @cache
            def transformed(kind: _Kind, common: Sizes) -> Array:
                factors = list(map(last_factor, common))
                return along_axes(factors, _cut(tensor_of(kind), common))

            found = {}
            for event in self.pairs:
                one, other = (_kind_apart(event, test) for test in event.tests)
                left = _cut(tensor_of(one), event.common)
                found[event] = dot(left, transformed(other, event.common))
            return found

        misses = self._misses(number)
        differencing = [matrix(difference_matrix(length)) for length in self.shape]
        differences = [along_axes(differencing, each) for each in misses]
        chances = dict.fromkeys(self.events, number(0))
        sums = dict[_Kind, Array]()
        kinds = _kinds_apart(self.pairs)
        for place, shares in enumerate(self.shares):
            report(place / (len(self.shares) + 1))
            point = _Point(list(map(number, shares)), misses, differences)
            for event in self.events:
                chances[event] += point.together(event)
            for event, form in forms(point.scaled_differences).items():
                chances[event] -= form
            for kind in kinds:
                scaled = point.scaled_differences(kind)
                sums[kind] = sums[kind] + scaled if kind in sums else scaled
        for event, form in forms(sums.__getitem__).items():
            chances[event] += form
        return chances

    def _misses(self, number: Callable[[Any], Any]) -> list[Array]:
        """`[class][counts]`: the chance that a vote on the counts is not that class."""
        misses = [np.empty(self.shape, object) for _ in self.labels]
        for counts in np.ndindex(self.shape):
            votes = dict(zip(self.labels, counts, strict=True))
            behind = [-votes.get(y, 0) for y in range(self.label_count)]
            picked = winners(behind, self.ties)
            for label, tensor in zip(self.labels, misses, strict=True):
                tensor[counts] = number(1 - fmpq(label in picked, len(picked)))
        return misses


class _Point:
    """The tensors of one point, which has these shares of the classes."""

    def __init__(
        self,
        shares: Sequence[Any],
        misses: Sequence[Array],
        differences: Sequence[Array],
    ) -> None:
        self.shares = shares
        self._misses = misses
        self._differences = differences
        self.averaged = cache(self._averaged)
        self.scaled_differences = cache(self._scaled_differences)
        self.law = cache(self._law)

    def together(self, event: Event) -> Any:
        """The chance of the event with its tagged examples at this point."""
        one = self._missing(event, event.one)
        other = self._missing(event, event.other)
        if not event.one_fit:
            both = one * other
        elif len(set(event.strata)) == 1:
            both = one
        else:  # One fit misses two labels, unless it predicts one of them.
            both = one + other - 1
        are_here = math.prod(self.shares[stratum] for stratum in event.strata)
        return dot(self.law(event.common), both) * are_here

    def _missing(self, event: Event, test: TaggedTest) -> Array:
        """`[counts of the common examples]`: the chance that the test misses."""
        stratum, own, seen = _kind_together(event, test)
        tensor = self.averaged(stratum, own, False)
        for axis in seen:
            tensor = _without_first(tensor, axis)
        return _cut(tensor, event.common)

    def _law(self, sizes: Sizes) -> Array:
        """`[counts]`: the chance that so many of these examples fall here."""
        binomials = []
        for n, q in zip(sizes, self.shares, strict=True):
            law = [math.comb(n, k) * q**k * (1 - q) ** (n - k) for k in range(n + 1)]
            binomials.append(np.array(law, object))
        return reduce(np.multiply.outer, binomials)

    def _averaged(self, stratum: int, own: Sizes, in_differences: bool) -> Array:
        """A class's tensor, averaged over whether each own example falls here."""
        if not any(own):
            tensors = self._differences if in_differences else self._misses
            return tensors[stratum]
        axis = max(axis for axis, size in enumerate(own) if size)
        earlier = own[:axis] + (0,) * (len(own) - axis)
        tensor = self.averaged(stratum, earlier, in_differences)
        for _ in range(own[axis]):
            elsewhere = _without_last(tensor, axis)
            change = _without_first(tensor, axis)
            if not in_differences:
                change = change - elsewhere
            tensor = elsewhere + change * self.shares[axis]
        return tensor

    def _scaled_differences(self, kind: _Kind) -> Array:
        """q^i Δ^i of a test's tensor, times the chance that its example lies here."""
        stratum, own, seen = kind
        tensor = self.averaged(stratum, own, True)
        for axis in seen:
            tensor = _without_last(tensor, axis) + _without_first(tensor, axis)
        powers = [
            np.array([q**i for i in range(n)], object)
            for q, n in zip(self.shares, tensor.shape, strict=True)
        ]
        powers[0] = powers[0] * self.shares[stratum]
        return np.asarray(tensor * reduce(np.multiply.outer, powers))


def _without_first(tensor: Array, axis: int) -> Array:
    return tensor.take(range(1, tensor.shape[axis]), axis)


def _without_last(tensor: Array, axis: int) -> Array:
    return tensor.take(range(tensor.shape[axis] - 1), axis)


def _cut(tensor: Array, sizes: Sizes) -> Array:
    return tensor[tuple(slice(size + 1) for size in sizes)]
