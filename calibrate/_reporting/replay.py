"""A trial as a report stores it, and the way back: a stored report replays to its verdict."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from calibrate._claims import CLAIMS
from calibrate._engine.classify import Judged
from calibrate._engine.decide import decide
from calibrate._model.limits import Limits
from calibrate._model.observation import Measurement, Observation, Request
from calibrate._model.verdicts import Decision

_SHOWN = ("launch_ns", "lead_ns", "read_ns", "remaining_ns", "pending_before", "pending_after")
_ASKED = ("size", "phase", "idle")
_REQUEST = {each.name: each.default for each in fields(Request) if each.name not in _ASKED}
_MEASUREMENT = {each.name: each.default for each in fields(Measurement) if each.name != "stack"}


def stored_trial(trial: Judged, size: int | dict[str, int]) -> dict[str, Any]:
    """`request` and `by_rank` hold only what differs from the defaults and from the other keys."""
    observation, request = trial.observation, trial.request
    shown = {key: getattr(trial.seen, key) for key in _SHOWN}
    return {
        "trial": observation.number,
        "phase": request.phase,
        "size": size,
        "idle": request.idle,
        "outcome": trial.outcome,
        "standing": trial.standing,
        **shown,
        "elapsed_ns": observation.elapsed_ns,
        "request": _beyond(_REQUEST, request),
        "by_rank": [_beyond(_MEASUREMENT | shown, seen) for seen in observation.by_rank],
    }


def replay(report: Mapping[str, Any]) -> Decision | None:
    """What the engine makes of the report's trials. None where they do not end the check."""
    stored = report["limits"]
    limits = Limits(**stored | {key: tuple(stored[key]) for key in ("smallest", "largest")})
    history = tuple(map(_observation, report["observations"]))
    return decide(history, CLAIMS[report["claim"]].under(limits), limits)


def _beyond(known: Mapping[str, Any], record: object) -> dict[str, Any]:
    return {key: value for key in known if (value := getattr(record, key)) != known[key]}


def _observation(stored: Mapping[str, Any]) -> Observation:
    size = stored["size"]
    knobs = tuple(size[knob] for knob in sorted(size)) if isinstance(size, Mapping) else (size,)
    request = Request(knobs, stored["phase"], stored["idle"], **stored["request"])
    shown = {key: stored[key] for key in _SHOWN}
    by_rank = tuple(Measurement(**shown | seen) for seen in stored["by_rank"])
    return Observation(stored["trial"], request, by_rank, stored["elapsed_ns"])
