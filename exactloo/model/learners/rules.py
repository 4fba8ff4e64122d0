"""A user's own learner, as a function of the training set and a point."""

import inspect
import reprlib
from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError, warn
from exactloo.base.foreign import Foreign, NotCompiled, compile_foreign
from exactloo.model.learners.inlining import inlined
from exactloo.model.learners.learner import TOSS, Fitting, Learner, Pointwise, Rule, UnforeseenCoin
from exactloo.model.learners.samples import Sample, count_into
from exactloo.model.problem import Problem, cells_of


@dataclass(frozen=True, repr=False)
class _OwnRule(Learner):
    rule: Callable[..., Any]
    _tosses: bool = field(default=False, compare=False, kw_only=True)
    """Whether it is known to return weights, whatever it does on the first samples tried."""

    _arrays: ClassVar[tuple[str, ...]]
    """The names of the arguments that hold the training set."""
    _ordered: ClassVar[bool]

    def __post_init__(self) -> None:
        try:
            inspect.signature(self.rule).bind(*self._arrays, "x")
        except TypeError:
            arguments = ", ".join(self._arrays)
            raise ExactlooError(f"rule must be a function of ({arguments}, x), not {self._name}") from None
        except ValueError:
            pass  # Some callables do not tell their signature.

    @property
    def _name(self) -> str:
        return getattr(self.rule, "__name__", None) or reprlib.repr(self.rule)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._name})"

    @abstractmethod
    def _shown(self, sample: Sample, shape: tuple[int, int]) -> tuple[Array, ...]:
        """A sample as the rule's arguments."""

    def _on(self, problem: Problem, exact: bool = True) -> Fitting:
        each_once = Sample(*np.array([cell[:2] for cell in cells_of(problem)], np.int64).T.copy())
        empty = Sample(each_once.xs[:0], each_once.ys[:0])
        trials = [self._shown(sample, problem.shape) for sample in (empty, each_once)]
        tosses = self._tosses or any(map(self._gives_weights, trials))
        checked = CheckedRule(self, problem.shape, tosses, exact)

        def compile_rule() -> Rule | None:
            if tosses and exact:
                return None  # Weights of any size need big rationals, which only Python has.
            try:
                foreign = compile_foreign(self.rule, *trials[1], 0)
            except NotCompiled as reason:
                warn(f"the rule {self._name} runs as Python, which is far slower: {reason}")
                return None
            if foreign.writes and not tosses:
                return None  # It has failed on the samples tried, and Python will tell what it does.
            if not foreign.writes:
                checked.function = foreign.function
            return inlined(foreign, self._ordered, problem.shape[1])

        def port_rule(compiler: Callable[..., Any]) -> Rule:
            foreign = compile_foreign(self.rule, *trials[1], 0)
            if foreign.writes:
                raise NotCompiled("it returns a list, and not a label")
            checked.function = foreign.function
            ported = Foreign(compiler(self.rule, foreign.function), writes=False)
            return inlined(ported, self._ordered, problem.shape[1])

        return Fitting(
            checked,
            Pointwise(problem.shape),
            nanoseconds=10 if tosses else 1,
            most_tied=None if tosses else 1,
            ordered=self._ordered,
            compile_rule=compile_rule,
            port_rule=port_rule,
            ways_out=("a CountRule, if the order of the sample does not matter",) * self._ordered,
        )

    def _gives_weights(self, arrays: tuple[Array, ...]) -> bool:
        for array in arrays:
            array.flags.writeable = False
        # A failure matters only if the job meets this sample, and is reported then.
        with suppress(Exception), np.errstate(all="ignore"):
            return _is_list(getattr(self.rule, "py_func", self.rule)(*arrays, 0))
        return False


class CountRule(_OwnRule):
    """A learner given by `rule(counts, x) -> label`, where `counts[point, label]` is the training set.

    A randomised rule returns a whole, non-negative weight for each label instead, and each point of each fit
    then has a coin of its own.

    The rule may be a plain function or one compiled by Numba. It is compiled, with bounds checks, if Numba
    can; otherwise it runs as Python, with a warning. It must depend on its arguments alone, leave them
    unchanged, and accept an empty training set.
    """

    _arrays, _ordered = ("counts",), False

    def _shown(self, sample: Sample, shape: tuple[int, int]) -> tuple[Array, ...]:
        counts = np.zeros(shape, np.int64)
        count_into(counts, sample, 1)
        return (counts,)


class SequenceRule(_OwnRule):
    """A learner that may depend on order: `rule(xs, ys, x) -> label`, given the examples' points and labels.

    All else is as for `CountRule`, which reaches far larger samples.
    """

    _arrays, _ordered = ("xs", "ys"), True

    def _shown(self, sample: Sample, shape: tuple[int, int]) -> tuple[Array, ...]:
        return sample


class CheckedRule:
    """The rule called from Python, where whatever goes wrong can be told with its sample."""

    def __init__(self, learner: _OwnRule, shape: tuple[int, int], tosses: bool, exact: bool) -> None:
        self.learner, self.function, self.tosses, self.exact = learner, learner.rule, tosses, exact
        self.ordered, self.labels = learner._ordered, shape[1]
        self.shape = (2, -1) if self.ordered else (1, *shape)
        # Neighbouring samples share their leave-one-out training sets.
        self.answer = lru_cache(2**26 // (400 + 8 * shape[0] * shape[1]))(self._answer)

    def fit(self, sample: Any, block: int, weights: Array) -> int:
        content = sample.xs.tobytes() + sample.ys.tobytes() if self.ordered else sample.tobytes()
        answer = self.answer(content, int(block))
        if isinstance(answer, int):
            return answer
        weights[:] = answer
        return TOSS

    def _answer(self, content: bytes, x: int) -> int | Sequence[float]:
        arrays = np.frombuffer(content, np.int64).reshape(self.shape if content else (2, 0))
        try:
            answer = self.function(*arrays, x)
        except Exception as error:
            raise self._fault(f"raised {error!r}", arrays, x) from error
        if not _is_list(answer):
            if _is_whole(answer) and 0 <= answer < self.labels:
                return int(answer)
        elif len(answer) == self.labels and all(_is_whole(w) and w >= 0 for w in answer) and any(answer):
            if not self.tosses:
                raise UnforeseenCoin(replace(self.learner, _tosses=True))
            whole = list(map(int, answer))
            return whole if self.exact else [weight / max(whole) for weight in whole]
        advice = (
            f"; it must return the index of a label, 0..{self.labels - 1}, or {self.labels} weights, one for "
            "each label, that are whole, not negative and not all zero"
        )
        shown = answer.tolist() if isinstance(answer, np.ndarray | np.generic) else answer
        raise self._fault(f"returned {reprlib.repr(shown)}", arrays, x, advice)

    def _fault(self, deed: str, arrays: Array, x: int, advice: str = "") -> ExactlooError:
        named = (f"{name}={array.tolist()}" for name, array in zip(self.learner._arrays, arrays, strict=True))
        return ExactlooError(f"the rule {self.learner._name} {deed} for {', '.join(named)}, x={x}{advice}")


def _is_list(answer: object) -> bool:
    return isinstance(answer, list | tuple) or (isinstance(answer, np.ndarray) and answer.ndim == 1)


def _is_whole(number: Any) -> bool:
    if isinstance(number, int | np.integer | np.bool_):
        return True
    if isinstance(number, Fraction):
        return number.denominator == 1
    return isinstance(number, float | np.floating) and float(number).is_integer()
