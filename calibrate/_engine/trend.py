"""How the work's duration follows its size, by the sizes tried so far."""

from __future__ import annotations

import math

from calibrate._engine.evidence import Evidence
from calibrate._engine.levels import OUTVOTE_A_STALL

BLIND_STEP = 16  # while the size has had no visible effect
DEVIATIONS = 2  # of jitter, that a plan allows for

_LEAST_NOISE = 0.03  # of the smallest size's duration
_CLEAR_OF_NOISE = 4  # times the noise; less work than this gives no slope


def predict(evidence: Evidence, aim_ns: float, exponent: float) -> int:
    """The size whose window should be `aim_ns`."""
    (current,), (smallest,) = evidence.size, evidence.limits.smallest
    window, fixed = evidence.level.window_ns, evidence.smallest.window_ns
    if current == smallest:
        return math.ceil(current * max(2, aim_ns / max(window, 1)))
    if window <= fixed:
        return current * BLIND_STEP
    scale = (max(0, aim_ns - fixed) / (window - fixed)) ** (1 / exponent)
    return smallest + max(1, math.ceil((current - smallest) * scale))


def exponents(evidence: Evidence) -> list[float]:
    """How steeply duration grew from smaller sizes, once two stand clear of the overhead."""
    (current,), fixed = evidence.size, evidence.smallest.span_ns
    work, slopes = evidence.level.span_ns - fixed, []
    clear = min(evidence.span_ns(evidence.smallest), _CLEAR_OF_NOISE * noise(evidence))
    for (size,), level in sorted(evidence.levels.items(), key=lambda item: item[0]):
        # A stall at the lower size would flatten the slope, so its quickest trial stands for it.
        lower = min(level.spans, default=0) - fixed
        if 2 * size <= current and work > lower > clear:
            slopes += [math.log(work / lower, current / size)] * min(len(level.spans), 2)
    return [max(1.0, each) for each in slopes[-OUTVOTE_A_STALL:]] if len(slopes) > 1 else []


def surprise(evidence: Evidence) -> float:
    """The share by which the size before this one would have mispredicted its window."""
    (current,), (smallest,) = evidence.size, evidence.limits.smallest
    before = max((size for (size,) in evidence.levels if smallest < size < current), default=0)
    if not before:
        return math.inf
    fixed = evidence.smallest.window_ns
    bought = evidence.levels[before,].window_ns - fixed
    predicted = fixed + bought * (current - smallest) / (before - smallest)
    return abs(predicted / evidence.level.window_ns - 1)


def noise(evidence: Evidence) -> float:
    """By how much the smallest size's duration varies."""
    smallest = evidence.smallest
    return smallest.span_ns * max(_LEAST_NOISE, DEVIATIONS * smallest.jitter) + 1
