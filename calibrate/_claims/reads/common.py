"""What the claims about a read beside a successor share."""

from __future__ import annotations

from statistics import median
from typing import Any

from calibrate._claims.reads import ended_by_the_read, placement
from calibrate._claims.reads.no_overlap import launch_does_the_work, why_no_overlap
from calibrate._claims.reads.own_cost import FOR_QUARTILES, own_cost
from calibrate._claims.shared import handles
from calibrate._engine.claim import Claim, Doubt, When
from calibrate._engine.evidence import Evidence
from calibrate._engine.figures import HIDDEN, LONGEST_QUEUEING_NS, MISSED, SEEN
from calibrate._engine.judge import ROOM
from calibrate._engine.levels import RECENT
from calibrate._model.measurements import Read
from calibrate._model.request import BASELINE, CALIBRATION, Request

NO_OVERLAP = "no-overlap"

_OVERHEADS_PER_WINDOW = 4  # late starts, late flags and queueing for a core hide in the overhead
_MOST_JITTER = 0.2  # the most of a window that is left unread, in case the work ends early


def leftover(seen: Read, request: Request) -> float:
    """How long the successor outlived the read."""
    return max(0, seen.remaining_ns - request.drain_ns) if seen.pending_after else 0


def of_the_work(seen: Read, request: Request) -> dict[str, Any]:
    """The figures that do not depend on what is claimed."""
    figures: dict[str, Any] = {"spoilt": "" if seen.pending_before else NO_OVERLAP}
    if request.hold_ns:
        return figures | {"window_ns": request.window_ns}
    if request.idle:
        if not seen.in_process:  # a probe need not launch anything
            return figures
        ran = seen.set_up_ns + seen.drained_ns + seen.remaining_ns
        end = SEEN if seen.drained_ns else MISSED
        return figures | {"window_ns": seen.drained_ns, "end": end, "work_ns": ran}
    if not seen.pending_before:
        return figures | {"window_ns": seen.lead_ns, "end": MISSED, "work_ns": seen.span_ns}
    window = seen.lead_ns + seen.read_ns + max(0, seen.remaining_ns - request.drain_ns)
    end = SEEN if seen.pending_after else HIDDEN
    return figures | {"window_ns": window, "end": end, "work_ns": seen.span_ns}


def pilot(evidence: Evidence, request: Request) -> Request:
    """A trial that measures the window. If we drain the work ourselves, it ends before the read."""
    if request.phase == CALIBRATION and evidence.trials[-1].seen.in_process:
        return request._replace(idle=True)
    drain = own_cost(evidence, request.size).drain_ns
    return request._replace(position=placement.AT_LAUNCH, drain_ns=round(drain))


def placed(evidence: Evidence, subject: Request, position: float, tolerance_ns: float) -> Request:
    """Places the read at `position`, leaving room for a delay of over `tolerance_ns`."""
    window, cost = subject.window_ns, own_cost(evidence, subject.size)
    errors = [each.error for each in evidence.surprises[-RECENT:]]
    jitter = min(2 * median(errors or [0]), _MOST_JITTER) * window
    room = ROOM * tolerance_ns + cost.usual_ns + max(jitter, tolerance_ns / 2)
    lead = placement.lead_at(evidence, position, window, room)
    return subject._replace(position=position, lead_ns=lead, drain_ns=round(cost.drain_ns))


def well_over_the_overhead(evidence: Evidence) -> float:
    """A window well over the overhead, since a read that falls in the overhead shows no fault."""
    overhead = evidence.overhead_ns
    return max(2 * overhead, min(_OVERHEADS_PER_WINDOW * overhead, LONGEST_QUEUEING_NS))


def _idle_cost_is_unknown(claim: Claim, evidence: Evidence) -> Request | None:
    if len(evidence.smallest.idle) >= FOR_QUARTILES:
        return None
    patience = ended_by_the_read.patience_ns(evidence)
    return Request(evidence.limits.smallest, BASELINE, idle=True, patience_ns=patience)


DOUBTS = (
    *handles.DOUBTS,
    Doubt(When.ALWAYS, ended_by_the_read.read_ends_the_work),
    Doubt(When.ALWAYS, _idle_cost_is_unknown),
    Doubt(When.ALWAYS, launch_does_the_work),
    Doubt(When.TRIALS_STAY_VOID, why_no_overlap),
)
