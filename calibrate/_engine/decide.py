"""Ends a check. A verdict follows from the history and the limits, and from nothing else."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from calibrate._engine import constants as c
from calibrate._engine.causes import since_last_read
from calibrate._engine.claim import CLEAN, SLOW, Cause, Claim, Finding
from calibrate._engine.classify import Judged
from calibrate._engine.diagnose import diagnose, gate_fault, no_room, unexplained
from calibrate._engine.weigh import Bet, Evidence, weigh
from calibrate._model import verdicts
from calibrate._model.limits import Limits
from calibrate._model.observation import CONTROL, DIAGNOSIS, History
from calibrate._model.verdicts import COUNT, NS, Decision, failure
from calibrate._support.text import duration


def decide(history: History, claim: Claim, limits: Limits) -> Decision | None:
    """The verdict with its evidence, or None if the check must go on."""
    evidence = weigh(history, claim, limits)
    finding = conclude(evidence)
    decision = finding if isinstance(finding, Decision) else exhausted(history, limits)
    if not decision or decision.verdict != verdicts.CALIBRATION_FAILURE:
        return decision
    here = [each for each in evidence.here if each.standing in (CLEAN, SLOW)]
    slow = [each for each in here if each.standing == SLOW]
    if len(slow) < c.MEDIAN_OF or decision.cause == "host-contention":
        note = f"This says nothing about {claim.words.question}."
    else:
        note = (
            f"{len(slow)} of {len(here)} {claim.words.slow}, by {duration(_delay(slow))} in a"
            f" window of {duration(evidence.level.window_ns)}. That may be a real fault."
        )
    return replace(decision, deciding=_numbers(slow or evidence.here), notes=(note,))


def conclude(evidence: Evidence) -> Finding:
    """The verdict, or the trial that stands between the evidence and one."""
    claim, level = evidence.claim, evidence.level
    if not evidence.reads:
        return None
    if fault := gate_fault(evidence):
        return fault
    if evidence.limits.calibrate_only:
        settled = level.window_ns >= evidence.least_window_ns or evidence.last.at_limit
        if settled and len(level.trials) > c.MEDIAN_OF + 1:
            usable = level.window_ns >= c.USUAL_READ * claim.places_reads * level.yardstick.read_ns
            if evidence.limits.sized and not (usable and level.window_ns):
                return no_room(evidence)
            summary = f"Calibrated to a window of {duration(level.window_ns)}."
            return Decision(verdicts.CALIBRATED, summary)
    elif evidence.bet and evidence.convicts:
        return _first(claim.before_violation, evidence) or _violation(evidence, evidence.bet)
    elif evidence.acquits:
        # One read that long may be chance. More are too many to pass over, if too few to convict.
        if sum(j.delay_ns >= c.LONG and not j.overran for j in evidence.slow) > 1:
            return unexplained(evidence)
        return _first(claim.before_pass, evidence) or _pass(evidence)
    return diagnose(evidence)


def exhausted(history: History, limits: Limits) -> Decision | None:
    if history and history[-1].elapsed_ns >= limits.time_limit_ns:
        return failure(
            "time-limit",
            f"The check reached its time limit after {len(history)} trials.",
            (history[-1].elapsed_ns, limits.time_limit_ns, NS),
            "Raise time_limit, or make each trial's set-up cheaper.",
        )
    if len(history) >= limits.max_trials:
        figures = (len(history), limits.max_trials, COUNT)
        advice = "Raise max_trials, or run on a quieter machine."
        return failure("trial-limit", "The check used all its trials.", figures, advice)
    return None


def _first(causes: Sequence[Cause], evidence: Evidence) -> Finding:
    return next(filter(None, (cause(evidence) for cause in causes)), None)


def _violation(evidence: Evidence, bet: Bet) -> Finding:
    # Old controls cannot speak for a machine that has only now slowed down.
    fresh = since_last_read(evidence, CONTROL)[-2:]
    if bet.control and sum(each.delay_ns < bet.bar_ns for each in fresh) < 2:
        return bet.control
    notes = [each.seen.remark for each in since_last_read(evidence, DIAGNOSIS)[-1:]]
    if bet.bar_ns < evidence.estimate.innocent_ns:
        longest = duration(evidence.level.longest_ns)
        notes.append(f"So it was in every window there is, the longest {longest}.")
    summary = _fill(evidence.claim.words.violated, bet.held)
    deciding = _numbers([*bet.held, *fresh])
    return Decision(verdicts.VIOLATION, summary, deciding, (*filter(None, notes),))


def _pass(evidence: Evidence) -> Decision:
    notes = evidence.claim.notes(evidence)
    if evidence.slow:
        notes.append(
            f"{len(evidence.slow)} {evidence.claim.words.slow} at first, and"
            f" {len(evidence.run)} trials in a row were then clean."
        )
    summary = _fill(evidence.claim.words.passed, evidence.run)
    return Decision(verdicts.PASS, summary, _numbers(evidence.run), (*notes,))


def share(trials: Sequence[Judged]) -> float:
    """Of the window, that the delay took."""
    return min(1.0, median(each.delay_ns / max(1, each.level.longest_ns) for each in trials))


def _fill(words: str, trials: Sequence[Judged]) -> str:
    return words.format(
        count=len(trials),
        delay=duration(_delay(trials)),
        window=duration(median(each.level.longest_ns for each in trials)),
        share=f"{share(trials):.0%}",
        rest=f"{1 - share(trials):.0%}",
        idle=duration(trials[-1].level.yardstick.read_ns),
    )


def _delay(trials: Sequence[Judged]) -> float:
    return median(each.delay_ns for each in trials)


def _numbers(trials: Sequence[Judged]) -> tuple[int, ...]:
    return tuple(each.observation.number for each in trials)
