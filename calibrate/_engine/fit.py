"""What a check has learnt of the device, for its report and for the next run's profile."""

from __future__ import annotations

import math
from statistics import median

import numpy as np

from calibrate._engine import constants as c
from calibrate._engine.estimate import launch_ns
from calibrate._engine.weigh import Evidence
from calibrate._model.limits import Calibration


def agrees(one_ns: float, other_ns: float) -> bool:
    """Whether single samples of an unchanged device could differ so, or too little to matter."""
    low, high = sorted((one_ns, other_ns))
    return high <= c.MEDIAN_OF * low + c.SHORTEST_WINDOW / c.PATIENCE


def calibration(evidence: Evidence) -> Calibration | None:
    """Where the next run should start, if this one got far enough to know."""
    found, sizes = evidence.estimate, evidence.estimate.sizes
    if not sizes:
        return None
    # Not the last size: the slow reads that drove this run there must be seen again.
    enough = [s for s in sizes if sizes[s].window_ns >= evidence.least_window_ns]
    tested = [s for s in enough if len(sizes[s].trials) >= c.MEDIAN_OF] or enough
    size = min(tested, key=lambda s: sizes[s].span_ns, default=evidence.last.size)
    idle = found.smallest.yardstick.read_ns
    latency = read_latency(evidence, passed=True) or idle
    window = sizes[size].window_ns
    return Calibration(size, window, found.smallest.window_ns, idle, latency, *line(evidence))


def read_latency(evidence: Evidence, *, passed: bool) -> float | None:
    if passed and evidence.run and not evidence.claim.reads_at_once:
        return max(1.0, median(each.observation.read_ns for each in evidence.run))
    smallest = evidence.estimate.smallest
    return smallest.yardstick.read_ns if smallest.idle or smallest.trials else None


def has_drifted(now: Calibration, stored: Calibration) -> bool:
    """Whether the profile describes another device than this run found."""
    scale = math.prod(stored.size) / math.prod(now.size)
    if len(now.size) == 1 and now.per_task_ns is not None and now.overhead_ns is not None:
        expected = now.overhead_ns + now.per_task_ns * stored.size[0]
        scale = min(scale, expected / max(1, now.window_ns), key=lambda each: abs(each - 1))
    same_window = 1 / 2 <= scale * now.window_ns / max(1, stored.window_ns) <= 2
    return not (same_window and agrees(now.idle_read_ns, stored.idle_read_ns))


def line(evidence: Evidence) -> tuple[float | None, float | None]:
    """`(per_task, overhead)` of the work's duration, where one knob was varied."""
    found, smallest = evidence.estimate, evidence.limits.smallest
    sizes = {s: v for s, v in found.sizes.items() if s == smallest or len(v.trials) >= c.MEDIAN_OF}
    if len(smallest) > 1 or len(sizes) < 2:
        return None, None
    levels = sizes.values()
    took = np.array([max(0, launch_ns(v.trials) - found.set_up_ns) + v.window_ns for v in levels])
    # Jitter is proportional, so the error to minimise is the relative one.
    floor = c.SHORTEST_WINDOW / c.PATIENCE
    weights = np.sqrt([len(level.trials) for level in levels]) / np.maximum(took, floor)
    knob = np.array([size[0] - smallest[0] for size in sizes], dtype=float)
    slope, at_smallest = np.polyfit(knob / knob[-1], took, 1, w=weights)
    per_task = max(0.0, float(slope / knob[-1]))
    return per_task, max(0.0, float(at_smallest) - per_task * smallest[0])
