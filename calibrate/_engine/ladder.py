"""The range that a pass must cover, worked out from measurements and from nothing else.

Besides its run, a pass needs a clean trial at the top of the range, and at *rungs* on the way up.
The top is the largest size, or work that lasts half of `max_window`.
"""

from __future__ import annotations

import math
from statistics import median, median_low
from typing import NamedTuple

from calibrate._engine.claim import Aim, Claim, Dose, FixedCost
from calibrate._engine.evidence import Evidence
from calibrate._engine.judge import CLEAN, ROOM, Judged
from calibrate._engine.levels import OUTVOTE_A_STALL, RECENT
from calibrate._engine.trend import STEEPEST
from calibrate._model.request import CALIBRATION, EVIDENCE, Request, Size

MOST_SETTINGS = 30  # with several knobs, the longest of this many settings is the top

_WIDEST_GAP = 7  # the greatest ratio between two rungs' windows; the planner aims for 3.5
_ANSWERS = 3  # the clean trials needed at a dose after a slow trial there

_LATEST = 100  # subjects
_NEAR_MISS = 0.5  # of the tolerance
_WELL_DWARFED = 3  # times the margin

_CEILING = 0.85  # the share of the limit that steady work may be planned to last
_NEARLY = 0.8  # of the ceiling or the limit: the top, for work that is uneven or mostly overhead
_OVER_THE_CEILING = 1.2  # a size that takes this many times the ceiling is not run again
_AS_LONG = 0.7  # a setting with this share of the longest window counts as equally long
_LONG = 1 / 4  # of the limit; the jitter of shorter work is mostly the host's
_DEVIATIONS = 2.5  # the ceiling leaves room for this many standard deviations of jitter
_MOST_JITTER = 0.4  # the most that is allowed for; it lowers the ceiling to 40% of the limit
_DEVIATIONS_PER_MAD = 1.48  # for a normal distribution


class Bounds(NamedTuple):
    least_ns: float  # a clean window that is shorter counts only at the top
    top_ns: float  # work that lasts this long is at the top
    ceiling_ns: float  # how long work may be planned to last, with room for its jitter
    too_long_ns: float
    largest: Size


