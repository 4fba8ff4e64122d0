"""The lattice method's algebra: from events to products of tables, and on to moments.

Variances subtract, so in floats each loss is first *centred*: the mean loss of a
typical fit, in the stratum of the tested example, is taken off. The centres are added
back in fractions. What still cancels is reported in `DirectMoments.doubtful`.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from functools import cache, cached_property
from itertools import accumulate, product
from typing import Any, Final, NamedTuple

import numpy as np

from exactloo.base.column import Array
from exactloo.methods.lattice.states import States
from exactloo.methods.lattice.tables import Channel, Factor, Losses, Product, drift
from exactloo.methods.shared.events import (
    Event,
    Expansions,
    Sizes,
    TaggedTest,
)
from exactloo.methods.shared.method import CANCELLATION
from exactloo.methods.shared.polynomials import coefficients_of
from exactloo.model.learners.learner import TOSS, Room
from exactloo.model.problem import Cell
from exactloo.model.scores import LossTable
from exactloo.model.statistics import Examples, Statistic
from exactloo.runtime.method import DirectMoments

_LEAST_LOSS: Final = Fraction(1, 10**140)
"""The square of a smaller loss may underflow."""


class Loss(NamedTuple):
    """A learner, and the table that scores it."""

    learner: int
    table: LossTable


class Task(NamedTuple):
    """An event, with the loss of each of its tests. Its value is their mean product."""

    event: Event
    losses: tuple[Loss, ...]

    @property
    def tests(self) -> list[tuple[TaggedTest, Loss]]:
        return list(zip(self.event.tests, self.losses, strict=False))

    @property
    def means(self) -> list["Task"]:
        """The task for each test alone."""
        return [Task(self.event.alone(test), (loss,)) for test, loss in self.tests]

    @property
    def shares_coins(self) -> bool:
        return self.event.one_fit and len({loss.learner for loss in self.losses}) == 1

    @property
    def listed(self) -> list[int]:
        """The tagged examples whose cells are listed. A loss averages over the rest."""
        event = self.event
        seen = {*event.one.sees, *event.other.sees}
        if len(self.losses) == 2 and not event.has_two_examples:
            seen.add(0)  # Both losses are on this one example.
        return sorted(seen)


class Tasks:
    """What a request's moments need. No cells are listed, so planning can read this."""

    def __init__(self, expansions: Expansions) -> None:
        self.expansions = expansions
        self.request = expansions.request
        self._loss_of: dict[Statistic, Loss] = {}
        self.largest_loss = 1
        """Losses are divided by this, so that no product exceeds 1."""
        for statistic in expansions.statistics:
            table = statistic.table
            if statistic.is_of_folds:
                table = self.request.score.tables[0]
            self._loss_of[statistic] = Loss(statistic.learners[0], table)
            self.largest_loss = max([self.largest_loss, *map(max, table)])

    def of(self, *statistics: Statistic) -> dict[Task, Fraction]:
        """The coefficient of each task in E[S], or in E[S T]."""
        factors = sorted(statistics)
        if len(factors) == 1:
            events = self.expansions.means[factors[0]]
        else:
            events = self.expansions.products[factors[0], factors[1]]
        losses = tuple(self._loss_of[each] for each in factors)
        return {Task(event, losses): times for event, times in events.items()}

    @cached_property
    def groups(self) -> dict[Sizes, list[Task]]:
        """All tasks, by the ascending sizes of their common examples."""
        groups: dict[Sizes, set[Task]] = defaultdict(set)
        singles = [(each,) for each in self.expansions.means]
        for statistics in [*singles, *self.expansions.products]:
            for task in self.of(*statistics):
                for each in task, *task.means:  # Centring needs each test's mean too.
                    groups[each.event.common].add(each)
        return {common: sorted(groups[common]) for common in sorted(groups)}

    @cached_property
    def training_sizes(self) -> list[list[Sizes]]:
        """`[learner]`: the sizes of its training sets."""
        sizes: list[set[Sizes]] = [set() for _ in self.request.specs]
        for tasks in self.groups.values():
            for task in tasks:
                for test, loss in task.tests:
                    sizes[loss.learner].add(task.event.trained(test))
        return list(map(sorted, sizes))

    def goes_by_point(self, test: TaggedTest) -> bool:
        """Whether the test's losses on both cells of a point share one channel.

        With two labels, each loss is linear in the chance of one prediction there. That
        halves the channels, which pays if they take averaging steps.
        """
        has_two_labels = len(self.request.domain.labels) == 2
        return any(test.own) and has_two_labels and not self.expansions.by_class


