"""The tables of one pass of the lattice method, and the kernels that fill them.

There are three kinds of table on a `Layer`: the law of the state, a learner's fits, and
*channels*. A channel is the mean of a loss, or of a product of two losses, over a fit's
coins and its own examples. Every event is a sum of `Product`s: the law times one
channel or two, summed over the states.

In floats a step multiplies by the cells' whole weights and a power of two, which are
exact. Rounded probabilities would repeat one error m times. `drift` is the factor by
which that scales a product.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, Final, NamedTuple

import numpy as np

from exactloo.arithmetic.interface import Arithmetic, Masses
from exactloo.base.arrays import scratch
from exactloo.base.column import Array
from exactloo.base.errors import unrepeated
from exactloo.jit.compiling import compiled, native
from exactloo.methods.lattice.states import Decoder, Layer, States, grow
from exactloo.methods.shared.backend import Backend, bare
from exactloo.methods.shared.events import Sizes, changed, minus
from exactloo.methods.shared.visitors import Fitter, fitters, fitting_nanoseconds
from exactloo.model.learners.learner import TOSS, LearnerSpec, Room
from exactloo.model.request import Request
from exactloo.runtime.runner import Runner

MOST_CANDIDATES: Final = 2**15 - 1
"""A table of fits holds each winner in 16 bits."""

_BRIEF: Final = 2_000_000
"""Nanoseconds. A kernel that is done this soon runs in the calling thread."""

Losses = tuple[tuple[Fraction, ...], ...]
"""`[block][candidate]`: a loss, which is the sum over the blocks."""

Step = tuple[int, int]


class Channel(NamedTuple):
    learner: int
    trained: Sizes
    """The size of the fit's training set."""
    own: Sizes
    """The channel is averaged over these examples, so its layer is that much
    smaller."""
    losses: tuple[int, ...]
    """The one or two losses, by their places in `Tables.losses`."""


class Factor(NamedTuple):
    """A channel, taken at the state plus a step."""

    channel: Channel
    step: Step


Product = tuple[Factor, ...]
"""The mean of one or two factors multiplied together, over the states of the common
examples."""


class LayerTable(NamedTuple):
    """A number for each state of a layer."""

    layer: Layer
    numbers: Any


class Fits(NamedTuple):
    winners: Array
    """`[state, block]`."""
    weights: Array
    """`[state, block, candidate]`: the coin where the winner is `TOSS`. Empty for a
    deterministic learner."""


class SplitLosses(NamedTuple):
    """`[block, candidate]`: a loss, and two parts that add up to it.

    The losses of different blocks may nearly cancel. In floats the coarse parts lie on
    a grid on which their sums are exact, and the fine parts are too small for their
    rounding to show.
    """

    whole: Masses
    coarse: Masses
    fine: Masses


def fit_steps_of(spec: LearnerSpec, points: int) -> int:
    """The steps of `fit_states` for one state: decoding it, and fitting every block."""
    return 5 + fitting_nanoseconds(spec, spec.candidates.shape[0], points)


def drift(states: States, common: Sizes, product: Product) -> Fraction:
    """The factor by which a product comes out too large in floats, since a step's
    weights do not sum to 1."""
    spans = [((0,) * len(common), common)]
    spans += [
        (minus(channel.trained, channel.own), channel.trained) for channel, _ in product
    ]
    scales = (
        _scale(*each)
        for span in spans
        for each in zip(states.totals, *span, strict=True)
    )
    return math.prod(scales, start=Fraction(1))


def _scale(total: int, start: int, stop: int) -> Fraction:
    """The mass that the steps from `start` to `stop` examples leave of 1, in a stratum
    of this total weight.

    The powers of two keep that mass near 1. A total that no float holds is divided out
    instead.
    """
    if total >= 2**53:
        return Fraction(1)
    halvings = round(stop * math.log2(total)) - round(start * math.log2(total))
    return Fraction(total ** (stop - start), 2**halvings)


