"""The window is the timeout. The delay is how early the call ends, or late beyond its own cost."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import median

from calibrate._claims import fixed_costs, injected, stand_ins
from calibrate._engine import ladder
from calibrate._engine.claim import Aim, Claim, Dose, Doubt, Finding, FixedCost, When, Words
from calibrate._engine.evidence import Evidence
from calibrate._engine.figures import SEEN, Figures
from calibrate._engine.judge import Judged
from calibrate._model.limits import Limits
from calibrate._model.measurements import TimedCall
from calibrate._model.request import Request
from calibrate._model.units import MS
from calibrate._support.text import duration

_EARLY, _LATE = "early", "late"
_WITHIN_NS = 250 * MS  # of lateness, that may be a fixed cost
_TIMER_TICK_NS = 20 * MS  # a coarse timer may end this early, and no stall makes one earlier


def _figures(seen: TimedCall, request: Request, limits: Limits) -> Figures:
    if request.is_stand_in:
        return injected.of_a_sleep(seen, request)
    window = injected.injected_ns(request)
    lateness, tolerance = max(0, seen.call_ns - window), window / limits.margin
    figures = Figures(0, lateness, tolerance, room_ns=window, window_ns=window, end=SEEN)
    if seen.call_ns < window:
        return figures._replace(
            delay_ns=window - seen.call_ns,
            innocent_ns=min(_TIMER_TICK_NS, fixed_costs.innocent_ns(limits)),
            work_ns=seen.set_up_ns + window,
            if_slow=_EARLY,
        )
    delay, bound = max(0, lateness - request.own_ns), limits.within_or(_WITHIN_NS)
    return figures._replace(
        delay_ns=delay,
        tolerance_ns=max(tolerance, request.tolerance_ns),
        innocent_ns=min(bound - request.own_ns, fixed_costs.innocent_ns(limits)),
        excused_ns=min(delay, injected.queued_ns(seen)),
        work_ns=seen.set_up_ns + window + delay,
        if_slow=_LATE,
    )


def _trial(evidence: Evidence, request: Request, aim: Aim) -> Request:
    """Until the call's own cost is known, it may be as long as the bound."""
    bound = evidence.limits.within_or(_WITHIN_NS)
    request = fixed_costs.with_own_cost(evidence, request)
    own = min(request.own_ns or bound, bound)
    return request._replace(own_ns=own, tolerance_ns=max(1, min(request.tolerance_ns, bound - own)))


def _controls(evidence: Evidence, subject: Request) -> list[Request]:
    if evidence.slow[-1].outcome == _EARLY and not any(t.outcome == _LATE for t in evidence.held):
        return [stand_ins.sleep(evidence, 0)]
    exposure = stand_ins.exposure(evidence, subject, lambda seen: seen.call_ns)
    length = max(injected.injected_ns(subject), exposure)
    return [stand_ins.sleep(evidence, min(length, injected.LONGEST_SLEEP_NS))]


def _levels_off(claim: Claim, evidence: Evidence) -> Finding:
    """Only lateness within the bound can be a fixed cost."""
    lateness = median(each.latency_ns for each in evidence.held)
    is_within = 0 < lateness <= evidence.limits.within_or(_WITHIN_NS)
    return fixed_costs.levels_off(claim, evidence) if is_within else None


def _terms(trials: Sequence[Judged]) -> dict[str, object]:
    """Of the latest and those like it, since a median of both sides would look right."""
    last = trials[-1]
    alike = [t for t in trials if (t.outcome, t.request.size) == (last.outcome, last.request.size)]
    took, given = median(each.seen.call_ns for each in alike), last.figures.window_ns
    factor = max(took, given) / max(1, min(took, given))
    return {
        "side": last.outcome,
        "factor": f"{factor:,.0f}" if factor >= 10 else f"{factor:.3g}",
        "alike": len(alike),
        "given": duration(given),
        "took": duration(took),
        "latest": duration(max(each.latency_ns for each in trials)),
    }


TIMES_OUT = Claim(
    "times-out",
    Words(
        passed="The call keeps to its timeout: it ended {latency} late, and {latest} at the most.",
        violated="The call ends {side}, by a factor of {factor}: given {given}, {alike} calls took"
        " {took}.",
        slow="calls missed their timeout",
        question="whether the call keeps to its timeout",
        control="plain sleeps",
        stack="The call was at",
        suspect="call",
        work="timeout",
        delay="error",
        window_is_injected=True,
    ),
    ("call",),
    _figures,
    _trial,
    _controls,
    fixed_costs.least_window,
    doubts=(
        Doubt(When.BEFORE_A_PASS, ladder.top_again),
        Doubt(When.BEFORE_A_VIOLATION, _levels_off),
        injected.WITNESS,
    ),
    dose=Dose.SECONDS,
    fixed_cost=FixedCost.TOLERATED,
    instrument="stopwatch",
    takes_within=True,
    terms=_terms,
)
