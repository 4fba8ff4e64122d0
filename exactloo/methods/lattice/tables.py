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
    """The examples that are averaged over. The channel's layer lacks them."""
    losses: tuple[int, ...]
    """The one or two losses, by their places in `Tables.losses`."""


class Factor(NamedTuple):
    """A channel, taken at the state plus a step."""

    channel: Channel
    step: Step


Product = tuple[Factor, ...]
"""The mean product of one or two factors, over the states of the common examples."""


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
    """The factor by which a product is too large in floats.

    It arises because the weights of a step do not sum to 1.
    """
    spans = [((0,) * len(common), common)]
    for channel, _ in product:
        spans.append((minus(channel.trained, channel.own), channel.trained))
    factor = Fraction(1)
    for starts, stops in spans:
        factor *= math.prod(map(_scale, states.totals, starts, stops))
    return factor


def _scale(total: int, start: int, stop: int) -> Fraction:
    """The mass that the steps from `start` to `stop` examples leave of 1.

    `total` is the stratum's weight. The powers of two keep that mass near 1. A total
    that no float holds is divided out instead.
    """
    if total >= 2**53:
        return Fraction(1)
    halvings = round(stop * math.log2(total)) - round(start * math.log2(total))
    return Fraction(total ** (stop - start), 2**halvings)


def _on_a_grid(rows: Losses) -> list[Fraction]:
    """The losses, cut to a grid on which a float holds any sum over the blocks."""
    # Such a sum is at most `largest`, which is under 2^51 units of the grid.
    largest = Fraction(sum(max(map(abs, row)) for row in rows))
    exponent = largest.numerator.bit_length() - largest.denominator.bit_length()
    grid = Fraction(2) ** (exponent - 50)
    return [int(loss / grid) * grid for row in rows for loss in row]


