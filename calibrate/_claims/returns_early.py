"""The window runs from the call to the end of its work, and the delay is the call's own time."""

from __future__ import annotations

from dataclasses import replace

from calibrate._claims import behind_a_gate, exposure
from calibrate._engine.claim import (
    CLEAN,
    HIDDEN,
    ROOM,
    SEEN,
    SLOW,
    STALLED,
    VOID,
    Aim,
    Claim,
    Figures,
    Words,
)
from calibrate._engine.evidence import Evidence
from calibrate._model.measurements import Launch
from calibrate._model.request import CALIBRATION, CONTROL, EVIDENCE, Request, Size
from calibrate._model.units import MS

_SHORTEST_WINDOW_NS = 2 * MS  # a launch costs more once it has a sleeping worker to wake


class ReturnsEarly(Claim):
    name = "returns-early"
    measured_by = ("call",)
    innocent_ns = 200 * MS  # well past scheduler time slices and CPU quota periods
    words = Words(
        passed="The call returns early: it took {share} of the time until its work ended.",
        violated="The call does not return early: {count} calls took {delay} longer than one of"
        " the smallest size, which is {share} of the time until their work ended.",
        slow="calls were slow to return",
        question="whether the call returns early",
        control="calls of the smallest size",
        stack="The call was stuck at",
        suspect="call",
        work="work",
    )

    def figures(self, seen: Launch, request: Request) -> Figures:
        delay = max(0, seen.call_ns - request.own_ns)
        excused = min(delay, seen.queued_ns or 0)
        figures = Figures(VOID, "no-time-to-spare", delay, seen.call_ns, excused_ns=excused)
        if request.hold_ns:
            return figures._replace(window_ns=request.hold_ns)
        if request.lead_ns:  # a control, whose sleep hides the end of its work
            late = exposure.lateness(seen.overslept_ns)
            return figures._replace(delay_ns=late, excused_ns=0) if late > delay else figures
        left, end = (seen.remaining_ns, SEEN) if seen.pending_after else (0, HIDDEN)
        figures = figures._replace(window_ns=seen.call_ns + left, end=end, work_ns=seen.span_ns)
        to_the_end = left <= min(request.lag_ns, seen.call_ns)
        # What the smallest launch costs is no sign of blocking, but it must fit in the tolerance.
        if (delay if to_the_end else figures.net_ns) > max(request.tolerance_ns, request.own_ns):
            return figures._replace(standing=SLOW, outcome=SLOW, to_the_end=to_the_end)
        took = seen.call_ns - excused
        if took <= request.tolerance_ns and took + left > ROOM * request.tolerance_ns:
            return figures._replace(standing=CLEAN, outcome=CLEAN)
        return figures._replace(outcome=STALLED) if delay > request.tolerance_ns else figures

    def pilot(self, evidence: Evidence, size: Size, phase: str, window_ns: float) -> Request:
        request = Request(size, phase)
        return _with_terms(evidence, request, window_ns) if phase == CALIBRATION else request

    def subject(self, evidence: Evidence, aim: Aim) -> Request:
        stack_after = round(aim.slowest.seen.call_ns / 2) if aim.slowest else 0
        request = Request(
            evidence.size, EVIDENCE, stack_after_ns=stack_after, at_limit=aim.at_limit
        )
        return _with_terms(evidence, request, aim.window_ns)

    def control(self, evidence: Evidence, subject: Request) -> Request:
        matching = exposure.sleep_to_match(evidence, subject, lambda seen: seen.call_ns)
        return Request(evidence.limits.smallest, CONTROL, lead_ns=matching, own_ns=subject.own_ns)

    def least_window(self, evidence: Evidence) -> float:
        # The room is for launches that cost a little more than the typical one.
        return max(_SHORTEST_WINDOW_NS, ROOM * evidence.limits.margin * evidence.idle_latency_ns)


class GatedReturnsEarly(behind_a_gate.Gated, ReturnsEarly):
    words = replace(
        ReturnsEarly.words,
        passed="The call returns early: it returned with the gate closed.",
        violated="The call does not return early: {count} calls returned only when the gate was"
        " opened, at deadlines of {window}.",
        control="calls with the gate open",
    )

    def figures(self, seen: Launch, request: Request) -> Figures:
        figures = super().figures(seen, request)
        if not request.hold_ns:
            return figures
        forced = seen.gate_forced
        void = behind_a_gate.why_void(forced, pending_before=True, pending_after=seen.pending_after)
        return behind_a_gate.returned_with_the_gate_closed(figures, forced, void)

    def subject(self, evidence: Evidence, aim: Aim) -> Request:
        return self.held(evidence, super().subject(evidence, aim))


def _with_terms(evidence: Evidence, request: Request, window_ns: float) -> Request:
    tolerance = max(1, round(window_ns / evidence.limits.margin))
    return request._replace(
        window_ns=round(window_ns),
        tolerance_ns=tolerance,
        own_ns=round(evidence.idle_latency_ns),
        lag_ns=round(min(window_ns / 4, max(tolerance, 2 * evidence.overhead_ns))),
    )
