"""A learner's fits on single samples, for the statements and conditions that speak of every sample."""

import math
from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from itertools import combinations_with_replacement, islice, product
from typing import Final, TypeAlias

import numpy as np

from exactloo.base.column import Array
from exactloo.base.counting import compositions, power
from exactloo.base.exact import reduced
from exactloo.base.text import count_text
from exactloo.methods.sequences import orders_of
from exactloo.methods.shared.enumeration import PYTHON_SLOWNESS
from exactloo.model.learners.learner import TOSS, LearnerSpec
from exactloo.model.learners.samples import Sample, count_into
from exactloo.model.problem import Problem, cells_of
from exactloo.theory.statements.costs import Account

Cells: TypeAlias = tuple[int, ...]
"""A sample, as the places of its examples in `cells_of(problem)`."""

_FREE_NANOSECONDS: Final = 200_000_000


class Fits:
    def __init__(self, problem: Problem, spec: LearnerSpec, account: Account) -> None:
        self.problem, self.spec, self.account, self.cells = problem, spec, account, cells_of(problem)
        self.law = lru_cache(2**12)(self._law)

    def samples(self, size: int, work: int = 1) -> Iterator[Cells]:
        """Every sample, in one order unless order may matter. The caller spends `work` fits on each.

        A failing condition mostly shows at once, so the first few come before the rest are costed.
        """
        spec, cells = self.spec, range(len(self.cells))
        count = power(len(cells), size) if spec.ordered else compositions(size, len(cells))
        fit = spec.candidates.shape[0] * (20_000 + int(spec.nanoseconds * PYTHON_SLOWNESS))
        each = work * (fit + spec.training_nanoseconds(size) + 1000 * size)
        free = _FREE_NANOSECONDS // each
        job, memory = f"the fits on every sample of {count_text(size)}", 100 * size
        self.account.charge(job, 0 if free else count * each, memory)
        found = product(cells, repeat=size) if spec.ordered else combinations_with_replacement(cells, size)
        yield from islice(found, free)
        self.account.charge(job, count * each if free else 0)
        yield from found

    def chance(self, sample: Cells) -> Fraction:
        """The probability of what one of `samples` stands for."""
        orders = 1 if self.spec.ordered else orders_of(Counter(sample).values())
        weight = math.prod(self.cells[cell].weight for cell in sample)
        return reduced(orders * weight, self.problem.total ** len(sample))

    def _law(self, sample: Cells) -> list[dict[int, Fraction]]:
        """For each block, the probability of each candidate that it may get."""
        blocks, candidates = self.spec.candidates.shape
        examples = np.array([self.cells[cell][:2] for cell in sample], np.int64).reshape(-1, 2)
        ordered, counts = Sample(*examples.T.copy()), np.zeros(self.problem.shape, np.int64)
        count_into(counts, ordered, 1)
        weights, laws = np.zeros(candidates, np.int64 if self.spec.most_tied else object), []
        for block in range(blocks):
            winner = self.spec.rule.fit(ordered if self.spec.ordered else counts, block, weights)
            drawn = dict(enumerate(map(int, weights))) if winner == TOSS else {int(winner): 1}
            total = sum(drawn.values())
            laws.append({candidate: reduced(weight, total) for candidate, weight in drawn.items() if weight})
        return laws

    def errs(self, sample: Cells, cell: int) -> Fraction:
        """The probability that the fit is wrong on an example."""
        (x, y, _), candidates = self.cells[cell], self.spec.candidates
        law = self.law(sample)[candidates.block_of(x)]
        return sum((p for drawn, p in law.items() if candidates.label_of(drawn, x) != y), Fraction(0))

    def outputs(self, sample: Cells) -> Iterator[Array]:
        """Each hypothesis that the fit may be, as its loss on each cell."""
        candidates, laws = self.spec.candidates, self.law(sample)
        blocks = sorted({candidates.block_of(cell.point) for cell in self.cells})
        for choice in product(*(laws[block] for block in blocks)):
            drawn = dict(zip(blocks, choice, strict=True))
            yield np.array(
                [candidates.label_of(drawn[candidates.block_of(x)], x) != y for x, y, _ in self.cells]
            )

    def text(self, sample: Cells) -> str:
        """The sample as (point, label) pairs. A long one is told by its counts."""
        if len(sample) <= 8:
            return f"the sample {[self.cells[cell][:2] for cell in sample]}"
        counts = (f"{n} of {self.cells[cell][:2]}" for cell, n in Counter(sample).items())
        return f"a sample with {', '.join(counts)}"
