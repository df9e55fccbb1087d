"""A successor in flight: the lead before a read, and the figures once it has been drained."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import median_low
from typing import NamedTuple

from calibrate._measure.accounts.runqueue import switches
from calibrate._measure.attempt import Attempt
from calibrate._measure.crowding import start_spinning
from calibrate._measure.drain import Undrained
from calibrate._measure.pauses import TIMER_SLACK_NS, Pauses
from calibrate._model.measurements import Read
from calibrate._model.request import CALIBRATION
from calibrate._model.verdicts import COUNT, ended_by_read
from calibrate._process.state import QUICK_TURNS_NS
from calibrate._runtimes.handle import Handle
from calibrate._support.times import MS, clock

_WORTH_WATCHING_NS = 1 * MS  # a shorter window has no room to excuse a lost turn on a core
_TWO_TURNS_NS = 8 * MS  # a thread that wakes to end needs a core twice, and each rival goes first


class OneRead(NamedTuple):
    began: int
    ended: int
    pending_before: bool
    pending_after: bool
    queued_ns: int | None
    times_blocked: int = 0
    times_preempted: int = 0
    cpu_ns: int = 0
    work_queued_ns: int = 0

    @property
    def took_ns(self) -> int:
        return self.ended - self.began


class Flight:
    def __init__(self, attempt: Attempt, handle: Handle) -> None:
        self._attempt, self._handle, self._request = attempt, handle, attempt.request
        self._gate = attempt.setting.gate if attempt.request.hold_ns else None
        self.launched = self._drained = self._overslept = self._cpu_ns = 0
        self._switches = (0, 0)
        self._pending = False
        self._workers = attempt.setting.workers
        self._waiter_queued_ns: Callable[[], int] = int  # its total so far
        is_long = not self._request.idle and self._request.window_ns >= _WORTH_WATCHING_NS
        self._is_watching = is_long and attempt.queue.is_known
        self._cpu_clock = time.thread_time_ns if self._is_watching else int  # int() is 0

    def lead(self) -> Pauses[None]:
        """Wait until the first read is due."""
        __tracebackhide__ = True
        attempt, handle, request = self._attempt, self._handle, self._request
        attempt.begin()
        attempt.switch_every(QUICK_TURNS_NS)
        attempt.setting.meet(handle)
        self._drain = attempt.drain_of(handle)
        if handle.waiter and self._is_watching:
            self._waiter_queued_ns = attempt.queue_of(handle.waiter).total_ns
        if attempt.event_loop:
            yield from attempt.event_loop.first_turn()
        if started := handle.started:
            yield from self._drain.until(lambda: started() or self._drain.is_done())
        self.launched = asleep_from = clock()
        if handle.waiter:  # so that its thread and its account do not start beside the read
            self._drain.is_done()
            self._waiter_queued_ns()
        if self._is_watching:
            self._workers.begin(handle)
        if request.idle:
            yield from self._drain_first()
            asleep_from = clock()
        if self._gate:
            self._gate.open_after(request.lead_ns + request.launch_hold_ns)
        if request.lead_ns:
            yield from self._sleep_until(asleep_from + request.lead_ns)
            self._overslept = max(0, clock() - asleep_from - request.lead_ns)

    def _drain_first(self) -> Pauses[None]:
        """Lets the work end before an idle read, or gives up after `patience_ns`."""
        # Work that outlasts the patience is read anyway, since only the read may end it.
        __tracebackhide__ = True
        request, is_pending = self._request, not self._drain.is_done()
        if request.patience_ns and not (yield from self._drain.ends_within(request.patience_ns)):
            self._request = request._replace(idle=False)
            self._drained = clock() - self.launched
            return
        yield from self._drain.to_the_end()
        self._drained = (clock() - self.launched - self._drain.wait_ns) * is_pending
        if request.crowded:
            self._attempt.while_timing.append(start_spinning())

    def _sleep_until(self, due: int) -> Pauses[None]:
        lead = self._request.lead_ns
        if self._attempt.event_loop:
            yield lead / 1e9
        elif lead > TIMER_SLACK_NS or not self._handle.spins:
            yield max(1, lead - TIMER_SLACK_NS) / 1e9
        else:  # no sleep is this short, and the successor does not need our GIL
            while clock() < due:
                pass

    def before_read(self) -> bool:
        """Starts a read's accounts, and gives whether the successor is pending."""
        # One call serves for several brief reads with no pause between them.
        if self._gate:
            self._gate.open_after(self._request.hold_ns)
        self._attempt.sample_later()
        self._workers.mark()
        self._pending = not (self._request.idle or self._drain.is_done())
        self._switches, self._cpu_ns = switches(), self._cpu_clock()
        self._attempt.queue.mark()
        return self._pending

    def after_read(self, began: int, ended: int) -> OneRead:
        queue, took = self._attempt.queue, ended - began
        queued, accounts = 0 if queue.is_known else None, [0, 0, 0, 0]
        if took > TIMER_SLACK_NS:  # else it cannot have lost its core
            self._attempt.stop_sampling()
            queued = queue.within(took)
            accounts = [
                *(now - before for now, before in zip(switches(), self._switches)),
                min(took, self._cpu_clock() - self._cpu_ns),
                self._workers.queued_within(took),
            ]
        before, self._pending = self._pending, not (self._request.idle or self._drain.is_done())
        return OneRead(began, ended, before, self._pending, queued, *accounts)

    def _drain_after(self, read: OneRead) -> Pauses[None]:
        __tracebackhide__ = True
        try:
            yield from self._drain.to_the_end()
        except BaseException:
            if not (self._drain.tried and read.pending_before and self._handle.cancelled()):
                raise
            words = self._attempt.setting.claim.words
            summary = f"The {words.work} was pending before the {words.suspect}, then cancelled."
            raise Undrained(ended_by_read(summary, (1, 0, COUNT))) from None

    def _queued_after(self, read: OneRead, remaining_ns: int, waiter_ns: int) -> int:
        """Waits for a core after the read: the work's to report its end, and ours to notice."""
        ours = (self._attempt.queue.within(read.took_ns + remaining_ns) or 0) - (
            read.queued_ns or 0
        )
        # Not their sum: where both spin they wait at the same time, and that would hide a fault.
        return max(0, ours) + max(waiter_ns, self._workers.queued_within(remaining_ns))

    def _with_a_forgotten_wait(self, seen: Read) -> Read:
        """Estimates how long a worker that has ended waited for a core, if that could decide."""
        is_slow = self._attempt.setting.is_slow
        if not is_slow(seen) or is_slow(replace(seen, drain_queued_ns=seen.remaining_ns)):
            return seen
        forgotten = round(self._workers.processes.crowding() * _TWO_TURNS_NS)
        return replace(seen, drain_queued_ns=seen.drain_queued_ns + forgotten)

    def land(self, read: OneRead, reads: Sequence[OneRead] = ()) -> Pauses[None]:
        """Drain the successor, and deliver the figures of `read`, the slowest of `reads`."""
        __tracebackhide__ = True
        attempt, idle, gate = self._attempt, self._request.idle, self._attempt.setting.gate
        before = self._waiter_queued_ns()
        attempt.end_timing()
        if gate:
            gate.open()
        yield from self._drain_after(read)
        remaining = self._drain.wait_ns if idle else clock() - read.ended
        waiter = self._waiter_queued_ns() - before
        queued = self._queued_after(read, remaining, waiter) if self._is_watching else 0
        has_one_ended = self._workers.has_one_ended()
        seen = Read(
            set_up_ns=self.launched - attempt.setting.began,
            queued_ns=read.queued_ns,
            lead_ns=self._request.lead_ns + self._overslept if idle else read.began - self.launched,
            read_ns=read.took_ns,
            remaining_ns=remaining,
            pending_before=read.pending_before,
            pending_after=read.pending_after,
            overslept_ns=self._overslept,
            drained_ns=self._drained,
            gate_forced=gate.forced(read.began, read.ended) if gate else "",
            in_process=True,
            times_blocked=read.times_blocked,
            times_preempted=read.times_preempted,
            cpu_ns=read.cpu_ns,
            work_queued_ns=read.work_queued_ns,
            drain_queued_ns=queued,
            work_queued_share=self._workers.end() if self._is_watching else 0.0,
        )
        if has_one_ended:
            seen = self._with_a_forgotten_wait(seen)
        is_pilot = self._request.phase == CALIBRATION and self._drained >= _WORTH_WATCHING_NS / 2
        if is_pilot and attempt.queue.is_known:
            self._workers.survey()
        if reads:
            took = [each.took_ns for each in reads]
            overlapping = sum(each.pending_after or idle for each in reads)
            typical = max(1, median_low(took))
            seen = replace(seen, reads=overlapping, typical_ns=typical, reading_ns=sum(took))
        attempt.deliver(seen)
