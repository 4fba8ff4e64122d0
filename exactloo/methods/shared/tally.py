"""What an enumeration adds up: under which keys, and over which denominator."""

from functools import cached_property
from typing import Any

import numpy as np

from exactloo.arithmetic.interface import Arithmetic
from exactloo.base.column import Array, Column
from exactloo.methods.shared.accumulator import Accumulator, PythonAccumulator
from exactloo.methods.shared.keys import Keys, Steps
from exactloo.methods.shared.method import WORD
from exactloo.methods.shared.sizes import denominator_bits, denominator_of
from exactloo.model.learners.learner import Listed, Pointwise
from exactloo.model.request import Request
from exactloo.model.statistics import Examples


class Tally:
    """The usual tally: the probability of each key of the request's statistics.

    `tagged.py`, `function.py` and `bootstrap.py` add up other things, and each has a
    subclass. Making a tally is quick, since nothing is laid out until it is used.
    """

    def __init__(
        self, request: Request, candidates: Listed | Pointwise, ranks: int
    ) -> None:
        """`ranks` is the number of items that the enumeration goes through."""
        self.request = request
        self.candidates = candidates
        # Laying keys out can take a second, which a hopeless job need not wait for.
        self._is_hopeless = ranks >= WORD

    @cached_property
    def keys(self) -> Keys:
        return Keys(self.request, self.candidates)

    @cached_property
    def steps(self) -> Steps:
        """What each event adds to the key."""
        return self.keys.steps(np.int64 if self.keys.size < WORD else object)

    @cached_property
    def loo_steps(self) -> Steps | None:
        """The steps of a leave-one-out that is made beside another estimator."""
        statistics = self.request.statistics
        if not any(each.examples is Examples.LEFT_OUT for each in statistics):
            return None
        return self.keys.steps(self.steps.true.dtype, Examples.LEFT_OUT)

    @cached_property
    def key_count(self) -> int:
        """For estimates: how many keys there are."""
        if self._is_hopeless:
            return min(self.request.m, WORD // 2) + 1
        return self.keys.size

    @cached_property
    def likely_keys(self) -> int:
        """For estimates: about how many of the keys occur."""
        if self._is_hopeless:
            return self.key_count
        return self.keys.likely_size()

    def denominator(self) -> int:
        """A common denominator of the exact masses, if the learner's coins are fair."""
        return denominator_of(self.request)

    def denominator_bits(self) -> int:
        """For estimates: about the length of the denominator."""
        return denominator_bits(self.request)

    def accumulator(self, arithmetic: Arithmetic, room: int, compiled: bool) -> Any:
        """A new accumulator for one chunk, with about `room` slots."""
        if not compiled:
            return PythonAccumulator(arithmetic)
        keys = self.keys.size
        if keys <= 4 * room:  # A few more slots spare the hashing.
            room *= 4
        return Accumulator.of(arithmetic, keys, room)

    def columns(self, keys: Array) -> list[Column]:
        """The values of the quantities under these keys."""
        return self.keys.columns(keys)
