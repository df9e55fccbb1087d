"""Converts trials to the form that a report stores, and replays a stored report to its verdict."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from calibrate._claims import claim_named
from calibrate._engine.decide import decide
from calibrate._engine.evidence import Evidence
from calibrate._engine.experiment import Experiment
from calibrate._engine.judge import Judged
from calibrate._model.limits import Limits
from calibrate._model.measurements import Beats, Launch, Measurement, Read, TimedCall
from calibrate._model.request import CONTROL, Request
from calibrate._model.verdicts import HUNG, WRONG_RESULT, Decision
from calibrate._support.times import MS

_ASKED = ("size", "phase", "idle")
_DEFAULT_REQUEST = Request((), "")
_RECORDED = ("lead_ns", "read_ns", "remaining_ns", "pending_before", "pending_after")


def stored_trial(trial: Judged, size: int | dict[str, int]) -> dict[str, Any]:
    """A trial as a report stores it. `request` and `by_rank` omit fields at their defaults."""
    request, figures, is_control = trial.request, trial.figures, trial.request.phase == CONTROL
    is_judged = request.tolerance_ns and not is_control
    asked = {
        key: list(value) if type(value) is tuple else value
        for key, value, default in zip(Request._fields, request, _DEFAULT_REQUEST)
        if value != default and key not in _ASKED
    }
    return {
        "trial": trial.number,
        "phase": request.phase,
        "size": size,
        "idle": request.idle,
        "outcome": trial.outcome,
        "standing": trial.standing,
        "window_ns": round(figures.window_ns),
        "window_end": figures.end,
        "delay_ns": round(figures.net_ns),
        "excused_ns": round(figures.excused_ns),
        "tolerance_ns": round(figures.tolerance_ns) if is_judged else None,
        "bar_ns": request.bar_ns or None,
        "subject_window_ns": request.window_ns if request.bar_ns and is_control else None,
        "launch_ns": trial.seen.set_up_ns,
        **dict(zip(_RECORDED, _as_recorded(trial))),
        "elapsed_ns": trial.elapsed_ns,
        "request": asked,
        "by_rank": [_stored(seen) for seen in trial.by_rank],
    }


def stored_interruption(evidence: Evidence, decision: Decision) -> dict[str, Any] | None:
    """Any ending that replay cannot derive: a wrong result, a hang, or undrainable work."""
    is_unsettled = decision.verdict in (HUNG, WRONG_RESULT)  # the process may be about to end
    ending = evidence.interruption or (decision if is_unsettled else None)
    return _as_json(asdict(ending)) if ending else None


def replay(report: Mapping[str, Any]) -> Decision | None:
    """The engine's decision on the report's trials, or None if they do not end the check."""
    limits = Limits(**_from_json(report["limits"]))
    claim = claim_named(report["claim"], limits)
    experiment = Experiment(claim, limits)
    for trial in report["observations"]:
        by_rank = tuple(map(Measurement.decode, trial["by_rank"]))
        experiment.add(_request(trial, limits), by_rank, trial["elapsed_ns"])
    if ending := report["interruption"]:
        experiment.evidence.interruption = Decision(**_from_json(ending))
    finding = decide(experiment.claim, experiment.evidence)
    return finding if isinstance(finding, Decision) else None


def _as_recorded(trial: Judged) -> tuple[int, int, int, bool, bool]:
    """The values of `_RECORDED` for any kind of trial, with its suspect in the read's place."""
    seen = trial.seen
    if isinstance(seen, Read):
        return (
            seen.lead_ns,
            seen.read_ns,
            seen.remaining_ns,
            seen.pending_before,
            seen.pending_after,
        )
    if isinstance(seen, Launch):
        return 0, seen.call_ns, seen.remaining_ns, True, seen.pending_after
    if isinstance(seen, TimedCall):
        took = seen.call_ns
        left = max(0, round(trial.figures.window_ns) - seen.lead_ns - took)
        return seen.lead_ns, took, left, True, bool(left)
    if isinstance(seen, Beats):
        after = max(0, seen.call_ns - seen.gap_began_ns - seen.gap_ns)
        return seen.gap_began_ns, seen.gap_ns, after, True, True
    lost = round(trial.figures.delay_ns)
    hidden = max(0, round(trial.figures.window_ns) - lost)
    return max(0, (seen.longer_ns or trial.request.own_ns) - hidden), lost, hidden, True, True


def _request(stored: Mapping[str, Any], limits: Limits) -> Request:
    size = stored["size"]
    knobs = [size[knob] for knob in sorted(size)] if isinstance(size, Mapping) else [size]
    knobs = [each * MS // limits.unit_ns for each in knobs]
    return Request.decode(
        {key: stored[key] for key in _ASKED} | stored["request"] | {"size": knobs}
    )


def _stored(seen: Measurement) -> dict[str, Any]:
    """Encode `seen` without its stack and stand-ins, which a report stores separately."""
    return replace(seen, stack="", stand_ins=()).encode()


def _as_json(record: Mapping[str, Any]) -> dict[str, Any]:
    return {key: list(v) if isinstance(v, tuple) else v for key, v in record.items()}


def _from_json(record: Mapping[str, Any]) -> dict[str, Any]:
    return {key: tuple(v) if isinstance(v, list) else v for key, v in record.items()}
