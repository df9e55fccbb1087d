"""A heartbeat's record: the longest that a beat was late, beyond what the run queue explains."""

from __future__ import annotations

import time
from collections.abc import Sequence
from time import perf_counter_ns as clock
from typing import Any, NamedTuple

from calibrate._measure.attempt import Attempt
from calibrate._measure.runqueue import RunQueue


class Gap(NamedTuple):
    began: int = 0
    length_ns: int = 0
    queued_ns: int = 0  # that the heartbeat itself waited for a core
    holder_queued_ns: int = 0  # that a thread did which may have had the GIL

    @property
    def unexplained_ns(self) -> int:
        """For certain, that is: a gap that is only in doubt must not hide behind a brief one."""
        return self.length_ns - self.queued_ns


class Heartbeat:
    """Beats on one thread, whose run queue is `own`."""

    def __init__(self, own: RunQueue, period_ns: int) -> None:
        self.longest = Gap()
        self.began = self.ended = 0
        self._own, self._period_ns = own, period_ns
        self._holders: Sequence[RunQueue] = ()
        self._due, self._totals, self._at_start = 0, [0], [0]

    def idle(self) -> None:
        """A beat before the call has begun."""
        self._due = clock() + self._period_ns

    def start(self, holders: Sequence[RunQueue]) -> None:
        """The call begins now. `holders` are of the threads that may keep the GIL from a beat."""
        self._holders = holders
        self._totals = [queue.total_ns() for queue in (self._own, *holders)]
        self._at_start = self._totals
        self.began = clock()
        self._due = max(self._due, self.began)

    def beat(self, *, only_slept: bool = False) -> bool:
        """Whether the gap that ends now, or that ended with the call, is the longest yet."""
        now, before = clock(), self._totals
        self._totals = [queue.total_ns() for queue in (self._own, *self._holders)]
        own, *holders = (total - earlier for total, earlier in zip(self._totals, before))
        end = self.ended or now
        late = max(0, end - self._due)
        own = min(late, max(0, own - (now - end)))
        if only_slept and own < self._period_ns and self._own.is_known:
            own = late  # nothing held it up but its own timer, as when a hypervisor is slow
        gap = Gap(min(end, self._due), late, own, min(late, max(holders, default=0)))
        self._due = clock() + self._period_ns
        is_longest = gap.unexplained_ns >= self.longest.unexplained_ns
        self.longest = gap if is_longest else self.longest
        return is_longest

    def figures(self, attempt: Attempt, callers_queued_ns: int) -> dict[str, Any]:
        gap, took = self.longest, self.ended - self.began
        lead = max(0, gap.began - self.began)
        # Time in which the work waited for a core could not have shown a hold.
        queued = [total - earlier for total, earlier in zip(self._totals, self._at_start)]
        return {
            "read_ns": gap.length_ns,
            "pending_before": True,
            "pending_after": True,
            "remaining_ns": max(0, took - lead - gap.length_ns),
            "lead_ns": lead,
            "launch_ns": self.began - attempt.setting.began,
            "queued_ns": gap.queued_ns if self._own.is_known else None,
            "doubt_ns": gap.holder_queued_ns,
            "window_ns": max(1, took - max([callers_queued_ns, *queued[1:]])),
        }


def stand_in(attempt: Attempt) -> Any:
    """In an idle trial a sleep replaces the call, to show what the heartbeat suffers anyway."""
    seconds = attempt.request.lead_ns / 1e9
    return attempt.event_loop.sleep(seconds) if attempt.event_loop else time.sleep(seconds)
