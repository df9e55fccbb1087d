"""`times_out`. The window is the timeout.

The delay is how early the call ends, or how late beyond its own cost.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from statistics import median

from calibrate._claims.shared import fixed_costs, stand_ins
from calibrate._claims.shared.levelling import levels_off
from calibrate._claims.timed_calls import injected
from calibrate._claims.timed_calls.instrument import time_a_call
from calibrate._engine import ladder
from calibrate._engine.claim import Aim, Claim, Dose, Doubt, Finding, FixedCost, When, Words
from calibrate._engine.evidence import Evidence
from calibrate._engine.figures import SEEN, Figures
from calibrate._engine.judge import Judged
from calibrate._model.limits import Limits
from calibrate._model.measurements import TimedCall
from calibrate._model.request import Request
from calibrate._model.verdicts import PASS
from calibrate._support.times import MS, S, duration

_EARLY, _LATE = "early", "late"
_WITHIN_NS = 250 * MS  # lateness up to this may be a fixed cost
_ALIKE = 1.25  # calls' times are alike if within this factor, plus a tick
_TIMER_TICK_NS = 20 * MS  # a coarse timer may end this early, and no stall makes one earlier
_OFF_THE_BEAT = 1.3  # no back-off that grows by half or more is on time at doses this far apart


def _figures(seen: TimedCall, request: Request, limits: Limits) -> Figures:
    if request.is_stand_in:
        return injected.of_a_sleep(seen, request)
    window = limits.injected_ns(request.size)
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
    figures = figures._replace(
        delay_ns=delay,
        tolerance_ns=fixed_costs.tolerance_ns(request, limits, window),
        innocent_ns=min(bound - request.own_ns, fixed_costs.innocent_ns(limits)),
        if_slow=_LATE,
    )
    figures = injected.with_its_excuse(figures, seen, request)
    return figures._replace(work_ns=seen.set_up_ns + window + figures.net_ns)


def _trial(evidence: Evidence, request: Request, aim: Aim) -> Request:
    """Sets the call's own cost, which is capped at the bound, and equal to it until measured."""
    bound = evidence.limits.within_or(_WITHIN_NS)
    request = fixed_costs.with_own_cost(evidence, request)
    own = min(request.own_ns or bound, bound)
    return request._replace(own_ns=own, tolerance_ns=max(1, min(request.tolerance_ns, bound - own)))


def _controls(evidence: Evidence, subject: Request) -> list[Request]:
    if evidence.slow[-1].outcome == _EARLY and not any(t.outcome == _LATE for t in evidence.held):
        return [stand_ins.sleep(evidence, 0)]
    exposure = stand_ins.exposure(evidence, subject, lambda seen: seen.call_ns)
    length = max(evidence.limits.injected_ns(subject.size), exposure)
    return [stand_ins.sleep(evidence, min(length, injected.LONGEST_SLEEP_NS))]


def _least_window(evidence: Evidence) -> float:
    """Capped at twice the bound, since no more than the bound is tolerated, however costs vary."""
    bound = evidence.limits.within_or(_WITHIN_NS)
    return max(fixed_costs.SHORTEST_WINDOW_NS, min(fixed_costs.least_window(evidence), 2 * bound))


def _just_under_the_top(claim: Claim, evidence: Evidence) -> Request | None:
    """Wants a clean trial there too, since a back-off may happen to end on time at the top."""
    size = (math.floor(ladder.rungs(evidence)[-1].request.size[0] / _OFF_THE_BEAT),)
    if size < evidence.limits.smallest or (size, 0) in evidence.clean_at:
        return None
    trial = ladder.subject_at(claim, evidence, size, Aim(is_rung=True))
    return None if trial.is_short else trial


def _levels_off(claim: Claim, evidence: Evidence) -> Finding:
    """Only lateness within the bound can be a fixed cost."""
    lateness = median(each.latency_ns for each in evidence.held)
    bound = evidence.limits.within_or(_WITHIN_NS)
    return levels_off(claim, evidence, unseen_ns=bound) if 0 < lateness <= bound else None


def _terms(trials: Sequence[Judged]) -> dict[str, object]:
    """Report figures from trials like the latest: a median of early and late would look right."""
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


def _notes(claim: Claim, evidence: Evidence, verdict: str) -> list[str]:
    if verdict == PASS or not evidence.slow:
        return []
    return list(filter(None, [_if_all_took_alike(evidence), _if_mostly_a_fixed_cost(evidence)]))


def _if_all_took_alike(evidence: Evidence) -> str:
    """A note if all timeouts under a second took alike, as when they round to whole seconds."""
    levels = evidence.measured
    if not (under := [size for size in levels if evidence.limits.injected_ns(size) < S]):
        return ""
    took = [median(each.seen.call_ns for each in levels[size].trials) for size in under]
    longest = evidence.limits.injected_ns(max(under))
    if max(took) > _ALIKE * min(took) + min(_TIMER_TICK_NS, longest / 2):
        return ""
    tried = f"every timeout under a second that was tried, up to {duration(longest)}"
    if len(under) == 1:
        tried = f"a timeout of {duration(longest)}, the only one under a second that was tried"
    return (
        f"The call took about {duration(median(took))} for {tried}. It may ignore its timeout: if"
        " it takes only whole seconds, pass seconds=(1, 3)."
    )


def _if_mostly_a_fixed_cost(evidence: Evidence) -> str:
    lateness = median(each.latency_ns for each in evidence.held or evidence.slow)
    own, bound = evidence.idle_latency_ns, evidence.limits.within_or(_WITHIN_NS)
    if not bound < lateness <= 2 * own:
        return ""
    return (
        f"The call is {duration(lateness)} late, where {duration(bound)} is tolerated, and"
        f" {duration(own)} late even with the shortest timeout. If that is a start-up or a clean-up"
        " that you accept, pass within= with room to spare."
    )


TIMES_OUT = Claim(
    "times-out",
    Words(
        passed="The call keeps to its timeout: it ended {latency} late, and {latest} at the most.",
        violated="The call ends {side}, by a factor of {factor}: given {given}, {alike} calls took"
        " {took} each.",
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
    _least_window,
    doubts=(
        Doubt(When.ALWAYS, fixed_costs.cost_is_uneven),
        Doubt(When.BEFORE_A_PASS, ladder.top_again),
        Doubt(When.BEFORE_A_PASS, _just_under_the_top),
        Doubt(When.BEFORE_A_VIOLATION, _levels_off),
        injected.WITNESS,
    ),
    dose=Dose.SECONDS,
    fixed_cost=FixedCost.TOLERATED,
    instrument=partial(time_a_call, is_bounded=True),
    takes_within=True,
    terms=_terms,
    notes=_notes,
)
