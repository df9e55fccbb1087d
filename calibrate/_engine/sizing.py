"""Chooses the next size along one knob, in steps that cannot carry the work past `max_window`."""

from __future__ import annotations

import math
from statistics import median_low

from calibrate._engine.claim import SLOW
from calibrate._engine.evidence import Evidence
from calibrate._engine.levels import OUTVOTE_A_STALL, Level
from calibrate._model.limits import Calibration
from calibrate._model.request import CALIBRATION, Size
from calibrate._model.units import MS

HEADROOM = 1.25  # over the wanted window, so that jitter does not cost it
STEEPEST = 3  # until measured, assume that duration may grow as size ** 3

_STEEPEST_IF_RUN_BEFORE = 2  # a profile shows that a size was safe, but the test may have changed
_RUN_BEFORE = 1.5  # times its size, that a profile speaks for
_CEILING = 0.85  # of max_window, for steady work
_MOST_JITTER = 0.4  # that is allowed for; it lowers the ceiling to 45% of max_window
_UPPER_SWING = 1.63  # standard deviations: the upper quartile of the gap between two normal draws
_DEVIATIONS = 2  # of jitter, that must fit between the ceiling and max_window
_NEAR = 2  # sizes within this factor of one another do about the same work per unit
_UNSURE_SHARE = 0.4  # of the way to the ceiling, on fewer samples than it takes to see jitter
_STEEPER = 1.25  # a measured exponent is noisy, so a step allows for one this much larger
_LEAST_NOISE = 0.03  # of the smallest size's duration
_BLIND_STEP = 16  # while the size has had no visible effect
_LEAST_STEP = 1.1  # a smaller one is not worth a trial
_OVERSHOOT = 4  # times the aim; a longer window is worth coming back from...
_RETREATS = 3  # ...but only so often, since a staircase has no size near the aim
_CHEAP_NS = 20 * MS  # a window that one stall could fake, and that costs little to measure again
_BLOCKED_NS = 100 * MS  # work that runs this long and is never seen pending will never be


def next_size(evidence: Evidence, wanted_ns: float, profile: Calibration | None) -> Size | None:
    """A size to try, or None if this one will do or there is no better."""
    level, (current,), (smallest,) = evidence.level, evidence.size, evidence.limits.smallest
    if needs_another_look(evidence, wanted_ns):
        return (current,)
    if is_too_long(evidence):
        chosen = max(smallest, int(current * _ceiling(evidence) / evidence.span_ns(level)))
    elif level.window_ns < wanted_ns:
        chosen = _grow(evidence, _headroom(level) * wanted_ns, profile)
        if chosen == current and len(level.trials) < OUTVOTE_A_STALL and _may_grow(evidence):
            return (current,)  # more samples may allow a longer step
    elif _overshot(evidence, wanted_ns) and _retreats(evidence) < _RETREATS:
        chosen = min(current, _predict(evidence, HEADROOM * wanted_ns, _exponent(evidence) or 2))
    else:
        return None
    return None if chosen == current else (chosen,)


def _headroom(level: Level) -> float:
    """Long work that has proved steady needs less."""
    is_known = level.window_ns >= _CHEAP_NS and len(level.spans) >= OUTVOTE_A_STALL
    return min(HEADROOM, _LEAST_STEP + _DEVIATIONS * level.jitter) if is_known else HEADROOM


def is_too_long(evidence: Evidence) -> bool:
    """Half the room that was planned for jitter may be used up, lest every trial move the size."""
    span, limit = evidence.span_ns(evidence.level), evidence.limits.max_window_ns
    if span <= limit * math.exp(-_MOST_JITTER):
        return False
    return span > limit * math.exp(-min(_jitter(evidence), _MOST_JITTER))


