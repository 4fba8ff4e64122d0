"""The few whole numbers from which all of a request's losses on the sample follow.

The predictions on a sample come in *layers*. Layer 0 is f's, and each further layer has
the held-out predictions of the folds of one size and weight. A statistic is then a
table `[layer, label, prediction]`, summed over all predictions. A *digit* is such a
table too, and each statistic is a constant plus a whole combination of the digits.

A product has a coefficient for each combination of the digits' values. So the digits
should be few, and small:

- With fixed class sizes, what right predictions would add is a constant, and is taken
  out. Recall's denominator then vanishes, and its numerator counts false negatives.
- A statistic may be cut into a digit for each layer, or for each entry of its table.
  With folds of 57 and 56 rows, their mean is 56 a + 57 b, and the pair (a, b) has fewer
  combinations than that sum has places.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from exactloo.base.column import Array, Column
from exactloo.model.request import Request
from exactloo.model.statistics import Examples, Statistic, Term


class Layer(NamedTuple):
    """The folds of one size and weight."""

    size: int
    weight: int


class Cuts(NamedTuple):
    """How statistics are cut into digits."""

    by_layer: bool
    by_entry: bool


class LossDigits:
    """The digits of a request, whose folds hold each example once."""

    def __init__(self, request: Request, layers: Sequence[Layer], cuts: Cuts) -> None:
        self.request = request
        self.layers = layers
        self.cuts = cuts
        labels = len(request.domain.labels)
        self.shape = (1 + len(layers), labels, labels)
        self.of_population = [
            each for each in request.statistics if each.examples is Examples.POPULATION
        ]
        """The true losses. They depend on f alone, and are kept as they are."""
        self._constants: dict[Statistic, int] = {}
        self._multiples: dict[Statistic, list[tuple[int, int]]] = {}
        """Each digit of a statistic, after its coefficient."""
        numbers: dict[tuple[int, ...], int] = {}
        for statistic in request.statistics:
            if statistic in self.of_population:
                continue
            self._constants[statistic], table = self._less_constant(statistic)
            self._multiples[statistic] = []
            for sign, piece in self._pieces(table):
                grid = math.gcd(*piece.flat)
                digit = numbers.setdefault(tuple((piece // grid).flat), len(numbers))
                self._multiples[statistic].append((sign * grid, digit))
        self.steps = np.array(list(numbers), object).reshape(-1, *self.shape)
        """`[digit, layer, label, prediction]`: what one prediction adds, from 0."""

    def true_losses(self, blocks: Sequence[Sequence[int]]) -> Array:
        """`[block, prediction, statistic]`, for those `of_population`."""
        weights = np.array(blocks, object)
        losses = np.zeros((*weights.shape, len(self.of_population)), object)
        for place, statistic in enumerate(self.of_population):
            losses[:, :, place] = statistic.expected_losses(weights)
        return losses

    def columns(self, true_losses: Array, digits: Array) -> list[Column]:
        """The quantities, from `[outcome, statistic]` and `[outcome, digit]`."""
        sums: dict[Statistic, Array | Column] = {}
        sums |= zip(self.of_population, true_losses.astype(object).T, strict=True)
        values = digits.astype(object).T
        for statistic, constant in self._constants.items():
            total = np.full(len(digits), constant, object)
            for coefficient, digit in self._multiples[statistic]:
                total += coefficient * values[digit]
            sums[statistic] = total
            if statistic.term is Term.SCORE:
                folds = self.request.estimators[0].fit_count(self.request.m)
                sums[statistic] = Column(total, folds * self._common_size)
        return self.request.values(sums)

    @property
    def _common_size(self) -> int:
        """A common denominator of the folds' scores."""
        return math.lcm(*(layer.size for layer in self.layers))

    def _less_constant(self, statistic: Statistic) -> tuple[int, Array]:
        """A constant part of the statistic, and the table of the rest."""
        if statistic.examples is Examples.SAMPLE:
            weights = [1] + [0] * len(self.layers)
        elif statistic.term is Term.SCORE:
            weights = [0] + [self._common_size // layer.size for layer in self.layers]
            statistic = Statistic(
                statistic.examples, table=self.request.score.tables[0]
            )
        else:
            weights = [0] + [layer.weight for layer in self.layers]
        labels = np.arange(self.shape[-1])
        losses = statistic.loss(labels[:, None], labels).astype(object)
        constant = 0
        sizes = self.request.sampling.label_sizes
        if sizes and len(set(weights) - {0}) == 1:
            if_right = losses.diagonal()
            constant = max(weights) * (if_right @ np.array(sizes, object))
            losses = losses - if_right[:, None]
        return constant, np.multiply.outer(np.array(weights, object), losses)

    def _pieces(self, table: Array) -> Iterator[tuple[int, Array]]:
        """Signs, and tables with no negative entry, that add up to this table."""
        layers, labels, _ = self.shape
        everything = slice(None)
        by_layer: Sequence[int | slice] = [everything]
        if self.cuts.by_layer:
            by_layer = range(layers)
        by_entry: Sequence[tuple[int | slice, ...]] = [(everything, everything)]
        if self.cuts.by_entry:
            by_entry = list(product(range(labels), repeat=2))
        for sign in 1, -1:
            part = np.maximum(sign * table, 0)
            for layer, entry in product(by_layer, by_entry):
                if np.any(part[layer, *entry]):
                    piece = np.zeros_like(part)
                    piece[layer, *entry] = part[layer, *entry]
                    yield sign, piece
