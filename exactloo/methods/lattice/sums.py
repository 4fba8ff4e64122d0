"""The algebra of the lattice method: from events to products of tables, and from their
values to moments.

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
    coefficients_of,
)
from exactloo.methods.shared.method import CANCELLATION, DirectMoments
from exactloo.model.learners.learner import TOSS, Room
from exactloo.model.problem import Cell
from exactloo.model.scores import LossTable
from exactloo.model.statistics import Examples, Statistic

_LEAST_LOSS: Final = Fraction(1, 10**140)
"""The square of a smaller loss may underflow."""


class Loss(NamedTuple):
    """A learner, and the table that scores it."""

    learner: int
    table: LossTable


class Task(NamedTuple):
    """An event, with the loss of its one test, or those of both. Its value is the mean
    of their product."""

    event: Event
    losses: tuple[Loss, ...]

    @property
    def tests(self) -> list[tuple[TaggedTest, Loss]]:
        return list(zip((self.event.one, self.event.other), self.losses, strict=False))

    @property
    def means(self) -> list["Task"]:
        """The task for each test alone."""
        return [Task(self.event.alone(test), (loss,)) for test, loss in self.tests]

    @property
    def shares_coins(self) -> bool:
        return self.event.one_fit and len({loss.learner for loss in self.losses}) == 1

    @property
    def listed(self) -> list[int]:
        """The tagged examples whose cells are listed. Any other is averaged over within
        its loss."""
        event = self.event
        seen = {*event.one.sees, *event.other.sees}
        return sorted(
            seen | {0} if len(self.losses) == 2 and len(event.strata) == 1 else seen
        )


class Tasks:
    """What a request's moments need. The estimate of the cost reads this, and lists no
    cells."""

    def __init__(self, expansions: Expansions) -> None:
        self.expansions = expansions
        self.request = expansions.request
        self._loss_of = {
            each: Loss(
                each.learners[0],
                self.request.score.tables[0] if each.is_of_folds else each.table,
            )
            for each in expansions.statistics
        }
        entries = [
            entry
            for loss in self._loss_of.values()
            for row in loss.table
            for entry in row
        ]
        self.largest_loss = max([1, *entries])
        """Losses are divided by this, so that no product exceeds 1."""

    def of(self, *statistics: Statistic) -> dict[Task, Fraction]:
        """The coefficient of each task in E[S], or in E[S T]."""
        one, *other = statistics = tuple(sorted(statistics))
        events = (
            self.expansions.products[one, other[0]]
            if other
            else self.expansions.means[one]
        )
        losses = tuple(self._loss_of[each] for each in statistics)
        return {
            Task(event, losses): coefficient for event, coefficient in events.items()
        }

    @cached_property
    def groups(self) -> dict[Sizes, list[Task]]:
        """All tasks, by the ascending sizes of their common examples. Centring needs
        each test's mean too."""
        groups: dict[Sizes, set[Task]] = defaultdict(set)
        for statistics in (
            *((each,) for each in self.expansions.means),
            *self.expansions.products,
        ):
            for task in self.of(*statistics):
                for each in task, *task.means:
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
        """Whether the test's losses on both cells of a point are to come from one
        channel.

        With two labels, each loss is linear in the chance of one prediction there. That
        halves the channels, which pays if they take averaging steps.
        """
        return (
            any(test.own)
            and len(self.request.problem.labels) == 2
            and not self.expansions.by_class
        )


