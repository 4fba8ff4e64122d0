"""Read-only mappings whose keys are exact values: `pmf`, and `mean(by=...)`."""

from collections.abc import ItemsView, Iterable, Iterator, Mapping, ValuesView
from fractions import Fraction
from functools import cached_property
from itertools import islice
from typing import Any

from exactloo.base.errors import ExactlooError
from exactloo.base.text import count_text, fraction_text
from exactloo.results.floats import meaning_of
from exactloo.results.law import Law

_MOST_SHOWN = 30


class ValueMap(Mapping[Any, Fraction | float]):
    """Keys are fractions, or tuples of them. A float or text finds the key it means.

    >>> half = Fraction(1, 2)
    >>> halves = ValueMap([(Fraction(1, 10), half), (Fraction(1, 3), half)])
    >>> halves, halves[0.1], "1/3" in halves
    ({1/10: 1/2, 1/3: 1/2}, Fraction(1, 2), True)
    """

    def __init__(self, items: Iterable[tuple[Any, Fraction | float]]) -> None:
        self._items: dict[Any, Fraction | float] = dict(items)

    def __getitem__(self, key: Any) -> Fraction | float:
        try:
            if isinstance(key, tuple):
                return self._find(tuple(meaning_of(part, "key").value for part in key))
            return self._find(meaning_of(key, "key").value)
        except (ExactlooError, KeyError):
            raise KeyError(key) from None

    def _find(self, key: Any) -> Fraction | float:
        return self._items[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items)

    def __reversed__(self) -> Iterator[Any]:
        return self._items.__reversed__()

    def __len__(self) -> int:
        return len(self._items)

    def items(self) -> ItemsView[Any, Fraction | float]:
        return self._items.items()

    def values(self) -> ValuesView[Fraction | float]:
        return self._items.values()

    def __repr__(self) -> str:
        shown = [
            f"{_text(key)}: {_text(value)}" for key, value in self._first(_MOST_SHOWN)
        ]
        if len(self) > _MOST_SHOWN:
            shown.append(f"... and {count_text(len(self) - _MOST_SHOWN)} more")
        return "{" + ", ".join(shown) + "}"

    def _first(self, count: int) -> Iterable[tuple[Any, Fraction | float]]:
        return islice(self.items(), count)


class Pmf(ValueMap):
    """A law as a mapping from values to probabilities.

    Reducing every fraction can take minutes, so the dictionary is built only when the
    mapping is iterated. Until then, a lookup searches the law's sorted rows.
    """

    def __init__(self, law: Law, tuples: bool) -> None:
        self._law = law
        self._tuples = tuples

    @cached_property
    def _items(self) -> dict[Any, Fraction | float]:  # type: ignore[override]
        keys = map(self._key, self._law.values())
        return dict(zip(keys, self._law.probabilities(), strict=True))

    def _key(self, values: tuple[Fraction, ...]) -> Any:
        return values if self._tuples else values[0]

    def _find(self, key: Any) -> Fraction | float:
        if "_items" in vars(self):
            return self._items[key]
        if isinstance(key, tuple) != self._tuples:
            raise KeyError(key)
        row = self._law.row_of(key if self._tuples else (key,))
        if row is None:
            raise KeyError(key)
        probability: Fraction | float = self._law[row][-1]
        return probability

    def __len__(self) -> int:
        return len(self._law)

    def _first(self, count: int) -> Iterable[tuple[Any, Fraction | float]]:
        rows = (self._law[row] for row in range(min(count, len(self))))
        return ((self._key(row[:-1]), row[-1]) for row in rows)


def _text(value: Any) -> str:
    if isinstance(value, float):
        return repr(value)
    if not isinstance(value, tuple):
        return fraction_text(value, 60)
    if len(value) == 1:
        return f"({_text(value[0])},)"
    return f"({', '.join(map(_text, value))})"
