"""Chooses settings of several knobs.

First it looks for a setting with a long window, which is the top. The way to a profile's setting
is a straight line in log space, and needs no model. Otherwise a Gaussian process proposes. Either
way a setting is tried only if it is a safe step away from one that has been measured.

Every other window is then found on the line from the cheapest setting to the top.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from calibrate._engine.evidence import Evidence
from calibrate._engine.ladder import MOST_SETTINGS, Bounds, is_top, longest_setting
from calibrate._engine.levels import Level
from calibrate._engine.sizing import HEADROOM, safe_growth
from calibrate._engine.trend import STEEPEST
from calibrate._model.limits import Calibration
from calibrate._model.request import Size

Points = NDArray[np.float64]

_CANDIDATES = 2000
_EXPLORATION = 1.5  # standard deviations of optimism about an untried setting's window
_HIDDEN_SHARE = 1 / 8  # a hidden window is guessed to be this share of the suspect's own time
_MOST_OF_THE_WAY = 0.75  # caps interpolation, since the shorter setting may have had no window
_STOPS = 200  # points on the line from the cheapest setting to the top


def next_setting(evidence: Evidence, bounds: Bounds, profile: Calibration | None) -> Size | None:
    """The next setting to measure, or None once the top is known."""
    best = longest_setting(evidence, bounds)
    if is_top(evidence, bounds, best, 0) or len(evidence.measured) >= MOST_SETTINGS:
        return None
    path = np.log(bounds.largest) - np.log(evidence.size)
    is_near = math.exp(path.sum()) <= safe_growth(evidence, bounds, evidence.size)
    if is_near and bounds.largest not in evidence.measured:
        return bounds.largest
    return _straight_on(evidence, bounds, best, profile) or _propose(evidence, bounds)


def setting_for(
    evidence: Evidence,
    bounds: Bounds,
    duration: Callable[[Size], float],
    wanted_ns: float,
    aim_ns: float,
) -> Size:
    """A setting that lasts `wanted_ns` by `duration`, or a new one that should last `aim_ns`."""
    points = np.linspace(
        np.log(evidence.limits.smallest), np.log(longest_setting(evidence, bounds)), _STOPS
    )
    line = list(dict.fromkeys(_rounded(evidence, each) for each in points))
    known = [stop for stop, size in enumerate(line) if evidence.work_at(size)]
    above = next((stop for stop in known if duration(line[stop]) >= wanted_ns), known[-1])
    below = max((stop for stop in known if stop < above), default=above)
    if duration(line[above]) <= 2 * aim_ns or above - below < 2:
        return line[above]
    low, high = (math.log(max(1, duration(line[stop]))) for stop in (below, above))
    share = min((math.log(aim_ns) - low) / (high - low), _MOST_OF_THE_WAY)
    return line[max(below + 1, min(above - 1, round(below + share * (above - below))))]


def _is_hidden(evidence: Evidence, level: Level) -> bool:
    """Whether the window is known only to be shorter than the suspect's own time."""
    return not level.is_measured and level.window_ns <= 2 * evidence.idle_latency_ns


def _window(evidence: Evidence, level: Level) -> float:
    guess = _HIDDEN_SHARE * evidence.idle_latency_ns
    return guess if _is_hidden(evidence, level) else max(level.window_ns, guess)


def _straight_on(
    evidence: Evidence, bounds: Bounds, best: Size, profile: Calibration | None
) -> Size | None:
    limits, sizes, size = evidence.limits, evidence.measured, evidence.size
    point, growth = np.log(size), safe_growth(evidence, bounds, size)
    if profile and profile.size not in sizes:
        path = np.log(profile.size) - point
        growth = min(growth, math.exp(np.abs(path).sum()))
    elif all(_is_hidden(evidence, level) for level in sizes.values()):
        path = np.log(limits.largest) - point  # there is nothing to model yet
    elif profile and evidence.window_at(size) >= evidence.window_at(best):
        path = np.where(point < np.log(limits.largest), point - np.log(limits.smallest), 0)
    else:
        return None
    if growth <= 1 or not path.any():
        return None
    chosen = _rounded(evidence, point + math.log(growth) * path / np.abs(path).sum())
    return None if chosen in sizes else chosen


def _rounded(evidence: Evidence, point: Points) -> Size:
    knobs = zip(evidence.limits.smallest, np.exp(point), evidence.limits.largest)
    return tuple(min(max(low, round(value)), high) for low, value, high in knobs)


def _propose(evidence: Evidence, bounds: Bounds) -> Size | None:
    # Imported here so that a warm run never pays for scikit-optimize.
    from calibrate._engine.surrogate import predict

    sizes, candidates = evidence.measured, _safe_candidates(evidence, bounds)
    if not candidates:  # the knobs are too coarse for a safe step, so take the smallest step
        return _one_more(evidence, longest_setting(evidence, bounds))
    tried, points = np.log(list(sizes)), np.log(candidates)
    if len(tried) == 1:
        return candidates[int(np.argmax(np.prod(1 + points - tried[0], axis=1)))]
    windows = [_window(evidence, level) for level in sizes.values()]
    window, deviation = predict(tried, np.log(windows), points)
    promise = np.minimum(window + _EXPLORATION * deviation, math.log(HEADROOM * bounds.ceiling_ns))
    return candidates[int(np.argmax(promise))]


def _one_more(evidence: Evidence, size: Size) -> Size | None:
    steps = (np.log(size + each) for each in np.eye(len(size)))
    new = {_rounded(evidence, each) for each in steps} - {*evidence.measured}
    return min(new, key=math.prod, default=None)


def _safe_candidates(evidence: Evidence, bounds: Bounds) -> list[Size]:
    sizes = list(evidence.measured)
    tried, random = np.log(sizes), np.random.default_rng(len(sizes))
    reach = np.log([safe_growth(evidence, bounds, size) for size in sizes])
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
