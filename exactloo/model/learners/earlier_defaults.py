"""What stored files mean by the default features of `Neighbors` and `Tree`.

In saved results of formats 1 and 2, and in checkpoints that name no features,
`Neighbors` measures between the points' indices, and `Tree` ranks all words as the list
of points suggests. On most problems that is the same learner as today's default. Where
it is not, the file's learner is the one with those numbers written out.
"""

from collections.abc import Callable, Collection, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from exactloo.base.errors import ExactlooError
from exactloo.model.learners.composite import Composite
from exactloo.model.learners.features import Feature, features_of, ranked_as_listed
from exactloo.model.learners.learner import Learner
from exactloo.model.learners.neighbors import MOST_POINTS, Neighbors, rankings
from exactloo.model.learners.tree import Tree
from exactloo.model.learners.vectors import Vectors
from exactloo.model.problem import Domain


def changed_leaves(learner: Learner, domain: Domain) -> list[Neighbors | Tree]:
    """The members whose default differs from the earlier one, on this domain."""
    return [leaf for leaf in _with_features(learner) if _has_changed(leaf, domain)]


def as_it_was(learner: Learner, domain: Domain) -> Learner:
    """The learner that an earlier file means by this one."""
    written = {
        leaf: written_out(leaf, domain) for leaf in changed_leaves(learner, domain)
    }
    return _replaced(learner, written, written.__getitem__)


def written_out(leaf: Neighbors | Tree, domain: Domain) -> Neighbors | Tree:
    """The learner, with its earlier default as its argument."""
    columns = [feature.values for feature in _earlier_features(leaf, domain)]
    return _with_argument(leaf, list(zip(*columns, strict=True)))


def written_leaves(learner: Learner, domain: Domain) -> list[Neighbors | Tree]:
    """The learner's members whose argument is their earlier default."""
    written = []
    for leaf in _with_features(learner):
        try:
            if argument_of(leaf) and leaf == written_out(leaf, domain):
                written.append(leaf)
        except ExactlooError:  # The points' names cannot serve as features.
            continue
    return written


def with_defaults(learner: Learner, leaves: Collection[Neighbors | Tree]) -> Learner:
    """The learner, with the positions or features of these members left out."""
    return _replaced(learner, leaves, lambda leaf: _with_argument(leaf, None))


def argument_of(leaf: Neighbors | Tree) -> Vectors | None:
    return leaf._positions if isinstance(leaf, Neighbors) else leaf._features


def _with_argument(leaf: Neighbors | Tree, rows: Any) -> Neighbors | Tree:
    if isinstance(leaf, Neighbors):
        return Neighbors(leaf.k, rows, leaf.ties)
    return Tree(rows, leaf.max_depth, leaf.min_samples_leaf)


def _with_features(learner: Learner) -> list[Neighbors | Tree]:
    return [leaf for leaf in learner._leaves() if isinstance(leaf, Neighbors | Tree)]


def _replaced(
    learner: Learner,
    leaves: Collection[Neighbors | Tree],
    replacement: Callable[[Neighbors | Tree], Learner],
) -> Learner:
    if isinstance(learner, Neighbors | Tree) and learner in leaves:
        return replacement(learner)
    if isinstance(learner, Composite) and leaves:
        return learner._with_members(
            _replaced(member, leaves, replacement) for member in learner.learners
        )
    return learner


def _earlier_features(leaf: Neighbors | Tree, domain: Domain) -> list[Feature]:
    if isinstance(leaf, Tree):
        return ranked_as_listed(domain)
    return [Feature(list(map(Fraction, range(len(domain.points)))))]


def _has_changed(leaf: Neighbors | Tree, domain: Domain) -> bool:
    if argument_of(leaf):
        return False
    try:
        today = features_of(None, domain)
    except ExactlooError:  # A point is infinite, which only its index can stand for.
        return isinstance(leaf, Neighbors)
    earlier = _earlier_features(leaf, domain)
    if today == earlier:
        return False
    if isinstance(leaf, Tree):
        return not all(map(_are_cut_alike, today, earlier))
    if len(domain.points) > MOST_POINTS:  # Neither can be run.
        return False
    return not all(map(np.array_equal, rankings(today), rankings(earlier)))


def _are_cut_alike(today: Feature, earlier: Feature) -> bool:
    if len(set(today.values)) <= 2:  # There is one cut, whichever value comes first.
        return True
    return today.is_ordered and _rescaled(today.values) == _rescaled(earlier.values)


def _rescaled(values: Sequence[Fraction]) -> list[Fraction]:
    """From 0 to 1."""
    least = min(values)
    width = max(values) - least
    return [(value - least) / width for value in values]
