"""`does_not_wait`. The window is the successor's.

The delay is the read's time beyond its own cost.
"""

from __future__ import annotations

from dataclasses import replace

from calibrate._claims.reads import common, placement
from calibrate._claims.reads.contention import hogged_host
from calibrate._claims.reads.own_cost import has_grown, idle_read_at, own_cost
from calibrate._claims.reads.polling import needs_polling
from calibrate._claims.shared import behind_a_gate, stand_ins
from calibrate._engine import ladder
from calibrate._engine.claim import Aim, Claim, Doubt, When, Words
from calibrate._engine.evidence import Evidence
from calibrate._engine.figures import LONGEST_QUEUEING_NS, Figures
from calibrate._engine.levels import RECENT
from calibrate._model.limits import Limits
from calibrate._model.measurements import Read, may_have_polled
from calibrate._model.request import CONTROL, EVIDENCE, Request
from calibrate._model.verdicts import PASS
from calibrate._support.text import ratio
from calibrate._support.times import MS, US, duration

_SHORTEST_WINDOW_NS = 10 * MS  # a busy host starts work a few time slices late
_REPEATS = 64  # reads in one window, where the measurement repeats the read
_AT_THE_END = 0.5  # scales the tolerance for a repeated read that ends with the work
_READS_BEFORE_THE_START = 4  # scaled by the share of the window that is overhead
_SHORTEST_SLICE_NS = 750 * US  # that Linux gives a thread on a busy core
_SPARE_TURNS = 8  # since any thread that wakes may take the core early
_INNOCENT_SLEEP_NS = 50 * MS  # a reader that sleeps is not contending, but for a brief lock
_ASLEEP = 1 / 10  # a reader is asleep if on a core or queued for under this share of its delay
_LITTLE_OF_THE_WINDOW = 0.375
# A pass has a note if a read takes over this many times an idle one, and over this long.
_CONTENDED, _CONTENDED_NS = 4, 50 * US


def _figures(seen: Read, request: Request, limits: Limits) -> Figures:
    delay = max(0, seen.read_ns - request.own_ns)
    figures = Figures(delay, seen.typical_ns or seen.read_ns, **common.of_the_work(seen, request))
    excused, window = _excused(seen, request, delay), figures.window_ns
    if request.phase == CONTROL and (late := stand_ins.late(seen.overslept_ns)) > delay - excused:
        return figures._replace(delay_ns=late)
    is_over = seen.pending_before and common.leftover(seen, request) <= min(request.lag_ns, delay)
    # Repeated reads reach the window's last tenth, so a wait there must not be negligible.
    share = (_AT_THE_END if is_over and seen.typical_ns else 1) / limits.margin
    tolerance = max(request.tolerance_ns, share * window)
    # A read is clean only where a wait would have been slow. Of many, the first has most room.
    began = request.lead_ns + seen.overslept_ns if seen.reads else seen.lead_ns
    room = (window - began - request.own_ns) * bool(seen.pending_after or seen.reads)
    if is_over and delay > tolerance and may_have_polled(seen.queued_ns, seen.times_blocked):
        # Queueing does not clear a read that may have polled: it stays slow. But the last of
        # repeated reads is bound to meet the work's end, so that trial is only void.
        most = excused if seen.reads else max(0, delay - 2 * tolerance)
        room, is_over, excused = 0, excused <= most, min(excused, most)
    # If the lead overslept, every sleep on this host is long, and so is each wait for the GIL.
    contending = seen.cpu_ns + (seen.queued_ns or 0) + excused + seen.overslept_ns
    is_asleep = seen.cpu_ns and contending < _ASLEEP * delay
    return figures._replace(
        tolerance_ns=tolerance,
        room_ns=room,
        innocent_ns=_INNOCENT_SLEEP_NS if is_asleep else LONGEST_QUEUEING_NS,
        excused_ns=excused,
        to_the_end=is_over,
        if_slow="slow" if seen.pending_after else "completed-across-read",
        if_no_room="no-time-to-spare" if seen.pending_after else "completed-across-read",
    )


