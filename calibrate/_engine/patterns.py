"""Recognises the shapes that suspect reads make."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from statistics import median

from calibrate._engine import thresholds as t
from calibrate._engine.ledger import Ledger
from calibrate._engine.records import Observation, Standing
from calibrate._engine.rounds import Round


def outgrew_time_slices(ledger: Ledger, reads: Round) -> list[Observation]:
    """Suspect reads too long for any scheduler to explain, in a window long enough to."""
    if ledger.window(reads.size) < t.NEAR_ENOUGH * t.LONG:
        return []
    long = [each for each in reads.suspects if ledger.excess(each.seen) >= t.LONG / 2]
    return long if len(long) >= t.SUSPECTS and ledger.typical_excess(long) >= t.LONG else []


def too_long_to_forgive(ledger: Ledger) -> list[Observation]:
    """Such reads, in any round: too few to convict, but one more than a chance pause."""
    long = [
        each
        for size in ledger.sizes
        for each in ledger.at(size)
        if each.standing is Standing.SUSPECT
        and ledger.excess(each.seen) >= t.LONG
        and ledger.window(size) >= t.NEAR_ENOUGH * t.LONG
    ]
    return long if len(long) > 1 else []


def waited_trial_after_trial(ledger: Ledger, reads: Round) -> list[Observation]:
    """Reads that end with the successor: nearly all of them, from some point in the window on."""
    yardstick = ledger.yardstick
    waited = [
        each
        for each in reads.suspects
        if yardstick.ended_with_successor(each.seen)
        and each.seen.read_ns >= t.SEVERAL_IDLE_READS * yardstick.read_ns
    ]
    # A slow read that ends early shows a delay with a bound of its own.
    if len(waited) < t.NEARLY_ALL * len(reads.suspects):
        return []
    for onset in sorted(each.seen.lead_ns for each in waited):
        since = [each for each in waited if each.seen.lead_ns >= onset]
        against = sum(each.seen.lead_ns >= onset for each in reads.clean)
        if len(since) >= max(t.TRIAL_AFTER_TRIAL, t.NEARLY_ALL * (len(since) + against)):
            return since
    return []


def took_a_fixed_share(ledger: Ledger, reads: Round) -> list[Observation]:
    """Reads that take the same share of whatever time is left, in a long window."""
    if ledger.window(reads.size) < t.LONG / 2:
        return []
    alike = _alike(reads, lambda each: ledger.excess(each.seen) / _time_left(ledger, each))
    growth = _elasticity(ledger, reads) if alike else None
    return alike if growth is not None and growth >= t.FOLLOWS else []


def stopped_growing(ledger: Ledger, reads: Round) -> bool:
    """Most reads are slow, and by the same amount however much time is left."""
    if len(reads.suspects) < len(reads.clean) or not _alike(reads, lambda o: ledger.excess(o.seen)):
        return False
    growth = _elasticity(ledger, reads)
    return growth is not None and abs(growth) <= t.PLATEAU


def _alike(reads: Round, figure: Callable[[Observation], float]) -> list[Observation]:
    """The suspect reads that share one figure, if enough of them do."""
    if not reads.suspects:
        return []
    typical = median(map(figure, reads.suspects))
    alike = [each for each in reads.suspects if abs(figure(each) - typical) <= t.ALIKE * typical]
    return alike if len(alike) >= max(t.READS_ALIKE, t.NEAR_ENOUGH * len(reads.suspects)) else []


def _time_left(ledger: Ledger, observation: Observation) -> float:
    yardstick = ledger.yardstick
    return max(1.0, yardstick.delay(observation.seen) + yardstick.leftover(observation.seen))


def _elasticity(ledger: Ledger, reads: Round) -> float | None:
    """d log(excess) / d log(time left), from the reads with most time left to those with half."""

    def by_time_left(observations: Sequence[Observation]) -> list[Observation]:
        # A stall in the read or the drain looks like time left, in a window that it stretches.
        unstalled = [
            each
            for each in observations
            if each.window_ns <= t.STRETCHED * ledger.window(each.request.size)
        ]
        return sorted(unstalled, key=lambda each: -_time_left(ledger, each))

    most = by_time_left(reads.suspects)[: t.MEDIAN_OF]
    if len(most) < t.MEDIAN_OF:
        return None
    most_left = _time_left(ledger, most[1])
    suspects = [
        o for size in ledger.sizes for o in ledger.at(size) if o.standing is Standing.SUSPECT
    ]
    less = [each for each in by_time_left(suspects) if _time_left(ledger, each) <= 0.6 * most_left]
    if len(less) < t.MEDIAN_OF:
        return None
    less = less[: t.MEDIAN_OF]
    rise = max(1.0, ledger.typical_excess(most)) / max(1.0, ledger.typical_excess(less))
    return math.log(rise, most_left / _time_left(ledger, less[1]))


def chance_of(hits: int, trials: int, control_hits: int, controls: int) -> float:
    """Fisher's exact test: the chance of so many hits among `trials`, were they like controls."""
    total = hits + control_hits
    ways = sum(
        math.comb(trials, k) * math.comb(controls, total - k) for k in range(hits, total + 1)
    )
    return ways / math.comb(trials + controls, total)
