"""A call's fixed cost, where the claim tolerates one. It is subtracted, or else dwarfed."""

from __future__ import annotations

import math
from statistics import median, median_low

from calibrate._engine import failures, ladder
from calibrate._engine.claim import Aim, Claim, Finding
from calibrate._engine.evidence import Evidence
from calibrate._engine.judge import CLEAN
from calibrate._engine.levels import RECENT, reached_twice
from calibrate._model.limits import Limits
from calibrate._model.request import DIAGNOSIS, Request, Size
from calibrate._model.units import MS
from calibrate._model.verdicts import NS, failure
from calibrate._support.text import duration

SHORTEST_WINDOW_NS = 10 * MS  # the tolerance must have room for a few threads to wake

_COSTS_PER_WINDOW = 2.5  # so that a fault has room to exceed what is tolerated
_ALWAYS_VARIES = 1 / 4  # of a cost, however well a few trials agree
_FINEST_NS = 1 * MS  # a cost under this may double from one call to the next
_LONGEST_NS = 500 * MS  # that is believed of a cost which the smallest dose does not show
_DWARFED = 1.6  # times the margin: how much longer than a delay the limit must be, to dwarf it
_LATEST = 100  # subjects
_FAR = 3  # times a violation's dose, or one part in so many
_LOOKS = 2  # at that dose, since one may be a stall
_MOST_OF_IT = 2 / 3


def with_own_cost(evidence: Evidence, request: Request) -> Request:
    """The baseline measures it, and so has none."""
    if not request.window_ns:
        return request
    tolerance = max(1, round(unevenness_ns(evidence)))
    return request._replace(own_ns=round(evidence.idle_latency_ns), tolerance_ns=tolerance)


def unevenness_ns(evidence: Evidence) -> float:
    """By how much a fixed cost may exceed the typical one of the smallest dose."""
    costs = sorted(each.latency_ns for each in evidence.smallest.trials[-2 * RECENT :]) or [0]
    typical, upper = median_low(costs), costs[len(costs) * 3 // 4]
    spread = min(typical, max(2 * (upper - typical), _ALWAYS_VARIES * typical, _FINEST_NS))
    return max(spread, _levelled_ns(evidence))


def _levelled_ns(evidence: Evidence) -> float:
    """A delay that made short windows slow, and that came again in windows that dwarf it."""
    dwarfed = [
        each.figures.net_ns
        for each in evidence.subjects[-_LATEST:] * bool(evidence.slow)
        if each.standing == CLEAN
        and each.figures.net_ns <= each.figures.window_ns / evidence.limits.margin
    ]
    slow = [each.figures.net_ns for each in evidence.slow]
    # Twice what has been seen twice, since a few trials seldom show a varying cost at its longest.
    return 2 * min(reached_twice(dwarfed), reached_twice(slow))


def least_window(evidence: Evidence) -> float:
    """The call's own time may pass while the dose does, and so hide as much of it."""
    room = evidence.idle_latency_ns + _COSTS_PER_WINDOW * unevenness_ns(evidence)
    return max(SHORTEST_WINDOW_NS, 1.5 * evidence.idle_latency_ns, room)


def innocent_ns(limits: Limits) -> float:
    """Any shorter delay may be a fixed cost, which a longer window would dwarf."""
    return min(_LONGEST_NS, limits.longest_ns / limits.margin / _DWARFED)


def levels_off(claim: Claim, evidence: Evidence) -> Finding:
    """A fault grows with the dose, so try one far from the violation's: higher, if there is one."""
    last, delay = evidence.held[-1], median(each.figures.net_ns for each in evidence.held)
    if not (size := _far_from(claim, evidence, last.request.size)):
        return None
    looks = [t.figures for t in evidence.diagnoses if t.request.window_ns]
    for look in looks:
        lower, upper = sorted((look, last.figures), key=lambda each: each.window_ns)
        keeps_up = upper.net_ns > lower.net_ns * math.sqrt(
            upper.window_ns / max(1, lower.window_ns)
        )
        if keeps_up or look.net_ns < _MOST_OF_IT * delay:
            return None
    if len(looks) < _LOOKS:
        request = Request(size, DIAGNOSIS, window_ns=round(evidence.window_at(size)))
        return claim.trial(evidence, request, Aim(last, is_bet=True))
    delay = max(delay, *(each.net_ns for each in looks))
    needed = _DWARFED * evidence.limits.margin * delay
    return failure(
        "size-limit",
        f"The {claim.words.delay} levels off at {duration(delay)}, whatever"
        f" {failures.knob_name(evidence)} is. That is a fixed cost, but too long to dwarf.",
        (evidence.limits.longest_ns, needed, NS),
        f"Raise max_window to {duration(needed)}.",
    )


def _far_from(claim: Claim, evidence: Evidence, size: Size) -> Size | None:
    if len(size) > 1:
        return None
    bounds, work = ladder.bounds_of(claim, evidence, math.inf), evidence.work_at(size)
    max_window = evidence.limits.max_window_ns
    longer = min(bounds.ceiling_ns, max(_FAR * work, _MOST_OF_IT * max_window))
    growth = min(evidence.works.growth_to(longer, size[0]), longer / work)
    higher = min(int(size[0] * growth), bounds.largest[0])
    if work < max_window and higher >= 2 * size[0]:
        return (higher,)
    return (lower,) if (lower := size[0] // _FAR) >= evidence.limits.smallest[0] else None
