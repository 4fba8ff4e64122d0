"""The chance of each event (see `shared/events.py`) for the histogram rule, when the
strata are the classes.

The n_y common examples of each class are multinomial over the points, and the classes
are independent. A test at the point x sees only that point's counts k, so its chance of
a mistake is a tensor M_x[k], with an axis for each class. If both tagged examples lie
at one point, the event's chance is a sum under binomial laws.

For two points, write Δ^i for the i-th forward difference at 0, and q for a point's
share of a class. Along each axis,

    E[g(k at x) h(k at x')] = sum over i, j of  q_x^i Δ^i g * q_x'^j Δ^j h * n! / (i! j! (n - i - j)!).

That is bilinear, and its last factor does not depend on the points. So the sum over all
pairs x != x' is that form on the sums over the points, less the form at each single
point. The differences alternate in sign, which fractions do not mind, and which costs
balls some bits.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache, reduce
from typing import Any

import numpy as np
from flint import arb, arb_mat, fmpq, fmpq_mat

from exactloo.base.column import Array
from exactloo.methods.cells.votes import winners
from exactloo.methods.shared.events import Event, Sizes, TaggedTest
from exactloo.methods.shared.method import Cost


def bits_lost(n: int, share: float) -> int:
    """The bits that cancel along one axis of the form, whose terms are at most (1 + 4
    share)^n."""
    return n * math.ceil(64 * math.log2(1 + 4 * share)) // 64


class ClassEvents:
    """The chances of some events, for a vote at each point with this rule for `ties`.

    `shares[point][class]` sum to 1 over the points. `labels[class]` is its label, out
    of `total` labels.
    """

    def __init__(
        self,
        events: Sequence[Event],
        shares: Sequence[Sequence[fmpq]],
        labels: Sequence[int],
        total: int,
        ties: str,
    ) -> None:
        self.events = events
        self.shares = shares
        self.labels = labels
        self.total = total
        self.ties = ties
        trained = (
            event.trained(test) for event in events for test in (event.one, event.other)
        )
        self.shape = tuple(max(sizes) + 1 for sizes in zip(*trained, strict=True))

    @property
    def lost_bits(self) -> int:
        largest = (max(map(float, shares)) for shares in zip(*self.shares, strict=True))
        return sum(map(bits_lost, self.shape, largest))

    def cost(self, bits: int) -> Cost:
        """The estimate for numbers of this many bits. Its constants are measured."""
        entries = math.prod(self.shape)
        each = 120 + bits * math.isqrt(bits) // 60
        tests = {
            _kind(event, test)
            for event in self.events
            for test in (event.one, event.other)
        }
        forms = len(
            {
                (event.common, _kind(event, event.other))
                for event in self.events
                if event.other.example
            }
        )
        elementwise = 6 * len(self.events) + 6 * sum(
            1 + sum(own) for _, own, _ in tests
        )
        steps = (
            (len(self.shares) + 1)
            * entries
            * (elementwise + forms * (8 + sum(self.shape) // 6))
        )
        return Cost(
            steps,
            steps * each,
            entries * (4 * len(tests) + 8) * (100 + bits // 4),
            False,
        )

    def chances(
        self, exact: bool, report: Callable[[float], object]
    ) -> dict[Event, Any]:
        number, matrix = (fmpq, fmpq_mat) if exact else (arb, arb_mat)

        def along_axes(matrices: Sequence[Any], tensor: Array) -> Array:
            for each in matrices:  # Each product moves the first axis to the end.
                rows = matrix(len(tensor), tensor[0:1].size, list(tensor.flat))
                entries = np.array((each * rows).transpose().entries(), object)
                tensor = entries.reshape(*tensor.shape[1:], len(tensor))
            return tensor

        @cache
        def multinomials(n: int) -> Any:
            return matrix(
                [
                    [math.comb(n, i) * math.comb(n - i, j) for j in range(n + 1)]
                    for i in range(n + 1)
                ]
            )

        def form(
            event: Event, tensors: Callable[[Any], Array], known: dict[Any, Array]
        ) -> Any:
            one = _kind(event, event.one)
            other = _kind(event, event.other)
            common = event.common
            if (common, other) not in known:
                known[common, other] = along_axes(
                    list(map(multinomials, common)), _cut(tensors(other), common)
                )
            return _dot(_cut(tensors(one), common), known[common, other])

        misses = self._misses(number)
        signs = [
            matrix(
                [
                    [
                        (-1) ** (i - k) * math.comb(i, k) if k <= i else 0
                        for k in range(n)
                    ]
                    for i in range(n)
                ]
            )
            for n in self.shape
        ]
        differences = [along_axes(signs, each) for each in misses]
        chances = dict.fromkeys(self.events, number(0))
        sums = dict[Kind, Array]()
        pairs = [event for event in self.events if event.other.example]
        kinds = {
            _kind(event, test) for event in pairs for test in (event.one, event.other)
        }
        for place, shares in enumerate(self.shares):
            report(place / (len(self.shares) + 1))
            point = _Point(list(map(number, shares)), misses, differences)
            known = dict[Any, Array]()
            for event in self.events:
                chances[event] += point.together(event)
            for event in pairs:
                chances[event] -= form(event, point.scaled_differences, known)
            for kind in kinds:
                scaled = point.scaled_differences(kind)
                sums[kind] = sums[kind] + scaled if kind in sums else scaled
        known = {}
        for event in pairs:
            chances[event] += form(event, sums.__getitem__, known)
        return chances

    def _misses(self, number: Callable[[Any], Any]) -> list[Array]:
        """`[class][counts]`: the chance that the vote on these counts is not that
        class."""
        misses = [np.empty(self.shape, object) for _ in self.labels]
        for counts in np.ndindex(self.shape):
            votes = dict(zip(self.labels, counts, strict=True))
            picked = winners([-votes.get(y, 0) for y in range(self.total)], self.ties)
            for label, tensor in zip(self.labels, misses, strict=True):
                tensor[counts] = number(1 - fmpq(label in picked, len(picked)))
        return misses


Kind = tuple[int, Sizes, tuple[int, ...]]
"""Of a test at one point: its example's class, its own examples, and the classes of the
tags it sees."""


def _kind(event: Event, test: TaggedTest, together: bool = False) -> Kind:
    """Unless the tags are `together`, the other one lies at another point, and does not
    count."""
    seen = (tag for tag in test.sees if together or tag == test.example)
    return (
        event.strata[test.example],
        test.own,
        tuple(sorted(event.strata[tag] for tag in seen)),
    )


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
        self.averaged, self.scaled_differences = (
            cache(self._averaged),
            cache(self._scaled_differences),
        )
        self.law = cache(self._law)

    def together(self, event: Event) -> Any:
        """The chance of the event with its tagged examples at this point."""
        kinds = (_kind(event, test, together=True) for test in (event.one, event.other))
        one, other = (
            _cut(
                reduce(_shifted, seen, self.averaged(stratum, own, False)), event.common
            )
            for stratum, own, seen in kinds
        )
        # One fit cannot predict two labels, so it misses both unless it predicts one of
        # them.
        both = (
            (one if len(set(event.strata)) == 1 else one + other - 1)
            if event.one_fit
            else one * other
        )
        return _dot(self.law(event.common), both) * math.prod(
            self.shares[stratum] for stratum in event.strata
        )

    def _law(self, sizes: Sizes) -> Array:
        binomials = (
            np.array(
                [math.comb(n, k) * q**k * (1 - q) ** (n - k) for k in range(n + 1)],
                object,
            )
            for n, q in zip(sizes, self.shares, strict=True)
        )
        return reduce(np.multiply.outer, binomials)

    def _averaged(self, stratum: int, own: Sizes, in_differences: bool) -> Array:
        """A class's tensor, averaged over a fit's own examples. Each falls at this
        point or elsewhere."""
        if not any(own):
            return (self._differences if in_differences else self._misses)[stratum]
        axis = max(axis for axis, size in enumerate(own) if size)
        tensor = self.averaged(
            stratum, (*own[:axis], *[0] * (len(own) - axis)), in_differences
        )
        for _ in range(own[axis]):
            here = tensor.take(range(tensor.shape[axis] - 1), axis)
            further = _shifted(tensor, axis)
            tensor = (
                here
                + (further if in_differences else further - here) * self.shares[axis]
            )
        return tensor

    def _scaled_differences(self, kind: Kind) -> Array:
        """q^i Δ^i of a test's tensor, times the chance that its example lies here."""
        stratum, own, seen = kind
        tensor = self.averaged(stratum, own, True)
        for axis in seen:
            tensor = tensor.take(range(tensor.shape[axis] - 1), axis) + _shifted(
                tensor, axis
            )
        powers = [
            np.array([q**i for i in range(n)], object)
            for q, n in zip(self.shares, tensor.shape, strict=True)
        ]
        powers[0] = powers[0] * self.shares[stratum]
        return np.asarray(tensor * reduce(np.multiply.outer, powers))


def _shifted(tensor: Array, axis: int) -> Array:
    return tensor.take(range(1, tensor.shape[axis]), axis)


def _cut(tensor: Array, sizes: Sizes) -> Array:
    return tensor[tuple(slice(size + 1) for size in sizes)]


def _dot(one: Array, other: Array) -> Any:
    return one.ravel() @ other.ravel()
