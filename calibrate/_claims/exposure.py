"""A control that is quicker than its subject gives the host less time to stall it.

So it also sleeps for as long as an innocent subject takes, and that sleep's lateness is its delay.
"""

from __future__ import annotations

from collections.abc import Callable
from statistics import median
from typing import Any

from calibrate._engine.evidence import Evidence
from calibrate._model.request import Request
from calibrate._model.units import US

_SAMPLES = 15
_TIMER_JITTER_NS = 500 * US  # any sleep may end this late


def sleep_to_match(evidence: Evidence, subject: Request, exposed: Callable[[Any], int]) -> int:
    """`exposed` gives the time for which one measurement's suspect ran."""
    innocent = [
        exposed(each.seen)
        for each in evidence.level.subjects[-_SAMPLES:]
        if each.figures.delay_ns < subject.bar_ns and not each.figures.to_the_end
    ]
    typical = round(median(innocent or [0]))
    return typical if typical > _TIMER_JITTER_NS else 0


def lateness(overslept_ns: int) -> int:
    return max(0, overslept_ns - _TIMER_JITTER_NS)
