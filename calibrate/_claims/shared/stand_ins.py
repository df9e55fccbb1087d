"""Trials that run none of the user's code: a control's sleep, and a planted fault."""

from __future__ import annotations

from collections.abc import Callable
from statistics import median
from typing import Any

from calibrate._engine import failures
from calibrate._engine.claim import Claim, Finding, FixedCost
from calibrate._engine.evidence import Evidence
from calibrate._engine.judge import PLANTED_MISSED, PLANTED_SEEN
from calibrate._engine.levels import RECENT
from calibrate._engine.suspicion import above_the_controls
from calibrate._model.request import CONTROL, DIAGNOSIS, Request
from calibrate._model.verdicts import NS, Decision, failure
from calibrate._support.times import MS, US, duration

_SAMPLES = 15
_TIMER_JITTER_NS = 500 * US  # any sleep may end this late
_OVER_THE_TOLERANCE = 1.5
_MOST_UNSEEN = 6  # planted faults that may go unseen before the instrument counts as blind
_MOST_MISSES = 60  # in all; the others were lost in queueing, and a busy spell may end


def exposure(evidence: Evidence, subject: Request, took: Callable[[Any], int]) -> int:
    """How long an innocent subject lasts. A control must match that, to meet as many stalls."""
    innocent = [
        took(each.seen)
        for each in evidence.subjects_near(subject.window_ns, _SAMPLES)
        if each.figures.delay_ns < subject.bar_ns and not each.figures.to_the_end
    ]
    typical = round(median(innocent or [0]))
    return typical if typical > _TIMER_JITTER_NS else 0


def late(overslept_ns: int) -> int:
    return max(0, overslept_ns - _TIMER_JITTER_NS)


def sleep(evidence: Evidence, length_ns: float) -> Request:
    return Request(evidence.limits.smallest, CONTROL, sleep_ns=max(MS, round(length_ns)))


def is_blind(evidence: Evidence, tolerance_ns: int, fault: str, instrument: str) -> Finding:
    """No pass until the instrument has reported a planted fault, just over the tolerance."""
    if any(each.outcome == PLANTED_SEEN for each in evidence.diagnoses):
        return None
    missed = [each.figures for each in evidence.diagnoses if each.outcome == PLANTED_MISSED]
    unseen = [each for each in missed if each.delay_ns <= tolerance_ns]
    length = round(_OVER_THE_TOLERANCE * tolerance_ns)
    if len(unseen) >= _MOST_UNSEEN:
        return failure(
            "instrument-blind",
            f"A planted {fault} of {duration(length)} showed as only"
            f" {duration(unseen[-1].delay_ns)}, so {instrument} would miss a real one too.",
            (unseen[-1].delay_ns, tolerance_ns, NS),
            "Run without anything that patches the clock, sleep or threads.",
        )
    if len(missed) >= _MOST_MISSES:
        return failures.contention(
            f"A planted {fault} of {duration(length)} was lost in"
            f" {duration(missed[-1].excused_ns)} of waiting for a core, as a real one could be.",
            (missed[-1].net_ns, tolerance_ns, NS),
            "Run with a core free.",
        )
    planted = Request(evidence.limits.smallest, DIAGNOSIS, planted_ns=length)
    return planted._replace(tolerance_ns=tolerance_ns)


def bystander(claim: Claim, evidence: Evidence) -> Decision | None:
    """Blames other threads or tasks if the controls keep being slow, and the calls no slower."""
    if not evidence.slow or evidence.tally.run:
        return None
    last, controls = evidence.slow[-1], evidence.compared_controls(RECENT)
    # A control's planted hold is our own doing, so it is taken off.
    delays = [each.figures.net_ns - each.request.planted_ns for each in controls]
    tolerance = min(each.figures.tolerance_ns for each in evidence.slow[-RECENT:])
    slow = [each for each in delays if each > tolerance]
    latest = max(each.figures.net_ns for each in evidence.slow[-2:])
    if len(slow) < 2 or latest >= above_the_controls(evidence):
        return None
    # A gap that grows with the dose would stand out from the bystander's in a longer window.
    longest = max(evidence.subjects or [last], key=lambda each: each.request.window_ns).request
    bought = longest.window_ns - evidence.overhead_ns
    is_long = longest.at_top or bought >= evidence.limits.margin * median(slow)
    if claim.fixed_cost is FixedCost.A_FAULT and not is_long:
        return None
    return failures.contention(
        f"In {len(slow)} of {len(delays)} controls the {claim.words.delay} was"
        f" {duration(median(slow))} with no call made: something else in this process or on this"
        " host is the cause.",
        (median(slow), tolerance, NS),
        "Stop the other busy threads and tasks for as long as the check runs.",
    )
