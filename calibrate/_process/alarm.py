"""Calls a function at a deadline, from a thread of its own."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable

from calibrate._support.times import clock


class Alarm:
    """A reusable timer. Postponing it does not wake its thread, which would disturb a read."""

    def __init__(self) -> None:
        self._lock = threading.RLock()  # quicker to take by itself than through the condition
        self._changed = threading.Condition(self._lock)
        self._deadline = self._wakes_at = math.inf
        self._action: Callable[[], object] = bool
        self._thread: threading.Thread | None = None
        self._closed = False

    def set(self, after_ns: float, action: Callable[[], object]) -> None:
        with self._lock:
            self._deadline, self._action = clock() + after_ns, action
            if self._deadline < self._wakes_at:
                self._changed.notify()
        if self._thread is None:
            self._thread = threading.Thread(target=self._run, name="calibrate-alarm", daemon=True)
            self._thread.start()

    def clear(self) -> None:
        with self._lock:
            self._deadline = math.inf

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._changed.notify()
        if self._thread and self._thread is not threading.current_thread():
            self._thread.join(timeout=1)

    def _run(self) -> None:
        while action := self._next_due():
            action()

    def _next_due(self) -> Callable[[], object] | None:
        with self._lock:
            while not self._closed:
                self._wakes_at = self._deadline
                seconds = (self._deadline - clock()) / 1e9
                if seconds <= 0:
                    self._deadline = self._wakes_at = math.inf
                    return self._action
                self._changed.wait(min(seconds, threading.TIMEOUT_MAX))
        return None
