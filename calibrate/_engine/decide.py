"""Ends a check. A verdict follows from the trials and the limits, and from nothing else."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import median

from calibrate._engine import failures
from calibrate._engine.claim import Finding
from calibrate._engine.evidence import LONGEST_QUEUEING_NS, Evidence
from calibrate._engine.judge import Judged
from calibrate._model import verdicts
from calibrate._model.request import CALIBRATION
from calibrate._model.verdicts import Decision
from calibrate._support.text import duration

_PROOFS = 3  # clean trials, in a window of which the size bought most
_OVERHEADS_PER_WINDOW = 4  # late starts, late flags and queueing for a core hide in the overhead
_CALIBRATED_AFTER = 5  # trials at the final size, under --calibrate-only


def decide(evidence: Evidence) -> Finding:
    """The verdict, or a trial that stands between the evidence and one. None leaves it open."""
    finding = evidence.interruption or _conclude(evidence)
    decision = finding if isinstance(finding, Decision) else failures.exhausted(evidence)
    if decision and decision.verdict == verdicts.CALIBRATION_FAILURE:
        return failures.with_what_was_seen(evidence, decision)
    return decision or finding


def _conclude(evidence: Evidence) -> Finding:
    claim, tally = evidence.claim, evidence.tally
    if not evidence.smallest.trials:
        return None
    if broken := claim.broken(evidence) or failures.smallest_is_too_long(evidence):
        return broken
    if evidence.limits.calibrate_only:
        return _calibrated(evidence)
    if tally.convicts:
        witness = None if failures.exhausted(evidence) else claim.witness(evidence)
        return claim.doubt_violation(evidence) or witness or _violation(evidence)
    if tally.acquits and _size_was_tried(evidence):
        return failures.unsettled(evidence) or claim.doubt_pass(evidence) or _pass(evidence)
    return failures.hopeless(evidence)


def least_window(evidence: Evidence) -> float:
    """The claim's own, but never one that is mostly overhead."""
    claim = evidence.claim
    if not evidence.limits.sized:
        return claim.least_window(evidence)
    # A suspect that is placed in the overhead cannot show a fault. Any other spans the window.
    least = _well_over_the_overhead(evidence) if claim.is_placed else 2 * evidence.overhead_ns
    return max(least, claim.least_window(evidence))


def proof_window(evidence: Evidence) -> float:
    least = _well_over_the_overhead(evidence) if evidence.limits.sized else 0.0
    return max(least, evidence.claim.proof_window(evidence))


def _well_over_the_overhead(evidence: Evidence) -> float:
    overhead = evidence.overhead_ns
    return max(2 * overhead, min(_OVERHEADS_PER_WINDOW * overhead, LONGEST_QUEUEING_NS))


def _size_was_tried(evidence: Evidence) -> bool:
    """The overhead may have grown since the run began, so this is asked at its end."""
    window, requests = int(proof_window(evidence)), [t.request for t in evidence.tally.run]
    proofs = sum(each.window_ns >= window or each.at_limit for each in requests)
    return proofs >= min(_PROOFS, evidence.limits.trials)


def _calibrated(evidence: Evidence) -> Finding:
    level, last = evidence.level, evidence.trials[-1].request
    is_settled = level.window_ns >= least_window(evidence) or last.at_limit or evidence.limits.gated
    if not (is_settled and last.phase == CALIBRATION and len(level.trials) >= _CALIBRATED_AFTER):
        return None
    if evidence.limits.sized and last.at_limit and level.window_ns < 2 * evidence.idle_latency_ns:
        return failures.no_room(evidence)
    return Decision(verdicts.CALIBRATED, f"Calibrated to a window of {duration(level.window_ns)}.")


def _violation(evidence: Evidence) -> Decision:
    claim, held = evidence.claim, evidence.held
    controls = [each for each in evidence.controls if each.request.chance]
    notes = [
        f"A coin chose each trial. Of {len(controls)} controls ({claim.words.control}),"
        f" {sum(each.is_held for each in controls)} had a delay that reached the bar of"
        f" {duration(held[-1].request.bar_ns)}."
    ]
    if held[-1].request.needs_end:
        longest = duration(max(each.figures.window_ns for each in held))
        notes.append(f"So it was in every window there is, the longest {longest}.")
    if any(each.figures.excused_ns >= each.figures.delay_ns / 100 for each in held):
        notes.append("Each delay is given less the time that was spent waiting for a core.")
    # The slowest controls are the ones that a reader would hold against the verdict.
    slowest = sorted(controls, key=lambda each: each.figures.net_ns)[-2:]
    return Decision(
        verdicts.VIOLATION,
        _fill(claim.words.violated, evidence, held),
        _numbers([*held, *slowest]),
        (*claim.violation_notes(evidence), *notes),
    )


def _pass(evidence: Evidence) -> Decision:
    claim, run = evidence.claim, evidence.tally.run
    notes = claim.pass_notes(evidence)
    if failures.size_made_no_difference(evidence):
        notes.append(
            f"{failures.knob_name(evidence)} made no difference: the window was"
            f" {duration(evidence.level.window_ns)}, and {duration(evidence.smallest.window_ns)}"
            " at the smallest size."
        )
    elif _max_window_left_no_room(evidence):
        notes.append(
            f"max_window allowed a window of only {duration(evidence.level.window_ns)}, and the"
            f" smallest size takes {duration(evidence.smallest.window_ns)}. A fault in what"
            f" {failures.knob_name(evidence)} adds could go unseen, so raise max_window."
        )
    if evidence.slow:
        notes.append(
            f"{len(evidence.slow)} {claim.words.slow} at first, and {len(run)} trials in a row"
            " were then clean."
        )
    summary = _fill(claim.words.passed, evidence, run)
    return Decision(verdicts.PASS, summary, _numbers(run), (*notes,))


def _max_window_left_no_room(evidence: Evidence) -> bool:
    is_at_limit = evidence.tally.run[-1].request.at_limit
    could_grow = len(evidence.size) == 1 and evidence.size < evidence.limits.largest
    return evidence.limits.sized and could_grow and is_at_limit and evidence.is_mostly_overhead


def share(trials: Sequence[Judged]) -> float:
    """Of the window, that the delay took."""
    return min(1.0, median(t.figures.net_ns / max(1, t.figures.window_ns) for t in trials))


def _fill(words: str, evidence: Evidence, trials: Sequence[Judged]) -> str:
    return words.format(
        count=len(trials),
        delay=duration(median(each.figures.net_ns for each in trials)),
        window=duration(median(each.figures.window_ns for each in trials)),
        share=f"{share(trials):.0%}",
        rest=f"{1 - share(trials):.0%}",
        idle=duration(trials[-1].request.own_ns or evidence.idle_latency_ns),
        **evidence.claim.terms(trials),
    )


def _numbers(trials: Sequence[Judged]) -> tuple[int, ...]:
    return tuple(each.number for each in trials)
