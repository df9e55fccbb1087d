"""Times a call beside a heartbeat thread, which stops for as long as the call holds the GIL."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing
from typing import Any

from calibrate._measure.attempt import Attempt
from calibrate._measure.call import invoke, is_coroutine_function
from calibrate._measure.heartbeat import Heartbeat
from calibrate._measure.pauses import Pauses
from calibrate._measure.runqueue import RunQueue
from calibrate._model.observation import WARM_UP
from calibrate._model.units import MS, US

_PERIOD_NS = 250 * US
# The interpreter takes the GIL from a thread after its switch interval, so pure Python would look
# as if it let go. But that is also the only moment at which the holder's line can be seen.
_PATIENT_NS = 250 * MS
_FIRST_CALL_NS = 15 * MS


def watch_the_gil(attempt: Attempt, function: Callable[[], Any]) -> Pauses[Any]:
    __tracebackhide__ = True
    if is_coroutine_function(function):
        yield from attempt.become_async()
    attempt.begin()
    request = attempt.request
    interval = _FIRST_CALL_NS if request.phase == WARM_UP else request.witness_ns or _PATIENT_NS
    thread = _BeatingThread(attempt, interval)
    attempt.attendants.callback(thread.stop)
    thread.start()
    attempt.attendants.callback(sys.setswitchinterval, sys.getswitchinterval())
    sys.setswitchinterval(interval / 1e9)

    heartbeat = thread.heartbeat
    heartbeat.start(attempt.queue, thread.queue)
    thread.counting = True
    try:
        result = yield from invoke(attempt, function)
    finally:
        thread.counting = False
    heartbeat.beat()
    has_gil = getattr(sys, "_is_gil_enabled", lambda: True)()
    attempt.deliver(**heartbeat.figures(), remark="" if has_gil else "This Python has no GIL.")
    return result


class _BeatingThread:
    def __init__(self, attempt: Attempt, interval_ns: int) -> None:
        self.heartbeat = Heartbeat(attempt, _PERIOD_NS)
        self.counting = self._stopped = False
        self._attempt, self._interval_ns = attempt, interval_ns
        self._running = threading.Event()
        self._thread = threading.Thread(target=self._run, name="calibrate-heartbeat", daemon=True)

    def start(self) -> None:
        self._thread.start()
        self._running.wait()

    def stop(self) -> None:
        self._stopped = True
        if self._thread.ident:
            self._thread.join()

    def _run(self) -> None:
        heartbeat = self.heartbeat
        with closing(RunQueue()) as self.queue:
            self._running.set()
            while not self._stopped:
                time.sleep(_PERIOD_NS / 1e9)
                is_longest = self.counting and heartbeat.beat()
                if is_longest and heartbeat.longest.length_ns >= self._interval_ns:
                    self._attempt.lines = self._attempt.place.running()
