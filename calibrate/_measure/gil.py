"""Times a call beside a heartbeat thread, which stops for as long as the call holds the GIL."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from time import perf_counter_ns as clock
from typing import Any

from calibrate._measure.attempt import Attempt
from calibrate._measure.call import invoke, is_coroutine_function
from calibrate._measure.crowding import times_blocked
from calibrate._measure.heartbeat import Heartbeat, stand_in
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
    attempt.while_timing.append(thread.stop)
    thread.start()
    attempt.while_timing.append(partial(sys.setswitchinterval, sys.getswitchinterval()))
    sys.setswitchinterval(interval / 1e9)

    heartbeat, queued = thread.heartbeat, attempt.queue.total_ns()
    heartbeat.start([attempt.queue])
    try:
        result = yield from invoke(
            attempt, partial(stand_in, attempt) if request.idle else function
        )
    finally:
        heartbeat.ended = clock()
    queued = attempt.queue.total_ns() - queued
    attempt.end_timing()  # the thread counts the last gap, since only it can tell why it was late
    has_gil = getattr(sys, "_is_gil_enabled", lambda: True)()
    remark = "" if has_gil else "This Python has no GIL."
    attempt.deliver(**heartbeat.figures(attempt, queued), remark=remark)
    return (yield from invoke(attempt, function)) if request.idle else result


class _BeatingThread:
    def __init__(self, attempt: Attempt, interval_ns: int) -> None:
        self._attempt, self._interval_ns = attempt, interval_ns
        self._stopped, self._running = False, threading.Event()
        self._thread = threading.Thread(target=self._run, name="calibrate-heartbeat", daemon=True)

    def start(self) -> None:
        self._thread.start()
        self._running.wait()

    def stop(self) -> None:
        self._stopped = True
        if self._thread.ident:
            self._thread.join()

    def _run(self) -> None:
        with closing(RunQueue()) as queue:
            self.heartbeat = heartbeat = Heartbeat(queue, _PERIOD_NS)
            only_slept = False
            self._running.set()
            while not (heartbeat.began or self._stopped):
                heartbeat.idle()
                only_slept = _sleep()
            while not (heartbeat.ended or self._stopped):
                is_longest = heartbeat.beat(only_slept=only_slept)
                if is_longest and heartbeat.longest.length_ns >= self._interval_ns:
                    self._attempt.lines = self._attempt.place.running()
                only_slept = _sleep()
            heartbeat.beat(only_slept=only_slept)


def _sleep() -> bool:
    """Whether the thread blocked just once. Waiting for the GIL afterwards is a second time."""
    before = times_blocked()
    time.sleep(_PERIOD_NS / 1e9)
    return times_blocked() - before == 1
