"""A successor in flight: the lead before a read, and the figures once it has been drained."""

from __future__ import annotations

from time import perf_counter_ns as clock
from typing import NamedTuple

from calibrate._measure.attempt import Attempt
from calibrate._measure.crowding import start_spinning, times_blocked
from calibrate._measure.pauses import TIMER_SLACK_NS, Pauses
from calibrate._runtimes.handle import Handle


class Read(NamedTuple):
    began: int
    ended: int
    pending_before: bool
    pending_after: bool
    queued_ns: int | None
    times_blocked: int

    @property
    def took_ns(self) -> int:
        return self.ended - self.began


class Flight:
    def __init__(self, attempt: Attempt, handle: Handle) -> None:
        self._attempt, self._handle, self._request = attempt, handle, attempt.request
        self._gate = attempt.setting.gate if attempt.request.hold_ns else None
        self.launched = self._overslept = self._blocked = 0
        self._pending = False

    def lead(self) -> Pauses[None]:
        """Wait until the first read is due."""
        __tracebackhide__ = True
        attempt, handle, request = self._attempt, self._handle, self._request
        attempt.begin()
        attempt.setting.meet(handle)
        self._drain = attempt.drain_of(handle)
        if request.idle:
            self.launched = clock()
            yield from self._drain.to_the_end()
            if request.crowded:
                attempt.while_timing.append(start_spinning())
            return
        if started := handle.started:
            yield from self._drain.until(lambda: started() or handle.done())
        self.launched = clock()
        if self._gate:
            self._gate.open_after(request.lead_ns + request.launch_hold_ns)
        if attempt.event_loop:
            # A task starts only when its creator yields. A synchronize gets no such help.
            if request.lead_ns or not attempt.setting.claim.reads_at_once:
                yield request.lead_ns / 1e9
        elif request.lead_ns > TIMER_SLACK_NS or (request.lead_ns and not handle.spins):
            yield max(1, request.lead_ns - TIMER_SLACK_NS) / 1e9
        else:  # no sleep is this short, and this successor runs without our giving way
            while clock() < self.launched + request.lead_ns:
                pass
        self._overslept = max(0, clock() - self.launched - request.lead_ns)

    def before_read(self) -> bool:
        """Whether the successor is pending. Serves for several brief reads without a pause."""
        if self._gate:
            self._gate.open_after(self._request.hold_ns)
        self._attempt.sample_later()
        self._pending = not (self._request.idle or self._handle.done())
        self._blocked = times_blocked()
        self._attempt.queue.mark()
        return self._pending

    def after_read(self, began: int, ended: int) -> Read:
        queue = self._attempt.queue
        queued, blocked = 0 if queue.is_known else None, 0
        if ended - began > TIMER_SLACK_NS:  # else it cannot have lost its core
            self._attempt.stop_sampling()
            queued, blocked = queue.within(ended - began), times_blocked() - self._blocked
        before, self._pending = self._pending, not (self._request.idle or self._handle.done())
        return Read(began, ended, before, self._pending, queued, blocked)

    def land(self, read: Read, **repeated: int) -> Pauses[None]:
        """Drain the successor, and deliver the trial's figures."""
        __tracebackhide__ = True
        attempt, idle, gate = self._attempt, self._request.idle, self._attempt.setting.gate
        attempt.end_timing()
        if gate:
            gate.open()
        yield from self._drain.to_the_end()
        attempt.deliver(
            remaining_ns=self._drain.wait_ns if idle else clock() - read.ended,
            read_ns=read.took_ns,
            pending_before=read.pending_before,
            pending_after=read.pending_after,
            lead_ns=0 if idle else read.began - self.launched,
            launch_ns=self.launched - attempt.setting.began,
            queued_ns=read.queued_ns,
            overslept_ns=self._overslept,
            window_ns=self._request.hold_ns,
            gate_forced=gate.forced(read.began, read.ended) if gate else "",
            times_blocked=read.times_blocked,
            **repeated,
        )
