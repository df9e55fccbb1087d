"""The window is the successor's, and the delay is the read's time beyond its own cost."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from calibrate._claims import behind_a_gate, exposure, host_stalls, placement, reads
from calibrate._claims.contention import hogged_host
from calibrate._claims.polling import needs_polling
from calibrate._claims.read_costs import Cost, beyond_own_cost, is_far_over_own_cost, own_cost
from calibrate._engine.claim import CLEAN, ROOM, SLOW, STALLED, VOID, Aim, Figures, Finding, Words
from calibrate._engine.evidence import LONGEST_QUEUEING_NS, Evidence
from calibrate._engine.judge import Judged
from calibrate._engine.levels import OUTVOTE_A_STALL, RECENT
from calibrate._model.measurements import Read, may_have_polled
from calibrate._model.request import CONTROL, EVIDENCE, Request
from calibrate._model.units import US
from calibrate._support.text import duration

_SHORTEST_WINDOW_NS = 375 * US  # a sleep cannot place a read in much less
_SHORTEST_REPEATED_NS = 1500 * US  # the slowest of many reads needs a wider tolerance
_REPEATS = 64  # of the read in one window, where the measurement repeats it
_AT_THE_END = 0.5  # of the tolerance, for one of repeated reads that ends with the work
_FIRST_READ_ONLY = 1  # in a bet; it leaves the rest of the window unread, so it cannot be clean
_READS_BEFORE_THE_START = 4  # if all of the window were overhead
_SHORTEST_SLICE_NS = 750 * US  # that Linux gives a thread on a busy core
_SPARE_TURNS = 8  # since any thread that wakes may take the core early
_SAME_DELAY = 1.25  # delays within this factor are the same, given jitter
_CONTENDED, _CONTENDED_NS = 4, 50 * US  # a read is worth a note at this many idle ones, and so long


class DoesNotWait(reads.ReadClaim):
    name = "does-not-wait"
    measured_by = ("throughout", "during", "record")
    words = Words(
        passed="The read does not wait for the successor.",
        violated="The read waits for the successor: {count} reads were held for {delay} in a window"
        " of {window}. Idle, one takes {idle}.",
        slow="reads were slow",
        question="whether the read waits",
        control="reads with nothing in flight",
        stack="The read was stuck at",
        suspect="read",
        work="successor",
    )

    def figures(self, seen: Read, request: Request) -> Figures:
        delay = max(0, seen.read_ns - request.own_ns)
        excused = _excused(seen, request, delay)
        left = reads.leftover(seen, request)
        is_over = seen.pending_before and left <= min(request.lag_ns, seen.read_ns)
        figures = Figures(
            VOID,
            reads.NO_OVERLAP,
            delay,
            excused_ns=excused,
            to_the_end=is_over and delay > request.tolerance(to_the_end=True),
            **reads.of_the_work(seen, request),
        )
        if request.phase == CONTROL and (late := _stall(seen, request)) > figures.net_ns:
            return figures._replace(delay_ns=late, excused_ns=0)
        if not seen.pending_before:
            return figures
        standing, outcome = _standing(seen, request, figures)
        return figures._replace(standing=standing, outcome=outcome)

    def with_terms(self, evidence: Evidence, request: Request, cost: Cost) -> Request:
        window, level = request.window_ns, evidence.level
        negligible = reads.negligible(evidence, window)
        bounded = _bounded_delay(evidence) if request.at_limit else 0
        usual = max(1, cost.usual_ns - cost.typical_ns, bounded)
        tolerance = max(negligible, usual)
        # Repeated reads reach the window's last tenth, so a wait there must not be negligible.
        end_tolerance = max(_AT_THE_END * negligible, usual) if _is_repeated(evidence) else 0
        slowest_rank = max(1, level.longest_ns / max(1, level.window_ns))
        return request._replace(
            reads=_REPEATS if request.phase == EVIDENCE else 1,
            tolerance_ns=round(tolerance),
            end_tolerance_ns=round(end_tolerance),
            own_ns=round(cost.typical_ns),
            lag_ns=round(max(negligible, min(2 * evidence.overhead_ns, window / 4))),
            overrun_ns=round(reads.OVERRUN * max(window * slowest_rank, tolerance)),
            stall_ns=host_stalls.Account(evidence).allowance_ns if evidence.slow else 0,
        )

    def subject(self, evidence: Evidence, aim: Aim) -> Request:
        subject = super().subject(evidence, aim)
        # Each control makes as many reads as its subject may, so bet on no more than it takes.
        is_one_enough = aim.is_bet and _first_of_many_waited(evidence)
        return subject._replace(reads=_FIRST_READ_ONLY) if is_one_enough else subject

    def control(self, evidence: Evidence, subject: Request) -> Request:
        matching = exposure.sleep_to_match(evidence, subject, lambda s: s.reading_ns or s.read_ns)
        return Request(
            evidence.limits.smallest,
            CONTROL,
            idle=True,
            lead_ns=max(subject.lead_ns, matching),
            reads=subject.reads,
            own_ns=round(evidence.idle_latency_ns),
        )

    def second_look(self, evidence: Evidence) -> Request | None:
        if control := host_stalls.Account(evidence).next_control():
            return control
        if evidence.slow[-1].request.size != evidence.size or is_far_over_own_cost(evidence):
            return None
        return self.own_cost_trial(evidence)

    def preparation(self, evidence: Evidence, subject: Request) -> Request | None:
        if not evidence.slow:
            return None
        # If this size's first read is as slow as the last, only a bet needs the exact cost.
        is_first_look = evidence.level.idle and not (evidence.level.subjects or subject.bar_ns)
        if is_first_look and is_far_over_own_cost(evidence):
            return None
        return self.own_cost_trial(evidence)

    def least_window(self, evidence: Evidence) -> float:
        contention = _contention(evidence)
        least = evidence.limits.margin * (evidence.idle_latency_ns + contention)
        if not _is_repeated(evidence):
            return max(_SHORTEST_WINDOW_NS, least)
        # The last read meets the work's end. Contention alone must not make it slow there.
        end_share = _AT_THE_END * reads.negligible(evidence, 1)
        return max(_SHORTEST_REPEATED_NS, least, ROOM * contention / end_share)

    def suspects(self, evidence: Evidence) -> Sequence[Judged]:
        """Without those that the read's own cost, or the host's stalls, have since explained."""
        slow = beyond_own_cost(evidence)
        if host_stalls.Account(evidence).explains_the_doubts:
            return [each for each in slow if not host_stalls.is_in_doubt(each)]
        return slow

    def doubt_pass(self, evidence: Evidence) -> Finding:
        return self._unread_start(evidence) or needs_polling(evidence) or self._late_load(evidence)

    def doubt_violation(self, evidence: Evidence) -> Finding:
        return hogged_host(evidence, evidence.held)

    def why_slow(self, evidence: Evidence) -> Finding:
        return hogged_host(evidence, evidence.slow[-RECENT:])

    def pass_notes(self, evidence: Evidence) -> list[str]:
        notes = super().pass_notes(evidence)
        latency, idle = evidence.clean_latency_ns, own_cost(evidence, evidence.size).typical_ns
        if latency > max(_CONTENDED * idle, _CONTENDED_NS):
            notes.append(
                f"Reads took {duration(latency)} beside the successor and {duration(idle)} idle."
                " The delay does not grow with the window: it is contention, not a wait."
            )
        return notes

    def _unread_start(self, evidence: Evidence) -> Request | None:
        """The run's reads let the work start first. These cover the time before that."""
        last = evidence.subjects[-1].request
        overhead_share = min(1.0, evidence.overhead_ns / max(1, last.window_ns))
        wanted = max(1, round(_READS_BEFORE_THE_START * overhead_share))
        # A probe's pilots read at the launch too. A slow one has been followed up already.
        made = sum(t.request.position < 0 and not t.request.idle for t in evidence.level.trials)
        if made >= wanted:
            return None
        aim = Aim(last.window_ns, last.at_limit, None, is_bet=False)
        return self.subject_at(evidence, aim, placement.AT_LAUNCH + made / wanted)

    def _late_load(self, evidence: Evidence) -> Request | None:
        """The window may have become all queueing for a core, in which no read can wait."""
        last = evidence.subjects[-1].request
        if last.at_limit or last.window_ns >= LONGEST_QUEUEING_NS:
            return None
        windows = [t.figures.window_ns for t in evidence.since_last_subject(evidence.controls)]
        if len(windows) >= OUTVOTE_A_STALL or any(each < last.window_ns / 2 for each in windows):
            return None
        return self.pilot(evidence, evidence.limits.smallest, CONTROL, 0)


