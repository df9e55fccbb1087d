"""Finds a successor that the read itself ends. It gives no window: such tests need `is_prompt`."""

from __future__ import annotations

from calibrate._engine.claim import Claim, Finding
from calibrate._engine.evidence import Evidence
from calibrate._engine.judge import CLEAN, Judged
from calibrate._engine.levels import OUTVOTE_A_STALL
from calibrate._model.request import DIAGNOSIS, Request
from calibrate._model.verdicts import NS, Decision, ended_by_read
from calibrate._support.times import MS, duration

_LEAST_PATIENCE_NS = 500 * MS
_CLEARLY = 4  # times as long
_LEAST_CUT_NS = 50 * MS  # a run can differ from the next by a few time slices


def patience_ns(evidence: Evidence) -> int:
    """How long to let the smallest successor run unread. The warm-up timed it with a read."""
    with_a_read = max((each.seen.span_ns for each in evidence.trials[:1]), default=0)
    return round(max(_LEAST_PATIENCE_NS, evidence.limits.max_window_ns, _CLEARLY * with_a_read))


def read_ends_the_work(claim: Claim, evidence: Evidence) -> Finding:
    if not evidence.trials[-1].seen.in_process:
        return None
    return _never_by_itself(claim, evidence) or _cut_short(claim, evidence)


def _never_by_itself(claim: Claim, evidence: Evidence) -> Decision | None:
    latest = evidence.trials[-2:]
    for each in latest:
        was_given_up = each.request.patience_ns and each.seen.pending_before
        if not (was_given_up and _CLEARLY * _from_the_read(each) < each.seen.drained_ns):
            return None
    waited = latest[-1].seen.drained_ns
    return _failure(claim, f"was still pending after {duration(waited)}", waited, latest[-1])


def _cut_short(claim: Claim, evidence: Evidence) -> Finding:
    """Fails if the latest reads each cut the successor short, yet unread it runs in full."""
    # A full run must be seen both before and after those reads.
    latest = evidence.subjects[-OUTVOTE_A_STALL:]
    if len(latest) < OUTVOTE_A_STALL or not all(_was_cut(evidence, each) for each in latest):
        return None
    last = latest[-1]
    after = [each for each in evidence.since_last_subject(evidence.diagnoses) if _is_whole(each)]
    if not after:
        return Request(last.request.size, DIAGNOSIS, idle=True)
    whole = after[-1].seen.drained_ns
    if not _is_cut(last, whole):
        return None
    return _failure(claim, f"ran for {duration(whole)}", whole, last)


def _was_cut(evidence: Evidence, trial: Judged) -> bool:
    if trial.standing == CLEAN:  # it had the room that it needed
        return False
    trials = evidence.levels[trial.request.size].trials[:OUTVOTE_A_STALL]
    return _is_cut(trial, min((t.seen.drained_ns for t in trials if _is_whole(t)), default=0))


def _is_cut(trial: Judged, whole_ns: int) -> bool:
    due = whole_ns - trial.seen.lead_ns
    is_early = due > max(_CLEARLY * _from_the_read(trial), _LEAST_CUT_NS)
    return bool(trial.seen.pending_before and is_early)


def _is_whole(trial: Judged) -> bool:
    return trial.request.idle and not trial.request.crowded


def _from_the_read(trial: Judged) -> int:
    """The time from the read's start to the successor's end."""
    return int(trial.seen.read_ns + trial.seen.remaining_ns)


def _failure(claim: Claim, left_alone: str, left_alone_ns: int, with_a_read: Judged) -> Decision:
    read = claim.words.suspect
    return ended_by_read(
        f"The {read} itself ends the {claim.words.work}: with no {read} it {left_alone}, but it"
        f" ended {duration(_from_the_read(with_a_read))} after a {read} began.",
        (_from_the_read(with_a_read), left_alone_ns / _CLEARLY, NS),
    )
