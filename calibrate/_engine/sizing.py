"""Chooses a size along one knob: predict it from a smaller one, and bound the step."""

from __future__ import annotations

import math
from statistics import median

from calibrate._engine.evidence import Evidence
from calibrate._engine.ladder import Bounds, is_top
from calibrate._engine.levels import OUTVOTE_A_STALL
from calibrate._engine.trend import STEEPEST, Trend
from calibrate._model.limits import Calibration
from calibrate._model.request import Size

HEADROOM = 1.25  # aim at this multiple of the wanted window, so that jitter leaves enough

_LONGEST_STEP = 16  # the greatest growth in one step, as when the size has shown no effect
_LAST_STEP = 4
_LEAST_STEP = 1.15  # a smaller step is not worth a trial


def size_for(
    evidence: Evidence,
    bounds: Bounds,
    trend: Trend,
    wanted_ns: float,
    aim_ns: float,
    profile: Calibration | None,
) -> Size:
    """A size that lasts `wanted_ns` by `trend`, or the next step towards one lasting `aim_ns`."""
    below, above = trend.sizes[0], bounds.largest[0]
    for size in trend.sizes:
        is_too_long = size > below and evidence.works.durations[size] > bounds.too_long_ns
        if trend.durations[size] < wanted_ns and not is_too_long:
            below = size
        elif not is_too_long and (trend.durations[size] <= 2 * aim_ns or size <= 2 * below):
            return (size,)
        else:  # this size overshot, so go at most half of the way to it
            tried, less_sure = min((len(evidence.levels[(n,)].spans), n) for n in (below, size))
            if size < _LEAST_STEP * below and tried < OUTVOTE_A_STALL:
                return (less_sure,)  # the two are so close that one may be mistimed
            above = min(above, size - 1, math.isqrt(below * size) + 1)
            break
    growth = trend.growth_to(aim_ns, below)
    if profile and below < profile.size[0] and not trend.exponent(below):
        growth = profile.size[0] * aim_ns / max(1, profile.window_ns) / below
    else:
        growth = min(growth, _LONGEST_STEP)
    growth = min(growth, _allowed_growth(evidence, bounds, below))
    if growth < _LEAST_STEP and is_top(evidence, bounds, (below,), 0):
        return (below,)
    is_next_safe = evidence.work_at((below + 1,)) <= bounds.too_long_ns
    chosen = max(below + is_next_safe, int(below * max(growth, _LEAST_STEP**0.5)))
    return (max(below, min(chosen, above)),)


def step_to(evidence: Evidence, bounds: Bounds, target: int) -> Size | None:
    """`target` if it is safe to run, or else a step towards it. None if it would run too long."""
    below = max(size for size in evidence.works.sizes if size <= target)
    if evidence.work_at((below,)) > bounds.too_long_ns:
        return None
    safe = int(below * _allowed_growth(evidence, bounds, below))
    if target <= max(below, safe):
        return (target,)
    # A step that ends just short of the target would take nearly as long, and tell no more.
    step = min(safe, max(2 * below, target // _LAST_STEP))
    return (step,) if step >= _LEAST_STEP * below else None


def _allowed_growth(evidence: Evidence, bounds: Bounds, size: int) -> float:
    """The factor by which a size may grow, given its measured exponent.

    It is at most twice `safe_growth`, since the work may yet turn steeper.
    """
    growth, works = safe_growth(evidence, bounds, (size,)), evidence.works
    if not (exponent := works.exponent(size)):
        return growth
    # This size's few trials may have been quick by luck, so the sizes before it have a say.
    nearest = [each for each in works.sizes if each <= size][-OUTVOTE_A_STALL:]
    scaled = median((evidence.work_at((n,)) - works.overhead_ns) * size / n for n in nearest)
    room = (bounds.ceiling_ns - works.overhead_ns) / max(1, works.bought(size), scaled)
    return float(min(2 * growth, max(0, room) ** (1 / exponent)))


def safe_growth(evidence: Evidence, bounds: Bounds, size: Size) -> float:
    """The factor by which a measured size can grow, even if its work grows at `STEEPEST`."""
    level, smallest = evidence.levels[size], evidence.limits.smallest
    work = sized = evidence.work_ns(level)
    if len(size) == 1 and size != smallest and level.is_measured and evidence.smallest.is_measured:
        added = max(0.0, work - evidence.work_ns(evidence.smallest)) + evidence.noise_ns
        sized = min(work, added * size[0] / (size[0] - smallest[0]))
    growth = max(0.1, 1 + (bounds.ceiling_ns - work) / sized) ** (1 / STEEPEST)
    if size == smallest or not level.is_measured:
        # This size's launch may be set-up, or may hide the work. Doubling is the way to find out.
        growth = min(growth, max(2, (bounds.ceiling_ns / max(1, level.span_ns)) ** (1 / STEEPEST)))
    return float(growth)
