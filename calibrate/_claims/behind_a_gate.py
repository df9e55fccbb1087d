"""What the gated claims share. A gate holds the work, so we choose the window freely."""

from __future__ import annotations

from calibrate._claims.no_overlap import launch_blocks
from calibrate._engine.claim import CLEAN, SLOW, VOID, Claim, Figures, Finding
from calibrate._engine.evidence import Evidence
from calibrate._model.measurements import DURING_READ
from calibrate._model.request import DIAGNOSIS, Request
from calibrate._model.units import MS, US
from calibrate._model.verdicts import COUNT, Decision, failure

_LEAKED, _LAUNCH_BLOCKED = "gate-leaked", "launch-blocked"

_LAUNCH_PATIENCE_NS = 20 * MS  # a time slice
_LONG_PATIENCE_NS = 200 * MS  # once a launch has seemed to block
_USUAL_MULTIPLE = 4  # of a typical cost, that a deadline leaves room for
_BLOCKED_IN_A_ROW = 3  # launches; fewer may be stalls
_PROOFS = 3  # trials that must show that the gate really holds the work
_SHORTEST_SLEEP_NS = 200 * US


def why_void(forced: str, *, pending_before: bool, pending_after: bool) -> str:
    """Why a gated trial tells nothing. Empty if it does tell."""
    if forced and forced != DURING_READ:
        return _LAUNCH_BLOCKED
    return "" if pending_before and (forced or pending_after) else _LEAKED


def returned_with_the_gate_closed(figures: Figures, forced: str, void: str) -> Figures:
    if void:
        return figures._replace(standing=VOID, outcome=void)
    if forced:
        return figures._replace(standing=SLOW, outcome="returned-on-release", to_the_end=True)
    return figures._replace(standing=CLEAN, outcome=CLEAN)


class Gated(Claim):
    """Comes first among the bases of a claim's gated form."""

    shortest_hold_ns: float = 25 * MS  # a time slice

    def least_window(self, evidence: Evidence) -> float:
        unheld = _USUAL_MULTIPLE * evidence.idle_latency_ns + 2 * evidence.smallest.longest_ns
        return self.shortest_hold_ns + unheld

    def window_for(self, evidence: Evidence, wanted_ns: float) -> float:
        """Never shorter than the deadline of a slow trial, since the fault may need that long."""
        return max([wanted_ns, *(each.request.hold_ns for each in evidence.slow[-1:])])

    def held(self, evidence: Evidence, subject: Request) -> Request:
        was_blocked = any(each.outcome == _LAUNCH_BLOCKED for each in evidence.subjects[-1:])
        patience = _LONG_PATIENCE_NS if was_blocked else _LAUNCH_PATIENCE_NS
        launch_hold = patience + _USUAL_MULTIPLE * evidence.smallest.set_up_ns
        hold, tally = subject.window_ns, evidence.tally
        is_a_proof = len(tally.run) >= tally.needed - _PROOFS  # which saves a pass three trials
        return subject._replace(
            lead_ns=_proving_lead(evidence) if is_a_proof else subject.lead_ns,
            hold_ns=hold,
            launch_hold_ns=round(launch_hold),
            tolerance_ns=hold,
            end_tolerance_ns=0,
            overrun_ns=0,
        )

    def broken(self, evidence: Evidence) -> Decision | None:
        latest = [each for each in evidence.trials[-1:] if each.request.hold_ns]
        if any(rank.outcome == _LEAKED for each in latest for rank in each.figures_by_rank):
            return failure(
                "gate-does-not-hold",
                f"The {self.words.work} finished while its gate was still closed.",
                (1, 0, COUNT),
                "Make it wait on the gate that hold() opens, and use a new gate in each trial.",
            )
        blocked = [
            t for t in evidence.subjects[-_BLOCKED_IN_A_ROW:] if t.outcome == _LAUNCH_BLOCKED
        ]
        if len(blocked) < _BLOCKED_IN_A_ROW:
            return None
        return launch_blocks(
            evidence, blocked[-1].seen.set_up_ns, blocked[-1].request.launch_hold_ns
        )

    def doubt_pass(self, evidence: Evidence) -> Finding:
        return self.prove_the_gate(evidence)

    def prove_the_gate(self, evidence: Evidence) -> Request | None:
        """The work may be pending only because it is slow. Sleep until it would have ended."""
        lead, tried = _proving_lead(evidence), evidence.tally.run[-_PROOFS:] + evidence.diagnoses
        proofs = [each for each in tried if each.request.hold_ns and each.request.lead_ns >= lead]
        if sum(each.figures.outcome != _LAUNCH_BLOCKED for each in proofs) >= _PROOFS:
            return None
        return Request(
            evidence.size,
            DIAGNOSIS,
            lead_ns=lead,
            hold_ns=min(each.request.hold_ns for each in evidence.subjects),
            launch_hold_ns=round(_LONG_PATIENCE_NS + _USUAL_MULTIPLE * evidence.smallest.set_up_ns),
        )

    def pass_notes(self, evidence: Evidence) -> list[str]:
        return []


def _proving_lead(evidence: Evidence) -> int:
    return round(max(_USUAL_MULTIPLE * evidence.span_ns(evidence.smallest), _SHORTEST_SLEEP_NS))
