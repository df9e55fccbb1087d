"""The interpreter's settings that a measurement changes. Several checks may want one at once."""

from __future__ import annotations

import gc
import os
import sys
import threading
from collections.abc import Callable
from functools import partial


class _Setting:
    """While there are wishes the largest prevails, and after the last the old value returns."""

    def __init__(self, read: Callable[[], float], write: Callable[[float], object]) -> None:
        self._read, self._write = read, write
        self._wishes: dict[object, float] = {}
        self._before = 0.0
        self._changing = threading.RLock()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forget)

    def hold(self, value: float) -> Callable[[], None]:
        """Returns the function that withdraws the wish."""
        wish = object()
        with self._changing:
            if not self._wishes:
                self._before = self._read()
            self._wishes[wish] = value
            self._write(max(self._wishes.values()))
        return partial(self._withdraw, wish)

    def _withdraw(self, wish: object) -> None:
        with self._changing:
            if self._wishes.pop(wish, None) is not None:
                self._write(max(self._wishes.values(), default=self._before))

    def _forget(self) -> None:
        """A forked child measures nothing."""
        self._changing = threading.RLock()
        for wish in list(self._wishes):
            self._withdraw(wish)


def _set_switch_interval(seconds: float) -> None:
    sys.setswitchinterval(seconds + 5e-7)  # Python rounds down to whole microseconds


_switch_interval = _Setting(sys.getswitchinterval, _set_switch_interval)
_collector = _Setting(gc.isenabled, lambda is_on: gc.enable() if is_on else gc.disable())

# At the usual 5 ms, each turn for the GIL beside a thread in pure Python looks like a stall.
QUICK_TURNS_NS = 100_000


def switch_every(interval_ns: float) -> Callable[[], None]:
    return _switch_interval.hold(interval_ns / 1e9)


def pause_the_collector() -> Callable[[], None]:
    return _collector.hold(False)
