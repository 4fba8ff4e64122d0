"""Calling a user's rule, as Python or as machine code, and reading what it returns."""

import reprlib
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from typing import Any, Final, NamedTuple, TypeAlias

import numpy as np

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError
from exactloo.jit.python_form import place_of, python_form
from exactloo.jit.unproved import Doubt
from exactloo.jit.user_functions import CompiledFunction
from exactloo.model.learners.learner import OrderedSample
from exactloo.model.problem import Domain

_AVOIDING_OVERFLOW: Final = (
    ". Way out: compute with Python's integers, which have any size. Write int(n) "
    "for a count n, and a.astype(object) for an array a, outside any numba.njit. Or "
    "add logarithms in place of multiplying"
)


class Query(NamedTuple):
    """The arguments of one call: the training set as read-only arrays, and a point."""

    arrays: tuple[Array, ...]
    x: int | None
    """None for a user's statistic, which takes no point."""

    @property
    def arguments(self) -> tuple[Any, ...]:
        return self.arrays if self.x is None else (*self.arrays, self.x)

    def __str__(self) -> str:
        names = ("counts",) if len(self.arrays) == 1 else ("xs", "ys")
        named = zip(names, self.arrays, strict=True)
        arguments = [f"{name}={array.tolist()}" for name, array in named]
        if self.x is not None:
            arguments.append(f"x={self.x}")
        return ", ".join(arguments)


class Fault(NamedTuple):
    """A call that raised, or that returned neither a label nor weights."""

    description: str
    """Words to follow the rule's name, such as "raised IndexError()"."""
    error: Exception | None = None
    way_out: str = ""

    @classmethod
    def of(cls, error: Exception) -> "Fault":
        if isinstance(error, Doubt):
            return cls(f"cannot vouch for {error}", error)
        place = place_of(error)
        where = f" in {place}" if place else ""
        if is_overflow(error):
            return cls(f"overflowed{where} ({error})", error, _AVOIDING_OVERFLOW)
        return cls(f"raised {error!r}{where}", error)

    def as_error(self, title: str, query: Query) -> ExactlooError:
        return ExactlooError(f"{title} {self.description} for {query}{self.way_out}")


def is_overflow(error: Exception | None) -> bool:
    """NumPy reports an overflow of integers as one of floats."""
    is_numpys = isinstance(error, FloatingPointError) and "overflow" in str(error)
    return is_numpys or isinstance(error, OverflowError)


Answer: TypeAlias = int | list[int] | tuple[int, ...] | Fault
"""A label, a weight for each label, the values of a statistic, or what went wrong."""


class RuleForms:
    """One rule on one domain.

    A training set comes as kernels hold it: as counts, or an `OrderedSample` if
    `ordered`.
    """

    def __init__(self, rule: Callable[..., Any], domain: Domain, ordered: bool) -> None:
        self.ordered = ordered
        self.labels = len(domain.labels)
        self.width = self.labels
        """How many numbers a list that the function returns must have."""
        self.function = python_form(rule)
        self.machine_code: CompiledFunction | None = None
        """`CheckedRule` sets this, when it compiles the rule."""
        xs, ys = np.array(domain._possible, np.int64).T.copy()
        empty: OrderedSample | Array
        each_once: OrderedSample | Array
        if ordered:
            empty = OrderedSample(xs[:0], ys[:0])
            each_once = OrderedSample(xs, ys)
        else:
            empty = np.zeros(domain.shape, np.int64)
            each_once = np.zeros(domain.shape, np.int64)
            each_once[xs, ys] = 1
        self.empty = self.arguments(empty)
        self.example = self.arguments(each_once)
        """The training set with each example once."""

    def content(self, training_set: Any) -> bytes:
        """The training set as a key."""
        if self.ordered:
            return bytes(training_set.xs.tobytes() + training_set.ys.tobytes())
        return bytes(training_set.tobytes())

    def unpacked(self, content: bytes) -> tuple[Array, ...]:
        """A key as the rule's arguments."""
        numbers = np.frombuffer(content, np.int64)
        if self.ordered:
            return tuple(numbers.reshape(2, len(numbers) // 2))
        return (numbers.reshape(-1, self.labels),)

    def arguments(self, training_set: Any) -> tuple[Array, ...]:
        return self.unpacked(self.content(training_set))

    def returns_weights(self) -> bool:
        """Judged by two training sets.

        A fault matters only if the job meets that set, and is reported then.
        """
        for arrays in self.empty, self.example:
            with suppress(Exception), quietly():
                if is_list(self.function(*arrays, 0)):
                    return True
        return False

    def python_answer(self, query: Query) -> Answer:
        try:
            return self._read(self.function(*query.arguments))
        except Exception as error:
            return Fault.of(error)

    def compiled_answer(self, query: Query) -> Answer:
        assert self.machine_code
        function = self.machine_code.function
        try:
            if not self.machine_code.writes:
                return self._read(function(*query.arguments))
            weights = np.empty(self.width)
            function(weights, *query.arguments)
        except Exception as error:
            return Fault.of(error)
        return self._read(weights.tolist())

    def compiled_nanoseconds(self, query: Query) -> int:
        """Of the bare call, since a profiler would slow any Python around it."""
        assert self.machine_code
        function = self.machine_code.function
        arguments = query.arguments
        if self.machine_code.writes:
            arguments = np.empty(self.width), *arguments
        with suppress(Exception):
            start = time.perf_counter_ns()
            function(*arguments)
            return time.perf_counter_ns() - start
        return 0

    @property
    def advice(self) -> str:
        """What the function must return."""
        return (
            f"the index of a label, 0..{self.labels - 1}, or {self.labels} weights, "
            "one for each label, that are whole, not negative and not all zero"
        )

    def _read(self, returned: Any) -> Answer:
        if type(returned) is int and 0 <= returned < self.labels:  # For speed.
            return returned
        if not is_list(returned):
            if is_whole(returned) and 0 <= returned < self.labels:
                return int(returned)
        elif len(returned) == self.labels and _are_weights(returned):
            return list(map(int, returned))
        return self._impossible(returned)

    def _impossible(self, returned: Any) -> Fault:
        if isinstance(returned, np.ndarray | np.generic):
            returned = returned.tolist()
        way_out = f"; it must return {self.advice}"
        return Fault(f"returned {reprlib.repr(returned)}", way_out=way_out)


@contextmanager
def quietly() -> Iterator[None]:
    """Silences a rule's trials, on training sets that its job may never meet."""
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        yield


def are_equal(one: Answer, other: Answer) -> bool:
    """Any two faults are equal."""
    if isinstance(one, Fault) or isinstance(other, Fault):
        return type(one) is type(other)
    return one == other


def described(answer: Answer) -> str:
    """What the rule did, as words to follow its name: "returned 1"."""
    if isinstance(answer, Fault):
        return answer.description
    return f"returned {reprlib.repr(answer)}"


def is_list(returned: object) -> bool:
    if isinstance(returned, np.ndarray):
        return returned.ndim == 1
    return isinstance(returned, list | tuple)


def _are_weights(numbers: Any) -> bool:
    return all(is_whole(number) and number >= 0 for number in numbers) and any(numbers)


def is_whole(number: Any) -> bool:
    if isinstance(number, int | np.integer | np.bool_):
        return True
    if isinstance(number, Fraction):
        return number.denominator == 1
    return isinstance(number, float | np.floating) and float(number).is_integer()
