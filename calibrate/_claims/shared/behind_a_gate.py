"""What the gated claims share. A gate holds the work, so the dose is the gate's deadline."""

from __future__ import annotations

import math

from calibrate._claims.shared.handles import launch_blocks
from calibrate._engine.claim import Claim, Doubt, When
from calibrate._engine.evidence import Evidence
from calibrate._engine.figures import TIME_SLICE_NS, Figures
from calibrate._model.measurements import DURING_READ
from calibrate._model.request import DIAGNOSIS, EVIDENCE, Request
from calibrate._model.verdicts import COUNT, Decision, failure
from calibrate._support.times import MS, US

_LEAKED, _LAUNCH_BLOCKED = "gate-leaked", "launch-blocked"

_LONG_PATIENCE_NS = 200 * MS  # the launch's deadline, once a launch has seemed to block
_USUAL_MULTIPLE = 4  # a deadline leaves room for this many times a typical cost
_BLOCKED_IN_A_ROW = 3  # blocked launches that end the check; fewer may be stalls
_PROOFS = 3  # trials that must show that the gate really holds the work
_SHORTEST_SLEEP_NS = 200 * US


def why_spoilt(forced: str, *, pending_before: bool, pending_after: bool) -> str:
    """Why a gated trial tells nothing, or an empty string if it is valid."""
    if forced and forced != DURING_READ:
        return _LAUNCH_BLOCKED
    return "" if pending_before and (forced or pending_after) else _LEAKED


def must_return(figures: Figures, request: Request, forced: str, **pending: bool) -> Figures:
    """Adapts `figures` for a suspect that should return while the gate is closed."""
    if not request.hold_ns:
        return figures
    return figures._replace(
        tolerance_ns=max(figures.tolerance_ns, TIME_SLICE_NS),
        room_ns=0 if forced else math.inf,
        to_the_end=bool(forced),
        if_slow="returned-on-release" if forced else "slow",
        spoilt=why_spoilt(forced, **pending),
    )


def least_window(evidence: Evidence) -> float:
    return 1.5 * TIME_SLICE_NS + _USUAL_MULTIPLE * evidence.idle_latency_ns


def closed_for(evidence: Evidence, trial: Request, *, lead_ns: float = 0) -> Request:
    """Closes the gate for a subject. Any other trial runs with it open."""
    if trial.phase != EVIDENCE:
        return trial
    was_blocked = any(each.outcome == _LAUNCH_BLOCKED for each in evidence.subjects[-1:])
    patience = _LONG_PATIENCE_NS if was_blocked else TIME_SLICE_NS
    return trial._replace(
        lead_ns=round(lead_ns),
        hold_ns=round(trial.window_ns + trial.own_ns + 2 * evidence.work_ns(evidence.smallest)),
        launch_hold_ns=round(patience + _USUAL_MULTIPLE * evidence.smallest.set_up_ns),
    )


def _gate_is_broken(claim: Claim, evidence: Evidence) -> Decision | None:
    if any(rank.spoilt == _LEAKED for rank in evidence.trials[-1].figures_by_rank):
        return failure(
            "gate-does-not-hold",
            f"The {claim.words.work} finished while its gate was still closed.",
            (1, 0, COUNT),
            "Make it wait on the gate that hold() opens, and use a new gate in each trial.",
        )
    blocked = [t for t in evidence.subjects[-_BLOCKED_IN_A_ROW:] if t.outcome == _LAUNCH_BLOCKED]
    if len(blocked) < _BLOCKED_IN_A_ROW:
        return None
    return launch_blocks(claim, blocked[-1].seen.set_up_ns, blocked[-1].request.launch_hold_ns)


def gate_is_unproven(claim: Claim, evidence: Evidence) -> Request | Decision | None:
    """Proves that the gate holds the work, which may be pending only because it is slow."""
    # Each proof sleeps until ungated work would have ended, and must find it still pending.
    proofs = [each for each in evidence.diagnoses if each.request.hold_ns]
    if sum(each.figures.spoilt != _LAUNCH_BLOCKED for each in proofs) >= _PROOFS:
        return _gate_is_broken(claim, evidence)
    smallest = evidence.smallest
    return _gate_is_broken(claim, evidence) or Request(
        evidence.size,
        DIAGNOSIS,
        lead_ns=round(max(_USUAL_MULTIPLE * evidence.work_ns(smallest), _SHORTEST_SLEEP_NS)),
        hold_ns=min(each.request.hold_ns for each in evidence.subjects),
        launch_hold_ns=round(_LONG_PATIENCE_NS + _USUAL_MULTIPLE * smallest.set_up_ns),
    )


DOUBTS = (Doubt(When.ALWAYS, _gate_is_broken), Doubt(When.BEFORE_A_PASS, gate_is_unproven))
