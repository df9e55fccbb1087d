"""How a duration follows the size along one knob: an overhead, plus a power of the size."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from statistics import median_high

from calibrate._engine.levels import OUTVOTE_A_STALL

STEEPEST = 3  # until measured, assume that duration may grow as size ** 3

_UNSEEN = 0.25  # the share of the smallest size's duration that a size may add unnoticed
_CLEAR_OF_NOISE = 4  # times the noise; less work than this gives no slope


class Trend:
    def __init__(
        self, samples: Mapping[int, Sequence[float]], noise_ns: float, unit_ns: float
    ) -> None:
        """`samples` has each size's typical duration, and then the duration of each trial.

        `unit_ns` is what a unit of size is taken to add, until larger sizes have shown it.
        """
        self.sizes, self._noise_ns = sorted(samples), noise_ns
        self.durations = {size: each[0] for size, each in samples.items()}
        smallest, *larger = self.sizes
        # No size is longer than a larger one, except by a stall.
        longest = math.inf
        for size in reversed(larger):
            if self.durations[size]:
                self.durations[size] = longest = min(longest, self.durations[size])
        # Use each size's quickest trial, so that a stall is not taken for time that the size added.
        fixed = self.durations[smallest]
        added = {size: max(0.0, min(samples[size]) - fixed) for size in larger}
        slopes = [added[size] / (size - smallest) for size in larger]
        if sum(len(samples[size]) - 1 for size in larger) < OUTVOTE_A_STALL:
            slopes.append(unit_ns)
        self.overhead_ns = max(0.0, fixed - min(slopes) * smallest)
        # The least possible overhead, if jitter hides what the sizes near the smallest added.
        steepest = [max(added[size], _UNSEEN * fixed) / (size - smallest) for size in larger]
        self.least_overhead_ns = max(0.0, fixed - min(steepest, default=math.inf) * smallest)

    def at(self, size: int) -> float:
        """The duration at `size`, predicted from the nearest measured size at or below it."""
        anchor = self.sizes[bisect_right(self.sizes, size) - 1]
        exponent = self.exponent(anchor) or 1
        fixed = self.overhead_ns if len(self.sizes) > 1 else 0.0  # one size cannot show overhead
        bought = max(0.0, self.durations[anchor] - fixed)
        return self.durations[anchor] + bought * ((size / anchor) ** exponent - 1)

    def bought(self, size: int) -> float:
        return self.durations[size] - self.overhead_ns

    def growth_to(self, aim_ns: float, anchor: int) -> float:
        """The factor by which the measured size `anchor` should grow in order to last `aim_ns`."""
        duration = self.durations[anchor]
        if anchor == self.sizes[0]:
            return max(2, aim_ns / max(1, duration))
        if self.bought(anchor) <= self._noise_ns:
            return math.inf
        scale = max(0, aim_ns - self.overhead_ns) / self.bought(anchor)
        return float(scale ** (1 / (self.exponent(anchor) or 1)))

    def exponent(self, anchor: int) -> float | None:
        """The power of the size that the duration followed up to `anchor`. None until known."""
        clear = min(self.durations[self.sizes[0]], _CLEAR_OF_NOISE * self._noise_ns)
        lower = [each for each in self.sizes if 2 * each <= anchor and self.bought(each) > clear]
        slopes = [
            math.log(max(1, self.bought(anchor) / self.bought(each)), anchor / each)
            for each in lower[-OUTVOTE_A_STALL:]
        ]
        return max(1.0, median_high(slopes)) if slopes else None
