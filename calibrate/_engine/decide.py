"""Ends a check. A verdict follows from the trials and the limits, and from nothing else."""

from __future__ import annotations

from calibrate._engine import failures, ladder, summaries
from calibrate._engine.claim import Claim, Finding, When
from calibrate._engine.evidence import Evidence
from calibrate._model import verdicts
from calibrate._model.request import CALIBRATION
from calibrate._model.verdicts import Decision
from calibrate._support.times import duration

_CALIBRATED_AFTER = 5  # trials at the final size, under --calibrate-only


def decide(claim: Claim, evidence: Evidence) -> Finding:
    """The verdict, a trial that must be run before one can be given, or None to go on."""
    finding = evidence.interruption or _conclude(claim, evidence)
    decision = finding if isinstance(finding, Decision) else failures.exhausted(claim, evidence)
    if decision and decision.verdict == verdicts.CALIBRATION_FAILURE:
        return failures.with_what_was_seen(claim, evidence, decision)
    return decision or finding


def _conclude(claim: Claim, evidence: Evidence) -> Finding:
    if not evidence.smallest.trials:
        return None
    if evidence.tally.convicts:
        doubt = claim.doubt(When.BEFORE_A_VIOLATION, evidence)
        return doubt or summaries.violation(claim, evidence)
    bounds = ladder.bounds_of(claim, evidence)
    if doubt := claim.doubt(When.ALWAYS, evidence) or failures.no_range(claim, evidence, bounds):
        return doubt
    if evidence.limits.calibrate_only:
        return _calibrated(claim, evidence, bounds)
    if evidence.tally.acquits and _has_climbed(claim, evidence, bounds):
        doubt = failures.unsettled(evidence) or claim.doubt(When.BEFORE_A_PASS, evidence)
        return doubt or summaries.passed(claim, evidence, bounds)
    return failures.hopeless(claim, evidence)


def _has_climbed(claim: Claim, evidence: Evidence, bounds: ladder.Bounds) -> bool:
    return not (ladder.lowest_gap(evidence, bounds) or ladder.unanswered(claim, evidence))


def _calibrated(claim: Claim, evidence: Evidence, bounds: ladder.Bounds) -> Finding:
    level, limits = evidence.level, evidence.limits
    if evidence.trials[-1].request.phase != CALIBRATION or len(level.trials) < _CALIBRATED_AFTER:
        return None
    if limits.sized and level.window_ns < bounds.least_ns:
        if not ladder.is_top(evidence, bounds, evidence.size, level.window_ns):
            return None
        if level.window_ns < 2 * evidence.idle_latency_ns:
            return failures.no_room(claim, evidence)
    return Decision(verdicts.CALIBRATED, f"Calibrated to a window of {duration(level.window_ns)}.")
