"""Every setting of the process that a check changes. No other module writes them."""

from __future__ import annotations

import gc
import math
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from calibrate._process import exit_timer
from calibrate._process.shared import Shared

# At the usual 5 ms, each turn for the GIL beside a thread in pure Python looks like a stall. Much
# less than this slows reads that are written in Python, and checks on a busy host.
QUICK_TURNS_NS = 25_000

# One that neither pytest-timeout nor a profiler uses. 0 on Windows, which cannot signal a thread.
INTERRUPT: int = getattr(signal, "SIGRTMAX", 0) - 3
if INTERRUPT < 0:
    INTERRUPT = getattr(signal, "SIGUSR2", 0)


def _set_switch_interval(seconds: float) -> None:
    sys.setswitchinterval(seconds + 5e-7)  # Python rounds down to whole microseconds


def _set_interrupt_handler(handler: Any) -> None:
    # Only the main thread may. A handler of ours that is left behind does nothing.
    with suppress(ValueError):
        signal.signal(INTERRUPT, handler)


_switch_interval = Shared(sys.getswitchinterval, _set_switch_interval, max)
_collector = Shared(gc.isenabled, lambda is_on: gc.enable() if is_on else gc.disable(), all)
interrupt_handler: Shared[Any] = Shared(
    lambda: signal.getsignal(INTERRUPT), _set_interrupt_handler, lambda same: next(iter(same))
)
exit_deadline: Shared[float] = Shared(lambda: math.inf, exit_timer.move_to, min)


def switch_every(interval_ns: float) -> Callable[[], None]:
    return _switch_interval.hold(interval_ns / 1e9)


def pause_the_collector() -> Callable[[], None]:
    return _collector.hold(False)
