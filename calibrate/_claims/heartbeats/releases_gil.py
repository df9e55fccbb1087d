"""Times a call beside a heartbeat thread, which stops for as long as the call holds the GIL."""

from __future__ import annotations

import math
import sys
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from calibrate._claims.heartbeats import heartbeat
from calibrate._claims.heartbeats.gaps import claim_about_gaps
from calibrate._claims.heartbeats.heartbeat import PERIOD_NS, BeatingThread, Gaps
from calibrate._measure.attempt import Attempt
from calibrate._measure.calling import is_coroutine_function
from calibrate._measure.pauses import Pauses
from calibrate._model.measurements import Beats
from calibrate._model.request import WARM_UP, Request
from calibrate._process.patches import unseen_by_loop_guards
from calibrate._support.times import MS, clock

# Switch intervals. A long one stops pure Python from seeming to release the GIL. But the holder's
# line can be seen only at a switch, so the first call and a witness use a short one.
_PATIENT_NS = 250 * MS
_PATIENT_BOUNDS = 3  # times `within`, if that is longer, so that a hold can exceed it
_FIRST_CALL_NS = 15 * MS


def _watch_the_gil(attempt: Attempt, function: Callable[[], Any]) -> Pauses[Any]:
    __tracebackhide__ = True
    if is_coroutine_function(function):
        yield from attempt.become_async()
    attempt.begin()
    return (yield from heartbeat.watched(attempt, function, _watch))


def _watch(attempt: Attempt, request: Request, call: Pauses[Any]) -> Pauses[tuple[Beats, Any]]:
    __tracebackhide__ = True
    patient = max(_PATIENT_NS, round(_PATIENT_BOUNDS * (attempt.setting.limits.within_ns or 0)))
    interval = _FIRST_CALL_NS if request.phase == WARM_UP else request.witness_ns or patient
    heartbeat.crowd_if_asked(attempt, request)
    gaps = _Watcher(attempt, math.inf if request.is_stand_in else interval).gaps
    attempt.switch_every(interval)

    gaps.start([attempt.queue], attempt.queue)
    try:
        result = yield from call
    finally:
        gaps.end()
    attempt.end_timing()  # the thread counts the last gap, since only it can tell why it was late
    seen = gaps.measurement(gaps.began if request.is_stand_in else attempt.setting.began)
    if not getattr(sys, "_is_gil_enabled", lambda: True)():
        seen = replace(seen, can_be_held=False, remark="This Python has no GIL.")
    return seen, result


class _Watcher:
    @unseen_by_loop_guards()
    def __init__(self, attempt: Attempt, look_after_ns: float) -> None:
        self._attempt, self._look_after_ns = attempt, look_after_ns
        self._thread, self._is_beating = BeatingThread(self._watch), threading.Event()
        attempt.while_timing.append(self._thread.stop)
        self._thread.prepare()
        self.gaps = Gaps([self._thread.queue])
        self._thread.start()
        self._is_beating.wait()

    def _watch(self) -> None:
        gaps, thread, only_slept = self.gaps, self._thread, False
        self._is_beating.set()
        while not (gaps.began or thread.is_stopped):
            gaps.due = clock() + PERIOD_NS
            only_slept = thread.nap_until(gaps.due)
        while not (gaps.ended or thread.is_stopped):
            if gaps.beat(only_slept=only_slept) and gaps.longest.length_ns >= self._look_after_ns:
                self._attempt.lines = self._attempt.place.running()
            # Nap for a full period, so that the call is sure to get the GIL between beats.
            only_slept = thread.nap_until(clock() + PERIOD_NS)
        if gaps.began:
            gaps.beat(only_slept=only_slept)
        thread.is_stopped = True


RELEASES_GIL = claim_about_gaps(
    "releases-gil",
    _watch_the_gil,
    passed="The call releases the GIL: its longest hold was {longest}, in a call of {its_window}."
    " A typical call held it for {delay}.",
    violated="The call holds the GIL: in {count} calls another thread could not run for {delay},"
    " which is {share} of a call of {window}.",
    question="whether the call releases the GIL",
    stack="The GIL was held at",
)
