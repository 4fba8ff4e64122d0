"""A read-only mapping whose keys are exact values."""

from collections.abc import ItemsView, Iterable, Iterator, Mapping, ValuesView
from fractions import Fraction
from itertools import islice
from typing import Any

from exactloo.base.errors import ExactlooError
from exactloo.base.exact import to_fraction
from exactloo.base.text import count_text, fraction_text

_MOST_SHOWN = 30


class ValueMap(Mapping[Any, Fraction | float]):
    """Keys are fractions, or tuples of them. A float or text finds the key that its writer meant.

    >>> halves = ValueMap([(Fraction(1, 10), Fraction(1, 2)), (Fraction(1, 3), Fraction(1, 2))])
    >>> halves, halves[0.1], "1/3" in halves
    ({1/10: 1/2, 1/3: 1/2}, Fraction(1, 2), True)
    """

    def __init__(self, items: Iterable[tuple[Any, Fraction | float]]) -> None:
        self._items: dict[Any, Fraction | float] = dict(items)

    def __getitem__(self, key: Any) -> Fraction | float:
        try:
            if isinstance(key, tuple):
                return self._items[tuple(to_fraction(part, "key") for part in key)]
            return self._items[to_fraction(key, "key")]
        except (ExactlooError, KeyError):
            raise KeyError(key) from None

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
        shown = [f"{_text(key)}: {_text(value)}" for key, value in islice(self.items(), _MOST_SHOWN)]
        if len(self) > _MOST_SHOWN:
            shown.append(f"... and {count_text(len(self) - _MOST_SHOWN)} more")
        return "{" + ", ".join(shown) + "}"


def _text(value: Any) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(_text, value))}{',' * (len(value) == 1)})"
    return repr(value) if isinstance(value, float) else fraction_text(value, 60)
