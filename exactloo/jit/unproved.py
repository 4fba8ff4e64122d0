"""How a user's function fails to be proved, in words that need no import of Numba."""

from typing import Final

LARGEST_COUNT: Final = 2**48
"""Proofs assume that no training set is larger, and that no array is longer."""


class Unproved(Exception):
    """`Unproved(operation, place)`: the typed code has a step that is not listed."""

    def __init__(self, operation: str, place: str) -> None:
        super().__init__(operation, place)
        # Not from `args`, to which Numba adds words of its own.
        self.reason = f"{operation} in {place} is not known to give Python's result"


class Doubt(ArithmeticError):
    """`Doubt(operation and place)`: machine code cannot vouch for a result."""
