"""The window at each size, and what things cost when nothing waits."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import median, median_low

from calibrate._engine import constants as c
from calibrate._engine.claim import SLOW, Claim, Yardstick
from calibrate._model.limits import Limits
from calibrate._model.observation import (
    CONTROL,
    DIAGNOSIS,
    WARM_UP,
    History,
    Observation,
    Request,
    Size,
)


@dataclass(frozen=True, eq=False)
class Level:
    """The trials of one size, or of one deadline of a gate."""

    trials: Sequence[Observation]
    idle: Sequence[Observation]
    yardstick: Yardstick
    longest_ns: float  # the window on the slowest rank; the yardstick's is the fastest rank's
    span_ns: float  # the longest that the work can have run, its launch included
    queueing_ns: float  # how much of the window is no work, but its waiting for a core
    follows: bool  # slow reads that end early take a share of the time left

    @property
    def window_ns(self) -> float:
        return self.yardstick.window_ns


@dataclass(frozen=True)
class Estimate:
    claim: Claim
    levels: dict[tuple[Size, int], Level]
    smallest: Level
    set_up_ns: float  # the smallest size's launch, which is mostly the caller's own
    stall_ns: float  # a delay that idle reads have suffered more than once
    innocent_ns: float

    def of(self, request: Request) -> Level:
        return self.levels.get((request.size, request.hold_ns), self.smallest)

    @property
    def sizes(self) -> dict[Size, Level]:
        ordered = sorted(self.levels.items(), key=lambda item: item[0])
        return {size: level for (size, hold), level in ordered if level.trials and not hold}


def estimate(history: History, claim: Claim, limits: Limits) -> Estimate:
    groups: dict[tuple[Size, int], tuple[list[Observation], list[Observation]]]
    groups = defaultdict(lambda: ([], []))
    for each in history:
        if each.request.phase not in (WARM_UP, DIAGNOSIS):
            groups[each.request.size, each.request.hold_ns][each.request.idle].append(each)
    trials, idle = groups[limits.smallest, 0]
    set_up = launch_ns(trials)
    base, stall = _baseline(claim, limits, (*trials,), (*idle,))
    levels = {}
    for (size, hold), (at_size, idle_at_size) in groups.items():
        yardstick = base
        if has_grown(idle_at_size, base) and len(idle_at_size) >= c.MEDIAN_OF:
            yardstick = _with_costs(yardstick, idle_at_size)
        levels[size, hold] = _level(claim, (*at_size,), (*idle_at_size,), yardstick, set_up)
    # Without the run-queue time, a few time slices cannot be told from a fault.
    blind = any(each.by_rank[0].queued_ns is None for each in history[-1:])
    innocent = max(claim.innocent_ns, blind * c.MEDIAN_OF * c.TIME_SLICE)
    return Estimate(claim, levels, levels[limits.smallest, 0], set_up, stall, innocent)


@lru_cache(maxsize=1)
def _baseline(
    claim: Claim, limits: Limits, trials: History, idle: History
) -> tuple[Yardstick, float]:
    """The costs at the smallest size, and the stall that its idle reads show."""
    base = _with_costs(Yardstick(limits.margin, limits.sized), idle or trials)
    least_delay = median([_delay(claim, each, base) for each in trials] or [0])
    stalls = sorted([0, 0, *(_delay(claim, each, base) for each in idle)])
    overhead = _overhead(claim, trials, base)
    return base._replace(overhead_ns=overhead, least_delay_ns=least_delay), stalls[-2]


def launch_ns(trials: Sequence[Observation]) -> float:
    return median([max(m.launch_ns for m in o.by_rank) for o in trials[-c.RECENT :]] or [0])


def has_grown(idle: Sequence[Observation], base: Yardstick) -> bool:
    """Whether the read itself costs more at this size."""
    return bool(idle) and min(each.read_ns for each in idle) > base.usual_read_ns


def _delay(claim: Claim, observation: Observation, yardstick: Yardstick) -> float:
    return max(claim.figures(seen, yardstick).delay_ns for seen in observation.by_rank)


def _with_costs(yardstick: Yardstick, idle: Sequence[Observation]) -> Yardstick:
    if not idle:
        return yardstick
    reads = sorted(max(1, each.read_ns) for each in idle)
    quarter, typical = len(reads) // 4, median_low(reads)
    # For log-normal reads, the quartiles' ratio squared is 2.7 standard deviations.
    spread = min(max(c.USUAL_READ, (reads[~quarter] / reads[quarter]) ** 2), c.USUAL_READ**2)
    drain = median_low(max(m.remaining_ns for m in o.by_rank) for o in idle) * idle[0].request.idle
    return yardstick._replace(read_ns=typical, usual_read_ns=typical * spread, drain_ns=drain)


def _windows(claim: Claim, trials: Sequence[Observation], costs: Yardstick) -> tuple[float, float]:
    """On the fastest rank and on the slowest; 0 if the work was never seen running."""
    seen = [each for each in trials[-c.MEDIAN_OF * c.RECENT :] if each.overlapped]
    # After a quick read, work that has ended may have done so in a stall of ours.
    timed = [
        each
        for each in seen
        if any(m.pending_after or m.read_ns > costs.usual_read_ns for m in each.by_rank)
    ]
    windows = [[claim.window(m, costs) for m in o.by_rank] for o in (timed or seen)[-c.RECENT :]]
    if not windows:
        return 0, 0
    # The other trials still show how long it cannot have been, which no stall can fake.
    set_up, typical = min(o.by_rank[0].launch_ns for o in trials), median_low(map(min, windows))
    for each in (each for each in trials[-c.RECENT :] if timed and each not in timed):
        ends = [m.span_ns if m.pending_before else m.launch_ns + m.lead_ns for m in each.by_rank]
        windows += [[max(ends) - set_up]] * (0 < max(ends) - set_up < typical)
    return median_low(map(min, windows)), median_low(map(max, windows))


def _overhead(claim: Claim, trials: Sequence[Observation], base: Yardstick) -> float:
    overhead = _windows(claim, trials, base)[0]
    # Load that arrives after the baseline shows only in the latest controls.
    controls = [each for each in trials if each.request.phase == CONTROL][-c.MEDIAN_OF :]
    if len(controls) == c.MEDIAN_OF:
        overhead = max(overhead, min(_windows(claim, [each], base)[0] for each in controls))
    return overhead


@lru_cache(maxsize=64)  # most levels gain nothing from one trial to the next
def _level(
    claim: Claim, trials: History, idle: History, yardstick: Yardstick, set_up_ns: float
) -> Level:
    window, longest = _windows(claim, trials, yardstick)
    took = sorted(
        max(m.read_ns - (m.queued_ns or 0) - m.doubt_ns for m in o.by_rank) for o in trials
    ) or [0]
    yardstick = yardstick._replace(window_ns=window, frequent_ns=took[~(len(took) // 5)])
    spans = [max(m.span_ns for m in o.by_rank) for o in trials[-c.RECENT :]]
    span = max(median_low(spans or [0]) - set_up_ns, window, 1.0)
    contention, follows = _trend(claim, trials, yardstick)
    yardstick = yardstick._replace(contention_ns=contention)
    queueing = _queueing(claim, trials, yardstick)
    return Level(trials, idle, yardstick, longest, span, queueing, follows)


def _queueing(claim: Claim, trials: Sequence[Observation], yardstick: Yardstick) -> float:
    """The work is in every trial, so it is at most what the shortest ones took."""
    if len(trials) <= c.MEDIAN_OF or yardstick.window_ns > c.LONG / 2:
        return 0.0
    seen = [each.by_rank[0] for each in trials]
    # A successor runs during its launch too. What comes before a call is only set-up.
    ends = [(m.launch_ns * claim.places_reads + claim.window(m, yardstick), m) for m in seen]
    timed = [end for end, m in ends if m.pending_before and m.pending_after]
    bounds = sorted(timed + [end for end, m in ends if not m.pending_before])
    if len(timed) < c.MEDIAN_OF or len(bounds) < c.RECENT:
        return 0.0
    queueing = median_low(timed) - bounds[max(1, len(bounds) // 10)]  # the shortest may be jitter
    return queueing if queueing > c.QUEUEING_SHARE * yardstick.window_ns else 0.0


def _trend(claim: Claim, trials: Sequence[Observation], yardstick: Yardstick) -> tuple[float, bool]:
    """Where the window cannot grow, a later read stands in for a smaller window.

    Gives the delay if it is the same early and late, and whether it shrinks with the time left.
    """
    slow = [
        (seen.lead_ns, figures.delay_ns)
        for each in trials
        if each.request.at_limit
        for seen in [max(each.by_rank, key=lambda m: claim.figures(m, yardstick).delay_ns)]
        for figures in [claim.figures(seen, yardstick)]
        if figures.standing == SLOW and not figures.to_the_end
    ]
    first = min(slow, default=(0, 0))[0]
    room = yardstick.window_ns - first
    early = sorted(delay for lead, delay in slow if lead - first < room / c.OVERHEAD_MULTIPLE)
    late = sorted(delay for lead, delay in slow if lead - first > room / c.MEDIAN_OF)
    if min(len(early), len(late)) <= c.MEDIAN_OF:
        return 0.0, False
    if median(early) <= c.ALIKE * median(late):
        return c.ALIKE * median(early), False
    apart = early[len(early) // 4] >= c.ALIKE * late[~(len(late) // 4)]
    return 0.0, apart and yardstick.window_ns >= c.LONG / 2