def bounds_of(claim: Claim, evidence: Evidence, wanted_ns: float = 0.0) -> Bounds:
    """The range's bounds. `wanted_ns`, a window to dwarf a fixed cost, may stretch the limit."""
    limits, least = evidence.limits, claim.least_window(evidence)
    dwarfing = limits.dwarfing * _tolerated_ns(claim, evidence)
    needed = max(least, wanted_ns, dwarfing)
    limit = min(max(limits.max_window_ns, 2 * needed), limits.longest_ns)
    jitter, is_sure = _jitter(evidence, limit)
    # Allow for jitter only in the time that the size adds, so that a long overhead leaves it some.
    fixed = min(evidence.works.overhead_ns, limit) * limits.sized
    ceiling = min(_CEILING * limit, fixed + (limit - fixed) * math.exp(-_DEVIATIONS * jitter))
    half = min(limit / 2, _NEARLY * ceiling) if is_sure else limit / 2
    top = max(half, min(2 * fixed, _NEARLY * limit))
    most = int(min(limit, limits.longest_dose_ns) // limits.unit_ns)
    largest = max(limits.smallest, (most,)) if limits.in_seconds else limits.largest
    return Bounds(least, top, ceiling, min(limit, _OVER_THE_CEILING * ceiling), largest)


def _tolerated_ns(claim: Claim, evidence: Evidence) -> float:
    """The longest delay that was let pass. A fault can hide in it, unless the top dwarfs it."""
    if claim.fixed_cost is not FixedCost.TOLERATED:
        return (evidence.limits.within_ns or 0) * (claim.dose is Dose.SECONDS)
    # A delay that takes more of the top window than of lower ones may be a fault that begins late.
    clean = [each.figures for each in evidence.clean_at.values() if each.request.at_top]
    near_misses = [each for each in clean if each.net_ns > _NEAR_MISS * each.tolerance_ns]
    rising = [
        each.net_ns
        for each in near_misses
        if each.share > ROOM * median(t.figures.share for t in evidence.subjects[-3 * RECENT :])
    ]
    return max(evidence.idle_latency_ns, _WELL_DWARFED * max(rising, default=0))


def _jitter(evidence: Evidence, limit_ns: float) -> tuple[float, bool]:
    """The deviation of the work's log duration, and whether long trials have shown it."""
    limits = evidence.limits
    # Jitter must not rule out the second size, which shows the overhead. Injected delays have none.
    if not limits.sized or limits.in_seconds or len(evidence.levels) == 1:
        return 0.0, False
    latest = evidence.surprises[-4 * RECENT :]
    long = [each for each in latest if reach_ns(evidence, each.size) >= _LONG * limit_ns]
    is_sure = len(long) >= OUTVOTE_A_STALL
    errors = [each.error for each in (long if is_sure else latest)]
    return min(_MOST_JITTER, _DEVIATIONS_PER_MAD * median(errors or [0])), is_sure


def reach_ns(evidence: Evidence, size: Size) -> float:
    """How long a size's work surely lasts. Stalls must not make it seem to be at the top."""
    level, work = evidence.levels.get(size), evidence.work_at(size)
    if not (level and level.trials and level.foreseen_ns):
        return work
    # The prediction counts as one more sample, and no size lasts longer than a larger one.
    set_up = evidence.smallest.set_up_ns
    voted = median_low([level.foreseen_ns, *(each - set_up for each in level.spans)])
    return max(1.0, min(voted, work, evidence.works.durations[size[0]] if len(size) == 1 else work))


def is_top(evidence: Evidence, bounds: Bounds, size: Size, window_ns: float) -> bool:
    if evidence.limits.gated:
        return window_ns >= bounds.top_ns
    if _is_at_a_limit(evidence, bounds, size):
        return True
    if len(size) == 1:
        # The size's units may be so coarse that one more would run too long.
        at_the_most = reach_ns(evidence, size) * (1 + 1 / size[0]) ** STEEPEST
        return min(at_the_most, evidence.work_at((size[0] + 1,))) > bounds.too_long_ns
    return len(evidence.measured) >= MOST_SETTINGS and size in _longest(evidence, bounds)


def _is_at_a_limit(evidence: Evidence, bounds: Bounds, size: Size) -> bool:
    is_largest = all(now >= most for now, most in zip(size, bounds.largest))
    return is_largest or reach_ns(evidence, size) >= bounds.top_ns


def longest_setting(evidence: Evidence, bounds: Bounds) -> Size:
    """The setting of several knobs with the longest window. Near ties always go the same way."""
    longest = _longest(evidence, bounds)
    return next((each for each in longest if _is_at_a_limit(evidence, bounds, each)), longest[0])


def _longest(evidence: Evidence, bounds: Bounds) -> list[Size]:
    # A window that the suspect hides is only a bound.
    windows = {
        size: level.window_ns if level.is_measured else level.window_ns - evidence.idle_latency_ns
        for size, level in evidence.measured.items()
        if evidence.work_at(size) <= bounds.too_long_ns or level is evidence.smallest
    }
    longest = max(windows.values())
    return [size for size in windows if windows[size] >= min(longest, _AS_LONG * longest)]


def subject_at(
    claim: Claim, evidence: Evidence, size: Size, aim: Aim, gate_ns: float = 0.0
) -> Request:
    """A subject at this size, or a pilot if its window is too short to count.

    The planner makes every subject here, so that it cannot choose the terms.
    """
    bounds = bounds_of(claim, evidence)
    window = gate_ns or evidence.window_at(size)
    at_top = is_top(evidence, bounds, size, window)
    is_short = window < bounds.least_ns and not at_top
    phase = CALIBRATION if is_short and not aim.is_bet else EVIDENCE
    request = Request(size, phase, window_ns=round(window), at_top=at_top, is_short=is_short)
    return claim.trial(evidence, request, aim)


def same_dose(claim: Claim, evidence: Evidence, earlier: Request, aim: Aim) -> Request:
    return subject_at(claim, evidence, earlier.size, aim, earlier.window_ns * evidence.limits.gated)


def rung_ns(evidence: Evidence, trial: Judged) -> float:
    request = trial.request
    return request.window_ns if evidence.limits.gated else reach_ns(evidence, request.size)


def rungs(evidence: Evidence) -> list[Judged]:
    """A clean trial of each dose, from the run's shortest window up."""
    in_order = sorted(evidence.clean_at.values(), key=lambda each: rung_ns(evidence, each))
    first = evidence.tally.run[0].number if evidence.tally.run else math.inf
    foot = next((n for n, each in enumerate(in_order) if each.number >= first), len(in_order))
    return in_order[foot:]


def lowest_gap(evidence: Evidence, bounds: Bounds) -> tuple[float, float] | None:
    """The durations on either side of the lowest missing rung; the upper is infinite at the top."""
    climbed = rungs(evidence)
    heights = [max(bounds.least_ns, rung_ns(evidence, each)) for each in climbed]
    for step, (lower, upper) in enumerate(zip(climbed, climbed[1:])):
        # Work that jumps between two sizes has no window in between.
        is_a_jump = math.prod(upper.request.size) <= 2 * math.prod(lower.request.size)
        is_wide = heights[step + 1] > _WIDEST_GAP * heights[step]
        if is_wide and (evidence.limits.gated or not is_a_jump):
            return heights[step], heights[step + 1]
    if any(is_top(evidence, bounds, t.request.size, t.request.window_ns) for t in climbed):
        return None
    return max(heights, default=0.0), math.inf


def top_again(claim: Claim, evidence: Evidence) -> Request | None:
    """A doubt that wants two clean trials at the top: one stall can hide an early end or a spin."""
    top = rungs(evidence)[-1].request
    if sum(t.standing == CLEAN for t in evidence.subjects_near(top.window_ns, _LATEST)) > 1:
        return None
    return same_dose(claim, evidence, top, Aim(is_rung=True))


def unanswered(claim: Claim, evidence: Evidence) -> Judged | None:
    """The latest slow trial whose dose has not since had `_ANSWERS` clean trials."""
    for slow in evidence.slow[::-1]:
        answers = 0
        for later in reversed(evidence.subjects):
            if later.number <= slow.number or answers == _ANSWERS:
                break
            answers += later.standing == CLEAN and _answers(claim, later, slow)
        if answers < _ANSWERS:
            return slow
    return None


def _answers(claim: Claim, clean: Judged, slow: Judged) -> bool:
    asked, was_asked = clean.request, slow.request
    if asked.size == was_asked.size and not asked.hold_ns:
        return True
    is_dwarfed = clean.figures.tolerance_ns >= slow.figures.net_ns
    if is_dwarfed and claim.fixed_cost is FixedCost.A_FAULT and not was_asked.is_short:
        return asked.window_ns <= was_asked.window_ns
    return asked.window_ns >= was_asked.window_ns or asked.size > was_asked.size
