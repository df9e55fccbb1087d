"""What a read costs by itself, with nothing to wait for."""

from __future__ import annotations

from statistics import median_low
from typing import NamedTuple

from calibrate._engine.evidence import Evidence
from calibrate._engine.levels import Level
from calibrate._model.request import CONTROL, Request, Size

_SAMPLES = 15
FOR_QUARTILES = 4  # idle reads; with fewer, one stall would be the upper quartile
_LEAST_SPREAD, _MOST_SPREAD = 2, 4  # bounds on the ratio of `usual_ns` to `typical_ns`
_MATTERS = 1 / 40  # of the window; a cost below this cannot pass for a wait


class Cost(NamedTuple):
    typical_ns: float
    usual_ns: float  # the most that an undisturbed read takes
    drain_ns: float


def own_cost(evidence: Evidence, size: Size) -> Cost:
    """The read's cost at the smallest size, unless it has been seen to cost more at `size`."""
    level = evidence.levels.get(size)
    if level and len(level.idle) >= FOR_QUARTILES and has_grown(evidence, level):
        return _cost(level)
    return _cost(evidence.smallest)


def idle_read_at(evidence: Evidence, size: Size) -> Request | None:
    """An idle read, if `size` needs another: one to see if the cost grew, more to measure it."""
    level = evidence.levels.get(size) or Level()
    needed = FOR_QUARTILES if has_grown(evidence, level) else 1
    return Request(size, CONTROL, idle=True) if len(level.idle) < needed else None


def has_grown(evidence: Evidence, level: Level) -> bool:
    if level is evidence.smallest or not level.idle:
        return False
    quickest = min(each.latency_ns for each in level.idle[-_SAMPLES:])
    return quickest > max(_cost(evidence.smallest).usual_ns, _MATTERS * level.window_ns)


def _cost(level: Level) -> Cost:
    if not (idle := level.idle[-_SAMPLES:]):
        return Cost(0, 0, 0)
    reads = sorted(max(1.0, each.latency_ns) for each in idle)
    quarter, typical = len(reads) // 4, median_low(reads)
    # For log-normal reads, the quartiles' ratio squared is 2.7 standard deviations.
    spread = min(max(_LEAST_SPREAD, (reads[~quarter] / reads[quarter]) ** 2), _MOST_SPREAD)
    drain = sorted(each.seen.remaining_ns for each in idle)[quarter]
    return Cost(typical, typical * spread, drain)
