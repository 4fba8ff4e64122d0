"""Naive Bayes on categorical features.

With alpha = p / q, the *score* of the label y at the point x is

    n_y * prod_j (q * n_yj + p) / (q * n_y + p * v_j),

where n_y examples have that label, n_yj of them share x's value of the feature j, and
that feature takes v_j values on the domain. Two scores are compared by
cross-multiplying, in floats unless rounding could decide.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any, Final, NamedTuple

import numpy as np

from exactloo.base.arrays import distinct
from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError
from exactloo.base.exact import Number, to_fraction
from exactloo.base.text import fraction_text
from exactloo.jit.compiling import compiled, compiled_apart
from exactloo.jit.tracing import Truth, Whole, where
from exactloo.model.learners.by_rows.naive_bayes import FrequencyTables
from exactloo.model.learners.features import columns_of, given_categories
from exactloo.model.learners.formula import CountTable, Formula, votes_at
from exactloo.model.learners.learner import Learner, LearnerSpec, Pointwise
from exactloo.model.learners.signs import (
    EXACT_IN_FLOATS,
    ROUNDING,
    primes_for,
    primes_needed,
    sign_of,
)
from exactloo.model.learners.vectors import Coordinates, Vectors, plain_number
from exactloo.model.problem import Domain

_ALPHA_DIGITS: Final = 40
"""The most digits of p and of q. With fewer than 2^62 examples, each factor of a score
is below 2^200."""
_LARGE: Final = 2.0**500
"""A product that passes this is divided by it. It exceeds two factors' product, and its
square is finite."""


@dataclass(frozen=True, init=False, repr=False)
class NaiveBayes(Learner):
    """Naive Bayes on categories, as scikit-learn's `CategoricalNB`.

    `alpha` is added to every count. `features[point]` is a value or a row of values, by
    default the point's name. Values may be numbers or words, and only their equality
    matters. A feature's categories are the values that it takes on the problem's
    points. Scores are compared exactly, and a tie goes to the first label that has
    examples.

    >>> bayes = NaiveBayes([["red", "S"], ["red", "L"], ["blue", "L"]], alpha="1/2")
    >>> [chances.index(1) for chances in bayes.predict([[3, 0], [0, 0], [0, 2]])]
    [0, 0, 1]
    """

    _features: Vectors | None
    alpha: Fraction

    def __init__(self, features: Coordinates | None = None, alpha: Number = 1) -> None:
        smoothing = to_fraction(alpha, "alpha")
        if smoothing < 0:
            raise ExactlooError(
                f"alpha must not be negative, but is {fraction_text(smoothing, 40)}"
            )
        if max(smoothing.as_integer_ratio()) >= 10**_ALPHA_DIGITS:
            raise ExactlooError(
                f"alpha must be a ratio of whole numbers of at most {_ALPHA_DIGITS} "
                f"digits each, but is {fraction_text(smoothing, 40)}"
            )
        vars(self).update(
            _features=None if features is None else given_categories(features),
            alpha=smoothing,
        )

    def __repr__(self) -> str:
        arguments = []
        if self._features:
            arguments.append(f"features={self._features}")
        if self.alpha != 1:
            arguments.append(f"alpha={plain_number(self.alpha)!r}")
        return f"NaiveBayes({', '.join(arguments)})"

    def _described(self) -> dict[str, Any]:
        features = self._features.data() if self._features else None
        return {
            "kind": "naive_bayes",
            "features": features,
            "alpha": plain_number(self.alpha),
        }

    def _on(self, domain: Domain, exact: bool = True) -> LearnerSpec:
        points, labels = domain.shape
        p, q = self.alpha.as_integer_ratio()
        columns = columns_of(self._features, domain)
        codes = np.array([distinct(column)[1] for column in columns])
        values = codes.max(axis=1) + 1
        all_alike = np.zeros(points, np.int64)
        cycles = np.array([_cycles(row) for row in (*codes, all_alike)])
        # A bit to spare for each factor, since the kernel finds its own bound in
        # floats.
        factor_bits = (q * 2**62 + p * points).bit_length() + 1
        primes = primes_for(64 + 2 * len(codes) * factor_bits)
        residues = [(p % prime, q % prime) for prime in primes.tolist()]
        rule = NaiveBayesRule(
            cycles, values, float(p), float(q), primes, np.array(residues, np.int64)
        )
        # Comparing two labels multiplies for each feature, and follows each cycle.
        cycles_length = float(1 + sum(1 / values))  # As a share of the points.
        comparison = 4 + 2 * len(codes) + 1.5 * points * cycles_length
        return LearnerSpec(
            rule,
            Pointwise(domain.shape),
            nanoseconds=(labels - 1) * comparison,
            formula=partial(NaiveBayesFormula.of, codes, labels, p, q),
            by_rows=FrequencyTables(codes, self.alpha),
        )


def _cycles(codes: Array) -> Array:
    """`[point]`: the next point with the same code. After the last comes the first."""
    order = np.argsort(codes, kind="stable")
    firsts = np.flatnonzero(np.diff(codes[order], prepend=-1))
    following = np.roll(order, -1)
    cycles = np.empty(len(codes), np.int64)
    following[np.roll(firsts, -1) - 1] = order[firsts]
    cycles[order] = following
    return cycles


class NaiveBayesRule(NamedTuple):
    """The `Rule` that gives the block's point the first label of the greatest score."""

    cycles: Array
    """`[feature, point]`: the next point in a cycle through those that share a value of
    the feature. One row more is a cycle through all the points. On a few points, a
    cycle is faster than a counted loop, which the compiler prepares for a long run."""
    values: Array
    """`[feature]`: v_j, the number of values that the feature takes."""
    p: float
    q: float
    primes: Array
    residues: Array
    """`[place, 0 or 1]`: p and q modulo each prime."""

    @compiled
    def fit(self, counts: Array, block: int, weights: Array) -> int:
        best = 0
        for y in range(1, counts.shape[1]):
            is_likelier = self.is_likelier(counts, int(block), y, int(best))
            best = y if is_likelier else best
        return best

    @compiled
    def is_likelier(self, counts: Array, x: int, one: int, other: int) -> bool:
        """Whether one label has examples, and beats the other at x."""
        features = len(self.values)
        size, other_size = self.sharing_feature(features, counts, x, one, other)
        if not size or not other_size:
            return size > 0
        # `new` and `old` are the two scores times both denominators. Each is 0 or at
        # least 1, and has an exponent of its own, so it neither overflows nor
        # underflows: new / old * _LARGE^lead is their ratio.
        new = float(size)
        old = float(other_size)
        lead = 0
        has_shrunk = False
        scaled = self.q * new
        other_scaled = self.q * old
        for j in range(features):
            alike, other_alike = self.sharing_feature(j, counts, x, one, other)
            added = self.p * float(self.values[j])
            new *= (self.q * float(alike) + self.p) * (other_scaled + added)
            old *= (self.q * float(other_alike) + self.p) * (scaled + added)
            if new > _LARGE:
                new /= _LARGE
                lead += 1
                has_shrunk = True
            if old > _LARGE:
                old /= _LARGE
                lead -= 1
                has_shrunk = True
        if not new or not old:
            return new > old
        if not has_shrunk and new + old < EXACT_IN_FLOATS:  # Nothing was rounded.
            return new > old
        if abs(lead) > 1:
            return lead > 0
        if lead > 0:
            new *= _LARGE
        elif lead < 0:
            old *= _LARGE
        # Nothing was subtracted, and each feature has brought at most 12 roundings.
        if abs(new - old) > (new + old) * (12 * features + 1) * ROUNDING:
            return new > old
        return self.scores_higher(counts, x, one, other, size + other_size)

    @compiled
    def sharing_feature(
        self, j: int, counts: Array, x: int, one: int, other: int
    ) -> tuple[int, int]:
        """n_yj for two labels; or n_y, if j is the number of features."""
        size = counts[x, one]
        other_size = counts[x, other]
        z = self.cycles[j, x]
        while z != x:
            size += counts[z, one]
            other_size += counts[z, other]
            z = self.cycles[j, z]
        return int(size), int(other_size)

    @compiled_apart
    def scores_higher(
        self, counts: Array, x: int, one: int, other: int, examples: int
    ) -> bool:
        """Whether one label outscores the other, exactly.

        Neither label has more than this number of examples.
        """
        largest_factor = self.q * float(examples) + self.p * len(counts)
        factors = 2 * len(self.values)
        log_bound = math.log(float(examples)) + factors * math.log(largest_factor)
        bits = int(log_bound / math.log(2.0)) + 2
        gap = _ScoreGap(self, counts, x, one, other)
        return sign_of(gap, self.primes, primes_needed(bits)) > 0


