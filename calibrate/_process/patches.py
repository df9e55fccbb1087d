"""Detects, or works around, tools that replace parts of the standard library."""

from __future__ import annotations

import _thread
import sys
import time
from collections.abc import Callable
from functools import lru_cache, wraps
from types import BuiltinFunctionType
from typing import Any, TypeVar, cast

from calibrate._model.errors import UsageError
from calibrate._support.times import clock

F = TypeVar("F", bound=Callable[..., Any])

_TEST_SLEEP_NS, _TEST_SLEEPS = 2_000_000, 5


def is_patched(function: object) -> bool:
    """Whether a function that should be a built-in has been replaced."""
    return not isinstance(function, BuiltinFunctionType)


def require_real_threads_and_sleeps() -> None:
    __tracebackhide__ = True
    if is_patched(_thread.get_ident):
        tool = str(getattr(_thread.get_ident, "__module__", "a tool")).partition(".")[0]
        raise UsageError(
            f"Threads have been patched by {tool}, so they no longer run side by side, and"
            " nothing can be measured with them. Run this check in a process without that patch."
        )
    if is_patched(time.sleep) and not _really_sleeps(time.sleep):
        raise UsageError(
            "time.sleep has been patched, and returns before its time by the real clock. A check"
            " needs it to place its reads and beats, so run this one without that patch."
        )


@lru_cache(maxsize=1)
def _really_sleeps(sleep: Callable[[float], object]) -> bool:
    """Whether `sleep` takes real time in each of several tries. A stall can slow a mock once."""
    for _ in range(_TEST_SLEEPS):
        began = clock()
        with unseen_by_loop_guards():
            sleep(_TEST_SLEEP_NS / 1e9)
        if clock() - began < _TEST_SLEEP_NS / 4:  # lenient, since timers round
            return False
    return True


class unseen_by_loop_guards:
    """Hides asyncio's running loop during our own file reads and joins, which no test measures.

    blockbuster and its like fail any blocking call made while asyncio has a running loop.
    A class, since every trial enters it several times and a generator costs more.
    """

    def __enter__(self) -> None:
        self._events = events = sys.modules.get("asyncio.events")
        self._running = events._get_running_loop() if events else None
        if events and self._running:
            events._set_running_loop(None)

    def __exit__(self, *error: object) -> None:
        if self._events and self._running:
            self._events._set_running_loop(self._running)

    def __call__(self, function: F) -> F:
        @wraps(function)
        def unseen(*args: Any, **keywords: Any) -> Any:
            with unseen_by_loop_guards():  # not self, since calls on two threads may overlap
                return function(*args, **keywords)

        return cast(F, unseen)
