"""The claims about the GIL and the loop. The window is a call, and the delay a heartbeat's gap."""

from __future__ import annotations

import math
from collections.abc import Callable
from statistics import median
from typing import Any

from calibrate._claims.shared import stand_ins
from calibrate._claims.shared.witness import witness
from calibrate._engine import failures, ladder
from calibrate._engine.claim import Aim, Claim, Dose, Doubt, Finding, FixedCost, When, Words
from calibrate._engine.evidence import Evidence
from calibrate._engine.figures import SEEN, Figures
from calibrate._engine.judge import CLEAN, ROOM
from calibrate._engine.levels import RECENT
from calibrate._model.limits import Limits
from calibrate._model.measurements import Beats
from calibrate._model.request import Request
from calibrate._model.verdicts import NS, PASS, failure
from calibrate._support.times import MS, US, duration

_WITHIN_NS = 10 * MS  # a longer gap is a fault, unless small beside the time that the dose adds
_BOUNDS_PER_WINDOW = 3  # so that a hold for a third of the call exceeds the bound
_FINEST_NS = 350 * US  # a shorter hold can fall between two beats
# The two threads' waits for a core are assumed to overlap, except for this much.
_LONGEST_WAKE_NS = 10 * MS
# An excused gap may hide a fault if it exceeds this share of the call, or a time slice.
_LONG_ABSENCE_SHARE, _LONG_ABSENCE_NS = 1 / 4, 25 * MS
_BUSY_SHARE = 1 / 4  # of a call, in CPU time; the heartbeat alone takes less
_BRIEF_CALL_NS = 1 * MS  # with no dose, a briefer call is harmless whatever it does
_NEARLY_ALL = 0.7  # of a brief call; the gap begins only when a beat is due


def _figures(seen: Beats, request: Request, limits: Limits) -> Figures:
    window, tolerance = max(1, seen.call_ns - seen.call_queued_ns), float(request.tolerance_ns)
    if limits.sized and not (limits.within_ns or request.is_stand_in):
        tolerance = max(tolerance, (window - request.overhead_ns) / limits.margin)
    # A Python with no GIL has none to hold, so a heartbeat there can miss nothing.
    gap = seen.gap_ns if seen.can_be_held else max(seen.gap_ns, request.planted_ns)
    return Figures(
        gap,
        gap,
        tolerance,
        room_ns=0 if _was_away(seen, tolerance) else math.inf,
        innocent_ns=tolerance,
        excused_ns=_excused(seen),
        window_ns=window,
        work_ns=seen.span_ns,
        end="" if request.is_stand_in else SEEN,
        if_no_room="stalled",
    )


def _excused(seen: Beats) -> int:
    """The time that the heartbeat, or the thread that it waited for, waited for a core."""
    # In a long gap both queue at once, since a thread that waits for the GIL keeps waking.
    less, more = sorted((seen.queued_ns or 0, seen.holder_queued_ns))
    return min(seen.gap_ns, more + min(less, _LONGEST_WAKE_NS))


def _was_away(seen: Beats, tolerance_ns: float) -> bool:
    """Whether an excused gap was long enough to hide a fault."""
    absence = min(_LONG_ABSENCE_SHARE * seen.call_ns, _LONG_ABSENCE_NS)
    is_unexplained = seen.gap_ns - (seen.queued_ns or 0) > tolerance_ns
    return is_unexplained or seen.absent_ns > max(absence, tolerance_ns)


def _trial(evidence: Evidence, request: Request, aim: Aim) -> Request:
    overhead = evidence.windows.least_overhead_ns  # a low estimate, which favours the call
    bound = evidence.limits.within_or(_WITHIN_NS)
    return request._replace(tolerance_ns=bound, overhead_ns=round(overhead))


def _controls(evidence: Evidence, subject: Request) -> list[Request]:
    near = evidence.subjects_near(subject.window_ns, 2 * RECENT) or evidence.slow[-RECENT:]
    beyond_the_gap = median(each.seen.call_ns - each.seen.gap_ns for each in near)
    exposure = stand_ins.exposure(evidence, subject, lambda seen: seen.call_ns)
    # The control holds as long as a clean call, or stalls would lift only calls over the bar.
    hold = round(median([each.figures.net_ns for each in near if each.standing == CLEAN] or [0]))
    # If queueing cannot be excused, a busy call suffers more than a sleep, so crowd the control.
    takes_a_core = any(t.seen.cpu_ns > _BUSY_SHARE * t.seen.call_ns for t in near[-2:])
    control = stand_ins.sleep(evidence, ROOM * max(beyond_the_gap, exposure))
    crowded = takes_a_core and near[-1].seen.queued_ns is None
    return [control._replace(crowded=crowded, planted_ns=hold * (hold > _FINEST_NS))]


