"""`is_prompt`. The window is the injected delay.

The delay that is judged is the call's time beyond its own cost.
"""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial

from calibrate._claims.shared import fixed_costs, stand_ins
from calibrate._claims.shared.levelling import levels_off
from calibrate._claims.timed_calls import injected
from calibrate._claims.timed_calls.instrument import time_a_call
from calibrate._engine import failures
from calibrate._engine.claim import Aim, Claim, Dose, Doubt, FixedCost, When, Words
from calibrate._engine.evidence import Evidence
from calibrate._engine.figures import SEEN, Figures
from calibrate._engine.judge import ROOM, SLOW
from calibrate._model.limits import Limits
from calibrate._model.measurements import TimedCall
from calibrate._model.request import CONTROL, Request
from calibrate._model.verdicts import NS, PASS, Decision, failure
from calibrate._support.times import MS, duration

# Shares of the window that pass before the call. They vary, since a request to stop can be lost
# before the work has reached the injected delay, or be ignored once it has.
_LEADS = (0, 1 / 16, 1 / 4, 1 / 8)
_RUNGS_LEAD = 0.4  # for work that is slow to reach the delay
_AT_ONCE_NS = 1  # as a lead, it only gives new tasks their first turn
_BOUNDS_PER_WINDOW = 2.5  # so that a call that sits the delay out exceeds the bound


def _figures(seen: TimedCall, request: Request, limits: Limits) -> Figures:
    if request.is_stand_in:
        return injected.of_a_sleep(seen, request)
    delay, window = max(0, seen.call_ns - request.own_ns), limits.injected_ns(request.size)
    is_bounded = bool(limits.within_ns)
    figures = Figures(
        delay,
        seen.call_ns,
        request.tolerance_ns if is_bounded else fixed_costs.tolerance_ns(request, limits, window),
        innocent_ns=request.tolerance_ns if is_bounded else fixed_costs.innocent_ns(limits),
        window_ns=window,
        work_ns=seen.set_up_ns + window,
        end=SEEN,
    )
    if request.phase != CONTROL:
        figures = injected.with_its_excuse(figures, seen, request)
    # A wait that polls spends its time queueing too, so only an early return is clean.
    room = window - seen.lead_ns - request.own_ns
    return figures._replace(room_ns=room * (2 * figures.excused_ns < room))


def _trial(evidence: Evidence, request: Request, aim: Aim) -> Request:
    return _with_a_lead(evidence, fixed_costs.with_own_cost(evidence, request), aim)


def _with_a_lead(evidence: Evidence, request: Request, aim: Aim) -> Request:
    share = _RUNGS_LEAD if aim.is_rung else _LEADS[len(evidence.subjects) % len(_LEADS)]
    is_still_slow = any(each.standing == SLOW for each in evidence.subjects[-2:])
    if aim.slow and (aim.is_bet or is_still_slow):
        share = aim.slow.request.position
    elif aim.position is not None:
        share = min(aim.position, max(_LEADS))
    window = evidence.limits.injected_ns(request.size)
    tolerance = max(request.tolerance_ns, window / evidence.limits.margin)
    spare = window - request.own_ns - ROOM**2 * tolerance
    lead = max(_AT_ONCE_NS, round(min(share * window, spare)))
    return request._replace(position=share, lead_ns=lead)


def _controls(evidence: Evidence, subject: Request) -> list[Request]:
    limits, lead = evidence.limits, subject.lead_ns
    if limits.has_long_delays:  # the loop may assert that its delay is still running
        lead = min(lead, round(_RUNGS_LEAD * limits.injected_ns(limits.smallest)))
    control = Request(limits.smallest, CONTROL, lead_ns=lead)
    exposure = stand_ins.exposure(evidence, subject, lambda seen: seen.call_ns - subject.own_ns)
    sleep = [stand_ins.sleep(evidence, exposure)] * bool(exposure)
    return [control._replace(own_ns=subject.own_ns), *sleep]


def _notes(claim: Claim, evidence: Evidence, verdict: str) -> list[str]:
    note = "There is no handle, so this cannot show that the delay was in place. A negative control"
    return [f"{note} does."] * (verdict == PASS)


