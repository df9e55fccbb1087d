"""The figures of the claims whose window is a call, and whose delay is a heartbeat's longest gap."""

from __future__ import annotations

from statistics import median

from calibrate._engine.causes import witness
from calibrate._engine.claim import CLEAN, SLOW, VOID, Claim, Figures, Words, Yardstick
from calibrate._engine.weigh import Evidence
from calibrate._model.observation import Measurement
from calibrate._model.units import MS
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
        before_violation=(witness,),
        notes=_notes,
        needs_size=False,
    )


def _gap(seen: Measurement) -> float:
    return seen.read_ns - (seen.queued_ns or 0)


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
        return Figures(SLOW, SLOW, gap, tolerated, 2 * gap > seen.window_ns and not is_blind)
    # The heartbeat was away for most of the call, so it cannot vouch for it.
    if yardstick.sized and 2 * seen.read_ns > seen.lead_ns + seen.read_ns + seen.remaining_ns:
        return Figures(VOID, "stalled", seen.read_ns, tolerated)
    return Figures(CLEAN, CLEAN, gap, tolerated)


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
