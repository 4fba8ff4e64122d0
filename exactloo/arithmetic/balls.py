"""The one way to set the precision of FLINT's ball arithmetic, which all threads share."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

from flint import ctx

_LOCK = RLock()


@contextmanager
def precision(bits: int) -> Iterator[None]:
    """Work with `arb` and `acb` at this precision, while other threads wait to. Uses may nest."""
    with _LOCK, ctx.workprec(bits):
        yield
