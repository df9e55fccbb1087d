"""A heartbeat's record: the longest that a beat was late, beyond what the run queue explains."""

from __future__ import annotations

from collections.abc import Sequence
from time import perf_counter_ns as clock
from typing import NamedTuple

from calibrate._measure.attempt import Attempt
from calibrate._measure.runqueue import RunQueue


class Gap(NamedTuple):
    began: int = 0
    length_ns: int = 0
    queued_ns: int = 0


class Heartbeat:
    def __init__(self, attempt: Attempt, period_ns: int) -> None:
        self.period_ns = period_ns
        self.longest = Gap()
        self._attempt = attempt
        self._queues: Sequence[RunQueue] = ()
        self._began = self._due = self._queued = self._callers_queued = 0

    def start(self, *queues: RunQueue) -> None:
        """The call begins now. `queues` are those of the threads that a beat depends on."""
        self._queues = queues
        self._began = self._due = clock()
        self._queued = self._total_queued()
        self._callers_queued = self._attempt.queue.total_ns()

    def beat(self) -> bool:
        """Whether the gap that ends now is the longest yet."""
        # Clock first: a descheduling between the two then excuses this gap rather than none.
        now, queued = clock(), self._total_queued()
        late = max(0, now - self._due)
        gap = Gap(min(now, self._due), late, min(late, queued - self._queued))
        self._due, self._queued = clock() + self.period_ns, queued
        if gap.length_ns - gap.queued_ns < self.longest.length_ns - self.longest.queued_ns:
            return False
        self.longest = gap
        return True

    def figures(self) -> dict[str, object]:
        """The call has ended, and the last gap has been counted."""
        attempt, gap, took = self._attempt, self.longest, clock() - self._began
        lead = max(0, gap.began - self._began)
        return {
            "read_ns": gap.length_ns,
            "pending_before": True,
            "pending_after": True,
            "remaining_ns": max(0, took - lead - gap.length_ns),
            "lead_ns": lead,
            "launch_ns": self._began - attempt.setting.began,
            "queued_ns": gap.queued_ns if attempt.queue.is_known else None,
            "window_ns": max(1, took - (attempt.queue.total_ns() - self._callers_queued)),
        }

    def _total_queued(self) -> int:
        return sum(queue.total_ns() for queue in self._queues)
