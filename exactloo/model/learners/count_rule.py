"""A user's own symmetric learner."""

import inspect
import numbers
import reprlib
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from exactloo.base.column import Array
from exactloo.base.compiling import compiled, renamed
from exactloo.base.errors import ExactlooError, ExactlooWarning
from exactloo.base.foreign import NotCompiled, compile_foreign
from exactloo.model.learners.learner import Fitting, Learner, Pointwise, Rule
from exactloo.model.problem import Problem


@dataclass(frozen=True, repr=False)
class CountRule(Learner):
    """A learner given by `rule(counts, x) -> label`, where `counts[point, label]` is the training set.

    The rule may be a plain function or one compiled by Numba. It is compiled, with bounds checks, if Numba
    can; otherwise it runs as Python, with a warning. It must depend on its arguments alone, leave `counts`
    unchanged, and accept an empty training set.
    """

    rule: Callable[[Array, int], Any]

    def __post_init__(self) -> None:
        try:
            inspect.signature(self.rule).bind("counts", "x")
        except TypeError:
            raise ExactlooError(f"rule must be a function of (counts, x), not {self._name}") from None
        except ValueError:
            pass  # Some callables do not tell their signature.

    @property
    def _name(self) -> str:
        return getattr(self.rule, "__name__", None) or reprlib.repr(self.rule)

    def __repr__(self) -> str:
        return f"CountRule({self._name})"

    def _on(self, problem: Problem, exact: bool = True) -> Fitting:
        checked = CheckedRule(self.rule, self._name, problem.shape)

        def compile_rule() -> Rule | None:
            try:
                checked.function = compile_foreign(self.rule, np.zeros(problem.shape, np.int64), 0)
            except NotCompiled as reason:
                message = f"the rule {self._name} runs as Python, which is far slower: {reason}"
                warnings.warn(message, ExactlooWarning, stacklevel=2)
                return None
            return _inlined(checked.function, problem.shape[1])

        return Fitting(checked, Pointwise(problem.shape), nanoseconds=1, compile_rule=compile_rule)


class CheckedRule:
    """The rule called from Python, where whatever goes wrong can be told with its sample."""

    def __init__(self, function: Callable[..., Any], name: str, shape: tuple[int, int]) -> None:
        self.function, self.name, self.shape = function, name, shape
        # Neighbouring samples share their leave-one-out training sets.
        self.predict = lru_cache(2**26 // (200 + 8 * shape[0] * shape[1]))(self._predict)

    def fit(self, counts: Array, block: int, weights: Array) -> int:
        return self.predict(counts.tobytes(), int(block))

    def _predict(self, content: bytes, x: int) -> int:
        counts = np.frombuffer(content, np.int64).reshape(self.shape)
        try:
            label = self.function(counts, x)
        except Exception as error:
            raise ExactlooError(
                f"the rule {self.name} raised {error!r} for counts={counts.tolist()}, x={x}"
            ) from error
        if not isinstance(label, numbers.Real | np.bool_) or label not in range(self.shape[1]):
            raise ExactlooError(
                f"the rule {self.name} returned {reprlib.repr(label)} for counts={counts.tolist()}, x={x}; "
                f"it must return the index of a label, 0..{self.shape[1] - 1}"
            )
        return int(label)  # type: ignore[arg-type]


@lru_cache(64)
def _inlined(function: Callable[..., Any], labels: int) -> Rule:
    """A record of a class of its own, so that kernels are compiled with this very function inside."""

    @renamed
    class InlinedRule(NamedTuple):
        unused: int = 0

        @compiled
        def fit(self, counts: Array, block: int, weights: Array) -> int:
            label = function(counts, block)
            if not 0 <= label < labels or label != int(label):
                raise ValueError("not a label")
            return int(label)

    return InlinedRule()