def _least_window(evidence: Evidence) -> float:
    room = _BOUNDS_PER_WINDOW * evidence.limits.within_or(_WITHIN_NS)
    return evidence.overhead_ns + min(room, evidence.limits.max_window_ns / _BOUNDS_PER_WINDOW)


def _could_not_have_failed(claim: Claim, evidence: Evidence) -> Finding:
    """Refuses a pass for a call so short that it would keep to the bound even as one long gap."""
    limits, top = evidence.limits, evidence.levels[ladder.rungs(evidence)[-1].request.size]
    window = top.window_ns
    if limits.within_ns or window > ROOM * _WITHIN_NS:
        return None
    if window < _BRIEF_CALL_NS:
        found = f"too short to decide in: {duration(window)}"
        figures = (window, _BRIEF_CALL_NS, NS)
        return failures.limited(claim, evidence, found, figures) if limits.sized else None
    # Count excused gaps too, since a hold can hide in the heartbeat's wait for a core.
    gaps = [max(t.seen.gap_ns, t.seen.absent_ns) / t.seen.call_ns for t in top.subjects]
    if median(gaps) < _NEARLY_ALL:
        return None
    return failure(
        "size-limit",
        f"The call takes only {duration(window)}, and nearly all of it is one gap. No gap under"
        f" {duration(_WITHIN_NS)} is a fault, so this check could not have failed.",
        (window, _WITHIN_NS, NS),
        "Let the call grow with trial.seconds, or with trial.size over a range of size= that makes"
        " it longer. Or pass within= to say how long a gap may be.",
    )


def _heartbeat_is_blind(claim: Claim, evidence: Evidence) -> Finding:
    bound = max(evidence.limits.within_or(_WITHIN_NS), 2 * _FINEST_NS)
    return stand_ins.is_blind(evidence, bound, "stall", "the heartbeat")


def _notes(claim: Claim, evidence: Evidence, verdict: str) -> list[str]:
    if verdict != PASS:
        looks = [each.seen for each in evidence.diagnoses if each.request.witness_ns]
        telling = [seen for seen in looks if seen.stack_caught or seen.remark]
        return [seen.remark for seen in telling[-1:] if seen.remark]
    first, run = evidence.trials[0], evidence.tally.run
    notes = [run[-1].seen.remark] if run[-1].seen.remark else []
    if first.figures.net_ns > first.figures.tolerance_ns:
        where = f" It was at:\n{first.seen.stack.rstrip()}" if first.seen.stack else ""
        notes.append(f"The first call alone stalled, for {duration(first.figures.net_ns)}.{where}")
    if not evidence.limits.sized:
        bound, call = evidence.limits.within_or(_WITHIN_NS), evidence.smallest.window_ns
        notes.append(
            f"With no size and no injected delay, only a stall of over {duration(bound)} fails a"
            f" call of {duration(call)}."
        )
    return notes


def claim_about_gaps(name: str, instrument: Callable[..., Any], **words: Any) -> Claim:
    """`words` are those of `Words` in which the two claims differ."""
    return Claim(
        name,
        Words(
            slow="calls had too long a gap",
            control="sleeps in place of the call",
            suspect="gap",
            work="call",
            delay="gap",
            **words,
        ),
        ("call",),
        _figures,
        _trial,
        _controls,
        _least_window,
        doubts=(
            Doubt(When.ALWAYS, stand_ins.bystander),
            Doubt(When.BEFORE_A_PASS, _could_not_have_failed),
            Doubt(When.BEFORE_A_PASS, _heartbeat_is_blind),
            witness(lambda held: held.figures.net_ns / 2),
        ),
        dose=Dose.OPTIONAL,
        fixed_cost=FixedCost.A_FAULT,
        instrument=instrument,
        takes_within=True,
        within_replaces_margin=True,
        notes=_notes,
    )
