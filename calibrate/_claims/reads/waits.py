"""`waits`. The window is the successor's, and the delay is the time left of it after the read."""

from __future__ import annotations

import math
from dataclasses import replace
from statistics import median

from calibrate._claims.reads import common, placement
from calibrate._claims.reads.contention import hogged_host
from calibrate._claims.reads.own_cost import idle_read_at, own_cost
from calibrate._claims.shared import behind_a_gate, stand_ins
from calibrate._engine import failures, ladder
from calibrate._engine.claim import Aim, Claim, Doubt, Finding, FixedCost, When, Words
from calibrate._engine.evidence import Evidence
from calibrate._engine.figures import Figures
from calibrate._engine.judge import CLEAN, Judged, standing_of
from calibrate._model.limits import Limits
from calibrate._model.measurements import Read
from calibrate._model.request import CONTROL, DIAGNOSIS, EVIDENCE, Request
from calibrate._model.verdicts import NS, VIOLATION, Decision, failure
from calibrate._support.times import MS, duration

_WITHIN_NS = 10 * MS
_LATE_FLAG_NS = 1 * MS  # an accurate handle reports the work's end sooner than this
_BOUNDS_PER_WINDOW = 2.5  # so that an early return has room to exceed the bound
_OFTEN = 1 / 5
_AT_LAUNCH_EVERY = 3  # one read in so many, since the claim also covers work not yet started
_LATER_LOOKS = 2  # later reads that must wait, to show that only reads before the start do not
_CONTROLS_PER_SUBJECT = 2  # the most that are run in search of host stalls


def _figures(seen: Read, request: Request, limits: Limits) -> Figures:
    left = common.leftover(seen, request)
    # The read's own time is the wait, so a report gives its cost with nothing to wait for.
    latency = seen.read_ns if request.idle else request.own_ns / 2 or seen.read_ns
    figures = Figures(left, latency, **common.of_the_work(seen, request))
    if request.phase == CONTROL:  # the host can hold up its work, its sleep or its drain
        late_work = seen.drained_ns - request.overhead_ns
        late_drain = seen.remaining_ns - request.drain_ns
        stall = max(late_work, late_drain, stand_ins.late(seen.overslept_ns))
        return figures._replace(delay_ns=stall * bool(request.bar_ns))
    room = min(seen.read_ns - request.own_ns + left, request.window_ns - seen.lead_ns)
    # A pass covers a range that is too narrow for an early return to exceed the bound.
    is_narrow = request.at_top and request.window_ns < _BOUNDS_PER_WINDOW * request.tolerance_ns
    queued = min(left, seen.drain_queued_ns)
    return figures._replace(
        tolerance_ns=request.tolerance_ns,
        room_ns=math.inf if is_narrow and room > 0 else room,
        innocent_ns=request.tolerance_ns,
        excused_ns=queued,
        doubtful_ns=queued,  # unfinished work waits for a core too
        if_slow="returned-early",
        if_no_room="nothing-to-wait-for",
    )


def _trial(evidence: Evidence, request: Request, aim: Aim) -> Request:
    if request.phase != EVIDENCE:
        return common.pilot(evidence, request)
    # A read that is slow by itself at this size would seem to wait.
    if idle := idle_read_at(evidence, request.size):
        return idle
    position = placement.next_position(evidence, aim.slow, is_bet=aim.is_bet)
    is_due = len(evidence.subjects) % _AT_LAUNCH_EVERY == 0
    if aim.position is not None:
        position = aim.position
    elif aim.is_rung:  # a rung's read must have the whole window to wait for
        position = placement.EARLY
    elif aim.slow.request.position < 0 if aim.slow else is_due:
        position = placement.AT_LAUNCH
    usual, bound = own_cost(evidence, request.size).usual_ns, evidence.limits.within_or(_WITHIN_NS)
    subject = request._replace(tolerance_ns=bound, own_ns=round(usual))
    subject = subject._replace(stack_after_ns=int(bool(aim.slow)))  # gives the read's own line
    return common.placed(evidence, subject, position, bound)