class Sums:
    """Each task as a sum of products of centred losses, with fractions for
    coefficients."""

    def __init__(self, tasks: Tasks, states: States) -> None:
        self.tasks = tasks
        self.states = states
        self.request = tasks.request
        self.strata = tasks.expansions.strata
        self.losses: dict[Losses, int] = {}
        """The distinct losses that channels average, each with its place."""
        self._centres, self._typical_fit = (
            cache(self._block_centres),
            cache(self._typical_winners),
        )
        self._place, self._linear = cache(self._place_of), cache(self._linear_form)
        every = [task for some in tasks.groups.values() for task in some]
        self._terms = {task: self._expanded(task, absolute=False) for task in every}
        """The coefficient of each product in a task. The empty product is 1."""
        means = (
            []
            if self.request.exact
            else [task for task in every if len(task.losses) == 1]
        )
        self._absolute_terms = {
            task: self._expanded(task, absolute=True) for task in means
        }
        """The same for the losses' absolute values, to which the rounding of a mean is
        relative."""
        self.products: dict[Sizes, list[Product]] = {}
        for common, some in tasks.groups.items():
            sums = (
                terms.get(task, {})
                for task in some
                for terms in (self._terms, self._absolute_terms)
            )
            self.products[common] = list(
                dict.fromkeys(each for terms in sums for each in terms if each)
            )

    # From tasks to products.

    def _expanded(self, task: Task, absolute: bool) -> dict[Product, Fraction]:
        listed = task.listed
        terms = defaultdict[Product, Fraction](Fraction)
        strata = [task.event.strata[tag] for tag in listed]
        total = math.prod(self.states.totals[stratum] for stratum in strata)
        for chosen in product(*(self.strata[stratum] for stratum in strata)):
            cells = dict(zip(listed, chosen, strict=True))
            chance = Fraction(math.prod(cell.weight for cell in chosen), total)
            for parts in product(
                *(
                    self._parts(task.event, *test, cells, absolute)
                    for test in task.tests
                )
            ):
                # In one order, equal products merge. The largest first leaves its spare
                # array to the other.
                factors = sorted(
                    (factor for _, factor in parts if factor), reverse=True
                )
                if task.shares_coins:
                    places = tuple(
                        place for channel, _ in factors for place in channel.losses
                    )
                    factors = [
                        Factor(
                            factors[0].channel._replace(losses=places), factors[0].step
                        )
                    ]
                terms[tuple(factors)] += math.prod(
                    (times for times, _ in parts), start=chance
                )
        return terms

    def _parts(
        self,
        event: Event,
        test: TaggedTest,
        loss: Loss,
        cells: Mapping[int, Cell],
        absolute: bool,
    ) -> Iterator[tuple[Fraction | int, Factor | None]]:
        """A test's centred loss as a sum of multiples of factors, given the cells of
        the listed examples."""
        stratum = event.strata[test.example]
        cell = cells.get(test.example)
        slope: Fraction | int
        if cell and self.tasks.goes_by_point(test):
            constant, slope, place = self._linear(loss, stratum, cell)
            yield constant, None
        else:
            slope = 1
            place = self._place(loss, stratum, cell, absolute)
        code, last = (
            sum(self.states.step_of[cells[seen]][part] for seen in test.sees)
            for part in (0, 1)
        )
        yield (
            slope,
            Factor(
                Channel(loss.learner, event.trained(test), test.own, (place,)),
                (code, last),
            ),
        )

    def _place_of(
        self, loss: Loss, stratum: int, cell: Cell | None, absolute: bool
    ) -> int:
        rows = self._centred(loss, stratum, cell)
        return self._listed(abs(rows) if absolute else rows)

    def _linear_form(
        self, loss: Loss, stratum: int, cell: Cell
    ) -> tuple[Fraction, Fraction, int]:
        """The centred loss on a cell as constant + slope * D, and the place of D among
        the losses.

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
        return (
            row[typical],
            slope,
            self._listed(np.array([Fraction(0), Fraction(1)])[unusual.astype(int)]),
        )

    def _listed(self, rows: Array) -> int:
        return self.losses.setdefault(tuple(map(tuple, rows)), len(self.losses))

    def _predictions(self, loss: Loss, point: int) -> Array:
        """`[candidate]`: the label that it predicts at this point."""
        layout: Any = self.request.specs[loss.learner].candidates
        return np.asarray(layout.label_of(np.arange(layout.shape[1]), point))

    def _mean_losses(self, loss: Loss, cells: list[Cell]) -> Array:
        """`[block, candidate]`: what a block adds to the mean loss on these cells, in
        fractions."""
        layout = self.request.specs[loss.learner].candidates
        sums = np.zeros(layout.shape, object)
        scoring = Statistic(Examples.POPULATION, table=loss.table)
        for x, y, weight in cells:
            sums[layout.block_of(x)] += (
                scoring.loss(np.array(y), self._predictions(loss, x)).astype(object)
                * weight
            )
        return np.asarray(
            sums
            / Fraction(sum(cell.weight for cell in cells) * self.tasks.largest_loss)
        )

    def _centred(self, loss: Loss, stratum: int, cell: Cell | None) -> Array:
        """`[block, candidate]`: the centred loss on one cell, or its mean over the
        stratum."""
        centres = self._centres(loss, stratum)
        if cell is None:
            return np.asarray(
                self._mean_losses(loss, self.strata[stratum]) - centres[:, None]
            )
        # The whole centre goes to the cell's own block, since two blocks would cancel.
        rows = self._mean_losses(loss, [cell])
        rows[self.request.specs[loss.learner].candidates.block_of(cell.point)] -= (
            centres.sum()
        )
        return rows

    def _block_centres(self, loss: Loss, stratum: int) -> Array:
        """`[block]`: what it adds to the typical fit's mean loss on the stratum. Exact
        sums take 0."""
        winners = self._typical_fit(loss.learner)
        if self.request.exact:
            return np.full(len(winners), Fraction(0))
        return np.asarray(
            self._mean_losses(loss, self.strata[stratum])[range(len(winners)), winners]
        )

    def _typical_winners(self, learner: int) -> list[int]:
        """`[block]`: the likeliest winner on about the expected counts. For exact sums
        any winner will do."""
        request = self.request
        spec = self.request.specs[learner]
        blocks, candidates = spec.candidates.shape
        winners = [0] * blocks
        if request.exact:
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
        """The expected counts, rounded, at the learner's training size that is nearest
        to a usual sample."""
        request = self.request
        totals = self.states.totals
        usual = [total / request.problem.total * request.m for total in totals]
        sizes = min(
            self.tasks.training_sizes[learner],
            key=lambda some: abs(np.subtract(some, usual)).sum(),
        )
        counts = np.zeros(request.problem.shape, np.int64)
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
        """The moments of the quantities, from what `Tables.sums` found for all
        `products` in turn."""
        request = self.request
        statistics = self.tasks.expansions.statistics
        unit = self.tasks.largest_loss
        keys = (
            (common, each) for common, some in self.products.items() for each in some
        )
        by_product = {
            key: value if request.exact else value / drift(self.states, *key)
            for key, value in zip(keys, found, strict=True)
        }

        def added(sums: Mapping[Task, Mapping[Product, Fraction]]) -> dict[Task, Any]:
            return {
                task: sum(
                    c * by_product[task.event.common, each] if each else c
                    for each, c in terms.items()
                )
                for task, terms in sums.items()
            }

        def moment(*some: Statistic) -> Any:
            tasks = self.tasks.of(*some).items()
            return unit ** len(some) * sum(
                c * self._uncentred(task, values) for task, c in tasks
            )

        values = added(self._terms)
        (mixing, offsets) = coefficients_of(request)
        first = np.array([moment(statistic) for statistic in statistics])
        second = np.array(
            [[moment(one, other) for other in statistics] for one in statistics]
        )
        means = mixing @ first + offsets
        covariances = mixing @ (second - np.outer(first, first)) @ mixing.T
        if request.exact:
            return DirectMoments(list(means), covariances.tolist())

        def size(sums: Mapping[Task, Fraction], *some: Statistic) -> Any:
            return sum(c * abs(sums[task]) for task, c in self.tasks.of(*some).items())

        absolute = added(self._absolute_terms)
        reach = unit * abs(mixing)
        mean_sizes = reach @ np.array([size(absolute, each) for each in statistics])
        spreads = reach @ np.array(
            [Fraction(math.sqrt(size(values, each, each))) for each in statistics]
        )
        doubtful = next(self._doubts(means, mean_sizes, covariances, spreads), "")
        return DirectMoments(list(means), covariances.tolist(), doubtful)

    def _uncentred(self, task: Task, values: Mapping[Task, Fraction]) -> Any:
        """E[X] = E[X - c] + c, and E[X Y] = E[(X - c) (Y - d)] + c E[Y - d] + d E[X -
        c] + c d."""
        c, *d = (
            self._centres(loss, task.event.strata[test.example]).sum()
            for test, loss in task.tests
        )
        if not d:
            return values[task] + c
        x, y = (values[mean] for mean in task.means)
        return values[task] + c * y + d[0] * (x + c)

    def _doubts(
        self, means: Array, mean_sizes: Array, covariances: Array, spreads: Array
    ) -> Iterator[str]:
        """The moments that are much smaller than their centred terms, to which rounding
        is relative."""
        names = self.request.names
        sizes = np.outer(spreads, spreads)
        # The rounding of a variance grows with the number of tests.
        sizes[np.diag_indices(len(names))] *= max(1, self.request.m // 20)
        for i in np.flatnonzero(abs(means) * CANCELLATION < mean_sizes):
            yield f"mean({names[i]})"
        if any(
            0 < abs(loss) < _LEAST_LOSS
            for table in self.losses
            for row in table
            for loss in row
        ):
            yield f"var({names[0]})"
        for i, j in np.argwhere(abs(covariances) * CANCELLATION < sizes):
            yield f"cov({names[i]}, {names[j]})"
