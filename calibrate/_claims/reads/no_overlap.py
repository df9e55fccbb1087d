"""Explains why reads still miss their successor when the window can grow no further."""

from __future__ import annotations

from statistics import median

from calibrate._claims.reads.contention import sleeps_miss_the_window
from calibrate._claims.reads.own_cost import own_cost
from calibrate._claims.shared.handles import launch_blocks
from calibrate._engine import failures
from calibrate._engine.claim import Aim, Claim, Finding
from calibrate._engine.evidence import Evidence
from calibrate._engine.levels import OUTVOTE_A_STALL
from calibrate._model.request import CALIBRATION, DIAGNOSIS, Request
from calibrate._model.verdicts import NS, Decision, failure
from calibrate._support.times import MS, US, duration

_NOTICEABLE_NS = 375 * US  # a launch or a drain that is briefer did not wait for any work
_OVER_OWN_COST = 8  # a trial that outlasts so many idle reads and drains had work in it
_OVER_SET_UP = 3  # times the smallest launch: a longer one did the work
_HALVINGS = 10
_BLOCKED_NS = 100 * MS


def why_no_overlap(claim: Claim, evidence: Evidence) -> Finding:
    if not evidence.level.window_ns and (fault := _never_pending(claim, evidence)):
        return fault
    return sleeps_miss_the_window(claim, evidence) or _hidden_by_the_read(claim, evidence)


def launch_does_the_work(claim: Claim, evidence: Evidence) -> Finding:
    """Looks for a blocking launch or a bad handle, once long work has never been seen pending."""
    level = evidence.level
    if level.window_ns or level.span_ns - evidence.smallest.span_ns < _BLOCKED_NS:
        return None
    if len(level.trials) < OUTVOTE_A_STALL:
        return claim.trial(evidence, Request(evidence.size, CALIBRATION), Aim())
    return _never_pending(claim, evidence)


def _never_pending(claim: Claim, evidence: Evidence) -> Decision | None:
    level, set_up = evidence.level, evidence.smallest.set_up_ns
    cost, tried = own_cost(evidence, evidence.size), level.subjects or level.trials
    ran_on = median(each.seen.read_ns + each.seen.remaining_ns for each in tried)
    explained = max(_OVER_OWN_COST * (cost.typical_ns + cost.drain_ns), _NOTICEABLE_NS)
    if ran_on > max(level.set_up_ns - set_up, explained):
        return failure(
            "bad-handle",
            f"The handle was done at once, yet the trial ran on for {duration(ran_on)}.",
            (ran_on, explained, NS),
            f"Pass the {claim.words.work}'s handle, with a done= that is false while it runs.",
        )
    blocking = _NOTICEABLE_NS if level is evidence.smallest else _OVER_SET_UP * set_up
    return launch_blocks(claim, level.set_up_ns, blocking) if level.set_up_ns > blocking else None


def _hidden_by_the_read(claim: Claim, evidence: Evidence) -> Finding:
    """The successor always ends during the read, so find the longest sleep that it outlives."""
    level = evidence.level
    if level.is_measured or not level.window_ns:
        return None
    probes = evidence.since_last_subject(evidence.diagnoses)
    outlived = next((each for each in probes if each.seen.pending_before), None)
    if not outlived and len(probes) < _HALVINGS:
        return Request(evidence.size, DIAGNOSIS, lead_ns=round(level.window_ns / 2 ** len(probes)))
    if not outlived or outlived.seen.lead_ns < outlived.request.lead_ns / 2:  # or could not sleep
        return failures.too_short(claim, evidence, level.window_ns, is_flat=False)
    lead = outlived.request.lead_ns
    if outlived is probes[-1]:  # the size has no effect if the smallest lasts nearly as long
        return Request(evidence.limits.smallest, DIAGNOSIS, lead_ns=lead // 2)
    is_flat = probes[-1].seen.pending_before and failures.size_has_grown(evidence, evidence.size)
    return failures.too_short(claim, evidence, min(2 * lead, level.window_ns), is_flat=is_flat)
