"""The lattice method: which requests it serves, what they cost, and how events become moments.

Variances subtract, so in floats each loss is first *centred*: the mean loss of a typical fit, in the stratum
of the tested example, is taken off. The centres are added back in fractions. What still cancels is reported
in `DirectMoments.doubtful`.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from itertools import product
from typing import Any, Final, NamedTuple

import numpy as np

from exactloo.arithmetic.floats import Floats
from exactloo.arithmetic.rationals import Rationals
from exactloo.arithmetic.residues import Residues, exact_numerators, passes_for
from exactloo.base.column import Array
from exactloo.jit.first_use import Compilation
from exactloo.methods.lattice.states import States
from exactloo.methods.lattice.tables import MOST_CANDIDATES, Channel, Factor, Losses, Product, Tables
from exactloo.methods.shared import enumeration
from exactloo.methods.shared.backend import Backend
from exactloo.methods.shared.events import Event, Expansions, Sizes, TaggedTest, coefficients_of, plus
from exactloo.methods.shared.method import (
    CANCELLATION,
    Cost,
    DirectMoments,
    Refusal,
    arithmetic_name,
    planned,
)
from exactloo.methods.shared.visitors import fitting_nanoseconds
from exactloo.model.learners.learner import TOSS, LearnerSpec, Room, Workload
from exactloo.model.problem import Cell
from exactloo.model.request import Request
from exactloo.model.scores import LossTable
from exactloo.model.statistics import Examples, Statistic
from exactloo.model.trials import trial_seconds, trial_sets
from exactloo.runtime.checkpoint import CannotResume, Recipe
from exactloo.runtime.runner import Runner

_CALL_NANOSECONDS: Final = 50_000
"""Python's time for one call of a kernel."""

_LEAST_LOSS: Final = Fraction(1, 10**140)
"""The square of a smaller loss may underflow."""


class Loss(NamedTuple):
    """A learner, and the table that scores it."""

    learner: int
    table: LossTable


class Task(NamedTuple):
    """An event, with the loss of its one test, or those of both."""

    event: Event
    losses: tuple[Loss, ...]

    @property
    def tests(self) -> list[tuple[TaggedTest, Loss]]:
        return list(zip((self.event.one, self.event.other), self.losses, strict=False))

    @property
    def shares_coins(self) -> bool:
        return self.event.one_fit and len({loss.learner for loss in self.losses}) == 1

    @property
    def listed(self) -> list[int]:
        """The tagged examples whose cells are listed. Any other is averaged over within its loss."""
        event = self.event
        seen = {*event.one.sees, *event.other.sees}
        return sorted(seen | {0} if len(self.losses) == 2 and len(event.strata) == 1 else seen)


class Work(NamedTuple):
    """How large one pass is."""

    calls: int
    nanoseconds: int
    """Of the compiled kernels in floats, without the fits."""
    fitted: list[int]
    """`[learner]`: how many states it is fitted on."""
    numbers: int
    """The most that are in memory at once."""
    other_bytes: int


