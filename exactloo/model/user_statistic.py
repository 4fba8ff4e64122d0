"""A user's own statistic: a function from a sample's counts to whole numbers.

The function takes the learner's place in a request, so that it is checked, compiled,
sent to workers and known to checkpoints just as a `CountRule` is.
"""

import inspect
import reprlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, ClassVar, Final, NamedTuple

import numpy as np

from exactloo.base.arrays import listed
from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError
from exactloo.base.exact import to_flag
from exactloo.base.text import counted
from exactloo.jit.compiling import compiled, renamed
from exactloo.jit.user_functions import CompiledFunction
from exactloo.model.learners.checked_rule import CheckedRule
from exactloo.model.learners.learner import (
    Learner,
    LearnerSpec,
    Pointwise,
    Rule,
    UserCode,
)
from exactloo.model.learners.rule_forms import (
    Answer,
    Fault,
    Query,
    RuleForms,
    is_list,
    is_whole,
    quietly,
)
from exactloo.model.learners.rules import OwnRule
from exactloo.model.problem import Domain
from exactloo.model.request import Request
from exactloo.model.sample import Source
from exactloo.model.samplings import ClassSizes, sampling_of
from exactloo.model.trials import trial_sets

_EXACT_FLOATS: Final = 2**53
"""Machine code returns the values as floats, which are exact below this."""


@dataclass(frozen=True, repr=False)
class OwnFunction(OwnRule):
    """The user's function as a learner, whose `Rule.fit` writes the function's values
    to `weights`."""

    width: int = 1
    """How many numbers the function returns."""

    def __post_init__(self) -> None:
        try:
            inspect.signature(self.rule).bind("counts")
        except TypeError:
            raise ExactlooError(
                f"function must be a function of (counts), not {self._name}"
            ) from None
        except ValueError:
            pass  # Some callables do not tell their signature.

    @property
    def _title(self) -> str:
        return f"the function {self._name}"

    def __repr__(self) -> str:
        return self._name

    def _on(self, domain: Domain, exact: bool = True) -> LearnerSpec:
        checked = _CheckedFunction(self, domain, exact, _FunctionForms(self, domain))
        return LearnerSpec(
            checked,
            Pointwise(domain.shape),
            nanoseconds=10,
            compilable=not self._interpreted,
            user_code=UserCode(checked.examine, checked.compiled),
        )


@dataclass(frozen=True)
class FunctionRequest(Request):
    """The request of `statistic`. `learner` is the function, and `of` has the user's
    names for its values."""

    @classmethod
    def of_function(
        cls,
        source: Source,
        learner: Learner,
        m: int | None,
        of: Any,
        exact: bool,
        class_sizes: ClassSizes,
    ) -> "FunctionRequest":
        """The request for a function that is a learner already, as that of a saved result is."""
        sampling = sampling_of(source, m, class_sizes)
        if not isinstance(of, str):
            of = tuple(of)
        return cls(sampling, learner, of, to_flag(exact, "exact"), sampling.m - 1)

    @classmethod
    def of_user(
        cls,
        source: Source,
        function: Any,
        m: int | None,
        names: Any,
        exact: bool,
        class_sizes: ClassSizes,
    ) -> "FunctionRequest":
        """The request of a call. One of the job's samples shows how many numbers the
        function returns."""
        request = cls.of_function(
            source, OwnFunction(function), m, (), exact, class_sizes
        )
        forms = _FunctionForms(OwnFunction(function), request.problem)
        query = Query(forms.arguments(next(trial_sets(request))), None)
        try:
            with quietly():
                returned = forms.function(*query.arguments)
        except Exception as error:
            title = f"the function {request.learner!r}"
            raise Fault.of(error).as_error(title, query) from error
        width = max(len(returned), 1) if is_list(returned) else 1
        if names is None:
            names = (
                [f"value_{i + 1}" for i in range(width)]
                if is_list(returned)
                else "value"
            )
        given = (
            [names]
            if isinstance(names, str)
            else listed(names, "names", "text or a list of names")
        )
        if (
            not all(isinstance(name, str) for name in given)
            or not len(set(given)) == len(given) == width
        ):
            raise ExactlooError(
                f"the function returns {counted(width, 'number')}, so names must give "
                f"as many different names, not {reprlib.repr(names)}"
            )
        of = names if isinstance(names, str) else tuple(given)
        return replace(request, learner=OwnFunction(function, width), of=of)

    quantities: ClassVar[tuple[()]] = ()
    schemes: ClassVar[tuple[()]] = ()
    needs_f: ClassVar[bool] = True
    least_m: ClassVar[int] = 0


class _FunctionForms(RuleForms):
    """Reads what the function returns as `width` whole numbers, where a rule would
    return a label."""

    def __init__(self, function: OwnFunction, domain: Domain) -> None:
        super().__init__(function.rule, domain, ordered=False)
        self.width = function.width

    def returns_weights(self) -> bool:
        return False

    @property
    def advice(self) -> str:
        whole = (
            "a whole number"
            if self.width == 1
            else f"{self.width} whole numbers, every time"
        )
        return f"{whole}. For a ratio, return its two parts, and divide them with the result's map"

    def compiled_answer(self, query: Query) -> Answer:
        answer = super().compiled_answer(query)
        if (
            not isinstance(answer, Fault)
            and np.abs(np.array(answer, object)).max() >= _EXACT_FLOATS
        ):
            return Fault("returned a number of over 53 bits")
        return answer

    def _read(self, returned: Any) -> Answer:
        numbers = returned if is_list(returned) else [returned]
        if len(numbers) == self.width and all(map(is_whole, numbers)):
            return tuple(map(int, numbers))
        return self._impossible(returned)


class _CheckedFunction(CheckedRule):
    """The function as a `Rule` that runs as Python. It is called once for a sample, and
    for no point."""

    def fit(self, sample: Any, block: int, weights: Array) -> int:
        # No sample comes twice.
        weights[:] = self._answer(self.forms.content(sample), None)
        return 0

    def compiled(self) -> Rule:
        return _inlined(self._compile(), self.forms.width)

    def _points(self) -> Sequence[int | None]:
        return [None]


@lru_cache(64)
def _inlined(compiled_function: CompiledFunction, width: int) -> Rule:
    """As `compiled_rule.inlined`, for a function that returns this many numbers."""
    function = compiled_function.function

    @compiled
    def check(values: Array) -> int:
        for index in range(width):
            if not abs(values[index]) < _EXACT_FLOATS or values[index] != np.floor(
                values[index]
            ):
                raise ValueError("not a whole number of up to 53 bits")
        return 0

    class ReturnsNumber(NamedTuple):
        instructions: int

        @compiled
        def fit(self, sample: Any, block: int, weights: Array) -> int:
            weights[0] = function(sample)
            return check(weights)

    class ReturnsNumbers(NamedTuple):
        instructions: int

        @compiled
        def fit(self, sample: Any, block: int, weights: Array) -> int:
            function(weights, sample)
            return check(weights)

    kind = (
        renamed(ReturnsNumbers) if compiled_function.writes else renamed(ReturnsNumber)
    )
    return kind(compiled_function.instructions)