class _Pool:
    """Lends the arrays of tables, since fresh memory costs several steps' time."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._free = list[Array]()

    def take(self, layer: Layer) -> LayerTable:
        """A table with arbitrary entries. Its array may be longer than the layer."""
        states = int(layer.starts[-1])
        self._free = [array for array in self._free if len(array) >= states]
        if self._free:
            return LayerTable(layer, self._free.pop())
        # Later tables are larger, and pages that are never written take no memory.
        return LayerTable(layer, self._backend.empty(2 * states))

    def give_back(self, table: LayerTable) -> None:
        """Two arrays are kept, which a run of steps writes to in turn."""
        self._free = [*self._free[-1:], table.numbers]

    def moved_out(self, table: LayerTable) -> LayerTable:
        """The table in an array of its own size, which frees the larger array."""
        self.give_back(table)
        return LayerTable(table.layer, table.numbers[: table.layer.starts[-1]].copy())


class Tables:
    """Computes the products of one group after another.

    A group has one size of common examples. The groups must come in ascending order,
    since each law is made from an earlier one.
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
        one = bare(backend.arithmetic.constants([Fraction(1)]))
        nothing = LayerTable(Layer.of_no_examples(), one)
        self._laws = [((0,) * len(states.kinds), nothing)] * len(states.kinds)
        """`[stratum]`: the latest law without later strata, after its sizes."""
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
        last_use = {}
        for index, product in enumerate(products):
            for channel, _ in product:
                last_use[channel] = index
        averaged = [channel for channel in last_use if any(channel.own)]
        kept: dict[Channel, LayerTable] = {}
        sums = []
        for index, product in enumerate(products):
            for channel, _ in product:
                if channel not in kept:
                    kept[channel] = self._channel(channel, common)
                    if last_use[channel] > index and channel in averaged[:-1]:
                        kept[channel] = self._pool.moved_out(kept[channel])
            sums.append(self._sum(law, product, kept))
            finished = {channel for channel, _ in product if last_use[channel] == index}
            for channel in finished:
                self._pool.give_back(kept.pop(channel))
        return np.concatenate(sums)

    def keep_fits(self, wanted: set[tuple[int, Sizes]]) -> None:
        """Drop the tables of fits that are not of these learners and sizes."""
        self._fits = {key: table for key, table in self._fits.items() if key in wanted}

    def _weights(self, stratum: int, size: int) -> Masses:
        """`[kind]`: the weight of a step from this size of the stratum to the next."""
        total = self.states.totals[stratum]
        unit = Fraction(1, total)
        if not self.request.exact:
            unit *= _scale(total, size, size + 1)
        if (stratum, unit) not in self._step_weights:
            kinds = self.states.kinds[stratum]
            weights = [sum(cell.weight for cell in kind) * unit for kind in kinds]
            constants = self.backend.arithmetic.constants(weights)
            self._step_weights[stratum, unit] = constants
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
                if reached not in self._layers:
                    self._layers[reached] = self._grown(layer, stratum)
        return self._layers[sizes]

    def _grown(self, layer: Layer, stratum: int) -> Layer:
        steps = self._steps[stratum]
        lines = np.zeros(1, np.int64)
        most_lines = len(steps) * len(layer.codes)
        room = Layer(*(np.empty(most_lines + 1, np.int64) for _ in range(3)))
        cursors = np.zeros(len(steps), np.int64)
        self.backend.call(grow, layer, steps, cursors, room, lines)
        for array, length in zip(room, (lines[0], lines[0], lines[0] + 1), strict=True):
            array.resize(length, refcheck=False)
        return room

    def _channel(self, channel: Channel, common: Sizes) -> LayerTable:
        learner, sizes, own, losses = channel
        if (learner, sizes) not in self._fits:
            layer = self._layer(sizes, common)
            self._fits[learner, sizes] = self._fitted(learner, sizes, layer)
        layer, fits = self._fits[learner, sizes]
        table = self._pool.take(layer)
        one = self._split(losses[0])
        other = self._split(losses[-1])
        both = len(losses) > 1
        target = self._viewed(table)
        arguments = self.backend.arithmetic, fits, one, other, both, target

        def average(first: int, stop: int, halt: Array) -> None:
            self.backend.call(average_coins, first, stop, halt, *arguments)

        self._run(layer, 2 + fits.winners.shape[1], average)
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
        if place in self._split_losses:
            return self._split_losses[place]
        rows = self.losses[place]
        whole = [loss for row in rows for loss in row]
        coarse = whole if self.request.exact else _on_a_grid(rows)
        fine = [loss - part for loss, part in zip(whole, coarse, strict=True)]
        tables = []
        for losses in whole, coarse, fine:
            flat = bare(self.backend.arithmetic.constants(losses))
            by_block = flat.reshape(len(rows), -1, *flat.shape[1:])
            tables.append(self.backend.view(by_block))
        self._split_losses[place] = SplitLosses(*tables)
        return self._split_losses[place]

    def _fitted(self, learner: int, sizes: Sizes, layer: Layer) -> LayerTable:
        request = self.request
        spec = request.specs[learner]
        states = int(layer.starts[-1])
        blocks, candidates = spec.candidates.shape
        dtype = spec.weight_type(request.exact)
        tossing_states = 0 if spec.most_tied == 1 else states
        coins = np.zeros((tossing_states, blocks, candidates), dtype)
        fits = Fits(np.zeros((states, blocks), np.int16), coins)
        decoder = self.states.decoder(sizes)
        can_occur = [any(weights) for weights in request.population.weights]
        tested = np.flatnonzero(np.reshape(can_occur, (blocks, -1)).any(axis=1))
        make_fitter = fitters(spec, Room(request.m, dtype))
        is_native = self.backend.compiled and spec.compilable

        def fit(first: int, stop: int, halt: Array, compiled: bool = is_native) -> None:
            flat = scratch(len(decoder.origin))
            counts = flat.reshape(request.domain.shape)
            weights = scratch(candidates, dtype=dtype)
            work = FitScratch(flat, counts, weights, line=np.array([first]))
            fitter = make_fitter(compiled)
            arguments = first, stop, halt, layer, decoder, fitter, tested, work, fits
            if not compiled:
                return fit_states(*arguments)
            kernel = native(fit_states, arguments)
            try:
                kernel(*arguments)
            # Machine code cannot say which sample a user's rule failed on.
            except Exception as error:
                fit(int(work.line[0]), stop, halt, compiled=False)
                raise unrepeated(error) from error

        fitting = fit_steps_of(spec, len(request.domain.points))
        self._run(layer, fitting + spec.training_nanoseconds(request.m), fit, is_native)
        return LayerTable(layer, fits)

    def _stepped(
        self, source: LayerTable, layer: Layer, steps: Array, weights: Masses
    ) -> LayerTable:
        target = self._pool.take(layer)
        tables = self._viewed(source), self._viewed(target)
        arguments = self.backend.arithmetic, *tables, steps, weights

        def step(first: int, stop: int, halt: Array) -> None:
            cursors = scratch(len(steps))
            self.backend.call(take_step, first, stop, halt, *arguments, cursors)

        self._run(layer, len(steps), step)
        return target

    def _sum(
        self, law: LayerTable, product: Product, channels: dict[Channel, LayerTable]
    ) -> Array:
        arithmetic = self.backend.arithmetic
        one = channels[product[0].channel]
        other = channels[product[-1].channel]
        steps = np.array([step for _, step in product])
        arguments = *map(self._viewed, (law, one, other)), steps, arithmetic

        def add_up(first: int, stop: int, halt: Array) -> Array:
            sums = arithmetic.sums(1)
            self.backend.call(sum_products, first, stop, halt, *arguments, sums)
            return arithmetic.totals(sums)

        by_range = np.concatenate(self._run(law.layer, 2, add_up))
        return arithmetic.combine(by_range, np.zeros(1, np.int64))

    def _run(
        self,
        layer: Layer,
        each: int,
        kernel: Callable[[int, int, Array], Any],
        compiled: bool | None = None,
    ) -> list[Any]:
        """Call the kernel on ranges of the layer's lines.

        In floats it takes about `each` nanoseconds a state.
        """
        nanoseconds = int(layer.starts[-1]) * each
        if self.request.exact:
            nanoseconds *= 4
        lines = len(layer.codes)
        if nanoseconds < _BRIEF:
            return [kernel(0, lines, np.zeros(1, np.int64))]
        if compiled is None:
            compiled = self.backend.compiled

        def on_range(some: range, halt: Array) -> Any:
            return kernel(some.start, some.stop, halt)

        share = min(nanoseconds / self._expected, self._share_left / 2)
        self._share_left -= share
        with self.runner.stage(share):
            return self.runner.over_ranges(on_range, lines, nanoseconds, compiled)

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
                winner = fitter.fit_with(counts, 0, 0, 0, int(block), weights)
                fits.winners[state, block] = winner
                if winner == TOSS:
                    for candidate in range(len(weights)):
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
    """target[state] = E sum_block one[block, winner].

    If `both`, the sum is multiplied by the same sum of `other` before the mean is
    taken. The sure blocks give two sums. The others have independent coins, so the mean
    of their product grows block by block from three running means: u, v and uv.
    """
    states = range(target.layer.starts[first], target.layer.starts[stop])
    # There is nothing to add up.
    if fits.winners.shape[1] == 1 and not len(fits.weights) and not both:
        for state in states:
            target.numbers[state] = one.whole[0, fits.winners[state, 0]]
        return
    for state in states:
        u = v = uv = arithmetic.zero()
        sure = fine = arithmetic.zero()
        other_sure = other_fine = arithmetic.zero()
        for block in range(fits.winners.shape[1]):
            winner = fits.winners[state, block]
            if winner == TOSS:
                coin = fits.weights[state, block]
                a, b, ab = _tossed(arithmetic, coin, one.whole, other.whole, block)
                uv = uv + (ab + (u * b + v * a))
                u = u + a
                v = v + b
            else:
                sure = sure + one.coarse[block, winner]
                fine = fine + one.fine[block, winner]
                if both:
                    other_sure += other.coarse[block, winner]
                    other_fine += other.fine[block, winner]
        sure = sure + fine
        other_sure = other_sure + other_fine
        if both:
            mixed = sure * v + other_sure * u
            target.numbers[state] = sure * other_sure + mixed + uv
        else:
            target.numbers[state] = sure + u


@compiled
def _tossed(
    arithmetic: Arithmetic, weights: Array, one: Masses, other: Masses, block: int
) -> tuple[Any, Any, Any]:
    """The means of two losses on a block, and of their product, under a coin."""
    total = 0
    a = b = ab = arithmetic.zero()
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
    """target[state] = sum_k weights[k] * source[state + steps[k]].

    A state that the source lacks counts 0.
    """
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
            lowest = layer.lows[line] + steps[k, 1]
            low, high, offset = source.layer.overlap(cursors[k], code, lowest, length)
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
    """sums[0] += sum_state law[state] * one[state + steps[0]].

    If there are two steps, each term is also multiplied by other[state + steps[1]].
    """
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
        one_low = lowest + steps[0, 1]
        other_low = lowest + steps[last, 1]
        low, high, offset = one.layer.overlap(at_one, one_code, one_low, length)
        least, most, gap = other.layer.overlap(at_other, other_code, other_low, length)
        for i in range(max(low, least), min(high, most)):
            term = law.numbers[start + i] * one.numbers[offset + i]
            total += term * other.numbers[gap + i] if last else term
        arithmetic.add(sums, 0, total)
        if halt[0]:
            return
