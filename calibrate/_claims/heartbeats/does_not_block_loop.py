"""Times a call beside a heartbeat on its event loop, which stops whenever the loop is blocked.

A thread queues each beat, and not a timer of the loop's. A timer takes its turn behind the steps
that are ready, so two short ones would look like one long block. It is also coarse on Windows.
"""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from calibrate._claims.heartbeats import heartbeat
from calibrate._claims.heartbeats.gaps import claim_about_gaps
from calibrate._claims.heartbeats.heartbeat import PERIOD_NS, BeatingThread, Gaps
from calibrate._measure.attempt import Attempt
from calibrate._measure.event_loops import EventLoop
from calibrate._measure.pauses import Pauses
from calibrate._model.measurements import Beats
from calibrate._model.request import WARM_UP, Request
from calibrate._process import stack
from calibrate._support.times import MS, US, clock

_FIRST_CALL_NS = 6 * MS
_LOOKS = 4  # checks for a late beat, within the witness's patience
# Another thread's pure Python yields the GIL, but at the usual 5 ms a few turns look like a stall.
_SWITCH_NS = 200 * US
_BY_A_THREAD = "The loop was not running anything: another thread held the GIL."


def _watch_the_loop(attempt: Attempt, function: Callable[[], Any]) -> Pauses[Any]:
    __tracebackhide__ = True
    yield from attempt.become_async()
    attempt.begin()
    return (yield from heartbeat.watched(attempt, function, _watch))


def _watch(attempt: Attempt, request: Request, call: Pauses[Any]) -> Pauses[tuple[Beats, Any]]:
    __tracebackhide__ = True
    assert attempt.event_loop
    heartbeat.crowd_if_asked(attempt, request)
    pulse = _Pulse(attempt, attempt.event_loop, _Witness(attempt, request))
    if not pulse.witness.patience_ns:  # a look at the stack needs a longer turn
        attempt.switch_every(_SWITCH_NS)
    pulse.start()
    result = yield from call
    pulse.end()
    attempt.end_timing()
    began = pulse.gaps.began if request.is_stand_in else attempt.setting.began
    return replace(pulse.gaps.measurement(began), remark=pulse.witness.remark), result


class _Pulse:
    """The loop's heartbeat: a thread naps, queues a beat on the loop, and waits for it to run."""

    def __init__(self, attempt: Attempt, loop: EventLoop, witness: _Witness) -> None:
        self._attempt, self._loop, self.witness = attempt, loop, witness
        self._answered = threading.Semaphore(0)
        self._thread = BeatingThread(self._ask)
        attempt.while_timing += [self._thread.stop, self._let_go]
        self._thread.prepare()
        self.gaps = Gaps([self._thread.queue, attempt.queue])

    def start(self) -> None:
        holders = self._attempt.others_queues()
        self._loop.after_each_step(self._beat_if_due, self._attempt.while_timing)
        self.witness.begin_a_gap()
        self._thread.start()
        self.gaps.start(holders, self._attempt.queue)

    def end(self) -> None:
        self.gaps.end()
        self.witness.stop_looking()
        # The thread may be waiting for a core, which the kernel tells only once it has run.
        self._let_go()
        self._thread.stop()
        self._beat()

    def _ask(self) -> None:
        self._thread.nap_until(self.gaps.due)
        self.witness.look_if_late()
        with suppress(RuntimeError):  # the loop has closed on a measurement that was abandoned
            self._loop.call_soon(self._answer)
        while not self._answered.acquire(timeout=self.witness.seconds_between_looks):
            self.witness.look_if_late()

    def _answer(self) -> None:
        self._beat_if_due()
        self._answered.release()

    def _let_go(self) -> None:
        self._thread.is_stopped = True
        self._answered.release()

    def _beat_if_due(self) -> None:
        if not self._thread.is_stopped and clock() >= self.gaps.due:
            self._beat()

    def _beat(self) -> None:
        if self.gaps.beat():
            self.witness.note(self.gaps.longest.length_ns, self.gaps.longest.unexplained_ns)
        self.witness.begin_a_gap()


class _Witness:
    """In a warm-up or witness trial, samples the loop's stack whenever a beat is late."""

    def __init__(self, attempt: Attempt, request: Request) -> None:
        self.remark, self._attempt = "", attempt
        self.patience_ns = _FIRST_CALL_NS if request.phase == WARM_UP else request.witness_ns
        self.seconds_between_looks = self.patience_ns / _LOOKS / 1e9 or None
        self._seen: stack.Lines = []
        self._in_threads: stack.Lines = []
        self._cpu_ns, self._look_at = 0, math.inf

    def begin_a_gap(self) -> None:
        if self.patience_ns:
            self._seen, self._in_threads = [], []
            self._cpu_ns = time.thread_time_ns()
            self._look_at = clock() + PERIOD_NS + self.patience_ns

    def look_if_late(self) -> None:
        if clock() >= self._look_at:
            self.stop_looking()
            self._look()

    def stop_looking(self) -> None:
        self._look_at = math.inf

    def note(self, gap_ns: int, unexplained_ns: int) -> None:
        """Records which lines to blame for the longest gap so far."""
        if not 0 < self.patience_ns < gap_ns:
            return
        # A loop asleep in a call would have been sampled, and a computing one would have used
        # CPU time. With neither, another thread held the GIL.
        if not self._seen and 4 * (time.thread_time_ns() - self._cpu_ns) < unexplained_ns:
            self.remark = _BY_A_THREAD
            self._attempt.lines = self._in_threads or stack.busy_threads(self._attempt.place.thread)
        else:
            self.remark, self._attempt.lines = "", self._seen

    def _look(self) -> None:
        place = self._attempt.place
        running = place.running() or stack.dispatched(stack.lines_of(place.thread))
        if stack.users_own(running) and not running[-1].module.startswith(stack.OURS):
            self._seen = running
        else:
            self._in_threads = stack.busy_threads(place.thread)


DOES_NOT_BLOCK_LOOP = claim_about_gaps(
    "does-not-block-loop",
    _watch_the_loop,
    passed="The call leaves the event loop free: its longest block was {longest}, in a call of"
    " {its_window}. A typical call blocked it for {delay}.",
    violated="The call blocks the event loop: in {count} calls no other task could run for {delay},"
    " which is {share} of a call of {window}.",
    question="whether the call blocks the event loop",
    stack="The loop was blocked at",
)