def _controls(evidence: Evidence, subject: Request) -> list[Request]:
    """A read with nothing in flight, since even the smallest successor may show the fault."""
    control = Request(evidence.limits.smallest, CONTROL, idle=True, drain_ns=subject.drain_ns)
    usual = round(evidence.smallest.window_ns)
    return [control._replace(lead_ns=max(subject.lead_ns, MS), overhead_ns=usual)]


def _least_window(evidence: Evidence) -> float:
    room = _BOUNDS_PER_WINDOW * evidence.limits.within_or(_WITHIN_NS)
    room += 2 * own_cost(evidence, evidence.limits.smallest).usual_ns
    return max(room, common.well_over_the_overhead(evidence))


def _unexplained_return(claim: Claim, evidence: Evidence) -> Finding:
    """Refuses a pass if reads returned early more often than the controls stalled."""
    # No stall makes a read return early. A stall can lengthen the drain, but a control's too.
    controls = [each for each in evidence.controls if each.request.bar_ns]
    if len(evidence.slow) <= sum(each.is_held for each in controls) and not evidence.held:
        if not any(each.figures.to_the_end for each in evidence.slow):
            return None
    elif len(controls) < _CONTROLS_PER_SUBJECT * len(evidence.subjects) and not evidence.held:
        last = evidence.slow[-1].request
        return _controls(evidence, last)[0]._replace(bar_ns=last.tolerance_ns)
    return failures.too_rare(evidence)


def _always_outlasted(claim: Claim, evidence: Evidence) -> Decision | None:
    """Refuses a pass if reads keep returning early, though by little enough to count as clean."""
    run, read = evidence.tally.run, claim.words.suspect
    left = median(each.figures.net_ns for each in run)
    window = max(each.request.window_ns for each in run)
    needed = _BOUNDS_PER_WINDOW * evidence.limits.within_or(_WITHIN_NS)
    early = sum(each.figures.net_ns > each.seen.read_ns for each in run)
    if window < needed and early >= _OFTEN * len(run):
        found = f"{duration(window)}, too short to convict the {early} {read}s that returned early"
        return failures.limited(claim, evidence, found, (window, needed, NS))
    if left < _LATE_FLAG_NS or evidence.limits.within_ns:
        return None
    return failure(
        "late-flag",
        f"The {claim.words.work} outlasts the {read} by {duration(left)}. Either the {read} returns"
        " a little early, or the handle only tells of the end late.",
        (left, _LATE_FLAG_NS, NS),
        "Pass within= to say by how long it may: less than that to convict, or more to allow it.",
    )


def _before_the_start(claim: Claim, evidence: Evidence) -> Request | None:
    """If only reads near the launch returned early, see whether a later one does wait."""
    looks = _later_looks(evidence)
    later = [each for each in evidence.slow if each.request.position > placement.EARLY]
    if later or len(looks) >= _LATER_LOOKS or not all(map(_did_wait, looks)):
        return None
    look = evidence.held[-1].request._replace(phase=DIAGNOSIS, chance=0.0, bar_ns=0)
    look = common.placed(evidence, look, placement.WELL_IN, look.tolerance_ns)
    return None if failures.is_too_late_for(evidence, look.window_ns) else look


def _later_looks(evidence: Evidence) -> list[Judged]:
    return [each for each in evidence.diagnoses if each.request.tolerance_ns]


def _did_wait(look: Judged) -> bool:
    return standing_of(look.figures)[0] == CLEAN


