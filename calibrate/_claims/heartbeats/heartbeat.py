"""A heartbeat: a thread that naps, and the record of the longest that a beat was late."""

from __future__ import annotations

import ctypes
import sys
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from calibrate._measure.accounts.runqueue import RunQueue, times_blocked
from calibrate._measure.attempt import Attempt
from calibrate._measure.calling import run_to_its_end
from calibrate._measure.crowding import start_computing
from calibrate._measure.pauses import Pauses
from calibrate._measure.stand_in import after_the_call, spin_for
from calibrate._model.measurements import Beats
from calibrate._model.request import Request
from calibrate._process.patches import unseen_by_loop_guards
from calibrate._runtimes.host import work
from calibrate._support.times import MS, US, clock

PERIOD_NS = 125 * US

_COARSE_NS = 2 * MS  # a timer whose every nap takes this long is of no use to a heartbeat
_TEST_NAPS = 3
_AROUND_A_FAULT_NS = 1 * MS  # sleep on each side of a planted fault, so it falls among the beats

Heartbeat = Callable[[Attempt, Request, Pauses[Any]], Pauses[tuple[Beats, Any]]]


class Gap(NamedTuple):
    began: int = 0
    length_ns: int = 0
    queued_ns: int = 0  # how long the heartbeat itself waited for a core
    holder_queued_ns: int = 0  # a possible GIL holder's wait for a core; may explain the gap

    @property
    def unexplained_ns(self) -> int:
        """The gap, less the time that the heartbeat waited for a core."""
        return self.length_ns - self.queued_ns


class Gaps:
    """Records the longest gap between beats during one call.

    `own` are the run queues that a beat passes through, the beating thread's first.
    """

    def __init__(self, own: Sequence[RunQueue]) -> None:
        self.longest = Gap()
        self.began = self.ended = self.due = self._absent_ns = 0
        self._own, self._queues = len(own), [*own]
        self._totals: list[int] = []
        self._at_end: list[int] = []

    def start(self, holders: Sequence[RunQueue], caller: RunQueue) -> None:
        """Marks the call's start. `holders` are the run queues of threads that may hold the GIL."""
        self._cpu_ns = -time.process_time_ns()
        self._queues += holders
        self._workers = [*dict.fromkeys([caller, *holders])]
        for queue in self._workers:
            queue.mark()
        self._totals = [queue.total_ns() for queue in self._queues]
        now = clock()
        self.due = max(self.due, now)
        self.began = now

    def beat(self, *, only_slept: bool = False) -> bool:
        """Records a beat. True if its gap, which ends now or with the call, is the longest yet."""
        now, before = clock(), self._totals
        self._totals = self._totals_now()
        queued = [total - earlier for total, earlier in zip(self._totals, before)]
        end = self.ended or now
        late, own = max(0, end - self.due), sum(queued[: self._own])
        in_doubt = min(own, now - end)  # this much queueing may have come after the call
        own = min(late, own - in_doubt)
        if only_slept and own < PERIOD_NS and self._queues[0].is_known:
            own = late  # nothing held it up but its own timer, as when a hypervisor is slow
        gap = Gap(min(end, self.due), late, own, min(late, max(in_doubt, *queued[self._own :], 0)))
        self.due, self._absent_ns = clock() + PERIOD_NS, max(self._absent_ns, late)
        is_longest = gap.unexplained_ns >= self.longest.unexplained_ns
        self.longest = gap if is_longest else self.longest
        return is_longest

    def end(self) -> None:
        """The call has returned."""
        self.ended = clock()
        self._at_end = [queue.total_ns() for queue in self._queues]
        took = self.ended - self.began
        self._call_queued_ns = max(queue.within(took) or 0 for queue in self._workers)
        self._cpu_ns += time.process_time_ns()

    def _totals_now(self) -> list[int]:
        """After the call, only the beating thread's total is read again: its wait may end late."""
        if not self._at_end:
            return [queue.total_ns() for queue in self._queues]
        return [self._queues[0].total_ns(), *self._at_end[1:]]

    def measurement(self, trial_began: int) -> Beats:
        gap = self.longest
        return Beats(
            set_up_ns=self.began - trial_began,
            queued_ns=gap.queued_ns if self._queues[0].is_known else None,
            call_ns=self.ended - self.began,
            call_queued_ns=self._call_queued_ns,
            cpu_ns=self._cpu_ns,
            gap_ns=gap.length_ns,
            gap_began_ns=max(0, gap.began - self.began),
            holder_queued_ns=gap.holder_queued_ns,
            absent_ns=self._absent_ns,
        )


