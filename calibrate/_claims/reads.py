"""What the claims about a read beside a successor share."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any

from calibrate._claims import ended_by_the_read, placement, read_costs
from calibrate._claims.no_overlap import why_no_overlap
from calibrate._claims.read_costs import Cost, own_cost
from calibrate._engine.claim import HIDDEN, MISSED, ROOM, SEEN, Aim, Claim, Finding
from calibrate._engine.evidence import Evidence
from calibrate._engine.fit import agrees
from calibrate._engine.levels import OUTVOTE_A_STALL
from calibrate._model.limits import Calibration
from calibrate._model.measurements import Read
from calibrate._model.request import BASELINE, CALIBRATION, CONTROL, EVIDENCE, Request, Size
from calibrate._model.units import MS
from calibrate._support.text import ratio

NO_OVERLAP = "no-overlap"
OVERRUN = 1.5  # windows; a longer read did more than wait for the end

_IDLE_BASELINE = 5  # reads, which is enough for quartiles
_LEAST_MARGIN = 10  # a clean delay is at most one part in this of the window, whatever `margin`
_MOST_JITTER = 0.2  # of the window, that is left unread because the work may end so much sooner
_LITTLE_OF_THE_WINDOW = 0.375


def leftover(seen: Read, request: Request) -> float:
    """How long the successor outlived the read."""
    return max(0, seen.remaining_ns - request.drain_ns) if seen.pending_after else 0


def of_the_work(seen: Read, request: Request) -> dict[str, Any]:
    """The figures that do not depend on what is claimed."""
    figures = {"latency_ns": seen.typical_ns or seen.read_ns}
    if request.hold_ns:
        return figures | {"window_ns": request.hold_ns}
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


def negligible(evidence: Evidence, window_ns: float) -> float:
    return window_ns / max(evidence.limits.margin, _LEAST_MARGIN)


class ReadClaim(Claim):
    innocent_ns = 200 * MS  # well past scheduler time slices and CPU quota periods
    is_placed = True

    @abstractmethod
    def with_terms(self, evidence: Evidence, request: Request, cost: Cost) -> Request:
        """Adds the tolerance, and whatever else this claim's figures need."""

    def idle_baseline(self, evidence: Evidence, profile: Calibration | None) -> Request | None:
        idle = evidence.smallest.idle
        confirms = profile and (not idle or agrees(evidence.idle_latency_ns, profile.idle_read_ns))
        # A gate's deadline needs only a rough cost.
        needed = OUTVOTE_A_STALL if evidence.limits.gated else _IDLE_BASELINE
        if len(idle) < (1 if confirms else needed):
            patience = ended_by_the_read.patience_ns(evidence)
            return Request(evidence.limits.smallest, BASELINE, idle=True, patience_ns=patience)
        return None

    def pilot(self, evidence: Evidence, size: Size, phase: str, window_ns: float) -> Request:
        request = Request(size, phase, position=placement.AT_LAUNCH)
        if not evidence.smallest.idle:
            return request
        # Where we drain the work ourselves, that times it with no read in the way.
        if evidence.trials[-1].seen.in_process:
            return request._replace(idle=True)
        cost = own_cost(evidence, evidence.size)
        request = request._replace(drain_ns=round(cost.drain_ns))
        if phase != CALIBRATION:
            return request
        return self.with_terms(evidence, request._replace(window_ns=round(window_ns)), cost)

    def subject(self, evidence: Evidence, aim: Aim) -> Request:
        return self.subject_at(evidence, aim, placement.next_position(evidence, aim))

    def unplaced_subject(self, evidence: Evidence, aim: Aim) -> Request:
        cost = own_cost(evidence, evidence.size)
        request = Request(
            evidence.size,
            EVIDENCE,
            stack_after_ns=round(aim.slowest.seen.read_ns / 2) if aim.slowest else 0,
            window_ns=round(aim.window_ns),
            at_limit=aim.at_limit,
            drain_ns=round(cost.drain_ns),
        )
        return self.with_terms(evidence, request, cost)

    def subject_at(self, evidence: Evidence, aim: Aim, position: float) -> Request:
        request, cost = self.unplaced_subject(evidence, aim), own_cost(evidence, evidence.size)
        # Repeated reads go on to the end, however early the first is.
        caution = 2 if request.reads > 1 else 1
        jitter = caution * min(evidence.level.jitter, _MOST_JITTER) * aim.window_ns
        room = ROOM * request.tolerance_ns + cost.usual_ns + max(jitter, request.tolerance_ns / 2)
        lead = placement.lead_at(evidence, position, aim.window_ns, room)
        return request._replace(position=position, lead_ns=lead)

    def own_cost_trial(self, evidence: Evidence) -> Request | None:
        """The read may cost more at this size, with nothing to wait for."""
        if read_costs.is_known(evidence):
            return None
        return Request(evidence.size, CONTROL, idle=True)

    def broken(self, evidence: Evidence) -> Finding:
        return ended_by_the_read.read_ends_the_work(evidence)

    def why_void(self, evidence: Evidence) -> Finding:
        return why_no_overlap(evidence)

    def pass_notes(self, evidence: Evidence) -> list[str]:
        notes, run, margin = [], evidence.tally.run, evidence.limits.margin
        window = run[-1].request.window_ns
        if window < margin * self.reported_latency(evidence):
            notes.append(f"The limits allowed a margin below the {ratio(margin)} asked for.")
        reach = max(each.seen.lead_ns / max(each.request.window_ns, 1) for each in run)
        if reach < _LITTLE_OF_THE_WINDOW and not run[0].seen.reads:
            notes.append(
                f"No read began more than {reach:.0%} into the window, so a late wait would go"
                " unseen."
            )
        return notes
