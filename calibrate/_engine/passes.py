"""A sized check's pass, with whatever qualifies it."""

from __future__ import annotations

from calibrate._engine import thresholds as t
from calibrate._engine.ledger import Ledger
from calibrate._engine.records import PASS, WAITS, Decision, Size
from calibrate._engine.rounds import Round
from calibrate._support.text import duration, ratio


def passed(ledger: Ledger, size: Size, reads: Round) -> Decision:
    plan, window = ledger.plan, ledger.window(size)
    latency, idle = ledger.read_latency() or 1.0, ledger.idle_read_ns or 1.0
    notes = []
    if window < plan.margin * latency:
        notes.append(f"The limits allowed a margin below the {ratio(plan.margin)} asked for.")
    if latency > max(t.USUAL_READ_AT_MOST * idle, t.SHORTEST_WINDOW / t.SHORT_READ):
        notes.append(
            f"Reads took {duration(latency)} beside the successor and {duration(idle)} idle."
            " The delay does not grow with the window: it is contention, not a wait."
        )
    if reads.suspects:
        notes.append(f"Suspect reads forgiven, for more clean ones: {len(reads.suspects)}.")
    reach = max(each.seen.lead_ns / max(each.window_ns, 1) for each in reads.clean)
    if reach < t.SPREAD / 2:
        notes.append(
            f"No read began more than {reach:.0%} into the window, so a late wait would go unseen."
        )
    claim = "waits" if plan.claim == WAITS else "does not wait"
    summary = f"The read {claim} for the successor."
    return Decision(PASS, summary, deciding=tuple(reads.clean), notes=tuple(notes))
