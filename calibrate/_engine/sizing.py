"""Chooses the next size along one knob."""

from __future__ import annotations

import math

from calibrate._engine import constants as c
from calibrate._engine.weigh import Evidence
from calibrate._model.limits import Calibration
from calibrate._model.observation import EVIDENCE, Size


def next_size(evidence: Evidence, least_ns: float, profile: Calibration | None) -> Size | None:
    """A size to try, or None if this one will do or there is no better."""
    limits, level, (current,) = evidence.limits, evidence.level, evidence.last.size
    (smallest,), aim = limits.smallest, c.HEADROOM * least_ns
    if is_doubtful(evidence, least_ns):
        return (current,)
    chosen = current
    if level.span_ns > limits.max_window_ns:
        chosen = max(smallest, int(current * c.CEILING * limits.max_window_ns / level.span_ns))
    elif level.window_ns < least_ns:
        chosen = _grow(evidence, aim, profile)
    elif _overshot(evidence, least_ns):
        sizes = [each.request.size for each in evidence.reads]
        # A staircase has no size near the aim, so do not look for ever.
        if sum(after < before for before, after in zip(sizes, sizes[1:])) < c.MEDIAN_OF:
            chosen = min(current, _predict(evidence, aim, _exponent(evidence) or 2))
    return None if chosen == current else (chosen,)


def is_doubtful(evidence: Evidence, least_ns: float) -> bool:
    """A stall or a compilation may have made this size look other than it is."""
    level = evidence.level
    unseen = not level.window_ns and evidence.estimate.smallest.window_ns
    odd = unseen or _overshot(evidence, least_ns) or level.span_ns > evidence.limits.max_window_ns
    return bool(odd) and len(level.trials) < (c.MEDIAN_OF if unseen else 2)


def _overshot(evidence: Evidence, least_ns: float) -> bool:
    in_use = any(each.request.phase == EVIDENCE for each in evidence.level.trials)
    return evidence.level.window_ns > c.MEDIAN_OF * c.HEADROOM * least_ns > 0 and not in_use


def safe_growth(evidence: Evidence, size: Size, exponent: float = c.STEEPEST) -> float:
    """The factor by which `size` can grow and keep the work within `max_window`."""
    found = evidence.estimate
    level, ceiling = found.levels[size, 0], c.CEILING * evidence.limits.max_window_ns
    recent = [seen.span_ns for each in level.trials[-c.MEDIAN_OF :] for seen in each.by_rank]
    span = max(level.span_ns, max(recent) - found.set_up_ns)
    growth = float((ceiling / span) ** (1 / exponent))
    if level is found.smallest:
        # The launch may be set-up, or the work itself. Doubling is the way to find out.
        return min(growth, max(2, float((ceiling / (span + found.set_up_ns)) ** (1 / exponent))))
    return growth


def _grow(evidence: Evidence, aim_ns: float, profile: Calibration | None) -> int:
    level, size, exponent = evidence.level, evidence.last.size, _exponent(evidence)
    (current,), growth = size, safe_growth(evidence, size)
    if exponent:  # still a noisy figure, so the step allows for a somewhat steeper one
        growth = min(2 * growth, safe_growth(evidence, size, c.ALIKE * exponent))
    if not level.window_ns:  # enough to tell a launch that blocks, and no more
        if level.span_ns - evidence.estimate.smallest.span_ns >= c.LONG / 2:
            return current
        growth = min(growth, max(2, c.HEADROOM * c.LONG / 2 / level.span_ns))
    if growth < math.sqrt(c.ALIKE):
        return current
    one_more = safe_growth(evidence, size, exponent or 1) * current >= current + 1
    wanted = _predict(evidence, aim_ns, exponent or 1)
    scaled = profile.size[0] * aim_ns / max(1, profile.window_ns) if profile else 0
    if level is evidence.estimate.smallest and scaled > current:
        wanted = math.ceil(scaled)
    elif not exponent:
        wanted = min(wanted, max(current * c.SIZE_STEP, math.ceil(scaled)))
    safe = max(int(current * growth), current + one_more)
    return min(max(wanted, current + 1), safe, evidence.limits.largest[0])


def _predict(evidence: Evidence, aim_ns: float, exponent: float) -> int:
    (current,), (smallest,) = evidence.last.size, evidence.limits.smallest
    window, overhead = evidence.level.window_ns, evidence.estimate.smallest.window_ns
    if current == smallest:
        return math.ceil(current * max(2, aim_ns / max(window, 1)))
    if window <= overhead:
        return evidence.limits.largest[0]
    steps = (current - smallest) * (max(0, aim_ns - overhead) / (window - overhead)) ** (
        1 / exponent
    )
    return smallest + max(1, math.ceil(steps))


def _exponent(evidence: Evidence) -> float | None:
    """How steeply duration grows, once smaller sizes stand clear of the overhead."""
    found, (current,) = evidence.estimate, evidence.last.size
    overhead, slopes = found.smallest.span_ns, []
    work = evidence.level.span_ns - overhead
    for (size,), level in found.sizes.items():
        # A stall at the lower size would flatten the slope, so its quickest trial stands for it.
        spans = [max(seen.span_ns for seen in each.by_rank) for each in level.trials]
        lower = min(spans) - found.set_up_ns - overhead
        if 2 * size <= current and work > lower > overhead:
            slopes += [math.log(work / lower, current / size)] * min(len(spans), 2)
    return max(1.0, *slopes[-c.MEDIAN_OF :]) if len(slopes) > 1 else None
