"""What the claims share whose window is a call, and whose delay is a heartbeat's longest gap."""

from __future__ import annotations

from statistics import median

from calibrate._engine.causes import witness
from calibrate._engine.claim import CLEAN, SLOW, VOID, Claim, Figures, Finding, Words, Yardstick
from calibrate._engine.classify import STALLED
from calibrate._engine.constants import MEDIAN_OF, TIME_SLICE
from calibrate._engine.weigh import Evidence
from calibrate._model.observation import DIAGNOSIS, Measurement, Request
from calibrate._model.units import MS
from calibrate._model.verdicts import NS, failure
from calibrate._support.text import duration

_STALL = 10 * MS  # one this long is a fault in itself, if it comes back in every call
_BEAT = 1 * MS  # a shorter call can fall between two beats


def claim(name: str, words: Words) -> Claim:
    return Claim(
        name,
        words,
        measured_by=("call",),
        window=lambda seen, yardstick: seen.window_ns,
        figures=_figures,
        shortest_window_ns=3 * _BEAT,
        innocent_ns=_STALL,
        needs_controls=False,
        before_violation=(_bystander, witness),
        notes=_notes,
        needs_size=False,
    )


def _gap(seen: Measurement) -> float:
    """The least that it can have been on an idle host."""
    # In a long gap both threads queue at once, since one that waits for the GIL keeps waking.
    less, more = sorted((seen.queued_ns or 0, seen.doubt_ns))
    return max(0, seen.read_ns - more - min(less, _STALL))


def _figures(seen: Measurement, yardstick: Yardstick) -> Figures:
    gap, is_blind = _gap(seen), seen.queued_ns is None
    tolerated = max(yardstick.window_ns, seen.window_ns) / yardstick.margin
    if not yardstick.sized:
        tolerated = _STALL
    elif yardstick.least_delay_ns > _STALL:  # a larger window must not dilute it into a pass
        tolerated = min(tolerated, _STALL)
    elif seen.window_ns < _BEAT:
        return Figures(VOID, "too-short", gap, tolerated)
    if gap > tolerated:
        most = 2 * gap > seen.window_ns
        # A timer is late now and then, as when a hypervisor is slow to wake an idle core.
        excused = 2 * _BEAT * (not most and yardstick.frequent_ns <= tolerated)
        return Figures(SLOW, SLOW, gap, tolerated, most and not is_blind, excused)
    # A trial is clean only where the heartbeat would have seen a hold.
    took = seen.lead_ns + seen.read_ns + seen.remaining_ns
    unseen = min(took / 2, max(took / yardstick.margin, 2 * TIME_SLICE))
    was_away = seen.read_ns > (unseen if yardstick.sized else 2 * TIME_SLICE)
    if was_away or seen.read_ns - (seen.queued_ns or 0) > tolerated:
        return Figures(VOID, STALLED, gap, tolerated)
    return Figures(CLEAN, CLEAN, gap, tolerated)


def _bystander(evidence: Evidence) -> Finding:
    """Something else in the process may stall the heartbeat, with no call at all."""
    last, probes = evidence.slow[-1], [j for j in evidence.judged if j.request.idle]
    if any(2 * each.delay_ns < last.delay_ns for each in probes):
        return None
    if len(probes) < MEDIAN_OF:
        as_long = round(min(last.level.longest_ns, MEDIAN_OF * last.delay_ns))
        return Request(evidence.limits.smallest, DIAGNOSIS, idle=True, lead_ns=as_long)
    return failure(
        "host-contention",
        f"The heartbeat also stalls for {duration(probes[-1].delay_ns)} when the call is not made:"
        " something else in this process holds it up.",
        (probes[-1].delay_ns, last.delay_ns / 2, NS),
        "Stop the other busy threads and tasks for as long as the check runs.",
    )


def _notes(evidence: Evidence) -> list[str]:
    first, last = evidence.judged[0].seen, evidence.run[-1].seen
    notes = [last.remark] if last.remark and not last.stack_caught else []
    if _gap(first) > _STALL:
        where = f" It was at:\n{first.stack.rstrip()}" if first.stack else ""
        notes.append(f"The first call alone stalled, for {duration(_gap(first))}.{where}")
    if not evidence.limits.sized:
        took = duration(median(each.seen.window_ns for each in evidence.run))
        notes.append(
            f"With no size, only a stall of over {duration(_STALL)} fails a call of {took}."
        )
    return notes