class _Pool:
    """Lends the arrays of tables. Writing to fresh memory takes several times as long
    as a step."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._free = list[Array]()

    def take(self, layer: Layer) -> LayerTable:
        """A table with arbitrary entries. Its array may be longer than the layer."""
        states = int(layer.starts[-1])
        self._free = [array for array in self._free if len(array) >= states]
        # Later tables are larger, and pages that are never written take no memory.
        return LayerTable(
            layer, self._free.pop() if self._free else self._backend.empty(2 * states)
        )

    def give_back(self, table: LayerTable) -> None:
        """Two arrays are kept, which a run of steps writes to in turn."""
        self._free = [*self._free[-1:], table.numbers]

    def moved_out(self, table: LayerTable) -> LayerTable:
        """The table in an array of its own size, so that the next run of steps can have
        the larger one."""
        self.give_back(table)
        return LayerTable(table.layer, table.numbers[: table.layer.starts[-1]].copy())


class Tables:
    """Computes the products of one group after another. A group has one size of common
    examples.

    The groups must come in ascending order, since each law is made from an earlier one.
    """

    def __init__(
        self,
        request: Request,
        states: States,
        losses: Sequence[Losses],
        backend: Backend,
        runner: Runner,
    ) -> None:
        self.request = request
        self.states = states
        self.backend = backend
        self.runner = runner
        self.losses = losses
        self._pool = _Pool(backend)
        self._steps = [
            np.array([states.step_of[kind[0]] for kind in kinds])
            for kinds in states.kinds
        ]
        nothing = LayerTable(
            Layer.of_no_examples(), bare(backend.arithmetic.constants([Fraction(1)]))
        )
        self._laws = [((0,) * len(states.kinds), nothing)] * len(states.kinds)
        """`[stratum]`: the latest law that has no examples from later strata, with its
        sizes."""
        self._layers: dict[Sizes, Layer] = {}
        self._fits: dict[tuple[int, Sizes], LayerTable] = {}
        self._step_weights: dict[tuple[int, Fraction], Masses] = {}
        self._split_losses: dict[int, SplitLosses] = {}

    def sums(
        self, common: Sizes, products: Sequence[Product], nanoseconds: int
    ) -> Array:
        """The bare value of each product, times its `drift` in floats.

        `nanoseconds` is the estimate for the group, against which progress is reported.
        """
        self._expected = max(nanoseconds, 1)
        self._share_left = 1.0
        self._layers = {}
        law = self._law(common)
        self._layers[common] = law.layer
        last_use = {
            channel: index
            for index, product in enumerate(products)
            for channel, _ in product
        }
        averaged = [channel for channel in last_use if any(channel.own)]
        kept: dict[Channel, LayerTable] = {}
        sums = []
        for index, product in enumerate(products):
            for channel, _ in product:
                if channel not in kept:
                    kept[channel] = self._channel(channel, common)
                    if last_use[channel] > index and channel in averaged[:-1]:
                        kept[channel] = self._pool.moved_out(kept[channel])
            sums.append(
                self._sum(law, [(kept[channel], step) for channel, step in product])
            )
            for channel in {
                channel for channel, _ in product if last_use[channel] == index
            }:
                self._pool.give_back(kept.pop(channel))
        return np.concatenate(sums)

    def keep_fits(self, wanted: set[tuple[int, Sizes]]) -> None:
        """Drop the tables of fits that are not of these learners and sizes."""
        self._fits = {key: table for key, table in self._fits.items() if key in wanted}

    def _weights(self, stratum: int, size: int) -> Masses:
        """`[kind]`: the weight of the step that takes a stratum from this size to the
        next."""
        total = self.states.totals[stratum]
        unit = (
            Fraction(1) if self.request.exact else _scale(total, size, size + 1)
        ) / total
        if (stratum, unit) not in self._step_weights:
            weights = [
                sum(cell.weight for cell in kind) * unit
                for kind in self.states.kinds[stratum]
            ]
            self._step_weights[stratum, unit] = self.backend.arithmetic.constants(
                weights
            )
        return self._step_weights[stratum, unit]

    def _law(self, sizes: Sizes) -> LayerTable:
        for stratum, size in enumerate(sizes):
            if self._laws[stratum][0][:stratum] != sizes[:stratum]:
                self._laws[stratum] = self._laws[stratum - 1]
            start = self._laws[stratum][0][stratum]
            for known in range(start, size):
                reached, law = self._laws[stratum]
                layer = self._grown(law.layer, stratum)
                weights = self._weights(stratum, known)
                grown = self._stepped(law, layer, -self._steps[stratum], weights)
                self._laws[stratum] = changed(reached, stratum), grown
                if known > start:  # The first law may be another stratum's too.
                    self._pool.give_back(law)
        return self._laws[-1][1]

    def _layer(self, sizes: Sizes, common: Sizes) -> Layer:
        reached = common
        for stratum, size in enumerate(sizes):
            while reached[stratum] < size:
                layer = self._layers[reached]
                reached = changed(reached, stratum)
                self._layers[reached] = self._layers.get(reached) or self._grown(
                    layer, stratum
                )
        return self._layers[sizes]

    def _grown(self, layer: Layer, stratum: int) -> Layer:
        steps = self._steps[stratum]
        lines = np.zeros(1, np.int64)
        room = Layer(
            *(np.empty(len(steps) * len(layer.codes) + 1, np.int64) for _ in range(3))
        )
        self.backend.call(
            grow, layer, steps, np.zeros(len(steps), np.int64), room, lines
        )
        for array, length in zip(room, (lines[0], lines[0], lines[0] + 1), strict=True):
            array.resize(length, refcheck=False)
        return room

    def _channel(self, channel: Channel, common: Sizes) -> LayerTable:
        learner, sizes, own, losses = channel
        if (learner, sizes) not in self._fits:
            self._fits[learner, sizes] = self._fitted(
                learner, sizes, self._layer(sizes, common)
            )
        layer, fits = self._fits[learner, sizes]
        table = self._pool.take(layer)
        one, other = (self._split(place) for place in (losses[0], losses[-1]))
        arguments = (
            self.backend.arithmetic,
            fits,
            one,
            other,
            len(losses) > 1,
            self._viewed(table),
        )
        nanoseconds = 2 + fits.winners.shape[1]
        self._run(
            layer,
            nanoseconds,
            lambda *some: self.backend.call(average_coins, *some, *arguments),
        )
        for stratum in reversed(range(len(own))):
            for _ in range(own[stratum]):
                sizes = changed(sizes, stratum, by=-1)
                layer = self._layer(sizes, common)
                weights = self._weights(stratum, sizes[stratum])
                averaged = self._stepped(table, layer, self._steps[stratum], weights)
                self._pool.give_back(table)
                table = averaged
        return table

    def _split(self, place: int) -> SplitLosses:
        if place not in self._split_losses:
            rows = self.losses[place]
            losses = coarse = [loss for row in rows for loss in row]
            if not self.request.exact and (
                largest := sum(max(map(abs, row)) for row in rows)
            ):
                # Any sum over the blocks is under 2^51 grid units, so a float holds it.
                grid = Fraction(2) ** (
                    largest.numerator.bit_length()
                    - largest.denominator.bit_length()
                    - 50
                )
                coarse = [int(loss / grid) * grid for loss in losses]
            tables = (
                losses,
                coarse,
                [loss - part for loss, part in zip(losses, coarse, strict=True)],
            )
            flats = (bare(self.backend.arithmetic.constants(each)) for each in tables)
            self._split_losses[place] = SplitLosses(
                *(
                    self.backend.view(flat.reshape(len(rows), -1, *flat.shape[1:]))
                    for flat in flats
                )
            )
        return self._split_losses[place]

    def _fitted(self, learner: int, sizes: Sizes, layer: Layer) -> LayerTable:
        request = self.request
        spec = self.request.specs[learner]
        states = int(layer.starts[-1])
        (blocks, candidates), dtype = (
            spec.candidates.shape,
            spec.weight_type(request.exact),
        )
        coins = np.zeros(
            (0 if spec.most_tied == 1 else states, blocks, candidates), dtype
        )
        fits = Fits(np.zeros((states, blocks), np.int16), coins)
        decoder = self.states.decoder(sizes)
        tested = np.flatnonzero(
            np.reshape(list(map(any, request.problem.weights)), (blocks, -1)).any(
                axis=1
            )
        )
        make_fitter = fitters(spec, Room(request.m, dtype))
        is_native = self.backend.compiled and spec.compilable

        def fit(first: int, stop: int, halt: Array, compiled: bool = is_native) -> None:
            flat = scratch(len(decoder.origin))
            done = np.array([first])
            work = FitScratch(
                flat,
                flat.reshape(request.problem.shape),
                scratch(candidates, dtype=dtype),
                done,
            )
            arguments = (
                first,
                stop,
                halt,
                layer,
                decoder,
                make_fitter(compiled),
                tested,
                work,
                fits,
            )
            if not compiled:
                return fit_states(*arguments)
            kernel = native(fit_states, arguments)
            try:
                kernel(*arguments)
            # Machine code cannot say which sample a user's rule failed on.
            except Exception as error:
                fit(int(done[0]), stop, halt, compiled=False)
                raise unrepeated(error) from error

        fitting = fitting_nanoseconds(spec, blocks, len(request.problem.points))
        self._run(
            layer, 5 + fitting + spec.training_nanoseconds(request.m), fit, is_native
        )
        return LayerTable(layer, fits)

    def _stepped(
        self, source: LayerTable, layer: Layer, steps: Array, weights: Masses
    ) -> LayerTable:
        target = self._pool.take(layer)
        arguments = (
            self.backend.arithmetic,
            self._viewed(source),
            self._viewed(target),
            steps,
            weights,
        )

        def step(first: int, stop: int, halt: Array) -> None:
            self.backend.call(
                take_step, first, stop, halt, *arguments, scratch(len(steps))
            )

        self._run(layer, len(steps), step)
        return target

    def _sum(
        self, law: LayerTable, factors: Sequence[tuple[LayerTable, Step]]
    ) -> Array:
        arithmetic = self.backend.arithmetic
        (tables, steps) = zip(*factors, strict=True)
        arguments = (
            *map(self._viewed, (law, tables[0], tables[-1])),
            np.array(steps),
            arithmetic,
        )

        def add_up(first: int, stop: int, halt: Array) -> Array:
            self.backend.call(
                sum_products, first, stop, halt, *arguments, sums := arithmetic.sums(1)
            )
            return arithmetic.totals(sums)

        return arithmetic.combine(
            np.concatenate(self._run(law.layer, 2, add_up)), np.zeros(1, np.int64)
        )

    def _run(
        self,
        layer: Layer,
        each: int,
        kernel: Callable[[int, int, Array], Any],
        compiled: bool | None = None,
    ) -> list[Any]:
        """Call the kernel on ranges of the layer's lines, which take about `each`
        nanoseconds a state."""
        nanoseconds = int(layer.starts[-1]) * each * (4 if self.request.exact else 1)
        lines = len(layer.codes)
        if nanoseconds < _BRIEF:
            return [kernel(0, lines, np.zeros(1, np.int64))]
        compiled = self.backend.compiled if compiled is None else compiled
        with self.runner.stage(
            share := min(nanoseconds / self._expected, self._share_left / 2)
        ):
            self._share_left -= share
            return self.runner.over_ranges(
                lambda some, halt: kernel(some.start, some.stop, halt),
                lines,
                nanoseconds,
                compiled,
            )

    def _viewed(self, table: LayerTable) -> LayerTable:
        return LayerTable(table.layer, self.backend.view(table.numbers))


# The kernels. Each works on the lines from `first` to `stop`.


class FitScratch(NamedTuple):
    flat: Array
    counts: Array
    """`[point, label]`, a view of `flat`."""
    weights: Array
    line: Array
    """`[0]`: the line that the kernel has reached."""


def fit_states(
    first: int,
    stop: int,
    halt: Array,
    layer: Layer,
    decoder: Decoder,
    fitter: Fitter,
    blocks: Array,
    work: FitScratch,
    fits: Fits,
) -> None:
    """Fit the learner on each state, for these blocks."""
    flat = work.flat
    counts = work.counts
    weights = work.weights
    along = decoder.basis[len(decoder.bits)]
    for line in range(first, stop):
        work.line[0] = line
        decoder.decode(layer.codes[line], layer.lows[line], flat)
        for state in range(layer.starts[line], layer.starts[line + 1]):
            fitter.load(counts)
            for block in blocks:
                winner = fits.winners[state, block] = fitter.fit_with(
                    counts, 0, 0, 0, int(block), weights
                )
                for candidate in range(len(weights) if winner == TOSS else 0):
                    fits.weights[state, block, candidate] = weights[candidate]
            for slot in range(len(flat)):
                flat[slot] += along[slot]
            if halt[0]:
                return


def average_coins(
    first: int,
    stop: int,
    halt: Array,
    arithmetic: Arithmetic,
    fits: Fits,
    one: SplitLosses,
    other: SplitLosses,
    both: bool,
    target: LayerTable,
) -> None:
    """target[state] = E sum_block one[block, winner], times the same sum of `other` if
    `both`.

    The sure blocks give two sums. The others have independent coins, so the mean of
    their product grows block by block from three running means.
    """
    states = range(target.layer.starts[first], target.layer.starts[stop])
    # There is nothing to add up.
    if fits.winners.shape[1] == 1 and not len(fits.weights) and not both:
        for state in states:
            target.numbers[state] = one.whole[0, fits.winners[state, 0]]
        return
    for state in states:
        u = v = uv = sure = fine = other_sure = other_fine = arithmetic.zero()
        for block in range(fits.winners.shape[1]):
            winner = fits.winners[state, block]
            if winner == TOSS:
                a, b, ab = _tossed(
                    arithmetic,
                    fits.weights[state, block],
                    one.whole,
                    other.whole,
                    block,
                )
                u, v, uv = u + a, v + b, uv + (ab + (u * b + v * a))
            else:
                sure = sure + one.coarse[block, winner]
                fine = fine + one.fine[block, winner]
                if both:
                    other_sure += other.coarse[block, winner]
                    other_fine += other.fine[block, winner]
        sure = sure + fine
        other_sure = other_sure + other_fine
        target.numbers[state] = (
            sure * other_sure + (sure * v + other_sure * u) + uv if both else sure + u
        )


@compiled
def _tossed(
    arithmetic: Arithmetic, weights: Array, one: Masses, other: Masses, block: int
) -> tuple[Any, Any, Any]:
    """The means of two losses on a block, and of their product, under a coin."""
    total = 0
    a = arithmetic.zero()
    b = ab = a
    for weight in weights:
        total += weight
    for candidate in range(len(weights)):
        if weights[candidate]:
            chance = arithmetic.ratio(weights[candidate], total)
            a = a + chance * one[block, candidate]
            b = b + chance * other[block, candidate]
            ab += chance * one[block, candidate] * other[block, candidate]
    return a, b, ab


def take_step(
    first: int,
    stop: int,
    halt: Array,
    arithmetic: Arithmetic,
    source: LayerTable,
    target: LayerTable,
    steps: Array,
    weights: Masses,
    cursors: Array,
) -> None:
    """target[state] = sum_k weights[k] * source[state + steps[k]], where a missing
    state counts 0."""
    layer = target.layer
    for k in range(len(steps)):
        cursors[k] = -1
    for line in range(first, stop):
        start = layer.starts[line]
        length = layer.starts[line + 1] - layer.starts[line]
        for i in range(length):
            target.numbers[start + i] = arithmetic.zero()
        for k in range(len(steps)):
            code = layer.codes[line] + steps[k, 0]
            weight = weights[k]
            cursors[k] = source.layer.seek(code, cursors[k])
            low, high, offset = source.layer.overlap(
                cursors[k], code, layer.lows[line] + steps[k, 1], length
            )
            for i in range(low, high):
                target.numbers[start + i] += weight * source.numbers[offset + i]
        if halt[0]:
            return


def sum_products(
    first: int,
    stop: int,
    halt: Array,
    law: LayerTable,
    one: LayerTable,
    other: LayerTable,
    steps: Array,
    arithmetic: Arithmetic,
    sums: Any,
) -> None:
    """sums[0] += sum_state law[state] * one[state + steps[0]], times any other[state +
    steps[1]]."""
    layer = law.layer
    last = len(steps) - 1
    at_one = -1
    at_other = -1
    for line in range(first, stop):
        code = layer.codes[line]
        lowest = layer.lows[line]
        start = layer.starts[line]
        length = layer.starts[line + 1] - start
        total = arithmetic.zero()
        one_code = code + steps[0, 0]
        other_code = code + steps[last, 0]
        at_one = one.layer.seek(one_code, at_one)
        at_other = other.layer.seek(other_code, at_other)
        low, high, offset = one.layer.overlap(
            at_one, one_code, lowest + steps[0, 1], length
        )
        least, most, shift = other.layer.overlap(
            at_other, other_code, lowest + steps[last, 1], length
        )
        for i in range(max(low, least), min(high, most)):
            term = law.numbers[start + i] * one.numbers[offset + i]
            total += term * other.numbers[shift + i] if last else term
        arithmetic.add(sums, 0, total)
        if halt[0]:
            return
