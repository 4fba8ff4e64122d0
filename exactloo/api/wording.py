"""How a checkpoint words its requests, given that some defaults have changed.

A checkpoint knows a request by a digest of its data. Data that say nothing of the
features of a `Neighbors` or a `Tree`, or of a score's positive label, mean the earlier
defaults: see `earlier_defaults.py`, and the second label. Today's wording adds
"features" and "positive" only where the meaning differs, so most files simply resume.

A call that writes an earlier default out asks what such a file asks, in other words. So
it also looks for the file under the wordings that leave the argument out.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, combinations, islice
from typing import Any, Final

from exactloo.base.errors import ExactlooError
from exactloo.base.spelling import caller, spelt
from exactloo.model.learners.earlier_defaults import (
    argument_of,
    changed_leaves,
    with_defaults,
    written_leaves,
    written_out,
)
from exactloo.model.learners.features import features_of
from exactloo.model.learners.learner import Learner
from exactloo.model.learners.neighbors import Neighbors
from exactloo.model.learners.tree import Tree
from exactloo.model.learners.vectors import Vectors, plain_number
from exactloo.model.problem import summary
from exactloo.model.request import Request
from exactloo.model.sample import Sample, Source
from exactloo.model.scores import Score
from exactloo.runtime.checkpoint import Checkpoint

_MOST_WORDINGS: Final = 64


@dataclass(frozen=True)
class Wording:
    """One way to write a call's requests. Without arguments, it is today's."""

    is_earlier: bool = False
    left_out: frozenset[Neighbors | Tree] = frozenset()
    """The learners whose argument is left out, wherever it is the earlier default."""

    def learner(self, request: Request) -> Learner:
        if not self.left_out:
            return request.learner
        written = written_leaves(request.learner, request.domain)
        return with_defaults(request.learner, self.left_out.intersection(written))

    def data(
        self, request: Request, data_of: Callable[[Request], dict[str, Any]]
    ) -> dict[str, Any]:
        """What `data_of` says of the request, in this wording."""
        data = data_of(replace(request, learner=self.learner(request)))
        if not request.names:  # A row of a table, whose settings hold these two.
            data.pop("scoring", None)
            data["class_sizes"] = None
        if self.is_earlier:
            data.pop("positive", None)
        elif changed_leaves(request.learner, request.domain):
            data["features"] = [
                (list(map(plain_number, feature.values)), feature.is_ordered)
                for feature in features_of(None, request.domain)
            ]
        return data


def opened(
    requests: Sequence[Request], open_in: Callable[[Wording], Checkpoint]
) -> Checkpoint:
    """The call's checkpoint, in the first wording that `open_in` does not refuse."""
    try:
        return open_in(Wording())
    except ExactlooError:
        changes = _changes(requests)
        checkpoint = _opened_as_earlier(requests, open_in, bool(changes))
        if checkpoint is None:
            raise
    if changes:
        raise checkpoint.refusal(
            "belongs to another request, which this call resumes with "
            + "; and with ".join(changes)
        )
    return checkpoint


def _opened_as_earlier(
    requests: Sequence[Request],
    open_in: Callable[[Wording], Checkpoint],
    has_changes: bool,
) -> Checkpoint | None:
    wordings = _leaving_out(requests)
    if has_changes:  # Otherwise this wording is today's.
        wordings = chain([Wording(is_earlier=True)], wordings)
    for wording in islice(wordings, _MOST_WORDINGS):
        with suppress(ExactlooError):
            return open_in(wording)
    return None


def _leaving_out(requests: Sequence[Request]) -> Iterator[Wording]:
    """The file's own call may have written out some of the same defaults."""
    written = dict.fromkeys(
        leaf
        for request in _distinct(requests)
        for leaf in written_leaves(request.learner, request.domain)
    )
    for size in range(len(written), 0, -1):
        for leaves in combinations(written, size):
            yield Wording(is_earlier=True, left_out=frozenset(leaves))


def _distinct(requests: Sequence[Request]) -> list[Request]:
    """One request for each problem and learner."""
    by_pair = {(id(each.source), id(each.learner)): each for each in requests}
    return list(by_pair.values())


def _changes(requests: Sequence[Request]) -> list[str]:
    """What turns the call into the one that its words meant earlier."""
    has_one_problem = len({id(request.source) for request in requests}) == 1
    changes = []
    for request in _distinct(requests):
        domain = request.domain
        where = ""
        if not has_one_problem:
            where = f" on the problem with {_summary(request.source)}"
        for leaf in changed_leaves(request.learner, domain):
            vectors = argument_of(written_out(leaf, domain))
            assert vectors
            changes.append(f"{_as_argument(vectors)} for {leaf!r}{where}")
        if request.score.positive != 1:
            second = Score.binary(str(request.score.kind), domain.labels, 1)
            changes.append(spelt(scoring=second.given) + where)
    return list(dict.fromkeys(changes))


def _summary(source: Source) -> str:
    if isinstance(source, Sample):
        return summary(source._with_replacement)
    return summary(source)


def _as_argument(vectors: Vectors) -> str:
    """In full, since it is to be pasted: into Python, or into a learner's name."""
    if caller() == "python":
        return f"{vectors.name}={vectors.data()}"
    rows = (" ".join(map(str, row)) for row in vectors.rows)
    return f"{vectors.name}={','.join(rows)}"
