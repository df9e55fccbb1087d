"""What follows a hang that the watchdog has found."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from calibrate._hangs.watchdog import Watchdog
from calibrate._process.stack import Place
from calibrate._support import runner
from calibrate._support.times import S

_SHORTEST_LINGER_NS = 10 * S

_lingering: list[Watchdog] = []


def die(report: dict[str, Any], rank: int, text: str, abort: Callable[[str], NoReturn]) -> NoReturn:
    """The trial cannot be interrupted. Save and print its report, and end the process."""
    with suppress(Exception):
        runner.check_ended(report, rank)
    with suppress(OSError):
        os.write(runner.stderr, f"\ncalibrate: {text}\n".encode(errors="backslashreplace"))
    abort("the stuck call cannot be interrupted.")


def linger(
    error: Callable[[], BaseException], die: Callable[[], object], time_limit_ns: float
) -> None:
    """Watch the rest of the test: its clean-up may wait for a worker that is stuck for good."""
    if not runner.followers or threading.current_thread() is not threading.main_thread():
        return
    frame = sys._getframe()
    while frame.f_back:
        frame = frame.f_back
    watchdog = Watchdog(
        is_on=True,
        error_for=lambda _: error(),
        release=bool,
        die=lambda _: die(),
        apart_ns=_SHORTEST_LINGER_NS,
    )
    _lingering.append(watchdog)
    watchdog.watch(Place(frame), max(time_limit_ns, _SHORTEST_LINGER_NS))


def stop_lingering() -> None:
    """Stops watching the rest of the test. If it begins another check, it expected the hang."""
    while _lingering:
        _lingering.pop().close()
