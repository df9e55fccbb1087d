"""Says what would bring a check within its time limit, from where its time went."""

from __future__ import annotations

import math
from statistics import median

from calibrate._engine.claim import Claim, FixedCost
from calibrate._engine.evidence import Evidence
from calibrate._engine.judge import SLOW, Judged
from calibrate._engine.levels import RECENT
from calibrate._support.times import S, duration

_NEAR = 0.7  # of the limit; a slower host would reach it
_TO_SPARE = 1.5  # advice suggests this multiple of the time that was seen
_OTHER_TURNS = 7  # besides the run's: warm-up, baseline and rungs
_FEWEST_TRIALS = 3
_TOPS_PER_LIMIT = 2  # the top of a range may be half of its limit


def is_near(evidence: Evidence) -> bool:
    return evidence.trials[-1].elapsed_ns > _NEAR * evidence.limits.time_limit_ns


def advice(claim: Claim, evidence: Evidence) -> str:
    limits, elapsed = evidence.limits, evidence.trials[-1].elapsed_ns
    ends = [0, *(each.elapsed_ns for each in _turns(evidence))][-RECENT - 1 :]
    turn = max(1, median(later - earlier for earlier, later in zip(ends, ends[1:])))
    longer_delays, more_ns = _longer_delays(claim, evidence)
    to_come = max(0, evidence.tally.needed - len(evidence.tally.run)) + _OTHER_TURNS
    enough = max(elapsed + to_come * (turn + more_ns), limits.time_limit_ns) * _TO_SPARE

    # Only a check that is on its way to a pass is helped by a bound or by fewer trials.
    latest = evidence.subjects[-RECENT:] or evidence.trials[-RECENT:]
    is_slow = 2 * sum(each.standing == SLOW for each in latest) > len(latest)
    if longer_delays and not is_slow:  # more time alone would end in another failure
        return f"{longer_delays} and time_limit={_rounded_up(enough)}."
    ways = [_set_up(evidence, turn)]
    if not is_slow:
        ways += [_fixed_cost(claim, evidence, turn), _bound(claim, evidence)]
        ways.append(_fewer_trials(evidence, turn))
    ways = list(filter(None, ways))
    cost = f"A pass takes {evidence.tally.needed} clean trials, of about {duration(turn)} each."
    more_time = f"{'Or pass' if ways else 'Pass'} time_limit={_rounded_up(enough)}."
    return " ".join([cost, *ways, more_time])


def _turns(evidence: Evidence) -> list[Judged]:
    return [each for each in evidence.trials if not each.request.is_stand_in]


def _longer_delays(claim: Claim, evidence: Evidence) -> tuple[str, float]:
    """Advice, and the delay needed, if the call's own cost is too large for the longest delay."""
    limits, needed = evidence.limits, claim.least_window(evidence)
    if not limits.in_seconds or limits.within_ns or needed <= limits.longest_dose_ns:
        return "", 0
    words, most = claim.words, _rounded_up(_TOPS_PER_LIMIT * needed)
    keyword = f"seconds= with a top of {most}" if limits.most_ns else f"max_window={most}"
    return (
        f"The {words.suspect} takes {duration(evidence.idle_latency_ns)} even beside the shortest"
        f" delay. Time only the part of it that the claim is about, or pass {keyword}"
    ), needed


def _fixed_cost(claim: Claim, evidence: Evidence, turn_ns: float) -> str:
    """Advice for a call whose own cost is what makes the injected delays long."""
    cost, limits = evidence.idle_latency_ns, evidence.limits
    is_dwarfed = claim.fixed_cost is FixedCost.TOLERATED and limits.in_seconds
    if not is_dwarfed or limits.dwarfing * cost < turn_ns:
        return ""
    return (
        f"The {claim.words.suspect} costs {duration(cost)} by itself, which each delay must"
        " outlast: time only the part of it that the claim is about."
    )


def _bound(claim: Claim, evidence: Evidence) -> str:
    """Advice to pass `within`, since each slow trial restarts the run in a longer window."""
    if not (claim.within_replaces_margin and evidence.slow) or evidence.limits.within_ns:
        return ""
    longest = max(each.latency_ns for each in (*evidence.slow, *evidence.subjects))
    return (
        f"The {claim.words.suspect} lasts up to {duration(longest)}. If that is acceptable, pass"
        f" within={_rounded_up(_TO_SPARE * longest)}."
    )


def _fewer_trials(evidence: Evidence, turn_ns: float) -> str:
    limits = evidence.limits
    fits = min(int(_NEAR * limits.time_limit_ns / turn_ns) - _OTHER_TURNS, limits.trials // 2)
    if fits < _FEWEST_TRIALS:
        return ""
    return f"With trials={fits} it would end sooner, but could miss a fault that is rare."


def _set_up(evidence: Evidence, turn_ns: float) -> str:
    """Advice for a loop whose own set-up and clean-up take half of each turn or more."""
    latest = [each.seen for each in _turns(evidence)[-RECENT:]]
    outside = turn_ns - median(seen.span_ns - seen.set_up_ns for seen in latest)
    if outside < turn_ns / 2:
        return ""
    return (
        f"Of each trial, {duration(outside)} is spent outside the measurement: move what you can of"
        " that out of the loop."
    )


def _rounded_up(ns: float) -> str:
    """In seconds, to two digits."""
    step = 10 ** (math.floor(math.log10(max(1, ns))) - 1)
    return f"{math.ceil(ns / step) * step / S:g}"
