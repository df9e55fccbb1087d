"""Finds the window that will show whether the slow trials are a fault.

An innocent delay does not grow when the window does, and a fault's delay does. So the window grows
until the delay is either small beside it, or too long to be innocent.
"""

from __future__ import annotations

from statistics import median_low
from typing import NamedTuple

from calibrate._engine.claim import Claim, FixedCost
from calibrate._engine.evidence import Evidence
from calibrate._engine.judge import SLOW, Judged
from calibrate._engine.levels import OUTVOTE_A_STALL, reached_twice

CLEARLY = 1.15  # times the bar: a delay that will reach it in spite of jitter
FAR = 2  # a window must be this many times as long to tell something new

_LATEST_SLOW = 5  # slow trials, from which the delay is estimated
_LATEST_CONTROLS = 10
_OVER_THE_CONTROLS = 1.3  # a bar that the controls often reach could never convict
_SPARE_TIME = 1 / 8  # the share of the time limit that a run may take in a longer window
_SAME_WINDOW = 1.6  # windows within this factor tell much the same


class Suspicion(NamedTuple):
    slowest: Judged  # of the latest slow trials
    delay_ns: float  # the typical delay at that trial's size and position


def suspicion_of(evidence: Evidence) -> Suspicion | None:
    latest = [each for each in evidence.slow[-_LATEST_SLOW:] if _can_be_repeated(evidence, each)]
    if not latest:
        return None
    window = latest[-1].request.window_ns
    alike = [
        t for t in latest if window / _SAME_WINDOW <= t.request.window_ns <= _SAME_WINDOW * window
    ]
    slowest = max(alike, key=lambda each: each.figures.net_ns)
    where = slowest.request.size, slowest.request.position
    there = [t.figures.net_ns for t in alike if (t.request.size, t.request.position) == where]
    return Suspicion(slowest, max(1.0, median_low(there)))


def _can_be_repeated(evidence: Evidence, trial: Judged) -> bool:
    """Whether its size still gives such a window. It will not if the device has sped up."""
    asked = trial.request
    return not evidence.limits.sized or FAR * evidence.window_at(asked.size) >= asked.window_ns


def above_the_controls(evidence: Evidence) -> float:
    """A delay safely above any that the latest controls have reached more than once."""
    delays = [each.figures.net_ns for each in evidence.compared_controls(_LATEST_CONTROLS)]
    return _OVER_THE_CONTROLS * reached_twice(delays)


def least_bar(slow: Judged, noise_ns: float) -> float:
    """The shortest delay that neither the work itself nor the host can account for."""
    return max(slow.figures.innocent_ns, noise_ns)


def deciding_window(
    claim: Claim, evidence: Evidence, suspicion: Suspicion | None, long_enough_ns: float = 0
) -> float:
    """The shortest window that would dwarf the delay, or lift a growing delay over the bar.

    `long_enough_ns` is a window that dwarfed this host's delays in an earlier run.
    """
    if not suspicion or len(evidence.slow) < 2:
        return 0.0
    convicting = _convicting_window(evidence, suspicion)
    further = FAR * suspicion.slowest.request.window_ns
    latest = [each.standing == SLOW for each in evidence.subjects[-OUTVOTE_A_STALL:]]
    if claim.fixed_cost is FixedCost.A_FAULT:
        # Here a longer window could hide the fault, so it is tried only while the delay keeps up.
        return max(convicting, further) * any(latest[-1:])
    # A share just over the tolerance would otherwise creep up in many small steps.
    keeps_up = sum(latest) == OUTVOTE_A_STALL
    # Each broken run costs many trials, so while time is plentiful the window goes well ahead.
    ahead = max(further * (evidence.tally.attempt > 2), long_enough_ns)
    affordable = _SPARE_TIME * evidence.limits.time_limit_ns / evidence.tally.needed
    dwarfing = max(_dwarfing_window(evidence), further * keeps_up, min(ahead, affordable))
    return min(convicting, dwarfing)


def _convicting_window(evidence: Evidence, suspicion: Suspicion) -> float:
    slowest, delay = suspicion.slowest, suspicion.delay_ns
    bar = CLEARLY * least_bar(slowest, above_the_controls(evidence))
    window = slowest.request.window_ns or slowest.figures.window_ns
    # What a delay leaves of its window, up to the overhead, stays the same at any size.
    fixed = max(0.0, min(evidence.overhead_ns, window - delay)) * evidence.limits.sized
    return fixed + (window - fixed) * bar / delay


def _dwarfing_window(evidence: Evidence) -> float:
    """A window that dwarfs the delays seen at least twice, so that one stall cannot lengthen it."""
    tolerated = evidence.subjects[-1].request.tolerance_ns if evidence.subjects else 0
    windows = [
        figures.net_ns * max(evidence.limits.dwarfing, figures.window_ns / figures.tolerance_ns)
        for figures in (each.figures for each in evidence.slow)
        if figures.net_ns > tolerated and figures.tolerance_ns
    ]
    return reached_twice(windows)