class Lattice:
    """The moments of one request's quantities. Making it raises `Refusal` if it does not apply."""

    name = "lattice"

    def __init__(self, request: Request) -> None:
        self.request, self.specs = request, request.specs
        if request.is_ordered or self.specs[0].squared:
            raise Refusal("it needs learners that pick labels, and ignore the order of their sample")
        if any(spec.candidates.shape[1] > MOST_CANDIDATES for spec in self.specs):
            raise Refusal(f"it takes at most {MOST_CANDIDATES} hypotheses or labels")
        self.expansions = Expansions(request)
        self.states = States(self.specs, self.expansions.strata, request.problem.shape, request.m + 1)
        self.compiles: bool | None = None
        """Whether to compile, if a checkpoint's recipe says so. None leaves that to the estimate."""
        if not self.states.fits_in_words and self.cost().is_possible:
            raise Refusal("it needs the coordinates of a state to fit in 62 bits together")

    def _loss(self, statistic: Statistic) -> Loss:
        return Loss(
            statistic.learners[0], self.request.score.tables[0] if statistic.is_of_folds else statistic.table
        )

    @cached_property
    def _groups(self) -> list[tuple[Sizes, list[Task]]]:
        """All tasks, by the sizes of their common examples. Centring needs the mean of each test too."""
        terms: list[Any] = [((s,), terms) for s, terms in self.expansions.means.items()]
        groups: dict[Sizes, dict[Task, None]] = defaultdict(dict)
        for statistics, events in [*terms, *self.expansions.products.items()]:
            losses = tuple(map(self._loss, statistics))
            for event in events:
                task = Task(event, losses)
                for each in task, *(Task(event.alone(test), (loss,)) for test, loss in task.tests):
                    groups[each.event.common][each] = None
        return [(common, sorted(tasks)) for common, tasks in sorted(groups.items())]

    # The cost.

    def cost(self) -> Cost:
        plain, compiled = self.costs
        has_own = any(spec.has_own_function for spec in self.specs)
        patience = enumeration.RULE_PATIENCE if has_own else None
        return plain if compiled is None else planned(plain, compiled, self.compiles, patience)

    @cached_property
    def costs(self) -> tuple[Cost, Cost | None]:
        """As Python, and as machine code if it can be compiled. The constants are measured."""
        request, work, points = self.request, self._work, len(self.request.problem.points)
        bits = self._denominator_bits if request.exact else 0
        calling, slowness = 1_500_000 + work.calls * _CALL_NANOSECONDS, enumeration.PYTHON_SLOWNESS
        learners = list(zip(self.specs, work.fitted, strict=True))
        fits = [n * (5 + fitting_nanoseconds(spec, spec.candidates.shape[0], points)) for spec, n in learners]
        training = sum(n * spec.training_nanoseconds(request.m) for spec, n in learners)
        memory = work.other_bytes + sum(
            n * (300 + 16 * len(request.cells)) for spec, n in learners if spec.training
        )
        in_python = sum(fits) * slowness + work.nanoseconds * (
            slowness + slowness * bits * math.isqrt(bits) // 8000
        )
        plain = Cost(
            sum(work.fitted), in_python + calling + training, memory + work.numbers * (64 + bits // 4), False
        )
        if request.exact and not all(spec.most_tied for spec in self.specs):
            return plain, None
        fitting = sum(
            each * (1 if spec.compilable else slowness) for spec, each in zip(self.specs, fits, strict=True)
        )
        one_pass = fitting + calling + work.nanoseconds * (3 if request.exact else 1)
        memory += work.numbers * (32 if request.exact else 8)
        return plain, Cost(plain.steps, one_pass * passes_for(bits) + training, memory, True)

    @cached_property
    def _work(self) -> Work:
        if (rough := self.expansions.rough_size) is None:
            return self._work_and_shares[0]
        states, fitted = self.states.count(rough.sizes), rough.fold + 2 * rough.samples
        coins = sum(math.prod(spec.candidates.shape) for spec in self.specs if spec.most_tied != 1)
        steps = rough.steps * len(self.specs) ** 2
        nanoseconds = 2 * steps * len(self.request.cells) * states
        return Work(
            6 * steps,
            nanoseconds,
            [fitted * states] * len(self.specs),
            7 * states,
            (30 + 24 * coins) * states,
        )

    @cached_property
    def _work_and_shares(self) -> tuple[Work, list[int]]:
        """The second has the rough nanoseconds of each group."""
        states, cells, rank = self.states, list(map(len, self.expansions.strata)), self.states.dimensions
        steps = max(map(len, states.kinds))
        calls = numbers = other_bytes = 0
        times, fitted, earlier = [], {}, (0,) * len(cells)
        for common, tasks in self._groups:
            size, length = states.count(common), 1 + sum(common) // (rank * len(cells))
            per_step = 2 + steps * (2 + 24 // length) // 5
            forward = sum(common) - sum(earlier) if common[:-1] == earlier[:-1] else common[-1] + 1
            time = size * min(forward, common[-1] // (rank + 1) + 1) * (per_step + 3 * steps // length)
            calls, earlier, channels, largest, held = calls + 2 * forward, common, {}, size, 0
            for task in tasks:
                event, listed = task.event, task.listed
                cases = math.prod(cells[event.strata[tag]] for tag in listed)
                time, calls = time + cases * size * (1 + 10 // length), calls + cases
                for test, loss in task.tests[: 1 if task.shares_coins else 2]:
                    trained, stratum = event.trained(test), event.strata[test.example]
                    count = cases if task.shares_coins else cells[stratum] if test.example in listed else 1
                    channels[loss, trained, test.own, stratum, count] = (
                        not task.shares_coins and cases > count
                    )
                    fitted[loss.learner, trained] = states.count(trained)
            for (loss, trained, own, _, count), is_kept in channels.items():
                top, bottom = fitted[loss.learner, trained], states.count(plus(trained, own, -1))
                time += count * (
                    top * (1 + self.specs[loss.learner].candidates.shape[0])
                    + sum(own) * per_step * (top + bottom) // 2
                )
                calls, largest = calls + count * (1 + sum(own)), max(largest, top)
                held = max(held, count * bottom if is_kept else 0)
                other_bytes = max(other_bytes, 24 * (top + bottom) * (2 + sum(own)) // (2 * length))
            times.append(time)
            numbers = max(numbers, size + 2 * largest + held * len(self.specs) * len(cells))
        by_learner = [
            [n for (learner, _), n in fitted.items() if learner == each] for each in range(len(self.specs))
        ]
        for spec, counts in zip(self.specs, by_learner, strict=True):
            blocks, candidates = spec.candidates.shape
            other_bytes += (
                min(sum(counts), 3 * max(counts))
                * blocks
                * (2 + (0 if spec.most_tied == 1 else 8 * candidates))
            )
        return Work(calls, sum(times), list(map(sum, by_learner)), numbers, other_bytes), times

    @cached_property
    def _denominator_factors(self) -> list[tuple[int, int]]:
        """Bases and exponents of a common denominator of all products, if the coins are fair."""
        events = [task.event for _, tasks in self._groups for task in tasks]
        factors = [(self._largest_loss, 2)]
        for stratum, cells in enumerate(self.expansions.strata):
            drawn = (e.common[stratum] + e.one.own[stratum] + e.other.own[stratum] + 2 for e in events)
            factors.append((sum(cell.weight for cell in cells), max(drawn)))
        for spec in self.specs:
            factors += [(math.lcm(*range(1, (spec.most_tied or 1) + 1)), 2 * spec.candidates.shape[0])]
        return factors

    @property
    def _denominator_bits(self) -> int:
        uneven = 0 if all(spec.most_tied for spec in self.specs) else 4 * self.request.m**2
        if rough := self.expansions.rough_size:
            totals = (sum(cell.weight for cell in cells) for cells in self.expansions.strata)
            sizes = rough.sizes if rough.samples == 1 else [self.request.m] * len(rough.sizes)
            factors = list(zip(totals, sizes, strict=True))
        else:
            factors = self._denominator_factors
        return uneven + sum(math.ceil(64 * math.log2(base)) * n for base, n in factors) // 64

    @cached_property
    def _largest_loss(self) -> int:
        """Losses are divided by this, so that no product exceeds 1."""
        tables = (self._loss(statistic).table for statistic in self.expansions.statistics)
        return max(1, *(loss for table in tables for row in table for loss in row), 1)

    @cached_property
    def compilation(self) -> Compilation | None:
        plain, _ = self.costs
        return self.request.compilation(self.name, plain.nanoseconds) if self.cost().compiles else None

    def prepare(self, seconds: float) -> int:
        """See `Method.prepare`."""
        cost, timed = self.cost(), 0
        seconds = trial_seconds(seconds, cost.nanoseconds, cost.compiles) / len(self.specs)
        for spec, fitted in zip(self.specs, self._work.fitted, strict=True):
            if spec.examine:
                workload = Workload(
                    fitted, fitted * spec.candidates.shape[0], cost.compiles and spec.compilable
                )
                timed += spec.examine(trial_sets(self.request), workload, seconds)
        return timed

    def recipe(self) -> Recipe:
        return {"layout": 1, "arithmetic": arithmetic_name(self.request.exact, self.cost().compiles)}

    def follow(self, recipe: Recipe) -> None:
        if recipe["layout"] != 1:
            raise CannotResume("holds sums in a layout that only a later exactloo knows")
        self.compiles = recipe["arithmetic"] == arithmetic_name(self.request.exact, True)

    # The answer.

    def run(self, runner: Runner) -> DirectMoments:
        centred = _Centred(self)
        compiled = self.cost().compiles and not (self.compilation and self.compilation.skipped)
        if not self.request.exact:
            return centred.moments(*centred.one_pass(Backend(Floats(), compiled, False), runner))
        if not compiled:
            sums, sizes, tables = centred.one_pass(Backend(Rationals(), False, False), runner)
            return centred.moments(
                [Fraction(int(each.numerator), int(each.denominator)) for each in sums], sizes, tables
            )
        denominator = math.prod(base**exponent for base, exponent in self._denominator_factors)
        largest = max(spec.most_tied or 1 for spec in self.specs)

        def modulo(primes: tuple[int, ...]) -> tuple[Array, Array]:
            residues = Residues.modulo(primes, largest)
            with runner.stage(1 / passes_for(denominator.bit_length())):
                sums = runner.step(lambda: centred.one_pass(Backend(residues, True, False), runner)[0])
            return np.arange(len(sums)), residues.plain(sums)

        numerators = exact_numerators(modulo, denominator)[1]
        return centred.moments([Fraction(top, denominator) for top in numerators], None, None)


class _Centred:
    """The tasks of a `Lattice` as sums of products of centred losses."""

    def __init__(self, lattice: Lattice) -> None:
        self.lattice, self.request, self.strata = lattice, lattice.request, lattice.expansions.strata
        self.losses: list[Losses] = []
        self._places: dict[tuple[Loss, int, Cell | None], int] = {}
        self._centres: dict[tuple[Loss, int], list[Fraction]] = {}
        self.terms = {task: list(self._terms(task)) for _, tasks in lattice._groups for task in tasks}
        """Each task's value is the sum of coefficient * product."""
        self.products = [
            list(dict.fromkeys(product for task in tasks for _, product in self.terms[task]))
            for _, tasks in lattice._groups
        ]

    def _terms(self, task: Task) -> Iterator[tuple[Fraction, Product]]:
        event, listed, step_of = task.event, task.listed, self.lattice.states.step_of
        strata = [self.strata[event.strata[tag]] for tag in listed]
        totals = math.prod(sum(cell.weight for cell in cells) for cells in strata)
        for chosen in product(*strata):
            cells, factors = dict(zip(listed, chosen, strict=True)), []
            for test, loss in task.tests:
                place = self._place(loss, event.strata[test.example], cells.get(test.example))
                code, last = (sum(step_of[cells[seen]][part] for seen in test.sees) for part in (0, 1))
                factors.append(
                    Factor(Channel(loss.learner, event.trained(test), test.own, (place,)), (code, last))
                )
            if task.shares_coins:
                places = tuple(place for factor in factors for place in factor.channel.losses)
                factors = [Factor(factors[0].channel._replace(losses=places), factors[0].step)]
            yield Fraction(math.prod(cell.weight for cell in chosen), totals), tuple(factors)

    def _place(self, loss: Loss, stratum: int, cell: Cell | None) -> int:
        """The place in `losses` of the centred loss on one cell, or of its mean over the stratum."""
        if (key := (loss, stratum, cell)) not in self._places:
            centres = self._centres_of(loss, stratum)
            if cell:  # The whole centre goes to the cell's own block, since two blocks would cancel.
                own = self.lattice.specs[loss.learner].candidates.block_of(cell.point)
                centres = [sum(centres, Fraction(0)) * (block == own) for block in range(len(centres))]
            rows = zip(
                self._mean_losses(loss, [cell] if cell else self.strata[stratum]), centres, strict=True
            )
            self._places[key] = len(self.losses)
            self.losses.append(tuple(tuple(each - centre for each in row) for row, centre in rows))
        return self._places[key]

    def _mean_losses(self, loss: Loss, cells: list[Cell]) -> list[list[Fraction]]:
        """`[block][candidate]`: what a block adds to the mean loss on these cells."""
        layout = self.lattice.specs[loss.learner].candidates
        (blocks, candidates), scoring = layout.shape, Statistic(Examples.POPULATION, table=loss.table)
        sums, everyone = np.zeros((blocks, candidates), object), np.arange(candidates)
        for x, y, weight in cells:
            predictions: Any = layout.label_of(everyone, x)  # type: ignore[arg-type]
            sums[layout.block_of(x)] += scoring.loss(np.array(y), predictions).astype(object) * weight
        total = sum(cell.weight for cell in cells) * self.lattice._largest_loss
        return [[Fraction(each, total) for each in row] for row in sums]

    def _centres_of(self, loss: Loss, stratum: int) -> list[Fraction]:
        """`[block]`: what it adds to the typical fit's mean loss on the stratum, or 0 in exact sums."""
        if (loss, stratum) not in self._centres:
            rows = self._mean_losses(loss, self.strata[stratum])
            typical = self._typical_fits[loss.learner]
            self._centres[loss, stratum] = [
                Fraction(0) if self.request.exact else row[typical[block]] for block, row in enumerate(rows)
            ]
        return self._centres[loss, stratum]

    @cached_property
    def _typical_fits(self) -> list[list[int]]:
        """`[learner][block]`: the likeliest winner on about the expected counts of a training set."""
        if self.request.exact:
            return [[]] * len(self.lattice.specs)
        sizes: dict[int, list[Sizes]] = defaultdict(list)
        for _, tasks in self.lattice._groups:
            for task in tasks:
                for test, loss in task.tests:
                    sizes[loss.learner].append(task.event.trained(test))
        priors = [sum(cell.weight for cell in cells) / self.request.problem.total for cells in self.strata]

        def distance(some: Sizes) -> float:
            return sum(abs(size - prior * self.request.m) for size, prior in zip(some, priors, strict=True))

        return [
            self._typical_fit(spec, min(sizes[n], key=distance)) for n, spec in enumerate(self.lattice.specs)
        ]

    def _typical_fit(self, spec: LearnerSpec, sizes: Sizes) -> list[int]:
        counts = np.zeros(self.request.problem.shape, np.int64)
        for cells, size in zip(self.strata, sizes, strict=True):
            total, below = sum(cell.weight for cell in cells), 0
            for x, y, weight in cells:
                counts[x, y] = (2 * size * (below + weight) + total) // (2 * total) - (
                    2 * size * below + total
                ) // (2 * total)
                below += weight
        (blocks, candidates), dtype = spec.candidates.shape, spec.weight_type(exact=False)
        rule, weights = spec.rule_for(False, Room(self.request.m, dtype)), np.zeros(candidates, dtype)
        winners = [0] * blocks
        for block in {spec.candidates.block_of(cell.point) for cell in self.request.cells}:
            winner = rule.fit(counts, block, weights)
            winners[block] = int(weights.argmax()) if winner == TOSS else winner
        return winners

    def one_pass(self, backend: Backend, runner: Runner) -> tuple[Any, Any, Any]:
        """The two results of `Tables.sums`, for all groups in turn, and the tables."""
        groups, (work, times) = self.lattice._groups, self.lattice._work_and_shares
        tables = Tables(self.request, self.lattice.states, self.losses, backend, runner)
        last_use = {
            factor.channel[:2]: n for n, some in enumerate(self.products) for each in some for factor in each
        }

        def advance(index: int, found: list[Any]) -> list[Any]:
            products = self.products[index]
            means = [not self.request.exact and len(p) == len(p[0].channel.losses) == 1 for p in products]
            tables.keep_fits({key for key, last in last_use.items() if last >= index})
            return [*found, tables.sums(groups[index][0], products, means, times[index])]

        shares = [time + work.calls * _CALL_NANOSECONDS // len(times) for time in times]
        sums, sizes = zip(*runner.stepwise(advance, [], [each / sum(shares) for each in shares]), strict=True)
        return np.concatenate(sums), np.concatenate(sizes), tables

    def moments(self, sums: Any, sizes: Any, tables: Any) -> DirectMoments:
        """The moments of the quantities, from the sums of all products."""
        expansions, unit = self.lattice.expansions, self.lattice._largest_loss
        statistics = expansions.statistics
        values: dict[Task, Any] = {}
        magnitudes: dict[Task, float] = {}
        places = {
            key: place
            for place, key in enumerate((n, each) for n, some in enumerate(self.products) for each in some)
        }
        for index, (common, tasks) in enumerate(self.lattice._groups):
            for task in tasks:
                terms = [(coefficient, places[index, each]) for coefficient, each in self.terms[task]]
                values[task] = sum(coefficient * Fraction(sums[place]) for coefficient, place in terms)
                if not self.request.exact:
                    values[task] /= tables.drift(common) * math.prod(
                        tables.drift(channel.trained) / tables.drift(plus(channel.trained, channel.own, -1))
                        for channel, _ in self.terms[task][0][1]
                    )
                    magnitudes[task] = sum(float(coefficient) * sizes[place] for coefficient, place in terms)

        def centre(event: Event, test: TaggedTest, loss: Loss) -> Fraction:
            return sum(self._centres_of(loss, event.strata[test.example]), Fraction(0))

        def raw(task: Task) -> Fraction:
            """E[X] = E[X - c] + c, and E[X Y] = E[(X - c) (Y - d)] + c E[Y - d] + d E[X - c] + c d."""
            event, (c, *others) = task.event, (centre(task.event, *test) for test in task.tests)
            if not others:
                return Fraction(values[task] + c)
            x, y = (values[Task(event.alone(test), (loss,))] for test, loss in task.tests)
            return Fraction(values[task] + c * y + others[0] * (x + c))

        def tasks_of(some: tuple[Statistic, ...]) -> list[tuple[Fraction, Task]]:
            terms = expansions.means[some[0]] if len(some) == 1 else expansions.products[some[0], some[1]]
            losses = tuple(map(self.lattice._loss, some))
            return [(coefficient, Task(event, losses)) for event, coefficient in terms.items()]

        def moment(*some: Statistic) -> Fraction:
            return Fraction(unit ** len(some) * sum(weight * raw(task) for weight, task in tasks_of(some)))

        means = np.array([moment(statistic) for statistic in statistics])
        products = np.array([[moment(*sorted((one, other))) for other in statistics] for one in statistics])
        mixing, offsets = coefficients_of(self.request)
        found = mixing @ means + offsets, mixing @ (products - np.outer(means, means)) @ mixing.T
        if self.request.exact:
            return DirectMoments(list(found[0]), found[1].tolist())
        # Rounding is relative to the centred terms, and in a variance it grows with the number of tests.
        of_means = [sum(w * Fraction(magnitudes[task]) for w, task in tasks_of((s,))) for s in statistics]
        spreads = [math.sqrt(sum(w * abs(values[task]) for w, task in tasks_of((s, s)))) for s in statistics]
        of_means, spreads = (
            unit * abs(mixing) @ np.array(list(map(Fraction, each))) for each in (of_means, spreads)
        )
        names, bounds = self.request.names, np.outer(spreads, spreads)
        bounds[np.diag_indices(len(names))] *= max(1, self.request.m // 20)
        doubts = [
            f"mean({names[i]})" for i in np.flatnonzero(abs(found[0]) * CANCELLATION < of_means + spreads)
        ]
        if any(0 < abs(loss) < _LEAST_LOSS for table in self.losses for row in table for loss in row):
            doubts.append(f"var({names[0]})")
        doubts += [
            f"cov({names[i]}, {names[j]})" for i, j in np.argwhere(abs(found[1]) * CANCELLATION < bounds)
        ]
        return DirectMoments(list(found[0]), found[1].tolist(), next(iter(doubts), ""))
