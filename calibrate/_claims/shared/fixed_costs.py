"""A call's fixed cost, where the claim tolerates one. It is subtracted, or else dwarfed."""

from __future__ import annotations

import math
from statistics import median_low

from calibrate._engine import failures, ladder
from calibrate._engine.claim import Aim, Claim
from calibrate._engine.evidence import Evidence
from calibrate._engine.judge import CLEAN
from calibrate._engine.levels import OUTVOTE_A_STALL, RECENT, reached_twice
from calibrate._model.limits import Limits
from calibrate._model.request import BASELINE, Request
from calibrate._model.verdicts import NS, Decision, failure
from calibrate._support.times import MS, duration

SHORTEST_WINDOW_NS = 10 * MS  # the tolerance must have room for a few threads to wake

_COSTS_PER_WINDOW = 2.5  # so that a fault has room to exceed what is tolerated
_ALWAYS_VARIES = 1 / 4  # a cost is assumed to vary by this share, however well trials agree
_FINEST_NS = 1 * MS  # a cost under this may double from one call to the next
_LONGEST_NS = 500 * MS  # the longest fixed cost allowed for, beyond the smallest dose's
DWARFING_ROOM = 1.6  # times the margin: how much longer than a delay the limit must be, to dwarf it
_LATEST = 100  # subjects that are searched for a delay that has levelled off
_LONGER = 1.5  # a window must be this many times as long, to show that a delay does not grow
_AT_ITS_LONGEST = 3  # times what two trials showed of a varying cost; any excess restarts the run


def with_own_cost(evidence: Evidence, request: Request) -> Request:
    """Adds the call's own cost and a tolerance, except to the baseline, which measures them."""
    if not request.window_ns:
        return request
    tolerance = max(1, round(unevenness_ns(evidence)))
    return request._replace(own_ns=round(evidence.idle_latency_ns), tolerance_ns=tolerance)


def tolerance_ns(request: Request, limits: Limits, window_ns: float) -> float:
    """The window divided by the margin, or the request's own tolerance if that is more."""
    # Tolerate less, as the measured own cost may include a fault's share of the shortest delay.
    in_doubt = min(request.own_ns, limits.injected_ns(limits.smallest) / limits.margin)
    return max(request.tolerance_ns, window_ns / limits.margin - in_doubt * limits.in_seconds)


def unevenness_ns(evidence: Evidence) -> float:
    """By how much a fixed cost may exceed the typical one of the smallest dose."""
    costs = sorted(each.latency_ns for each in evidence.smallest.trials[-2 * RECENT :]) or [0]
    typical = median_low(costs)
    seen = 2 * min(costs[-1] - typical, typical)  # any more than that was a stall
    return max(seen, _ALWAYS_VARIES * typical, min(typical, _FINEST_NS), _levelled_ns(evidence))


def _levelled_ns(evidence: Evidence) -> float:
    """Allowance for a delay that made windows slow, and had not grown in ones that dwarf it."""
    slow = [each.figures for each in evidence.slow]
    dwarfed = [
        each.figures
        for each in evidence.subjects[-_LATEST:] * bool(slow)
        if each.standing == CLEAN and each.figures.share <= 1 / evidence.limits.margin
    ]
    # Only shorter windows count, or a share just under the margin would raise the tolerance.
    level = [
        min(
            long.net_ns,
            reached_twice(t.net_ns for t in slow if _LONGER * t.window_ns <= long.window_ns),
        )
        for long in dwarfed
    ]
    return _AT_ITS_LONGEST * reached_twice(level)


def cost_is_uneven(claim: Claim, evidence: Evidence) -> Request | None:
    """Asks for more baseline calls if the first few differ in cost."""
    # Three seldom show how far a cost varies, and each longer one would restart the run.
    costs = [each.latency_ns for each in evidence.smallest.trials]
    if not OUTVOTE_A_STALL <= len(costs) < RECENT or evidence.subjects:
        return None
    if min(median_low(costs), max(costs) - min(costs)) <= _FINEST_NS:
        return None
    return claim.trial(evidence, Request(evidence.limits.smallest, BASELINE), Aim())


def window_over_the_spread(evidence: Evidence) -> float:
    return max(SHORTEST_WINDOW_NS, _COSTS_PER_WINDOW * unevenness_ns(evidence))


def least_window(evidence: Evidence) -> float:
    """A window well over the call's own cost, which may overlap the dose and hide as much of it."""
    room = evidence.idle_latency_ns + _COSTS_PER_WINDOW * unevenness_ns(evidence)
    return max(SHORTEST_WINDOW_NS, 1.5 * evidence.idle_latency_ns, room)


def innocent_ns(limits: Limits) -> float:
    """The delay below which the cause may be a fixed cost, which a longer window would dwarf."""
    return min(_LONGEST_NS, limits.longest_dose_ns / limits.margin / DWARFING_ROOM)


def is_cramped(limits: Limits) -> bool:
    """Whether the range is too short to dwarf a fixed cost of `_LONGEST_NS`."""
    return innocent_ns(limits) < _LONGEST_NS


def own_cost_is_unproven(claim: Claim, evidence: Evidence) -> Decision | None:
    """Fails if the range is too narrow to tell a large fixed cost from the work itself."""
    top, limits = ladder.rungs(evidence)[-1], evidence.limits
    own, tolerance = evidence.idle_latency_ns, top.figures.window_ns / limits.margin
    if own <= tolerance or math.prod(top.request.size) >= 2 * math.prod(limits.smallest):
        return None
    return failure(
        "size-limit",
        f"The call costs {duration(own)} at the {failures.least_dose(evidence)}, and the range is"
        f" too narrow to show whether that is fixed or grows with {failures.knob_name(evidence)}.",
        (own, tolerance, NS),
        f"Widen {'seconds' if limits.in_seconds else 'size'}= to a factor of two or more.",
    )