def _excused(seen: Read, request: Request, delay_ns: float) -> float:
    """How much of the delay is excused by the reader's and the work's waits for a core.

    The work's counts only beyond its average over the window, so a true wait keeps its share.
    """
    unqueued = max(0, delay_ns - _unwilling_queueing(seen))
    if seen.work_queued_share >= 1:
        return delay_ns - unqueued
    in_works_time = max(0, unqueued - seen.work_queued_ns) / (1 - seen.work_queued_share)
    spun = seen.cpu_ns - request.own_ns  # CPU time is never excused: it may be a wait that spins
    return delay_ns - min(unqueued, max(in_works_time, spun))


def _unwilling_queueing(seen: Read) -> float:
    """The reader's wait for a core, less the share that came from yielding the core by choice.

    A wait that polls, as MPI's does, yields hundreds of times. Any other read needs a new turn on
    a core only after each sleep and each time slice, and a few more.
    """
    needed = seen.times_blocked + seen.cpu_ns / _SHORTEST_SLICE_NS + _SPARE_TURNS
    return (seen.queued_ns or 0) * min(
        1, needed / max(1, seen.times_blocked + seen.times_preempted)
    )


def _trial(evidence: Evidence, request: Request, aim: Aim) -> Request:
    if request.phase != EVIDENCE:
        return common.pilot(evidence, request)
    # The read may cost more at this size, with nothing to wait for.
    may_cost_more = any(each.request.size == request.size for each in evidence.slow) or any(
        has_grown(evidence, level) for level in evidence.levels.values()
    )
    if may_cost_more and (idle := idle_read_at(evidence, request.size)):
        return idle
    cost, negligible = own_cost(evidence, request.size), request.window_ns / evidence.limits.margin
    subject = request._replace(
        reads=_REPEATS,
        stack_after_ns=round(aim.slow.seen.read_ns / 2) if aim.slow else 0,
        tolerance_ns=max(1, round(cost.usual_ns - cost.typical_ns)),
        own_ns=round(cost.typical_ns),
        lag_ns=round(max(negligible, min(2 * evidence.overhead_ns, request.window_ns / 4))),
    )
    position = placement.next_position(evidence, aim.slow, is_bet=aim.is_bet)
    if aim.is_rung:
        position = placement.EARLY if evidence.trials[0].seen.typical_ns else placement.WELL_IN
    position = position if aim.position is None else aim.position
    return common.placed(evidence, subject, position, max(negligible, subject.tolerance_ns))


def _controls(evidence: Evidence, subject: Request) -> list[Request]:
    exposure = stand_ins.exposure(evidence, subject, lambda seen: seen.reading_ns or seen.read_ns)
    control = Request(evidence.limits.smallest, CONTROL, idle=True, reads=subject.reads)
    lead = max(subject.lead_ns, exposure)
    return [control._replace(lead_ns=lead, own_ns=round(evidence.idle_latency_ns))]


def _least_window(evidence: Evidence) -> float:
    dwarfing = evidence.limits.margin * evidence.idle_latency_ns
    return max(_SHORTEST_WINDOW_NS, dwarfing, common.well_over_the_overhead(evidence))


def _unread_start(claim: Claim, evidence: Evidence) -> Request | None:
    """Asks for reads before the work has started, a time that the run's reads do not cover."""
    rungs = (each.request for each in ladder.rungs(evidence))
    foot = min(rungs, key=lambda each: evidence.work_at(each.size))
    overhead_share = min(1.0, evidence.overhead_ns / max(1, foot.window_ns))
    wanted = max(1, round(_READS_BEFORE_THE_START * overhead_share))
    made = sum(each.request.position < 0 for each in evidence.subjects)
    if made >= wanted:
        return None
    subject = foot._replace(chance=0.0, bar_ns=0)
    return common.placed(evidence, subject, placement.AT_LAUNCH + made / wanted, 0)


