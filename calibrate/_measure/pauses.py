"""Waiting, written once for `with` and for `async with`.

A procedure that waits is a generator. It yields seconds to sleep, or something to await, and one
of the two drivers here obeys.
"""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable, Generator
from time import perf_counter_ns as clock
from typing import Any, TypeVar

from calibrate._model.errors import UsageError

T = TypeVar("T")
Pauses = Generator[float | Awaitable[Any], None, T]

TIMER_SLACK_NS = 55_000  # Linux ends every sleep about this late
_SPIN_NS = 200_000  # below this, a nap's slack would be a large part of the figure
_NAP_SHARE = 0.02  # of the time waited so far, which bounds the error
_LONGEST_NAP_NS = 1_000_000


def poll(condition: Callable[[], object], deadline: float, *, spin: bool = False) -> Pauses[bool]:
    """Whether `condition` came true before the clock reached `deadline`."""
    began = clock()
    while not condition():
        now = clock()
        if now >= deadline:
            return False
        if not spin or now - began > _SPIN_NS:
            yield min((now - began) * _NAP_SHARE, _LONGEST_NAP_NS) / 1e9
    return True


def run(pauses: Pauses[T]) -> T:
    __tracebackhide__ = True
    try:
        while True:
            pause = next(pauses)
            if not isinstance(pause, float):
                getattr(pause, "close", bool)()
                raise UsageError("This handle must be awaited: use `async with trial.during(...)`.")
            time.sleep(pause)
    except StopIteration as finished:
        result: T = finished.value
        return result


async def run_async(pauses: Pauses[T]) -> T:
    __tracebackhide__ = True
    import asyncio

    try:
        while True:
            pause = next(pauses)
            await (asyncio.sleep(pause) if isinstance(pause, float) else pause)
    except StopIteration as finished:
        result: T = finished.value
        return result
