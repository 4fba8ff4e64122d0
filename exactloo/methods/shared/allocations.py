"""How stratified folds share out the classes of a sample whose order is random.

A fold's *kind* is how many examples it takes of each class. An *allocation* lists the
kinds of all k folds.

>>> allocations([3, 1], 2)
{((1, 1), (2, 0)): Fraction(1, 1)}
"""

from collections.abc import Sequence
from fractions import Fraction
from typing import TypeAlias

from exactloo.model.schemes import share_of

Kind: TypeAlias = tuple[int, ...]
FoldKinds: TypeAlias = tuple[Kind, ...]
_Starts: TypeAlias = frozenset[tuple[int, int]]
"""Some classes, each with the fold that its first example is dealt to."""


def allocations(sizes: Sequence[int], k: int) -> dict[FoldKinds, Fraction]:
    """The chance of each allocation of classes of these sizes. Larger folds come first.

    scikit-learn lines up the classes in the order of their first appearance in the
    sample, and deals the line round the k folds.
    """
    law: dict[FoldKinds, Fraction] = {}
    for placed, chance in _law_of_starts(sizes, k).items():
        starts = dict(placed)
        classes = [(starts.get(y, 0), size) for y, size in enumerate(sizes)]
        kinds = [
            tuple(share_of(fold, k, start, size) for start, size in classes)
            for fold in range(k)
        ]
        folds = tuple(sorted(kinds, key=lambda kind: (-sum(kind), kind)))
        law[folds] = law.get(folds, 0) + chance
    return law


def _law_of_starts(sizes: Sequence[int], k: int) -> dict[_Starts, Fraction]:
    """Where each class starts, unless k divides its size and so makes that irrelevant.

    Of the classes yet to appear, each comes next in proportion to its size.
    """
    uneven = {y for y, size in enumerate(sizes) if size % k}
    law: dict[_Starts, Fraction] = {frozenset(): Fraction(1)}
    for _ in uneven:
        earlier = law
        law = {}
        for placed, chance in earlier.items():
            waiting = sorted(uneven - dict(placed).keys())
            lined_up = sum(sizes[y] for y, _ in placed)
            left = sum(sizes[y] for y in waiting)
            for y in waiting:
                later = placed | {(y, lined_up % k)}
                law[later] = law.get(later, 0) + chance * sizes[y] / left
    return law