def needs_another_look(evidence: Evidence, wanted_ns: float) -> bool:
    """A stall or a compilation may have made this size look other than it is."""
    level = evidence.level
    if evidence.smallest.window_ns and not level.window_ns:
        return len(level.trials) < OUTVOTE_A_STALL
    if _overshot(evidence, wanted_ns) and level.window_ns < _CHEAP_NS:
        return len(level.trials) < OUTVOTE_A_STALL
    is_odd = level.trials[0].overran or _overshot(evidence, wanted_ns) or is_too_long(evidence)
    return is_odd and len(level.trials) < 2


def safe_growth(evidence: Evidence, size: Size, exponent: float = STEEPEST) -> float:
    """The factor by which `size` can grow, if its work grows as `size ** exponent`."""
    return _growth_within(evidence, size, _ceiling(evidence) - _long_span(evidence, size), exponent)


def _growth_within(evidence: Evidence, size: Size, room_ns: float, exponent: float) -> float:
    growth = max(0.1, 1 + room_ns / _sized_work(evidence, size)) ** (1 / exponent)
    if size == evidence.limits.smallest:
        # Its launch may be set-up, or the work itself. Doubling is the way to find out.
        with_launch = _ceiling(evidence) / max(1, evidence.smallest.span_ns)
        growth = min(growth, max(2, with_launch ** (1 / exponent)))
    return float(growth)


def _ceiling(evidence: Evidence) -> float:
    """How long work may be planned to run, with room for its jitter."""
    share = math.exp(-_DEVIATIONS * min(_jitter(evidence), _MOST_JITTER))
    return evidence.limits.max_window_ns * min(_CEILING, share)


