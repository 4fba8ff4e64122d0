"""Means and covariances: the questions that they answer, and `Moments`."""

import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass
from fractions import Fraction

from exactloo.base.errors import ExactlooError, unknown
from exactloo.base.exact import square_root
from exactloo.base.sheet import Entry, Rounded, Sheet, Viewed
from exactloo.base.spelling import spelt
from exactloo.model.learners.several import Learners, as_given
from exactloo.model.request import Request
from exactloo.model.sample import Source
from exactloo.results.facts import facts_of


class Summarised(ABC):
    """The questions of `Distribution` and `Moments` that need only two moments.

    A subclass gives `of`, `_mean` and `_covariance`. Answers are fractions wherever
    they are rational, and always floats under `exact=False`. A quantity's name may be
    left out where there is no choice.
    """

    _request: Request

    @property
    @abstractmethod
    def of(self) -> str | tuple[str, ...]:
        """The name of the quantity, or the names of several."""

    @property
    def exact(self) -> bool:
        return self._request.exact

    @property
    def problem(self) -> Source:
        """The problem, or the `Sample` that stood in its place."""
        return self._request.source

    @property
    def learner(self) -> Learners:
        return as_given(self._request.learner)

    @property
    def m(self) -> int:
        return self._request.m

    @abstractmethod
    def _mean(self, index: int) -> Fraction:
        """The mean of the quantity at this place in `of`, as an exact value."""

    @abstractmethod
    def _covariance(self, one: int, other: int) -> Fraction:
        """The covariance of two quantities, or of one with itself."""

    def mean(self, name: str | None = None) -> Fraction | float:
        """The expected value."""
        return self._answer(self._mean(self._index(name)))

    def var(self, name: str | None = None) -> Fraction | float:
        """The variance."""
        return self._answer(self._variance(self._index(name)))

    def std(self, name: str | None = None) -> Fraction | float:
        """The standard deviation."""
        return self._answer(self._std(self._index(name)))

    def rms(self, name: str | None = None) -> Fraction | float:
        """The root of the mean square."""
        return self._answer(self._rms(self._index(name)))

    def cov(self, one: str | None = None, other: str | None = None) -> Fraction | float:
        """The covariance of two quantities."""
        return self._answer(self._covariance(*self._pair(one, other)))

    def corr(
        self, one: str | None = None, other: str | None = None
    ) -> Fraction | float:
        """The correlation of two quantities, neither of which may be constant."""
        first, second = self._pair(one, other)
        spread = Fraction(1)
        for index in first, second:
            spread *= self._variance(index)
            if not spread:
                name = self._names[index]
                message = f"corr is undefined, since {name} has zero variance"
                if not self.exact:
                    message += "; if floats have hidden its rare values, use "
                    message += spelt(exact=True)
                raise ExactlooError(message)
        covariance = self._covariance(first, second)
        size = root_of(covariance**2 / spread)
        if covariance < 0:
            size = type(size)(-size)  # A `Rounded` stays one.
        return self._answer(size)

    @property
    def _names(self) -> tuple[str, ...]:
        return (self.of,) if isinstance(self.of, str) else self.of

    def _variance(self, index: int) -> Fraction:
        return self._covariance(index, index)

    def _std(self, index: int) -> Fraction | float:
        return root_of(self._variance(index))

    def _rms(self, index: int) -> Fraction | float:
        return root_of(self._variance(index) + self._mean(index) ** 2)

    def _entry(self, value: Fraction | float) -> Entry:
        """An answer for a view, which also shows one that no float can hold."""
        if self.exact or _fits_float(value):
            return self._answer(value)
        return Rounded(value)

    def _answer(self, value: Fraction | float) -> Fraction | float:
        if self.exact:
            return value
        try:
            return float(value)
        except OverflowError:
            raise ExactlooError(
                f"the answer is too large for a float; use {spelt(exact=True)}, or "
                "scale the losses down"
            ) from None

    def _index(self, name: str | None) -> int:
        """The place of a quantity in `of`. After `abs`, "loo" also finds "abs(loo)"."""
        names = self._names
        if name is None:
            if len(names) > 1:
                raise ExactlooError(
                    f"there are several quantities, so name one of {', '.join(names)}"
                )
            return 0
        for spelling in name, f"abs({name})":
            if isinstance(name, str) and spelling in names:
                return names.index(spelling)
        raise unknown("quantity", name, names)

    def _pair(self, one: str | None, other: str | None) -> tuple[int, int]:
        if one is None and other is None and len(self._names) == 2:
            return 0, 1
        if one is None or other is None:
            raise ExactlooError(
                f"name two quantities; this result has {', '.join(self._names)}"
            )
        return self._index(one), self._index(other)


def _fits_float(value: Fraction | float) -> bool:
    size = abs(Fraction(value))
    return not size or sys.float_info.min <= size <= sys.float_info.max


def root_of(square: Fraction) -> Fraction | float:
    """The square root. An irrational one is a float, if a float can hold it."""
    half = (square.numerator.bit_length() - square.denominator.bit_length()) // 2
    if abs(half) < sys.float_info.max_exp - 4:
        return square_root(square)
    root = square_root(square / Fraction(4) ** half)
    scaled = Fraction(root) * Fraction(2) ** half
    return scaled if isinstance(root, Fraction) else Rounded(scaled)


@dataclass(frozen=True, repr=False)
class Moments(Summarised, Viewed):
    """What `moments` returns: `mean`, `var`, `std`, `rms`, `cov` and `corr`."""

    _request: Request
    method: str
    _means: tuple[Fraction, ...]
    _covariances: tuple[tuple[Fraction | None, ...], ...]
    """None where only a quantity's mean has been found."""

    @property
    def of(self) -> str | tuple[str, ...]:
        return self._request.of

    def _mean(self, index: int) -> Fraction:
        return self._means[index]

    def _covariance(self, one: int, other: int) -> Fraction:
        covariance = self._covariances[one][other]
        if covariance is None:
            name = self._names[one if self._covariances[one][one] is None else other]
            raise ExactlooError(
                f"only the mean of {name} was found, since its other moments need the "
                "distribution, which is out of reach; simulate estimates them"
            )
        return covariance

    def _sheet(self) -> Sheet:
        variances = {
            name: self._covariances[index][index]
            for index, name in enumerate(self._names)
        }
        names = [name for name, variance in variances.items() if variance is not None]
        varying = [name for name in names if variances[name]]
        moments = {
            "mean": self._mean,
            "var": self._variance,
            "std": self._std,
            "rms": self._rms,
        }
        rows = [
            (f"{moment}({name})", self._entry(value_of(index)))
            for index, name in enumerate(self._names)
            for moment, value_of in moments.items()
            if moment == "mean" or name in names
        ]
        for index, one in enumerate(names):
            for other in names[index + 1 :]:
                covariance = self._covariance(*self._pair(one, other))
                rows.append((f"cov({one}, {other})", self._entry(covariance)))
                correlation = None
                if one in varying and other in varying:
                    correlation = self.corr(one, other)
                rows.append((f"corr({one}, {other})", correlation))
        facts = facts_of(self._request, self.method)
        return Sheet(facts, ("moment", "value"), rows, keys=1)
