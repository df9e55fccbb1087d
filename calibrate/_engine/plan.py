"""Chooses the next trials. A profile may shorten the way to a window, but never picks one."""

from __future__ import annotations

import math
from dataclasses import replace
from statistics import median

from calibrate._engine import causes, search, sizing
from calibrate._engine import constants as c
from calibrate._engine.claim import VOID, Claim
from calibrate._engine.classify import STALLED
from calibrate._engine.decide import conclude
from calibrate._engine.diagnose import LAUNCH_BLOCKED
from calibrate._engine.estimate import Level
from calibrate._engine.fit import agrees
from calibrate._engine.weigh import Evidence, weigh
from calibrate._model.limits import Calibration, Limits
from calibrate._model.observation import (
    BASELINE,
    CALIBRATION,
    CONTROL,
    EVIDENCE,
    WARM_UP,
    History,
    Request,
)

_GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples cover an interval evenly, however few


def plan(
    history: History, claim: Claim, limits: Limits, profile: Calibration | None
) -> list[Request]:
    """The next trials. Weighing the whole history after each would cost the square of their number.

    A slow read cancels those after it, and so do two that tell nothing.
    """
    evidence = weigh(history, claim, limits)
    if baseline := _baseline(evidence, profile):
        return baseline
    if isinstance(finding := conclude(evidence), Request):
        return [finding]
    if controls := _controls(evidence):
        return controls
    at_limit = False
    if not limits.gated and not _is_holding(evidence):
        least = max(evidence.least_window_ns, _called_for(evidence))
        choose = sizing.next_size if len(limits.smallest) == 1 else search.next_size
        if size := choose(evidence, least, profile):
            return [_sizing_trial(evidence, size)]
        at_limit = evidence.level.window_ns < least
    if limits.calibrate_only:
        return [Request(evidence.last.size, CALIBRATION, at_limit=at_limit)]
    missing = evidence.needed - evidence.run_length - 2 * bool(claim.proof_window_ns)
    ahead = len(evidence.run) * min(c.MEDIAN_OF, missing / max(1, evidence.run_length))
    return [_read(evidence, step, at_limit) for step in range(max(1, round(ahead)))]


def _baseline(evidence: Evidence, profile: Calibration | None) -> list[Request]:
    """Warm up, then time the idle read and the smallest size. One of each may confirm a profile."""
    smallest, level = evidence.limits.smallest, evidence.estimate.smallest
    if evidence.last.phase not in (WARM_UP, BASELINE):
        return []
    # Lazy loading and cold caches spoil the first calls.
    if not evidence.judged:
        return [Request(smallest, WARM_UP)]
    spans = [each.seen.span_ns for each in evidence.reads]
    idle, sized = 2 * c.MEDIAN_OF - 1, c.MEDIAN_OF
    if profile and (not level.idle or agrees(level.yardstick.read_ns, profile.idle_read_ns)):
        idle = 1
    if profile and (not spans or agrees(level.window_ns, profile.smallest_window_ns)):
        sized = 1
    elif len(spans) >= c.MEDIAN_OF and not agrees(min(spans), max(spans)):
        sized = c.RECENT
    return (
        [Request(smallest, WARM_UP)] * (not profile and len(evidence.judged) < 2)
        + [Request(smallest, BASELINE, idle=True)]
        * (idle - len(level.idle))
        * evidence.claim.places_reads
        + [Request(smallest, BASELINE)] * (sized - len(spans))
    )


