"""The window is the successor's, and the delay is the time left of it after the read."""

from __future__ import annotations

from dataclasses import replace
from statistics import median

from calibrate._claims import behind_a_gate, placement, reads
from calibrate._claims.contention import hogged_host
from calibrate._claims.read_costs import Cost
from calibrate._engine import failures
from calibrate._engine.claim import CLEAN, ROOM, SLOW, VOID, Aim, Figures, Finding, Words
from calibrate._engine.evidence import Evidence
from calibrate._engine.judge import Judged
from calibrate._model.measurements import Read
from calibrate._model.request import CONTROL, DIAGNOSIS, Request
from calibrate._model.units import MS, US
from calibrate._support.text import duration

_EARLY = "returned-early"
_SHORTEST_WINDOW_NS = 15 * MS  # in less, a lost time slice passes for a wait
_PROOF_WINDOW_NS = 200 * MS  # contention also holds a read to the end of a shorter one
_AT_LAUNCH_EVERY = 3  # reads, since the claim also covers work that has not started
_LATER_LOOKS = 2  # reads after the start, before early returns are put down to coming too soon


class Waits(reads.ReadClaim):
    name = "waits"
    measured_by = ("during", "record")
    words = Words(
        passed="The read waits for the successor.",
        violated="The read does not wait for the successor: {count} reads returned with {delay}"
        " of it still to run, in a window of {window}.",
        slow="reads returned early",
        question="whether the read waits",
        control="reads of the smallest size",
        stack="The read that returned early is at",
        suspect="read",
        work="successor",
        delay="time left",
    )

    def figures(self, seen: Read, request: Request) -> Figures:
        left = reads.leftover(seen, request)
        if request.phase == CONTROL:  # a stall in its drain counts, even if the work had ended
            left = max(0, seen.remaining_ns - request.drain_ns)
        figures = Figures(VOID, reads.NO_OVERLAP, left, **reads.of_the_work(seen, request))
        if not seen.pending_before:
            return figures
        if left > request.tolerance_ns:
            return figures._replace(
                standing=SLOW, outcome=_EARLY, to_the_end=2 * left > seen.read_ns
            )
        # A read is clean only where an early return would have been seen.
        waited = seen.read_ns - request.own_ns
        if waited > 0 and waited + left > ROOM * request.tolerance_ns:
            return figures._replace(standing=CLEAN, outcome=CLEAN)
        return figures._replace(outcome="nothing-to-wait-for")

    def with_terms(self, evidence: Evidence, request: Request, cost: Cost) -> Request:
        tolerance = max(1, round(reads.negligible(evidence, request.window_ns)))
        return request._replace(tolerance_ns=tolerance, own_ns=round(cost.usual_ns))

    def subject(self, evidence: Evidence, aim: Aim) -> Request:
        if not aim.is_bet and len(evidence.subjects) % _AT_LAUNCH_EVERY == 0:
            return self.subject_at(evidence, aim, placement.AT_LAUNCH)
        if evidence.tally.acquits:  # a proof, which must have the whole window to wait for
            return self.subject_at(evidence, aim, placement.EARLY)
        return super().subject(evidence, aim)

    def control(self, evidence: Evidence, subject: Request) -> Request:
        return Request(evidence.limits.smallest, CONTROL, drain_ns=subject.drain_ns)

    def preparation(self, evidence: Evidence, subject: Request) -> Request | None:
        return self.own_cost_trial(evidence)

    def least_window(self, evidence: Evidence) -> float:
        return max(_SHORTEST_WINDOW_NS, evidence.limits.margin * evidence.idle_latency_ns)

    def proof_window(self, evidence: Evidence) -> float:
        """A read that only sleeps outlasts every window that is shorter than its sleep."""
        return max(_PROOF_WINDOW_NS, 2 * min(each.seen.read_ns for each in evidence.tally.run))

    def doubt_pass(self, evidence: Evidence) -> Finding:
        run, window = evidence.tally.run, evidence.level.longest_ns
        quickest = min(each.seen.read_ns for each in run)
        if quickest > reads.OVERRUN * window + _SHORTEST_WINDOW_NS / 10:
            found = f"{duration(window)}, which every read outlasts, so a read may only be sleeping"
            return failures.limited(evidence, found, window, quickest)
        return hogged_host(evidence, run[-2:])

    def why_slow(self, evidence: Evidence) -> Finding:
        return hogged_host(evidence, evidence.slow[-2:])

    def witness(self, evidence: Evidence) -> Request | None:
        """Whether a read that comes after the start does wait."""
        if not _came_before_the_start(evidence) or len(_later_looks(evidence)) >= _LATER_LOOKS:
            return None
        last = evidence.held[-1].request
        aim = Aim(last.window_ns, last.at_limit, None, is_bet=False)
        return self.subject_at(evidence, aim, placement.MIDDLE / 2)._replace(phase=DIAGNOSIS)

    def violation_notes(self, evidence: Evidence) -> list[str]:
        looks = _later_looks(evidence)
        if not looks or any(each.figures.standing != CLEAN for each in looks):
            return []
        latest = max(each.seen.lead_ns for each in evidence.held)
        return [
            f"Each of those reads began within {duration(latest)} of the launch, and reads that"
            f" began after {duration(median(each.seen.lead_ns for each in looks))} did wait. So it"
            " returns early only before the work has started. If it need not wait for work that"
            " has not, pass started= to hold the read back until then."
        ]

    def reported_latency(self, evidence: Evidence) -> float:
        return evidence.idle_latency_ns


