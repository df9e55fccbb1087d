"""Chooses the next size along one knob."""

from __future__ import annotations

import math

from calibrate._engine import safe_steps, trend
from calibrate._engine.claim import SLOW
from calibrate._engine.evidence import Evidence
from calibrate._engine.levels import OUTVOTE_A_STALL
from calibrate._engine.safe_steps import STEEPEST, ceiling, is_too_long, safe_growth
from calibrate._engine.trend import BLIND_STEP, DEVIATIONS
from calibrate._model.limits import Calibration
from calibrate._model.request import CALIBRATION, Size
from calibrate._model.units import MS

HEADROOM = 1.25  # over the wanted window, so that jitter does not cost it

_STEEPEST_IF_RUN_BEFORE = 2  # a profile shows that a size was safe, but the test may have changed
_RUN_BEFORE = 1.5  # times its size, that a profile speaks for
_LEAST_STEP = 1.1  # a smaller one is not worth a trial...
_LEAST_STEP_FROM_THE_LIMIT = 1.5  # ...nor one under this the risk to a run of clean trials there
_LAST_STEP = 4  # one this long is usually safe
_WELL_PREDICTED = 8  # times this size's window; its unevenness says little of a longer one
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
        chosen = max(smallest, int(current * ceiling(evidence) / evidence.span_ns(level)))
    elif level.window_ns < wanted_ns:
        chosen = _grow(evidence, _headroom(evidence, wanted_ns) * wanted_ns, profile)
        if chosen == current and len(level.trials) < OUTVOTE_A_STALL and _may_grow(evidence):
            return (current,)  # more samples may allow a longer step
    elif _overshot(evidence, wanted_ns) and _retreats(evidence) < _RETREATS:
        exponent = max(trend.exponents(evidence), default=2)
        chosen = min(current, trend.predict(evidence, HEADROOM * wanted_ns, exponent))
    else:
        return None
    return None if chosen == current else (chosen,)


def needs_another_look(evidence: Evidence, wanted_ns: float) -> bool:
    """A stall or a compilation may have made this size look other than it is."""
    level = evidence.level
    if evidence.smallest.window_ns and not level.window_ns:
        return len(level.trials) < OUTVOTE_A_STALL
    if _overshot(evidence, wanted_ns) and level.window_ns < _CHEAP_NS:
        return len(level.trials) < OUTVOTE_A_STALL
    is_odd = level.trials[0].overran or _overshot(evidence, wanted_ns) or is_too_long(evidence)
    return is_odd and len(level.trials) < 2


def _headroom(evidence: Evidence, wanted_ns: float) -> float:
    """Every trial pays for long work's headroom, so it gets only what its unevenness calls for."""
    level = evidence.level
    if wanted_ns < _CHEAP_NS or level.window_ns < wanted_ns / _WELL_PREDICTED:
        return HEADROOM
    if len(level.spans) < OUTVOTE_A_STALL:
        return min(HEADROOM, _LEAST_STEP + trend.surprise(evidence))
    return min(HEADROOM, _LEAST_STEP + DEVIATIONS * level.jitter)


def _may_grow(evidence: Evidence) -> bool:
    return evidence.size < evidence.limits.largest and bool(evidence.level.window_ns)


def _grow(evidence: Evidence, aim_ns: float, profile: Calibration | None) -> int:
    (current,), (largest,) = evidence.size, evidence.limits.largest
    exponents = trend.exponents(evidence)
    steepest = max(exponents, default=None)
    growth = _allowed_growth(evidence, steepest, STEEPEST)
    if growth < _least_step(evidence):
        return current
    # Falling short costs another trial, so only the step's safety goes by the steepest estimate.
    wanted = trend.predict(evidence, aim_ns, min(exponents, default=1))
    scaled = math.ceil(profile.size[0] * aim_ns / max(1, profile.window_ns)) if profile else 0
    if evidence.level is evidence.smallest and scaled > current:
        wanted = scaled
    elif not exponents:
        wanted = min(wanted, max(current * BLIND_STEP, scaled))
    if profile and current < profile.size[0]:
        known = _allowed_growth(evidence, steepest, _STEEPEST_IF_RUN_BEFORE)
        growth = max(growth, min(known, _RUN_BEFORE * profile.size[0] / current))
    one_more = safe_growth(evidence, evidence.size, steepest or 1) * current >= current + 1
    safe = max(int(current * growth), current + one_more)
    wanted = min(max(wanted, math.ceil(current * _LEAST_STEP)), largest)
    # A step that is only on the way need go no further than the last one can start from.
    if exponents and HEADROOM * current < wanted // _LAST_STEP < safe < wanted:
        return wanted // _LAST_STEP
    return min(wanted, safe)


def _least_step(evidence: Evidence) -> float:
    run = evidence.tally.run
    if run and run[-1].request.at_limit and not evidence.is_mostly_overhead:
        return _LEAST_STEP_FROM_THE_LIMIT
    # Back up towards a size that was too long, a few lucky trials must not be enough.
    has_shrunk = evidence.size < max(evidence.levels)
    return max(_LEAST_STEP, math.exp(has_shrunk * safe_steps.allowed_jitter(evidence)))


def _allowed_growth(evidence: Evidence, exponent: float | None, steepest: float) -> float:
    level, growth = evidence.level, safe_steps.next_growth(evidence, exponent, steepest)
    if level.window_ns:
        return growth
    # Enough to tell a launch that blocks, and no more.
    bought = max(1.0, level.span_ns - evidence.smallest.span_ns)
    return 1.0 if bought >= _BLOCKED_NS else min(growth, HEADROOM * _BLOCKED_NS / bought)


def _overshot(evidence: Evidence, wanted_ns: float) -> bool:
    """Never at a size that has been slow, since the fault may need that size."""
    level = evidence.level
    in_use = level.subjects or any(each.standing == SLOW for each in level.trials)
    return level.window_ns > _OVERSHOOT * HEADROOM * wanted_ns > 0 and not in_use


def _retreats(evidence: Evidence) -> int:
    sizes = [each.request.size for each in evidence.trials if each.request.phase == CALIBRATION]
    return sum(after < before for before, after in zip(sizes, sizes[1:]))
