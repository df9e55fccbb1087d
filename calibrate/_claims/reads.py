"""The figures that the claims about a read share."""

from __future__ import annotations

from statistics import median

from calibrate._engine import constants as c
from calibrate._engine.claim import CLEAN, SLOW, VOID, Figures, Yardstick
from calibrate._engine.diagnose import GATE_LEAKED, LAUNCH_BLOCKED
from calibrate._engine.weigh import Evidence
from calibrate._model.observation import DURING_READ, Measurement
from calibrate._support.text import duration, ratio

NO_OVERLAP = "no-overlap"
_SHORT = 10  # a clean delay is at most one part in this of the window, however small the margin


def delay(seen: Measurement, yardstick: Yardstick) -> float:
    """The read's time beyond its own cost."""
    return max(0.0, seen.read_ns - yardstick.read_ns)


def leftover(seen: Measurement, yardstick: Yardstick) -> float:
    """How long the successor outlived the read."""
    return max(0.0, seen.remaining_ns - yardstick.drain_ns) if seen.pending_after else 0.0


def window(seen: Measurement, yardstick: Yardstick) -> float:
    if seen.window_ns:
        return seen.window_ns
    if seen.pending_after:
        return seen.lead_ns + seen.read_ns + leftover(seen, yardstick)
    # It ended unseen: during the read's delay if there was one, or before the read.
    return seen.lead_ns + (delay(seen, yardstick) if seen.pending_before else 0.0)


def negligible(yardstick: Yardstick) -> float:
    return yardstick.window_ns / max(yardstick.margin, _SHORT)


def ended_with_the_work(seen: Measurement, yardstick: Yardstick) -> bool:
    late_flag = min(2 * yardstick.overhead_ns, yardstick.window_ns / 4, seen.read_ns / 2)
    return leftover(seen, yardstick) <= max(late_flag, min(negligible(yardstick), seen.read_ns))


def gate_fault(seen: Measurement) -> str:
    """Why a gated trial tells nothing, if it does not."""
    if seen.gate_forced and seen.gate_forced != DURING_READ:
        return LAUNCH_BLOCKED
    if not seen.window_ns:
        return "gate-open"
    return "" if seen.pending_before and (seen.gate_forced or seen.pending_after) else GATE_LEAKED


def returns_with_the_gate_closed(seen: Measurement, yardstick: Yardstick) -> Figures:
    late = delay(seen, yardstick)
    if fault := gate_fault(seen):
        return Figures(VOID, fault, late, 0)
    if seen.gate_forced:
        return Figures(SLOW, "returned-on-release", late, 0, to_the_end=True)
    return Figures(CLEAN, CLEAN, late, seen.window_ns)


def notes(evidence: Evidence) -> list[str]:
    found, run, margin = [], evidence.run, evidence.limits.margin
    idle = evidence.level.yardstick.read_ns
    latency = idle if evidence.claim.reads_at_once else median(j.observation.read_ns for j in run)
    if evidence.level.window_ns < margin * latency:
        found.append(f"The limits allowed a margin below the {ratio(margin)} asked for.")
    if latency > max(c.USUAL_READ**2 * idle, c.SHORTEST_WINDOW / c.RECENT):
        found.append(
            f"Reads took {duration(latency)} beside the successor and {duration(idle)} idle."
            " The delay does not grow with the window: it is contention, not a wait."
        )
    reach = max(each.seen.lead_ns / max(each.level.window_ns, 1) for each in run)
    if reach < c.SPREAD / 2 and not run[0].seen.reads:
        found.append(
            f"No read began more than {reach:.0%} into the window, so a late wait would go unseen."
        )
    return found
