"""How far a size can grow without carrying its work past `max_window`."""

from __future__ import annotations

import math
from statistics import median_low

from calibrate._engine.evidence import Evidence
from calibrate._engine.levels import OUTVOTE_A_STALL
from calibrate._engine.trend import DEVIATIONS, noise
from calibrate._model.request import Size

STEEPEST = 3  # until measured, assume that duration may grow as size ** 3

_CEILING = 0.85  # of max_window, for steady work
_MOST_JITTER = 0.4  # that is allowed for; it lowers the ceiling to 45% of max_window
_UPPER_SWING = 1.63  # standard deviations: the upper quartile of the gap between two normal draws
_MUCH_SHORTER = 16  # work that is shorter by this factor has another kind of jitter
_NEAR = 2  # sizes within this factor of one another do about the same work per unit
_UNSURE_SHARE = 0.4  # of the way to the ceiling, on fewer samples than it takes to see jitter
_STEEPER = 1.25  # a measured exponent is noisy, so a step allows for one this much larger


def is_too_long(evidence: Evidence) -> bool:
    """Half the room that was planned for jitter may be used up, lest every trial move the size."""
    span, limit = evidence.span_ns(evidence.level), evidence.limits.max_window_ns
    if span <= limit * math.exp(-_MOST_JITTER):
        return False
    return span > _with_room_for_jitter(evidence, deviations=DEVIATIONS / 2)


def next_growth(evidence: Evidence, exponent: float | None, steepest: float) -> float:
    """For the size in use. `exponent` was measured, and `steepest` is the worst that is assumed."""
    size = evidence.size
    growth = safe_growth(evidence, size, steepest)
    if exponent:
        growth = min(2 * growth, safe_growth(evidence, size, _STEEPER * exponent))
    # A trial whose end was hidden counts too: its work ran for no longer than the suspect did.
    if len(evidence.level.trials) < OUTVOTE_A_STALL:
        fixed = _usual_span(evidence, size) - _sized_work(evidence, size)
        room = _UNSURE_SHARE * (ceiling(evidence) - fixed) - _sized_work(evidence, size)
        growth = min(growth, _growth_within(evidence, size, room, exponent or 1))
    return growth


def safe_growth(evidence: Evidence, size: Size, exponent: float = STEEPEST) -> float:
    """The factor by which `size` can grow, if its work grows as `size ** exponent`."""
    return _growth_within(evidence, size, ceiling(evidence) - _usual_span(evidence, size), exponent)


def _growth_within(evidence: Evidence, size: Size, room_ns: float, exponent: float) -> float:
    growth = max(0.1, 1 + room_ns / _sized_work(evidence, size)) ** (1 / exponent)
    if size == evidence.limits.smallest:
        # Its launch may be set-up, or the work itself. Doubling is the way to find out.
        with_launch = ceiling(evidence) / max(1, evidence.smallest.span_ns)
        growth = min(growth, max(2, with_launch ** (1 / exponent)))
    return float(growth)


def ceiling(evidence: Evidence) -> float:
    """How long work may be planned to run, with room for its jitter."""
    steady = _CEILING * evidence.limits.max_window_ns
    # No noise may forbid a second size, since only that shows how much of a window is overhead.
    if len(evidence.levels) == 1:
        return steady
    return min(steady, _with_room_for_jitter(evidence, deviations=DEVIATIONS))


def _with_room_for_jitter(evidence: Evidence, *, deviations: float) -> float:
    """The room comes out of what the size may buy, so that a long overhead leaves it some."""
    limit = evidence.limits.max_window_ns
    fixed = min(evidence.overhead_ns, limit)
    return fixed + (limit - fixed) * math.exp(-deviations * allowed_jitter(evidence))


def allowed_jitter(evidence: Evidence) -> float:
    """By all the sizes near this one, since a few trials of one size may agree by luck.

    Short work's jitter is mostly the host's, and says little about long work's.
    """
    shortest = evidence.span_ns(evidence.level) / _MUCH_SHORTER
    near = [each for each in evidence.levels.values() if evidence.span_ns(each) >= shortest]
    swings = sorted(swing for level in near for swing in level.swings)
    if len(swings) < OUTVOTE_A_STALL:
        return min(min(swings, default=0.0), _MOST_JITTER)
    return min(swings[len(swings) * 3 // 4] / _UPPER_SWING, _MOST_JITTER)


def _usual_span(evidence: Evidence, size: Size) -> float:
    """By medians. A pass may rest on the limit, so a few stalls must not seem to reach it."""
    by_those_near = _span_by_the_sizes_near(evidence, size) - evidence.smallest.set_up_ns
    return max(by_those_near, evidence.span_ns(evidence.levels[size]))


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


def _sized_work(evidence: Evidence, size: Size) -> float:
    """The most of this size's duration that can grow with the size."""
    level, least = evidence.levels[size], evidence.limits.smallest
    span = _usual_span(evidence, size)
    if len(size) > 1 or size == least or not (level.is_measured and evidence.smallest.is_measured):
        return span
    added = max(0.0, span - evidence.span_ns(evidence.smallest)) + noise(evidence)
    return min(span, added * size[0] / (size[0] - least[0]))