class GatedDoesNotWait(behind_a_gate.Gated, DoesNotWait):
    words = replace(
        DoesNotWait.words,
        passed="The read does not wait for the successor: it returned with the gate closed.",
        violated="The read waits for the successor: {count} reads returned only when the gate was"
        " opened, at deadlines of {window}. Idle, one takes {idle}.",
    )

    def figures(self, seen: Read, request: Request) -> Figures:
        figures = super().figures(seen, request)._replace(to_the_end=False)
        if not request.hold_ns:
            return figures
        pending = {"pending_before": seen.pending_before, "pending_after": seen.pending_after}
        void = behind_a_gate.why_void(seen.gate_forced, **pending)
        return behind_a_gate.returned_with_the_gate_closed(figures, seen.gate_forced, void)

    def subject(self, evidence: Evidence, aim: Aim) -> Request:
        # Time for the work to start, and to take whatever a read may wait for.
        lead = round(evidence.span_ns(evidence.smallest))
        return self.held(evidence, self.unplaced_subject(evidence, aim)._replace(lead_ns=lead))

    def suspects(self, evidence: Evidence) -> Sequence[Judged]:
        return evidence.slow


def _contention(evidence: Evidence) -> float:
    """How much slower the typical read is beside the successor, by the latest clean trials."""
    latest = evidence.tally.run[-RECENT:]
    if len(latest) < OUTVOTE_A_STALL:
        return 0.0
    delays = [min(t.figures.latency_ns - t.request.own_ns, t.figures.net_ns) for t in latest]
    return max(0.0, median(delays))


