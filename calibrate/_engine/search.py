"""Chooses the next setting of several knobs.

Settings live in log space. A profile's setting, or one that has already given a good window, is
scaled along a straight line, which needs no model. Otherwise a Gaussian process proposes. Either
way a setting is tried only if it is a safe step away from one that has been measured.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from calibrate._engine import thresholds as t
from calibrate._engine.ledger import Ledger
from calibrate._engine.records import Size
from calibrate._engine.sizing import falls_short, safe_growth

Points = NDArray[np.float64]

_CANDIDATES = 2000
_EXPLORATION = 1.5  # standard deviations of optimism about an untried setting's window
_COST_WEIGHT = 0.25  # a setting that costs e times more must promise this much more log window
_BARGAINS = 4  # trials spent on finding a cheaper setting than one that already works
_UNSEEN_WINDOW = 1 * t.US  # stands for a window of zero, which has no logarithm


class SeveralKnobs:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._low, self._high = np.log(ledger.plan.smallest), np.log(ledger.plan.largest)
        self._random = np.random.default_rng(0)
        self._proposals = 0
        self._bargains = 0
        self._scaled_from: Size | None = None
        self._can_scale = False

    def next_size(self, size: Size, target_ns: float) -> Size | None:
        ledger = self._ledger
        allowed = [s for s in ledger.sizes if ledger.span(s) <= ledger.plan.max_window_ns]
        working = [s for s in allowed if not falls_short(ledger, s, target_ns)]
        if working:
            chosen = min(working, key=ledger.span)
            costly = ledger.span(chosen) > t.OVERSHOOT * target_ns
            if costly and self._proposals and self._bargains < _BARGAINS:
                self._bargains += 1
                chosen = self._propose(target_ns) or chosen
            else:
                self._proposals, self._can_scale = 0, True
        else:
            best = max(allowed or [size], key=lambda s: (ledger.window(s), ledger.span(s)))
            chosen = (
                self._towards_hint(size)
                or self._scale(size, target_ns)
                or self._propose(target_ns)
                or best
            )
        return None if chosen == size else chosen

    def _towards_hint(self, size: Size) -> Size | None:
        hint = self._ledger.hint
        if hint is None or self._proposals or self._ledger.at(hint.size):
            return None
        self._can_scale = True
        path = np.log(hint.size) - np.log(size)
        reach = math.log(safe_growth(self._ledger, size)) / np.abs(path).sum()
        return hint.size if reach >= 1 else self._untried(np.log(size) + max(reach, 0) * path)

    def _scale(self, size: Size, target_ns: float) -> Size | None:
        """Go on in the direction that has worked, for as long as the window keeps growing."""
        ledger, previous = self._ledger, self._scaled_from
        if previous and ledger.window(size) < t.WORTHWHILE_GROWTH * ledger.window(previous):
            self._can_scale = False
        point = np.log(size)
        direction = np.where(point < self._high, point - self._low, 0)
        self._scaled_from = None
        if not (self._can_scale and ledger.window(size) and direction.any()):
            return None
        growth = min(safe_growth(ledger, size), target_ns / ledger.window(size))
        if growth < t.WORTHWHILE_GROWTH:
            return None
        self._scaled_from = size
        return self._untried(point + math.log(growth) * direction / direction.sum())

    def _untried(self, point: Points) -> Size | None:
        size = self._rounded(point)
        return None if self._ledger.at(size) else size

    def _rounded(self, point: Points) -> Size:
        plan = self._ledger.plan
        bounds = zip(plan.smallest, np.exp(point), plan.largest, strict=True)
        return tuple(min(max(low, round(value)), high) for low, value, high in bounds)

    def _propose(self, target_ns: float) -> Size | None:
        # Imported here so that a warm run never pays for scikit-optimize.
        from calibrate._engine.surrogate import predict

        ledger = self._ledger
        if self._proposals >= t.SEARCH_TRIALS:
            return None
        self._proposals += 1
        candidates = self._safe_candidates()
        if not candidates:
            return None
        tried, points = np.log(ledger.sizes), np.log(candidates)
        if len(tried) == 1:
            return candidates[int(np.argmax(np.prod(1 + points - self._low, axis=1)))]
        windows = np.log([max(ledger.window(s), _UNSEEN_WINDOW) for s in ledger.sizes])
        window, doubt = predict(tried, windows, points)
        cost, _ = predict(tried, np.log([ledger.span(s) for s in ledger.sizes]), points)
        goal = math.log(t.WORTHWHILE_GROWTH * target_ns)
        likely = window - doubt / 2 >= goal
        if likely.any():
            return candidates[int(np.argmin(np.where(likely, cost, np.inf)))]
        promise = np.minimum(window + _EXPLORATION * doubt, goal + 1)
        return candidates[int(np.argmax(promise - _COST_WEIGHT * np.maximum(cost, goal)))]

    def _safe_candidates(self) -> list[Size]:
        ledger = self._ledger
        tried = np.log(ledger.sizes)
        reach = np.log([safe_growth(ledger, size) for size in ledger.sizes])
        origin = self._random.integers(len(tried), size=_CANDIDATES)
        step = self._random.normal(size=(_CANDIDATES, tried.shape[1]))
        step *= (reach[origin] * self._random.random(_CANDIDATES) ** 0.5 / _distance(step))[:, None]
        sizes = sorted({self._rounded(point) for point in tried[origin] + step} - {*ledger.sizes})
        if not sizes:
            return []
        safe = (_distance(np.log(sizes)[:, None] - tried) <= reach).any(axis=1)
        return [sizes[index] for index in np.flatnonzero(safe)]


def _distance(step: Points) -> Points:
    """Log growth that a step risks. Less of a knob can also mean longer, but only in proportion."""
    risk: Points = np.where(step > 0, step, -step / t.STEEPEST).sum(axis=-1)
    return risk
