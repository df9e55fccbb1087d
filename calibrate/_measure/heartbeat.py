"""A heartbeat: a thread that naps, and the record of the longest that a beat was late."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from calibrate._measure.crowding import times_blocked
from calibrate._measure.runqueue import RunQueue
from calibrate._model.measurements import Beats
from calibrate._model.units import MS, US
from calibrate._process.patches import unseen_by_loop_guards
from calibrate._runtimes.host import work
from calibrate._support.clock import clock

PERIOD_NS = 125 * US

_COARSE_NS = 2 * MS  # a timer whose every nap takes this long is of no use to a heartbeat
_TEST_NAPS = 3


class Gap(NamedTuple):
    began: int = 0
    length_ns: int = 0
    queued_ns: int = 0  # that the heartbeat itself waited for a core
    holder_queued_ns: int = 0  # that the GIL's possible holder waited for one; may explain the gap

    @property
    def unexplained_ns(self) -> int:
        """The gap, less the time that the heartbeat waited for a core."""
        return self.length_ns - self.queued_ns


class Gaps:
    """`own` are the run queues that a beat passes through, the beating thread's first."""

    def __init__(self, own: Sequence[RunQueue]) -> None:
        self.longest = Gap()
        self.began = self.ended = self.due = self._absent_ns = 0
        self._own, self._queues = len(own), [*own]
        self._totals: list[int] = []
        self._at_end: list[int] = []

    def start(self, holders: Sequence[RunQueue], caller: RunQueue) -> None:
        """The call begins now. `holders` are of the threads that may keep the GIL from a beat."""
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
        """Whether the gap that ends now, or that ended with the call, is the longest yet."""
        now, before = clock(), self._totals
        self._totals = self._totals_now()
        queued = [total - earlier for total, earlier in zip(self._totals, before)]
        end = self.ended or now
        late, own = max(0, end - self.due), sum(queued[: self._own])
        in_doubt = min(own, now - end)  # it may have come after the call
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
    """Runs `beat` again and again, from `start` to `stop`. That should nap in between."""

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
        """Whether the thread blocked just once. Waiting for the GIL afterwards is a second time."""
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
