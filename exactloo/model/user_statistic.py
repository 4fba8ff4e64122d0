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
from exactloo.model.learners.rules import INTERPRETED_STEPS, OwnRule
from exactloo.model.problem import Domain
from exactloo.model.request import Request
from exactloo.model.sample import Source
from exactloo.model.samplings import ClassSizes, sampling_of
from exactloo.model.trials import trial_sets

_EXACT_FLOATS: Final = 2**53
"""Machine code returns the values as floats, which are exact below this."""


@dataclass(frozen=True, repr=False)
class OwnFunction(OwnRule):
    """The user's function as a learner. `Rule.fit` writes its values to `weights`."""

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
            nanoseconds=INTERPRETED_STEPS if self._interpreted else 10,
            compilable=not self._interpreted,
            user_code=UserCode(checked.examine, checked.compiled),
        )


@dataclass(frozen=True)
class FunctionRequest(Request):
    """The request of `statistic`.

    `learner` is the function, and `of` has the user's names for its values.
    """

    quantities: ClassVar[tuple[()]] = ()
    schemes: ClassVar[tuple[()]] = ()
    weighs_beside_variance: ClassVar[bool] = False
    needs_f: ClassVar[bool] = True
    least_m: ClassVar[int] = 0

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
        """The request for a function that is a learner already, as a saved one is."""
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
        """The request of a call.

        One of the job's samples shows how many numbers the function returns.
        """
        learner = OwnFunction(function)
        request = cls.of_function(source, learner, m, (), exact, class_sizes)
        forms = _FunctionForms(learner, request.domain)
        query = Query(forms.arguments(next(trial_sets(request))), None)
        try:
            with quietly():
                returned = forms.function(*query.arguments)
        except Exception as error:
            raise Fault.of(error).as_error(learner._title, query) from error
        width = 1
        default: str | list[str] = "value"
        if is_list(returned):
            width = max(len(returned), 1)
            default = [f"value_{i + 1}" for i in range(width)]
        of = _checked_names(default if names is None else names, width)
        return replace(request, learner=OwnFunction(function, width), of=of)


def _checked_names(names: Any, width: int) -> str | tuple[str, ...]:
    """`Request.of`, for a function that returns this many numbers."""
    if isinstance(names, str):
        given = [names]
    else:
        given = listed(names, "names", "text or a list of names")
    are_texts = all(isinstance(name, str) for name in given)
    if not (are_texts and len(set(given)) == len(given) == width):
        raise ExactlooError(
            f"the function returns {counted(width, 'number')}, so names must give "
            f"as many different names, not {reprlib.repr(names)}"
        )
    return names if isinstance(names, str) else tuple(given)


class _FunctionForms(RuleForms):
    """Reads what the function returns as `width` whole numbers, and not as a label."""

    def __init__(self, function: OwnFunction, domain: Domain) -> None:
        super().__init__(function.rule, domain, ordered=False)
        self.width = function.width

    def returns_weights(self) -> bool:
        return False

    @property
    def advice(self) -> str:
        if self.width == 1:
            whole = "a whole number"
        else:
            whole = f"{self.width} whole numbers, every time"
        return (
            f"{whole}. For a ratio, return its two parts, and divide them with the "
            "result's map"
        )

    def compiled_answer(self, query: Query) -> Answer:
        answer = super().compiled_answer(query)
        if isinstance(answer, Fault):
            return answer
        if np.abs(np.array(answer, object)).max() >= _EXACT_FLOATS:
            return Fault("returned a number of over 53 bits")
        return answer

    def _read(self, returned: Any) -> Answer:
        numbers = returned if is_list(returned) else [returned]
        if len(numbers) == self.width and all(map(is_whole, numbers)):
            return tuple(map(int, numbers))
        return self._impossible(returned)


class _CheckedFunction(CheckedRule):
    """The function as a `Rule` in Python, called once a sample and for no point."""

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
            value = values[index]
            if not abs(value) < _EXACT_FLOATS or value != np.floor(value):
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

    if compiled_function.writes:
        return renamed(ReturnsNumbers)(compiled_function.instructions)
    return renamed(ReturnsNumber)(compiled_function.instructions)
