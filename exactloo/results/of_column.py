"""What `WorstCase` and `Curve` share: each is of one column, on many problems."""

import os
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Final

from exactloo.base.errors import ExactlooError
from exactloo.base.exact import to_flag
from exactloo.base.sheet import Entry, Viewed
from exactloo.model.learners.several import Learners, as_given
from exactloo.model.problem import Problem
from exactloo.model.request import Request
from exactloo.results.facts import facts_of
from exactloo.results.moments import root_of
from exactloo.results.output import write
from exactloo.results.saved import request_data, request_from, version_of

_FIRST_VERSION: Final = 3
"""Of the saved format, among those that have these kinds of result."""


@dataclass(frozen=True, repr=False)
class OfColumn(Viewed):
    """A result about a column that is a polynomial, or the root of one."""

    _request: Request
    """The column's quantities, on one of the problems."""
    of: str
    """The column, such as "mse(loo-true)"."""
    is_root: bool
    """Whether the column is the square root of its polynomial, as `rms` is."""
    method: str

    @property
    def learner(self) -> Learners:
        return as_given(self._request.learner)

    @property
    def m(self) -> int:
        return self._request.m

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a JSON file for `load`. A failure leaves any old file."""
        write(self, path, "json")

    def _value(self, of_polynomial: Fraction) -> Fraction | float:
        """The column's value, from its polynomial's."""
        return root_of(of_polynomial) if self.is_root else of_polynomial

    def _facts(self, problems: dict[str, Entry]) -> dict[str, Entry]:
        """The request's facts, with these in place of its one problem."""
        facts = facts_of(self._request, self.method)
        del facts["problem"], facts["arithmetic"]
        return problems | facts | {"of": self.of}

    def _saved_as(self, kind: str) -> dict[str, Any]:
        """The members that both kinds of saved file have."""
        return {
            "version": max(version_of(self._request), _FIRST_VERSION),
            "kind": kind,
            "request": request_data(self._request),
            "column": self.of,
            "root": self.is_root,
            "method": self.method,
        }


def shared_fields(data: dict[str, Any]) -> tuple[Request, str, bool, str]:
    """The fields of `OfColumn`, from a saved file."""
    request = request_from(data["request"], data["version"])
    if not isinstance(request.source, Problem):
        raise ExactlooError("it has a given sample in place of a problem")
    is_root = to_flag(data["root"], "root")
    return request, str(data["column"]), is_root, str(data["method"])