class _ScoreGap(NamedTuple):
    """The `LongNumber` that is one score less the other, times both denominators."""

    rule: NaiveBayesRule
    counts: Array
    x: int
    label: int
    other: int

    @compiled
    def residue_for(self, place: int, prime: int) -> int:
        rule, counts, x, one, other = self
        p = int(rule.residues[place, 0])
        q = int(rule.residues[place, 1])
        features = len(rule.values)
        size, other_size = rule.sharing_feature(features, counts, x, one, other)
        new = size % prime
        old = other_size % prime
        scaled = q * new
        other_scaled = q * old
        for j in range(features):
            alike, other_alike = rule.sharing_feature(j, counts, x, one, other)
            added = p * int(rule.values[j])
            new = new * ((q * (alike % prime) + p) % prime) % prime
            old = old * ((q * (other_alike % prime) + p) % prime) % prime
            new = new * ((other_scaled + added) % prime) % prime
            old = old * ((scaled + added) % prime) % prime
        return (new - old) % prime


@dataclass(frozen=True)
class NaiveBayesFormula(Formula):
    """`NaiveBayesRule` without branches, while its products fit in 64 bits."""

    codes: tuple[tuple[int, ...], ...]
    """`[feature][point]`: the point's value of that feature, numbered from 0."""
    labels: int
    p: int
    q: int

    @classmethod
    def of(cls, codes: Array, labels: int, p: int, q: int) -> "NaiveBayesFormula":
        return cls(tuple(map(tuple, codes.tolist())), labels, p, q)

    def label_at(self, counts: CountTable, x: int, is_needed: Truth) -> Whole:
        sizes = votes_at(counts, range(len(counts)))
        tops = list(sizes)
        bottoms: list[Whole] = [1] * self.labels
        for codes in self.codes:
            sharing = [z for z, code in enumerate(codes) if code == codes[x]]
            for y, alike in enumerate(votes_at(counts, sharing)):
                tops[y] *= self.q * alike + self.p
                bottoms[y] *= self.q * sizes[y] + self.p * len(set(codes))
        best = 0
        top = tops[0]
        bottom = bottoms[0]
        size = sizes[0]
        for y in range(1, self.labels):
            wins = tops[y] * bottom > top * bottoms[y]
            if not self.p:  # A label that has examples may then have the score 0 too.
                wins |= (size == 0) & (sizes[y] > 0)
            best = where(wins, y, best)
            top = where(wins, tops[y], top)
            bottom = where(wins, bottoms[y], bottom)
            size = where(wins, sizes[y], size)
        return best

    def largest(self, m: int) -> int:
        """The greatest product of one label's top and another's bottom.

        The two labels share the m examples. Each factor is linear in the size of one,
        so the product of two factors is at most the square of their mean.
        """
        bound = max(m, 1)
        for codes in self.codes:
            both = self.q * max(m, 1) + self.p * (1 + len(set(codes)))
            bound *= max(both * both // 4, both)
        return bound

    @property
    def operations(self) -> int:
        return self.labels * (3 + len(self.codes) * (3 + len(self.codes[0]) // 4))
