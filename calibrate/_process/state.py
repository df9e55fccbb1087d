"""The interpreter's settings that a check changes while it times something."""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable

from calibrate._process.shared import Shared

# The switch interval while timing. At the usual 5 ms, each wait for the GIL beside pure Python
# looks like a stall. A much shorter one slows reads written in Python, and checks on a busy host.
QUICK_TURNS_NS = 25_000


def _set_switch_interval(seconds: float) -> None:
    sys.setswitchinterval(seconds + 5e-7)  # Python rounds down to whole microseconds


_switch_interval = Shared(sys.getswitchinterval, _set_switch_interval, max)
_collector = Shared(gc.isenabled, lambda is_on: gc.enable() if is_on else gc.disable(), all)


def switch_every(interval_ns: float) -> Callable[[], None]:
    return _switch_interval.hold(interval_ns / 1e9)


def pause_the_collector() -> Callable[[], None]:
    return _collector.hold(False)
