"""What a read costs by itself, with nothing to wait for."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import median_low
from typing import NamedTuple

from calibrate._engine.evidence import Evidence
from calibrate._engine.judge import Judged
from calibrate._engine.levels import OUTVOTE_A_STALL
from calibrate._model.request import Size

_SAMPLES = 15
_LEAST_SPREAD, _MOST_SPREAD = 2, 4  # of the usual read over the typical one
_MATTERS = 1 / 40  # of the window; a cost below this cannot pass for a wait


class Cost(NamedTuple):
    typical_ns: float
    usual_ns: float  # the most that an undisturbed read takes
    drain_ns: float


def own_cost(evidence: Evidence, size: Size) -> Cost:
    """The smallest size's, unless the read has been seen to cost more at this one."""
    base = _cost(evidence.smallest.idle[-_SAMPLES:])
    level = evidence.levels.get(size)
    if level and len(level.idle) >= OUTVOTE_A_STALL and _has_grown(evidence, size, base):
        return _cost(level.idle[-_SAMPLES:])
    return base


def is_known(evidence: Evidence, size: Size) -> bool:
    """One idle read shows that the cost has not grown. It takes more to say how much it has."""
    idle = evidence.levels[size].idle
    base = _cost(evidence.smallest.idle[-_SAMPLES:])
    return len(idle) >= OUTVOTE_A_STALL or (bool(idle) and not _has_grown(evidence, size, base))


def beyond_own_cost(evidence: Evidence) -> list[Judged]:
    """The slow reads, without those that the cost at their size has since explained."""
    sizes = {each.request.size for each in evidence.slow}
    usual = {size: own_cost(evidence, size).usual_ns for size in sizes}
    return [each for each in evidence.slow if each.seen.read_ns > usual[each.request.size]]


def _has_grown(evidence: Evidence, size: Size, base: Cost) -> bool:
    level = evidence.levels[size]
    quickest = min(map(_latency, level.idle[-_SAMPLES:]))
    return quickest > max(base.usual_ns, _MATTERS * level.window_ns)


def _cost(idle: Sequence[Judged]) -> Cost:
    if not idle:
        return Cost(0, 0, 0)
    reads = sorted(map(_latency, idle))
    quarter, typical = len(reads) // 4, median_low(reads)
    # For log-normal reads, the quartiles' ratio squared is 2.7 standard deviations.
    spread = min(max(_LEAST_SPREAD, (reads[~quarter] / reads[quarter]) ** 2), _MOST_SPREAD)
    drain = sorted(each.seen.remaining_ns for each in idle)[quarter]
    return Cost(typical, typical * spread, drain)


def _latency(trial: Judged) -> float:
    return max(1.0, *(each.latency_ns for each in trial.figures_by_rank))