class BeatingThread:
    """Runs `beat` repeatedly, from `start` to `stop`. Each call of `beat` should include a nap."""

    def __init__(self, beat: Callable[[], object]) -> None:
        self.is_stopped = False
        self._beat, self._is_coarse, self._ready = beat, False, threading.Event()
        self._thread = threading.Thread(target=self._run, name="calibrate-heartbeat", daemon=True)
        self._may_begin = threading.Event()
        self.queue: RunQueue

    @unseen_by_loop_guards()
    def prepare(self) -> None:
        """Makes the thread, so that `queue` is known."""
        self._thread.start()
        self._ready.wait()

    def start(self) -> None:
        self._may_begin.set()

    @unseen_by_loop_guards()
    def stop(self) -> None:
        self.is_stopped = True
        self._may_begin.set()
        if self._thread.ident:
            self._thread.join()
            self.queue.close()

    def nap_until(self, due: int) -> bool:
        """Sleeps until `due`. True if the thread blocked only once, so not for the GIL too."""
        if self._is_coarse:
            while clock() < due:
                work(4)  # passes the time without the GIL, and without a timer
            return False
        before = times_blocked()
        if (left := due - clock()) > 0:
            time.sleep(left / 1e9)
        return times_blocked() - before == 1 and left > 0

    def _run(self) -> None:
        self.queue = RunQueue()
        self._is_coarse = all(self._nap_is_coarse() for _ in range(_TEST_NAPS))
        self._ready.set()
        self._may_begin.wait()
        while not self.is_stopped:
            self._beat()
        self.queue.total_ns()  # for the last time, since the kernel forgets a thread that has ended

    def _nap_is_coarse(self) -> bool:
        self.queue.mark()
        began = clock()
        time.sleep(PERIOD_NS / 1e9)
        took = clock() - began
        return took - (self.queue.within(took) or 0) > _COARSE_NS


def watched(attempt: Attempt, function: Callable[[], Any], watch: Heartbeat) -> Pauses[Any]:
    """Measures the call beside a heartbeat, and then its stand-ins. Gives the call's result."""
    __tracebackhide__ = True
    call = run_to_its_end(attempt, function)
    seen, result = yield from _with_stolen_time(attempt, watch(attempt, attempt.request, call))

    def measure(request: Request) -> Pauses[Beats]:
        sleep = _beside_a_heartbeat(request)
        return (yield from _with_stolen_time(attempt, watch(attempt, request, sleep)))[0]

    stand_ins = yield from after_the_call(attempt, measure)
    attempt.deliver(replace(seen, stand_ins=stand_ins))
    return result


def _with_stolen_time(
    attempt: Attempt, watching: Pauses[tuple[Beats, Any]]
) -> Pauses[tuple[Beats, Any]]:
    __tracebackhide__ = True
    stolen = attempt.setting.workers.stolen
    before = stolen.by_core()
    seen, result = yield from watching
    return replace(seen, stolen_ns=stolen.since(before)), result


def _beside_a_heartbeat(request: Request) -> Pauses[None]:
    """A stand-in's sleep, with any planted fault in its middle and a brief GIL hold at its end."""
    around = max(_AROUND_A_FAULT_NS, (request.sleep_ns - request.planted_ns) / 2)
    yield around / 1e9
    spin_for(request.planted_ns)
    yield around / 1e9
    # A harmless call may keep the GIL through a brief sleep, which late timers lengthen.
    # So a control does the same.
    if sys.platform != "win32" and not request.tolerance_ns:
        ctypes.PyDLL(None).usleep(1)


def crowd_if_asked(attempt: Attempt, request: Request) -> None:
    if request.crowded:
        attempt.while_timing.append(start_computing())