def _jitter(evidence: Evidence) -> float:
    """By all the sizes near this one, since a few trials of one size may agree by luck.

    Short work's jitter is mostly the host's, and says little about long work's.
    """
    shortest = evidence.span_ns(evidence.level) / _BLIND_STEP
    near = [each for each in evidence.levels.values() if evidence.span_ns(each) >= shortest]
    swings = sorted(swing for level in near for swing in level.swings)
    if len(swings) < OUTVOTE_A_STALL:
        return swings[0] if len(swings) > 1 else 0.0  # one may be a read that outlasted the work
    return swings[len(swings) * 3 // 4] / _UPPER_SWING


def _long_span(evidence: Evidence, size: Size) -> float:
    """On the long side, but not the one trial that stalled."""
    level = evidence.levels[size]
    spans = sorted(level.spans)
    span = spans[-2] if len(spans) > 2 else spans[-1]
    span = max(span, _span_by_the_sizes_near(evidence, size))
    return max(span - evidence.smallest.set_up_ns, evidence.span_ns(level))


def _span_by_the_sizes_near(evidence: Evidence, size: Size) -> float:
    """Each scaled to this one, since its own few trials may all have been quick by luck."""
    if len(size) > 1:
        return 0.0
    fixed = evidence.smallest.span_ns
    return median_low(
        fixed + (span - fixed) * size[0] / other
        for (other,), level in evidence.levels.items()
        if other / _NEAR <= size[0] <= other * _NEAR
        for span in level.spans
    )


def _noise(evidence: Evidence) -> float:
    smallest = evidence.smallest
    return smallest.span_ns * max(_LEAST_NOISE, _DEVIATIONS * smallest.jitter) + 1


def _sized_work(evidence: Evidence, size: Size) -> float:
    """The most of this size's duration that can grow with the size."""
    level, least = evidence.levels[size], evidence.limits.smallest
    span = _long_span(evidence, size)
    if len(size) > 1 or size == least or not (level.is_measured and evidence.smallest.is_measured):
        return span
    added = max(0.0, span - evidence.span_ns(evidence.smallest)) + _noise(evidence)
    return min(span, added * size[0] / (size[0] - least[0]))


def _may_grow(evidence: Evidence) -> bool:
    return evidence.size < evidence.limits.largest and bool(evidence.level.window_ns)


def _grow(evidence: Evidence, aim_ns: float, profile: Calibration | None) -> int:
    (current,), exponent = evidence.size, _exponent(evidence)
    growth = _allowed_growth(evidence, exponent, STEEPEST)
    if growth < _least_step(evidence):
        return current
    wanted = _predict(evidence, aim_ns, exponent or 1)
    scaled = math.ceil(profile.size[0] * aim_ns / max(1, profile.window_ns)) if profile else 0
    if evidence.level is evidence.smallest and scaled > current:
        wanted = scaled
    elif not exponent:
        wanted = min(wanted, max(current * _BLIND_STEP, scaled))
    if profile and current < profile.size[0]:
        known = _allowed_growth(evidence, exponent, _STEEPEST_IF_RUN_BEFORE)
        growth = max(growth, min(known, _RUN_BEFORE * profile.size[0] / current))
    one_more = safe_growth(evidence, evidence.size, exponent or 1) * current >= current + 1
    safe = max(int(current * growth), current + one_more)
    return min(max(wanted, math.ceil(current * _LEAST_STEP)), safe, evidence.limits.largest[0])


def _least_step(evidence: Evidence) -> float:
    """Back up towards a size that was too long, a few lucky trials must not be enough."""
    has_shrunk = evidence.size < max(evidence.levels)
    return max(_LEAST_STEP, math.exp(has_shrunk * min(_jitter(evidence), _MOST_JITTER)))


def _allowed_growth(evidence: Evidence, exponent: float | None, steepest: float) -> float:
    level, size = evidence.level, evidence.size
    growth = safe_growth(evidence, size, steepest)
    if exponent:
        growth = min(2 * growth, safe_growth(evidence, size, _STEEPER * exponent))
    if len(level.spans) < OUTVOTE_A_STALL:
        fixed = _long_span(evidence, size) - _sized_work(evidence, size)
        room = _UNSURE_SHARE * (_ceiling(evidence) - fixed) - _sized_work(evidence, size)
        growth = min(growth, _growth_within(evidence, size, room, exponent or 1))
    if not level.window_ns:  # enough to tell a launch that blocks, and no more
        if level.span_ns - evidence.smallest.span_ns >= _BLOCKED_NS:
            return 1.0
        growth = min(growth, max(2, HEADROOM * _BLOCKED_NS / evidence.span_ns(level)))
    return growth


def _predict(evidence: Evidence, aim_ns: float, exponent: float) -> int:
    (current,), (smallest,) = evidence.size, evidence.limits.smallest
    window, fixed = evidence.level.window_ns, evidence.smallest.window_ns
    if current == smallest:
        return math.ceil(current * max(2, aim_ns / max(window, 1)))
    if window <= fixed:
        return current * _BLIND_STEP
    scale = (max(0, aim_ns - fixed) / (window - fixed)) ** (1 / exponent)
    return smallest + max(1, math.ceil((current - smallest) * scale))


def _exponent(evidence: Evidence) -> float | None:
    """How steeply duration grows, once two smaller sizes stand clear of the overhead."""
    (current,), fixed = evidence.size, evidence.smallest.span_ns
    work, slopes = evidence.level.span_ns - fixed, []
    clear = min(evidence.span_ns(evidence.smallest), _OVERSHOOT * _noise(evidence))
    for (size,), level in sorted(evidence.levels.items(), key=lambda item: item[0]):
        # A stall at the lower size would flatten the slope, so its quickest trial stands for it.
        lower = min(level.spans, default=0) - fixed
        if 2 * size <= current and work > lower > clear:
            slopes += [math.log(work / lower, current / size)] * min(len(level.spans), 2)
    return max(1.0, *slopes[-OUTVOTE_A_STALL:]) if len(slopes) > 1 else None


def _overshot(evidence: Evidence, wanted_ns: float) -> bool:
    """Never at a size that has been slow, since the fault may need that size."""
    level = evidence.level
    in_use = level.subjects or any(each.standing == SLOW for each in level.trials)
    return level.window_ns > _OVERSHOOT * HEADROOM * wanted_ns > 0 and not in_use


def _retreats(evidence: Evidence) -> int:
    sizes = [each.request.size for each in evidence.trials if each.request.phase == CALIBRATION]
    return sum(after < before for before, after in zip(sizes, sizes[1:]))