def _bounded_trial(evidence: Evidence, request: Request, aim: Aim) -> Request:
    """The delay is the call's time beyond the bound, and next to none is tolerated."""
    bound = _bound_ns(evidence)
    request = request._replace(own_ns=bound, tolerance_ns=max(1, bound // 100))
    return _with_a_lead(evidence, request, aim) if evidence.limits.sized else request


def _bound_ns(evidence: Evidence) -> int:
    return round(evidence.limits.within_ns or 0)


def _bounded_controls(evidence: Evidence, subject: Request) -> list[Request]:
    """A stand-in with the same lead: it computes briefly, like a call, and sleeps for the bound."""
    control, moment = stand_ins.sleep(evidence, subject.own_ns), min(MS, evidence.idle_latency_ns)
    return [control._replace(lead_ns=subject.lead_ns, planted_ns=round(moment))]


def _bounded_window(evidence: Evidence) -> float:
    return max(fixed_costs.SHORTEST_WINDOW_NS, _BOUNDS_PER_WINDOW * _bound_ns(evidence))


def _bound_is_too_long(claim: Claim, evidence: Evidence) -> Decision | None:
    window, bound = evidence.level.window_ns, _bound_ns(evidence)
    if window >= ROOM * bound:
        return None
    return failure(
        "size-limit",
        f"The longest delay is {duration(window)}, so a call could sit most of it out and still"
        f" end within {duration(bound)}.",
        (window, ROOM * bound, NS),
        f"Raise {failures.upper_limit(evidence)} to twice within or more, or lower within.",
    )


def _undosed_figures(seen: TimedCall, request: Request, limits: Limits) -> Figures:
    """There is no delay to run out, so the call always has room to exceed the bound."""
    figures = _figures(seen, request, limits)
    if request.is_stand_in:
        return figures
    room = 0 if figures.delay_ns > figures.tolerance_ns else math.inf
    return figures._replace(room_ns=room, window_ns=request.own_ns, work_ns=seen.span_ns)


_UNBOUNDED = Claim(
    "is-prompt",
    Words(
        passed="The call is prompt: it took {latency}, and at the most {longest} longer than beside"
        " the shortest delay.",
        violated="The call is not prompt: {count} calls took {latency} each, beside a delay of"
        " {window}. Beside the shortest, a call takes {idle}.",
        slow="calls took too long",
        question="whether the call is prompt",
        control="calls beside the shortest delay",
        stack="The call was held up at",
        suspect="call",
        work="injected delay",
        delay="extra time",
        window_is_injected=True,
    ),
    ("call",),
    _figures,
    _trial,
    _controls,
    fixed_costs.least_window,
    doubts=(
        Doubt(When.ALWAYS, fixed_costs.cost_is_uneven),
        Doubt(When.BEFORE_A_PASS, fixed_costs.own_cost_is_unproven),
        Doubt(When.BEFORE_A_VIOLATION, levels_off),
        injected.WITNESS,
    ),
    dose=Dose.SECONDS,
    fixed_cost=FixedCost.TOLERATED,
    instrument=time_a_call,
    takes_within=True,
    within_replaces_margin=True,
    notes=_notes,
)
_BOUNDED = replace(
    _UNBOUNDED,
    words=replace(
        _UNBOUNDED.words,
        passed="The call is prompt: it took {latency} of the {idle} allowed.",
        violated="The call is not prompt: {count} calls took {latency} each, where {idle} is"
        " allowed, beside a delay of {window}.",
        control="sleeps as long as the bound",
        delay="excess",
    ),
    trial=_bounded_trial,
    controls=_bounded_controls,
    least_window=_bounded_window,
    doubts=(Doubt(When.TRIALS_STAY_VOID, _bound_is_too_long), injected.WITNESS),
    fixed_cost=FixedCost.A_FAULT,
    instrument=partial(time_a_call, is_bounded=True),
)
_UNDOSED = replace(
    _BOUNDED,
    words=replace(
        _BOUNDED.words,
        violated="The call is not prompt: {count} calls took {latency} each, where {idle} is"
        " allowed.",
        work="call",
    ),
    figures=_undosed_figures,
    least_window=lambda evidence: 0,
    doubts=(injected.WITNESS,),
    notes=lambda claim, evidence, verdict: [],
)
IS_PROMPT = replace(_UNBOUNDED, when_bounded=_BOUNDED, when_undosed=_UNDOSED)
