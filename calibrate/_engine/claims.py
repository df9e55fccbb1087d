"""Judges one measurement against a claim."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from calibrate._engine import thresholds as t
from calibrate._engine.records import (
    DOES_NOT_WAIT,
    DURING_READ,
    WAITS,
    Measurement,
    Plan,
    Standing,
)

Judgement = tuple[Standing, str]

CLEAN = (Standing.CLEAN, "clean")
NO_OVERLAP = (Standing.VOID, "no-overlap")
ACROSS = "completed-across-read"


@dataclass
class Yardstick:
    """What things cost on this device when nothing waits."""

    margin: float
    read_ns: float = 1.0
    usual_read_ns: float = 1.0  # the most that an undisturbed read takes
    drain_ns: float = 0.0
    overhead_ns: float = 0.0

    def delay(self, seen: Measurement) -> float:
        """The read's time beyond its own cost."""
        return max(0.0, seen.read_ns - self.read_ns)

    def leftover(self, seen: Measurement) -> float:
        """How long the successor outlived the read."""
        return max(0.0, seen.remaining_ns - self.drain_ns) if seen.pending_after else 0.0

    def window(self, seen: Measurement) -> float:
        if seen.pending_after:
            return seen.lead_ns + seen.read_ns + self.leftover(seen)
        # It ended unseen: during the read's delay if there was one, or before the read.
        return seen.lead_ns + (self.delay(seen) if seen.pending_before else 0.0)

    def negligible(self, seen: Measurement) -> float:
        return self.window(seen) / max(self.margin, t.SHORT_READ)

    def is_short(self, seen: Measurement) -> bool:
        return seen.read_ns <= max(self.usual_read_ns, self.negligible(seen))

    def ended_with_successor(self, seen: Measurement) -> bool:
        late_flag = min(t.LATE_FLAG * self.overhead_ns, t.LATE_FLAG_AT_MOST * self.window(seen))
        return self.leftover(seen) <= max(late_flag, self.negligible(seen))


def _does_not_wait(seen: Measurement, yardstick: Yardstick) -> Judgement:
    if not seen.pending_before:
        return NO_OVERLAP
    if not seen.pending_after:
        return (
            Standing.VOID if seen.read_ns <= yardstick.usual_read_ns else Standing.SUSPECT,
            ACROSS,
        )
    if not yardstick.is_short(seen):
        return Standing.SUSPECT, "slow"
    spare = max(seen.read_ns, t.TIME_TO_SPARE * yardstick.window(seen))
    return CLEAN if yardstick.leftover(seen) >= spare else (Standing.VOID, "no-time-to-spare")


def _waits(seen: Measurement, yardstick: Yardstick) -> Judgement:
    if not seen.pending_before:
        return NO_OVERLAP
    if not yardstick.ended_with_successor(seen):
        return Standing.SUSPECT, "returned-early"
    return (Standing.VOID, "nothing-to-wait-for") if yardstick.is_short(seen) else CLEAN


def _gated(seen: Measurement, *, forced: Judgement, held: Judgement) -> Judgement:
    if seen.gate_forced == DURING_READ:
        return forced if seen.pending_before else (Standing.VOID, "gate-leaked")
    if seen.gate_forced:
        return Standing.VOID, "launch-blocked"
    return held if seen.pending_before and seen.pending_after else (Standing.VOID, "gate-leaked")


def judge_for(plan: Plan) -> Callable[[Measurement, Yardstick], Judgement]:
    if not plan.gated:
        return {DOES_NOT_WAIT: _does_not_wait, WAITS: _waits}[plan.claim]
    if plan.claim == WAITS:
        return lambda seen, _: _gated(seen, forced=CLEAN, held=(Standing.SUSPECT, "returned-early"))
    return lambda seen, _: _gated(
        seen, forced=(Standing.SUSPECT, "returned-on-release"), held=CLEAN
    )
