"""What one trial says about the claim: clean, slow or void, and why."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from calibrate._engine import constants as c
from calibrate._engine.claim import CLEAN, SLOW, VOID, Claim, Figures
from calibrate._engine.estimate import Estimate, Level
from calibrate._model.observation import WARM_UP, Measurement, Observation, Request

STALLED = "stalled"
_WORSE = {CLEAN: 0, VOID: 1, SLOW: 2}  # among ranks, the worst prevails


class Judged(NamedTuple):
    observation: Observation
    request: Request
    level: Level
    seen: Measurement  # on the rank that decides the standing
    standing: str
    outcome: str
    delay_ns: float
    tolerated_ns: float
    to_the_end: bool
    slow_ranks: tuple[int, ...]

    @property
    def room_ns(self) -> float:
        """The longest that a wait could have lasted, as it was known before the read."""
        return 0.0 if self.request.idle else self.level.longest_ns - self.request.lead_ns

    @property
    def overran(self) -> bool:
        return self.delay_ns > c.OVERRUN * self.level.longest_ns


def classify(observation: Observation, estimate: Estimate) -> Judged:
    return _judge(observation, estimate.claim, estimate.of(observation.request), estimate.stall_ns)


@lru_cache(maxsize=512)
def _judge(observation: Observation, claim: Claim, level: Level, stall_ns: float) -> Judged:
    request = observation.request
    by_rank = [claim.figures(seen, level.yardstick) for seen in observation.by_rank]
    if request.idle or request.phase == WARM_UP:
        outcome = "idle" if request.idle else "discarded"
        by_rank = [each._replace(standing=VOID, outcome=outcome) for each in by_rank]
    slow: tuple[int, ...] = ()
    for rank, each in enumerate(by_rank):
        if each.standing == SLOW and _host_explains(each, level.longest_ns, stall_ns):
            by_rank[rank] = each._replace(standing=VOID, outcome=STALLED)
        elif each.standing == SLOW:
            slow += (rank,)
    worst = max(by_rank, key=lambda each: (_WORSE[each.standing], each.delay_ns))
    seen = observation.by_rank[by_rank.index(worst)]
    return Judged(observation, request, level, seen, *worst[:5], slow)


def _host_explains(figures: Figures, window: float, stall: float) -> bool:
    """The one excuse for a slow read: the host is known to have stalled it.

    The kernel says so. Or idle reads stall too, and this one does not look like a wait: it
    outlasted the window, or ended early in one far longer than a stall.
    """
    delay = figures.delay_ns
    overran = c.OVERRUN * window < delay < c.SIZE_STEP * stall and window < stall
    unseen = 0 if figures.to_the_end else min(stall, figures.tolerated_ns)
    return overran or delay - max(figures.queued_ns, unseen) <= figures.tolerated_ns
