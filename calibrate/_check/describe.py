"""Turns what the engine knows into a report's plain data. docs/results.md lists the keys."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

from calibrate._device.differences import differences
from calibrate._engine.ledger import Ledger
from calibrate._engine.records import INCOMPLETE, PASS, VIOLATION, Decision, Observation
from calibrate._model.options import Options

FORMAT_VERSION = 1


@dataclass
class Context:
    """What a report says that the engine does not know."""

    name: str
    test: str
    options: Options
    profile: str = "miss"
    elapsed_ns: float = 0
    devices: list[dict[str, Any]] = field(default_factory=list)  # one a rank
    failed_ranks: list[int] = field(default_factory=list)
    id: str = field(default_factory=lambda: uuid4().hex)


def describe(context: Context, ledger: Ledger, decision: Decision | None) -> dict[str, Any]:
    plan, options = ledger.plan, context.options
    decision = decision or Decision(INCOMPLETE, "The loop has not run to its end.")
    size = ledger.size
    window = ledger.window(size) if size and ledger.at(size) else None
    latency = ledger.read_latency() if decision.verdict == PASS else ledger.idle_read_ns
    per_task, overhead = ledger.fit() or (None, None)
    if plan.gated and options.size is not None:
        size = plan.smallest
    stacks = (each.seen.stack for each in reversed(ledger.observations) if each.seen.stack)
    return {
        "format_version": FORMAT_VERSION,
        "id": context.id,
        "test": context.test,
        "name": context.name,
        "claim": plan.claim,
        "gated": plan.gated,
        "verdict": decision.verdict,
        "summary": decision.summary,
        "cause": decision.cause,
        "value": decision.value,
        "threshold": decision.threshold,
        "unit": decision.unit,
        "advice": decision.advice,
        "notes": list(decision.notes),
        "size": options.shown(size) if size else None,
        "per_task_ns": per_task,
        "overhead_ns": overhead,
        "read_latency_ns": latency,
        "window_ns": window,
        "margin": window / latency if window and latency else None,
        "clean_reads": len(ledger.clean),
        "elapsed_ns": round(context.elapsed_ns),
        "profile": "off" if options.cache is False else context.profile,
        "device": context.devices[0] if context.devices else None,
        "rank_count": max(1, len(context.devices)),
        "ranks": context.failed_ranks or _accused_ranks(context, decision),
        "rank_settings": differences([device["environment"] for device in context.devices]),
        "stack": next(stacks, None),
        "deciding": [each.number for each in decision.deciding],
        "observations": [_observation(each, options) for each in ledger.observations],
    }


def _accused_ranks(context: Context, decision: Decision) -> list[int]:
    if decision.verdict != VIOLATION or len(context.devices) < 2:
        return []
    counts = Counter(rank for each in decision.deciding for rank in each.suspect_ranks)
    # A rank that was suspect just once beside the others' every time had a stall.
    return sorted(rank for rank, count in counts.items() if 2 * count > max(counts.values()))


def _observation(observation: Observation, options: Options) -> dict[str, Any]:
    seen, request = observation.seen, observation.request
    return {
        "trial": observation.number,
        "phase": request.phase,
        "size": options.shown(request.size),
        "idle": request.idle,
        "outcome": observation.outcome,
        "launch_ns": seen.launch_ns,
        "lead_ns": seen.lead_ns,
        "read_ns": seen.read_ns,
        "remaining_ns": seen.remaining_ns,
        "pending_before": seen.pending_before,
        "pending_after": seen.pending_after,
    }
