"""Chooses the next setting of several knobs.

Settings live in log space. The way to a profile's setting, or on from one that has worked, is a
straight line, which needs no model. Otherwise a Gaussian process proposes. Either way a setting
is tried only if it is a safe step away from one that has been measured.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from calibrate._engine.evidence import Evidence
from calibrate._engine.levels import Level
from calibrate._engine.safe_steps import STEEPEST, safe_growth
from calibrate._engine.sizing import HEADROOM, needs_another_look
from calibrate._model.limits import Calibration
from calibrate._model.request import Size

Points = NDArray[np.float64]

_CANDIDATES = 2000
_EXPLORATION = 1.5  # standard deviations of optimism about an untried setting's window
_COST_WEIGHT = 0.25  # a setting that costs e times more must promise this much more log window
_MOST_SETTINGS = 40  # in one search, after which more will not help
_COSTLY = 3  # times the aim: a setting that runs longer is worth a look for a cheaper one...
_BARGAINS = 3  # ...but only so many looks
_HIDDEN_SHARE = 1 / 8  # of the suspect's own time: a guess at a window that it hides


def next_size(evidence: Evidence, wanted_ns: float, profile: Calibration | None) -> Size | None:
    """A setting to try, or None if this one will do or there is no better."""
    size, sizes, aim = evidence.size, _measured(evidence), HEADROOM * wanted_ns
    used = evidence.subjects[-1].number if evidence.subjects else 0
    if (evidence.subjects or evidence.trials)[-1].request.at_limit:
        return None
    if needs_another_look(evidence, wanted_ns):
        return size
    spans = {each: evidence.span_ns(level) for each, level in sizes.items()}
    allowed = [s for s in sizes if spans[s] <= evidence.limits.max_window_ns] or [size]
    working = [s for s in allowed if _window(evidence, sizes[s]) >= wanted_ns]
    tried = [s for s in sizes if sizes[s].trials[0].number > used]
    if working:
        # A setting that has been slow is kept, since the fault may need it.
        is_kept = used and size in working
        best = size if is_kept else min(working, key=spans.__getitem__)
        found = min(sizes[s].trials[0].number for s in working)
        bargains = sum(sizes[s].trials[0].number > found for s in tried)
        costly = spans[best] > _COSTLY * aim and not (used or profile)
        chosen = _propose(evidence, aim) if costly and bargains <= _BARGAINS else None
    else:
        best = max(allowed, key=lambda s: (_window(evidence, sizes[s]), spans[s]))
        chosen = _straight_on(evidence, best, aim, profile, has_worked=bool(used))
        if not chosen and len(tried) < _MOST_SETTINGS:
            chosen = _propose(evidence, aim)
    return None if (chosen or best) == size else chosen or best


def _measured(evidence: Evidence) -> dict[Size, Level]:
    return {size: level for size, level in evidence.levels.items() if level.trials}


def _is_hidden(evidence: Evidence, level: Level) -> bool:
    """The window is known only to be shorter than the suspect's own time."""
    return not level.is_measured and level.window_ns <= 2 * evidence.idle_latency_ns


def _window(evidence: Evidence, level: Level) -> float:
    guess = _HIDDEN_SHARE * evidence.idle_latency_ns
    return guess if _is_hidden(evidence, level) else max(level.window_ns, guess)


def _straight_on(
    evidence: Evidence, best: Size, aim_ns: float, profile: Calibration | None, *, has_worked: bool
) -> Size | None:
    limits, sizes, size = evidence.limits, _measured(evidence), evidence.size
    point, growth = np.log(size), safe_growth(evidence, size)
    if profile and profile.size not in sizes and not has_worked:
        path = np.log(profile.size) - point
        growth = min(growth, math.exp(np.abs(path).sum()))
    elif all(_is_hidden(evidence, level) for level in sizes.values()):
        path = np.log(limits.largest) - point  # there is nothing to model yet
    elif (has_worked or profile) and size == best:
        path = np.where(point < np.log(limits.largest), point - np.log(limits.smallest), 0)
        growth = min(growth, aim_ns / _window(evidence, evidence.level))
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

    sizes, candidates = _measured(evidence), _safe_candidates(evidence)
    if not candidates:
        return None
    tried, points = np.log(list(sizes)), np.log(candidates)
    if len(tried) == 1:
        return candidates[int(np.argmax(np.prod(1 + points - tried[0], axis=1)))]
    windows = [_window(evidence, level) for level in sizes.values()]
    window, doubt = predict(tried, np.log(windows), points)
    cost, _ = predict(tried, np.log([evidence.span_ns(v) for v in sizes.values()]), points)
    goal = math.log(aim_ns)
    likely = window - doubt / 2 >= goal
    if likely.any():
        return candidates[int(np.argmin(np.where(likely, cost, np.inf)))]
    promise = np.minimum(window + _EXPLORATION * doubt, goal + 1)
    return candidates[int(np.argmax(promise - _COST_WEIGHT * np.maximum(cost, goal)))]


def _safe_candidates(evidence: Evidence) -> list[Size]:
    sizes = list(_measured(evidence))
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
    risk: Points = np.where(step > 0, step, -step / STEEPEST).sum(axis=-1)
    return risk