def _notes(claim: Claim, evidence: Evidence, verdict: str) -> list[str]:
    looks = _later_looks(evidence)
    if verdict != VIOLATION or not looks or not all(map(_did_wait, looks)):
        return []
    latest, read = max(each.seen.lead_ns for each in evidence.held), claim.words.suspect
    return [
        f"Each of those {read}s began within {duration(latest)} of the launch, and {read}s that"
        f" began after {duration(median(each.seen.lead_ns for each in looks))} did wait. So it"
        " returns early only before the work has started. If it need not wait for work that"
        f" has not, pass started= to hold the {read} back until then."
    ]


def _gated_figures(seen: Read, request: Request, limits: Limits) -> Figures:
    """Adds to an early return's delay the time for which the gate would have stayed closed."""
    figures = _figures(seen, request, limits)
    if not request.hold_ns:
        return figures
    pending = {"pending_before": seen.pending_before, "pending_after": seen.pending_after}
    early = 0 if seen.gate_forced else max(request.hold_ns - seen.read_ns, request.tolerance_ns + 1)
    return figures._replace(
        delay_ns=figures.delay_ns + early,
        room_ns=math.inf,
        to_the_end=bool(early),
        spoilt=behind_a_gate.why_spoilt(seen.gate_forced, **pending),
    )


def _gated_trial(evidence: Evidence, request: Request, aim: Aim) -> Request:
    """Behind a gate a read has just two positions: before the work has started, and after."""
    trial = _trial(evidence, request, aim)
    lead = evidence.work_ns(evidence.smallest) * (trial.position >= 0)
    return behind_a_gate.closed_for(evidence, trial, lead_ns=lead)


_DOUBTS = (
    *common.DOUBTS,
    Doubt(When.BEFORE_A_PASS, ladder.top_again),
    Doubt(When.BEFORE_A_PASS, _unexplained_return),
    Doubt(When.BEFORE_A_PASS, _always_outlasted),
    # Contention, too, holds a read until the work ends.
    Doubt(
        When.BEFORE_A_PASS, lambda claim, so_far: hogged_host(claim, so_far, so_far.tally.run[-2:])
    ),
    Doubt(
        When.TRIALS_STAY_SLOW, lambda claim, so_far: hogged_host(claim, so_far, so_far.slow[-2:])
    ),
    Doubt(When.BEFORE_A_VIOLATION, _before_the_start),
)
_SIZED = Claim(
    "waits",
    Words(
        passed="The read waits for the successor, which outlasted it by {longest} at the most.",
        violated="The read does not wait for the successor: {count} reads returned with {delay}"
        " of it still to run, in a window of {window}.",
        slow="reads returned early",
        question="whether the read waits",
        control="reads with nothing in flight",
        stack="The read that returned early is at",
        suspect="read",
        work="successor",
        delay="time left",
    ),
    ("during", "record"),
    _figures,
    _trial,
    _controls,
    _least_window,
    doubts=_DOUBTS,
    fixed_cost=FixedCost.A_FAULT,
    takes_within=True,
    notes=_notes,
    words_in_seconds=Words(
        passed="The call waits for the work, which outlasted it by {longest} at the most.",
        violated="The call does not wait for the work: {count} calls returned with {delay} of it"
        " still to run, out of {window}.",
        slow="calls returned early",
        question="whether the call waits",
        control="calls with no work running",
        stack="The call that returned early is at",
        suspect="call",
        work="work",
        delay="time left",
    ),
)
_GATED = replace(
    _SIZED,
    words=replace(
        _SIZED.words,
        passed="The read waits for the successor: it returned only when the gate was opened, and"
        " was outlasted by {longest} at the most.",
        violated="The read does not wait for the successor: {count} reads returned {delay} before"
        " it was due to end, behind a gate that was to open after {window}.",
    ),
    figures=_gated_figures,
    trial=_gated_trial,
    doubts=(
        *behind_a_gate.DOUBTS,
        Doubt(When.BEFORE_A_VIOLATION, behind_a_gate.gate_is_unproven),
        *_DOUBTS,
    ),
)
WAITS = replace(_SIZED, when_gated=_GATED)
