"""What a read costs by itself, with nothing to wait for."""

from __future__ import annotations

from functools import lru_cache
from statistics import median_low
from typing import NamedTuple

from calibrate._engine.evidence import Evidence
from calibrate._engine.judge import Judged
from calibrate._engine.levels import OUTVOTE_A_STALL, Level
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
    level = evidence.levels.get(size)
    if level and len(level.idle) >= OUTVOTE_A_STALL and has_grown(evidence, level):
        return _cost(level, len(level.idle))
    return _cost(evidence.smallest, len(evidence.smallest.idle))


def is_known(evidence: Evidence) -> bool:
    """One idle read shows that the cost has not grown. It takes more to say how much it has."""
    idle = evidence.level.idle
    return len(idle) >= OUTVOTE_A_STALL or (bool(idle) and not has_grown(evidence, evidence.level))


def is_far_over_own_cost(evidence: Evidence) -> bool:
    """Whether the last slow read was, so that more idle reads could not explain it."""
    slow = evidence.slow[-1]
    idle = evidence.levels[slow.request.size].idle
    return bool(idle) and slow.seen.read_ns > _MOST_SPREAD * idle[-1].latency_ns


def beyond_own_cost(evidence: Evidence) -> list[Judged]:
    """The slow reads, without those that the cost at their size has since explained."""
    sizes = {each.request.size for each in evidence.slow}
    usual = {size: own_cost(evidence, size).usual_ns for size in sizes}
    return [each for each in evidence.slow if each.seen.read_ns > usual[each.request.size]]


def has_grown(evidence: Evidence, level: Level) -> bool:
    if level is evidence.smallest:
        return False
    base = own_cost(evidence, evidence.limits.smallest)
    quickest = min(each.latency_ns for each in level.idle[-_SAMPLES:])
    return quickest > max(base.usual_ns, _MATTERS * level.window_ns)


@lru_cache(maxsize=4)  # it is asked for several times a trial
def _cost(level: Level, count: int) -> Cost:
    """By the latest of the level's first `count` idle reads."""
    if not (idle := level.idle[max(0, count - _SAMPLES) : count]):
        return Cost(0, 0, 0)
    reads = sorted(max(1.0, each.latency_ns) for each in idle)
    quarter, typical = len(reads) // 4, median_low(reads)
    # For log-normal reads, the quartiles' ratio squared is 2.7 standard deviations.
    spread = min(max(_LEAST_SPREAD, (reads[~quarter] / reads[quarter]) ** 2), _MOST_SPREAD)
    drain = sorted(each.seen.remaining_ns for each in idle)[quarter]
    return Cost(typical, typical * spread, drain)