def _excused(seen: Read, request: Request, delay_ns: float) -> float:
    """The reader's wait for a core, and the work's, in so far as the whole window did not have it.

    What is left is the delay's share of the work's own time, so a true wait keeps its share.
    """
    unqueued = max(0, delay_ns - _unwilling_queueing(seen))
    if seen.work_queued_share >= 1:
        return delay_ns - unqueued
    in_works_time = max(0, unqueued - seen.work_queued_ns) / (1 - seen.work_queued_share)
    spun = seen.cpu_ns - request.own_ns  # which is how a wait that spins shows
    return delay_ns - min(unqueued, max(in_works_time, spun))


def _unwilling_queueing(seen: Read) -> float:
    """A wait that polls, as MPI's does, yields its core hundreds of times. That excuses nothing.

    A read needs a new turn on a core after each sleep and each time slice, and a few more.
    """
    needed = seen.times_blocked + seen.cpu_ns / _SHORTEST_SLICE_NS + _SPARE_TURNS
    return (seen.queued_ns or 0) * min(
        1, needed / max(1, seen.times_blocked + seen.times_preempted)
    )


def _standing(seen: Read, request: Request, figures: Figures) -> tuple[str, str]:
    outcome = SLOW if seen.pending_after else "completed-across-read"
    excess = figures.delay_ns - request.tolerance_ns
    if 0 < excess <= request.stall_ns and host_stalls.looks_like_a_stall(figures, request):
        return VOID, STALLED
    if figures.net_ns > request.tolerance(to_the_end=figures.to_the_end):
        return SLOW, outcome
    if figures.to_the_end and may_have_polled(seen.queued_ns, seen.times_blocked):
        # The last of many reads is bound to meet the work's end, and must not break a run by it.
        return (VOID, STALLED) if seen.reads else (SLOW, outcome)
    if request.chance and request.reads == _FIRST_READ_ONLY:
        return VOID, "not-held"
    # A read is clean only where a wait would have been slow. Of many, the first has most room.
    began = request.lead_ns + seen.overslept_ns if seen.reads else seen.lead_ns
    room = figures.window_ns - began - request.own_ns - figures.excused_ns
    if (seen.pending_after or seen.reads) and room > ROOM * request.tolerance_ns:
        return CLEAN, CLEAN
    if figures.delay_ns > request.tolerance_ns:
        return VOID, STALLED
    return VOID, "no-time-to-spare" if seen.pending_after else outcome


def _stall(control: Read, request: Request) -> float:
    """Of its sleep. One that looks for the host's stalls also counts one of its drain."""
    drain = control.remaining_ns - request.drain_ns if request.overrun_ns else 0
    return max(exposure.lateness(control.overslept_ns), drain)


def _is_repeated(evidence: Evidence) -> bool:
    return bool(evidence.trials[0].seen.typical_ns)


def _first_of_many_waited(evidence: Evidence) -> bool:
    last = (evidence.subjects or evidence.slow)[-1]
    return _is_repeated(evidence) and last.standing == SLOW and not last.seen.reads


def _bounded_delay(evidence: Evidence) -> float:
    """Where the window cannot grow, a delay that is the same early and late does not follow it."""
    here = (each for each in evidence.slow if each.request.size == evidence.size)
    slow = [each for each in here if each.request.at_limit and not each.figures.to_the_end]
    first = min((each.seen.lead_ns for each in slow), default=0)
    # By the slow trials alone, so that no clean one can undo the finding.
    room = median([each.request.window_ns for each in slow] or [0]) - first
    early = [each for each in slow if each.seen.lead_ns - first < room / 5]
    late = [each for each in slow if each.seen.lead_ns - first > room / 3]
    if min(len(early), len(late)) < OUTVOTE_A_STALL:
        return 0.0
    (delay, left), (late_delay, late_left) = map(_delay_and_time_left, (early, late))
    # In an uneven window the late reads may have had as long to wait, which would show nothing.
    is_bounded = delay <= _SAME_DELAY * late_delay and left > _SAME_DELAY * late_left
    return _SAME_DELAY * delay if is_bounded else 0.0


def _delay_and_time_left(slow: list[Judged]) -> tuple[float, float]:
    left = (each.figures.window_ns - each.seen.lead_ns for each in slow)
    return median(each.figures.delay_ns for each in slow), median(left)
