"""What a check has learnt of the device, for its report and for the next run's profile."""

from __future__ import annotations

import math

import numpy as np

from calibrate._engine import ladder, last_fault
from calibrate._engine.claim import Claim
from calibrate._engine.evidence import Evidence
from calibrate._engine.levels import OUTVOTE_A_STALL
from calibrate._model.limits import Calibration
from calibrate._support.times import US

_SAMPLES_DIFFER = 3  # the factor by which single samples of an unchanged device can differ
_NEGLIGIBLE_NS = 10 * US


def agrees(one_ns: float, other_ns: float) -> bool:
    """Whether two samples are close enough to come from an unchanged device, or not to matter."""
    low, high = sorted((one_ns, other_ns))
    return high <= _SAMPLES_DIFFER * low + _NEGLIGIBLE_NS


def calibration(claim: Claim, evidence: Evidence) -> Calibration | None:
    """Where the next run should start, if this one got far enough to know."""
    if not evidence.smallest.trials:
        return None
    # Store the cheapest adequate size. If slow trials drove this run higher, they must recur first.
    levels, bounds = evidence.measured, ladder.bounds_of(claim, evidence)
    levels = {size: level for size, level in levels.items() if size <= evidence.limits.largest}
    enough = [size for size, level in levels.items() if level.window_ns >= bounds.least_ns]
    size = min(enough, key=evidence.work_at, default=max(levels))
    if len(size) > 1:  # with several knobs, store the top, since the search for it is slow
        size = ladder.longest_setting(evidence, bounds)
    idle, latency = evidence.idle_latency_ns, latency_of(evidence, passed=True)
    windows = levels[size].window_ns, evidence.smallest.window_ns
    found = _long_enough_ns(evidence), last_fault.found_in(evidence)
    return Calibration(size, *windows, idle, latency or idle, *line(evidence), *found)


def _long_enough_ns(evidence: Evidence) -> float | None:
    """A window that dwarfs the run's delays, if the run was completed after slow trials.

    It follows from the delays, and not from the window that was used, so that it can shrink.
    """
    if not (evidence.slow and evidence.tally.acquits):
        return None
    return evidence.limits.dwarfing * max(each.figures.net_ns for each in evidence.tally.run)


def has_news(now: Calibration, stored: Calibration) -> bool:
    return (now.fault, now.long_enough_ns) != (stored.fault, stored.long_enough_ns)


def latency_of(evidence: Evidence, *, passed: bool) -> float | None:
    if passed and evidence.tally.run:
        return evidence.clean_latency_ns
    return evidence.idle_latency_ns if evidence.smallest.idle or evidence.smallest.trials else None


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
    smallest, set_up = evidence.limits.smallest, evidence.smallest.set_up_ns
    # A stall can spoil one trial of short work, but hardly one of long work.
    levels = {
        size: level
        for size, level in evidence.measured.items()
        if size == smallest or len(level.trials) >= OUTVOTE_A_STALL or level.subjects
    }
    if len(smallest) > 1 or len(levels) < 2:
        return None, None
    took = np.array([max(0, v.set_up_ns - set_up) + v.window_ns for v in levels.values()])
    # Jitter is proportional, so the error to minimise is the relative one.
    weights = np.sqrt([len(v.trials) for v in levels.values()]) / np.maximum(took, _NEGLIGIBLE_NS)
    knob = np.array([size[0] - smallest[0] for size in levels], dtype=float)
    slope, at_smallest = np.polyfit(knob / knob.max(), took, 1, w=weights)
    per_task = max(0.0, float(slope / knob.max()))
    return per_task, max(0.0, float(at_smallest) - per_task * smallest[0])
