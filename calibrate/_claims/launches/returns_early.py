"""`returns_early`. The window runs from the call to the end of the work that it launched.

The delay is the call's time beyond that of a call at the smallest size.
"""

from __future__ import annotations

from dataclasses import replace

from calibrate._claims.launches.instrument import time_a_launch
from calibrate._claims.shared import behind_a_gate, fixed_costs, handles, stand_ins
from calibrate._claims.shared.levelling import levels_off
from calibrate._engine.claim import Aim, Claim, Doubt, FixedCost, When, Words
from calibrate._engine.evidence import Evidence
from calibrate._engine.figures import HIDDEN, SEEN, Figures
from calibrate._model.limits import Limits
from calibrate._model.measurements import Launch
from calibrate._model.request import CONTROL, Request


def _figures(seen: Launch, request: Request, limits: Limits) -> Figures:
    delay = max(0, seen.call_ns - request.own_ns) if request.own_ns else 0
    excused = min(delay, seen.queued_ns or 0)
    if request.lead_ns and not request.hold_ns:  # a control, whose sleep hides its work's end
        return Figures(max(delay - excused, stand_ins.late(seen.overslept_ns)), seen.call_ns)
    left, end = (seen.remaining_ns, SEEN) if seen.pending_after else (0, HIDDEN)
    window, end = (request.window_ns, "") if request.hold_ns else (delay + left, end)
    tolerance = fixed_costs.tolerance_ns(request, limits, window)
    to_the_end = left <= min(request.lag_ns, delay)
    if to_the_end and request.phase != CONTROL:
        # The call may have queued while polling its work, so excuse too little to make it clean.
        most = max(0, round(delay - 2 * tolerance))
        to_the_end, excused = excused <= most, min(excused, most)
    return Figures(
        delay,
        seen.call_ns,
        tolerance,
        room_ns=window,
        excused_ns=excused,
        to_the_end=to_the_end,
        window_ns=window,
        work_ns=seen.span_ns,
        launch_ns=seen.call_ns,
        end=end,
        if_no_room="no-time-to-spare",
    )


def _trial(evidence: Evidence, request: Request, aim: Aim) -> Request:
    if request.size == evidence.limits.smallest and not request.window_ns:
        return request
    window = max(1, request.window_ns)
    lag = min(window / 4, max(window / evidence.limits.margin, 2 * evidence.overhead_ns))
    return fixed_costs.with_own_cost(evidence, request._replace(window_ns=window))._replace(
        stack_after_ns=round(aim.slow.seen.call_ns / 2) if aim.slow else 0, lag_ns=round(lag)
    )


def _controls(evidence: Evidence, subject: Request) -> list[Request]:
    exposure = stand_ins.exposure(evidence, subject, lambda seen: seen.call_ns - subject.own_ns)
    return [Request(evidence.limits.smallest, CONTROL, lead_ns=exposure, own_ns=subject.own_ns)]


def _least_window(evidence: Evidence) -> float:
    return max(fixed_costs.window_over_the_spread(evidence), 2 * evidence.overhead_ns)


def _gated_figures(seen: Launch, request: Request, limits: Limits) -> Figures:
    pending = {"pending_before": True, "pending_after": seen.pending_after}
    figures = _figures(seen, request, limits)
    return behind_a_gate.must_return(figures, request, seen.gate_forced, **pending)


_SIZED = Claim(
    "returns-early",
    Words(
        passed="The call returns early: it took {latency}, and at the most {longest} longer than"
        " one at the {least_dose}.",
        violated="The call does not return early: {count} calls took {delay} longer than one at"
        " the {least_dose}, which is {share} of the time until their work ended.",
        slow="calls were slow to return",
        question="whether the call returns early",
        control="calls with the least work there is",
        stack="The call was stuck at",
        suspect="call",
        work="work",
        delay="extra time",
    ),
    ("call",),
    _figures,
    _trial,
    _controls,
    _least_window,
    doubts=(
        *handles.DOUBTS,
        Doubt(When.ALWAYS, fixed_costs.cost_is_uneven),
        Doubt(When.BEFORE_A_PASS, fixed_costs.own_cost_is_unproven),
        Doubt(When.BEFORE_A_VIOLATION, levels_off),
    ),
    fixed_cost=FixedCost.TOLERATED,
    instrument=time_a_launch,
)
_GATED = replace(
    _SIZED,
    words=replace(
        _SIZED.words,
        passed="The call returns early: it returned with the gate closed, and took {latency}.",
        violated="The call does not return early: {count} calls were held for {delay} behind a"
        " gate that was to open after {window}.",
        control="calls with the gate open",
    ),
    figures=_gated_figures,
    trial=lambda evidence, *asked: behind_a_gate.closed_for(evidence, _trial(evidence, *asked)),
    least_window=behind_a_gate.least_window,
    doubts=(*handles.DOUBTS, *behind_a_gate.DOUBTS),
)
RETURNS_EARLY = replace(_SIZED, when_gated=_GATED)
