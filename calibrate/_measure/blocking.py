"""Times a call beside a heartbeat on its event loop, which stops whenever the loop is blocked."""

from __future__ import annotations

import inspect
import sys
import time
from collections.abc import Callable
from functools import partial
from time import perf_counter_ns as clock
from typing import Any

from calibrate._measure import stack
from calibrate._measure.attempt import Attempt
from calibrate._measure.heartbeat import Heartbeat, stand_in
from calibrate._measure.pauses import Pauses
from calibrate._measure.runqueue import RunQueue
from calibrate._model.observation import WARM_UP
from calibrate._model.units import MS

_PERIOD_NS = 1 * MS  # the resolution of the loops' timers
_FIRST_CALL_NS = 6 * MS
# Pure Python in a thread does give the GIL up. But at the usual 5 ms, a few turns pass for a stall.
_SWITCH_SECONDS = 0.001
_DISPATCHERS = ("asyncio.", "selectors", "uvloop", "trio.")  # their frames lead to every callback
_BY_A_THREAD = "The loop was not running anything: another thread held the GIL."


def watch_the_loop(attempt: Attempt, function: Callable[[], Any]) -> Pauses[Any]:
    __tracebackhide__ = True
    yield from attempt.become_async()
    attempt.begin()
    assert attempt.event_loop
    pulse = _Pulse(attempt)
    attempt.while_timing.append(attempt.setting.sampler.clear)
    attempt.event_loop.beat(pulse.beat, attempt.while_timing)
    others = attempt.others_queues()
    attempt.while_timing.append(partial(sys.setswitchinterval, sys.getswitchinterval()))
    if not pulse.patience_ns:  # the sampler needs a longer turn
        sys.setswitchinterval(_SWITCH_SECONDS)
    queued = attempt.queue.total_ns()
    pulse.start(others)
    result = yield from _await(partial(stand_in, attempt) if attempt.request.idle else function)
    pulse.heartbeat.ended = clock()
    pulse.beat()
    figures = pulse.heartbeat.figures(attempt, attempt.queue.total_ns() - queued)
    attempt.deliver(**figures, remark=pulse.remark)
    return (yield from _await(function)) if attempt.request.idle else result


def _await(function: Callable[[], Any]) -> Pauses[Any]:
    __tracebackhide__ = True
    result = function()
    return (yield result) if inspect.isawaitable(result) else result


class _Pulse:
    """Beats, and where the plan wants it has another thread look at the loop when one is late."""

    def __init__(self, attempt: Attempt) -> None:
        self.heartbeat = Heartbeat(attempt.queue, _PERIOD_NS)
        self.remark = ""
        self._attempt, request = attempt, attempt.request
        self.patience_ns = _FIRST_CALL_NS if request.phase == WARM_UP else request.witness_ns
        self._seen: stack.Lines = []
        self._in_threads: stack.Lines = []
        self._cpu_ns = 0

    def start(self, others: list[RunQueue]) -> None:
        self._look_if_late()
        self.heartbeat.start(others)

    def beat(self) -> float:
        if self.heartbeat.beat() and 0 < self.patience_ns < self.heartbeat.longest.length_ns:
            gap = self.heartbeat.longest
            own = time.thread_time_ns() - self._cpu_ns
            # A loop that sleeps in a call lets the sampler in. One that computes uses its core.
            if not self._seen and 4 * own < gap.unexplained_ns:
                self.remark = _BY_A_THREAD
                place = self._attempt.place
                self._attempt.lines = self._in_threads or stack.busy_threads(place.thread)
            else:
                self.remark, self._attempt.lines = "", self._seen
        self._look_if_late()
        return _PERIOD_NS / 1e9

    def _look_if_late(self) -> None:
        if self.patience_ns:
            self._seen, self._in_threads = [], []
            self._cpu_ns = time.thread_time_ns()
            self._attempt.setting.sampler.set(_PERIOD_NS + self.patience_ns, self._look)

    def _look(self) -> None:
        place = self._attempt.place
        lines = stack.lines_of(place.thread)
        dispatch = [n for n, line in enumerate(lines) if line.module.startswith(_DISPATCHERS)]
        # What follows the loop's own frames is a callback, or a task: the call's or another.
        running = place.running() or lines[max(dispatch, default=len(lines)) + 1 :]
        if running and not running[-1].module.startswith("calibrate._measure"):
            self._seen = running
        else:
            self._in_threads = stack.busy_threads(place.thread)