class GatedWaits(behind_a_gate.Gated, Waits):
    """The delay is how long before the gate's deadline the read returned."""

    shortest_hold_ns = 5 * MS  # paid in every trial
    innocent_ns = 500 * US  # a flag's lag; no stall makes a read return early
    words = replace(
        Waits.words,
        passed="The read waits for the successor: it returned only when the gate was opened.",
        violated="The read does not wait for the successor: {count} reads returned while it was"
        " pending, {delay} before its gate was due to open.",
        control="reads with the gate open",
        delay="time early",
    )

    def figures(self, seen: Read, request: Request) -> Figures:
        figures = super().figures(seen, request)
        if not request.hold_ns:
            return figures
        pending = {"pending_before": seen.pending_before, "pending_after": seen.pending_after}
        if void := behind_a_gate.why_void(seen.gate_forced, **pending):
            return figures._replace(standing=VOID, outcome=void, delay_ns=0)
        if seen.gate_forced:
            return figures._replace(standing=CLEAN, outcome=CLEAN, delay_ns=0)
        early = max(0, request.hold_ns - seen.read_ns)
        return figures._replace(standing=SLOW, outcome=_EARLY, delay_ns=early, to_the_end=True)

    def subject_at(self, evidence: Evidence, aim: Aim, position: float) -> Request:
        """Behind a gate there are just two places: before the work has started, and after."""
        if position < 0:
            return self.held(evidence, super().subject_at(evidence, aim, placement.AT_LAUNCH))
        subject = super().subject_at(evidence, aim, placement.MIDDLE)
        lead = round(evidence.span_ns(evidence.smallest))
        return self.held(evidence, subject._replace(lead_ns=lead))

    def doubt_pass(self, evidence: Evidence) -> Finding:
        # No stall makes a read return early, so even one rules a pass out.
        finding = self.prove_the_gate(evidence) or hogged_host(evidence, evidence.tally.run[-2:])
        return finding or (failures.too_rare(evidence) if evidence.slow else None)

    def doubt_violation(self, evidence: Evidence) -> Finding:
        return self.prove_the_gate(evidence)


def _came_before_the_start(evidence: Evidence) -> bool:
    """True if only reads near the launch returned early, perhaps before the work started."""
    later = [t for t in evidence.slow if t.request.position > placement.EARLY]
    return not later and all(each.figures.standing == CLEAN for each in _later_looks(evidence))


def _later_looks(evidence: Evidence) -> list[Judged]:
    return [each for each in evidence.diagnoses if each.request.tolerance_ns]
