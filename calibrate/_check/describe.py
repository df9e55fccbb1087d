"""Turns what the engine knows into a report's plain data. docs/results.md lists the keys."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from statistics import median
from typing import Any
from uuid import uuid4

from calibrate._device.differences import differences
from calibrate._engine import fit, ladder
from calibrate._engine.evidence import Evidence
from calibrate._engine.experiment import Experiment
from calibrate._engine.judge import Judged
from calibrate._engine.summaries import share
from calibrate._model.options import Options
from calibrate._model.verdicts import INCOMPLETE, PASS, VIOLATION, Decision
from calibrate._reporting.replay import stored_interruption, stored_trial
from calibrate._support.times import MS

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


def describe(context: Context, experiment: Experiment, decision: Decision | None) -> dict[str, Any]:
    evidence, limits, options = experiment.evidence, experiment.limits, context.options
    decision = decision or Decision(INCOMPLETE, "The loop has not run to its end.")
    deciding = [evidence.trials[number - 1] for number in decision.deciding]
    is_violation = decision.verdict == VIOLATION
    rungs = _rungs(evidence, deciding) if decision.verdict == PASS else []
    decisive = rungs[-1] if rungs else evidence.held * is_violation
    size = decisive[-1].request.size if decisive else evidence.size
    level = evidence.levels[size]
    has_size = options.size is not None and (limits.gated or level.trials)
    window = level.window_ns if level.trials and not limits.gated else None
    latency = fit.latency_of(evidence, passed=decision.verdict == PASS)
    per_task, overhead = fit.line(evidence)
    suspects = evidence.held if is_violation else deciding
    was_sought = decision.cause and any(each.seen.stack_caught for each in evidence.diagnoses)
    return {
        "format_version": FORMAT_VERSION,
        "id": context.id,
        "test": context.test,
        "name": context.name,
        "claim": experiment.claim.name,
        "gated": limits.gated,
        "verdict": decision.verdict,
        "summary": decision.summary,
        "cause": decision.cause,
        "value": decision.value,
        "threshold": decision.threshold,
        "unit": decision.unit,
        "advice": decision.advice,
        "notes": list(decision.notes),
        "size": options.shown(size) if has_size else None,
        "per_task_ns": per_task and per_task * (MS / limits.unit_ns),
        "overhead_ns": overhead,
        "read_latency_ns": latency,
        "window_ns": window,
        "margin": window / latency if window and latency and latency > 1 else None,
        "share": share(suspects) if decision.verdict in (PASS, VIOLATION) and window else None,
        "rungs": [
            {
                "size": options.shown(rung[-1].request.size) if has_size else None,
                "window_ns": round(median(each.figures.window_ns for each in rung)),
                "trials": len(rung),
            }
            for rung in rungs
        ],
        "clean_reads": sum(getattr(each.seen, "reads", 0) or 1 for each in evidence.tally.run),
        "trials": evidence.turns,
        "launches": evidence.launches,
        "elapsed_ns": round(context.elapsed_ns),
        "profile": "off" if options.cache is False else context.profile,
        "device": context.devices[0] if context.devices else None,
        "rank_count": max(1, len(context.devices)),
        "ranks": context.failed_ranks or (_held_ranks(suspects) if is_violation else []),
        "rank_settings": differences([device["environment"] for device in context.devices]),
        "stack": decision.stack or (_stack(evidence) if is_violation or was_sought else None),
        "deciding": list(decision.deciding),
        "interruption": stored_interruption(evidence, decision),
        "limits": {k: list(v) if isinstance(v, tuple) else v for k, v in asdict(limits).items()},
        "observations": [
            stored_trial(each, options.shown(each.request.size)) for each in evidence.trials
        ],
    }


def _rungs(evidence: Evidence, clean: Sequence[Judged]) -> list[list[Judged]]:
    """Groups a pass's trials into rungs, shortest first. Similar windows share a rung."""
    rungs: list[list[Judged]] = []
    height = partial(ladder.rung_ns, evidence)
    for each in sorted(clean, key=lambda trial: (math.prod(trial.request.size), height(trial))):
        if not rungs or height(each) > 2 * height(rungs[-1][0]):
            rungs.append([])
        rungs[-1].append(each)
    return rungs


def _stack(evidence: Evidence) -> str | None:
    """The latest stack sampled during a delay, or else the line that took the measurement."""
    sampled = [each for each in evidence.trials if each.request.witness_ns] or evidence.slow
    latest_first = (each.seen for each in reversed(sampled))
    return max(latest_first, key=lambda seen: (seen.stack_caught, bool(seen.stack))).stack or None


def _held_ranks(trials: Sequence[Judged]) -> list[int]:
    if len(trials[0].by_rank) < 2:
        return []
    counts = Counter(rank for each in trials for rank in each.held_ranks)
    # A rank held no more than half as often as the worst one probably just stalled.
    return sorted(rank for rank, count in counts.items() if 2 * count > max(counts.values()))
