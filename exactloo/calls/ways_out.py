"""What a refusal suggests. Each suggestion has been costed, so that following it leads to a job that runs."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Final, TypeAlias

from exactloo.base.errors import ExactlooError
from exactloo.base.text import count_text
from exactloo.model.request import Request
from exactloo.runtime.options import Options
from exactloo.simulation.job import Simulation

Fits: TypeAlias = Callable[[Request], bool]
"""Whether the refused call would run, were this its request."""

_SEARCH_SECONDS: Final = 0.25
"""For finding a size that fits. A refusal must come at once."""


def same_answer(request: Request, fits: Fits) -> Iterator[str]:
    """Changes that still answer the user's question."""
    if request.exact and _would_run(fits, request, exact=False):
        yield "exact=False"
    if request.fitting.ordered:
        symmetric = replace(request)
        vars(symmetric)["fitting"] = replace(request.fitting, ordered=False)
        if fits(symmetric):
            yield request.fitting.if_symmetric


def lesser_answer(request: Request, fits: Fits, options: Options) -> Iterator[str]:
    """Changes that give up something: some quantities, exactness, or the size."""
    for name in request.names if len(request.names) > 1 else ():
        if _would_run(fits, request, of=name):
            yield f"fewer quantities, such as {name!r} alone"
            break
    for draws in 100_000, 10_000, 1000, 100:
        if _would_run(partial(_simulates, options, draws), request, exact=False):
            yield f"simulate, which estimates {' and '.join(request.names)} from as many as {draws:,} draws"
            break
    yield from smaller_sample(request, fits)


def smaller_sample(request: Request, fits: Fits) -> Iterator[str]:
    """The largest size that was found to fit, with any class sizes in the same proportions."""

    def resized(m: int) -> dict[str, Any]:
        sizes = request.class_sizes
        if sizes:
            ends = [m * sum(sizes[: y + 1]) // request.m for y in range(len(sizes))]
            sizes = tuple(end - start for start, end in zip([0, *ends], ends, strict=False))
        return {"m": m, "class_sizes": sizes, "position": m - 1}

    least = max(request.least_m, 1)
    if m := largest(lambda m: _would_run(fits, request, **resized(m)), least, request.m):
        sizes = f" with class_sizes={resized(m)['class_sizes']}" if request.class_sizes else ""
        yield f"a smaller m, such as {count_text(m)}{sizes}"
    elif len(request.problem.points) > 1:
        yield "fewer points"


def largest(works: Callable[[int], bool], least: int, failing: int) -> int | None:
    """The largest number below `failing` that doubling and bisection find to work, in the time allowed."""
    if least >= failing or not works(least):
        return None
    deadline = time.monotonic() + _SEARCH_SECONDS
    while least + 1 < failing and time.monotonic() < deadline:
        middle = min(2 * least, (least + failing) // 2)
        least, failing = (middle, failing) if works(middle) else (least, middle)
    return least


def _simulates(options: Options, draws: int, request: Request) -> bool:
    return options.allows(*Simulation(request, draws, 0).cost())


def _would_run(fits: Fits, request: Request, **changes: Any) -> bool:
    with suppress(ExactlooError):  # The changed request may make no sense, or have no method.
        return fits(replace(request, **changes))
    return False
