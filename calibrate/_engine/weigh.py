"""The sequential rule. Both of its error rates hold however often it is asked.

A pass needs a run of clean reads. A fault that holds one read in four lets a run of n through
with chance 0.75 ** n, and each further attempt must be longer, so the chances have a small sum.

A violation needs held reads: slow ones that have outgrown every innocent cause. It is a bet
against their being innocent, which must multiply its stake by 1 / FALSE_VIOLATION. By Ville's
inequality, no fair game ever gets that far more often than FALSE_VIOLATION.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import median

from calibrate._engine import constants as c
from calibrate._engine.claim import CLEAN, SLOW, Claim
from calibrate._engine.classify import Judged, classify
from calibrate._engine.estimate import Estimate, Level, estimate
from calibrate._model.limits import Limits
from calibrate._model.observation import CONTROL, DIAGNOSIS, EVIDENCE, WARM_UP, History, Request


@dataclass(frozen=True)
class Bet:
    """That reads are held for `bar_ns` more often than is innocent."""

    bar_ns: float
    reads: Sequence[Judged]  # those that could have been
    held: Sequence[Judged]
    controls: Sequence[Judged]  # those that had too little room to be, unless the host stalls
    control: Request | None  # one more of them, where there can be any
    beats_chance: bool
    beats_controls: bool


@dataclass(frozen=True)
class Evidence:
    claim: Claim
    limits: Limits
    estimate: Estimate
    judged: Sequence[Judged]  # every trial
    reads: Sequence[Judged]  # those that may count for the claim or against it
    slow: Sequence[Judged]
    run: Sequence[Judged]  # the clean reads since the last slow one, in windows long enough
    run_length: float
    needed: int
    least_window_ns: float
    bet: Bet | None  # the best one, once a read has been held

    @property
    def last(self) -> Request:
        return self.reads[-1].request if self.reads else Request(self.limits.smallest, WARM_UP)

    @property
    def level(self) -> Level:
        return self.estimate.of(self.last)

    @property
    def here(self) -> list[Judged]:
        level = self.level
        return [each for each in self.reads if each.level is level]

    @property
    def acquits(self) -> bool:
        proof = self.claim.proof_window_ns
        proven = [j for j in self.run if j.level.window_ns >= proof or j.request.at_limit]
        return self.run_length >= self.needed and (not proof or len(proven) > 1)

    @property
    def convicts(self) -> bool:
        return bool(self.bet and self.bet.beats_chance and self.bet.beats_controls)


@lru_cache(maxsize=1)  # `decide` and `plan` both ask
def weigh(history: History, claim: Claim, limits: Limits) -> Evidence:
    found = estimate(history, claim, limits)
    judged = [classify(each, found) for each in history]
    apart = (WARM_UP, CONTROL, DIAGNOSIS)
    reads = [each for each in judged if not (each.request.idle or each.request.phase in apart)]
    # In a window too short to sleep in, a thread's wake-up is enough to make a read slow.
    slow = [
        each
        for each in reads
        if each.standing == SLOW
        and (each.request.phase == EVIDENCE or each.level.window_ns >= c.SHORTEST_WINDOW)
    ]
    since = slow[-1].observation.number if slow else 0
    clean = [j for j in reads if j.standing == CLEAN and j.request.phase == EVIDENCE]
    clean = [each for each in clean if each.observation.number > since]
    least = _least_window(found, limits, clean, history) if limits.sized else 0.0
    run = [each for each in clean if each.level.window_ns >= least or each.request.at_limit]
    length = sum(
        min(max(1, each.seen.reads / c.READS * c.MOST_CLEAN), c.MOST_CLEAN) for each in run
    )
    needed = _needed(limits.trials, slow, run)
    bet = _best_bet(found, limits, judged, reads) if slow else None
    return Evidence(claim, limits, found, judged, reads, slow, run, length, needed, least, bet)


def _least_window(
    found: Estimate, limits: Limits, clean: Sequence[Judged], history: History
) -> float:
    """The shortest window in which a clean read proves something."""
    base, claim = found.smallest.yardstick, found.claim
    delay = median([min(j.delay_ns, j.seen.typical_ns or math.inf) for j in clean] or [0])
    latency = base.read_ns + delay if claim.needs_controls else max(base.least_delay_ns, delay)
    overhead = max(base.overhead_ns, *(level.queueing_ns for level in found.levels.values()))
    least = max(claim.shortest_window_ns, limits.margin * latency)
    if not any(each.by_rank[0].typical_ns for each in history[-1:]):
        return max(least, min(c.OVERHEAD_MULTIPLE * overhead, c.LONG))
    # Repeated reads need room, but reach the work however late it starts.
    room = min(max(c.READS * latency, c.MEDIAN_OF * overhead), c.LONG)
    return max(least, room, c.MOST_CLEAN * claim.shortest_window_ns)


def _needed(trials: int, slow: Sequence[Judged], run: Sequence[Judged]) -> int:
    """A slow read is followed up, the more so if its delay has not come back in a clean one."""
    delays = [max(each.delay_ns, each.level.yardstick.read_ns) for each in run]
    seen_again = c.USUAL_READ * max(delays, default=0)
    unexplained = sum(each.delay_ns > seen_again for each in slow)
    return math.ceil(trials * (1 + c.FOLLOW_UP * (bool(slow) + min(unexplained, c.MEDIAN_OF))))


def _best_bet(
    found: Estimate, limits: Limits, judged: Sequence[Judged], reads: Sequence[Judged]
) -> Bet | None:
    """One bet for each length of delay, since the longer ones need fewer reads."""
    claim, level = found.claim, found.of(reads[-1].request)
    telling = [each for each in reads if each.standing in (CLEAN, SLOW)]
    slow = [each for each in telling if each.standing == SLOW]
    bars = {found.innocent_ns, *(bar for bar in (c.LONG / 4, c.LONG) if bar > found.innocent_ns)}
    tables = []
    for bar in bars:
        able = [
            j for j in telling if (j.room_ns >= bar if claim.needs_controls else j.level is level)
        ]
        long = [j for j in able if j.standing == SLOW and j.delay_ns >= bar]
        tables.append((bar, able, [j for j in long if not (claim.needs_controls and j.overran)]))
    if reads[-1].request.at_limit and (here := [each for each in slow if each.level is level]):
        # No delay can outgrow its causes here, so it must be seen to follow the time left.
        bounded = sum(not each.to_the_end for each in here) > len(here) * (1 - c.SPREAD)
        held = [j for j in here if level.follows or (j.to_the_end and not bounded)]
        able = [each for each in telling if each.level is level]
        tables.append((min(each.tolerated_ns for each in here), able, held))
    stake = math.log(len(tables) / c.FALSE_VIOLATION)
    bets = [_bet(found, limits, judged, *table, stake) for table in tables if table[2]]
    return max(bets, key=lambda b: (b.beats_chance, b.beats_controls, b.bar_ns), default=None)


def _bet(
    found: Estimate,
    limits: Limits,
    judged: Sequence[Judged],
    bar_ns: float,
    reads: Sequence[Judged],
    held: Sequence[Judged],
    stake: float,
) -> Bet:
    hits, misses = len(held), len(reads) - len(held)
    innocent = min(c.MOSTLY, (min(c.TIME_SLICE, found.innocent_ns / 2) / bar_ns) ** 2)
    guilty = _likelihood([rate for rate in c.HELD_RATES if rate > innocent], hits, misses)
    beats_chance = guilty - _likelihood([innocent], hits, misses) >= stake
    # The slowest of many reads can be compared only with the slowest of as many.
    many = median(each.seen.reads for each in held) // 2
    idle = found.smallest.longest_ns >= bar_ns / 2 or bool(many)
    if not found.claim.needs_controls or (idle and not found.claim.places_reads):
        return Bet(bar_ns, reads, held, (), None, beats_chance, True)
    controls = [
        each
        for each in judged
        if each.request.phase not in (WARM_UP, DIAGNOSIS)
        and (each.request.idle or each.level.longest_ns < bar_ns / 2)
        and (each.seen.reads >= many or each.delay_ns >= bar_ns)
    ]
    stalls = sum(each.delay_ns >= bar_ns for each in controls)
    apart = guilty + _likelihood(c.CONTROL_RATES, stalls, len(controls) - stalls)
    # Against the one rate of stalls that fits reads and controls best, and so against every rate.
    total = len(reads) + len(controls)
    alike = _likelihood([(hits + stalls) / total], hits + stalls, total - hits - stalls)
    control = Request(limits.smallest, CONTROL, idle=idle, reads=c.READS if many else 1)
    return Bet(bar_ns, reads, held, controls, control, beats_chance, apart - alike >= stake)


def _likelihood(rates: Sequence[float], hits: int, misses: int) -> float:
    """The log of the chance of these counts, if any of `rates` is as likely as another."""

    def log(chance: float, times: int) -> float:
        return times * math.log(chance) if chance else -math.inf if times else 0.0

    logs = [log(rate, hits) + log(1 - rate, misses) for rate in rates]
    return max(logs) + math.log(sum(math.exp(each - max(logs)) for each in logs) / len(logs))
