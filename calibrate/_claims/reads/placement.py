"""Where in the window a read is made.

Positions from 0 to 1 lie in the part that the size bought. Those from -1 to 0 lie before it, where
the work may not have started yet.
"""

from __future__ import annotations

import math

from calibrate._engine.evidence import Evidence
from calibrate._engine.judge import CLEAN, SLOW, Judged

AT_LAUNCH = -1.0
EARLY = 0.005  # the work has started, and nearly all of it is left to wait for
WELL_IN = 0.2  # it has started on a busy host too, and most of it is left

GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples cover an interval evenly, however few
_FOLLOW_UP = 9  # subjects after a slow one, some of which revisit its position
_NUDGE = 0.1  # of the window, which is more than most jitter
_START_UP = 1.25  # times the overhead, after which the work has started in spite of jitter
_MOSTLY_OVERHEAD = 0.7  # of the window; beyond this there is no sized part to aim at


def next_position(evidence: Evidence, slow: Judged | None, *, is_bet: bool) -> float:
    """Reads are spread evenly, but first go back to where one was slow."""
    turn = len(evidence.subjects)
    spread = (EARLY + turn * GOLDEN) % 1
    if not (slow and turn):
        return spread
    last, back = evidence.subjects[-1], slow.request.position
    if last.is_held or (is_bet and last is slow):
        return last.request.position
    if last.standing == SLOW:
        # Read sooner, since the same wait then lasts longer.
        sooner = max(EARLY, back - _NUDGE) if _begins_late(evidence) else EARLY
        return min(back, sooner)
    if is_bet:
        # A wait that begins late is longest at its very start, which jitter makes many reads miss.
        choices = (back, min(1.0, back + _NUDGE), EARLY) if back > _NUDGE else (back, EARLY)
        return choices[turn % len(choices)]
    since = sum(each.number > evidence.slow[-1].number for each in evidence.subjects[-_FOLLOW_UP:])
    return spread if since == _FOLLOW_UP else (EARLY, back, spread)[since % 3]


def _begins_late(evidence: Evidence) -> bool:
    """Whether early reads have been clean, and never slow, from the first slow read on."""
    since = evidence.trials[evidence.slow[0].number - 1 :]
    standings = {each.standing for each in since if each.request.position == EARLY}
    return CLEAN in standings and SLOW not in standings


def lead_at(evidence: Evidence, position: float, window_ns: float, room_ns: float) -> int:
    """The sleep that puts a read at `position`, with `room_ns` of the window left if possible."""
    started = _START_UP * evidence.overhead_ns
    if position < 0:
        return round((position - AT_LAUNCH) * min(started, window_ns / 2))
    if started > _MOSTLY_OVERHEAD * window_ns:
        started = 0
    # Where room is short, it matters more that the work has started.
    latest = max(started, window_ns - room_ns)
    return round(started + position * (latest - started))