class Sums:
    """Each task as a sum of products of centred losses, with exact coefficients."""

    def __init__(self, tasks: Tasks, states: States) -> None:
        self.tasks = tasks
        self.states = states
        self.request = tasks.request
        self.strata = tasks.expansions.strata
        self.losses: dict[Losses, int] = {}
        """The distinct losses that channels average, each with its place."""
        self._centres = cache(self._block_centres)
        self._typical_fit = cache(self._typical_winners)
        self._place = cache(self._place_of)
        self._linear = cache(self._linear_form)
        every = [task for some in tasks.groups.values() for task in some]
        self._terms = {task: self._expanded(task, absolute=False) for task in every}
        """The coefficient of each product in a task. The empty product is 1."""
        self._absolute_terms: dict[Task, dict[Product, Fraction]] = {}
        """The same for the losses' absolute values, to which the rounding of a mean is
        relative."""
        if not self.request.exact:
            for task in every:
                if len(task.losses) == 1:
                    self._absolute_terms[task] = self._expanded(task, absolute=True)
        self.products: dict[Sizes, list[Product]] = {}
        for common, some in tasks.groups.items():
            products: list[Product] = []
            for task in some:
                products += self._terms[task]
                products += self._absolute_terms.get(task, {})
            self.products[common] = [each for each in dict.fromkeys(products) if each]

    # From tasks to products.

    def _expanded(self, task: Task, absolute: bool) -> dict[Product, Fraction]:
        listed = task.listed
        terms = defaultdict[Product, Fraction](Fraction)
        strata = [task.event.strata[tag] for tag in listed]
        total = math.prod(self.states.totals[stratum] for stratum in strata)
        for chosen in product(*(self.strata[stratum] for stratum in strata)):
            cells = dict(zip(listed, chosen, strict=True))
            chance = Fraction(math.prod(cell.weight for cell in chosen), total)
            by_test = (
                self._parts(task.event, test, loss, cells, absolute)
                for test, loss in task.tests
            )
            for parts in product(*by_test):
                factors = [factor for _, factor in parts if factor]
                # In one order, equal products merge. The largest first leaves its spare
                # array to the other.
                factors.sort(reverse=True)
                if task.shares_coins:
                    factors = [_in_one_channel(factors)]
                coefficient = math.prod((times for times, _ in parts), start=chance)
                terms[tuple(factors)] += coefficient
        return terms

    def _parts(
        self,
        event: Event,
        test: TaggedTest,
        loss: Loss,
        cells: Mapping[int, Cell],
        absolute: bool,
    ) -> Iterator[tuple[Fraction | int, Factor | None]]:
        """A test's centred loss as multiples of factors, given the listed cells."""
        stratum = event.strata[test.example]
        cell = cells.get(test.example)
        slope: Fraction | int
        if cell and self.tasks.goes_by_point(test):
            constant, slope, place = self._linear(loss, stratum, cell)
            yield constant, None
        else:
            slope = 1
            place = self._place(loss, stratum, cell, absolute)
        steps = [self.states.step_of[cells[seen]] for seen in test.sees]
        code = sum(step[0] for step in steps)
        last = sum(step[1] for step in steps)
        channel = Channel(loss.learner, event.trained(test), test.own, (place,))
        yield slope, Factor(channel, (code, last))

    def _place_of(
        self, loss: Loss, stratum: int, cell: Cell | None, absolute: bool
    ) -> int:
        rows = self._centred(loss, stratum, cell)
        return self._listed(abs(rows) if absolute else rows)

    def _linear_form(
        self, loss: Loss, stratum: int, cell: Cell
    ) -> tuple[Fraction, Fraction, int]:
        """The centred loss on a cell as constant + slope * D, and the place of D.

        D is 1 if the prediction at the cell's point is not the typical fit's, and
        otherwise 0.
        """
        layout = self.request.specs[loss.learner].candidates
        block = layout.block_of(cell.point)
        unusual = np.zeros(layout.shape, bool)
        row = self._centred(loss, stratum, cell)[block]
        typical = self._typical_fit(loss.learner)[block]
        predictions = self._predictions(loss, cell.point)
        unusual[block] = predictions != predictions[typical]
        slope = row[unusual[block].argmax()] - row[typical]
        indicator = np.array([Fraction(0), Fraction(1)])[unusual.astype(int)]
        return row[typical], slope, self._listed(indicator)

    def _listed(self, rows: Array) -> int:
        return self.losses.setdefault(tuple(map(tuple, rows)), len(self.losses))

    def _predictions(self, loss: Loss, point: int) -> Array:
        """`[candidate]`: the label that it predicts at this point."""
        layout: Any = self.request.specs[loss.learner].candidates
        return np.asarray(layout.label_of(np.arange(layout.shape[1]), point))

    def _mean_losses(self, loss: Loss, cells: list[Cell]) -> Array:
        """`[block, candidate]`: what a block adds to the mean loss on these cells."""
        layout = self.request.specs[loss.learner].candidates
        sums = np.zeros(layout.shape, object)
        scoring = Statistic(Examples.POPULATION, table=loss.table)
        for x, y, weight in cells:
            losses = scoring.loss(np.array(y), self._predictions(loss, x))
            sums[layout.block_of(x)] += losses.astype(object) * weight
        total = sum(cell.weight for cell in cells)
        return np.asarray(sums / Fraction(total * self.tasks.largest_loss))

    def _centred(self, loss: Loss, stratum: int, cell: Cell | None) -> Array:
        """`[block, candidate]`: the centred loss on a cell, or its stratum's mean."""
        centres = self._centres(loss, stratum)
        if cell is None:
            rows = self._mean_losses(loss, self.strata[stratum])
            return np.asarray(rows - centres[:, None])
        # The whole centre goes to the cell's own block, since two blocks would cancel.
        block = self.request.specs[loss.learner].candidates.block_of(cell.point)
        rows = self._mean_losses(loss, [cell])
        rows[block] -= centres.sum()
        return rows

    def _block_centres(self, loss: Loss, stratum: int) -> Array:
        """`[block]`: what it adds to the typical fit's mean loss on the stratum."""
        winners = self._typical_fit(loss.learner)
        if self.request.exact:  # Exact sums need no centring.
            return np.full(len(winners), Fraction(0))
        rows = self._mean_losses(loss, self.strata[stratum])
        return np.asarray(rows[range(len(winners)), winners])

    def _typical_winners(self, learner: int) -> list[int]:
        """`[block]`: the likeliest winner on about the expected counts."""
        request = self.request
        spec = self.request.specs[learner]
        blocks, candidates = spec.candidates.shape
        winners = [0] * blocks
        if request.exact:  # Any winner will do.
            return winners
        counts = self._typical_counts(learner)
        dtype = spec.weight_type(exact=False)
        rule = spec.rule_for(False, Room(request.m, dtype))
        weights = np.zeros(candidates, dtype)
        for block in {spec.candidates.block_of(cell.point) for cell in request.cells}:
            winner = rule.fit(counts, block, weights)
            winners[block] = int(weights.argmax()) if winner == TOSS else winner
        return winners

    def _typical_counts(self, learner: int) -> Array:
        """The rounded expected counts, at the training size nearest to a sample's."""
        request = self.request
        totals = self.states.totals
        usual = [total / request.population.total * request.m for total in totals]
        sizes = min(
            self.tasks.training_sizes[learner],
            key=lambda some: abs(np.subtract(some, usual)).sum(),
        )
        counts = np.zeros(request.domain.shape, np.int64)
        for cells, size, total in zip(self.strata, sizes, totals, strict=True):
            xs, ys, weights = zip(*cells, strict=True)
            ends = [
                round(Fraction(size * below, total))
                for below in accumulate(weights, initial=0)
            ]
            counts[xs, ys] = np.diff(ends)
        return counts

    # From the products' values to moments.

    def moments(self, found: Iterable[Fraction]) -> DirectMoments:
        """The quantities' moments, from what `Tables.sums` found for `products`."""
        request = self.request
        statistics = self.tasks.expansions.statistics
        unit = self.tasks.largest_loss
        by_product = self._by_product(found)
        values = _task_values(self._terms, by_product)

        def moment(*some: Statistic) -> Any:
            tasks = self.tasks.of(*some).items()
            total = sum(times * self._uncentred(task, values) for task, times in tasks)
            return unit ** len(some) * total

        constants, slopes, _ = coefficients_of(request)
        first = np.array([moment(statistic) for statistic in statistics])
        second = [[moment(one, other) for other in statistics] for one in statistics]
        means = slopes @ first + constants
        covariances = slopes @ (np.array(second) - np.outer(first, first)) @ slopes.T
        if request.exact:
            return DirectMoments(list(means), covariances.tolist())

        def size(sums: Mapping[Task, Fraction], *some: Statistic) -> Any:
            tasks = self.tasks.of(*some).items()
            return sum(times * abs(sums[task]) for task, times in tasks)

        absolute = _task_values(self._absolute_terms, by_product)
        reach = unit * abs(slopes)
        mean_sizes = reach @ np.array([size(absolute, each) for each in statistics])
        roots = [Fraction(math.sqrt(size(values, each, each))) for each in statistics]
        spreads = reach @ np.array(roots)
        doubtful = next(self._doubts(means, mean_sizes, covariances, spreads), "")
        return DirectMoments(list(means), covariances.tolist(), doubtful)

    def _by_product(
        self, found: Iterable[Fraction]
    ) -> dict[tuple[Sizes, Product], Fraction]:
        """The value of each product in each group, without the drift of floats."""
        groups = self.products.items()
        keys = [(common, each) for common, some in groups for each in some]
        values = dict(zip(keys, found, strict=True))
        if not self.request.exact:
            for key in keys:
                values[key] /= drift(self.states, *key)
        return values

    def _uncentred(self, task: Task, values: Mapping[Task, Fraction]) -> Any:
        """The value of a task, from those with the centres c and d taken off.

        E[X]   = E[X - c] + c
        E[X Y] = E[(X - c) (Y - d)] + c E[Y - d] + d E[X - c] + c d
        """
        centres = [
            self._centres(loss, task.event.strata[test.example]).sum()
            for test, loss in task.tests
        ]
        if len(centres) == 1:
            return values[task] + centres[0]
        c, d = centres
        x, y = (values[mean] for mean in task.means)
        return values[task] + c * y + d * (x + c)

    def _doubts(
        self, means: Array, mean_sizes: Array, covariances: Array, spreads: Array
    ) -> Iterator[str]:
        """The moments that are much smaller than their rounded, centred terms."""
        names = self.request.names
        sizes = np.outer(spreads, spreads)
        # The rounding of a variance grows with the number of tests.
        sizes[np.diag_indices(len(names))] *= max(1, self.request.m // 20)
        for i in np.flatnonzero(abs(means) * CANCELLATION < mean_sizes):
            yield f"mean({names[i]})"
        rows = (row for table in self.losses for row in table)
        if any(0 < abs(loss) < _LEAST_LOSS for row in rows for loss in row):
            yield f"var({names[0]})"
        for i, j in np.argwhere(abs(covariances) * CANCELLATION < sizes):
            yield f"cov({names[i]}, {names[j]})"


def _in_one_channel(factors: list[Factor]) -> Factor:
    """The product of two tests of one fit, which is averaged over its coins once."""
    places = tuple(place for channel, _ in factors for place in channel.losses)
    channel, step = factors[0]
    return Factor(channel._replace(losses=places), step)


def _task_values(
    terms: Mapping[Task, Mapping[Product, Fraction]],
    by_product: Mapping[tuple[Sizes, Product], Fraction],
) -> dict[Task, Fraction]:
    values = dict.fromkeys(terms, Fraction(0))
    for task, coefficients in terms.items():
        for factors, times in coefficients.items():
            if factors:
                values[task] += times * by_product[task.event.common, factors]
            else:
                values[task] += times
    return values
