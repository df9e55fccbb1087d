"""Chooses the next setting of several knobs.

Settings live in log space. The way to a profile's setting, or on from one that has worked, is a
straight line, which needs no model. Otherwise a Gaussian process proposes. Either way a setting
is tried only if it is a safe step away from one that has been measured.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from calibrate._engine import constants as c
from calibrate._engine.sizing import is_doubtful, safe_growth
from calibrate._engine.weigh import Evidence
from calibrate._model.limits import Calibration
from calibrate._model.observation import EVIDENCE, Size

Points = NDArray[np.float64]

_CANDIDATES = 2000
_EXPLORATION = 1.5  # standard deviations of optimism about an untried setting's window
_COST_WEIGHT = 0.25  # a setting that costs e times more must promise this much more log window


def next_size(evidence: Evidence, least_ns: float, profile: Calibration | None) -> Size | None:
    """A setting to try, or None if this one will do or there is no better."""
    size, sizes, aim = evidence.last.size, evidence.estimate.sizes, c.HEADROOM * least_ns
    if evidence.last.at_limit:
        return None
    if is_doubtful(evidence, least_ns):
        return size
    allowed = [s for s in sizes if sizes[s].span_ns <= evidence.limits.max_window_ns] or [size]
    working = [s for s in allowed if sizes[s].window_ns >= least_ns]
    used = [each.observation.number for each in evidence.reads if each.request.phase == EVIDENCE]
    tried = [s for s in sizes if sizes[s].trials[0].number > max(used, default=0)]
    if working:
        best = min(working, key=lambda s: sizes[s].span_ns)
        found = min(sizes[s].trials[0].number for s in working)
        bargains = sum(sizes[s].trials[0].number > found for s in tried)
        costly = sizes[best].span_ns > c.MEDIAN_OF * aim and not (used or profile)
        chosen = _propose(evidence, aim) if costly and bargains <= c.MEDIAN_OF else None
    else:
        best = max(allowed, key=lambda s: (sizes[s].window_ns, sizes[s].span_ns))
        chosen = _straight_on(evidence, best, aim, profile, has_worked=bool(used))
        if not chosen and len(tried) < c.PATIENCE:
            chosen = _propose(evidence, aim)
    return None if (chosen or best) == size else chosen or best


def _straight_on(
    evidence: Evidence, best: Size, aim_ns: float, profile: Calibration | None, *, has_worked: bool
) -> Size | None:
    limits, sizes, size = evidence.limits, evidence.estimate.sizes, evidence.last.size
    point, level, growth = np.log(size), evidence.level, safe_growth(evidence, size)
    if profile and profile.size not in sizes and not has_worked:
        path = np.log(profile.size) - point
        growth = min(growth, math.exp(np.abs(path).sum()))
    elif all(each.window_ns <= each.yardstick.read_ns for each in sizes.values()):
        path = np.log(limits.largest) - point  # the read hides every window: nothing to model yet
    elif (has_worked or profile) and size == best:
        path = np.where(point < np.log(limits.largest), point - np.log(limits.smallest), 0)
        growth = min(growth, aim_ns / level.window_ns)
    else:
        return None
    if growth <= 1 or not path.any():
        return None
    chosen = _rounded(evidence, point + math.log(growth) * path / np.abs(path).sum())
    return None if chosen in sizes else chosen


def _rounded(evidence: Evidence, point: Points) -> Size:
    bounds = zip(evidence.limits.smallest, np.exp(point), evidence.limits.largest)
    return tuple(min(max(low, round(value)), high) for low, value, high in bounds)


def _propose(evidence: Evidence, aim_ns: float) -> Size | None:
    # Imported here so that a warm run never pays for scikit-optimize.
    from calibrate._engine.surrogate import predict

    sizes, candidates = evidence.estimate.sizes, _safe_candidates(evidence)
    if not candidates:
        return None
    tried, points = np.log(list(sizes)), np.log(candidates)
    if len(tried) == 1:
        return candidates[int(np.argmax(np.prod(1 + points - tried[0], axis=1)))]
    # A window that the read hides is known only to be shorter than the read.
    windows = [max(v.window_ns, v.yardstick.read_ns / c.SIZE_STEP) for v in sizes.values()]
    window, doubt = predict(tried, np.log(windows), points)
    cost, _ = predict(tried, np.log([level.span_ns for level in sizes.values()]), points)
    goal = math.log(aim_ns)
    likely = window - doubt / 2 >= goal
    if likely.any():
        return candidates[int(np.argmin(np.where(likely, cost, np.inf)))]
    promise = np.minimum(window + _EXPLORATION * doubt, goal + 1)
    return candidates[int(np.argmax(promise - _COST_WEIGHT * np.maximum(cost, goal)))]


def _safe_candidates(evidence: Evidence) -> list[Size]:
    sizes = list(evidence.estimate.sizes)
    tried, random = np.log(sizes), np.random.default_rng(len(sizes))
    reach = np.log([safe_growth(evidence, size) for size in sizes])
    origin = random.integers(len(tried), size=_CANDIDATES)
    step = random.normal(size=(_CANDIDATES, tried.shape[1]))
    step *= (reach[origin] * random.random(_CANDIDATES) ** 0.5 / _distance(step))[:, None]
    found = sorted({_rounded(evidence, point) for point in tried[origin] + step} - {*sizes})
    if not found:
        return []
    safe = (_distance(np.log(found)[:, None] - tried) <= reach).any(axis=1)
    return [found[index] for index in np.flatnonzero(safe)]


def _distance(step: Points) -> Points:
    """Log growth that a step risks. Less of a knob can also mean longer, but only in proportion."""
    risk: Points = np.where(step > 0, step, -step / c.STEEPEST).sum(axis=-1)
    return risk