def _notes(claim: Claim, evidence: Evidence, verdict: str) -> list[str]:
    if verdict != PASS:
        return []
    notes, run, margin = [], evidence.tally.run, evidence.limits.margin
    latency, idle, words = evidence.clean_latency_ns, run[0].request.own_ns, claim.words
    if max(each.request.window_ns for each in run) < margin * latency:
        notes.append(f"The limits allowed a margin below the {ratio(margin)} asked for.")
    reach = max(each.seen.lead_ns / max(each.request.window_ns, 1) for each in run)
    if reach < _LITTLE_OF_THE_WINDOW and not run[0].seen.reads:
        notes.append(
            f"No {words.suspect} began more than {reach:.0%} into the window, so a late wait would"
            " go unseen."
        )
    if latency > max(_CONTENDED * idle, _CONTENDED_NS):
        notes.append(
            f"A {words.suspect} took {duration(latency)} beside the {words.work} and"
            f" {duration(idle)} idle. The difference is small beside the window, so it is taken for"
            " contention."
        )
    return notes


def _gated_figures(seen: Read, request: Request, limits: Limits) -> Figures:
    pending = {"pending_before": seen.pending_before, "pending_after": seen.pending_after}
    figures = _figures(seen, request, limits)
    return behind_a_gate.must_return(figures, request, seen.gate_forced, **pending)


def _gated_trial(evidence: Evidence, request: Request, aim: Aim) -> Request:
    trial = _trial(evidence, request, aim)
    # Time for the work to start, and to take whatever a read may wait for.
    return behind_a_gate.closed_for(evidence, trial, lead_ns=evidence.work_ns(evidence.smallest))


_CONTENTION = (
    Doubt(When.BEFORE_A_VIOLATION, lambda claim, so_far: hogged_host(claim, so_far, so_far.held)),
    Doubt(
        When.TRIALS_STAY_SLOW,
        lambda claim, so_far: hogged_host(claim, so_far, so_far.slow[-RECENT:]),
    ),
)
_SIZED = Claim(
    "does-not-wait",
    Words(
        passed="The read does not wait for the successor: it took {latency}, and its longest delay"
        " was {longest}.",
        violated="The read waits for the successor: {count} reads were held for {delay} in a window"
        " of {window}. Idle, one takes {idle}.",
        slow="reads were slow",
        question="whether the read waits",
        control="reads with nothing in flight",
        stack="The read was stuck at",
        suspect="read",
        work="successor",
    ),
    ("throughout", "during", "record"),
    _figures,
    _trial,
    _controls,
    _least_window,
    doubts=(
        *common.DOUBTS,
        *_CONTENTION,
        Doubt(When.BEFORE_A_PASS, _unread_start),
        Doubt(When.BEFORE_A_PASS, needs_polling),
    ),
    notes=_notes,
    words_in_seconds=Words(
        passed="The call does not wait for the work: it took {latency}, and was held up for"
        " {longest} at the most.",
        violated="The call waits for the work: {count} calls were held up for {delay}, beside work"
        " of {window}. With none running, one takes {idle}.",
        slow="calls were slow",
        question="whether the call waits",
        control="calls with no work running",
        stack="The call was stuck at",
        suspect="call",
        work="work",
        delay="extra time",
    ),
)
_GATED = replace(
    _SIZED,
    words=replace(
        _SIZED.words,
        passed="The read does not wait for the successor: it returned with the gate closed, and"
        " took {latency}.",
        violated="The read waits for the successor: {count} reads were held for {delay} behind a"
        " gate that was to open after {window}. Idle, one takes {idle}.",
    ),
    figures=_gated_figures,
    trial=_gated_trial,
    least_window=behind_a_gate.least_window,
    doubts=(*behind_a_gate.DOUBTS, *common.DOUBTS, *_CONTENTION),
    notes=lambda claim, evidence, verdict: [],
)
DOES_NOT_WAIT = replace(_SIZED, when_gated=_GATED)
