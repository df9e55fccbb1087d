"""How long a waiter has waited for a core. It learns of the work's end that much too late."""

from __future__ import annotations

import os

from calibrate._measure.accounts.runqueue import RunQueue
from calibrate._process.patches import unseen_by_loop_guards
from calibrate._runtimes.handle import Waiter


class WaiterQueue:
    """Keeps the waiter's thread until `close`, since the kernel forgets one that has ended."""

    def __init__(self, waiter: Waiter) -> None:
        self._thread, self._release = waiter.thread, waiter.stay()
        self._queue: RunQueue | None = None

    def total_ns(self) -> int:
        if not self._queue and self._thread.native_id:
            with unseen_by_loop_guards():
                self._queue = RunQueue((os.getpid(), self._thread.native_id))
        return self._queue.total_ns() if self._queue else 0

    def close(self) -> None:
        self._release()
        if self._queue:
            self._queue.close()