def _controls(evidence: Evidence) -> list[Request]:
    """Trials that may explain the slow reads, or show that nothing does."""
    bet, limits = evidence.bet, evidence.limits
    lacks_controls = bet and len(bet.controls) < c.CONTROLS_PER_READ * (len(bet.reads) + 2)
    if bet and bet.control and bet.beats_chance and lacks_controls:
        return [bet.control] * c.MEDIAN_OF
    slow = [each for each in evidence.slow if each.level is evidence.level]
    if not (slow and evidence.claim.places_reads) or limits.calibrate_only:
        return []
    # Idle reads show whether the host stalls that long, and how widely a usual read varies.
    nearly = [j for j in slow if not j.to_the_end and j.delay_ns < 2 * j.tolerated_ns]
    doubtful = sum(each.overran for each in slow) + len(nearly) + evidence.last.at_limit
    wanted = min(c.PATIENCE, limits.max_trials // c.RECENT) * min(doubtful, c.MEDIAN_OF) // 2
    # Where the kernel has told of its stalls, one it did not explain will not show in a few reads.
    if slow[-1].seen.queued_ns is not None and not evidence.last.at_limit:
        wanted = 0
    if (missing := wanted - len(evidence.estimate.smallest.idle)) > 0:
        idle = Request(limits.smallest, CONTROL, idle=True, reads=c.READS)
        return [idle] * min(missing, c.MEDIAN_OF)
    finding = causes.own_cost(evidence) if len(slow) >= c.MEDIAN_OF else None
    return [finding] if isinstance(finding, Request) else []


def _is_holding(evidence: Evidence) -> bool:
    """Reads are held at this size, so another would only dilute or repeat them."""
    last = evidence.reads[-1]
    held = evidence.bet and last in evidence.bet.held and not last.request.at_limit
    return bool(held) and evidence.level.span_ns <= evidence.limits.max_window_ns


def _called_for(evidence: Evidence) -> float:
    """The window that the reads so far need, beyond the least."""
    levels = evidence.estimate.sizes.values()
    wanted = 0.0 if evidence.limits.calibrate_only else max(_outgrows(evidence, v) for v in levels)
    # With few trials left, only a window that dwarfs every delay so far can end the check in time.
    if len(evidence.judged) + c.MEDIAN_OF * evidence.needed > evidence.limits.max_trials:
        longest = max((each.delay_ns for each in evidence.slow), default=0)
        wanted = max(wanted, min(c.MEDIAN_OF * evidence.limits.margin * longest, c.LONG / 2))
    closing = evidence.run_length >= evidence.needed - 2
    return max(wanted, closing * evidence.claim.proof_window_ns)


def _outgrows(evidence: Evidence, level: Level) -> float:
    """A window that makes this level's delays either small beside it, or too long for innocence."""
    here = [each for each in evidence.slow if each.level is level]
    slow = here[-c.MEDIAN_OF :]
    if len(slow) == c.MEDIAN_OF:
        delay, innocent = median(each.delay_ns for each in slow), evidence.estimate.innocent_ns
        if len(here) > 2 * c.RECENT:  # a fault that comes only now and then needs a longer delay
            innocent = max(innocent, c.LONG / 4)
        if delay >= innocent and not slow[-1].overran:
            return 0.0
        short = delay / slow[-1].tolerated_ns * (1 if slow[-1].to_the_end else c.OVERRUN)
        long = max(innocent / delay, innocent / max(1, level.window_ns)) * c.ALIKE / c.HEADROOM
        if slow[-1].overran or level.yardstick.usual_read_ns > slow[-1].tolerated_ns:
            short = max(short, delay * evidence.limits.margin / max(1, level.window_ns))
        return level.window_ns * max(c.ALIKE, min(short, long))
    tried = [j for j in evidence.reads if j.level is level and j.request.phase == EVIDENCE]
    missed = [each for each in tried if each.standing == VOID]
    if len(missed) > 2 * (len(tried) - len(missed)) + c.RECENT:
        late = median(each.seen.overslept_ns for each in missed)
        return max(2 * level.window_ns, c.OVERHEAD_MULTIPLE * late)
    return 0.0


def _sizing_trial(evidence: Evidence, size: tuple[int, ...]) -> Request:
    level, request = evidence.level, Request(size, CALIBRATION)
    growing = size > evidence.last.size and level.window_ns > 2 * level.yardstick.overhead_ns
    if growing and evidence.slow:
        expected = c.HEADROOM * max(evidence.least_window_ns, _called_for(evidence))
        read = _read(evidence, 0, at_limit=False)
        return replace(read, size=size, phase=CALIBRATION, window_ns=round(expected))
    return request


def _read(evidence: Evidence, step: int, at_limit: bool) -> Request:
    position, slow = _position(evidence, step, at_limit), evidence.slow
    request = Request(
        evidence.last.size,
        EVIDENCE,
        lead_ns=_lead(evidence, position),
        position=position,
        reads=c.READS + c.MOST_CLEAN,  # the last few come too late
        window_ns=round(evidence.level.window_ns),
        at_limit=at_limit,
        stack_after_ns=round(slow[-1].seen.read_ns / 2) if slow else 0,
    )
    return _gated(evidence, request) if evidence.limits.gated else request


def _position(evidence: Evidence, step: int, at_limit: bool) -> float:
    """Reads are spread evenly, but first go back to where one was slow."""
    last_slow = evidence.slow[-1] if evidence.slow else None
    since = [
        each
        for each in evidence.reads
        if each.request.phase == EVIDENCE
        and each.observation.number > (last_slow.observation.number if last_slow else 0)
        and each.outcome != STALLED  # a stalled read is made again
    ]
    turn = len(since) + step
    if last_slow and not turn and at_limit and not last_slow.to_the_end:
        return 0.0 if last_slow.request.position else 1 - c.QUEUEING_SHARE  # to see the trend
    if last_slow and max(evidence.run_length, turn) < c.FOLLOW_UP * evidence.limits.trials:
        # The start of the window has the most room, so a wait there convicts soonest.
        return 0.0 if turn % 2 else last_slow.request.position
    at_once = evidence.claim.reads_at_once and turn % c.MEDIAN_OF == 0
    return 0.0 if at_once or not turn else 1 - turn * _GOLDEN % 1


def _lead(evidence: Evidence, position: float) -> int:
    claim, costs = evidence.claim, evidence.level.yardstick
    if not claim.places_reads or (claim.reads_at_once and not position):
        return 0
    window, overhead = costs.window_ns, costs.overhead_ns
    if evidence.limits.gated:  # time to start, and to take whatever a read may wait for
        return round(evidence.estimate.smallest.span_ns)
    earliest, latest = max(overhead, window / c.PATIENCE), c.SPREAD * window
    if overhead * c.MEDIAN_OF > window:  # a late start may fill most of it
        earliest, latest = 0.0, (1 + c.SPREAD) / 2 * window
    room = window - c.MEDIAN_OF * costs.read_ns - c.ALIKE * costs.contention_ns
    # Where room is short, it matters more that the work has started.
    started = min(c.HEADROOM * earliest, window - c.USUAL_READ * costs.read_ns)
    latest = max(0.0, started, min(latest, room))
    return round(min(earliest, latest) * (1 - position) + latest * position)


def _gated(evidence: Evidence, request: Request) -> Request:
    """A gate's window is ours to choose. Each slow read gets a later deadline than it took."""
    unheld, claim = evidence.estimate.smallest, evidence.claim
    hold = claim.shortest_window_ns + 2 * (unheld.yardstick.usual_read_ns + unheld.longest_ns)
    if evidence.run_length >= evidence.needed - 2:
        hold += claim.proof_window_ns
    if longest := max((j.seen.read_ns for j in evidence.slow if j.request.hold_ns), default=0):
        hold = max(hold + c.LONG, c.ALIKE * longest)
    patience = c.LONG if evidence.reads[-1].outcome == LAUNCH_BLOCKED else c.TIME_SLICE
    launch_hold = patience + c.MEDIAN_OF * evidence.estimate.set_up_ns
    return replace(request, hold_ns=round(hold), launch_hold_ns=round(launch_hold))
